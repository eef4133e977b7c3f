/* Takes a share of the mean off dE, adds noise, counts passages, and loses what strays. */
#define KD_COLUMNS(column) column(write, dE) column(write, passages)
#define KD_BUFFERS(buffer) buffer(read, sums) buffer(write, memory)
#define KD_STAGES(stage) stage(sum, gather, 1) stage(solve, average) stage(lossy_map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    double gain, rms, limit; /* 1, eV, eV */
    const double *sums;
    double *memory;
} kd_constants;

KD_FUNCTION int32_t gather(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    (void)c;
    terms[0] = kd_product(p->dE, 0x1p-30);
    return 0;
}

KD_FUNCTION void average(int32_t item, const kd_constants *c)
{
    c->memory[item] = (c->memory[item] + 0x1p30 * c->sums[1] / c->sums[0]) / 2;
}

KD_FUNCTION bool kick(kd_particle *p, const kd_constants *c)
{
    if (kd_abs(p->dE) > c->limit)
        return false;
    p->dE += (kd_real)(c->rms * kd_random_normal(p->event, 1, 0).first - c->gain * c->memory[0]);
    p->passages += 1;
    return true;
}
