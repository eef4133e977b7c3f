#include "../../common/subjects.h"
#include "../resonant_mode.h"

#include <kickdrift/ext/source.h>
#include <kickdrift/ext/variables.h>
#include <string.h>

enum { WAKE, SPECTRUM };

typedef struct {
    double shunt_impedance, frequency, quality_factor;
    int method;

    bool moves, quality_moves;
} resonator;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(resonator, shunt_impedance, KD_PROGRAM), .unit = "ohm",
     .help = "impedance at resonance (the circuit definition)"},
    {KD_PARAMETER(resonator, frequency, KD_PROGRAM), .unit = "Hz", .range = KD_ABOVE(0),
     .help = "of the resonance"},
    {KD_PARAMETER(resonator, quality_factor, KD_PROGRAM), .range = KD_ABOVE(0),
     .help = "0.5 or less is overdamped"},
    {KD_PARAMETER(resonator, method, KD_CHOICE), .words = KD_WORDS("wake", "spectrum"),
     .fallback = "\"wake\"",
     .help = "for \"sampling\": \"points\": of the wake in time, or the impedance in frequency"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    resonator *given = self;
    const kd_ext_variables *variables = kd_variables_of(setup);
    given->quality_moves = variables->shapes_wake(setup, &given->quality_factor);
    given->moves = given->quality_moves;
    given->moves |= variables->shapes_wake(setup, &given->shunt_impedance);
    given->moves |= variables->shapes_wake(setup, &given->frequency);
    return true;
}

static bool moves(const void *self)
{
    return ((const resonator *)self)->moves;
}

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

/* One whose Q moves may become overdamped, so it always has the two modes that it would need then.
 */
static int64_t all_modes(const void *self, kd_wake_part part, kd_mode *list)
{
    const int64_t count = mode_exponentials(mode_of(self), part, list);
    if (count != 1 || !((const resonator *)self)->quality_moves)
        return count;
    if (list)
        list[1] = (kd_mode){0, 0, list->omega, list->decay};
    return 2;
}

static int64_t modes(const void *self, kd_mode *list)
{
    return by_spectrum(self) || !mode_rings(mode_of(self)) ? 0
                                                           : all_modes(self, KD_LONGITUDINAL, list);
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.modes = all_modes, .moves = moves};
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
    .create = create,
    .wake = wake,
    .impedance = impedance,
    .by_spectrum = by_spectrum,
    .resonance = resonance,
    .modes = modes,
    .extension = extension,
};
