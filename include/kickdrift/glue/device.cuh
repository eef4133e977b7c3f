/* The GPU's loops over particles, shared by each plugin's own kernels and the fused ones.
 * `Stage` is a kd_stage_NAME of glue/stages.h. */
#ifndef KICKDRIFT_GLUE_DEVICE_CUH
#define KICKDRIFT_GLUE_DEVICE_CUH

#include <kickdrift/glue/abi.h>
#include <kickdrift/glue/accumulator.h>

enum { KD_WARP = 32 };

/* Where a stage's columns stand in a batch, 5 bits each; here each at its own index. */
const uint64_t KD_OWN_ORDER = 0x5a928398a418820UL;

/* The particles of one block. */
template <class Real, int Columns>
struct kd_chunk {
    Real *columns[Columns + 1];
    int64_t *state;
    uint64_t *lost_total;
    const uint64_t *ids;
    uint64_t first_id;
    int count;
    int whole;     /* up to here, batches move as vectors */
    bool any_lost; /* while false, no state is read */

    __device__ kd_chunk(const kd_work &work, int64_t index)
    {
        const int64_t first = index * work.chunk;
        KD_UNROLL
        for (int c = 0; c < Columns; c++)
            columns[c] = (Real *)work.columns[c] + first;
        state = work.state + first;
        lost_total = work.lost_total;
        ids = work.ids ? work.ids + first : nullptr;
        first_id = work.first_id + (work.ids ? 0 : first);
        count = (int)max(0L, min(work.chunk, work.count - first));
        whole = work.unaligned ? 0 : count;
        any_lost = work.state && (work.lent_state || *work.lost_total != 0);
    }

    KD_FUNCTION uint64_t id(int index) const
    {
        return first_id + (ids ? ids[min(index, count - 1)] : index);
    }
};

/* The particles that one thread holds in registers. A warp holds 32 * Size neighbours.
 * A particle that is lost goes back to memory at once, and its slot idles from then on, so
 * that nothing has to be masked in the maps. */
template <class Real, int Columns, int Size, unsigned Written, bool Losses>
struct kd_batch {
    static const int size = Size;
    static const int width = Size * sizeof(Real) < 16 ? Size : 16 / sizeof(Real);
    static const unsigned all = (1U << Size) - 1;
    struct alignas(width * sizeof(Real)) vector {
        Real item[width];
    };

    kd_chunk<Real, Columns> &chunk;
    Real value[Columns + 1][Size], motion[KD_MOTION_VALUES][Size];
    int first;
    unsigned alive;
    bool knows_motion = false;

    KD_FUNCTION int index(int slot) const
    {
        return first + slot / width * KD_WARP * width + slot % width;
    }

    KD_FUNCTION kd_batch(kd_chunk<Real, Columns> &of, int warp_first) : chunk(of)
    {
        first = warp_first + threadIdx.x % KD_WARP * width;
        alive = all;
        if (warp_first + KD_WARP * Size <= chunk.whole) {
            KD_UNROLL
            for (int c = 0; c < Columns; c++) {
                KD_UNROLL
                for (int slot = 0; slot < Size; slot += width) {
                    const vector loaded = *(const vector *)(chunk.columns[c] + index(slot));
                    KD_UNROLL
                    for (int k = 0; k < width; k++)
                        value[c][slot + k] = loaded.item[k];
                }
            }
        } else {
            KD_UNROLL
            for (int slot = 0; slot < Size; slot++) {
                alive &= ~((unsigned)(index(slot) >= chunk.count) << slot);
                KD_UNROLL
                for (int c = 0; c < Columns; c++)
                    value[c][slot] = chunk.columns[c][min(index(slot), chunk.count - 1)];
            }
            __syncwarp(); /* idle slots have read the last particle before its owner stores it */
        }
        if (Losses && chunk.any_lost) {
            KD_UNROLL
            for (int slot = 0; slot < Size; slot++)
                alive &= ~((unsigned)(chunk.state[min(index(slot), chunk.count - 1)] <= 0) << slot);
        }
    }

    KD_FUNCTION void store_slots(unsigned slots)
    {
        KD_UNROLL
        for (int slot = 0; slot < Size; slot++) {
            KD_UNROLL
            for (int c = 0; c < Columns; c++)
                if (slots >> slot & Written >> c & 1)
                    chunk.columns[c][index(slot)] = value[c][slot];
        }
    }

