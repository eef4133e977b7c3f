/* The turn loop. The host fills a window of turns while the device works through the one before,
 * and they meet only between windows, to hand over records, faults and progress. */
#include "tracker.h"

#include "core/support/host.h"

#include <math.h>
#include <string.h>

static const double tolerated_outside = 0.01; /* of the beam */

typedef struct {
    kd_cursor from, to;
    kd_position end; /* `to`, as the caller counts */
    kd_window *window;
} stretch;

/* Short calls share a window, which grows for as long as nothing changes. */
static kd_window *window_for(kd_tracker *tracker, int64_t first, int64_t turns, bool still)
{
    kd_window *window = tracker->filled;
    if (kd_window_holds(window, first) && kd_window_holds(window, first + turns - 1))
        return window;
    window = tracker->filled = &tracker->windows[tracker->current == tracker->windows];
    window->first_turn = first;
    window->row_size = still ? 0 : tracker->model->row_size;
    window->turns = MAX(turns, tracker->lookahead);
    tracker->lookahead =
        MIN(2 * window->turns, MIN(KD_FIRST_TURNS, tracker->backend->memory.window_rows));
    tracker->schedule.recorded_turns = tracker->recorded_turns;
    kd_schedule_fill(&tracker->schedule, window);
    return window;
}

static stretch plan_stretch(kd_tracker *tracker, kd_cursor from, kd_position goal)
{
    const kd_window *filled = tracker->filled;
    const bool still = kd_window_holds(filled, from.turn)
                           ? filled->row_size < tracker->model->row_size
                           : kd_schedule_stands_still(&tracker->schedule, from.turn);
    const int64_t paced = kd_pace_next(&tracker->pace, tracker->backend),
                  turns = still ? paced : MIN(paced, tracker->backend->memory.window_rows);
    const kd_cursor last = kd_cursor_at(tracker->model, goal);
    const int64_t extra = kd_tracker_extra_turn(tracker);
    kd_cursor limit = {MIN(from.turn + turns, kd_next_injection(&tracker->model->beam, from.turn)),
                       0};
    /* A turn with extra records opens a stretch, so that they follow all earlier ones. */
    if (from.turn < extra)
        limit.turn = MIN(limit.turn, extra);
    /* Refills make short stretches, which use up a window before the next is filled. */
    if (tracker->model->refilling->len > 0 && kd_window_holds(filled, from.turn))
        limit.turn = MIN(limit.turn, filled->first_turn + filled->turns);
    const int64_t end = MIN(limit.turn, last.turn + (last.stage > 0));
    kd_window *window = window_for(tracker, from.turn, end - from.turn, still);
    limit.turn = kd_tracker_last_alike(tracker, window, from.turn, end - 1) + 1;
    return kd_cursor_before(limit, last) ? (stretch){from, limit, {limit.turn, 0}, window}
                                         : (stretch){from, last, goal, window};
}

/* How often a stage has been due before that place. */
static int64_t firings_before(const kd_stage *stage, kd_cursor at)
{
    return kd_next_due(stage, at.turn + (stage->index < at.stage));
}

/* Whether a stage from `first` on meets the deposit's buffer before the deposit comes round. */
static bool is_read_first(const kd_model *model, const kd_stage *deposit, int first)
{
    for (int i = first; model->stages[i] != deposit; i = (i + 1) % model->stage_count) {
        const kd_stage *stage = model->stages[i];
        for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++)
            if (stage->element != deposit->element &&
                (stage->input == deposit->lent || stage->element->bound[k] == deposit->lent))
                return true;
    }
    return deposit->every > 1;
}

/* Whether a stage must run before the range from there, because what it makes would be missing. */
static bool is_missed(const kd_tracker *tracker, const kd_stage *stage, kd_cursor from)
{
    if (stage->lent)
        return !tracker->started ||
               (firings_before(stage, tracker->reached) < firings_before(stage, from) &&
                is_read_first(tracker->model, stage, from.stage));
    return !tracker->started && stage->every > 1 &&
           (stage->kind == KD_STAGE_SOLVE || stage->kind == KD_STAGE_CONVOLUTION) &&
           (from.turn % stage->every != 0 || stage->index < from.stage);
}

/* An element may read a profile that has not been taken yet, or that the caller has skipped: it
 * gets that of the beam as it is now. Nor does a run wait for what is refreshed now and then. */
