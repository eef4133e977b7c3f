/* Writes the CUDA source of a plan. Only numbers and the plugins' own text go into it, never a
 * word of the lattice. */
#pragma once

#include "arguments.h"
#include "core/plan/plan.h"

typedef struct {
    int capability; /* such as 90 */
    int processors;
    int shared_bytes; /* the most that one block can have */
    bool cooperative;
} kd_card;

/* What keeps a lattice from the kernel that goes round the ring many times. */
typedef enum {
    KD_NO_OBSTACLE,
    KD_OBSTACLE_OPAQUE,
    KD_OBSTACLE_CONVOLUTION,
    KD_OBSTACLE_CELLS,
    KD_OBSTACLE_CELL_SUMS,
    KD_OBSTACLE_SIZE
} kd_obstacle_kind;

typedef struct {
    kd_obstacle_kind kind;
    const kd_stage *stage; /* NULL if it is the whole lattice */
} kd_obstacle;

/* It stands in for the card, which a check should not have to wake. */
extern const kd_card kd_usual_card;

/* The choices that are compiled in. */
typedef struct {
    bool losses;
    int batch; /* particles a thread holds in a pass */

    /* The kernel that goes round the ring many times; lap_blocks is 0 if there is none. */
    int lap_blocks, lap_batch;
    int64_t lap_chunk;
    size_t resident_bytes; /* of a block's particles in shared memory; 0 if they stay outside */
    kd_obstacle obstacle;
} kd_shape;

enum { KD_PASS_THREADS = 256, KD_MOST_A_THREAD = 64 /* particles between two flushes of a sum */ };

kd_shape kd_choose_shape(const kd_plan *plan, const kd_card *card, int64_t particles, bool losses);

/* Shapes with the same key have the same source. */
static inline guint kd_shape_key(const kd_shape *shape)
{
    return (guint)(shape->batch << 8 | shape->lap_batch << 2 | (shape->resident_bytes > 0) << 1 |
                   shape->losses);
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

/* Holds kd_pass_N for each segment N that fuses, or else kd_walk, and kd_laps if the shape has
 * laps. */
char *kd_generate(const kd_plan *plan, const kd_shape *shape);

/* The kernels that nvcc would have built into this plugin. */
char *kd_generate_own_kernels(const kd_code *code, size_t real_size);

/* Doubles from the start of kd_lap_arguments.responses to that of a convolution, or to the end. */
size_t kd_response_offset(const kd_model *model, guint serial);

/* A deposit's bit in kd_pass_arguments.due. Within one turn a segment's deposits have consecutive
 * serials. */
static inline uint32_t kd_due_bit(const kd_stage *deposit, bool next_turn)
{
    return 1U << (deposit->serial % KD_MAX_SEGMENT_DEPOSITS + next_turn * KD_MAX_SEGMENT_DEPOSITS);
}

/* What kd_cell_sums keeps in shared memory for a cell. */
static inline int kd_cached_cell_bytes(const kd_stage *sum)
{
    return 2 * sum->code->terms * (int)sizeof(uint64_t) + (int)sizeof(uint32_t);
}

static inline const char *kd_kernel_suffix(size_t real_size)
{
    return real_size == sizeof(float) ? "single" : "double";
}
