/* Lists the stages of all elements in the order in which they run. */
#include "model.h"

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

bool kd_model_list_stages(kd_model *model, GError **error)
{
    size_t count = 0;
    for (int i = 0; i < model->element_count; i++)
        count += model->elements[i].stages->len;
    model->stages = g_new0(kd_stage *, count + 1);
    for (int i = 0; i < model->element_count; i++) {
        kd_element *element = &model->elements[i];
        element->first_stage = model->stage_count;
        list_passage(model, element, false);
        if (model->ring.periodic && element->last_arc &&
            !list_second_passage(model, element, error))
            return false;
        warn_of_unused_buffers(model, element);
    }
    note_lending(model);
    return true;
}
