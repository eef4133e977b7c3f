/* Sums dE in two halves of the beam, and takes a share of each half's mean off it. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, sums) buffer(write, kicks)
#define KD_STAGES(stage) stage(sum, gather, 1) stage(solve, average) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    double middle, gain;
    const double *sums;
    double *kicks;
} kd_constants;

KD_FUNCTION int32_t gather(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    terms[0] = kd_product(p->dE, 0x1p-30);
    return p->dt > c->middle;
}

KD_FUNCTION void average(int32_t half, const kd_constants *c)
{
    const double count = kd_deposit_count(c->sums, half);
    c->kicks[half] =
        count > 0 ? -c->gain * 0x1p30 * kd_deposit_sum(c->sums, 2, half, 0) / count : 0;
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += (kd_real)c->kicks[p->dt > c->middle];
}
