/* Makes elements follow formulas of programs. A number that `turn` reads is just replaced. For one
 * that `create` reads, the element is created again whenever it changes, in the same `self`, and
 * must ask for the same stages and sizes. */
#include "model.h"

#include <string.h>

typedef struct {
    kd_element *element;
    void *as_read;   /* its `self` before `create` */
    GPtrArray *uses; /* those that move, and that `create` reads */
    bool refills;    /* they change what a buffer holds, or `self` is read while the beam passes */
} follower;

static void add_follower(kd_model *model, kd_element *element, const kd_element *host)
{
    follower *own = NULL;
    for (guint k = host->first_use; element && k < host->end_use; k++) {
        kd_use *use = model->reader.uses->pdata[k];
        if (use->self != element->instance.self || use->is_knob || !use->target)
            continue;
        element->has_variables = true;
        if (use->moves && !own) {
            own = kd_own(model->owned, g_new0(follower, 1), g_free);
            own->element = element;
            own->as_read = kd_own(
                model->owned, g_memdup2(use->self, element->instance.plugin->self_size), g_free);
            own->uses = kd_own(model->owned, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
            element->has_programs = element->follows = true;
            element->values = kd_owned_new();
            g_ptr_array_add(model->followers, own);
        }
        if (use->moves)
            g_ptr_array_add(own->uses, use);
    }
}

void kd_element_note_variables(kd_model *model, kd_element *element)
{
    add_follower(model, element, element);
    add_follower(model, element->wrapper, element);
}

static bool has_same_bins(const kd_buffer *a, const kd_buffer *b)
{
    return a->length == b->length && a->from == b->from && a->to == b->to && a->every == b->every &&
           a->windows.count == b->windows.count && a->windows.pitch == b->windows.pitch &&
           (a->windows.count == 0 || memcmp(a->windows.buckets, b->windows.buckets,
                                            (size_t)a->windows.count * sizeof(int64_t)) == 0);
}

static bool is_only_read(const kd_element *element, const kd_store *store)
{
    for (guint i = 0; i < element->stages->len; i++)
        if (g_array_index(element->stages, kd_stage, i).output == store)
            return false;
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++)
        if (element->bound[k] == store)
            return !store->borrowed && !kd_element_code(element)->buffers[k].written;
    return false;
}

/* Why `made` cannot stand for `old`, or NULL. */
static const char *find_difference(const kd_element *old, const kd_element *made, bool may_refill)
{
    const kd_plugin *plugin = old->instance.plugin;
    if ((plugin->length ? plugin->length(old->instance.self) : 0) +
            (plugin->arc_length ? plugin->arc_length(old->instance.self) : 0) !=
        old->length)
        return "the element's length";
    if (made->watch || old->extended_code != made->extended_code || !kd_have_same_stages(old, made))
        return "the element's stages";
    if (old->stores->len != made->stores->len)
        return "the element's buffers";
    for (guint i = 0; i < old->stores->len; i++) {
        const kd_store *a = old->stores->pdata[i], *b = made->stores->pdata[i];
        if (strcmp(a->name, b->name) != 0 || !has_same_bins(&a->buffer, &b->buffer))
            return "the size or the bins of a buffer";
        if (memcmp(a->buffer.initial, b->buffer.initial, kd_store_size(a)) != 0 &&
            !(may_refill ? is_only_read(old, a) : a->refilled))
            return "a buffer that holds state, or that others use";
    }
    return NULL;
}

static void take_buffers(follower *own, const kd_element *made)
{
    for (guint i = 0; i < made->stores->len; i++) {
        kd_store *store = own->element->stores->pdata[i], *fresh = made->stores->pdata[i];
        fresh->offset = store->offset;
        if (memcmp(store->buffer.initial, fresh->buffer.initial, kd_store_size(store)) == 0)
            continue;
        memcpy(store->buffer.initial, fresh->buffer.initial, kd_store_size(store));
        own->refills = store->refilled = true;
    }
}

/* With the uses' `next` values. If that fails, with an `error` or a `difference`, all stays as it
 * was. A `rehearsal` is at load, when warnings are kept and buffers may yet be marked. */
static bool create_again(kd_model *model, follower *own, bool rehearsal, const char **difference,
                         GError **error)
{
    kd_element *element = own->element;
    const kd_element old = *element;
    void *self = old.instance.self;
    const size_t size = old.instance.plugin->self_size;
    g_autofree void *before = g_memdup2(self, size);
    kd_model trial = kd_trial_of(model);
    memcpy(self, own->as_read, size);
    for (kd_use **use = (kd_use **)own->uses->pdata, **end = use + own->uses->len; use < end; use++)
        *(*use)->target = (*use)->next;
    *element = (kd_element){.instance = old.instance,
                            .name = old.name,
                            .first_copy = old.first_copy,
                            .first_use = old.first_use,
                            .end_use = old.end_use,
                            .has_variables = true,
                            .wrapper = old.wrapper};
    kd_element_init(element, old.binding.element);
    const bool created = kd_element_create(&trial, element, error);
    kd_element made = *element;
    *element = old;
    *difference = created ? find_difference(&old, &made, rehearsal) : NULL;
    const bool done = created && !*difference;
    if (done) {
        g_autofree void *after = g_memdup2(self, size);
        take_buffers(own, &made);
        memcpy(self, before, size); /* for the plugin's clean-up */
        kd_owned_free(element->values);
        element->values = trial.owned;
        memcpy(self, after, size);
    } else {
        kd_owned_free(trial.owned);
    }
    for (kd_use **use = (kd_use **)own->uses->pdata, **end = use + own->uses->len; use < end; use++)
        if (done)
            (*use)->last = (*use)->next;
        else
            *(*use)->target = (*use)->last;
    if (!done)
        memcpy(self, before, size);
    kd_take_warnings(done && rehearsal ? model : NULL, &trial);
    kd_element_clear(&made);
    return done;
}

