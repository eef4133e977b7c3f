/* Sources that follow programs. Each is a fixed number of modes, which are read anew in every turn.
 * Their phasors hold volts, so that a field outlasts a change of what made it. */
#pragma once

#include "impedance.h"

static bool stands_still(const kd_source *source)
{
    const kd_ext_source *details = details_of(source);
    return !details->moves || !details->moves(source->self);
}

static bool add_moving_modes(impedance *z, kd_setup *setup)
{
    for (int64_t index = 0; index < z->sources.count; index++)
        if (!stands_still(&z->sources.items[index]))
            z->moving_count += modes_of(&z->sources.items[index], KD_LONGITUDINAL, NULL);
    return (z->moving = setup->allocate(setup, z->moving_count + 1, sizeof(kd_mode))) != NULL;
}

static void read_moving_modes(const impedance *z)
{
    kd_mode *next = z->moving;
    for (int64_t index = 0; index < z->sources.count; index++)
        if (!stands_still(&z->sources.items[index]))
            next += modes_of(&z->sources.items[index], KD_LONGITUDINAL, next);
}

static smoothing present_kernel(const impedance *z, const kd_reference *reference)
{
    return smoothing_for(z->layout.width * kd_stretch(z->counts, reference), z->layout.shared);
}

static bool is_carried(const impedance *z, const kd_mode *mode, const smoothing *kernel)
{
    return rings_through(mode, kernel) &&
           mode->decay * kernel->width <= fastest_carried(&z->layout);
}

/* Bins, over which the part reaches that no phasor carries: under the present kernel, or with NULL
 * in any turn. */
static double reach_of_moving(const impedance *z, const smoothing *present)
{
    const double spread = z->layout.moves ? z->layout.most / z->layout.least : 1;
    for (const kd_mode *mode = z->moving; mode < z->moving + z->moving_count; mode++)
        if (!present || !is_carried(z, mode, present))
            return KERNEL_REACH + spread * decays_to_nothing / fastest_carried(&z->layout);
    return KERNEL_REACH;
}

/* The smoothed mode, as `add_smooth_mode`, but quick enough for every turn. Its run has steps of
 * one bin, and from each to the next the integral of K(u) exp(rate (t - u)) gains one piece. */
static void add_ringing_mode(const kd_mode *mode, const smoothing *kernel, const time_run *run)
{
    const double complex rate = rate_of(mode), step = cexp(rate * run->step);
    const double reach = KERNEL_REACH * kernel->width;
    const int64_t first = (int64_t)ceil((-reach - run->start) / run->step);
    const int64_t end = index_in(run, reach);
    double complex pieces[2 * KERNEL_REACH + 2] = {0}, sum = 0;
    for (int node = 0; end > 0 && end > first && node < 2 * LOBATTO_POINTS; node++) {
        const int half = node / LOBATTO_POINTS, point = node % LOBATTO_POINTS;
        const double back = (2 * half + 1 + lobatto_nodes[point]) * run->step / 4;
        const double weight = lobatto_weights[point] * run->step / 4;
        double values[2 * KERNEL_REACH + 2] = {0};
        add_pulse(kernel, &(time_run){time_in(run, first), run->step, end - first, values}, back,
                  weight);
        const double complex factor = cexp(rate * back);
        for (int64_t k = 0; k < end - first; k++)
            pieces[k] += values[k] * factor;
    }
    for (int64_t k = first; end > 0 && k < end; k++) {
        sum = sum * step + pieces[k - first];
        if (k >= 0)
            run->values[k] += creal(amplitude_of(mode) * sum);
    }
    const time_run rest = part_of_run(run, end, run->count);
    add_exponential(amplitude_of(mode) * smoothing_gain(kernel, rate), rate, &rest);
}

/* Adds what their phasors do not carry to the run of a row. `present` is this turn's kernel. */
static void add_moving_rest(const impedance *z, const smoothing *kernel, const smoothing *present,
                            int64_t row, const time_run *run)
{
    for (kd_mode *mode = z->moving; mode < z->moving + z->moving_count; mode++) {
        if (mode->real == 0 && mode->imaginary == 0)
            continue;
        (rings_through(mode, kernel) ? add_ringing_mode : add_smooth_mode)(mode, kernel, run);
        if (is_carried(z, mode, present))
            add_carried(&(wake_plan){.mode_count = 1, .modes = mode}, kernel, row, run, -1);
    }
}