    KD_FUNCTION void store()
    {
        if (alive != all || chunk.whole == 0)
            return store_slots(alive);
        KD_UNROLL
        for (int c = 0; c < Columns; c++) {
            KD_UNROLL
            for (int slot = 0; slot < Size; slot += width) {
                vector stored;
                KD_UNROLL
                for (int k = 0; k < width; k++)
                    stored.item[k] = value[c][slot + k];
                if (Written >> c & 1)
                    *(vector *)(chunk.columns[c] + index(slot)) = stored;
            }
        }
    }

    KD_FUNCTION void lose(unsigned slots, int64_t state)
    {
        /* Or every address would wait in a register for this rare event. */
        asm volatile("" : "+r"(first));
        store_slots(slots);
        KD_UNROLL
        for (int slot = 0; slot < Size; slot++)
            if (slots >> slot & 1)
                chunk.state[index(slot)] = state;
        kd_add_word(chunk.lost_total, __popc(slots));
        chunk.any_lost = true;
        alive &= ~slots;
    }

    template <class Stage, uint64_t Order>
    KD_FUNCTION int32_t visit(int slot, const typename Stage::constants &constants, int64_t turn,
                              uint32_t element, double *factors)
    {
        Real values[Stage::columns + KD_MOTION_VALUES];
        KD_UNROLL
        for (int k = 0; k < Stage::columns; k++)
            values[k] = value[Order >> 5 * k & 31][slot];
        KD_UNROLL
        for (int k = 0; k < Stage::motion; k++)
            values[Stage::columns + k] = motion[k][slot];
        const int32_t result =
            Stage::call(values, chunk.id(index(slot)), turn, element, &constants, factors);
        KD_UNROLL
        for (int k = 0; k < Stage::columns; k++)
            value[Order >> 5 * k & 31][slot] = values[k];
        return result;
    }

    template <class Stage, uint64_t Order>
    KD_FUNCTION void find_motion(const kd_binding &binding, const char *row)
    {
        if (__builtin_expect(knows_motion, 1))
            return;
        KD_UNROLL
        for (int slot = 0; Stage::motion > 0 && slot < Size; slot++) {
            Real values[KD_MOTION_VALUES];
            Stage::find_motion(value[Order >> 5 * Stage::motion_source & 31][slot],
                               (const double *)(row + binding.frame), values);
            KD_UNROLL
            for (int k = 0; k < KD_MOTION_VALUES; k++)
                motion[k][slot] = values[k];
        }
        knows_motion = Stage::motion > 0;
    }

    /* Returns the slots that the map loses, which the caller must see to. A long lattice keeps its
     * bindings in memory, and reads them only where it must: `buffers` has those of `binding`, and
     * `bytes` are its constants. */
    template <class Stage, uint64_t Order>
    KD_FUNCTION unsigned attempt(const kd_binding &binding, const kd_binding &buffers, char *arena,
                                 const char *bytes, const char *row, int64_t turn)
    {
        const auto constants = Stage::load(bytes, arena, buffers.buffer);
        unsigned lives = 0;
        find_motion<Stage, Order>(binding, row);
        /* An idle slot could lead a map that reads buffers out of their bounds. */
        if (Losses && Stage::buffers > 0 && buffers.has_buffers && alive != all) {
            KD_UNROLL
            for (int slot = 0; slot < Size; slot++)
                if (alive >> slot & 1)
                    lives |= visit<Stage, Order>(slot, constants, turn, binding.element, 0) << slot;
        } else {
            KD_UNROLL
            for (int slot = 0; slot < Size; slot++)
                lives |= visit<Stage, Order>(slot, constants, turn, binding.element, 0) << slot;
        }
        KD_UNROLL
        for (int k = 0; k < Stage::columns; k++)
            if ((Stage::written >> k & 1) && (Order >> 5 * k & 31) == KD_COLUMN_OF_ENERGY)
                knows_motion = false;
        return Stage::kind == KD_CODE_lossy_map ? alive & ~lives : 0;
    }

    template <class Stage, uint64_t Order>
    KD_FUNCTION void map(const kd_binding &binding, char *arena, const char *row, int64_t turn)
    {
        const unsigned lost =
            attempt<Stage, Order>(binding, binding, arena, row + binding.constants, row, turn);
        if (__builtin_expect(lost != 0, 0))
            lose(lost, kd_lost_state(turn, binding.element));
    }

