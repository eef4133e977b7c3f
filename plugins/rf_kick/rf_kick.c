#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double harmonic, voltage, phase, frequency_offset;
} rf_kick;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(rf_kick, harmonic, KD_PROGRAM), .range = KD_ABOVE(0),
     .help = "RF periods in one revolution"},
    {KD_PARAMETER(rf_kick, voltage, KD_PROGRAM), .unit = "V", .help = "peak voltage"},
    {KD_PARAMETER(rf_kick, phase, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "phase at dt = 0; nothing adjusts it, not even at transition"},
    {KD_PARAMETER(rf_kick, frequency_offset, KD_PROGRAM), .unit = "Hz", .fallback = "0",
     .help = "added to the frequency; its phase slip adds up from turn to turn"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    (void)self;
    return setup->add_map(setup, "kick");
}

static double frequency(const void *self, const kd_reference *reference)
{
    const rf_kick *rf = self;
    return rf->harmonic / reference->period + rf->frequency_offset;
}

static double gain(const void *self, const kd_reference *reference, double dt)
{
    const rf_kick *rf = self;
    return reference->charge * rf->voltage *
           kd_sinpi_double(2 * frequency(self, reference) * dt + rf->phase / KD_PI);
}

static double advance(const void *self, const kd_reference *reference)
{
    return -((const rf_kick *)self)->frequency_offset * reference->period /
           frequency(self, reference);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const rf_kick *rf = self;
    double *slip = state; /* half turns, modulo 2 */
    kd_constants *c = constants;
    if (reference->turn > 0 && rf->frequency_offset != 0)
        *slip = remainder(*slip + 2 * rf->frequency_offset * reference->period, 2);
    c->amplitude = (kd_real)(reference->charge * rf->voltage);
    c->omega = (kd_real)(2 * frequency(self, reference));
    c->phase = (kd_real)(rf->phase / KD_PI + *slip);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "rf_kick",
    .version = "1.0",
    .help = "One RF system: dE += q voltage sin(omega dt + phase)",
    .parameters = parameters,
    .example = "{\"harmonic\": 4620, \"voltage\": 1e6, \"frequency_offset\": 30}",
    .self_size = sizeof(rf_kick),
    .state_size = sizeof(double),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .rf_frequency = frequency,
    .rf_gain = gain,
    .rf_advance = advance,
};
