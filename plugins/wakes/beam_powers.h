/* The sums from which space charge finds a beam's centroid and sizes. For kernel files. */
#pragma once

#include "strays.h"

enum { SUM_X, SUM_Y, SUM_T, SUM_XX, SUM_YY, SUM_TT, SUM_XY, TERMS };

/* The `every` of a stage for turn 0 alone. There is no gate yet, so the beam is measured twice. */
#define ONLY_AT_FIRST ((int64_t)1 << 60)

/* `per_time` (1/s) scales dt to the sums' unit. */
KD_FUNCTION void put_powers(const kd_particle *p, double per_time, kd_term *terms)
{
    const double t = p->dt * per_time;
    terms[SUM_X] = kd_product(p->x, 1);
    terms[SUM_Y] = kd_product(p->y, 1);
    terms[SUM_T] = kd_product(t, 1);
    terms[SUM_XX] = kd_product(p->x, p->x);
    terms[SUM_XY] = kd_product(p->x, p->y);
    terms[SUM_YY] = kd_product(p->y, p->y);
    terms[SUM_TT] = kd_product(t, t);
}
