/* Gets every kernel onto the card before the first turn. */
#include "gpu.h"

#include "compiler.h"

static CUmodule load_image(kd_gpu *gpu, const void *image, GError **error)
{
    CUmodule module = NULL;
    if (!KD_CUDA(gpu, error, cuModuleLoadData, &module, image))
        return NULL;
    g_ptr_array_add(gpu->modules, module);
    return module;
}

static CUmodule load_source(kd_gpu *gpu, const char *source, GError **error)
{
    g_autoptr(GBytes) binary = kd_compile(source, gpu->card.capability, error);
    return binary ? load_image(gpu, g_bytes_get_data(binary, NULL), error) : NULL;
}

CUmodule kd_gpu_own_module(kd_gpu *gpu, const kd_element *element, GError **error)
{
    const kd_code *code = kd_element_code(element);
    CUmodule module = g_hash_table_lookup(gpu->own_module, code);
    g_autoptr(GError) cause = NULL;
    if (!module && code->fatbin)
        module = load_image(gpu, code->fatbin, &cause);
    if (!module && code->source) {
        g_autofree char *source = kd_generate_own_kernels(code, gpu->backend.model->real_size);
        module = load_source(gpu, source, &cause);
    }
    if (module)
        g_hash_table_insert(gpu->own_module, (kd_code *)code, module);
    else
        kd_set_error_at(
            error, element->instance.place,
            "plugin \"%s\" has no kernels for this GPU; rebuild it with nvcc, or use the "
            "CPU (%s)",
            element->instance.plugin->type, cause ? cause->message : "it withholds its source");
    return module;
}

CUfunction kd_gpu_own_kernel(kd_gpu *gpu, const kd_stage *stage, GError **error)
{
    CUfunction function = g_hash_table_lookup(gpu->own_kernel, stage->code);
    if (function)
        return function;
    CUmodule module = kd_gpu_own_module(gpu, stage->element, error);
    g_autofree char *name = g_strdup_printf("kd_kernel_%s_%s", stage->code->name,
                                            kd_kernel_suffix(gpu->backend.model->real_size));
    if (!module || !KD_CUDA(gpu, error, cuModuleGetFunction, &function, module, name))
        return NULL;
    g_hash_table_insert(gpu->own_kernel, (kd_stage_code *)stage->code, function);
    return function;
}

static bool find_laps(kd_gpu *gpu, CUmodule module, GError **error)
{
    const int resident = (int)gpu->shape.resident_bytes;
    int blocks = 0;
    if (!KD_CUDA(gpu, error, cuModuleGetFunction, &gpu->laps, module, "kd_laps") ||
        !KD_CUDA(gpu, error, cuFuncSetAttribute, gpu->laps,
                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, resident) ||
        !KD_CUDA(gpu, error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, gpu->laps,
                 KD_LAP_THREADS, (size_t)resident))
        return false;
    gpu->backend.runs_laps = blocks > 0;
    return true;
}

static bool load_fused(kd_gpu *gpu, GError **error)
{
    const kd_plan *plan = gpu->backend.plan;
    const kd_particles *beam = &gpu->backend.memory.beam;
    const int64_t count = gpu->streaming ? MIN(beam->count, kd_streaming_piece(gpu)) : beam->count;
    gpu->shape = kd_choose_shape(plan, &gpu->card, count, beam->state || plan->model->can_lose);
    gpu->backend.runs_laps = false;
    void *key = GUINT_TO_POINTER(kd_shape_key(&gpu->shape));
    CUmodule module = g_hash_table_lookup(gpu->fused_module, key);
    if (!module) {
        g_autofree char *source = kd_generate(plan, &gpu->shape);
        module = load_source(gpu, source, error);
        g_hash_table_insert(gpu->fused_module, key, module);
    }
    for (int i = 0; module && i < plan->segment_count; i++) {
        kd_fused_pass *pass = &gpu->passes[i];
        g_autofree char *name =
            kd_plan_walks(plan) ? g_strdup("kd_walk") : g_strdup_printf("kd_pass_%d", i);
        if (!kd_segment_fuses(plan, &plan->segments[i]))
            continue;
        if (!KD_CUDA(gpu, error, cuModuleGetFunction, &pass->function, module, name) ||
            !KD_CUDA(gpu, error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &pass->blocks_at_once,
                     pass->function, KD_PASS_THREADS, 0))
            return false;
        pass->blocks_at_once *= gpu->card.processors;
    }
    return module && (gpu->shape.lap_blocks == 0 || find_laps(gpu, module, error));
}

