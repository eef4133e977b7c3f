/* The parts of kd_laps, the kernel in which a gang of blocks takes a beam round the ring many
 * times.
 *
 * A buffer is near or far. Each block has its own copy of a near one in shared memory, and repeats
 * all work on it. A far one stays in the card's memory, and the gang shares that work. */
#pragma once

#include "convolve.cuh"
#include "fourier.cuh"
#include "runaways.cuh"

/* Copies the block's arguments to shared memory. In a convoy each block has its own. */
KD_FUNCTION const kd_lap_arguments &kd_take_arguments(char *room, const kd_lap_arguments &own,
                                                      const kd_lap_arguments *convoy)
{
    kd_lap_arguments &a = *(kd_lap_arguments *)room;
    kd_block_copy((uint64_t *)room, (const uint64_t *)(convoy ? convoy + blockIdx.x : &own),
                  sizeof a / sizeof(uint64_t));
    __syncthreads();
    if (!convoy && threadIdx.x == 0)
        a.rank = blockIdx.x;
    __syncthreads();
    return a;
}

/* The compiler cannot tell where a pointer from shared memory leads. */
template <class Item>
KD_FUNCTION Item *kd_global(Item *pointer)
{
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

/* A thread's items of some work. */
struct kd_items {
    int first, stride;
};

/* The blocks that share a beam. All of them call the same methods in the same order, and meet only
 * where one needs what another has made, or would overwrite what another reads. */
template <bool Lone>
struct kd_gang {
    /* What has happened since the last meeting. */
    enum { swept = 1, first_worked = 2, all_worked = 4, sense = 8 };
    const kd_lap_arguments &a;
    int state = swept; /* for others may still be taking their near buffers */

    __device__ kd_gang(const kd_lap_arguments &arguments) : a(arguments)
    {
        if (!Lone && threadIdx.x == 0)
            state |= *(volatile int32_t *)a.barrier < 0 ? sense : 0;
    }

    /* The arrivals add up to 2^31, so the counter's sign turns when all have come. */
    KD_FUNCTION void meet()
    {
        __syncthreads();
        state = (state & sense) ^ sense;
        if (Lone || a.blocks == 1)
            return;
        if (threadIdx.x == 0) {
            const uint32_t share = a.rank == 0 ? 0x80000001U - a.blocks : 1;
            int32_t arrived;
            asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(a.barrier), "r"(share)
                         : "memory");
            do
                asm volatile("ld.acquire.gpu.global.s32 %0, [%1];"
                             : "=r"(arrived)
                             : "l"(a.barrier)
                             : "memory");
            while ((arrived < 0) != (state != 0));
        }
        __syncthreads();
    }

    KD_FUNCTION void meet_after(int events)
    {
        if (!Lone && state & events)
            meet();
        else
            __syncthreads();
    }

    KD_FUNCTION void before_particles()
    {
        meet_after(first_worked | all_worked);
        state |= swept;
    }

    /* Work on far buffers. The first block takes a little alone, which spares a meeting. */
    KD_FUNCTION bool before_work(bool little)
    {
        meet_after(swept | all_worked | (little ? 0 : first_worked));
        state |= little ? first_worked : all_worked;
        return !little || a.rank == 0;
    }

    /* Items may be few and long, so they are spread thinly: over all blocks, and then over a warp
     * for each scheduler, before a warp takes several. */
    KD_FUNCTION kd_items share(int items, bool little)
    {
        const int warp = threadIdx.x / KD_WARP, lane = threadIdx.x % KD_WARP;
        if (!before_work(little))
            return {items, 1};
        if (little)
            return {(int)threadIdx.x, (int)blockDim.x};
        const int width = min((unsigned)items / (4 * a.blocks) + 1, KD_WARP);
        return {lane < width ? (warp * a.blocks + a.rank) * width + lane : items,
                (int)blockDim.x / KD_WARP * a.blocks * width};
    }

    KD_FUNCTION bool leads() const
    {
        return Lone || a.rank == 0;
    }
};

/* A block's particles. The first a.resident of them live in shared memory. With none, that holds
 * the chunk instead, which spares the registers that magnets need. */
template <class Real, int Columns, kd_residence Residence>
struct kd_holding {
    typedef kd_chunk<Real, Columns> Chunk;
    static_assert(sizeof(Chunk) <= KD_CHUNK_BYTES);
    const kd_lap_arguments &a;
    Real *room;
    Chunk own;

    __device__ kd_holding(const kd_lap_arguments &arguments, char *memory)
        : a(arguments), room((Real *)memory), own(a.work, a.rank)
    {
        move(true);
        own.whole = Residence == KD_ALL_RESIDENT ? own.count : own.whole;
        if (Residence == KD_NONE_RESIDENT && threadIdx.x == 0)
            chunk() = own;
    }

