/* Sorts the RF elements of a turn into systems, and adds up what they do. */
#include "acceptance.h"

#include "core/model/creation.h"

#include <kickdrift/ext/slip.h>
#include <math.h>

enum { WAVE_SAMPLES = 16, MOST_DETAIL = 4096, MOST_MULTIPLES = 64 };

/* The cavities of one frequency make one system. */
typedef struct {
    double period, advance;
    double gain[WAVE_SAMPLES];
    double largest; /* of one cavity's samples */
    double pulses;  /* the mean square of what is no sine, in eV^2 */
    double detail;  /* s */
    bool live;
} rf_system;

static double element_gain(const kd_survey *survey, int index, double dt)
{
    const kd_instance *rf = &survey->model->elements[index].instance;
    return rf->plugin->rf_gain(rf->self, &survey->references[index],
                               survey->delays ? dt - survey->delays[index] : dt);
}

static bool is_near(double value, double wanted)
{
    return fabs(value / wanted - 1) <= 1e-3;
}

static rf_system *find_system(const kd_survey *survey, double period)
{
    for (guint k = 0; k < survey->systems->len; k++)
        if (is_near(g_array_index(survey->systems, rf_system, k).period, period))
            return &g_array_index(survey->systems, rf_system, k);
    return NULL;
}

static void note_rf(kd_survey *survey, int index)
{
    const kd_instance *rf = &survey->model->elements[index].instance;
    const kd_reference *at = &survey->references[index];
    const double period = 1 / fabs(rf->plugin->rf_frequency(rf->self, at));
    if (!isfinite(period))
        return;
    if (!find_system(survey, period)) {
        const rf_system fresh = {
            .period = period,
            .advance = rf->plugin->rf_advance ? rf->plugin->rf_advance(rf->self, at) : 0,
            .detail = period};
        g_array_append_val(survey->systems, fresh);
    }
    rf_system *system = find_system(survey, period);
    if (rf->plugin->rf_detail) {
        system->detail = fmin(system->detail, rf->plugin->rf_detail(rf->self));
        const int samples = (int)fmin(MOST_DETAIL, WAVE_SAMPLES * period / system->detail);
        for (int i = 0; i < samples; i++)
            system->pulses += pow(element_gain(survey, index, period * i / samples), 2) / samples;
    }
    for (int i = 0; !rf->plugin->rf_detail && i < WAVE_SAMPLES; i++) {
        const double gain = element_gain(survey, index, period * i / WAVE_SAMPLES);
        system->gain[i] += gain;
        system->largest = fmax(system->largest, fabs(gain));
    }
    g_array_append_val(survey->rf_elements, index);
}

/* Of two equally strong systems the lower harmonic sets the buckets. */
static void find_strongest(kd_survey *survey)
{
    double strongest = 0;
    for (guint k = 0; k < survey->systems->len; k++) {
        rf_system *system = &g_array_index(survey->systems, rf_system, k);
        double square = WAVE_SAMPLES * system->pulses;
        for (int i = 0; i < WAVE_SAMPLES; i++)
            square += system->gain[i] * system->gain[i];
        if (!(system->live = sqrt(square) > 1e-9 * system->largest))
            continue;
        survey->shortest_period = fmin(survey->shortest_period, system->detail);
        if (square > strongest * (system->period > survey->rf_period ? 1 - 1e-9 : 1 + 1e-9)) {
            strongest = square;
            survey->rf_period = system->period;
            survey->advance = system->advance;
        }
    }
}

static double element_loss(const kd_survey *survey, int index)
{
    const kd_instance *instance = &survey->model->elements[index].instance;
    const kd_plugin *plugin = instance->plugin;
    return plugin->energy_loss ? plugin->energy_loss(instance->self, &survey->references[index])
                               : 0;
}

static bool slips_linearly(const kd_instance *instance)
{
    const kd_ext_arc *arc = kd_plugin_extension(instance->plugin, KD_EXT_ARC);
    return arc && arc->is_linear(instance->self);
}

