#include <kickdrift/plugin.h>
#include <math.h>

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
     .fallback = "\"wake\"", .help = "sample the wake in time, or the impedance in frequency"},
    {0}};

static double wake(const void *self, double time)
{
    const resonator *mode = self;
    const double omega = 2 * M_PI * mode->frequency, alpha = omega / (2 * mode->quality_factor);
    const double start = 2 * alpha * mode->shunt_impedance;
    if (time <= 0)
        return time == 0 ? start / 2 : 0;
    const double square = (omega - alpha) * (omega + alpha), rate = sqrt(fabs(square));
    if (square > 0)
        return start * exp(-alpha * time) * (cos(rate * time) - alpha / rate * sin(rate * time));
    if (square == 0)
        return start * exp(-alpha * time) * (1 - alpha * time);
    /* The two decays, written so that nothing cancels as Q nears 1/2 or 0. */
    const double slow = omega * omega / (alpha + rate);
    return start * (exp(-(alpha + rate) * time) +
                    slow / (2 * rate) * exp(-slow * time) * expm1(-2 * rate * time));
}

static void impedance(const void *self, double frequency, double *real, double *imaginary)
{
    const resonator *mode = self;
    *real = *imaginary = 0;
    if (frequency == 0)
        return;
    const double detuning =
        mode->quality_factor * (frequency / mode->frequency - mode->frequency / frequency);
    *real = mode->shunt_impedance / (1 + detuning * detuning);
    *imaginary = -detuning * *real;
}

static bool by_spectrum(const void *self)
{
    return ((const resonator *)self)->method == SPECTRUM;
}

/* An overdamped wake is sharper than its frequency says: it falls at up to omega/Q. */
static double resonance(const void *self)
{
    const resonator *mode = self;
    return mode->frequency / fmin(1, 2 * mode->quality_factor);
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
};
