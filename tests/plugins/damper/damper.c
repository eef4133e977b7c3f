#include "kernel.h"

#include <kickdrift/plugin.h>
#include <string.h>

typedef struct {
    double middle, gain;
    int64_t every;
} damper;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(damper, middle, KD_NUMBER), .unit = "s", .help = "between the halves"},
    {KD_PARAMETER(damper, gain, KD_NUMBER), .help = "share of the mean taken off"},
    {KD_PARAMETER(damper, every, KD_INTEGER), .fallback = "1",
     .help = "turns between measurements"},
    {0}};

static const kd_field fields[] = {{"early", "eV", 0}, {"late", "eV", 0}, {0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    (void)self, (void)constants;
    memcpy(values, contents, 2 * sizeof *values);
}

static bool create(void *self, kd_setup *setup)
{
    const int64_t every = ((const damper *)self)->every;
    const kd_buffer *kicks = setup->add_buffer(setup, "kicks", 2);
    return setup->add_deposit(setup, "gather", "sums", 2, every, NULL) &&
           setup->add_solve(setup, "average", 2, every) &&
           setup->add_record(setup, kicks, 3, fields, convert) && setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    kd_constants *c = constants;
    (void)reference, (void)state;
    c->middle = ((const damper *)self)->middle;
    c->gain = ((const damper *)self)->gain;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "damper",
    .version = "0.1",
    .help = "Damps the mean energy of each half of the beam",
    .parameters = parameters,
    .self_size = sizeof(damper),
    .create = create,
    .turn = turn,
};
