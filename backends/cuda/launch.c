/* Puts passes on the stream. Only a sum over ranks waits for the card. */
#include "gpu.h"

#ifdef HAVE_NVTX3_NVTOOLSEXT_H
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

enum { ITEM_THREADS = 256, ROUNDS = 8 };

bool kd_gpu_launch(kd_gpu *gpu, CUfunction function, int64_t blocks, int threads, void **arguments,
                   GError **error)
{
    return blocks == 0 || KD_CUDA(gpu, error, cuLaunchKernel, function, (unsigned)blocks, 1, 1,
                                  (unsigned)threads, 1, 1, 0, gpu->stream, arguments, NULL);
}

kd_work kd_gpu_work_at(const kd_gpu *gpu, kd_target target, int64_t turn)
{
    const kd_memory *memory = &gpu->backend.memory;
    const kd_window *window = gpu->backend.window;
    const kd_particles *beam = target.beam;
    kd_work work = {.count = beam->count,
                    .first_id = (uint64_t)beam->first_id,
                    .ids = (const uint64_t *)beam->ids,
                    .state = beam->state,
                    .lost_total = memory->status + KD_STATUS_LOST,
                    .lent_state = beam->lent_state,
                    .accumulators = target.accumulators,
                    .arena = memory->arena,
                    .row = gpu->rows + (turn - window->first_turn) * (int64_t)gpu->row_size,
                    .turn = turn};
    for (guint c = 0; c < gpu->backend.model->columns->len; c++) {
        work.columns[c] = beam->columns[c];
        work.unaligned |= (uintptr_t)beam->columns[c] % KD_VECTOR_BYTES != 0;
    }
    return work;
}

/* A block that deposits pays to clear and flush its tallies, so it takes as many particles as
 * still leaves the card several rounds of blocks to even out. */
static int64_t chunk_for(int64_t count, int batch, int threads, int64_t least_blocks)
{
    const int64_t unit = (int64_t)threads * batch;
    return unit * CLAMP(kd_divide_up(count, unit) / least_blocks, 1, KD_SUMS_A_THREAD / 2 / batch);
}

/* The plugin's columns go first, in its order. */
static void order_columns(kd_work *work, const kd_model *model, const kd_stage *stage,
                          const kd_particles *beam)
{
    const kd_access *own = kd_element_code(stage->element)->columns;
    uint32_t placed = 0;
    int count = 0;
    for (; own[count].name; count++) {
        work->columns[count] = beam->columns[stage->binding.column[count]];
        placed |= 1U << stage->binding.column[count];
    }
    /* An element that chooses its columns may list dt several times. */
    for (guint c = 0; c < model->columns->len && count < KD_MAX_BEAM_COLUMNS; c++)
        if (!(placed >> c & 1))
            work->columns[count++] = beam->columns[c];
    work->screened = kd_model_screens_deposits(model) ? count : 0;
}

static bool lose_runaways(kd_gpu *gpu, const kd_stage *stage, kd_work *work, GError **error)
{
    kd_model *model = gpu->backend.model;
    void *arguments[] = {work, &model->bounds, &model->columns->len,
                         (void *)&stage->binding.element};
    return kd_gpu_launch(gpu, gpu->lose_runaways, kd_divide_up(work->count, ITEM_THREADS),
                         ITEM_THREADS, arguments, error);
}

static bool run_alone(kd_gpu *gpu, const kd_stage *stage, kd_target target, int64_t turn,
                      GError **error)
{
    CUfunction function = kd_gpu_own_kernel(gpu, stage, error);
    kd_work work = kd_gpu_work_at(gpu, target, turn);
    void *arguments[] = {(void *)&stage->binding, &work};
    if (function && kd_stage_loses_runaways(stage, turn) &&
        !lose_runaways(gpu, stage, &work, error))
        return false;
    order_columns(&work, gpu->backend.model, stage, target.beam);
    work.chunk = chunk_for(work.count, 1, KD_PASS_THREADS, (int64_t)4 * gpu->card.processors);
    /* A few items are spread over all processors, since each may read much. */
    const bool solves = stage->kind == KD_STAGE_SOLVE;
    const int64_t items = stage->binding.cells;
    const int threads = solves && items < (int64_t)KD_PASS_THREADS * gpu->card.processors
                            ? KD_WARP
                            : KD_PASS_THREADS;
    const int64_t blocks =
        solves ? kd_divide_up(items, threads) : kd_divide_up(work.count, work.chunk);
    nvtxRangePushA(stage->element->name);
    const bool done = function && kd_gpu_launch(gpu, function, blocks, threads, arguments, error);
    nvtxRangePop();
    return done;
}

