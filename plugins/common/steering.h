/* The buffer "steering", by which a beam_control moves the RF that names it. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>

/* A steered wave at dt is the programmed one at dt (1 + steering[RATE]) + steering[LEAD]. */
enum { STEERING_RATE, STEERING_LEAD, STEERING_LENGTH };

KD_FUNCTION double steered_time(const double *steering, double dt)
{
    return kd_fma_double(dt, steering[STEERING_RATE], dt) + steering[STEERING_LEAD];
}

/* For host code: that of the element `loop`, or with NULL one that stays 0. */
#define USE_STEERING(setup, loop)                                                                  \
    ((loop) ? (setup)->use_buffer(setup, "loop", loop, "steering")                                 \
            : (setup)->add_buffer(setup, "steering", STEERING_LENGTH))
