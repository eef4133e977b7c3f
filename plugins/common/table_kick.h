/* The kick by a voltage that is known at the centres of a profile's bins. For kernel files. */
#pragma once

#include "windows.h"

/* The last knot of a window stays 0: the kick outside the centres. */
KD_FUNCTION kd_knot knot_between(double here, double next)
{
    const kd_knot knot = {(kd_real)here, (kd_real)(next - here)};
    return knot;
}

/* With `guards` of 1 a window has one more centre beyond each end, so that all its bins kick. This
 * sets the knot from centre k of so many `bins` to the next, which for the last is not read. */
KD_FUNCTION void set_knots(kd_knot *window, int32_t bins, int32_t guards, int32_t k, double here,
                           double next)
{
    if (k < bins - 1)
        window[guards + k] = knot_between(here, next);
    if (guards && k == 0)
        window[0] = knot_between(bins > 1 ? 2 * here - next : here, here);
    if (guards && k == bins - 2)
        window[bins] = knot_between(next, 2 * next - here);
    if (guards && bins == 1)
        window[1] = knot_between(here, here);
}

KD_FUNCTION kd_real kick_in_windows(const window_layout *layout, const int32_t *slots,
                                    const kd_knot *kicks, int32_t centers, int32_t guards,
                                    kd_real dt)
{
    const window_place place = find_window(layout, slots, dt);
    const int32_t bins = centers + 2 * guards;
    const kd_real position = place.bins + ((kd_real)guards - (kd_real)0.5),
                  last = (kd_real)(bins - 1);
    const bool inside =
        (place.window >= 0) & (position >= (kd_real)0.5 * (kd_real)guards) & (position < last);
    const kd_real limited = inside ? position : last;
    const int32_t gap = (int32_t)limited, first = 2 * ((inside ? place.window : 0) * bins + gap);
    return kd_fma(limited - (kd_real)gap, (&kicks->value + 1)[first], (&kicks->value)[first]);
}
