/* A linear RF voltage: dE += q slope (dt - center) */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real strength; /* eV/s */
    kd_real center;   /* s */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += c->strength * (p->dt - c->center);
}
