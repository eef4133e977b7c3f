#include "kernel.h"

#include <kickdrift/plugin.h>

typedef struct {
    double from, to;
    kd_numbers voltage;
} settings;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(settings, from, KD_NUMBER), .unit = "s", .help = "dt of the first sample"},
    {KD_PARAMETER(settings, to, KD_NUMBER), .unit = "s", .help = "dt of the last sample"},
    {KD_PARAMETER(settings, voltage, KD_NUMBERS), .unit = "V",
     .help = "samples at equal steps; it is linear between them, and 0 outside"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    const settings *given = self;
    const double *samples = given->voltage.values;
    if (given->voltage.count < 2)
        return setup->fail(setup, "voltage", "give at least two samples");
    if (!(given->to > given->from))
        return setup->fail(setup, "to", "it must be above \"from\"");
    kd_buffer *table = setup->add_buffer(setup, "table", given->voltage.count);
    if (!table)
        return false;
    kd_knot *knots = table->initial; /* the last stays 0, and serves outside the table */
    for (int64_t k = 0; k + 1 < table->length; k++)
        knots[k] = (kd_knot){(kd_real)samples[k], (kd_real)(samples[k + 1] - samples[k])};
    table->constant = true; /* so that no checkpoint holds it */
    return setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const settings *given = self;
    const double steps = (double)(given->voltage.count - 1);
    kd_constants *c = constants;
    (void)state;
    c->charge = (kd_real)reference->charge;
    c->from = (kd_real)given->from;
    c->rate = (kd_real)(steps / (given->to - given->from));
    c->steps = (kd_real)steps;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "my_plugin",
    .version = "0.1",
    .help = "A pulse of voltage, from a table",
    .parameters = parameters,
    .example = "{\"from\": 0, \"to\": 5e-9, \"voltage\": [0, 1e5, -1e5, 0]}",
    .self_size = sizeof(settings),
    .create = create,
    .turn = turn,
};
