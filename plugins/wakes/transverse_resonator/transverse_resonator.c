#include "../../common/subjects.h"
#include "../chamber.h"
#include "../resonant_mode.h"

#include <kickdrift/ext/source.h>
#include <string.h>

typedef struct {
    chamber walls;
    double shunt_impedance, frequency, quality_factor;
} resonator;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(resonator, shunt_impedance, KD_NUMBER), .unit = "ohm/m",
     .help = "transverse impedance at resonance"},
    {KD_PARAMETER(resonator, frequency, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .help = "of the resonance"},
    {KD_PARAMETER(resonator, quality_factor, KD_NUMBER), .range = KD_ABOVE(0),
     .help = "0.5 or less is overdamped"},
    CHAMBER_PARAMETERS,
    {0}};

static resonant_mode mode_of(const resonator *own)
{
    return (resonant_mode){own->shunt_impedance, own->frequency, own->quality_factor};
}

/* V/(C m s) */
static double first_slope(const resonator *own, kd_wake_part part)
{
    const double omega = 2 * M_PI * own->frequency;
    return yokoya_factor(&own->walls, part) * own->shunt_impedance * omega * omega /
           own->quality_factor;
}

/* W = R omega^2/Q exp(-alpha t) sin(rate t)/rate, continued to Q <= 1/2. */
static double wake_part(const void *self, kd_wake_part part, double time)
{
    const resonator *own = self;
    const double omega = 2 * M_PI * own->frequency, alpha = omega / (2 * own->quality_factor);
    const double slope = first_slope(own, part);
    const double square = (omega - alpha) * (omega + alpha), rate = sqrt(fabs(square));
    if (time <= 0 || slope == 0)
        return 0;
    if (square >= 0)
        return slope * exp(-alpha * time) * (square > 0 ? sin(rate * time) / rate : time);
    return -slope * exp(-omega * omega / (alpha + rate) * time) * expm1(-2 * rate * time) /
           (2 * rate);
}

static double resonance(const void *self)
{
    return mode_resonance(mode_of(self));
}

static int64_t modes(const void *self, kd_wake_part part, kd_mode *list)
{
    const resonator *own = self;
    const double slope = first_slope(own, part);
    return slope == 0 ? 0 : free_motion(mode_of(own), 0, slope, list);
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.modes = modes};
    return strcmp(name, KD_EXT_SOURCE) == 0 ? &details : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "transverse_resonator",
    .version = "1.0",
    .help = "The dipolar and quadrupolar wakes of a resonator, for a wake element",
    .parameters = parameters,
    .example = "{\"shunt_impedance\": 1e7, \"frequency\": 5e8, \"quality_factor\": 1}",
    .self_size = sizeof(resonator),
    .resonance = resonance,
    .wake_part = wake_part,
    .extension = extension,
};
