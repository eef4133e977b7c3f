/* An extension of kd_setup, by which an element says what it takes for granted. The host warns at
 * the parameter `key` if the rest of the lattice breaks that. All texts are static. */
#ifndef KICKDRIFT_EXT_PREMISES_H
#define KICKDRIFT_EXT_PREMISES_H

#include <kickdrift/plugin.h>

#define KD_EXT_PREMISES "kickdrift.premises/1"

typedef struct kd_ext_premises {
    /* A buffer from `use_buffer` is of this passage, and is not filled just after the element. */
    void (*is_fresh)(kd_setup *setup, const char *key, const kd_buffer *measured);
    /* Each of the windows of these bins holds one bunch, all through the run. */
    void (*holds_bunches)(kd_setup *setup, const char *key, const kd_buffer *bins);
    /* The beam starts in a steady state, which charges the element's buffers as memory.h says.
     * `otherwise` tells the user what happens without one. */
    void (*starts_steady)(kd_setup *setup, const char *key, const char *otherwise);
} kd_ext_premises;

#endif
