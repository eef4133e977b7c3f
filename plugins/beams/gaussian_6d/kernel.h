/* Drawn in double, so that a single-precision beam is the rounded double-precision one. */
#define KD_COLUMNS(column)                                                                         \
    column(write, dt) column(write, dE) column(write, x) column(write, px) column(write, y)        \
        column(write, py)
#define KD_BUFFERS(buffer) buffer(turn, points)
#define KD_STAGES(stage) stage(map, draw) stage(map, fill_well)
#include "../outline.h"

/* For x, px, y, py, dt and dE. */
typedef struct {
    double center[6];
    /* By each of six unit normal numbers. For `fill_well` the last two are dt and dE as drawn. */
    double spread[6][6];
} linear_map;

typedef struct {
    linear_map map;
    uint32_t seed;
    bunch_outline outline;
    bunch_point *points;
} kd_constants;

KD_FUNCTION kd_real mix(const linear_map *map, int axis, const kd_pair *xi)
{
    double sum = 0;
    KD_UNROLL
    for (int64_t k = 0; k < 3; k++)
        sum += map->spread[axis][2 * k] * xi[k].first + map->spread[axis][2 * k + 1] * xi[k].second;
    return (kd_real)(map->center[axis] + sum);
}

KD_FUNCTION void place_particle(kd_particle *p, const kd_constants *c, double first, double second)
{
    const kd_pair along = {first, second};
    const kd_pair xi[] = {kd_random_normal(p->event, c->seed, 0),
                          kd_random_normal(p->event, c->seed, 1), along};
    p->x = mix(&c->map, 0, xi);
    p->px = mix(&c->map, 1, xi);
    p->y = mix(&c->map, 2, xi);
    p->py = mix(&c->map, 3, xi);
    p->dt = mix(&c->map, 4, xi);
    p->dE = mix(&c->map, 5, xi);
}

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair xi = kd_random_normal(p->event, c->seed, 2);
    place_particle(p, c, xi.first, xi.second);
}

KD_FUNCTION void fill_well(kd_particle *p, const kd_constants *c)
{
    const kd_pair drawn = draw_thermal(&c->outline, c->points, p->event, c->seed, 2);
    place_particle(p, c, drawn.first, drawn.second);
}