/* Finds the use that makes a difference by itself, or else blames the first. */
static bool refuse_difference(kd_model *model, follower *own, kd_moment moment,
                              const char *difference, GError **error)
{
    const kd_use *blamed = own->uses->pdata[0];
    const char *alone = NULL;
    for (guint i = 0; error && !alone && i < own->uses->len; i++) {
        for (guint k = 0; k < own->uses->len; k++)
            ((kd_use *)own->uses->pdata[k])->next = ((kd_use *)own->uses->pdata[k])->last;
        kd_use *use = own->uses->pdata[i];
        kd_use_evaluate(use, moment, &use->next, NULL);
        create_again(model, own, !model->built, &alone, NULL);
        blamed = alone ? use : blamed;
    }
    g_autofree char *reason = g_strdup_printf("by turn %" G_GINT64_FORMAT " that would change %s",
                                              moment.turn, alone ? alone : difference);
    return kd_refuse_moving(blamed, reason, error);
}

static bool follow(kd_model *model, follower *own, kd_moment moment, GError **error)
{
    const kd_use *changed = NULL;
    for (guint i = 0; i < own->uses->len; i++) {
        kd_use *use = own->uses->pdata[i];
        if (!kd_use_evaluate(use, moment, &use->next, error))
            return false;
        changed = changed || kd_same_bits(use->next, use->last) ? changed : use;
    }
    const char *difference = NULL;
    g_autoptr(GError) cause = NULL;
    if (!changed || create_again(model, own, !model->built, &difference, &cause))
        return true;
    return difference
               ? refuse_difference(model, own, moment, difference, error)
               : kd_fail(error, KD_ERROR_INPUT,
                         "%s (in turn %" G_GINT64_FORMAT ", in which " KD_QUOTED " is %.15g)",
                         cause->message, moment.turn, KD_QUOTE(changed->formula->text),
                         changed->next);
}

bool kd_model_follow(const kd_model *model, const kd_clock *clock, GError **error)
{
    const kd_moment now = {clock->start.turn, clock->start.time};
    kd_variables *variables = model->reader.variables;
    bool done = true;
    if (variables->moving->len > 0) {
        done = kd_variables_visit(variables, now, &model->reader.root, error);
        for (guint i = 0; model->stages && i < model->followers->len; i++)
            done &= follow((kd_model *)model, model->followers->pdata[i], now, error);
        kd_variables_show(variables, now);
    }
    for (guint i = 0; i < model->reader.driven->len; i++) {
        const kd_driven *driven = &g_array_index(model->reader.driven, kd_driven, i);
        if (driven->program->use)
            done &= kd_use_evaluate(driven->program->use, now, driven->target, error);
        else
            *driven->target = kd_program_value(driven->program, now.turn, now.time);
    }
    return done;
}

static bool has_stage(const kd_element *element, kd_stage_kind kind)
{
    for (guint i = 0; i < element->stages->len; i++)
        if (g_array_index(element->stages, kd_stage, i).kind == kind)
            return true;
    return false;
}

bool kd_model_rehearse(kd_model *model, GError **error)
{
    for (guint i = 0; i < model->followers->len; i++) {
        follower *own = model->followers->pdata[i];
        /* A watch follows programs into the next turn while its element's `turn` is running. */
        if (own->element->watch || has_stage(own->element, KD_STAGE_CONVOLUTION) ||
            has_stage(own->element, KD_STAGE_GRID_DEPOSIT) ||
            has_stage(own->element, KD_STAGE_GRID_CONVOLUTION))
            return kd_refuse_moving(own->uses->pdata[0],
                                    own->element->watch
                                        ? "an element that watches the RF reads this number once"
                                        : "the element's response is worked out once",
                                    error);
        own->refills = has_stage(own->element, KD_STAGE_WHOLE_BEAM);
        for (guint k = 0; k < 2 * own->uses->len; k++)
            if (!follow(model, own, ((kd_use *)own->uses->pdata[k / 2])->reached[k % 2], error))
                return false;
        for (guint k = 0; own->refills && k < own->uses->len; k++)
            g_ptr_array_add(model->refilling, own->uses->pdata[k]);
    }
    model->built = true;
    return kd_model_follow(model, &model->start, error);
}
