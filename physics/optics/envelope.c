/* Whatever a beam's profile, its second moments move as if it were a uniform ellipse with the same
 * ones, whose field is linear: Sacherer, IEEE NS-18, 1105. The lenses give the optics, the optics
 * the sizes and the sizes the lenses, and Anderson's method finds where those agree. */
#include "envelope.h"

#include "core/model/creation.h"
#include "scattering.h"

#include <math.h>
#include <string.h>

enum { MOMENTS = 3, MEMORY = 12, MOST_STEPS = 300 };

typedef struct {
    int element;
    double far; /* m: the kick times the distance, on average over the bunch */
    kd_jet jet; /* from the start of the ring to here */
    kd_envelope beam;
} station;

typedef struct {
    kd_probe *probe;
    kd_modes modes;
    double spreads[3]; /* the geometric emittances, and the variance along the energy axis */
    GArray *stations;
    guint next; /* in a lap */
} matcher;

static station *station_at(const GArray *stations, guint index)
{
    return &g_array_index(stations, station, index);
}

static const kd_ext_self_field *field_of(const kd_element *element)
{
    return kd_plugin_extension(element->instance.plugin, KD_EXT_SELF_FIELD);
}

static double strength_of(const kd_probe *probe, const kd_element *element, double particles)
{
    return field_of(element) ? field_of(element)->strength(element->instance.self,
                                                           kd_probe_get_reference(probe), particles)
                             : 0;
}

static void note_jet(void *user, int done, const kd_jet *jet)
{
    matcher *m = user;
    if (m->next < m->stations->len && station_at(m->stations, m->next)->element == done)
        station_at(m->stations, m->next++)->jet = *jet;
}

static void find_moments(const matcher *m, const kd_point *dispersion, station *at)
{
    const double dx = kd_jet_change(&at->jet, 0, dispersion),
                 dy = kd_jet_change(&at->jet, 2, dispersion);
    at->beam.xx = m->spreads[2] * dx * dx;
    at->beam.xy = m->spreads[2] * dx * dy;
    at->beam.yy = m->spreads[2] * dy * dy;
    for (int k = 0; k < 2; k++) {
        const double complex x = kd_jet_carry(&at->jet, 0, &m->modes.modes[k]),
                             y = kd_jet_carry(&at->jet, 2, &m->modes.modes[k]);
        at->beam.xx += m->spreads[k] * kd_norm(x);
        at->beam.xy += m->spreads[k] * (creal(x) * creal(y) + cimag(x) * cimag(y));
        at->beam.yy += m->spreads[k] * kd_norm(y);
    }
}

/* Takes the stations to the beam that is matched to these gradients (NULL for none), if the ring is
 * stable with them. */
static bool follow_beam(matcher *m, const double *gradients)
{
    GArray *lenses = g_array_new(FALSE, FALSE, sizeof(kd_lens));
    for (guint i = 0; gradients && i < m->stations->len; i++, gradients += MOMENTS) {
        const station *at = station_at(m->stations, i);
        const kd_lens lens = {at->element,  at->beam.center_x, at->beam.center_y,
                              gradients[0], gradients[1],      gradients[2]};
        g_array_append_val(lenses, lens);
    }
    kd_probe_take_lenses(m->probe, lenses);
    kd_lap lap = m->modes.lap;
    lap.watch = note_jet;
    lap.user = m;
    m->next = 0;
    if (!kd_probe_run(m->probe, &lap, m->modes.orbit, &m->modes.turn, NULL) ||
        !kd_sort_modes(m->probe, &m->modes, NULL))
        return false;
    const kd_point dispersion = kd_find_dispersion(&m->modes);
    for (guint i = 0; i < m->stations->len; i++)
        find_moments(m, &dispersion, station_at(m->stations, i));
    return true;
}

/* By how much the gradients fall short of those of the stations' beam. Upright, that in x is
 * far/(2 sigma_x (sigma_x + sigma_y)). */