    KD_FUNCTION Chunk &chunk()
    {
        return Residence == KD_NONE_RESIDENT ? *(Chunk *)room : own;
    }

    KD_FUNCTION Real *home(int column) const
    {
        return kd_global((Real *)a.work.columns[column] + a.rank * a.work.chunk);
    }

    KD_FUNCTION void move(bool in)
    {
        _Pragma("unroll 1") for (int c = 0; Residence != KD_NONE_RESIDENT && c < Columns; c++)
            kd_block_copy(in ? room + c * a.resident : home(c),
                          in ? home(c) : room + c * a.resident, min(own.count, a.resident));
    }

    /* Calls body(batch) for this thread's batches from `begin` to `end`. A sweep that goes
     * `backwards` starts on what the L2 cache still holds. If some particles are resident, half of
     * the warps go the other way, so that the card's memory is in use all the time. */
    template <class Batch, class Body>
    KD_FUNCTION void sweep(int begin, int end, bool backwards, Body body)
    {
        const int warp = threadIdx.x / KD_WARP, stride = blockDim.x * Batch::size;
        const int lowest = begin + warp * KD_WARP * Batch::size, stop = min(end, chunk().count);
        const int turn_round =
            (Residence == KD_SOME_RESIDENT ? warp & 4 : Residence == KD_NONE_RESIDENT && backwards)
                ? 2 * lowest + (stop - 1 - lowest) / stride * stride
                : -1;
        _Pragma("unroll 1") for (int step = lowest; step < stop; step += stride)
        {
            const int first = turn_round < 0 ? step : turn_round - step;
            const bool resident = Residence == KD_ALL_RESIDENT ||
                                  (Residence == KD_SOME_RESIDENT && first < a.resident);
            KD_UNROLL
            for (int c = 0; Residence != KD_NONE_RESIDENT && c < Columns; c++)
                own.columns[c] = resident ? room + c * a.resident : home(c);
            Batch batch(chunk(), first);
            body(batch);
        }
    }
};

/* The constants of the laps. Rows of so many Bytes come to shared memory two laps ahead, and with 0
 * they are read where they are. Each lap must have a barrier before it reads one. */
template <int Bytes, bool Async>
struct kd_rows {
    const kd_lap_arguments &a;
    char *room;

    __device__ kd_rows(const kd_lap_arguments &arguments, char *memory) : a(arguments), room(memory)
    {
        for (int lap = 0; lap < (a.row_size ? 2 : KD_LAP_ROWS); lap++)
            fetch(lap);
        await();
    }

    KD_FUNCTION const char *far(int lap) const
    {
        return kd_global(a.work.row + (int64_t)lap * a.row_size);
    }

    KD_FUNCTION const char *of(unsigned lap) const
    {
        return Bytes > 0 ? room + lap % KD_LAP_ROWS * Bytes : far(lap);
    }

    KD_FUNCTION void fetch(int lap)
    {
        /* The last warps do it, since they have the fewest particles. */
        _Pragma("unroll 1") for (int at = (blockDim.x - 1 - threadIdx.x) * KD_VECTOR_BYTES;
                                 at < Bytes; at += blockDim.x * KD_VECTOR_BYTES)
        {
            if constexpr (Async)
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                                 (unsigned)__cvta_generic_to_shared(of(lap) + at)),
                             "l"(far(lap) + at)
                             : "memory");
            else
                *(uint4 *)(of(lap) + at) = *(const uint4 *)(far(lap) + at);
        }
    }

    KD_FUNCTION void await()
    {
        if constexpr (Async && Bytes > 0)
            asm volatile("cp.async.wait_all;" ::: "memory");
    }
};

/* A deposit in a sweep of its own. Its tally takes Span particles between two flushes. */
template <class Stage, uint64_t Order, class Batch, class Tally, int Span, bool Marks, bool Screens,
          class Gang, class Holding>
KD_FUNCTION void kd_deposit_apart(Gang &gang, Holding &beam, const kd_binding &binding, char *arena,
                                  const char *row, int64_t turn, bool looks, uint64_t *accumulator,
                                  char *scratch)
{
    gang.before_particles();
    _Pragma("unroll 1") for (int begin = 0; begin < beam.chunk().count; begin += Span)
    {
        Tally tally(*(typename Tally::shared *)scratch, accumulator, binding.cells);
        __syncthreads();
        beam.template sweep<Batch>(begin, begin + Span, true, [&](Batch &batch) {
            if (Stage::kind == KD_CODE_sum && looks)
                kd_lose_runaways<Marks>(batch, gang.a.bounds, turn, binding.element);
            batch.template deposit<Stage, Order>(tally, binding, arena, row, turn,
                                                 Screens ? batch.finite_slots() : ~0U);
        });
        tally.flush();
        __syncthreads();
    }
}

