/* A damper: it takes a share of the beam's mean dE off every particle, but no more than the rms
 * spread of dE, so that it never tears the bunch away. */
#define KD_COLUMNS(column) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, sums) buffer(write, correction)
#define KD_STAGES(stage) stage(sum, measure, 2) stage(solve, decide) stage(map, kick)
#include <kickdrift/kernel.h>

#define ENERGY_UNIT 0x1p40 /* eV; sums are fastest with terms below 1 */

enum { ENERGY, SQUARE }; /* the terms */

typedef struct {
    double gain;
    const double *sums;
    double *correction; /* eV */
} kd_constants;

KD_FUNCTION int32_t measure(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    (void)c;
    terms[ENERGY] = kd_product(p->dE, 1 / ENERGY_UNIT);
    terms[SQUARE] = kd_product(p->dE / ENERGY_UNIT, p->dE / ENERGY_UNIT);
    return 0; /* the cell; there is only one */
}

KD_FUNCTION double mean_of(const kd_constants *c, int term)
{
    const int64_t cells = 1, cell = 0;
    const double count = kd_deposit_count(c->sums, cell);
    return count > 0 ? kd_deposit_sum(c->sums, cells, cell, term) / count : 0;
}

KD_FUNCTION void decide(int32_t item, const kd_constants *c)
{
    const double mean = mean_of(c, ENERGY), wanted = -c->gain * mean;
    const double spread = kd_sqrt_double(kd_abs_double(mean_of(c, SQUARE) - mean * mean));
    const double allowed = wanted > spread ? spread : (wanted < -spread ? -spread : wanted);
    c->correction[item] = ENERGY_UNIT * allowed;
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += (kd_real)c->correction[0];
}