static void find_shortfall(const matcher *m, const double *gradients, double *shortfall)
{
    for (guint i = 0; i < m->stations->len; i++) {
        const station *at = station_at(m->stations, i);
        const kd_envelope *beam = &at->beam;
        const double area = sqrt(beam->xx * beam->yy - beam->xy * beam->xy);
        const double scale = at->far / (2 * area * (beam->xx + beam->yy + 2 * area));
        *shortfall++ = scale * (beam->yy + area) - *gradients++;
        *shortfall++ = -scale * beam->xy - *gradients++;
        *shortfall++ = scale * (beam->xx + area) - *gradients++;
    }
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_scaled(double *sums, double factor, const double *terms, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += factor * terms[i];
}

/* A state is the gradients followed by their shortfall. `past` has differences of states, the
 * newest first. This takes from `state` the mixture of them that leaves the least shortfall. */
static void extrapolate(double *state, const double *past, int known, size_t count)
{
    g_autofree double *basis = g_memdup2(past, (size_t)known * 2 * count * sizeof *past);
    for (int k = 0; k < known; k++) {
        const size_t offset = (size_t)k * 2 * count;
        const double *own = basis + offset, *first = past + offset + count;
        const double size = dot(own + count, own + count, count);
        if (!(size > 1e-8 * dot(first, first, count)))
            continue;
        for (int later = k + 1; later <= known; later++) {
            double *other = later < known ? basis + (size_t)later * 2 * count : state;
            add_scaled(other, -dot(other + count, own + count, count) / size, own, 2 * count);
        }
    }
}

/* From the bare ring's beam. A step into a stop band is halved until it is out. */
static bool settle(matcher *m)
{
    const double enough = 1e-8, good = 1e-5, mixing = 0.5;
    const size_t count = (size_t)m->stations->len * MOMENTS, bytes = 2 * count * sizeof(double);
    g_autofree double *state = g_malloc0(bytes), *trial = g_malloc0(bytes),
                      *past = g_malloc0_n(MEMORY, bytes);
    find_shortfall(m, state, state + count);
    bool stable = true;
    for (int step = 0, known = 0; step < MOST_STEPS; step++) {
        const double left = dot(state + count, state + count, count),
                     tolerance = step < MOST_STEPS / 3 ? enough : good;
        if (!isfinite(left))
            return false;
        if (stable && left <= tolerance * tolerance * dot(state, state, count))
            return true;
        if (stable) {
            memcpy(trial, state, bytes);
            extrapolate(trial, past, known, count);
            add_scaled(trial, mixing, trial + count, count);
        }
        for (size_t i = 0; !stable && i < count; i++)
            trial[i] = (trial[i] + state[i]) / 2;
        if (!(stable = follow_beam(m, trial)))
            continue;
        find_shortfall(m, trial, trial + count);
        memmove(past + 2 * count, past, (MEMORY - 1) * bytes);
        memcpy(past, trial, bytes);
        add_scaled(past, -1, state, 2 * count);
        memcpy(state, trial, bytes);
        known = MIN(known + 1, MEMORY);
    }
    return false;
}

static void warn_of_no_match(kd_model *model, const kd_element *element)
{
    kd_model trial = {.warnings = G_QUEUE_INIT}; /* so that it is said once */
    kd_warn_at(&trial.warnings, element->instance.place,
               "no beam was found that is matched with its space charge, so the sizes are those "
               "of the bare ring; lower the intensity, raise the emittances, or move the tunes "
               "away from whole and half numbers");
    kd_take_warnings(model, &trial);
}

/* What all stations share. */
static bool describe_bunch(matcher *m, kd_envelope *beam, GError **error)
{
    const kd_reference *at = kd_probe_get_reference(m->probe);
    const kd_model *model = kd_probe_get_model(m->probe);
    kd_bunch_sizes sizes = kd_asked_sizes(model)->asked(model->distribution->instance.self);
    kd_modes all;
    kd_equilibrium settled = {0};
    if (!kd_find_modes(m->probe, NAN, 0, &all, error) ||
        !kd_find_transverse_like(m->probe, &all, &m->modes, error) ||
        (isnan(sizes.emittances[0] + sizes.emittances[1] + sizes.sigma_dt) &&
         !kd_find_equilibrium(m->probe, &all, &settled, error)))
        return false;
    kd_complete_sizes(&sizes, m->probe, &all, &settled);
    const double spread = sizes.sigma_dE / kd_probe_get_unit(m->probe, KD_ENERGY_AXIS);
    for (int k = 0; k < 2; k++)
        m->spreads[k] = sizes.emittances[k] / (at->beta * at->gamma);
    m->spreads[2] = spread * spread;
    beam->sigma_dt = sizes.sigma_dt > KD_COASTING_LENGTH * at->period ? NAN : sizes.sigma_dt;
    beam->center_dt =
        all.count < 3 ? NAN
                      : all.orbit.item[KD_TIME_AXIS] * kd_probe_get_unit(m->probe, KD_TIME_AXIS);
    return true;
}

/* The stations; none if the distribution has no sizes. */
static GArray *match(kd_probe *probe, kd_model *asking, GError **error)
{
    const kd_model *model = kd_probe_get_model(probe);
    const kd_reference *at = kd_probe_get_reference(probe);
    g_autoptr(GArray) stations = g_array_new(FALSE, FALSE, sizeof(station));
    matcher m = {.probe = probe, .stations = stations};
    kd_envelope beam = {.particles = kd_strongest_bunch(model)};
    for (int i = 0; kd_asked_sizes(model) && i < model->element_count; i++) {
        const station made = {
            .element = i, .far = fmax(strength_of(probe, &model->elements[i], beam.particles), 0)};
        if (field_of(&model->elements[i]))
            g_array_append_val(stations, made);
    }
    if (stations->len == 0)
        return g_steal_pointer(&stations);
    if (!describe_bunch(&m, &beam, error))
        return NULL;
    (void)follow_beam(&m, NULL);
    /* m: over this the particles would have the line density that they see on average. */
    const double length = isnan(beam.sigma_dt)
                              ? at->circumference
                              : 2 * sqrt(G_PI) * beam.sigma_dt * at->beta * KD_SPEED_OF_LIGHT;
    const kd_element *acting = NULL;
    for (guint i = 0; i < stations->len; i++) {
        station *own = station_at(stations, i);
        acting = own->far > 0 ? &asking->elements[own->element] : acting;
        own->far /= length;
        own->beam = beam;
        own->beam.center_x = own->jet.image.item[0];
        own->beam.center_y = own->jet.image.item[2];
    }
    if (follow_beam(&m, NULL) && acting && !settle(&m)) {
        warn_of_no_match(asking, acting);
        (void)follow_beam(&m, NULL);
    }
    return g_steal_pointer(&stations);
}

bool kd_match_envelope(kd_probe *probe, kd_model *model, GError **error)
{
    const kd_model *own = kd_probe_get_model(probe);
    bool acts = false;
    for (int i = 0; i < own->element_count; i++)
        acts |= strength_of(probe, &own->elements[i], kd_strongest_bunch(own)) > 0;
    g_autoptr(GArray) stations = acts ? match(probe, model, error) : NULL;
    return !acts || stations;
}

/* What all elements of a model share. */
struct kd_envelopes {
    double rf_period;
    GArray *stations; /* NULL until they are asked for */
};

static int compare_places(const void *element, const void *at)
{
    return *(const int *)element - ((const station *)at)->element;
}

static kd_envelopes *envelopes_of(kd_model *model)
{
    if (!model->envelopes) {
        model->envelopes = kd_own(model->owned, g_new0(kd_envelopes, 1), g_free);
        g_autoptr(kd_probe) probe =
            kd_probe_new_transverse(model->lattice, model->reader.registry, 0, NULL);
        model->envelopes->rf_period = probe ? kd_probe_get_rf_period(probe) : 0;
    }
    return model->envelopes;
}

static double find_rf_period(kd_setup *setup)
{
    return setup->noiseless ? 0 : envelopes_of(of(setup)->model)->rf_period;
}

static const kd_envelope *find(kd_setup *setup)
{
    creation *current = of(setup);
    kd_model *model = current->model;
    if (!require(setup,
                 current->element && current->element != model->distribution && !setup->companion &&
                     field_of(current->element),
                 "only elements with a self field have the service ", KD_EXT_ENVELOPE) ||
        setup->noiseless)
        return NULL;
    if (current->element->wrapper || !kd_asked_sizes(model)) {
        setup->fail(setup, NULL, "%s",
                    current->element->wrapper
                        ? "it is centred on the closed orbit; leave out the misalignment"
                        : "it takes its sizes from the lattice's beam, which is no gaussian_6d; "
                          "make it one, or give the sizes, or let it \"follow\" the beam");
        return NULL;
    }
    kd_envelopes *all = envelopes_of(model);
    if (!all->stations) {
        g_autoptr(kd_probe) probe =
            kd_probe_new(model->lattice, model->reader.registry, 0, &current->error);
        if (!probe || !(all->stations = match(probe, model, &current->error)))
            return NULL;
        kd_own(model->owned, all->stations, (GDestroyNotify)g_array_unref);
    }
    model->lends_optics = true;
    const int index = (int)current->element->binding.element;
    const station *own =
        bsearch(&index, all->stations->data, all->stations->len, sizeof *own, compare_places);
    if (own->beam.xx * own->beam.yy > own->beam.xy * own->beam.xy && own->beam.sigma_dt != 0)
        return &own->beam;
    setup->fail(setup, NULL,
                "it takes its sizes from the lattice's beam, which has none here; give that both "
                "emittances and sigma_dt, and sigma_dE if there is no bucket");
    return NULL;
}

const kd_ext_envelope kd_envelope_services = {find, find_rf_period};
