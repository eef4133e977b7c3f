/* The transverse elements of traced.py, as one would write them in C. */
#define KD_COLUMNS(column) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_STAGES(stage) stage(map, knockout) stage(lossy_map, lens) stage(map, noise)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real kick;           /* rad */
    kd_real strength;       /* m */
    kd_real exponent, edge; /* 1/m^2, m^2 */
} kd_constants;

KD_FUNCTION void knockout(kd_particle *p, const kd_constants *c)
{
    p->px += c->kick;
}

KD_FUNCTION bool lens(kd_particle *p, const kd_constants *c)
{
    const kd_real r2 = p->x * p->x + p->y * p->y + (kd_real)1e-20;
    const kd_real pull = c->strength * (1 - kd_exp(c->exponent * r2)) / r2;
    p->px -= pull * p->x;
    p->py -= pull * p->y;
    return !(r2 > c->edge);
}

KD_FUNCTION void noise(kd_particle *p, const kd_constants *c)
{
    const kd_pair normal = kd_random_normal(p->event, 1, 1);
    p->px += c->kick * (kd_real)normal.first;
    p->py += c->kick * (kd_real)normal.second;
}
