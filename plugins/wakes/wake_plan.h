/* Splits a smoothed wake into what is summed over the lags near each bin, and modes that carry the
 * rest on from window to window and from turn to turn. */
#pragma once

#include "wake_fit.h"

#include <kickdrift/ext/ramp.h>

/* The windows of bins lie on a lattice of `rows`, equal steps of time, which runs on through the
 * turns. A lone window has one row a turn. */
typedef struct {
    int64_t bins, windows;
    double width, period; /* s, in turn 0 */
    int64_t rows_a_turn;
    int64_t span;    /* rows from the first window to the last */
    int64_t nearest; /* the fewest rows between two windows of a turn; 0 for a lone one */
    bool shared;     /* as for smoothing_for */
    bool moves;      /* the bins stretch with the period */
    bool remembers;  /* earlier turns */
    int64_t turns;   /* unless 0, it takes just so many passages, and nothing from later ones */

    /* Set by lay_out_turns. */
    bool wraps;         /* it remembers, and the ring is periodic */
    double least, most; /* of the period over the whole ramp, over that of turn 0 */
} wake_layout;

typedef struct {
    const wake_layout *layout;
    wake_curve curve;
    int64_t mode_count;
    kd_mode *modes;       /* that are carried on, not yet smoothed */
    double ahead, behind; /* bins, over which the rest reaches */
} wake_plan;

static const double longest_memory = 0x1p24; /* turns */
static const double decays_to_nothing = 16;  /* e-folds */

static inline void lay_out_turns(wake_layout *layout, kd_setup *setup)
{
    const kd_ext_ramp *ramp = setup->extension(setup, KD_EXT_RAMP);
    ramp->periods(setup, &layout->least, &layout->most);
    layout->period = setup->reference->period;
    layout->least /= layout->period;
    layout->most /= layout->period;
    layout->wraps = layout->remembers && !layout->turns && isfinite(setup->reference->wrap);
}

/* Bins in a row, when the period is `scale` times that of turn 0. */
static inline double row_bins(const wake_layout *layout, double scale)
{
    return layout->period / (double)layout->rows_a_turn / layout->width *
           (layout->moves ? 1 : scale);
}

/* The fewest bins from the last centre of a window to the first of one so many rows later. */
static inline double gap_over(const wake_layout *layout, int64_t rows)
{
    return (double)rows * row_bins(layout, layout->least) - (double)(layout->bins - 1);
}

static inline double gap_between_turns(const wake_layout *layout)
{
    return gap_over(layout, layout->rows_a_turn - layout->span);
}

/* The same for any two windows that feel each other. It is below 0 where they overlap. */
static inline double narrowest_gap(const wake_layout *layout)
{
    return fmin(layout->nearest ? gap_over(layout, layout->nearest) : INFINITY,
                layout->remembers ? gap_between_turns(layout) : INFINITY);
}

/* The rows to the farthest window within so many bins. */
static inline double rows_within(const wake_layout *layout, double bins)
{
    const double rows =
        floor((bins + (double)(layout->bins - 1)) / row_bins(layout, layout->least));
    if (layout->turns)
        return fmin(rows, (double)((layout->turns - 1) * layout->rows_a_turn + layout->span));
    return layout->remembers ? rows : fmin(rows, (double)layout->span);
}

static inline wake_curve curve_for(const wake_layout *layout)
{
    return (wake_curve){.finest = layout->width * (layout->moves ? layout->least : 1),
                        .coarsest = layout->width * (layout->moves ? layout->most : 1),
                        .longest = 2 * layout->bins - 1,
                        .horizon = longest_memory * layout->period,
                        .turn = layout->remembers ? layout->period : 0,
                        .shared = layout->shared};
}

static inline bool outlasts(const kd_mode *mode, const wake_curve *curve, double bins)
{
    return mode->decay * curve->finest * bins < decays_to_nothing;
}

/* E-folds a bin. The exponential of a briefer mode, continued to where the smoothed wake only
 * starts or into an overlap, would be huge. */
static inline double fastest_carried(const wake_layout *layout)
{
    return 0.7 / fmax(1, -narrowest_gap(layout) / 6);
}

/* A mode that is over within a few bins is summed with the rest. Where the windows move, all others
 * are carried on, which spares sampling them again and again. */
static inline void sort_modes(wake_plan *plan)
{
    const wake_curve *curve = &plan->curve;
    const smoothing finest = smoothing_for(curve->finest, curve->shared);
    const double gap = narrowest_gap(plan->layout);
    for (const kd_mode *mode = curve->modes; mode < curve->modes + curve->mode_count; mode++) {
        if (!rings_through(mode, &finest))
            continue;
        const double length = KERNEL_REACH + decays_to_nothing / (mode->decay * curve->finest);
        if (mode->decay * curve->coarsest <= fastest_carried(plan->layout) &&
            (plan->layout->moves || outlasts(mode, curve, gap - KERNEL_REACH)))
            plan->modes[plan->mode_count++] = *mode;
        else
            plan->behind = fmax(plan->behind, length);
    }
}

