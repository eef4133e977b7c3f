/* Second moments from a deposit's sums. For host code. */
#pragma once

#include <math.h>

/* A deposit's sum: a double and what rounding it left out. */
typedef struct {
    double high, low;
} wide;

/* (n sum(ab) - sum(a) sum(b))/n^2. The leading products are taken exactly, since they all but
 * cancel for a short bunch far from dt = 0. */
static inline double covariance(double n, wide ab, wide a, wide b)
{
    const double first = n * ab.high, second = a.high * b.high;
    const double rest = (fma(n, ab.high, -first) - fma(a.high, b.high, -second)) +
                        (n * ab.low - (a.high * b.low + a.low * b.high));
    return ((first - second) + rest) / (n * n);
}

static inline double root(double square)
{
    return square < 0 ? 0 : sqrt(square);
}
