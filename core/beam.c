/* The particle buffer: a column of numbers for each coordinate, on the tracking device. */
#include "tracker.h"

#include "host.h"

#include <math.h>
#include <string.h>

enum { MAX_WINDOW_TURNS = 8192, WINDOW_BYTES = 16 << 20, STAGING = 1 << 16 };

static const uint64_t no_element = (1 << KD_LOSS_ELEMENT_BITS) - 1;

void kd_tracker_drop_beam(kd_tracker *tracker)
{
    if (tracker->backend)
        tracker->backend->class->free(tracker->backend);
    tracker->backend = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(tracker->windows); i++) {
        g_clear_pointer(&tracker->windows[i].rows, kd_host_free);
        g_clear_pointer(&tracker->windows[i].times, g_free);
    }
    g_clear_pointer(&tracker->device_reason, g_free);
    g_clear_pointer(&tracker->steps, g_free);
    g_clear_pointer(&tracker->status, g_free);
    g_clear_pointer(&tracker->records, kd_host_free);
    g_clear_pointer(&tracker->warned_outside, g_free);
    tracker->started = tracker->failed = false;

    tracker->position = (kd_position){0};
}

bool kd_tracker_require_beam(const kd_tracker *tracker, GError **error)
{
    return tracker->backend ||
           kd_fail(error, KD_ERROR_INPUT,
                   "the tracker has no beam; call kd_tracker_load_beam or kd_tracker_new_beam");
}

static int64_t longest_window(const kd_model *model)
{
    double bytes_a_turn = (double)model->row_size + 1;
    for (guint i = 0; i < model->monitors->len; i++) {
        const kd_stage *record = model->monitors->pdata[i];
        bytes_a_turn += (double)kd_store_size(record->input) / (double)record->every;
    }
    return (int64_t)fmax(1, fmin(MAX_WINDOW_TURNS, WINDOW_BYTES / bytes_a_turn));
}

static bool allocate_records(kd_tracker *tracker, GError **error)
{
    const kd_model *model = tracker->model;
    kd_backend *backend = tracker->backend;
    kd_memory *memory = &backend->memory;
    size_t largest = 0;
    for (guint i = 0; i < model->monitors->len; i++) {
        const kd_stage *record = model->monitors->pdata[i];
        const size_t bytes =
            (size_t)kd_next_due(record, memory->window_turns) * kd_store_size(record->input);
        largest = MAX(largest, bytes);
        if (!(memory->records[i] = backend->class->allocate(backend, bytes, error)))
            return false;
    }
    tracker->records = kd_host_allocate((double)largest);
    return tracker->records || kd_fail(error, KD_ERROR_RUN, "no memory for the monitors' records");
}

static bool allocate_host_side(kd_tracker *tracker, GError **error)
{
    const kd_model *model = tracker->model;
    const int64_t turns = tracker->backend->memory.window_turns;
    tracker->steps = g_new(kd_step, model->stage_count + 1);
    tracker->status = g_malloc0(kd_status_size(model));
    tracker->warned_outside = g_new0(bool, model->deposits->len + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(tracker->windows); i++) {
        kd_window *window = &tracker->windows[i];
        window->row_size = model->row_size;
        window->times = g_new(double, turns);
        if (!(window->rows = kd_host_allocate((double)turns * (double)model->row_size)))
            return kd_fail(error, KD_ERROR_RUN, "no memory for the elements' constants");
    }
    return true;
}

static bool allocate_device_side(kd_tracker *tracker, int64_t particles, bool losses,
                                 GError **error)
{
    const kd_model *model = tracker->model;
    kd_backend *backend = tracker->backend;
    const kd_backend_class *device = backend->class;
    kd_memory *memory = &backend->memory;
    memory->count = particles;
    memory->window_turns = longest_window(model);
    for (guint c = 0; c < model->columns->len; c++)
        if (!(memory->columns[c] =
                  device->allocate(backend, (size_t)particles * model->real_size, error)))
            return false;
    if (losses &&
        !(memory->losses = device->allocate(backend, (size_t)particles * sizeof(uint64_t), error)))
        return false;
    if (!(memory->status = device->allocate(backend, kd_status_size(model), error)) ||
        !(memory->arena = device->allocate(backend, model->arena_size, error)))
        return false;
    for (guint i = 0; i < model->stores->len; i++) {
        const kd_store *store = model->stores->pdata[i];
        if (!device->write(backend, memory->arena + store->offset, store->buffer.initial,
                           kd_store_size(store), error))
            return false;
    }
    return allocate_records(tracker, error);
}

static bool make_beam(kd_tracker *tracker, int64_t particles, bool losses, GError **error)
{
    kd_model *model = tracker->model;
    kd_tracker_drop_beam(tracker);
    if (particles < 1)
        return kd_fail(error, KD_ERROR_INPUT,
                       "a beam needs at least 1 particle, not %" G_GINT64_FORMAT, particles);
    losses |= model->can_lose;
    const size_t each = model->columns->len * model->real_size + (losses ? sizeof(uint64_t) : 0);
    const double bytes = (double)particles * (double)each + (double)model->arena_size;
    kd_schedule_clear(&tracker->schedule);
    kd_schedule_init(&tracker->schedule, model, model->beam.intensity / (double)particles);
    return kd_tracker_open_device(tracker, particles, bytes, error) &&
           allocate_device_side(tracker, particles, losses, error) &&
           allocate_host_side(tracker, error) && kd_tracker_prepare_device(tracker, error);
}

