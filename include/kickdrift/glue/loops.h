/* Follows a plugin's kernel file, and makes from it the CPU loops for each instruction set and
 * the kd_code table. Needs the floating-point flags that kickdrift-build-plugin passes. */
#ifndef KICKDRIFT_GLUE_LOOPS_H
#define KICKDRIFT_GLUE_LOOPS_H

#include <kickdrift/glue/accumulator.h>
#include <kickdrift/glue/code.h>
#include <kickdrift/glue/stages.h>

_Static_assert((int)kd_column_count <= KD_MAX_PLUGIN_COLUMNS, "KD_COLUMNS lists too many columns");
_Static_assert((int)kd_buffer_count <= KD_MAX_PLUGIN_BUFFERS, "KD_BUFFERS lists too many buffers");

#ifdef __clang__
#define KD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define KD_COMPILED_ONCE noinline
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define KD_INDEPENDENT _Pragma("GCC ivdep")
#define KD_COMPILED_ONCE noinline, noclone
#endif

typedef int32_t (*kd_call)(kd_real *values, kd_event event, const kd_constants *c, double *factors);

typedef void (*kd_tile_call)(kd_real *const *columns, int count, const kd_constants *c);
typedef bool (*kd_shared_call)(int stage, kd_real *const *columns, int count, const kd_constants *c,
                               kd_event event, const uint64_t *ids, uint32_t *lost);

/* Copies of what a loop reads, which the compiler can see that its stores do not change. */
typedef struct {
    kd_real *columns[kd_column_count + KD_MOTION_VALUES];
    const uint64_t *ids;
    kd_event event;
    int count;
} kd_tile;

KD_FUNCTION kd_tile kd_open_tile(const kd_binding *binding, const kd_work *work)
{
    kd_tile tile = {.ids = work->ids,
                    .event = {work->first_id, work->turn, binding->element},
                    .count = (int)work->count};
    KD_UNROLL
    for (int k = 0; k < kd_column_count; k++)
        tile.columns[k] = work->columns[binding->column[k]];
    KD_UNROLL
    for (int k = 0; k < kd_motion_values; k++)
        tile.columns[kd_column_count + k] = work->motion[k];
    return tile;
}

KD_FUNCTION bool kd_is_plainly_same(double a, double b)
{
    const bool same = kd_double_to_bits(a) == kd_double_to_bits(b);
    return __builtin_constant_p(same) && same;
}

KD_FUNCTION int32_t kd_visit(kd_call call, const kd_tile *tile, const kd_constants *c, int i,
                             bool store, double *factors)
{
    kd_real values[kd_column_count + KD_MOTION_VALUES], before[kd_column_count + KD_MOTION_VALUES];
    const kd_event event = {tile->event.id + tile->ids[i], tile->event.turn, tile->event.element};
    KD_UNROLL
    for (int k = 0; k < kd_column_count + kd_motion_values; k++)
        values[k] = before[k] = tile->columns[k][i];
    const int32_t result = call(values, event, c, factors);
    /* A column that this stage visibly leaves alone is not stored. */
    KD_UNROLL
    for (int k = 0; k < kd_column_count; k++)
        if (store && ((kd_written_columns >> k) & 1) && !kd_is_plainly_same(values[k], before[k]))
            tile->columns[k][i] = values[k];
    return result;
}

KD_FUNCTION void kd_find_tile_motion(const kd_tile *tile, const double *stored)
{
    const double frame[] = {stored[0], stored[1], stored[2], stored[3], stored[4]};
    KD_INDEPENDENT
    for (int i = 0; i < tile->count; i++) {
        kd_real values[KD_MOTION_VALUES];
        kd_find_motion(tile->columns[kd_motion_source][i], frame, values);
        KD_UNROLL
        for (int k = 0; k < KD_MOTION_VALUES; k++)
            tile->columns[kd_column_count + k][i] = values[k];
    }
}

KD_FUNCTION void kd_map_tile(kd_call call, const kd_tile *tile, const kd_constants *c)
{
    KD_INDEPENDENT
    for (int i = 0; i < tile->count; i++)
        kd_visit(call, tile, c, i, true, NULL);
}

