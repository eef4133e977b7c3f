/* Records in the last turn of a run, for monitors that are not due in it. What they measure for
 * that is put back afterwards, so a run that goes on has the bits of one that never stopped. */
#include "core/support/host.h"
#include "tracker.h"

void kd_tracker_record_last_turn(kd_tracker *tracker, int64_t turns)
{
    if (!tracker || turns == tracker->recorded_turns)
        return;
    tracker->recorded_turns = MAX(turns, 0);
    kd_tracker_forget_windows(tracker);
}

int64_t kd_tracker_get_record_interval(const kd_tracker *tracker, size_t monitor)
{
    const GPtrArray *monitors = tracker ? tracker->model->monitors : NULL;
    return monitors && monitor < monitors->len ? ((kd_stage *)monitors->pdata[monitor])->every : 0;
}

int64_t kd_tracker_extra_turn(const kd_tracker *tracker)
{
    const GPtrArray *monitors = tracker->model->monitors;
    for (guint i = 0; tracker->recorded_turns > 0 && i < monitors->len; i++)
        if ((tracker->recorded_turns - 1) % ((kd_stage *)monitors->pdata[i])->every != 0)
            return tracker->recorded_turns - 1;
    return -1;
}

/* Whether it changes nothing but its element's buffers. */
static bool only_measures(const kd_stage *stage)
{
    bool moves = stage->kind == KD_STAGE_MAP || stage->kind == KD_STAGE_RECORD;
    for (const kd_access *column =
             stage->kind == KD_STAGE_WHOLE_BEAM ? kd_element_code(stage->element)->columns : NULL;
         column && column->name; column++)
        moves |= column->written;
    return !moves;
}

/* The first stage that is due with every record, but not in this turn. */
static const kd_stage *find_start(const kd_model *model, const kd_stage *record, int64_t turn)
{
    const kd_element *owner = record->element;
    for (guint i = 0; i < model->deposits->len; i++) {
        const kd_stage *deposit = model->deposits->pdata[i];
        if (deposit->lent == record->input && deposit->element != owner)
            return turn % deposit->every != 0 ? deposit : record;
    }
    for (int i = owner->first_stage; i < record->index; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->element == owner && only_measures(stage) && turn % stage->every != 0 &&
            record->every % stage->every == 0)
            return stage;
    }
    return record;
}

static int compare(const void *one, const void *other)
{
    return ((const kd_extra_record *)one)->start->index -
           ((const kd_extra_record *)other)->start->index;
}

GArray *kd_list_extra_records(const kd_model *model, int64_t turn)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(kd_extra_record));
    for (guint i = 0; i < model->monitors->len; i++) {
        const kd_stage *record = model->monitors->pdata[i];
        if (turn % record->every != 0)
            g_array_append_vals(list, &(kd_extra_record){record, find_start(model, record, turn)},
                                1);
    }
    g_array_sort(list, compare);
    return list;
}

static bool copy_buffers(kd_backend *backend, const kd_element *element, char *kept, bool back,
                         GError **error)
{
    for (guint i = 0; i < element->stores->len; i++) {
        const kd_store *store = element->stores->pdata[i];
        char *place = backend->memory.arena + store->offset;
        const size_t size = kd_store_size(store);
        if (size > 0 && !(back ? backend->class->write(backend, place, kept, size, error)
                               : backend->class->read(backend, kept, place, size, error)))
            return false;
        kept += size;
    }
    return true;
}

bool kd_tracker_measure(kd_tracker *tracker, const kd_extra_record *extra, int64_t turn,
                        GError **error)
{
    const kd_model *model = tracker->model;
    const kd_element *owner = extra->start->element;
    const kd_store *input = extra->record->input;
    kd_backend *backend = tracker->backend;
    kd_pass pass = {.turn = turn, .steps = tracker->steps};
    for (int i = extra->start->index; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->element != owner || !only_measures(stage))
            break;
        pass.steps[pass.step_count++] = (kd_step){stage, turn};
    }
    double bytes = 0;
    for (guint i = 0; pass.step_count > 0 && i < owner->stores->len; i++)
        bytes += (double)kd_store_size(owner->stores->pdata[i]);
    char *kept = kd_host_allocate(bytes);
    const bool done =
        (kept || kd_fail(error, KD_ERROR_RUN, "no memory for the last record of \"%s\"",
                         extra->record->element->name)) &&
        (pass.step_count == 0 || (copy_buffers(backend, owner, kept, false, error) &&
                                  backend->class->run(backend, &pass, error))) &&
        backend->class->read(backend, tracker->records, backend->memory.arena + input->offset,
                             kd_store_size(input), error) &&
        (pass.step_count == 0 || copy_buffers(backend, owner, kept, true, error));
    kd_host_free(kept);
    return done;
}
