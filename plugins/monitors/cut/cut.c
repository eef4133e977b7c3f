#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double min_dt, max_dt, min_dE, max_dE;
} cut;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(cut, min_dt, KD_PROGRAM), .unit = "s", .absent = "no limit",
     .help = "loses earlier particles"},
    {KD_PARAMETER(cut, max_dt, KD_PROGRAM), .unit = "s", .absent = "no limit",
     .help = "loses later particles"},
    {KD_PARAMETER(cut, min_dE, KD_PROGRAM), .unit = "eV", .absent = "no limit",
     .help = "loses particles of lower dE"},
    {KD_PARAMETER(cut, max_dE, KD_PROGRAM), .unit = "eV", .absent = "no limit",
     .help = "loses particles of higher dE"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    const cut *limits = self;
    if (isnan(limits->min_dt) && isnan(limits->max_dt) && isnan(limits->min_dE) &&
        isnan(limits->max_dE))
        return setup->fail(setup, NULL, "it has no limit; give min_dt, max_dt, min_dE or max_dE");
    if (limits->max_dt <= limits->min_dt)
        return setup->fail(setup, "max_dt", "%g is not above \"min_dt\" (%g)", limits->max_dt,
                           limits->min_dt);
    if (limits->max_dE <= limits->min_dE)
        return setup->fail(setup, "max_dE", "%g is not above \"min_dE\" (%g)", limits->max_dE,
                           limits->min_dE);
    return setup->add_map(setup, "within") && setup->add_inverse(setup, "within");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const cut *limits = self;
    (void)reference, (void)state;
    *(kd_constants *)constants = (kd_constants){(kd_real)limits->min_dt, (kd_real)limits->max_dt,
                                                (kd_real)limits->min_dE, (kd_real)limits->max_dE};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "cut",
    .version = "1.0",
    .help = "Loses the particles beyond limits of dt or dE",
    .parameters = parameters,
    .example = "{\"min_dt\": 1.8e-9, \"max_dt\": 3.4e-9, \"min_dE\": -5e7, \"max_dE\": 5e7}",
    .self_size = sizeof(cut),
    .create = create,
    .turn = turn,
    .extension = steady_about_monitors,
};
