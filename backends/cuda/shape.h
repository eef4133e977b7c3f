/* Fits the generated kernels to the lattice, the beam and the card. */
#pragma once

#include "arguments.h"
#include "core/plan/plan.h"

typedef struct {
    int capability; /* such as 90 */
    int processors;
    int shared_bytes; /* the most that one block can have */
    bool cooperative;
} kd_card;

/* It stands in for the card, which a check should not have to wake. */
extern const kd_card kd_usual_card;

/* A processor holds KD_LAP_THREADS, with 128 registers each. */
enum { KD_WARP = 32, KD_PASS_THREADS = 256, KD_LAP_THREADS = 512, KD_MOST_UNROLLED_STAGES = 64 };

static inline int64_t kd_divide_up(int64_t count, int64_t size)
{
    return (count + size - 1) / size;
}

/* The kernel that goes round the ring many times. */
typedef struct {
    /* What is compiled in. */
    int threads; /* of a block; 0 if there is no such kernel */
    int batch;
    bool by_table; /* it reads the stages from tables, and all buffers are far */
    bool lone;     /* one block takes the whole beam */
    kd_residence residence;
    uint64_t near; /* a bit for each stage whose buffers are in shared memory */

    /* How it is launched. */
    int blocks;
    int64_t chunk; /* particles of a block */
    int resident;  /* those of them in shared memory */
    size_t shared_bytes;
} kd_lap_shape;

typedef struct {
    bool losses;
    int batch; /* particles a thread holds in a pass */
    kd_lap_shape laps;
    const kd_stage *obstacle; /* NULL, or what keeps the lattice from laps */
} kd_shape;

/* A beam, and how many like it share the card. */
typedef struct {
    int64_t particles;
    bool losses;
    int members;
} kd_load;

kd_shape kd_choose_shape(const kd_plan *plan, const kd_card *card, kd_load load);
/* Shares out the beam again, for a card that holds so many blocks at once. */
void kd_size_gang(kd_lap_shape *laps, const kd_plan *plan, const kd_card *card, kd_load load,
                  int slots);

/* Shapes with the same key have the same source. */
static inline guint kd_shape_key(const kd_shape *shape)
{
    const kd_lap_shape *laps = &shape->laps;
    const int of_laps =
        laps->threads << 8 | laps->batch << 3 | (int)laps->residence << 1 | laps->lone;
    return (guint)((laps->threads ? of_laps << 5 : shape->batch) << 1 | shape->losses);
}

static inline int kd_shape_batch(const kd_shape *shape)
{
    return shape->laps.threads ? shape->laps.batch : shape->batch;
}

/* So many segments share one kernel, kd_walk, which takes any run of maps within a turn. Deposits
 * then run in their own kernels, and compile time does not follow the number of monitors and wakes.
 */
static inline bool kd_plan_walks(const kd_plan *plan)
{
    return plan->segment_count > 8;
}

/* Whether it has maps or deposits, and all carry their source. */
bool kd_segment_fuses(const kd_plan *plan, const kd_segment *segment);

static inline kd_reach kd_reach_of(const kd_convolution *convolution)
{
    return (kd_reach){convolution->points, convolution->first_lag, convolution->last_lag};
}

/* The label by which laps know how it is done, or KD_BY_CUFFT. */
enum { KD_BY_CUFFT = -1 };
int kd_route_of(const kd_convolution *convolution);
