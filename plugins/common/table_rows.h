/* Reads a source's table as samples of a smooth curve: finds the limit at t = 0, and refuses rows
 * that are too far apart to say what lies between them. docs/wakes.md has the rules. */
#pragma once

#include "smooth_spectrum.h"

/* Fewer rows draw a shape, and are taken at their word. */
enum { FEWEST_SAMPLES = 6 };

/* How far the middle one of three rows is from the line through the others. Rows that close in on
 * a step or an edge are meant so, and count less. */
static inline double complex bend_at(const double *at, double complex before, double complex here,
                                     double complex after)
{
    const double left = at[1] - at[0], right = at[2] - at[1];
    return (here - (before * right + after * left) / (left + right)) * fmin(left, right) /
           fmax(left, right);
}

/* A point charge's wake jumps at t = 0, where tables hold its limit, half of it, or 0. */
static inline void settle_origin(kd_rows *rows, double *wake)
{
    int64_t zero = 0;
    while (zero < rows->count && rows->at[zero] < 0 && wake[zero] == 0)
        zero++;
    if (zero + 2 >= rows->count || rows->at[zero] != 0)
        return;
    const double *t = rows->at + zero, *w = wake + zero;
    const bool sampled = rows->count - zero >= FEWEST_SAMPLES;
    const double slope = (w[2] - w[1]) / (t[2] - t[1]), line = w[1] - slope * t[1];
    const double curve =
        sampled ? ((w[3] - w[2]) / (t[3] - t[2]) - slope) / (t[3] - t[1]) * t[1] * t[2] : 0;
    const double limit = line + curve, share = w[0] / limit;
    const bool smooth = sampled && fabs(curve) < 0.2 * fabs(limit) && fabs(limit) > fabs(w[1]) / 2;
    const bool halved = fabs(share - 0.5) < (sampled ? 0.12 : 1e-6);
    if (halved || (smooth && w[0] == 0 && fabs(w[2] - w[1]) < 0.2 * fabs(limit)))
        wake[zero] = halved && fabs(2 * w[0] - limit) <= fabs(curve) ? 2 * w[0] : limit;
    if (halved || (smooth && fabs(wake[zero] / limit - 1) < 0.12))
        *rows = (kd_rows){rows->count - zero, t, w, 1, 1};
}

static inline bool check_wake_rows(kd_setup *setup, const char *key, const kd_rows *rows,
                                   kd_wake_part part)
{
    const double *t = rows->at, *w = rows->wake;
    double bends = 0, squares = w[0] * w[0], area = 0, worst = 0, where = 0;
    if (rows->count < FEWEST_SAMPLES)
        return true;
    for (int64_t row = 1; row + 1 < rows->count; row++) {
        const double bend = cabs(bend_at(t + row - 1, w[row - 1], w[row], w[row + 1]));
        /* A transverse wake may leap from 0 to its first row, as that of a wall does. */
        if (part == KD_LONGITUDINAL || t[row - 1] > 0)
            bends += bend * bend;
        squares += w[row] * w[row];
        area += fabs(w[row]) * (t[row + 1] - t[row - 1]) / 2;
        where = bend > worst ? t[row] : where;
        worst = fmax(worst, bend);
    }
    if (bends > 0.4 * 0.4 * squares)
        return setup->fail(setup, key,
                           "its table is too coarse: the wake jumps from row to row, most near %g "
                           "s; give it 20 rows or more for each swing, or fit resonators to it",
                           where);
    if (t[0] > 0 && t[0] < 1.01 * (t[1] - t[0]) && fabs(w[0]) * t[0] > 0.005 * area)
        return setup->fail(setup, key,
                           "its table starts one step after time 0, at %g V/C, so the most "
                           "important row is missing; add one for time 0",
                           w[0]);
    return true;
}

/* A copy in SI units, or no rows after an error. */
static inline kd_rows read_wake_rows(kd_setup *setup, const kd_rows *given, kd_wake_part part)
{
    double *at = setup->allocate(setup, 2 * given->count, sizeof(double));
    if (!at)
        return (kd_rows){0};
    double *wake = at + given->count;
    for (int64_t row = 0; row < given->count; row++) {
        at[row] = given->at[row] * given->at_unit;
        wake[row] = given->wake[row] * given->wake_unit;
    }
    kd_rows rows = {given->count, at, wake, 1, 1};
    if (part == KD_LONGITUDINAL)
        settle_origin(&rows, wake);
    return rows;
}

/* What the rows leave open, as the peak wake (V/C) that it may give a bunch of this rms length (s);
 * and the frequency at which they leave most. */
static inline double doubt_of_rows(const kd_source *source, const kd_rows *rows, double sigma,
                                   double *where)
{
    double squares = 0, worst = 0;
    for (int64_t row = 1; rows->count >= FEWEST_SAMPLES && row + 1 < rows->count; row++) {
        double f[3];
        double complex z[3];
        for (int i = 0; i < 3; i++) {
            f[i] = rows->at[row - 1 + i] * rows->at_unit;
            z[i] = point_at(source, fabs(f[i])).impedance;
        }
        const double doubt = cabs(bend_at(f, z[0], z[1], z[2])) * (f[2] - f[0]) *
                             exp(-pow(2 * M_PI * f[1] * sigma, 2) / 2);
        squares += f[0] >= 0 ? doubt * doubt : 0;
        *where = doubt > worst ? f[1] : *where;
        worst = fmax(worst, doubt);
    }
    return sqrt(squares);
}
