/* Moves a beam onto a model of another shape. A new number may give an element other stages or
 * buffers: a strength that leaves 0, or a mode that starts to outlast the turn. */
#include "tracker.h"

#include "core/support/host.h"

#include <string.h>

static bool same_stage(const kd_stage *a, const kd_stage *b)
{
    return a->kind == b->kind && a->code == b->code && a->every == b->every &&
           memcmp(&a->grid.shape, &b->grid.shape, sizeof a->grid.shape) == 0 &&
           memcmp(&a->binding, &b->binding, sizeof a->binding) == 0 && !a->input == !b->input &&
           (!a->input || a->input->offset == b->input->offset) && !a->output == !b->output &&
           (!a->output || a->output->offset == b->output->offset) &&
           (!a->fields || kd_record_length(a) == kd_record_length(b));
}

static bool same_element(const kd_element *a, const kd_element *b)
{
    if (!a || !b)
        return a == b;
    bool same = a->instance.plugin == b->instance.plugin && a->state == b->state &&
                a->constants_size == b->constants_size && a->stages->len == b->stages->len &&
                a->stores->len == b->stores->len;
    for (guint i = 0; same && i < a->stages->len; i++)
        same = same_stage(&g_array_index(a->stages, kd_stage, i),
                          &g_array_index(b->stages, kd_stage, i));
    for (guint i = 0; same && i < a->stores->len; i++) {
        const kd_store *first = a->stores->pdata[i], *second = b->stores->pdata[i];
        same = first->offset == second->offset && first->buffer.length == second->buffer.length;
    }
    return same;
}

bool kd_models_have_one_shape(const kd_model *a, const kd_model *b)
{
    bool same = a->element_count == b->element_count;
    for (int i = 0; same && i < a->element_count; i++)
        same = same_element(&a->elements[i], &b->elements[i]) &&
               same_element(a->elements[i].wrapper, b->elements[i].wrapper) &&
               same_element(a->elements[i].stepper, b->elements[i].stepper);
    return same;
}

static bool measure_alike(const GPtrArray *old, const GPtrArray *new)
{
    bool alike = old->len == new->len;
    for (guint i = 0; alike && i < old->len; i++) {
        const kd_stage *a = old->pdata[i], *b = new->pdata[i];
        alike = a->binding.element == b->binding.element && a->every == b->every &&
                a->binding.cells == b->binding.cells &&
                (!a->fields || kd_record_length(a) == kd_record_length(b));
    }
    return alike;
}

bool kd_tracker_can_reshape(const kd_tracker *tracker, const kd_model *model)
{
    const kd_model *old = tracker->model;
    bool can = old->element_count == model->element_count && old->state_size == model->state_size &&
               old->columns->len == model->columns->len && old->can_lose >= model->can_lose &&
               measure_alike(old->deposits, model->deposits) &&
               measure_alike(old->monitors, model->monitors) &&
               !model->elements[tracker->position.element].merged_into &&
               tracker->submitted == tracker->collected;
    for (int i = 0; can && i < model->element_count; i++)
        can = old->elements[i].instance.plugin == model->elements[i].instance.plugin &&
              old->elements[i].state == model->elements[i].state;
    for (guint c = 0; can && c < model->columns->len; c++)
        can = g_str_equal(old->columns->pdata[c], model->columns->pdata[c]);
    return can;
}

static bool is_untouched(const kd_store *store, const char *arena)
{
    return memcmp(arena + store->offset, store->buffer.initial, kd_store_size(store)) == 0;
}

/* A buffer keeps what it holds if it keeps its size, and the new parameters fill it alike. */
static bool carry_buffers(kd_tracker *tracker, const kd_element *old, const kd_element *element,
                          const char *arena, GError **error)
{
    kd_backend *backend = tracker->backend;
    bool forgets = false;
    for (guint i = 0; old && element && i < old->stores->len; i++) {
        const kd_store *before = old->stores->pdata[i],
                       *store = kd_element_find_store(element, before->name);
        const size_t size = kd_store_size(before);
        if (store &&
            (store->buffer.from != before->buffer.from || store->buffer.to != before->buffer.to))
            tracker->started = false;
        if (!store || kd_store_size(store) != size)
            forgets |= !is_untouched(before, arena);
        else if (memcmp(store->buffer.initial, before->buffer.initial, size) == 0 &&
                 !backend->class->write(backend, backend->memory.arena + store->offset,
                                        arena + before->offset, size, error))
            return false;
    }
    if (forgets)
        kd_warn_at(
            &tracker->model->warnings, element->instance.place,
            "the change gives it other buffers, so any memory of earlier turns starts afresh");
    return true;
}

static bool carry_over(kd_tracker *tracker, kd_backend *from, const char *recorded, GError **error)
{
    kd_backend *to = tracker->backend;
    const kd_model *old = from->model, *model = tracker->model;
    char *arena = kd_host_allocate((double)old->arena_size);
    bool done =
        (arena || kd_fail(error, KD_ERROR_RUN, "no memory to move the elements' buffers")) &&
        from->class->read(from, arena, from->memory.arena, old->arena_size, error) &&
        from->class->read(from, tracker->status, from->memory.status, kd_status_size(old), error) &&
        to->class->write(to, to->memory.status, tracker->status, kd_status_size(model), error);
    for (int i = 0; done && i < model->element_count; i++)
        done = carry_buffers(tracker, &old->elements[i], &model->elements[i], arena, error) &&
               carry_buffers(tracker, old->elements[i].wrapper, model->elements[i].wrapper, arena,
                             error);
    for (guint i = 0; done && i < model->monitors->len; i++) {
        const kd_stage *before = old->monitors->pdata[i], *record = model->monitors->pdata[i];
        memcpy(tracker->recorded_row + record->binding.constants,
               recorded + before->binding.constants,
               MIN(before->element->constants_size, record->element->constants_size));
    }
    kd_host_free(arena);
    return done;
}

bool kd_tracker_reshape(kd_tracker *tracker, GError **error)
{
    kd_backend *from = tracker->backend;
    g_autoptr(kd_backend) backend = tracker->devices->open_site(tracker, from->site, error);
    if (!backend)
        return false;
    g_autofree char *recorded = g_steal_pointer(&tracker->recorded_row);
    g_autofree bool *warned = g_steal_pointer(&tracker->warned_outside);
    kd_tracker_free_host_side(tracker);
    backend->memory.beam = from->memory.beam;
    if (!kd_tracker_equip(tracker, backend, "as before a change", error))
        return false;
    memcpy(tracker->warned_outside, warned, tracker->model->deposits->len * sizeof *warned);
    tracker->backend = g_steal_pointer(&backend);
    tracker->reached = kd_cursor_at(tracker->model, tracker->position);
    tracker->pace = (kd_pace){0};
    const bool done = carry_over(tracker, from, recorded, error) &&
                      (!kd_tracker_is_unmarked(tracker) || kd_tracker_revive(tracker, error));
    /* The particles stay in the memory of the first back end. */
    if (tracker->first_backend)
        kd_backend_free(from);
    else
        tracker->first_backend = from;
    return done;
}
