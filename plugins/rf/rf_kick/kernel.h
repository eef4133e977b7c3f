/* dE += q V sin(omega dt + phase) */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, steering)
#define KD_STAGES(stage)                                                                           \
    stage(map, kick) stage(map, undo) stage(map, steered) stage(map, first_passage)                \
        stage(map, second_passage)
#include "../../common/steering.h"

typedef struct {
    kd_real amplitude; /* eV */
    kd_real omega;     /* half turns a second */
    kd_real phase;     /* half turns */
    kd_real wrap;      /* s */
    const double *steering;
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE = kd_fma(c->amplitude, kd_sinpi(kd_fma(c->omega, p->dt, c->phase)), p->dE);
}

KD_FUNCTION void undo(kd_particle *p, const kd_constants *c)
{
    kd_constants opposite = *c;
    opposite.amplitude = -c->amplitude;
    kick(p, &opposite);
}

KD_FUNCTION kd_real steered_wave(kd_real dt, const kd_constants *c)
{
    const kd_real omega = (kd_real)kd_fma_double(c->omega, c->steering[STEERING_RATE], c->omega);
    return kd_sinpi(
        kd_fma(omega, dt, (kd_real)kd_fma_double(c->omega, c->steering[STEERING_LEAD], c->phase)));
}

KD_FUNCTION void steered(kd_particle *p, const kd_constants *c)
{
    p->dE = kd_fma(c->amplitude, steered_wave(p->dt, c), p->dE);
}

KD_FUNCTION void first_passage(kd_particle *p, const kd_constants *c)
{
    p->dE = kd_fma(p->dt < c->wrap ? c->amplitude : 0, steered_wave(p->dt, c), p->dE);
}

KD_FUNCTION void second_passage(kd_particle *p, const kd_constants *c)
{
    p->dE = kd_fma(p->dt < 0 ? c->amplitude : 0, steered_wave(p->dt + c->wrap, c), p->dE);
}
