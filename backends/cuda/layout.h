/* What a block keeps in its shared memory, and where. */
#pragma once

#include "shape.h"

/* The type in which a block gathers a deposit; see glue/device.cuh. */
typedef struct {
    enum { KD_SMALL_HISTOGRAM, KD_PAGED_HISTOGRAM, KD_SUMS, KD_CELL_SUMS } kind;
    int cells; /* that it keeps */
    size_t bytes;
} kd_tally;

/* The fastest within that room, or else the smallest. */
kd_tally kd_tally_within(const kd_stage *deposit, size_t room);

/* Bytes from the start, where the arguments are. */
typedef struct {
    size_t stages, rows; /* 0 for what is read from the card's memory */
    GHashTable *stores;  /* the near ones */
    /* By stage: a near convolution's response, or a lone block's accumulator of a near deposit. */
    size_t own[KD_MOST_UNROLLED_STAGES];
    size_t scratch; /* for the tallies of one sweep, or one convolution */
    size_t particles;
    size_t tally_room;
} kd_layout;

kd_layout kd_layout_of(const kd_plan *plan, const kd_card *card, const kd_lap_shape *laps);
void kd_layout_clear(kd_layout *layout);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_layout, kd_layout_clear)

/* The tally of a deposit in laps. */
kd_tally kd_lap_tally(const kd_plan *plan, const kd_layout *layout, const kd_stage *deposit);

/* Whether the buffer work of one must wait for that of the other. */
bool kd_stages_clash(const kd_stage *one, const kd_stage *other);

/* The stages for kd_lap_shape.near. */
uint64_t kd_choose_near(const kd_plan *plan, const kd_card *card, kd_lap_shape laps);

static inline bool kd_stage_is_near(const kd_lap_shape *laps, const kd_stage *stage)
{
    return laps->near && laps->near >> stage->index & 1;
}

/* Whether the blocks share a convolution of near buffers, since repeating it takes longer than a
 * meeting. */
static inline bool kd_shares_convolution(const kd_lap_shape *laps, const kd_stage *stage)
{
    return stage->convolution.points > (laps->lone ? KD_SMALL_CONVOLUTION : 320);
}

/* A deposit of every turn joins the sweep of its segment, and any other has a sweep of its own. */
static inline bool kd_joins_sweep(const kd_stage *stage)
{
    return kd_stage_takes_particles(stage) && stage->every == 1;
}

/* Of kd_stage: for each code of a deposit or a solve, the stage with the most cells. Their labels
 * count from KD_LAP_FIRST_CODE. */
GPtrArray *kd_list_lap_codes(const kd_model *model);
int kd_lap_label(const GPtrArray *codes, const kd_stage *stage);

/* The items of a stage that is no map, of which a thread takes one at a time. */
int64_t kd_count_items(const kd_stage *stage);
/* The threads that each is worth, and whether they are so few that one block takes them all. */
int64_t kd_weight_of_items(const kd_stage *stage);
bool kd_is_little(const kd_stage *stage, int threads);
