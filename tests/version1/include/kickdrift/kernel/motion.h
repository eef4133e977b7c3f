/* What follows from a particle's dE. docs/physics.md derives the forms, in which nothing cancels.
 */
#ifndef KICKDRIFT_KERNEL_MOTION_H
#define KICKDRIFT_KERNEL_MOTION_H

#include <kickdrift/kernel/math.h>

/* The reference, as kd_motion_of needs it. */
typedef struct {
    kd_real over_energy, over_beta2, two_over_beta2, over_gamma2;
    kd_real pace; /* s/m: 1/(beta c) */
} kd_frame;

/* The values of a kd_frame, from a kd_reference on the host. */
#define KD_FRAME_OF(reference)                                                                     \
    {                                                                                              \
        (kd_real)(1 / (reference)->energy),                                                        \
            (kd_real)(1 / ((reference)->beta * (reference)->beta)),                                \
            (kd_real)(2 / ((reference)->beta * (reference)->beta)),                                \
            (kd_real)(1 / ((reference)->gamma * (reference)->gamma)),                              \
            (kd_real)(1 / ((reference)->beta * KD_SPEED_OF_LIGHT))                                 \
    }

typedef struct {
    kd_real delta;         /* of the momentum, relative */
    kd_real over_momentum; /* 1/(1 + delta) */
    kd_real lag;           /* s/m: 1/speed, less that of the reference */
} kd_motion;

/* For x = dE/E and u = 2 delta + delta^2: delta - x, with one reciprocal root and no division. */
KD_FUNCTION kd_real kd_momentum_excess(kd_real x, kd_real u, kd_real over_momentum,
                                       const kd_frame *frame)
{
    /* This delta - x has lost its last digits, but its square is good enough to restore them. */
    const kd_real rough = kd_fma(1 + u, over_momentum, -(1 + x));
    return kd_fma(rough, rough, u * frame->over_gamma2) * over_momentum * (kd_real)0.5;
}

/* All NaN for a particle that has no kinetic energy. */
KD_FUNCTION kd_motion kd_motion_of(kd_real dE, const kd_frame *frame)
{
    const kd_real x = dE * frame->over_energy;
    const kd_real u = x * kd_fma(x, frame->over_beta2, frame->two_over_beta2);
    const kd_real root = kd_rsqrt(1 + u), nan = (kd_real)kd_double_from_bits(0x7ff8000000000000);
    const kd_real over_momentum = ((u > -1) & (x > -1)) ? root : nan;
    const kd_real excess = kd_momentum_excess(x, u, over_momentum, frame);
    const kd_motion motion = {x + excess, over_momentum, -frame->pace * excess * over_momentum};
    return motion;
}

#endif