static kd_survey *survey_chosen(const kd_model *model, const kd_clock *clock, const char *states,
                                const int *chosen)
{
    kd_survey *survey = g_new(kd_survey, 1);
    *survey = (kd_survey){.model = model,
                          .start = clock->start,
                          .references = g_new(kd_reference, model->element_count),
                          .rf_elements = g_array_new(FALSE, FALSE, sizeof(int)),
                          .delays = states ? g_new0(double, model->element_count) : NULL,
                          .states = states,
                          .passed = g_new(double, model->element_count + 1),
                          .systems = g_array_new(FALSE, FALSE, sizeof(rf_system)),
                          .ramp_gain = clock->end_energy - clock->start.energy,
                          .stretch = clock->end_energy / clock->start.energy *
                                         (clock->start.momentum / clock->end_momentum) -
                                     1,
                          .shortest_period = INFINITY};
    kd_reference reference = clock->start;
    double exact_length = 0;
    survey->passed[0] = 0;
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        const kd_plugin *plugin = element->instance.plugin;
        kd_clock_step(clock, &reference, element->step_length, element->last_step);
        survey->references[i] = reference;
        if (element->length != 0 && !survey->first_arc)
            survey->first_arc = &survey->references[i];
        survey->passed[i + 1] = survey->passed[i] + element->length / model->ring.circumference;
        if (element->length != 0 && !slips_linearly(&element->instance))
            exact_length += element->length;
        survey->radiated += element_loss(survey, i);
        if (states && plugin->rf_delay)
            survey->delays[i] =
                plugin->rf_delay(element->instance.self, &reference, states + element->state);
        if (plugin->rf_gain && kd_is_chosen(chosen, i))
            note_rf(survey, i);
    }
    survey->ramp_gain += survey->radiated;
    survey->linear_share = 1 - exact_length / model->ring.circumference;
    find_strongest(survey);
    return survey;
}

kd_survey *kd_survey_with_states(const kd_model *model, const kd_clock *clock, const char *states)
{
    return survey_chosen(model, clock, states, NULL);
}

kd_survey *kd_survey_new(const kd_model *model, const kd_clock *clock)
{
    kd_model_follow_programs(model, clock);
    return kd_survey_with_states(model, clock, NULL);
}

void kd_survey_free(kd_survey *survey)
{
    g_array_unref(survey->rf_elements);
    g_array_unref(survey->systems);
    g_free(survey->delays);
    g_free(survey->passed);
    g_free(survey->references);
    g_free(survey);
}

double kd_survey_demand_of(const kd_survey *survey, int index)
{
    return survey->references[index].energy_step + element_loss(survey, index);
}

double kd_survey_lead(const kd_survey *survey, int place, int index)
{
    return survey->passed[index] - survey->passed[place] + (index < place ? 0.5 : -0.5);
}

kd_wave kd_survey_wave_of(const kd_survey *survey, int index)
{
    const kd_instance *rf = &survey->model->elements[index].instance;
    const kd_reference *at = &survey->references[index];
    kd_wave wave = {.frequency = fabs(rf->plugin->rf_frequency(rf->self, at)),
                    .advance = rf->plugin->rf_advance ? rf->plugin->rf_advance(rf->self, at) : 0};
    const double period = 1 / wave.frequency;
    if (!rf->plugin->rf_detail) {
        const double sine = element_gain(survey, index, 0),
                     cosine = element_gain(survey, index, period / 4);
        wave.amplitude = sqrt(sine * sine + cosine * cosine);
        return wave;
    }
    const int samples =
        (int)fmin(MOST_DETAIL, 4 * fmax(1, period / rf->plugin->rf_detail(rf->self)));
    for (int i = 0; i < samples; i++)
        wave.amplitude =
            fmax(wave.amplitude, fabs(element_gain(survey, index, period * i / samples)));
    return wave;
}

kd_effect kd_survey_effect(const kd_survey *survey, int index, double dt)
{
    const kd_element *element = &survey->model->elements[index];
    const double gain = element->instance.plugin->rf_gain ? element_gain(survey, index, dt) : 0;
    /* All arcs slip as the first. On a fast ramp the true turn does not close on itself, and its
     * matrix has stop bands that the bunch never meets. */
    const kd_reference *arc = survey->first_arc ? survey->first_arc : &survey->start;
    const double transit = element->length / (arc->beta * KD_SPEED_OF_LIGHT);
    return (kd_effect){gain - kd_survey_demand_of(survey, index),
                       transit * arc->slip_factor / (arc->beta * arc->beta * arc->energy)};
}

double kd_survey_gain(const kd_survey *survey, double dt)
{
    double gain = 0;
    for (guint i = 0; i < survey->rf_elements->len; i++)
        gain += element_gain(survey, g_array_index(survey->rf_elements, int, i), dt);
    return gain;
}

static const kd_survey *watched(const kd_rf *rf)
{
    kd_rf_watch *watch = (kd_rf_watch *)rf;
    if (!watch->survey)
        watch->survey = survey_chosen(watch->model, watch->clock, watch->states, watch->chosen_rf);
    return watch->survey;
}

static double watched_gain(const kd_rf *rf, double dt)
{
    return kd_survey_gain(watched(rf), dt);
}

