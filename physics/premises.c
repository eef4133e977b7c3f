#include "premises.h"

#include "core/model/creation.h"

static struct kd_premises *premises_of(kd_setup *setup)
{
    kd_element *element = of(setup)->element;
    if (!require(setup, of(setup)->instance->plugin->kind == KD_ELEMENT,
                 "only elements have the service ", KD_EXT_PREMISES))
        return NULL;
    if (!element->premises)
        element->premises = setup->allocate(setup, 1, sizeof *element->premises);
    return element->premises;
}

static void is_fresh(kd_setup *setup, const char *key, const kd_buffer *measured)
{
    struct kd_premises *own = premises_of(setup);
    if (!own)
        return;
    own->fresh_key = key;
    own->measured = measured;
}

static void holds_bunches(kd_setup *setup, const char *key, const kd_buffer *bins)
{
    struct kd_premises *own = premises_of(setup);
    if (!own)
        return;
    own->bunches_key = key;
    own->bins = *bins;
}

static void starts_steady(kd_setup *setup, const char *key, const char *otherwise)
{
    struct kd_premises *own = premises_of(setup);
    if (!own)
        return;
    own->steady_key = key;
    own->otherwise = otherwise;
}

const kd_ext_premises kd_premise_services = {is_fresh, holds_bunches, starts_steady};

/* Whether it is an arc, or else writes a column that the owner of a buffer measures. */
static bool moves_beam(const kd_element *element, const kd_element *owner)
{
    const kd_code *mover = kd_element_code(element), *measurer = kd_element_code(owner);
    bool moves = element->length != 0;
    for (int k = 0; mover && measurer && mover->columns[k].name; k++)
        for (int seen = 0; mover->columns[k].written && measurer->columns[seen].name; seen++)
            moves |= element->binding.column[k] == owner->binding.column[seen] &&
                     element->binding.column[k] != KD_COLUMN_OF_ENERGY;
    return moves;
}

/* Whether a copy of `owner` is listed on that side of the user, with nothing that moves between. */
static bool stands_beside(const kd_model *model, int user, const kd_element *owner, int direction)
{
    for (int i = user + direction; i >= 0 && i < model->element_count; i += direction) {
        if (model->elements[i].first_copy == owner->first_copy)
            return true;
        if (moves_beam(&model->elements[i], owner))
            break;
    }
    return false;
}

static void warn_if_stale(kd_model *model, int user)
{
    const kd_element *element = &model->elements[user];
    const struct kd_premises *own = element->premises;
    for (const kd_element *owner = model->elements; owner < model->elements + model->element_count;
         owner++)
        if (g_ptr_array_find(owner->stores, own->measured, NULL) &&
            stands_beside(model, user, owner, 1) && !stands_beside(model, user, owner, -1))
            kd_warn_at(&model->warnings, KD_AT_KEY(element->instance.place, own->fresh_key),
                       "\"%s\" is listed after it, so it acts on the beam as that was a whole %s "
                       "ago, and that delay damps or drives a bunch's oscillations; move \"%s\" in "
                       "front of it",
                       owner->first_copy->name, owner->first_copy->repeats ? "cell" : "turn",
                       owner->first_copy->name);
}

static void warn_if_empty(kd_model *model, const kd_element *element)
{
    bool charged = model->beam.intensity == 0;
    for (guint k = 0; k < element->stores->len; k++)
        charged |= ((const kd_store *)element->stores->pdata[k])->charged != NULL;
    if (!charged)
        kd_warn_at(&model->warnings,
                   KD_AT_KEY(element->instance.place, element->premises->steady_key),
                   "the beam does not start in a steady state, so %s, or draw a matched beam with "
                   "\"memory\": \"steady\"",
                   element->premises->otherwise);
}

void kd_warn_of_broken_premises(kd_model *model)
{
    for (int i = 0; i < model->element_count; i++) {
        const kd_element *element = &model->elements[i];
        const struct kd_premises *own = element->first_copy == element ? element->premises : NULL;
        if (own && own->fresh_key)
            warn_if_stale(model, i);
        if (own && own->steady_key)
            warn_if_empty(model, element);
        if (own && own->bunches_key && own->bins.windows.pitch > 0)
            kd_warn_of_walking_bunches(model, &own->bins,
                                       KD_AT_KEY(element->instance.place, own->bunches_key));
    }
}
