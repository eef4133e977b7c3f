#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/ext/radiation.h>
#include <kickdrift/plugin.h>
#include <math.h>

enum { STEP_BITS = 20 };

typedef struct {
    double bending_radius;
    kd_numbers radiation_integrals;
    bool quantum_excitation;
    int64_t steps;
    double length;
    int64_t seed;

    double i2, i3;    /* 1/m, 1/m^2 */
    double partition; /* J = 2 + I4/I2 */
    bool whole_ring;  /* for want of a length */
} radiation;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(radiation, bending_radius, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "give radiation_integrals", .help = "of a ring whose dipoles are all alike"},
    {KD_PARAMETER(radiation, radiation_integrals, KD_NUMBERS), .absent = "give bending_radius",
     .help = "I1 to I5 of the whole ring, in m, 1/m, 1/m^2, 1/m and 1/m"},
    {KD_PARAMETER(radiation, quantum_excitation, KD_BOOLEAN), .fallback = "true",
     .help = "adds the random kicks that keep up the energy spread"},
    {KD_PARAMETER(radiation, steps, KD_INTEGER), .range = KD_BETWEEN(1, 1e6), .fallback = "1",
     .help = "equal parts in which the energy is radiated; more cost no time"},
    {KD_PARAMETER(radiation, length, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "the circumference", .help = "of the part of the ring that it stands for"},
    {KD_PARAMETER(radiation, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
     .help = "of the random numbers"},
    {0}};

/* eV in one step: U = C_gamma E^4 I2/(2 pi) for a whole turn, C_gamma = q^2 e/(3 eps0 m^4). */
static double step_loss(const radiation *arc, const kd_reference *reference)
{
    const double gamma2 = reference->gamma * reference->gamma;
    const double in_a_turn = reference->charge * reference->charge * KD_ELEMENTARY_CHARGE * gamma2 *
                             gamma2 * arc->i2 / (6 * KD_PI * KD_VACUUM_PERMITTIVITY);
    return in_a_turn * arc->length / reference->circumference / (double)arc->steps;
}

static double step_damping(const radiation *arc, const kd_reference *reference)
{
    return arc->partition * step_loss(arc, reference) / reference->energy;
}

/* eV: sigma_E = E gamma sqrt(C_q I3/(J I2)), C_q = 55 hbar c/(32 sqrt(3) m). */
static double natural_spread(const radiation *arc, const kd_reference *reference)
{
    const double quantum = 55 * KD_REDUCED_PLANCK * KD_SPEED_OF_LIGHT /
                           (32 * sqrt(3) * reference->mass * KD_ELEMENTARY_CHARGE);
    return reference->energy * reference->gamma *
           sqrt(quantum * arc->i3 / (arc->partition * arc->i2));
}

/* The sum of (1 - x)^k over k < steps, by doubling, so that a tiny x loses no digits. */
static double sum_over_steps(const radiation *arc, double x)
{
    double sum = 0;
    for (int bit = STEP_BITS - 1; bit >= 0; bit--) {
        sum *= 2 - x * sum;
        if ((arc->steps >> bit) & 1)
            sum += 1 - x * sum;
    }
    return sum;
}

static double energy_loss(const void *self, const kd_reference *reference)
{
    return step_loss(self, reference) * sum_over_steps(self, step_damping(self, reference));
}

static bool take_radius(radiation *arc, kd_setup *setup)
{
    const double radius = arc->bending_radius, circumference = setup->reference->circumference;
    if (2 * KD_PI * radius > 1.001 * circumference)
        setup->warn(setup, "bending_radius",
                    "dipoles of %g m radius do not fit in a ring of %g m; check both", radius,
                    circumference);
    if (isnan(setup->reference->first_compaction))
        return setup->fail(setup, "bending_radius",
                           "it needs the ring's \"momentum_compaction\", which `kickdrift optics` "
                           "prints; add that, or give \"radiation_integrals\"");
    arc->i2 = 2 * KD_PI / radius;
    arc->i3 = arc->i2 / radius;
    arc->partition = 2 + setup->reference->first_compaction * circumference / (2 * KD_PI * radius);
    return true;
}

static bool take_integrals(radiation *arc, kd_setup *setup)
{
    const double *integrals = arc->radiation_integrals.values;
    if (arc->radiation_integrals.count != 5)
        return setup->fail(setup, "radiation_integrals",
                           "it has %lld numbers; give all five, I1 to I5",
                           (long long)arc->radiation_integrals.count);
    if (!(integrals[1] > 0 && integrals[2] > 0))
        return setup->fail(setup, "radiation_integrals",
                           "I2 is %g and I3 is %g, but both must be above 0; check their order",
                           integrals[1], integrals[2]);
    arc->i2 = integrals[1];
    arc->i3 = integrals[2];
    arc->partition = 2 + integrals[3] / integrals[1];
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    radiation *arc = self;
    const kd_reference *reference = setup->reference;
    const bool by_radius = !isnan(arc->bending_radius);
    const char *key = by_radius ? "bending_radius" : "radiation_integrals";
    if (by_radius == (arc->radiation_integrals.count > 0))
        return setup->fail(setup, NULL,
                           "give exactly one of \"bending_radius\" and \"radiation_integrals\"");
    if (kd_radiation_of(setup))
        return setup->fail(setup, NULL,
                           "the ring's \"radiation\" is on too, so the loss would count twice; "
                           "remove one of them");
    arc->whole_ring = isnan(arc->length);
    if (arc->whole_ring)
        arc->length = reference->circumference;
    if (arc->length > 1.001 * reference->circumference)
        setup->warn(setup, "length", "%g m is more than the whole ring of %g m", arc->length,
                    reference->circumference);
    if (!(by_radius ? take_radius(arc, setup) : take_integrals(arc, setup)))
        return false;
    if (!(arc->partition > 0))
        return setup->fail(setup, key,
                           "the partition number 2 + I4/I2 is %g, so energy oscillations would "
                           "grow; check %s",
                           arc->partition, by_radius ? "the momentum compaction" : "I2 and I4");
    const double loss = step_loss(arc, reference) * (double)arc->steps;
    if (!(loss * fmax(1, arc->partition) < reference->energy))
        return setup->fail(setup, key,
                           "a particle of %g eV would radiate %g eV here, too much for a linear "
                           "model; check the units, or split the ring with \"length\"",
                           reference->energy, loss);
    return setup->add_map(setup, arc->quantum_excitation && !setup->noiseless ? "damp_and_excite"
                                                                              : "damp");
}

static void review(const void *self, kd_review *ahead)
{
    if (((const radiation *)self)->whole_ring && ahead->namesakes > 0)
        ahead->warn(ahead, "length",
                    "missing, so it radiates for the whole ring, beside %lld more such elements; "
                    "give it that of its arc, or the circumference if that is meant",
                    (long long)ahead->namesakes);
}

/* The steps are affine and their kicks Gaussian, so they make one such step. */
static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const radiation *arc = self;
    kd_constants *c = constants;
    const double damping = step_damping(arc, reference);
    (void)state;
    c->damping = (kd_real)(damping * sum_over_steps(arc, damping));
    c->loss = (kd_real)energy_loss(arc, reference);
    c->excitation = (kd_real)(natural_spread(arc, reference) *
                              sqrt(2 * damping * sum_over_steps(arc, damping * (2 - damping))));
    c->seed = (uint32_t)arc->seed;
}

static void effect(const void *constants, const double at[6], double mean[6], double rms[6])
{
    const kd_constants *c = constants;
    mean[5] = -(c->damping * at[5] + c->loss);
    rms[5] = c->excitation;
}

static bool heats(const void *self)
{
    return ((const radiation *)self)->quantum_excitation;
}

static const void *extension(const char *name)
{
    static const kd_ext_emission emits = {effect, heats};
    return strcmp(name, KD_EXT_EMISSION) == 0 ? &emits : steady_about_rf(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "synchrotron_radiation",
    .version = "1.0",
    .help = "The energy loss, damping and quantum excitation of the dipoles",
    .parameters = parameters,
    .example = "{\"bending_radius\": 0.1}",
    .self_size = sizeof(radiation),
    .create = create,
    .turn = turn,
    .review = review,
    .energy_loss = energy_loss,
    .extension = extension,
};
