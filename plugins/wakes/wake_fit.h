/* Fits a sum of damped waves to a wake's tail, so that a long memory costs a few numbers.
 *
 * It adds one wave at a time, at the strongest frequency of what is left, and refines it with its
 * neighbours by Levenberg and Marquardt's method. A tail that falls as a power of the time gets a
 * ladder of plain decays instead. The result is tried on samples that the fit has not seen. */
#pragma once

#include "wake_tail.h"

enum { MOST_WAVES = 256, MOST_UNKNOWNS = 96, MOST_NEIGHBOURS = 12 };

typedef struct {
    double complex amplitude; /* V/C, where the tail starts */
    double complex rate;      /* 1/s */
    bool rung;                /* of the ladder: only its amplitude is free */
} damped_wave;

typedef struct {
    wake_tail *tail;
    double origin;           /* s */
    double slowest, fastest; /* 1/s, of the decays */
    int count;
    damped_wave waves[MOST_WAVES];
    double normal[MOST_UNKNOWNS][MOST_UNKNOWNS], gradient[MOST_UNKNOWNS];
    double slopes[MOST_UNKNOWNS][SHORT_RUN];
} tail_fit;

static inline void add_wave_to(const tail_fit *fit, const damped_wave *wave, double sign,
                               time_run run)
{
    run.start -= fit->origin;
    if (-creal(wave->rate) * run.start < 40)
        add_exponential(sign * wave->amplitude, wave->rate, &run);
}

static inline void take_off_waves(const tail_fit *fit, time_run run)
{
    for (int i = 0; i < fit->count; i++)
        add_wave_to(fit, &fit->waves[i], -1, run);
}

static inline void replace_wave(tail_fit *fit, damped_wave *wave, damped_wave next)
{
    for (octave *own = fit->tail->octaves; own < fit->tail->octaves + fit->tail->count; own++) {
        add_wave_to(fit, wave, 1, run_of(own));
        add_wave_to(fit, &next, -1, run_of(own));
    }
    *wave = next;
}

/* What the fit aims at. It is accepted with somewhat more. */
static inline double goal_of(const octave *own)
{
    return own->tolerance + own->noise / 4;
}

static inline double misfit_of(const tail_fit *fit)
{
    double sum = 0;
    for (octave *own = fit->tail->octaves; own < fit->tail->octaves + fit->tail->count; own++) {
        const time_run run = run_of(own);
        sum += pow(size_of_run(&run) / goal_of(own), 2);
    }
    return sum;
}

/* The slopes by the amplitude's parts, the logarithm of the decay, and the frequency. */
static inline int fill_slopes(tail_fit *fit, const damped_wave *wave, const time_run *run,
                              int first)
{
    const double complex factor = cexp(wave->rate * run->step);
    const double start = run->start - fit->origin;
    double complex value = -creal(wave->rate) * start < 40 ? cexp(wave->rate * start) : 0;
    for (int k = 0; k < SHORT_RUN; k++, value *= factor) {
        fit->slopes[first][k] = creal(value);
        if (wave->rung)
            continue;
        const double complex moved = wave->amplitude * value * (start + k * run->step);
        fit->slopes[first + 1][k] = -cimag(value);
        fit->slopes[first + 2][k] = creal(moved) * creal(wave->rate);
        fit->slopes[first + 3][k] = -cimag(moved);
    }
    return first + (wave->rung ? 1 : 4);
}

