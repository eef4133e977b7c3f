/* Loses a particle whose kinetic term exceeds the depth of the potential well at its dt. */
#define KD_COLUMNS(column) column(read, dt) column(read, dE)
#define KD_BUFFERS(buffer) buffer(turn, depths) buffer(turn, leads) buffer(read, steering)
#define KD_STAGES(stage) stage(lossy_map, inside) stage(lossy_map, inside_steered)
#include "../../common/steering.h"

/* As in kd_bucket_table. */
typedef struct {
    kd_real per_period; /* 1/s */
    kd_real points;     /* 0 in a turn in which it does nothing */
    kd_real low, high, scale, shear;
    kd_real per_rate; /* eV by which the buckets move, over the relative change of the frequency */
    const kd_knot *depths, *leads;
    const double *steering; /* as for rf_kick */
} kd_constants;

/* The buckets may be anywhere up to `shift` from where the table has them. */
KD_FUNCTION bool holds(kd_real dt, kd_real dE, kd_real shift, const kd_constants *c)
{
    if (c->points == 0)
        return true;
    const kd_real periods = dt * c->per_period;
    const kd_real position = (periods - kd_floor(periods)) * c->points;
    const kd_real depth = kd_interpolate(c->depths, c->points, position);
    const kd_real mean = kd_fma(-c->shear, dt, dE) - kd_interpolate(c->leads, c->points, position);
    const kd_real middle = (c->low + c->high + shift) * (kd_real)0.5;
    const kd_real beyond =
        kd_abs(mean - middle) - (c->high - c->low + kd_abs(shift)) * (kd_real)0.5;
    const kd_real speed = c->scale * (beyond + kd_abs(beyond)) * (kd_real)0.5;
    return !(speed * speed >= depth); /* NaN stays, to be reported as the fault that it is */
}

KD_FUNCTION bool inside(kd_particle *p, const kd_constants *c)
{
    return holds(p->dt, p->dE, 0, c);
}

/* A loop's frequency may be a lasting offset, or gone again before the beam has followed it. */
KD_FUNCTION bool inside_steered(kd_particle *p, const kd_constants *c)
{
    const kd_real rate = (kd_real)c->steering[STEERING_RATE];
    return holds(p->dt + kd_fma(p->dt, rate, (kd_real)c->steering[STEERING_LEAD]), p->dE,
                 rate * c->per_rate, c);
}
