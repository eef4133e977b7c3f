#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double slope, center;
} settings;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(settings, slope, KD_PROGRAM), .unit = "V/s", .help = "of the voltage"},
    {KD_PARAMETER(settings, center, KD_NUMBER), .unit = "s", .fallback = "0",
     .help = "dt at which the voltage is 0"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    return setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const settings *given = self;
    kd_constants *c = constants;
    (void)state;
    c->strength = (kd_real)(reference->charge * given->slope);
    c->center = (kd_real)given->center;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "my_plugin",
    .version = "0.1",
    .help = "A voltage that is linear in dt",
    .parameters = parameters,
    .example = "{\"slope\": -1e15, \"center\": 2.5e-9}",
    .self_size = sizeof(settings),
    .create = create,
    .turn = turn,
    .symplectic = true,
};
