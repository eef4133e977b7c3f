/* Loses a particle that is beyond any limit, or not finite. A limit that is NaN holds nothing back.
 */
#define KD_COLUMNS(column) column(read, dt) column(read, dE)
#define KD_STAGES(stage) stage(lossy_map, within)
#include <kickdrift/kernel.h>

typedef struct {
    kd_real min_dt, max_dt; /* s */
    kd_real min_dE, max_dE; /* eV */
} kd_constants;

KD_FUNCTION bool within(kd_particle *p, const kd_constants *c)
{
    const bool finite = kd_fma(p->dt, 0, p->dE * 0) == 0;
    return finite &
           !((p->dt < c->min_dt) | (p->dt > c->max_dt) | (p->dE < c->min_dE) | (p->dE > c->max_dE));
}
