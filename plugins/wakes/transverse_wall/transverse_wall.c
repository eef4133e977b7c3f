#include "../../common/subjects.h"
#include "../chamber.h"

#include <kickdrift/ext/source.h>
#include <string.h>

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

/* W = beta L/(pi b^3) sqrt(c Z0/(pi sigma t)), with the beta of turn 0. The currents that a charge
 * leaves in the wall do not depend on its speed, and their magnetic force grows with it. */
static bool create(void *self, kd_setup *setup)
{
    wall *pipe = self;
    const kd_reference *start = setup->reference;
    pipe->strength = start->beta * (isnan(pipe->length) ? start->circumference : pipe->length) /
                     (M_PI * pipe->radius * pipe->radius * pipe->radius) *
                     sqrt(KD_SPEED_OF_LIGHT * KD_VACUUM_IMPEDANCE / (M_PI * pipe->conductivity));
    return true;
}

static double wake_part(const void *self, kd_wake_part part, double time)
{
    const wall *pipe = self;
    return time > pipe->shortest_delay
               ? yokoya_factor(&pipe->walls, part) * pipe->strength / sqrt(time)
               : 0;
}

static const void *extension(const char *name)
{
    static const kd_ext_source details = {.follows_speed = true};
    return strcmp(name, KD_EXT_SOURCE) == 0 ? &details : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_SOURCE,
    .type = "transverse_wall",
    .version = "1.1",
    .help = "The dipolar and quadrupolar wakes of a thick resistive wall, for a wake element",
    .parameters = parameters,
    .example = "{\"radius\": 0.03, \"conductivity\": 1.4e6}",
    .self_size = sizeof(wall),
    .create = create,
    .wake_part = wake_part,
    .extension = extension,
};
