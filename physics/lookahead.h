/* What review.c, rf/lost_buckets.c and rf/walk.c share, which all look ahead through a run. */
#pragma once

#include "core/model/model.h"

#include <math.h>

/* Programs are linear between their points, so beside even steps it is those that matter. */
enum { KD_STEPS_AHEAD = 100, KD_POINTS_A_STEP = 8 };

static inline guint kd_program_count(const kd_model *model)
{
    return 1 + model->reader.driven->len + model->reader.variables->programs->len;
}

/* The first is the ramp. One that is a formula has no points, and those of the variables come last.
 */
static inline const kd_program *kd_program_at(const kd_model *model, guint index)
{
    if (index > model->reader.driven->len)
        return model->reader.variables->programs->pdata[index - 1 - model->reader.driven->len];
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

/* The first turn after that of `start` in which the program has a point, or infinity. */
static inline double kd_next_point(const kd_program *program, const kd_reference *start)
{
    int64_t low = 0;
    for (int64_t high = program->count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (kd_turn_of_point(program, middle, start) > (double)start->turn)
            high = middle;
        else
            low = middle + 1;
    }
    return program->count > 1 && low < program->count ? kd_turn_of_point(program, low, start)
                                                      : INFINITY;
}

/* Of the run; or, if its length is not given, of the programs. */
static inline int64_t kd_last_turn(const kd_model *model, const kd_reference *start)
{
    double last = (double)model->turns - 1;
    for (guint i = 0; model->turns < 0 && i < kd_program_count(model); i++) {
        const kd_program *program = kd_program_at(model, i);
        if (program->count > 1)
            last = fmax(last, kd_turn_of_point(program, program->count - 1, start));
    }
    return (int64_t)fmax(0, fmin(last, KD_MAX_TURNS));
}

/* Calls `look` in turn 0, and at the steps and points up to that turn, until it returns false. */
typedef bool (*kd_look_function)(void *context, const kd_clock *clock);
bool kd_look_ahead(const kd_model *model, kd_look_function look, void *context);
