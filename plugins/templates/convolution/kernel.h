/* The kick by the voltage that the beam induces in its own bin. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, induced)
#define KD_STAGES(stage) stage(map, kick)
#include <kickdrift/kernel.h>

typedef struct {
    double loss;             /* eV for 1 V/C from one macroparticle */
    double from, rate, bins; /* s; bins a second */
    const double *induced;   /* V/C, summed over the macroparticles */
} kd_constants;

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const double bin = (p->dt - c->from) * c->rate;
    const bool inside = (bin >= 0) & (bin < c->bins);
    p->dE -= (kd_real)((inside ? c->loss : 0) * c->induced[(int32_t)(inside ? bin : 0)]);
}
