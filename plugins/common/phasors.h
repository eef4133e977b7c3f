/* More arithmetic for complex.h, on the host. */
#pragma once

#include "complex.h"

static inline phasor scaled(phasor z, double factor)
{
    return phasor_of(z.re * factor, z.im * factor);
}

static inline phasor inverse(phasor z)
{
    return scaled(conjugate(z), 1 / (z.re * z.re + z.im * z.im));
}

static inline phasor over(phasor a, phasor b)
{
    return times(a, inverse(b));
}
