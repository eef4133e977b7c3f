/* The same particle, measured from the reference after its step. */
#define KD_COLUMNS(column) column(write, dE) column(write, px) column(write, py)
#define KD_STAGES(stage) stage(map, step)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real energy; /* eV */
    kd_real ratio;  /* of the old momentum to the new */
} kd_constants;

KD_FUNCTION void step(kd_particle *p, const kd_constants *c)
{
    p->dE -= c->energy;
    p->px *= c->ratio;
    p->py *= c->ratio;
}
