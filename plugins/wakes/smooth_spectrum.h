/* Smooths what is known against frequency. The impedance becomes a line through many points, whose
 * Fourier integral is taken piece by piece, so that no peak falls between the lines of an FFT. */
#pragma once

#include "smoothing.h"

#include <kickdrift/ext/source.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double frequency; /* Hz */
    double complex impedance;
} spectrum_point;

typedef struct {
    int64_t count;
    spectrum_point *points;
} spectrum;

typedef struct {
    const kd_source *source;
    spectrum line; /* from malloc */
    int64_t room;
    double largest; /* ohm */
    bool failed;
} tracing;

static inline spectrum_point point_at(const kd_source *source, double frequency)
{
    double real = 0, imaginary = 0;
    source->plugin->impedance(source->self, frequency, &real, &imaginary);
    return (spectrum_point){frequency, CMPLX(real, imaginary)};
}

static inline void append_point(tracing *work, spectrum_point point)
{
    enum { MOST_POINTS = 1 << 25 };
    if (work->line.count == work->room && !work->failed) {
        work->room = 2 * work->room + 1024;
        spectrum_point *grown = work->room > MOST_POINTS
                                    ? NULL
                                    : realloc(work->line.points, (size_t)work->room * sizeof point);
        work->failed = !grown;
        work->line.points = grown ? grown : work->line.points;
    }
    if (!work->failed)
        work->line.points[work->line.count++] = point;
}

/* Appends all after `from`. A narrow peak shows itself from afar, by its reactance. */
static inline void trace_between(tracing *work, spectrum_point from, spectrum_point to)
{
    const spectrum_point middle = point_at(work->source, (from.frequency + to.frequency) / 2);
    const double size = cabs(middle.impedance);
    work->largest = fmax(work->largest, size);
    if (!work->failed && to.frequency - from.frequency > 1e-12 * to.frequency &&
        cabs(middle.impedance - (from.impedance + to.impedance) / 2) >
            3e-5 * size + 1e-10 * work->largest) {
        trace_between(work, from, middle);
        trace_between(work, middle, to);
    } else {
        append_point(work, to);
    }
}

/* From 0 to the end of the band of the `finest` bins (s). The points are close enough for K's
 * spectrum to be linear between them too, for bins up to the `coarsest`. A function of unknown
 * shape is followed down to the inverse of `horizon` (s). There are no points if memory runs out.
 */
static inline spectrum trace_spectrum(kd_setup *setup, const kd_source *source, const kd_rows *rows,
                                      double finest, double coarsest, double horizon)
{
    const double flat_below = 0.2 / (2 * M_PI * coarsest);
    const double end = fmin(kernel_band / (2 * M_PI * finest),
                            rows->count ? rows->at[rows->count - 1] * rows->at_unit : INFINITY);
    tracing work = {.source = source};
    spectrum_point last = point_at(source, 0);
    double next = rows->count ? flat_below : fmin(flat_below, 0.01 / horizon);
    append_point(&work, last);
    for (int64_t row = 0; last.frequency < end && !work.failed;) {
        while (row < rows->count && rows->at[row] * rows->at_unit <= last.frequency)
            row++;
        while (next <= last.frequency)
            next = next < flat_below ? fmin(1.2 * next, flat_below) : 1.005 * next;
        const spectrum_point point = point_at(
            source, fmin(next, fmin(end, row < rows->count ? rows->at[row] * rows->at_unit : end)));
        if (rows->count || last.frequency == 0)
            append_point(&work, point);
        else
            trace_between(&work, last, point);
        last = point;
    }
    spectrum kept = {work.line.count,
                     work.failed ? NULL : setup->allocate(setup, work.line.count, sizeof last)};
    if (kept.points)
        memcpy(kept.points, work.line.points, (size_t)kept.count * sizeof last);
    free(work.line.points);
    return kept;
}

/* The smallest even number from `least` up with no prime factor above 5. */
static inline int64_t spectrum_size(int64_t least)
{
    int64_t best = INT64_MAX;
    for (int64_t fives = 2; fives < 5 * least; fives *= 5)
        for (int64_t threes = fives; threes < 5 * least; threes *= 3) {
            int64_t size = threes;
            while (size < least)
                size *= 2;
            best = size < best ? size : best;
        }
    return best;
}

/* Sums waves of any frequencies over a run by one FFT of twice its length: each is spread over the
 * lines as a Gaussian, whose transform is then divided out. That is good to 1e-9. */
