/* Drawn in double, so that a single-precision beam is the rounded double-precision one. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, draw)
#include <kickdrift/kernel.h>

typedef struct {
    double center_dt, sigma_dt, delay; /* s */
    double center_dE, tilt, spread;    /* eV: dE = center + tilt xi1 + spread xi2 */
    uint32_t seed;
} kd_constants;

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair xi = kd_random_normal(p->event, c->seed, 0);
    p->dt = (kd_real)(c->center_dt + c->sigma_dt * xi.first + c->delay);
    p->dE = (kd_real)(c->center_dE + c->tilt * xi.first + c->spread * xi.second);
}
