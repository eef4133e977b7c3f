/* An extension of kd_plugin, for one that takes what the core cannot give back for it: a file, a
 * handle of another library, or memory that is not from `allocate`. */
#ifndef KICKDRIFT_EXT_CLEANUP_H
#define KICKDRIFT_EXT_CLEANUP_H

#include <kickdrift/plugin.h>

#define KD_EXT_CLEANUP "kickdrift.cleanup/1"

typedef struct kd_ext_cleanup {
    /* Called once for each call of `create`, even one that failed, when nothing uses `self` any
     * more. The parameters and the memory from `allocate` are still there. */
    void (*destroy)(void *self);
} kd_ext_cleanup;

#endif