static inline void weigh_for(wake_tail *tail, const wake_curve *curve, const wake_layout *layout)
{
    const double bins = (double)layout->bins;
    weigh_tail(tail, curve, fmax(2, fmin(32, bins / 8)),
               (double)layout->windows * fmax(1, bins / 256) / (layout->period * layout->least));
}

/* What reaches ahead of its source counts within a window, and on a periodic ring within a turn.
 * Further on only a large wake does, since any impedance table leaves a small one. */
static inline bool find_reach_ahead(wake_plan *plan, const wake_tail *tail, kd_setup *setup)
{
    const wake_layout *layout = plan->layout;
    const double turn = row_bins(layout, layout->most) * (double)layout->rows_a_turn;
    const double within = layout->wraps ? turn : (double)layout->bins;
    for (double bins = KERNEL_REACH; bins < 2 * turn;) {
        const double distance = bins * plan->curve.finest, size = size_ahead(tail, distance);
        const bool large = size > 0.1 * tail->peak * (octave_ratio - 1) * distance;
        if (large && bins > turn && layout->remembers)
            return setup->fail(setup, "sources",
                               "their wake reaches over a turn ahead of the charge that makes it, "
                               "so a narrow peak's reactance does not fit its resistance; check "
                               "that \"imag\" is above 0 below each resonance");
        bins *= octave_ratio;
        if (large || size > 10 * tail->negligible)
            plan->ahead = fmax(plan->ahead, large ? bins : fmin(bins, within));
    }
    return true;
}

/* The lags that summing over so many bins takes, beside those of a bin's own window. */
static inline double lags_within(const wake_layout *layout, double bins)
{
    return 2 * fmin(rows_within(layout, bins) * (double)layout->bins, bins);
}

enum { CHEAP_LAGS = 1 << 12, FAIR_LAGS = 1 << 16, MOST_LAGS = 1 << 18 };

/* A wake that is given against time and ends within a turn, as that of a travelling wave does, can
 * be had exactly, which is worth some time. */
static inline double lags_worth_summing(const wake_plan *plan, double end)
{
    const wake_curve *curve = &plan->curve;
    bool exact = end * curve->finest < plan->layout->period;
    for (const wake_term *term = curve->terms; term < curve->terms + curve->term_count; term++)
        exact &= !term->line.points;
    return exact ? FAIR_LAGS : CHEAP_LAGS;
}

typedef struct {
    wake_tail tail;
    tail_fit fit;
} tail_work;

/* So that after a small change under a beam each mode meets its own memory again. */
static inline int by_rate(const void *first, const void *second)
{
    const double a = cabs(rate_of(first)), b = cabs(rate_of(second));
    return (a > b) - (a < b);
}

static inline bool carry_tail(wake_plan *plan, tail_work *work, double bins)
{
    if (!fit_tail(&work->fit, &work->tail))
        return false;
    kd_mode *fitted = plan->modes + plan->mode_count;
    for (int i = 0; i < work->fit.count; i++)
        plan->modes[plan->mode_count++] = mode_of_wave(&work->fit, &work->fit.waves[i]);
    qsort(fitted, (size_t)work->fit.count, sizeof *fitted, by_rate);
    plan->behind = fmax(plan->behind, bins);
    return true;
}

/* s, or 0 without tables against time. */
static inline double end_of_rows(const wake_curve *curve)
{
    double end = 0;
    for (const wake_term *term = curve->terms; term < curve->terms + curve->term_count; term++)
        end = term->rows.count ? fmax(end, term->rows.at[term->rows.count - 1]) : end;
    return end;
}

/* Whether a table ends in a step that no sum of damped waves could follow. */
static inline bool breaks_off(const wake_tail *tail)
{
    const wake_curve *curve = tail->curve;
    for (const wake_term *term = curve->terms; term < curve->terms + curve->term_count; term++)
        for (int i = 0; term->rows.count && i < tail->count; i++) {
            const octave *own = &tail->octaves[i];
            const int64_t last = term->rows.count - 1;
            if (term->rows.at[last] >= own->start &&
                term->rows.at[last] < own->start + own->length &&
                fabs(term->rows.wake[last]) * own->length > 20 * own->tolerance)
                return true;
        }
    return false;
}