KD_FUNCTION bool kd_lossy_map_tile(kd_call call, const kd_tile *tile, const kd_constants *c,
                                   uint32_t *lost_now)
{
    uint32_t any = 0;
    /* One that changes nothing, as an aperture, need not say who is lost until someone is. */
    if (kd_written_columns == 0) {
        uint64_t lives = 1;
        KD_INDEPENDENT
        for (int i = 0; i < tile->count; i++)
            lives &= (uint64_t)kd_visit(call, tile, c, i, false, NULL);
        if (lives)
            return false;
    }
    KD_INDEPENDENT
    for (int i = 0; i < tile->count; i++) {
        const uint32_t lost = 1 - (uint32_t)kd_visit(call, tile, c, i, true, NULL);
        lost_now[i] = lost;
        any |= lost;
    }
    return any != 0;
}

/* Finding the cells vectorises; counting them does not. */
KD_FUNCTION void kd_count_tile(kd_call call, const kd_tile *tile, const kd_constants *c,
                               int32_t cells, uint64_t *accumulator)
{
    uint32_t found[KD_MAX_TILE];
    KD_INDEPENDENT
    for (int i = 0; i < tile->count; i++)
        found[i] = kd_cell_or_outside(kd_visit(call, tile, c, i, false, NULL), cells);
    _Pragma("GCC unroll 8") for (int i = 0; i < tile->count; i++) accumulator[found[i]]++;
}

/* The fast route of a sum. It declines unless all particles are in one cell with small terms. */
KD_FUNCTION bool kd_sum_small_terms(kd_call call, const kd_tile *tile, const kd_constants *c,
                                    int32_t cells, int terms, uint64_t *accumulator)
{
    uint64_t high[KD_MAX_TERMS] = {0}, low[KD_MAX_TERMS] = {0}, excess = 0, other_cells = 0;
    double factors[2 * KD_MAX_TERMS];
    int32_t cell = 0;
    /* Unrolled, gcc would carry what it learns here into branches of the loop below. */
    _Pragma("GCC unroll 1") for (int probe = 0; probe < 3; probe++)
    {
        const int32_t own = kd_visit(call, tile, c, probe * (tile->count - 1) / 2, false, factors);
        if ((uint32_t)own >= (uint32_t)cells || (probe > 0 && own != cell))
            return false;
        cell = own;
    }
    KD_INDEPENDENT
    for (int i = 0; i < tile->count; i++) {
        double own[2 * KD_MAX_TERMS];
        other_cells |= (uint32_t)(kd_visit(call, tile, c, i, false, own) ^ cell);
        KD_UNROLL
        for (int64_t k = 0; k < terms; k++) {
            const kd_limbs limbs = kd_split(own[2 * k], own[2 * k + 1]);
            high[k] += limbs.high;
            low[k] += limbs.low;
            excess |= kd_split_excess(limbs);
        }
    }
    if (other_cells || excess >> 52)
        return false;
    accumulator[cell] += (uint64_t)tile->count;
    KD_UNROLL
    for (int k = 0; k < terms; k++)
        kd_add_limbs(accumulator + kd_sum_offset(cells, terms, cell, k),
                     (kd_limbs){high[k], low[k]}, (uint64_t)tile->count);
    return true;
}

enum { KD_SUM_RUN = 128 };

/* The small terms of a run of particles, split. */
typedef struct {
    uint32_t cell[KD_SUM_RUN];
    uint64_t high[KD_MAX_TERMS][KD_SUM_RUN], low[KD_MAX_TERMS][KD_SUM_RUN];
} kd_run;

/* Neighbours in one cell, as in a train in bunch order, reach the accumulator together. */
KD_FUNCTION void kd_add_run(const kd_run *run, int count, int32_t cells, int terms,
                            uint64_t *accumulator)
{
    for (int i = 0; i < count;) {
        const uint32_t cell = run->cell[i];
        kd_limbs sums[KD_MAX_TERMS] = {{0}};
        uint64_t members = 0;
        do {
            KD_UNROLL
            for (int k = 0; k < terms; k++) {
                sums[k].high += run->high[k][i];
                sums[k].low += run->low[k][i];
            }
            members++;
        } while (++i < count && run->cell[i] == cell);
        accumulator[cell] += members;
        if (cell == (uint32_t)cells)
            continue;
        KD_UNROLL
        for (int k = 0; k < terms; k++)
            kd_add_limbs(accumulator + kd_sum_offset(cells, terms, (int32_t)cell, k), sums[k],
                         members);
    }
}

/* The same for particles whose neighbours are in other cells: one vector holds a term's four words.
 */
