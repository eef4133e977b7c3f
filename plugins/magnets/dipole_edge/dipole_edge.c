#include "kernel.h"

#include "../../common/subjects.h"
#include "../edge.h"

typedef struct {
    face edge;
    double k0;
    kd_constants constants;
} dipole_edge;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(dipole_edge, k0, KD_NUMBER), .unit = "1/m", .help = "strength of the dipole"},
    FACE_PARAMETERS,
    {0}};

static bool create(void *self, kd_setup *setup)
{
    dipole_edge *own = self;
    const kd_constants c = own->constants = (kd_constants){
        (kd_real)horizontal_kick(&own->edge, own->k0), (kd_real)vertical_kick(&own->edge, own->k0)};
    return (setup->simplify && c.horizontal == 0 && c.vertical == 0) ||
           setup->add_map(setup, "kick");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)reference, (void)state;
    *(kd_constants *)constants = ((const dipole_edge *)self)->constants;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "dipole_edge",
    .version = "1.0",
    .help = "The linear focusing at the entry or exit of a dipole",
    .parameters = parameters,
    .example = "{\"k0\": 0.05, \"angle\": 0.1, \"half_gap\": 0.03, \"fringe_integral\": 0.5}",
    .self_size = sizeof(dipole_edge),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .extension = steady_about_magnets,
};
