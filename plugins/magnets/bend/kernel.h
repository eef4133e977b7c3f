/* What a bend has beyond the other magnets. */
#define KD_STAGES(stage)                                                                           \
    KICK_STAGES(stage) FRINGE_STAGES(stage) stage(lossy_map, matrix) stage(map, edge)
#include "../fringe_kernel.h"

KD_FUNCTION void edge(kd_particle *p, const kd_constants *c)
{
    p->px = kd_fma(c->piece.edge.horizontal, p->x, p->px);
    p->py = kd_fma(c->piece.edge.vertical, p->y, p->py);
}
