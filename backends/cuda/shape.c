#include "layout.h"
#include "switch_table.h"

enum {
    SCHEDULERS = 4, /* of a processor, each of which takes one warp at a time */
    MOST_UNROLLED_MAPS = 32,
    RARE = 16,          /* turns between deposits, from which passes over many turns are faster */
    LONE_STEPS = 10000, /* of a turn, which one block takes in the time that several take to meet */
    LARGE_SHARE = 200000, /* particles a processor, from which passes use the memory better */
    LONG_CHUNK = 8192     /* particles of a block, beyond which a member takes another */
};

/* Products in a direct sum that take about as long as the FFTs. */
static const double most_direct_work = 1e7;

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

int kd_route_of(const kd_convolution *c)
{
    const double back = c->last_lag, ahead = -c->first_lag;
    const double products = c->points * (back + ahead + 1) - (back * back + ahead * ahead) / 2;
    if (kd_convolution_is_small(c))
        return KD_LAP_SMALL_CONVOLUTION;
    if (products <= most_direct_work)
        return KD_LAP_WIDE_CONVOLUTION;
    return kd_fourier_bits(kd_reach_of(c)) <= KD_FOURIER_MOST_BITS ? KD_LAP_FOURIER_CONVOLUTION
                                                                   : KD_BY_CUFFT;
}

static const kd_stage *find_obstacle(const kd_model *model)
{
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->kind == KD_STAGE_WHOLE_BEAM || kd_stage_has_grid(stage) ||
            (stage->code && !kd_element_code(stage->element)->source) ||
            (stage->kind == KD_STAGE_CONVOLUTION &&
             kd_route_of(&stage->convolution) == KD_BY_CUFFT))
            return stage;
    }
    return NULL;
}

/* Several particles a thread share the loading of constants, and hide each other's latency. But
 * many columns, thick magnets or the sums of six dimensions leave registers for only half. */
static int batch_for(const kd_model *model, int64_t particles_a_processor, bool sums)
{
    const bool crowded =
        model->columns->len > 8 || (model->columns->len > 4 && (sums || kd_model_is_thick(model)));
    int batch = (crowded ? 1 : 2) * KD_VECTOR_BYTES / (int)model->real_size;
    while (batch > 1 && particles_a_processor <= (int64_t)KD_LAP_THREADS * batch / 2)
        batch /= 2;
    return batch;
}

static bool gains_from_laps(const kd_plan *plan, const kd_card *card, kd_load load)
{
    const kd_model *model = plan->model;
    bool frequent = !plan->spans_turns;
    for (int i = 0; i < model->stage_count; i++)
        frequent |= model->stages[i]->kind != KD_STAGE_MAP && model->stages[i]->every < RARE;
    const int64_t share = load.particles / card->processors;
    return (frequent || load.members > 1) &&
           share <= (kd_plan_walks(plan) ? G_MAXINT32 / 4 : LARGE_SHARE);
}

/* The blocks that the work on far buffers keeps busy. */
static int64_t blocks_for_buffers(const kd_model *model, const kd_lap_shape *laps)
{
    int64_t most = 1;
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->kind != KD_STAGE_MAP && stage->every < RARE &&
            (stage->kind == KD_STAGE_CONVOLUTION || !kd_stage_is_near(laps, stage)))
            most = MAX(most, kd_is_little(stage, laps->threads)
                                 ? 1
                                 : kd_divide_up(kd_count_items(stage) * kd_weight_of_items(stage),
                                                laps->threads));
    }
    return most;
}

