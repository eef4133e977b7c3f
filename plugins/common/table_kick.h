/* The kick by a voltage that is known at the centres of a profile's bins. For kernel files. */
#pragma once

#include "windows.h"

/* The last knot of a window stays 0: the kick outside the centres. */
KD_FUNCTION kd_knot knot_between(double here, double next)
{
    const kd_knot knot = {(kd_real)here, (kd_real)(next - here)};
    return knot;
}

KD_FUNCTION kd_real kick_in_windows(const window_layout *layout, const int32_t *slots,
                                    const kd_knot *kicks, int32_t bins, kd_real dt)
{
    const window_place place = find_window(layout, slots, dt);
    const kd_real position = place.bins - (kd_real)0.5, last = (kd_real)(bins - 1);
    const bool inside = (place.window >= 0) & (position >= 0) & (position < last);
    const kd_real limited = inside ? position : last;
    const int32_t gap = (int32_t)limited, first = 2 * ((inside ? place.window : 0) * bins + gap);
    return kd_fma(limited - (kd_real)gap, (&kicks->value + 1)[first], (&kicks->value)[first]);
}
