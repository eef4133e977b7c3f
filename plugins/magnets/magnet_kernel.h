/* The maps that every magnet is made of: parts of a body that can be solved, and kicks for the rest
 * of the field. docs/optics.md has the formulas. A kernel file lists KICK_STAGES and the others it
 * needs. */
#pragma once

#define KD_COLUMNS(column)                                                                         \
    column(write, dt) column(read, dE) column(write, x) column(write, px) column(write, y)         \
        column(write, py)
#define KD_BUFFERS(buffer) buffer(read, higher)
#define KD_MOTION
#define THIN_STAGES(stage)                                                                         \
    stage(map, dipole) stage(map, curved_gradient) stage(lossy_map, order_1)                       \
        stage(lossy_map, order_2) stage(lossy_map, order_3) stage(lossy_map, orders_4_to_7)        \
            stage(lossy_map, orders_4_to_20)
#define KICK_STAGES(stage)                                                                         \
    THIN_STAGES(stage) stage(map, expanded) stage(lossy_map, exact) stage(lossy_map, fringe)
#include "straight.h"

enum { LOW_ORDERS = 3, HIGHEST_ORDER = 20 };

/* Of one order n: the integrated strengths over n!. */
typedef struct {
    kd_real normal, skew;
} pole;

/* A magnet has one for each of its distinct pieces. */
typedef struct {
    union {
        struct {
            kd_real length, pace;      /* m, s/m */
            kd_real curvature, k0, k1; /* 1/m, 1/m, 1/m^2 */
        } body;
        struct {
            double length, pace, k0;
            double cosine, sine;   /* of its angle */
            double chord, sagitta; /* m: sin and 1 - cos, over the curvature */
        } arc;
        struct {
            kd_real angle, pace;
            kd_real horizontal, vertical; /* what it adds to px and py on the axis */
            kd_real focusing;             /* 1/m: the curvature times order 0 */
        } dipole;
        kd_real twist;        /* 1/m^2: the curvature times order 1 */
        pole low[LOW_ORDERS]; /* from order 1 */
        kd_real weight;       /* of `higher` */
        struct {
            kd_real horizontal, vertical; /* 1/m */
        } edge;
        struct {
            kd_real length, pace;
            kd_real half_strength, x, y; /* 1/m; and m, of the axis */
        } helix;
        struct {
            kd_real strength, pace; /* 1/m, negative at an exit */
            kd_real gap, cubic;     /* 2 strength g, and strength^2/(72 g), for g = fint hgap */
            kd_real fixed;          /* 1/m of focusing that is the same for all particles */
        } fringe;
        struct {
            pole low[LOW_ORDERS]; /* for a metre, over 4; negative at an exit */
            kd_real pace;
        } end;
    } piece;
    const pole *higher; /* from order 4 */
} kd_constants;

/* Beyond 1 m a particle is lost, before it can overflow. */
KD_FUNCTION bool is_near(const kd_particle *p)
{
    return (kd_abs(p->x) <= 1) & (kd_abs(p->y) <= 1);
}

KD_FUNCTION void dipole(kd_particle *p, const kd_constants *c)
{
    p->px += kd_fma(c->piece.dipole.angle, p->motion.delta,
                    kd_fma(-c->piece.dipole.focusing, p->x, c->piece.dipole.horizontal));
    p->py += c->piece.dipole.vertical;
    p->dt = kd_fma(c->piece.dipole.angle * p->x, c->piece.dipole.pace + p->motion.lag, p->dt);
}

KD_FUNCTION void curved_gradient(kd_particle *p, const kd_constants *c)
{
    p->px = kd_fma(c->piece.twist, kd_fma(p->y * (kd_real)0.5, p->y, -p->x * p->x), p->px);
    p->py = kd_fma(c->piece.twist * p->x, p->y, p->py);
}

/* f (x + i y) + next */
KD_FUNCTION pole raise_order(pole f, const kd_particle *p, pole next)
{
    const pole raised = {kd_fma(f.normal, p->x, kd_fma(-f.skew, p->y, next.normal)),
                         kd_fma(f.normal, p->y, kd_fma(f.skew, p->x, next.skew))};
    return raised;
}

/* By Horner's rule: the field of `count` orders, over that of a unit pole of the lowest. */
KD_FUNCTION pole field_of(const pole *poles, int count, const kd_particle *p)
{
    pole f = poles[count - 1];
    KD_UNROLL
    for (int n = count - 2; n >= 0; n--)
        f = raise_order(f, p, poles[n]);
    return f;
}

/* px - i py loses f (x + i y). */
KD_FUNCTION bool deflect(kd_particle *p, pole f)
{
    p->px = kd_fma(-f.normal, p->x, kd_fma(f.skew, p->y, p->px));
    p->py = kd_fma(f.normal, p->y, kd_fma(f.skew, p->x, p->py));
    return is_near(p);
}

KD_FUNCTION bool order_1(kd_particle *p, const kd_constants *c)
{
    return deflect(p, c->piece.low[0]);
}

KD_FUNCTION bool order_2(kd_particle *p, const kd_constants *c)
{
    return deflect(p, field_of(c->piece.low, 2, p));
}

KD_FUNCTION bool order_3(kd_particle *p, const kd_constants *c)
{
    return deflect(p, field_of(c->piece.low, 3, p));
}

KD_FUNCTION bool deflect_by_higher(kd_particle *p, const kd_constants *c, int highest)
{
    const pole none = {0, 0}, sum = field_of(c->higher, highest - LOW_ORDERS, p);
    pole f = {sum.normal * c->piece.weight, sum.skew * c->piece.weight};
    KD_UNROLL
    for (int n = 0; n < LOW_ORDERS; n++)
        f = raise_order(f, p, none);
    return deflect(p, f);
}

