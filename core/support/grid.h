/* A grid's sizes, and one particle's deposit on it. Compiled for the CPU and for the GPU. */
#pragma once

#include <kickdrift/glue/accumulator.h>
#include <kickdrift/kernel/grid.h>

/* One particle in a node's word, which thus has room for 2^33 of them. */
#define KD_GRID_UNIT 1073741824.0

KD_FUNCTION int64_t kd_grid_plane(const kd_grid *grid)
{
    return (int64_t)grid->nodes[0] * grid->nodes[1];
}

KD_FUNCTION int64_t kd_grid_size(const kd_grid *grid)
{
    return kd_grid_plane(grid) * grid->nodes[2];
}

/* The values of a deposit, and of a response. */
KD_FUNCTION int64_t kd_grid_words(const kd_grid *grid)
{
    return kd_grid_size(grid) + grid->nodes[2];
}

KD_FUNCTION int64_t kd_grid_lags(const kd_grid *grid)
{
    return grid->dimensions == 3 ? kd_grid_size(grid) : kd_grid_plane(grid);
}

KD_FUNCTION void kd_grid_deposit(const kd_grid *grid, const kd_spot *spot, uint64_t *words)
{
    KD_UNROLL
    for (int side = 0; side < 2; side++) {
        const double weight = KD_GRID_UNIT * (side ? spot->share[2] : 1 - spot->share[2]);
        if (spot->inside) {
            uint64_t *low = words + spot->planes[side] * kd_grid_plane(grid) + spot->corner;
            uint64_t *high = low + grid->nodes[0];
            const double upper = weight * spot->share[1], lower = weight - upper;
            const int64_t all = (int64_t)(weight + 0.5), above = (int64_t)(upper + 0.5);
            const int64_t low_right = (int64_t)(lower * spot->share[0] + 0.5);
            const int64_t high_right = (int64_t)(upper * spot->share[0] + 0.5);
            kd_add_word(low, all - above - low_right);
            kd_add_word(low + 1, low_right);
            kd_add_word(high, above - high_right);
            kd_add_word(high + 1, high_right);
        } else if (spot->in_planes) {
            kd_add_word(words + kd_grid_size(grid) + spot->planes[side], (int64_t)(weight + 0.5));
        }
    }
}