static bool run_one_by_one(kd_gpu *gpu, const kd_pass *pass, kd_target target, GError **error)
{
    const kd_model *model = gpu->backend.model;
    for (int64_t turn = pass->turn - pass->lead; turn < pass->turn; turn++)
        for (int i = 0; i < model->stage_count; i++)
            if (model->stages[i]->kind == KD_STAGE_MAP &&
                !run_alone(gpu, model->stages[i], target, turn, error))
                return false;
    for (const kd_step *step = pass->steps; step < pass->steps + pass->step_count; step++)
        if (kd_stage_takes_particles(step->stage) &&
            !run_alone(gpu, step->stage, target, step->turn, error))
            return false;
    return true;
}

static bool run_fused(kd_gpu *gpu, const kd_pass *pass, const kd_fused_pass *fused,
                      kd_target target, GError **error)
{
    kd_pass_arguments a = {.work = kd_gpu_work_at(gpu, target, pass->turn),
                           .table = gpu->table,
                           .bindings = gpu->bindings,
                           .lead = (int32_t)pass->lead,
                           .first = pass->first,
                           .end = pass->end,
                           .store = pass->lead > 0,
                           .row_size = (int32_t)gpu->row_size,
                           .bounds = gpu->backend.model->bounds};
    for (const kd_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        a.store |= step->stage->kind == KD_STAGE_MAP;
        if (step->stage->kind == KD_STAGE_DEPOSIT)
            a.due |= kd_due_bit(step->stage, step->turn > pass->turn);
        if (kd_stage_loses_runaways(step->stage, step->turn))
            a.looks |= kd_due_bit(step->stage, step->turn > pass->turn);
    }
    if (!a.store && !a.due)
        return true;
    /* Each pass starts where the last one ended, on particles that are still in the L2 cache. */
    a.backwards = gpu->backwards = !gpu->backwards;
    /* Blocks that last for many turns are made smaller and more, so that the card ends evenly. */
    const int threads = pass->lead > 0 ? KD_PASS_THREADS / 2 : KD_PASS_THREADS;
    const int64_t rounds = pass->lead > 0 ? ROUNDS * ROUNDS : ROUNDS;
    a.work.chunk = chunk_for(a.work.count, gpu->shape.batch, threads,
                             a.due ? rounds * fused->blocks_at_once : G_MAXINT64);
    nvtxRangePushA("fused pass");
    const bool done = kd_gpu_launch(gpu, fused->function, kd_divide_up(a.work.count, a.work.chunk),
                                    threads, (void *[]){&a}, error);
    nvtxRangePop();
    return done;
}

/* Each run of maps, up to a deposit or the end of a turn, is a pass of its own. */
static bool walk(kd_gpu *gpu, const kd_pass *pass, const kd_fused_pass *fused, kd_target target,
                 GError **error)
{
    for (int first = 0, end = 0; first < pass->step_count; first = end + (end == first)) {
        kd_step *step = &pass->steps[first];
        for (end = first; end < pass->step_count && pass->steps[end].turn == step->turn &&
                          pass->steps[end].stage->kind != KD_STAGE_DEPOSIT;)
            end++;
        const kd_pass maps = {.first = step->stage->index,
                              .end = pass->steps[MAX(end - 1, first)].stage->index + 1,
                              .turn = step->turn,
                              .steps = step,
                              .step_count = end - first};
        if (end == first ? !run_alone(gpu, step->stage, target, step->turn, error)
                         : !run_fused(gpu, &maps, fused, target, error))
            return false;
    }
    return true;
}

bool kd_gpu_sum_over_ranks(kd_gpu *gpu, void *accumulator, uint64_t *pinned, size_t words,
                           GError **error)
{
    const size_t bytes = words * sizeof(uint64_t);
    return kd_gpu_download(gpu, pinned, accumulator, bytes, error) &&
           kd_team_sum(gpu->backend.team, pinned, words, error) &&
           kd_gpu_upload(gpu, accumulator, pinned, bytes, error);
}

