/* The one-turn matrix about a point of the bucket, for distributions. */
#pragma once

#include <kickdrift/plugin.h>
#include <math.h>

/* The mean slope (eV/s) of an element's kick over a bunch. */
typedef double (*slope_function)(kd_setup *setup, int64_t element, double center, double sigma);

/* Gauss and Hermite's rule of three points. */
static inline double rough_slope(kd_setup *setup, int64_t element, double center, double sigma)
{
    const double reach = sqrt(3) * sigma;
    return (setup->effect(setup, element, center + reach).energy_gain -
            setup->effect(setup, element, center - reach).energy_gain) /
           (2 * reach);
}

/* The fixed point and the invariant ellipse at the start of the lattice. */
typedef struct {
    double center_dt, center_dE; /* s, eV */
    double tilt, spread;         /* eV/s: for an rms dt of 1, dE = tilt xi1 + spread xi2 */
    double gain, slope, slip;    /* eV, eV/s and s/eV: sums over the elements */
    bool stable;                 /* if not, only the sums are set */
} ellipse;

/* One coordinate after a turn, as a linear function of (dt - centre) and dE before it. */
typedef struct {
    double per_dt, per_dE, offset;
} linear;

static inline void add_scaled(linear *sum, double factor, linear term)
{
    sum->per_dt += factor * term.per_dt;
    sum->per_dE += factor * term.per_dE;
    sum->offset += factor * term.offset;
}

/* In the frame of a bucket that moves by `advance` a turn. */
static inline ellipse find_ellipse(kd_setup *setup, double center, double sigma, double advance,
                                   slope_function mean_slope)
{
    ellipse found = {0};
    linear dt = {1, 0, 0}, dE = {0, 1, 0};
    for (int64_t element = 0; element < setup->element_count; element++) {
        const kd_effect effect = setup->effect(setup, element, center);
        const double slope = mean_slope(setup, element, center, sigma);
        add_scaled(&dE, slope, dt);
        dE.offset += effect.energy_gain;
        add_scaled(&dt, effect.slip, dE);
        found.gain += effect.energy_gain;
        found.slope += slope;
        found.slip += effect.slip;
    }
    dt.offset -= advance;
    const double a = dt.per_dt - 1, d = dE.per_dE - 1;
    const double sine2 = -dt.per_dE * dE.per_dt - (a - d) * (a - d) / 4;
    if (!(found.stable = sine2 > 0))
        return found;
    const double determinant = a * d - dt.per_dE * dE.per_dt;
    found.center_dt = center + (dt.per_dE * dE.offset - d * dt.offset) / determinant;
    found.center_dE = (dE.per_dt * dt.offset - a * dE.offset) / determinant;
    found.tilt = -(a - d) / (2 * dt.per_dE);
    found.spread = sqrt(sine2) / fabs(dt.per_dE);
    return found;
}
