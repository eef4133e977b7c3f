/* Gets every kernel onto the card before the first turn. */
#include "gpu.h"

#include "compiler.h"

extern const char kd_cuda_kernels[];

typedef struct {
    const char *text;
    int capability;
} source_for_card;

static bool load_image(const kd_context *context, const void *image, CUmodule *module,
                       GError **error)
{
    return KD_DRIVER(context, error, cuModuleLoadData, module, image);
}

static bool compile_and_load(const kd_context *context, const void *what, CUmodule *module,
                             GError **error)
{
    const source_for_card *source = what;
    g_autoptr(GBytes) binary = kd_compile(source->text, source->capability, error);
    return binary && load_image(context, g_bytes_get_data(binary, NULL), module, error);
}

static CUmodule load_source(kd_gpu *gpu, const char *source, GError **error)
{
    return kd_company_get_module(gpu->company, source, compile_and_load,
                                 &(source_for_card){source, gpu->card.capability}, error);
}

bool kd_gpu_find(kd_gpu *gpu, CUfunction *function, CUmodule module, const char *name,
                 GError **error)
{
    return (*function = kd_company_get_function(gpu->company, module, name, 0, error)) != NULL;
}

bool kd_gpu_load_core(kd_gpu *gpu, GError **error)
{
    gpu->core =
        kd_company_get_module(gpu->company, "core", kd_context_load, kd_cuda_kernels, error);
    return gpu->core != NULL;
}

CUmodule kd_gpu_own_module(kd_gpu *gpu, const kd_element *element, GError **error)
{
    const kd_code *code = kd_element_code(element);
    CUmodule module = g_hash_table_lookup(gpu->own_module, code);
    g_autoptr(GError) cause = NULL;
    if (!module && code->fatbin) {
        g_autofree char *key = g_strdup_printf("%p", (const void *)code->fatbin);
        module = kd_company_get_module(gpu->company, key, load_image, code->fatbin, &cause);
    }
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
    if (!module || !kd_gpu_find(gpu, &function, module, name, error))
        return NULL;
    g_hash_table_insert(gpu->own_kernel, (kd_stage_code *)stage->code, function);
    return function;
}

static bool find_laps(kd_gpu *gpu, CUmodule module, kd_load load, GError **error)
{
    kd_lap_shape *laps = &gpu->shape.laps;
    int blocks = 0;
    gpu->laps =
        kd_company_get_function(gpu->company, module, "kd_laps", gpu->card.shared_bytes, error);
    if (!gpu->laps || !KD_CUDA(gpu, error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
                               gpu->laps, laps->threads, laps->shared_bytes))
        return false;
    if (blocks == 0)
        return kd_fail(error, KD_ERROR_RUN, "the card has no room for a block of the fused kernel");
    /* Resident particles fill a processor. */
    gpu->lap_slots = gpu->card.processors * (laps->residence == KD_NONE_RESIDENT ? blocks : 1);
    kd_size_gang(laps, gpu->backend.plan, &gpu->card, load, gpu->lap_slots);
    gpu->backend.side_by_side = gpu->lap_slots / laps->blocks;
    return true;
}

static bool find_passes(kd_gpu *gpu, CUmodule module, GError **error)
{
    const kd_plan *plan = gpu->backend.plan;
    for (int i = 0; i < plan->segment_count; i++) {
        kd_fused_pass *pass = &gpu->passes[i];
        g_autofree char *name =
            kd_plan_walks(plan) ? g_strdup("kd_walk") : g_strdup_printf("kd_pass_%d", i);
        if (!kd_segment_fuses(plan, &plan->segments[i]))
            continue;
        if (!kd_gpu_find(gpu, &pass->function, module, name, error) ||
            !KD_CUDA(gpu, error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &pass->blocks_at_once,
                     pass->function, KD_PASS_THREADS, 0))
            return false;
        pass->blocks_at_once *= gpu->card.processors;
    }
    return true;
}

static void forget_fused(kd_gpu *gpu)
{
    memset(gpu->passes, 0, (size_t)gpu->backend.plan->segment_count * sizeof *gpu->passes);
    gpu->laps = NULL;
    gpu->backend.side_by_side = 0;
}