KD_FUNCTION void kd_add_singly(const kd_run *run, int count, int32_t cells, int terms,
                               uint64_t *accumulator)
{
    typedef int64_t words __attribute__((vector_size(32), aligned(8), may_alias));
    const int64_t low = (int64_t)kd_double_to_bits(KD_LOW_ROUNDER),
                  high = (int64_t)kd_double_to_bits(KD_HIGH_ROUNDER),
                  digit = (1 << KD_DIGIT_BITS) - 1;
    for (int i = 0; i < count; i++) {
        const uint32_t cell = run->cell[i];
        accumulator[cell]++;
        if (cell == (uint32_t)cells)
            continue;
        KD_UNROLL
        for (int k = 0; k < terms; k++) {
            const int64_t own_low = (int64_t)run->low[k][i], own_high = (int64_t)run->high[k][i];
            const words limbs =
                (words){own_low, own_low, own_high, own_high} - (words){low, low, high, high};
            *(words *)(accumulator + kd_sum_offset(cells, terms, (int32_t)cell, k)) +=
                limbs >> (words){0, KD_DIGIT_BITS, 0, KD_DIGIT_BITS} &
                (words){digit, -1, digit, -1};
        }
    }
}

KD_FUNCTION bool kd_is_in_order(const kd_run *run, int count)
{
    int repeats = 0;
    for (int i = 1; i < count; i++)
        repeats += run->cell[i] == run->cell[i - 1];
    return 2 * repeats > count;
}

/* For particles in many cells: finding and splitting the terms vectorises; adding them does not. */
KD_FUNCTION void kd_sum_scattered(kd_call call, const kd_tile *tile, const kd_constants *c,
                                  int32_t cells, int terms, uint64_t *accumulator)
{
    for (int first = 0; first < tile->count; first += KD_SUM_RUN) {
        const int count = tile->count - first < KD_SUM_RUN ? tile->count - first : KD_SUM_RUN;
        kd_run run;
        uint64_t excess = 0;
        KD_INDEPENDENT
        for (int i = 0; i < count; i++) {
            double own[2 * KD_MAX_TERMS];
            run.cell[i] = kd_cell_or_outside(kd_visit(call, tile, c, first + i, false, own), cells);
            KD_UNROLL
            for (int64_t k = 0; k < terms; k++) {
                const kd_limbs limbs = kd_split(own[2 * k], own[2 * k + 1]);
                run.high[k][i] = limbs.high;
                run.low[k][i] = limbs.low;
                excess |= kd_split_excess(limbs);
            }
        }
        if (!(excess >> 52)) {
            if (terms > 1 && kd_is_in_order(&run, count))
                kd_add_run(&run, count, cells, terms, accumulator);
            else
                kd_add_singly(&run, count, cells, terms, accumulator);
            continue;
        }
        for (int i = 0; i < count; i++) {
            double own[2 * KD_MAX_TERMS] = {0};
            const int32_t cell = kd_visit(call, tile, c, first + i, false, own);
            kd_add_particle(accumulator, cells, terms, cell, own);
        }
    }
}

KD_FUNCTION void kd_sum_tile(kd_call call, const kd_tile *tile, const kd_constants *c,
                             int32_t cells, int terms, uint64_t *accumulator)
{
    if (tile->count > 0 && !kd_sum_small_terms(call, tile, c, cells, terms, accumulator))
        kd_sum_scattered(call, tile, c, cells, terms, accumulator);
}

KD_FUNCTION void kd_solve_items(kd_call call, const kd_work *work, const kd_constants *c)
{
    kd_real no_particle[kd_column_count + KD_MOTION_VALUES] = {0};
    const int32_t end = (int32_t)(work->chunk + work->count);
    for (int32_t item = (int32_t)work->chunk; item < end; item++)
        call(no_particle, (kd_event){.id = (uint64_t)item}, c, NULL);
}

