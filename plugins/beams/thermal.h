/* The family F = exp(-H/H0), cut where the bucket ends. */
#pragma once

#include "../common/fma.h"
#include "sized.h"

enum { EXTENT = 18 /* six standard deviations */, ROOMS = 1024 };

typedef struct {
    sized family;
    double means[ROOMS + 2]; /* of exp(-p^2) up to p^2 = EXTENT k/ROOMS */
} thermal;

/* The integral of exp(-p^2) from 0 to sqrt(room), over sqrt(room) exp(-room). */
static inline double series(double room)
{
    double sum = 1, term = 1;
    for (int n = 1; term > 1e-12 * sum; n++) {
        term *= room / (n + 0.5);
        sum += term;
    }
    return sum;
}

WITH_FMA static inline double thermal_density(const sized *family, double energy)
{
    (void)family;
    return kd_exp_double(-energy);
}

WITH_FMA static inline double thermal_line(const sized *family, double height, double top)
{
    const double *means = ((const thermal *)family)->means;
    const double room = top > height ? top - height : 0, index = room * ROOMS / EXTENT;
    const int k = (int)index;
    return kd_exp_double(-height) * sqrt(room) *
           (means[k] + (index - k) * (means[k + 1] - means[k]));
}

/* Where the tails have ended within the bucket, the cut is left out: it takes 1e-7 of the bunch. */
static inline double thermal_spread(const sized *family, double height, double top)
{
    (void)family;
    return top < EXTENT - 1e-6 ? (1 - 1 / series(top - height)) / 2 : 0.5;
}

static inline void make_thermal(thermal *self)
{
    for (int k = 0; k < ROOMS + 2; k++) {
        const double room = (double)EXTENT * k / ROOMS;
        self->means[k] = kd_exp_double(-room) * series(room);
    }
    self->family.extent = EXTENT;
    self->family.density = thermal_density;
    self->family.line = thermal_line;
    self->family.spread = thermal_spread;
}
