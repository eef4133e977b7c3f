#include "schedule.h"

#include "core/model/physics.h"

#include <kickdrift/kernel/motion.h>
#include <string.h>

static void copy_mark(const kd_schedule *schedule, kd_mark *to, const kd_mark *from)
{
    to->clock = from->clock;
    memcpy(to->state, from->state, schedule->model->state_size);
}

void kd_schedule_start_from_now(kd_schedule *schedule)
{
    copy_mark(schedule, &schedule->origin, &schedule->now);
    copy_mark(schedule, &schedule->first_row, &schedule->now);
    copy_mark(schedule, &schedule->last_row, &schedule->now);
}

static void rewind_to_start(kd_schedule *schedule)
{
    kd_clock_start(&schedule->now.clock, &schedule->model->ring, schedule->weight);
    schedule->now.clock.start.particles = schedule->particles;
    schedule->now.clock.start.first_id = schedule->first_id;
    memset(schedule->now.state, 0, schedule->model->state_size);
    schedule->held = (kd_position){0};
    kd_schedule_start_from_now(schedule);
}

void kd_schedule_init(kd_schedule *schedule, const kd_model *model, double weight)
{
    *schedule = (kd_schedule){.model = model,
                              .weight = weight,
                              .now.state = g_malloc(model->state_size + 1),
                              .origin.state = g_malloc(model->state_size + 1),
                              .first_row.state = g_malloc(model->state_size + 1),
                              .last_row.state = g_malloc(model->state_size + 1),
                              .held_state = g_malloc(model->state_size + 1),
                              .scratch_row = g_malloc(model->row_size + 1)};
    rewind_to_start(schedule);
}

void kd_schedule_clear(kd_schedule *schedule)
{
    g_free(schedule->now.state);
    g_free(schedule->origin.state);
    g_free(schedule->first_row.state);
    g_free(schedule->last_row.state);
    g_free(schedule->held_state);
    g_free(schedule->scratch_row);
    kd_steady_clear(&schedule->steady);
    g_clear_error(&schedule->fault);
}

void kd_element_evaluate(const kd_element *element, const kd_clock *clock,
                         const kd_reference *reference, const char *states, void *state,
                         char *constants)
{
    if (element->watch)
        element->watch->open(element->watch, clock, states);
    kd_element_point_at_tables(element, constants, true);
    element->instance.plugin->turn(element->instance.self, reference, state, constants);
    kd_element_point_at_tables(element, constants, false);
    if (element->watch)
        element->watch->close(element->watch);
}

static void evaluate_one(kd_schedule *schedule, const kd_element *element,
                         const kd_reference *reference, bool watchers, char *row)
{
    char *states = schedule->now.state;
    if (!element || (element->watch != NULL) != watchers)
        return;
    if (element->opens_frame)
        memcpy(row + element->binding.frame, &(kd_frame)KD_FRAME_OF(reference), sizeof(kd_frame));
    if (element->has_turn)
        kd_element_evaluate(element, &schedule->now.clock, reference, states,
                            states + element->state, row + element->binding.constants);
}

static void evaluate_elements(kd_schedule *schedule, bool watchers, char *row)
{
    const kd_model *model = schedule->model;
    const kd_clock *clock = &schedule->now.clock;
    kd_reference reference = clock->start;
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        const bool steps = element->step_length != 0, late = kd_element_steps_last(element);
        if (steps && !late)
            kd_clock_step(clock, &reference, element->step_length, element->last_step);
        evaluate_one(schedule, element->wrapper, &reference, watchers, row);
        evaluate_one(schedule, element, &reference, watchers, row);
        if (!steps)
            continue;
        reference.energy_step = 0;
        if (late)
            kd_clock_step(clock, &reference, element->step_length, element->last_step);
        evaluate_one(schedule, element->stepper, &reference, watchers, row);
        kd_clock_step(clock, &reference, 0, false);
    }
}

static void evaluate_restless(kd_schedule *schedule, bool watchers, char *row)
{
    const GPtrArray *restless = schedule->steady.restless;
    for (guint i = 0; i < restless->len; i++) {
        const kd_element *element = restless->pdata[i];
        if (!watchers)
            memset(row + element->binding.constants, 0, element->constants_size);
        evaluate_one(schedule, element, &schedule->now.clock.start, watchers, row);
    }
}

/* The schedule runs ahead, so a fault waits for the beam to reach its turn. */
static void follow(kd_schedule *schedule, const kd_clock *clock)
{
    const kd_model *model = schedule->model;
    const bool known = schedule->fault && schedule->fault_turn <= clock->start.turn;
    GError *fault = NULL, **error = known ? NULL : &fault;
    if (kd_model_follow(model, clock, error) && model->reader.variables->moving->len > 0)
        (void)kd_clock_check(clock, &model->ring, error);
    if (!fault)
        return;
    g_clear_error(&schedule->fault);
    schedule->fault = fault;
    schedule->fault_turn = clock->start.turn;
}

