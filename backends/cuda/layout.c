#include "layout.h"

#include "core/plan/publish.h"

enum {
    ALIGNMENT = 16,
    STORE_UNIT = 64, /* a wide convolution reads whole runs */
    HEAVY = 16,
    PAGED_BYTES = 8448,
    RARE_TALLY_BYTES = 8192, /* for a deposit that is seldom due, and does not fit whole */
    STORES_OF_A_STAGE = KD_MAX_PLUGIN_BUFFERS + 2
};

kd_tally kd_tally_within(const kd_stage *deposit, size_t room)
{
    const size_t terms = (size_t)deposit->code->terms, cells = (size_t)deposit->binding.cells;
    const size_t each = 2 * terms * sizeof(uint64_t) + sizeof(uint32_t);
    if (deposit->code->kind != KD_CODE_sum)
        return (cells + 1) * each <= MAX(room, PAGED_BYTES)
                   ? (kd_tally){KD_SMALL_HISTOGRAM, (int)cells, (cells + 1) * each}
                   : (kd_tally){KD_PAGED_HISTOGRAM, 0, PAGED_BYTES};
    if (cells == 1)
        return (kd_tally){KD_SUMS, 1, KD_WARP * (2 * terms + 1) * sizeof(int64_t)};
    const size_t kept = CLAMP(room / each, 1, cells);
    return (kd_tally){KD_CELL_SUMS, (int)kept, (kept + 1) * each};
}

kd_tally kd_lap_tally(const kd_plan *plan, const kd_layout *layout, const kd_stage *deposit)
{
    if (!kd_joins_sweep(deposit)) {
        const kd_tally whole = kd_tally_within(deposit, layout->tally_room);
        return whole.cells == deposit->binding.cells ? whole
                                                     : kd_tally_within(deposit, RARE_TALLY_BYTES);
    }
    const kd_segment *segment = &plan->segments[plan->segment_of[deposit->index]];
    size_t sharers = 0;
    for (int index = segment->first; index < segment->end; index++) {
        const kd_stage *stage = kd_plan_stage(plan, index);
        sharers += stage->kind == KD_STAGE_DEPOSIT && stage->every == 1 && stage->binding.cells > 1;
    }
    return kd_tally_within(deposit, layout->tally_room / MAX(sharers, 1));
}

GPtrArray *kd_list_lap_codes(const kd_model *model)
{
    GPtrArray *codes = g_ptr_array_new();
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (stage->kind != KD_STAGE_DEPOSIT && stage->kind != KD_STAGE_SOLVE)
            continue;
        const guint known = (guint)(kd_lap_label(codes, stage) - KD_LAP_FIRST_CODE);
        if (known == codes->len)
            g_ptr_array_add(codes, (kd_stage *)stage);
        else if (stage->binding.cells > ((kd_stage *)codes->pdata[known])->binding.cells)
            codes->pdata[known] = (kd_stage *)stage;
    }
    return codes;
}

int kd_lap_label(const GPtrArray *codes, const kd_stage *stage)
{
    if (stage->kind == KD_STAGE_RECORD)
        return KD_LAP_RECORD;
    if (stage->kind == KD_STAGE_CONVOLUTION)
        return kd_route_of(&stage->convolution);
    guint known = 0;
    while (known < codes->len && ((kd_stage *)codes->pdata[known])->code != stage->code)
        known++;
    return KD_LAP_FIRST_CODE + (int)known;
}

int64_t kd_count_items(const kd_stage *stage)
{
    if (stage->kind == KD_STAGE_DEPOSIT)
        return kd_publish_items(stage->binding.cells, stage->code->terms);
    if (stage->kind == KD_STAGE_RECORD)
        return (int64_t)(kd_store_size(stage->input) / sizeof(uint64_t));
    return stage->kind == KD_STAGE_CONVOLUTION ? stage->convolution.points : stage->binding.cells;
}

/* Or NULL. */
static const kd_store *store_of(const kd_stage *stage, int number)
{
    if (number >= KD_MAX_PLUGIN_BUFFERS)
        return number == KD_MAX_PLUGIN_BUFFERS ? stage->input : stage->output;
    return stage->code ? stage->element->bound[number] : NULL;
}

