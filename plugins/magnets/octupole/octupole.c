#include "kernel.h"

#include "../../common/subjects.h"
#include "../magnet.h"

static const kd_parameter parameters[] = {
    LENGTH_PARAMETER,
    STRENGTH_PARAMETER("k3", k[3], "1/m^4", "normal strength"),
    STRENGTH_PARAMETER("k3s", ks[3], "1/m^4", "skew strength"),
    FIELD_PARAMETERS(ANY_FACTOR),
    STRAIGHT_MAGNET_PARAMETERS("expanded", "expanded", "exact"),
    {0}};

CREATE_OF_ORDER(3)

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "octupole",
    .version = "1.0",
    .help = "A thick octupole",
    .parameters = parameters,
    .example = "{\"length\": 0.5, \"k3\": 2, \"k3s\": 1, \"model\": \"exact\", \"integrator\": "
               "\"yoshida4\"}",
    .self_size = sizeof(magnet),
    .create = create,
    .turn = set_magnet,
    .symplectic = true,
    .length = magnet_length,
    .energy_loss = magnet_loss,
    .extension = steady_about_magnets,
};
