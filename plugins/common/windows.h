/* Finds a particle's place among the windows of a profile. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>

typedef struct {
    kd_real from, pitch; /* s */
    kd_real per_pitch, per_bin;
    kd_real buckets; /* in the table of slots, which has one more entry: -1, for no window */
} window_layout;

typedef struct {
    int32_t window; /* or -1 */
    kd_real bins;   /* from its start */
} window_place;

KD_FUNCTION kd_real bucket_holding(const window_layout *layout, kd_real dt)
{
    return kd_floor((dt - layout->from) * layout->per_pitch);
}

KD_FUNCTION kd_real bins_into_bucket(const window_layout *layout, kd_real bucket, kd_real dt)
{
    return kd_fma(-bucket, layout->pitch, dt - layout->from) * layout->per_bin;
}

/* `slots` holds the window of each bucket. */
KD_FUNCTION window_place find_window(const window_layout *layout, const int32_t *slots, kd_real dt)
{
    const kd_real bucket = bucket_holding(layout, dt);
    const kd_real entry = ((bucket >= 0) & (bucket < layout->buckets)) ? bucket : layout->buckets;
    const window_place place = {slots[(int32_t)entry], bins_into_bucket(layout, bucket, dt)};
    return place;
}

/* Whether the place is within a window of so many bins. */
KD_FUNCTION bool is_inside(window_place place, kd_real bins)
{
    return (place.window >= 0) & (place.bins >= 0) & (place.bins < bins);
}

/* The index among the bins of all windows, or -1. `end` is `bins` as a real number. */
KD_FUNCTION int32_t bin_at(window_place place, int32_t bins, kd_real end)
{
    const bool inside = is_inside(place, end);
    return (inside ? place.window * bins : 0) + (int32_t)(inside ? place.bins : -1);
}

/* Choosing among doubles alone keeps the loops in vectors. */
typedef struct {
    int32_t index; /* of its bunch, or of the first */
    double number; /* of its bunch, or -1 */
} membership;

/* Where each window, of `end` bins, holds a bunch. */
KD_FUNCTION membership bunch_at(const window_layout *layout, const int32_t *slots, double end,
                                kd_real dt)
{
    const window_place found = find_window(layout, slots, dt);
    const double bins = found.bins, window = found.window;
    const membership own = {found.window > 0 ? found.window : 0,
                            ((bins >= 0) & (bins < end)) ? window : -1};
    return own;
}
