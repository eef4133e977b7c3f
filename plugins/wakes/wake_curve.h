/* One part of the wake of a list of sources, in the form in which each is best known. */
#pragma once

#include "smooth_wake.h"
#include "table_rows.h"

#include <stdio.h>

/* The usual length of a run. Longer ones, up to `longest`, have a transform of their own. */
enum { SHORT_RUN = 256 };

/* A source that is no sum of modes. With neither rows nor a spectrum it is a function. */
typedef struct {
    const kd_source *source;
    kd_wake_part part;
    kd_rows rows;
    spectrum line;
} wake_term;

typedef struct {
    double finest, coarsest; /* s, the widths that its bins may have */
    int64_t longest;         /* run */
    double horizon;          /* s, the longest delay that matters */
    bool shared;             /* as for smoothing_for */
    double turn;             /* s, the period if earlier turns are remembered; otherwise 0 */
    bool trusting;           /* no table is too coarse */

    int64_t mode_count, term_count;
    kd_mode *modes;
    wake_term *terms;
    const kd_transform *transforms[2];
} wake_curve;

typedef struct {
    char text[32];
} source_key;

static inline source_key key_of(int64_t index)
{
    source_key key;
    (void)snprintf(key.text, sizeof key.text, "sources[%lld]", (long long)index);
    return key;
}

static inline const kd_ext_source *details_of(const kd_source *source)
{
    static const kd_ext_source none = {0};
    const kd_ext_source *details = kd_plugin_extension(source->plugin, KD_EXT_SOURCE);
    return details ? details : &none;
}

/* NaN where it is not known. */
static inline double part_of(const kd_source *source, kd_wake_part part, double time)
{
    const kd_plugin *plugin = source->plugin;
    if (plugin->wake_part)
        return plugin->wake_part(source->self, part, time);
    return part == KD_LONGITUDINAL && plugin->wake ? plugin->wake(source->self, time) : 0;
}

static inline double wake_of_term(const void *self, double time)
{
    const wake_term *term = self;
    const double wake = part_of(term->source, term->part, time);
    return isnan(wake) ? 0 : wake;
}

static inline int64_t modes_of(const kd_source *source, kd_wake_part part, kd_mode *modes)
{
    const kd_ext_source *details = details_of(source);
    if (details->modes)
        return details->modes(source->self, part, modes);
    return part == KD_LONGITUDINAL && source->plugin->modes
               ? source->plugin->modes(source->self, modes)
               : 0;
}

static inline bool has_only_impedance(const kd_source *source)
{
    return source->plugin->impedance && !source->plugin->wake && !source->plugin->wake_part;
}

/* A function is asked at delays from a billionth of a bin (s) to very many turns. */
static inline bool has_part(const kd_source *source, kd_wake_part part, double width)
{
    const kd_ext_source *details = details_of(source);
    if (!source->plugin->wake_part)
        return part == KD_LONGITUDINAL && (source->plugin->wake || source->plugin->impedance);
    if (details->modes || details->rows)
        return details->modes ? modes_of(source, part, NULL) > 0
                              : details->rows(source->self, part).count > 0;
    const wake_term term = {.source = source, .part = part};
    for (int step = -200; step < 300; step++)
        if (wake_of_term(&term, width * exp(step / 10.0)) != 0 ||
            wake_of_term(&term, -width * exp(step / 10.0)) != 0)
            return true;
    return false;
}

/* Returns false if it is too rough to integrate. */
static inline bool add_smooth_term(const wake_curve *curve, const wake_term *term,
                                   const smoothing *kernel, const time_run *run)
{
    if (term->line.points)
        add_smooth_spectrum(&term->line, curve->transforms[run->count > SHORT_RUN], kernel, run);
    else if (term->rows.count)
        add_smooth_rows(&term->rows, kernel, run);
    else
        return add_smooth_function((wake_function){wake_of_term, term}, kernel, run);
    return true;
}

static inline void add_smooth_terms(const wake_curve *curve, const smoothing *kernel,
                                    const time_run *run)
{
    for (int64_t i = 0; i < curve->term_count; i++)
        (void)add_smooth_term(curve, &curve->terms[i], kernel, run);
}

static inline void add_smooth_curve(const wake_curve *curve, const smoothing *kernel,
                                    const time_run *run)
{
    add_smooth_terms(curve, kernel, run);
    for (int64_t i = 0; i < curve->mode_count; i++)
        add_smooth_mode(&curve->modes[i], kernel, run);
}

/* The smoothed wake around t = 0, at the lags from -SHORT_RUN/2 on. */
static inline time_run run_around_zero(const smoothing *kernel, double *values)
{
    memset(values, 0, SHORT_RUN * sizeof *values);
    return (time_run){-kernel->width * SHORT_RUN / 2, kernel->width, SHORT_RUN, values};
}

/* From that, the peak wake (V/C) in a Gaussian bunch of an rms length in bins. */
static inline double peak_in_bunch(const double *around_zero, double sigma)
{
    double peak = 0;
    for (int place = -4; place <= 4; place++) {
        double sum = 0;
        bell curve = bell_at(-SHORT_RUN / 2.0 / sigma - place / 2.0, 1 / sigma);
        for (int k = 0; k < SHORT_RUN; k++, advance_bell(&curve))
            sum += around_zero[k] * curve.value;
        peak = fmax(peak, fabs(sum) / (sqrt(2 * M_PI) * sigma));
    }
    return peak;
}

/* Straight lines through n rows a width miss a peak's area by up to 2 exp(-pi n), and its shape,
 * which only later turns feel, by about 1/n^2. `felt` (V/C) is the whole table's wake in a bunch.
 */
