/* "sampling": "converged": the continuous convolution, with a memory of all that lasts. */
#pragma once

#include "impedance.h"

static bool has_inductance(const impedance *z)
{
    bool any = false;
    for (int64_t index = 0; index < z->sources.count; index++)
        any |= z->sources.items[index].plugin->z_over_n != NULL;
    return any;
}

/* The lags over which K and its slope reach. */
static near_row lags_of_kernel(const impedance *z)
{
    const int64_t reach = z->layout.bins > KERNEL_REACH ? KERNEL_REACH : z->layout.bins - 1;
    return (near_row){.first = -reach, .count = 2 * reach + 1};
}

static bool prepare_converged(impedance *z, kd_setup *setup)
{
    wake_plan *plan = &z->plan;
    near_table *near = &z->near;
    *plan = (wake_plan){.layout = &z->layout, .curve = curve_for(&z->layout)};
    if (!gather_curve(&plan->curve, setup, &z->sources, KD_LONGITUDINAL, NULL) ||
        !plan_wake(plan, setup) || !prepare_near_table(near, plan, setup))
        return false;
    if (has_inductance(z) && near->stride < ROW_HEAD + lags_of_kernel(z).count)
        near->stride = ROW_HEAD + lags_of_kernel(z).count;
    if (near->stride == ROW_HEAD)
        near->stride = 0;
    if (z->layout.moves || plan->curve.mode_count + plan->curve.term_count == 0)
        return true;
    if ((z->response = setup->allocate(setup, 2 * z->layout.bins - 1, sizeof(double))))
        sample_own_window(near, false, z->response);
    return z->response != NULL;
}

/* An inductance L has the wake L times the slope of a delta function. It may follow a program, so
 * it joins the rows in each turn. */
static void add_inductance(const impedance *z, int64_t row, double scale, double inductance,
                           double *out)
{
    const smoothing kernel = smoothing_at(&z->layout, scale);
    const near_row lags =
        row == 0 && !z->layout.moves
            ? lags_of_kernel(z)
            : (near_row){.first = (int64_t)out[FIRST_LAG], .count = (int64_t)out[LAG_COUNT]};
    const time_run run = run_of_row(&z->layout, row, &lags, scale, out + ROW_HEAD);
    out[FIRST_LAG] = (double)lags.first;
    out[LAG_COUNT] = (double)lags.count;
    add_derivatives(&kernel, &run, (double[]){0, inductance / (kernel.spread * kernel.spread)}, 2);
}

/* Adds to zeros. `growth` (s) is that of the period since the turn before. */
static void fill_converged(const impedance *z, const kd_reference *reference, double growth,
                           double *response)
{
    const double inductance = z_over_n_of(z) * reference->period / (2 * KD_PI); /* H */
    for (int64_t row = -z->near.ahead; row <= z->near.behind; row++, response += z->near.stride) {
        const double scale = scale_of_row(&z->layout, row, reference->period, growth);
        fill_near_row(&z->near, row, scale, response);
        if (inductance != 0)
            add_inductance(z, row, scale, inductance, response);
    }
}
