/* What review.c and rf/lost_buckets.c share, which both look ahead through a run. */
#pragma once

#include "core/model/model.h"

#include <math.h>

/* Programs are linear between their points, so beside even steps it is those that matter. */
enum { KD_STEPS_AHEAD = 100, KD_POINTS_A_STEP = 8 };

static inline guint kd_program_count(const kd_model *model)
{
    return 1 + model->reader.driven->len;
}

/* The first is the ramp. */
static inline const kd_program *kd_program_at(const kd_model *model, guint index)
{
    return index == 0 ? model->ring.ramp
                      : g_array_index(model->reader.driven, kd_driven, index - 1).program;
}

/* The first turn that is at or past a point of a program, judged by the period at `start`. */
static inline double kd_turn_of_point(const kd_program *program, int64_t point,
                                      const kd_reference *start)
{
    const double at = program->at[point];
    return ceil(program->by_time ? (double)start->turn + (at - start->time) / start->period : at);
}
