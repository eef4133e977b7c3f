/* Tabulates the buckets of a turn. docs/monitors.md has the formulas. */
#pragma once

#include "bucket.h"

#include <kickdrift/plugin.h>
#include <math.h>

/* The default leaves a turn's constants small enough for a GPU's shared memory. */
#define BUCKET_POINTS(type)                                                                        \
    {                                                                                              \
        KD_PARAMETER(type, points, KD_INTEGER),                                                    \
            .range = KD_BETWEEN(16, 1 << 20), .fallback = "192",                                   \
            .help = "samples of the potential in one period of the total RF voltage"               \
    }

/* The buffers "depths" and "steering". Returns the latter, whose length is 0 without a loop. */
static inline const kd_buffer *add_bucket_buffers(kd_setup *setup, int64_t points)
{
    return setup->add_buffer(setup, "depths", points + 1) ? setup->use_rf_buffer(setup, "steering")
                                                          : NULL;
}

/* Pours water into the potential, whose fall over each cell is in `rise`, and keeps its depth.
 * The rim is the highest point within a period on the side to which the ramp tilts the potential
 * down. A cell keeps its true slope, so the depth passes through 0 where the bucket ends. */
static inline void fill_wells(kd_knot *depths, int64_t points)
{
    double potential = 0, highest = 0;
    for (int64_t k = 0; k < points; k++) {
        potential -= depths[k].rise;
        highest = potential > highest ? potential : highest;
    }
    const bool spills_left = potential >= 0;
    double depth = spills_left ? highest - potential : highest;
    for (int64_t i = 0; i < points; i++) {
        kd_knot *cell = &depths[spills_left ? i : points - 1 - i];
        const double next = spills_left ? depth + cell->rise : depth - cell->rise;
        cell->value = (kd_real)(spills_left ? depth : next);
        depth = next > 0 ? next : 0;
    }
    depths[points] = depths[0];
}

/* `table` has points + 1 knots, in eV s. */
static inline bucket_layout tabulate_buckets(const kd_rf *rf, const kd_reference *reference,
                                             int64_t points, const kd_knot *table)
{
    enum { RUN = 256 };
    kd_knot *depths = (kd_knot *)table;
    const double period = rf->period(rf), step = period / (double)points, demand = rf->demand(rf);
    const double slip = reference->period * reference->slip_factor /
                        (reference->beta * reference->beta * reference->energy);
    for (int64_t first = 0; first < points; first += RUN) {
        const int64_t count = points - first < RUN ? points - first : RUN;
        double gain[RUN];
        rf->sample(rf, ((double)first + 0.5) * step, step, count, gain);
        for (int64_t k = 0; k < count; k++)
            depths[first + k].rise = (kd_real)(copysign(step, slip) * (gain[k] - demand));
    }
    fill_wells(depths, points);
    return (bucket_layout){.per_period = (kd_real)(1 / period),
                           .points = (kd_real)points,
                           .center = (kd_real)(slip != 0 ? rf->wave(rf, NAN).advance / slip : 0),
                           .scale = (kd_real)sqrt(fabs(slip) / 2)};
}