/* A sine obeys g[k + 1] = 2 cos(omega step) g[k] - g[k - 1], whose error grows as k^2. */
void kd_survey_add_samples(const kd_survey *survey, int index, double from, double step,
                           int64_t count, double *gain)
{
    enum { RUN = 256 };
    const kd_instance *rf = &survey->model->elements[index].instance;
    const double frequency = rf->plugin->rf_frequency(rf->self, &survey->references[index]);
    const double factor = 2 * kd_cospi_double(2 * frequency * step);
    double before = 0, last = 0;
    for (int64_t k = 0; k < count; k++) {
        const double next = rf->plugin->rf_detail || k % RUN < 2
                                ? element_gain(survey, index, from + (double)k * step)
                                : factor * last - before;
        gain[k] += next;
        before = last;
        last = next;
    }
}

static void watched_sample(const kd_rf *rf, double from, double step, int64_t count, double *gain)
{
    const kd_survey *survey = watched(rf);
    for (int64_t k = 0; k < count; k++)
        gain[k] = 0;
    for (guint i = 0; i < survey->rf_elements->len; i++)
        kd_survey_add_samples(survey, g_array_index(survey->rf_elements, int, i), from, step, count,
                              gain);
}

static double watched_demand(const kd_rf *rf)
{
    return watched(rf)->ramp_gain;
}

double kd_survey_period(const kd_survey *survey)
{
    for (int multiple = 1; survey->rf_period > 0 && multiple <= MOST_MULTIPLES; multiple++) {
        bool repeats = true;
        for (guint k = 0; k < survey->systems->len; k++) {
            const rf_system *system = &g_array_index(survey->systems, rf_system, k);
            repeats &= !system->live ||
                       fabs(remainder(multiple * survey->rf_period / system->period, 1)) < 1e-3;
        }
        if (repeats)
            return multiple * survey->rf_period;
    }
    return survey->start.period;
}

static double watched_period(const kd_rf *rf)
{
    return kd_survey_period(watched(rf));
}

static bool watched_has(const kd_rf *rf, double frequency)
{
    const kd_rf_watch *watch = (const kd_rf_watch *)rf;
    for (int i = 0; i < watch->model->element_count; i++) {
        const kd_instance *own = &watch->model->elements[i].instance;
        if (own->plugin->rf_frequency && kd_is_chosen(watch->chosen_rf, i) &&
            is_near(fabs(own->plugin->rf_frequency(own->self, &watch->clock->start)), frequency))
            return true;
    }
    return false;
}

static kd_wave watched_wave(const kd_rf *rf, double frequency)
{
    const kd_survey *survey = watched(rf);
    const rf_system *system =
        find_system(survey, isnan(frequency) ? survey->rf_period : 1 / frequency);
    if (!system || !system->live)
        return (kd_wave){0};
    const double sine = system->gain[0], cosine = system->gain[WAVE_SAMPLES / 4];
    return (kd_wave){1 / system->period, hypot(sine, cosine), atan2(sine, cosine), system->advance};
}

const kd_bucket_table *kd_watch_tabulate(const kd_rf *rf, int64_t points, bool generous)
{
    kd_rf_watch *watch = (kd_rf_watch *)rf;
    g_clear_pointer(&watch->acceptance, kd_acceptance_free);
    watch->acceptance = kd_acceptance_new(watched(rf), watch->element, points, generous);
    /* A plugin cannot fail in a turn, so the tracker does before it uses that turn. */
    ((kd_model *)watch->model)->starved |= watch->acceptance->starved;
    return &watch->acceptance->table;
}

static void open_watch(kd_watch *base, const kd_clock *clock, const char *states)
{
    kd_rf_watch *watch = (kd_rf_watch *)base;
    watch->clock = clock;
    watch->states = states;
}

static void close_watch(kd_watch *base)
{
    kd_rf_watch *watch = (kd_rf_watch *)base;
    g_clear_pointer(&watch->acceptance, kd_acceptance_free);
    g_clear_pointer(&watch->survey, kd_survey_free);
}

kd_watch *kd_watch_new(kd_setup *setup)
{
    kd_rf_watch *watch = setup->allocate(setup, 1, sizeof *watch);
    if (watch)
        *watch = (kd_rf_watch){.base = {{watched_gain, watched_demand, watched_period, watched_wave,
                                         watched_sample, watched_has},
                                        open_watch,
                                        close_watch},
                               .model = of(setup)->model,
                               .element = (int)of(setup)->element->binding.element,
                               .chosen_rf = of(setup)->element->chosen_rf};
    return (kd_watch *)watch;
}
