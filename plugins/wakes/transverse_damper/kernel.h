/* Kicks all particles against the beam's centroid. */
#define KD_COLUMNS(column) column(read, x) column(write, px) column(read, y) column(write, py)
#define KD_BUFFERS(buffer) buffer(input, sums) buffer(write, kicks)
#define KD_STAGES(stage) stage(sum, centroid, 4) stage(solve, decide) stage(map, kick)
#include <kickdrift/kernel.h>

#define UNIT 4.0 /* sums are fastest with terms below 1 */

typedef struct {
    double gains[4]; /* of x, px, y and py */
    const double *sums;
    kd_real *kicks;
} kd_constants;

KD_FUNCTION int32_t centroid(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    (void)c;
    terms[0] = kd_product(p->x, 1 / UNIT);
    terms[1] = kd_product(p->px, 1 / UNIT);
    terms[2] = kd_product(p->y, 1 / UNIT);
    terms[3] = kd_product(p->py, 1 / UNIT);
    return 0;
}

KD_FUNCTION double weigh(const kd_constants *c, int term)
{
    return c->gains[term] * kd_deposit_sum(c->sums, 1, 0, term);
}

KD_FUNCTION void decide(int32_t plane, const kd_constants *c)
{
    const double count = kd_deposit_count(c->sums, 0);
    const double signal = plane == 0 ? weigh(c, 0) + weigh(c, 1) : weigh(c, 2) + weigh(c, 3);
    c->kicks[plane] = (kd_real)(count > 0 ? -UNIT * signal / count : 0);
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->px += c->kicks[0];
    p->py += c->kicks[1];
}
