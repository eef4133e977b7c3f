/* The part of a planned wake that its modes do not carry, as rows for near_sum.h.
 *
 * On a ramp the delays change in every turn, and smoothing them anew would be slow. So a row is
 * made for periods that are a thirtieth of a bin apart at its far end, and is linear between them.
 * The last two are kept, which changes no result. */
#pragma once

#include "near_sum.h"
#include "wake_plan.h"

typedef struct {
    int64_t first, count; /* lags */
    double step;          /* of the period, over that of turn 0 */
    double made_for[2];   /* steps from turn 0's, even and odd */
    double *values[2];
} near_row;

typedef struct {
    const wake_plan *plan;
    int64_t ahead, behind; /* rows */
    int64_t stride;        /* doubles in one */
    double offset;         /* V/C, for every lag of a bin's own window */
    near_row *rows;        /* from -ahead on */
} near_table;

static inline int64_t near_length(const near_table *table)
{
    return (table->ahead + 1 + table->behind) * table->stride;
}

/* The turns that hold the windows up to so many rows away, beside the present one. */
static inline int64_t turns_within(const wake_layout *layout, int64_t rows)
{
    return layout->remembers ? (rows + layout->span) / layout->rows_a_turn : 0;
}

/* A bin's own window is cut to the reach only where that saves time, or must be the same for all
 * bins of a coasting beam. Where windows overlap, a whole one still counts as earlier or later. */
static inline near_row lags_of_row(const wake_plan *plan, int64_t row)
{
    const wake_layout *layout = plan->layout;
    const double last = (double)(layout->bins - 1);
    const double one = (double)row * row_bins(layout, layout->least),
                 other = (double)row * row_bins(layout, layout->most);
    const bool whole = row == 0 && !layout->wraps && (!layout->moves || plan->curve.term_count > 0);
    const double from =
        row > 0 || whole ? -last : fmax(-last, ceil(-plan->ahead - fmax(one, other)));
    const double to = row < 0 || whole ? last : fmin(last, floor(plan->behind - fmin(one, other)));
    const double farthest = fabs(one) + (layout->moves ? fmax(fabs(from), fabs(to)) : 0);
    return (near_row){.first = (int64_t)fmin(from, last),
                      .count = (int64_t)fmax(0, to - from + 1),
                      .step = 0.03 / fmax(farthest, 100),
                      .made_for = {NAN, NAN}};
}

static inline smoothing smoothing_at(const wake_layout *layout, double scale)
{
    return smoothing_for(layout->width * (layout->moves ? scale : 1), layout->shared);
}

static inline time_run run_of_row(const wake_layout *layout, int64_t row, const near_row *lags,
                                  double scale, double *values)
{
    const double width = smoothing_at(layout, scale).width;
    return (time_run){((double)row * row_bins(layout, scale) + (double)lags->first) * width, width,
                      lags->count, values};
}

/* Adds `sign` times what the modes carry to these lags of a row. A bin feels half of its own. */
static inline void add_carried(const wake_plan *plan, const smoothing *kernel, int64_t row,
                               const time_run *run, double sign)
{
    const int64_t own = row > 0 ? -1 : row < 0 ? run->count : index_in(run, -run->step / 2);
    const time_run after = part_of_run(run, own < run->count ? own + 1 : own, run->count);
    for (int64_t i = 0; i < plan->mode_count; i++) {
        const kd_mode mode = smooth_mode(&plan->modes[i], kernel);
        add_exponential(sign * amplitude_of(&mode), rate_of(&mode), &after);
        if (own >= 0 && own < run->count)
            run->values[own] += sign * mode.real / 2;
    }
}

static inline void sample_row(const wake_plan *plan, int64_t row, const near_row *lags,
                              double scale, double *values)
{
    const smoothing kernel = smoothing_at(plan->layout, scale);
    const time_run run = run_of_row(plan->layout, row, lags, scale, values);
    memset(values, 0, (size_t)run.count * sizeof *values);
    if (run.count == 0)
        return;
    add_smooth_curve(&plan->curve, &kernel, &run);
    add_carried(plan, &kernel, row, &run, -1);
}

static inline const double *row_made_for(const near_table *table, int64_t row, double steps)
{
    near_row *own = &table->rows[table->ahead + row];
    const int slot = fmod(steps, 2) != 0;
    if (own->made_for[slot] != steps)
        sample_row(table->plan, row, own, 1 + steps * own->step, own->values[slot]);
    own->made_for[slot] = steps;
    return own->values[slot];
}

/* Going back, each period was shorter than the next by `growth` (s). */
static inline double scale_of_row(const wake_layout *layout, int64_t row, double period,
                                  double growth)
{
    const double age = fmax(1, (double)row / (double)layout->rows_a_turn);
    return fmax(layout->least,
                fmin(layout->most, (period - growth * (age - 1) / 2) / layout->period));
}

