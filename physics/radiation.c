/* What kickdrift/ext/radiation.h offers to `create`, the taper of a whole ring, and the refusal of
 * radiation that would come out wrong. */
#include "core/model/creation.h"
#include "physics.h"
#include "physics/optics/modes.h"
#include "physics/rf/bucket.h"

#include <math.h>

typedef struct {
    kd_radiation asked; /* first, so that the plugin's pointer leads back here */
    const kd_element *element;
    double first_gamma; /* 0 unless the ring tapers itself */
} request;

/* The share of its energy that a particle radiates goes as gamma^3. */
static double taper(const kd_radiation *radiation, double own, const kd_reference *reference)
{
    const request *of_ring = (const request *)radiation;
    if (of_ring->element->untapered || of_ring->first_gamma == 0)
        return of_ring->element->untapered ? 0 : own;
    const double rise = reference->gamma / of_ring->first_gamma;
    return of_ring->element->taper * rise * rise * rise;
}

static const kd_radiation *find(kd_setup *setup)
{
    const kd_ring *ring = &of(setup)->model->ring;
    if (ring->radiation == KD_NO_RADIATION ||
        !require(setup, of(setup)->element != NULL, "a source does not radiate", ""))
        return NULL;
    request *made = setup->allocate(setup, 1, sizeof *made);
    if (made)
        *made = (request){
            {ring->radiation == KD_QUANTUM_RADIATION, (uint32_t)ring->radiation_seed, taper},
            of(setup)->element,
            ring->taper ? setup->reference->gamma : 0};
    return (const kd_radiation *)made;
}

const kd_ext_radiation kd_radiation_services = {find};

static bool refuse_ring(const kd_model *model, const char *key, const char *reason, GError **error)
{
    return kd_fail_at(error, KD_AT_KEY(KD_AT_KEY(&model->reader.root, "ring"), key), "%s", reason);
}

/* eV that an element radiates. */
static double loss_in(const kd_survey *survey, int index)
{
    return kd_survey_demand_of(survey, index) - survey->references[index].energy_step;
}

/* Gives each element the momentum, in its middle, of a particle that the RF restores at `dt`. That
 * is 0 on average along the ring. Returns the largest change. */
static double follow_sawtooth(kd_model *model, const kd_survey *survey, double dt)
{
    const kd_reference *at = &survey->start;
    const double given = kd_survey_gain(survey, dt);
    g_autofree double *middles = g_new(double, model->element_count);
    double energy = 0, mean = 0, change = 0;
    for (int i = 0; i < model->element_count; i++) {
        const double gain = kd_survey_effect(survey, i, dt).energy_gain +
                            kd_survey_demand_of(survey, i),
                     step = gain / given * survey->radiated - loss_in(survey, i);
        middles[i] = energy + step / 2;
        mean += middles[i] * (survey->passed[i + 1] - survey->passed[i]);
        energy += step;
    }
    for (int i = 0; i < model->element_count; i++) {
        const double delta = (middles[i] - mean) / (at->beta * at->momentum);
        change = fmax(change, fabs(delta - model->elements[i].taper));
        model->elements[i].taper = delta;
    }
    return change;
}

/* The loss follows the taper in its turn, and the stable phase the loss. */
bool kd_model_taper(kd_model *model, GError **error)
{
    enum { MOST_ROUNDS = 30 };
    if (!kd_ring_tapers_itself(&model->ring))
        return true;
    const double slip_factor = kd_measure_slip_factor(model, 0, NULL);
    if (isnan(slip_factor) && !kd_ring_has_compaction(&model->ring))
        return refuse_ring(model, "taper",
                           "the ring has no stable optics to taper; `kickdrift optics --delta 0` "
                           "says why",
                           error);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        g_autoptr(kd_survey) survey = kd_survey_new(model, &model->start);
        kd_bucket bucket;
        if (survey->radiated == 0)
            break;
        kd_survey_set_slip_factor(survey, slip_factor);
        if (!kd_survey_find_bucket(survey, NAN, 0, &bucket) || !bucket.holds_ramp) {
            g_autofree char *reason = g_strdup_printf(
                "the RF does not restore the %g eV of a turn, so there is no energy to taper to; "
                "raise its voltage",
                survey->ramp_gain);
            return refuse_ring(model, "taper", reason, error);
        }
        if (follow_sawtooth(model, survey, bucket.center) < 1e-12)
            break;
    }
    return true;
}