static bool catch_up(kd_tracker *tracker, kd_cursor from, GError **error)
{
    const kd_model *model = tracker->model;
    kd_pass pass = {.turn = from.turn, .steps = tracker->steps};
    for (guint i = 0; i < model->deposits->len; i++) {
        const kd_stage *deposit = model->deposits->pdata[i];
        if (!is_missed(tracker, deposit, from))
            continue;
        pass.steps[pass.step_count++] = (kd_step){deposit, from.turn};
        if (deposit->lent != deposit->output && deposit->index + 1 < model->stage_count &&
            model->stages[deposit->index + 1]->element == deposit->element &&
            model->stages[deposit->index + 1]->kind == KD_STAGE_SOLVE)
            pass.steps[pass.step_count++] = (kd_step){model->stages[deposit->index + 1], from.turn};
    }
    if (pass.step_count > 0 && !tracker->backend->class->run(tracker->backend, &pass, error))
        return false;
    pass.step_count = 0;
    for (int i = 0; !tracker->started && i < model->stage_count; i++)
        if (!model->stages[i]->lent && is_missed(tracker, model->stages[i], from))
            pass.steps[pass.step_count++] = (kd_step){model->stages[i], from.turn};
    return pass.step_count == 0 || tracker->backend->class->run(tracker->backend, &pass, error);
}

/* Moves `at` on as far as it gets. */
static bool run_stages(kd_tracker *tracker, kd_cursor *at, kd_cursor to, GError **error)
{
    kd_backend *backend = tracker->backend;
    kd_pass pass = {.steps = tracker->steps};
    for (kd_cursor next = *at; kd_cursor_before(*at, to); *at = next) {
        bool done = false;
        if (backend->takes_stretches) {
            done = backend->class->run_stretch(backend, *at, next = to, tracker->steps, error);
        } else {
            kd_plan_next_pass(backend->plan, &next, to, &pass);
            done = backend->class->run(backend, &pass, error);
        }
        if (!done)
            return false;
    }
    return true;
}

static bool hand_over(const kd_tracker *tracker, const kd_window *window, const kd_stage *record,
                      int64_t turn, const char *contents, double *values)
{
    if (record->element->follows)
        kd_model_follow_programs(tracker->model, &window->clocks[turn - window->first_turn]);
    kd_convert_record(record, (char *)kd_window_row(window, turn), contents, values);
    return tracker->on_record(tracker->record_user, (size_t)record->serial, turn,
                              window->clocks[turn - window->first_turn].start.time, values);
}

/* Every rank measures, whether or not it has a callback. */
static bool take_extra_records(kd_tracker *tracker, const stretch *work, kd_cursor *at, bool *go_on,
                               GError **error)
{
    const int64_t turn = work->from.turn;
    g_autoptr(GArray) list = kd_list_extra_records(tracker->model, turn);
    for (guint i = 0; i < list->len; i++) {
        const kd_extra_record *extra = &g_array_index(list, kd_extra_record, i);
        const kd_cursor place = {turn, extra->start->index};
        if (kd_cursor_before(place, work->from) || !kd_cursor_before(place, work->to))
            continue;
        if (!run_stages(tracker, at, place, error) ||
            !kd_tracker_measure(tracker, extra, turn, error))
            return false;
        g_autofree double *values = g_try_new0(double, kd_record_length(extra->record) + 1);
        if (!values)
            return kd_check_room(INFINITY, extra->record->element->name, error);
        if (tracker->on_record)
            *go_on &=
                hand_over(tracker, work->window, extra->record, turn, tracker->records, values);
    }
    return true;
}

static bool launch(kd_tracker *tracker, const stretch *work, kd_cursor *at, bool *go_on,
                   GError **error)
{
    if (tracker->model->starved)
        return kd_check_room(INFINITY, tracker->model->reader.root.key, error);
    kd_backend *backend = tracker->backend;
    if (!kd_tracker_refill(tracker, work->window, work->from.turn, error) ||
        (work->window != tracker->current &&
         !backend->class->begin(backend, work->window, error)) ||
        !kd_tracker_inject(tracker, work->from.turn, error) ||
        !catch_up(tracker, work->from, error))
        return false;
    tracker->current = work->window;
    tracker->started = true;
    tracker->reached = work->to;
    tracker->unchecked++;
    return (work->from.turn != kd_tracker_extra_turn(tracker) ||
            take_extra_records(tracker, work, at, go_on, error)) &&
           run_stages(tracker, at, work->to, error);
}

