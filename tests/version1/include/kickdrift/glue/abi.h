/* What the core and a plugin's generated loops and kernels hand each other. Authors never see
 * it. No system header, since it is compiled for the GPU too. */
#ifndef KICKDRIFT_GLUE_ABI_H
#define KICKDRIFT_GLUE_ABI_H

#include <kickdrift/kernel/types.h>

enum {
    KD_MAX_BEAM_COLUMNS = 32,
    KD_MAX_PLUGIN_COLUMNS = 12,
    KD_MAX_PLUGIN_BUFFERS = 12,
    KD_MAX_TERMS = 15,
    KD_MOTION_VALUES = 3,
    KD_COLUMN_OF_ENERGY = 1, /* in the beam */
    KD_MAX_TILE = 1024       /* particles in one call of a CPU loop */
};

typedef enum {
    KD_CODE_map,
    KD_CODE_lossy_map,
    KD_CODE_count,
    KD_CODE_sum,
    KD_CODE_solve,
    KD_CODE_tile_map = KD_CODE_map
} kd_code_kind;
typedef enum { KD_BASELINE, KD_AVX2, KD_AVX512, KD_INSTRUCTION_SETS } kd_instruction_set;

/* Where one stage finds its data. */
typedef struct {
    uint64_t buffer[KD_MAX_PLUGIN_BUFFERS]; /* bytes into the arena, or the constants */
    uint64_t accumulator;                   /* words into the accumulators */
    uint32_t constants;                     /* bytes into a turn's row */
    uint32_t frame;                         /* the same for its kd_frame, if it uses the motion */
    uint32_t element;
    int32_t cells; /* of a deposit; the items of a solve */
    int32_t has_buffers;
    unsigned char column[KD_MAX_PLUGIN_COLUMNS]; /* beam columns, in the order of KD_COLUMNS */
} kd_binding;

/* The particles and the turn that a stage is to work on. */
typedef struct {
    void *columns[KD_MAX_BEAM_COLUMNS];
    int64_t count;
    int64_t chunk; /* GPU: particles a block. CPU, in a solve: the first item */
    uint64_t first_id;
    const uint64_t *ids;  /* added to first_id; on the GPU, NULL stands for 0, 1, 2, ... */
    uint32_t *lost_now;   /* CPU: a lossy map sets it for each particle */
    int64_t *state;       /* GPU: NULL, or above 0 for each particle that lives */
    uint64_t *lost_total; /* GPU */
    int32_t lent_state;   /* GPU: it may mark losses that lost_total does not count */
    int32_t unaligned;    /* GPU: a column does not start at a multiple of 16 bytes */
    uint64_t *accumulators;
    char *arena;     /* all buffers */
    const char *row; /* all constants of this turn */
    int64_t turn;
    void *motion[KD_MOTION_VALUES]; /* CPU: room for the motion of the tile */
    int32_t knows_motion;           /* CPU: otherwise a stage that uses it finds it first */
    int32_t screened; /* GPU: a deposit takes the particles that are finite in so many `columns` */
} kd_work;

enum { KD_LOSS_ELEMENT_BITS = 24 };

/* The state of a particle that was lost there. */
KD_FUNCTION int64_t kd_lost_state(int64_t turn, uint32_t element)
{
    return -(((turn + 1) << KD_LOSS_ELEMENT_BITS) | element);
}

#endif