void kd_gpu_fit_kernels(kd_gpu *gpu)
{
    kd_backend *backend = &gpu->backend;
    g_autoptr(GError) cause = NULL;
    if (gpu->fusion && !load_fused(gpu, &cause)) {
        g_queue_push_tail(&backend->model->warnings,
                          g_strdup_printf("running each element's own kernel, which gives the same "
                                          "result more slowly, because %s",
                                          cause->message));
        memset(gpu->passes, 0, (size_t)backend->plan->segment_count * sizeof *gpu->passes);
        gpu->fusion = backend->runs_laps = false;
    }
    backend->steps_a_second = gpu->fusion ? 1e12 : 1e11;
}

bool kd_gpu_load_kernels(kd_gpu *gpu, GError **error)
{
    const kd_plan *plan = gpu->backend.plan;
    g_autofree char *convert =
        g_strconcat("convert_", kd_kernel_suffix(plan->model->real_size), NULL);
    g_autofree char *lose =
        g_strconcat("lose_runaways_", kd_kernel_suffix(plan->model->real_size), NULL);
    if (!KD_CUDA(gpu, error, cuModuleGetFunction, &gpu->publish, gpu->core, "publish") ||
        !KD_CUDA(gpu, error, cuModuleGetFunction, &gpu->lose_runaways, gpu->core, lose) ||
        !KD_CUDA(gpu, error, cuModuleGetFunction, &gpu->convert, gpu->core, convert))
        return false;
    kd_gpu_fit_kernels(gpu);
    g_autofree char *card = gpu->backend.description;
    gpu->backend.description =
        g_strdup_printf("%s, %s%s", card, gpu->fusion ? "fused" : "not fused",
                        gpu->streaming ? ", in batches from the host's memory" : "");
    for (int i = 0; i < plan->model->stage_count; i++) {
        const kd_stage *stage = plan->model->stages[i];
        const bool fused =
            kd_stage_takes_particles(stage) && gpu->passes[plan->segment_of[i]].function;
        const bool primed = stage->lent || (kd_plan_walks(plan) && stage->kind == KD_STAGE_DEPOSIT);
        if (stage->code && (!fused || primed) && !kd_gpu_own_kernel(gpu, stage, error))
            return false;
    }
    return true;
}

bool kd_cuda_compile_code(const kd_code *code, size_t real_size, bool *tried, GError **error)
{
    g_autofree char *source = kd_generate_own_kernels(code, real_size);
    *tried = kd_load_nvrtc(error) != NULL;
    g_autoptr(GBytes) binary = *tried ? kd_compile(source, kd_usual_card.capability, error) : NULL;
    return binary != NULL;
}

char *kd_cuda_try_compiling(kd_model *model, const kd_plan *plan, int64_t particles, bool *fused)
{
    const kd_shape shape =
        kd_choose_shape(plan, &kd_usual_card, MAX(particles, 1), model->can_lose);
    g_autofree char *source = kd_generate(plan, &shape);
    g_autoptr(GError) cause = NULL;
    *fused = true;
    if (!kd_load_nvrtc(&cause))
        return g_strdup_printf("not checked, and a GPU would run them one by one: %s",
                               cause->message);
    g_autoptr(GBytes) binary = kd_compile(source, kd_usual_card.capability, &cause);
    *fused = binary != NULL;
    if (!binary)
        return g_strdup_printf("cannot be fused: %s", cause->message);
    return g_strdup(shape.lap_blocks > 0
                        ? "the fused passes compile, and one kernel that runs them turn after turn"
                        : "the fused passes compile");
}
