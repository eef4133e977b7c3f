#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double gain, rms, limit;
} veteran;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(veteran, gain, KD_PROGRAM), .fallback = "0.01", .help = "share of the mean"},
    {KD_PARAMETER(veteran, rms, KD_NUMBER), .unit = "eV", .fallback = "1e3",
     .help = "the noise grows by this in each turn"},
    {KD_PARAMETER(veteran, limit, KD_NUMBER), .unit = "eV", .fallback = "1e30",
     .help = "a particle that arrives beyond it is lost"},
    {0}};

static const kd_field fields[] = {{"mean", "eV", 0}, {0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    (void)self, (void)constants;
    values[0] = *(const double *)contents;
}

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    const kd_buffer *memory = setup->add_buffer(setup, "memory", 1);
    return setup->add_deposit(setup, "gather", "sums", 1, 1, NULL) &&
           setup->add_solve(setup, "average", 1, 1) &&
           setup->add_record(setup, memory, 5, fields, convert) && setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const veteran *element = self;
    kd_constants *c = constants;
    (void)reference;
    c->rms = *(double *)state += element->rms;
    c->gain = element->gain;
    c->limit = element->limit;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "veteran",
    .version = "1.0",
    .help = "Stands for the plugins that were built against version 1",
    .parameters = parameters,
    .self_size = sizeof(veteran),
    .state_size = sizeof(double),
    .create = create,
    .turn = turn,
};