/* A short tail is summed as it is. A long one is fitted, from as near as that works; what has no
 * fit is summed too. Only a table that is too long for that, and breaks off, is fitted without its
 * end. */
static inline bool find_reach_behind(wake_plan *plan, tail_work *work, kd_setup *setup)
{
    const wake_layout *layout = plan->layout;
    const wake_curve *curve = &plan->curve;
    const double gap = narrowest_gap(layout);
    const double first = fmax(fmax(64, fabs(gap) - 1), layout->nearest ? (double)layout->bins : 0);
    survey_tail(&work->tail, first * curve->finest, curve->horizon);
    const double end = fmax(first, work->tail.end / curve->finest);
    const bool fits =
        lags_within(layout, end) > lags_worth_summing(plan, end) && !breaks_off(&work->tail);
    for (double bins = first; fits && bins < end && lags_within(layout, bins) <= MOST_LAGS;) {
        if (bins > first)
            survey_tail(&work->tail, bins * curve->finest, curve->horizon);
        if (carry_tail(plan, work, bins))
            return true;
        bins *= 4;
    }
    if (lags_within(layout, end) <= MOST_LAGS) {
        plan->behind = fmax(plan->behind, end);
        return true;
    }
    const double last = end_of_rows(curve) - KERNEL_REACH * curve->finest;
    for (double bins = first;
         2 * bins * curve->finest < last && lags_within(layout, bins) <= MOST_LAGS;) {
        survey_tail(&work->tail, bins * curve->finest, last);
        if (carry_tail(plan, work, bins))
            return true;
        bins *= 4;
    }
    return setup->fail(setup, "sources",
                       "their wake lasts %.3g turns, and is too rough to be remembered as damped "
                       "waves; smooth its table, give its narrow peaks as resonators, or switch "
                       "the memory of earlier turns off",
                       end * curve->finest / layout->period);
}

/* For a plan whose layout and curve are set. */
static inline bool plan_wake(wake_plan *plan, kd_setup *setup)
{
    const wake_curve *curve = &plan->curve;
    const bool has_tail = curve->term_count > 0 && isfinite(narrowest_gap(plan->layout));
    plan->ahead = KERNEL_REACH;
    plan->behind = KERNEL_REACH + 2;
    if (!(plan->modes = setup->allocate(setup, curve->mode_count + 1 + (has_tail ? MOST_WAVES : 0),
                                        sizeof(kd_mode))))
        return false;
    sort_modes(plan);
    if (!has_tail)
        return true;
    tail_work *work = calloc(1, sizeof *work);
    if (work)
        weigh_for(&work->tail, curve, plan->layout);
    const bool done =
        work ? find_reach_ahead(plan, &work->tail, setup) && find_reach_behind(plan, work, setup)
             : setup->fail(setup, NULL, "no memory to plan its wake");
    free(work);
    return done;
}

/* Whether any of a source's part is left when the beam comes round. False after an error. */
static inline bool outlasts_turn(const wake_layout *layout, kd_setup *setup,
                                 const kd_source *source, kd_wake_part part)
{
    wake_curve curve = curve_for(layout);
    const double gap = fmax(1, gap_between_turns(layout));
    curve.trusting = true;
    curve.longest = 0;
    if (!gather_curve(&curve, setup, &(kd_sources){1, source}, part, NULL))
        return false;
    bool lasts = false;
    for (int64_t i = 0; i < curve.mode_count; i++)
        lasts |= outlasts(&curve.modes[i], &curve, gap);
    wake_tail *tail = curve.term_count ? calloc(1, sizeof *tail) : NULL;
    if (curve.term_count && !tail)
        return setup->fail(setup, NULL, "no memory to plan its wake");
    if (tail) {
        weigh_for(tail, &curve, layout);
        survey_tail(tail, gap * curve.finest, curve.horizon);
        lasts = tail->end > 0;
    }
    free(tail);
    return lasts;
}

/* A carried mode as the bins feel it. */
static inline kd_mode smooth_mode(const kd_mode *mode, const smoothing *kernel)
{
    const double complex amplitude = amplitude_of(mode) * smoothing_gain(kernel, rate_of(mode));
    return (kd_mode){creal(amplitude), cimag(amplitude), mode->omega, mode->decay};
}

/* On a periodic ring the first passage meets what dies within a turn at once, as though the beam
 * had been there a turn before. Otherwise the seam of a coasting beam would be a sharp edge. */
static inline bool wraps_at_once(const wake_plan *plan)
{
    const wake_layout *layout = plan->layout;
    return layout->wraps &&
           plan->behind <= 2 * row_bins(layout, layout->most) * (double)layout->rows_a_turn;
}

static inline bool dies_within(const kd_mode *mode, double period)
{
    return mode->decay * period > 3;
}
