/* The turn loop. The host fills a window of turns while the device works through the one before,
 * and they meet only between windows, to hand over records, faults and progress. */
#include "tracker.h"

#include <math.h>

/* The first window is short, so that the device starts early; later ones are long, but not so
 * long that progress and cancelling lag. */
enum { FIRST_WINDOW_TURNS = 256 };
static const double window_seconds = 0.25;
static const double tolerated_outside = 0.01; /* of the beam */

typedef struct {
    kd_cursor from, to;
    kd_position end; /* `to`, as the caller counts */
    kd_window *window;
} stretch;

static kd_cursor cursor_at(const kd_model *model, kd_position position)
{
    const int stage = model->elements[position.element].first_stage;
    return stage < model->stage_count ? (kd_cursor){position.turn, stage}
                                      : (kd_cursor){position.turn + 1, 0};
}

static stretch plan_stretch(kd_tracker *tracker, kd_cursor from, kd_position goal, int64_t turns,
                            kd_window *window)
{
    const kd_cursor last = cursor_at(tracker->model, goal), limit = {from.turn + turns, 0};
    const bool cut_short = kd_cursor_before(limit, last);
    const stretch next = {from, cut_short ? limit : last,
                          cut_short ? (kd_position){limit.turn, 0} : goal, window};
    window->first_turn = from.turn;
    window->turns = next.to.turn - from.turn + (next.to.stage > 0);
    kd_schedule_fill(&tracker->schedule, window);
    return next;
}

/* An element may read a profile that has not been taken yet: it gets the initial beam's. */
static bool fill_borrowed_deposits(kd_tracker *tracker, int64_t turn, GError **error)
{
    const GPtrArray *deposits = tracker->model->deposits;
    kd_pass pass = {.steps = tracker->steps};
    for (guint i = 0; i < deposits->len; i++) {
        const kd_stage *deposit = deposits->pdata[i];
        if (deposit->output->borrowed)
            pass.steps[pass.step_count++] = (kd_step){deposit, turn};
    }
    return pass.step_count == 0 || tracker->backend->class->run(tracker->backend, &pass, error);
}

static bool launch(kd_tracker *tracker, const stretch *work, GError **error)
{
    kd_backend *backend = tracker->backend;
    const kd_plan *plan = backend->plan;
    if (!backend->class->begin(backend, work->window, error) ||
        (!tracker->started && !fill_borrowed_deposits(tracker, work->from.turn, error)))
        return false;
    tracker->started = true;
    kd_pass pass = {.steps = tracker->steps};
    const int lap_start = plan->segments[0].first;
    for (kd_cursor at = work->from; kd_cursor_before(at, work->to);) {
        const int64_t laps = work->to.turn - at.turn - (work->to.stage < lap_start);
        if (backend->runs_laps && at.stage == lap_start && laps > 1) {
            if (!backend->class->run_laps(backend, at.turn, laps, error))
                return false;
            at.turn += laps;
            continue;
        }
        kd_plan_next_pass(plan, &at, work->to, &pass);
        if (!backend->class->run(backend, &pass, error))
            return false;
    }
    return true;
}

static bool check_deposits(kd_tracker *tracker, int64_t turn, GError **error)
{
    kd_model *model = tracker->model;
    for (guint i = 0; i < model->deposits->len; i++) {
        const kd_stage *deposit = model->deposits->pdata[i];
        const uint64_t *status = kd_deposit_status(tracker->status, deposit);
        if (status[KD_OUT_OF_RANGE] > 0)
            return kd_fail(error, KD_ERROR_RUN,
                           "%s: by turn %" G_GINT64_FORMAT ", element \"%s\" met particles whose "
                           "coordinates are huge or not numbers; check the parameters before it",
                           model->reader.root.key, turn, deposit->element->name);
        const double share =
            (double)status[KD_MOST_OUTSIDE] / (double)tracker->backend->memory.count;
        if (deposit->outside && share > tolerated_outside && !tracker->warned_outside[i]) {
            tracker->warned_outside[i] = true;
            kd_warn_at(&model->warnings, deposit->element->instance.place,
                       "by turn %" G_GINT64_FORMAT ", %.3g%% of the particles were %s", turn,
                       100 * share, deposit->outside);
        }
    }
    return true;
}

