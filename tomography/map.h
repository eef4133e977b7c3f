/* The map, which holds the bin of each test particle at each frame, and the work on one particle.
 * The CPU's loops and the GPU's kernels share this text, and so give the same bits. */
#pragma once

#include <kickdrift/kernel/math.h>

enum {
    KD_MOST_BINS = 4096, /* what a GPU's block can count in shared memory */
    KD_MOST_NARROW_BINS = 256,
    KD_MOST_ITERATIONS = 1000000,
    KD_MOST_A_SIDE = 1000,
    KD_MAP_TILE = 1024,
    /* A GPU's block adds this many weights in two limbs, whose sums must fit 32 bits. */
    KD_PROJECTED_A_BLOCK = 8192,
    KD_WEIGHT_LIMB_BITS = 19
};

/* All pointers are to the memory of the device that does the work. */
typedef struct {
    int64_t count; /* of particles */
    int32_t frames, bins;
    int32_t single;        /* the coordinates are floats */
    int32_t wide;          /* a bin takes two bytes, not one */
    double from, per_time; /* s; bins a second */
    double wrap;           /* bins after which the self-field repeats */
    double full_scale;     /* the whole number that stands for the largest weight in a sum */

    void *dt, *dE;
    int64_t *state;         /* NULL if no particle can be lost */
    void *bin_of;           /* see kd_map_slot */
    unsigned char *dropped; /* it has been outside the window at some frame */
    double *weights;
    uint64_t *largest; /* the bits of the largest weight, which order as the numbers do */
    double *table;     /* frames x bins of corrections, or one row of self-field kicks in eV */
    uint64_t *sums;    /* frames x bins */
} kd_map;

/* Tile after tile, and within a tile frame after frame, so that a tile is read in one sweep. A tile
 * has room for whole pairs of frames. */
KD_FUNCTION int64_t kd_map_slot(const kd_map *map, int64_t particle, int32_t frame)
{
    const int64_t room = map->frames + map->frames % 2;
    return (particle / KD_MAP_TILE * room + frame) * KD_MAP_TILE + particle % KD_MAP_TILE;
}

KD_FUNCTION uint32_t kd_map_bin(const kd_map *map, int64_t slot)
{
    return map->wide ? ((const unsigned short *)map->bin_of)[slot]
                     : ((const unsigned char *)map->bin_of)[slot];
}

/* In bins from the window's start. */
KD_FUNCTION double kd_map_position(const kd_map *map, int64_t particle)
{
    const double dt = map->single ? (double)((const float *)map->dt)[particle]
                                  : ((const double *)map->dt)[particle];
    return (dt - map->from) * map->per_time;
}

KD_FUNCTION void kd_map_mark(const kd_map *map, int64_t particle, int64_t slot)
{
    const double position = kd_map_position(map, particle);
    const bool inside =
        (position >= 0) & (position < map->bins) & (!map->state || map->state[particle] > 0);
    const int32_t bin = (int32_t)(inside ? position : 0);
    if (map->wide)
        ((unsigned short *)map->bin_of)[slot] = (unsigned short)bin;
    else
        ((unsigned char *)map->bin_of)[slot] = (unsigned char)bin;
    map->dropped[particle] |= !inside;
}

KD_FUNCTION void kd_map_kick(const kd_map *map, int64_t particle)
{
    const double position = kd_map_position(map, particle);
    const double wrapped = position - map->wrap * kd_floor_double(position / map->wrap);
    const bool inside = (wrapped >= 0) & (wrapped < map->bins);
    const double kick = map->table[(int32_t)(inside ? wrapped : 0)] * (inside ? 1 : 0);
    if (map->single)
        ((float *)map->dE)[particle] += (float)kick;
    else
        ((double *)map->dE)[particle] += kick;
}

/* Of an even frame and the next, if there is one. Narrow maps add up their frames in such pairs. */
KD_FUNCTION double kd_map_pair_correction(const kd_map *map, int32_t frame, uint32_t first,
                                          uint32_t second)
{
    const double *row = map->table + (int64_t)frame * map->bins;
    return row[first] + (frame + 1 < map->frames ? (row + map->bins)[second] : 0);
}

/* `correction` is the sum of the table over the particle's bins, in the order of the frames.
 * Returns the bits of the new weight. */
KD_FUNCTION uint64_t kd_map_reweigh(const kd_map *map, int64_t particle, bool afresh,
                                    double correction)
{
    const double weight = (afresh ? 0 : map->weights[particle]) + correction;
    const double kept = ((weight > 0) & !map->dropped[particle]) ? weight : 0;
    map->weights[particle] = kept;
    return kd_double_to_bits(kept);
}

/* Weights are summed as whole numbers, so that their order does not matter. */
KD_FUNCTION double kd_map_scale(const kd_map *map)
{
    const double largest = kd_double_from_bits(*map->largest);
    return largest > 1e-200 ? map->full_scale / largest : 0;
}

KD_FUNCTION uint64_t kd_map_whole_weight(const kd_map *map, int64_t particle, double scale)
{
    return (uint64_t)(int64_t)(map->weights[particle] * scale + 0.5);
}
