#include "cpu.h"

#include "core/support/host.h"

#include <string.h>

/* Items of work on a buffer that are worth a thread. */
enum { GRAIN = 4096, MERGED_WORDS = 128 };

static double free_memory(kd_backend *backend)
{
    (void)backend;
    return kd_host_free_memory();
}

static void *allocate(kd_backend *backend, size_t bytes, int fill, GError **error)
{
    void *memory = kd_host_allocate((double)bytes);
    if (!memory) {
        kd_set_error(error, KD_ERROR_RUN,
                     "cannot get another %.3g GB of memory; use fewer particles, bins or threads",
                     (double)bytes / 1e9);
        return NULL;
    }
    g_ptr_array_add(((kd_cpu *)backend)->allocations, memory);
    return fill ? memset(memory, fill, bytes) : memory;
}

static void release(kd_backend *backend, void *memory)
{
    g_ptr_array_remove_fast(((kd_cpu *)backend)->allocations, memory);
}

static bool copy(kd_backend *backend, void *to, const void *from, size_t bytes, GError **error)
{
    (void)backend, (void)error;
    if (bytes > 0)
        memcpy(to, from, bytes);
    return true;
}

static bool make_convolvers(kd_backend *backend, GError **error)
{
    kd_cpu *cpu = (kd_cpu *)backend;
    const kd_model *model = backend->model;
    g_ptr_array_set_size(cpu->convolvers, 0);
    for (guint i = 0; i < model->convolutions->len; i++) {
        const kd_stage *stage = model->convolutions->pdata[i];
        kd_cpu_convolver *convolver = kd_cpu_convolver_new(&stage->convolution, cpu->set);
        if (!convolver)
            return kd_fail_at(error, stage->element->instance.place,
                              "its convolution does not fit in memory; use fewer bins");
        g_ptr_array_add(cpu->convolvers, convolver);
    }
    return kd_cpu_prepare_grids(cpu, error);
}

static bool prepare(kd_backend *backend, GError **error)
{
    kd_cpu *cpu = (kd_cpu *)backend;
    const kd_model *model = backend->model;
    cpu->threads = kd_threads_that_fit(cpu->threads);
    backend->description =
        g_strdup_printf("%d thread%s, %s", cpu->threads, cpu->threads > 1 ? "s" : "",
                        kd_instruction_set_name(cpu->set));
    backend->steps_a_second = 2e9 * cpu->threads;
    for (int i = 0; i < cpu->threads; i++) {
        kd_cpu_worker *worker = cpu->workers[i] = allocate(backend, sizeof *worker, 0, error);
        if (!worker ||
            !(worker->accumulators =
                  allocate(backend, (model->accumulator_words + 8) * sizeof(uint64_t), 0, error)) ||
            !(worker->columns = allocate(backend,
                                         (model->columns->len + KD_MOTION_VALUES) *
                                                 model->real_size * KD_COPY_PITCH +
                                             4096,
                                         0, error)))
            return false;
    }
#ifdef __x86_64__
    if (cpu->set == KD_BASELINE && !__builtin_cpu_supports("fma"))
        g_queue_push_tail(&backend->model->warnings,
                          g_strdup("this processor has no fused multiply-add, so tracking is "
                                   "correct but very slow; use a newer one or a GPU"));
#endif
    return make_convolvers(backend, error);
}

static bool begin(kd_backend *backend, const kd_window *window, GError **error)
{
    (void)error;
    backend->window = window;
    return true;
}

typedef struct {
    kd_cpu *cpu;
    const kd_step *step;
    int workers;
} job;

typedef void (*span_function)(const job *work, int64_t first, int64_t end);

typedef struct {
    const job *work;
    int64_t items, parts;
    span_function function;
} spans;

static void run_span(void *user, int64_t part, int seat)
{
    const spans *all = user;
    (void)seat;
    all->function(all->work, all->items * part / all->parts, all->items * (part + 1) / all->parts);
}

static void in_parallel(const job *work, int64_t items, span_function function)
{
    spans all = {work, items, MAX(items / GRAIN, 1), function};
    kd_share_items(work->cpu->threads, all.parts, run_span, &all);
}

/* A worker meets only its own bunches of a train. Leaving its other words unwritten keeps them in
 * this thread's cache. */
static void merge_words(uint64_t *restrict total, uint64_t *restrict part, int64_t count)
{
    uint64_t any = 0;
#pragma omp simd reduction(| : any)
    for (int64_t i = 0; i < count; i++)
        any |= part[i];
    if (!any)
        return;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        total[i] += part[i];
        part[i] = 0;
    }
}

static void merge_span(const job *work, int64_t first, int64_t end)
{
    const uint64_t offset = work->step->stage->binding.accumulator;
    uint64_t *total = work->cpu->workers[0]->accumulators + offset;
    for (int worker = 1; worker < work->workers; worker++) {
        uint64_t *part = work->cpu->workers[worker]->accumulators + offset;
        for (int64_t i = first; i < end; i += MERGED_WORDS)
            merge_words(total + i, part + i, MIN(MERGED_WORDS, end - i));
    }
}