    KD_FUNCTION unsigned finite_slots() const
    {
        unsigned slots = 0;
        KD_UNROLL
        for (int slot = 0; slot < Size; slot++) {
            Real probe = 0;
            KD_UNROLL
            for (int c = 0; c < Columns; c++)
                probe = fma(value[c][slot], Real(0), probe);
            slots |= (unsigned)(probe == 0) << slot;
        }
        return slots;
    }

    /* The lanes add up first, or a beam of such particles would queue at one word. */
    static KD_FUNCTION void count_not_finite(uint64_t *accumulator, int32_t cells, unsigned slots)
    {
        const unsigned lanes = __activemask();
        int count = 0;
        KD_UNROLL
        for (int slot = 0; slot < Size; slot++)
            count += __popc(__ballot_sync(lanes, slots >> slot & 1));
        if (threadIdx.x % KD_WARP == __ffs(lanes) - 1)
            kd_add_not_finite(accumulator, cells, count);
    }

    /* The living particles that are not in the slots `finite` are only counted. */
    template <class Stage, uint64_t Order, class Tally>
    KD_FUNCTION void deposit(Tally &tally, const kd_binding &binding, char *arena, const char *row,
                             int64_t turn, unsigned finite = ~0U)
    {
        const auto constants = Stage::load(row + binding.constants, arena, binding.buffer);
        double factors[2 * Stage::terms + 1];
        find_motion<Stage, Order>(binding, row);
        if ((alive & finite) == all) {
            KD_UNROLL
            for (int slot = 0; slot < Size; slot++)
                tally.add(visit<Stage, Order>(slot, constants, turn, binding.element, factors),
                          factors);
        } else {
            if (alive & ~finite)
                count_not_finite(tally.accumulator, binding.cells, alive & ~finite);
            KD_UNROLL
            for (int slot = 0; slot < Size; slot++)
                if ((alive & finite) >> slot & 1)
                    tally.add(visit<Stage, Order>(slot, constants, turn, binding.element, factors),
                              factors);
        }
        __syncwarp(); /* or lanes that took a rare route may stay apart for good */
    }
};

/* A tally gathers one block's share of a deposit. All threads construct it, pass a barrier, add
 * their particles, and flush it together. */

/* Counts for up to Most cells, all in shared memory. */
template <int Most>
struct kd_small_histogram {
    struct shared {
        unsigned count[Most + 1];
    };
    shared &block;
    uint64_t *accumulator;
    int32_t cells;

    __device__ kd_small_histogram(shared &memory, uint64_t *into, int32_t cell_count)
        : block(memory), accumulator(into), cells(cell_count)
    {
        for (int cell = threadIdx.x; cell <= cells; cell += blockDim.x)
            block.count[cell] = 0;
    }

    KD_FUNCTION void add(int32_t cell, const double *)
    {
        atomicAdd(&block.count[kd_cell_or_outside(cell, cells)], 1);
    }

    KD_FUNCTION void flush()
    {
        __syncthreads();
        for (int cell = threadIdx.x; cell <= cells; cell += blockDim.x)
            kd_add_word(accumulator + cell, block.count[cell]);
    }
};

/* Counts for any number of cells. Shared memory caches the pages of cells that the block meets
 * first, which for a train in bunch order is all that it meets. */
struct kd_paged_histogram {
    enum { page_bits = 7, page_cells = 1 << page_bits, pages = 16, slots = pages * page_cells };
    struct shared {
        unsigned count[slots], outside;
        int page[pages];
    };
    shared &block;
    uint64_t *accumulator;
    int32_t cells;

    __device__ kd_paged_histogram(shared &memory, uint64_t *into, int32_t cell_count)
        : block(memory), accumulator(into), cells(cell_count)
    {
        for (int slot = threadIdx.x; slot < slots; slot += blockDim.x)
            block.count[slot] = 0;
        if (threadIdx.x < pages)
            block.page[threadIdx.x] = -1;
        if (threadIdx.x == 0)
            block.outside = 0;
    }

    KD_FUNCTION void add(int32_t cell, const double *)
    {
        const bool inside = (uint32_t)cell < (uint32_t)cells;
        const int page = cell >> page_bits;
        int *owner = &block.page[page & (pages - 1)];
        int cached = *(volatile int *)owner;
        if (__builtin_expect(inside && cached != page, 0)) {
            if (cached == -1)
                cached = atomicCAS(owner, -1, page);
            if (cached != -1 && cached != page)
                return kd_add_word(accumulator + cell, 1);
        }
        atomicAdd(inside ? &block.count[cell & (slots - 1)] : &block.outside, 1);
    }

