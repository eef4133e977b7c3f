/* Cuts a magnet into the pieces of magnet_kernel.h, and makes their constants. For host code. */
#pragma once

#include "magnet_kernel.h"
#include "radiating.h"

#include <kickdrift/ext/orbit.h>
#include <kickdrift/ext/variables.h>
#include <kickdrift/plugin.h>
#include <math.h>

enum { EXPANDED, EXACT, MATRIX, SECTOR, HELIX };
enum { AT_ENTRY = 1, AT_EXIT = 2 };
enum { UNIFORM, TEAPOT, YOSHIDA4, YOSHIDA6, AUTOMATIC };
enum { MOST_KICKS = 10000, MOST_PIECES = 48 };

typedef enum {
    BODY,
    ARC,
    DIPOLE,
    TWIST,
    LOW,
    HIGHER,
    END, /* whose share is 1 at the entry and -1 at the exit */
    OWN  /* and above: the plugin's */
} piece_kind;

typedef struct {
    int kind;
    double share; /* of the length or of the kicks */
} piece;

typedef struct {
    double length, factor;
    kd_numbers normal, skew;
    kd_numbers relative_normal, relative_skew;
    int64_t main_order; /* of the strength that they are relative to */
    bool main_is_skew, main_is_listed;
    int model, integrator, fringes;
    int64_t kicks;
    radiating radiation;
    double radiating_length; /* m, of a thin one */

    /* A plugin sets these first. A curvature of NaN follows the angle, and such a k0 the curvature.
     */
    double angle, curvature, k0;                  /* rad, 1/m, 1/m */
    double k[LOW_ORDERS + 1], ks[LOW_ORDERS + 1]; /* of each order from 1, for a metre */
    double along, axis_x, axis_y;                 /* 1/m and m, a solenoid's */
    double main;                                  /* the integrated strength of `main_order` */

    /* The pieces are cut for the largest sizes in any turn, so that programs can move them. */
    struct {
        bool known;
        double angle, curvature, k0, k1, along;
        double gradient, in_kicks, skew; /* 1/m: normal_of and skew_of for order 1 */
    } most;

    bool corrects; /* the kicks have what an exact straight has beyond an expanded one */
    bool twists;   /* the kicks have a gradient on a curved orbit */
    int order;     /* the highest in the kicks, or -1 */
    bool deflects; /* the kicks have order 0, or the angle */
    bool emits, has_dipole, tapered; /* see magnet_radiation.h */
    int piece_count;
    piece pieces[MOST_PIECES];
} magnet;

/* For a struct that opens with a magnet. */
#define FIELD_PARAMETERS(factor_range)                                                             \
    {KD_PARAMETER(magnet, normal, KD_NUMBERS), .unit = "1/m^n", .absent = "none",                  \
     .help = "integrated strengths from order 0 on, MAD's knl"},                                   \
        {KD_PARAMETER(magnet, skew, KD_NUMBERS), .unit = "1/m^n", .absent = "none",                \
         .help = "the same for skew fields, MAD's ksl"},                                           \
        RADIATION_PARAMETERS(magnet, radiation),                                                   \
    {                                                                                              \
        KD_PARAMETER(magnet, factor, KD_PROGRAM),                                                  \
            .range = factor_range, .fallback = "1",                                                \
            .help = "multiplies every strength but a bend's k0"                                    \
    }
#define ERROR_PARAMETERS                                                                           \
    {KD_PARAMETER(magnet, relative_normal, KD_NUMBERS), .absent = "none",                          \
     .help = "each is multiplied by the main integrated strength, and added to `normal`"},         \
    {                                                                                              \
        KD_PARAMETER(magnet, relative_skew, KD_NUMBERS), .absent = "none",                         \
                                                         .help = "the same for `skew`"             \
    }
#define MAIN_PARAMETER                                                                             \
    {                                                                                              \
        KD_PARAMETER(magnet, main_is_skew, KD_BOOLEAN),                                            \
            .fallback = "false", .help = "whether the main strength is the skew one"               \
    }
#define ANY_FACTOR                                                                                 \
    {                                                                                              \
        KD_RANGE_ANY, 0, 0                                                                         \
    }
#define MATRIX_FACTOR KD_BETWEEN(-4, 4) /* the pieces of a matrix are cut for a factor of 1 */

