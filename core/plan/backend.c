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

bool kd_backend_allocate_beam(kd_backend *backend, kd_share own, bool losses, GError **error)
{
    const kd_model *model = backend->model;
    void *(*allocate)(kd_backend *, size_t, int, GError **) =
        backend->site.streamed ? backend->class->allocate_pinned : backend->class->allocate;
    kd_particles *beam = &backend->memory.beam;
    const int64_t count = beam->count = own.count;
    beam->first_id = own.first;
    for (guint c = 0; c < model->columns->len; c++)
        if (!(beam->columns[c] = allocate(backend, (size_t)count * model->real_size, 0, error)))
            return false;
    return !losses ||
           (beam->state = allocate(backend, (size_t)count * sizeof(int64_t), KD_ALIVE_BYTE, error));
}

bool kd_backend_set_model(kd_backend *backend, kd_model *model, GError **error)
{
    kd_plan_free(backend->plan);
    backend->model = model;
    backend->plan = kd_plan_new(model, backend->site.device != KD_DEVICE_CPU);
    return backend->class->retune(backend, error);
}
