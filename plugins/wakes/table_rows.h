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

typedef struct {
    double value, doubt; /* V/C */
    bool jumps;          /* it is not 0 */
} wake_limit;

/* At t[0] = 0, from the rows after it, by Newton's series. */
static inline wake_limit limit_of(const double *t, const double *w, int64_t count)
{
    const double slope = (w[2] - w[1]) / (t[2] - t[1]), line = w[1] - slope * t[1];
    if (count < FEWEST_SAMPLES)
        return (wake_limit){line, 0, false};
    const double slopes[] = {(w[3] - w[2]) / (t[3] - t[2]), (w[4] - w[3]) / (t[4] - t[3])},
                 bends[] = {(slopes[0] - slope) / (t[3] - t[1]),
                            (slopes[1] - slopes[0]) / (t[4] - t[2])};
    const double second = bends[0] * t[1] * t[2],
                 third = (bends[0] - bends[1]) / (t[4] - t[1]) * t[1] * t[2] * t[3],
                 value = line + second + third, doubt = fabs(third) + fabs(second) / 4;
    return (wake_limit){value, doubt, fabs(value) > fmax(fabs(w[1]) / 2, 2 * doubt)};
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
    const int64_t count = rows->count - zero;
    const wake_limit limit = limit_of(t, w, count);
    const bool halved = fabs(w[0] / limit.value - 0.5) < (count >= FEWEST_SAMPLES ? 0.12 : 1e-6);
    if (halved)
        wake[zero] = fabs(2 * w[0] - limit.value) <= limit.doubt ? 2 * w[0] : limit.value;
    else if (limit.jumps && w[0] == 0 && limit.doubt < 0.05 * fabs(limit.value))
        wake[zero] = limit.value;
    if (halved || (limit.jumps && (w[0] == 0 || fabs(w[0] / limit.value - 1) < 0.12)))
        *rows = (kd_rows){count, t, w, 1, 1};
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
    if (part == KD_LONGITUDINAL && t[0] == 0 && w[0] == 0 && limit_of(t, w, rows->count).jumps)
        return setup->fail(setup, key,
                           "its table is too coarse: the wake leaps from 0 to %g V/C in its first "
                           "step; give its limit at time 0, or more rows",
                           w[1]);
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

/* A resonance between two rows of an impedance. Its admittance is linear in the frequency, so those
 * two tell its width however narrow it is. */
typedef struct {
    double frequency, width; /* Hz, the second at half height */
    double rows;             /* in that width */
    double wake;             /* V/C, that it gives a bunch */
} table_peak;

static inline table_peak peak_after(const kd_source *source, const kd_rows *rows, int64_t row,
                                    double sigma)
{
    const double from = rows->at[row] * rows->at_unit, to = rows->at[row + 1] * rows->at_unit;
    const double complex low = point_at(source, fabs(from)).impedance,
                         high = point_at(source, fabs(to)).impedance;
    if (rows->count < FEWEST_SAMPLES || from <= 0 || !(cimag(low) > 0 && cimag(high) <= 0) ||
        !(creal(low) > 0 && creal(high) > 0))
        return (table_peak){0};
    const double slope = cimag(1 / high - 1 / low) / (to - from),
                 width = creal(1 / low + 1 / high) / slope;
    return (table_peak){from, width, width / (to - from),
                        4 * M_PI / slope * exp(-pow(2 * M_PI * from * sigma, 2) / 2)};
}
