/* Two extensions by which a beam starts in its steady state, as though it had always gone round:
 * one of kd_plugin, for an element that `induces` and remembers earlier turns in its buffers, and
 * one of kd_setup, for a distribution. */
#ifndef KICKDRIFT_EXT_MEMORY_H
#define KICKDRIFT_EXT_MEMORY_H

#include <kickdrift/plugin.h>

#define KD_EXT_MEMORY "kickdrift.memory/1"

typedef struct kd_ext_memory {
    /* Whether a passage leaves anything for the next turn. If not, the others are not called. */
    bool (*lasts)(const void *self);
    /* Unless NULL, makes the `work` of `charge` by `allocate` and `add_transform`. */
    void *(*prepare)(const void *self, kd_setup *setup);
    /* Gets the kd_constants of turn 0, pointing at buffers on the host, after the solves have run
     * once from the initial contents. It leaves in the element's own buffers what they hold at the
     * start of a turn, if the same counts have passed in all turns before. */
    void (*charge)(const void *self, void *work, const void *constants);
    /* Unless NULL, is asked after the last `charge` whether the element can keep that state up. If
     * not, it says why by the distribution's `fail`. */
    bool (*sustains)(const void *self, const void *constants, kd_setup *setup);
} kd_ext_memory;

#define KD_EXT_STEADY_STATE "kickdrift.steady_state/1"

/* Fills the bunches anew in the voltage that `sample_gain` now gives, and returns the number of
 * their lines, which are as for `induce`; or -1 after an error. */
typedef int64_t (*kd_refill_function)(void *context, kd_setup *setup, const kd_line **lines);

typedef struct kd_ext_steady_state {
    /* In turn 0: makes `induce` count all earlier turns too, until the next `visit_turn`. Returns
     * false if no element remembers any, and the others must then not be called. */
    bool (*begin)(kd_setup *setup);
    /* Looks for the beam that `refill` makes in that beam's own voltage, raising the intensity from
     * 0. Returns the share of the intensity up to which it has found one; if that is 1, it is the
     * last that `refill` made. */
    double (*solve)(kd_setup *setup, kd_refill_function refill, void *context);
    /* Whenever the distribution is drawn, the elements will start charged by this beam. */
    bool (*keep)(kd_setup *setup, const kd_line *lines, int64_t count);
} kd_ext_steady_state;

#endif
