#include "kernel.h"

#include "../../common/subjects.h"
#include "../fringe.h"

typedef struct {
    dipole_end end;
    int side;
    magnet field; /* of one metre */
} magnet_edge;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(magnet_edge, side, KD_CHOICE), .words = KD_WORDS("entry", "exit"),
     .help = "of the magnet"},
    {.name = "k0",
     .offset = offsetof(magnet_edge, field.k0),
     .type = KD_NUMBER,
     .unit = "1/m",
     .fallback = "0",
     .help = "dipole strength"},
    {.name = "k1",
     .offset = offsetof(magnet_edge, field.k[1]),
     .type = KD_NUMBER,
     .unit = "1/m^2",
     .fallback = "0",
     .help = "gradient"},
    {.name = "normal",
     .offset = offsetof(magnet_edge, field.normal),
     .type = KD_NUMBERS,
     .unit = "1/m^(n+1)",
     .absent = "none",
     .help = "further strengths for a metre, from order 0 on"},
    {.name = "skew",
     .offset = offsetof(magnet_edge, field.skew),
     .type = KD_NUMBERS,
     .unit = "1/m^(n+1)",
     .absent = "none",
     .help = "the same for skew fields"},
    FACE_PARAMETERS,
    {KD_PARAMETER(dipole_end, model, KD_CHOICE), .words = KD_WORDS(NONLINEAR_EDGES),
     .fallback = "\"full\"", .help = "as for the edge of a bend"},
    TAPER_PARAMETER(magnet_edge, field.radiation),
    {0}};

static bool create(void *self, kd_setup *setup)
{
    magnet_edge *own = self;
    magnet *m = &own->field;
    own->end.model += DIPOLE_ONLY;
    m->length = m->factor = 1;
    m->radiation.ring = kd_radiation_of(setup);
    m->emits = m->radiation.ring != NULL;
    /* The emission is on the body's side. */
    return setup->add_buffer(setup, "higher", 0) &&
           (!own->side || emit_at_edge(m, setup, &own->end.shape)) &&
           add_full_edge(m, setup, &own->end, own->side) &&
           (own->side || emit_at_edge(m, setup, &own->end.shape));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const magnet_edge *own = self;
    magnet room;
    const magnet *m = with_taper(&own->field, reference, &room);
    (void)state;
    for (int i = 0; i < m->piece_count; i++)
        set_edge(m, &own->end, m->pieces[i].kind - own->side * EXIT_KINDS, own->side,
                 1 / (reference->beta * KD_SPEED_OF_LIGHT), (kd_constants *)constants + i);
    if (m->emits)
        set_radiation(m, reference, constants);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "magnet_edge",
    .version = "1.0",
    .help = "The non-linear entry or exit of a magnet, for rings of thin slices",
    .parameters = parameters,
    .example =
        "{\"side\": \"entry\", \"k0\": 0.05, \"k1\": 0.01, \"angle\": 0.1, \"half_gap\": 0.03, "
        "\"fringe_integral\": 0.5}",
    .self_size = sizeof(magnet_edge),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .extension = steady_about_magnets,
};
