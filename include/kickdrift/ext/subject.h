/* An extension of kd_plugin, which says under what heading `kickdrift elements` lists it. */
#ifndef KICKDRIFT_EXT_SUBJECT_H
#define KICKDRIFT_EXT_SUBJECT_H

#include <kickdrift/plugin.h>

#define KD_EXT_SUBJECT "kickdrift.subject/1"

typedef struct kd_ext_subject {
    const char *title; /* one of the bundled plugins' headings, or a new one */
} kd_ext_subject;

#endif
