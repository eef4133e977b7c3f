#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double sigma_dt, sigma_dE, center_dt, center_dE;
    int64_t seed;
    kd_constants constants;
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

/* One coordinate after a turn, as a linear function of (dt - centre) and dE before it. */
typedef struct {
    double per_dt, per_dE, offset;
} linear;

static void add_scaled(linear *sum, double factor, linear term)
{
    sum->per_dt += factor * term.per_dt;
    sum->per_dE += factor * term.per_dE;
    sum->offset += factor * term.offset;
}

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

/* Puts the bunch on the fixed point and the invariant ellipse of the one-turn matrix, in the frame
 * of a bucket that moves by `advance` a turn. */
static bool match(kd_constants *c, kd_setup *setup, double advance)
{
    linear dt = {1, 0, 0}, dE = {0, 1, 0};
    for (int64_t element = 0; element < setup->element_count; element++) {
        const kd_effect effect = setup->effect(setup, element, c->center_dt);
        add_scaled(&dE, mean_slope(setup, element, c->center_dt, c->sigma_dt), dt);
        dE.offset += effect.energy_gain;
        add_scaled(&dt, effect.slip, dE);
    }
    dt.offset -= advance;
    const double a = dt.per_dt - 1, d = dE.per_dE - 1;
    const double sine2 = -dt.per_dE * dE.per_dt - (a - d) * (a - d) / 4;
    if (!(sine2 > 0))
        return false;
    const double determinant = a * d - dt.per_dE * dE.per_dt;
    c->center_dt += (dt.per_dE * dE.offset - d * dt.offset) / determinant;
    c->center_dE = (dE.per_dt * dt.offset - a * dE.offset) / determinant;
    c->tilt = -c->sigma_dt * (a - d) / (2 * dt.per_dE);
    c->spread = c->sigma_dt * sqrt(sine2) / fabs(dt.per_dE);
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    gaussian *bunch = self;
    kd_constants *c = &bunch->constants;
    kd_bucket bucket = {0};
    const bool found = setup->find_bucket(setup, bunch->center_dt, bunch->sigma_dt, &bucket);
    c->sigma_dt = bunch->sigma_dt;
    c->center_dt = bucket.center;
    const bool matched = found && match(c, setup, bucket.advance);
    if (!bucket.holds_ramp) { /* so there is no fixed point */
        c->center_dt = bucket.center;
        c->center_dE = 0;
    }
    if (!isnan(bunch->sigma_dE)) {
        c->tilt = 0;
        c->spread = bunch->sigma_dE;
    } else if (!matched) {
        return setup->fail(
            setup, NULL,
            "no stable bucket to match a bunch of %g s to in turn 0; check the momentum (in eV/c), "
            "the RF voltage and \"sigma_dt\", or give \"sigma_dE\"",
            bunch->sigma_dt);
    }
    if (found && bunch->sigma_dt > bucket.rf_period / 5)
        setup->warn(setup, "sigma_dt", "%g s is too long for a bucket of %g s, and will spill over",
                    bunch->sigma_dt, bucket.rf_period);
    if (!isnan(bunch->center_dt))
        c->center_dt = bunch->center_dt;
    if (!isnan(bunch->center_dE))
        c->center_dE = bunch->center_dE;
    c->seed = (uint32_t)bunch->seed;
    return setup->add_map(setup, "draw");
}

static void draw_bunch(const void *self, const kd_bunch *bunch, int64_t index, void *constants)
{
    kd_constants *c = constants;
    (void)index;
    *c = ((const gaussian *)self)->constants;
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
