#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double gain;
} settings;

static const kd_parameter parameters[] = {{KD_PARAMETER(settings, gain, KD_PROGRAM),
                                           .range = KD_BETWEEN(0, 1),
                                           .help = "share of the mean dE that a passage takes off"},
                                          {0}};

static bool create(void *self, kd_setup *setup)
{
    const int64_t cells = 1, items = 1, every = 1;
    (void)self;
    return setup->add_buffer(setup, "correction", items) &&
           setup->add_deposit(setup, "measure", "sums", cells, every, NULL) &&
           setup->add_solve(setup, "decide", items, every) && setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)reference, (void)state;
    ((kd_constants *)constants)->gain = ((const settings *)self)->gain;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "my_plugin",
    .version = "0.1",
    .help = "Damps the oscillation of the beam's centre",
    .parameters = parameters,
    .example = "{\"gain\": 0.1}",
    .self_size = sizeof(settings),
    .create = create,
    .turn = turn,
};