/* A callback that asks to stop still gets the rest of the window, whose turns are tracked. */
static bool deliver_records(kd_tracker *tracker, const stretch *work, const kd_stage *record,
                            bool *go_on, GError **error)
{
    kd_backend *backend = tracker->backend;
    const kd_element *element = record->element;
    const int index =
        element->first_stage + (int)(record - (const kd_stage *)(void *)element->stages->data);
    const int64_t first = kd_next_due(record, work->from.turn + (index < work->from.stage));
    const int64_t end = kd_next_due(record, work->to.turn + (index < work->to.stage));
    const size_t size = kd_store_size(record->input);
    const int64_t skipped = first - kd_next_due(record, work->from.turn);
    if (first >= end)
        return true;
    if (!backend->class->read(backend, tracker->records,
                              backend->memory.records[record->serial] + (size_t)skipped * size,
                              (size_t)(end - first) * size, error))
        return false;
    size_t fields = 0;
    while (record->fields[fields].name)
        fields++;
    g_autofree double *values = g_new0(double, fields + 1);
    for (int64_t due = first; due < end; due++) {
        const int64_t turn = due * record->every;
        record->convert(element->instance.self, tracker->records + (size_t)(due - first) * size,
                        values);
        *go_on &= tracker->on_record(tracker->record_user, (size_t)record->serial, turn,
                                     work->window->times[turn - work->window->first_turn], values);
    }
    return true;
}

static bool collect(kd_tracker *tracker, const stretch *work, bool *go_on, GError **error)
{
    kd_backend *backend = tracker->backend;
    const kd_model *model = tracker->model;
    if (!backend->class->read(backend, tracker->status, backend->memory.status,
                              kd_status_size(model), error) ||
        !check_deposits(tracker, work->end.turn, error))
        return false;
    tracker->position = work->end;
    for (guint i = 0; tracker->on_record && i < model->monitors->len; i++)
        if (!deliver_records(tracker, work, model->monitors->pdata[i], go_on, error))
            return false;
    if (tracker->on_progress)
        *go_on &= tracker->on_progress(tracker->progress_user, work->end.turn);
    return true;
}

static bool track(kd_tracker *tracker, kd_cursor from, kd_position goal, bool *go_on,
                  GError **error)
{
    const kd_backend *backend = tracker->backend;
    const double steps_a_turn = (double)backend->memory.count * tracker->model->stage_count;
    const int64_t longest =
        (int64_t)fmax(1, fmin((double)backend->memory.window_turns,
                              window_seconds * backend->steps_a_second / steps_a_turn));
    int64_t turns = MIN(FIRST_WINDOW_TURNS, longest);
    stretch now = plan_stretch(tracker, from, goal, turns, &tracker->windows[0]);
    for (;;) {
        if (!launch(tracker, &now, error))
            return false;
        const bool last = !kd_cursor_before(now.to, cursor_at(tracker->model, goal));
        turns = MIN(4 * turns, longest);
        kd_window *other = &tracker->windows[now.window == tracker->windows];
        const stretch next = last ? now : plan_stretch(tracker, now.to, goal, turns, other);
        if (!collect(tracker, &now, go_on, error))
            return false;
        if (last || !*go_on)
            return true;
        now = next;
    }
}

static bool check_position(const kd_model *model, kd_position *position, GError **error)
{
    if (position->turn < 0 || position->turn > (int64_t)1e12 || position->element < 0 ||
        position->element > model->element_count)
        return kd_fail(error, KD_ERROR_INPUT,
                       "no place turn %" G_GINT64_FORMAT ", element %" G_GINT64_FORMAT
                       "; turns run from 0 to 1e12, and elements from 0 to %d",
                       position->turn, position->element, model->element_count);
    if (position->element == model->element_count)
        *position = (kd_position){position->turn + 1, 0};
    return true;
}

bool kd_tracker_track_range(kd_tracker *tracker, kd_position from, kd_position to,
                            kd_error **failure)
{
    GError **error = kd_gerror(failure);
    const kd_model *model = tracker->model;
    if (!kd_tracker_require_beam(tracker, error) || !check_position(model, &from, error) ||
        !check_position(model, &to, error))
        return false;
    if (to.turn < from.turn || (to.turn == from.turn && to.element < from.element))
        return kd_fail(error, KD_ERROR_INPUT, "the range to track ends before it starts");
    if (tracker->failed)
        return kd_fail(error, KD_ERROR_RUN,
                       "an earlier failure left the beam half tracked; make a new one");
    if (!tracker->started && !kd_tracker_check_resolution(tracker, error))
        return false;
    if (model->stage_count == 0 ||
        !kd_cursor_before(cursor_at(model, from), cursor_at(model, to))) {
        tracker->position = to;
        return true;
    }
    bool go_on = true;
    tracker->failed = !track(tracker, cursor_at(model, from), to, &go_on, error);
    return !tracker->failed &&
           (go_on || kd_fail(error, KD_ERROR_CANCELLED, "stopped after turn %" G_GINT64_FORMAT,
                             tracker->position.turn));
}

bool kd_tracker_track(kd_tracker *tracker, int64_t turns, kd_error **error)
{
    const kd_position from = tracker->position;
    if (turns < 0 || turns > (int64_t)1e12)
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "cannot track %" G_GINT64_FORMAT " turns; give 0 to 1e12", turns);
    return kd_tracker_track_range(tracker, from, (kd_position){from.turn + turns, from.element},
                                  error);
}
