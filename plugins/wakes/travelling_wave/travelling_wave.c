#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

enum { WAKE, SPECTRUM };

typedef struct {
    double shunt_impedance, frequency, filling_time;
    int method;
} structure;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(structure, shunt_impedance, KD_NUMBER), .unit = "ohm",
     .help = "impedance at the centre of the band"},
    {KD_PARAMETER(structure, frequency, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .help = "centre of the band"},
    {KD_PARAMETER(structure, filling_time, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .help = "length of the wake (BLonD's a_factor over 2 pi)"},
    {KD_PARAMETER(structure, method, KD_CHOICE), .words = KD_WORDS("wake", "spectrum"),
     .fallback = "\"wake\"",
     .help = "for \"sampling\": \"points\": of the wake in time, or the impedance in frequency"},
    {0}};

static double wake(const void *self, double time)
{
    const structure *cavity = self;
    const double start = 4 * cavity->shunt_impedance / cavity->filling_time;
    if (time <= 0 || time >= cavity->filling_time)
        return time == 0 ? start / 2 : 0;
    return start * (1 - time / cavity->filling_time) * cos(2 * M_PI * cavity->frequency * time);
}

/* (x - sin x)/x^2, by its series where the difference would cancel. */
static double reactive_part(double x)
{
    const double x2 = x * x;
    if (fabs(x) < 0.1)
        return x / 6 * (1 - x2 / 20 * (1 - x2 / 42 * (1 - x2 / 72 * (1 - x2 / 110))));
    return (x - sin(x)) / x2;
}

static void impedance(const void *self, double frequency, double *real, double *imaginary)
{
    const structure *cavity = self;
    *real = *imaginary = 0;
    for (int side = -1; side <= 1; side += 2) {
        const double x = 2 * M_PI * cavity->filling_time * (frequency + side * cavity->frequency);
        const double sinc = x == 0 ? 1 : sin(x / 2) / (x / 2);
        *real += cavity->shunt_impedance * sinc * sinc;
        *imaginary -= 2 * cavity->shunt_impedance * reactive_part(x);
    }
}

static bool by_spectrum(const void *self)
{
    return ((const structure *)self)->method == SPECTRUM;
}

static double resonance(const void *self)
{
    return ((const structure *)self)->frequency;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "travelling_wave",
    .version = "1.0",
    .help = "A travelling-wave cavity: W = (4 R/t_f)(1 - t/t_f) cos(2 pi f_r t) until t_f",
    .parameters = parameters,
    .example = "{\"shunt_impedance\": 1e6, \"frequency\": 2e8, \"filling_time\": 5e-7}",
    .self_size = sizeof(structure),
    .wake = wake,
    .impedance = impedance,
    .by_spectrum = by_spectrum,
    .resonance = resonance,
    .extension = about_wakes,
};
