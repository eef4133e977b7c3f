/* Runs a plugin's `create`, and lays out what it asked for. */
#include "creation.h"

#include <math.h>

static bool bind_columns(kd_setup *setup, kd_element *element)
{
    kd_model *model = of(setup)->model;
    const kd_access *columns = kd_element_code(element)->columns;
    for (int k = 0; columns[k].name; k++) {
        guint index = model->columns->len;
        for (guint c = 0; c < model->columns->len; c++)
            if (!require(setup,
                         g_str_equal(columns[k].name, model->columns->pdata[c]) ||
                             g_ascii_strcasecmp(columns[k].name, model->columns->pdata[c]) != 0,
                         "one of its columns differs only in case from ", model->columns->pdata[c]))
                return false;
        if (!g_ptr_array_find_with_equal_func(model->columns, columns[k].name, g_str_equal, &index))
            g_ptr_array_add(model->columns, (char *)columns[k].name);
        if (index >= KD_MAX_BEAM_COLUMNS)
            return setup->fail(setup, NULL,
                               "its column \"%s\" is one more than the %d that a beam can have",
                               columns[k].name, KD_MAX_BEAM_COLUMNS);
        element->binding.column[k] = (unsigned char)index;
        if (columns[k].written && element != model->distribution)
            model->written_columns |= 1U << index;
    }
    return true;
}

/* Gives the element its place in the rows and the state, and tells its stages. */
static bool lay_out(kd_setup *setup, kd_element *element)
{
    kd_model *model = of(setup)->model;
    const kd_code *code = kd_element_code(element);
    element->state = model->state_size;
    model->state_size += kd_round_up(element->instance.plugin->state_size, 16);
    if (!code)
        return true;
    for (int i = 0; code->buffers[i].name; i++)
        if (!require(setup, element->declared >> i & 1,
                     "`create` neither adds nor uses the buffer ", code->buffers[i].name))
            return false;
    if (!bind_columns(setup, element))
        return false;
    if (element != model->distribution) {
        element->binding.constants = (uint32_t)model->row_size;
        model->row_size += kd_round_up(element->constants_size, 16);
    }
    for (guint i = 0; i < element->stages->len; i++) {
        kd_binding *binding = &g_array_index(element->stages, kd_stage, i).binding;
        const kd_binding own = *binding;
        *binding = element->binding;
        binding->cells = own.cells;
        binding->accumulator = own.accumulator;
    }
    return require(setup, model->row_size <= G_MAXINT32, "the constants of a turn are too large",
                   "");
}

static bool create(kd_model *model, kd_element *element, const kd_instance *instance,
                   GError **error)
{
    const kd_plugin *plugin = instance->plugin;
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, NAN);
    creation current = {
        .services = kd_element_services, .model = model, .element = element, .instance = instance};
    kd_setup *setup = &current.services;
    setup->reference = &clock.start;
    setup->bunch_count = model->beam.count;
    setup->bunches = model->beam.list;
    if (element && plugin->code)
        element->constants_size = plugin->code->constants_size;
    if (!g_ptr_array_find(model->plugins, plugin, NULL))
        g_ptr_array_add(model->plugins, (kd_plugin *)plugin);
    if (kd_matching_open(setup, &clock) && plugin->create)
        require(setup, plugin->create(instance->self, setup), "`create` failed and gave no reason",
                "");
    kd_matching_close(setup);
    if (element && !current.error)
        lay_out(setup, element);
    if (current.error)
        g_propagate_error(error, current.error);
    return current.error == NULL;
}

bool kd_element_create(kd_model *model, kd_element *element, GError **error)
{
    if (element->progress != KD_UNCREATED)
        return true;
    element->progress = KD_CREATING;
    for (guint i = element->first_source; i < element->end_source; i++)
        if (!create(model, NULL, &g_array_index(model->reader.sources, kd_instance, i), error))
            return false;
    if (!create(model, element, &element->instance, error))
        return false;
    element->progress = KD_CREATED;
    return true;
}