static bool keep_if(kd_tracker *tracker, bool made)
{
    if (!made)
        kd_tracker_drop_beam(tracker);
    return made;
}

bool kd_tracker_new_beam(kd_tracker *tracker, int64_t particles, kd_error **error)
{
    return keep_if(tracker, make_beam(tracker, particles, false, kd_gerror(error)));
}

static bool generate(kd_tracker *tracker, GError **error)
{
    const kd_element *distribution = tracker->model->distribution;
    const kd_plugin *plugin = distribution->instance.plugin;
    kd_backend *backend = tracker->backend;
    const kd_clock *clock = kd_schedule_seek(&tracker->schedule, 0);
    const size_t row_size = plugin->code ? plugin->code->constants_size : 0;
    g_autofree char *row = g_malloc0(row_size + 1);
    g_autofree char *state = g_malloc0(plugin->state_size + 1);
    kd_model_follow_programs(tracker->model, clock);
    if (plugin->turn)
        plugin->turn(distribution->instance.self, &clock->start, state, row);

    const kd_window window = {.turns = 1, .row_size = row_size, .rows = row};
    g_autofree kd_step *steps = g_new0(kd_step, distribution->stages->len + 1);
    const kd_pass pass = {.steps = steps, .step_count = (int)distribution->stages->len};
    for (int i = 0; i < pass.step_count; i++)
        steps[i].stage = &g_array_index(distribution->stages, kd_stage, i);
    const bool done = backend->class->begin(backend, &window, error) &&
                      backend->class->run(backend, &pass, error) &&
                      backend->class->read(backend, tracker->status, backend->memory.status,
                                           kd_status_size(tracker->model), error);
    backend->window = NULL;
    return done;
}

static bool check_loss_column(const kd_text_table *table, const char *name, double most,
                              GError **error)
{
    const double *values = kd_text_table_find(table, name);
    for (int64_t row = 0; values && row < table->rows; row++)
        if (values[row] != floor(values[row]) || values[row] < -1 || values[row] > most)
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s:%" G_GINT64_FORMAT ": column \"%s\": %g must be a whole number from "
                           "0 to %g, or -1",
                           table->file, table->lines[row], name, values[row], most);
    return true;
}

static void warn_of_unused_columns(kd_model *model, const kd_text_table *table)
{
    for (guint i = 0; i < table->names->len; i++) {
        const char *name = table->names->pdata[i];
        bool used =
            !g_ascii_strcasecmp(name, "lost_turn") || !g_ascii_strcasecmp(name, "lost_element");
        for (guint c = 0; c < model->columns->len; c++)
            used |= g_ascii_strcasecmp(name, model->columns->pdata[c]) == 0;
        if (!used)
            kd_warn_at(&model->warnings, KD_AT_KEY(NULL, table->file),
                       "no element uses the column \"%s\", so it is dropped", name);
    }
}

kd_text_table *kd_tracker_read_beam_file(kd_tracker *tracker, GError **error)
{
    kd_model *model = tracker->model;
    g_autoptr(GError) cause = NULL;
    g_autoptr(kd_text_table) table = kd_text_table_read(model->beam.file, &cause);
    if (table && kd_text_table_require(table, "dt", &cause) &&
        kd_text_table_require(table, "dE", &cause) &&
        check_loss_column(table, "lost_turn", 1e12, &cause) &&
        check_loss_column(table, "lost_element", (double)no_element - 1, &cause)) {
        warn_of_unused_columns(model, table);
        return g_steal_pointer(&table);
    }
    kd_set_error_at(error, KD_AT_KEY(KD_AT_KEY(&model->reader.root, "beam"), "file"), "%s",
                    cause->message);
    return NULL;
}

static bool write_losses(kd_backend *backend, const kd_text_table *table, GError **error)
{
    const double *turns = kd_text_table_find(table, "lost_turn");
    const double *elements = kd_text_table_find(table, "lost_element");
    g_autofree uint64_t *records = g_new(uint64_t, STAGING);
    uint64_t lost = 0;
    for (int64_t first = 0; first < table->rows; first += STAGING) {
        const int64_t count = MIN(STAGING, table->rows - first);
        for (int64_t i = 0; i < count; i++) {
            const uint64_t element =
                elements && elements[first + i] >= 0 ? (uint64_t)elements[first + i] : no_element;
            records[i] = turns[first + i] < 0
                             ? 0
                             : kd_loss_record((int64_t)turns[first + i], (uint32_t)element);
            lost += records[i] != 0;
        }
        if (!backend->class->write(backend, backend->memory.losses + first, records,
                                   (size_t)count * sizeof *records, error))
            return false;
    }
    return backend->class->write(backend, backend->memory.status + KD_STATUS_LOST, &lost,
                                 sizeof lost, error);
}

