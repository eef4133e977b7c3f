/* Drawn in double, so that a single-precision beam is the rounded double-precision one. */
#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, draw)
#include <kickdrift/kernel.h>

typedef struct {
    double center_dt, sigma_dt, bunch_spacing; /* s */
    double center_dE, tilt, spread;            /* eV: dE = center + tilt xi1 + spread xi2 */
    double bunches_per_particle;
    uint32_t seed;
} kd_constants;

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    const kd_pair xi = kd_random_normal(p->event, c->seed, 0);
    /* AVX2 cannot convert a 64-bit integer, but can put it into the low bits of a double. */
    const double id = kd_double_from_bits(kd_double_to_bits(KD_ROUNDER) + p->event.id) - KD_ROUNDER;
    const double bunch = kd_floor_double((id + 0.5) * c->bunches_per_particle);
    p->dt = (kd_real)(c->center_dt + c->sigma_dt * xi.first + bunch * c->bunch_spacing);
    p->dE = (kd_real)(c->center_dE + c->tilt * xi.first + c->spread * xi.second);
}
