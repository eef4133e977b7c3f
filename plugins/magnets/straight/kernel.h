/* A length with no field. */
#define KD_COLUMNS(column)                                                                         \
    column(write, dt) column(read, dE) column(write, x) column(read, px) column(write, y)          \
        column(read, py)
#define KD_STAGES(stage) stage(map, expanded) stage(lossy_map, exact)
#define KD_MOTION
#include "../straight.h"

typedef struct {
    kd_real length; /* m */
    kd_real pace;   /* s/m */
} kd_constants;

KD_FUNCTION void expanded(kd_particle *p, const kd_constants *c)
{
    go_expanded(p, c->length, c->pace);
}

KD_FUNCTION bool exact(kd_particle *p, const kd_constants *c)
{
    return go_exactly(p, c->length, c->pace);
}