#define INTEGRATOR_PARAMETER(usual)                                                                \
    {                                                                                              \
        KD_PARAMETER(magnet, integrator, KD_CHOICE),                                               \
            .words = KD_WORDS("uniform", "teapot", "yoshida4", "yoshida6", "auto"),                \
            .fallback = "\"" usual "\"", .help = "how the kicks are spaced"                        \
    }
#define BODY_PARAMETERS(usual, ...)                                                                \
    {                                                                                              \
        KD_PARAMETER(magnet, model, KD_CHOICE), .words = KD_WORDS(__VA_ARGS__),                    \
                                                .fallback = "\"" usual "\"",                       \
                                                .help = "of the body between the kicks"            \
    }
#define KICK_PARAMETERS                                                                            \
    INTEGRATOR_PARAMETER("auto"),                                                                  \
    {                                                                                              \
        KD_PARAMETER(magnet, kicks, KD_INTEGER),                                                   \
            .range = KD_BETWEEN(1, MOST_KICKS), .absent = "as its gradient needs",                 \
            .help = "at least so many carry what the body lacks"                                   \
    }
#define STRAIGHT_MAGNET_PARAMETERS(...)                                                            \
    ERROR_PARAMETERS, MAIN_PARAMETER,                                                              \
        {KD_PARAMETER(magnet, fringes, KD_CHOICE),                                                 \
         .words = KD_WORDS("none", "entry", "exit", "both"), .fallback = "\"none\"",               \
         .help = "the ends that have the non-linear map of a hard edge"},                          \
        BODY_PARAMETERS(__VA_ARGS__), KICK_PARAMETERS
#define LENGTH_PARAMETER                                                                           \
    {                                                                                              \
        KD_PARAMETER(magnet, length, KD_NUMBER), .unit = "m", .range = KD_AT_LEAST(0),             \
                                                 .help = "along the reference orbit"               \
    }
#define STRENGTH_PARAMETER(key, member, its_unit, its_help)                                        \
    {                                                                                              \
        .name = (key), .offset = offsetof(magnet, member), .type = KD_NUMBER, .unit = (its_unit),  \
        .fallback = "0", .help = (its_help)                                                        \
    }

static inline double magnet_length(const void *self)
{
    return ((const magnet *)self)->length;
}

static inline double listed(kd_numbers list, int n)
{
    return n < list.count ? list.values[n] : 0;
}

/* Integrated, and without `factor`. In the kicks a matrix leaves out its gradient. */
static inline double normal_of(const magnet *m, int n, bool in_kicks)
{
    const bool own = n <= LOW_ORDERS && !(in_kicks && n == 1 && m->model == MATRIX);
    return listed(m->normal, n) + (own ? m->k[n] * m->length : 0) +
           listed(m->relative_normal, n) * m->main;
}

static inline double skew_of(const magnet *m, int n)
{
    return listed(m->skew, n) + (n <= LOW_ORDERS ? m->ks[n] * m->length : 0) +
           listed(m->relative_skew, n) * m->main;
}

static inline pole pole_of(const magnet *m, int n, double weight)
{
    for (int k = 2; k <= n; k++)
        weight /= k;
    return (pole){(kd_real)(weight * normal_of(m, n, true)), (kd_real)(weight * skew_of(m, n))};
}

static inline bool varies(kd_setup *setup, const double *number)
{
    return kd_variables_of(setup)->varies(setup, number, NULL);
}

/* Whether it is not 0, or a variable may move it from there. */
static inline bool counts(kd_setup *setup, const double *number)
{
    return *number != 0 || varies(setup, number);
}

/* Whether a variable sets the integrated strength of order n; `own` are those for a metre, or NULL.
 */
static inline bool order_varies(kd_setup *setup, kd_numbers list, const double *own, int n)
{
    return (n < list.count && varies(setup, &list.values[n])) ||
           (own && n <= LOW_ORDERS && varies(setup, &own[n]));
}

static inline bool has_error(kd_setup *setup, const magnet *m, int n)
{
    return (n < m->relative_normal.count && counts(setup, &m->relative_normal.values[n])) ||
           (n < m->relative_skew.count && counts(setup, &m->relative_skew.values[n]));
}