/* A bit for each stage from `first` to before `end`, which is the later. */
template <class Mask>
KD_FUNCTION Mask kd_stages_between(int first, int end)
{
    return ~Mask(0) << first & ~Mask(0) >> (8 * sizeof(Mask) - end);
}

KD_FUNCTION bool kd_is_due(int64_t turn, int64_t every)
{
    return every == 1 || (uint64_t)turn % every == 0;
}

KD_FUNCTION uint64_t *kd_status_of(const kd_lap_arguments &a, int serial)
{
    return a.status + KD_STATUS_DEPOSITS + serial * KD_DEPOSIT_STATUS_WORDS;
}

KD_FUNCTION void kd_publish(kd_items own, int end, uint64_t *accumulator, int32_t cells, int terms,
                            bool clear, double *buffer, uint64_t *status, bool looked)
{
    _Pragma("unroll 1") for (int item = own.first; item < end; item += own.stride)
        kd_publish_item(item, accumulator, cells, terms, clear, buffer, status, looked);
}

/* The items from `first` on of a block of so many Threads, of which the first goes to `thread`. */
template <unsigned Threads>
KD_FUNCTION kd_items kd_items_from(int first, unsigned thread)
{
    return {first + (int)((threadIdx.x + Threads - thread) % Threads), Threads};
}

KD_FUNCTION void kd_clear_words(uint64_t *words, int count)
{
    _Pragma("unroll 1") for (int word = threadIdx.x; word < count; word += blockDim.x) words[word] =
        0;
}

KD_FUNCTION void kd_record(kd_items own, const kd_lap_arguments &a, const kd_lap_stage &stage,
                           uint64_t every, int64_t turn, const char *contents)
{
    const uint64_t slot = (uint64_t)turn / every - (a.window_turn + every - 1) / every;
    char *record = kd_global((char *)stage.memory + slot * stage.bytes);
    const int words = stage.bytes % sizeof(uint64_t) ? 0 : stage.bytes / sizeof(uint64_t);
    _Pragma("unroll 1") for (int i = own.first; i < words; i += own.stride)((uint64_t *)record)[i] =
        ((const uint64_t *)contents)[i];
    _Pragma("unroll 1") for (int64_t i = own.first; words == 0 && i < stage.bytes; i += own.stride)
        record[i] = contents[i];
}

/* A long convolution of near buffers is shared all the same, through the output's far place. `room`
 * has the response of a small one, and is scratch for a wide one. */
template <int Label, class Gang>
KD_FUNCTION void kd_share_convolution(Gang &gang, const kd_lap_stage &stage, char *arena,
                                      const double *input, double *output, double *room)
{
    double *far = (double *)(arena + stage.output);
    gang.before_work(false);
    if constexpr (Label == KD_LAP_SMALL_CONVOLUTION)
        kd_convolve_thinly(stage.reach, room + kd_response_middle(stage.reach.points), input, far,
                           gang.a.rank, gang.a.blocks);
    else
        kd_convolve_wide(stage.reach, kd_global((const double *)stage.memory), input, far, room,
                         gang.a.rank, gang.a.blocks);
    gang.meet();
    kd_block_copy(output, far, stage.reach.points);
}

/* A record or a convolution of far buffers. */
template <int Label, class Gang>
KD_FUNCTION void kd_do_far(Gang &gang, const kd_lap_stage &stage, char *arena, int64_t turn,
                           char *scratch)
{
    const double *response = kd_global((const double *)stage.memory);
    const double *input = kd_global((const double *)(arena + stage.input));
    double *output = kd_global((double *)(arena + stage.output)), *room = (double *)scratch;
    if constexpr (Label == KD_LAP_RECORD) {
        kd_record(gang.share(stage.bytes, stage.little), gang.a, stage, stage.every, turn,
                  (const char *)input);
    } else if constexpr (Label == KD_LAP_SMALL_CONVOLUTION) {
        if (gang.before_work(true))
            kd_fetch_and_convolve(stage.reach, response, input, output, room);
    } else if constexpr (Label == KD_LAP_WIDE_CONVOLUTION) {
        gang.before_work(false);
        kd_convolve_wide(stage.reach, response, input, output, room, gang.a.rank, gang.a.blocks);
    } else {
        _Pragma("unroll 1") for (int phase = 0; phase < KD_FOURIER_PHASES; phase++)
        {
            gang.before_work(false);
            kd_fourier_phase(phase, stage.reach, (double2 *)response, input, output,
                             (double2 *)room, gang.a.rank, gang.a.blocks);
        }
    }
}
