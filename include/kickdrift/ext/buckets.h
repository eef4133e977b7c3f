/* An extension of kd_setup, for an element that watches the RF and needs its buckets. */
#ifndef KICKDRIFT_EXT_BUCKETS_H
#define KICKDRIFT_EXT_BUCKETS_H

#include <kickdrift/plugin.h>

#define KD_EXT_BUCKETS "kickdrift.buckets/1"

/* The buckets of a turn, at equal steps of dt from 0 over one period. A particle is inside if
 * (scale x)^2 is below `depth`, where x is how far dE - lead - shear dt lies outside `low` to
 * `high`. */
typedef struct kd_bucket_table {
    double period;       /* s */
    double scale;        /* about the root of half the slip (s/eV); 0 if buckets mean nothing */
    double center;       /* eV, the mean dE over a turn that keeps up with the strongest wave */
    double orbit;        /* eV, the lead of the closed orbit */
    double low, high;    /* eV; `center`, unless the waves part */
    double shear;        /* eV/s: on a ramp, the waves stretch with the period */
    const double *depth; /* eV s, at points + 1; below 0 beside a bucket */
    const double *lead;  /* eV by which dE here exceeds its mean over the turn */
} kd_bucket_table;

typedef struct kd_ext_buckets {
    /* For `turn`: those where the element stands, valid until the next call or the end of `turn`.
     * Those that are `generous` are wide enough for every particle that may stay. */
    const kd_bucket_table *(*tabulate)(const kd_rf *rf, int64_t points, bool generous);
} kd_ext_buckets;

#endif