/* Whether it has, or may get, a field of the orders that have a fringe. */
static inline bool has_poles(const magnet *m, kd_setup *setup)
{
    bool any = !kd_variables_of(setup)->may_simplify(setup);
    for (int n = 1; n <= LOW_ORDERS; n++)
        any |= normal_of(m, n, false) != 0 || skew_of(m, n) != 0 || has_error(setup, m, n) ||
               order_varies(setup, m->normal, m->k, n) || order_varies(setup, m->skew, m->ks, n);
    return any;
}

static inline double largest(kd_setup *setup, const double *number)
{
    double ends[2];
    kd_variables_of(setup)->varies(setup, number, ends);
    return fmax(fabs(ends[0]), fabs(ends[1]));
}

static inline double largest_gradient(kd_setup *setup, kd_numbers list, const double *own,
                                      double length)
{
    double listed_ends[2] = {0}, own_ends[2];
    if (list.count > 1)
        kd_variables_of(setup)->varies(setup, &list.values[1], listed_ends);
    kd_variables_of(setup)->varies(setup, own, own_ends);
    return fmax(fabs(listed_ends[0] + own_ends[0] * length),
                fabs(listed_ends[1] + own_ends[1] * length));
}

/* The largest that a relative error adds to the gradient. */
static inline double largest_error(kd_setup *setup, const magnet *m, kd_numbers errors)
{
    const int n = (int)m->main_order;
    const kd_numbers list = m->main_is_skew ? m->skew : m->normal;
    if (errors.count < 2)
        return 0;
    const double own =
        n == 0 ? m->most.k0
               : (n <= LOW_ORDERS ? largest(setup, m->main_is_skew ? &m->ks[n] : &m->k[n]) : 0);
    return largest(setup, &errors.values[1]) *
           (m->main_is_listed ? (n < list.count ? largest(setup, &list.values[n]) : 0)
                              : own * m->length);
}

static inline double main_strength(const magnet *m)
{
    const int n = (int)m->main_order;
    if (m->main_is_listed)
        return listed(m->main_is_skew ? m->skew : m->normal, n);
    return m->length * (n == 0 ? m->k0 : (m->main_is_skew ? m->ks[n] : m->k[n]));
}

/* Fills in what was left to follow the angle, and finds `most`. */
static inline void complete_magnet(magnet *m, kd_setup *setup)
{
    const bool by_angle = isnan(m->curvature), by_curvature = isnan(m->k0);
    const bool curved =
        by_angle ? m->length > 0 && counts(setup, &m->angle) : counts(setup, &m->curvature);
    if (by_angle)
        m->curvature = m->length > 0 ? m->angle / m->length : 0;
    if (by_curvature)
        m->k0 = m->curvature;
    m->main = main_strength(m);
    m->most.known = true;
    m->most.along = largest(setup, &m->along);
    m->most.angle = largest(setup, &m->angle);
    m->most.curvature =
        by_angle && curved ? m->most.angle / m->length : largest(setup, &m->curvature);
    m->most.k0 = by_curvature ? m->most.curvature : largest(setup, &m->k0);
    m->most.k1 = largest(setup, &m->k[1]);
    m->most.gradient = largest_gradient(setup, m->normal, &m->k[1], m->length);
    m->most.in_kicks =
        largest_gradient(setup, m->normal, &m->k[1], m->model == MATRIX ? 0 : m->length);
    m->most.skew = largest_gradient(setup, m->skew, &m->ks[1], m->length);
    m->most.gradient += largest_error(setup, m, m->relative_normal);
    m->most.in_kicks += largest_error(setup, m, m->relative_normal);
    m->most.skew += largest_error(setup, m, m->relative_skew);
    m->twists = curved && (normal_of(m, 1, false) != 0 || has_error(setup, m, 1) ||
                           order_varies(setup, m->normal, m->k, 1) ||
                           !kd_variables_of(setup)->may_simplify(setup));
}

/* Equal pieces share their constants. */
static inline bool add_piece(magnet *m, kd_setup *setup, const char *function, int kind,
                             double share)
{
    int index = 0;
    while (index < m->piece_count &&
           !(m->pieces[index].kind == kind && m->pieces[index].share == share))
        index++;
    if (index == m->piece_count)
        m->pieces[m->piece_count++] = (piece){kind, share};
    return setup->add_map_with(setup, function, index);
}