static void evaluate_turn(kd_schedule *schedule, char *row, uint64_t *stamp)
{
    const kd_model *model = schedule->model;
    kd_clock *clock = &schedule->now.clock;
    clock->start.all_record = clock->start.turn == schedule->recorded_turns - 1;
    follow(schedule, clock);
    const bool steady = kd_steady_prepare(&schedule->steady, model, clock);
    if (steady) {
        kd_steady_catch_up(&schedule->steady, row, model->row_size, stamp);
    } else {
        memset(row, 0, model->row_size);
        *stamp = 0;
    }
    for (int watchers = 0; watchers <= model->watches; watchers++)
        (steady ? evaluate_restless : evaluate_elements)(schedule, watchers, row);
    for (int64_t i = 0; clock->start.turn == schedule->held.turn && i < schedule->held.element;
         i++) {
        const kd_element *element = &model->elements[i];
        memcpy(schedule->now.state + element->state, schedule->held_state + element->state,
               element->instance.plugin->state_size);
    }
    kd_clock_advance(clock, &model->ring);
}

const kd_clock *kd_schedule_seek(kd_schedule *schedule, int64_t turn)
{
    if (turn < schedule->origin.clock.start.turn)
        rewind_to_start(schedule);
    if (turn < schedule->now.clock.start.turn) {
        const kd_mark *mark = &schedule->last_row;
        mark = turn < mark->clock.start.turn ? &schedule->first_row : mark;
        mark = turn < mark->clock.start.turn ? &schedule->origin : mark;
        copy_mark(schedule, &schedule->now, mark);
    }
    while (schedule->now.clock.start.turn < turn)
        evaluate_turn(schedule, schedule->scratch_row, &schedule->scratch_stamp);
    return &schedule->now.clock;
}

kd_clock kd_schedule_peek(kd_schedule *schedule, int64_t turn)
{
    if (turn >= schedule->origin.clock.start.turn)
        return *kd_schedule_seek(schedule, turn);
    kd_clock clock;
    kd_clock_start(&clock, &schedule->model->ring, schedule->weight);
    clock.start.particles = schedule->particles;
    clock.start.first_id = schedule->first_id;
    while (clock.start.turn < turn)
        kd_clock_advance(&clock, &schedule->model->ring);
    return clock;
}

bool kd_schedule_stands_still(kd_schedule *schedule, int64_t turn)
{
    const kd_model *model = schedule->model;
    return kd_model_has_long_rows(model) && kd_ring_is_flat(&model->ring) &&
           kd_steady_prepare(&schedule->steady, model, kd_schedule_seek(schedule, turn)) &&
           schedule->steady.restless->len == 0;
}

void kd_schedule_fill(kd_schedule *schedule, const kd_window *window)
{
    kd_schedule_seek(schedule, window->first_turn);
    copy_mark(schedule, &schedule->first_row, &schedule->now);
    for (int64_t i = 0; i < window->turns; i++) {
        if (i == window->turns - 1)
            copy_mark(schedule, &schedule->last_row, &schedule->now);
        window->clocks[i] = schedule->now.clock;
        evaluate_turn(schedule, window->rows + (size_t)i * window->row_size,
                      window->stamps ? &window->stamps[window->row_size ? i : 0] : &(uint64_t){0});
    }
}

void kd_schedule_restore(kd_schedule *schedule, const kd_mark *mark)
{
    copy_mark(schedule, &schedule->now, mark);
    kd_schedule_start_from_now(schedule);
}

void kd_schedule_pause(kd_schedule *schedule, kd_position position)
{
    kd_schedule_seek(schedule, position.turn);
    kd_schedule_start_from_now(schedule);
    if (position.element > 0) {
        evaluate_turn(schedule, schedule->scratch_row, &schedule->scratch_stamp);
        memcpy(schedule->held_state, schedule->now.state, schedule->model->state_size);
        copy_mark(schedule, &schedule->now, &schedule->first_row);
    }
    schedule->held = position;
}

void kd_schedule_resume(kd_schedule *schedule, const kd_model *model, double weight,
                        int64_t particles)
{
    if (model != schedule->model) {
        schedule->scratch_row = g_realloc(schedule->scratch_row, model->row_size + 1);
        schedule->steady.valid = false;
    }
    schedule->model = model;
    g_clear_error(&schedule->fault);
    schedule->now.clock.start.particles = schedule->particles = particles;
    schedule->now.clock.start.first_id = schedule->first_id;
    schedule->now.clock.start.weight = schedule->weight = weight;
    if (schedule->held.turn == 0 && schedule->held.element == 0) {
        rewind_to_start(schedule);
        return;
    }
    /* Once an element has stepped the reference, the turn keeps the energy that it was heading for.
     */
    if (schedule->held.element <= model->first_step)
        kd_clock_aim(&schedule->now.clock, &model->ring);
    kd_schedule_start_from_now(schedule);
}
