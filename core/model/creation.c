/* Runs a plugin's `create`, and lays out what it asked for. */
#include "creation.h"

#include <kickdrift/ext/cleanup.h>

#include <math.h>

bool kd_require_compaction(kd_setup *setup)
{
    return kd_ring_has_compaction(&of(setup)->model->ring) ||
           setup->fail(setup, NULL,
                       "it needs the ring's \"momentum_compaction\" or \"gamma_transition\"; for a "
                       "ring of magnets, `kickdrift optics` prints them");
}

bool kd_bind_columns(kd_setup *setup, kd_element *element)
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

static bool bind_stages(kd_setup *setup, kd_element *element)
{
    for (guint i = 0; i < element->stages->len; i++) {
        kd_stage *stage = &g_array_index(element->stages, kd_stage, i);
        const kd_code *code = kd_element_code(stage->element);
        const kd_binding own = stage->binding;
        if (stage->element != element && !kd_bind_columns(setup, (kd_element *)stage->element))
            return false;
        stage->binding = stage->element->binding;
        stage->binding.cells = own.cells;
        stage->binding.accumulator = own.accumulator;
        stage->uses_motion = code->uses_motion && kd_stage_takes_particles(stage);
        for (int k = 0; stage->kind == KD_STAGE_MAP && code->columns[k].name; k++)
            stage->changes_energy |=
                code->columns[k].written && stage->binding.column[k] == KD_COLUMN_OF_ENERGY;
        if (stage->element != element && !kd_bind_guest(setup, stage))
            return false;
    }
    return true;
}

/* Gives the element its place in the state and the beam, and tells its stages. */
static bool lay_out(kd_setup *setup, kd_element *element)
{
    kd_model *model = of(setup)->model;
    const kd_plugin *plugin = element->instance.plugin;
    const kd_code *code = kd_element_code(element);
    element->state = model->state_size;
    model->state_size += kd_round_up(plugin->state_size, 16);
    if (!code)
        return true;
    for (int i = 0; code->buffers[i].name; i++)
        if (!require(setup, element->declared >> i & 1,
                     "`create` neither adds nor uses the buffer ", code->buffers[i].name))
            return false;
    if (!require(setup, !code->uses_motion || (element != model->distribution && !plugin->induces),
                 "KD_MOTION is not for distributions or induced voltages; call kd_motion_of", "") ||
        !require(setup, !setup->companion || !plugin->wraps || element->stages->len % 2 == 0,
                 "a wrapper has as many maps before its element as after it", "") ||
        !kd_bind_columns(setup, element))
        return false;
    return bind_stages(setup, element);
}

static bool create(kd_model *model, kd_element *element, const kd_instance *instance,
                   GError **error)
{
    const kd_plugin *plugin = instance->plugin;
    kd_clock clock = model->start;
    creation current = {
        .services = kd_element_services, .model = model, .element = element, .instance = instance};
    kd_setup *setup = &current.services;
    setup->reference = &clock.start;
    setup->simplify = model->ring.simplify && !(element && element->has_variables);
    setup->companion = element && element != model->distribution &&
                       element != &model->elements[element->binding.element];
    setup->noiseless = model->for_probes;
    setup->bunch_count = model->beam.count;
    setup->bunches = model->beam.list;
    if (element && plugin->code)
        element->constants_size = plugin->code->constants_size;
    if (!g_ptr_array_find(model->plugins, plugin, NULL))
        g_ptr_array_add(model->plugins, (kd_plugin *)plugin);
    if (model->physics->open(setup, &clock) && plugin->create) {
        const kd_ext_cleanup *cleanup = kd_plugin_extension(plugin, KD_EXT_CLEANUP);
        require(setup, plugin->create(instance->self, setup), "`create` failed and gave no reason",
                "");
        if (cleanup)
            kd_own(element && element->follows ? element->values : model->owned, instance->self,
                   cleanup->destroy);
    }
    model->physics->close(setup);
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
    if (!kd_check_room(KD_INSTANCE_BYTES, model->reader.root.key, error))
        return false;
    element->progress = KD_CREATING;
    for (guint i = element->first_source; i < element->end_source; i++)
        if (!create(model, NULL, &g_array_index(model->reader.sources, kd_instance, i), error))
            return false;
    if (!create(model, element, &element->instance, error))
        return false;
    element->progress = KD_CREATED;
    if (element->wrapper)
        element->wrapper->name = element->name;
    return !element->wrapper || kd_element_create(model, element->wrapper, error);
}
