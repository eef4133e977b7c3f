#include "kernel.h"

#include "../../common/subjects.h"
#include "../magnet.h"

static const kd_parameter parameters[] = {
    LENGTH_PARAMETER,
    STRENGTH_PARAMETER("k1", k[1], "1/m^2", "above 0 it focuses in x"),
    STRENGTH_PARAMETER("k1s", ks[1], "1/m^2", "skew strength"),
    FIELD_PARAMETERS(MATRIX_FACTOR),
    STRAIGHT_MAGNET_PARAMETERS("matrix", "expanded", "exact", "matrix", "matrix_exact"),
    {0}};

static bool create(void *self, kd_setup *setup)
{
    magnet *m = self;
    m->main_order = 1;
    m->corrects = m->model > MATRIX && m->length > 0;
    m->model = m->model > MATRIX ? MATRIX : m->model;
    return add_magnet(m, setup);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "quadrupole",
    .version = "1.0",
    .help = "A thick quadrupole",
    .parameters = parameters,
    .example = "{\"length\": 0.5, \"k1\": 0.01, \"k1s\": 0.002, \"normal\": [1e-6, 0, 0.5]}",
    .self_size = sizeof(magnet),
    .create = create,
    .turn = set_magnet,
    .symplectic = true,
    .length = magnet_length,
    .energy_loss = magnet_loss,
    .extension = steady_about_magnets,
};
