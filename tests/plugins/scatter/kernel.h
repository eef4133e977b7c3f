/* Random kicks, a column of its own, and losses. `kick` is also a name in rf_kick. */
#define KD_COLUMNS(column) column(write, dE) column(write, passages)
#define KD_STAGES(stage) stage(lossy_map, kick)
#include <kickdrift/kernel.h>

/* Two builds with two values must not take each other's when they are fused. */
#ifndef PASSAGE
#define PASSAGE 1
#endif

typedef struct {
    kd_real rms, limit; /* eV */
} kd_constants;

KD_FUNCTION bool kick(kd_particle *p, const kd_constants *c)
{
    if (kd_abs(p->dE) > c->limit)
        return false;
    p->dE += c->rms * (kd_real)kd_random_normal(p->event, 7, 0).first;
    p->passages += PASSAGE;
    return true;
}
