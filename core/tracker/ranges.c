/* The calls that track: they check the range, and hand it to the turn loop. */
#include "tracker.h"

/* Calls that may go by on a caller's stream before one waits to look for faults. */
enum { MOST_UNCHECKED = 1024 };

bool kd_check_position(const kd_model *model, kd_position *position, GError **error)
{
    if (position->turn < 0 || position->turn > (int64_t)KD_MAX_TURNS || position->element < 0 ||
        position->element > model->element_count)
        return kd_fail(error, KD_ERROR_INPUT,
                       "no place turn %" G_GINT64_FORMAT ", element %" G_GINT64_FORMAT
                       "; turns run from 0 to %g, and elements from 0 to %d",
                       position->turn, position->element, KD_MAX_TURNS, model->element_count);
    if (position->element == model->element_count)
        *position = (kd_position){position->turn + 1, 0};
    return true;
}

bool kd_tracker_check_range(const kd_tracker *tracker, kd_position *from, kd_position *to,
                            GError **error)
{
    if (!kd_check_position(tracker->model, from, error) ||
        !kd_check_position(tracker->model, to, error))
        return false;
    for (int i = 0; i < 2; i++) {
        const kd_element *element = &tracker->model->elements[(i ? to : from)->element];
        if (element->merged_into)
            return kd_fail(
                error, KD_ERROR_INPUT,
                "cannot start or stop before \"%s\", since \"%s\" was merged across "
                "that place; give the element \"stop\": true, or set ring.simplify to false",
                element->name, element->merged_into->name);
    }
    if (kd_position_before(*to, *from))
        return kd_fail(error, KD_ERROR_INPUT,
                       "the range to track ends (turn %" G_GINT64_FORMAT
                       ", element %" G_GINT64_FORMAT ") before it starts (turn %" G_GINT64_FORMAT
                       ", element %" G_GINT64_FORMAT ")",
                       to->turn, to->element, from->turn, from->element);
    return !tracker->failed ||
           kd_fail(error, KD_ERROR_RUN,
                   "an earlier failure left the beam half tracked; make a new beam or tracker");
}

/* Losses that the caller has no state for must come to light in the call that met them. */
static bool run_bound(kd_tracker *tracker, kd_position from, kd_position to, GError **error)
{
    if (!kd_tracker_is_unmarked(tracker))
        return kd_tracker_run(tracker, from, to,
                              tracker->arrays.on_gpu && tracker->unchecked < MOST_UNCHECKED, error);
    if (tracker->unchecked > 0 && !kd_tracker_settle(tracker, error))
        return false;
    const uint64_t before = tracker->status[KD_STATUS_LOST];
    const bool done = kd_tracker_run(tracker, from, to, false, error);
    const uint64_t losses = tracker->status[KD_STATUS_LOST] - before;
    if (losses == 0 || tracker->failed)
        return done;
    g_clear_error(error);
    return kd_tracker_revive(tracker, error) && kd_tracker_fail_unmarked(tracker, losses, error);
}

static bool run_on_stream(kd_tracker *tracker, kd_position from, kd_position to, GError **error)
{
    kd_backend *backend = tracker->backend;
    if (!tracker->arrays.on_gpu)
        return run_bound(tracker, from, to, error);
    if (!backend->class->borrow_stream(backend, tracker->arrays.stream, error))
        return false;
    const bool done = run_bound(tracker, from, to, error);
    return backend->class->return_stream(backend, error) && done;
}

bool kd_tracker_track_range(kd_tracker *tracker, kd_position from, kd_position to,
                            kd_error **failure)
{
    KD_ENTER(failure, false, tracker);
    GError **error = kd_gerror(failure);
    return kd_tracker_require_beam(tracker, error) &&
           kd_tracker_check_range(tracker, &from, &to, error) &&
           run_on_stream(tracker, from, to, error);
}

bool kd_tracker_track_back(kd_tracker *tracker, kd_position from, kd_position to,
                           kd_error **failure)
{
    KD_ENTER(failure, false, tracker);
    GError **error = kd_gerror(failure);
    const kd_model *model = tracker->model;
    if (!kd_tracker_require_beam(tracker, error) || !kd_check_position(model, &from, error) ||
        !kd_check_position(model, &to, error))
        return false;
    if (kd_position_before(from, to))
        return kd_fail(error, KD_ERROR_INPUT,
                       "cannot track back to a later place (turn %" G_GINT64_FORMAT
                       ", element %" G_GINT64_FORMAT "); give an earlier one",
                       to.turn, to.element);
    return kd_tracker_check_range(tracker, &to, &from, error) &&
           kd_tracker_check_undoing(tracker, kd_cursor_at(model, from), kd_cursor_at(model, to),
                                    error) &&
           run_on_stream(tracker, from, to, error);
}

bool kd_tracker_track(kd_tracker *tracker, int64_t turns, kd_error **error)
{
    KD_ENTER(error, false, tracker);
    const kd_position from = tracker->position;
    if (turns < 0 || turns > (int64_t)KD_MAX_TURNS)
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "cannot track %" G_GINT64_FORMAT " turns; give 0 to %g", turns,
                       KD_MAX_TURNS);
    return kd_tracker_track_range(tracker, from, (kd_position){from.turn + turns, from.element},
                                  error);
}
