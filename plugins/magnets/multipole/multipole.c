#include "kernel.h"

#include "../../common/subjects.h"
#include "../magnet.h"

static const kd_parameter parameters[] = {
    FIELD_PARAMETERS(ANY_FACTOR),
    {KD_PARAMETER(magnet, angle, KD_NUMBER), .unit = "rad", .fallback = "0",
     .help = "by which the reference turns; in a dipole, normal[0] is the same"},
    {KD_PARAMETER(magnet, curvature, KD_NUMBER), .unit = "1/m", .absent = "angle/length, or 0",
     .help = "of the magnet that it stands for, which focuses"},
    {KD_PARAMETER(magnet, length, KD_NUMBER), .unit = "m", .range = KD_AT_LEAST(0), .fallback = "0",
     .help = "over which the kicks are spread"},
    {KD_PARAMETER(magnet, radiating_length, KD_NUMBER), .unit = "m", .range = KD_AT_LEAST(0),
     .absent = "angle/curvature, or 0", .help = "of the magnet that a thin one stands for"},
    {KD_PARAMETER(magnet, main_order, KD_INTEGER), .range = KD_BETWEEN(0, HIGHEST_ORDER),
     .fallback = "0", .help = "the item of `normal` or `skew` that relative errors refer to"},
    STRAIGHT_MAGNET_PARAMETERS("expanded", "expanded", "exact"),
    {0}};

static bool create(void *self, kd_setup *setup)
{
    ((magnet *)self)->main_is_listed = true;
    return add_magnet(self, setup);
}

static kd_orbit orbit(const void *self)
{
    const magnet *m = self;
    return (kd_orbit){m->length, m->angle, m->curvature};
}

static const void *extension(const char *name)
{
    static const kd_ext_bending bending = {orbit};
    return strcmp(name, KD_EXT_BENDING) == 0 ? &bending : steady_about_magnets(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "multipole",
    .version = "1.0",
    .help = "A kick by fields of any order up to 20, thin unless it has a length",
    .parameters = parameters,
    .example = "{\"normal\": [1e-3, 1e-3, 0.1, 5, 100], \"skew\": [1e-6, 1e-4], \"angle\": 1e-3, "
               "\"curvature\": 0.01}",
    .self_size = sizeof(magnet),
    .create = create,
    .turn = set_magnet,
    .symplectic = true,
    .length = magnet_length,
    .energy_loss = magnet_loss,
    .extension = extension,
};