/* A record that follows its deposit rides on the same launch. Returns the steps taken, or 0. */
static int publish(kd_gpu *gpu, const kd_step *step, const kd_step *next, kd_target target,
                   GError **error)
{
    const kd_stage *stage = step->stage;
    const kd_memory *memory = &gpu->backend.memory;
    int32_t cells = stage->binding.cells, terms = stage->code->terms;
    const int64_t blocks = kd_divide_up(kd_publish_items(cells, terms), ITEM_THREADS);
    const bool rides = next && blocks == 1 && next->stage->kind == KD_STAGE_RECORD &&
                       next->stage->input == stage->output;
    void *accumulator = target.accumulators + stage->binding.accumulator;
    void *buffer = memory->arena + stage->output->offset;
    void *status = kd_deposit_status(memory->status, stage);
    void *record = rides ? kd_record_slot(&gpu->backend, next) : NULL;
    int32_t looked = kd_stage_loses_runaways(stage, step->turn);
    void *arguments[] = {&accumulator, &cells, &terms, &buffer, &status, &looked, &record};
    if (gpu->backend.team &&
        !kd_gpu_sum_over_ranks(gpu, accumulator, gpu->team_words,
                               (size_t)kd_sum_offset(cells, terms, cells, 0), error))
        return 0;
    return kd_gpu_launch(gpu, gpu->publish, blocks, ITEM_THREADS, arguments, error) ? 1 + rides : 0;
}

static int finish_step(kd_gpu *gpu, const kd_step *step, const kd_step *next, kd_target target,
                       GError **error)
{
    const kd_stage *stage = step->stage;
    switch (stage->kind) {
    case KD_STAGE_MAP:
        break;
    case KD_STAGE_DEPOSIT:
        return publish(gpu, step, next, target, error);
    case KD_STAGE_SOLVE:
        return run_alone(gpu, stage, target, step->turn, error);
    case KD_STAGE_CONVOLUTION:
        return kd_gpu_convolve(gpu, stage, error);
    case KD_STAGE_GRID_DEPOSIT:
        return kd_gpu_deposit_on_grid(gpu, stage, error);
    case KD_STAGE_GRID_CONVOLUTION:
        return kd_gpu_convolve_grid(gpu, stage, error);
    case KD_STAGE_RECORD:
        return KD_CUDA(gpu, error, cuMemcpyDtoDAsync,
                       kd_address(kd_record_slot(&gpu->backend, step)),
                       kd_address(gpu->backend.memory.arena + stage->input->offset),
                       kd_store_size(stage->input), gpu->stream);
    case KD_STAGE_WHOLE_BEAM:
        return kd_gpu_run_whole_beam(gpu, step, error);
    }
    return 1;
}

bool kd_gpu_run_particles(kd_gpu *gpu, const kd_pass *pass, kd_target target, GError **error)
{
    const kd_fused_pass *fused =
        pass->segment ? &gpu->passes[pass->segment - gpu->backend.plan->segments] : NULL;
    if (!fused || !fused->function)
        return run_one_by_one(gpu, pass, target, error);
    return (kd_plan_walks(gpu->backend.plan) ? walk : run_fused)(gpu, pass, fused, target, error);
}

bool kd_gpu_run_buffers(kd_gpu *gpu, const kd_pass *pass, kd_target target, GError **error)
{
    for (int i = 0, taken = 0; i < pass->step_count; i += taken) {
        const kd_step *next = i + 1 < pass->step_count ? &pass->steps[i + 1] : NULL;
        if (!(taken = finish_step(gpu, &pass->steps[i], next, target, error)))
            return false;
    }
    return true;
}

bool kd_gpu_convert(kd_gpu *gpu, const kd_conversion *conversion, GError **error)
{
    kd_particles *beam = &gpu->backend.memory.beam;
    void *arguments[] = {(void *)conversion, &beam->columns[0], &beam->columns[1], &beam->state,
                         &beam->count};
    return kd_gpu_launch(gpu, gpu->convert, kd_divide_up(beam->count, ITEM_THREADS), ITEM_THREADS,
                         arguments, error);
}
