/* Linear algebra for matrices of at most 6 by 6. LAPACK's would not give a matched beam the same
 * bits on every host. */
#pragma once

#include "probe.h"

#include <complex.h>

/* These solve m x = b, and (1 - m) x = b, in the first n coordinates and in place. False if there
 * is no solution. */
bool kd_solve(const kd_jet *m, int n, kd_point *b);
bool kd_solve_fixed_point(const kd_jet *m, int n, kd_point *b);

typedef struct {
    double complex value, vector[KD_AXES];
} kd_eigenpair;

/* Of the first n coordinates. Planes that are not coupled stay apart, even with equal tunes. */
bool kd_find_eigenpairs(const kd_jet *m, int n, kd_eigenpair *pairs);

static inline double kd_norm(double complex z)
{
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}