KD_FUNCTION bool orders_4_to_7(kd_particle *p, const kd_constants *c)
{
    return deflect_by_higher(p, c, 7);
}

KD_FUNCTION bool orders_4_to_20(kd_particle *p, const kd_constants *c)
{
    return deflect_by_higher(p, c, HIGHEST_ORDER);
}

/* The hard edge of the orders from 1 to 3. It moves w = x + i y by (w conj(A) - B)/P, where B'' =
 * A' is a quarter of the field, and the momenta go with the inverse transposed Jacobian. */
KD_FUNCTION bool fringe(kd_particle *p, const kd_constants *c)
{
    pole once[LOW_ORDERS], twice[LOW_ORDERS];
    KD_UNROLL
    for (int k = 0; k < LOW_ORDERS; k++) {
        const kd_real first = (kd_real)(1.0 / (k + 2)),
                      second = (kd_real)(1.0 / ((k + 2) * (k + 3)));
        once[k].normal = c->piece.end.low[k].normal * first;
        once[k].skew = c->piece.end.low[k].skew * first;
        twice[k].normal = c->piece.end.low[k].normal * second;
        twice[k].skew = c->piece.end.low[k].skew * second;
    }
    const pole none = {0, 0},
               field = raise_order(field_of(c->piece.end.low, LOW_ORDERS, p), p, none);
    const pole a = raise_order(raise_order(field_of(once, LOW_ORDERS, p), p, none), p, none),
               b = raise_order(raise_order(field_of(twice, LOW_ORDERS, p), p, none), p, none);
    const pole over_w = {a.normal - b.normal, -a.skew - b.skew},
               mirrored = {field.normal, -field.skew};
    const pole shift = raise_order(over_w, p, none), shear = raise_order(mirrored, p, none);
    const kd_real scale = p->motion.over_momentum, dx = shift.normal * scale,
                  dy = shift.skew * scale;
    const kd_real xx = kd_fma(shear.normal, scale, 1), yy = kd_fma(-shear.normal, scale, 1),
                  xy = kd_fma(2, a.skew, shear.skew) * scale,
                  yx = kd_fma(-2, a.skew, shear.skew) * scale;
    const kd_real over_area = 1 / kd_fma(xx, yy, -xy * yx), px = p->px;
    p->px = kd_fma(yy, px, -yx * p->py) * over_area;
    p->py = kd_fma(xx, p->py, -xy * px) * over_area;
    p->x += dx;
    p->y += dy;
    p->dt = kd_fma(kd_fma(p->px, dx, p->py * dy) * scale, c->piece.end.pace + p->motion.lag, p->dt);
    return is_near(p);
}

KD_FUNCTION void expanded(kd_particle *p, const kd_constants *c)
{
    go_expanded(p, c->piece.body.length, c->piece.body.pace);
}

KD_FUNCTION bool exact(kd_particle *p, const kd_constants *c)
{
    return go_exactly(p, c->piece.body.length, c->piece.body.pace);
}

/* The sum of (-z)^k/(2k + n)!, Stumpff's function; to rounding for |z| up to 5. */
KD_FUNCTION kd_real stumpff(kd_real z, int n)
{
    enum { TERMS = KD_SINGLE ? 7 : 11 };
    double factorial = 1;
    KD_UNROLL
    for (int k = 2; k <= 2 * (TERMS - 1) + n; k++)
        factorial *= k;
    kd_real sum = (kd_real)(1 / factorial);
    KD_UNROLL
    for (int k = TERMS - 1; k > 0; k--) {
        factorial /= (2 * k + n) * (2 * k + n - 1);
        sum = kd_fma(-z, sum, (kd_real)(1 / factorial));
    }
    return sum;
}

typedef struct {
    kd_real mean, mean_slope2; /* of u and of u'^2 over the length */
} passage;

/* Solves u'' = (force - focusing u)/(1 + delta), with no branch on the sign of the focusing. */
KD_FUNCTION passage oscillate(kd_real *u, kd_real *pu, kd_real force, kd_real focusing,
                              kd_real length, kd_real over_momentum)
{
    const kd_real z = focusing * over_momentum * length * length;
    const kd_real c2 = stumpff(z, 2), c3 = stumpff(z, 3);
    const kd_real c0 = kd_fma(-z, c2, 1), c1 = kd_fma(-z, c3, 1);
    const kd_real push = kd_fma(-focusing, *u, force) * length;
    const kd_real a = *pu * over_momentum, b = push * over_momentum;
    const passage along = {
        kd_fma(length, kd_fma(a, c2, b * c3), *u),
        kd_fma(a * b, c1 * c1,
               kd_fma(a * a, kd_fma(c0, c1, 1), b * b * kd_fma(c0, c3, c2)) * (kd_real)0.5)};
    *u = kd_fma(length, kd_fma(a, c1, b * c2), *u);
    *pu = kd_fma(*pu, c0, push * c1);
    return along;
}

KD_FUNCTION bool matrix(kd_particle *p, const kd_constants *c)
{
    const kd_real length = c->piece.body.length, h = c->piece.body.curvature, k0 = c->piece.body.k0,
                  k1 = c->piece.body.k1;
    const passage x = oscillate(&p->x, &p->px, kd_fma(h, p->motion.delta, h - k0),
                                kd_fma(k0, h, k1), length, p->motion.over_momentum);
    const passage y = oscillate(&p->y, &p->py, 0, -k1, length, p->motion.over_momentum);
    take_path(p, length, kd_fma(h, x.mean, (x.mean_slope2 + y.mean_slope2) * (kd_real)0.5),
              c->piece.body.pace);
    return is_near(p);
}
