#define KD_COLUMNS(column) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_STAGES(stage) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real horizontal, vertical; /* 1/m */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->px = kd_fma(c->horizontal, p->x, p->px);
    p->py = kd_fma(c->vertical, p->y, p->py);
}
