#include "gpu.h"

/* A pass may look one row back, and laps two ahead, without reading them for any result. */
enum { ROWS_BEFORE = 1, ROWS_AFTER = 3 };
/* Hundreds of members fill their windows at once, so theirs are shorter. */
enum { MEMBER_WINDOW = 2048 };

/* Every entry makes the context current, and leaves the caller's as it was. */
static bool enter(kd_gpu *gpu, GError **error)
{
    if (!kd_context_enter(&gpu->context, error))
        return false;
    if (gpu->borrowing || !gpu->handed_over)
        return true;
    gpu->handed_over = false;
    return KD_CUDA(gpu, error, cuStreamWaitEvent, gpu->own_stream, gpu->handover, 0) ||
           kd_context_leave(&gpu->context, false, error);
}

/* Whether `work` succeeds, done in the context of `backend`, which it knows as `gpu`. */
#define RETURN_IN_CONTEXT(work)                                                                    \
    kd_gpu *gpu = (kd_gpu *)backend;                                                               \
    return enter(gpu, error) && kd_context_leave(&gpu->context, (work), error)

static bool take_stream(kd_gpu *gpu, CUstream stream, GError **error)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!KD_CUDA(gpu, error, cuStreamIsCapturing, stream, &capture))
        return false;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return kd_fail(error, KD_ERROR_INPUT,
                       "the stream is being captured, but a graph would replay this turn's "
                       "parameters in every turn; track outside the capture");
    if ((!gpu->handover &&
         !KD_CUDA(gpu, error, cuEventCreate, &gpu->handover, CU_EVENT_DISABLE_TIMING)) ||
        (!gpu->handed_over &&
         !KD_CUDA(gpu, error, cuEventRecord, gpu->handover, gpu->own_stream)) ||
        !KD_CUDA(gpu, error, cuStreamWaitEvent, stream, gpu->handover, 0))
        return false;
    gpu->stream = stream;
    gpu->borrowing = true;
    return true;
}

static bool borrow_stream(kd_backend *backend, void *stream, GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    return kd_context_enter(&gpu->context, error) &&
           kd_context_leave(&gpu->context, take_stream(gpu, stream, error), error);
}

/* From here on only the event is used, so the caller may destroy the stream. */
static bool give_stream_back(kd_gpu *gpu, GError **error)
{
    CUstream stream = gpu->stream;
    gpu->stream = gpu->own_stream;
    gpu->borrowing = false;
    gpu->handed_over = true;
    return KD_CUDA(gpu, error, cuEventRecord, gpu->handover, stream);
}

static bool return_stream(kd_backend *backend, GError **error)
{
    RETURN_IN_CONTEXT(give_stream_back(gpu, error));
}

static double free_memory(kd_backend *backend)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    if (!enter(gpu, NULL))
        return 0;
    const double room = kd_company_free_memory(gpu->company);
    kd_context_leave(&gpu->context, true, NULL);
    return room;
}

static void *allocate_by(void *(*method)(kd_gpu *, size_t, int, GError **), kd_backend *backend,
                         size_t bytes, int fill, GError **error)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    if (!enter(gpu, error))
        return NULL;
    void *memory = method(gpu, bytes, fill, error);
    return kd_context_leave(&gpu->context, true, error) ? memory : NULL;
}

static void *allocate(kd_backend *backend, size_t bytes, int fill, GError **error)
{
    return allocate_by(kd_gpu_allocate, backend, bytes, fill, error);
}

static void *allocate_pinned(kd_backend *backend, size_t bytes, int fill, GError **error)
{
    return allocate_by(kd_gpu_allocate_pinned, backend, bytes, fill, error);
}

static void release(kd_backend *backend, void *memory)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    if (!enter(gpu, NULL))
        return;
    kd_gpu_release(gpu, memory);
    kd_context_leave(&gpu->context, true, NULL);
}

/* It waits, since the caller's memory may be pinned, and is the caller's again on return. */
static bool write_memory(kd_backend *backend, void *device, const void *host, size_t bytes,
                         GError **error)
{
    RETURN_IN_CONTEXT(kd_gpu_upload(gpu, device, host, bytes, error) && kd_gpu_wait(gpu, error));
}

static bool read_memory(kd_backend *backend, void *host, const void *device, size_t bytes,
                        GError **error)
{
    RETURN_IN_CONTEXT(kd_gpu_download(gpu, host, device, bytes, error) &&
                      (!gpu->streaming || kd_streaming_drain(gpu, error)));
}

static bool upload_bindings(kd_gpu *gpu, GError **error)
{
    const kd_model *model = gpu->backend.model;
    const size_t bytes = (size_t)model->stage_count * sizeof(kd_binding);
    g_autofree kd_binding *bindings = g_malloc(bytes + 1);
    for (int i = 0; i < model->stage_count; i++)
        bindings[i] = model->stages[i]->binding;
    return (gpu->bindings = kd_gpu_allocate(gpu, bytes, 0, error)) &&
           kd_gpu_upload(gpu, gpu->bindings, bindings, bytes, error);
}

