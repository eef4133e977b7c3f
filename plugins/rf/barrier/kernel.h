/* Two pulses of opposite sign, either side of a centre, that repeat. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(read, steering)
#define KD_STAGES(stage) stage(map, kick) stage(map, undo) stage(map, second_passage)
#include "../../common/steering.h"

typedef struct {
    double center;         /* s */
    double frequency;      /* Hz */
    double half_gap;       /* periods */
    double per_width;      /* 1/periods */
    double sine, constant; /* eV: one of them is the amplitude, and the other 0 */
    kd_real wrap;          /* s */
    const double *steering;
} kd_constants;

KD_FUNCTION double pulses_at(double time, const kd_constants *c)
{
    const double periods = (time - c->center) * c->frequency;
    const double after = periods - kd_floor_double(periods + 0.5);
    const double within = (kd_abs_double(after) - c->half_gap) * c->per_width;
    const double pulse = kd_fma_double(c->sine, kd_sinpi_double(within), c->constant);
    return ((within > 0) & (within <= 1)) ? (after < 0 ? -pulse : pulse) : 0;
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const kd_real gain = (kd_real)pulses_at(steered_time(c->steering, p->dt), c);
    p->dE += p->dt < c->wrap ? gain : 0;
}

KD_FUNCTION void undo(kd_particle *p, const kd_constants *c)
{
    p->dE -= (kd_real)pulses_at(steered_time(c->steering, p->dt), c);
}

KD_FUNCTION void second_passage(kd_particle *p, const kd_constants *c)
{
    const kd_real gain = (kd_real)pulses_at(steered_time(c->steering, p->dt + c->wrap), c);
    p->dE += p->dt < 0 ? gain : 0;
}
