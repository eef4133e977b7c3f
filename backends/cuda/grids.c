/* Deposits and convolutions on grids, by the kernels of grids.cuh and by cuFFT. */
#include "gpu.h"

#include "backends/common/grids.h"

enum { DEPOSIT, PUBLISH, PAD, FILTER, CROP, KERNELS };

typedef struct {
    kd_grid shape;
    int64_t block, signal; /* complex numbers: of one padded block, and of all but the response's */
    uint64_t *words, *team_words;
    void *blocks;
    CUfunction kernels[KERNELS];
    const kd_cufft *cufft;
    cufftHandle plans[2]; /* forth, with the response; and back */
    int plan_count;
} gpu_grid;

static bool make_plans(const kd_gpu *gpu, gpu_grid *grid, GError **error)
{
    const int32_t *nodes = grid->shape.nodes;
    int sizes[] = {2 * nodes[2], 2 * nodes[1], 2 * nodes[0]};
    const int rank = grid->shape.dimensions, batch = (int)(grid->signal / grid->block);
    for (; grid->plan_count < 2; grid->plan_count++)
        if (!kd_gpu_check_cufft(gpu,
                                grid->cufft->cufftPlanMany(
                                    &grid->plans[grid->plan_count], rank, sizes + 3 - rank, NULL, 1,
                                    0, NULL, 1, 0, CUFFT_Z2Z, batch + (grid->plan_count == 0)),
                                error))
            return false;
    return true;
}

static size_t words_of(const kd_grid *shape)
{
    return (size_t)(KD_GRID_CORNERS * kd_grid_size(shape) + shape->nodes[2]);
}

static bool equip(kd_gpu *gpu, gpu_grid *grid, const kd_place *place, GError **error)
{
    const kd_grid *shape = &grid->shape;
    g_autofree char *deposit =
        g_strconcat("deposit_on_grid_", kd_kernel_suffix(gpu->backend.model->real_size), NULL);
    const char *const names[] = {deposit, "publish_grid", "pad_grid", "filter_grid", "crop_grid"};
    grid->block = kd_grid_lags(shape) << shape->dimensions;
    grid->signal = grid->block * (shape->dimensions == 2 ? (shape->nodes[2] + 1) / 2 : 1);
    const size_t words = words_of(shape) * sizeof(uint64_t);
    const size_t blocks = (size_t)(grid->signal + grid->block) * 2 * sizeof(double);
    g_autoptr(GError) cause = NULL;
    if (!(grid->cufft = kd_load_cufft(&cause)))
        return kd_fail_at(error, place, "its grid needs cuFFT, or else the CPU: %s",
                          cause->message);
    if (!(grid->words = kd_gpu_allocate(gpu, words, 0, &cause)) ||
        !(grid->blocks = kd_gpu_allocate(gpu, blocks, 0, &cause)))
        return kd_fail_at(error, place,
                          "its grid needs %.3g GB more of the GPU's memory; use fewer cells (%s)",
                          (double)(words + blocks) / 1e9, cause->message);
    for (int i = 0; i < KERNELS; i++)
        if (!kd_gpu_find(gpu, &grid->kernels[i], gpu->core, names[i], error))
            return false;
    return (!gpu->backend.team ||
            (grid->team_words = kd_gpu_allocate_pinned(gpu, words, 0, error))) &&
           make_plans(gpu, grid, error);
}

bool kd_gpu_prepare_grids(kd_gpu *gpu, GError **error)
{
    const kd_model *model = gpu->backend.model;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (!kd_stage_has_grid(stage) || kd_find_grid(gpu->grids, stage) < gpu->grids->len)
            continue;
        gpu_grid *grid = g_new0(gpu_grid, 1);
        grid->shape = stage->grid.shape;
        g_ptr_array_add(gpu->grids, grid);
        if (!equip(gpu, grid, stage->element->instance.place, error))
            return false;
    }
    return true;
}

void kd_gpu_free_grid_plans(kd_gpu *gpu)
{
    for (guint i = 0; i < gpu->grids->len; i++)
        for (gpu_grid *grid = gpu->grids->pdata[i]; grid->plan_count > 0;)
            (void)grid->cufft->cufftDestroy(grid->plans[--grid->plan_count]);
}

static bool launch(kd_gpu *gpu, CUfunction kernel, int64_t items, void **arguments, GError **error)
{
    return kd_gpu_launch(gpu, kernel, kd_divide_up(items, KD_GRID_THREADS), KD_GRID_THREADS,
                         arguments, error);
}

bool kd_gpu_deposit_on_grid(kd_gpu *gpu, const kd_stage *stage, GError **error)
{
    gpu_grid *grid = gpu->grids->pdata[kd_find_grid(gpu->grids, stage)];
    kd_particles *beam = &gpu->backend.memory.beam;
    void *box = gpu->backend.memory.arena + stage->input->offset;
    void *counts = gpu->backend.memory.arena + stage->output->offset;
    void *arguments[] = {&grid->shape,
                         &box,
                         &beam->columns[kd_grid_column(stage, 0)],
                         &beam->columns[kd_grid_column(stage, 1)],
                         &beam->columns[kd_grid_column(stage, 2)],
                         &beam->state,
                         &beam->count,
                         &grid->words};
    return launch(gpu, grid->kernels[DEPOSIT], beam->count, arguments, error) &&
           (!gpu->backend.team || kd_gpu_sum_over_ranks(gpu, grid->words, grid->team_words,
                                                        words_of(&grid->shape), error)) &&
           launch(gpu, grid->kernels[PUBLISH], kd_grid_words(&grid->shape),
                  (void *[]){&grid->shape, &grid->words, &counts}, error);
}

/* The stream may be another in each call. */
static bool transform(const kd_gpu *gpu, const gpu_grid *grid, int direction, GError **error)
{
    const cufftHandle plan = grid->plans[direction == CUFFT_INVERSE];
    return kd_gpu_check_cufft(gpu, grid->cufft->cufftSetStream(plan, gpu->stream), error) &&
           kd_gpu_check_cufft(
               gpu, grid->cufft->cufftExecZ2Z(plan, grid->blocks, grid->blocks, direction), error);
}

bool kd_gpu_convolve_grid(kd_gpu *gpu, const kd_stage *stage, GError **error)
{
    gpu_grid *grid = gpu->grids->pdata[kd_find_grid(gpu->grids, stage)];
    char *arena = gpu->backend.memory.arena;
    void *input = arena + stage->input->offset, *output = arena + stage->output->offset;
    void *response = arena + stage->grid.response->offset;
    int64_t all = grid->signal + grid->block;
    return launch(gpu, grid->kernels[PAD], all,
                  (void *[]){&grid->shape, &input, &response, &grid->blocks, &grid->signal, &all},
                  error) &&
           transform(gpu, grid, CUFFT_FORWARD, error) &&
           launch(gpu, grid->kernels[FILTER], grid->signal,
                  (void *[]){&grid->blocks, &grid->signal, &grid->block}, error) &&
           transform(gpu, grid, CUFFT_INVERSE, error) &&
           launch(gpu, grid->kernels[CROP], kd_grid_size(&grid->shape),
                  (void *[]){&grid->shape, &grid->blocks, &output}, error);
}
