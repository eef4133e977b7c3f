/* What the host hands the generated kernels. Compiled on both sides. */
#pragma once

#include <kickdrift/glue/abi.h>

#include "core/model/runaways.h"
#include "core/support/convolution.h"

enum {
    KD_VECTOR_BYTES = 16,
    KD_LAP_THREADS = 512,
    KD_LAP_MONITORS = 8,
    KD_LAP_CONVOLUTIONS = 8,
    KD_LAP_ROWS = 4,          /* kept in shared memory: this turn's, the next, and one on its way */
    KD_ACCUMULATOR_COPIES = 3 /* in laps: one being filled, one being read, one being cleared */
};

/* In a small convolution a thread takes a run of outputs. The run is odd so that
 * a warp's reads fall in different banks. The response has zeros on both sides. */
enum { KD_CONVOLUTION_RUN = 5, KD_RESPONSE_MARGIN = 32 * KD_CONVOLUTION_RUN };

/* The lags in which a response is not 0. */
typedef struct {
    int32_t points, first_lag, last_lag;
} kd_reach;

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
    int32_t row_size; /* of the window, for long rows */
    kd_bounds bounds;
} kd_pass_arguments;

typedef struct {
    kd_work work;
    uint64_t *status;
    uint32_t *barrier;
    const double *responses; /* of all convolutions, each with its margins */
    kd_reach reaches[KD_LAP_CONVOLUTIONS];
    char *records[KD_LAP_MONITORS];
    int64_t first_record[KD_LAP_MONITORS]; /* of the window, counted from turn 0 */
    int32_t laps;
    kd_bounds bounds;
} kd_lap_arguments;
