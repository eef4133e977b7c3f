#define KD_COLUMNS(column) column(write, dE)
#define KD_STAGES(stage) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real step; /* eV */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += c->step;
}
