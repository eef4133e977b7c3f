/* The kick of an oncoming Gaussian bunch. In 6D a particle is boosted to where the collision is
 * head-on, meets the slices, and is boosted back (Hirata's synchro-beam map); docs/colliders.md has
 * the formulas. All is in double, whatever the precision. */
#pragma once

#define KD_COLUMNS(column)                                                                         \
    column(write, dt) column(write, dE) column(write, x) column(write, px) column(write, y)        \
        column(write, py)
#define KD_STAGES(stage)                                                                           \
    stage(map, thin_lens) stage(lossy_map, enter) stage(map, meet_slice) stage(lossy_map, leave)
#include "../../common/gaussian_field.h"

typedef struct {
    double x, px, y, py, dt, dE;
} place;

/* z is the lead on the other bunch's centre (m), and d is dE over beta p. */
typedef struct {
    double x, px, y, py, z, d;
} ray;

typedef struct {
    double sine, cosine, tangent, secant; /* of half the crossing angle */
    double nx, ny;                        /* its plane */
} crossing;

typedef struct {
    double x_x, x_px, px_px, y_y, y_py, py_py, x_y, x_py, px_y, px_py;
} second_moments;

typedef struct {
    double center_x, center_y; /* m */
    cross_section section;
    double strength; /* m */
    double less_px, less_py;
} lens;

typedef struct {
    place center, back; /* where a ray of 0 is on entering and on leaving */
    crossing angle;
    double speed, pace;         /* m/s, s/m */
    double energy, over_energy; /* eV for a d of 1, and its inverse */
} gate;

/* In the boosted frame. */
typedef struct {
    double x, px, y, py;
    double dt, reach; /* s, m/s: a particle meets it at reach (dt - its own dt) */
    second_moments moments;
    double strength, energy; /* m, eV */
} slice;

typedef union {
    lens thin;
    gate ends;
    slice one;
} kd_constants;

KD_FUNCTION void thin_lens(kd_particle *p, const kd_constants *c)
{
    const lens *own = &c->thin;
    const gaussian_field field =
        field_at(&own->section, p->x - own->center_x, p->y - own->center_y);
    p->px += (kd_real)kd_fma_double(own->strength, field.x, -own->less_px);
    p->py += (kd_real)kd_fma_double(own->strength, field.y, -own->less_py);
}

/* 1 + d - pz, with nothing to cancel; NaN if the ray does not move forwards. */
KD_FUNCTION double lag_of(ray r)
{
    const double across = kd_fma_double(r.px, r.px, r.py * r.py), momentum = 1 + r.d;
    return across / (momentum + kd_sqrt_double(kd_fma_double(momentum, momentum, -across)));
}

KD_FUNCTION ray boosted(ray r, const crossing *a)
{
    const double lag = lag_of(r), own_lag = lag * a->secant * a->secant, push = lag * a->tangent;
    const double px = (r.px - push * a->nx) * a->secant, py = (r.py - push * a->ny) * a->secant;
    const double d = r.d + (push - (r.px * a->nx + r.py * a->ny)) * a->tangent;
    const double flight = (r.x * a->nx + r.y * a->ny) * a->sine / (1 + d - own_lag);
    const double aside = r.z * a->tangent;
    const ray result = {r.x + (aside * a->nx + px * flight), px,
                        r.y + (aside * a->ny + py * flight), py,
                        r.z * a->secant - own_lag * flight,  d};
    return result;
}

KD_FUNCTION ray unboosted(ray r, const crossing *a)
{
    const double own_lag = lag_of(r), push = own_lag * a->cosine * a->sine;
    const double px = r.px * a->cosine + push * a->nx, py = r.py * a->cosine + push * a->ny;
    const double slope = r.px * a->nx + r.py * a->ny;
    const double flight = (r.x * a->nx + r.y * a->ny - r.z * a->sine) * a->sine /
                          (1 + r.d - own_lag + (slope + own_lag * a->sine) * a->sine);
    const double z = (r.z + own_lag * flight) * a->cosine, aside = z * a->tangent;
    const ray result = {r.x - (aside * a->nx + r.px * flight),
                        px,
                        r.y - (aside * a->ny + r.py * flight),
                        py,
                        z,
                        r.d + slope * a->sine};
    return result;
}

