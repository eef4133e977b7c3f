/* Launches kernels.cu in a card's primary context, on a stream that the tracker shares. */
#include "tomography/engine.h"

#include "backends/cuda/context.h"

enum { THREADS = 256 };

extern const char kd_tomography_kernels[];

typedef struct {
    kd_engine engine;
    kd_context card;
    CUmodule module;
    CUfunction kernels[KD_OPERATIONS];
    GPtrArray *allocations;
} gpu_engine;

#define CALL(...) KD_DRIVER(&gpu->card, error, __VA_ARGS__)
/* Whether `work` succeeds, done with the card's context current. */
#define IN_CONTEXT(work)                                                                           \
    (kd_context_enter(&gpu->card, error) && kd_context_leave(&gpu->card, (work), error))

static double free_memory(kd_engine *engine)
{
    const gpu_engine *gpu = (gpu_engine *)engine;
    GError **error = NULL;
    double room = 0;
    return IN_CONTEXT((room = kd_context_free_memory(&gpu->card)) > 0) ? room : 0;
}

static bool clear(const gpu_engine *gpu, void *memory, size_t bytes, GError **error)
{
    return CALL(cuMemsetD8Async, kd_address(memory), 0, bytes, gpu->engine.stream);
}

static void *allocate(kd_engine *engine, size_t bytes, GError **error)
{
    const gpu_engine *gpu = (gpu_engine *)engine;
    CUdeviceptr address = 0;
    const bool done = IN_CONTEXT(CALL(cuMemAlloc, &address, bytes) &&
                                 clear(gpu, kd_pointer(address), bytes, error));
    if (address)
        g_ptr_array_add(gpu->allocations, kd_pointer(address));
    return done ? kd_pointer(address) : NULL;
}

/* The host's memory is never pinned, so the driver has taken its copy when this returns. */
static bool write_memory(kd_engine *engine, void *device, const void *host, size_t bytes,
                         GError **error)
{
    const gpu_engine *gpu = (gpu_engine *)engine;
    return IN_CONTEXT(CALL(cuMemcpyHtoDAsync, kd_address(device), host, bytes, engine->stream));
}

static bool read_memory(kd_engine *engine, void *host, const void *device, size_t bytes,
                        GError **error)
{
    const gpu_engine *gpu = (gpu_engine *)engine;
    return IN_CONTEXT(CALL(cuMemcpyDtoHAsync, host, kd_address(device), bytes, engine->stream) &&
                      CALL(cuStreamSynchronize, engine->stream));
}

static bool launch(const gpu_engine *gpu, const kd_map *map, kd_operation operation,
                   int32_t argument, GError **error)
{
    void *arguments[] = {(void *)map, &argument};
    int64_t blocks = (map->count + THREADS - 1) / THREADS;
    if (operation == KD_CORRECT && !clear(gpu, map->largest, sizeof *map->largest, error))
        return false;
    if (operation == KD_PROJECT) {
        blocks = (map->count + KD_PROJECTED_A_BLOCK - 1) / KD_PROJECTED_A_BLOCK * map->frames;
        if (!clear(gpu, map->sums, (size_t)map->frames * (size_t)map->bins * sizeof *map->sums,
                   error))
            return false;
    }
    return CALL(cuLaunchKernel, gpu->kernels[operation], (unsigned)blocks, 1, 1, THREADS, 1, 1, 0,
                gpu->engine.stream, arguments, NULL);
}

static bool run(kd_engine *engine, const kd_map *map, kd_operation operation, int32_t argument,
                GError **error)
{
    const gpu_engine *gpu = (gpu_engine *)engine;
    return IN_CONTEXT(launch(gpu, map, operation, argument, error));
}

/* Failures here have no one to go to. */
static void free_gpu(kd_engine *engine)
{
    gpu_engine *gpu = (gpu_engine *)engine;
    const kd_driver *driver = gpu->card.driver;
    if (engine->stream && kd_context_enter(&gpu->card, NULL)) {
        (void)driver->cuStreamSynchronize(engine->stream);
        for (guint i = 0; i < gpu->allocations->len; i++)
            (void)driver->cuMemFree(kd_address(gpu->allocations->pdata[i]));
        if (gpu->module)
            (void)driver->cuModuleUnload(gpu->module);
        (void)driver->cuStreamDestroy(engine->stream);
        kd_context_leave(&gpu->card, true, NULL);
    }
    g_ptr_array_unref(gpu->allocations);
    g_free(gpu);
}

static bool prepare(gpu_engine *gpu, GError **error)
{
    static const char *const names[KD_OPERATIONS] = {
        [KD_MARK] = "mark", [KD_KICK] = "kick", [KD_CORRECT] = "correct", [KD_PROJECT] = "project"};
    CUstream stream = NULL;
    if (!CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
        return false;
    gpu->engine.stream = stream;
    bool done = kd_context_load(&gpu->card, kd_tomography_kernels, &gpu->module, error);
    for (int i = 0; done && i < KD_OPERATIONS; i++)
        done = CALL(cuModuleGetFunction, &gpu->kernels[i], gpu->module, names[i]);
    return done;
}

kd_engine *kd_gpu_engine_new(int ordinal, GError **error)
{
    gpu_engine *gpu = g_new0(gpu_engine, 1);
    gpu->engine = (kd_engine){free_memory, allocate, write_memory,  read_memory,
                              run,         free_gpu, .on_gpu = true};
    g_snprintf(gpu->engine.name, sizeof gpu->engine.name, "cuda:%d", ordinal);
    gpu->allocations = g_ptr_array_new();
    if (kd_context_open(&gpu->card, ordinal, NULL, error) && IN_CONTEXT(prepare(gpu, error)))
        return &gpu->engine;
    free_gpu(&gpu->engine);
    return NULL;
}
