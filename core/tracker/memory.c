/* What a tracker keeps beside the particles, on the host and on the tracking device. */
#include "tracker.h"

#include "core/support/host.h"

#include <math.h>

enum { MAX_WINDOW_TURNS = 8192, WINDOW_BYTES = 16 << 20 };

void kd_tracker_free_host_side(kd_tracker *tracker)
{
    kd_tracker_forget_windows(tracker);
    for (size_t i = 0; i < G_N_ELEMENTS(tracker->windows); i++) {
        g_clear_pointer(&tracker->windows[i].rows, kd_host_free);
        g_clear_pointer(&tracker->windows[i].clocks, g_free);
        g_clear_pointer(&tracker->windows[i].stamps, g_free);
    }
    g_clear_pointer(&tracker->steps, g_free);
    g_clear_pointer(&tracker->status, g_free);
    g_clear_pointer(&tracker->records, kd_host_free);
    g_clear_pointer(&tracker->recorded_row, g_free);
    g_clear_pointer(&tracker->warned_outside, g_free);
}

void kd_tracker_drop_beam(kd_tracker *tracker)
{
    g_clear_pointer(&tracker->backend, kd_backend_free);
    g_clear_pointer(&tracker->parked, kd_backend_free);
    g_clear_pointer(&tracker->first_backend, kd_backend_free);
    kd_tracker_free_host_side(tracker);
    tracker->model->starved = false;
    tracker->started = tracker->failed = tracker->bound = false;
    tracker->resolution_checked = tracker->warned_not_finite = tracker->warned_runaways = false;
    tracker->weighed_count = tracker->injected = tracker->schedule.first_id = 0;
    tracker->count_given = tracker->is_batch = false;
    tracker->timeless = 0;
    tracker->unchecked = 0;
    tracker->woken = tracker->next_inspection = 0;
    tracker->pace = (kd_pace){0};
    tracker->submitted = tracker->collected = 0;
    tracker->arrays = (kd_arrays){0};
    tracker->position = tracker->run_start = (kd_position){0};
}

bool kd_tracker_require_beam(const kd_tracker *tracker, GError **error)
{
    if (tracker->submitted > tracker->collected)
        return kd_fail(error, KD_ERROR_INPUT, "a batch is still in flight; collect it first");
    return tracker->backend ||
           kd_fail(error, KD_ERROR_INPUT, "the tracker has no beam; make or bind one first");
}

static int64_t longest_window(const kd_model *model, bool streamed, bool shares_row)
{
    double bytes_a_turn =
        (shares_row && kd_model_has_long_rows(model) ? 0 : (double)model->row_size) + 1;
    for (guint i = 0; i < model->monitors->len; i++) {
        const kd_stage *record = model->monitors->pdata[i];
        bytes_a_turn += (double)kd_store_size(record->input) / (double)record->every;
    }
    /* Each turn's deposits wait there until all pieces of the beam have passed. */
    if (streamed)
        bytes_a_turn += (double)model->accumulator_words * sizeof(uint64_t);
    return (int64_t)fmax(1, fmin(MAX_WINDOW_TURNS, WINDOW_BYTES / bytes_a_turn));
}

static size_t record_bytes(const kd_stage *record, int64_t turns)
{
    return (size_t)kd_next_due(record, turns) * kd_store_size(record->input);
}

static bool allocate_host_side(kd_tracker *tracker, GError **error)
{
    const kd_model *model = tracker->model;
    const int64_t turns = longest_window(model, false, true),
                  rows = longest_window(model, false, false);
    size_t largest = 0;
    for (guint i = 0; i < model->monitors->len; i++)
        largest = MAX(largest, record_bytes(model->monitors->pdata[i], turns));
    tracker->steps = g_new(kd_step, model->stage_count + 1);
    tracker->status = g_malloc0(kd_status_size(model));
    tracker->recorded_row = g_malloc0(model->row_size + 1);
    tracker->warned_outside = g_new0(bool, model->deposits->len + 1);
    bool enough = (tracker->records = kd_host_allocate_lazily((double)largest));
    for (size_t i = 0; enough && i < G_N_ELEMENTS(tracker->windows); i++) {
        kd_window *window = &tracker->windows[i];
        window->steady = &tracker->schedule.steady;
        window->stamps = g_new0(uint64_t, rows);
        window->clocks = g_new(kd_clock, turns);
        enough = (window->rows = kd_host_allocate_lazily((double)rows * (double)model->row_size));
    }
    if (!enough)
        kd_tracker_drop_beam(tracker);
    return enough || kd_fail(error, KD_ERROR_RUN, "no memory for the constants and records");
}

bool kd_tracker_reset_buffers(kd_tracker *tracker, kd_backend *backend, GError **error)
{
    const GPtrArray *stores = tracker->model->stores;
    for (guint i = 0; i < stores->len; i++) {
        const kd_store *store = stores->pdata[i];
        if (!backend->class->write(backend, backend->memory.arena + store->offset,
                                   store->buffer.initial, kd_store_size(store), error))
            return false;
    }
    return true;
}

bool kd_tracker_equip(kd_tracker *tracker, kd_backend *backend, const char *reason, GError **error)
{
    const kd_model *model = tracker->model;
    const kd_backend_class *device = backend->class;
    kd_memory *memory = &backend->memory;
    memory->window_turns = longest_window(model, backend->site.streamed, true);
    memory->window_rows = longest_window(model, backend->site.streamed, false);
    for (guint i = 0; i < model->monitors->len; i++)
        if (!(memory->records[i] = device->allocate(
                  backend, record_bytes(model->monitors->pdata[i], memory->window_turns), 0,
                  error)))
            return false;
    if (!(memory->status = device->allocate(backend, kd_status_size(model), 0, error)) ||
        !(memory->arena = device->allocate(backend, model->arena_size, 0, error)) ||
        !kd_tracker_reset_buffers(tracker, backend, error) || !device->prepare(backend, error))
        return false;
    g_autofree char *hardware = backend->description;
    backend->description = g_strdup_printf("%s; %s", hardware, reason);
    return tracker->steps || allocate_host_side(tracker, error);
}
