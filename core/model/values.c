/* Gives one element new values, and leaves the rest of the model as it is. The element is read and
 * created again on trial. If it comes out with the same shape, the old one takes its `self`. */
#include "model.h"

#include <string.h>

typedef struct {
    void *item;
    GDestroyNotify release;
} possession;

void *kd_own(GArray *owned, void *item, GDestroyNotify release)
{
    g_array_append_vals(owned, &(possession){item, release}, 1);
    return item;
}

GArray *kd_owned_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(possession));
}

void kd_owned_free(GArray *owned)
{
    for (guint i = owned->len; i-- > 0;)
        g_array_index(owned, possession, i).release(g_array_index(owned, possession, i).item);
    g_array_unref(owned);
}

/* Buffers, state and watches tie an element to others, or to what has built up. */
static bool stands_alone(const kd_element *element)
{
    const kd_plugin *plugin = element->instance.plugin;
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++)
        if (element->bound[k])
            return false;
    return element->stores->len == 0 && !element->watch && !element->extended_code &&
           !element->has_programs && element->first_source == element->end_source &&
           !plugin->merge && !plugin->review && !plugin->arc_length && !plugin->rf_gain;
}

static bool has_same_stages(const kd_element *old, const kd_element *new)
{
    if (!old || !new)
        return old == new;
    bool same = stands_alone(old) && stands_alone(new) && old->stages->len == new->stages->len &&
                old->constants_size ==
                    new->constants_size &&memcmp(old->binding.buffer, new->binding.buffer,
                                                 sizeof old->binding.buffer) == 0 &&
                kd_element_is_steady(old) == kd_element_is_steady(new);
    for (guint i = 0; same && i < old->stages->len; i++) {
        const kd_stage *a = &g_array_index(old->stages, kd_stage, i),
                       *b = &g_array_index(new->stages, kd_stage, i);
        same = a->kind == KD_STAGE_MAP && b->kind == KD_STAGE_MAP && a->code == b->code &&
               a->inverse == b->inverse && a->own_constants == b->own_constants &&
               a->second_passage == b->second_passage;
    }
    return same;
}

/* The model as the trial sees it: what `create` adds goes to lists of the trial's own. */
static kd_model open_trial(const kd_model *model)
{
    kd_model trial = *model;
    kd_reader_init(&trial.reader, model->lattice, model->reader.registry, model->reader.precision);
    trial.reader.variables = g_rc_box_acquire(model->reader.variables);
    trial.reader.start_time = model->reader.start_time;
    trial.owned = kd_owned_new();
    trial.companions = g_ptr_array_new_with_free_func(g_free);
    trial.stores = g_ptr_array_new_with_free_func(g_free);
    g_queue_init(&trial.warnings);
    kd_own(trial.owned, g_ptr_array_ref(trial.reader.memory), (GDestroyNotify)g_ptr_array_unref);
    return trial;
}

static void close_trial(kd_model *trial)
{
    for (guint i = 0; i < trial->companions->len; i++)
        kd_element_clear(trial->companions->pdata[i]);
    g_ptr_array_unref(trial->companions);
    g_ptr_array_unref(trial->stores);
    g_queue_clear_full(&trial->warnings, g_free);
    g_clear_pointer(&trial->owned, kd_owned_free);
    kd_reader_clear(&trial->reader);
}

static void take_values(kd_model *model, kd_element *element, const kd_element *made,
                        kd_model *trial)
{
    element->instance.self = made->instance.self;
    if (element->wrapper)
        element->wrapper->instance.self = made->wrapper->instance.self;
    g_clear_pointer(&element->values, kd_owned_free);
    element->values = g_steal_pointer(&trial->owned);
    for (guint k = element->first_knob; k < element->end_knob; k++)
        g_array_index(model->reader.knobs, kd_knob, k) =
            g_array_index(trial->reader.knobs, kd_knob, k - element->first_knob);
    for (char *warning; (warning = g_queue_pop_head(&trial->warnings));)
        if (g_queue_find_custom(&model->warnings, warning, (GCompareFunc)strcmp))
            g_free(warning);
        else
            g_queue_push_tail(&model->warnings, warning);
}

bool kd_model_renew_element(kd_model *model, int index)
{
    kd_element *element = &model->elements[index];
    const kd_element old = *element;
    const kd_plugin *plugin = old.instance.plugin;
    if (!plugin || !stands_alone(element) || model->reader.uses->len > 0)
        return false;
    kd_model trial = open_trial(model);
    trial.reader.warnings = &trial.warnings;
    *element = (kd_element){.name = old.name, .first_copy = old.first_copy, .repeats = old.repeats};
    const bool same =
        kd_model_read_element(&trial, index, NULL) && element->instance.plugin == plugin &&
        trial.reader.tables->len == 0 && trial.reader.knobs->len == old.end_knob - old.first_knob &&
        (!plugin->length || plugin->length(element->instance.self) == old.length) &&
        !element->wrapper == !old.wrapper && kd_element_create(&trial, element, NULL) &&
        has_same_stages(&old, element) && has_same_stages(old.wrapper, element->wrapper);
    kd_element made = *element;
    *element = old;
    if (same)
        take_values(model, element, &made, &trial);
    kd_element_clear(&made);
    close_trial(&trial);
    return same;
}
