/* What `create` may call. */
#ifndef KICKDRIFT_PLUGIN_SETUP_H
#define KICKDRIFT_PLUGIN_SETUP_H

#include <kickdrift/plugin/buffers.h>
#include <kickdrift/plugin/physics.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kd_setup kd_setup;

/* The host's services, valid during `create`. A service that fails records the error and returns
 * false or NULL; so does every later one. Stages run in the order in which they are added, and
 * those with `every` run in the turns that it divides. */
struct kd_setup {
    size_t size;
    const kd_reference
        *reference; /* at the start of turn 0; only a distribution may read its weight */

    /* Messages, placed at the parameter `key` (or at the element if NULL). fail returns false. */
    bool (*fail)(kd_setup *setup, const char *key, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
    void (*warn)(kd_setup *setup, const char *key, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

    /* Zeroed host memory that lives as long as the element. */
    void *(*allocate)(kd_setup *setup, int64_t count, size_t item_size);

    /* `size` is even. It lives as long as the element. */
    const kd_transform *(*add_transform)(kd_setup *setup, int64_t size);

    /* A new buffer. If KD_BUFFERS lists `name`, that pointer of kd_constants points at it and
     * gives its item type; otherwise it holds doubles. Length 0 says that no stage uses it. */
    kd_buffer *(*add_buffer)(kd_setup *setup, const char *name, int64_t length);
    /* The buffer `name` of the element called `element`, which the parameter `key` gave. */
    const kd_buffer *(*use_buffer)(kd_setup *setup, const char *key, const char *element,
                                   const char *name);

    /* A map or lossy_map stage, by the name of its function. */
    bool (*add_map)(kd_setup *setup, const char *function);
    /* For an element in pieces: its kd_constants are an array, which `turn` fills, and this map
     * gets the one at `index`. It then has no tables of a turn. */
    bool (*add_map_with)(kd_setup *setup, const char *function, int64_t index);
    /* In a periodic ring each RF element and the arc add one more map. These run after the arc's
     * first, and act where dt < 0; docs/physics.md has the rule. */
    bool (*add_second_passage)(kd_setup *setup, const char *function);
    /* The map that undoes the one just added, from the same constants, for tracking backwards. It
     * may lose particles only if that one may. */
    bool (*add_inverse)(kd_setup *setup, const char *function);
    /* A count or sum stage, and the new buffer of doubles that it fills: the count of each cell,
     * then for each term the sum of each cell, then what rounding that sum to a double left out.
     * If `outside` is not NULL, the user is warned in those words when particles find no cell. */
    kd_buffer *(*add_deposit)(kd_setup *setup, const char *function, const char *buffer,
                              int64_t cells, int64_t every, const char *outside);
    bool (*add_solve)(kd_setup *setup, const char *function, int64_t items, int64_t every);
    /* output[k] = sum_j input[j] response[k - j + n - 1], for buffers of n doubles. `response`
     * has 2n - 1 values and comes from `allocate`. */
    bool (*add_convolution)(kd_setup *setup, const kd_buffer *input, const kd_buffer *output,
                            const double *response, int64_t every);
    /* Makes the element a monitor. `fields` is static or from `allocate`. It may also record in the
     * last turn of a run, for which `turn` sees `all_record` in the reference. */
    bool (*add_record)(kd_setup *setup, const kd_buffer *buffer, int64_t every,
                       const kd_field *fields, kd_record_function convert);
    /* A stage that takes the whole beam. `on_host` gets host arrays, which on a GPU costs a round
     * trip; `on_device`, if not NULL, is called there instead. */
    bool (*add_whole_beam)(kd_setup *setup, kd_beam_function on_host, kd_beam_function on_device,
                           int64_t every);

    /* Appends CUDA C++, with no macros, to this element's source for fusion, before any stage is
     * added. It defines what the kernel file declares under KD_FUSED. Generate it, and let no text
     * from the lattice into it. */
    bool (*add_source)(kd_setup *setup, const char *text);

    /* Lets `turn` look at the RF. It then runs after that of the other elements. */
    const kd_rf *(*watch_rf)(kd_setup *setup);
    /* As use_buffer, for the buffer that the RF elements use under that name. If they use none, it
     * adds one of no length. */
    const kd_buffer *(*use_rf_buffer)(kd_setup *setup, const char *name);

    bool simplify;  /* it may leave out stages that do nothing with the present parameters */
    bool companion; /* the core has added it to another element */
    bool noiseless; /* the core is looking for the closed orbit, so leave out random kicks */

    /* The beam that the lattice generates; none if it comes from elsewhere. Of a transfer's copies
     * only the buckets are set. */
    int64_t bunch_count;
    const kd_bunch *bunches;

    /* For distributions only. `visit_turn` makes `reference` and the other services speak of that
     * turn in the place of turn 0, and forgets what `induce` has set up. */
    bool (*visit_turn)(kd_setup *setup, int64_t turn);
    int64_t element_count;
    kd_effect (*effect)(kd_setup *setup, int64_t element, double dt);
    /* Finds the bucket that `dt` lies in, or the first if that is NaN, for a bunch of this rms
     * length, which passes over smaller ripples in the well. Returns false, with no error, if there
     * is none. */
    bool (*find_bucket)(kd_setup *setup, double dt, double sigma_dt, kd_bucket *bucket);
    /* At dt = from + k step: the energy (eV) gained in a turn, with the ramp, radiation
     * and what `induce` has set up; and, unless NULL, by how much dE at the start of the lattice
     * exceeds its mean over the turn. */
    bool (*sample_gain)(kd_setup *setup, double from, double step, int64_t count, double *gain,
                        double *lead);
    /* Whether the lattice has an impedance or the like, and the beam an intensity. */
    bool (*induces)(kd_setup *setup);
    /* Moves the profiles by `share` of the way to this beam, whose lines are in the order of dt,
     * and finds the voltage of its first passage. Returns how far they were from it, as a share of
     * its particles. */
    double (*induce)(kd_setup *setup, const kd_line *lines, int64_t count, double share);
    /* Finds them by tracking, in the bucket nearest to `dt` or with NaN in the first, for a bunch
     * of this rms length. Without a bucket, dE stays 0. */
    bool (*find_oscillations)(kd_setup *setup, double dt, double sigma_dt, kd_oscillations *found);

    /* Since 1.1 */
    /* The host's table of that name, from a header in kickdrift/ext, or NULL. This is the last
     * member for good: every new service is such a table. */
    const void *(*extension)(kd_setup *setup, const char *name);
};

#ifdef __cplusplus
}
#endif

#endif
