/* Copies a beam's columns and states to and from the caller, over all ranks. */
#include "tracker.h"

#include <math.h>
#include <string.h>

static bool read_particles(kd_backend *backend, void *host, const void *particles, size_t bytes,
                           GError **error)
{
    if (backend->site.streamed)
        return bytes == 0 || memcpy(host, particles, bytes);
    return backend->class->read(backend, host, particles, bytes, error);
}

static bool write_particles(kd_backend *backend, void *particles, const void *host, size_t bytes,
                            GError **error)
{
    if (backend->site.streamed)
        return bytes == 0 || memcpy(particles, host, bytes);
    return backend->class->write(backend, particles, host, bytes, error);
}

static bool is_split(const kd_tracker *tracker)
{
    return tracker->team && !tracker->bound;
}

int64_t kd_tracker_get_particle_count(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, 0, tracker);
    if (!tracker->backend)
        return 0;
    return is_split(tracker) ? tracker->total_count : tracker->backend->memory.beam.count;
}

/* What this rank has of a span of the beam. */
typedef struct {
    int64_t skipped;      /* of the span */
    int64_t first, count; /* in the rank's arrays */
} overlap;

static overlap overlap_of(const kd_tracker *tracker, int64_t first, int64_t count)
{
    const kd_particles *own = &tracker->backend->memory.beam;
    const int64_t start = first - (is_split(tracker) ? own->first_id : 0),
                  from = CLAMP(start, 0, own->count);
    return (overlap){CLAMP(from - start, 0, count), from,
                     CLAMP(start + count, 0, own->count) - from};
}

/* Completes a span of 8-byte items, of which each rank has read its part. */
static bool gather(const kd_tracker *tracker, void *items, int64_t count, overlap own,
                   GError **error)
{
    if (!is_split(tracker) || count == 0)
        return true;
    uint64_t *words = items;
    memset(words, 0, (size_t)own.skipped * sizeof *words);
    memset(words + own.skipped + own.count, 0,
           (size_t)(count - own.skipped - own.count) * sizeof *words);
    return kd_team_sum(tracker->team, words, (size_t)count, error);
}

