/* Between a host code's (zeta, delta) and (dt, dE), in forms in which nothing cancels; see
 * docs/physics.md. Compiled for the CPU and for the GPU. */
#pragma once

#include <kickdrift/glue/abi.h>

typedef struct {
    double speed;                  /* m/s, of the reference */
    double momentum, energy, mass; /* eV */
    /* A lost particle is converted too if its state is above the first and at most the second: it
     * was lost since the conversion the other way. Marks of the caller's name no element. */
    int64_t lost_after, lost_up_to, elements;
    bool inward; /* to (dt, dE) */
} kd_conversion;

KD_FUNCTION bool kd_converts(const kd_conversion *c, int64_t state)
{
    return state > 0 || (state > c->lost_after && state <= c->lost_up_to &&
                         -state % (1 << KD_LOSS_ELEMENT_BITS) < c->elements);
}

KD_FUNCTION double kd_convert_time(const kd_conversion *c, bool inward, double value)
{
    return inward ? -value / c->speed : -value * c->speed;
}

KD_FUNCTION double kd_convert_energy(const kd_conversion *c, bool inward, double value)
{
    if (inward) {
        const double momentum = c->momentum * (1 + value);
        return c->momentum * c->momentum * value * (2 + value) /
               (c->energy + KD_BUILTIN(sqrt)(momentum * momentum + c->mass * c->mass));
    }
    const double u = value * (2 * c->energy + value) / (c->momentum * c->momentum);
    /* A particle that was lost with no kinetic energy left gets no momentum. */
    return (value <= c->mass - c->energy) | (u <= -1) ? -1 : u / (1 + KD_BUILTIN(sqrt)(1 + u));
}
