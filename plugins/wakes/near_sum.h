/* The sum of a wake over the lags near a bin. For kernel files; near_table.h fills the table. */
#pragma once

#include <kickdrift/kernel.h>

/* A row of the table is for one distance between two windows: its first lag, their number, and then
 * the wake (V/C) at each. */
enum { FIRST_LAG, LAG_COUNT, ROW_HEAD };

/* What the `counts` of one window make at bin k of another. */
KD_FUNCTION double sum_row(const double *row, const double *counts, int32_t bins, int32_t k)
{
    const int32_t nearest = k - (int32_t)row[FIRST_LAG],
                  farthest = nearest - (int32_t)row[LAG_COUNT] + 1;
    const int32_t end = nearest < bins ? nearest + 1 : bins;
    double even = 0, odd = 0;
    int32_t j = farthest > 0 ? farthest : 0;
    for (; j + 1 < end; j += 2) {
        even = kd_fma_double(counts[j], row[ROW_HEAD + nearest - j], even);
        odd = kd_fma_double(counts[j + 1], row[ROW_HEAD + nearest - j - 1], odd);
    }
    return (j < end ? kd_fma_double(counts[j], row[ROW_HEAD + nearest - j], even) : even) + odd;
}
