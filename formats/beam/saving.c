#include "saving.h"

#include "core/support/draft.h"
#include "core/tracker/tracker.h"
#include "formats/hdf5/module.h"
#include "older.h"
#include "writers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool kd_check_saving(kd_tracker *tracker, const char *file, GError **error)
{
    if (tracker->team && tracker->bound)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: each rank has only its share of arrays that are bound; write them "
                       "yourself, or use the tracker's own beam",
                       file);
    const double slices = (tracker->model->columns->len + 4.0) * SLICE * sizeof(double);
    return kd_tracker_wait(tracker, (kd_error **)error) && kd_check_room(slices, file, error);
}

typedef enum { READ = 1, READ_LOSSES, DONE, FAILED } task;

/* The followers' orders are zeros, so the sum is the leader's. */
typedef struct {
    int64_t task, first, count, column;
} order;

static bool exchange(const kd_tracker *tracker, order *given, GError **error)
{
    return kd_team_sum(tracker->team, (uint64_t *)given, sizeof *given / sizeof(uint64_t), error);
}

static bool lead_read(kd_tracker *tracker, const char *column, int64_t first, int64_t count,
                      double *values, kd_error **error)
{
    order given = {READ, first, count, column_index(tracker, column)};
    return exchange(tracker, &given, kd_gerror(error)) &&
           kd_tracker_read(tracker, column, first, count, values, error);
}

static bool lead_read_losses(kd_tracker *tracker, int64_t first, int64_t count, int64_t *turns,
                             int64_t *elements, kd_error **error)
{
    enum { TALLY_BYTES = 64 }; /* that each may add to a count of losses */
    order given = {READ_LOSSES, first, count, 0};
    return kd_check_room((double)count * TALLY_BYTES, "the beam's losses", kd_gerror(error)) &&
           exchange(tracker, &given, kd_gerror(error)) &&
           kd_tracker_read_losses(tracker, first, count, turns, elements, error);
}

static bool follow(kd_tracker *tracker, kd_error **error)
{
    g_autofree int64_t *room = g_new(int64_t, 2L * SLICE);
    for (order given = {0}; exchange(tracker, &given, kd_gerror(error)); given = (order){0}) {
        if (given.task != READ && given.task != READ_LOSSES)
            return given.task == DONE ||
                   kd_fail(kd_gerror(error), KD_ERROR_RUN,
                           "rank 0 cannot write the file; its error says why");
        if (!(given.task == READ
                  ? kd_tracker_read(tracker, kd_tracker_get_column(tracker, (size_t)given.column),
                                    given.first, given.count, (void *)room, error)
                  : kd_tracker_read_losses(tracker, given.first, given.count, room, room + SLICE,
                                           error)))
            break;
    }
    return false;
}

bool kd_leave_to_leader(kd_tracker *tracker, kd_leaders_work work, void *user, GError **error)
{
    if (tracker->team && tracker->team->rank > 0)
        return follow(tracker, (kd_error **)error);
    const bool done = work(user, &(beam_source){tracker, lead_read, lead_read_losses}, error);
    return exchange(tracker, &(order){.task = done ? DONE : FAILED}, error) && done;
}

bool kd_output_open(kd_output *file, const char *name, GError **error)
{
    if (!*name || g_str_has_suffix(name, "/"))
        return kd_fail(error, KD_ERROR_INPUT, "\"%s\": not the name of a file; give one", name);
    if (g_file_test(name, G_FILE_TEST_EXISTS) && !g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return kd_fail(error, KD_ERROR_INPUT, "%s: not a regular file; name one", name);
    const char *work = older_name_work(name);
    if (work)
        return kd_fail(error, KD_ERROR_INPUT, OLDER_REFUSAL, name, work);
    *file = (kd_output){.name = g_strdup(name), .target = kd_follow_links(name)};
    kd_remove_drafts(file->target, KD_STALE_DRAFT);
    const int number = kd_draft_make(file->target, &file->draft, NULL);
    return number == 0 ||
           kd_fail(error, KD_ERROR_INPUT, "%s: cannot write it: %s", name, g_strerror(number));
}

bool kd_output_fail(const kd_output *file, int number, GError **error)
{
    g_autofree char *cause = explain_write_failure(number);
    return kd_fail(error, KD_ERROR_RUN, "%s: cannot write it%s", file->name, cause);
}

/* The module has just written the draft, so it is there. */
static char *find_kind_of_hdf5(const char *name)
{
    const kd_hdf5_module *hdf5 = kd_load_hdf5(name, NULL);
    if (!hdf5)
        return g_strdup(name);
    hdf5->enter();
    char *kind = hdf5->find_kind(name);
    hdf5->leave();
    return kind;
}

bool kd_output_commit(kd_output *file, GError **error)
{
    g_autofree char *kept = NULL;
    int number = kd_draft_sync(file->draft);
    if (!number && !older_is_alike(file->target, file->draft, find_kind_of_hdf5) &&
        !(kept = older_keep(file->target)))
        number = errno;
    if (number || (number = kd_draft_rename(file->draft, file->target)))
        return kd_output_fail(file, number, error);
    g_clear_pointer(&file->draft, g_free);
    return true;
}

void kd_output_clear(kd_output *file)
{
    if (file->draft)
        (void)unlink(file->draft);
    g_free(file->draft);
    g_free(file->target);
    g_free(file->name);
}
