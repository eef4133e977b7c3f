#include "kernel.h"

#include "../common/ellipse.h"
#include "../common/injections.h"

typedef struct {
    double sigma_dt, sigma_dE, center_dt, center_dE;
    int64_t seed;
    kd_constants *of_bunch;
    bool warned;
} gaussian;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(gaussian, sigma_dt, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .help = "rms bunch length"},
    {KD_PARAMETER(gaussian, sigma_dE, KD_NUMBER), .unit = "eV", .range = KD_AT_LEAST(0),
     .absent = "matched to the RF", .help = "rms energy spread"},
    {KD_PARAMETER(gaussian, center_dt, KD_NUMBER), .unit = "s",
     .absent = "the stable point of the first bucket", .help = "centre of the first bunch"},
    {KD_PARAMETER(gaussian, center_dE, KD_NUMBER), .unit = "eV",
     .absent = "that of the stable point", .help = "centre in energy"},
    {KD_PARAMETER(gaussian, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
     .help = "of the random numbers"},
    {0}};

/* The slope of an element's kick averaged over the bunch, <xi gain>/sigma. By the virial theorem
 * this, not the slope at the centre, keeps the length of a long bunch. */
static double mean_slope(kd_setup *setup, int64_t element, double center, double sigma)
{
    const double step = 1.0 / 32;
    double sum = 0;
    for (int point = 1; point <= 256; point++) {
        const double xi = point * step;
        sum += xi * kd_exp_double(-xi * xi / 2) *
               (setup->effect(setup, element, center + xi * sigma).energy_gain -
                setup->effect(setup, element, center - xi * sigma).energy_gain);
    }
    return sum * step / (sqrt(2 * KD_PI) * sigma);
}

/* To the bucket that `near` lies in, in the turn that is being visited. */
static bool match(gaussian *given, kd_setup *setup, double near, kd_constants *c)
{
    kd_bucket bucket = {0};
    const double sigma = given->sigma_dt;
    const bool found = setup->find_bucket(setup, near, sigma, &bucket);
    const ellipse shape =
        found ? find_ellipse(setup, bucket.center, sigma, bucket.advance, mean_slope)
              : (ellipse){0};
    const bool fixed = shape.stable && bucket.holds_ramp;
    *c = (kd_constants){.center_dt = fixed ? shape.center_dt : bucket.center,
                        .center_dE = fixed ? shape.center_dE : 0,
                        .sigma_dt = sigma,
                        .tilt = sigma * shape.tilt,
                        .spread = sigma * shape.spread,
                        .seed = (uint32_t)given->seed};
    if (!isnan(given->sigma_dE)) {
        c->tilt = 0;
        c->spread = given->sigma_dE;
    } else if (!shape.stable) {
        return setup->fail(setup, NULL,
                           "no stable bucket to match a bunch of %g s to in turn %lld; check the "
                           "momentum (in eV/c), the RF voltage and \"sigma_dt\", or give "
                           "\"sigma_dE\"",
                           sigma, (long long)setup->reference->turn);
    }
    const bool spills = found && sigma > bucket.rf_period / 5;
    if (spills && !given->warned)
        setup->warn(setup, "sigma_dt", "%g s is too long for a bucket of %g s, and will spill over",
                    sigma, bucket.rf_period);
    given->warned |= spills;
    if (!isnan(given->center_dt) || (!found && !isnan(near)))
        c->center_dt = near;
    if (!isnan(given->center_dE))
        c->center_dE = given->center_dE;
    return true;
}

enum { GAIN_POINTS = 33, KEPT_MATCHES = 64 };

/* A bunch that has been matched, and the RF around it. */
typedef struct {
    kd_constants constants;
    double gain[GAIN_POINTS];
} known_match;

static bool is_alike(const known_match *one, const known_match *other)
{
    double largest = 0, difference = 0;
    for (int i = 0; i < GAIN_POINTS; i++) {
        largest = fmax(largest, fabs(one->gain[i]));
        difference = fmax(difference, fabs(one->gain[i] - other->gain[i]));
    }
    return difference <= 1e-6 * largest;
}

static bool look_around(const gaussian *given, kd_setup *setup, double center, known_match *seen)
{
    return setup->sample_gain(setup, center - 4 * given->sigma_dt,
                              8 * given->sigma_dt / (GAIN_POINTS - 1), GAIN_POINTS, seen->gain,
                              NULL);
}

/* Bunches that meet the same RF are copies of one. */
static bool match_turn(gaussian *given, kd_setup *setup, int64_t turn, double first_center)
{
    known_match known[KEPT_MATCHES];
    int64_t count = turn == 0;
    if (turn == 0 && !(match(given, setup, given->center_dt, &known[0].constants) &&
                       look_around(given, setup, first_center, &known[0])))
        return false;
    for (int64_t i = 0; i < setup->bunch_count; i++) {
        const kd_bunch *bunch = &setup->bunches[i];
        known_match own;
        if (bunch->turn != turn)
            continue;
        if (!look_around(given, setup, first_center + bunch->place, &own))
            return false;
        const known_match *like = known,
                          *end = known + (count < KEPT_MATCHES ? count : KEPT_MATCHES);
        while (like < end && !is_alike(like, &own))
            like++;
        if (like == end) {
            if (!match(given, setup, first_center + bunch->place, &own.constants))
                return false;
            own.constants.center_dt -= bunch->place;
            known[count % KEPT_MATCHES] = own;
            like = &known[count++ % KEPT_MATCHES];
        }
        given->of_bunch[i] = like->constants;
    }
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    gaussian *given = self;
    kd_bucket bucket = {.center = given->center_dt};
    if (isnan(given->center_dt))
        (void)setup->find_bucket(setup, NAN, given->sigma_dt, &bucket);
    if (!(given->of_bunch = setup->allocate(setup, setup->bunch_count, sizeof(kd_constants))))
        return false;
    for (int64_t turn = -1; (turn = next_injection(setup, turn)) >= 0;)
        if (!setup->visit_turn(setup, turn) || !match_turn(given, setup, turn, bucket.center))
            return false;
    return setup->add_map(setup, "draw");
}

static void draw_bunch(const void *self, const kd_bunch *bunch, int64_t index, void *constants)
{
    kd_constants *c = constants;
    *c = ((const gaussian *)self)->of_bunch[index];
    c->delay = bunch->dt;
    c->center_dE += bunch->dE;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "gaussian",
    .version = "1.0",
    .help = "Bunches that are Gaussian in dt and dE",
    .parameters = parameters,
    .example = "{\"sigma_dt\": 4e-10}",
    .self_size = sizeof(gaussian),
    .create = create,
    .draw = draw_bunch,
};