static bool load_fused(kd_gpu *gpu, GError **error)
{
    const kd_plan *plan = gpu->backend.plan;
    const kd_particles *beam = &gpu->backend.memory.beam;
    const kd_load load = {gpu->streaming ? MIN(beam->count, kd_streaming_piece(gpu)) : beam->count,
                          beam->state || plan->model->can_lose, gpu->company->members};
    forget_fused(gpu);
    /* A member whose beam dwindles keeps its kernel, and with that its place in the convoy. */
    if (!gpu->company->convoy || load.particles > gpu->most_particles ||
        load.losses != gpu->shape.losses || g_hash_table_size(gpu->fused_module) == 0) {
        gpu->shape = kd_choose_shape(plan, &gpu->card, load);
        gpu->most_particles = load.particles;
    }
    void *key = GUINT_TO_POINTER(kd_shape_key(&gpu->shape));
    CUmodule module = g_hash_table_lookup(gpu->fused_module, key);
    const int batch = kd_shape_batch(&gpu->shape);
    if (!module || batch != gpu->table_batch) {
        g_auto(kd_stage_table) table = kd_stage_table_of(plan->model, gpu->table_batch = batch);
        g_autofree char *source =
            module ? NULL : kd_generate(plan, &gpu->card, &gpu->shape, &table);
        if (!kd_gpu_upload(gpu, gpu->table, table.entries,
                           (size_t)plan->model->stage_count * sizeof *table.entries, error))
            return false;
        module = module ? module : load_source(gpu, source, error);
        g_hash_table_insert(gpu->fused_module, key, module);
    }
    return module && (gpu->shape.laps.threads > 0 ? find_laps(gpu, module, load, error)
                                                  : find_passes(gpu, module, error));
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
        forget_fused(gpu);
        gpu->fusion = false;
    }
    backend->takes_stretches = gpu->streaming || gpu->laps;
    backend->steps_a_second = gpu->fusion ? 1e12 : 1e11;
}

bool kd_gpu_load_kernels(kd_gpu *gpu, GError **error)
{
    const kd_plan *plan = gpu->backend.plan;
    g_autofree char *convert =
        g_strconcat("convert_", kd_kernel_suffix(plan->model->real_size), NULL);
    g_autofree char *lose =
        g_strconcat("lose_runaways_", kd_kernel_suffix(plan->model->real_size), NULL);
    if (!kd_gpu_find(gpu, &gpu->publish, gpu->core, "publish", error) ||
        !kd_gpu_find(gpu, &gpu->lose_runaways, gpu->core, lose, error) ||
        !kd_gpu_find(gpu, &gpu->convert, gpu->core, convert, error))
        return false;
    kd_gpu_fit_kernels(gpu);
    g_autofree char *card = gpu->backend.description;
    gpu->backend.description =
        g_strdup_printf("%s, %s%s", card, gpu->fusion ? "fused" : "not fused",
                        gpu->streaming ? ", in batches from the host's memory" : "");
    for (int i = 0; i < plan->model->stage_count; i++) {
        const kd_stage *stage = plan->model->stages[i];
        const bool fused = gpu->laps || (kd_stage_takes_particles(stage) &&
                                         gpu->passes[plan->segment_of[i]].function);
        const bool primed =
            stage->lent || (!gpu->laps && kd_plan_walks(plan) && stage->kind == KD_STAGE_DEPOSIT);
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
        kd_choose_shape(plan, &kd_usual_card, (kd_load){MAX(particles, 1), model->can_lose, 1});
    g_auto(kd_stage_table) table = kd_stage_table_of(model, kd_shape_batch(&shape));
    g_autofree char *source = kd_generate(plan, &kd_usual_card, &shape, &table);
    g_autoptr(GError) cause = NULL;
    *fused = true;
    if (!kd_load_nvrtc(&cause))
        return g_strdup_printf("not checked, and a GPU would run them one by one: %s",
                               cause->message);
    g_autoptr(GBytes) binary = kd_compile(source, kd_usual_card.capability, &cause);
    *fused = binary != NULL;
    if (!binary)
        return g_strdup_printf("cannot be fused: %s", cause->message);
    return g_strdup(shape.laps.threads > 0
                        ? "the fused passes compile, as one kernel that runs them turn after turn"
                        : "the fused passes compile");
}
