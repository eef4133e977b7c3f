#include "kernel.h"

#include "../../common/subjects.h"
#include "../magnet.h"

static const kd_parameter parameters[] = {
    {KD_PARAMETER(magnet, length, KD_NUMBER), .unit = "m", .range = KD_AT_LEAST(0),
     .help = "along the reference orbit"},
    {.name = "ks",
     .offset = offsetof(magnet, along),
     .type = KD_NUMBER,
     .unit = "1/m",
     .help = "the field along s over the rigidity, with the charge's sign"},
    {KD_PARAMETER(magnet, axis_x, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "where that field has its axis; the other fields stay"},
    {KD_PARAMETER(magnet, axis_y, KD_NUMBER), .unit = "m", .fallback = "0", .help = "likewise"},
    FIELD_PARAMETERS(MATRIX_FACTOR),
    KICK_PARAMETERS,
    {0}};

static bool create(void *self, kd_setup *setup)
{
    magnet *m = self;
    m->model = HELIX;
    return add_magnet(m, setup);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    magnet room;
    const magnet *m = with_taper(self, reference, &room);
    set_magnet(m, reference, state, constants);
    for (int i = 0; i < m->piece_count; i++) {
        kd_constants *c = (kd_constants *)constants + i;
        if (m->pieces[i].kind != BODY)
            continue;
        c->piece.helix.half_strength = (kd_real)(m->factor * m->along / 2);
        c->piece.helix.x = (kd_real)m->axis_x;
        c->piece.helix.y = (kd_real)m->axis_y;
    }
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "solenoid",
    .version = "1.0",
    .help = "A uniform solenoid with hard edges, and any multipole fields within it",
    .parameters = parameters,
    .example = "{\"length\": 1, \"ks\": 0.01, \"normal\": [1e-6, 1e-4]}",
    .self_size = sizeof(magnet),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .length = magnet_length,
    .energy_loss = magnet_loss,
    .extension = steady_about_magnets,
};
