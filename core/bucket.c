#include "bucket.h"

#include <math.h>

enum { WAVE_SAMPLES = 16, SAMPLES_A_PERIOD = 256, MAX_SAMPLES = 16384 };

static double element_gain(const kd_survey *survey, int index, double dt)
{
    const kd_instance *rf = &survey->model->elements[index].instance;
    return rf->plugin->rf_gain(rf->self, &survey->references[index], dt);
}

/* The cavities of one frequency make one system. */
typedef struct {
    double period, advance;
    double gain[WAVE_SAMPLES];
    double largest; /* of one cavity's samples */
} rf_system;

static void note_rf(kd_survey *survey, int index, GArray *systems)
{
    const kd_instance *rf = &survey->model->elements[index].instance;
    const kd_reference *at = &survey->references[index];
    const double period = 1 / fabs(rf->plugin->rf_frequency(rf->self, at));
    guint found = 0;
    if (!isfinite(period))
        return;
    while (found < systems->len &&
           fabs(g_array_index(systems, rf_system, found).period / period - 1) > 1e-3)
        found++;
    if (found == systems->len) {
        const rf_system fresh = {
            .period = period,
            .advance = rf->plugin->rf_advance ? rf->plugin->rf_advance(rf->self, at) : 0};
        g_array_append_val(systems, fresh);
    }
    rf_system *system = &g_array_index(systems, rf_system, found);
    for (int i = 0; i < WAVE_SAMPLES; i++) {
        const double gain = element_gain(survey, index, period * i / WAVE_SAMPLES);
        system->gain[i] += gain;
        system->largest = fmax(system->largest, fabs(gain));
    }
    g_array_append_val(survey->rf_elements, index);
}

/* Of two equally strong systems the lower harmonic sets the buckets. */
static void find_strongest(kd_survey *survey, const GArray *systems)
{
    double strongest = 0;
    for (guint k = 0; k < systems->len; k++) {
        const rf_system *system = &g_array_index(systems, rf_system, k);
        double square = 0;
        for (int i = 0; i < WAVE_SAMPLES; i++)
            square += system->gain[i] * system->gain[i];
        if (!(sqrt(square) > 1e-9 * system->largest))
            continue;
        survey->shortest_period = fmin(survey->shortest_period, system->period);
        if (square > strongest * (system->period > survey->rf_period ? 1 - 1e-9 : 1 + 1e-9)) {
            strongest = square;
            survey->rf_period = system->period;
            survey->advance = system->advance;
        }
    }
}

kd_survey *kd_survey_new(const kd_model *model, const kd_clock *clock)
{
    kd_survey *survey = g_new(kd_survey, 1);
    *survey = (kd_survey){.model = model,
                          .start = clock->start,
                          .references = g_new(kd_reference, model->element_count),
                          .rf_elements = g_array_new(FALSE, FALSE, sizeof(int)),
                          .ramp_gain = clock->end_energy - clock->start.energy,
                          .shortest_period = INFINITY};
    kd_model_follow_programs(model, clock);
    kd_reference reference = clock->start;
    g_autoptr(GArray) systems = g_array_new(FALSE, FALSE, sizeof(rf_system));
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        kd_clock_step(clock, &reference, element->arc_length, element->last_arc);
        survey->references[i] = reference;
        if (element->instance.plugin->rf_gain)
            note_rf(survey, i, systems);
    }
    find_strongest(survey, systems);
    return survey;
}

void kd_survey_free(kd_survey *survey)
{
    g_array_unref(survey->rf_elements);
    g_free(survey->references);
    g_free(survey);
}

kd_effect kd_survey_effect(const kd_survey *survey, int index, double dt)
{
    const kd_element *element = &survey->model->elements[index];
    const kd_reference *at = &survey->references[index];
    const double gain = element->instance.plugin->rf_gain ? element_gain(survey, index, dt) : 0;
    const double transit = element->arc_length / (at->beta * KD_SPEED_OF_LIGHT);
    return (kd_effect){gain - at->energy_step,
                       transit * at->slip_factor / (at->beta * at->beta * at->energy)};
}

static double total_gain(const kd_survey *survey, double dt)
{
    double gain = 0;
    for (guint i = 0; i < survey->rf_elements->len; i++)
        gain += element_gain(survey, g_array_index(survey->rf_elements, int, i), dt);
    return gain;
}

static int samples_in_bucket(const kd_survey *survey)
{
    return (int)fmin(MAX_SAMPLES,
                     round(SAMPLES_A_PERIOD * survey->rf_period / survey->shortest_period));
}

bool kd_survey_holds_ramp(const kd_survey *survey)
{
    const int samples = samples_in_bucket(survey);
    bool holds = survey->ramp_gain == 0;
    for (int i = 0; !holds && i < samples; i++)
        holds = total_gain(survey, survey->rf_period * i / samples) / survey->ramp_gain > 1;
    return holds;
}

/* The potential well, -sign(eta)/T times the integral of the net gain, over five RF periods with
 * the bucket in the middle one. */
typedef struct {
    const kd_survey *survey;
    double ramp_gain;
    int period, count;
    double origin, step; /* s */
    double *potential;   /* eV */
} well;

/* The slope of the potential, eV/s. */
static double pull(const well *w, double dt)
{
    return -copysign(1, w->survey->start.slip_factor) * (total_gain(w->survey, dt) - w->ramp_gain) /
           w->survey->start.period;
}

