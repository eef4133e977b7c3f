#include "kernel.h"

#include "../../common/absent.h"
#include "../../common/profile.h"
#include "../../common/subjects.h"

#include <kickdrift/ext/inspection.h>
#include <kickdrift/ext/scattering.h>
#include <math.h>

typedef struct {
    const char *profile;
    double coulomb_logarithm;
    int64_t seed;

    const kd_ring_optics *optics; /* NULL while they are being found */
    const kd_buffer *windows;     /* or NULL */
    const kd_buffer *bunches;
    medium means;
    int32_t bunch_count, bins, part_count;
    double time_unit;
} scattering;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(scattering, profile, KD_TEXT), .absent = "the whole beam is one bunch, or coasts",
     .help = "name of a profile, each of whose windows holds a bunch"},
    {KD_PARAMETER(scattering, coulomb_logarithm, KD_NUMBER), .range = KD_ABOVE(0),
     .absent = "it follows the beam, as MAD-X defines it",
     .help = "the rates are proportional to it"},
    {KD_PARAMETER(scattering, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX),
     .fallback = "1", .help = "of the random numbers"},
    {0}};

/* What x, px, y, py and delta add to a normalised coordinate: the position of a mode in an even
 * row, and its momentum in an odd one. It is the symplectic product with the mode's other column.
 */
static void find_gradient(const kd_local_optics *optics, int row, double gradient[5])
{
    const double sign = row % 2 ? 1 : -1;
    gradient[4] = 0;
    for (int axis = 0; axis < 4; axis++) {
        gradient[axis] = (axis % 2 ? sign : -sign) * optics->modes[axis ^ 1][row ^ 1];
        gradient[4] -= gradient[axis] * optics->dispersion[axis];
    }
}

static place place_of(const kd_optics_sample *sample)
{
    place made = {.share = sample->share};
    for (int row = 0; row < 4; row++) {
        double gradient[5];
        find_gradient(&sample->optics, row, gradient);
        memcpy(made.gradients[row], (double[]){gradient[1], gradient[3], gradient[4]},
               sizeof made.gradients[row]);
    }
    return made;
}

static medium take_means(const scattering *own, const kd_ring_optics *optics)
{
    medium ring = {.given_logarithm = own ? fmax(own->coulomb_logarithm, 0) : 0};
    for (int64_t i = 0; i < optics->count; i++) {
        const double share = optics->samples[i].share;
        const kd_local_optics *at = &optics->samples[i].optics;
        for (int k = 0; k < 4; k++)
            ring.beta[k / 2] +=
                share * (at->modes[0][k] * at->modes[0][k] + at->modes[2][k] * at->modes[2][k]);
        ring.dispersion += share * sqrt(at->dispersion[0] * at->dispersion[0] +
                                        at->dispersion[2] * at->dispersion[2]);
    }
    return ring;
}

static medium with_reference(medium ring, const kd_reference *at)
{
    ring.gamma = at->gamma;
    ring.mass = at->mass;
    ring.momentum = at->beta * at->gamma;
    ring.coupling =
        at->charge * at->charge * KD_ELEMENTARY_CHARGE / (4 * KD_PI * KD_VACUUM_PERMITTIVITY);
    ring.hbar_c = KD_REDUCED_PLANCK * KD_SPEED_OF_LIGHT / KD_ELEMENTARY_CHARGE;
    const double radius = ring.coupling / at->mass;
    ring.strength = radius * radius * KD_SPEED_OF_LIGHT /
                    (6 * sqrt(KD_PI) * ring.momentum * ring.momentum * ring.momentum * at->gamma);
    return ring;
}

/* 1/m: the mean line density in a Gaussian of one particle, which may reach round the ring. */
static double mean_density(double length, double circumference)
{
    if (length > circumference)
        return 1 / circumference;
    double overlaps = 1;
    for (int turns = 1; turns <= 10; turns++) {
        const double apart = turns * circumference / (2 * length);
        overlaps += apart < 10 ? 2 * kd_exp_double(-apart * apart) : 0;
    }
    return overlaps / (2 * sqrt(KD_PI) * length);
}

