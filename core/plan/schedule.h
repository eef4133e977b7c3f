/* Evaluates every element's constants into a row for each turn, a window of turns at a time. */
#pragma once

#include "steady.h"

typedef struct {
    int64_t first_turn, turns;
    size_t row_size; /* or 0 if all turns share one row */
    char *rows;
    kd_clock *clocks;
    uint64_t *stamps;        /* of each row; or NULL, and then all is written */
    const kd_steady *steady; /* that they refer to */
} kd_window;

/* All that the next turn's constants depend on. */
typedef struct {
    kd_clock clock;
    char *state;
} kd_mark;

typedef struct {
    const kd_model *model;
    double weight;
    int64_t particles, first_id;
    kd_mark now;
    kd_mark first_row, last_row; /* of the last window, from which later calls may go on */
    kd_mark origin;              /* turn 0, or the turn of the last change of a parameter */
    kd_position held;            /* where that change was made */
    char *held_state;            /* what the elements before it had made of that turn */
    int64_t recorded_turns;      /* the tracker's */
    char *scratch_row;
    uint64_t scratch_stamp;
    kd_steady steady;
    GError *fault; /* NULL, or of the first turn in which a formula has failed */
    int64_t fault_turn;
} kd_schedule;

void kd_schedule_init(kd_schedule *schedule, const kd_model *model, double weight);
void kd_schedule_clear(kd_schedule *schedule);

/* Runs an element's `turn`. `states` are those of all elements, for one that watches the RF. */
void kd_element_evaluate(const kd_element *element, const kd_clock *clock,
                         const kd_reference *reference, const char *states, void *state,
                         char *constants);

/* The clock of any turn. Going back replays the turns, before the origin as if nothing had changed
 * there. */
const kd_clock *kd_schedule_seek(kd_schedule *schedule, int64_t turn);

/* The same clock, but the schedule keeps its origin. */
kd_clock kd_schedule_peek(kd_schedule *schedule, int64_t turn);

/* Whether the rows are long, and the same in all turns from that one on. */
bool kd_schedule_stands_still(kd_schedule *schedule, int64_t turn);

/* Fills the rows and clocks of the window's turns. */
void kd_schedule_fill(kd_schedule *schedule, const kd_window *window);

/* Makes `now`, which the caller has changed, the origin. */
void kd_schedule_start_from_now(kd_schedule *schedule);

/* Goes on from a mark, which may be another schedule's. */
void kd_schedule_restore(kd_schedule *schedule, const kd_mark *mark);

/* The model or the weight may change between these two. What lies before `position` stays as the
 * old ones made it. */
void kd_schedule_pause(kd_schedule *schedule, kd_position position);
void kd_schedule_resume(kd_schedule *schedule, const kd_model *model, double weight,
                        int64_t particles);

static inline bool kd_window_holds(const kd_window *window, int64_t turn)
{
    return turn >= window->first_turn && turn < window->first_turn + window->turns;
}

static inline const char *kd_window_row(const kd_window *window, int64_t turn)
{
    return window->rows + (size_t)(turn - window->first_turn) * window->row_size;
}
