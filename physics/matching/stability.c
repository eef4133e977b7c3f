/* Warns of a steady state that the beam would leave. A small change of the counts x induces a
 * voltage, in which the bunches settle to the change G'(x) of that. If G' has an eigenvalue whose
 * real part is above 1, such a change feeds itself, however strong the damping.
 *
 * This is Arnoldi's method, with G' from differences. Changes are compared by their voltage on the
 * beam, which brings out the few that matter. */
#include "matching.h"

#include "core/support/host.h"
#include "physics/optics/algebra.h"

#include <math.h>

enum { MOST_STEPS = 20 };

/* Of sum |change| over sum x: small enough for a gain of -100, and far above the rounding. */
static const double nudge = 1e-4;
/* The search ends when an unstable change could have had only this share of the first one. */
static const double overlooked = 2e-3;
/* Of an eigenpair's residual: where the search ends, and where it is believed. */
static const double sharp = 3e-3, credible = 0.05;
/* A fill that has broken up is steady however its pattern is turned, so that has a gain of 1. */
static const double neutral = 1.01;

typedef struct {
    double *counts, *voltage;
} change;

typedef struct {
    kd_beam_map *map;
    const kd_trial *steady;
    int64_t size;
    double particles;
    double *counts; /* room for a nudged x */
    int steps;
    change basis[MOST_STEPS + 1];
    double hessenberg[MOST_STEPS + 1][MOST_STEPS];
} arnoldi;

typedef struct {
    double complex gain;
    double residual;
} mode;

static double overlap(const arnoldi *a, change one, change other)
{
    double sum = 0;
    for (int64_t k = 0; k < a->size; k++)
        sum += a->steady->beam[k] * one.voltage[k] * other.voltage[k];
    return sum;
}

/* Turns the counts of a beam into `scale` times its difference from the steady one. */
static void subtract_steady(const arnoldi *a, change own, double scale)
{
    kd_induction_set(a->map->induction, own.counts);
    kd_induction_sample(a->map->induction, own.voltage);
    for (int64_t k = 0; k < a->size; k++) {
        own.counts[k] = scale * (own.counts[k] - a->steady->beam[k]);
        own.voltage[k] = scale * (own.voltage[k] - a->steady->beam_voltage[k]);
    }
}

/* Returns the length that it had. */
static double normalise(const arnoldi *a, change own)
{
    const double length = sqrt(overlap(a, own, own));
    for (int64_t k = 0; length > 0 && k < a->size; k++) {
        own.counts[k] /= length;
        own.voltage[k] /= length;
    }
    return length;
}

/* Mostly a shift that goes once round the fill, which a cavity near the RF drives most. A little is
 * common to all bunches, for Robinson's limit, and a little is scattered, for other resonances. */
static bool shift_bunches(const arnoldi *a)
{
    const int64_t count = a->map->line_count;
    g_autofree kd_line *lines = g_new(kd_line, count);
    for (int64_t i = 0; i < count; i++) {
        const double once_round = ((double)i + 0.5) / (double)count - 0.5;
        const double scattered = fmod(0.6180339887 * (double)(i * i) + 0.5, 1) - 0.5;
        lines[i] = a->map->lines[i];
        lines[i].from +=
            nudge * (once_round + 0.05 + scattered / 2) * lines[i].step * (double)lines[i].points;
    }
    kd_induction_count(a->map->induction, lines, count, a->basis[0].counts);
    subtract_steady(a, a->basis[0], 1);
    return normalise(a, a->basis[0]) > 0;
}

static bool take_step(arnoldi *a)
{
    const int step = a->steps++;
    const change last = a->basis[step], next = a->basis[step + 1];
    double moved = 0;
    for (int64_t k = 0; k < a->size; k++)
        moved += fabs(last.counts[k]);
    const double factor = nudge * a->particles / moved;
    for (int64_t k = 0; k < a->size; k++)
        a->counts[k] = a->steady->counts[k] + factor * last.counts[k];
    kd_induction_set(a->map->induction, a->counts);
    if (!kd_fill_beam(a->map, next.counts))
        return false;
    subtract_steady(a, next, 1 / factor);
    for (int i = 0; i <= step; i++) {
        const double part = a->hessenberg[i][step] = overlap(a, a->basis[i], next);
        for (int64_t k = 0; k < a->size; k++) {
            next.counts[k] -= part * a->basis[i].counts[k];
            next.voltage[k] -= part * a->basis[i].voltage[k];
        }
    }
    a->hessenberg[step + 1][step] = normalise(a, next);
    return isfinite(a->hessenberg[step + 1][step]);
}

