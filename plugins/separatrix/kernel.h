/* Loses a particle whose kinetic term exceeds the depth of the potential well at its dt. */
#define KD_COLUMNS(column) column(read, dt) column(read, dE)
#define KD_BUFFERS(buffer) buffer(turn, depths) buffer(read, steering)
#define KD_STAGES(stage) stage(lossy_map, inside) stage(lossy_map, inside_steered)
#include "../common/bucket.h"

typedef struct {
    bucket_layout bucket;
    const kd_knot *depths;
    const double *steering; /* as for rf_kick */
} kd_constants;

KD_FUNCTION bool holds(kd_real dt, kd_real dE, const kd_constants *c)
{
    if (c->bucket.points == 0)
        return true;
    const kd_real periods = dt * c->bucket.per_period;
    const kd_real depth = kd_interpolate(c->depths, c->bucket.points,
                                         (periods - kd_floor(periods)) * c->bucket.points);
    const kd_real speed = c->bucket.scale * (dE - c->bucket.center);
    return !(speed * speed >= depth); /* NaN stays, to be reported as the fault that it is */
}

KD_FUNCTION bool inside(kd_particle *p, const kd_constants *c)
{
    return holds(p->dt, p->dE, c);
}

KD_FUNCTION bool inside_steered(kd_particle *p, const kd_constants *c)
{
    return holds(p->dt + kd_fma(p->dt, (kd_real)c->steering[0], (kd_real)c->steering[1]), p->dE, c);
}
