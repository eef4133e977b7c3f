#define KD_COLUMNS(column)                                                                         \
    column(write, dt) column(read, dE) column(write, x) column(write, px) column(write, y)         \
        column(write, py)
#define KD_MOTION
#define KD_STAGES(stage) stage(map, enter) stage(map, leave) stage(lossy_map, move)
#include "../../common/frame.h"

typedef struct {
    kd_real x, y, s;
} vector;

/* New axes, as the old ones see them. */
typedef struct {
    vector origin;  /* m */
    vector axis;    /* about which they are turned, times the sine of half the angle */
    kd_real cosine; /* of half the angle */
    kd_real pace;   /* s/m */
} new_axes;

typedef union {
    axes across;
    new_axes whole;
} change;

typedef struct {
    change to;
} kd_constants;

KD_FUNCTION void enter(kd_particle *p, const kd_constants *c)
{
    enter_axes(&p->x, &p->px, &p->y, &p->py, c->to.across);
}

KD_FUNCTION void leave(kd_particle *p, const kd_constants *c)
{
    leave_axes(&p->x, &p->px, &p->y, &p->py, c->to.across);
}

KD_FUNCTION vector cross(vector a, vector b)
{
    const vector product = {kd_fma(a.y, b.s, -a.s * b.y), kd_fma(a.s, b.x, -a.x * b.s),
                            kd_fma(a.x, b.y, -a.y * b.x)};
    return product;
}

KD_FUNCTION vector in_new_axes(vector v, const new_axes *to)
{
    const vector once = cross(v, to->axis), twice = cross(once, to->axis);
    const vector seen = {kd_fma(2, kd_fma(to->cosine, once.x, twice.x), v.x),
                         kd_fma(2, kd_fma(to->cosine, once.y, twice.y), v.y),
                         kd_fma(2, kd_fma(to->cosine, once.s, twice.s), v.s)};
    return seen;
}

/* The particle flies straight to the new plane s = 0, forwards or backwards. */
KD_FUNCTION bool move(kd_particle *p, const kd_constants *c)
{
    const new_axes *to = &c->to.whole;
    const kd_real momentum = 1 + p->motion.delta;
    const vector place = {p->x - to->origin.x, p->y - to->origin.y, -to->origin.s};
    const vector heading = {
        p->px, p->py, kd_sqrt(kd_fma(-p->px, p->px, kd_fma(-p->py, p->py, momentum * momentum)))};
    const vector r = in_new_axes(place, to), q = in_new_axes(heading, to);
    const kd_real reach = -r.s / q.s; /* m: the flight over the momentum */
    const bool arrives = q.s > 0;
    p->x = arrives ? kd_fma(reach, q.x, r.x) : p->x;
    p->y = arrives ? kd_fma(reach, q.y, r.y) : p->y;
    p->px = arrives ? q.x : p->px;
    p->py = arrives ? q.y : p->py;
    p->dt = arrives ? kd_fma(reach * momentum, to->pace + p->motion.lag, p->dt) : p->dt;
    return arrives;
}
