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

bool kd_have_same_stages(const kd_element *old, const kd_element *made)
{
    bool same =
        old->stages->len == made->stages->len && old->constants_size == made->constants_size;
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++)
        same &= old->bound[k] ? made->bound[k] != NULL
                              : old->binding.buffer[k] == made->binding.buffer[k];
    for (guint i = 0; same && i < old->stages->len; i++) {
        const kd_stage *a = &g_array_index(old->stages, kd_stage, i),
                       *b = &g_array_index(made->stages, kd_stage, i);
        same = a->kind == b->kind && a->code == b->code && a->inverse == b->inverse &&
               a->own_constants == b->own_constants && a->second_passage == b->second_passage &&
               a->every == b->every && a->binding.cells == b->binding.cells &&
               a->convert == b->convert && a->on_host == b->on_host &&
               a->on_device == b->on_device &&
               memcmp(&a->grid.shape, &b->grid.shape, sizeof a->grid.shape) == 0 &&
               (!a->fields || kd_record_length(a) == kd_record_length(b));
    }
    return same;
}

static bool can_replace(const kd_element *old, const kd_element *made)
{
    if (!old || !made)
        return old == made;
    bool can = stands_alone(old) && stands_alone(made) && kd_have_same_stages(old, made) &&
               kd_element_is_steady(old) == kd_element_is_steady(made);
    for (guint i = 0; i < old->stages->len; i++)
        can &= g_array_index(old->stages, kd_stage, i).kind == KD_STAGE_MAP;
    return can;
}

static GPtrArray *own_list(GArray *owned)
{
    return kd_own(owned, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref);
}

kd_model kd_trial_of(const kd_model *model)
{
    kd_model trial = *model;
    trial.owned = kd_owned_new();
    trial.reader.memory = own_list(trial.owned);
    trial.stores = own_list(trial.owned);
    g_queue_init(&trial.warnings);
    return trial;
}

void kd_take_warnings(kd_model *model, kd_model *trial)
{
    for (char *warning; (warning = g_queue_pop_head(&trial->warnings));)
        if (!model || g_queue_find_custom(&model->warnings, warning, (GCompareFunc)strcmp))
            g_free(warning);
        else
            g_queue_push_tail(&model->warnings, warning);
}

/* This one also reads, with the model's variables. */
static kd_model open_trial(const kd_model *model)
{
    kd_model trial = kd_trial_of(model);
    kd_reader_init(&trial.reader, model->lattice, model->reader.registry, model->reader.precision);
    kd_variables_release(trial.reader.variables);
    trial.reader.variables = g_rc_box_acquire(model->reader.variables);
    trial.reader.start_time = model->reader.start_time;
    trial.companions = g_ptr_array_new_with_free_func(g_free);
    kd_own(trial.owned, g_ptr_array_ref(trial.reader.memory), (GDestroyNotify)g_ptr_array_unref);
    return trial;
}

static void close_trial(kd_model *trial)
{
    for (guint i = 0; i < trial->companions->len; i++)
        kd_element_clear(trial->companions->pdata[i]);
    g_ptr_array_unref(trial->companions);
    kd_take_warnings(NULL, trial);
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
    for (guint k = element->first_use; k < element->end_use; k++)
        model->reader.uses->pdata[k] = trial->reader.uses->pdata[k - element->first_use];
    kd_take_warnings(model, trial);
}

bool kd_model_renew_element(kd_model *model, int index)
{
    kd_element *element = &model->elements[index];
    const kd_element old = *element;
    const kd_plugin *plugin = old.instance.plugin;
    if (!plugin || !stands_alone(element))
        return false;
    kd_model trial = open_trial(model);
    trial.reader.warnings = &trial.warnings;
    *element = (kd_element){.name = old.name, .first_copy = old.first_copy, .repeats = old.repeats};
    bool same = kd_model_read_element(&trial, index, NULL) && element->instance.plugin == plugin &&
                trial.reader.tables->len == 0 &&
                trial.reader.knobs->len == old.end_knob - old.first_knob &&
                trial.reader.uses->len == old.end_use - old.first_use &&
                (!plugin->length || plugin->length(element->instance.self) == old.length) &&
                !element->wrapper == !old.wrapper;
    element->has_variables = old.has_variables;
    if (same && old.wrapper)
        element->wrapper->has_variables = old.wrapper->has_variables;
    same = same && kd_element_create(&trial, element, NULL) && can_replace(&old, element) &&
           can_replace(old.wrapper, element->wrapper);
    kd_element made = *element;
    *element = old;
    if (same)
        take_values(model, element, &made, &trial);
    kd_element_clear(&made);
    close_trial(&trial);
    return same;
}
