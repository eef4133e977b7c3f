/* Warns of a grid that does not suit the beam which it has just taken. */
#pragma once

#include "survey.h"

#include <kickdrift/ext/envelope.h>
#include <kickdrift/plugin.h>
#include <math.h>

/* With fewer cells in an rms size the field is some 10% too weak. */
static const double least_cells = 2;

/* Sums over the planes. */
typedef struct {
    double inside;          /* macroparticles */
    double pairs;           /* the squares of the nodes' counts */
    double pairs_in_planes; /* those of the planes' counts */
    double steps;           /* those of their changes from plane to plane */
} crowding;

static crowding crowding_of(const beam_survey *beam, int64_t planes)
{
    const double *counts = (const double *)beam + SURVEY_LENGTH + planes,
                 *squares = counts + planes;
    crowding all = {0};
    for (int64_t k = 0; k < planes; k++) {
        const double step = counts[(k + 1) % planes] - counts[k];
        all.inside += counts[k];
        all.pairs += squares[k];
        all.pairs_in_planes += counts[k] * counts[k];
        all.steps += step * step;
    }
    return all;
}

/* In cells, that of the Gaussian bunches whose line density would be as rough, however many there
 * are. Noise adds `inside` to the steps, and linear weights add 1/6 to the variance. */
static double bunch_length(const crowding *all)
{
    const double roughness = (all->steps - all->inside) / (2 * all->pairs_in_planes);
    return roughness > 0 ? sqrt(fmax(-0.25 / log1p(-fmin(roughness, 0.99)) - 1.0 / 6, 0))
                         : INFINITY;
}

/* In cells, the least in any direction across the ring. */
static double narrowest_size(double x, double y, double correlation)
{
    return sqrt(fmax((x * x + y * y) / 2 - hypot((x * x - y * y) / 2, correlation * x * y), 0));
}

static bool warn_of_coarse_cells(const beam_survey *beam, const crowding *all, bool coasts,
                                 double rf_period, kd_review *review)
{
    const double *scales = beam->box + KD_BOX_SCALE;
    const double x = beam->sigma[0] * scales[0], y = beam->sigma[1] * scales[1];
    const struct {
        const char *what;
        double cells;
    } sizes[] = {
        {"the beam's rms size in x", x},
        {"the beam's rms size in y", y},
        {"the beam's rms size in dt", coasts ? INFINITY : beam->sigma[2] * scales[2]},
        {"the beam is rolled, and its narrow rms size", narrowest_size(x, y, beam->correlation)},
        {"the rms size of a bunch in dt", bunch_length(all)}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        if (sizes[i].cells >= least_cells)
            continue;
        review->warn(review, "cells",
                     "%s is only %.2g cells, so its field is too weak; give it %g or more, by more "
                     "cells or a smaller grid",
                     sizes[i].what, sizes[i].cells, least_cells);
        return true;
    }
    const double in_bucket = rf_period * scales[2];
    if (!(rf_period > 0 && beam->sigma[2] > 0.4 * rf_period && in_bucket < 16))
        return false;
    review->warn(review, "cells",
                 "the beam spreads over several RF buckets, each with only %.2g cells in dt, which "
                 "smear its bunches; give each 16 or more, and each bunch %g in its rms length",
                 in_bucket, least_cells);
    return true;
}

static void judge_grid(const beam_survey *beam, int64_t planes, double period, double rf_period,
                       kd_review *review)
{
    const crowding all = crowding_of(beam, planes);
    const double count = beam->count + beam->strays;
    const bool coasts = beam->sigma[2] > KD_COASTING_LENGTH * period;
    if (count < 2)
        return;
    if (beam->has_field == 0)
        review->warn(review, NULL,
                     "the beam has no length or no width, and gets no kick; give it both, and "
                     "spread a coasting beam round the ring");
    else if (all.inside < 0.99 * count)
        review->warn(review, NULL,
                     "%.3g%% of the beam is off the grid, where it feels a Gaussian's field and "
                     "adds none to the grid's; give a larger one by \"half_width_x\", "
                     "\"half_width_y\", \"from\" and \"to\"",
                     100 * (1 - all.inside / count));
    else if (warn_of_coarse_cells(beam, &all, coasts, rf_period, review))
        return;
    else if (all.pairs < 2 * all.inside)
        review->warn(review, "cells",
                     "a cell within the beam holds only %.2g particles, whose noise makes the beam "
                     "grow; give it 2 or more, by more particles or fewer cells",
                     all.pairs / all.inside);
    else if (coasts && planes > 1 && all.steps < 2 * all.inside && all.pairs < 10 * all.inside)
        review->warn(review, "cells",
                     "the beam is even round the ring, and its %lld cells in dt only add noise, "
                     "which makes it grow; give it one, or more particles",
                     (long long)planes);
    else if (all.pairs_in_planes < 2 * KD_PI * least_cells * least_cells * all.pairs)
        review->warn(review, "cells",
                     "the core of a slice covers only %.2g cells, so its field is too weak; use "
                     "more cells, or a fixed grid that leaves out far particles",
                     all.pairs_in_planes / all.pairs);
}
