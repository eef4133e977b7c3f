#include "kernel.h"

#include "../../common/subjects.h"
#include "../edge.h"
#include "../radiating.h"

typedef struct {
    face edge;
    double k0;
    kd_constants constants;
    radiating radiation;
} dipole_edge;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(dipole_edge, k0, KD_NUMBER), .unit = "1/m", .help = "strength of the dipole"},
    FACE_PARAMETERS,
    TAPER_PARAMETER(dipole_edge, radiation),
    {0}};

static bool create(void *self, kd_setup *setup)
{
    dipole_edge *own = self;
    const kd_constants c = own->constants = (kd_constants){
        (kd_real)horizontal_kick(&own->edge, own->k0), (kd_real)vertical_kick(&own->edge, own->k0)};
    if (setup->simplify && c.horizontal == 0 && c.vertical == 0)
        return true;
    own->radiation.ring = kd_radiation_of(setup);
    return setup->add_map(setup, "kick") &&
           (!own->radiation.ring || !own->edge.radiates ||
            add_emission(&own->radiation, setup, (stretch){0, -tangent(own->edge.angle)}));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const dipole_edge *own = self;
    kd_constants *c = constants;
    (void)state;
    *c = own->constants;
    if (!own->radiation.ring)
        return;
    const double k0 = own->k0 * (1 + taper_of(&own->radiation, reference));
    emission shared = emission_at(&own->radiation, reference);
    shared.field[0][0] = (kd_real)k0;
    *c = (kd_constants){(kd_real)horizontal_kick(&own->edge, k0),
                        (kd_real)vertical_kick(&own->edge, k0)};
    set_emissions(&own->radiation, &shared, (emission *)(c + 1));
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
