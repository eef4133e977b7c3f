#define KD_COLUMNS(column) column(write, x) column(write, px) column(write, y) column(write, py)
#define KD_STAGES(stage) stage(map, enter) stage(map, leave)
#include "../../common/frame.h"

typedef struct {
    axes own;
} kd_constants;

KD_FUNCTION void enter(kd_particle *p, const kd_constants *c)
{
    enter_axes(&p->x, &p->px, &p->y, &p->py, c->own);
}

KD_FUNCTION void leave(kd_particle *p, const kd_constants *c)
{
    leave_axes(&p->x, &p->px, &p->y, &p->py, c->own);
}
