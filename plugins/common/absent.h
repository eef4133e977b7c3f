/* For the keys that a lattice leaves out, and the buffers that an element then does without. */
#pragma once

#include <kickdrift/plugin.h>
#include <math.h>

static inline double given_or(double given, double otherwise)
{
    return isnan(given) ? otherwise : given;
}

/* Each buffer of KD_BUFFERS must be added, if only with no length. `names` is from KD_WORDS. */
static inline bool add_empty_buffers(kd_setup *setup, const char *const *names)
{
    for (; *names; names++)
        if (!setup->add_buffer(setup, *names, 0))
            return false;
    return true;
}
