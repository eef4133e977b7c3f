/* Smooths what is known against time: a function, a table or a mode. Each adds to a run. */
#pragma once

#include "smoothing.h"

#include <kickdrift/ext/source.h>

typedef struct {
    double (*at)(const void *self, double time);
    const void *self;
} wake_function;

/* Lobatto's rule, since with the ends among its nodes no step can hide between two pieces. */
enum { LOBATTO_POINTS = 7 };
static const double lobatto_nodes[] = {
    -1, -0.830223896278567, -0.4688487934707142, 0, 0.4688487934707142, 0.830223896278567, 1};
static const double lobatto_weights[] = {1.0 / 21,    0.2768260473615659, 0.4317453812098626,
                                         256.0 / 525, 0.4317453812098626, 0.2768260473615659,
                                         1.0 / 21};

typedef struct {
    double middle, half;          /* s */
    double areas[LOBATTO_POINTS]; /* the rule's terms */
    double area, moment, size; /* their sum; that times the time from the middle; that of sizes */
} wake_piece;

typedef struct {
    wake_function wake;
    const smoothing *kernel;
    const time_run *run;
    double largest;  /* size of any cell so far */
    int64_t allowed; /* further halvings */
} quadrature;

static inline wake_piece measure_piece(const wake_function *wake, double middle, double half)
{
    wake_piece piece = {.middle = middle, .half = half};
    for (int i = 0; i < LOBATTO_POINTS; i++) {
        const double offset = lobatto_nodes[i] * half;
        piece.areas[i] = half * lobatto_weights[i] * wake->at(wake->self, middle + offset);
        piece.area += piece.areas[i];
        piece.moment += piece.areas[i] * offset;
        piece.size += fabs(piece.areas[i]);
    }
    return piece;
}

/* The halves are some thousand times better than their difference from the whole. */
static inline void refine_piece(quadrature *work, const wake_piece *whole, double tolerance,
                                int depth)
{
    enum { DEEPEST = 40, SHARING_DEPTH = 10 };
    const double quarter = whole->half / 2;
    const wake_piece halves[] = {measure_piece(&work->wake, whole->middle - quarter, quarter),
                                 measure_piece(&work->wake, whole->middle + quarter, quarter)};
    const double moment =
        halves[0].moment + halves[1].moment + quarter * (halves[1].area - halves[0].area);
    const bool rough = fabs(halves[0].area + halves[1].area - whole->area) +
                               fabs(moment - whole->moment) / whole->half >
                           tolerance &&
                       depth < DEEPEST && --work->allowed > 0;
    for (const wake_piece *piece = halves; piece < halves + 2; piece++) {
        if (rough)
            refine_piece(work, piece, depth < SHARING_DEPTH ? tolerance / 2 : tolerance, depth + 1);
        for (int i = 0; !rough && i < LOBATTO_POINTS; i++)
            add_pulse(work->kernel, work->run, piece->middle + lobatto_nodes[i] * piece->half,
                      piece->areas[i]);
    }
}

static inline void integrate_cell(quadrature *work, double from, double to)
{
    const wake_piece whole = measure_piece(&work->wake, (from + to) / 2, fabs(to - from) / 2);
    work->largest = fmax(work->largest, whole.size);
    refine_piece(work, &whole, 1e-5 * fmax(whole.size, 1e-5 * work->largest), 0);
}

/* Returns false if the wake is too rough. The cells shrink towards 0, where a wake may be singular,
 * or over in a tiny share of a bin. */
static inline bool integrate_wake(wake_function wake, const smoothing *kernel, const time_run *run)
{
    enum { GRADES = 24 };
    const double cell = 2 * kernel->width, reach = KERNEL_REACH * kernel->width;
    const int64_t first = (int64_t)floor((run->start - reach) / cell),
                  end = (int64_t)ceil((time_in(run, run->count - 1) + reach) / cell);
    quadrature work = {wake, kernel, run, 0, (1 << 22) + 16 * (end - first)};
    for (int64_t i = first; run->count > 0 && i < end; i++) {
        const double side = i == 0 ? cell : -cell;
        for (int grade = GRADES; (i == 0 || i == -1) && grade > 0; grade--)
            integrate_cell(&work, ldexp(side, -2 * grade), ldexp(side, 2 - 2 * grade));
        if (i != 0 && i != -1)
            integrate_cell(&work, (double)i * cell, (double)(i + 1) * cell);
    }
    return work.allowed > 0;
}

/* Where the wake is a straight line across K, smoothing changes nothing. */
static inline bool is_straight(const wake_function *wake, const smoothing *kernel, double time)
{
    static const double places[] = {-0.618, 0, 0.414};
    const double reach = KERNEL_REACH * kernel->width;
    if (fabs(time) <= reach)
        return false;
    const double before = wake->at(wake->self, time - reach),
                 after = wake->at(wake->self, time + reach);
    for (int i = 0; i < 3; i++)
        if (fabs(wake->at(wake->self, time + places[i] * reach) -
                 (before + (after - before) * (1 + places[i]) / 2)) > 5e-5 * fabs(before + after))
            return false;
    return true;
}