KD_FUNCTION bool kd_run_loop(kd_code_kind kind, kd_call call, kd_tile_call own_loop,
                             kd_shared_call shared_loop, int stage, int terms,
                             const kd_binding *binding, const kd_work *work)
{
    const kd_constants c =
        kd_load_constants(work->row + binding->constants, work->arena, binding->buffer);
    const kd_tile tile = kd_open_tile(binding, work);
    if (kd_motion_values > 0 && kind != KD_CODE_solve && !work->knows_motion)
        kd_find_tile_motion(&tile, (const double *)(work->row + binding->frame));
    if (shared_loop)
        return shared_loop(stage, tile.columns, tile.count, &c, tile.event, tile.ids,
                           kind == KD_CODE_lossy_map ? work->lost_now : NULL);
    if (kind == KD_CODE_lossy_map)
        return kd_lossy_map_tile(call, &tile, &c, work->lost_now);
    if (own_loop)
        own_loop(tile.columns, tile.count, &c);
    else if (kind == KD_CODE_map)
        kd_map_tile(call, &tile, &c);
    else if (kind == KD_CODE_solve)
        kd_solve_items(call, work, &c);
    else if (kind == KD_CODE_count)
        kd_count_tile(call, &tile, &c, binding->cells, work->accumulators + binding->accumulator);
    else
        kd_sum_tile(call, &tile, &c, binding->cells, terms,
                    work->accumulators + binding->accumulator);
    return false;
}

/* For check-plugin. */
KD_FUNCTION int32_t kd_find_cell(kd_call call, const kd_binding *binding, const kd_work *work)
{
    const kd_constants c =
        kd_load_constants(work->row + binding->constants, work->arena, binding->buffer);
    kd_tile tile = kd_open_tile(binding, work);
    double factors[2 * KD_MAX_TERMS];
    tile.count = 1;
    if (kd_motion_values > 0)
        kd_find_tile_motion(&tile, (const double *)(work->row + binding->frame));
    return kd_visit(call, &tile, &c, 0, false, factors);
}

#define KD_IS_DEPOSIT(kind) (KD_CODE_##kind == KD_CODE_count || KD_CODE_##kind == KD_CODE_sum)

#define KD_TARGET_baseline
enum { KD_VECTOR_BYTES_baseline = 16, KD_VECTOR_BYTES_avx2 = 32, KD_VECTOR_BYTES_avx512 = 64 };
#ifdef __x86_64__
#define KD_TARGET_avx2 __attribute__((target("avx2,fma")))
#define KD_TARGET_avx512 __attribute__((target("avx512f,avx512dq,avx512vl,avx512bw,fma")))
#else
#define KD_TARGET_avx2
#define KD_TARGET_avx512
#endif

#define KD_STAGE_ACTION(kind, name, ...) kd_index_of_stage_##name,
enum { KD_EACH_STAGE kd_stage_count };
#undef KD_STAGE_ACTION