static inline bool check_peaks(const wake_curve *curve, const kd_source *source,
                               const kd_rows *rows, double felt, kd_setup *setup, const char *key)
{
    table_peak worst = {.rows = 8};
    for (int64_t row = 0; row + 1 < rows->count; row++) {
        const table_peak peak = peak_after(source, rows, row, RESOLVING_BINS * curve->coarsest);
        const double turns = curve->turn > 0 ? 1 / expm1(M_PI * peak.width * curve->turn) : 0;
        if (peak.wake * fmin(1, 2 * exp(-M_PI * peak.rows)) > 0.02 * felt)
            return setup->fail(setup, key,
                               "its table is too coarse: the peak near %g Hz has %.2g rows to its "
                               "width; give it 10 or more, or make it a \"resonator\"",
                               peak.frequency, peak.rows);
        if (peak.wake > 0 && peak.rows < worst.rows &&
            peak.wake * turns > 0.02 * felt * peak.rows * peak.rows)
            worst = peak;
    }
    if (worst.wake > 0)
        setup->warn(
            setup, key,
            "the peak near %g Hz outlasts a turn, but has only %.2g rows to its width, which "
            "leaves growth rates unsure by some %.0f%%; give it 10 or more",
            worst.frequency, worst.rows, 100 / fmax(1, worst.rows * worst.rows));
    return true;
}

/* The mean wake (V/C) in a Gaussian bunch of an rms length in bins. */
static inline double loss_in_bunch(const double *around_zero, double sigma)
{
    double sum = 0;
    bell curve = bell_at(-SHORT_RUN / 2.0 / (M_SQRT2 * sigma), 1 / (M_SQRT2 * sigma));
    for (int k = 0; k < SHORT_RUN; k++, advance_bell(&curve))
        sum += around_zero[k] * curve.value;
    return sum / (2 * sqrt(M_PI) * sigma);
}

static inline bool check_term(const wake_curve *curve, const wake_term *term, const kd_rows *rows,
                              kd_setup *setup, const char *key)
{
    const smoothing kernel = smoothing_for(curve->coarsest, curve->shared);
    double values[SHORT_RUN], where = 0;
    const time_run run = run_around_zero(&kernel, values);
    if (!add_smooth_term(curve, term, &kernel, &run))
        return setup->fail(setup, key,
                           "its wake swings too often within a bin of %g s to be integrated; use "
                           "more bins, or a source that gives its modes",
                           kernel.width);
    if (curve->trusting)
        return true;
    const double peak = peak_in_bunch(values, RESOLVING_BINS);
    if (term->rows.count >= FEWEST_SAMPLES && term->part == KD_LONGITUDINAL &&
        loss_in_bunch(values, RESOLVING_BINS) < -0.05 * peak)
        setup->warn(setup, key,
                    "a bunch gains energy from this wake, which no passive structure gives; if the "
                    "table has the opposite sign, as CST's has, \"scale\" its wake by a negative "
                    "factor");
    if (term->rows.count)
        return check_wake_rows(setup, key, &term->rows, term->part);
    if (term->line.points &&
        doubt_of_rows(term->source, rows, RESOLVING_BINS * kernel.width, &where) > peak / 2)
        return setup->fail(
            setup, key,
            "its table is too coarse: the impedance jumps from row to row, most near "
            "%g Hz; give each peak 10 rows or more, or make that one a \"resonator\"",
            where);
    return !term->line.points || check_peaks(curve, term->source, rows, peak, setup, key);
}

static inline bool add_term(wake_curve *curve, kd_setup *setup, const kd_source *source,
                            kd_wake_part part, const char *key)
{
    const kd_ext_source *details = details_of(source);
    const kd_rows rows = details->rows ? details->rows(source->self, part) : (kd_rows){0};
    wake_term *term = &curve->terms[curve->term_count++];
    *term = (wake_term){.source = source, .part = part};
    if (has_only_impedance(source)) {
        term->line =
            trace_spectrum(setup, source, &rows, curve->finest, curve->coarsest, curve->horizon);
        if (!term->line.points)
            return setup->fail(setup, key,
                               "its impedance has too much detail to fit in memory; smooth it");
        for (int i = 0; i <= (curve->longest > SHORT_RUN); i++)
            if (!curve->transforms[i] &&
                !(curve->transforms[i] = setup->add_transform(
                      setup, spectrum_size(2 * (i ? curve->longest : SHORT_RUN)))))
                return false;
    } else if (rows.count && !(term->rows = read_wake_rows(setup, &rows, part)).count) {
        return false;
    }
    return check_term(curve, term, &rows, setup, key);
}

/* Fills a curve whose first members are set, with the sources that `takes` (which may be NULL). */
static inline bool gather_curve(wake_curve *curve, kd_setup *setup, const kd_sources *sources,
                                kd_wake_part part, bool (*takes)(const kd_source *source))
{
    int64_t modes = 1;
    for (int64_t i = 0; i < sources->count; i++)
        modes += modes_of(&sources->items[i], part, NULL);
    if (!(curve->modes = setup->allocate(setup, modes, sizeof(kd_mode))) ||
        !(curve->terms = setup->allocate(setup, sources->count, sizeof(wake_term))))
        return false;
    for (int64_t i = 0; i < sources->count; i++) {
        const kd_source *source = &sources->items[i];
        if ((takes && !takes(source)) || !has_part(source, part, curve->finest))
            continue;
        const int64_t added = modes_of(source, part, curve->modes + curve->mode_count);
        curve->mode_count += added;
        if (added == 0 && !add_term(curve, setup, source, part, key_of(i).text))
            return false;
    }
    return true;
}
