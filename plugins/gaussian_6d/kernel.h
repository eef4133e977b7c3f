/* Drawn in double, so that a single-precision beam is the rounded double-precision one. */
#define KD_COLUMNS(column)                                                                         \
    column(write, dt) column(write, dE) column(write, x) column(write, px) column(write, y)        \
        column(write, py)
#define KD_STAGES(stage) stage(map, draw)
#include <kickdrift/kernel.h>

/* For x, px, y, py, dt and dE. */
typedef struct {
    double center[6];
    double spread[6][6]; /* by each of six unit normal numbers */
    uint32_t seed;
} kd_constants;

KD_FUNCTION kd_real mix(const kd_constants *c, int axis, const kd_pair *xi)
{
    double sum = 0;
    KD_UNROLL
    for (int64_t k = 0; k < 3; k++)
        sum += c->spread[axis][2 * k] * xi[k].first + c->spread[axis][2 * k + 1] * xi[k].second;
    return (kd_real)(c->center[axis] + sum);
}

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair xi[] = {kd_random_normal(p->event, c->seed, 0),
                          kd_random_normal(p->event, c->seed, 1),
                          kd_random_normal(p->event, c->seed, 2)};
    p->x = mix(c, 0, xi);
    p->px = mix(c, 1, xi);
    p->y = mix(c, 2, xi);
    p->py = mix(c, 3, xi);
    p->dt = mix(c, 4, xi);
    p->dE = mix(c, 5, xi);
}
