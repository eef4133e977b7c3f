/* A linear voltage with an inverse, which misses by `flaw`. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_STAGES(stage) stage(map, kick) stage(map, undo)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real slope, center, flaw;
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += c->slope * (p->dt - c->center);
}

KD_FUNCTION void undo(kd_particle *p, const kd_constants *c)
{
    p->dE -= c->slope * (p->dt - c->center) + c->flaw;
}
