#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

enum { SINE, RECTANGLE };

typedef struct {
    double voltage, width, gap, center;
    int shape;
    int64_t harmonic;
    const char *loop;
} barrier;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(barrier, voltage, KD_PROGRAM), .unit = "V",
     .help = "peak of the later pulse; the earlier has the opposite sign"},
    {KD_PARAMETER(barrier, width, KD_PROGRAM), .unit = "s", .range = KD_ABOVE(0),
     .help = "of each pulse"},
    {KD_PARAMETER(barrier, gap, KD_PROGRAM), .unit = "s", .range = KD_AT_LEAST(0), .fallback = "0",
     .help = "between the pulses"},
    {KD_PARAMETER(barrier, center, KD_PROGRAM), .unit = "s", .fallback = "0",
     .help = "dt halfway between the pulses"},
    {KD_PARAMETER(barrier, shape, KD_CHOICE), .words = KD_WORDS("sine", "rectangle"),
     .fallback = "\"sine\"", .help = "of a pulse; two sines with no gap make one period of a sine"},
    {KD_PARAMETER(barrier, harmonic, KD_INTEGER), .range = KD_AT_LEAST(1), .fallback = "1",
     .help = "pairs of pulses in one revolution"},
    {KD_PARAMETER(barrier, loop, KD_TEXT), .absent = "none",
     .help = "name of the beam_control that steers its frequency"},
    {0}};

static double frequency(const void *self, const kd_reference *reference)
{
    return (double)((const barrier *)self)->harmonic / reference->period;
}

#define TOO_LONG "two pulses and their gap take %g s, but repeat after %.9g s; shorten them"

static double length_of(const barrier *rf)
{
    return 2 * rf->width + rf->gap;
}

static bool fits(const barrier *rf, double period)
{
    return length_of(rf) <= period * (1 + 1e-3);
}

static void review(const void *self, kd_review *ahead)
{
    const double period = 1 / frequency(self, ahead->reference);
    if (!fits(self, period))
        ahead->warn(ahead, "width", TOO_LONG, length_of(self), period);
}

static bool create(void *self, kd_setup *setup)
{
    const barrier *rf = self;
    const double period = 1 / frequency(self, setup->reference);
    if (!fits(rf, period))
        return setup->fail(setup, "width", TOO_LONG, length_of(rf), period);
    return USE_STEERING(setup, rf->loop) && setup->add_map(setup, "kick") &&
           (isinf(setup->reference->wrap) ? setup->add_inverse(setup, "undo")
                                          : setup->add_second_passage(setup, "second_passage"));
}

static void set_pulses(const barrier *rf, const kd_reference *reference, kd_constants *c)
{
    const double amplitude = reference->charge * rf->voltage;
    c->center = rf->center;
    c->frequency = frequency(rf, reference);
    c->half_gap = rf->gap / 2 * c->frequency;
    c->per_width = 1 / (rf->width * c->frequency);
    c->sine = rf->shape == SINE ? amplitude : 0;
    c->constant = rf->shape == SINE ? 0 : amplitude;
    c->wrap = (kd_real)reference->wrap;
}

static double gain(const void *self, const kd_reference *reference, double dt)
{
    kd_constants c;
    set_pulses(self, reference, &c);
    return pulses_at(dt, &c);
}

static double detail(const void *self)
{
    return 2 * ((const barrier *)self)->width;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)state;
    set_pulses(self, reference, constants);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "barrier",
    .version = "1.0",
    .help = "Barrier RF: a negative and then a positive pulse of voltage",
    .parameters = parameters,
    .example = "{\"voltage\": 1e5, \"width\": 1e-9, \"gap\": 5e-10, \"center\": 2.5e-9}",
    .self_size = sizeof(barrier),
    .create = create,
    .turn = turn,
    .review = review,
    .symplectic = true,
    .rf_frequency = frequency,
    .rf_gain = gain,
    .rf_detail = detail,
    .extension = steady_about_rf,
};
