/* Where the tracker stands, and the reference there. */
#include "tracker.h"

#include <math.h>

bool kd_tracker_check_weight(const kd_tracker *tracker, GError **error)
{
    const kd_model *model = tracker->model;
    if (!isnan(model->beam.intensity) || !isnan(tracker->weight))
        return true;
    g_autoptr(kd_plan) plan = kd_plan_new(model, false);
    return !plan->first_waiter ||
           kd_fail_at(error, KD_AT_KEY(KD_AT_KEY(&model->reader.root, "beam"), "intensity"),
                      "missing; \"%s\" is collective, so give the number of real particles",
                      plan->first_waiter->name);
}

bool kd_tracker_is_collective(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, false, tracker);
    return kd_model_find_collective(tracker->model) != NULL;
}

void kd_tracker_forget_windows(kd_tracker *tracker)
{
    tracker->filled->turns = tracker->lookahead = 0;
    tracker->current = NULL;
}

kd_position kd_tracker_get_position(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, (kd_position){0}, tracker);
    return tracker->position;
}

static const kd_reference *reference_at(kd_tracker *tracker, kd_position position)
{
    const int64_t turn = position.turn;
    const kd_window *window = tracker->filled;
    const kd_clock clock = kd_window_holds(window, turn)
                               ? window->clocks[turn - window->first_turn]
                               : kd_schedule_peek(&tracker->schedule, turn);
    tracker->reference = clock.start;
    for (int64_t i = 0; i < position.element; i++) {
        const kd_element *element = &tracker->model->elements[i];
        kd_clock_step(&clock, &tracker->reference, element->step_length, element->last_step);
    }
    return &tracker->reference;
}

const kd_reference *kd_tracker_get_reference(kd_tracker *tracker)
{
    KD_REQUIRE(NULL, NULL, tracker);
    return reference_at(tracker, tracker->position);
}

const kd_reference *kd_tracker_get_reference_at(kd_tracker *tracker, kd_position position,
                                                kd_error **error)
{
    KD_ENTER(error, NULL, tracker);
    return kd_check_position(tracker->model, &position, kd_gerror(error))
               ? reference_at(tracker, position)
               : NULL;
}
