/* Looks ahead through a run for turns in which the RF holds no beam. */
#include "acceptance.h"
#include "physics/lookahead.h"

#include <math.h>

/* Magnets have the trait whether they radiate or not. */
static bool loses_energy(const kd_model *model, const kd_reference *at)
{
    for (int i = 0; i < model->element_count; i++) {
        const kd_instance *own = &model->elements[i].instance;
        if (own->plugin->energy_loss && own->plugin->energy_loss(own->self, at) != 0)
            return true;
    }
    return false;
}

static bool warn_of_ramp(kd_model *model, const kd_clock *clock, bool radiates)
{
    if (clock->end_energy == clock->start.energy && !radiates)
        return false;
    g_autoptr(kd_survey) survey = kd_survey_new(model, clock);
    if (kd_survey_holds_ramp(survey))
        return false;
    kd_warn_at(&model->warnings, &model->reader.root,
               "no stable bucket in turn %" G_GINT64_FORMAT ": the ramp %s %g eV a turn, "
               "which the RF cannot give; raise the voltage or slow the ramp",
               clock->start.turn, radiates ? "and radiation take" : "takes", survey->ramp_gain);
    return true;
}

/* Tries the turns of the program's points between the clock's and `end`. */
static bool warn_at_points(kd_model *model, const kd_program *program, const kd_clock *clock,
                           int64_t end, bool radiates)
{
    const kd_reference *start = &clock->start;
    int tried = 0;
    for (int64_t i = 0; i < program->count && tried < KD_POINTS_A_STEP; i++) {
        const double turn = kd_turn_of_point(program, i, start);
        if (turn <= (double)start->turn || turn >= (double)end)
            continue;
        kd_clock there = *clock;
        kd_clock_leap(&there, &model->ring, (int64_t)turn);
        if (warn_of_ramp(model, &there, radiates))
            return true;
        tried++;
    }
    return false;
}

/* A kick and a drift are stable while pi Q_s < 1. */
static bool warn_of_tune(kd_model *model, const kd_clock *clock)
{
    g_autoptr(kd_survey) survey = kd_survey_new(model, clock);
    kd_bucket bucket;
    int arcs = 0;
    for (int i = 0; i < model->element_count; i++)
        arcs += model->elements[i].length != 0;
    if (!kd_ring_has_compaction(&model->ring) || !kd_survey_find_bucket(survey, NAN, 0, &bucket) ||
        G_PI * bucket.tune < arcs)
        return false;
    kd_warn_at(&model->warnings, &model->reader.root,
               "no stable bucket in turn 0: a synchrotron tune of %.3g is too high for %d "
               "drift(s) a turn; lower the voltage or split the ring into more RF stations",
               bucket.tune, arcs);
    return true;
}

static void warn_of_sampling(kd_model *model, const kd_instance *sampler, int64_t turns)
{
    double needed = 0;
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    while (clock.start.turn < turns) {
        g_autoptr(kd_survey) survey = kd_survey_new(model, &clock);
        needed = fmax(needed, kd_survey_needed_points(survey));
        kd_clock_leap(&clock, &model->ring,
                      MIN(turns, clock.start.turn + turns / KD_STEPS_AHEAD + 1));
    }
    if (needed > (double)sampler->plugin->rf_points(sampler->self))
        kd_warn_at(&model->warnings, sampler->place,
                   "it is too coarse for the finest RF wave, so its buckets are blurred; raise "
                   "\"points\" to %.0f or more",
                   needed);
}

void kd_warn_of_lost_buckets(kd_model *model)
{
    const int64_t turns = MAX(model->turns, 1), stride = turns / KD_STEPS_AHEAD + 1;
    for (int i = 0; i < model->element_count; i++)
        if (model->elements[i].instance.plugin->rf_points)
            warn_of_sampling(model, &model->elements[i].instance, turns);
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    const bool radiates = loses_energy(model, &clock.start);
    for (bool warned = warn_of_tune(model, &clock); !warned && clock.start.turn < turns;) {
        const int64_t end = MIN(turns, clock.start.turn + stride);
        warned = warn_of_ramp(model, &clock, radiates);
        for (guint i = 0; !warned && i < kd_program_count(model); i++)
            warned = warn_at_points(model, kd_program_at(model, i), &clock, end, radiates);
        kd_clock_leap(&clock, &model->ring, end);
    }
}
