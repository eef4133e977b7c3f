/* The operations of ../engine.h. Blocks are whole warps. */
#include "tomography/map.h"

typedef unsigned long long atomic_word;

KD_FUNCTION int64_t own_particle()
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void mark(const kd_map map, int32_t frame)
{
    const int64_t particle = own_particle();
    if (particle < map.count)
        kd_map_mark(&map, particle, kd_map_slot(&map, particle, frame));
}

extern "C" __global__ void kick(const kd_map map, int32_t)
{
    const int64_t particle = own_particle();
    if (particle < map.count)
        kd_map_kick(&map, particle);
}

/* With `wide` a constant, an unrolled loop has its loads in flight together. */
KD_FUNCTION double gather(kd_map map, bool wide, int64_t particle)
{
    int64_t slot = kd_map_slot(&map, particle, 0);
    double sum = 0;
    map.wide = wide;
    if (wide) {
#pragma unroll 8
        for (int64_t frame = 0; frame < map.frames; frame++, slot += KD_MAP_TILE)
            sum += map.table[frame * map.bins + kd_map_bin(&map, slot)];
    } else {
#pragma unroll 4
        for (int32_t frame = 0; frame < map.frames; frame += 2, slot += 2 * KD_MAP_TILE)
            sum += kd_map_pair_correction(&map, frame, kd_map_bin(&map, slot),
                                          kd_map_bin(&map, slot + KD_MAP_TILE));
    }
    return sum;
}

/* `largest` starts at 0. */
extern "C" __global__ void correct(const kd_map map, int32_t afresh)
{
    const int64_t particle = own_particle();
    atomic_word bits = 0;
    if (particle < map.count)
        bits =
            kd_map_reweigh(&map, particle, afresh,
                           map.wide ? gather(map, true, particle) : gather(map, false, particle));
    for (int distance = 16; distance > 0; distance /= 2)
        bits = max(bits, __shfl_xor_sync(0xffffffff, bits, distance));
    if (threadIdx.x % 32 == 0 && bits > 0)
        atomicMax((atomic_word *)map.largest, bits);
}

/* A block takes a run of particles at one frame, and `sums` start at 0. Shared memory adds only 32
 * bits in one instruction, hence the limbs. */
extern "C" __global__ void project(const kd_map map, int32_t)
{
    __shared__ uint32_t low[KD_MOST_BINS], high[KD_MOST_BINS];
    const int32_t frame = blockIdx.x % map.frames;
    const int64_t first = (int64_t)(blockIdx.x / map.frames) * KD_PROJECTED_A_BLOCK;
    const int64_t end = min(first + KD_PROJECTED_A_BLOCK, map.count);
    const double scale = kd_map_scale(&map);
    for (int32_t bin = threadIdx.x; bin < map.bins; bin += blockDim.x)
        low[bin] = high[bin] = 0;
    __syncthreads();
    for (int64_t particle = first + threadIdx.x; particle < end; particle += blockDim.x) {
        const uint32_t bin = kd_map_bin(&map, kd_map_slot(&map, particle, frame));
        const uint64_t weight = kd_map_whole_weight(&map, particle, scale);
        if (weight > 0) {
            atomicAdd(&low[bin], (uint32_t)weight & ((1u << KD_WEIGHT_LIMB_BITS) - 1));
            atomicAdd(&high[bin], (uint32_t)(weight >> KD_WEIGHT_LIMB_BITS));
        }
    }
    __syncthreads();
    for (int32_t bin = threadIdx.x; bin < map.bins; bin += blockDim.x) {
        const atomic_word sum = ((atomic_word)high[bin] << KD_WEIGHT_LIMB_BITS) + low[bin];
        if (sum > 0)
            atomicAdd((atomic_word *)map.sums + (int64_t)frame * map.bins + bin, sum);
    }
}
