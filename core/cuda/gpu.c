#include "gpu.h"

/* A pass may look one row back, and laps two ahead, without reading them for any result. */
enum { ROWS_BEFORE = 1, ROWS_AFTER = 3 };

bool kd_gpu_check(const kd_gpu *gpu, CUresult result, const char *call, GError **error)
{
    const char *reason = NULL;
    if (result == CUDA_SUCCESS)
        return true;
    if (gpu->driver->cuGetErrorString(result, &reason) != CUDA_SUCCESS)
        reason = "unknown error";
    return kd_fail(error, KD_ERROR_RUN, "%s: %s failed: %s", gpu->backend.name, call, reason);
}

/* Every entry makes the context current, and leaves the caller's as it was. */
static bool enter(kd_gpu *gpu, GError **error)
{
    return KD_CUDA(gpu, error, cuCtxPushCurrent, gpu->context);
}

static bool leave(kd_gpu *gpu, bool done, GError **error)
{
    CUcontext own = NULL;
    return KD_CUDA(gpu, error, cuCtxPopCurrent, &own) && done;
}

void *kd_gpu_allocate(kd_gpu *gpu, size_t bytes, GError **error)
{
    CUdeviceptr address = 0;
    const CUresult result = gpu->driver->cuMemAlloc(&address, MAX(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        kd_set_error(error, KD_ERROR_RUN,
                     "%s: cannot get another %.3g GB of memory; use fewer particles or bins",
                     gpu->backend.name, (double)bytes / 1e9);
    if (!kd_gpu_check(gpu, result, "cuMemAlloc", error))
        return NULL;
    g_array_append_val(gpu->allocations, address);
    if (!KD_CUDA(gpu, error, cuMemsetD8Async, address, 0, MAX(bytes, 1), gpu->stream))
        return NULL;
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* From pageable memory the driver has taken its copy when this returns. */
bool kd_gpu_upload(kd_gpu *gpu, void *device, const void *host, size_t bytes, GError **error)
{
    return bytes == 0 ||
           KD_CUDA(gpu, error, cuMemcpyHtoDAsync, kd_address(device), host, bytes, gpu->stream);
}

bool kd_gpu_download(kd_gpu *gpu, void *host, const void *device, size_t bytes, GError **error)
{
    return (bytes == 0 ||
            KD_CUDA(gpu, error, cuMemcpyDtoHAsync, host, kd_address(device), bytes, gpu->stream)) &&
           KD_CUDA(gpu, error, cuStreamSynchronize, gpu->stream);
}

bool kd_gpu_launch(kd_gpu *gpu, CUfunction function, int64_t blocks, int threads, void **arguments,
                   GError **error)
{
    return KD_CUDA(gpu, error, cuLaunchKernel, function, (unsigned)blocks, 1, 1, (unsigned)threads,
                   1, 1, 0, gpu->stream, arguments, NULL);
}

static double free_memory(kd_backend *backend)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    size_t room = 0, total = 0;
    if (enter(gpu, NULL))
        leave(gpu, KD_CUDA(gpu, NULL, cuMemGetInfo, &room, &total), NULL);
    return (double)room;
}

static void *allocate(kd_backend *backend, size_t bytes, GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    if (!enter(gpu, error))
        return NULL;
    void *memory = kd_gpu_allocate(gpu, bytes, error);
    return leave(gpu, true, error) ? memory : NULL;
}

/* It waits, since the caller's memory may be pinned, and is the caller's again on return. */
static bool write_memory(kd_backend *backend, void *device, const void *host, size_t bytes,
                         GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    return enter(gpu, error) && leave(gpu,
                                      kd_gpu_upload(gpu, device, host, bytes, error) &&
                                          KD_CUDA(gpu, error, cuStreamSynchronize, gpu->stream),
                                      error);
}

static bool read_memory(kd_backend *backend, void *host, const void *device, size_t bytes,
                        GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    return enter(gpu, error) && leave(gpu, kd_gpu_download(gpu, host, device, bytes, error), error);
}

static bool allocate_tables(kd_gpu *gpu, GError **error)
{
    const kd_model *model = gpu->backend.model;
    const kd_code *distribution = model->distribution ? kd_element_code(model->distribution) : NULL;
    const size_t rows = (size_t)gpu->backend.memory.window_turns + ROWS_BEFORE + ROWS_AFTER;
    const size_t table_bytes = (size_t)model->stage_count * sizeof(kd_table_entry);
    g_autofree kd_table_entry *table = kd_generate_table(model);
    gpu->rows = kd_gpu_allocate(
        gpu, rows * model->row_size + (distribution ? distribution->constants_size : 0), error);
    if (!gpu->rows)
        return false;
    gpu->rows += ROWS_BEFORE * model->row_size;
    return (gpu->accumulators = kd_gpu_allocate(
                gpu, (KD_ACCUMULATOR_COPIES * model->accumulator_words + 1) * sizeof(uint64_t),
                error)) &&
           (gpu->table = kd_gpu_allocate(gpu, table_bytes, error)) &&
           kd_gpu_upload(gpu, gpu->table, table, table_bytes, error);
}

static bool prepare(kd_backend *backend, GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    return enter(gpu, error) &&
           leave(gpu,
                 allocate_tables(gpu, error) && kd_gpu_load_kernels(gpu, error) &&
                     kd_gpu_prepare_convolvers(gpu, error),
                 error);
}

static bool begin(kd_backend *backend, const kd_window *window, GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    const size_t bytes = (size_t)window->turns * window->row_size;
    backend->window = window;
    return enter(gpu, error) &&
           leave(gpu, kd_gpu_upload(gpu, gpu->rows, window->rows, bytes, error), error);
}

static bool run(kd_backend *backend, const kd_pass *pass, GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    return enter(gpu, error) && leave(gpu, kd_gpu_run_pass(gpu, pass, error), error);
}

static bool run_laps(kd_backend *backend, int64_t turn, int64_t laps, GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    return enter(gpu, error) && leave(gpu, kd_gpu_run_laps(gpu, turn, laps, error), error);
}

/* Failures here have no one to go to, and releasing the context frees what they leave. */
static void release_device(kd_gpu *gpu)
{
    const kd_driver *driver = gpu->driver;
    if (gpu->stream)
        (void)driver->cuStreamSynchronize(gpu->stream);
    kd_gpu_free_convolvers(gpu);
    for (guint i = 0; i < gpu->allocations->len; i++)
        (void)driver->cuMemFree(g_array_index(gpu->allocations, CUdeviceptr, i));
    for (guint i = 0; i < gpu->modules->len; i++)
        (void)driver->cuModuleUnload(gpu->modules->pdata[i]);
    if (gpu->stream)
        (void)driver->cuStreamDestroy(gpu->stream);
}

static void free_gpu(kd_backend *backend)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    if (gpu->context && enter(gpu, NULL)) {
        release_device(gpu);
        leave(gpu, true, NULL);
    }
    if (gpu->context)
        (void)gpu->driver->cuDevicePrimaryCtxRelease(gpu->device);
    kd_gpu_free_mirror(gpu);
    g_array_unref(gpu->allocations);
    g_ptr_array_unref(gpu->modules);
    g_ptr_array_unref(gpu->convolvers);
    g_hash_table_unref(gpu->own_module);
    g_hash_table_unref(gpu->own_kernel);
    g_free(gpu->passes);
    kd_backend_clear(backend);
    g_free(gpu);
}

static bool find_card(kd_gpu *gpu, int ordinal, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int count = 0;
    if (!(gpu->driver = kd_load_driver(&cause)) || !KD_CUDA(gpu, &cause, cuInit, 0) ||
        !KD_CUDA(gpu, &cause, cuDeviceGetCount, &count))
        return kd_fail(error, KD_ERROR_INPUT, "no usable GPU: %s", cause->message);
    if (ordinal >= count)
        return kd_fail(error, KD_ERROR_INPUT, "no GPU cuda:%d; this host has %d, numbered from 0",
                       ordinal, count);
    return KD_CUDA(gpu, error, cuDeviceGet, &gpu->device, ordinal);
}

static bool open_card(kd_gpu *gpu, GError **error)
{
    char name[128] = "";
    int major = 0, minor = 0, cooperative = 0;
    const struct {
        CUdevice_attribute which;
        int *value;
    } facts[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
                 {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
                 {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, &cooperative},
                 {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &gpu->card.processors},
                 {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &gpu->card.shared_bytes}};
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        if (!KD_CUDA(gpu, error, cuDeviceGetAttribute, facts[i].value, facts[i].which, gpu->device))
            return false;
    gpu->card.capability = 10 * major + minor;
    gpu->card.cooperative = cooperative;
    if (!KD_CUDA(gpu, error, cuDeviceGetName, name, sizeof name, gpu->device) ||
        !KD_CUDA(gpu, error, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device))
        return false;
    gpu->backend.description = g_strdup(name);
    return enter(gpu, error) &&
           leave(gpu, KD_CUDA(gpu, error, cuStreamCreate, &gpu->stream, CU_STREAM_NON_BLOCKING),
                 error);
}

kd_backend *kd_cuda_backend_new(kd_model *model, int ordinal, bool fusion, GError **error)
{
    static const kd_backend_class class = {.free_memory = free_memory,
                                           .allocate = allocate,
                                           .write = write_memory,
                                           .read = read_memory,
                                           .prepare = prepare,
                                           .begin = begin,
                                           .run = run,
                                           .run_laps = run_laps,
                                           .free = free_gpu};
    kd_gpu *gpu = g_new0(kd_gpu, 1);
    kd_backend_init(&gpu->backend, &class, model, true);
    gpu->backend.name = g_strdup_printf("cuda:%d", ordinal);
    gpu->backend.steps_a_second = 1e12;
    gpu->fusion = fusion;
    gpu->allocations = g_array_new(FALSE, FALSE, sizeof(CUdeviceptr));
    gpu->modules = g_ptr_array_new();
    gpu->convolvers = g_ptr_array_new();
    gpu->own_module = g_hash_table_new(NULL, NULL);
    gpu->own_kernel = g_hash_table_new(NULL, NULL);
    gpu->passes = g_new0(kd_fused_pass, gpu->backend.plan->segment_count);
    if (find_card(gpu, ordinal, error) && open_card(gpu, error))
        return &gpu->backend;
    free_gpu(&gpu->backend);
    return NULL;
}