/* Its solution is exact, so cutting it only keeps the kernel's series within their range. */
static inline bool add_body(magnet *m, kd_setup *setup, double share)
{
    static const char *const functions[] = {"expanded", "exact", "matrix", "sector", "helix"};
    const double length = fabs(share * m->length), longest_turn = 0.2; /* rad */
    double cuts = 1;
    if (m->model == MATRIX)
        cuts = fmax(1, ceil(length * sqrt(m->most.k0 * m->most.curvature + m->most.k1)));
    if (m->model == SECTOR)
        cuts = fmax(1, ceil(length * fmax(m->most.k0, m->most.curvature) / longest_turn));
    if (m->model == HELIX)
        cuts = fmax(1, ceil(length * m->most.along));
    if (cuts > 100)
        return setup->fail(setup, NULL,
                           "it is far too strong for its length; give strengths for a metre, over "
                           "the beam's rigidity");
    for (int i = 0; length > 0 && i < cuts; i++)
        if (!add_piece(m, setup, functions[m->model], m->model == SECTOR ? ARC : BODY,
                       share / cuts))
            return false;
    return true;
}

static inline bool add_correction(magnet *m, kd_setup *setup, double share)
{
    return !m->corrects || (add_piece(m, setup, "exact", BODY, share) &&
                            add_piece(m, setup, "expanded", BODY, -share));
}

static inline bool add_kick(magnet *m, kd_setup *setup, double share)
{
    static const char *const low[] = {NULL, "order_1", "order_2", "order_3"};
    return add_correction(m, setup, share / 2) &&
           (!m->deflects || add_piece(m, setup, "dipole", DIPOLE, share)) &&
           (!m->twists || add_piece(m, setup, "curved_gradient", TWIST, share)) &&
           (m->order < 1 ||
            add_piece(m, setup, low[m->order < LOW_ORDERS ? m->order : LOW_ORDERS], LOW, share)) &&
           (m->order <= LOW_ORDERS ||
            add_piece(m, setup, m->order <= 7 ? "orders_4_to_7" : "orders_4_to_20", HIGHER,
                      share)) &&
           add_correction(m, setup, share / 2);
}

/* Kicks of these weights in `steps` of the magnet's `all`, each in the middle of as much of the
 * body. */
static inline bool add_sequence(magnet *m, kd_setup *setup, const double *weights, int count,
                                int64_t steps, int64_t all,
                                bool (*body)(magnet *m, kd_setup *setup, double share))
{
    double before = 0;
    for (int64_t i = 0; i < steps * count; i++) {
        const double share = weights[i % count] / (double)all;
        if (!body(m, setup, (before + share) / 2) || !add_kick(m, setup, share))
            return false;
        before = share;
    }
    return body(m, setup, before / 2);
}

#include "magnet_radiation.h"

static inline bool add_steps(magnet *m, kd_setup *setup, const double *weights, int count)
{
    const int64_t steps = (m->kicks + count - 1) / count;
    return m->emits && count > 1
               ? add_emitting_steps(m, setup, weights, count)
               : add_sequence(m, setup, weights, count, steps, steps, add_emitting_body);
}

static inline bool add_teapot(magnet *m, kd_setup *setup)
{
    const double n = (double)m->kicks, end = 1 / (2 * n + 2);
    for (int64_t i = 0; i < m->kicks; i++)
        if (!add_emitting_body(m, setup, i > 0 ? n / (n * n - 1) : end) ||
            !add_kick(m, setup, 1 / n))
            return false;
    return add_emitting_body(m, setup, end);
}

/* Yoshida, Physics Letters A 150 (1990) 262; the sixth order is his solution A. */
static inline bool add_integrator(magnet *m, kd_setup *setup)
{
    const double g = 1.3512071919596578, w1 = 0.784513610477557, w2 = 0.235573213359358,
                 w3 = -1.177679984178871;
    if (m->integrator == YOSHIDA6)
        return add_steps(m, setup, (const double[]){w1, w2, w3, 1 - 2 * (w1 + w2 + w3), w3, w2, w1},
                         7);
    if (m->integrator == YOSHIDA4)
        return add_steps(m, setup, (const double[]){g, 1 - 2 * g, g}, 3);
    return m->integrator == TEAPOT && m->kicks > 1 ? add_teapot(m, setup)
                                                   : add_steps(m, setup, (const double[]){1}, 1);
}

