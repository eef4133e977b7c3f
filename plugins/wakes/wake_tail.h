/* The tail of a curve's terms, in octaves of the delay. A run of samples stands for each octave,
 * however many periods of the wake it holds. */
#pragma once

#include "wake_curve.h"

enum { MOST_OCTAVES = 80, ZOOMS = 10 };

/* Not quite 2, so that frequencies which one octave confuses differ in the next. */
static const double octave_ratio = 1.931;

typedef struct {
    double start, length;   /* s */
    double rest[SHORT_RUN]; /* V/C: the samples, less what has been fitted */
    /* V s/C, each an rms times the length: the wake, what is mere noise of a table, and the error
     * that a fit may have. */
    double size, noise, tolerance;
    double spot, at_spot; /* s, V/C: the largest row of a table, which the samples may miss */
    /* Two runs for each of ever longer steps, taken when first needed. */
    double zoom[ZOOMS][2][SHORT_RUN];
    int zooms;
} octave;

typedef struct {
    const wake_curve *curve;
    smoothing kernel;
    double peak, felt; /* V/C: of the smoothed terms, and of what they do in a bunch */
    double negligible; /* V s/C in an octave */
    double end;        /* s, after which the wake is that */
    int count;
    octave octaves[MOST_OCTAVES];
} wake_tail;

static inline time_run run_of(octave *own)
{
    return (time_run){own->start, own->length / SHORT_RUN, SHORT_RUN, own->rest};
}

static inline double size_of_run(const time_run *run)
{
    double squares = 0;
    for (int64_t k = 0; k < run->count; k++)
        squares += run->values[k] * run->values[k];
    return sqrt(squares * (double)run->count) * run->step;
}

/* Of the octave that lies `distance` (s) and more ahead of the source. */
static inline double size_ahead(const wake_tail *tail, double distance)
{
    double values[SHORT_RUN] = {0};
    const time_run run = {-octave_ratio * distance, (octave_ratio - 1) * distance / SHORT_RUN,
                          SHORT_RUN, values};
    add_smooth_terms(tail->curve, &tail->kernel, &run);
    return size_of_run(&run);
}

static inline void find_spot(const wake_tail *tail, octave *own)
{
    double largest = 0;
    for (int64_t i = 0; i < tail->curve->term_count; i++) {
        const kd_rows *rows = &tail->curve->terms[i].rows;
        for (int64_t row = rows->count ? row_before(rows, own->start) + 1 : 0;
             row < rows->count && rows->at[row] < own->start + own->length; row++)
            if (fabs(rows->wake[row]) > largest) {
                largest = fabs(rows->wake[row]);
                own->spot = rows->at[row];
            }
    }
    if (largest > 0)
        add_smooth_terms(tail->curve, &tail->kernel, &(time_run){own->spot, 1, 1, &own->at_spot});
}

/* `sigma` is a bunch's rms length in bins, and `rate` the bunches in a second. All that is left out
 * then adds up to some 1e-4 of a bunch's own voltage, even if every passage is in phase. */
static inline void weigh_tail(wake_tail *tail, const wake_curve *curve, double sigma, double rate)
{
    double values[SHORT_RUN];
    tail->curve = curve;
    tail->kernel = smoothing_for(curve->finest, curve->shared);
    const time_run run = run_around_zero(&tail->kernel, values);
    add_smooth_terms(curve, &tail->kernel, &run);
    for (int k = 0; k < SHORT_RUN; k++)
        tail->peak = fmax(tail->peak, fabs(values[k]));
    tail->felt = fmax(peak_in_bunch(values, sigma), 1e-3 * tail->peak);
    tail->negligible = 1e-4 * tail->felt / rate;
}

/* The kinks and the end of an impedance table ring ahead of the source just as behind it, which
 * tells that noise from the wake. It falls at least as 1/t, unless it is a small share of a peak.
 */
static inline void measure_noise(wake_tail *tail, double largest)
{
    const double early = size_ahead(tail, 64 * tail->kernel.width);
    for (octave *own = tail->octaves; own < tail->octaves + tail->count; own++)
        if (own->size > tail->negligible)
            own->noise = fmin(size_ahead(tail, own->start), fmax(3 * early, 0.1 * largest));
}

/* Samples the delays from `from` to `to` (s), and finds where the wake ends. */
static inline void survey_tail(wake_tail *tail, double from, double to)
{
    double largest = 0;
    tail->end = 0;
    for (tail->count = 0; from < to * (1 - 1e-9) && tail->count < MOST_OCTAVES;) {
        octave *own = &tail->octaves[tail->count++];
        memset(own, 0, offsetof(octave, zoom));
        own->zooms = 0;
        own->start = from;
        from += own->length = fmin(to - from, (octave_ratio - 1) * from);
        const time_run run = run_of(own);
        add_smooth_terms(tail->curve, &tail->kernel, &run);
        find_spot(tail, own);
        own->size = size_of_run(&run);
        largest = fmax(largest, own->size);
        own->tolerance = fmax(tail->negligible, 2e-3 * largest);
    }
    measure_noise(tail, largest);
    for (octave *own = tail->octaves; own < tail->octaves + tail->count; own++) {
        const time_run run = run_of(own);
        const double least = fmax(tail->negligible, own->tolerance / 4) + 1.5 * own->noise;
        for (int k = 0; own->size > least && k < SHORT_RUN; k++)
            if (fabs(own->rest[k]) * own->length > least / 4)
                tail->end = time_in(&run, k + 2);
        if (fabs(own->at_spot) > 1e-3 * tail->felt + 4 * least / own->length)
            tail->end = fmax(tail->end, own->start + own->length);
    }
    /* Three empty octaves are enough to keep a fit from outliving the wake. */
    while (tail->count > 3 && tail->octaves[tail->count - 4].start > tail->end)
        tail->count--;
}