typedef struct {
    const kd_transform *transform;
    const time_run *run;
    bool used;
} wave_sum;

static const double wave_spread = 1.5; /* lines */

static inline void add_wave(wave_sum *sum, double frequency, double complex amplitude)
{
    enum { LINES = 20 };
    const int64_t size = sum->transform->size;
    double *values = sum->transform->values;
    if (amplitude == 0)
        return;
    if (!sum->used)
        memset(values, 0, (size_t)(size + 2) * sizeof *values);
    sum->used = true;
    const double cycles = frequency * sum->run->step,
                 place = (cycles - floor(cycles)) * (double)size,
                 turns = frequency * time_in(sum->run, sum->run->count / 2);
    amplitude *= cexp(CMPLX(0, 2 * M_PI * (turns - floor(turns))));
    const int64_t first = (int64_t)place + 1 - LINES / 2;
    bell curve = bell_at(((double)first - place) / wave_spread, 1 / wave_spread);
    int64_t line = (first + LINES * size) % size;
    for (int i = 0; i < LINES; i++, line = line + 1 < size ? line + 1 : 0, advance_bell(&curve)) {
        const bool mirrored = line > size / 2, alone = line == 0 || line == size / 2;
        double *pair = values + 2 * (mirrored ? size - line : line);
        pair[0] += (alone ? 2 : 1) * curve.value * creal(amplitude);
        pair[1] += alone ? 0 : (mirrored ? -1 : 1) * curve.value * cimag(amplitude);
    }
}

/* Adds twice the real part of the waves, over (2 pi t)^power, and starts afresh. */
static inline void finish_waves(wave_sum *sum, int power)
{
    const int64_t size = sum->transform->size;
    if (sum->used)
        sum->transform->run(sum->transform);
    for (int64_t k = 0; sum->used && k < sum->run->count; k++) {
        const int64_t offset = k - sum->run->count / 2;
        const double x = 2 * M_PI * wave_spread * (double)offset / (double)size;
        sum->run->values[k] += sum->transform->values[(offset + size) % size] * (double)size *
                               exp(x * x / 2) / (sqrt(2 * M_PI) * wave_spread) /
                               pow(2 * M_PI * time_in(sum->run, k), power);
    }
    sum->used = false;
}

static inline double complex smooth_impedance(const spectrum_point *point, const smoothing *kernel)
{
    return point->impedance * creal(smoothing_gain(kernel, CMPLX(0, 2 * M_PI * point->frequency)));
}

/* A piece over which the phase turns little goes by quadrature. Far from t = 0 the others go by
 * their ends, as steps and kinks that fall as 1/t and 1/t^2; near it those would all but cancel. */
static inline void add_smooth_spectrum(const spectrum *line, const kd_transform *transform,
                                       const smoothing *kernel, const time_run *run)
{
    const double last = time_in(run, run->count - 1), farthest = fmax(fabs(run->start), fabs(last));
    const bool far = run->start > farthest / 4 || -last > farthest / 4;
    const double widest = 0.8 / (2 * M_PI * farthest); /* Hz */
    wave_sum sum = {transform, run, false};
    for (int power = 0; power <= (far ? 2 : 0); power++) {
        double complex before = 0, low = smooth_impedance(line->points, kernel);
        const spectrum_point *point = line->points;
        for (; point + 1 < line->points + line->count; point++) {
            const double band = point[1].frequency - point->frequency;
            const double complex high = smooth_impedance(point + 1, kernel);
            const bool by_ends = far && band > widest;
            const int64_t pieces = power > 0 || by_ends ? 0 : 1 + (int64_t)(band / widest);
            for (int64_t piece = 0; piece < pieces; piece++)
                for (int i = 0; i < GAUSS_POINTS; i++) {
                    const double share = ((double)piece + gauss_nodes[i]) / (double)pieces;
                    add_wave(&sum, point->frequency + share * band,
                             gauss_weights[i] * band / (double)pieces *
                                 (low + share * (high - low)));
                }
            const double complex slope = (high - low) / band;
            if (power > 0)
                add_wave(&sum, point->frequency,
                         before - (!by_ends     ? 0
                                   : power == 1 ? -I * low
                                                : slope));
            before = !by_ends || power == 0 ? 0 : power == 1 ? -I * high : slope;
            low = high;
        }
        add_wave(&sum, point->frequency, before);
        finish_waves(&sum, power);
    }
}
