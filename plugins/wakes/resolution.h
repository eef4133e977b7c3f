/* Warns when the bins of a profile or of slices are too coarse for the beam in them. */
#pragma once

#include "smoothing.h"

#include <kickdrift/ext/inspection.h>

typedef struct {
    double count, highest, sum, squares; /* the last two in bins from `origin` */
    int64_t origin;
} bunch_sums;

typedef struct {
    double total, coarse; /* macroparticles: all, and those in bunches with too few bins */
    double shortest;      /* rms, in bins */
} census;

/* Fewer particles, or fewer in the highest bin, may be a chance cluster in a longer bunch. */
enum { SURE_COUNT = 100, SURE_HEIGHT = 20, FEWEST_COUNT = 10 };

/* The error is still about 1% at three quarters of the bins, and nobody is warned for noise. */
static inline void count_bunch(census *beam, const bunch_sums *bunch)
{
    const double mean = bunch->sum / bunch->count;
    const double sigma =
        sqrt(fmax(1.0 / 16, bunch->squares / bunch->count - mean * mean - 1.0 / 12));
    if (sigma >= 0.75 * RESOLVING_BINS)
        return;
    beam->coarse += bunch->count;
    beam->shortest = fmin(beam->shortest, sigma);
}

/* A window may hold a train. Its bunches end where the counts all but vanish. */
static inline void count_window(census *beam, const double *counts, int64_t bins)
{
    double total = 0, highest = 0;
    for (int64_t k = 0; k < bins; k++) {
        total += counts[k];
        highest = fmax(highest, counts[k]);
    }
    beam->total += total;
    const bool whole = total < SURE_COUNT;
    bunch_sums bunch = {0};
    for (int64_t k = 0; total >= FEWEST_COUNT && k <= bins; k++) {
        if (k < bins && (whole || counts[k] > 0.005 * highest)) {
            const double place = (double)(k - bunch.origin);
            bunch.count += counts[k];
            bunch.highest = fmax(bunch.highest, counts[k]);
            bunch.sum += counts[k] * place;
            bunch.squares += counts[k] * place * place;
            continue;
        }
        if (whole || (bunch.count >= SURE_COUNT && bunch.highest >= SURE_HEIGHT))
            count_bunch(beam, &bunch);
        bunch = (bunch_sums){.origin = k};
    }
}

/* `key` is the parameter that holds `name`, the element that counts. */
static inline void warn_of_unresolved_beam(kd_review *review, const char *key, const char *name,
                                           const double *counts, int64_t windows, int64_t bins)
{
    census beam = {.shortest = INFINITY};
    for (int64_t window = 0; window < windows; window++)
        count_window(&beam, counts + window * bins, bins);
    if (beam.coarse > 0.1 * beam.total)
        review->warn(review, key,
                     "the bins are too coarse for the beam, with %.1f to a bunch's rms length, so "
                     "the wake is not converged; give \"%s\" at least %.0f bins",
                     beam.shortest, name,
                     ceil(1.1 * RESOLVING_BINS / beam.shortest * (double)bins));
}
