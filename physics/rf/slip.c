/* How the slip of a turn depends on dE, and how on the turn. */
#include "bucket.h"
#include "physics/optics/modes.h"

#include <math.h>

double kd_slip_of(const kd_reference *at)
{
    return at->period * at->slip_factor / (at->beta * at->beta * at->energy);
}

double kd_survey_delay(const kd_survey *survey, const kd_reference *at, double dE)
{
    const double linear = kd_slip_of(at) * dE;
    if (survey->linear_share == 1)
        return linear;
    const double x = dE / at->energy, u = x * (2 + x) / (at->beta * at->beta);
    const double root = sqrt(1 + u), delta = u / (1 + root);
    const double path =
        delta * (at->compaction[0] + delta * (at->compaction[1] + delta * at->compaction[2]));
    const double excess = u / (at->gamma * at->gamma) / (root + 1 + x); /* delta - x */
    const double exact = at->period * (path * (1 + x) - excess) / root;
    return exact + survey->linear_share * (linear - exact);
}

double kd_survey_keeping_up(const kd_survey *survey, const kd_reference *at, double advance)
{
    double dE = advance / kd_slip_of(at);
    for (int step = 0; advance != 0 && step < 3; step++)
        dE += (advance - kd_survey_delay(survey, at, dE)) / kd_slip_of(at);
    return dE;
}

static double measure(const kd_model *model, int64_t turn, kd_probe *probe)
{
    g_autoptr(kd_probe) own =
        probe ? NULL : kd_probe_new_transverse(model->lattice, model->reader.registry, turn, NULL);
    kd_modes found;
    if (!(probe || own) ||
        !kd_find_transverse_modes(probe ? probe : own, (kd_point){{0}}, &found, NULL))
        return NAN;
    const kd_point dispersion = kd_find_dispersion(&found);
    return -kd_jet_change(&found.turn, KD_TIME_AXIS, &dispersion) / model->ring.circumference;
}

bool kd_has_magnets(const kd_model *model)
{
    for (int i = 0; i < model->element_count; i++)
        if (model->elements[i].length != model->elements[i].arc_length)
            return true;
    return false;
}

static bool has_fixed_optics(const kd_model *model)
{
    for (int i = 0; i < model->stage_count; i++)
        if (kd_stage_deflects(model->stages[i]) && !kd_element_is_steady(model->stages[i]->element))
            return false;
    return model->ring.ramp->count == 1;
}

double kd_measure_slip_factor(kd_model *model, int64_t turn, kd_probe *probe)
{
    if (!kd_has_magnets(model))
        return NAN;
    if (turn != 0 && !has_fixed_optics(model))
        return measure(model, turn, probe);
    if (model->measured_slip == 0)
        model->measured_slip = measure(model, 0, turn == 0 ? probe : NULL);
    return model->measured_slip;
}

static void set_compaction(kd_reference *at, double compaction)
{
    at->compaction[0] = compaction;
    for (int order = 1; order < 3; order++)
        at->compaction[order] = isnan(at->compaction[order]) ? 0 : at->compaction[order];
    at->slip_factor = compaction - 1 / (at->gamma * at->gamma);
}

void kd_survey_set_slip_factor(kd_survey *survey, double slip_factor)
{
    const double compaction = slip_factor + 1 / (survey->start.gamma * survey->start.gamma);
    if (isnan(slip_factor))
        return;
    set_compaction(&survey->start, compaction);
    for (int i = 0; i < survey->model->element_count; i++)
        set_compaction(&survey->references[i], compaction);
}

double kd_survey_slip_decay(const kd_survey *survey, double turns)
{
    enum { LOOKS = 4 };
    const kd_ring *ring = &survey->model->ring;
    const kd_program *compaction =
        ring->gamma_transition ? ring->gamma_transition : ring->compaction[0];
    if (ring->ramp->count == 1 && (!compaction || compaction->count == 1))
        return 0;
    double fastest = 0;
    for (int look = -LOOKS; look <= LOOKS; look++) {
        const double ahead = copysign(ceil(fmin(turns, 1e9) * abs(look) / LOOKS), look);
        if (look == 0)
            continue;
        kd_clock then = {.start = survey->start};
        kd_clock_leap(&then, ring, MAX(0, survey->start.turn + (int64_t)ahead));
        if (!compaction)
            set_compaction(&then.start, survey->start.compaction[0]);
        const double ratio = kd_slip_of(&then.start) / kd_slip_of(&survey->start);
        if (!(ratio > 0))
            return INFINITY;
        if (look > 0)
            fastest = fmax(fastest, -kd_log_double(ratio) / ahead);
    }
    return fastest;
}

kd_survey *kd_survey_of_turn(kd_model *model, kd_schedule *schedule, int64_t turn)
{
    g_autofree char *row = g_malloc(model->row_size + 1);
    kd_clock clock;
    kd_schedule_fill(schedule,
                     &(kd_window){.first_turn = turn, .turns = 1, .rows = row, .clocks = &clock});
    kd_survey *survey = kd_survey_with_states(model, &clock, schedule->now.state);
    if (survey->rf_period > 0)
        kd_survey_set_slip_factor(survey, kd_measure_slip_factor(model, turn, NULL));
    return survey;
}
