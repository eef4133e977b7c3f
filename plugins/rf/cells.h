/* A profile's bins, in a turn that is cut into equal cells of time from the first bin's centre on.
 * For kernel files. */
#pragma once

#include "../common/complex.h"
#include "../common/table_kick.h"

typedef struct {
    kd_real first_center; /* s */
    kd_real last;         /* bins - 1 */
    window_layout layout;
    int32_t bins, length;              /* of a window, and of all */
    int32_t cells;                     /* of a turn */
    double origin, width, pitch, cell; /* s */
    double omega;                      /* half turns a second, of the cavity's harmonic */
    double charge;                     /* e */
    phasor bin_carrier;                /* exp(i omega width) */
} cell_grid;

/* s from the first centre to that of bin k. */
KD_FUNCTION double time_of(int32_t k, const double *buckets, const cell_grid *g)
{
    return (buckets[k / g->bins] - buckets[0]) * g->pitch + k % g->bins * g->width;
}

KD_FUNCTION int32_t first_bin_of(int32_t cell, const double *buckets, const cell_grid *g)
{
    const double start = cell * g->cell;
    if (cell == g->cells || time_of(g->length - 1, buckets, g) < start)
        return g->length;
    int32_t low = 0, high = cell == 0 ? 0 : g->length - 1;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (time_of(middle, buckets, g) < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The end of the bins from k to `end` that lie in k's window. */
KD_FUNCTION int32_t end_of_run(int32_t k, int32_t end, const cell_grid *g)
{
    const int32_t window_end = (k / g->bins + 1) * g->bins;
    return window_end < end ? window_end : end;
}