    KD_FUNCTION void flush()
    {
        __syncthreads();
        for (int slot = threadIdx.x; slot < slots; slot += blockDim.x) {
            const int first = block.page[slot >> page_bits] * page_cells;
            if (block.count[slot] != 0)
                kd_add_word(accumulator + first + (slot & (page_cells - 1)), block.count[slot]);
        }
        if (threadIdx.x == 0)
            kd_add_word(accumulator + cells, block.outside);
    }
};

/* Out of line, to keep a rare route from taking the common one's registers. */
template <int Terms>
struct kd_factors {
    double item[2 * Terms];

    KD_FUNCTION explicit kd_factors(const double *factors)
    {
        KD_UNROLL
        for (int k = 0; k < 2 * Terms; k++)
            item[k] = factors[k];
    }
};

template <int Terms>
__device__ __noinline__ void kd_add_rare_particle(uint64_t *accumulator, int32_t cells,
                                                  int32_t cell, const kd_factors<Terms> factors)
{
    double probe = 0;
    KD_UNROLL
    for (int k = 0; k < 2 * Terms; k++)
        probe = fma(factors.item[k], 0.0, probe);
    if (probe == 0)
        return kd_add_particle(accumulator, cells, Terms, cell, factors.item);
    /* Lanes may have come here for different deposits. */
    const unsigned lanes = __match_any_sync(__activemask(), (unsigned long long)accumulator);
    if (threadIdx.x % KD_WARP == __ffs(lanes) - 1)
        kd_add_not_finite(accumulator, cells, __popc(lanes));
}

/* Sums for one cell. Small terms add up in registers, so a thread takes at most 64 particles
 * between flushes; anything else goes straight to the accumulator. */
template <int Terms>
struct kd_sums {
    static const int limbs = 2 * Terms,
                     padded = limbs < 4 ? 4 : (limbs < 8 ? 8 : (limbs < 16 ? 16 : 32));
    struct shared {
        int64_t of_warp[KD_WARP][limbs + 1];
    };
    shared &block;
    uint64_t *accumulator;
    int32_t cells;
    uint64_t bits[limbs] = {};
    unsigned count = 0, outside = 0;

    __device__ kd_sums(shared &memory, uint64_t *into, int32_t cell_count)
        : block(memory), accumulator(into), cells(cell_count)
    {
    }

    KD_FUNCTION void add(int32_t cell, const double *factors)
    {
        const bool inside = (uint32_t)cell < (uint32_t)cells;
        kd_limbs split[Terms];
        uint64_t excess = 0;
        KD_UNROLL
        for (int k = 0; k < Terms; k++) {
            split[k] = kd_split(factors[2 * k], factors[2 * k + 1]);
            excess |= kd_split_excess(split[k]);
        }
        const bool usual = inside & (excess >> 52 == 0);
        outside += !inside;
        count += usual;
        KD_UNROLL
        for (int k = 0; usual && k < Terms; k++) {
            bits[2 * k] += split[k].low;
            bits[2 * k + 1] += split[k].high;
        }
        if (__builtin_expect(inside & !usual, 0))
            kd_add_rare_particle(accumulator, cells, cell, kd_factors<Terms>(factors));
    }

    /* Adds the values of a warp, halving at each step the number that a lane carries. */
    template <int Half, int Distance>
    static KD_FUNCTION void fold(int64_t (&values)[padded])
    {
        const bool upper = Half > 0 && (threadIdx.x & Distance);
        KD_UNROLL
        for (int k = 0; k < (Half > 0 ? Half : 1); k++) {
            const int64_t sent = upper ? values[k] : values[k + Half];
            values[k] =
                (upper ? values[k + Half] : values[k]) + __shfl_xor_sync(~0U, sent, Distance);
        }
        if constexpr (Distance > 1)
            fold<Half / 2, Distance / 2>(values);
    }