static kd_scattering find_rates(const void *self, const kd_reference *at,
                                const kd_ring_optics *optics, const kd_bunch_sizes *sizes,
                                double particles)
{
    const medium ring = with_reference(take_means(self, optics), at);
    const double delta = sizes->sigma_dE / (at->beta * at->momentum);
    const double spreads[MODES] = {sizes->emittances[0] / ring.momentum,
                                   sizes->emittances[1] / ring.momentum, delta * delta};
    kd_scattering found = {{NAN, NAN, NAN}, NAN};
    if (!(spreads[0] > 0 && spreads[1] > 0 && spreads[2] > 0 && sizes->sigma_dt > 0))
        return found;
    const double density =
        particles * mean_density(sizes->sigma_dt * at->beta * KD_SPEED_OF_LIGHT, at->circumference);
    rates sum = {0};
    for (int64_t i = 0; i < optics->count; i++) {
        const place here = place_of(&optics->samples[i]);
        add_place(&here, spreads, at->gamma, &sum);
    }
    found.logarithm = logarithm_of(&ring, spreads, density);
    for (int k = 0; k < MODES; k++)
        found.rates[k] = density * scale_of(&ring, spreads, found.logarithm) *
                         (sum.diffusion[k] - sum.friction[k]);
    return found;
}

/* Without a profile, one window holds every dt. */
static bool find_bunches(scattering *own, kd_setup *setup)
{
    if (own->profile && !(own->windows = use_bunch_profile(setup, own->profile)))
        return false;
    own->bunch_count = own->windows ? (int32_t)window_count(own->windows) : 1;
    own->bins = own->bunch_count > 1 ? 128 : 2048;
    if (setup->bunch_count > 1 && own->bunch_count == 1)
        return setup->fail(setup, "profile",
                           "the beam has %lld bunches, and each scatters by itself; name a "
                           "profile that has a window on each",
                           (long long)setup->bunch_count);
    return add_slots(setup, own->windows ? own->windows : &(kd_buffer){0});
}

