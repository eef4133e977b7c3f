#include "kernel.h"

#include "../../common/subjects.h"
#include "../fringe.h"

enum { INTO_BOX = AFTER_EDGES, OUT_OF_BOX };

typedef struct {
    magnet body;
    dipole_end entry, exit;
    int is_straight;
    double body_shift, body_yaw;
    kd_orbit orbit; /* once it is created; a straight body has another length, and no angle */
} bend;

static const kd_parameter end_parameters[] = {
    FACE_PARAMETERS,
    {KD_PARAMETER(dipole_end, model, KD_CHOICE), .words = KD_WORDS("linear", NONLINEAR_EDGES),
     .fallback = "\"linear\"", .help = "all but the first give the edge its chromaticity"},
    {0}};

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
    ERROR_PARAMETERS,
    {KD_PARAMETER(bend, entry, KD_OBJECT), .members = end_parameters, .fallback = "{}",
     .help = "its edge; in a rectangular magnet with a curved body the angle is half the bend's"},
    {KD_PARAMETER(bend, exit, KD_OBJECT), .members = end_parameters, .fallback = "{}",
     .help = "the same at the other end"},
    BODY_PARAMETERS("sector", "expanded", "exact", "matrix", "sector"),
    INTEGRATOR_PARAMETER("yoshida6"),
    {KD_PARAMETER(magnet, kicks, KD_INTEGER), .range = KD_BETWEEN(1, MOST_KICKS),
     .absent = "one for each 3.14 mrad, or as its gradient needs",
     .help = "at least so many carry what the body lacks"},
    {.name = "body",
     .offset = offsetof(bend, is_straight),
     .type = KD_CHOICE,
     .words = KD_WORDS("curved", "straight"),
     .fallback = "\"curved\"",
     .help = "whether its fields follow the orbit, or a straight axis"},
    {KD_PARAMETER(bend, body_shift, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "of a straight body towards x; at 0 the orbit's sagitta is centred in it"},
    {KD_PARAMETER(bend, body_yaw, KD_NUMBER), .unit = "rad", .range = KD_BETWEEN(-1, 1),
     .fallback = "0", .help = "of a straight body against the chord, towards x"},
    {0}};

static bool add_edge(bend *b, kd_setup *setup, const dipole_end *end, bool exit)
{
    const face *edge = &end->shape;
    if (end->model != LINEAR)
        return add_full_edge(&b->body, setup, end, exit);
    const bool idle = !b->is_straight && !counts(setup, &edge->angle) &&
                      !counts(setup, &edge->fringe_angle) &&
                      !(counts(setup, &edge->half_gap) && counts(setup, &edge->fringe_integral));
    return (idle && kd_variables_of(setup)->may_simplify(setup)) ||
           add_piece(&b->body, setup, "edge", LINEAR_EDGE + exit * EXIT_KINDS, 1);
}

static double sine(double angle)
{
    return kd_sinpi_double(angle / KD_PI);
}

static double cosine(double angle)
{
    return kd_cospi_double(angle / KD_PI);
}

/* rad between the orbit and a straight body's axis, at the entry or the exit. */
static double incidence(const bend *b, bool exit)
{
    return b->orbit.angle / 2 + (exit ? b->body_yaw : -b->body_yaw);
}

static void straighten(bend *b)
{
    magnet *m = &b->body;
    const double half = m->angle / 2;
    m->length *= cosine(b->body_yaw) * (half != 0 ? sine(half) / half : 1);
    m->angle = m->curvature = m->most.angle = m->most.curvature = 0;
    m->twists = false;
}

