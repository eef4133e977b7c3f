/* The length and the place of the bunch in one window, in bins. Bin k is centred on k. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const double *counts;
    int64_t bins;
} window;

typedef struct {
    double length, center;
} extent;

static const extent unknown = {NAN, NAN};
static const double fwhm_of_gaussian = 2.3548200450309493; /* sigmas */
static const double least_count = 100;                     /* for 10% of shot noise */
static const double least_fwhm = 3;                        /* bins, which add 3% to it */

/* Between the outermost crossings of half the highest bin. */
static extent half_maximum(window w)
{
    double peak = 0;
    for (int64_t k = 0; k < w.bins; k++)
        peak = w.counts[k] > peak ? w.counts[k] : peak;
    const double half = peak / 2;
    int64_t first = 0, last = w.bins - 1;
    if (peak < least_count || w.counts[first] >= half || w.counts[last] >= half)
        return unknown;
    while (w.counts[first] < half)
        first++;
    while (w.counts[last] < half)
        last--;
    for (int64_t k = first; k < last; k++)
        if (w.counts[k] < peak / 10) /* two bunches */
            return unknown;
    const double left =
        (double)first - (w.counts[first] - half) / (w.counts[first] - w.counts[first - 1]);
    const double right =
        (double)last + (w.counts[last] - half) / (w.counts[last] - w.counts[last + 1]);
    return right - left < least_fwhm ? unknown : (extent){right - left, (left + right) / 2};
}

/* With g = exp(-x^2/2) and x = (k - center)/sigma: the sums of g^2 x^n, and of count g x^n. */
typedef struct {
    double model[5], data[3];
    double explained; /* by the best height: what it takes off the sum of squared counts */
} overlap;

static overlap overlap_with(window w, extent bell)
{
    overlap sums = {0};
    const double first = fmax(0, ceil(bell.center - 8 * bell.length));
    const double last = fmin((double)w.bins - 1, bell.center + 8 * bell.length);
    if (!(bell.length > 0 && first <= last))
        return sums;
    for (int64_t k = (int64_t)first; k <= (int64_t)last; k++) {
        const double x = ((double)k - bell.center) / bell.length, g = exp(-x * x / 2);
        double weighted = g;
        for (int n = 0; n < 5; n++) {
            sums.model[n] += g * weighted;
            if (n < 3)
                sums.data[n] += w.counts[k] * weighted;
            weighted *= x;
        }
    }
    sums.explained = sums.data[0] * sums.data[0] / sums.model[0];
    return sums;
}

/* The Gauss-Newton step in sigmas, with the height eliminated from the normal equations. */
static extent newton_step(const overlap *sums)
{
    const double *m = sums->model, height = sums->data[0] / m[0];
    const double cc = m[2] - m[1] * m[1] / m[0], cs = m[3] - m[1] * m[2] / m[0],
                 ss = m[4] - m[2] * m[2] / m[0], determinant = cc * ss - cs * cs;
    const double c = sums->data[1] / height - m[1], s = sums->data[2] / height - m[2];
    return (extent){(cc * s - cs * c) / determinant, (ss * c - cs * s) / determinant};
}

/* The Gaussian with the same quartiles, which a halo or a satellite hardly moves. */
static extent guess_from_quartiles(window w, double total)
{
    double quartiles[3], passed = 0;
    int64_t k = 0;
    for (int q = 0; q < 3; q++) {
        const double wanted = total * (q + 1) / 4;
        while (k < w.bins - 1 && passed + w.counts[k] < wanted)
            passed += w.counts[k++];
        quartiles[q] = (double)k - 0.5 + (wanted - passed) / w.counts[k];
    }
    return (extent){fmax(1, (quartiles[2] - quartiles[0]) / 1.349), quartiles[1]};
}

/* Improves `bell` until it settles. Returns what it explains, or NaN if it does not settle. */
static double refine(window w, extent *bell)
{
    overlap best = overlap_with(w, *bell);
    double share = 1;
    for (int round = 0; round < 200; round++) {
        const extent step = newton_step(&best);
        const double size = fabs(step.length) + fabs(step.center);
        if (size < 1e-6)
            return best.explained;
        if (!isfinite(size))
            break;
        const double stride = bell->length * share * fmin(1, 0.5 / size);
        const extent trial = {bell->length + stride * step.length,
                              bell->center + stride * step.center};
        const overlap tried = overlap_with(w, trial);
        if (tried.explained >= best.explained) {
            *bell = trial;
            best = tried;
            share = 1;
        } else {
            share /= 2;
        }
    }
    return NAN;
}

/* The least-squares Gaussian; its length is sigma. */
static extent gaussian_fit(window w)
{
    double total = 0, squares = 0;
    for (int64_t k = 0; k < w.bins; k++) {
        total += w.counts[k];
        squares += w.counts[k] * w.counts[k];
    }
    if (total < least_count)
        return unknown;
    extent bell = guess_from_quartiles(w, total);
    const double misfit = squares - refine(w, &bell), fwhm = fwhm_of_gaussian * bell.length;
    /* Shot noise adds `total` to either sum of squares. A rectangle misfits by 0.11, and two equal
     * bunches by at least 0.3. */
    const bool fits = misfit - total < 0.2 * (squares - total);
    const bool inside = bell.center > fwhm / 2 && bell.center + fwhm / 2 < (double)w.bins - 1;
    return fits && inside && fwhm >= least_fwhm ? bell : unknown;
}
