#include "kernel.h"

#include "../../common/fma.h"
#include "../../common/subjects.h"

#include <kickdrift/ext/radiation.h>
#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double voltage, harmonic, frequency, phase, taper_phase;
} cavity;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(cavity, voltage, KD_PROGRAM), .unit = "V", .help = "peak voltage"},
    {KD_PARAMETER(cavity, harmonic, KD_PROGRAM), .fallback = "0",
     .help = "RF periods in one revolution"},
    {KD_PARAMETER(cavity, frequency, KD_PROGRAM), .unit = "Hz", .fallback = "0",
     .help = "added to that of the harmonic; no phase slips from turn to turn"},
    {KD_PARAMETER(cavity, phase, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "at dt = 0, which is stable for 0 below transition and for pi above"},
    {KD_PARAMETER(cavity, taper_phase, KD_NUMBER), .unit = "rad", .fallback = "0",
     .help = "added to that in a ring that radiates"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    cavity *rf = self;
    if (!kd_radiation_of(setup))
        rf->taper_phase = 0;
    if (rf->voltage != 0 && rf->harmonic == 0 && rf->frequency == 0)
        setup->warn(
            setup, NULL,
            "it gives every particle the same energy; give it a \"harmonic\" or a \"frequency\"");
    return setup->add_map(setup, "kick");
}

static double frequency(const void *self, const kd_reference *reference)
{
    const cavity *rf = self;
    return rf->frequency + rf->harmonic / reference->period;
}

WITH_FMA static double gain(const void *self, const kd_reference *reference, double dt)
{
    const cavity *rf = self;
    return fabs(reference->charge) * rf->voltage *
           kd_sinpi_double(2 * frequency(self, reference) * dt +
                           (rf->phase + rf->taper_phase) / KD_PI);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const cavity *rf = self;
    (void)state;
    *(kd_constants *)constants = (kd_constants){(kd_real)(fabs(reference->charge) * rf->voltage),
                                                (kd_real)(2 * frequency(self, reference)),
                                                (kd_real)((rf->phase + rf->taper_phase) / KD_PI)};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "cavity",
    .version = "1.0",
    .help = "A thin cavity as in Xsuite and MAD-X: dE += |q| voltage sin(omega dt + phase)",
    .parameters = parameters,
    .example = "{\"harmonic\": 4620, \"voltage\": 1e6, \"frequency\": 1e4}",
    .self_size = sizeof(cavity),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .rf_frequency = frequency,
    .rf_gain = gain,
    .extension = steady_about_rf,
};
