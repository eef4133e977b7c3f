#include "kernel.h"

#include "../../common/subjects.h"
#include "../single_poles.h"

#include <math.h>

typedef struct {
    pole_list poles;
    kd_numbers samples;
    double sampling_frequency, factor, start_time, duration, revolution_frequency;
    int64_t start_turn;
} exciter;

static const kd_parameter parameters[] = {
    POLE_PARAMETERS,
    {KD_PARAMETER(exciter, samples, KD_NUMBERS),
     .help = "the signal, which multiplies the strengths; each is held until the next"},
    {KD_PARAMETER(exciter, sampling_frequency, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .help = "at which they are played"},
    {KD_PARAMETER(exciter, factor, KD_PROGRAM), .fallback = "1", .help = "multiplies the signal"},
    {KD_PARAMETER(exciter, start_time, KD_NUMBER), .unit = "s", .fallback = "0",
     .help = "of the first sample; a particle arrives at its turn's start plus dt"},
    {KD_PARAMETER(exciter, duration, KD_NUMBER), .unit = "s", .range = KD_AT_LEAST(0),
     .absent = "once through", .help = "for which the signal is repeated, to the nearest sample"},
    {KD_PARAMETER(exciter, revolution_frequency, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .absent = "the ring's clock", .help = "a fixed one, by which it counts the time of a turn"},
    {KD_PARAMETER(exciter, start_turn, KD_INTEGER), .fallback = "0",
     .help = "from which it counts by that frequency"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    exciter *e = self;
    if (e->poles.normal.count + e->poles.skew.count == 0)
        return setup->fail(setup, NULL, "it has no field; give \"normal\" or \"skew\"");
    if (e->samples.count == 0)
        return setup->fail(setup, "samples", "there is none; give at least one");
    if (e->start_turn != 0 && isnan(e->revolution_frequency))
        return setup->fail(setup, "start_turn",
                           "it needs a \"revolution_frequency\"; by the ring's clock, give "
                           "\"start_time\"");
    kd_buffer *signal = setup->add_buffer(setup, "signal", e->samples.count + 1);
    if (!signal)
        return false;
    signal->constant = true;
    for (int64_t i = 0; i < e->samples.count; i++)
        ((kd_real *)signal->initial)[i] = (kd_real)e->samples.values[i];
    return setup->noiseless || add_poles(&e->poles, setup, false);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const exciter *e = self;
    const double count = (double)e->samples.count, most = 0x1p50; /* that doubles can count */
    const double time =
        isnan(e->revolution_frequency)
            ? reference->time
            : ((double)reference->turn - (double)e->start_turn) / e->revolution_frequency;
    (void)state;
    for (int i = 0; i < e->poles.count; i++) {
        const int n = e->poles.orders[i];
        const double weight = e->factor * over_factorial(n);
        ((kd_constants *)constants)[i] = (kd_constants){
            .time = time - e->start_time,
            .rate = e->sampling_frequency,
            .count = count,
            .played =
                isnan(e->duration) ? count : fmin(most, round(e->duration * e->sampling_frequency)),
            .strength = {(kd_real)(weight * of_order(e->poles.normal, n)),
                         (kd_real)(weight * of_order(e->poles.skew, n))},
            .order = order_of(n)};
    }
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "exciter",
    .version = "1.0",
    .help = "A thin multipole kick that follows a sampled signal, even within a turn",
    .parameters = parameters,
    .example = "{\"normal\": [1e-6, 1e-4], \"skew\": [1e-6], \"samples\": [0.5, 1, -0.5, -1, 0.2], "
               "\"sampling_frequency\": 1e9, \"duration\": 1}",
    .self_size = sizeof(exciter),
    .create = create,
    .turn = turn,
    .extension = about_magnets,
};