/* Adds to zeros. */
static inline void fill_near_row(const near_table *table, int64_t row, double scale, double *out)
{
    const near_row *own = &table->rows[table->ahead + row];
    const double place = (scale - 1) / own->step, steps = floor(place), share = place - steps;
    const int64_t bins = table->plan->layout->bins;
    const bool raised = row == 0 && own->count > 0 && table->offset != 0;
    out[FIRST_LAG] = (double)(raised ? 1 - bins : own->first);
    out[LAG_COUNT] = (double)(raised ? 2 * bins - 1 : own->count);
    for (int64_t k = 0; raised && k < 2 * bins - 1; k++)
        out[ROW_HEAD + k] = table->offset;
    const double *low = row_made_for(table, row, steps),
                 *high = share > 0 ? row_made_for(table, row, steps + 1) : low;
    double *values = out + ROW_HEAD + (own->first - (int64_t)out[FIRST_LAG]);
    for (int64_t k = 0; k < own->count; k++)
        values[k] += low[k] + share * (high[k] - low[k]);
}

/* The 2 bins - 1 lags of a window that stands still, which need no row. Adds to zeros. */
static inline void sample_own_window(const near_table *table, bool with_modes, double *values)
{
    const wake_layout *layout = table->plan->layout;
    const near_row lags = lags_of_row(table->plan, 0),
                   all = {.first = 1 - layout->bins, .count = 2 * layout->bins - 1};
    const smoothing kernel = smoothing_at(layout, 1);
    const time_run run = run_of_row(layout, 0, &all, 1, values);
    sample_row(table->plan, 0, &lags, 1, values + (lags.first - all.first));
    if (with_modes)
        add_carried(table->plan, &kernel, 0, &run, 1);
    for (int64_t k = 0; k < run.count; k++)
        values[k] += table->offset;
}

/* A uniform beam feels Z(0). A wake that falls slowly, as that of coherent radiation does, leaves a
 * remainder beyond any reach, which is all but even round the ring. */
static inline bool find_offset(near_table *table, kd_setup *setup)
{
    const wake_plan *plan = table->plan;
    const wake_layout *layout = plan->layout;
    const wake_curve *curve = &plan->curve;
    const smoothing kernel = smoothing_at(layout, 1);
    double missing = 0; /* V/C, summed over the lags */
    if (!layout->wraps || layout->windows > 1 || curve->term_count == 0 ||
        fabs(row_bins(layout, 1) - (double)layout->bins) > 0.5)
        return true;
    for (const wake_term *term = curve->terms; term < curve->terms + curve->term_count; term++) {
        if (!term->line.points)
            return true;
        missing += creal(term->line.points->impedance) / kernel.width;
    }
    for (const kd_mode *mode = curve->modes; mode < curve->modes + curve->mode_count; mode++)
        missing -= creal(amplitude_of(mode) / rate_of(mode)) / kernel.width;
    for (int64_t i = 0; i < plan->mode_count; i++) {
        const kd_mode mode = smooth_mode(&plan->modes[i], &kernel);
        missing += creal(amplitude_of(&mode) / 2 / ctanh(rate_of(&mode) * kernel.width / 2));
    }
    double *values = setup->allocate(setup, 2 * layout->bins, sizeof(double));
    for (int64_t row = -table->ahead; values && row <= table->behind; row++) {
        const near_row lags = lags_of_row(plan, row);
        sample_row(plan, row, &lags, 1, values);
        for (int64_t k = 0; k < lags.count; k++)
            missing -= lags.first + k >= 0 ? values[k] : 0;
    }
    table->offset = missing / (double)layout->bins;
    return values != NULL;
}

/* A bin's own window has a row only where the windows move. */
static inline bool prepare_near_table(near_table *table, const wake_plan *plan, kd_setup *setup)
{
    enum { MOST_VALUES = 1 << 24 };
    const wake_layout *layout = plan->layout;
    const double ahead = plan->ahead > 0 ? rows_within(layout, plan->ahead) : 0,
                 behind = rows_within(layout, plan->behind);
    if (lags_within(layout, plan->ahead) + lags_within(layout, plan->behind) > MOST_VALUES ||
        ahead + behind > MOST_VALUES)
        return setup->fail(setup, "sources",
                           "their wake reaches over %.3g windows of %lld bins, which are too many; "
                           "use fewer bins",
                           ahead + behind, (long long)layout->bins);
    *table = (near_table){.plan = plan, .ahead = (int64_t)ahead, .behind = (int64_t)behind};
    const int64_t rows = table->ahead + 1 + table->behind;
    if (!find_offset(table, setup) ||
        !(table->rows = setup->allocate(setup, rows, sizeof *table->rows)))
        return false;
    int64_t longest = 0, all = 0;
    for (int64_t row = -table->ahead; row <= table->behind; row++) {
        near_row *own = &table->rows[table->ahead + row];
        *own = lags_of_row(plan, row);
        own->count *= row != 0 || layout->moves;
        longest = own->count > longest ? own->count : longest;
        all += own->count;
    }
    table->stride =
        ROW_HEAD + (layout->moves && table->offset != 0 ? 2 * layout->bins - 1 : longest);
    double *room = setup->allocate(setup, 2 * all + 1, sizeof(double));
    for (near_row *own = table->rows; room && own < table->rows + rows; own++)
        for (int slot = 0; slot < 2; slot++, room += own->count)
            own->values[slot] = room;
    return room != NULL;
}
