/* Threads share the tiles of a map. */
#include "engine.h"

#include "codes.h"
#include "core/support/host.h"

#include <omp.h>
#include <string.h>

/* Rows that a loop takes at once, so that it has independent work while a look-up is under way. */
enum { GROUP = 8, LEAST_TILES_A_THREAD = 8 };

typedef void (*move_function)(const kd_map *map, kd_operation operation, int32_t frame,
                              int64_t tile);

typedef struct {
    kd_engine engine;
    int threads;
    move_function move_tile;
    GPtrArray *allocations;

    /* From the first correction on. */
    kd_codes codes;
    int projecting; /* threads */
    double *table;  /* over all codes */
    uint64_t *sums; /* the same, for each of those threads */
} cpu_engine;

static int64_t count_tiles(const kd_map *map)
{
    return (map->count + KD_MAP_TILE - 1) / KD_MAP_TILE;
}

static int tile_length(const kd_map *map, int64_t tile)
{
    return (int)MIN(KD_MAP_TILE, map->count - tile * KD_MAP_TILE);
}

static int count_threads(const cpu_engine *cpu, const kd_map *map)
{
    return (int)CLAMP(count_tiles(map) / LEAST_TILES_A_THREAD, 1, cpu->threads);
}

/* The loops see a copy of the map with constants in it, and so have no branches. */
KD_FUNCTION void move_as(kd_map map, bool wide, bool single, kd_operation operation, int32_t frame,
                         int64_t tile)
{
    const int64_t first = tile * KD_MAP_TILE, slot = kd_map_slot(&map, first, frame);
    const int count = tile_length(&map, tile);
    map.wide = wide;
    map.single = single;
    if (operation == KD_KICK) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            kd_map_kick(&map, first + i);
    } else if (map.state) { /* NOLINT(bugprone-branch-clone): each loop knows its case */
#pragma omp simd
        for (int i = 0; i < count; i++)
            kd_map_mark(&map, first + i, slot + i);
    } else {
#pragma omp simd
        for (int i = 0; i < count; i++)
            kd_map_mark(&map, first + i, slot + i);
    }
}

KD_FUNCTION void move(const kd_map *map, kd_operation operation, int32_t frame, int64_t tile)
{
    if (map->wide)
        move_as(*map, true, map->single, operation, frame, tile);
    else if (map->single)
        move_as(*map, false, true, operation, frame, tile);
    else
        move_as(*map, false, false, operation, frame, tile);
}

static void move_tile(const kd_map *map, kd_operation operation, int32_t frame, int64_t tile)
{
    move(map, operation, frame, tile);
}

#ifdef __x86_64__
__attribute__((target("avx2,fma")))
#endif
static void
move_tile_avx2(const kd_map *map, kd_operation operation, int32_t frame, int64_t tile)
{
    move(map, operation, frame, tile);
}

/* Hides how a pointer was found, so that it stays in a register and a look-up is one instruction.
 */
KD_FUNCTION void *opaque(const void *pointer)
{
    __asm__("" : "+r"(pointer));
    return (void *)pointer;
}

/* While a loop takes a particle of a group, this fetches a like share of the next group. */
KD_FUNCTION void prefetch(const uint16_t *group, int64_t particle)
{
    __builtin_prefetch(group + GROUP * (KD_MAP_TILE + particle), 0, 2);
}

/* Not vectorised: the look-ups bound it, and single loads do them as fast as gathers. */
KD_FUNCTION void gather(const cpu_engine *cpu, const uint16_t *group, int32_t row, int rows,
                        int64_t count, double *restrict corrections)
{
    const double *tables[GROUP];
    KD_UNROLL
    for (int k = 0; k < rows; k++)
        tables[k] = opaque(cpu->table + cpu->codes.starts[row + k]);
    for (int64_t i = 0; i < count; i++) {
        const uint16_t *own = opaque(group + i);
        double sum = corrections[i];
        prefetch(group, i);
        KD_UNROLL
        for (int64_t k = 0; k < rows; k++)
            sum += tables[k][own[k * KD_MAP_TILE]];
        corrections[i] = sum;
    }
}

