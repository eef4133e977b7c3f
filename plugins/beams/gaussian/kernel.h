/* Drawn in double, so that a single-precision beam is the rounded double-precision one. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(turn, points)
#define KD_STAGES(stage) stage(map, draw) stage(map, fill_well)
#include "../outline.h"

typedef struct {
    double center_dt, sigma_dt, delay; /* s */
    double center_dE, tilt, spread;    /* eV: dE = center + tilt xi1 + spread xi2 */
    uint32_t seed;
    bunch_outline outline; /* for `fill_well`, in the place of the others */
    bunch_point *points;
} kd_constants;

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair xi = kd_random_normal(p->event, c->seed, 0);
    p->dt = (kd_real)(c->center_dt + c->sigma_dt * xi.first + c->delay);
    p->dE = (kd_real)(c->center_dE + c->tilt * xi.first + c->spread * xi.second);
}

KD_FUNCTION void fill_well(kd_particle *p, const kd_constants *c)
{
    const kd_pair drawn = draw_thermal(&c->outline, c->points, p->event, c->seed, 0);
    p->dt = (kd_real)drawn.first;
    p->dE = (kd_real)drawn.second;
}