static bool allocate_tables(kd_gpu *gpu, GError **error)
{
    const kd_model *model = gpu->backend.model;
    const kd_element *distribution = model->distribution;
    const size_t rows = (size_t)gpu->backend.memory.window_rows + ROWS_BEFORE + ROWS_AFTER;
    const size_t table_bytes = (size_t)model->stage_count * sizeof(kd_table_entry);
    gpu->rows = kd_gpu_allocate(gpu,
                                rows * model->row_size + KD_READ_AHEAD +
                                    (distribution ? distribution->constants_size : 0),
                                0, error);
    if (!gpu->rows)
        return false;
    gpu->stamps = g_new0(uint64_t, rows);
    gpu->rows += ROWS_BEFORE * model->row_size;
    return (gpu->accumulators = kd_gpu_allocate(
                gpu, (KD_ACCUMULATOR_COPIES * model->accumulator_words + 1) * sizeof(uint64_t), 0,
                error)) &&
           (gpu->table = kd_gpu_allocate(gpu, table_bytes + KD_READ_AHEAD, 0, error)) &&
           upload_bindings(gpu, error);
}

static bool prepare(kd_backend *backend, GError **error)
{
    /* Laps never leave the card, so they cannot sum over ranks. */
    ((kd_gpu *)backend)->card.cooperative &= !backend->team;
    if (((kd_gpu *)backend)->company->convoy) {
        backend->memory.window_turns = MIN(backend->memory.window_turns, MEMBER_WINDOW);
        backend->memory.window_rows = MIN(backend->memory.window_rows, MEMBER_WINDOW);
    }
    RETURN_IN_CONTEXT(
        allocate_tables(gpu, error) &&
        (!backend->team ||
         (gpu->team_words = kd_gpu_allocate_pinned(
              gpu, (backend->model->accumulator_words + 1) * sizeof(uint64_t), 0, error))) &&
        (!backend->site.streamed || kd_streaming_prepare(gpu, error)) &&
        kd_gpu_load_kernels(gpu, error) && kd_gpu_prepare_convolvers(gpu, error) &&
        kd_gpu_describe_stages(gpu, error));
}

static bool renew_convolvers(kd_gpu *gpu, GError **error)
{
    g_autofree char *before = kd_gpu_list_routes(gpu);
    if (!kd_gpu_wait(gpu, error) || !kd_gpu_prepare_convolvers(gpu, error) ||
        !kd_gpu_describe_stages(gpu, error))
        return false;
    /* A longer wake may take another route, and that is compiled in. */
    g_autofree char *after = kd_gpu_list_routes(gpu);
    if (!g_str_equal(before, after)) {
        g_hash_table_remove_all(gpu->fused_module);
        kd_gpu_fit_kernels(gpu);
    }
    return true;
}

static bool retune(kd_backend *backend, GError **error)
{
    RETURN_IN_CONTEXT(renew_convolvers(gpu, error));
}

static bool refit(kd_backend *backend, GError **error)
{
    kd_gpu_free_mirror((kd_gpu *)backend);
    RETURN_IN_CONTEXT((kd_gpu_fit_kernels(gpu), true));
}

static bool begin(kd_backend *backend, const kd_window *window, GError **error)
{
    backend->window = window;
    RETURN_IN_CONTEXT(kd_gpu_upload_rows(gpu, window, error));
}

static bool run(kd_backend *backend, const kd_pass *pass, GError **error)
{
    const kd_target all = {&backend->memory.beam, ((kd_gpu *)backend)->accumulators};
    RETURN_IN_CONTEXT(gpu->streaming ? kd_streaming_run_pass(gpu, pass, error)
                                     : kd_gpu_run_particles(gpu, pass, all, error) &&
                                           kd_gpu_run_buffers(gpu, pass, all, error));
}

static bool run_stretch(kd_backend *backend, kd_cursor from, kd_cursor to, kd_step *steps,
                        GError **error)
{
    RETURN_IN_CONTEXT(gpu->streaming ? kd_streaming_run_stretch(gpu, from, to, steps, error)
                                     : kd_gpu_run_laps(gpu, from, to, error));
}

static bool end_batch(kd_backend *backend, int batch, GError **error)
{
    RETURN_IN_CONTEXT(kd_streaming_end_batch(gpu, batch, error));
}

static bool await_batch(kd_backend *backend, int batch, uint64_t *status, GError **error)
{
    RETURN_IN_CONTEXT(kd_streaming_await_batch(gpu, batch, status, error));
}

static bool convert(kd_backend *backend, const kd_conversion *conversion, GError **error)
{
    RETURN_IN_CONTEXT(kd_gpu_convert(gpu, conversion, error));
}