void kd_size_gang(kd_lap_shape *laps, const kd_plan *plan, const kd_card *card, kd_load load,
                  int slots)
{
    const kd_model *model = plan->model;
    g_auto(kd_layout) layout = kd_layout_of(plan, card, laps);
    const size_t each = model->columns->len * model->real_size;
    const int64_t unit = (int64_t)KD_WARP * laps->batch;
    const int64_t room = MAX(card->shared_bytes - (int64_t)layout.particles, 0) /
                         (int64_t)MAX(each, 1) / unit * unit;
    const bool resides = laps->residence != KD_NONE_RESIDENT;
    /* Members take the fewest blocks that hold them, and then share out those that are left. */
    const int64_t fewest =
        CLAMP(kd_divide_up(load.particles, resides ? MAX(room, 1) : LONG_CHUNK), 1, slots);
    const int64_t allowed = laps->lone ? 1 : slots / MIN(slots / fewest, load.members);
    const int64_t least_chunk = resides ? laps->threads : SCHEDULERS * unit;
    laps->chunk =
        kd_divide_up(MAX(kd_divide_up(load.particles, allowed), least_chunk), unit) * unit;
    laps->blocks = (int)MAX(kd_divide_up(load.particles, laps->chunk),
                            MIN(blocks_for_buffers(model, laps), allowed));
    laps->resident = resides ? (int)MIN(laps->chunk, room) : 0;
    laps->shared_bytes =
        layout.particles + (resides ? (size_t)laps->resident * each : KD_CHUNK_BYTES);
}

/* Sizes it for one block on each processor, and takes the batch and residence that suit that. */
static void settle(kd_lap_shape *laps, const kd_plan *plan, const kd_card *card, kd_load load)
{
    laps->near = kd_choose_near(plan, card, *laps);
    laps->batch = 1;
    kd_size_gang(laps, plan, card, load, card->processors);
    laps->batch = batch_for(plan->model, laps->chunk, true);
    kd_size_gang(laps, plan, card, load, card->processors);
    laps->residence = laps->resident < laps->chunk ? KD_SOME_RESIDENT : KD_ALL_RESIDENT;
}

static kd_lap_shape choose_laps(const kd_plan *plan, const kd_card *card, kd_load load)
{
    const kd_model *model = plan->model;
    int maps = 0;
    for (int i = 0; i < model->stage_count; i++)
        maps += model->stages[i]->kind == KD_STAGE_MAP;
    kd_lap_shape laps = {.threads = KD_LAP_THREADS,
                         .residence = KD_ALL_RESIDENT,
                         .by_table = maps > MOST_UNROLLED_MAPS || kd_plan_walks(plan) ||
                                     model->stage_count > KD_MOST_UNROLLED_STAGES};
    if (laps.by_table && model->columns->len > 4) {
        /* Magnets need the cache for their constants. Small members share a processor. */
        const int64_t share = load.particles * load.members / card->processors;
        laps.residence = KD_NONE_RESIDENT;
        laps.batch = batch_for(model, MIN(share, 2 * load.particles), false);
        if (load.members > 1 && load.particles < (int64_t)2 * KD_LAP_THREADS * laps.batch)
            laps.threads = KD_LAP_THREADS / 2;
        kd_size_gang(&laps, plan, card, load, card->processors);
        return laps;
    }
    kd_lap_shape lone = laps;
    lone.lone = true;
    settle(&lone, plan, card, load);
    const bool small = load.particles * maps <= LONE_STEPS && blocks_for_buffers(model, &lone) == 1;
    if (lone.residence == KD_ALL_RESIDENT && (small || 2 * load.members > card->processors))
        return lone;
    settle(&laps, plan, card, load);
    return laps;
}

kd_shape kd_choose_shape(const kd_plan *plan, const kd_card *card, kd_load load)
{
    const kd_model *model = plan->model;
    kd_shape shape = {.losses = load.losses,
                      .batch = batch_for(model, load.particles / card->processors, false),
                      .obstacle = find_obstacle(model)};
    if (card->cooperative && !shape.obstacle && load.particles > 0 && model->stage_count > 0 &&
        gains_from_laps(plan, card, load))
        shape.laps = choose_laps(plan, card, load);
    return shape;
}
