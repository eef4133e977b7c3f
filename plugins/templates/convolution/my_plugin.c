#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    const char *profile;
    double resistance, capacitance;
    const kd_buffer *counts;
} settings;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(settings, profile, KD_TEXT), .help = "the name of a profile"},
    {KD_PARAMETER(settings, resistance, KD_NUMBER), .unit = "ohm", .range = KD_ABOVE(0),
     .help = "across the gap"},
    {KD_PARAMETER(settings, capacitance, KD_NUMBER), .unit = "F", .range = KD_ABOVE(0),
     .help = "of the gap"},
    {0}};

/* The integral of the wake W(t) = exp(-t/RC)/C, which is 0 ahead of the charge, up to `time`. */
static double step_response(const settings *gap, double time)
{
    return -gap->resistance * expm1(-fmax(time, 0) / (gap->resistance * gap->capacitance));
}

static bool create(void *self, kd_setup *setup)
{
    settings *gap = self;
    if (!(gap->counts = setup->use_buffer(setup, "profile", gap->profile, "counts")))
        return false;
    const int64_t bins = gap->counts->length, every = 1;
    const double width = (gap->counts->to - gap->counts->from) / (double)bins;
    const kd_buffer *induced = setup->add_buffer(setup, "induced", bins);
    double *response = setup->allocate(setup, 2 * bins - 1, sizeof *response);
    if (!induced || !response)
        return false;
    for (int64_t lag = 0; lag < bins; lag++) /* the mean of W over a bin, so many bins behind */
        response[bins - 1 + lag] = (step_response(gap, ((double)lag + 0.5) * width) -
                                    step_response(gap, ((double)lag - 0.5) * width)) /
                                   width;
    return setup->add_convolution(setup, gap->counts, induced, response, every) &&
           setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const kd_buffer *counts = ((const settings *)self)->counts;
    kd_constants *c = constants;
    (void)state;
    c->loss = reference->charge * reference->charge * KD_ELEMENTARY_CHARGE * reference->weight;
    c->from = counts->from;
    c->bins = (double)counts->length;
    c->rate = c->bins / (counts->to - counts->from);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "my_plugin",
    .version = "0.1",
    .help = "The wake of a gap with a resistor across it, within one passage",
    .parameters = parameters,
    .example = "{\"profile\": \"profile\", \"resistance\": 1e3, \"capacitance\": 1e-12}",
    .self_size = sizeof(settings),
    .create = create,
    .turn = turn,
    .induces = true,
};
