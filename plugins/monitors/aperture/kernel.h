/* Keeps a particle on the boundary, and loses one that is no number. */
#define KD_COLUMNS(column) column(read, x) column(read, y)
#define KD_STAGES(stage)                                                                           \
    stage(lossy_map, rectangle) stage(lossy_map, ellipse) stage(lossy_map, any_shape)
#include "../../common/frame.h"

typedef struct {
    kd_real x2, y2, product; /* m^2: the squares of the half axes, and their product; 0 for none */
} oval;

typedef struct {
    kd_real min_x, max_x, min_y, max_y; /* m */
    oval whole, corner;
    kd_real corner_x, corner_y; /* m */
    axes own;
} kd_constants;

KD_FUNCTION bool in_rectangle(kd_real x, kd_real y, const kd_constants *c)
{
    return (x >= c->min_x) & (x <= c->max_x) & (y >= c->min_y) & (y <= c->max_y);
}

KD_FUNCTION bool in_oval(kd_real x, kd_real y, oval shape)
{
    return x * x * shape.y2 + y * y * shape.x2 <= shape.product;
}

KD_FUNCTION bool rectangle(kd_particle *p, const kd_constants *c)
{
    return in_rectangle(p->x, p->y, c);
}

KD_FUNCTION bool ellipse(kd_particle *p, const kd_constants *c)
{
    return in_oval(p->x, p->y, c->whole);
}

KD_FUNCTION kd_real beyond(kd_real u, kd_real low, kd_real high)
{
    return u < low ? low - u : (u > high ? u - high : 0);
}

KD_FUNCTION bool any_shape(kd_particle *p, const kd_constants *c)
{
    kd_real x = p->x - c->own.x, y = p->y - c->own.y;
    roll_pair(&x, &y, c->own.cosine, c->own.sine);
    const kd_real u = beyond(x, c->min_x + c->corner_x, c->max_x - c->corner_x);
    const kd_real v = beyond(y, c->min_y + c->corner_y, c->max_y - c->corner_y);
    return (int)in_rectangle(x, y, c) & (int)in_oval(x, y, c->whole) &
           ((u == 0) | (v == 0) | (int)in_oval(u, v, c->corner));
}
