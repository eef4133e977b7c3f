/* The slip beyond its first order in dE. */
#ifndef KICKDRIFT_EXT_SLIP_H
#define KICKDRIFT_EXT_SLIP_H

#include <kickdrift/plugin.h>

/* Of an element with a length. One without it is taken to slip as a true orbit does, with the
 * ring's momentum compaction. */
#define KD_EXT_ARC "kickdrift.arc/1"
typedef struct kd_ext_arc {
    bool (*is_linear)(const void *self); /* its slip is proportional to dE */
} kd_ext_arc;

/* Of kd_setup, for distributions. */
#define KD_EXT_SLIP "kickdrift.slip/1"
typedef struct kd_ext_slip {
    double (*delay)(kd_setup *setup, double dE); /* s that a turn adds to dt */
    /* The share by which the period grows in the turn. Each wave moves by that times dt. */
    double (*stretch)(kd_setup *setup);
} kd_ext_slip;

#endif
