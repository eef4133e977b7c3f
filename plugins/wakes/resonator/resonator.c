#include "../../common/subjects.h"
#include "../resonant_mode.h"

#include <kickdrift/ext/source.h>
#include <string.h>

enum { WAKE, SPECTRUM };

typedef struct {
    double shunt_impedance, frequency, quality_factor;
    int method;
} resonator;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(resonator, shunt_impedance, KD_NUMBER), .unit = "ohm",
     .help = "impedance at resonance (the circuit definition)"},
    {KD_PARAMETER(resonator, frequency, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .help = "of the resonance"},
    {KD_PARAMETER(resonator, quality_factor, KD_NUMBER), .range = KD_ABOVE(0),
     .help = "0.5 or less is overdamped"},
    {KD_PARAMETER(resonator, method, KD_CHOICE), .words = KD_WORDS("wake", "spectrum"),
     .fallback = "\"wake\"",
     .help = "for \"sampling\": \"points\": of the wake in time, or the impedance in frequency"},
    {0}};

static resonant_mode mode_of(const resonator *given)
{
    return (resonant_mode){given->shunt_impedance, given->frequency, given->quality_factor};
}

static double wake(const void *self, double time)
{
    return mode_wake(mode_of(self), time);
}

static void impedance(const void *self, double frequency, double *real, double *imaginary)
{
    mode_impedance(mode_of(self), frequency, real, imaginary);
}

static bool by_spectrum(const void *self)
{
    return ((const resonator *)self)->method == SPECTRUM;
}

static double resonance(const void *self)
{
    return mode_resonance(mode_of(self));
}

static int64_t all_modes(const void *self, kd_wake_part part, kd_mode *list)
{
    return mode_exponentials(mode_of(self), part, list);
}

static int64_t modes(const void *self, kd_mode *list)
{
    return by_spectrum(self) || !mode_rings(mode_of(self)) ? 0
                                                           : all_modes(self, KD_LONGITUDINAL, list);
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.modes = all_modes};
    return strcmp(name, KD_EXT_SOURCE) == 0 ? &details : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "resonator",
    .version = "1.0",
    .help = "Z = R/(1 + i Q (f/f_r - f_r/f))",
    .parameters = parameters,
    .example = "{\"shunt_impedance\": 1e5, \"frequency\": 6e8, \"quality_factor\": 10}",
    .self_size = sizeof(resonator),
    .wake = wake,
    .impedance = impedance,
    .by_spectrum = by_spectrum,
    .resonance = resonance,
    .modes = modes,
    .extension = extension,
};