/* Returns the bits of the largest weight. */
static uint64_t correct_tile(const cpu_engine *cpu, const kd_map *map, int64_t tile, bool afresh)
{
    const int count = tile_length(map, tile);
    double corrections[KD_MAP_TILE] = {0};
    uint64_t largest = 0;
    int32_t row = 0;
    for (; row + GROUP <= cpu->codes.rows; row += GROUP)
        gather(cpu, kd_codes_of(&cpu->codes, map, tile, row), row, GROUP, count, corrections);
    for (; row < cpu->codes.rows; row++)
        gather(cpu, kd_codes_of(&cpu->codes, map, tile, row), row, 1, count, corrections);
    for (int i = 0; i < count; i++) {
        const uint64_t bits = kd_map_reweigh(map, tile * KD_MAP_TILE + i, afresh, corrections[i]);
        largest = MAX(largest, bits);
    }
    return largest;
}

/* An entry is a particle's weight times KD_MAP_TILE, plus its place in the tile. */
KD_FUNCTION void scatter(const kd_codes *codes, const uint16_t *group, int32_t row, int rows,
                         const uint64_t *entries, int64_t count, uint64_t *sums)
{
    uint64_t *tables[GROUP];
    KD_UNROLL
    for (int k = 0; k < rows; k++)
        tables[k] = opaque(sums + codes->starts[row + k]);
    for (const uint64_t *entry = entries; entry < entries + count; entry++) {
        const uint64_t weight = *entry / KD_MAP_TILE;
        const int64_t i = (int64_t)(*entry % KD_MAP_TILE);
        const uint16_t *own = opaque(group + i);
        prefetch(group, i);
        KD_UNROLL
        for (int64_t k = 0; k < rows; k++)
            tables[k][own[k * KD_MAP_TILE]] += weight;
    }
}

/* Outside the bunch most weights are 0, and are passed over. */
static void project_tile(const kd_codes *codes, const kd_map *map, int64_t tile, uint64_t *sums)
{
    const double scale = kd_map_scale(map);
    const int count = tile_length(map, tile);
    uint64_t entries[KD_MAP_TILE];
    int weighty = 0;
    for (int i = 0; i < count; i++) {
        const uint64_t weight = kd_map_whole_weight(map, tile * KD_MAP_TILE + i, scale);
        entries[weighty] = weight * KD_MAP_TILE + (uint64_t)i;
        weighty += weight > 0;
    }
    int32_t row = 0;
    for (; row + GROUP <= codes->rows; row += GROUP)
        scatter(codes, kd_codes_of(codes, map, tile, row), row, GROUP, entries, weighty, sums);
    for (; row < codes->rows; row++)
        scatter(codes, kd_codes_of(codes, map, tile, row), row, 1, entries, weighty, sums);
}

static double free_memory(kd_engine *engine)
{
    (void)engine;
    return kd_host_free_memory();
}

static void *allocate(kd_engine *engine, size_t bytes, GError **error)
{
    void *memory = kd_host_allocate((double)bytes);
    if (memory)
        g_ptr_array_add(((cpu_engine *)engine)->allocations, memory);
    else
        kd_set_error(error, KD_ERROR_RUN,
                     "cannot get another %.3g GB of memory; use fewer particles, bins or threads",
                     (double)bytes / 1e9);
    return memory;
}

static bool copy(kd_engine *engine, void *to, const void *from, size_t bytes, GError **error)
{
    (void)engine, (void)error;
    memcpy(to, from, bytes);
    return true;
}

