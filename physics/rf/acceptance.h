/* All buckets of a turn, at one place in the ring. docs/monitors.md has the formulas. */
#pragma once

#include "bucket.h"

struct kd_acceptance {
    kd_bucket_table table;
    int64_t points;
    double *depth, *lead;
    /* For each cell, the point at which its bucket starts; below 0 in the period before. */
    int64_t *owner;
    bool starved;    /* of memory, so that the table is empty */
    bool holds_beam; /* there is a bucket */
};

/* Before the element `place`. With 0 `points` it takes as many as the RF needs, and is NULL
 * if they do not fit in memory. */
kd_acceptance *kd_acceptance_new(const kd_survey *survey, int place, int64_t points, bool generous);
void kd_acceptance_free(kd_acceptance *acceptance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_acceptance, kd_acceptance_free)

/* The points that a table needs for 1% of the finest wave's potential. */
double kd_survey_needed_points(const kd_survey *survey);
