/* dE += |q| V sin(omega dt + phase) */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real amplitude; /* eV */
    kd_real omega;     /* half turns a second */
    kd_real phase;     /* half turns */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE = kd_fma(c->amplitude, kd_sinpi(kd_fma(c->omega, p->dt, c->phase)), p->dE);
}
