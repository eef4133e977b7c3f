#include "../common/chamber.h"
#include "../common/resonant_mode.h"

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

/* W = R omega^2/Q exp(-alpha t) sin(rate t)/rate, continued to Q <= 1/2. */
static double wake_part(const void *self, kd_wake_part part, double time)
{
    const resonator *own = self;
    const double omega = 2 * M_PI * own->frequency, alpha = omega / (2 * own->quality_factor);
    const double slope =
        yokoya_factor(&own->walls, part) * own->shunt_impedance * omega * 2 * alpha;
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
    const resonator *own = self;
    return mode_resonance((resonant_mode){0, own->frequency, own->quality_factor});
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
};
