/* The services that a distribution's `create` calls. */
#include "creation.h"

#include <math.h>
#include <string.h>

static bool is_distribution(kd_setup *setup, const char *service)
{
    return require(setup, of(setup)->survey != NULL, "only distributions have the service ",
                   service);
}

static kd_effect effect(kd_setup *setup, int64_t element, double dt)
{
    if (!require(setup, element >= 0 && element < setup->element_count,
                 "`effect` is for distributions, and for elements that exist", ""))
        return (kd_effect){0};
    return kd_survey_effect(of(setup)->survey, (int)element, dt);
}

static bool find_bucket(kd_setup *setup, double dt, double sigma_dt, kd_bucket *bucket)
{
    return is_distribution(setup, "find_bucket") &&
           kd_survey_find_bucket(of(setup)->survey, dt, sigma_dt, bucket);
}

/* Against its mean over the turn, dE at the start lacks half of a kick that comes first, and holds
 * half of one that comes last. */
static bool sample_gain(kd_setup *setup, double from, double step, int64_t count, double *gain,
                        double *lead)
{
    const kd_model *model = of(setup)->model;
    g_autofree double *own = g_new(double, count);
    if (!is_distribution(setup, "sample_gain"))
        return false;
    memset(gain, 0, (size_t)count * sizeof *gain);
    if (lead)
        memset(lead, 0, (size_t)count * sizeof *lead);
    double passed = 0; /* of the ring */
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        const kd_plugin *plugin = element->instance.plugin;
        const double steady = kd_survey_effect(of(setup)->survey, i, from).energy_gain;
        const bool acts = plugin->rf_gain || plugin->induces || steady != 0;
        for (int64_t k = 0; acts && k < count; k++)
            own[k] =
                plugin->rf_gain
                    ? kd_survey_effect(of(setup)->survey, i, from + (double)k * step).energy_gain
                    : steady;
        if (plugin->induces && of(setup)->induction)
            kd_induction_add_gain(of(setup)->induction, element, from, step, count, own);
        for (int64_t k = 0; acts && k < count; k++) {
            gain[k] += own[k];
            if (lead)
                lead[k] += (passed - 0.5) * own[k];
        }
        passed += element->arc_length / model->ring.circumference;
    }
    return true;
}

static double induce(kd_setup *setup, const kd_line *lines, int64_t count, double share)
{
    creation *current = of(setup);
    if (is_distribution(setup, "induce") && !current->induction)
        current->induction = kd_induction_new(current->model, &current->error);
    return current->induction ? kd_induction_update(current->induction, lines, count, share) : 0;
}

/* A bunch that comes later goes where its bucket is by then. */
static void place_bunches(kd_model *model, const kd_survey *first, const kd_clock *start)
{
    kd_bucket at_first = {0};
    const bool follows =
        model->beam.last_injection > 0 && kd_survey_find_bucket(first, NAN, 0, &at_first);
    double pitch = first->rf_period, moved = 0;
    kd_clock clock = *start;
    for (int64_t i = 0; i < model->beam.count; i++) {
        kd_bunch *bunch = &model->beam.list[i];
        if (bunch->turn != clock.start.turn) {
            clock = bunch->turn < clock.start.turn ? *start : clock;
            while (clock.start.turn < bunch->turn)
                kd_clock_advance(&clock, &model->ring);
            g_autoptr(kd_survey) survey = kd_survey_new(model, &clock);
            const double stretch = clock.start.period / start->start.period;
            kd_bucket then;
            const bool found = follows && bunch->turn > 0 &&
                               kd_survey_find_bucket(survey, at_first.center * stretch, 0, &then);
            pitch = first->rf_period * stretch;
            moved = found ? then.center - at_first.center : 0;
        }
        bunch->place = (double)bunch->bucket * first->rf_period;
        bunch->dt += (double)bunch->bucket * pitch + moved;
    }
    kd_model_follow_programs(model, start);
}

bool kd_matching_open(kd_setup *setup, const kd_clock *clock)
{
    creation *current = of(setup);
    kd_model *model = current->model;
    setup->effect = effect;
    setup->find_bucket = find_bucket;
    setup->sample_gain = sample_gain;
    setup->induce = induce;
    if (current->instance->plugin->kind != KD_DISTRIBUTION)
        return true;
    current->survey = kd_survey_new(model, clock);
    setup->element_count = model->element_count;
    const kd_place *place = KD_AT_KEY(current->instance->place->parent, "bunches");
    const double last = (double)model->beam.list[model->beam.count - 1].bucket;
    const double length = last * current->survey->rf_period;
    if (last > 0 && length == 0)
        return kd_fail_at(&current->error, place,
                          "a train is spaced in buckets, but there is no RF voltage in turn 0");
    if (length > clock->start.period * (1 - 1e-9))
        return kd_fail_at(&current->error, place,
                          "the train lasts %g s, but a turn only %g s; lower \"count\", "
                          "\"spacing\" or \"buckets\"",
                          length, clock->start.period);
    place_bunches(model, current->survey, clock);
    return true;
}

void kd_matching_close(kd_setup *setup)
{
    g_clear_pointer(&of(setup)->survey, kd_survey_free);
    g_clear_pointer(&of(setup)->induction, kd_induction_free);
}
