#include "kernel.h"

#include "../../common/subjects.h"
#include "../single_poles.h"

#include <math.h>

typedef struct {
    pole_list poles;
    double voltage, harmonic, frequency, phase;
    kd_numbers normal_phase, skew_phase;
} crab_cavity;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(crab_cavity, voltage, KD_PROGRAM), .unit = "V", .absent = "only multipoles",
     .help = "peak, which deflects in x by sin(omega dt + phase); for y, roll it by pi/2"},
    {KD_PARAMETER(crab_cavity, harmonic, KD_PROGRAM), .fallback = "0",
     .help = "RF periods in one revolution"},
    {KD_PARAMETER(crab_cavity, frequency, KD_PROGRAM), .unit = "Hz", .fallback = "0",
     .help = "added to that of the harmonic; no phase slips from turn to turn"},
    {KD_PARAMETER(crab_cavity, phase, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "at dt = 0, of the voltage and of the multipoles"},
    POLE_PARAMETERS,
    {KD_PARAMETER(crab_cavity, normal_phase, KD_NUMBERS), .unit = "rad", .absent = "0",
     .help = "each order goes with the cosine of omega dt + phase + its own"},
    {KD_PARAMETER(crab_cavity, skew_phase, KD_NUMBERS), .unit = "rad", .absent = "0",
     .help = "the same for skew fields"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    crab_cavity *rf = self;
    if (isnan(rf->voltage) && rf->poles.normal.count + rf->poles.skew.count == 0)
        return setup->fail(setup, "voltage", "missing; give it, or \"normal\" or \"skew\"");
    if (fabs(rf->voltage) > 0 && rf->harmonic == 0 && rf->frequency == 0)
        setup->warn(
            setup, NULL,
            "it gives every particle the same kick; give it a \"harmonic\" or a \"frequency\"");
    return add_poles(&rf->poles, setup, !isnan(rf->voltage));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const crab_cavity *rf = self;
    const double omega = 2 * (rf->frequency + rf->harmonic / reference->period);
    const double potential = reference->momentum * KD_PI * omega / KD_SPEED_OF_LIGHT;
    (void)state;
    for (int i = 0; i < rf->poles.count; i++) {
        const int n = rf->poles.orders[i];
        const double crab = n > 0 || isnan(rf->voltage)
                                ? 0
                                : fabs(reference->charge) * rf->voltage / reference->momentum;
        const double normal = of_order(rf->poles.normal, n) * over_factorial(n),
                     skew = of_order(rf->poles.skew, n) * over_factorial(n);
        const double own = rf->phase / KD_PI, a = own + of_order(rf->normal_phase, n) / KD_PI,
                     b = own + of_order(rf->skew_phase, n) / KD_PI;
        ((kd_constants *)constants)[i] =
            (kd_constants){(kd_real)omega,
                           {(kd_real)(normal * kd_cospi_double(a) - crab * kd_sinpi_double(own)),
                            (kd_real)(skew * kd_cospi_double(b))},
                           {(kd_real)(normal * kd_sinpi_double(a) + crab * kd_cospi_double(own)),
                            (kd_real)(skew * kd_sinpi_double(b))},
                           (kd_real)(potential / (n + 1)),
                           order_of(n)};
    }
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "crab_cavity",
    .version = "1.0",
    .help = "A thin deflecting cavity, with RF multipoles of any order up to 20",
    .parameters = parameters,
    .example = "{\"voltage\": 1e6, \"frequency\": 4e8, \"phase\": 0.3, \"normal\": [0, 1e-3], "
               "\"skew\": [1e-5, 0, 0.5], \"skew_phase\": [1, 0, 2]}",
    .self_size = sizeof(crab_cavity),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .extension = steady_about_magnets,
};