static bool encode(cpu_engine *cpu, const kd_map *map, GError **error)
{
    if (!kd_codes_init(&cpu->codes, map, count_threads(cpu, map), error))
        return false;
    const int64_t length = cpu->codes.starts[cpu->codes.rows];
    /* Their sums stay within the map's own size, or merging them would be most of the work. */
    cpu->projecting =
        (int)CLAMP(map->count * cpu->codes.rows / (4 * length), 1, count_threads(cpu, map));
    return (cpu->table = allocate(&cpu->engine, (size_t)length * sizeof *cpu->table, error)) &&
           (cpu->sums = allocate(&cpu->engine,
                                 (size_t)(cpu->projecting * length) * sizeof *cpu->sums, error));
}

static void correct(const cpu_engine *cpu, const kd_map *map, bool afresh)
{
    uint64_t largest = 0;
#pragma omp parallel num_threads(count_threads(cpu, map)) reduction(max : largest)
    {
#pragma omp for schedule(static)
        for (int32_t row = 0; row < cpu->codes.rows; row++)
            kd_codes_spread(&cpu->codes, map, row, cpu->table);
#pragma omp for schedule(dynamic, 2) nowait
        for (int64_t tile = 0; tile < count_tiles(map); tile++) {
            const uint64_t bits = correct_tile(cpu, map, tile, afresh);
            largest = MAX(largest, bits);
        }
    }
    *map->largest = largest;
}

/* It leaves all threads' sums at 0. */
static void merge_sums(const cpu_engine *cpu, const kd_map *map, int32_t row)
{
    const int64_t *starts = cpu->codes.starts, count = starts[row + 1] - starts[row];
    uint64_t *total = cpu->sums + starts[row];
    for (int64_t thread = 1; thread < cpu->projecting; thread++) {
        uint64_t *restrict part = cpu->sums + thread * starts[cpu->codes.rows] + starts[row];
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            total[i] += part[i];
            part[i] = 0;
        }
    }
    kd_codes_fold(&cpu->codes, map, row, cpu->sums);
    memset(total, 0, (size_t)count * sizeof *total);
}

static void project(const cpu_engine *cpu, const kd_map *map)
{
    const int64_t tiles = count_tiles(map), length = cpu->codes.starts[cpu->codes.rows];
    int64_t next = 0;
    /* The whole team, since OpenMP ends and restarts threads when its size changes. */
#pragma omp parallel num_threads(count_threads(cpu, map))
    {
        const int thread = omp_get_thread_num();
        for (int64_t tile = 0; thread < cpu->projecting &&
                               (tile = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < tiles;)
            project_tile(&cpu->codes, map, tile, cpu->sums + thread * length);
#pragma omp barrier
#pragma omp for schedule(static) nowait
        for (int32_t row = 0; row < cpu->codes.rows; row++)
            merge_sums(cpu, map, row);
    }
}

static bool run(kd_engine *engine, const kd_map *map, kd_operation operation, int32_t argument,
                GError **error)
{
    cpu_engine *cpu = (cpu_engine *)engine;
    if (operation == KD_CORRECT) {
        if (!cpu->codes.starts && !encode(cpu, map, error))
            return false;
        correct(cpu, map, argument);
    } else if (operation == KD_PROJECT) {
        project(cpu, map);
    } else {
#pragma omp parallel for num_threads(count_threads(cpu, map)) schedule(static)
        for (int64_t tile = 0; tile < count_tiles(map); tile++)
            cpu->move_tile(map, operation, argument, tile);
    }
    return true;
}

static void free_cpu(kd_engine *engine)
{
    kd_codes_clear(&((cpu_engine *)engine)->codes);
    g_ptr_array_unref(((cpu_engine *)engine)->allocations);
    g_free(engine);
}

kd_engine *kd_cpu_engine_new(int threads)
{
    cpu_engine *cpu = g_new0(cpu_engine, 1);
    cpu->engine = (kd_engine){free_memory, allocate, copy, copy, run, free_cpu, .name = "cpu"};
    cpu->threads = threads;
    cpu->move_tile = kd_host_instruction_set() == KD_BASELINE ? move_tile : move_tile_avx2;
    cpu->allocations = g_ptr_array_new_with_free_func(kd_host_free);
    return &cpu->engine;
}
