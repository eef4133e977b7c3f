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

/* A particle's share of the plane on one `side`, and of its four nodes there, which add up to it.
 */
KD_FUNCTION int32_t kd_grid_share(const kd_spot *spot, int side, int32_t nodes[4])
{
    const double weight = KD_GRID_UNIT * (side ? spot->share[2] : 1 - spot->share[2]);
    const double upper = weight * spot->share[1], lower = weight - upper;
    const int32_t all = (int32_t)(weight + 0.5), above = (int32_t)(upper + 0.5);
    nodes[1] = (int32_t)(lower * spot->share[0] + 0.5);
    nodes[3] = (int32_t)(upper * spot->share[0] + 0.5);
    nodes[0] = all - above - nodes[1];
    nodes[2] = above - nodes[3];
    return all;
}
