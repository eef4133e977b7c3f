/* The kernel K with which a wake is smoothed before it is taken at the lags between bins.
 *
 * K is a Gaussian of 1.4 bins, which keeps all that the bins cannot resolve from folding into the
 * beam's spectrum. A polynomial sharpens it again, so that K, the counting in bins and the linear
 * kick together change a wave of 0.5 rad a bin by 0.3%. docs/wakes.md has the formula. */
#pragma once

#include <complex.h>
#include <kickdrift/plugin.h>
#include <math.h>

enum { RESOLVING_BINS = 8 }; /* to a bunch's rms length, from which on the wake converges */
enum { KERNEL_REACH = 11 };  /* bins, beyond which K is below 1e-10 of its peak */
static const double kernel_band = 5.5; /* rad a bin, beyond which the same holds for its spectrum */
static const double kernel_spread = 1.4; /* bins */

typedef struct {
    double width, spread; /* s: of a bin, and the Gaussian's */
    double sharpening;
} smoothing;

/* `shared` counts have linear weights, which blur a particle twice as much as plain ones. */
static inline smoothing smoothing_for(double width, bool shared)
{
    const double blur = (shared ? 4 : 3) / 12.0; /* bins^2: a twelfth for each box */
    return (smoothing){width, kernel_spread * width,
                       (1 + blur / (kernel_spread * kernel_spread)) / 2};
}

/* The factor by which K changes exp(rate t). */
static inline double complex smoothing_gain(const smoothing *kernel, double complex rate)
{
    const double complex square = rate * rate * kernel->spread * kernel->spread,
                         sharp = kernel->sharpening * square;
    return cexp(square / 2) * (1 - sharp + sharp * sharp / 2);
}

/* Evenly spaced times (s), and a value for each. */
typedef struct {
    double start, step;
    int64_t count;
    double *values;
} time_run;

static inline double time_in(const time_run *run, int64_t index)
{
    return run->start + (double)index * run->step;
}

/* The first index at or after that time, or the count. */
static inline int64_t index_in(const time_run *run, double time)
{
    return (int64_t)fmin((double)run->count, fmax(0, ceil((time - run->start) / run->step)));
}

static inline time_run part_of_run(const time_run *run, int64_t first, int64_t end)
{
    return (time_run){time_in(run, first), run->step, end - first, run->values + first};
}

/* exp(-x^2/2) at evenly spaced x, for two multiplications each. */
typedef struct {
    double x, step, value, ratio, fall;
} bell;

static inline bell bell_at(double x, double step)
{
    return (bell){x, step, exp(-x * x / 2), exp(-step * (x + step / 2)), exp(-step * step)};
}

static inline void advance_bell(bell *curve)
{
    curve->x += curve->step;
    curve->value *= curve->ratio;
    curve->ratio *= curve->fall;
}

/* Adds `area` K(t - time). */
static inline void add_pulse(const smoothing *kernel, const time_run *run, double time, double area)
{
    const double reach = KERNEL_REACH * kernel->width, b = kernel->sharpening;
    const int64_t first = index_in(run, time - reach), end = index_in(run, time + reach);
    if (area == 0 || first >= end)
        return;
    const double height = area / (sqrt(2 * M_PI) * kernel->spread);
    bell curve = bell_at((time_in(run, first) - time) / kernel->spread, run->step / kernel->spread);
    for (int64_t k = first; k < end; k++, advance_bell(&curve)) {
        const double x2 = curve.x * curve.x;
        run->values[k] +=
            height * curve.value * (1 - b * (x2 - 1) + b * b / 2 * ((x2 - 6) * x2 + 3));
    }
}

/* Adds the real part of the sum of factors[n] spread^(n + 1) times the nth derivative of K. Those
 * of a Gaussian are Hermite's polynomials times itself. */
enum { MOST_DERIVATIVES = 32 };
static inline void add_derivatives(const smoothing *kernel, const time_run *run,
                                   const double *factors, int count)
{
    const double reach = KERNEL_REACH * kernel->width, b = kernel->sharpening;
    for (int64_t k = index_in(run, -reach); k < index_in(run, reach); k++) {
        const double x = time_in(run, k) / kernel->spread;
        double of_bell[MOST_DERIVATIVES + 4] = {exp(-x * x / 2) / sqrt(2 * M_PI)};
        for (int n = 0; n < count + 3; n++)
            of_bell[n + 1] = -x * of_bell[n] - (n > 0 ? n * of_bell[n - 1] : 0);
        for (int n = 0; n < count; n++)
            run->values[k] +=
                factors[n] * (of_bell[n] - b * of_bell[n + 2] + b * b / 2 * of_bell[n + 4]);
    }
}

/* Gauss and Legendre's rule of three points, on the span from 0 to 1. */
enum { GAUSS_POINTS = 3 };
static const double gauss_nodes[] = {0.1127016653792583, 0.5, 0.8872983346207417},
                    gauss_weights[] = {5.0 / 18, 8.0 / 18, 5.0 / 18};