    KD_FUNCTION void flush()
    {
        int64_t values[padded] = {};
        KD_UNROLL
        for (int k = 0; k < limbs; k++)
            values[k] = kd_limb_total(bits[k], count, k % 2 ? KD_HIGH_ROUNDER : KD_LOW_ROUNDER);
        values[limbs] = count + ((int64_t)outside << KD_DIGIT_BITS);
        fold<padded / 2, KD_WARP / 2>(values);
        const int lane = threadIdx.x % KD_WARP, share = KD_WARP / padded;
        if (lane % share == 0 && lane / share <= limbs)
            block.of_warp[threadIdx.x / KD_WARP][lane / share] = values[0];
        __syncthreads();
        if (threadIdx.x < 2 * (limbs + 1)) {
            const int limb = threadIdx.x / 2, digit = threadIdx.x % 2;
            int64_t total = 0;
            _Pragma("unroll 4") for (int warp = 0; warp < blockDim.x / KD_WARP; warp++)
            {
                const int64_t value = block.of_warp[warp][limb];
                total += digit ? value >> KD_DIGIT_BITS : value & ((1 << KD_DIGIT_BITS) - 1);
            }
            const int64_t word = kd_sum_offset(cells, Terms, 0, limb / 2) + limb % 2 * 2 + digit;
            kd_add_word(accumulator + (limb < limbs ? word : digit * cells), total);
        }
    }
};

/* Sums for many cells, of at most 8192 particles a block. A thread keeps the last cell that it has
 * met in registers, which for a train in bunch order seldom changes. Then its terms go to shared
 * memory for the first Cached cells, and else straight to the accumulator, as do terms from 1 up.
 */
template <int Terms, int Cached>
struct kd_cell_sums {
    static const int limbs = 2 * Terms;
    struct shared {
        /* In halves, since shared memory adds 64 bits only by trying again and again. */
        unsigned low[limbs * Cached + 1], high[limbs * Cached + 1];
        unsigned count[Cached + 1];
    };
    shared &block;
    uint64_t *accumulator;
    int32_t cells, kept = -1;
    int64_t total[limbs] = {};
    unsigned count = 0, outside = 0;

    __device__ kd_cell_sums(shared &memory, uint64_t *into, int32_t cell_count)
        : block(memory), accumulator(into), cells(cell_count)
    {
        for (int i = threadIdx.x; i < limbs * Cached; i += blockDim.x)
            block.low[i] = block.high[i] = 0;
        for (int cell = threadIdx.x; cell < Cached; cell += blockDim.x)
            block.count[cell] = 0;
    }

    KD_FUNCTION uint64_t *words(int32_t cell, int limb) const
    {
        return accumulator + kd_sum_offset(cells, Terms, cell, limb / 2) + limb % 2 * 2;
    }

    KD_FUNCTION void spill(int32_t cell, unsigned particles, const int64_t (&values)[limbs])
    {
        if (cell < Cached) {
            atomicAdd(&block.count[cell], particles);
            KD_UNROLL
            for (int k = 0; k < limbs; k++) {
                if (values[k] == 0)
                    continue;
                const unsigned low = (unsigned)values[k];
                const unsigned carry = atomicAdd(&block.low[k * Cached + cell], low) + low < low;
                atomicAdd(&block.high[k * Cached + cell], (unsigned)(values[k] >> 32) + carry);
            }
        } else {
            kd_add_word(accumulator + cell, particles);
            KD_UNROLL
            for (int k = 0; k < limbs; k++)
                kd_add_limb(words(cell, k), values[k]);
        }
    }

    KD_FUNCTION void add(int32_t cell, const double *factors)
    {
        if ((uint32_t)cell >= (uint32_t)cells) {
            outside++;
            return;
        }
        int64_t values[limbs];
        bool small = true;
        KD_UNROLL
        for (int k = 0; k < Terms; k++) {
            const kd_limbs split = kd_split(factors[2 * k], factors[2 * k + 1]);
            values[2 * k] = kd_limb_total(split.low, 1, KD_LOW_ROUNDER);
            values[2 * k + 1] = kd_limb_total(split.high, 1, KD_HIGH_ROUNDER);
            small &= kd_abs_double(kd_double_from_bits(split.high) - KD_HIGH_ROUNDER) < 1;
        }
        if (__builtin_expect(!small, 0))
            return kd_add_rare_particle(accumulator, cells, cell, kd_factors<Terms>(factors));
        const bool stays = cell == kept;
        if (!stays && count > 0)
            spill(kept, count, total);
        kept = cell;
        count = (stays ? count : 0) + 1;
        KD_UNROLL
        for (int k = 0; k < limbs; k++)
            total[k] = (stays ? total[k] : 0) + values[k];
    }

