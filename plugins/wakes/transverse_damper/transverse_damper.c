#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double damping_time, phase, beta;
} channel;

typedef struct {
    channel x, y;
} damper;

static const kd_parameter channel_parameters[] = {
    {KD_PARAMETER(channel, damping_time, KD_PROGRAM), .unit = "turns", .range = KD_AT_LEAST(1),
     .help = "of the centroid's amplitude"},
    {KD_PARAMETER(channel, phase, KD_NUMBER), .unit = "rad", .absent = "pi/2",
     .help = "pi/2 damps, and 0 only shifts the tune"},
    {KD_PARAMETER(channel, beta, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "required with phase", .help = "at the damper"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(damper, x, KD_OBJECT), .members = channel_parameters, .absent = "off",
     .help = "the horizontal plane"},
    {KD_PARAMETER(damper, y, KD_OBJECT), .members = channel_parameters, .absent = "off",
     .help = "the vertical plane"},
    {0}};

/* An absent one is all 0. */
static bool is_on(const channel *own)
{
    return own->beta != 0;
}

static bool create(void *self, kd_setup *setup)
{
    const damper *own = self;
    if (!is_on(&own->x) && !is_on(&own->y))
        return setup->fail(setup, NULL, "it damps nothing; give \"x\" or \"y\"");
    const bool lacks_x = !isnan(own->x.phase) && isnan(own->x.beta);
    if (lacks_x || (!isnan(own->y.phase) && isnan(own->y.beta)))
        return setup->fail(setup, lacks_x ? "x" : "y", "\"phase\" needs \"beta\"");
    return setup->add_buffer(setup, "kicks", 2) &&
           setup->add_deposit(setup, "centroid", "sums", 1, 1, NULL) &&
           setup->add_solve(setup, "decide", 2, 1) && setup->add_map(setup, "kick");
}

static void set_gains(const channel *own, double *gains)
{
    if (!is_on(own))
        return;
    gains[0] = isnan(own->phase)
                   ? 0
                   : 2 / own->damping_time * kd_cospi_double(own->phase / KD_PI) / own->beta;
    gains[1] =
        2 / own->damping_time * (isnan(own->phase) ? 1 : kd_sinpi_double(own->phase / KD_PI));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const damper *own = self;
    (void)reference, (void)state;
    set_gains(&own->x, ((kd_constants *)constants)->gains);
    set_gains(&own->y, ((kd_constants *)constants)->gains + 2);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "transverse_damper",
    .version = "1.0",
    .help = "An ideal feedback on the whole beam's centroid",
    .parameters = parameters,
    .example = "{\"x\": {\"damping_time\": 50}, \"y\": {\"damping_time\": 20, \"phase\": 1.2, "
               "\"beta\": 40}}",
    .self_size = sizeof(damper),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .extension = steady_about_wakes,
};
