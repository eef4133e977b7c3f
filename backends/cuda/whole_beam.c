/* Whole-beam stages on a GPU: the plugin's own kernels, or its host code on a copy of the beam. */
#include "gpu.h"

#include "core/support/host.h"

typedef struct {
    kd_beam_view view; /* first, so that the plugin's pointer leads back here */
    kd_gpu *gpu;
    const kd_element *element;
    GError **error;
} device_view;

static bool launch(const kd_beam_view *view, const char *kernel, unsigned blocks, unsigned threads,
                   void **arguments)
{
    const device_view *call = (const device_view *)view;
    kd_gpu *gpu = call->gpu;
    CUmodule module = kd_gpu_own_module(gpu, call->element, call->error);
    CUfunction function = NULL;
    g_autofree char *name =
        g_strconcat(kernel, "_", kd_kernel_suffix(gpu->backend.model->real_size), NULL);
    if (module && gpu->context.driver->cuModuleGetFunction(&function, module, name) != CUDA_SUCCESS)
        return kd_fail_at(call->error, call->element->instance.place,
                          "plugin \"%s\" has no kernel \"%s\"; it must be built with nvcc",
                          call->element->instance.plugin->type, kernel);
    return module && kd_gpu_launch(gpu, function, blocks, (int)threads, arguments, call->error);
}

/* Copies one array to the host, allocating its copy the first time, or back. */
static bool move(kd_gpu *gpu, void **host, void *device, size_t bytes, bool back, GError **error)
{
    if (!*host && !(*host = kd_host_allocate((double)bytes)))
        return kd_fail(error, KD_ERROR_RUN,
                       "an element that runs on the host needs %.3g GB more memory there",
                       (double)bytes / 1e9);
    return back ? kd_gpu_upload(gpu, device, *host, bytes, error)
                : kd_gpu_download(gpu, *host, device, bytes, error);
}

static bool move_all(kd_gpu *gpu, const kd_element *element, bool back, GError **error)
{
    const kd_model *model = gpu->backend.model;
    const kd_memory *memory = &gpu->backend.memory;
    const kd_access *columns = kd_element_code(element)->columns;
    const size_t count = (size_t)memory->beam.count;
    for (int k = 0; columns[k].name; k++) {
        const int c = element->binding.column[k];
        if ((!back || columns[k].written) &&
            !move(gpu, &gpu->mirror.beam.columns[c], memory->beam.columns[c],
                  count * model->real_size, back, error))
            return false;
    }
    return move(gpu, (void **)&gpu->mirror.arena, memory->arena, model->arena_size, back, error) &&
           (back || !memory->beam.state ||
            move(gpu, (void **)&gpu->mirror.beam.state, memory->beam.state, count * sizeof(int64_t),
                 false, error));
}

bool kd_gpu_run_whole_beam(kd_gpu *gpu, const kd_step *step, GError **error)
{
    const kd_backend *backend = &gpu->backend;
    const kd_stage *stage = step->stage;
    if (stage->on_device && !backend->team) {
        device_view call = {{.stream = gpu->stream, .launch = launch}, gpu, stage->element, error};
        return kd_call_whole_beam(backend, stage->on_device, step, &backend->memory, &call.view,
                                  error);
    }
    gpu->mirror.beam.count = backend->memory.beam.count;
    return move_all(gpu, stage->element, false, error) &&
           kd_call_whole_beam(backend, stage->on_host, step, &gpu->mirror, &(kd_beam_view){0},
                              error) &&
           move_all(gpu, stage->element, true, error);
}

void kd_gpu_free_mirror(kd_gpu *gpu)
{
    for (int c = 0; c < KD_MAX_BEAM_COLUMNS; c++)
        kd_host_free(gpu->mirror.beam.columns[c]);
    kd_host_free(gpu->mirror.arena);
    kd_host_free(gpu->mirror.beam.state);
    gpu->mirror = (kd_memory){0};
}
