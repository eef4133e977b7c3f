/* The services that a distribution's `create` calls. */
#include "matching.h"

#include "physics/optics/envelope.h"
#include "physics/optics/equilibrium.h"

#include <kickdrift/ext/slip.h>
#include <math.h>
#include <string.h>

static bool is_distribution(kd_setup *setup, const char *service)
{
    return require(setup, of(setup)->matching->survey != NULL,
                   "only distributions have the service ", service);
}

/* Without a taper or space charge, one probe serves this and `find_oscillations`. */
static double measure_slip_factor(kd_model *model, int64_t turn, kd_findings *known)
{
    if (kd_ring_tapers_itself(&model->ring) || (known->probe && kd_probe_has_lenses(known->probe)))
        return kd_measure_slip_factor(model, turn, NULL);
    if (!known->probe && kd_has_magnets(model))
        known->probe = kd_probe_new(model->lattice, model->reader.registry, turn, NULL);
    return kd_measure_slip_factor(model, turn, known->probe);
}

static bool require_slip(kd_setup *setup)
{
    creation *current = of(setup);
    kd_findings *known = &current->matching->known;
    if (!known->has_slip_factor)
        known->slip_factor = measure_slip_factor(current->model, setup->reference->turn, known);
    known->has_slip_factor = true;
    if (!current->matching->knows_slip)
        kd_survey_set_slip_factor(current->matching->survey, known->slip_factor);
    current->matching->knows_slip = true;
    return !isnan(current->matching->survey->start.slip_factor) || kd_require_compaction(setup);
}

static kd_effect effect(kd_setup *setup, int64_t element, double dt)
{
    if (!require(setup, element >= 0 && element < setup->element_count,
                 "`effect` is for distributions, and for elements that exist", "") ||
        !require_slip(setup))
        return (kd_effect){0};
    return kd_survey_effect(of(setup)->matching->survey, (int)element, dt);
}

static bool find_bucket(kd_setup *setup, double dt, double sigma_dt, kd_bucket *bucket)
{
    if (!is_distribution(setup, "find_bucket") || !require_slip(setup))
        return false;
    kd_findings *known = &of(setup)->matching->known;
    const guint room = G_N_ELEMENTS(known->buckets);
    const kd_found_bucket *same = NULL;
    for (const kd_found_bucket *old = known->buckets;
         old < known->buckets + MIN(known->bucket_count, room); old++)
        if ((old->dt == dt || (isnan(old->dt) && isnan(dt))) && old->sigma_dt == sigma_dt)
            same = old;
    if (!same) {
        kd_found_bucket *new = &known->buckets[known->bucket_count++ % room];
        *new = (kd_found_bucket){.dt = dt, .sigma_dt = sigma_dt};
        new->found = kd_survey_find_bucket(of(setup)->matching->survey, dt, sigma_dt, &new->bucket);
        same = new;
    }
    *bucket = same->bucket;
    return same->found;
}

double kd_matching_delay(kd_setup *setup, double dE)
{
    if (!is_distribution(setup, KD_EXT_SLIP) || !require_slip(setup))
        return 0;
    const kd_survey *survey = of(setup)->matching->survey;
    return kd_survey_delay(survey, survey->first_arc ? survey->first_arc : &survey->start, dE);
}

double kd_matching_stretch(kd_setup *setup)
{
    return is_distribution(setup, KD_EXT_SLIP) ? of(setup)->matching->survey->stretch : 0;
}

static void add_scaled(double *sums, double factor, const double *terms, int64_t count)
{
    for (int64_t k = 0; sums && k < count; k++)
        sums[k] += factor * terms[k];
}

static bool sample_gain(kd_setup *setup, double from, double step, int64_t count, double *gain,
                        double *lead)
{
    creation *current = of(setup);
    const kd_model *model = current->model;
    const size_t bytes = (size_t)count * sizeof(double);
    if (!is_distribution(setup, "sample_gain") ||
        !kd_check_room(2.0 * (double)bytes, model->reader.root.key, &current->error))
        return false;
    g_autofree double *own = g_malloc(bytes), *induced = g_malloc0(bytes);
    current->matching->has_sampled = true;
    memset(gain, 0, bytes);
    if (lead)
        memset(lead, 0, bytes);
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        const bool is_rf = element->instance.plugin->rf_gain,
                   induces = element->instance.plugin->induces && current->matching->induction;
        const double demand = kd_survey_demand_of(current->matching->survey, i);
        if (!is_rf && !induces && demand == 0)
            continue;
        memset(own, 0, bytes);
        if (induces) {
            kd_induction_add_gain(current->matching->induction, element, from, step, count, own);
            add_scaled(induced, 1, own, count);
        }
        if (is_rf)
            kd_survey_add_samples(current->matching->survey, i, from, step, count, own);
        for (int64_t k = 0; k < count; k++)
            own[k] -= demand;
        add_scaled(gain, 1, own, count);
        add_scaled(lead, kd_survey_lead(current->matching->survey, 0, i), own, count);
    }
    for (int64_t k = 0; k < count; k++)
        current->matching->induced_peak = MAX(current->matching->induced_peak, fabs(induced[k]));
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

