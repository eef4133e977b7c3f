/* The `.extension` of a bundled plugin that has only its subject, or that and steady constants. */
#pragma once

#include <kickdrift/ext/steady.h>
#include <kickdrift/ext/subject.h>

#define SUBJECT(folder, title)                                                                     \
    static inline const void *about_##folder(const char *name)                                     \
    {                                                                                              \
        static const kd_ext_subject subject = {title};                                             \
        return strcmp(name, KD_EXT_SUBJECT) == 0 ? &subject : NULL;                                \
    }                                                                                              \
    static inline const void *steady_about_##folder(const char *name)                              \
    {                                                                                              \
        return about_##folder(name) ? about_##folder(name) : kd_always_steady(name);               \
    }

SUBJECT(rf, "RF and longitudinal motion")
SUBJECT(wakes, "Wakes and collective effects")
SUBJECT(magnets, "Magnets and maps")
SUBJECT(beams, "Beams")
SUBJECT(monitors, "Monitors and losses")