static void sample_well(well *w, double start)
{
    w->period = samples_in_bucket(w->survey);
    w->count = 5 * w->period + 1;
    w->step = w->survey->rf_period / w->period;
    w->origin = start - 2 * w->survey->rf_period;
    w->potential = g_new0(double, w->count);
    for (int i = 1; i < w->count; i++)
        w->potential[i] = w->potential[i - 1] + w->step * pull(w, w->origin + (i - 0.5) * w->step);
}

static bool is_minimum(const well *w, int i)
{
    return w->potential[i] < w->potential[i - 1] && w->potential[i] <= w->potential[i + 1];
}

/* The highest point on one side of a minimum, within a period and before the well falls lower. */
static double rim(const well *w, int bottom, int direction)
{
    const double tie = 1e-9 * fabs(w->potential[bottom]);
    double highest = w->potential[bottom];
    for (int k = 1; k <= w->period; k++) {
        const double here = w->potential[bottom + k * direction];
        if (here < w->potential[bottom] - tie)
            break;
        highest = fmax(highest, here);
    }
    return highest;
}

static double depth_at(const well *w, int bottom)
{
    return fmin(rim(w, bottom, -1), rim(w, bottom, 1)) - w->potential[bottom];
}

static int deepest_minimum(const well *w)
{
    int best = -1;
    for (int i = 2 * w->period; i < 3 * w->period; i++)
        if (is_minimum(w, i) && (best < 0 || depth_at(w, i) > depth_at(w, best) * (1 + 1e-6)))
            best = i;
    return best;
}

/* The minimum downhill from the start of the middle period, or -1. */
static int nearest_minimum(const well *w)
{
    int i = 2 * w->period;
    const int downhill = w->potential[i + 1] < w->potential[i] ? 1 : -1;
    for (int k = 0; k < w->period; k++, i += downhill)
        if (is_minimum(w, i))
            return i;
    return -1;
}

/* The pull averaged over a Gaussian bunch. */
static double mean_pull(const well *w, double center, double sigma)
{
    double sum = sigma > 0 ? 0 : pull(w, center);
    for (int point = -80; sigma > 0 && point <= 80; point++)
        sum += kd_exp_double(-point * point / 512.0) * pull(w, center + sigma * point / 16);
    return sum;
}

/* Walks downhill from `dt` to where the mean pull vanishes. */
static double settle(const well *w, double dt, double sigma)
{
    const double downhill = mean_pull(w, dt, sigma) > 0 ? -1 : 1;
    double step = w->step;
    for (int moves = 0; step > 1e-15 * w->survey->rf_period && moves < 2 * w->period; moves++) {
        if (downhill * mean_pull(w, dt + downhill * step, sigma) < 0)
            dt += downhill * step;
        else
            step /= 2;
    }
    return dt;
}

/* A bunch that spans several minima sits where its mean pull vanishes, not in one of them. */
static double find_center(const well *w, int bottom, double sigma_dt)
{
    const double lowest = settle(w, w->origin + bottom * w->step, 0);
    const int reach = (int)fmin(3 * sigma_dt / w->step, w->period / 2.0);
    int minima = 0;
    for (int i = bottom - reach; i <= bottom + reach; i++)
        minima += is_minimum(w, i);
    return minima > 1 ? settle(w, lowest, sigma_dt) : lowest;
}

/* With H = |eta| dE^2/(2 beta^2 E) + potential. */
static void measure(const well *w, int bottom, kd_bucket *bucket)
{
    const kd_reference *start = &w->survey->start;
    const double inertia = start->beta * start->beta * start->energy / fabs(start->slip_factor);
    const double depth = depth_at(w, bottom), top = w->potential[bottom] + depth * (1 - 1e-9);
    bucket->half_height = sqrt(2 * inertia * depth);
    bucket->area = 2 * w->step * bucket->half_height;
    for (int direction = -1; direction <= 1; direction += 2)
        for (int i = bottom + direction; abs(i - bottom) < w->period && w->potential[i] < top;
             i += direction)
            bucket->area += 2 * w->step * sqrt(2 * inertia * (top - w->potential[i]));
    const double lowest = settle(w, w->origin + bottom * w->step, 0), nudge = w->step / 64;
    const double curvature = (pull(w, lowest + nudge) - pull(w, lowest - nudge)) / (2 * nudge);
    bucket->tune = start->period * sqrt(fmax(0, curvature) / inertia) / (2 * G_PI);
}

bool kd_survey_find_bucket(const kd_survey *survey, double dt, double sigma_dt, kd_bucket *bucket)
{
    *bucket = (kd_bucket){.rf_period = survey->rf_period,
                          .advance = survey->advance,
                          .holds_ramp = kd_survey_holds_ramp(survey)};
    if (survey->rf_period == 0 || survey->start.slip_factor == 0)
        return false;
    well w = {.survey = survey, .ramp_gain = bucket->holds_ramp ? survey->ramp_gain : 0};
    sample_well(&w, isnan(dt) ? 0 : dt);
    const int bottom = isnan(dt) ? deepest_minimum(&w) : nearest_minimum(&w);
    if (bottom >= 0) {
        bucket->center = find_center(&w, bottom, sigma_dt);
        measure(&w, bottom, bucket);
    }
    g_free(w.potential);
    return bottom >= 0;
}
