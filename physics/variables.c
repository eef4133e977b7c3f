/* What kickdrift/ext/variables.h offers to `create`. */
#include "core/model/creation.h"
#include "physics.h"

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

const kd_ext_variables kd_variable_services = {varies, may_simplify, find};
