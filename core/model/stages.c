/* Lists the stages of all elements in the order in which they run, and places their constants. */
#include "model.h"

#include <kickdrift/kernel/motion.h>

static kd_stage *stage_of(const kd_element *element, guint index)
{
    return &g_array_index(element->stages, kd_stage, index);
}

static void list_stage(kd_model *model, kd_stage *stage)
{
    GPtrArray *const lists[KD_STAGE_WHOLE_BEAM + 1] = {[KD_STAGE_DEPOSIT] = model->deposits,
                                                       [KD_STAGE_CONVOLUTION] = model->convolutions,
                                                       [KD_STAGE_RECORD] = model->monitors};
    stage->index = model->stage_count++;
    model->stages[stage->index] = stage;
    if (lists[stage->kind]) {
        stage->serial = (int)lists[stage->kind]->len;
        g_ptr_array_add(lists[stage->kind], stage);
    }
}

/* Returns how many there were. */
static int list_passage(kd_model *model, const kd_element *element, bool second)
{
    const int before = model->stage_count;
    for (guint k = 0; k < element->stages->len; k++)
        if (stage_of(element, k)->second_passage == second)
            list_stage(model, stage_of(element, k));
    return model->stage_count - before;
}

/* The RF elements and the arc after them make the map that a particle may pass twice. */
static bool list_second_passage(kd_model *model, const kd_element *arc, GError **error)
{
    bool within = false;
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        const bool belongs = element->instance.plugin->rf_gain || element->arc_length != 0;
        if (belongs && (element > arc || (element != arc && element->arc_length != 0)))
            return kd_fail_at(error, element->instance.place,
                              "a periodic ring has one drift, with all RF directly before it; "
                              "move or remove \"%s\"",
                              element->name);
        if (!belongs && within && element < arc && element->stages->len > 0)
            return kd_fail_at(error, element->instance.place,
                              "a periodic ring has its RF directly before the drift; move \"%s\" "
                              "in front of the RF or behind the drift",
                              element->name);
        if (belongs && list_passage(model, element, true) == 0)
            return kd_fail_at(error, element->instance.place,
                              "the type \"%s\" cannot work in a periodic ring; use another",
                              element->instance.plugin->type);
        within |= belongs;
    }
    return true;
}

/* A profile may make its bins from its deposit by a solve. */
static void note_lending(kd_model *model)
{
    for (guint i = 0; i < model->deposits->len; i++) {
        kd_stage *deposit = model->deposits->pdata[i];
        const GPtrArray *stores = deposit->element->stores;
        for (guint k = 0; k < stores->len; k++) {
            const kd_store *store = stores->pdata[k];
            if (store->borrowed && (store == deposit->output || kd_store_has_bins(store)))
                deposit->lent = store;
        }
    }
}

static void warn_of_unused_buffers(kd_model *model, const kd_element *element)
{
    for (guint k = 0; k < element->stores->len; k++) {
        const kd_store *store = element->stores->pdata[k];
        if (store->buffer.unused && !store->borrowed)
            kd_warn_at(&model->warnings, element->instance.place, "%s", store->buffer.unused);
    }
}

/* A length may be a formula, since it cannot change under a beam. */
static bool can_merge(const kd_element *element)
{
    const kd_plugin *plugin = element->instance.plugin;
    return plugin->merge && !element->wrapper && element->step_length == 0 && !element->follows &&
           (plugin->length || !element->has_variables);
}

static void merge_neighbours(kd_model *model)
{
    kd_element *first = NULL, *taken = NULL; /* of the run so far */
    for (kd_element *next = model->elements; next < model->elements + model->element_count;
         next++) {
        const kd_instance *own = &next->instance;
        first = next->stop ? NULL : first;
        if (next->stages->len == 0 && next->step_length == 0)
            continue;
        if (first && can_merge(next) && own->plugin == first->instance.plugin &&
            own->plugin->merge(first->instance.self, own->self)) {
            g_array_set_size(next->stages, 0);
            while (taken < next)
                (++taken)->merged_into = first;
        } else {
            first = taken = can_merge(next) ? next : NULL;
        }
    }
}

/* Gives an element its place in a turn's row. Those between two steps of the reference share a
 * kd_frame, which is at `*frame` unless that is -1. */
static void place_constants(kd_model *model, kd_element *element, int64_t *frame)
{
    const kd_plugin *plugin = element ? element->instance.plugin : NULL;
    if (!plugin || (element->stages->len == 0 && plugin->state_size == 0))
        return;
    element->has_turn = plugin->turn != NULL;
    element->opens_frame = plugin->code && plugin->code->uses_motion && *frame < 0;
    if (element->opens_frame) {
        *frame = (int64_t)model->row_size;
        model->row_size += kd_round_up(sizeof(kd_frame), 16);
    }
    element->binding.constants = (uint32_t)model->row_size;
    element->binding.frame = (uint32_t)MAX(*frame, 0);
    model->row_size += kd_round_up(element->constants_size, 16);
    for (guint k = 0; k < element->stages->len; k++) {
        stage_of(element, k)->binding.constants =
            element->binding.constants + stage_of(element, k)->own_constants;
        stage_of(element, k)->binding.frame = element->binding.frame;
    }
}

static void list_part(kd_model *model, const kd_element *companion, guint first_half,
                      guint end_half)
{
    const guint count = companion ? companion->stages->len : 0;
    for (guint k = first_half * count / 2; k < end_half * count / 2; k++)
        list_stage(model, stage_of(companion, k));
}

static bool list_element(kd_model *model, kd_element *element, int64_t *frame, GError **error)
{
    const kd_element *wrapper = element->stages->len > 0 ? element->wrapper : NULL;
    *frame = element->step_length != 0 && !kd_element_steps_last(element) ? -1 : *frame;
    place_constants(model, element->wrapper, frame);
    place_constants(model, element, frame);
    *frame = element->step_length != 0 ? -1 : *frame;
    place_constants(model, element->stepper, frame);
    if (model->row_size > G_MAXINT32)
        return kd_fail_at(error, element->instance.place, "the constants of a turn are too large");
    element->first_stage = model->stage_count;
    list_part(model, wrapper, 0, 1);
    list_passage(model, element, false);
    list_part(model, wrapper, 1, 2);
    if (model->ring.periodic && element->last_arc && !list_second_passage(model, element, error))
        return false;
    list_part(model, element->stepper, 0, 2);
    warn_of_unused_buffers(model, element);
    return true;
}

bool kd_model_list_stages(kd_model *model, GError **error)
{
    if (model->ring.simplify)
        merge_neighbours(model);
    size_t count = 0;
    for (int i = 0; i < model->element_count; i++)
        count += model->elements[i].stages->len;
    for (guint i = 0; i < model->companions->len; i++)
        count += ((kd_element *)model->companions->pdata[i])->stages->len;
    model->stages = g_new0(kd_stage *, count + 1);
    int64_t frame = -1;
    for (int i = 0; i < model->element_count; i++)
        if (!list_element(model, &model->elements[i], &frame, error))
            return false;
    note_lending(model);
    return true;
}
