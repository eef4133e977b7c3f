/* Puts the buckets of a turn into an element's tables. */
#pragma once

#include "bucket.h"

#include <kickdrift/ext/buckets.h>
#include <math.h>

/* The default leaves a turn's constants small enough for a GPU's shared memory. */
#define BUCKET_POINTS(type)                                                                        \
    {                                                                                              \
        KD_PARAMETER(type, points, KD_INTEGER),                                                    \
            .range = KD_BETWEEN(16, 1 << 20), .fallback = "192",                                   \
            .help = "samples of the potential in one period of the total RF voltage"               \
    }

typedef struct {
    const kd_rf *rf;
    const kd_ext_buckets *buckets;
} bucket_watch;

static inline bucket_watch watch_buckets(kd_setup *setup)
{
    return (bucket_watch){setup->watch_rf(setup), setup->extension(setup, KD_EXT_BUCKETS)};
}

/* The buffers "depths" and "steering". Returns the latter, whose length is 0 without a loop. */
static inline const kd_buffer *add_bucket_buffers(kd_setup *setup, int64_t points)
{
    return setup->add_buffer(setup, "depths", points + 1) ? setup->use_rf_buffer(setup, "steering")
                                                          : NULL;
}

/* `table` has points + 1 knots, like `values`. */
static inline void fill_knots(const kd_knot *table, const double *values, int64_t points)
{
    kd_knot *knots = (kd_knot *)table;
    for (int64_t k = 0; k < points; k++)
        knots[k] = (kd_knot){(kd_real)values[k], (kd_real)(values[k + 1] - values[k])};
    knots[points] = knots[0];
}

/* As they are drawn: upright, about the closed orbit. */
static inline bucket_layout tabulate_buckets(bucket_watch watch, int64_t points,
                                             const kd_knot *depths)
{
    const kd_bucket_table *buckets = watch.buckets->tabulate(watch.rf, points, false);
    fill_knots(depths, buckets->depth, points);
    return (bucket_layout){.per_period = (kd_real)(1 / buckets->period),
                           .points = (kd_real)points,
                           .center = (kd_real)(buckets->center + buckets->orbit),
                           .scale = (kd_real)buckets->scale};
}
