#include "kernel.h"

#include "../../common/subjects.h"
#include "../edge.h"
#include "../magnet.h"

enum { ENTRY = OWN, EXIT, ENTER, OFFSET, LEAVE };

typedef struct {
    magnet body;
    face entry, exit;
    double shift_x, shift_y, roll;
} bend;

static const kd_parameter face_parameters[] = {FACE_PARAMETERS, {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(magnet, length, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .help = "along the curved reference orbit"},
    {KD_PARAMETER(magnet, angle, KD_NUMBER), .unit = "rad",
     .help = "by which the reference turns, towards -x"},
    {KD_PARAMETER(magnet, k0, KD_NUMBER), .unit = "1/m", .absent = "angle/length",
     .help = "dipole strength"},
    STRENGTH_PARAMETER("k1", k[1], "1/m^2", "gradient"),
    STRENGTH_PARAMETER("k2", k[2], "1/m^3", "sextupole strength"),
    FIELD_PARAMETERS(MATRIX_FACTOR),
    {KD_PARAMETER(bend, entry, KD_OBJECT), .members = face_parameters, .fallback = "{}",
     .help = "its linear edge; in a rectangular magnet the angle is half the bend's"},
    {KD_PARAMETER(bend, exit, KD_OBJECT), .members = face_parameters, .fallback = "{}",
     .help = "the same at the other end"},
    BODY_PARAMETERS("sector", "expanded", "exact", "matrix", "sector"),
    INTEGRATOR_PARAMETER("yoshida6"),
    {KD_PARAMETER(magnet, kicks, KD_INTEGER), .range = KD_BETWEEN(1, MOST_KICKS),
     .absent = "one for each 3.14 mrad, or as its gradient needs",
     .help = "at least so many carry what the body lacks"},
    AXES_PARAMETERS(bend, KD_NUMBER),
    {0}};

static bool add_edge(bend *b, kd_setup *setup, const face *edge, int kind)
{
    const bool idle = !counts(setup, &edge->angle) && !counts(setup, &edge->fringe_angle) &&
                      !(counts(setup, &edge->half_gap) && counts(setup, &edge->fringe_integral));
    return (idle && kd_variables_of(setup)->may_simplify(setup)) ||
           add_piece(&b->body, setup, "edge", kind, 1);
}

static bool emit_at_edge(bend *b, kd_setup *setup, const face *edge)
{
    return !b->body.emits || !edge->radiates || !counts(setup, &edge->angle) ||
           emit_at_face(&b->body, setup, tangent(edge->angle));
}

static bool create(void *self, kd_setup *setup)
{
    bend *b = self;
    magnet *m = &b->body;
    const bool shifted = counts(setup, &b->shift_x) || counts(setup, &b->shift_y) ||
                         !kd_variables_of(setup)->may_simplify(setup),
               moved = shifted || counts(setup, &b->roll);
    m->curvature = NAN;
    complete_magnet(m, setup);
    if (m->kicks == 0)
        choose_kicks(m, fmax(1, fmin(MOST_KICKS, floor(m->most.angle / 3.14159e-3))));
    return (!moved || add_piece(m, setup, "enter", ENTER, 1)) &&
           add_edge(b, setup, &b->entry, ENTRY) && prepare_magnet(m, setup) &&
           emit_at_edge(b, setup, &b->entry) && add_prepared_magnet(m, setup) &&
           emit_at_edge(b, setup, &b->exit) && add_edge(b, setup, &b->exit, EXIT) &&
           (!shifted || add_piece(m, setup, "exact", OFFSET, 1)) &&
           (!moved || add_piece(m, setup, "leave", LEAVE, 1));
}

/* At the exit the axes have turned, so a shift in the plane of the bend lies partly along the
 * orbit. */
static void set_frame(const bend *b, int kind, double pace, kd_constants *c)
{
    const axes own = axes_of(b->shift_x, b->shift_y, b->roll);
    const double outwards = b->shift_x * own.cosine + b->shift_y * own.sine;
    const double half_sine = kd_sinpi_double(b->body.angle / (2 * KD_PI));
    const double behind = outwards * kd_sinpi_double(b->body.angle / KD_PI),
                 lost = 2 * half_sine * half_sine * outwards;
    if (kind == ENTER) {
        c->piece.frame.own = own;
    } else if (kind == OFFSET) {
        c->piece.body.length = (kd_real)behind;
        c->piece.body.pace = (kd_real)pace;
    } else {
        c->piece.frame.own =
            axes_of(b->shift_x - lost * own.cosine, b->shift_y - lost * own.sine, b->roll);
        c->piece.frame.delay = (kd_real)(behind * pace);
    }
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const bend *b = self;
    magnet room;
    const magnet *m = with_taper(&b->body, reference, &room);
    const double strength = m->k0 + m->factor * listed(m->normal, 0) / m->length;
    set_magnet(m, reference, state, constants);
    for (int i = 0; i < m->piece_count; i++) {
        kd_constants *c = (kd_constants *)constants + i;
        const int kind = m->pieces[i].kind;
        if (kind == ENTRY || kind == EXIT) {
            c->piece.edge.horizontal =
                (kd_real)horizontal_kick(kind == ENTRY ? &b->entry : &b->exit, strength);
            c->piece.edge.vertical =
                (kd_real)vertical_kick(kind == ENTRY ? &b->entry : &b->exit, strength);
        } else if (kind > EXIT) {
            set_frame(b, kind, 1 / (reference->beta * KD_SPEED_OF_LIGHT), c);
        }
    }
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "bend",
    .version = "1.0",
    .help = "A thick dipole, with any other fields and with linear edges",
    .parameters = parameters,
    .example = "{\"length\": 1, \"angle\": 0.01, \"k1\": 0.01, \"entry\": {\"angle\": 0.1}, "
               "\"shift_x\": 1e-4, \"roll\": 0.01}",
    .self_size = sizeof(bend),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .length = magnet_length,
    .energy_loss = magnet_loss,
    .extension = steady_about_magnets,
};