/* A solve does not say how long its items are, but those of a long buffer are seldom short. */
int64_t kd_weight_of_items(const kd_stage *stage)
{
    int64_t longest = 0;
    if (stage->kind == KD_STAGE_CONVOLUTION)
        return kd_convolution_is_small(&stage->convolution) ? 1 : KD_WIDE_PARTS;
    for (int k = 0; stage->kind == KD_STAGE_SOLVE && k < KD_MAX_PLUGIN_BUFFERS; k++)
        longest = MAX(longest, store_of(stage, k) ? store_of(stage, k)->buffer.length : 0);
    return longest > HEAVY * kd_count_items(stage) ? HEAVY : 1;
}

bool kd_is_little(const kd_stage *stage, int threads)
{
    if (stage->kind == KD_STAGE_CONVOLUTION)
        return kd_convolution_is_small(&stage->convolution);
    return kd_count_items(stage) <= (kd_weight_of_items(stage) > 1 ? 2 * KD_WARP : threads);
}

static size_t take(size_t *used, size_t bytes)
{
    const size_t start = *used;
    *used += kd_round_up(bytes, ALIGNMENT);
    return start;
}

static size_t convolution_scratch(const kd_stage *stage, bool near)
{
    const int32_t points = stage->convolution.points;
    if (kd_route_of(&stage->convolution) == KD_LAP_FOURIER_CONVOLUTION)
        return 2 * sizeof(double) * KD_FOURIER_ROOM;
    if (!kd_convolution_is_small(&stage->convolution))
        return sizeof(double) * KD_WIDE_PARTS * KD_WIDE_TILE;
    return sizeof(double) * (size_t)((int64_t)KD_CONVOLUTION_PARTS * points +
                                     (near ? 0 : kd_response_length(points) + points));
}

static size_t scratch_of(const kd_plan *plan, const kd_lap_shape *laps, const kd_layout *layout)
{
    size_t most = 0;
    for (const kd_segment *s = plan->segments; s < plan->segments + plan->segment_count; s++) {
        size_t together = 0;
        for (int index = s->first; index < s->end; index++) {
            const kd_stage *stage = kd_plan_stage(plan, index);
            size_t own = 0;
            if (stage->kind == KD_STAGE_CONVOLUTION)
                take(&own, convolution_scratch(stage, kd_stage_is_near(laps, stage)));
            else if (stage->kind == KD_STAGE_DEPOSIT)
                take(kd_joins_sweep(stage) && !laps->by_table ? &together : &own,
                     kd_lap_tally(plan, layout, stage).bytes);
            most = MAX(most, MAX(own, together));
        }
    }
    return most;
}

static void place_near(kd_layout *layout, const kd_stage *stage, bool lone, size_t *used)
{
    for (int k = 0; k < STORES_OF_A_STAGE; k++) {
        kd_store *store = (kd_store *)store_of(stage, k);
        if (store && !g_hash_table_contains(layout->stores, store))
            g_hash_table_insert(
                layout->stores, store,
                GSIZE_TO_POINTER(take(used, kd_round_up(kd_store_size(store), STORE_UNIT))));
    }
    const int32_t cells = stage->binding.cells;
    if (stage->kind == KD_STAGE_CONVOLUTION && kd_convolution_is_small(&stage->convolution))
        layout->own[stage->index] =
            take(used, sizeof(double) * (size_t)kd_response_length(stage->convolution.points));
    else if (stage->kind == KD_STAGE_DEPOSIT && lone)
        layout->own[stage->index] = take(
            used, sizeof(uint64_t) * (size_t)kd_sum_offset(cells, stage->code->terms, cells, 0));
}

kd_layout kd_layout_of(const kd_plan *plan, const kd_card *card, const kd_lap_shape *laps)
{
    const kd_model *model = plan->model;
    /* On an H100 that holds 16,384 bins, and leaves room for a million particles. */
    kd_layout layout = {.stores = g_hash_table_new(NULL, NULL),
                        .tally_room = (size_t)card->shared_bytes * 3 / 10};
    size_t used = 0, others = 0;
    take(&used, sizeof(kd_lap_arguments));
    for (int i = 0; !laps->by_table && i < model->stage_count; i++) {
        others += model->stages[i]->kind != KD_STAGE_MAP;
        if (kd_stage_is_near(laps, model->stages[i]))
            place_near(&layout, model->stages[i], laps->lone, &used);
    }
    if (!laps->by_table)
        layout.stages = take(&used, others * sizeof(kd_lap_stage));
    if (!laps->by_table && KD_LAP_ROWS * model->row_size <= (size_t)card->shared_bytes / 7)
        layout.rows = take(&used, KD_LAP_ROWS * model->row_size);
    layout.scratch = take(&used, scratch_of(plan, laps, &layout));
    layout.particles = used;
    return layout;
}

