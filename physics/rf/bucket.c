/* Finds and measures the bucket. */
#include "bucket.h"

#include <math.h>

enum { SAMPLES_A_PERIOD = 256, MAX_SAMPLES = 16384 };
enum { LEAST_LOADED_SAMPLES = 2048 }; /* since a wake is as fine as its bunch */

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
        holds = kd_survey_gain(survey, survey->rf_period * i / samples) / survey->ramp_gain > 1;
    return holds;
}

/* The potential well, -sign(eta)/T times the integral of the net gain, over five RF periods with
 * the bucket in the middle one. */
typedef struct {
    const kd_survey *survey;
    const kd_load *load; /* or NULL */
    double ramp_gain;
    int period, count;
    double origin, step; /* s */
    double *potential;   /* eV */
} well;

/* The slope of the potential, eV/s, where the load gives `induced`. */
static double pull_with(const well *w, double dt, double induced)
{
    return -copysign(1, w->survey->start.slip_factor) *
           (kd_survey_gain(w->survey, dt) + induced - w->ramp_gain) / w->survey->start.period;
}

static double pull(const well *w, double dt)
{
    double induced = 0;
    if (w->load)
        w->load->add(w->load->source, dt, 0, 1, &induced);
    return pull_with(w, dt, induced);
}

static void sample_well(well *w, double start)
{
    w->period = MAX(samples_in_bucket(w->survey), w->load ? LEAST_LOADED_SAMPLES : 0);
    w->count = 5 * w->period + 1;
    w->step = w->survey->rf_period / w->period;
    w->origin = start - 2 * w->survey->rf_period;
    /* Each place first holds what the load gives in the step before it. */
    w->potential = g_new0(double, w->count);
    if (w->load)
        w->load->add(w->load->source, w->origin + w->step / 2, w->step, w->count - 1,
                     w->potential + 1);
    for (int i = 1; i < w->count; i++)
        w->potential[i] = w->potential[i - 1] +
                          w->step * pull_with(w, w->origin + (i - 0.5) * w->step, w->potential[i]);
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
    int flat = 0; /* between barriers */
    while (flat < w->period && w->potential[bottom + flat + 1] == w->potential[bottom])
        flat++;
    if (flat > 1)
        return w->origin + (bottom + flat / 2.0) * w->step;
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
    const double lowest = settle(w, w->origin + bottom * w->step, 0);
    const double nudge = w->load ? w->step : w->step / 64; /* a load may be in single precision */
    const double curvature = (pull(w, lowest + nudge) - pull(w, lowest - nudge)) / (2 * nudge);
    bucket->tune = start->period * sqrt(fmax(0, curvature) / inertia) / (2 * G_PI);
}

static bool find_bucket(const kd_survey *survey, const kd_load *load, double dt, double sigma_dt,
                        kd_bucket *bucket)
{
    *bucket = (kd_bucket){.rf_period = survey->rf_period,
                          .advance = survey->advance,
                          .detail = survey->shortest_period,
                          .holds_ramp = kd_survey_holds_ramp(survey)};
    if (survey->rf_period == 0 || survey->start.slip_factor == 0)
        return false;
    well w = {
        .survey = survey, .load = load, .ramp_gain = bucket->holds_ramp ? survey->ramp_gain : 0};
    sample_well(&w, isnan(dt) ? 0 : dt);
    const int bottom = isnan(dt) ? deepest_minimum(&w) : nearest_minimum(&w);
    if (bottom >= 0) {
        bucket->center = find_center(&w, bottom, sigma_dt);
        measure(&w, bottom, bucket);
    }
    g_free(w.potential);
    return bottom >= 0;
}

bool kd_survey_find_bucket(const kd_survey *survey, double dt, double sigma_dt, kd_bucket *bucket)
{
    return find_bucket(survey, NULL, dt, sigma_dt, bucket);
}

kd_bucket kd_survey_find_loaded_bucket(const kd_survey *survey, const kd_load *load, double dt)
{
    kd_bucket bucket;
    (void)find_bucket(survey, load, dt, 0, &bucket);
    return bucket;
}
