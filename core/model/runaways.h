/* Particles that run away are lost before a sum meets them, since its large terms are slow and end
 * at 2^100. Compiled for the CPU and for the GPU. */
#pragma once

#include <kickdrift/glue/abi.h>
#include <kickdrift/kernel/math.h>

/* Few enough that a growing beam seldom gets from 1 m to the 4 m of slow sums in between. */
enum { KD_TURNS_A_LOOK = 16 };

typedef struct {
    /* For each column, the same number twice; it is infinite where there is no bound. */
    double wide[KD_MAX_BEAM_COLUMNS];
    float narrow[KD_MAX_BEAM_COLUMNS];
    /* A lattice that loses no particle otherwise has no states, and these columns turn NaN. */
    uint32_t spoilt;
    int32_t marks;
} kd_bounds;

/* It goes by the turn alone, so that no cut of the run moves a loss. */
KD_FUNCTION bool kd_looks_for_runaways(int64_t turn, int64_t every)
{
    return (int64_t)((uint64_t)turn % KD_TURNS_A_LOOK) < every && turn % every == 0;
}

/* What is not finite is left out of deposits as it is. */
KD_FUNCTION bool kd_is_beyond(double value, double bound)
{
    return kd_abs_double(value) >= bound && kd_abs_double(value) <= 1.7976931348623157e308;
}
