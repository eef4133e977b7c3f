/* Evaluates every element's constants into a row for each turn, a window of turns at a time. */
#pragma once

#include "model.h"

typedef struct {
    int64_t first_turn, turns;
    size_t row_size;
    char *rows;
    double *times; /* s, the start of each turn */
} kd_window;

/* All that the next turn's constants depend on. */
typedef struct {
    kd_clock clock;
    char *state;
} kd_mark;

typedef struct {
    const kd_model *model;
    double weight;
    kd_mark now;
    kd_mark last_row; /* kept because a call may stop in mid-turn, and the next go on from there */
    char *scratch_row;
} kd_schedule;

void kd_schedule_init(kd_schedule *schedule, const kd_model *model, double weight);
void kd_schedule_clear(kd_schedule *schedule);

/* The clock of any turn. Going back further than the last row filled starts again from turn 0. */
const kd_clock *kd_schedule_seek(kd_schedule *schedule, int64_t turn);

/* Fills the rows and times of the window's turns. */
void kd_schedule_fill(kd_schedule *schedule, const kd_window *window);

static inline const char *kd_window_row(const kd_window *window, int64_t turn)
{
    return window->rows + (size_t)(turn - window->first_turn) * window->row_size;
}
