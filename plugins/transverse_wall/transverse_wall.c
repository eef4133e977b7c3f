#include "../common/chamber.h"

typedef struct {
    chamber walls;
    double radius, conductivity, length, shortest_delay;
    double strength; /* V/(C m) at 1 s */
} wall;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(wall, radius, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "of the pipe, or half the gap of the plates"},
    {KD_PARAMETER(wall, conductivity, KD_NUMBER), .unit = "S/m", .range = KD_ABOVE(0),
     .help = "of its thick wall"},
    {KD_PARAMETER(wall, length, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "the circumference", .help = "of the pipe"},
    {KD_PARAMETER(wall, shortest_delay, KD_NUMBER), .unit = "s", .range = KD_AT_LEAST(0),
     .fallback = "0", .help = "up to which the wake is 0"},
    CHAMBER_PARAMETERS,
    {0}};

/* W = L/(pi b^3) sqrt(beta c Z0/(pi sigma t)), with the beta of turn 0. */
static bool create(void *self, kd_setup *setup)
{
    wall *pipe = self;
    const kd_reference *start = setup->reference;
    pipe->strength =
        (isnan(pipe->length) ? start->circumference : pipe->length) /
        (M_PI * pipe->radius * pipe->radius * pipe->radius) *
        sqrt(start->beta * KD_SPEED_OF_LIGHT * KD_VACUUM_IMPEDANCE / (M_PI * pipe->conductivity));
    return true;
}

static double wake_part(const void *self, kd_wake_part part, double time)
{
    const wall *pipe = self;
    return time > pipe->shortest_delay
               ? yokoya_factor(&pipe->walls, part) * pipe->strength / sqrt(time)
               : 0;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "transverse_wall",
    .version = "1.0",
    .help = "The dipolar and quadrupolar wakes of a thick resistive wall, for a wake element",
    .parameters = parameters,
    .example = "{\"radius\": 0.03, \"conductivity\": 1.4e6}",
    .self_size = sizeof(wall),
    .create = create,
    .wake_part = wake_part,
};
