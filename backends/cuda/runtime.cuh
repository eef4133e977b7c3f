/* Device code of the core's own. It opens every generated source, and kernels.cu. */
#pragma once

#include <kickdrift/glue/device.cuh>

#include "arguments.h"
#include "core/plan/publish.h"

template <class Item>
KD_FUNCTION void kd_block_copy(Item *to, const Item *from, int count)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        to[i] = from[i];
}

/* One block's direct convolution, in the order of the CPU's. `at_lag` has its margins, and
 * `parts` room for KD_CONVOLUTION_PARTS sums of each point. */
KD_FUNCTION void kd_block_convolve(const kd_reach reach, const double *at_lag, const double *input,
                                   double *output, double *parts)
{
    const int run = KD_CONVOLUTION_RUN, tile = KD_WARP * run, points = reach.points;
    const int part_length = (points + KD_CONVOLUTION_PARTS - 1) / KD_CONVOLUTION_PARTS;
    const int tasks = (points + tile - 1) / tile * KD_CONVOLUTION_PARTS;
    for (int task = threadIdx.x / KD_WARP; task < tasks; task += blockDim.x / KD_WARP) {
        const int part = task % KD_CONVOLUTION_PARTS,
                  tile_first = task / KD_CONVOLUTION_PARTS * tile;
        const int first = tile_first + threadIdx.x % KD_WARP * run;
        const int begin = max(part * part_length, tile_first - reach.last_lag);
        const int end =
            min(min((part + 1) * part_length, points), tile_first + tile - reach.first_lag);
        /* A window of the response slides down as j rises. */
        double sums[run] = {}, window[2 * run - 1];
        KD_UNROLL
        for (int k = 1; k < run; k++)
            window[k - 1] = at_lag[first - begin + k];
        for (int j = begin; j < end; j += run) {
            KD_UNROLL
            for (int k = run - 2; k >= 0; k--)
                window[k + run] = window[k];
            KD_UNROLL
            for (int k = 0; k < run; k++)
                window[k] = at_lag[first - j - (run - 1) + k];
            KD_UNROLL
            for (int step = 0; step < run; step++) {
                const double value = j + step < end ? input[j + step] : 0;
                KD_UNROLL
                for (int k = 0; k < run; k++)
                    sums[k] = kd_fma_double(value, window[run - 1 - step + k], sums[k]);
            }
        }
        KD_UNROLL
        for (int k = 0; k < run; k++)
            if (first + k < points)
                parts[part * points + first + k] = sums[k];
    }
    __syncthreads();
    for (int k = threadIdx.x; k < points; k += blockDim.x)
        output[k] =
            (parts[k] + parts[points + k]) + (parts[2 * points + k] + parts[3 * points + k]);
}

/* Waits for all blocks of a cooperative launch. The counter only rises. */
KD_FUNCTION void kd_grid_barrier(uint32_t *counter, uint32_t &target)
{
    __syncthreads();
    target += gridDim.x;
    if (threadIdx.x == 0 && gridDim.x > 1) {
        uint32_t arrived;
        asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
        do
            asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                         : "=r"(arrived)
                         : "l"(counter)
                         : "memory");
        while (arrived < target);
    }
    __syncthreads();
}

/* In laps every block publishes into its own copy of the buffers, so none may clear what it
 * reads; the first clears the copy that all finished reading a firing ago. */
KD_FUNCTION void kd_publish_in_lap(uint64_t *accumulator, uint64_t *stale, int32_t cells, int terms,
                                   double *buffer, uint64_t *status, bool looked)
{
    const bool first = blockIdx.x == 0;
    for (int item = threadIdx.x; item < kd_publish_items(cells, terms); item += blockDim.x)
        kd_publish_item(item, accumulator, cells, terms, false, buffer, first ? status : nullptr,
                        looked);
    for (int word = threadIdx.x; first && word < kd_sum_offset(cells, terms, cells, 0);
         word += blockDim.x)
        stale[word] = 0;
}

/* The bits of the host's NAN. */
template <class Real>
KD_FUNCTION Real kd_spoilt()
{
    if constexpr (sizeof(Real) == sizeof(double))
        return __longlong_as_double(0x7ff8000000000000L);
    else
        return __int_as_float(0x7fc00000);
}

template <bool Marks, class Real, int Columns, int Size, unsigned Written, bool Losses>
KD_FUNCTION void kd_lose_runaways(kd_batch<Real, Columns, Size, Written, Losses> &batch,
                                  const kd_bounds &bounds, int64_t turn, uint32_t element)
{
    unsigned slots = 0;
    KD_UNROLL
    for (int slot = 0; slot < Size; slot++) {
        bool beyond = false;
        KD_UNROLL
        for (int c = 0; c < Columns; c++) {
            const Real size = fabs(batch.value[c][slot]);
            if constexpr (sizeof(Real) == sizeof(double))
                beyond |= kd_is_beyond(size, bounds.wide[c]);
            else
                beyond |= size >= bounds.narrow[c] && isfinite(size);
        }
        slots |= (unsigned)beyond << slot;
    }
    slots &= batch.alive;
    if (__builtin_expect(slots == 0, 1))
        return;
    kd_add_word(batch.chunk.lost_total + (KD_STATUS_RUNAWAYS - KD_STATUS_LOST), __popc(slots));
    if constexpr (Marks) {
        batch.lose(slots, kd_lost_state(turn, element));
    } else {
        /* To memory too, since this pass may store no columns, or not these. */
        asm volatile("" : "+r"(batch.first));
        KD_UNROLL
        for (int slot = 0; slot < Size; slot++) {
            KD_UNROLL
            for (int c = 0; c < Columns; c++)
                if (slots >> slot & bounds.spoilt >> c & 1)
                    batch.chunk.columns[c][batch.index(slot)] = batch.value[c][slot] =
                        kd_spoilt<Real>();
        }
    }
}

/* A warp that walks alone through a long lattice would wait for memory at every stage, so its lanes
 * read the next kilobyte of the constants and of the table into the cache. */
struct kd_reader_ahead {
    enum { sector = 32, piece = sector * KD_WARP };
    uint32_t pending[2] = {}, seen = 0;

    /* Returns the offset at which to call it again. */
    KD_FUNCTION uint32_t read(const char *row, uint32_t offset, const kd_table_entry *entry)
    {
        const int ahead = piece + threadIdx.x % KD_WARP * sector;
        seen |= pending[0] | pending[1];
        pending[0] = *(const uint32_t *)(row + offset + ahead);
        pending[1] = *(const uint32_t *)((const char *)entry + ahead - piece);
        return offset + piece;
    }

    /* `never` is false, which the compiler cannot know, so it keeps the reads. */
    KD_FUNCTION void finish(bool never) const
    {
        if (never && (seen | pending[0] | pending[1]) == 1)
            __trap();
    }
};
