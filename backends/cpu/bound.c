/* Which part of a turn takes a CPU longest, by rough costs. */
#include "cpu.h"

/* Particles, below which starting a stage costs as much as its loop; and bytes, above which a beam
 * leaves the caches. */
enum { FEW_PARTICLES = 64, CACHE_BYTES = 32 << 20 };
/* s that moving a byte in and out costs a core that shares the memory with many others. */
static const double byte_cost = 0.3e-9;

kd_stage_cost kd_cpu_cost_of(const kd_stage *stage)
{
    const double share = 1 / (double)stage->every;
    if (stage->kind == KD_STAGE_CONVOLUTION)
        return (kd_stage_cost){.turn = share * 15e-9 * stage->convolution.points};
    if (stage->kind == KD_STAGE_GRID_CONVOLUTION)
        return (kd_stage_cost){.turn = 8e-9 * stage->grid.shape.dimensions *
                                       (double)kd_grid_size(&stage->grid.shape)};
    if (stage->kind == KD_STAGE_GRID_DEPOSIT)
        return (kd_stage_cost){.particle = 20e-9}; /* with the look-up that follows */
    if (stage->kind == KD_STAGE_SOLVE)
        return (kd_stage_cost){.turn = share * 5e-9 * stage->binding.cells};
    if (!kd_stage_takes_particles(stage))
        return (kd_stage_cost){0};
    const bool plain = stage->code->kind == KD_CODE_map && !stage->binding.has_buffers;
    return (kd_stage_cost){.particle = share * (plain ? 0.4e-9 : 1.4e-9), .turn = share * 0.02e-6};
}

kd_bound kd_cpu_find_bound(const kd_plan *plan, int64_t particles)
{
    const kd_model *model = plan->model;
    const kd_stage *longest = NULL, *grid = NULL;
    double arithmetic = 0, convolutions = 0;
    int steps = 0;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        arithmetic += (double)particles * kd_cpu_cost_of(stage).particle;
        steps += kd_stage_takes_particles(stage);
        if (!kd_stage_takes_particles(stage))
            convolutions += kd_cpu_cost_of(stage).turn;
        if (stage->kind == KD_STAGE_CONVOLUTION &&
            (!longest || stage->convolution.points > longest->convolution.points))
            longest = stage;
        grid = stage->kind == KD_STAGE_GRID_CONVOLUTION ? stage : grid;
    }
    if (grid && convolutions > arithmetic)
        return (kd_bound){
            g_strdup_printf("FFTs on grids, such as that of \"%s\"", grid->element->name),
            "fewer cells or kicks; more particles would cost little"};
    const double bytes = (double)particles * (double)(model->columns->len * model->real_size);
    if (longest && convolutions > arithmetic)
        return (kd_bound){g_strdup_printf("convolutions, such as that of \"%s\" over %d points",
                                          longest->element->name, (int)longest->convolution.points),
                          "fewer bins; more particles would cost little"};
    if (particles < FEW_PARTICLES)
        return (kd_bound){g_strdup("starting each stage, for so few particles"),
                          "more particles would cost little; kickdrift scan fills the other cores"};
    if (!plan->spans_turns && bytes > CACHE_BYTES &&
        bytes * byte_cost * plan->segment_count > arithmetic)
        return (kd_bound){
            g_strdup_printf("memory, with many threads: each pass moves the beam's %.0f MB",
                            bytes / 1e6),
            "fewer particles, a GPU, or single precision where that is safe"};
    return (kd_bound){g_strdup_printf("arithmetic: %d maps and deposits for each particle", steps),
                      "more cores, a GPU, or single precision where that is safe"};
}
