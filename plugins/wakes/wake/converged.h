/* "sampling": "converged": the continuous convolution, with a memory of all that lasts. */
#pragma once

#include "wake.h"

static bool follows_speed(const kd_source *source)
{
    return details_of(source)->follows_speed;
}

static bool ignores_speed(const kd_source *source)
{
    return !follows_speed(source);
}

/* For one window, a number of turns is summed as it is, with nothing before or after. For a train
 * the wake is fitted as far as those turns reach, but beyond one, since a wake that ends within a
 * turn would be summed. */
static bool plan_channel(wake *w, wake_plan *plan, kd_setup *setup)
{
    if (is_train(w) && !w->automatic)
        plan->curve.horizon = w->layout.most * fmax(1.1 * w->layout.period,
                                                    time_of(w, lags_of(w) - 1, oldest_delay(w)));
    if (w->automatic || is_train(w))
        return plan_wake(plan, setup);
    plan->behind = INFINITY;
    return true;
}

/* On a ramp, the sources that follow the beam's speed have channels of their own. */
static bool add_channels(wake *w, kd_wake_part part, kd_setup *setup)
{
    const bool splits = w->layout.least < w->layout.most && part != KD_LONGITUDINAL;
    for (int kind = 0; kind <= splits; kind++) {
        wake_channel *own = &w->channels[w->count];
        *own = (wake_channel){.part = part,
                              .follows_speed = kind,
                              .plan = {.layout = &w->layout, .curve = curve_for(&w->layout)}};
        wake_curve *curve = &own->plan.curve;
        if (!gather_curve(curve, setup, &w->sources, part,
                          !splits ? NULL : (kind ? follows_speed : ignores_speed)))
            return false;
        const bool last_chance = part == KD_QUADRUPOLE_YX && kind == splits && w->count == 0;
        if (curve->mode_count + curve->term_count == 0 && !last_chance)
            continue;
        if (!plan_channel(w, &own->plan, setup) ||
            !prepare_near_table(&own->near, &own->plan, setup))
            return false;
        w->count++;
    }
    return true;
}

static bool prepare_converged(wake *w, kd_setup *setup)
{
    for (int64_t index = 0; index < w->sources.count; index++) {
        const kd_plugin *plugin = w->sources.items[index].plugin;
        if (plugin->z_over_n)
            return setup->fail(setup, key_of(index).text,
                               "this \"%s\" has no wake function; move it to an \"impedance\" "
                               "element",
                               plugin->type);
        bool acts = false;
        for (kd_wake_part part = 0; part < (kd_wake_part)MOST_PARTS; part++)
            if (!check_part(w, index, part, w->turns, &acts, setup))
                return false;
    }
    for (kd_wake_part part = 0; part < (kd_wake_part)MOST_PARTS; part++)
        if (!add_channels(w, part, setup))
            return false;
    return true;
}

/* The passages that any channel's rows reach. */
static void count_passages(wake *w)
{
    for (const wake_channel *own = w->channels; own < w->channels + w->count; own++) {
        w->turns = own->near.behind + 1 > w->turns ? own->near.behind + 1 : w->turns;
        w->future = own->near.ahead > w->future ? own->near.ahead : w->future;
        w->stride = own->near.stride > w->stride ? own->near.stride : w->stride;
    }
}

/* Adds to zeros: the earlier passages, and then the later ones. */
static void fill_converged(const wake *w, double period, double growth, double *out)
{
    for (int64_t block = 1; block < w->turns + w->future; block++) {
        const int64_t row = block < w->turns ? block : w->turns - 1 - block;
        for (int i = 0; i < w->count; i++, out += w->stride) {
            const near_table *near = &w->channels[i].near;
            if (row >= -near->ahead && row <= near->behind)
                fill_near_row(near, row, scale_of_row(&w->layout, row, period, growth), out);
        }
    }
}
