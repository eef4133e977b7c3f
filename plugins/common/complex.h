/* Complex numbers for kernel files. */
#pragma once

#include <kickdrift/kernel.h>

typedef struct {
    double re, im;
} phasor;

KD_FUNCTION phasor phasor_of(double re, double im)
{
    const phasor z = {re, im};
    return z;
}

KD_FUNCTION phasor plus(phasor a, phasor b)
{
    return phasor_of(a.re + b.re, a.im + b.im);
}

KD_FUNCTION phasor minus(phasor a, phasor b)
{
    return phasor_of(a.re - b.re, a.im - b.im);
}

/* a b + c */
KD_FUNCTION phasor times_plus(phasor a, phasor b, phasor c)
{
    return phasor_of(kd_fma_double(a.re, b.re, kd_fma_double(-a.im, b.im, c.re)),
                     kd_fma_double(a.re, b.im, kd_fma_double(a.im, b.re, c.im)));
}

KD_FUNCTION phasor times(phasor a, phasor b)
{
    return times_plus(a, b, phasor_of(0, 0));
}

/* a x + c */
KD_FUNCTION phasor scaled_plus(phasor a, double x, phasor c)
{
    return phasor_of(kd_fma_double(a.re, x, c.re), kd_fma_double(a.im, x, c.im));
}

/* exp(rate t) */
KD_FUNCTION phasor evolve(phasor rate, double t)
{
    const double size = kd_exp_double(rate.re * t), half_turns = rate.im * t / KD_PI;
    return phasor_of(size * kd_cospi_double(half_turns), size * kd_sinpi_double(half_turns));
}

KD_FUNCTION phasor conjugate(phasor z)
{
    return phasor_of(z.re, -z.im);
}

/* exp(i pi half_turns) */
KD_FUNCTION phasor rotation(double half_turns)
{
    return phasor_of(kd_cospi_double(half_turns), kd_sinpi_double(half_turns));
}
