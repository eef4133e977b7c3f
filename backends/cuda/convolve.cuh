/* Convolutions by direct sums. Their order does not depend on who runs them. */
#pragma once

#include <kickdrift/glue/device.cuh>

#include "arguments.h"

/* A thread has several loads under way at a time. */
template <class Item>
KD_FUNCTION void kd_block_copy(Item *to, const Item *from, int count)
{
    const int depth = 4;
    _Pragma("unroll 1") for (int i = threadIdx.x; i < count; i += depth * blockDim.x)
    {
        Item items[depth];
        KD_UNROLL
        for (int k = 0; k < depth; k++)
            if (i + k * blockDim.x < count)
                items[k] = from[i + k * blockDim.x];
        KD_UNROLL
        for (int k = 0; k < depth; k++)
            if (i + k * blockDim.x < count)
                to[i + k * blockDim.x] = items[k];
    }
}

/* Adds what the inputs from `input` on give to the outputs whose lags start at `at_lag`. */
template <int Run, bool Whole>
KD_FUNCTION void kd_sum_steps(double (&sums)[Run], const double *at_lag, const double *input,
                              int steps)
{
    double window[Run + KD_CONVOLUTION_STEPS - 1];
    KD_UNROLL
    for (int k = Run + KD_CONVOLUTION_STEPS - 2; k >= 0; k--)
        window[k] = at_lag[k + 1 - KD_CONVOLUTION_STEPS];
    KD_UNROLL
    for (int step = 0; step < KD_CONVOLUTION_STEPS; step++) {
        const double value = Whole || step < steps ? input[step] : 0;
        KD_UNROLL
        for (int k = 0; k < Run; k++)
            sums[k] = kd_fma_double(value, window[KD_CONVOLUTION_STEPS - 1 - step + k], sums[k]);
    }
}

/* The run that leaves the fewest lanes idle. It is odd, so that a warp reads different banks. */
constexpr int kd_run_for(int points)
{
    const int tiles = (points - 1) / (KD_WARP * KD_LONGEST_RUN) + 1;
    return ((points - 1) / (KD_WARP * tiles) + 1) | 1;
}

/* One block's direct convolution, in the order of the CPU's. `at_lag` has its margins, and
 * `parts` room for KD_CONVOLUTION_PARTS sums of each point. */
template <int Run>
KD_FUNCTION void kd_block_convolve(const kd_reach reach, const double *at_lag, const double *input,
                                   double *output, double *parts)
{
    const int tile = KD_WARP * Run, points = reach.points;
    const int part_length = (points + KD_CONVOLUTION_PARTS - 1) / KD_CONVOLUTION_PARTS;
    const unsigned tasks = (points + tile - 1) / tile * KD_CONVOLUTION_PARTS;
    _Pragma("unroll 1") for (unsigned task = threadIdx.x / KD_WARP; task < tasks;
                             task += blockDim.x / KD_WARP)
    {
        /* Under a causal wake the first part has the most work, so the schedulers take it in turn.
         */
        const int row = task / KD_CONVOLUTION_PARTS, tile_first = row * tile;
        const int part = (task + 2 * row) % KD_CONVOLUTION_PARTS;
        const int first = tile_first + threadIdx.x % KD_WARP * Run;
        const int end =
            min(min((part + 1) * part_length, points), tile_first + tile - reach.first_lag);
        int j = max(part * part_length, tile_first - reach.last_lag);
        double sums[Run] = {};
        _Pragma("unroll 1") for (; j + KD_CONVOLUTION_STEPS <= end; j += KD_CONVOLUTION_STEPS)
            kd_sum_steps<Run, true>(sums, at_lag + first - j, input + j, 0);
        if (j < end)
            kd_sum_steps<Run, false>(sums, at_lag + first - j, input + j, end - j);
        KD_UNROLL
        for (int k = 0; k < Run; k++)
            if (first + k < points)
                parts[part * points + first + k] = sums[k];
    }
    __syncthreads();
    _Pragma("unroll 1") for (int k = threadIdx.x; k < points; k += blockDim.x) output[k] =
        (parts[k] + parts[points + k]) + (parts[2 * points + k] + parts[3 * points + k]);
}

