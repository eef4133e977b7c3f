/* An extension of kd_plugin, for an element whose constants are the same in every turn. Its `turn`
 * then runs once, and again only when the reference's energy or a parameter has changed. */
#ifndef KICKDRIFT_EXT_STEADY_H
#define KICKDRIFT_EXT_STEADY_H

#include <kickdrift/plugin.h>
#include <string.h>

#define KD_EXT_STEADY "kickdrift.steady/1"

typedef struct kd_ext_steady {
    /* Whether `turn` reads neither the reference's `turn` nor its `time`; NULL if it never does.
     * The core itself sees to programs, to `state` and to watch_rf. */
    bool (*holds)(const void *self);
} kd_ext_steady;

/* For a plugin with no other extension:  .extension = kd_always_steady */
static inline const void *kd_always_steady(const char *name)
{
    static const kd_ext_steady always = {NULL};
    return strcmp(name, KD_EXT_STEADY) == 0 ? &always : NULL;
}

#endif
