/* What the host hands the generated kernels. Compiled on both sides. */
#pragma once

#include <kickdrift/glue/abi.h>

#include "core/model/runaways.h"
#include "core/support/convolution.h"

enum {
    KD_VECTOR_BYTES = 16,
    KD_CHUNK_BYTES = 512, /* room for any kd_chunk */
    KD_LAP_ROWS =
        4, /* in shared memory: the last turn's, this one's, the next, and one on its way */
    KD_ACCUMULATOR_COPIES = 3 /* in laps: one being filled, one being read, one being cleared */
};

/* The most particles that a tally of sums takes between two flushes. */
enum { KD_SUMS_A_THREAD = 64, KD_CELL_SUMS_A_BLOCK = 8192 };

/* In a small convolution a thread takes a run of outputs, and so many inputs at a time. The
 * response has zeros on both sides. */
enum {
    KD_LONGEST_RUN = 9,
    KD_CONVOLUTION_STEPS = 16,
    KD_RESPONSE_MARGIN = 32 * KD_LONGEST_RUN + KD_CONVOLUTION_STEPS
};

/* In a wide convolution a block takes a tile of outputs, and its inputs in so many parts. */
enum { KD_WIDE_TILE = 32, KD_WIDE_PARTS = 16 };

/* Doubles from the start of a response to its lag 0, and to its end. Both are even. */
KD_FUNCTION int64_t kd_response_middle(int32_t points)
{
    return KD_RESPONSE_MARGIN + points + points % 2;
}

KD_FUNCTION int64_t kd_response_length(int32_t points)
{
    return 2 * kd_response_middle(points);
}

/* The lags in which a response is not 0. */
typedef struct {
    int32_t points, first_lag, last_lag;
} kd_reach;

/* A convolution by the FFTs of fourier.cuh. A block transforms a tile of complex points at a time.
 * Its memory holds the response's spectrum, as many twiddles and points to work on, and the roots
 * of unity of a tile. */
enum {
    KD_FOURIER_PHASES = 3,
    KD_FOURIER_TILE_BITS = 10,
    KD_FOURIER_TILE = 1 << KD_FOURIER_TILE_BITS,
    KD_FOURIER_MOST_BITS = 2 * KD_FOURIER_TILE_BITS,
    KD_FOURIER_ROOM = KD_FOURIER_TILE * 2 /* complex numbers in shared memory */
};

/* The binary logarithm of the complex points. Each half of the input is one part of them. */
KD_FUNCTION int kd_fourier_bits(kd_reach reach)
{
    const int64_t least = (int64_t)(reach.points + 1) / 2 + reach.last_lag - reach.first_lag;
    int bits = KD_FOURIER_TILE_BITS;
    while ((int64_t)1 << bits < least)
        bits++;
    return bits;
}

/* The threads of a block that works on a grid, and the words of a cell in a deposit on one. */
enum { KD_GRID_THREADS = 256, KD_GRID_CORNERS = 4 };

/* A stage of a lattice too long to unroll. */
typedef struct __attribute__((aligned(8))) {
    uint32_t constants;
    short label; /* of its case in the switch; -1 if it is no map */
    unsigned char phrase,
        length; /* the run of maps that starts here and has a case of its own; or 0 and 1 */
} kd_table_entry;

/* Bytes that may be read, for no result, beyond the last entry and the last row. */
enum { KD_READ_AHEAD = 4096 };

typedef struct {
    kd_work work; /* its row and turn are those of kd_pass.turn */
    const kd_table_entry *table;
    const kd_binding *bindings; /* of the same stages */
    int32_t lead, first, end;
    uint32_t due;   /* a bit for each deposit of the segment */
    uint32_t looks; /* the same for those that look for runaways */
    int32_t store, backwards;
    int32_t row_size; /* or 0 if all turns share one row */
    kd_bounds bounds;
} kd_pass_arguments;

typedef enum { KD_NONE_RESIDENT, KD_SOME_RESIDENT, KD_ALL_RESIDENT } kd_residence;

/* Laps know a stage that is no map by one of these, and deposits and solves by their own numbers.
 */
enum {
    KD_LAP_RECORD,
    KD_LAP_SMALL_CONVOLUTION,
    KD_LAP_WIDE_CONVOLUTION,
    KD_LAP_FOURIER_CONVOLUTION,
    KD_LAP_FIRST_CODE
};

typedef struct {
    int64_t every;
    uint64_t input, output; /* bytes into the arena */
    uint64_t bytes;         /* of a record */
    void *memory;           /* a monitor's records, or a convolution's response */
    kd_binding binding;
    kd_reach reach;
    int32_t index, label, serial;
    int32_t little; /* one block does it alone */
} kd_lap_stage;

/* The laps count their stages from where the kernel starts its round, which is before the end of
 * work.turn. They go from stage `first` of the first lap to stage `end` of the last. */
typedef struct {
    kd_work work;
    const kd_table_entry *table;
    const kd_binding *bindings;
    const kd_lap_stage *stages; /* and one more, at the end of the turn */
    uint64_t *status;
    uint32_t *barrier;
    int64_t window_turn; /* the first of the window, from which records are counted */
    int32_t laps, first, end;
    int32_t row_size;
    int32_t rank, blocks; /* in the gang of blocks that share this beam */
    int32_t resident;     /* particles that a block keeps in shared memory */
    kd_bounds bounds;
} kd_lap_arguments;
