/* What the back ends have in common. */
#include "backend.h"

void kd_backend_init(kd_backend *backend, const kd_backend_class *class, kd_model *model,
                     kd_site site)
{
    *backend = (kd_backend){.class = class,
                            .site = site,
                            .model = model,
                            .plan = kd_plan_new(model, site.device != KD_DEVICE_CPU),
                            .memory.records = g_new0(char *, model->monitors->len + 1)};
}

void kd_backend_clear(kd_backend *backend)
{
    kd_plan_free(backend->plan);
    g_free(backend->memory.records);
    g_free(backend->name);
    g_free(backend->description);
}

bool kd_backend_set_model(kd_backend *backend, kd_model *model, GError **error)
{
    kd_plan_free(backend->plan);
    backend->model = model;
    backend->plan = kd_plan_new(model, backend->site.device != KD_DEVICE_CPU);
    return backend->class->retune(backend, error);
}

bool kd_call_whole_beam(kd_beam_function function, const kd_step *step, const kd_window *window,
                        const kd_memory *memory, kd_beam_view *view, GError **error)
{
    const kd_element *element = step->stage->element;
    const kd_code *code = kd_element_code(element);
    void *columns[KD_MAX_PLUGIN_COLUMNS] = {0}, *buffers[KD_MAX_PLUGIN_BUFFERS] = {0};
    for (int k = 0; code->columns[k].name; k++)
        columns[k] = memory->beam.columns[element->binding.column[k]];
    for (int k = 0; code->buffers[k].name; k++)
        buffers[k] = memory->arena + element->binding.buffer[k];
    view->size = sizeof *view;
    view->count = memory->beam.count;
    view->turn = step->turn;
    view->columns = columns;
    view->buffers = buffers;
    view->state = memory->beam.state;
    view->constants = kd_window_row(window, step->turn) + element->binding.constants;
    const bool done = function(element->instance.self, view);
    view->columns = view->buffers = NULL;
    return done || kd_fail(error, KD_ERROR_RUN, "element \"%s\" failed in turn %" G_GINT64_FORMAT,
                           element->name, step->turn);
}