/* A particle whose dt is not finite finds no cell either, but a wider window is no cure for it. */
static double share_outside(const kd_tracker *tracker, guint index)
{
    const kd_stage *deposit = tracker->model->deposits->pdata[index];
    const uint64_t cellless = kd_deposit_status(tracker->status, deposit)[KD_MOST_OUTSIDE];
    const uint64_t outside = cellless - MIN(cellless, tracker->timeless);
    return deposit->outside && !tracker->warned_outside[index]
               ? fmin(1, (double)outside / (double)MAX(tracker->total_count, 1))
               : 0;
}

bool kd_tracker_check_status(kd_tracker *tracker, GError **error)
{
    kd_model *model = tracker->model;
    const int64_t turn = tracker->position.turn;
    if (tracker->status[KD_STATUS_RUNAWAYS] > 0 && !tracker->warned_runaways) {
        tracker->warned_runaways = true;
        tracker->warned_not_finite |= !model->bounds.marks;
        kd_warn_at(
            &model->warnings, &model->reader.root,
            "by turn %" G_GINT64_FORMAT ", %" G_GUINT64_FORMAT
            " particles had run away, and are lost; the bounds are %g in x and y (m), px and "
            "py (ring.runaway_bound), %.2g s in dt and %.2g eV in dE",
            turn, tracker->status[KD_STATUS_RUNAWAYS], model->ring.runaway_bound,
            model->bounds.wide[0], model->bounds.wide[KD_COLUMN_OF_ENERGY]);
    }
    for (guint i = 0; i < model->deposits->len; i++) {
        const kd_stage *deposit = model->deposits->pdata[i];
        const uint64_t *status = kd_deposit_status(tracker->status, deposit);
        tracker->failed |= status[KD_OUT_OF_RANGE] > 0;
        if (status[KD_OUT_OF_RANGE] > 0)
            return kd_fail(
                error, KD_ERROR_RUN,
                "%s: by turn %" G_GINT64_FORMAT ", element \"%s\" met particles whose "
                "terms are too huge for its sums; remove such particles with an aperture or a "
                "cut, or scale the terms in its plugin",
                model->reader.root.key, turn, deposit->element->name);
        const uint64_t not_finite =
            MAX(status[KD_MOST_NOT_FINITE],
                deposit->outside ? MIN(status[KD_MOST_OUTSIDE], tracker->timeless) : 0);
        if (not_finite > 0 && !tracker->warned_not_finite) {
            tracker->warned_not_finite = true;
            kd_warn_at(&model->warnings, deposit->element->instance.place,
                       "by turn %" G_GINT64_FORMAT ", it met %" G_GUINT64_FORMAT
                       " particles that are NaN or infinite, and left them out; check the "
                       "parameters and formulas before it",
                       turn, not_finite);
        }
        const double share = share_outside(tracker, i);
        if (share > tolerated_outside) {
            tracker->warned_outside[i] = true;
            kd_warn_at(&model->warnings, deposit->element->instance.place,
                       "by turn %" G_GINT64_FORMAT ", %.3g%% of the particles were %s", turn,
                       100 * share, deposit->outside);
        }
    }
    return true;
}

static bool read_status(kd_tracker *tracker, GError **error)
{
    kd_backend *backend = tracker->backend;
    tracker->unchecked = 0;
    return backend->class->read(backend, tracker->status, backend->memory.status,
                                kd_status_size(tracker->model), error);
}

bool kd_tracker_settle(kd_tracker *tracker, GError **error)
{
    return read_status(tracker, error) && kd_tracker_check_status(tracker, error) &&
           kd_tracker_inspect(tracker, error);
}

/* For a call that tracks, since no other may look at the caller's arrays. */
static bool settle_with_beam(kd_tracker *tracker, GError **error)
{
    if (!read_status(tracker, error))
        return false;
    bool strays = false;
    for (guint i = 0; i < tracker->model->deposits->len; i++)
        strays |= share_outside(tracker, i) > tolerated_outside;
    return (!strays || kd_tracker_count_timeless(tracker, error)) &&
           kd_tracker_check_status(tracker, error) && kd_tracker_inspect(tracker, error);
}

bool kd_tracker_wait(kd_tracker *tracker, kd_error **error)
{
    KD_ENTER(error, false, tracker);
    return kd_tracker_require_beam(tracker, kd_gerror(error)) &&
           kd_tracker_settle(tracker, kd_gerror(error));
}

void kd_convert_record(const kd_stage *record, char *row, const void *contents, double *values)
{
    char *constants = row + record->binding.constants;
    kd_element_point_at_tables(record->element, constants, true);
    record->convert(record->element->instance.self, constants, contents, values);
    kd_element_point_at_tables(record->element, constants, false);
}

