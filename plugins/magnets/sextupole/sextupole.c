#include "kernel.h"

#include "../../common/subjects.h"
#include "../magnet.h"

static const kd_parameter parameters[] = {
    LENGTH_PARAMETER,
    STRENGTH_PARAMETER("k2", k[2], "1/m^3", "normal strength"),
    STRENGTH_PARAMETER("k2s", ks[2], "1/m^3", "skew strength"),
    FIELD_PARAMETERS(ANY_FACTOR),
    STRAIGHT_MAGNET_PARAMETERS("expanded", "expanded", "exact"),
    {0}};

CREATE_OF_ORDER(2)

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "sextupole",
    .version = "1.0",
    .help = "A thick sextupole",
    .parameters = parameters,
    .example =
        "{\"length\": 0.5, \"k2\": 0.01, \"k2s\": 0.002, \"kicks\": 3, \"integrator\": \"teapot\"}",
    .self_size = sizeof(magnet),
    .create = create,
    .turn = set_magnet,
    .symplectic = true,
    .length = magnet_length,
    .energy_loss = magnet_loss,
    .extension = steady_about_magnets,
};