/* Failures here have no one to go to. */
static void release_device(kd_gpu *gpu)
{
    const kd_driver *driver = gpu->context.driver;
    if (gpu->own_stream)
        (void)kd_gpu_wait(gpu, NULL);
    kd_streaming_free(gpu);
    kd_gpu_free_convolvers(gpu);
    kd_gpu_free_grid_plans(gpu);
    kd_gpu_release_all(gpu);
    if (gpu->handover)
        (void)driver->cuEventDestroy(gpu->handover);
    if (gpu->own_stream)
        kd_company_hand_back_stream(gpu->company, gpu->own_stream);
}

static void free_gpu(kd_backend *backend)
{
    kd_gpu *gpu = (kd_gpu *)backend;
    if (gpu->context.context && enter(gpu, NULL)) {
        release_device(gpu);
        kd_context_leave(&gpu->context, true, NULL);
    }
    kd_gpu_free_mirror(gpu);
    g_clear_pointer(&gpu->company, kd_cuda_leave_company);
    g_hash_table_unref(gpu->allocations);
    g_ptr_array_unref(gpu->pinned);
    g_ptr_array_unref(gpu->convolvers);
    g_ptr_array_unref(gpu->grids);
    g_hash_table_unref(gpu->own_module);
    g_hash_table_unref(gpu->own_kernel);
    g_hash_table_unref(gpu->fused_module);
    g_free(gpu->passes);
    g_free(gpu->stamps);
    kd_backend_clear(backend);
    g_free(gpu);
}

static bool open_card(kd_backend *backend, GError **error)
{
    kd_card *card = &((kd_gpu *)backend)->card;
    const kd_context *context = &((kd_gpu *)backend)->context;
    char name[128] = "";
    int major = 0, minor = 0, cooperative = 0;
    const struct {
        CUdevice_attribute which;
        int *value;
    } facts[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
                 {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
                 {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, &cooperative},
                 {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &card->processors},
                 {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &card->shared_bytes}};
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        if (!KD_DRIVER(context, error, cuDeviceGetAttribute, facts[i].value, facts[i].which,
                       context->device))
            return false;
    card->capability = 10 * major + minor;
    card->cooperative = cooperative && !backend->site.streamed;
    if (!KD_DRIVER(context, error, cuDeviceGetName, name, sizeof name, context->device))
        return false;
    backend->description = g_strdup(name);
    RETURN_IN_CONTEXT(kd_gpu_load_core(gpu, error) &&
                      (gpu->own_stream = kd_company_take_stream(gpu->company, error)));
}

static kd_backend *open_gpu(kd_model *model, kd_site site, kd_backend_options options,
                            GError **error)
{
    static const kd_backend_class class = {.free_memory = free_memory,
                                           .allocate = allocate,
                                           .release = release,
                                           .write = write_memory,
                                           .read = read_memory,
                                           .prepare = prepare,
                                           .retune = retune,
                                           .begin = begin,
                                           .run = run,
                                           .convert = convert,
                                           .free = free_gpu,
                                           .refit = refit,
                                           .borrow_stream = borrow_stream,
                                           .return_stream = return_stream,
                                           .allocate_pinned = allocate_pinned,
                                           .run_stretch = run_stretch,
                                           .end_batch = end_batch,
                                           .await_batch = await_batch};
    kd_gpu *gpu = g_new0(kd_gpu, 1);
    kd_backend_init(&gpu->backend, &class, model, site);
    gpu->backend.name = g_strdup_printf("cuda:%d", site.device);

    gpu->fusion = options.fusion;
    gpu->allocations = g_hash_table_new(NULL, NULL);
    gpu->pinned = g_ptr_array_new();
    gpu->convolvers = g_ptr_array_new();
    gpu->grids = g_ptr_array_new_with_free_func(g_free);
    gpu->own_module = g_hash_table_new(NULL, NULL);
    gpu->own_kernel = g_hash_table_new(NULL, NULL);
    gpu->fused_module = g_hash_table_new(NULL, NULL);
    gpu->passes = g_new0(kd_fused_pass, gpu->backend.plan->segment_count);
    if (kd_context_open(&gpu->context, site.device, site.context, error))
        gpu->company = kd_company_join(options.company, &gpu->context);
    if (!gpu->company || !open_card(&gpu->backend, error)) {
        free_gpu(&gpu->backend);
        return NULL;
    }
    gpu->stream = gpu->own_stream;
    return &gpu->backend;
}

const kd_device_kind kd_cuda_kind = {.name = "cuda",
                                     .open = open_gpu,
                                     .count = kd_cuda_count_gpus,
                                     .slowdown = kd_cuda_slowdown,
                                     .found_company = kd_cuda_found_company,
                                     .leave_company = kd_cuda_leave_company,
                                     .locate = kd_cuda_locate,
                                     .compile_code = kd_cuda_compile_code,
                                     .find_bound = kd_cuda_find_bound,
                                     .try_compiling = kd_cuda_try_compiling,
                                     .open_storage = kd_cuda_storage_open,
                                     .download = kd_cuda_storage_download,
                                     .close_storage = kd_cuda_storage_close};
