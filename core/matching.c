/* The services that a distribution's `create` calls. */
#include "creation.h"

#include "optics/modes.h"
#include "tracker.h"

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
                 "`effect` is for distributions, and for elements that exist", "") ||
        !kd_require_compaction(setup))
        return (kd_effect){0};
    return kd_survey_effect(of(setup)->survey, (int)element, dt);
}

static bool find_bucket(kd_setup *setup, double dt, double sigma_dt, kd_bucket *bucket)
{
    return is_distribution(setup, "find_bucket") && kd_require_compaction(setup) &&
           kd_survey_find_bucket(of(setup)->survey, dt, sigma_dt, bucket);
}

/* Against its mean over the turn, dE at the start lacks half of a kick that comes first, and holds
 * half of one that comes last. */
static bool sample_gain(kd_setup *setup, double from, double step, int64_t count, double *gain,
                        double *lead)
{
    const kd_model *model = of(setup)->model;
    g_autofree double *own = g_new(double, count);
    if (!is_distribution(setup, "sample_gain") || !kd_require_compaction(setup))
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
        passed += element->length / model->ring.circumference;
    }
    return true;
}

static bool induces(kd_setup *setup)
{
    const kd_model *model = of(setup)->model;
    bool any = false;
    for (int i = 0; i < model->element_count; i++)
        any |= model->elements[i].instance.plugin->induces;
    return is_distribution(setup, "induce") && any && model->beam.intensity > 0;
}

static double induce(kd_setup *setup, const kd_line *lines, int64_t count, double share)
{
    creation *current = of(setup);
    if (!current->induction && induces(setup))
        current->induction =
            kd_induction_new(current->model, &current->clock.start, current->row, &current->error);
    return current->induction ? kd_induction_update(current->induction, lines, count, share) : 0;
}

static bool find_oscillations(kd_setup *setup, double dt, double sigma_dt, kd_oscillations *found)
{
    creation *current = of(setup);
    if (!is_distribution(setup, "find_oscillations"))
        return false;
    g_autoptr(kd_probe) probe =
        kd_probe_new(current->model->lattice, current->model->reader.registry,
                     setup->reference->turn, &current->error);
    return probe && kd_find_oscillations(probe, dt, sigma_dt, found, &current->error);
}

static bool visit_turn(kd_setup *setup, int64_t turn)
{
    creation *current = of(setup);
    if (!require(setup, current->row && turn >= 0,
                 "`visit_turn` is for distributions, and for turns from 0 on", ""))
        return false;
    g_clear_pointer(&current->induction, kd_induction_free);
    g_clear_pointer(&current->survey, kd_survey_free);
    kd_schedule_fill(&current->schedule, &(kd_window){.first_turn = turn,
                                                      .turns = 1,
                                                      .rows = current->row,
                                                      .clocks = &current->clock});
    current->survey = kd_survey_with_states(current->model, &current->clock,
                                            turn > 0 ? current->schedule.now.state : NULL);
    setup->reference = &current->clock.start;
    return true;
}

/* A bunch that comes later goes where its bucket is by then. */
static bool place_bunches(kd_setup *setup)
{
    const kd_model *model = of(setup)->model;
    const double pitch = of(setup)->survey->rf_period, period = setup->reference->period;
    kd_bucket first = {0}, then;
    const bool follows = model->beam.last_injection > 0 && find_bucket(setup, NAN, 0, &first);
    for (int64_t turn = 0; turn != G_MAXINT64; turn = kd_next_injection(model, turn)) {
        if (turn > 0 && !visit_turn(setup, turn))
            return false;
        const double stretch = setup->reference->period / period;
        const bool found =
            follows && turn > 0 && find_bucket(setup, first.center * stretch, 0, &then);
        const double moved = found ? then.center - first.center : 0;
        for (kd_bunch *bunch = model->beam.list; bunch < model->beam.list + model->beam.count;
             bunch++)
            if (bunch->turn == turn) {
                bunch->place = (double)bunch->bucket * pitch * stretch + moved;
                bunch->dt += bunch->place;
            }
    }
    return visit_turn(setup, 0);
}

bool kd_matching_open(kd_setup *setup, const kd_clock *clock)
{
    creation *current = of(setup);
    kd_model *model = current->model;
    setup->visit_turn = visit_turn;
    setup->effect = effect;
    setup->find_bucket = find_bucket;
    setup->sample_gain = sample_gain;
    setup->induces = induces;
    setup->induce = induce;
    setup->find_oscillations = find_oscillations;
    if (current->instance->plugin->kind != KD_DISTRIBUTION)
        return true;
    const double weight = model->beam.intensity / (double)model->beam.particles;
    current->row = g_malloc(model->row_size + 1);
    kd_schedule_init(&current->schedule, model, weight);
    kd_schedule_resume(&current->schedule, model, weight, model->beam.particles);
    if (!visit_turn(setup, 0))
        return false;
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
    return place_bunches(setup);
}

void kd_matching_close(kd_setup *setup)
{
    creation *current = of(setup);
    if (!current->row)
        return;
    g_clear_pointer(&current->survey, kd_survey_free);
    g_clear_pointer(&current->induction, kd_induction_free);
    kd_model_follow_programs(current->model, kd_schedule_seek(&current->schedule, 0));
    kd_schedule_clear(&current->schedule);
    g_free(current->row);
}
