/* Fits the generated kernels to the beam and the card. */
#include "generate.h"

enum {
    WARP = 32,

    LAP_STATIC_BYTES = 46 * 1024, /* CUDA allows 48 KiB of static shared memory */
    FILLS_A_PROCESSOR = 3072,     /* particles, in full batches */
    LAP_STAGES = 32,
    LAP_CELLS = 2048,
    CELL_SUM_PARTICLES = 8192, /* of a block, in kd_cell_sums */
    RARE = 16 /* turns between deposits, from which passes over many turns are the faster */
};

const kd_card kd_usual_card = {
    .capability = 90, .processors = 132, .shared_bytes = 232448, .cooperative = true}; /* an H100 */

bool kd_segment_fuses(const kd_plan *plan, const kd_segment *segment)
{
    for (int index = segment->first; index < segment->end; index++) {
        const kd_stage *stage = kd_plan_stage(plan, index);
        if (kd_stage_takes_particles(stage))
            return kd_element_code(stage->element)->source != NULL;
    }
    return false;
}

size_t kd_response_offset(const kd_model *model, guint serial)
{
    size_t offset = 0;
    for (guint i = 0; i < serial; i++) {
        const kd_stage *stage = model->convolutions->pdata[i];
        offset += 2 * ((size_t)stage->convolution.points + KD_RESPONSE_MARGIN);
    }
    return offset;
}

static kd_obstacle_kind find_obstacle(const kd_stage *stage, int64_t share)
{
    if (stage->kind == KD_STAGE_WHOLE_BEAM ||
        (stage->code && !kd_element_code(stage->element)->source))
        return KD_OBSTACLE_OPAQUE;
    if (stage->kind == KD_STAGE_CONVOLUTION && !kd_convolution_is_small(&stage->convolution))
        return KD_OBSTACLE_CONVOLUTION;
    if (stage->kind != KD_STAGE_DEPOSIT || !stage->code)
        return KD_NO_OBSTACLE;
    if (stage->binding.cells > LAP_CELLS)
        return KD_OBSTACLE_CELLS;
    return stage->code->terms && stage->binding.cells > 1 && share > CELL_SUM_PARTICLES
               ? KD_OBSTACLE_CELL_SUMS
               : KD_NO_OBSTACLE;
}

static size_t shared_bytes_of(const kd_stage *stage)
{
    if (stage->kind == KD_STAGE_CONVOLUTION)
        return KD_CONVOLUTION_PARTS * (size_t)stage->convolution.points * sizeof(double);
    if (stage->kind != KD_STAGE_DEPOSIT || !stage->code)
        return 0;
    const size_t terms = (size_t)stage->code->terms, cells = (size_t)stage->binding.cells;
    if (terms && cells > 1)
        return (cells + 1) * (size_t)kd_cached_cell_bytes(stage);
    return terms ? WARP * (2 * terms + 1) * sizeof(int64_t) : (cells + 4) * sizeof(uint32_t);
}

/* A bound on the shared memory that laps need beside the particles, or 0 if they cannot run. */
static size_t lap_bytes(const kd_plan *plan, int64_t share, kd_obstacle *obstacle)
{
    const kd_model *model = plan->model;
    size_t bytes = 256 + model->arena_size + KD_LAP_ROWS * model->row_size +
                   kd_response_offset(model, model->convolutions->len) * sizeof(double);
    bool frequent = !plan->spans_turns;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        *obstacle = (kd_obstacle){find_obstacle(stage, share), stage};
        if (obstacle->kind != KD_NO_OBSTACLE)
            return 0;
        bytes += shared_bytes_of(stage);
        frequent |= stage->kind != KD_STAGE_MAP && stage->every < RARE;
    }
    const bool fits = bytes <= LAP_STATIC_BYTES && model->stage_count <= LAP_STAGES &&
                      model->monitors->len <= KD_LAP_MONITORS &&
                      model->convolutions->len <= KD_LAP_CONVOLUTIONS &&
                      model->row_size <= KD_LAP_THREADS * sizeof(uint64_t);
    *obstacle = (kd_obstacle){fits ? KD_NO_OBSTACLE : KD_OBSTACLE_SIZE, NULL};
    return frequent && fits ? bytes : 0;
}

/* Several particles a thread share the loading of constants, and hide each other's latency. */
static int full_batch(const kd_model *model)
{
    return (model->columns->len <= 8 ? 2 : 1) * KD_VECTOR_BYTES / (int)model->real_size;
}

static void choose_laps(kd_shape *shape, const kd_plan *plan, const kd_card *card,
                        int64_t particles)
{
    const kd_model *model = plan->model;
    const int64_t share = (particles + card->processors - 1) / card->processors;
    const size_t fixed = card->cooperative ? lap_bytes(plan, share, &shape->obstacle) : 0;
    if (fixed == 0 || particles == 0 || share > (int64_t)KD_LAP_THREADS * KD_MOST_A_THREAD)
        return;
    shape->lap_batch = share >= (int64_t)KD_LAP_THREADS * full_batch(model) ? full_batch(model) : 1;
    shape->lap_chunk = (int64_t)kd_round_up((size_t)MAX(share, KD_LAP_THREADS),
                                            (size_t)WARP * (size_t)shape->lap_batch);
    shape->lap_blocks = (int)((particles + shape->lap_chunk - 1) / shape->lap_chunk);
    const size_t resident = (size_t)shape->lap_chunk * model->columns->len * model->real_size;
    shape->resident_bytes = fixed + resident <= (size_t)card->shared_bytes ? resident : 0;
}

kd_shape kd_choose_shape(const kd_plan *plan, const kd_card *card, int64_t particles, bool losses)
{
    const bool plenty = particles >= (int64_t)card->processors * FILLS_A_PROCESSOR;
    kd_shape shape = {.losses = losses, .batch = plenty ? full_batch(plan->model) : 1};
    choose_laps(&shape, plan, card, particles);
    return shape;
}
