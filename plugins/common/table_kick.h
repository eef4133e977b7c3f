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

#ifndef KD_DEVICE
#ifdef __clang__
#define KICKS_ARE_APART _Pragma("clang loop vectorize(assume_safety)")
#else
#define KICKS_ARE_APART _Pragma("GCC ivdep")
#endif

/* The same for a tile, as the loop of a tile_map. Neighbours are mostly of one bunch, and can share
 * the search for their window. */
KD_FUNCTION void kick_tile_in_windows(const window_layout *layout, const int32_t *slots,
                                      const kd_knot *kicks, int32_t centers, int32_t guards,
                                      const kd_real *dt, kd_real *dE, int count)
{
    enum { RUN = 128 };
    const window_layout own = *layout;
    const int32_t bins = centers + 2 * guards;
    const kd_real lead = (kd_real)guards - (kd_real)0.5, least = (kd_real)0.5 * (kd_real)guards,
                  last = (kd_real)(bins - 1);
    for (; count > 0; count -= RUN, dt += RUN, dE += RUN) {
        const int length = count < RUN ? count : RUN;
        /* Were it the first, gcc would carry what it learns into branches of the loops. */
        const kd_real bucket = bucket_holding(&own, dt[length / 2]);
        const int32_t window = find_window(&own, slots, dt[length / 2]).window;
        kd_real positions[RUN];
        uint64_t strangers = window < 0 || bucket_holding(&own, dt[length - 1]) != bucket;
        for (int i = 0, end = strangers ? 0 : length; i < end; i++) {
            const kd_real position = bins_into_bucket(&own, bucket, dt[i]) + lead;
            positions[i] = position >= least ? position : last;
            strangers |= kd_double_to_bits(bucket_holding(&own, dt[i])) ^ kd_double_to_bits(bucket);
        }
        if (strangers) {
            KICKS_ARE_APART
            for (int i = 0; i < length; i++)
                dE[i] += kick_in_windows(&own, slots, kicks, centers, guards, dt[i]);
            continue;
        }
        const kd_knot *knots = kicks + (int64_t)window * bins;
        KICKS_ARE_APART
        for (int i = 0; i < length; i++)
            dE[i] += kd_interpolate(knots, last, positions[i]);
    }
}
#endif
