/* Copies what the elements hold to the caller. */
#include "core/tracker/tracker.h"

static const kd_store *find_store(const kd_tracker *tracker, const char *name, const char *buffer,
                                  GError **error)
{
    const int64_t index = kd_tracker_find_element(tracker, name, (kd_error **)error);
    if (index < 0)
        return NULL;
    const kd_element *element = &tracker->model->elements[index];
    const kd_store *store = kd_element_find_store(element, buffer);
    if (store && store->doubles)
        return store;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < element->stores->len; i++)
        if (((kd_store *)element->stores->pdata[i])->doubles)
            g_ptr_array_add(names, (char *)((kd_store *)element->stores->pdata[i])->name);
    g_autofree char *hint = names->len ? kd_suggest(buffer, names) : g_strdup("it has none");
    kd_set_error_at(error, element->instance.place, "\"%s\" has no buffer of doubles \"%s\"; %s",
                    name, buffer, hint);
    return NULL;
}

static bool check_room(size_t length, size_t room, GError **error)
{
    return length <= room ||
           kd_fail(error, KD_ERROR_INPUT, "there are %zu values, but room for %zu", length, room);
}

static bool read_store(kd_tracker *tracker, const kd_store *store, void *into, GError **error)
{
    kd_backend *backend = tracker->backend;
    return kd_tracker_wait(tracker, (kd_error **)error) &&
           backend->class->read(backend, into, backend->memory.arena + store->offset,
                                kd_store_size(store), error);
}

int64_t kd_tracker_find_buffer(const kd_tracker *tracker, const char *element, const char *buffer,
                               kd_error **error)
{
    KD_ENTER(error, -1, tracker, element, buffer);
    const kd_store *store = find_store(tracker, element, buffer, kd_gerror(error));
    return store ? store->buffer.length : -1;
}

bool kd_tracker_read_centers(kd_tracker *tracker, const char *element, const char *buffer,
                             double *values, size_t room, kd_error **error)
{
    KD_ENTER(error, false, tracker, element, buffer);
    if (room > 0)
        KD_REQUIRE(error, false, values);
    const kd_store *store = find_store(tracker, element, buffer, kd_gerror(error));
    if (!store || !check_room((size_t)store->buffer.length, room, kd_gerror(error)))
        return false;
    if (!kd_store_has_bins(store))
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "the buffer \"%s\" of \"%s\" has no bins of dt", buffer, element);
    const int64_t bins = kd_store_bins(store);
    const double width = (store->buffer.to - store->buffer.from) / (double)bins;
    const double stretch = kd_stretch(&store->buffer, kd_tracker_get_reference(tracker));
    for (int64_t i = 0; i < store->buffer.length; i++)
        values[i] =
            stretch * (kd_store_window_start(store, i / bins) + ((double)(i % bins) + 0.5) * width);
    return true;
}

bool kd_tracker_read_buffer(kd_tracker *tracker, const char *element, const char *buffer,
                            double *values, size_t room, kd_error **error)
{
    KD_ENTER(error, false, tracker, element, buffer);
    if (room > 0)
        KD_REQUIRE(error, false, values);
    const kd_store *store = find_store(tracker, element, buffer, kd_gerror(error));
    return store && check_room((size_t)store->buffer.length, room, kd_gerror(error)) &&
           read_store(tracker, store, values, kd_gerror(error));
}

/* A monitor may make its record from parameters that follow a program. */
static void follow_last_record(kd_tracker *tracker, const kd_stage *record)
{
    const kd_cursor at = kd_cursor_at(tracker->model, tracker->position);
    const int64_t records = kd_next_due(record, at.turn + (record->index < at.stage));
    const kd_clock clock =
        kd_schedule_peek(&tracker->schedule, MAX(records - 1, 0) * record->every);
    kd_model_follow_programs(tracker->model, &clock);
}

bool kd_tracker_read_record(kd_tracker *tracker, size_t monitor, double *values, size_t room,
                            kd_error **error)
{
    KD_ENTER(error, false, tracker);
    if (room > 0)
        KD_REQUIRE(error, false, values);
    const GPtrArray *monitors = tracker->model->monitors;
    if (monitor >= monitors->len)
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "there is no monitor %zu; the lattice has %u, numbered from 0", monitor,
                       monitors->len);
    const kd_stage *record = monitors->pdata[monitor];
    if (!check_room(kd_record_length(record), room, kd_gerror(error)) ||
        !read_store(tracker, record->input, tracker->records, kd_gerror(error)))
        return false;
    if (record->element->follows)
        follow_last_record(tracker, record);
    kd_convert_record(record, tracker->recorded_row, tracker->records, values);
    return true;
}

int64_t kd_tracker_count_losses(kd_tracker *tracker, kd_error **error)
{
    KD_ENTER(error, -1, tracker);
    if (!kd_tracker_wait(tracker, error))
        return -1;
    uint64_t lost = tracker->status[KD_STATUS_LOST];
    return kd_team_sum(tracker->team, &lost, 1, kd_gerror(error)) ? (int64_t)lost : -1;
}
