/* A bunch's moments without its strays, such as the few particles that have left its bucket, which
 * would soon decide its rms sizes. For kernel files.
 *
 * A sum has two cells for each bunch: one for the particles within a gate round the bunch as it was
 * at the last passage, and one for the others. Those count too unless they are few and far, so a
 * bunch that has moved or grown is measured whole. A gate of zeros leaves all to the second cell.
 */
#pragma once

#include <kickdrift/kernel.h>

/* A gate reaches so many rms sizes to each side. Across the ring a bunch may move far in a turn. */
#define GATE_ALONG 5.0
#define GATE_ACROSS 12.0
/* Strays are on average so many rms sizes away. */
#define STRAY_DISTANCE 6.0

KD_FUNCTION bool is_beyond(double value, double center, double reach)
{
    return !(kd_abs_double(value - center) < reach);
}

/* A bunch of -1 stands for none. */
KD_FUNCTION int32_t gated_cell(double bunch, bool beyond)
{
    return (int32_t)(bunch < 0 ? -1 : 2 * bunch + (beyond ? 1.0 : 0.0));
}

KD_FUNCTION double count_with_strays(const double *sums, int64_t bunch)
{
    return kd_deposit_count(sums, 2 * bunch) + kd_deposit_count(sums, 2 * bunch + 1);
}

/* Returns the count of a bunch, with the means of its terms. These start with a coordinate for each
 * of the gate's `axes`, and then their squares. */
KD_FUNCTION double find_means(const double *sums, int32_t bunch_count, int32_t bunch, int axes,
                              int terms, double *means)
{
    const int32_t cells = 2 * bunch_count, inner = 2 * bunch, outer = inner + 1;
    const double within = kd_deposit_count(sums, inner), beyond = kd_deposit_count(sums, outer);
    bool strays = false;
    for (int axis = 0; beyond > 0 && beyond < within && axis < axes; axis++) {
        const double center = kd_deposit_sum(sums, cells, inner, axis) / within,
                     square = kd_deposit_sum(sums, cells, inner, axes + axis) / within,
                     far_center = kd_deposit_sum(sums, cells, outer, axis) / beyond,
                     far_square = kd_deposit_sum(sums, cells, outer, axes + axis) / beyond;
        const double variance = square - center * center + 1e-14 * square; /* above the rounding */
        strays |= far_square + center * (center - 2 * far_center) >
                  STRAY_DISTANCE * STRAY_DISTANCE * variance;
    }
    const double count = strays ? within : within + beyond;
    for (int term = 0; term < terms; term++) {
        const double rest = strays ? 0 : kd_deposit_sum(sums, cells, outer, term);
        means[term] = count > 0 ? (kd_deposit_sum(sums, cells, inner, term) + rest) / count : 0;
    }
    return count;
}