static inline bool find_order(magnet *m, kd_setup *setup)
{
    const double given =
        fmax(fmax((double)m->normal.count, (double)m->skew.count),
             fmax((double)m->relative_normal.count, (double)m->relative_skew.count));
    const bool simplify = kd_variables_of(setup)->may_simplify(setup);
    m->order = -1;
    for (int n = 0; n < given || n <= LOW_ORDERS; n++) {
        const bool acts = normal_of(m, n, true) != 0 || skew_of(m, n) != 0;
        if (acts && n > HIGHEST_ORDER)
            return setup->fail(setup, normal_of(m, n, true) != 0 ? "normal" : "skew",
                               "it has order %d, but the highest is %d", n, HIGHEST_ORDER);
        const bool kept =
            !simplify || has_error(setup, m, n) || order_varies(setup, m->skew, m->ks, n) ||
            order_varies(setup, m->normal, n == 1 && m->model == MATRIX ? NULL : m->k, n);
        if (acts || (kept && n <= HIGHEST_ORDER))
            m->order = n;
    }
    const bool in_kicks = m->length == 0 || m->model < MATRIX;
    m->deflects = !simplify || has_error(setup, m, 0) || normal_of(m, 0, true) != 0 ||
                  skew_of(m, 0) != 0 || order_varies(setup, m->normal, NULL, 0) ||
                  order_varies(setup, m->skew, NULL, 0) ||
                  (in_kicks && (counts(setup, &m->angle) || counts(setup, &m->k0)));
    const kd_buffer *higher =
        setup->add_buffer(setup, "higher", m->order > LOW_ORDERS ? HIGHEST_ORDER - LOW_ORDERS : 0);
    for (int n = 0; higher && n < higher->length; n++)
        ((pole *)higher->initial)[n] = pole_of(m, LOW_ORDERS + 1 + n, 1);
    return higher != NULL;
}

/* For the tunes to about 1e-5, where beta is ten lengths. Over a phase phi, n thin lenses are too
 * strong by phi^2/(6 n^2), and integrators of higher order need some steps for each radian. */
static inline double count_kicks(const magnet *m, int integrator)
{
    const double in_kicks = m->length * hypot(m->most.in_kicks, m->most.skew);
    const double phase = phase_of(m);
    const double thin = ceil(phase * sqrt(in_kicks / 6e-5));
    if (!(thin > 1))
        return 1;
    if (integrator == YOSHIDA6)
        return 7 * ceil(phase / 0.3);
    return integrator == YOSHIDA4 ? 3 * ceil(phase / 0.1) : thin;
}

static inline void choose_kicks(magnet *m, double fewest)
{
    const int integrator = m->integrator == AUTOMATIC ? YOSHIDA6 : m->integrator;
    const double needed = fmin(MOST_KICKS, count_kicks(m, integrator));
    m->kicks = (int64_t)fewest;
    if (needed > 1) {
        m->kicks = (int64_t)fmax(needed, fewest);
        m->integrator = integrator;
    }
}

static inline bool add_fringe(magnet *m, kd_setup *setup, int end)
{
    return !(m->fringes & end) || !has_poles(m, setup) ||
           add_piece(m, setup, "fringe", END, end == AT_ENTRY ? 1 : -1);
}

static inline bool prepare_magnet(magnet *m, kd_setup *setup)
{
    if (!m->most.known)
        complete_magnet(m, setup);
    return find_order(m, setup) && plan_radiation(m, setup);
}

static inline bool add_prepared_magnet(magnet *m, kd_setup *setup)
{
    if (m->kicks == 0)
        choose_kicks(m, 1);
    if (m->length == 0 && m->fringes)
        return setup->fail(setup, "fringes",
                           "a thin magnet has none; give it a length, or add a magnet_edge");
    if (m->length == 0)
        return m->emits ? add_thin_emitter(m, setup) : add_kick(m, setup, 1);
    return add_fringe(m, setup, AT_ENTRY) &&
           (m->deflects || m->order > 0 || m->twists || m->corrects
                ? add_integrator(m, setup)
                : add_emitting_body(m, setup, 1)) &&
           add_fringe(m, setup, AT_EXIT);
}