#define KD_SHARED_LOOP_FOR(set)                                                                    \
    KD_TARGET_##set __attribute__((KD_COMPILED_ONCE, unused)) static bool kd_shared_loop_##set(    \
        int stage, kd_real *const *columns, int count, const kd_constants *c, kd_event event,      \
        const uint64_t *ids, uint32_t *lost)                                                       \
    {                                                                                              \
        enum { kd_vector_bytes = KD_VECTOR_BYTES_##set };                                          \
        return KD_SHARED_LOOP(stage, columns, count, c, event, ids, lost);                         \
    }
#ifdef KD_SHARED_LOOP
KD_SHARED_LOOP_FOR(baseline)
KD_SHARED_LOOP_FOR(avx2)
KD_SHARED_LOOP_FOR(avx512)
#endif

#define KD_OWN_LOOP_tile_map(name, set) name##_tile, NULL
#define KD_OWN_LOOP_shared_map(name, set) NULL, kd_shared_loop_##set
#define KD_OWN_LOOP_shared_lossy_map KD_OWN_LOOP_shared_map
#define KD_OWN_LOOP_map(name, set) NULL, NULL
#define KD_OWN_LOOP_lossy_map(name, set) NULL, NULL
#define KD_OWN_LOOP_count(name, set) NULL, NULL
#define KD_OWN_LOOP_sum(name, set) NULL, NULL
#define KD_OWN_LOOP_solve(name, set) NULL, NULL

#define KD_RETURNS(type, ...) __builtin_types_compatible_p(__typeof__(__VA_ARGS__), type)
#define KD_SIGNED_map(name) KD_RETURNS(void, name(NULL, NULL))
#define KD_SIGNED_tile_map KD_SIGNED_map
#define KD_SIGNED_shared_map KD_SIGNED_map
#define KD_SIGNED_shared_lossy_map KD_SIGNED_lossy_map
#define KD_SIGNED_lossy_map(name) KD_RETURNS(bool, name(NULL, NULL))
#define KD_SIGNED_count(name) KD_RETURNS(int32_t, name(NULL, NULL))
#define KD_SIGNED_sum(name) KD_RETURNS(int32_t, name(NULL, NULL, NULL))
#define KD_SIGNED_solve(name) KD_RETURNS(void, name(0, NULL))

#define KD_LOOP(set, kind, name, terms)                                                            \
    KD_TARGET_##set static bool kd_loop_##name##_##set(const kd_binding *b, const kd_work *work)   \
    {                                                                                              \
        return kd_run_loop(KD_CODE_##kind, kd_call_##name, KD_OWN_LOOP_##kind(name, set),          \
                           kd_index_of_stage_##name, terms, b, work);                              \
    }
#ifdef KD_ONE_WIDTH /* a third of the compile time, for builds that are only tested, with AVX2 */
#define KD_LOOPS(kind, name, terms) KD_LOOP(avx2, kind, name, terms)
#define KD_LOOP_NAMES(name) kd_loop_##name##_avx2, kd_loop_##name##_avx2, kd_loop_##name##_avx2
#else
#define KD_LOOPS(kind, name, terms)                                                                \
    KD_LOOP(baseline, kind, name, terms)                                                           \
    KD_LOOP(avx2, kind, name, terms) KD_LOOP(avx512, kind, name, terms)
#define KD_LOOP_NAMES(name)                                                                        \
    kd_loop_##name##_baseline, kd_loop_##name##_avx2, kd_loop_##name##_avx512
#endif
#define KD_STAGE_ACTION(kind, name, terms, ...)                                                    \
    _Static_assert((terms) <= KD_MAX_TERMS, "a sum stage has too many terms");                     \
    _Static_assert(KD_SIGNED_##kind(name), #name " does not return what a " #kind                  \
                                                 " does; only a lossy_map loses particles");       \
    KD_LOOPS(kind, name, terms)                                                                    \
    __attribute__((unused)) static int32_t kd_cell_of_##name(const kd_binding *b,                  \
                                                             const kd_work *work)                  \
    {                                                                                              \
        return KD_IS_DEPOSIT(kind) ? kd_find_cell(kd_call_##name, b, work) : -1;                   \
    }
KD_EACH_STAGE
#undef KD_STAGE_ACTION

#define KD_STAGE_ACTION(kind, name, terms, ...)                                                    \
    {#name,                                                                                        \
     KD_CODE_##kind,                                                                               \
     terms,                                                                                        \
     {KD_LOOP_NAMES(name)},                                                                        \
     KD_IS_DEPOSIT(kind) ? kd_cell_of_##name : NULL,                                               \
     {0}},
#define KD_COLUMN_ENTRY(access, name)                                                              \
    {#name, sizeof(kd_real), 0, KD_IS_WRITTEN_##access, !KD_SINGLE, false, false},
#define KD_BUFFER_ENTRY(access, name)                                                              \
    {#name,                                                                                        \
     sizeof *((kd_constants *)0)->name,                                                            \
     offsetof(kd_constants, name),                                                                 \
     KD_IS_WRITTEN_##access,                                                                       \
     _Generic(*((kd_constants *)0)->name, double                                                   \
              : true, default                                                                      \
              : false),                                                                            \
     kd_role_##access == kd_role_input || kd_role_##access == kd_role_scratch,                     \
     kd_role_##access == kd_role_turn},

static const kd_stage_code kd_stage_table[] = {KD_EACH_STAGE{0}};
static const kd_access kd_column_table[] = {KD_COLUMNS(KD_COLUMN_ENTRY){0}};
static const kd_access kd_buffer_table[] = {KD_BUFFERS(KD_BUFFER_ENTRY){0}};

/* The build script assembles these from the preprocessed source and nvcc's output. One that it
 * leaves out is NULL. */
extern KD_HIDDEN __attribute__((weak)) const char kd_source_double[], kd_source_single[],
    kd_fatbin[];

const kd_code KD_FOR_PRECISION(kd_code) = {
    .size = sizeof(kd_code),
    .constants_size = sizeof(kd_constants),
    .columns = kd_column_table,
    .buffers = kd_buffer_table,
    .stages = kd_stage_table,
    .uses_motion = kd_motion_values > 0,
    .source = KD_FOR_PRECISION(kd_source),
    .fatbin = kd_fatbin,
};

#endif
