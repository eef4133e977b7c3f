#include "kernel.h"

#include "../../common/complex.h"
#include "../../common/sliced.h"
#include "../../common/subjects.h"

#include <math.h>

enum { MOST_TAPS = 256, USUAL_TAPS = 5 };

/* The sum of a designed filter's squares, by which it amplifies the power of noise. */
static const double most_noise_gain = 1e3;

typedef struct {
    double damping_time, beta, tune, phase_advance;
    int64_t taps, delay;
    kd_numbers coefficients; /* as given, or designed */
} channel;

typedef struct {
    const char *slices;
    channel x, y;

    kd_buffer bins;
} damper;

static const kd_parameter channel_parameters[] = {
    {KD_PARAMETER(channel, damping_time, KD_PROGRAM), .unit = "turns", .range = KD_AT_LEAST(1),
     .help = "of a centroid's amplitude, while the gain of 2/damping_time is small"},
    {KD_PARAMETER(channel, beta, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "the geometric mean of those at the slices and at the damper"},
    {KD_PARAMETER(channel, tune, KD_NUMBER), .absent = "required without coefficients",
     .help = "of the ring, for which the filter is made"},
    {KD_PARAMETER(channel, phase_advance, KD_NUMBER), .unit = "rad", .absent = "0",
     .help = "from the slices on to the damper"},
    {KD_PARAMETER(channel, taps, KD_INTEGER), .range = KD_BETWEEN(3, MOST_TAPS), .absent = "5",
     .help = "turns that the filter spans"},
    {KD_PARAMETER(channel, delay, KD_INTEGER), .unit = "turns", .range = KD_BETWEEN(0, 1000),
     .fallback = "1", .help = "the age of the filter's newest centroid"},
    {KD_PARAMETER(channel, coefficients, KD_NUMBERS), .absent = "made from the tune",
     .help = "a filter of your own, from the newest centroid to the oldest"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(damper, slices, KD_TEXT), .help = "name of the slices that are its pick-up"},
    {KD_PARAMETER(damper, x, KD_OBJECT), .members = channel_parameters, .absent = "off",
     .help = "the horizontal plane"},
    {KD_PARAMETER(damper, y, KD_OBJECT), .members = channel_parameters, .absent = "off",
     .help = "the vertical plane"},
    {0}};

/* An absent one is all 0. */
static bool is_on(const channel *own)
{
    return own->beta != 0;
}

static int32_t ages_of(const channel *own)
{
    return (int32_t)(own->delay + own->coefficients.count);
}

static int32_t longest_of(const damper *own)
{
    return ages_of(&own->x) > ages_of(&own->y) ? ages_of(&own->x) : ages_of(&own->y);
}

/* The least coefficients that add up to 0 and answer the tune with -i. They are a mixture of the
 * real and imaginary parts of the taps' own answers, less the mean of those. */
static bool design_filter(channel *own, const char *key, kd_setup *setup)
{
    const int64_t taps = own->taps ? own->taps : USUAL_TAPS;
    const double advance = isnan(own->phase_advance) ? 0 : own->phase_advance / KD_PI;
    phasor answers[MOST_TAPS], mean = {0, 0};
    for (int64_t k = 0; k < taps; k++) {
        answers[k] = rotation(2 * own->tune * (double)(own->delay + k) + advance);
        mean = scaled_plus(answers[k], 1 / (double)taps, mean);
    }
    double real = 0, mixed = 0, imaginary = 0;
    for (int64_t k = 0; k < taps; k++) {
        answers[k] = minus(answers[k], mean);
        real += answers[k].re * answers[k].re;
        mixed += answers[k].re * answers[k].im;
        imaginary += answers[k].im * answers[k].im;
    }
    const double determinant = real * imaginary - mixed * mixed;
    if (!(determinant > 1e-12 && real < most_noise_gain * determinant))
        return setup->fail(setup, key,
                           "a \"tune\" of %g is too near an integer or a half-integer for %lld "
                           "\"taps\"; give more of them, or your own \"coefficients\"",
                           own->tune, (long long)taps);
    double *values = setup->allocate(setup, taps, sizeof *values);
    for (int64_t k = 0; values && k < taps; k++)
        values[k] = (mixed * answers[k].re - real * answers[k].im) / determinant;
    own->coefficients = (kd_numbers){taps, values};
    return values != NULL;
}

static bool prepare(channel *own, const char *key, kd_setup *setup)
{
    if (!is_on(own))
        return true;
    if (own->coefficients.count == 0)
        return isnan(own->tune)
                   ? setup->fail(setup, key, "it has no filter; give \"tune\" or \"coefficients\"")
                   : design_filter(own, key, setup);
    if (own->coefficients.count > MOST_TAPS)
        return setup->fail(setup, key, "%lld \"coefficients\" are too many; the limit is %d",
                           (long long)own->coefficients.count, MOST_TAPS);
    return (isnan(own->tune) && isnan(own->phase_advance) && own->taps == 0) ||
           setup->fail(setup, key,
                       "\"coefficients\" are the whole filter; leave out \"tune\", "
                       "\"phase_advance\" and \"taps\"");
}

static bool create(void *self, kd_setup *setup)
{
    damper *own = self;
    if (!is_on(&own->x) && !is_on(&own->y))
        return setup->fail(setup, NULL, "it damps nothing; give \"x\" or \"y\"");
    if (!prepare(&own->x, "x", setup) || !prepare(&own->y, "y", setup) ||
        !use_slices(setup, own->slices, &own->bins))
        return false;
    premises(setup)->holds_bunches(setup, "slices", &own->bins);
    const int64_t filters = PLANES * window_count(&own->bins), longest = longest_of(own);
    return add_slots(setup, &own->bins) && setup->add_buffer(setup, "gains", PLANES * longest) &&
           setup->add_buffer(setup, "history", filters * (longest + 1)) &&
           setup->add_buffer(setup, "kicks", filters + PLANES) &&
           setup->add_solve(setup, "filter", filters, 1) && setup->add_map(setup, "kick");
}

static void set_gains(const channel *own, double *gains)
{
    for (int64_t k = 0; k < own->coefficients.count; k++)
        gains[own->delay + k] = 2 / own->damping_time / own->beta * own->coefficients.values[k];
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const damper *own = self;
    kd_constants *c = constants;
    (void)state;
    c->layout = lay_out_windows(&own->bins, reference);
    c->bins = (int32_t)window_bins(&own->bins);
    c->end = (kd_real)c->bins;
    c->bunches = (int32_t)window_count(&own->bins);
    c->ages[0] = ages_of(&own->x);
    c->ages[1] = ages_of(&own->y);
    c->longest = longest_of(own);
    set_gains(&own->x, c->gains);
    set_gains(&own->y, c->gains + c->longest);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "bunch_damper",
    .version = "1.0",
    .help = "A transverse feedback on each bunch's centroid, with a FIR filter and a delay",
    .parameters = parameters,
    .example = "{\"slices\": \"slices\", \"x\": {\"damping_time\": 50, \"beta\": 40, \"tune\": "
               "20.13, \"taps\": 3, \"delay\": 0}, \"y\": {\"damping_time\": 20, \"beta\": 40, "
               "\"coefficients\": [1, -1]}}",
    .self_size = sizeof(damper),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .takes_windows = true,
    .extension = steady_about_wakes,
};