/* Times that are further apart than K is wide share no work. */
static inline int64_t batch_in(const smoothing *kernel, const time_run *run)
{
    return run->step > 2 * KERNEL_REACH * kernel->width ? 1 : run->count;
}

static inline bool add_smooth_function(wake_function wake, const smoothing *kernel,
                                       const time_run *run)
{
    bool sound = true;
    for (int64_t first = 0; sound && first < run->count; first += batch_in(kernel, run)) {
        const time_run batch = part_of_run(run, first, first + batch_in(kernel, run));
        bool straight = true;
        for (int64_t k = 0; straight && k < batch.count; k++)
            straight = is_straight(&wake, kernel, time_in(&batch, k));
        for (int64_t k = 0; straight && k < batch.count; k++)
            batch.values[k] += wake.at(wake.self, time_in(&batch, k));
        sound = straight || integrate_wake(wake, kernel, &batch);
    }
    return sound;
}

/* The last row at or before that time, or the first. */
static inline int64_t row_before(const kd_rows *rows, double time)
{
    int64_t low = 0;
    for (int64_t high = rows->count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        *(rows->at[middle] <= time ? &low : &high) = middle;
    }
    return low;
}

/* The rows are in SI units. */
static inline void add_smooth_rows(const kd_rows *rows, const smoothing *kernel,
                                   const time_run *run)
{
    const double reach = KERNEL_REACH * kernel->width, *t = rows->at, *w = rows->wake;
    for (int64_t first = 0; first < run->count; first += batch_in(kernel, run)) {
        const time_run batch = part_of_run(run, first, first + batch_in(kernel, run));
        const double from = batch.start - reach, to = time_in(&batch, batch.count - 1) + reach;
        for (int64_t row = row_before(rows, from); row + 1 < rows->count && t[row] < to; row++) {
            const double start = fmax(from, t[row]), length = fmin(to, t[row + 1]) - start;
            const int64_t pieces = (int64_t)ceil(2 * length / kernel->width);
            const double step = length / (double)pieces;
            for (int64_t piece = 0; piece < pieces; piece++)
                for (int i = 0; i < GAUSS_POINTS; i++) {
                    const double time = start + ((double)piece + gauss_nodes[i]) * step,
                                 share = (time - t[row]) / (t[row + 1] - t[row]);
                    add_pulse(kernel, &batch, time,
                              gauss_weights[i] * step * (w[row] + share * (w[row + 1] - w[row])));
                }
        }
    }
}

static inline double complex rate_of(const kd_mode *mode)
{
    return CMPLX(-mode->decay, mode->omega);
}

static inline double complex amplitude_of(const kd_mode *mode)
{
    return CMPLX(mode->real, mode->imaginary);
}

static inline double wake_of_mode(const void *mode, double time)
{
    return time > 0 ? creal(amplitude_of(mode) * cexp(rate_of(mode) * time)) : 0;
}

/* Adds Re(amplitude exp(rate t)), for as long as that is above rounding. */
static inline void add_exponential(double complex amplitude, double complex rate,
                                   const time_run *run)
{
    const double complex factor = cexp(rate * run->step);
    const int64_t end = creal(rate) < 0 ? index_in(run, run->start - 50 / creal(rate)) : run->count;
    double complex value = amplitude * cexp(rate * run->start);
    for (int64_t k = 0; k < end; k++, value *= factor)
        run->values[k] += creal(value);
}

/* Whether anything of the mode is left beyond the reach of K. */
static inline bool rings_through(const kd_mode *mode, const smoothing *kernel)
{
    return cabs(rate_of(mode)) * kernel->spread < 8;
}

/* s from which on the smoothed mode is a plain exponential. */
static inline double onset_of(const kd_mode *mode, const smoothing *kernel)
{
    return KERNEL_REACH * kernel->width + mode->decay * kernel->spread * kernel->spread;
}

static inline void add_smooth_mode(const kd_mode *mode, const smoothing *kernel,
                                   const time_run *run)
{
    const double complex rate = rate_of(mode);
    if (rings_through(mode, kernel)) {
        const int64_t onset = index_in(run, onset_of(mode, kernel));
        const time_run rise = part_of_run(run, index_in(run, -KERNEL_REACH * kernel->width), onset),
                       rest = part_of_run(run, onset, run->count);
        (void)integrate_wake((wake_function){wake_of_mode, mode}, kernel, &rise);
        add_exponential(amplitude_of(mode) * smoothing_gain(kernel, rate), rate, &rest);
        return;
    }
    /* By parts, the integral is the sum of -amplitude/rate^(n + 1) times the nth derivative. */
    double factors[MOST_DERIVATIVES];
    double complex term = -amplitude_of(mode);
    for (int n = 0; n < MOST_DERIVATIVES; n++)
        factors[n] = creal(term /= rate * kernel->spread);
    add_derivatives(kernel, run, factors, MOST_DERIVATIVES);
}
