/* Maps with no field, for kernel files that write dt, x and y and have KD_MOTION. `pace` is the
 * reference's, in s/m. */
#pragma once

#include <kickdrift/kernel.h>

/* dt for a path of length (1 + excess). */
KD_FUNCTION void take_path(kd_particle *p, kd_real length, kd_real excess, kd_real pace)
{
    p->dt = kd_fma(length, kd_fma(excess, pace + p->motion.lag, p->motion.lag), p->dt);
}

/* To second order in the slopes. */
KD_FUNCTION void go_expanded(kd_particle *p, kd_real length, kd_real pace)
{
    const kd_real a = p->px * p->motion.over_momentum, b = p->py * p->motion.over_momentum;
    p->x = kd_fma(length, a, p->x);
    p->y = kd_fma(length, b, p->y);
    const kd_real half = length * (kd_real)0.5,
                  per_slope2 = kd_fma(half, p->motion.lag, half * pace);
    p->dt = kd_fma(kd_fma(a, a, b * b), per_slope2, kd_fma(length, p->motion.lag, p->dt));
}

/* secant - 1 has lost its last digits, but its square is good enough to restore them. */
KD_FUNCTION kd_real secant_excess(kd_real sine2, kd_real secant)
{
    return kd_fma(1 - secant, secant - 1, sine2 * secant * secant) * (kd_real)0.5;
}

/* A particle that does not move forwards is lost where it is. */
KD_FUNCTION bool go_exactly(kd_particle *p, kd_real length, kd_real pace)
{
    const kd_real a = p->px * p->motion.over_momentum, b = p->py * p->motion.over_momentum;
    const kd_real sine2 = kd_fma(a, a, b * b), secant = kd_rsqrt(1 - sine2), dt = p->dt;
    const bool forwards = sine2 < 1;
    const kd_real excess = secant_excess(sine2, secant);
    p->x = forwards ? kd_fma(length * secant, a, p->x) : p->x;
    p->y = forwards ? kd_fma(length * secant, b, p->y) : p->y;
    take_path(p, length, excess, pace);
    p->dt = forwards ? p->dt : dt;
    return forwards;
}
