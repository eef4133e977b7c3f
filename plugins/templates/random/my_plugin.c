#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double rate, rms;
    int64_t seed;
} settings;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(settings, rate, KD_PROGRAM), .unit = "1/s", .range = KD_AT_LEAST(0),
     .help = "of a particle's collisions"},
    {KD_PARAMETER(settings, rms, KD_NUMBER), .unit = "eV", .help = "of the kick in one"},
    {KD_PARAMETER(settings, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
     .help = "of the random numbers"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    if (((const settings *)self)->rate * setup->reference->period > 0.1)
        setup->warn(setup, "rate", "at most one collision a turn is modelled; lower it");
    return setup->add_map(setup, "scatter");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const settings *given = self;
    kd_constants *c = constants;
    (void)state;
    c->chance = given->rate * reference->period;
    c->rms = given->rms;
    c->seed = (uint32_t)given->seed;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "my_plugin",
    .version = "0.1",
    .help = "Random energy kicks from collisions, which each particle counts",
    .parameters = parameters,
    .example = "{\"rate\": 2000, \"rms\": 1e6}",
    .self_size = sizeof(settings),
    .create = create,
    .turn = turn,
};