/* A callback that asks to stop still gets the rest of the window, whose turns are tracked. */
static bool deliver_records(kd_tracker *tracker, const stretch *work, const kd_stage *record,
                            bool *go_on, GError **error)
{
    kd_backend *backend = tracker->backend;
    const int64_t first = firings_before(record, work->from),
                  end = firings_before(record, work->to);
    const size_t size = kd_store_size(record->input);
    const int64_t skipped = first - kd_next_due(record, work->window->first_turn);
    if (first >= end)
        return true;
    if (!backend->class->read(backend, tracker->records,
                              backend->memory.records[record->serial] + (size_t)skipped * size,
                              (size_t)(end - first) * size, error))
        return false;
    g_autofree double *values = g_try_new0(double, kd_record_length(record) + 1);
    if (!values)
        return kd_check_room(INFINITY, record->element->name, error);
    for (int64_t due = first; due < end; due++)
        *go_on &= hand_over(tracker, work->window, record, due * record->every,
                            tracker->records + (size_t)(due - first) * size, values);
    return true;
}

/* After a failure, hands over the records from before it, if the device still gives them up. */
static bool salvage(kd_tracker *tracker, stretch work, kd_cursor reached)
{
    const GPtrArray *monitors = tracker->model->monitors;
    bool read = true, go_on = true;
    work.to = (kd_cursor){reached.turn, 0};
    for (guint i = 0; read && tracker->on_record && i < monitors->len; i++)
        read = deliver_records(tracker, &work, monitors->pdata[i], &go_on, NULL);
    tracker->position = (kd_position){read ? reached.turn : work.from.turn, 0};
    return false;
}

static bool collect(kd_tracker *tracker, const stretch *work, bool waits, bool *go_on,
                    GError **error)
{
    const GPtrArray *monitors = tracker->model->monitors;
    for (guint i = 0; i < monitors->len; i++) {
        const kd_stage *record = monitors->pdata[i];
        const int64_t end = firings_before(record, work->to);
        if (firings_before(record, work->from) == end)
            continue;
        waits |= tracker->on_record != NULL;
        memcpy(tracker->recorded_row + record->binding.constants,
               kd_window_row(work->window, (end - 1) * record->every) + record->binding.constants,
               record->element->constants_size);
    }
    tracker->position = work->end;
    if (waits && !settle_with_beam(tracker, error))
        return salvage(tracker, *work, work->to);
    for (guint i = 0; tracker->on_record && i < monitors->len; i++)
        if (!deliver_records(tracker, work, monitors->pdata[i], go_on, error))
            return false;
    /* The time of the progress callback is left out, since shorter stretches would only add to it.
     */
    kd_pace_stop(&tracker->pace, waits ? work->to.turn - work->from.turn : 0);
    if (tracker->on_progress)
        *go_on &= tracker->on_progress(tracker->progress_user, work->end.turn);
    return kd_pace_meet(&tracker->pace, tracker->team, go_on, error);
}

/* A formula that fails stops the run before its turn, and leaves the beam whole. */
static bool meets_fault(const kd_tracker *tracker, int64_t turn, bool *go_on, GError **error)
{
    const kd_schedule *schedule = &tracker->schedule;
    if (!schedule->fault || turn < schedule->fault_turn)
        return false;
    *go_on = kd_fail(error, KD_ERROR_RUN, "%s", schedule->fault->message);
    return true;
}

static bool track(kd_tracker *tracker, kd_cursor from, kd_position goal, bool detached, bool *go_on,
                  GError **error)
{
    stretch now = plan_stretch(tracker, from, goal);
    for (;;) {
        kd_cursor reached = now.from;
        if (meets_fault(tracker, now.from.turn, go_on, error))
            return true;
        if (!launch(tracker, &now, &reached, go_on, error))
            return salvage(tracker, now, reached);
        const bool last = !kd_cursor_before(now.to, kd_cursor_at(tracker->model, goal));
        const stretch next = last ? now : plan_stretch(tracker, now.to, goal);
        if (!collect(tracker, &now, !last || !detached, go_on, error))
            return false;
        if (last || !*go_on)
            return true;
        now = next;
    }
}

/* The schedule only runs forwards, and reaches an earlier turn by replaying the run. So a window
 * for going back is as long as can be. */
