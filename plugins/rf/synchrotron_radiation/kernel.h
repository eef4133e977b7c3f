/* Radiation in one passage: dE += -(damping dE + loss) + excitation xi, with xi a unit normal. */
#define KD_COLUMNS(column) column(write, dE)
#define KD_STAGES(stage) stage(map, damp) stage(map, damp_and_excite)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real damping;
    kd_real loss, excitation; /* eV */
    uint32_t seed;
} kd_constants;

KD_FUNCTION void damp(kd_particle *p, const kd_constants *c)
{
    p->dE -= kd_fma(c->damping, p->dE, c->loss);
}

KD_FUNCTION void damp_and_excite(kd_particle *p, const kd_constants *c)
{
    const kd_real xi = (kd_real)kd_random_normal(p->event, c->seed, 0).first;
    p->dE += kd_fma(c->excitation, xi, -kd_fma(c->damping, p->dE, c->loss));
}
