/* The kernels of grids.c. They are no part of the generated source.
 *
 * A convolution works on blocks of complex numbers, padded to twice the length along each of its
 * axes. The response is real and even, so in two dimensions one block carries two planes, as its
 * real and imaginary parts. The response has the last block. */
#pragma once

#include "core/support/grid.h"

KD_FUNCTION int64_t kd_item_of_thread()
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* The cache takes atomic additions a sector of four words at a time. So each cell of a plane has a
 * sector of its own, with a word for each corner, and four neighbouring lanes add to it. */
template <class Real>
KD_FUNCTION void deposit_on_grid(const kd_grid &grid, const double *box, const Real *first,
                                 const Real *second, const Real *third, const int64_t *state,
                                 int64_t count, uint64_t *words)
{
    __shared__ __align__(16) int32_t shares[2][KD_GRID_THREADS][KD_GRID_CORNERS];
    __shared__ int32_t cells[2][KD_GRID_THREADS];
    const int64_t i = kd_item_of_thread();
    const int lane = threadIdx.x % KD_WARP;
    kd_spot spot = {};
    if (i < count && (!state || state[i] > 0))
        spot = kd_grid_locate(&grid, box, first[i], second[i], third[i]);
    KD_UNROLL
    for (int side = 0; side < 2; side++) {
        const int32_t all = kd_grid_share(&spot, side, shares[side][threadIdx.x]);
        cells[side][threadIdx.x] = spot.inside ? (int32_t)kd_grid_node(&grid, &spot, side, 0) : -1;
        if (spot.in_planes && !spot.inside)
            kd_add_word(words + KD_GRID_CORNERS * kd_grid_size(&grid) + spot.planes[side], all);
    }
    __syncwarp();
    KD_UNROLL
    for (int round = 0; round < 2 * KD_GRID_CORNERS; round++) {
        const int side = round % 2, item = round / 2 * KD_WARP + lane;
        const int particle = threadIdx.x - lane + item / KD_GRID_CORNERS,
                  corner = item % KD_GRID_CORNERS;
        const int64_t cell = cells[side][particle];
        if (cell >= 0)
            kd_add_word(words + KD_GRID_CORNERS * cell + corner, shares[side][particle][corner]);
    }
}

#define KD_DEPOSIT_ON_GRID(name, Real)                                                             \
    extern "C" __global__ void name(const kd_grid grid, const double *box, const Real *first,      \
                                    const Real *second, const Real *third, const int64_t *state,   \
                                    int64_t count, uint64_t *words)                                \
    {                                                                                              \
        deposit_on_grid(grid, box, first, second, third, state, count, words);                     \
    }
KD_DEPOSIT_ON_GRID(deposit_on_grid_double, double)
KD_DEPOSIT_ON_GRID(deposit_on_grid_single, float)

/* A node takes a word from each of the cells round it. Those beyond an edge are the empty ones of
 * another row's margin. Each plane's count of the particles beside the grid has one word. */
extern "C" __global__ void publish_grid(const kd_grid grid, uint64_t *words, double *counts)
{
    const int64_t i = kd_item_of_thread(), size = kd_grid_size(&grid);
    if (i >= kd_grid_words(&grid))
        return;
    uint64_t *word[KD_GRID_CORNERS], part[KD_GRID_CORNERS], total = 0;
    KD_UNROLL
    for (int corner = 0; corner < KD_GRID_CORNERS; corner++) {
        const int64_t cell = i - corner % 2 - corner / 2 * grid.nodes[0];
        word[corner] =
            words + (i < size ? KD_GRID_CORNERS * cell + corner : (KD_GRID_CORNERS - 1) * size + i);
        total += part[corner] = (i < size ? cell >= 0 : corner == 0) ? *word[corner] : 0;
    }
    counts[i] = (double)(int64_t)total / KD_GRID_UNIT;
    KD_UNROLL
    for (int corner = 0; corner < KD_GRID_CORNERS; corner++)
        if (part[corner] != 0)
            *word[corner] = 0;
}

/* `signal` items are in the blocks before the response's. */
extern "C" __global__ void pad_grid(const kd_grid grid, const double *input, const double *response,
                                    double2 *blocks, int64_t signal, int64_t count)
{
    const int64_t item = kd_item_of_thread();
    if (item >= count)
        return;
    const uint32_t nx = grid.nodes[0], ny = grid.nodes[1], nz = grid.nodes[2];
    const uint32_t own = (uint32_t)(item < signal ? item : item - signal), row = own / (2 * nx);
    uint32_t i = own % (2 * nx), j = row % (2 * ny), k = row / (2 * ny);
    double2 value = {0, 0};
    if (item >= signal) {
        i = min(i, 2 * nx - i), j = min(j, 2 * ny - j), k = min(k, 2 * nz - k);
        if (i < nx && j < ny && k < nz)
            value.x = response[i + nx * (j + ny * k)];
    } else if (i < nx && j < ny) {
        const uint32_t plane = grid.dimensions == 2 ? 2 * k : k;
        if (plane < nz)
            value.x = input[i + nx * (j + ny * plane)];
        if (grid.dimensions == 2 && plane + 1 < nz)
            value.y = input[i + nx * (j + ny * (plane + 1))];
    }
    blocks[item] = value;
}

extern "C" __global__ void filter_grid(double2 *blocks, int64_t signal, int64_t block)
{
    const int64_t item = kd_item_of_thread();
    if (item >= signal)
        return;
    const double gain = blocks[signal + (uint32_t)item % (uint32_t)block].x / (double)block;
    const double2 value = blocks[item];
    blocks[item] = {value.x * gain, value.y * gain};
}

extern "C" __global__ void crop_grid(const kd_grid grid, const double2 *blocks, double *output)
{
    const int64_t item = kd_item_of_thread();
    if (item >= kd_grid_size(&grid))
        return;
    const uint32_t nx = grid.nodes[0], ny = grid.nodes[1], row = (uint32_t)item / nx;
    const uint32_t i = (uint32_t)item % nx, j = row % ny, plane = row / ny;
    const bool paired = grid.dimensions == 2;
    const double2 value = blocks[i + 2 * nx * (j + 2 * ny * (paired ? plane / 2 : plane))];
    output[item] = paired && plane % 2 ? value.y : value.x;
}
