/* The tracker's own beam, a column of numbers for each coordinate; and copying any beam's. */
#include "beam_file.h"
#include "tracker.h"

#include <math.h>
#include <string.h>

enum { STAGING = 1 << 16 };

static const int64_t no_element = (1 << KD_LOSS_ELEMENT_BITS) - 1;

static bool allocate_particles(kd_backend *backend, kd_share own, bool losses, GError **error)
{
    const kd_model *model = backend->model;
    void *(*allocate)(kd_backend *, size_t, int, GError **) =
        backend->site.streamed ? backend->class->allocate_pinned : backend->class->allocate;
    kd_particles *beam = &backend->memory.beam;
    const int64_t count = beam->count = own.count;
    beam->first_id = own.first;
    for (guint c = 0; c < model->columns->len; c++)
        if (!(beam->columns[c] = allocate(backend, (size_t)count * model->real_size, 0, error)))
            return false;
    return !losses ||
           (beam->state = allocate(backend, (size_t)count * sizeof(int64_t), KD_ALIVE_BYTE, error));
}

static bool make_beam(kd_tracker *tracker, int64_t particles, bool losses, GError **error)
{
    const kd_model *model = tracker->model;
    if (particles < 1)
        return kd_fail(error, KD_ERROR_INPUT,
                       "a beam needs at least 1 particle, not %" G_GINT64_FORMAT, particles);
    const int rank = tracker->team ? tracker->team->rank : 0,
              ranks = tracker->team ? tracker->team->ranks : 1;
    if (particles < ranks)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%d ranks cannot share %" G_GINT64_FORMAT " particles; use fewer ranks",
                       ranks, particles);
    const kd_share own = kd_share_of(particles, rank, ranks);
    losses |= model->can_lose;
    const size_t each = model->columns->len * model->real_size + (losses ? sizeof(int64_t) : 0);
    kd_tracker_share_intensity(tracker, particles);
    g_autofree char *reason = NULL;
    /* By the largest share, so that all ranks choose alike. */
    g_autoptr(kd_backend) backend =
        kd_tracker_open_for(tracker, kd_share_of(particles, 0, ranks).count, each, &reason, error);
    if (!backend || !allocate_particles(backend, own, losses, error) ||
        !kd_tracker_equip(tracker, backend, reason, error))
        return false;
    tracker->backend = g_steal_pointer(&backend);
    tracker->total_count = particles;
    return true;
}

static bool start_over(kd_tracker *tracker, GError **error)
{
    kd_tracker_drop_beam(tracker);
    return (!tracker->retuned || kd_tracker_rebuild(tracker, error)) &&
           kd_tracker_check_weight(tracker, error);
}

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

static bool keep_if(kd_tracker *tracker, bool made)
{
    if (!made)
        kd_tracker_drop_beam(tracker);
    return made;
}

bool kd_tracker_make_beam(kd_tracker *tracker, int64_t particles, bool losses, GError **error)
{
    return keep_if(tracker,
                   start_over(tracker, error) && make_beam(tracker, particles, losses, error));
}