/* The characteristic polynomial at z, by Hyman's method. It also gives the residual that the
 * eigenvector has, if z is an eigenvalue. */
static double complex characteristic(const arnoldi *a, double complex z, double *residual)
{
    const int last = a->steps - 1;
    double complex vector[MOST_STEPS], rest = 0;
    double squares = 0, subdiagonals = 1;
    vector[last] = 1;
    for (int row = last; row >= 0; row--) {
        squares += kd_norm(vector[row]);
        rest = z * vector[row];
        for (int column = row; column <= last; column++)
            rest -= a->hessenberg[row][column] * vector[column];
        if (row > 0) {
            vector[row - 1] = rest / a->hessenberg[row][row - 1];
            subdiagonals *= a->hessenberg[row][row - 1];
        }
    }
    *residual = a->hessenberg[last + 1][last] / sqrt(squares);
    return rest * subdiagonals;
}

/* The eigenvalues of the steps so far, by Durand and Kerner's method. */
static void find_modes(const arnoldi *a, mode *modes)
{
    enum { MOST_SWEEPS = 500 };
    for (int i = 0; i < a->steps; i++)
        modes[i].gain = (i > 0 ? modes[i - 1].gain : 1) * (0.4 + 0.9 * I);
    double moved = 1;
    for (int sweep = 0; sweep < MOST_SWEEPS && moved > 1e-16; sweep++) {
        moved = 0;
        for (int i = 0; i < a->steps; i++) {
            double complex others = 1;
            for (int j = 0; j < a->steps; j++)
                others *= j == i ? 1 : modes[i].gain - modes[j].gain;
            const double complex step =
                characteristic(a, modes[i].gain, &modes[i].residual) / others;
            modes[i].gain -= step;
            moved += kd_norm(step);
        }
    }
}

/* The mode whose gain has the highest real part. */
static mode find_strongest(arnoldi *a)
{
    mode modes[MOST_STEPS] = {0}, strongest = {0};
    double unexplained = 1;
    while (a->steps < MOST_STEPS && take_step(a)) {
        find_modes(a, modes);
        strongest = modes[0];
        double hidden = unexplained *= a->hessenberg[a->steps][a->steps - 1];
        for (int i = 0; i < a->steps; i++) {
            strongest = creal(modes[i].gain) > creal(strongest.gain) ? modes[i] : strongest;
            hidden /= 1 - creal(modes[i].gain);
        }
        if (creal(strongest.gain) < 1 ? hidden < overlooked : strongest.residual < sharp)
            break;
    }
    return strongest;
}

bool kd_warn_if_unstable(kd_beam_map *map, const kd_trial *steady)
{
    enum { VECTORS = 2 * (MOST_STEPS + 1) + 1 };
    kd_setup *setup = map->setup;
    const int64_t size = kd_induction_size(map->induction);
    arnoldi a = {.map = map, .steady = steady, .size = size};
    a.counts = kd_host_allocate_lazily((double)size * VECTORS * sizeof(double));
    if (!a.counts)
        return setup->fail(setup, NULL, "no memory to test its steady state; use fewer bins");
    for (int i = 0; i <= MOST_STEPS; i++)
        a.basis[i] = (change){a.counts + (2 * i + 1) * size, a.counts + (2 * i + 2) * size};
    for (int64_t k = 0; k < size; k++)
        a.particles += steady->beam[k];

    const mode strongest = shift_bunches(&a) ? find_strongest(&a) : (mode){0};
    const double gain = creal(strongest.gain);
    if (strongest.residual < credible * gain && gain - strongest.residual > neutral)
        setup->warn(setup, NULL,
                    "its steady state is unstable: a small shift of the bunches induces a voltage "
                    "that shifts them %.2f times as far, so the tracked beam will leave it; lower "
                    "the intensity, raise the RF voltage, or tune a passive cavity further from "
                    "its harmonic",
                    gain);
    kd_induction_set(map->induction, steady->counts);
    const bool restored = !of(setup)->error && kd_fill_beam(map, a.counts);
    kd_host_free(a.counts);
    return restored;
}
