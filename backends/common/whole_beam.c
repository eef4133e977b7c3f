/* Calls a stage that takes the whole beam. In a team, each rank runs it on a copy of all shares. */
#include "core/support/host.h"
#include "kind.h"

#include <string.h>

typedef struct {
    kd_share own;
    int64_t count;
    void *columns[KD_MAX_PLUGIN_COLUMNS];
    int64_t *state;
} gathering;

static void gathering_clear(gathering *all)
{
    for (int k = 0; k < KD_MAX_PLUGIN_COLUMNS; k++)
        kd_host_free(all->columns[k]);
    kd_host_free(all->state);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gathering, gathering_clear)

/* The shares are apart, so their sum over zeros is their union. No `own` stands for living states.
 */
static void *gather_array(const kd_team *team, const gathering *all, const void *own,
                          size_t item_size, GError **error)
{
    const size_t words = ((size_t)all->count * item_size + 7) / 8,
                 bytes = (size_t)all->own.count * item_size;
    char *whole = kd_host_allocate(8 * (double)words);
    if (!whole) {
        kd_set_error(error, KD_ERROR_RUN,
                     "an element that takes the whole beam needs all %" G_GINT64_FORMAT
                     " particles on every rank, and they do not fit; use fewer",
                     all->count);
        return NULL;
    }
    char *place = whole + (size_t)all->own.first * item_size;
    if (own)
        memcpy(place, own, bytes);
    else
        memset(place, KD_ALIVE_BYTE, bytes);
    if (!kd_team_sum(team, (uint64_t *)(void *)whole, words, error))
        g_clear_pointer(&whole, kd_host_free);
    return whole;
}

static bool gather(const kd_backend *backend, kd_beam_view *view, const kd_access *columns,
                   gathering *all, GError **error)
{
    const kd_team *team = backend->team;
    g_autofree int64_t *counts = kd_team_list(team, view->count, error);
    for (int rank = 0; counts && rank < team->ranks; rank++) {
        if (rank == team->rank)
            all->own = (kd_share){all->count, counts[rank]};
        all->count += counts[rank];
    }
    if (!counts || !(all->state = gather_array(team, all, view->state, sizeof(int64_t), error)))
        return false;
    for (int k = 0; columns[k].name; k++)
        if (!(all->columns[k] =
                  gather_array(team, all, view->columns[k], backend->model->real_size, error)))
            return false;
    view->count = all->count;
    view->columns = all->columns;
    view->state = all->state;
    return true;
}

bool kd_call_whole_beam(const kd_backend *backend, kd_beam_function function, const kd_step *step,
                        const kd_memory *memory, kd_beam_view *view, GError **error)
{
    const kd_element *element = step->stage->element;
    const kd_code *code = kd_element_code(element);
    const size_t size = backend->model->real_size;
    void *columns[KD_MAX_PLUGIN_COLUMNS] = {0}, *buffers[KD_MAX_PLUGIN_BUFFERS] = {0};
    for (int k = 0; code->columns[k].name; k++)
        columns[k] = memory->beam.columns[element->binding.column[k]];
    for (int k = 0; code->buffers[k].name; k++)
        buffers[k] = memory->arena + element->binding.buffer[k];
    view->size = sizeof *view;
    view->count = memory->beam.count;
    view->turn = step->turn;
    view->columns = columns;
    view->buffers = buffers;
    view->state = memory->beam.state;
    view->constants = kd_window_row(backend->window, step->turn) + element->binding.constants;
    g_auto(gathering) all = {0};
    const bool done =
        (!backend->team || gather(backend, view, code->columns, &all, error)) &&
        (function(element->instance.self, view) ||
         kd_fail(error, KD_ERROR_RUN, "element \"%s\" failed in turn %" G_GINT64_FORMAT,
                 element->name, step->turn));
    view->columns = view->buffers = NULL;
    for (int k = 0; done && all.own.count > 0 && code->columns[k].name; k++)
        if (code->columns[k].written && columns[k] && all.columns[k])
            memcpy(columns[k], (char *)all.columns[k] + (size_t)all.own.first * size,
                   (size_t)all.own.count * size);
    return done;
}
