/* "sampling": "points", as in PyHEADTAIL: the wake from centre to centre. */
#pragma once

#include "wake.h"

static bool check_points(const wake *w, int64_t index, kd_setup *setup)
{
    const kd_source *source = &w->sources.items[index];
    const kd_plugin *plugin = source->plugin;
    if (!plugin->wake_part &&
        (!plugin->wake || (plugin->by_spectrum && plugin->by_spectrum(source->self))))
        return setup->fail(setup, key_of(index).text,
                           "this \"%s\" has no wake function; move it to an \"impedance\" element",
                           plugin->type);
    if (plugin->resonance && plugin->resonance(source->self) * w->layout.width > 0.1)
        setup->warn(setup, key_of(index).text,
                    "the wake is undersampled, with %.3g slices a period; give at least 10",
                    1 / (plugin->resonance(source->self) * w->layout.width));
    return true;
}

/* Only modes can be remembered for as long as they last. */
static bool list_lasting_modes(wake *w, wake_channel *own, kd_setup *setup)
{
    wake_plan *plan = &own->plan;
    int64_t room = 1;
    for (int64_t index = 0; index < w->sources.count; index++)
        room += modes_of(&w->sources.items[index], own->part, NULL);
    if (!(plan->modes = setup->allocate(setup, room, sizeof(kd_mode))))
        return false;
    for (int64_t index = 0; index < w->sources.count; index++) {
        const kd_source *source = &w->sources.items[index];
        if (!outlasts_turn(&w->layout, setup, source, own->part))
            continue;
        const int64_t added = modes_of(source, own->part, plan->modes + plan->mode_count);
        if (added == 0)
            return setup->fail(setup, key_of(index).text,
                               "it outlasts a turn, but points remember only resonators; leave "
                               "\"sampling\" out, or give a number of \"turns\"");
        plan->mode_count += added;
    }
    return true;
}

/* For a passage `age` (s) ago. What a ramp takes beyond the end of a table is 0. */
static void sample_points(const wake *w, const wake_channel *own, double age, double *values)
{
    for (int64_t lag = 0; lag < lags_of(w); lag++)
        for (int64_t k = 0; k < w->sources.count; k++)
            values[lag] +=
                wake_of_term(&(wake_term){.source = &w->sources.items[k], .part = own->part},
                             time_of(w, lag, age));
}

/* Adds to zeros. Going back, each period was shorter than the next by `growth`. */
static void sample_earlier(const wake *w, double period, double growth, double *row)
{
    double age = 0;
    for (int64_t k = 1; k < w->turns; k++) {
        age += period - (double)k * growth;
        for (int i = 0; i < w->count; i++, row += w->stride) {
            row[FIRST_LAG] = (double)(1 - w->layout.bins);
            row[LAG_COUNT] = (double)lags_of(w);
            sample_points(w, &w->channels[i], age, row + ROW_HEAD);
        }
    }
}

static bool prepare_points(wake *w, kd_setup *setup)
{
    for (int64_t index = 0; index < w->sources.count; index++)
        if (!check_points(w, index, setup))
            return false;
    for (kd_wake_part part = 0; part < (kd_wake_part)MOST_PARTS; part++) {
        bool acts = false;
        for (int64_t index = 0; index < w->sources.count; index++)
            if (!check_part(w, index, part, w->turns, &acts, setup))
                return false;
        if (acts || (part == KD_QUADRUPOLE_YX && w->count == 0))
            w->channels[w->count++].part = acts ? part : KD_DIPOLE_X;
    }
    bool lasts = w->turns > 1;
    for (int i = 0; w->automatic && i < w->count; i++) {
        if (!list_lasting_modes(w, &w->channels[i], setup))
            return false;
        lasts |= w->channels[i].plan.mode_count > 0;
    }
    if (lasts && (double)(w->layout.bins - 1) * w->layout.width > w->layout.period)
        return setup->fail(setup, "slices", "they span more than a turn of %g s; shorten them",
                           w->layout.period);
    w->stride = ROW_HEAD + lags_of(w);
    if ((w->others = setup->allocate(setup, others_length(w) + 1, sizeof(double))))
        sample_earlier(w, w->layout.period, 0, w->others);
    return w->others != NULL;
}

static void fill_points(const wake *w, double period, double growth, double *others)
{
    if (period == w->layout.period && growth == 0)
        memcpy(others, w->others, (size_t)others_length(w) * sizeof(double));
    else
        sample_earlier(w, period, growth, others);
}
