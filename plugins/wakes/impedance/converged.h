/* "sampling": "converged": the continuous convolution, with a memory of all that lasts. */
#pragma once

#include "moving.h"

static bool has_inductance(const impedance *z)
{
    bool any = false;
    for (int64_t index = 0; index < z->sources.count; index++)
        any |= z->sources.items[index].plugin->z_over_n != NULL;
    return any;
}

/* The lags of a bin's own window that may change from turn to turn: those of K and its slope, and
 * of the modes that follow programs, which have that `reach`. */
static near_row changing_lags(const impedance *z, double reach)
{
    const double last = (double)(z->layout.bins - 1), ahead = fmin(last, KERNEL_REACH);
    const double behind = fmin(last, ceil(reach));
    return (near_row){.first = (int64_t)-ahead, .count = (int64_t)(ahead + 1 + behind)};
}

static bool prepare_converged(impedance *z, kd_setup *setup)
{
    wake_plan *plan = &z->plan;
    near_table *near = &z->near;
    *plan = (wake_plan){.layout = &z->layout, .curve = curve_for(&z->layout)};
    if (!gather_curve(&plan->curve, setup, &z->sources, KD_LONGITUDINAL, stands_still) ||
        !plan_wake(plan, setup))
        return false;
    const double reach = reach_of_moving(z, NULL);
    plan->behind = fmax(plan->behind, reach);
    if (!prepare_near_table(near, plan, setup))
        return false;
    if ((has_inductance(z) || z->moving_count > 0) &&
        near->stride < ROW_HEAD + changing_lags(z, reach).count)
        near->stride = ROW_HEAD + changing_lags(z, reach).count;
    if (near->stride == ROW_HEAD)
        near->stride = 0;
    if (z->layout.moves || plan->curve.mode_count + plan->curve.term_count == 0)
        return true;
    if ((z->response = setup->allocate(setup, 2 * z->layout.bins - 1, sizeof(double))))
        sample_own_window(near, false, z->response);
    return z->response != NULL;
}

/* What may follow a program joins the rows in each turn. An inductance L has the wake L times the
 * slope of a delta function. */
static void add_changing(const impedance *z, const kd_reference *reference, int64_t row,
                         double scale, double *out)
{
    const double inductance = z_over_n_of(z) * reference->period / (2 * KD_PI); /* H */
    if (inductance == 0 && z->moving_count == 0)
        return;
    const smoothing kernel = smoothing_at(&z->layout, scale),
                    present = present_kernel(z, reference);
    const near_row lags =
        row == 0 && !z->layout.moves
            ? changing_lags(z, reach_of_moving(z, &present))
            : (near_row){.first = (int64_t)out[FIRST_LAG], .count = (int64_t)out[LAG_COUNT]};
    const time_run run = run_of_row(&z->layout, row, &lags, scale, out + ROW_HEAD);
    out[FIRST_LAG] = (double)lags.first;
    out[LAG_COUNT] = (double)lags.count;
    if (inductance != 0)
        add_derivatives(&kernel, &run, (double[]){0, inductance / (kernel.spread * kernel.spread)},
                        2);
    add_moving_rest(z, &kernel, &present, row, &run);
}

/* Adds to zeros. `growth` (s) is that of the period since the turn before. */
static void fill_converged(const impedance *z, const kd_reference *reference, double growth,
                           double *response)
{
    for (int64_t row = -z->near.ahead; row <= z->near.behind; row++, response += z->near.stride) {
        const double scale = scale_of_row(&z->layout, row, reference->period, growth);
        fill_near_row(&z->near, row, scale, response);
        add_changing(z, reference, row, scale, response);
    }
}