/* NULL if nothing induces, or after an error. */
static kd_induction *open_induction(kd_setup *setup)
{
    creation *current = of(setup);
    current->matching->induced_peak = 0;
    if (!current->matching->induction && induces(setup))
        current->matching->induction =
            kd_induction_new(current->model, &current->matching->clock.start,
                             current->matching->row, &current->error);
    return current->matching->induction;
}

static double induce(kd_setup *setup, const kd_line *lines, int64_t count, double share)
{
    kd_induction *induction = open_induction(setup);
    return induction ? kd_induction_update(induction, lines, count, share) : 0;
}

static bool begin_steady_state(kd_setup *setup)
{
    kd_matching *matching = of(setup)->matching;
    if (!is_distribution(setup, KD_EXT_STEADY_STATE) ||
        !require(setup, setup->reference->turn == 0, "a steady state is that of turn 0", ""))
        return false;
    if (!matching->remembers)
        matching->remembers =
            open_induction(setup) && kd_induction_remember(matching->induction, setup);
    return matching->remembers;
}

static bool has_begun(kd_setup *setup)
{
    return require(setup, of(setup)->matching->remembers, "`begin` has found no memory for ",
                   KD_EXT_STEADY_STATE);
}

static double solve_steady_state(kd_setup *setup, kd_refill_function refill, void *context)
{
    return has_begun(setup)
               ? kd_find_steady_state(setup, of(setup)->matching->induction, refill, context)
               : 0;
}

static bool keep_steady_state(kd_setup *setup, const kd_line *lines, int64_t count)
{
    return has_begun(setup) &&
           kd_induction_keep(of(setup)->matching->induction, setup, lines, count);
}

const kd_ext_steady_state kd_steady_state_services = {begin_steady_state, solve_steady_state,
                                                      keep_steady_state};

static kd_probe *find_probe(kd_setup *setup, const char *service)
{
    creation *current = of(setup);
    if (!is_distribution(setup, service))
        return NULL;
    if (!current->matching->known.probe)
        current->matching->known.probe =
            kd_probe_new(current->model->lattice, current->model->reader.registry,
                         setup->reference->turn, &current->error);
    return current->matching->known.probe;
}

static bool find_oscillations(kd_setup *setup, double dt, double sigma_dt, kd_oscillations *found)
{
    kd_probe *probe = find_probe(setup, "find_oscillations");
    kd_findings *known = &of(setup)->matching->known;
    if (probe && !known->has_envelope)
        known->has_envelope = kd_match_envelope(probe, of(setup)->model, &of(setup)->error);
    return known->has_envelope &&
           kd_find_oscillations(probe, dt, sigma_dt, found, &of(setup)->error);
}

bool kd_matching_equilibrium(kd_setup *setup, double dt, kd_settled_beam *beam)
{
    kd_probe *probe = find_probe(setup, KD_EXT_EQUILIBRIUM);
    kd_modes modes;
    kd_equilibrium found;
    if (!probe || !kd_find_modes(probe, dt, 0, &modes, &of(setup)->error) ||
        !kd_find_equilibrium(probe, &modes, &found, &of(setup)->error))
        return false;
    *beam = found.beam;
    return true;
}

static void leave_turn(creation *current)
{
    kd_matching *matching = current->matching;
    current->model->induced_peak = fmax(current->model->induced_peak, matching->induced_peak);
    /* The last match counts, which may have fallen back on the RF alone. */
    if (matching->has_sampled && matching->clock.start.turn == 0)
        current->model->loaded_bucket =
            matching->induction && !current->error
                ? kd_induction_find_bucket(matching->induction, matching->survey)
                : (kd_bucket){0};
    matching->knows_slip = matching->remembers = matching->has_sampled = false;
    g_clear_pointer(&matching->induction, kd_induction_free);
    g_clear_pointer(&matching->survey, kd_survey_free);
}