bool kd_tracker_new_beam(kd_tracker *tracker, int64_t particles, kd_error **error)
{
    return kd_tracker_make_beam(tracker, particles, false, kd_gerror(error));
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

/* A file does not say in which turn they were to come. */
static void give_up_waiting(kd_model *model, const kd_text_table *table)
{
    double *turns = kd_text_table_find(table, "lost_turn");
    int64_t waiting = 0;
    for (int64_t row = 0; turns && row < table->rows; row++)
        if (turns[row] == KD_NOT_INJECTED) {
            turns[row] = 0;
            waiting++;
        }
    if (waiting > 0)
        kd_warn_at(&model->warnings, KD_AT_KEY(NULL, table->file),
                   "%" G_GINT64_FORMAT " particles were saved before their injection, and count as "
                   "lost in turn 0; to keep them, save the beam after the last injection",
                   waiting);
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
    g_autoptr(kd_text_table) table = kd_read_beam_file(model, &cause);
    if (table)
        give_up_waiting(model, table);
    if (table && kd_text_table_require(table, "dt", &cause) &&
        kd_text_table_require(table, "dE", &cause) &&
        check_loss_column(table, "lost_turn", KD_MAX_TURNS, &cause) &&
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
    g_autofree int64_t *states = g_new(int64_t, STAGING);
    uint64_t lost = 0;
    const kd_particles *own = &backend->memory.beam;
    for (int64_t done = 0; done < own->count; done += STAGING) {
        const int64_t count = MIN(STAGING, own->count - done), first = own->first_id + done;
        for (int64_t i = 0; i < count; i++) {
            const int64_t element =
                elements && elements[first + i] >= 0 ? (int64_t)elements[first + i] : no_element;
            states[i] = turns[first + i] < 0
                            ? 1
                            : kd_lost_state((int64_t)turns[first + i], (uint32_t)element);
            lost += states[i] < 0;
        }
        if (!kd_write_states(backend, done, count, states, error))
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
    if (!start_over(tracker, kd_gerror(error)))
        return false;
    const kd_model *model = tracker->model;
    if (model->beam.file)
        return keep_if(tracker, load_file(tracker, kd_gerror(error)));
    if (!model->distribution)
        return kd_fail_at(kd_gerror(error), KD_AT_KEY(&model->reader.root, "beam"),
                          "no particles; give a \"file\", or \"particles\" and a \"distribution\"");
    return keep_if(tracker, make_beam(tracker, model->beam.particles,
                                      model->beam.last_injection > 0, kd_gerror(error)) &&
                                kd_tracker_draw_bunches(tracker, kd_gerror(error)));
}

static bool is_split(const kd_tracker *tracker)
{
    return tracker->team && !tracker->bound;
}

int64_t kd_tracker_get_particle_count(const kd_tracker *tracker)
{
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
    g_autofree float *narrow = g_new(float, STAGING);
    for (int64_t done = 0; done < count; done += STAGING) {
        const size_t part = (size_t)MIN(STAGING, count - done);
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

bool kd_write_states(kd_backend *backend, int64_t first, int64_t count, const int64_t *states,
                     GError **error)
{
    return write_particles(backend, backend->memory.beam.state + first, states,
                           (size_t)count * sizeof *states, error);
}

/* No kernel looks for these in every turn, which would cost a tenth of a simple ring's time. */
static bool mark_not_finite(kd_tracker *tracker, overlap own, int64_t *states, GError **error)
{
    const int64_t lost = kd_lost_state(tracker->position.turn, (uint32_t)no_element);
    g_autofree double *values = g_new(double, MIN(own.count, STAGING));
    for (int64_t done = 0; done < own.count; done += STAGING)
        for (guint c = 0; c < tracker->model->columns->len; c++) {
            const int64_t part = MIN(STAGING, own.count - done);
            if (!kd_read_column(tracker->backend, c, own.first + done, part, values, error))
                return false;
            for (int64_t i = 0; i < part; i++)
                if (!isfinite(values[i]) && states[done + i] > 0)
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
             (!judged || mark_not_finite(tracker, own, states + own.skipped, error)))) &&
           gather(tracker, states, count, own, error);
}

bool kd_tracker_read_losses(kd_tracker *tracker, int64_t first, int64_t count, int64_t *turns,
                            int64_t *elements, kd_error **error)
{
    if (!check_span(tracker, first, count, kd_gerror(error)) ||
        !kd_tracker_read_states(tracker, first, count, true, turns, kd_gerror(error)))
        return false;
    for (int64_t i = 0; i < count; i++) {
        const int64_t state = turns[i];
        const bool placed = state <= kd_lost_state(0, 0) && state > G_MININT64;
        turns[i] = placed ? (-state >> KD_LOSS_ELEMENT_BITS) - 1 : -(state > 0);
        if (state == KD_NOT_INJECTED && tracker->model->beam.last_injection > 0)
            turns[i] = KD_NOT_INJECTED;
        elements[i] = placed && (-state & no_element) != no_element ? -state & no_element : -1;
    }
    return true;
}