static const kd_ext_emission *emission_of(const kd_element *element)
{
    return kd_plugin_extension(element->instance.plugin, KD_EXT_EMISSION);
}

static bool heats(const kd_element *element)
{
    const kd_ext_emission *emission = emission_of(element);
    return emission && emission->heats && emission->heats(element->instance.self);
}

typedef struct {
    const kd_model *model;
    kd_modes modes;
    kd_point dispersion;
    int worst;
    double invariant; /* m, there */
} heating;

/* The emittance that a unit of delta gives to each mode is the square of the dispersion's
 * symplectic product with it. */
static void watch_heating(void *user, int done, const kd_jet *jet)
{
    heating *h = user;
    if (done < 0 || !heats(&h->model->elements[done]))
        return;
    double invariant = 0;
    for (int k = 0; k < 2; k++) {
        double complex product = 0;
        for (int q = 0; q < KD_TIME_AXIS; q += 2)
            product += kd_jet_carry(jet, q, &h->modes.modes[k]) *
                           kd_jet_change(jet, q + 1, &h->dispersion) -
                       kd_jet_carry(jet, q + 1, &h->modes.modes[k]) *
                           kd_jet_change(jet, q, &h->dispersion);
        invariant += kd_norm(product);
    }
    h->worst = invariant > h->invariant ? done : h->worst;
    h->invariant = fmax(h->invariant, invariant);
}

/* With an energy spread of 1e-3, the invariant that is let through adds about 1e-15 m to the
 * emittance in a damping time. */
static bool check_heating(const kd_model *model, GError **error)
{
    const double harmless = 1e-9; /* m */
    const bool magnets = kd_has_magnets(model);
    bool any = false;
    for (int i = 0; magnets && i < model->element_count; i++)
        any |= model->elements[i].instance.plugin->energy_loss && heats(&model->elements[i]);
    g_autoptr(kd_probe) probe =
        any ? kd_probe_new_transverse(model->lattice, model->reader.registry, 0, NULL) : NULL;
    heating h = {.model = model};
    if (!probe || !kd_find_transverse_modes(probe, (kd_point){{0}}, &h.modes, NULL))
        return true;
    h.dispersion = kd_find_dispersion(&h.modes);
    h.modes.lap.watch = watch_heating;
    h.modes.lap.user = &h;
    return !kd_probe_run(probe, &h.modes.lap, h.modes.orbit, &(kd_jet){0}, NULL) ||
           h.invariant < harmless ||
           kd_fail_at(error, model->elements[h.worst].instance.place,
                      "there is dispersion here (its invariant is %.3g m), so its random kicks "
                      "would make the emittance grow without end; remove it and give the ring "
                      "\"radiation\": \"quantum\", or move it to where there is no dispersion",
                      h.invariant);
}

/* A float keeps px as it is when less than about 1e-7 of it is taken off. This finds the share that
 * one map takes, as a mean by the loss. */
static double usual_emission(const kd_model *model)
{
    double squares = 0, sum = 0;
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        const kd_instance *own = &element->instance;
        int maps = 0;
        for (guint k = 0; own->plugin->energy_loss && k < element->stages->len; k++)
            maps += emission_of(g_array_index(element->stages, kd_stage, k).element) != NULL;
        const double loss = maps ? own->plugin->energy_loss(own->self, &model->start.start) : 0;
        squares += maps ? loss * loss / maps : 0;
        sum += loss;
    }
    return squares / sum / model->start.start.energy;
}

bool kd_settle_radiation(kd_model *model, GError **error)
{
    if (model->ring.radiation == KD_NO_RADIATION)
        return check_heating(model, error);
    bool any = false;
    for (int i = 0; !any && i < model->stage_count; i++)
        any = emission_of(model->stages[i]->element) != NULL;
    if (!any)
        return refuse_ring(model, "radiation",
                           "it acts in magnets, and none radiates here; for a ring without them, "
                           "leave it out and add a synchrotron_radiation",
                           error);
    if (model->real_size == sizeof(float) && usual_emission(model) < 2e-7)
        return refuse_ring(model, "radiation",
                           "a part of a magnet takes less than 2e-7 of the momentum, which single "
                           "precision rounds away; use double precision",
                           error);
    return kd_model_taper(model, error);
}
