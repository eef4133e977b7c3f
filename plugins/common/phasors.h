/* More arithmetic for complex.h. */
#pragma once

#include "complex.h"

KD_FUNCTION phasor scaled(phasor z, double factor)
{
    return phasor_of(z.re * factor, z.im * factor);
}

KD_FUNCTION phasor inverse(phasor z)
{
    return scaled(conjugate(z), 1 / (z.re * z.re + z.im * z.im));
}

KD_FUNCTION phasor over(phasor a, phasor b)
{
    return times(a, inverse(b));
}

KD_FUNCTION double square_of(phasor z)
{
    return z.re * z.re + z.im * z.im;
}

/* (exp(x) - 1)/x */
KD_FUNCTION phasor mean_exponential(phasor x)
{
    phasor series = phasor_of(1, 0);
    if (kd_sqrt_double(square_of(x)) > 0.1)
        return times(minus(evolve(x, 1), series), inverse(x));
    for (int k = 12; k > 1; k--)
        series = times_plus(series, scaled(x, 1.0 / k), phasor_of(1, 0));
    return series;
}
