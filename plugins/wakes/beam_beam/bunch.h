/* The other bunch: its slices, and their moments. For host code. */
#pragma once

#include "settings.h"

#include <math.h>

static inline double item(kd_numbers list, int64_t index, double fallback)
{
    return list.count == 0 ? fallback : list.values[list.count > 1 ? index : 0];
}

/* The unit normal density where the share `tail` of it lies beyond. Newton's steps from 0 approach
 * that place from one side. */
static inline double density_at_tail(double tail)
{
    double z = 0, density = 0;
    for (int step = 0; tail > 0 && step < 16; step++) {
        const double bell = kd_exp_double(-z * z / 2);
        density = bell / sqrt(2 * KD_PI);
        z += (bell * kd_faddeeva_above(0, z * M_SQRT1_2).re / 2 - tail) / density;
    }
    return density;
}

/* The centres of charge of equal parts of a unit Gaussian, from its head. */
static inline void cut_gaussian(double *leads, int64_t count)
{
    double ahead = 0;
    for (int64_t i = 0; i < count / 2; i++) {
        const double behind = density_at_tail((double)(i + 1) / (double)count);
        leads[i] = (behind - ahead) * (double)count;
        leads[count - 1 - i] = -leads[i];
        ahead = behind;
    }
}

static inline second_moments moments_of(const beam_beam *b, int64_t i)
{
    const moment_lists *m = &b->moments;
    const double x = b->is_thin ? 0 : b->sigma_x / b->beta_x,
                 y = b->is_thin ? 0 : b->sigma_y / b->beta_y;
    const double slope = b->boosted ? 1 : b->angle.secant;
    return (second_moments){item(m->x_x, i, b->sigma_x * b->sigma_x),
                            item(m->x_px, i, 0) * slope,
                            item(m->px_px, i, isnan(x) ? 0 : x * x) * slope * slope,
                            item(m->y_y, i, b->sigma_y * b->sigma_y),
                            item(m->y_py, i, 0) * slope,
                            item(m->py_py, i, isnan(y) ? 0 : y * y) * slope * slope,
                            item(m->x_y, i, 0),
                            item(m->x_py, i, 0) * slope,
                            item(m->px_y, i, 0) * slope,
                            item(m->px_py, i, 0) * slope * slope};
}

static inline double share_of(const beam_beam *b, int64_t i)
{
    return item(b->bunch.share, i, 1 / (double)b->slices);
}

/* In the boosted frame. */
static inline ray center_of(const beam_beam *b, int64_t i, double speed)
{
    const slice_lists *given = &b->bunch;
    const double z = speed * (b->leads ? b->leads[i] * b->sigma_dt : -item(given->dt, i, 0));
    const double aside =
        -z * kd_sinpi_double(b->crab_angle / KD_PI) / kd_cospi_double(b->crab_angle / KD_PI);
    const ray center = {item(given->x, i, 0) + aside * b->angle.nx,
                        item(given->px, i, 0),
                        item(given->y, i, 0) + aside * b->angle.ny,
                        item(given->py, i, 0),
                        z,
                        0};
    return b->boosted ? center : boosted(center, &b->angle);
}

/* Slices must be closer than the length over which the bunch passes aside by its own width, or
 * grows from its waist. */
static inline double slices_needed(const beam_beam *b, double speed)
{
    const second_moments m = moments_of(b, 0);
    const double nx = b->angle.nx, ny = b->angle.ny;
    const double width = sqrt(nx * nx * m.x_x + 2 * nx * ny * m.x_y + ny * ny * m.y_y);
    const double angle =
        fmax(fabs(b->half_crossing_angle), fabs(b->half_crossing_angle - b->crab_angle));
    const double rate = fmax(angle / width, sqrt(fmax(m.px_px / m.x_x, m.py_py / m.y_y)));
    return b->sigma_dt > 0 ? 5 + 2 * ceil(5 * rate * speed * b->sigma_dt) : 1;
}
