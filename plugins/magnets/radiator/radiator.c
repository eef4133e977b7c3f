/* Magnets borrow its maps. As an element it stands for a field whose deflections cancel. */
#include "kernel.h"

#include "../../common/subjects.h"
#include "../radiating.h"

typedef struct {
    double k0, ks, radiating_length;
    radiating radiation;
} radiator;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(radiator, k0, KD_NUMBER), .unit = "1/m", .help = "strength of the field"},
    {KD_PARAMETER(radiator, ks, KD_NUMBER), .unit = "1/m", .fallback = "0",
     .help = "that of a solenoid round it"},
    {KD_PARAMETER(radiator, radiating_length, KD_NUMBER), .unit = "m", .range = KD_AT_LEAST(0),
     .help = "of the field; it adds nothing to the circumference"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    radiator *own = self;
    const kd_radiation *ring = own->radiation.ring = kd_radiation_of(setup);
    return setup->add_buffer(setup, "higher", 0) &&
           setup->add_map(setup, ring && ring->quantum && !setup->noiseless ? "quantum" : "mean");
}

static emission emission_of(const radiator *own, const kd_reference *reference)
{
    emission made = emission_at(&own->radiation, reference);
    made.field[0][0] = (kd_real)own->k0;
    made.along = (kd_real)own->ks;
    made.length = (kd_real)own->radiating_length;
    return made;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)state;
    *(kd_constants *)constants = emission_of(self, reference);
}

static double energy_loss(const void *self, const kd_reference *reference)
{
    const radiator *own = self;
    return loss_on_axis(reference, own->k0 * own->k0 * own->radiating_length,
                        taper_of(&own->radiation, reference));
}

static void effect(const void *constants, const double at[6], double mean[6], double rms[6])
{
    const kd_constants *c = constants;
    const kd_particle p = {.dE = (kd_real)at[5],
                           .x = (kd_real)at[0],
                           .px = (kd_real)at[1],
                           .y = (kd_real)at[2],
                           .py = (kd_real)at[3]};
    const photons emitted = photons_of(&p, c, c->weight != 0);
    const double direction[6] = {
        0, -emitted.recoil * emitted.px, 0, -emitted.recoil * emitted.py, 0, -1};
    for (int axis = 0; axis < 6; axis++) {
        mean[axis] = emitted.mean * direction[axis];
        rms[axis] = c->length > 0 ? emitted.rms * direction[axis] : 0;
    }
}

static const void *extension(const char *name)
{
    static const kd_ext_emission emits = {effect, NULL};
    return strcmp(name, KD_EXT_EMISSION) == 0 ? &emits : steady_about_magnets(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "radiator",
    .version = "1.0",
    .help = "The radiation of a field that does not deflect, such as a wiggler's; quantum if the "
            "ring's is",
    .parameters = parameters,
    .example = "{\"k0\": 0.2, \"radiating_length\": 2}",
    .self_size = sizeof(radiator),
    .create = create,
    .turn = turn,
    .energy_loss = energy_loss,
    .extension = extension,
};