static bool create(void *self, kd_setup *setup)
{
    bend *b = self;
    magnet *m = &b->body;
    if (!b->is_straight && (counts(setup, &b->body_shift) || counts(setup, &b->body_yaw)))
        return setup->fail(setup, "body", "body_shift and body_yaw are for a \"straight\" one");
    if (b->is_straight && !(fabs(m->angle) / 2 + fabs(b->body_yaw) < 1.5))
        return setup->fail(setup, "angle",
                           "the orbit would not pass a straight body; cut it into parts");
    m->curvature = NAN;
    complete_magnet(m, setup);
    b->orbit = (kd_orbit){m->length, m->angle, m->curvature};
    const double fewest = fmax(1, fmin(MOST_KICKS, floor(m->most.angle / 3.14159e-3)));
    if (b->is_straight)
        straighten(b);
    if (m->kicks == 0)
        choose_kicks(m, fewest);
    return (!b->is_straight || add_piece(m, setup, "sector", INTO_BOX, 1)) &&
           add_edge(b, setup, &b->entry, false) && prepare_magnet(m, setup) &&
           emit_at_edge(m, setup, &b->entry.shape) && add_prepared_magnet(m, setup) &&
           emit_at_edge(m, setup, &b->exit.shape) && add_edge(b, setup, &b->exit, true) &&
           (!b->is_straight || add_piece(m, setup, "sector", OUT_OF_BOX, 1));
}

/* The axes turn onto a straight body's, and shift to it. The reference still travels the arc. */
static void set_box(const bend *b, bool exit, double pace, kd_constants *c)
{
    const double own = incidence(b, exit), middle = (sine(own) - sine(incidence(b, !exit))) / 2,
                 quarter = sine(b->orbit.angle / 4);
    /* m, where the orbit is in the body: half way along it, and at this end. */
    const double centre =
        (quarter != 0 ? quarter * quarter / b->orbit.curvature : 0) - b->body_shift;
    const double offset = centre - b->body.length / 2 * (sine(own) + middle) /
                                       (cosine(own) + sqrt(1 - middle * middle));
    set_turning(own, 0, pace, c);
    c->piece.arc.chord = exit ? -offset * c->piece.arc.sine : 0;
    c->piece.arc.sagitta = exit ? offset * c->piece.arc.cosine : -offset;
    c->piece.arc.length = exit ? b->orbit.length - b->body.length : 0;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const bend *b = self;
    magnet room;
    const magnet *m = with_taper(&b->body, reference, &room);
    const double pace = 1 / (reference->beta * KD_SPEED_OF_LIGHT);
    set_magnet(m, reference, state, constants);
    for (int i = 0; i < m->piece_count; i++) {
        kd_constants *c = (kd_constants *)constants + i;
        const int kind = m->pieces[i].kind;
        const bool exit = kind >= END_OF_ENTRY;
        dipole_end end = exit ? b->exit : b->entry;
        end.incidence = b->is_straight ? incidence(b, exit) : 0;
        if (kind >= INTO_BOX)
            set_box(b, kind == OUT_OF_BOX, pace, c);
        else if (kind >= OWN)
            set_edge(m, &end, kind - exit * EXIT_KINDS, exit, pace, c);
    }
}

static double arc_length(const void *self)
{
    const bend *b = self;
    return b->orbit.length > 0 ? b->orbit.length : b->body.length;
}

/* In a straight body the orbit is longer than the body. */
static double energy_loss(const void *self, const kd_reference *reference)
{
    return magnet_loss(self, reference) * (arc_length(self) / magnet_length(self));
}

static kd_orbit orbit(const void *self)
{
    return ((const bend *)self)->orbit;
}

static const void *extension(const char *name)
{
    static const kd_ext_bending bending = {orbit};
    return strcmp(name, KD_EXT_BENDING) == 0 ? &bending : steady_about_magnets(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "bend",
    .version = "1.0",
    .help = "A thick dipole, with any other fields and with its edges",
    .parameters = parameters,
    .example = "{\"length\": 1, \"angle\": 0.01, \"k1\": 0.01, \"entry\": {\"angle\": 0.1}, "
               "\"exit\": {\"angle\": 0.1, \"model\": \"full\"}}",
    .self_size = sizeof(bend),
    .create = create,
    .turn = turn,
    .symplectic = true,
    .length = arc_length,
    .energy_loss = energy_loss,
    .extension = extension,
};
