/* Turns a profile's counts, and their convolution with the wake, into a table of kicks at the bin
 * centres, and kicks each particle by that table. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(read, counts) buffer(read, convolved) buffer(write, voltage) buffer(write, kicks)
#define KD_STAGES(stage) stage(solve, tabulate) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real first_center; /* s */
    kd_real per_time;     /* bins a second */
    kd_real last;         /* bins - 1 */
    int32_t bins;
    double charge;     /* e */
    double strength;   /* -q e w: V for each V/C of `convolved` */
    double inductance; /* V/C for a slope of one count a bin */
    const double *counts, *convolved;
    double *voltage; /* V, at the centres, for whoever wants to look */
    kd_knot *kicks;  /* eV */
} kd_constants;

KD_FUNCTION double voltage_at(int32_t k, const kd_constants *c)
{
    const int32_t before = k > 0 ? k - 1 : k, after = k < c->bins - 1 ? k + 1 : k;
    const double slope = (c->counts[after] - c->counts[before]) * (after - before == 2 ? 0.5 : 1);
    return c->strength * kd_fma_double(c->inductance, slope, c->convolved[k]);
}

/* One item for each gap between centres. The last knot stays 0: the kick outside them. */
KD_FUNCTION void tabulate(int32_t k, const kd_constants *c)
{
    const double here = voltage_at(k, c), next = voltage_at(k + 1, c);
    const kd_knot knot = {(kd_real)(c->charge * here), (kd_real)(c->charge * (next - here))};
    c->voltage[k] = here;
    if (k == c->bins - 2)
        c->voltage[k + 1] = next;
    c->kicks[k] = knot;
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += kd_interpolate(c->kicks, c->last, (p->dt - c->first_center) * c->per_time);
}