    template <class Value>
    static KD_FUNCTION Value over_warp(Value value)
    {
        KD_UNROLL
        for (int distance = KD_WARP / 2; distance > 0; distance /= 2)
            value += __shfl_xor_sync(~0U, value, distance);
        return value;
    }

    KD_FUNCTION void flush()
    {
        const bool first_lane = threadIdx.x % KD_WARP == 0;
        const int32_t first_kept = __shfl_sync(~0U, kept, 0);
        if (__all_sync(~0U, count == 0 || kept == first_kept)) {
            count = over_warp(count) * first_lane;
            KD_UNROLL
            for (int k = 0; k < limbs; k++)
                total[k] = over_warp(total[k]);
        }
        if (count > 0)
            spill(kept, count, total);
        kd_add_word(accumulator + cells, over_warp(outside) * first_lane);
        __syncthreads();
        for (int cell = threadIdx.x; cell < Cached; cell += blockDim.x) {
            if (block.count[cell] == 0)
                continue;
            kd_add_word(accumulator + cell, block.count[cell]);
            for (int k = 0; k < limbs; k++)
                kd_add_limb(words(cell, k),
                            (int64_t)((uint64_t)block.high[k * Cached + cell] << 32 |
                                      block.low[k * Cached + cell]));
        }
    }
};

/* Calls body(batch) for each batch of this thread. */
template <class Batch, class Chunk, class Body>
KD_FUNCTION void kd_each_batch(Chunk &chunk, Body body)
{
    const int warp_first = threadIdx.x / KD_WARP * KD_WARP * Batch::size;
    _Pragma("unroll 1") for (int first = warp_first; first < chunk.count;
                             first += blockDim.x * Batch::size)
    {
        Batch batch(chunk, first);
        body(batch);
    }
}

template <class Stage>
KD_FUNCTION void kd_solve(const kd_binding &binding, char *arena, const char *row, int first,
                          int stride)
{
    const auto constants = Stage::load(row + binding.constants, arena, binding.buffer);
    typename Stage::real no_particle[Stage::columns + KD_MOTION_VALUES] = {};
    for (int item = first; item < binding.cells; item += stride)
        Stage::call(no_particle, item, 0, 0, &constants, 0);
}

template <class Stage, class Tally, class Batch, class Chunk>
KD_FUNCTION void kd_deposit_alone(Chunk &chunk, const kd_binding &binding, const kd_work &work)
{
    __shared__ typename Tally::shared memory;
    Tally tally(memory, work.accumulators + binding.accumulator, binding.cells);
    __syncthreads();
    kd_each_batch<Batch>(chunk, [&](Batch &batch) {
        const int64_t index = blockIdx.x * work.chunk + min(batch.index(0), chunk.count - 1);
        bool finite = true;
        KD_UNROLL
        for (int c = 0; c < KD_MAX_BEAM_COLUMNS; c++)
            if (c < work.screened)
                finite &= isfinite(((const typename Stage::real *)work.columns[c])[index]);
        batch.template deposit<Stage, KD_OWN_ORDER>(tally, binding, work.arena, work.row, work.turn,
                                                    finite);
    });
    tally.flush();
}

/* The body of a plugin's own kernel. work.columns is in the plugin's order, and the beam's other
 * columns follow. */
template <class Stage>
KD_FUNCTION void kd_run_alone(const kd_binding &binding, const kd_work &work)
{
    if constexpr (Stage::kind == KD_CODE_solve) {
        kd_solve<Stage>(binding, work.arena, work.row, blockIdx.x * blockDim.x + threadIdx.x,
                        gridDim.x * blockDim.x);
    } else {
        typedef kd_batch<typename Stage::real, Stage::columns, 1, Stage::written, true> Batch;
        kd_chunk<typename Stage::real, Stage::columns> chunk(work, blockIdx.x);
        if constexpr (Stage::kind == KD_CODE_count)
            kd_deposit_alone<Stage, kd_paged_histogram, Batch>(chunk, binding, work);
        else if constexpr (Stage::kind == KD_CODE_sum)
            kd_deposit_alone<Stage, kd_cell_sums<Stage::terms, 1024 / Stage::terms>, Batch>(
                chunk, binding, work);
        else
            kd_each_batch<Batch>(chunk, [&](Batch &batch) {
                batch.template map<Stage, KD_OWN_ORDER>(binding, work.arena, work.row, work.turn);
                batch.store();
            });
    }
}

#endif
