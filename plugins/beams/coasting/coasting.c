#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double sigma_dE;
    int shape;
    double from, to;
    int64_t seed;
    bool whole_ring;
} coasting;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(coasting, sigma_dE, KD_NUMBER), .unit = "eV", .range = KD_AT_LEAST(0),
     .help = "rms energy spread"},
    {KD_PARAMETER(coasting, shape, KD_CHOICE),
     .words = KD_WORDS("gaussian", "parabolic", "uniform"), .fallback = "\"gaussian\"",
     .help = "of the density in dE"},
    {KD_PARAMETER(coasting, from, KD_NUMBER), .unit = "s", .fallback = "0",
     .help = "dt where the beam starts"},
    {KD_PARAMETER(coasting, to, KD_NUMBER), .unit = "s", .absent = "a revolution period later",
     .help = "dt where it ends"},
    {KD_PARAMETER(coasting, seed, KD_INTEGER), .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
     .help = "of the random numbers"},
    {0}};

static bool create(void *self, kd_setup *setup)
{
    coasting *beam = self;
    beam->whole_ring = isnan(beam->to);
    if (beam->whole_ring && setup->bunch_count > 1)
        return setup->fail(setup, "to",
                           "missing; without it the beam fills the ring, and has no \"bunches\"");
    if (!setup->visit_turn(setup, setup->bunches[0].turn))
        return false;
    const double period = setup->reference->period;
    if (beam->whole_ring)
        beam->to = beam->from + period;
    if (!(beam->to > beam->from && beam->to - beam->from <= period * (1 + 1e-3)))
        return setup->fail(
            setup, "to", "%g s must be after \"from\", by at most the revolution period of %.9g s",
            beam->to, period);
    return setup->add_map(setup, "draw");
}

static void draw_bunch(const void *self, const kd_bunch *bunch, int64_t index, void *constants)
{
    const coasting *beam = self;
    (void)index;
    *(kd_constants *)constants = (kd_constants){
        .from = beam->from + (beam->whole_ring ? bunch->dt - bunch->place : bunch->dt),
        .length = beam->to - beam->from,
        .center_dE = bunch->dE,
        .sigma_dE = beam->sigma_dE,
        .shape = beam->shape,
        .seed = (uint32_t)beam->seed};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "coasting",
    .version = "1.0",
    .help = "A beam that is even in dt, round the ring or over a span",
    .parameters = parameters,
    .example = "{\"sigma_dE\": 1e7, \"to\": 5e-9}",
    .self_size = sizeof(coasting),
    .create = create,
    .draw = draw_bunch,
    .extension = about_beams,
};
