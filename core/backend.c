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