static bool add_places(const scattering *own, kd_setup *setup)
{
    kd_buffer *table = setup->add_buffer(setup, "places", own->optics->count);
    if (!table)
        return false;
    table->constant = true;
    for (int64_t i = 0; i < table->length; i++)
        ((place *)table->initial)[i] = place_of(&own->optics->samples[i]);
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    enum { MOST_PARTS = 128 };
    scattering *own = self;
    if (setup->noiseless)
        return add_empty_buffers(setup,
                                 KD_WORDS("slots", "places", "sums", "bunches", "crowds", "parts"));
    const kd_ext_optics *host = setup->extension(setup, KD_EXT_OPTICS);
    if (!(own->optics = host->find(setup)))
        return false;
    if (own->optics->namesakes > 0)
        return setup->fail(setup, NULL,
                           "it stands for a whole turn, and the lattice has %lld; keep one",
                           (long long)own->optics->namesakes + 1);
    own->means = take_means(own, own->optics);
    if (own->means.dispersion == 0 && fabs(setup->reference->compaction[0]) > 0)
        setup->warn(setup, NULL,
                    "the optics have no dispersion, so the horizontal growth is too slow; give the "
                    "transverse_map the ring's mean, about %.3g m",
                    setup->reference->compaction[0] * setup->reference->circumference /
                        (2 * KD_PI));
    own->part_count = (int32_t)(own->optics->count < MOST_PARTS ? own->optics->count : MOST_PARTS);
    own->time_unit = ldexp(128, ilogb(setup->reference->period));
    if (!find_bunches(own, setup))
        return false;
    const int64_t bunches = own->bunch_count, parts = bunches * own->part_count;
    return add_places(own, setup) &&
           (own->bunches = setup->add_buffer(setup, "bunches", bunches * FIELDS)) &&
           setup->add_buffer(setup, "parts", parts) &&
           setup->add_deposit(setup, "measure", "sums", 2 * bunches, 1,
                              "outside the profile's windows, and do not scatter") &&
           setup->add_solve(setup, "describe", bunches, 1) &&
           setup->add_deposit(setup, "locate", "crowds", bunches * own->bins, 1, NULL) &&
           setup->add_solve(setup, "integrate", parts, 1) &&
           setup->add_solve(setup, "decide", bunches, 1) && setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const scattering *own = self;
    kd_constants *c = constants;
    (void)state;
    if (!own->optics)
        return;
    const kd_local_optics *here = &own->optics->here;
    c->layout =
        own->windows ? lay_out_windows(own->windows, reference) : (window_layout){.buckets = 1};
    c->end = own->windows ? (double)window_bins(own->windows) : 1;
    c->bunch_count = own->bunch_count;
    c->bins = own->bins;
    c->place_count = (int32_t)own->optics->count;
    c->part_count = own->part_count;
    c->seed = (uint32_t)own->seed;
    for (int k = 0; k < 4; k++) {
        find_gradient(here, k, c->normalise[k]);
        c->orbit[k] = own->optics->orbit[k];
        /* The rates hold the heating through the dispersion, so a step of delta adds none. */
        memcpy(c->moves[k], (double[]){here->modes[k][1], here->modes[k][3], here->dispersion[k]},
               sizeof c->moves[k]);
    }
    c->energy = reference->beta * reference->momentum;
    c->per_energy = 1 / c->energy;
    c->per_time = 1 / own->time_unit;
    c->period = reference->period;
    c->per_period = 1 / reference->period;
    c->per_speed = 1 / (reference->beta * KD_SPEED_OF_LIGHT);
    c->weight = reference->weight;
    c->ring = with_reference(own->means, reference);
}

static const kd_buffer *inspected(const void *self)
{
    return ((const scattering *)self)->bunches;
}

static void inspect(const void *self, const void *contents, kd_review *review)
{
    const scattering *own = self;
    const double *bunch = contents;
    double least = 0, most = 0, bin = 0;
    for (int32_t i = 0; i < own->bunch_count; i++, bunch += FIELDS) {
        least = fmin(least, bunch[FASTEST]);
        most = fmax(most, bunch[FASTEST]);
        bin = fmax(bin, bunch[PER_BIN] > 0 ? 1 / bunch[PER_BIN] : 0);
    }
    if (least < 0)
        review->warn(review, NULL,
                     "a bunch has no size in one of its planes, so it has no rates and does not "
                     "scatter; give it emittances, a length and an energy spread");
    else if (most > 0.1)
        review->warn(review, NULL,
                     "scattering changes a bunch by %.3g of its emittance in a turn, which is too "
                     "fast for one kick; lower the intensity, or start with a larger beam",
                     most / 2);
    else if (own->optics->rf_period > 0 && bin > own->optics->rf_period / 32)
        review->warn(review, "profile",
                     "the beam spreads over so many RF buckets that its bunches are not resolved, "
                     "and the rates are too slow; name a profile that has a window on each");
}

static const void *extension(const char *name)
{
    static const kd_ext_inspection inspection = {inspected, inspect};
    static const kd_ext_scattering theory = {find_rates};
    if (strcmp(name, KD_EXT_SCATTERING) == 0)
        return &theory;
    return strcmp(name, KD_EXT_INSPECTION) == 0 ? &inspection : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "intrabeam_scattering",
    .version = "1.0",
    .help = "The scattering of a whole turn within each bunch, from the ring's optics and the "
            "measured beam",
    .parameters = parameters,
    .self_size = sizeof(scattering),
    .create = create,
    .turn = turn,
    .takes_windows = true,
    .extension = extension,
};
