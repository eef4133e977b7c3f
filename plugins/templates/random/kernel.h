/* Scattering on the residual gas: now and then a particle gets a random kick, and counts it. */
#define KD_COLUMNS(column) column(write, dE) column(write, collisions)
#define KD_STAGES(stage) stage(map, scatter)
#include <kickdrift/kernel.h>

typedef struct {
    double chance; /* in one passage */
    double rms;    /* eV */
    uint32_t seed;
} kd_constants;

KD_FUNCTION void scatter(kd_particle *p, const kd_constants *c)
{
    const kd_real hit = kd_random_uniform(p->event, c->seed, 0).first < c->chance ? 1 : 0;
    const double kick = c->rms * kd_random_normal(p->event, c->seed, 1).first;
    p->dE += hit * (kd_real)kick;
    p->collisions += hit;
}