/* The same sums by many blocks. A thread takes one part of one output. */
KD_FUNCTION void kd_convolve_thinly(const kd_reach reach, const double *at_lag, const double *input,
                                    double *output, int rank, int blocks)
{
    const int across = KD_WARP / KD_CONVOLUTION_PARTS, lane = threadIdx.x % KD_WARP;
    const int part_length = (reach.points + KD_CONVOLUTION_PARTS - 1) / KD_CONVOLUTION_PARTS;
    const int begin = lane / across * part_length, end = min(begin + part_length, reach.points);
    _Pragma("unroll 1") for (int first = (threadIdx.x / KD_WARP * blocks + rank) * across;
                             first < reach.points; first += blockDim.x / KD_WARP * blocks * across)
    {
        const int k = first + lane % across;
        double sum = 0;
        _Pragma("unroll 16") for (int j = begin; j < end; j++) sum =
            kd_fma_double(input[j], at_lag[k - j], sum);
        sum += __shfl_xor_sync(~0U, sum, across);
        sum += __shfl_xor_sync(~0U, sum, 2 * across);
        if (lane < across && k < reach.points)
            output[k] = sum;
    }
}

/* One block's convolution of buffers that are not in shared memory. `room` is, and holds the
 * response, the input and the parts. */
KD_FUNCTION void kd_fetch_and_convolve(const kd_reach reach, const double *response,
                                       const double *input, double *output, double *room)
{
    double *near_input = room + kd_response_length(reach.points);
    kd_block_copy(room, response, kd_response_length(reach.points));
    kd_block_copy(near_input, input, reach.points);
    __syncthreads();
    kd_block_convolve<7>(reach, room + kd_response_middle(reach.points), near_input, output,
                         near_input + reach.points);
}

template <int Count>
KD_FUNCTION void kd_load_in_pairs(double (&to)[Count], const double *from)
{
    KD_UNROLL
    for (int k = 0; k < Count; k += 2) {
        const double2 pair = *(const double2 *)(from + k);
        to[k] = pair.x;
        to[k + 1] = pair.y;
    }
}

/* A thread's share of a tile: 8 outputs from `first` on, and 8 inputs from `begin` on in each
 * `stride` of them. That is 64 products for 12 loads. */
KD_FUNCTION void kd_sum_runs(const double *at_lag, const double *input, int points, int first,
                             int begin, int end, int stride, double (&sums)[8])
{
    for (int j = begin; j < end; j += stride) {
        double window[16], values[8];
        kd_load_in_pairs(window, at_lag + first - j - 8);
        kd_load_in_pairs(values, input + j); /* a buffer is padded to a whole number of runs */
        KD_UNROLL
        for (int step = 0; step < 8; step++) {
            const double value = j + step < points ? values[step] : 0;
            KD_UNROLL
            for (int k = 0; k < 8; k++)
                sums[k] = kd_fma_double(value, window[8 + k - step], sums[k]);
        }
    }
}

/* Block `rank` of `blocks` takes tiles to and fro, since under a causal wake they grow longer.
 * `parts` has room for KD_WIDE_PARTS sums of each output of a tile. */
KD_FUNCTION void kd_convolve_wide(const kd_reach reach, const double *response, const double *input,
                                  double *output, double *parts, int rank, int blocks)
{
    const int run = 8, across = KD_WIDE_TILE / run, along = KD_WARP / across;
    const int lane = threadIdx.x % KD_WARP;
    const double *at_lag = response + kd_response_middle(reach.points);
    for (int round = 0; round * blocks * KD_WIDE_TILE < reach.points; round++) {
        const int first = (round * blocks + (round % 2 ? blocks - 1 - rank : rank)) * KD_WIDE_TILE;
        if (first >= reach.points)
            return;
        const int begin = max(0, first - reach.last_lag) / run * run;
        const int end = min(reach.points, first + KD_WIDE_TILE - reach.first_lag);
        for (int part = threadIdx.x / KD_WARP; part < KD_WIDE_PARTS; part += blockDim.x / KD_WARP) {
            double sums[run] = {};
            kd_sum_runs(at_lag, input, reach.points, first + lane % across * run,
                        begin + (part * along + lane / across) * run, end,
                        KD_WIDE_PARTS * along * run, sums);
            /* The lanes add up, and each halves at each step the number of sums that it carries. */
            KD_UNROLL
            for (int half = run / 2; half > 0; half /= 2) {
                const bool upper = lane & half * across;
                KD_UNROLL
                for (int k = 0; k < half; k++)
                    sums[k] = (upper ? sums[k + half] : sums[k]) +
                              __shfl_xor_sync(~0U, upper ? sums[k] : sums[k + half], half * across);
            }
            parts[part * KD_WIDE_TILE + lane % across * run + lane / across] = sums[0];
        }
        __syncthreads();
        if (threadIdx.x < KD_WIDE_TILE && first + threadIdx.x < reach.points) {
            double sum = 0;
            KD_UNROLL
            for (int part = 0; part < KD_WIDE_PARTS; part++)
                sum += parts[part * KD_WIDE_TILE + threadIdx.x];
            output[first + threadIdx.x] = sum;
        }
        __syncthreads();
    }
}
