/* An extension of kd_setup, by which an element runs maps of another plugin's kernel among its own.
 * Rare maps, or those that write more columns, then cost nothing where they are not used. */
#ifndef KICKDRIFT_EXT_GUESTS_H
#define KICKDRIFT_EXT_GUESTS_H

#include <kickdrift/plugin.h>

#define KD_EXT_GUESTS "kickdrift.guests/1"

typedef struct kd_ext_guests {
    /* As kd_setup.add_map, for a map of the element plugin `type`, which has no KD_MOTION. Each
     * such map has kd_constants of that kernel to itself. They follow the element's own in the
     * order of the maps, and its `turn` fills them. The guest reads the element's buffers of the
     * same names. */
    bool (*add_map)(kd_setup *setup, const char *type, const char *function);
} kd_ext_guests;

#endif
