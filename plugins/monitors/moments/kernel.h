/* The first and second moments of dt and dE, as exact sums. */
#define KD_COLUMNS(column) column(read, dt) column(read, dE)
#define KD_BUFFERS(buffer) buffer(read, slots)
#define KD_STAGES(stage) stage(sum, powers, 5) stage(sum, powers_in_windows, 5)
#include "../../common/windows.h"

enum { SUM_T, SUM_E, SUM_TT, SUM_EE, SUM_TE };

typedef struct {
    double per_time, per_energy; /* powers of two, so scaling is exact */
    window_layout layout;
    kd_real end; /* bins */
    const int32_t *slots;
} kd_constants;

KD_FUNCTION int32_t powers(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const double t = p->dt * c->per_time, e = p->dE * c->per_energy;
    terms[SUM_T] = kd_product(p->dt, c->per_time);
    terms[SUM_E] = kd_product(p->dE, c->per_energy);
    terms[SUM_TT] = kd_product(t, t);
    terms[SUM_EE] = kd_product(e, e);
    terms[SUM_TE] = kd_product(t, e);
    return 0;
}

KD_FUNCTION int32_t powers_in_windows(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const window_place place = find_window(&c->layout, c->slots, p->dt);
    powers(p, c, terms);
    return ((place.bins >= 0) & (place.bins < c->end)) ? place.window : -1;
}
