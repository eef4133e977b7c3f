#include "kernel.h"

#include "../gaussian.h"

/* A bunch that is Gaussian in dt and dE, as in kd_constants. */
typedef struct {
    double center_dt, center_dE, tilt, spread;
} blob;

typedef struct {
    bell asked;
    double center_dE;
    blob *blobs; /* of each bunch, unless they fill their buckets */
    bool warned;
} gaussian;

static const kd_parameter parameters[] = {
    GAUSSIAN_SIZES(NULL),
    {KD_PARAMETER(matched, center_dt, KD_NUMBER), .unit = "s",
     .absent = "where it is at rest in the first bucket", .help = "centre of the first bunch"},
    {KD_PARAMETER(gaussian, center_dE, KD_NUMBER), .unit = "eV", .absent = "where it is at rest",
     .help = "centre in energy"},
    {KD_PARAMETER(matched, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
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
static bool match(gaussian *given, kd_setup *setup, double near, blob *c)
{
    kd_bucket bucket = {0};
    const sized *sizes = &given->asked.bunch.family;
    const double sigma = sizes->sigma_dt;
    const bool found = setup->find_bucket(setup, near, sigma, &bucket);
    const ellipse core = found
                             ? find_ellipse(setup, bucket.center, sigma, bucket.advance, mean_slope)
                             : (ellipse){0};
    const bool fixed = core.stable && bucket.holds_ramp;
    *c = (blob){.center_dt = fixed ? core.center_dt : bucket.center,
                .center_dE = fixed ? core.center_dE : 0,
                .tilt = sigma * core.tilt,
                .spread = sigma * core.spread};
    if (!isnan(sizes->sigma_dE)) {
        c->tilt = 0;
        c->spread = sizes->sigma_dE;
    } else if (!core.stable) {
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
    if (!isnan(sizes->beam.center_dt) || (!found && !isnan(near)))
        c->center_dt = near;
    if (!isnan(given->center_dE))
        c->center_dE = given->center_dE;
    return true;
}

/* Bunches that meet the same RF are copies of one. */
static bool place_blobs(gaussian *given, kd_setup *setup)
{
    matched *beam = &given->asked.bunch.family.beam;
    kd_bucket first = {.center = beam->center_dt};
    if (isnan(beam->center_dt))
        (void)setup->find_bucket(setup, NAN, given->asked.bunch.family.sigma_dt, &first);
    if (!(given->blobs = setup->allocate(setup, setup->bunch_count, sizeof(blob))))
        return false;
    for (int64_t turn = -1; (turn = next_injection(setup, turn)) >= 0;) {
        if (!visit_bunches(beam, setup, turn, first.center))
            return false;
        for (int64_t i = 0; i < setup->bunch_count; i++) {
            const double place = setup->bunches[i].place;
            if (setup->bunches[i].turn != turn)
                continue;
            if (beam->like[i] != i) {
                given->blobs[i] = given->blobs[beam->like[i]];
                continue;
            }
            if (!match(given, setup,
                       turn == 0 && place == 0 ? beam->center_dt : first.center + place,
                       &given->blobs[i]))
                return false;
            given->blobs[i].center_dt -= place;
        }
    }
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    gaussian *given = self;
    const matched *beam = self;
    if (!fill_unless_short(&given->asked, setup, true))
        return false;
    if (beam->shapes)
        return setup->add_buffer(setup, "points", beam->well.cells + 1) &&
               setup->add_map(setup, "fill_well");
    return place_blobs(given, setup) && setup->add_buffer(setup, "points", 0) &&
           setup->add_map(setup, "draw");
}

static void draw_bunch(const void *self, const kd_bunch *bunch, int64_t index, void *constants)
{
    const gaussian *given = self;
    const matched *beam = self;
    kd_constants *c = constants;
    c->seed = (uint32_t)beam->seed;
    if (beam->shapes) {
        const kd_pair center = center_of(beam, index);
        const double dt = isnan(beam->center_dt) ? 0 : beam->center_dt - center.first;
        const double dE =
            isnan(given->center_dE) ? beam->keeping_up[index] : given->center_dE - center.second;
        c->outline = outline_of(beam, index, bunch->dt + dt, bunch->dE + dE, c->points);
        return;
    }
    const blob *own = &given->blobs[index];
    c->center_dt = own->center_dt;
    c->sigma_dt = given->asked.bunch.family.sigma_dt;
    c->delay = bunch->dt;
    c->center_dE =
        own->center_dE + bunch->dE + (isnan(given->center_dE) ? beam->keeping_up[index] : 0);
    c->tilt = own->tilt;
    c->spread = own->spread;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "gaussian",
    .version = "1.1",
    .help =
        "Gaussian bunches, matched to the bucket and the induced voltage unless sigma_dE is given",
    .parameters = parameters,
    .example = "{\"sigma_dt\": 4e-10}",
    .self_size = sizeof(gaussian),
    .create = create,
    .draw = draw_bunch,
    .extension = gaussian_extension,
};
