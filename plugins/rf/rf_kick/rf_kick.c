#include "kernel.h"

#include "../../common/fma.h"
#include "../../common/subjects.h"
#include "../noise.h"

typedef struct {
    double amplitude, frequency, phase;
} modulation;

typedef struct {
    double harmonic, voltage, phase, frequency_offset;
    modulation modulation;
    noise noise;
    const char *loop;
} rf_kick;

typedef struct {
    double slip, modulation_phase; /* half turns, modulo 2 */
    double noise_clock;            /* s */
    double gathered;               /* half turns: the slip, the modulation and the noise */
} rf_state;

static const kd_parameter modulation_parameters[] = {
    {KD_PARAMETER(modulation, amplitude, KD_PROGRAM), .unit = "rad", .help = "peak"},
    {KD_PARAMETER(modulation, frequency, KD_PROGRAM), .unit = "Hz",
     .help = "may sweep; its phase adds up from turn to turn"},
    {KD_PARAMETER(modulation, phase, KD_NUMBER), .unit = "rad", .fallback = "0",
     .help = "of its sine in turn 0"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(rf_kick, harmonic, KD_PROGRAM), .range = KD_ABOVE(0),
     .help = "RF periods in one revolution"},
    {KD_PARAMETER(rf_kick, voltage, KD_PROGRAM), .unit = "V", .help = "peak voltage"},
    {KD_PARAMETER(rf_kick, phase, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "phase at dt = 0; nothing adjusts it, not even at transition"},
    {KD_PARAMETER(rf_kick, frequency_offset, KD_PROGRAM), .unit = "Hz", .fallback = "0",
     .help = "added to the frequency; its phase slip adds up from turn to turn"},
    {KD_PARAMETER(rf_kick, modulation, KD_OBJECT), .members = modulation_parameters,
     .absent = "none", .help = "a sine added to the phase"},
    {KD_PARAMETER(rf_kick, noise, KD_OBJECT), .members = noise_parameters, .absent = "none",
     .help = "Gaussian noise added to the phase"},
    {KD_PARAMETER(rf_kick, loop, KD_TEXT), .absent = "none",
     .help = "name of the beam_control that steers its frequency"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    rf_kick *rf = self;
    const bool periodic = isfinite(setup->reference->wrap);
    if (!prepare_noise(&rf->noise, setup) ||
        !(rf->loop || periodic ? USE_STEERING(setup, rf->loop)
                               : setup->add_buffer(setup, "steering", 0)))
        return false;
    if (periodic)
        return setup->add_map(setup, "first_passage") &&
               setup->add_second_passage(setup, "second_passage");
    if (rf->loop)
        return setup->add_map(setup, "steered");
    return setup->add_map(setup, "kick") && setup->add_inverse(setup, "undo");
}

static double frequency(const void *self, const kd_reference *reference)
{
    const rf_kick *rf = self;
    return rf->harmonic / reference->period + rf->frequency_offset;
}

WITH_FMA static double gain(const void *self, const kd_reference *reference, double dt)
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

static double delay(const void *self, const kd_reference *reference, const void *state)
{
    return -((const rf_state *)state)->gathered / (2 * frequency(self, reference));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const rf_kick *rf = self;
    rf_state *now = state;
    kd_constants *c = constants;
    if (reference->turn > 0 && rf->frequency_offset != 0)
        now->slip = remainder(now->slip + 2 * rf->frequency_offset * reference->period, 2);
    now->gathered = now->slip;
    if (rf->modulation.amplitude != 0 || rf->modulation.frequency != 0) {
        now->gathered += rf->modulation.amplitude / KD_PI *
                         kd_sinpi_double(now->modulation_phase + rf->modulation.phase / KD_PI);
        now->modulation_phase =
            remainder(now->modulation_phase + 2 * rf->modulation.frequency * reference->period, 2);
    }
    now->gathered += next_noise(&rf->noise, &now->noise_clock, reference) / KD_PI;
    c->amplitude = (kd_real)(reference->charge * rf->voltage);
    c->omega = (kd_real)(2 * frequency(self, reference));
    c->phase = (kd_real)(rf->phase / KD_PI + now->gathered);
    c->wrap = (kd_real)reference->wrap;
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
    .state_size = sizeof(rf_state),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .rf_frequency = frequency,
    .rf_gain = gain,
    .rf_advance = advance,
    .rf_delay = delay,
    .extension = about_rf,
};
