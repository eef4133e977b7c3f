/* What kickdrift/ext/variables.h offers to `create`. */
#include "core/model/creation.h"
#include "physics.h"

#include <kickdrift/ext/source.h>

static bool varies(kd_setup *setup, const double *number, double extremes[2])
{
    const kd_model *model = of(setup)->model;
    const kd_element *element = of(setup)->element;
    const kd_element *host =
        setup->companion ? &model->elements[element->binding.element] : element;
    const kd_use *found = NULL;
    for (guint k = host ? host->first_use : 0; host && !found && k < host->end_use; k++)
        if (((const kd_use *)model->reader.uses->pdata[k])->target == number)
            found = model->reader.uses->pdata[k];
    for (int side = 0; extremes && side < 2; side++)
        extremes[side] = found && found->moves ? found->extremes[side] : *number;
    return found != NULL;
}

static bool may_simplify(kd_setup *setup)
{
    return of(setup)->model->ring.simplify;
}

static const double *find(kd_setup *setup, const char *name)
{
    const kd_model *model = of(setup)->model;
    kd_variables *all = model->reader.variables;
    const int index = GPOINTER_TO_INT(g_hash_table_lookup(all->numbers, name)) - 1;
    if (index < 0)
        return NULL;
    kd_variable *variable = &all->list[index];
    variable->lent = true;
    if (!variable->moves)
        return &all->values[index];
    if (of(setup)->instance->plugin->kind != KD_ELEMENT) {
        setup->fail(setup, NULL,
                    "the variable \"%s\" follows a program, which only an element can; use another",
                    name);
        return NULL;
    }
    of(setup)->element->has_programs = all->lends = true;
    kd_variables_show(all, (kd_moment){0, model->ring.start_time});
    return &variable->shown;
}

static const kd_element *host_of_source(const kd_model *model, const kd_instance *source)
{
    const guint index = (guint)(source - (const kd_instance *)(void *)model->reader.sources->data);
    for (const kd_element *host = model->elements; host < model->elements + model->element_count;
         host++)
        if (index >= host->first_source && index < host->end_source)
            return host;
    return NULL;
}

/* The number is no knob any more, so setting it makes the model again. */
static bool shapes_wake(kd_setup *setup, const double *number)
{
    const kd_reader *reader = &of(setup)->model->reader;
    const kd_element *host =
        of(setup)->element ? NULL : host_of_source(of(setup)->model, of(setup)->instance);
    if (!require(setup, host, "shapes_wake is for the source of an element", ""))
        return false;
    const char *key = NULL;
    bool moves = false;
    for (guint k = host->first_knob; k < host->end_knob; k++) {
        kd_knob *knob = &g_array_index(reader->knobs, kd_knob, k);
        if (knob->target == number) {
            knob->owner = NULL;
            key = knob->parameter->name;
        }
    }
    for (guint k = host->first_use; k < host->end_use; k++) {
        kd_use *use = reader->uses->pdata[k];
        use->is_knob &= use->target != number;
    }
    for (guint k = 0; host->has_programs && k < reader->driven->len; k++)
        moves |= g_array_index(reader->driven, kd_driven, k).target == number;
    if (moves && !kd_plugin_extension(host->instance.plugin, KD_EXT_MOVING_SOURCES))
        setup->fail(setup, key,
                    "it follows a program, but a \"%s\" works out its wake once; give a number, or "
                    "move this source to an \"impedance\"",
                    host->instance.plugin->type);
    return moves;
}

const kd_ext_variables kd_variable_services = {varies, may_simplify, find, shapes_wake};
