/* An extension of kd_setup, for an element whose shape must serve the whole ramp. */
#ifndef KICKDRIFT_EXT_RAMP_H
#define KICKDRIFT_EXT_RAMP_H

#include <kickdrift/plugin.h>

#define KD_EXT_RAMP "kickdrift.ramp/1"

typedef struct kd_ext_ramp {
    /* The extremes of the revolution period (s) in any turn. They are equal without a ramp. */
    void (*periods)(kd_setup *setup, double *shortest, double *longest);
} kd_ext_ramp;

#endif
