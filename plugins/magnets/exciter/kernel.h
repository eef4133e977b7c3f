/* One order n of a multipole kick, times the sample that is playing when the particle arrives. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_BUFFERS(buffer) buffer(read, signal)
#define KD_STAGES(stage) stage(map, dipole) stage(map, higher)
#include "../single_pole.h"

typedef struct {
    double time, rate;    /* s since the signal began, at dt = 0; Hz */
    double count, played; /* samples in the signal, and in all its repeats */
    planar strength;      /* over n! */
    pole_order order;
    const kd_real *signal; /* with a 0 after its end */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c, planar field)
{
    const double index = kd_floor_double(c->rate * (c->time + p->dt));
    const double within = kd_fma_double(-kd_floor_double(index / c->count), c->count, index);
    const kd_real sample =
        c->signal[(int32_t)(((index >= 0) & (index < c->played)) ? within : c->count)];
    p->px = kd_fma(-sample, field.re, p->px);
    p->py = kd_fma(sample, field.im, p->py);
}

KD_FUNCTION void dipole(kd_particle *p, const kd_constants *c)
{
    kick(p, c, c->strength);
}

KD_FUNCTION void higher(kd_particle *p, const kd_constants *c)
{
    const planar w = {p->x, p->y};
    kick(p, c, product_of(c->strength, raised(w, &c->order)));
}
