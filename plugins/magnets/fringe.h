/* Cuts the end of a dipole into the pieces of fringe_kernel.h. For host code. */
#pragma once

#include "edge.h"
#include "magnet.h"

enum { LINEAR, DIPOLE_ONLY, FULL, AS_MADX, AS_XTRACK };
#define NONLINEAR_EDGES "dipole", "full", "madx", "xtrack"

/* The pieces of an entry, in their order. Those of an exit are so many kinds further. */
enum { ONTO_FACE = OWN, FRINGE, POLE_FRINGE, GRADIENT_WEDGE, INTO_BODY, LINEAR_EDGE, END_OF_ENTRY };
enum { EXIT_KINDS = END_OF_ENTRY - OWN, AFTER_EDGES = END_OF_ENTRY + EXIT_KINDS };

typedef struct {
    face shape;
    int model;
    double incidence; /* rad between the orbit and a straight body */
} dipole_end;

static inline bool add_full_edge(magnet *m, kd_setup *setup, const dipole_end *end, bool exit)
{
    static const char *const functions[] = {"sector", "dipole_fringe", "fringe", "wedge", "sector"};
    const bool all = !kd_variables_of(setup)->may_simplify(setup),
               slanted = all || counts(setup, &end->shape.angle),
               poles = end->model != DIPOLE_ONLY && has_poles(m, setup);
    const bool needed[] = {slanted, true, poles, poles && slanted, slanted};
    for (int i = 0; i <= INTO_BODY - OWN; i++) {
        const int step = exit ? INTO_BODY - OWN - i : i;
        if (needed[step] &&
            !add_piece(m, setup, functions[step], OWN + step + exit * EXIT_KINDS, 1))
            return false;
    }
    return true;
}

static inline bool emit_at_edge(magnet *m, kd_setup *setup, const face *edge)
{
    return !m->emits || !edge->radiates || !counts(setup, &edge->angle) ||
           emit_at_face(m, setup, tangent(edge->angle));
}

/* Turns the axes by `angle` towards -x where they stand, through the field k0. */
static inline void set_turning(double angle, double k0, double pace, kd_constants *c)
{
    c->piece.arc.pace = pace;
    c->piece.arc.k0 = k0;
    c->piece.arc.cosine = angle == 0 ? 1 : kd_cospi_double(angle / KD_PI);
    c->piece.arc.sine = kd_sinpi_double(angle / KD_PI);
}

/* With the multipole fringe, the kick is that of the field which the slant adds on the midplane:
 * px gains k1 tan(e) (x^2 - y^2). xtrack has three quarters of it. */
static inline void set_wedge(const magnet *m, const dipole_end *end, kd_constants *c)
{
    const double angle = end->shape.angle, sine = kd_sinpi_double(angle / KD_PI);
    const double gradient = m->factor * normal_of(m, 1, false) / m->length,
                 own = m->factor * m->k[1] * angle;
    const bool peer = end->model == AS_XTRACK;
    c->piece.edge.horizontal = (kd_real)(peer ? own : gradient * sine * (1.25 - sine * sine));
    c->piece.edge.vertical = (kd_real)(peer ? own / 2 : gradient * sine * 0.75);
}

/* `kind` is that of an entry. */
static inline void set_edge(const magnet *m, const dipole_end *end, int kind, bool exit,
                            double pace, kd_constants *c)
{
    const double strength = m->k0 + m->factor * normal_of(m, 0, false) / m->length,
                 gap = end->shape.half_gap * end->shape.fringe_integral, sign = exit ? -1 : 1;
    if (kind == ONTO_FACE) {
        set_turning(end->shape.angle, 0, pace, c);
    } else if (kind == FRINGE) {
        c->piece.fringe.strength = (kd_real)(sign * strength);
        /* In MAD-X's twiss the gap makes a linear kick, which is the same for every particle. */
        const bool fixed = end->model == AS_MADX;
        const face bare = {.angle = end->shape.angle + end->incidence},
                   gapped = {.angle = bare.angle, .half_gap = gap, .fringe_integral = 1};
        c->piece.fringe.gap = (kd_real)(fixed ? 0 : 2 * sign * strength * gap);
        c->piece.fringe.cubic = (kd_real)(gap > 0 ? strength * strength / (72 * gap) : 0);
        c->piece.fringe.fixed =
            (kd_real)(fixed ? vertical_kick(&bare, strength) - vertical_kick(&gapped, strength)
                            : 0);
        c->piece.fringe.pace = (kd_real)pace;
    } else if (kind == POLE_FRINGE) {
        set_pole_fringe(m, sign, pace, c);
    } else if (kind == GRADIENT_WEDGE) {
        set_wedge(m, end, c);
    } else if (kind == INTO_BODY) {
        set_turning(-end->shape.angle, end->model == AS_XTRACK ? m->k0 : strength, pace, c);
    } else {
        face met = end->shape;
        met.fringe_angle += end->incidence;
        c->piece.edge.horizontal = (kd_real)horizontal_kick(&met, strength);
        c->piece.edge.vertical = (kd_real)vertical_kick(&met, strength);
    }
}
