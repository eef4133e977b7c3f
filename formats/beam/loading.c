/* Gives a tracker the beam that its lattice names: from a file, or drawn. */
#include "loading.h"

#include "transfer.h"

#include <math.h>
#include <string.h>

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

static kd_text_table *read_checked(kd_model *model, saved_reference *saved, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(kd_text_table) table = kd_read_beam_file(model, saved, &cause);
    if (table)
        give_up_waiting(model, table);
    if (table && kd_text_table_require(table, "dt", &cause) &&
        kd_text_table_require(table, "dE", &cause) &&
        check_loss_column(table, "lost_turn", KD_MAX_TURNS, &cause) &&
        check_loss_column(table, "lost_element", (double)KD_NO_ELEMENT - 1, &cause)) {
        warn_of_unused_columns(model, table);
        return g_steal_pointer(&table);
    }
    kd_set_error_at(error, KD_AT_KEY(KD_AT_KEY(&model->reader.root, "beam"), "file"), "%s",
                    cause->message);
    return NULL;
}

kd_text_table *kd_tracker_read_beam_file(kd_tracker *tracker, GError **error)
{
    return read_checked(tracker->model, &(saved_reference){0}, error);
}

int64_t kd_tracker_count_particles(kd_tracker *tracker, GError **error)
{
    if (!tracker->model->beam.file)
        return kd_refuse_idle_transfer(tracker->model, error) ? tracker->model->beam.particles : -1;
    saved_reference saved;
    g_autoptr(kd_text_table) table = read_checked(tracker->model, &saved, error);
    return table && kd_transfer_beam(tracker, table, saved, error) ? table->rows : -1;
}

static bool write_losses(kd_backend *backend, const kd_text_table *table, GError **error)
{
    const double *turns = kd_text_table_find(table, "lost_turn");
    const double *elements = kd_text_table_find(table, "lost_element");
    g_autofree int64_t *states = g_new(int64_t, KD_STAGING);
    uint64_t lost = 0;
    const kd_particles *own = &backend->memory.beam;
    for (int64_t done = 0; done < own->count; done += KD_STAGING) {
        const int64_t count = MIN(KD_STAGING, own->count - done), first = own->first_id + done;
        for (int64_t i = 0; i < count; i++) {
            const int64_t element =
                elements && elements[first + i] >= 0 ? (int64_t)elements[first + i] : KD_NO_ELEMENT;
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
    saved_reference saved;
    g_autoptr(kd_text_table) table = read_checked(tracker->model, &saved, error);
    const bool losses = table && kd_text_table_find(table, "lost_turn");
    if (!table)
        return false;
    tracker->beam_checksum = kd_beam_file_checksum(tracker->model, table);
    if (!kd_transfer_beam(tracker, table, saved, error) ||
        !kd_team_check_same(tracker->team, kd_beam_file_checksum(tracker->model, table),
                            KD_AT_KEY(NULL, table->file), "beam file", error) ||
        !kd_tracker_allocate_beam(tracker, table->rows, losses, error))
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
    KD_ENTER(error, false, tracker);
    kd_tracker_use_defaults(tracker, NULL);
    if (!kd_tracker_start_over(tracker, kd_gerror(error)))
        return false;
    const kd_model *model = tracker->model;
    if (model->beam.file)
        return kd_tracker_keep_beam_if(tracker, load_file(tracker, kd_gerror(error)));
    if (!kd_refuse_idle_transfer(model, kd_gerror(error)))
        return false;
    if (!model->distribution)
        return kd_fail_at(kd_gerror(error), KD_AT_KEY(&model->reader.root, "beam"),
                          "no particles; give a \"file\", or \"particles\" and a \"distribution\"");
    return kd_tracker_keep_beam_if(tracker, kd_tracker_allocate_beam(tracker, model->beam.particles,
                                                                     model->beam.last_injection > 0,
                                                                     kd_gerror(error)) &&
                                                kd_tracker_draw_bunches(tracker, kd_gerror(error)));
}