/* Between the maps dt holds z times the cosine, and both it and dE keep their origins. So they
 * hardly change, and the optics may hold them. */
KD_FUNCTION place entered(place p, const gate *e)
{
    const ray before = {p.x - e->center.x,
                        p.px - e->center.px,
                        p.y - e->center.y,
                        p.py - e->center.py,
                        (e->center.dt - p.dt) * e->speed,
                        (p.dE - e->center.dE) * e->over_energy};
    const ray r = boosted(before, &e->angle);
    const place result = {r.x,
                          r.px,
                          r.y,
                          r.py,
                          kd_fma_double(-r.z * e->angle.cosine, e->pace, e->center.dt),
                          kd_fma_double(r.d, e->energy, e->center.dE)};
    return result;
}

KD_FUNCTION place left(place p, const gate *e)
{
    const ray before = {p.x,
                        p.px,
                        p.y,
                        p.py,
                        (e->center.dt - p.dt) * e->speed * e->angle.secant,
                        (p.dE - e->center.dE) * e->over_energy};
    const ray r = unboosted(before, &e->angle);
    const place result = {r.x + e->back.x,
                          r.px + e->back.px,
                          r.y + e->back.y,
                          r.py + e->back.py,
                          kd_fma_double(-r.z, e->pace, e->back.dt),
                          kd_fma_double(r.d, e->energy, e->back.dE)};
    return result;
}

KD_FUNCTION place kicked(place p, const slice *c)
{
    const second_moments *m = &c->moments;
    const double s = (c->dt - p.dt) * c->reach, ux = p.px - c->px, uy = p.py - c->py;
    /* Half the rates at which the slice's moments grow there. */
    const double mixed = (m->x_py + m->px_y) / 2, xx = kd_fma_double(s, m->px_px, m->x_px),
                 xy = kd_fma_double(s, m->px_py, mixed), yy = kd_fma_double(s, m->py_py, m->y_py);
    const cross_section section = cross_section_of(kd_fma_double(s, xx + m->x_px, m->x_x),
                                                   kd_fma_double(s, xy + mixed, m->x_y),
                                                   kd_fma_double(s, yy + m->y_py, m->y_y));
    const gaussian_field field =
        field_at(&section, kd_fma_double(s, ux, p.x - c->x), kd_fma_double(s, uy, p.y - c->y));
    const double fx = c->strength * field.x, fy = c->strength * field.y;
    const double work =
        kd_fma_double(fx, kd_fma_double(fx, 0.5, ux), fy * kd_fma_double(fy, 0.5, uy));
    const double gain =
        kd_fma_double(c->strength, weighted_gradient(&section, &field, xx, xy, yy), work);
    const place result = {kd_fma_double(-s, fx, p.x),
                          p.px + fx,
                          kd_fma_double(-s, fy, p.y),
                          p.py + fy,
                          p.dt,
                          kd_fma_double(gain, c->energy / 2, p.dE)};
    return result;
}

KD_FUNCTION place place_of(const kd_particle *p)
{
    const place own = {p->x, p->px, p->y, p->py, p->dt, p->dE};
    return own;
}

/* One that would be no number stays as it is, and is lost. */
KD_FUNCTION bool move_if_possible(kd_particle *p, place to)
{
    const bool possible = kd_abs_double(to.x) < 1e30;
    p->x = possible ? (kd_real)to.x : p->x;
    p->px = possible ? (kd_real)to.px : p->px;
    p->y = possible ? (kd_real)to.y : p->y;
    p->py = possible ? (kd_real)to.py : p->py;
    p->dt = possible ? (kd_real)to.dt : p->dt;
    p->dE = possible ? (kd_real)to.dE : p->dE;
    return possible;
}

KD_FUNCTION bool enter(kd_particle *p, const kd_constants *c)
{
    return move_if_possible(p, entered(place_of(p), &c->ends));
}

KD_FUNCTION void meet_slice(kd_particle *p, const kd_constants *c)
{
    const place to = kicked(place_of(p), &c->one);
    p->x = (kd_real)to.x;
    p->px = (kd_real)to.px;
    p->y = (kd_real)to.y;
    p->py = (kd_real)to.py;
    p->dE = (kd_real)to.dE;
}

KD_FUNCTION bool leave(kd_particle *p, const kd_constants *c)
{
    return move_if_possible(p, left(place_of(p), &c->ends));
}
