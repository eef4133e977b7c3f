/* The CPU's form of a finished map: rows of 16-bit codes. Look-ups bound an iteration, and few of
 * the pairs of bins that two successive frames could have do occur. So a code stands for such a
 * pair, which halves the look-ups and takes no more memory. Where a bin needs two bytes, it is its
 * own code. */
#pragma once

#include "core/support/error.h"
#include "map.h"

typedef struct {
    int32_t rows;
    int64_t *starts;  /* of each row in a table over all codes, and then that table's length */
    uint16_t **pairs; /* for each row and code, first bin + 256 second bin; NULL if wide */
} kd_codes;

/* Overwrites the map's bins. */
bool kd_codes_init(kd_codes *codes, const kd_map *map, int threads, GError **error);
void kd_codes_clear(kd_codes *codes);

/* Those of a tile in a row; the next row's follow. */
static inline const uint16_t *kd_codes_of(const kd_codes *codes, const kd_map *map, int64_t tile,
                                          int32_t row)
{
    const int64_t slot = kd_map_slot(map, tile * KD_MAP_TILE, codes->pairs ? 2 * row : row);
    return (const uint16_t *)map->bin_of + (codes->pairs ? slot / 2 : slot);
}

/* For one row: a table over all codes from the map's table, and the map's sums from such a table.
 */
void kd_codes_spread(const kd_codes *codes, const kd_map *map, int32_t row, double *table);
void kd_codes_fold(const kd_codes *codes, const kd_map *map, int32_t row, const uint64_t *sums);