static inline double dot_of(const double *a, const double *b)
{
    double sums[4] = {0};
    for (int k = 0; k < SHORT_RUN; k += 4)
        for (int i = 0; i < 4; i++)
            sums[i] += a[k + i] * b[k + i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Returns the number of unknowns. */
static inline int build_equations(tail_fit *fit, damped_wave *const *group, int members)
{
    int count = 0;
    memset(fit->normal, 0, sizeof fit->normal);
    memset(fit->gradient, 0, sizeof fit->gradient);
    for (octave *own = fit->tail->octaves; own < fit->tail->octaves + fit->tail->count; own++) {
        const time_run run = run_of(own);
        const double weight = pow(own->length / goal_of(own), 2);
        count = 0;
        for (int i = 0; i < members; i++)
            count = fill_slopes(fit, group[i], &run, count);
        for (int i = 0; i < count; i++) {
            if (fit->slopes[i][0] == 0 && fit->slopes[i][1] == 0)
                continue;
            fit->gradient[i] += weight * dot_of(fit->slopes[i], own->rest);
            for (int k = 0; k <= i; k++)
                fit->normal[i][k] += weight * dot_of(fit->slopes[i], fit->slopes[k]);
        }
    }
    return count;
}

/* By Cholesky's factors, which go above the diagonal. An unknown with no effect stays. */
static inline void solve_equations(tail_fit *fit, int count, double damping, double *step)
{
    double pivots[MOST_UNKNOWNS];
    for (int i = 0; i < count; i++) {
        double pivot = fit->normal[i][i] * (1 + damping);
        step[i] = fit->gradient[i];
        for (int k = 0; k < i; k++) {
            double sum = fit->normal[i][k];
            for (int m = 0; m < k; m++)
                sum -= fit->normal[m][i] * fit->normal[m][k];
            fit->normal[k][i] = sum / pivots[k];
            pivot -= fit->normal[k][i] * fit->normal[k][i];
            step[i] -= fit->normal[k][i] * step[k];
        }
        pivots[i] = pivot > 0 ? sqrt(pivot) : INFINITY;
        step[i] /= pivots[i];
    }
    for (int i = count - 1; i >= 0; i--) {
        for (int k = i + 1; k < count; k++)
            step[i] -= fit->normal[i][k] * step[k];
        step[i] /= pivots[i];
    }
}

static inline void move_waves(tail_fit *fit, damped_wave *const *group, int members,
                              const double *step)
{
    const double band = kernel_band / fit->tail->kernel.width;
    for (int i = 0; i < members; i++) {
        damped_wave next = *group[i];
        next.amplitude += CMPLX(step[0], next.rung ? 0 : step[1]);
        if (!next.rung) {
            const double decay = -creal(next.rate) * exp(fmax(-1.5, fmin(1.5, step[2])));
            next.rate = CMPLX(-fmax(fit->slowest, fmin(fit->fastest, decay)),
                              fmax(-band, fmin(band, cimag(next.rate) + step[3])));
        }
        step += next.rung ? 1 : 4;
        replace_wave(fit, group[i], next);
    }
}

/* The wave and those whose lines overlap with its own, the latest first. */
static inline int find_group(tail_fit *fit, damped_wave *wave, damped_wave **group)
{
    int members = 1, unknowns = 4, free = 1;
    group[0] = wave;
    for (damped_wave *other = fit->waves + fit->count; other-- > fit->waves;) {
        const bool near = fabs(fabs(cimag(other->rate)) - fabs(cimag(wave->rate))) <
                          -4 * creal(other->rate + wave->rate);
        if (other == wave || !near || unknowns + 4 > MOST_UNKNOWNS ||
            (!other->rung && free == MOST_NEIGHBOURS))
            continue;
        group[members++] = other;
        free += !other->rung;
        unknowns += other->rung ? 1 : 4;
    }
    return members;
}

static inline void refine_wave(tail_fit *fit, damped_wave *wave)
{
    enum { MOST_STEPS = 40, MOST_TRIES = 6 };
    damped_wave *group[MOST_UNKNOWNS], before[MOST_UNKNOWNS];
    const int members = find_group(fit, wave, group);
    double misfit = misfit_of(fit), damping = 1e-9, step[MOST_UNKNOWNS] = {0};
    for (int steps = 0, idle = 0; steps < MOST_STEPS && idle < 2 && misfit > 1e-4; steps++) {
        const int count = build_equations(fit, group, members);
        const double old = misfit;
        for (int i = 0; i < members; i++)
            before[i] = *group[i];
        for (int tries = 0; tries < MOST_TRIES && misfit == old; tries++) {
            solve_equations(fit, count, damping, step);
            move_waves(fit, group, members, step);
            misfit = fmin(old, misfit_of(fit));
            for (int i = 0; misfit == old && i < members; i++)
                replace_wave(fit, group[i], before[i]);
            damping = misfit < old ? fmax(1e-12, damping / 10) : fmax(1e-6, damping) * 20;
        }
        idle = misfit < 0.998 * old ? 0 : idle + 1;
    }
}

/* The power of a run at that frequency (Hz). */
static inline double strength_at(const time_run *run, double frequency)
{
    const double twice_cosine = 2 * cos(2 * M_PI * remainder(frequency * run->step, 1));
    double last = 0, before = 0;
    for (int64_t k = 0; k < run->count; k++) { /* Goertzel's recurrence */
        const double next = run->values[k] + twice_cosine * last - before;
        before = last;
        last = next;
    }
    return last * last + before * before - twice_cosine * last * before;
}

/* Hz. A dense run finds it roughly, and ever sparser ones narrow it down. Each of those is
 * ambiguous, but not in the same way as its twin of a slightly shorter step. */
static inline double find_frequency(const tail_fit *fit, octave *own)
{
    enum { CANDIDATES = 256 };
    const double sparsest = own->length / SHORT_RUN;
    double step = fmin(sparsest, 0.9 * fit->tail->kernel.width);
    double best = 0.25 / step, range = 0.25 / step, values[2][SHORT_RUN];
    for (int zoom = 0; zoom < ZOOMS; zoom++) {
        time_run twins[2];
        for (int i = 0; i < 2; i++) {
            twins[i] =
                (time_run){own->start, step * (i ? 0.8379 : 1), SHORT_RUN, own->zoom[zoom][i]};
            if (zoom == own->zooms) {
                memset(twins[i].values, 0, sizeof values[i]);
                add_smooth_terms(fit->tail->curve, &fit->tail->kernel, &twins[i]);
            }
            twins[i].values = memcpy(values[i], twins[i].values, sizeof values[i]);
            take_off_waves(fit, twins[i]);
            for (int k = 0; k < SHORT_RUN; k++)
                values[i][k] *= pow(sin(M_PI * (k + 0.5) / SHORT_RUN), 2); /* Hann's window */
        }
        own->zooms += zoom == own->zooms;
        const double from = fmax(0, best - range);
        double strongest = -1;
        for (int i = 0; i < CANDIDATES; i++) {
            const double frequency = from + 2 * range * i / CANDIDATES;
            const double strength =
                fmin(strength_at(&twins[0], frequency), strength_at(&twins[1], frequency));
            best = strength > strongest ? frequency : best;
            strongest = fmax(strongest, strength);
        }
        if (step == sparsest)
            break;
        range = 1.5 / (SHORT_RUN * step);
        step = fmin(sparsest, 14.7 * step);
    }
    return best;
}

/* The octave in which most is left, of those that miss their goal; or NULL. */
static inline octave *find_worst(const tail_fit *fit)
{
    octave *worst = NULL;
    double most = 0;
    for (octave *own = fit->tail->octaves; own < fit->tail->octaves + fit->tail->count; own++) {
        const time_run run = run_of(own);
        const double error = size_of_run(&run);
        if (error > goal_of(own) && error > most) {
            most = error;
            worst = own;
        }
    }
    return worst;
}

static inline void add_ladder(tail_fit *fit)
{
    const double ratio = 3.6, end = fmax(fit->tail->end, 4 * fit->origin);
    for (double decay = fmin(fit->fastest, 5 / fit->origin);
         decay > 0.1 / end && fit->count < MOST_WAVES;) {
        fit->waves[fit->count++] = (damped_wave){0, -decay, true};
        decay /= ratio;
    }
}

/* `flat` counts how often the tail was found not to swing: one plain decay is tried first. */
static inline void add_strongest(tail_fit *fit, octave *worst, int *flat)
{
    const double omega = 2 * M_PI * find_frequency(fit, worst), rate = 1 / worst->length;
    if (omega < 2 * rate && ++*flat == 2) {
        damped_wave *last = &fit->waves[fit->count - 1];
        if (fabs(cimag(last->rate)) < -2 * creal(last->rate)) {
            replace_wave(fit, last, (damped_wave){0, last->rate, false});
            fit->count--;
        }
        add_ladder(fit);
    } else {
        fit->waves[fit->count++] = (damped_wave){
            0, CMPLX(-fmax(fit->slowest, fmin(fit->fastest, rate)), fmax(omega, rate / 2)), false};
    }
    if (fit->count > 0)
        refine_wave(fit, &fit->waves[fit->count - 1]);
}

static inline bool is_borne_out(const tail_fit *fit)
{
    const wake_tail *tail = fit->tail;
    double sum = 0;
    for (const octave *own = tail->octaves; own < tail->octaves + tail->count; own++) {
        const double allowed = 2 * own->tolerance + 1.5 * own->noise;
        double values[SHORT_RUN] = {0}, at_spot = own->at_spot;
        const time_run run = {own->start + 0.0123 * own->length, 0.9871 * own->length / SHORT_RUN,
                              SHORT_RUN, values};
        if (fit->count > 0)
            add_smooth_terms(tail->curve, &tail->kernel, &run);
        take_off_waves(fit, run);
        if (own->spot > 0)
            take_off_waves(fit, (time_run){own->spot, own->length, 1, &at_spot});
        if (!(size_of_run(&run) <= allowed) || fabs(at_spot) > 1e-3 * tail->felt +
                                                                   0.01 * fabs(own->at_spot) +
                                                                   4 * allowed / own->length)
            return false;
    }
    /* Nearer to the source the waves are taken off again, which must not cost all digits. */
    for (const damped_wave *wave = fit->waves; wave < fit->waves + fit->count; wave++)
        sum += cabs(wave->amplitude) * exp(-creal(wave->rate) * fit->origin);
    return fit->count > 0 && sum <= 300 * fmax(tail->peak, tail->octaves->size / fit->origin);
}

/* Fits a surveyed tail, and returns whether that worked. */
static inline bool fit_tail(tail_fit *fit, wake_tail *tail)
{
    enum { PATIENCE = 4 };
    const octave *last = &tail->octaves[tail->count - 1];
    fit->tail = tail;
    fit->origin = tail->octaves->start;
    fit->slowest = 0.02 / (last->start + last->length);
    fit->fastest = 12 / fit->origin;
    fit->count = 0;
    double best = misfit_of(fit);
    int flat = 0, idle = 0, swept = 1;
    for (octave *worst; fit->count < MOST_WAVES && idle < PATIENCE && (worst = find_worst(fit));) {
        add_strongest(fit, worst, &flat);
        /* Earlier waves were disturbed by those that were still missing. */
        if (fit->count > 1.3 * swept || idle == PATIENCE / 2) {
            swept = fit->count;
            for (int i = 0; i < fit->count; i++)
                if (!fit->waves[i].rung)
                    refine_wave(fit, &fit->waves[i]);
        }
        const double misfit = misfit_of(fit);
        idle = misfit < 0.95 * best ? 0 : idle + 1;
        best = idle ? best : misfit;
    }
    return is_borne_out(fit);
}

/* As a mode of the wake before it was smoothed. */
static inline kd_mode mode_of_wave(const tail_fit *fit, const damped_wave *wave)
{
    const double complex amplitude = wave->amplitude * cexp(-wave->rate * fit->origin) /
                                     smoothing_gain(&fit->tail->kernel, wave->rate);
    return (kd_mode){creal(amplitude), cimag(amplitude), cimag(wave->rate), -creal(wave->rate)};
}
