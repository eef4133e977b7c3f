/* An extension of kd_plugin, for one that has changed a default. A run that is resumed from a
 * checkpoint keeps the defaults with which it started, so that its buffers keep their meaning. */
#ifndef KICKDRIFT_EXT_DEFAULTS_H
#define KICKDRIFT_EXT_DEFAULTS_H

#define KD_EXT_DEFAULTS "kickdrift.defaults/1"

typedef struct kd_ext_defaults {
    /* A JSON object of the defaults in which that version differs from this one, or NULL. */
    const char *(*of_version)(const char *version);
} kd_ext_defaults;

#endif
