/* Cuts the ring of stages into segments, each of which is one pass over the particles.
 *
 * Within a segment the maps and deposits run first, fused. The other stages follow in their own
 * order, which is safe because a segment ends before any map or deposit that waits for them. */
#pragma once

#include "core/model/model.h"

enum { KD_MAX_SEGMENT_DEPOSITS = 4 };

typedef enum {
    KD_CUT_NONE,
    KD_CUT_WAITS,      /* for a buffer that an earlier stage changes */
    KD_CUT_WHOLE_BEAM, /* after a whole-beam stage */
    KD_CUT_NO_SOURCE,  /* beside a plugin that cannot be fused */
    KD_CUT_DEPOSITS
} kd_cut;

/* Stage indices from the model's stage count on stand for the stages of the next turn. */
typedef struct {
    int first, end;
    kd_cut cut; /* why it starts where it does */
} kd_segment;

typedef struct {
    const kd_model *model;
    kd_segment *segments; /* in order, once round the ring */
    int segment_count;
    int *segment_of;                /* each stage */
    bool spans_turns;               /* one pass may cover many turns */
    const kd_element *first_waiter; /* NULL unless the lattice is collective */
} kd_plan;

/* `needs_source` is for the GPU, where only plugins that carry their source share a pass. */
kd_plan *kd_plan_new(const kd_model *model, bool needs_source);
void kd_plan_free(kd_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_plan, kd_plan_free)

static inline const kd_stage *kd_plan_stage(const kd_plan *plan, int index)
{
    const int count = plan->model->stage_count;
    return plan->model->stages[index < count ? index : index - count];
}

/* Fails, saying why, unless parts of the beam can be tracked one without the other. */
bool kd_model_check_independent(const kd_model *model, GError **error);
/* The element that it would name, or NULL. */
const kd_element *kd_model_find_collective(const kd_model *model);

/* The place before a stage. */
typedef struct {
    int64_t turn;
    int stage;
} kd_cursor;

static inline bool kd_cursor_before(kd_cursor a, kd_cursor b)
{
    return a.turn < b.turn || (a.turn == b.turn && a.stage < b.stage);
}

typedef struct {
    const kd_stage *stage;
    int64_t turn;
} kd_step;

/* `lead` whole turns of the maps alone, then a part of a segment. */
typedef struct {
    const kd_segment *segment; /* NULL if the steps are to run one by one */
    int first, end;
    int64_t turn; /* that of stage indices below the stage count, after the lead */
    int64_t lead;
    kd_step *steps; /* the stages from first to end that are due */
    int step_count;
} kd_pass;

/* Fills in the longest pass from `*at` that stops by `end`, and moves `*at` past it. `pass->steps`
 * must have room for all stages. */
void kd_plan_next_pass(const kd_plan *plan, kd_cursor *at, kd_cursor end, kd_pass *pass);

/* The first turn from `turn` on in which a stage is due, over `every`. */
static inline int64_t kd_next_due(const kd_stage *stage, int64_t turn)
{
    return (turn + stage->every - 1) / stage->every;
}
