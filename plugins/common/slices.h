/* What `slices` publishes. For kernel files. */
#pragma once

#include <kickdrift/kernel.h>

#define OFFSET_UNIT 4.0 /* m; sums are fastest with terms below 1 */

/* The buffer "sums" is a deposit of the offsets in x and y, and so has this many numbers for each
 * slice. "window" has from and to (s). For a train, both have its kd_windows. */
enum { SUM_ROWS = 5 };

/* The index of a particle's slice, or `outside`. */
KD_FUNCTION int32_t slice_of(kd_real dt, kd_real from, kd_real per_bin, kd_real bins,
                             kd_real outside)
{
    const kd_real position = (dt - from) * per_bin;
    return (int32_t)(((position >= 0) & (position < bins)) ? position : outside);
}