bool kd_tracker_can_lose(const kd_tracker *tracker)
{
    KD_REQUIRE(NULL, false, tracker);
    return tracker->model->can_lose || tracker->model->beam.last_injection > 0 ||
           (tracker->backend && tracker->backend->memory.beam.state);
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

static bool find_column(const kd_tracker *tracker, const char *column, guint *index, GError **error)
{
    if (g_ptr_array_find_with_equal_func(tracker->model->columns, column, g_str_equal, index))
        return true;
    g_autofree char *hint = kd_suggest(column, tracker->model->columns);
    return kd_fail(error, KD_ERROR_INPUT, "the beam has no column \"%s\"; %s", column, hint);
}

static char *locate(const kd_backend *backend, guint column, int64_t first)
{
    return (char *)backend->memory.beam.columns[column] + (size_t)first * backend->model->real_size;
}

bool kd_read_column(kd_backend *backend, guint column, int64_t first, int64_t count, double *values,
                    GError **error)
{
    const size_t size = backend->model->real_size;
    if (count > 0 && !read_particles(backend, values, locate(backend, column, first),
                                     (size_t)count * size, error))
        return false;
    /* Widening from the end overwrites only floats that have been read. */
    for (int64_t i = count - 1; size == sizeof(float) && i >= 0; i--) {
        float narrow = 0;
        memcpy(&narrow, (char *)values + (size_t)i * size, size);
        values[i] = narrow;
    }
    return true;
}

bool kd_tracker_read(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                     double *values, kd_error **error)
{
    KD_ENTER(error, false, tracker, column);
    if (count > 0)
        KD_REQUIRE(error, false, values);
    guint index = 0;
    if (!check_span(tracker, first, count, kd_gerror(error)) ||
        !find_column(tracker, column, &index, kd_gerror(error)))
        return false;
    const overlap own = overlap_of(tracker, first, count);
    return (own.count == 0 || kd_read_column(tracker->backend, index, own.first, own.count,
                                             values + own.skipped, kd_gerror(error))) &&
           gather(tracker, values, count, own, kd_gerror(error));
}

bool kd_tracker_write(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                      const double *values, kd_error **error)
{
    KD_ENTER(error, false, tracker, column);
    if (count > 0)
        KD_REQUIRE(error, false, values);
    kd_backend *backend = tracker->backend;
    const size_t size = tracker->model->real_size;
    guint index = 0;
    if (!check_span(tracker, first, count, kd_gerror(error)) ||
        !find_column(tracker, column, &index, kd_gerror(error)))
        return false;
    const overlap own = overlap_of(tracker, first, count);
    if (own.count == 0)
        return true;
    values += own.skipped;
    first = own.first;
    count = own.count;
    if (size == sizeof(double))
        return write_particles(backend, locate(backend, index, first), values, (size_t)count * size,
                               kd_gerror(error));
    g_autofree float *narrow = g_new(float, KD_STAGING);
    for (int64_t done = 0; done < count; done += KD_STAGING) {
        const size_t part = (size_t)MIN(KD_STAGING, count - done);
        for (size_t i = 0; i < part; i++)
            narrow[i] = (float)values[(size_t)done + i];
        if (!write_particles(backend, locate(backend, index, first + done), narrow, part * size,
                             kd_gerror(error)))
            return false;
    }
    return true;
}

bool kd_read_states(kd_backend *backend, int64_t first, int64_t count, int64_t *states,
                    GError **error)
{
    const int64_t *kept = backend->memory.beam.state;
    for (int64_t i = 0; !kept && i < count; i++)
        states[i] = 1;
    return !kept ||
           read_particles(backend, states, kept + first, (size_t)count * sizeof *states, error);
}

bool kd_read_ids(kd_backend *backend, int64_t first, int64_t count, int64_t *ids, GError **error)
{
    const int64_t *kept = backend->memory.beam.ids;
    for (int64_t i = 0; !kept && i < count; i++)
        ids[i] = first + i;
    return !kept || read_particles(backend, ids, kept + first, (size_t)count * sizeof *ids, error);
}

bool kd_write_states(kd_backend *backend, int64_t first, int64_t count, const int64_t *states,
                     GError **error)
{
    return write_particles(backend, backend->memory.beam.state + first, states,
                           (size_t)count * sizeof *states, error);
}

/* Those that are not finite, or beyond the bounds. No kernel looks for them in every turn, which
 * would cost a tenth of a simple ring's time. */
static bool mark_unsound(kd_tracker *tracker, overlap own, int64_t *states, GError **error)
{
    const int64_t lost = kd_lost_state(tracker->position.turn, (uint32_t)KD_NO_ELEMENT);
    const bool tracked = kd_position_before((kd_position){0}, tracker->position);
    g_autofree double *values = g_new0(double, MIN(own.count, KD_STAGING));
    for (int64_t done = 0; done < own.count; done += KD_STAGING)
        for (guint c = 0; c < tracker->model->columns->len; c++) {
            const int64_t part = MIN(KD_STAGING, own.count - done);
            const double bound = tracked ? tracker->model->bounds.wide[c] : INFINITY;
            if (!kd_read_column(tracker->backend, c, own.first + done, part, values, error))
                return false;
            for (int64_t i = 0; i < part; i++)
                if (!(fabs(values[i]) < bound) && states[done + i] > 0)
                    states[done + i] = lost;
        }
    return true;
}

bool kd_tracker_read_states(kd_tracker *tracker, int64_t first, int64_t count, bool judged,
                            int64_t *states, GError **error)
{
    const overlap own = overlap_of(tracker, first, count);
    return (own.count == 0 ||
            (kd_read_states(tracker->backend, own.first, own.count, states + own.skipped, error) &&
             (!judged || mark_unsound(tracker, own, states + own.skipped, error)))) &&
           gather(tracker, states, count, own, error);
}

bool kd_tracker_read_losses(kd_tracker *tracker, int64_t first, int64_t count, int64_t *turns,
                            int64_t *elements, kd_error **error)
{
    KD_ENTER(error, false, tracker);
    if (count > 0)
        KD_REQUIRE(error, false, turns, elements);
    if (!check_span(tracker, first, count, kd_gerror(error)) ||
        !kd_tracker_read_states(tracker, first, count, true, turns, kd_gerror(error)))
        return false;
    for (int64_t i = 0; i < count; i++) {
        const int64_t state = turns[i];
        const bool placed = state <= kd_lost_state(0, 0) && state > G_MININT64;
        turns[i] = placed ? (-state >> KD_LOSS_ELEMENT_BITS) - 1 : -(state > 0);
        if (state == KD_NOT_INJECTED && tracker->model->beam.last_injection > 0)
            turns[i] = KD_NOT_INJECTED;
        elements[i] =
            placed && (-state & KD_NO_ELEMENT) != KD_NO_ELEMENT ? -state & KD_NO_ELEMENT : -1;
    }
    return true;
}