static void forget(kd_findings *known)
{
    kd_probe_free(known->probe);
    *known = (kd_findings){0};
}

static bool visit_turn(kd_setup *setup, int64_t turn)
{
    creation *current = of(setup);
    if (!require(setup, current->matching->row && turn >= 0,
                 "`visit_turn` is for distributions, and for turns from 0 on", ""))
        return false;
    leave_turn(current);
    if (turn != current->matching->clock.start.turn)
        forget(&current->matching->known);
    kd_schedule_fill(&current->matching->schedule,
                     &(kd_window){.first_turn = turn,
                                  .turns = 1,
                                  .rows = current->matching->row,
                                  .clocks = &current->matching->clock});
    current->matching->survey = kd_survey_with_states(current->model, &current->matching->clock,
                                                      current->matching->schedule.now.state);
    setup->reference = &current->matching->clock.start;
    return true;
}

/* A bunch that comes later goes where its bucket is by then. */
static bool place_bunches(kd_setup *setup)
{
    const kd_model *model = of(setup)->model;
    const double pitch = of(setup)->matching->survey->rf_period, period = setup->reference->period;
    kd_bucket first = {0}, then;
    const bool follows = model->beam.last_injection > 0 && find_bucket(setup, NAN, 0, &first);
    for (int64_t turn = 0; turn != G_MAXINT64; turn = kd_next_injection(&model->beam, turn)) {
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

/* The copies that a transfer makes of a file's bunch. It checks its own keys later on, and a
 * formula there could change without the elements' being made again. */
static void show_copies(kd_setup *setup)
{
    kd_model *model = of(setup)->model;
    const json_t *transfer = json_object_get(model->lattice->root, "transfer"),
                 *given = json_object_get(transfer, "spacing");
    const double copies = json_number_value(json_object_get(transfer, "copies")),
                 spacing = given ? json_number_value(given) : 1;
    if (model->distribution || !(copies >= 1 && copies <= 1e6 && spacing >= 1 && spacing <= 1e9))
        return;
    const int64_t count = (int64_t)copies;
    if (!model->copies && (model->copies = setup->allocate(setup, count, sizeof(kd_bunch))))
        for (int64_t i = 0; i < count; i++)
            model->copies[i].bucket = i * (int64_t)spacing;
    setup->bunches = model->copies;
    setup->bunch_count = model->copies ? count : 0;
}

bool kd_matching_open(kd_setup *setup, const kd_clock *clock)
{
    creation *current = of(setup);
    kd_model *model = current->model;
    current->matching = g_new0(kd_matching, 1);
    setup->visit_turn = visit_turn;
    setup->effect = effect;
    setup->find_bucket = find_bucket;
    setup->sample_gain = sample_gain;
    setup->induces = induces;
    setup->induce = induce;
    setup->find_oscillations = find_oscillations;
    show_copies(setup);
    if (current->instance->plugin->kind != KD_DISTRIBUTION)
        return !current->error;
    const double weight = model->beam.intensity / (double)model->beam.particles;
    current->matching->row = g_malloc(model->row_size + 1);
    kd_schedule_init(&current->matching->schedule, model, weight);
    kd_schedule_resume(&current->matching->schedule, model, weight, model->beam.particles);
    if (!visit_turn(setup, 0))
        return false;
    setup->element_count = model->element_count;
    const kd_place *place = KD_AT_KEY(current->instance->place->parent, "bunches");
    const double last = (double)model->beam.list[model->beam.count - 1].bucket;
    const double length = last * current->matching->survey->rf_period;
    if (last > 0 && length == 0)
        return kd_fail_at(&current->error, place,
                          "a train is spaced in buckets, but there is no RF voltage in turn 0");
    if (length > clock->start.period * (1 - 1e-9))
        return kd_fail_at(&current->error, place,
                          "the train lasts %.0f buckets, but a turn only %.9g; lower \"count\", "
                          "\"spacing\" or \"buckets\"",
                          last + 1, clock->start.period / current->matching->survey->rf_period);
    return place_bunches(setup);
}

void kd_matching_close(kd_setup *setup)
{
    creation *current = of(setup);
    g_autofree kd_matching *matching = current->matching;
    if (!matching->row)
        return;
    leave_turn(current);
    forget(&matching->known);
    kd_model_follow_programs(current->model, kd_schedule_seek(&current->matching->schedule, 0));
    kd_schedule_clear(&current->matching->schedule);
    g_free(current->matching->row);
}
