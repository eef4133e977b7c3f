/* A turn cut into equal cells of time, from the first bin's centre on. For a kernel file, after its
 * kd_constants. */
#pragma once

/* s from the first centre to that of bin k. */
KD_FUNCTION double time_of(int32_t k, const kd_constants *c)
{
    return (c->buckets[k / c->bins] - c->buckets[0]) * c->pitch + k % c->bins * c->width;
}

KD_FUNCTION int32_t first_bin_of(int32_t cell, const kd_constants *c)
{
    const double start = cell * c->cell;
    if (cell == c->cells || time_of(c->length - 1, c) < start)
        return c->length;
    int32_t low = 0, high = cell == 0 ? 0 : c->length - 1;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (time_of(middle, c) < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