static kd_window *window_ending_in(kd_tracker *tracker, int64_t turn)
{
    const int64_t first = MAX(0, turn + 1 - tracker->backend->memory.window_rows);
    return kd_window_holds(tracker->filled, turn)
               ? tracker->filled
               : window_for(tracker, first, turn + 1 - first, false);
}

static bool track_back(kd_tracker *tracker, kd_cursor from, kd_position goal, bool detached,
                       bool *go_on, GError **error)
{
    kd_backend *backend = tracker->backend;
    const kd_cursor end = kd_cursor_at(tracker->model, goal);
    while (*go_on && kd_cursor_before(end, from)) {
        const int64_t latest = from.turn - (from.stage == 0);
        kd_window *window = window_ending_in(tracker, latest);
        if (meets_fault(tracker, latest, go_on, error))
            break;
        const kd_cursor limit = {
            kd_tracker_last_alike(tracker, window, latest,
                                  MAX(window->first_turn, latest + 1 - tracker->pace.longest)),
            0};
        const bool last = !kd_cursor_before(end, limit);
        if (!kd_tracker_refill(tracker, window, latest, error) ||
            (window != tracker->current && !backend->class->begin(backend, window, error)) ||
            !kd_undo_stretch(backend, from, last ? end : limit, error))
            return false;
        from = last ? end : limit;
        tracker->current = window;
        tracker->started = false; /* so that profiles are taken again on the way forwards */
        tracker->position = last ? goal : (kd_position){limit.turn, 0};
        tracker->unchecked++;
        if ((!last || !detached) && !kd_tracker_settle(tracker, error))
            return false;
        if (tracker->on_progress)
            *go_on &= tracker->on_progress(tracker->progress_user, tracker->position.turn);
        if (!kd_team_agree(tracker->team, go_on, error))
            return false;
    }
    return true;
}

/* Converts with the reference where the tracker stands. What was lost since `from` is included. */
static bool convert(kd_tracker *tracker, kd_position from, bool inward, GError **error)
{
    if (tracker->arrays.coordinates == KD_DT_DE)
        return true;
    const kd_position to = tracker->position;
    const kd_reference *reference = kd_tracker_get_reference(tracker);
    const kd_conversion conversion = {.speed = reference->beta * KD_SPEED_OF_LIGHT,
                                      .momentum = reference->momentum,
                                      .energy = reference->energy,
                                      .mass = reference->mass,
                                      .lost_after = kd_lost_state(to.turn, (uint32_t)to.element),
                                      .lost_up_to =
                                          kd_lost_state(from.turn, (uint32_t)from.element),
                                      .elements = tracker->model->element_count,
                                      .inward = inward};
    if (!tracker->backend->site.streamed)
        return tracker->backend->class->convert(tracker->backend, &conversion, error);
    tracker->devices->convert_on_host(tracker, &conversion);
    return true;
}

bool kd_tracker_run(kd_tracker *tracker, kd_position from, kd_position to, bool detached,
                    GError **error)
{
    const kd_model *model = tracker->model;
    if (!kd_pace_start(&tracker->pace, tracker->backend, error) ||
        !kd_tracker_check_growth(tracker, from, error) ||
        !kd_tracker_check_first_period(tracker, from, error))
        return false;
    tracker->total_count = tracker->pace.particles;
    if (kd_position_before(from, tracker->position)) {
        if (!kd_tracker_reset_buffers(tracker, tracker->backend, error))
            return false;
        tracker->started = false;
        tracker->injected = 0; /* it may be another beam, whose bunches still wait */
    }
    tracker->position = from;
    if (!kd_tracker_weigh_beam(tracker, error) || !convert(tracker, from, true, error))
        return false;
    const bool resolved =
        tracker->resolution_checked || kd_tracker_check_resolution(tracker, error);
    tracker->resolution_checked = resolved && tracker->total_count > 0;
    bool go_on = true;
    const kd_cursor start = kd_cursor_at(model, from), end = kd_cursor_at(model, to);
    if (resolved && model->stage_count > 0 && kd_cursor_before(start, end))
        tracker->failed = !track(tracker, start, to, detached, &go_on, error);
    else if (resolved && model->stage_count > 0 && kd_cursor_before(end, start))
        tracker->failed = !track_back(tracker, start, to, detached, &go_on, error);
    else if (resolved)
        tracker->position = to;
    return !tracker->failed && convert(tracker, from, false, error) && resolved &&
           (go_on || kd_fail(error, KD_ERROR_CANCELLED, "stopped after turn %" G_GINT64_FORMAT,
                             tracker->position.turn));
}