void kd_layout_clear(kd_layout *layout)
{
    g_hash_table_unref(layout->stores);
}

static bool writes(const kd_stage *stage, int number)
{
    return number >= KD_MAX_PLUGIN_BUFFERS
               ? number > KD_MAX_PLUGIN_BUFFERS
               : stage->kind == KD_STAGE_SOLVE &&
                     kd_element_code(stage->element)->buffers[number].written;
}

bool kd_stages_clash(const kd_stage *one, const kd_stage *other)
{
    for (int k = 0; k < STORES_OF_A_STAGE * STORES_OF_A_STAGE; k++) {
        const int own = k / STORES_OF_A_STAGE, others = k % STORES_OF_A_STAGE;
        if (store_of(one, own) && store_of(one, own) == store_of(other, others) &&
            (writes(one, own) || writes(other, others)))
            return true;
    }
    return one->kind == KD_STAGE_CONVOLUTION && other->kind == KD_STAGE_CONVOLUTION;
}

static bool share_a_store(const kd_stage *one, const kd_stage *other)
{
    for (int k = 0; k < STORES_OF_A_STAGE * STORES_OF_A_STAGE; k++) {
        const kd_store *store = store_of(one, k / STORES_OF_A_STAGE);
        if (store && store == store_of(other, k % STORES_OF_A_STAGE))
            return true;
    }
    return false;
}

/* Adds the stage, and all that are linked to it through buffers. */
static void gather_group(const kd_model *model, int index, uint64_t *group)
{
    *group |= (uint64_t)1 << index;
    for (int i = 0; i < model->stage_count; i++)
        if (!(*group >> i & 1) && share_a_store(model->stages[index], model->stages[i]))
            gather_group(model, i, group);
}

/* Repeating much work in every block takes longer than the meetings that sharing it would cost. */
static bool may_be_near(const kd_model *model, const kd_stage *stage, const kd_lap_shape *laps)
{
    /* A guest finds its host's buffers, which nobody writes, by their places in the arena. */
    if (g_ptr_array_find(model->guests, stage->element, NULL))
        return false;
    if (stage->kind == KD_STAGE_CONVOLUTION)
        return kd_lap_label(NULL, stage) != KD_LAP_FOURIER_CONVOLUTION;
    return laps->lone || stage->kind == KD_STAGE_MAP || stage->kind == KD_STAGE_RECORD ||
           kd_count_items(stage) <= (stage->kind == KD_STAGE_SOLVE ? 2L : 5L) * laps->threads;
}

/* Those that are at work in every turn choose first. */
uint64_t kd_choose_near(const kd_plan *plan, const kd_card *card, kd_lap_shape laps)
{
    const kd_model *model = plan->model;
    uint64_t seen = 0;
    laps.near = 0;
    for (int k = 0; !laps.by_table && k < 2 * model->stage_count; k++) {
        const kd_stage *stage = kd_plan_stage(plan, k);
        const bool busy = stage->kind != KD_STAGE_MAP && stage->every == 1;
        if (seen >> stage->index & 1 || (k < model->stage_count && !busy))
            continue;
        uint64_t group = 0;
        bool suits = true;
        gather_group(model, stage->index, &group);
        seen |= group;
        for (int i = 0; i < model->stage_count; i++)
            suits &= !(group >> i & 1) || may_be_near(model, model->stages[i], &laps);
        kd_lap_shape trial = laps;
        trial.near |= group;
        g_auto(kd_layout) layout = kd_layout_of(plan, card, &trial);
        if (suits && layout.particles <= (size_t)card->shared_bytes / 2)
            laps = trial;
    }
    return laps.near;
}