static void publish_span(const job *work, int64_t first, int64_t end)
{
    const kd_stage *stage = work->step->stage;
    const kd_memory *memory = &work->cpu->backend.memory;
    uint64_t *accumulator = work->cpu->workers[0]->accumulators + stage->binding.accumulator;
    double *buffer = (double *)(void *)(memory->arena + stage->output->offset);
    uint64_t *status = kd_deposit_status(memory->status, stage);
    const int32_t cells = stage->binding.cells;
    const int terms = stage->code->terms;
    const bool looked = kd_stage_loses_runaways(stage, work->step->turn);
    for (int32_t item = (int32_t)first; item < end; item++)
        kd_publish_item(item, accumulator, cells, terms, true, buffer, status, looked);
}

static void solve_span(const job *work, int64_t first, int64_t end)
{
    const kd_stage *stage = work->step->stage;
    const kd_work items = {.chunk = first,
                           .count = end - first,
                           .arena = work->cpu->backend.memory.arena,
                           .row = kd_window_row(work->cpu->backend.window, work->step->turn)};
    stage->code->loop[work->cpu->set](&stage->binding, &items);
}

static bool finish_step(const job *work, GError **error)
{
    const kd_backend *backend = &work->cpu->backend;
    const kd_stage *stage = work->step->stage;
    const int32_t cells = stage->binding.cells;
    char *arena = backend->memory.arena;
    switch (stage->kind) {
    case KD_STAGE_MAP:
        break;
    case KD_STAGE_DEPOSIT:
        if (work->workers > 1)
            in_parallel(work, kd_sum_offset(cells, stage->code->terms, cells, 0), merge_span);
        if (!kd_team_sum(backend->team,
                         work->cpu->workers[0]->accumulators + stage->binding.accumulator,
                         (size_t)kd_sum_offset(cells, stage->code->terms, cells, 0), error))
            return false;
        in_parallel(work, kd_publish_items(cells, stage->code->terms), publish_span);
        break;
    case KD_STAGE_SOLVE:
        in_parallel(work, cells, solve_span);
        break;
    case KD_STAGE_CONVOLUTION:
        kd_cpu_convolver_run(work->cpu->convolvers->pdata[stage->serial],
                             (const double *)(void *)(arena + stage->input->offset),
                             (double *)(void *)(arena + stage->output->offset), work->cpu->threads);
        break;
    case KD_STAGE_GRID_DEPOSIT:
        return kd_cpu_deposit_on_grid(work->cpu, stage, error);
    case KD_STAGE_GRID_CONVOLUTION:
        kd_cpu_convolve_grid(work->cpu, stage);
        break;
    case KD_STAGE_RECORD:
        memcpy(kd_record_slot(backend, work->step), arena + stage->input->offset,
               kd_store_size(stage->input));
        break;
    case KD_STAGE_WHOLE_BEAM:
        return kd_call_whole_beam(backend, stage->on_host, work->step, &backend->memory,
                                  &(kd_beam_view){0}, error);
    }
    return true;
}

static bool run(kd_backend *backend, const kd_pass *pass, GError **error)
{
    job work = {.cpu = (kd_cpu *)backend};
    work.workers = kd_cpu_run_tiles(work.cpu, pass);
    for (work.step = pass->steps; work.step < pass->steps + pass->step_count; work.step++)
        if (!finish_step(&work, error))
            return false;
    return true;
}

static bool convert(kd_backend *backend, const kd_conversion *conversion, GError **error)
{
    const kd_cpu *cpu = (kd_cpu *)backend;
    (void)error;
    kd_convert_on_host(backend, conversion, cpu->set, cpu->threads);
    return true;
}

static void free_cpu(kd_backend *backend)
{
    kd_cpu *cpu = (kd_cpu *)backend;
    g_ptr_array_unref(cpu->allocations);
    g_ptr_array_unref(cpu->convolvers);
    g_ptr_array_unref(cpu->grids);
    g_free(cpu->workers);
    kd_backend_clear(backend);
    g_free(cpu);
}

static kd_backend *open_cpu(kd_model *model, kd_site site, kd_backend_options options,
                            GError **error)
{
    (void)site, (void)error;
    static const kd_backend_class class = {.free_memory = free_memory,
                                           .allocate = allocate,
                                           .release = release,
                                           .write = copy,
                                           .read = copy,
                                           .prepare = prepare,
                                           .retune = make_convolvers,
                                           .begin = begin,
                                           .run = run,
                                           .convert = convert,
                                           .free = free_cpu};
    kd_cpu *cpu = g_new0(kd_cpu, 1);
    kd_backend_init(&cpu->backend, &class, model, (kd_site){.device = KD_DEVICE_CPU});
    cpu->set = MIN(kd_host_instruction_set(), options.widest);
    cpu->threads = kd_host_threads(options.threads);
    cpu->allocations = g_ptr_array_new_with_free_func(kd_host_free);
    cpu->convolvers = g_ptr_array_new_with_free_func((GDestroyNotify)kd_cpu_convolver_free);
    cpu->grids = g_ptr_array_new_with_free_func((GDestroyNotify)kd_cpu_grid_free);
    cpu->workers = g_new0(kd_cpu_worker *, cpu->threads);
    for (uint64_t i = 0; i < KD_MAX_TILE; i++)
        cpu->counting[i] = i;
    cpu->backend.name = g_strdup("cpu");
    return &cpu->backend;
}

const kd_device_kind kd_cpu_kind = {
    .name = "cpu", .open = open_cpu, .find_bound = kd_cpu_find_bound};