static bool load_file(kd_tracker *tracker, GError **error)
{
    g_autoptr(kd_text_table) table = kd_tracker_read_beam_file(tracker, error);
    const bool losses = table && kd_text_table_find(table, "lost_turn");
    if (!table || !make_beam(tracker, table->rows, losses, error))
        return false;
    for (guint c = 0; c < tracker->model->columns->len; c++) {
        const char *name = tracker->model->columns->pdata[c];
        const double *values = kd_text_table_find(table, name);
        if (values && !kd_tracker_write(tracker, name, 0, table->rows, values, (kd_error **)error))
            return false;
    }
    return !losses || write_losses(tracker->backend, table, error);
}

bool kd_tracker_load_beam(kd_tracker *tracker, kd_error **error)
{
    const kd_model *model = tracker->model;
    if (model->beam.file)
        return keep_if(tracker, load_file(tracker, kd_gerror(error)));
    if (!model->distribution)
        return kd_fail_at(kd_gerror(error), KD_AT_KEY(&model->reader.root, "beam"),
                          "no particles; give a \"file\", or \"particles\" and a \"distribution\"");
    return keep_if(tracker, make_beam(tracker, model->beam.particles, false, kd_gerror(error)) &&
                                generate(tracker, kd_gerror(error)));
}

int64_t kd_tracker_get_particle_count(const kd_tracker *tracker)
{
    return tracker->backend ? tracker->backend->memory.count : 0;
}

bool kd_tracker_can_lose(const kd_tracker *tracker)
{
    return tracker->model->can_lose || (tracker->backend && tracker->backend->memory.losses);
}

static bool check_span(const kd_tracker *tracker, int64_t first, int64_t count, GError **error)
{
    const int64_t size = kd_tracker_get_particle_count(tracker);
    return kd_tracker_require_beam(tracker, error) &&
           ((first >= 0 && count >= 0 && count <= size - first) ||
            kd_fail(error, KD_ERROR_INPUT,
                    "%" G_GINT64_FORMAT " particles from index %" G_GINT64_FORMAT
                    " are not within the beam's %" G_GINT64_FORMAT,
                    count, first, size));
}

static char *locate(const kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                    GError **error)
{
    guint index = 0;
    if (!check_span(tracker, first, count, error))
        return NULL;
    if (!g_ptr_array_find_with_equal_func(tracker->model->columns, column, g_str_equal, &index)) {
        g_autofree char *hint = kd_suggest(column, tracker->model->columns);
        kd_set_error(error, KD_ERROR_INPUT, "the beam has no column \"%s\"; %s", column, hint);
        return NULL;
    }
    return (char *)tracker->backend->memory.columns[index] +
           (size_t)first * tracker->model->real_size;
}

bool kd_tracker_read(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                     double *values, kd_error **error)
{
    kd_backend *backend = tracker->backend;
    const size_t size = tracker->model->real_size;
    const char *source = locate(tracker, column, first, count, kd_gerror(error));
    if (!source ||
        !backend->class->read(backend, values, source, (size_t)count * size, kd_gerror(error)))
        return false;
    /* Widening from the end overwrites only floats that have been read. */
    for (int64_t i = count - 1; size == sizeof(float) && i >= 0; i--) {
        float narrow = 0;
        memcpy(&narrow, (char *)values + (size_t)i * size, size);
        values[i] = narrow;
    }
    return true;
}

bool kd_tracker_write(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                      const double *values, kd_error **error)
{
    kd_backend *backend = tracker->backend;
    const size_t size = tracker->model->real_size;
    char *target = locate(tracker, column, first, count, kd_gerror(error));
    if (!target)
        return false;
    if (size == sizeof(double))
        return backend->class->write(backend, target, values, (size_t)count * size,
                                     kd_gerror(error));
    g_autofree float *narrow = g_new(float, STAGING);
    for (int64_t done = 0; done < count; done += STAGING) {
        const size_t part = (size_t)MIN(STAGING, count - done);
        for (size_t i = 0; i < part; i++)
            narrow[i] = (float)values[(size_t)done + i];
        if (!backend->class->write(backend, target + (size_t)done * size, narrow, part * size,
                                   kd_gerror(error)))
            return false;
    }
    return true;
}

bool kd_tracker_read_losses(kd_tracker *tracker, int64_t first, int64_t count, int64_t *turns,
                            int64_t *elements, kd_error **error)
{
    kd_backend *backend = tracker->backend;
    if (!check_span(tracker, first, count, kd_gerror(error)))
        return false;
    const uint64_t *losses = backend->memory.losses;
    if (losses && !backend->class->read(backend, turns, losses + first,
                                        (size_t)count * sizeof *turns, kd_gerror(error)))
        return false;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t record = losses ? (uint64_t)turns[i] : 0;
        turns[i] = (int64_t)(record >> KD_LOSS_ELEMENT_BITS) - 1;
        elements[i] =
            record && (record & no_element) != no_element ? (int64_t)(record & no_element) : -1;
    }
    return true;
}
