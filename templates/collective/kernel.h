/* A damper: it measures the beam's mean dE, and takes a share of that off every particle. */
#define KD_COLUMNS(column) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, sums) buffer(write, correction)
#define KD_STAGES(stage) stage(sum, measure, 1) stage(solve, decide) stage(map, kick)
#include <kickdrift/kernel.h>

#define ENERGY_UNIT 0x1p40 /* eV; sums are fastest with terms below 1 */

typedef struct {
    double gain;
    const double *sums; /* the count, then the sum of the term */
    double *correction; /* eV */
} kd_constants;

KD_FUNCTION int32_t measure(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    (void)c;
    terms[0] = kd_product(p->dE, 1 / ENERGY_UNIT);
    return 0; /* the cell; there is only one */
}

KD_FUNCTION void decide(int32_t item, const kd_constants *c)
{
    c->correction[item] = c->sums[0] > 0 ? -c->gain * ENERGY_UNIT * c->sums[1] / c->sums[0] : 0;
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += (kd_real)c->correction[0];
}
