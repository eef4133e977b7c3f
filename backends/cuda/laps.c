/* Runs a stretch of turns in one kernel, alone or in its company's convoy. */
#include "gpu.h"

#include "layout.h"

bool kd_gpu_describe_stages(kd_gpu *gpu, GError **error)
{
    const kd_model *model = gpu->backend.model;
    g_autoptr(GPtrArray) codes = kd_list_lap_codes(model);
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(kd_lap_stage));
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->kind == KD_STAGE_MAP || stage->kind == KD_STAGE_WHOLE_BEAM ||
            kd_stage_has_grid(stage))
            continue;
        kd_lap_stage own = {.every = stage->every,
                            .input = stage->input ? stage->input->offset : 0,
                            .output = stage->output ? stage->output->offset : 0,
                            .binding = stage->binding,
                            .reach = kd_reach_of(&stage->convolution),
                            .index = i,
                            .label = kd_lap_label(codes, stage),
                            .serial = stage->serial,
                            .little = kd_is_little(stage, KD_LAP_THREADS)};
        if (stage->kind == KD_STAGE_CONVOLUTION) {
            own.memory = kd_gpu_response(gpu, stage);
        } else if (stage->kind == KD_STAGE_RECORD && stage->input) {
            own.memory = gpu->backend.memory.records[stage->serial];
            own.bytes = kd_store_size(stage->input);
        }
        g_array_append_val(list, own);
    }
    g_array_append_vals(list, &(kd_lap_stage){.every = 1, .index = model->stage_count}, 1);
    const size_t bytes = list->len * sizeof(kd_lap_stage);
    return (gpu->stages || (gpu->stages = kd_gpu_allocate(gpu, bytes + KD_READ_AHEAD, 0, error))) &&
           kd_gpu_upload(gpu, gpu->stages, list->data, bytes, error);
}

static kd_lap_arguments arguments_for(const kd_gpu *gpu, kd_cursor from, kd_cursor to)
{
    const kd_backend *backend = &gpu->backend;
    const kd_lap_shape *laps = &gpu->shape.laps;
    const int count = backend->model->stage_count;
    const int start = laps->by_table ? 0 : backend->plan->segments[0].first;
    const int64_t first_turn = from.turn - (from.stage < start),
                  last_turn = to.turn - (to.stage <= start);
    const kd_target all = {&backend->memory.beam, gpu->accumulators};
    kd_lap_arguments a = {
        .work = kd_gpu_work_at(gpu, all, first_turn),
        .table = gpu->table,
        .bindings = gpu->bindings,
        .stages = gpu->stages,
        .status = backend->memory.status,
        .barrier = (uint32_t *)(gpu->accumulators +
                                KD_ACCUMULATOR_COPIES * backend->model->accumulator_words),
        .window_turn = backend->window->first_turn,
        .laps = (int32_t)(last_turn - first_turn + 1),
        .first = (int32_t)((from.turn - first_turn) * count + from.stage - start),
        .end = (int32_t)((to.turn - last_turn) * count + to.stage - start),
        .row_size = (int32_t)gpu->row_size,
        .blocks = laps->blocks,
        .resident = laps->resident,
        .bounds = backend->model->bounds};
    a.work.chunk = laps->chunk;
    return a;
}

bool kd_gpu_run_laps(kd_gpu *gpu, kd_cursor from, kd_cursor to, GError **error)
{
    const kd_lap_shape *laps = &gpu->shape.laps;
    kd_journey journey = {.arguments = arguments_for(gpu, from, to),
                          .stage_count = gpu->backend.model->stage_count,
                          .function = gpu->laps,
                          .threads = laps->threads,
                          .shared_bytes = laps->shared_bytes,
                          .slots = gpu->lap_slots};
    if (gpu->company->convoy)
        return kd_gpu_wait(gpu, error) && kd_convoy_travel(gpu->company->convoy, &journey, error);
    return KD_CUDA(gpu, error, cuLaunchCooperativeKernel, gpu->laps, (unsigned)laps->blocks, 1, 1,
                   (unsigned)laps->threads, 1, 1, (unsigned)laps->shared_bytes, gpu->stream,
                   (void *[]){&journey.arguments, (void *)&(void *){NULL}});
}