/* All of a plugin's `create`, but for a dipole's edges. */
static inline bool add_magnet(void *self, kd_setup *setup)
{
    return prepare_magnet(self, setup) && add_prepared_magnet(self, setup);
}

/* The `create` of a magnet whose main strength has that order. */
#define CREATE_OF_ORDER(order)                                                                     \
    static bool create(void *self, kd_setup *setup)                                                \
    {                                                                                              \
        ((magnet *)self)->main_order = order;                                                      \
        return add_magnet(self, setup);                                                            \
    }

static inline void set_pole_fringe(const magnet *m, double sign, double pace, kd_constants *c)
{
    double weight = sign * m->factor / (4 * m->length);
    for (int n = 1; n <= LOW_ORDERS; weight /= ++n)
        c->piece.end.low[n - 1] =
            (pole){(kd_real)(weight * normal_of(m, n, false)), (kd_real)(weight * skew_of(m, n))};
    c->piece.end.pace = (kd_real)pace;
}

static inline void set_arc(const magnet *m, double length, double pace, kd_constants *c)
{
    const double half_turns = m->curvature * length / KD_PI,
                 half_sine = kd_sinpi_double(half_turns / 2);
    c->piece.arc.length = length;
    c->piece.arc.pace = pace;
    c->piece.arc.k0 = m->k0;
    c->piece.arc.cosine = 1 - 2 * half_sine * half_sine;
    c->piece.arc.sine = kd_sinpi_double(half_turns);
    c->piece.arc.chord = m->curvature != 0 ? c->piece.arc.sine / m->curvature : length;
    c->piece.arc.sagitta = m->curvature != 0 ? 2 * half_sine * half_sine / m->curvature : 0;
}

/* A body with no field leaves the angle and k0 to the kicks. */
static inline void set_dipole(const magnet *m, double share, double pace, kd_constants *c)
{
    const bool in_kicks = m->length == 0 || m->model < MATRIX;
    const double angle = in_kicks ? m->angle : 0;
    const double field = m->factor * normal_of(m, 0, true) + (in_kicks ? m->k0 * m->length : 0);
    c->piece.dipole.angle = (kd_real)(share * angle);
    c->piece.dipole.pace = (kd_real)pace;
    c->piece.dipole.horizontal = (kd_real)(share * (angle - field));
    c->piece.dipole.vertical = (kd_real)(share * m->factor * skew_of(m, 0));
    c->piece.dipole.focusing = (kd_real)(share * m->curvature * field);
}

static inline void set_piece(const magnet *m, piece own, double pace, kd_constants *c)
{
    const double weight = own.share * m->factor;
    if (own.kind == BODY) {
        c->piece.body.length = (kd_real)(own.share * m->length);
        c->piece.body.pace = (kd_real)pace;
        c->piece.body.curvature = (kd_real)m->curvature;
        c->piece.body.k0 = (kd_real)m->k0;
        c->piece.body.k1 = (kd_real)(m->factor * m->k[1]);
    } else if (own.kind == ARC) {
        set_arc(m, own.share * m->length, pace, c);
    } else if (own.kind == DIPOLE) {
        set_dipole(m, own.share, pace, c);
    } else if (own.kind == TWIST) {
        c->piece.twist = (kd_real)(weight * m->curvature * normal_of(m, 1, false));
    } else if (own.kind == LOW) {
        for (int n = 1; n <= LOW_ORDERS && n <= m->order; n++)
            c->piece.low[n - 1] = pole_of(m, n, weight);
    } else if (own.kind == HIGHER) {
        c->piece.weight = (kd_real)weight;
    } else if (own.kind == END) {
        set_pole_fringe(m, own.share, pace, c);
    }
}

static inline void set_magnet(const void *self, const kd_reference *reference, void *state,
                              void *constants)
{
    magnet room;
    const magnet *m = with_taper(self, reference, &room);
    const double pace = 1 / (reference->beta * KD_SPEED_OF_LIGHT);
    (void)state;
    for (int i = 0; i < m->piece_count; i++)
        set_piece(m, m->pieces[i], pace, (kd_constants *)constants + i);
    if (m->emits)
        set_radiation(m, reference, constants);
}
