#include "codes.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum { MOST_PAIRS = KD_MOST_NARROW_BINS * KD_MOST_NARROW_BINS };

/* Codes go by first appearance, so that those of a tile lie close together. `known` has a code + 1
 * for each pair that has one, and is zeros before and after. Returns the number of codes. */
static int64_t encode_row(const kd_map *map, int32_t row, uint32_t *known, uint16_t *pairs)
{
    uint32_t count = 0;
    for (int64_t first = 0; first < map->count; first += KD_MAP_TILE) {
        unsigned char bins[2 * KD_MAP_TILE];
        uint16_t *codes = (uint16_t *)map->bin_of + kd_map_slot(map, first, 2 * row) / 2;
        const int64_t length = MIN(KD_MAP_TILE, map->count - first);
        memcpy(bins, codes, sizeof bins);
        for (int64_t i = 0; i < length; i++) {
            const uint16_t pair = (uint16_t)(bins[i] | bins[KD_MAP_TILE + i] << 8);
            if (known[pair] == 0) {
                pairs[count++] = pair;
                known[pair] = count;
            }
            codes[i] = (uint16_t)(known[pair] - 1);
        }
    }
    for (uint32_t code = 0; code < count; code++)
        known[pairs[code]] = 0;
    return count;
}

bool kd_codes_init(kd_codes *codes, const kd_map *map, int threads, GError **error)
{
    if (!kd_check_room(16.0 * map->frames, NULL, error))
        return false;
    codes->rows = map->wide ? map->frames : (map->frames + 1) / 2;
    codes->starts = g_new0(int64_t, codes->rows + 1);
    codes->pairs = map->wide ? NULL : g_new0(uint16_t *, codes->rows);
    bool fits = true;
#pragma omp parallel num_threads(threads) if (!map->wide) reduction(&& : fits)
    {
        g_autofree uint32_t *known = g_try_new0(uint32_t, MOST_PAIRS);
        g_autofree uint16_t *pairs = g_try_new(uint16_t, MOST_PAIRS);
#pragma omp for schedule(dynamic)
        for (int32_t row = 0; row < codes->rows; row++) {
            if (!(fits = fits && known && pairs))
                continue;
            const int64_t count = map->wide ? map->bins : encode_row(map, row, known, pairs);
            codes->starts[row + 1] = count;
            if (codes->pairs && (fits = (codes->pairs[row] = g_try_new(uint16_t, count + 1))))
                memcpy(codes->pairs[row], pairs, (size_t)count * sizeof *pairs);
        }
    }
    for (int32_t row = 0; row < codes->rows; row++)
        codes->starts[row + 1] += codes->starts[row];
    return kd_check_room(fits ? KD_FRESH_LOOK : INFINITY, NULL, error);
}

void kd_codes_clear(kd_codes *codes)
{
    for (int32_t row = 0; codes->pairs && row < codes->rows; row++)
        g_free(codes->pairs[row]);
    g_free(codes->pairs);
    g_free(codes->starts);
}

void kd_codes_spread(const kd_codes *codes, const kd_map *map, int32_t row, double *table)
{
    const int64_t start = codes->starts[row], count = codes->starts[row + 1] - start;
    if (!codes->pairs)
        memcpy(table + start, map->table + start, (size_t)count * sizeof *table);
    for (int64_t code = 0; codes->pairs && code < count; code++) {
        const uint32_t pair = codes->pairs[row][code];
        table[start + code] = kd_map_pair_correction(map, 2 * row, pair % 256, pair / 256);
    }
}

void kd_codes_fold(const kd_codes *codes, const kd_map *map, int32_t row, const uint64_t *sums)
{
    const int64_t start = codes->starts[row], count = codes->starts[row + 1] - start;
    if (!codes->pairs) {
        memcpy(map->sums + start, sums + start, (size_t)count * sizeof *sums);
        return;
    }
    const int64_t bins = map->bins, frames = MIN(2, map->frames - 2 * row);
    uint64_t *folded =
        memset(map->sums + 2 * bins * row, 0, (size_t)(frames * bins) * sizeof *sums);
    for (int64_t code = 0; code < count; code++) {
        const uint32_t pair = codes->pairs[row][code];
        folded[pair % 256] += sums[start + code];
        if (frames == 2)
            folded[bins + pair / 256] += sums[start + code];
    }
}
