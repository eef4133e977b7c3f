#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double slope, center, flaw;
} settings;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(settings, slope, KD_PROGRAM), .unit = "eV/s", .help = "of the kick"},
    {KD_PARAMETER(settings, center, KD_NUMBER), .unit = "s", .fallback = "0", .help = "of no kick"},
    {KD_PARAMETER(settings, flaw, KD_NUMBER), .unit = "eV", .fallback = "0",
     .help = "by which the inverse is wrong"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    return setup->add_map(setup, "kick") && setup->add_inverse(setup, "undo");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const settings *given = self;
    (void)reference, (void)state;
    *(kd_constants *)constants =
        (kd_constants){(kd_real)given->slope, (kd_real)given->center, (kd_real)given->flaw};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "slope",
    .version = "0.1",
    .help = "A third party's element that can be undone",
    .parameters = parameters,
    .example = "{\"slope\": -1e14, \"center\": 2.5e-9}",
    .self_size = sizeof(settings),
    .create = create,
    .turn = turn,
};
