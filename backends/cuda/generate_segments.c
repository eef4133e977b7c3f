/* Writes the laps of a short lattice, which spell out the segments of its plan. A lap starts with
 * the first segment. An index counts from the start of the turn in which that lies, and `todo` has
 * a bit for each stage of the lap that is to run. */
#include "core/plan/publish.h"
#include "writer.h"

enum { FIRST_WITH_ASYNC_COPIES = 80 /* compute capability */ };

static uint64_t bit_of(const kd_writer *w, int index)
{
    return (uint64_t)1 << (index - w->plan->segments[0].first);
}

static void emit_if_in(kd_writer *w, const char *mask, uint64_t bits)
{
    emit(w, "if (%s & Mask(%" G_GUINT64_FORMAT "UL)) ", mask, bits);
}

static bool is_near(const kd_writer *w, const kd_stage *stage)
{
    return kd_stage_is_near(&w->shape->laps, stage);
}

static size_t place_of(const kd_writer *w, const kd_store *store)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(w->layout->stores, store));
}

/* In kd_lap_arguments.stages. */
static int number_of(const kd_writer *w, const kd_stage *stage)
{
    int number = 0;
    for (int i = 0; i < stage->index; i++)
        number += w->model->stages[i]->kind != KD_STAGE_MAP;
    return number;
}

static int64_t words_of(const kd_stage *deposit)
{
    const int32_t cells = deposit->binding.cells;
    return kd_sum_offset(cells, deposit->code->terms, cells, 0);
}

/* All blocks read the sums of a near deposit, so none may clear them: its firings take the copies
 * in turn. */
static void emit_accumulator(kd_writer *w, int index, int ahead)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    if (is_near(w, stage) && w->shape->laps.lone) {
        emit(w, "(uint64_t *)(room + %zu)", w->layout->own[stage->index]);
        return;
    }
    emit(w, "kd_global(a.work.accumulators + %" G_GUINT64_FORMAT, stage->binding.accumulator);
    if (is_near(w, stage))
        emit(w, " + ((uint64_t)turn%d / %" G_GINT64_FORMAT " + %d) %% %d * %zu",
             kd_turn_of(w, index), stage->every, ahead, KD_ACCUMULATOR_COPIES,
             w->model->accumulator_words);
    emit(w, ")");
}

static void emit_looks(kd_writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit(w, "(%d && kd_looks_for_runaways(turn%d, %" G_GINT64_FORMAT "))",
         stage->code->kind == KD_CODE_sum, kd_turn_of(w, index), stage->every);
}

static void emit_tally(kd_writer *w, int index, size_t *used)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    const kd_tally tally = kd_lap_tally(w->plan, w->layout, stage);
    emit(w, "const bool due%d = true, looks%d = ", index, index);
    emit_looks(w, index);
    emit(w, ";\ntypedef ");
    kd_emit_tally_type(w, stage, tally);
    emit(w, " Tally%d;\nstatic_assert(sizeof(Tally%d::shared) <= %zu);\n", index, index,
         tally.bytes);
    emit(w, "Tally%d tally%d(*(Tally%d::shared *)(scratch + %zu), ", index, index, index, *used);
    emit_accumulator(w, index, 0);
    emit(w, ", %d);\n", stage->binding.cells);
    *used += kd_round_up(tally.bytes, KD_VECTOR_BYTES);
}

/* With `all` the stages that join it, or else those in `now`. Most sweeps take all, and
 * are the faster for having no branches. */
static void emit_batches(kd_writer *w, kd_segment segment, int span, bool all)
{
    emit(w, "beam.sweep<Batch>(begin, begin + %d, false, [&](Batch &batch) {\n", span);
    for (int index = segment.first; index < segment.end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        if (!kd_joins_sweep(stage))
            continue;
        if (!all)
            emit_if_in(w, "now", bit_of(w, index));
        (stage->kind == KD_STAGE_MAP ? kd_emit_map : kd_emit_deposit)(w, index);
    }
    emit(w, "batch.store();\n});\n");
}

/* The stages in `now`, which may be all that are `joined`. */
static void emit_sweep(kd_writer *w, kd_segment segment, uint64_t joined)
{
    g_autoptr(GString) flushes = g_string_new("");
    size_t used = 0;
    int span = KD_ENDLESS;
    for (int index = segment.first; index < segment.end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        if (stage->kind == KD_STAGE_DEPOSIT && kd_joins_sweep(stage))
            span = MIN(span, kd_span_of_tally(w, kd_lap_tally(w->plan, w->layout, stage)));
    }
    emit(w, "gang.before_particles();\n");
    if (span == KD_ENDLESS)
        emit(w, "{\nconst int begin = 0;\n");
    else
        emit(
            w,
            "_Pragma(\"unroll 1\") for (int begin = 0; begin < beam.chunk().count; begin += %d) {\n"
            "if (begin > 0) __syncthreads();\n",
            span);
    for (int index = segment.first; index < segment.end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        if (stage->kind != KD_STAGE_DEPOSIT || !kd_joins_sweep(stage))
            continue;
        emit_tally(w, index, &used);
        g_string_append_printf(flushes,
                               "if (now & Mask(%" G_GUINT64_FORMAT "UL)) tally%d.flush();\n",
                               bit_of(w, index), index);
    }
    emit(w, "%s", used > 0 ? "__syncthreads();\n" : "");
    emit(w, "if (now == Mask(%" G_GUINT64_FORMAT "UL))\n", joined);
    emit_batches(w, segment, span, true);
    emit(w, "else\n");
    emit_batches(w, segment, span, false);
    emit(w, "%s}\n", flushes->str);
}

/* The sweep stops at each deposit that is due and has a sweep of its own. */
static void emit_particles(kd_writer *w, kd_segment segment)
{
    uint64_t joined = 0, apart = 0;
    for (int index = segment.first; index < segment.end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        if (kd_stage_takes_particles(stage))
            *(kd_joins_sweep(stage) ? &joined : &apart) |= bit_of(w, index);
    }
    emit(w,
         "_Pragma(\"unroll 1\") for (Mask left = todo & Mask(%" G_GUINT64_FORMAT "UL); left;) {\n"
         "const Mask apart = left & Mask(%" G_GUINT64_FORMAT "UL), next = apart & -apart;\n"
         "const Mask now = left & (next - 1);\nleft &= ~(now | next);\nif (now) {\n",
         joined | apart, apart);
    if (joined)
        emit_sweep(w, segment, joined);
    emit(w, "}\n");
    for (int index = segment.first; index < segment.end; index++) {
        if (!(apart & bit_of(w, index)))
            continue;
        emit_if_in(w, "next", bit_of(w, index));
        kd_emit_deposit_apart(w, kd_plan_stage(w->plan, index));
        kd_emit_data(w, kd_plan_stage(w->plan, index));
        emit(w, ", row%d, turn%d, ", kd_turn_of(w, index), kd_turn_of(w, index));
        emit_looks(w, index);
        emit(w, ", ");
        emit_accumulator(w, index, 0);
        emit(w, ", scratch);\n");
    }
    emit(w, "}\n");
}

/* Up to the item `end`. This and the next need `own`, the thread's items. */
static void emit_publishing(kd_writer *w, int index, int64_t end)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    const bool near = is_near(w, stage);
    emit(w, "kd_publish(own, %" G_GINT64_FORMAT ", ", end);
    emit_accumulator(w, index, 0);
    emit(w, ", %d, %d, %d, (double *)(%s + %zu), %d || gang.leads() ? kd_status_of(a, %d) : 0, ",
         stage->binding.cells, stage->code->terms, !near || w->shape->laps.lone,
         near ? "room" : "arena", near ? place_of(w, stage->output) : (size_t)stage->output->offset,
         !near, stage->serial);
    emit_looks(w, index);
    emit(w, ");\n");
}

static void emit_solving(kd_writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit(w, "kd_solve<");
    kd_emit_stage_type(w, stage);
    emit(w, ">(");
    kd_emit_data(w, stage);
    emit(w, ", row%d, own.first, own.stride);\n", kd_turn_of(w, index));
}

static void emit_far_work(kd_writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit_if_in(w, "todo", bit_of(w, index));
    emit(w, "{\n");
    if (stage->code)
        emit(w, "own = gang.share(%" G_GINT64_FORMAT ", %d);\n", kd_count_items(stage),
             kd_is_little(stage, w->shape->laps.threads));
    if (stage->kind == KD_STAGE_DEPOSIT)
        emit_publishing(w, index, kd_count_items(stage));
    else if (stage->kind == KD_STAGE_SOLVE)
        emit_solving(w, index);
    else
        emit(w, "kd_do_far<%d>(gang, stages[%d], arena, turn%d, scratch);\n",
             kd_lap_label(NULL, stage), number_of(w, stage), kd_turn_of(w, index));
    emit(w, "}\n");
}

/* Gives those items to the last warps that are not yet `taken`, since a convolution has the first.
 */
static void emit_near_items(kd_writer *w, int64_t first, int64_t end, int64_t *taken)
{
    const int threads = w->shape->laps.threads;
    *taken += (int64_t)kd_round_up((size_t)(end - first), KD_WARP);
    emit(w, "own = kd_items_from<%d>(%" G_GINT64_FORMAT ", %d);\n", threads, first,
         threads - 1 - (int)((*taken + threads - 1) % threads));
}

static void emit_near_publishing(kd_writer *w, int index, int64_t *taken)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    const int64_t counts = kd_publish_items(stage->binding.cells, 0);
    emit_near_items(w, 0, counts, taken);
    emit_publishing(w, index, counts);
    if (stage->code->terms > 0) {
        emit_near_items(w, counts, kd_count_items(stage), taken);
        emit_publishing(w, index, kd_count_items(stage));
    }
    if (w->shape->laps.lone)
        return;
    emit(w, "if (gang.leads()) kd_clear_words(");
    emit_accumulator(w, index, 2);
    emit(w, ", %" G_GINT64_FORMAT ");\n", words_of(stage));
}

static void emit_near_work(kd_writer *w, int index, int64_t *taken)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    const int number = number_of(w, stage), points = stage->convolution.points;
    emit_if_in(w, "todo", bit_of(w, index));
    emit(w, "{\n");
    if (stage->kind == KD_STAGE_SOLVE || stage->kind == KD_STAGE_RECORD)
        emit_near_items(w, 0, kd_count_items(stage), taken);
    if (stage->kind == KD_STAGE_DEPOSIT)
        emit_near_publishing(w, index, taken);
    else if (stage->kind == KD_STAGE_SOLVE)
        emit_solving(w, index);
    else if (stage->kind == KD_STAGE_RECORD)
        emit(w,
             "if (gang.leads()) kd_record(own, a, stages[%d], %" G_GINT64_FORMAT
             ", turn%d, room + %zu);\n",
             number, stage->every, kd_turn_of(w, index), place_of(w, stage->input));
    else if (kd_shares_convolution(&w->shape->laps, stage))
        emit(w,
             "kd_share_convolution<%d>(gang, stages[%d], arena, (double *)(room + %zu), "
             "(double *)(room + %zu), (double *)(room + %zu));\n",
             kd_lap_label(NULL, stage), number, place_of(w, stage->input),
             place_of(w, stage->output),
             kd_convolution_is_small(&stage->convolution) ? w->layout->own[stage->index]
                                                          : w->layout->scratch);
    else
        emit(w,
             "kd_block_convolve<kd_run_for(%d)>({%d, stages[%d].reach.first_lag, "
             "stages[%d].reach.last_lag}, (double *)(room + %zu) + %" G_GINT64_FORMAT
             ", (double *)(room + %zu), (double *)(room + %zu), (double *)scratch);\n",
             points, points, number, number, w->layout->own[stage->index],
             kd_response_middle(points), place_of(w, stage->input), place_of(w, stage->output));
    emit(w, "}\n");
}

/* The stages of a `round` run side by side, on different warps. A convolution comes last, since it
 * has a barrier. */
static void emit_round(kd_writer *w, kd_segment segment, uint64_t round)
{
    uint64_t deposits = 0;
    int64_t taken = 0;
    for (int index = segment.first; index < segment.end; index++)
        if (kd_plan_stage(w->plan, index)->kind == KD_STAGE_DEPOSIT)
            deposits |= bit_of(w, index) & round;
    emit_if_in(w, "todo", round);
    emit(w, "gang.meet_after(todo & Mask(%" G_GUINT64_FORMAT "UL) ? gang.swept : 0);\n", deposits);
    for (int last = 0; last < 2; last++)
        for (int index = segment.first; index < segment.end; index++)
            if (round & bit_of(w, index) &&
                (kd_plan_stage(w->plan, index)->kind == KD_STAGE_CONVOLUTION) == last)
                emit_near_work(w, index, &taken);
}

/* Near work goes in rounds, each stage in the first that has all that it waits for behind it. */
static void emit_buffer_work(kd_writer *w, kd_segment segment)
{
    uint64_t rounds[KD_MOST_UNROLLED_STAGES + 1] = {0};
    int round_of[KD_MOST_UNROLLED_STAGES] = {0};
    for (int index = segment.first; index < segment.end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        int *own = &round_of[stage->index];
        if (stage->kind == KD_STAGE_MAP || !is_near(w, stage))
            continue;
        for (int before = segment.first; before < index; before++) {
            const kd_stage *earlier = kd_plan_stage(w->plan, before);
            if (earlier->kind != KD_STAGE_MAP && is_near(w, earlier) &&
                kd_stages_clash(earlier, stage))
                *own = MAX(*own, round_of[earlier->index] + 1);
        }
        rounds[*own] |= bit_of(w, index);
    }
    for (const uint64_t *round = rounds; *round; round++)
        emit_round(w, segment, *round);
    for (int index = segment.first; index < segment.end; index++)
        if (kd_plan_stage(w->plan, index)->kind != KD_STAGE_MAP &&
            !is_near(w, kd_plan_stage(w->plan, index)))
            emit_far_work(w, index);
}

static void emit_copies_of_stores(kd_writer *w, bool in)
{
    for (guint i = 0; i < w->model->stores->len; i++) {
        const kd_store *store = w->model->stores->pdata[i];
        if (!place_of(w, store))
            continue;
        g_autofree char *near = g_strdup_printf("(uint64_t *)(room + %zu)", place_of(w, store));
        g_autofree char *far =
            g_strdup_printf("(uint64_t *)(arena + %" G_GUINT64_FORMAT ")", store->offset);
        emit(w, "kd_block_copy(%s, %s, %zu);\n", in ? near : far, in ? far : near,
             (kd_store_size(store) + sizeof(uint64_t) - 1) / sizeof(uint64_t));
    }
}

static void emit_arrival(kd_writer *w)
{
    const kd_model *model = w->model;
    int others = 0;
    emit(w,
         "char *arena = kd_global(a.work.arena);\nconst kd_lap_stage *stages = (const kd_lap_stage "
         "*)(room + %zu);\n",
         w->layout->stages);
    emit_copies_of_stores(w, true);
    for (int i = 0; i < model->stage_count; i++) {
        const kd_stage *stage = model->stages[i];
        if (w->layout->own[i] && stage->kind == KD_STAGE_DEPOSIT)
            emit(w, "kd_clear_words((uint64_t *)(room + %zu), %" G_GINT64_FORMAT ");\n",
                 w->layout->own[i], words_of(stage));
        else if (w->layout->own[i])
            emit(w,
                 "kd_block_copy((double *)(room + %zu), (double *)a.stages[%d].memory, "
                 "%" G_GINT64_FORMAT ");\n",
                 w->layout->own[i], others, kd_response_length(stage->convolution.points));
        others += stage->kind != KD_STAGE_MAP;
    }
    emit(w, "kd_block_copy((uint64_t *)stages, (uint64_t *)a.stages, %zu);\n",
         (size_t)others * sizeof(kd_lap_stage) / sizeof(uint64_t));
    emit(w, "kd_rows<%zu, %d> rows(a, room + %zu);\n__syncthreads();\n",
         w->layout->rows ? model->row_size : 0, w->card->capability >= FIRST_WITH_ASYNC_COPIES,
         w->layout->rows);
}

/* The first block hands back the near buffers, once all have taken them. */
static void emit_departure(kd_writer *w)
{
    const kd_model *model = w->model;
    bool works = false;
    for (int i = 0; i < model->stage_count; i++)
        works |= model->stages[i]->kind != KD_STAGE_MAP && is_near(w, model->stages[i]);
    if (!works) {
        emit(w, "__syncthreads();\n");
        return;
    }
    emit(w, "gang.meet();\nif (gang.leads()) {\n");
    emit_copies_of_stores(w, false);
    for (guint i = 0; !w->shape->laps.lone && i < KD_ACCUMULATOR_COPIES * model->deposits->len;
         i++) {
        const kd_stage *deposit = model->deposits->pdata[i / KD_ACCUMULATOR_COPIES];
        if (is_near(w, deposit))
            emit(w,
                 "kd_clear_words(a.work.accumulators + %" G_GUINT64_FORMAT ", %" G_GINT64_FORMAT
                 ");\n",
                 deposit->binding.accumulator +
                     i % KD_ACCUMULATOR_COPIES * model->accumulator_words,
                 words_of(deposit));
    }
    emit(w, "}\n");
}

/* The lanes of a warp work out what is due in the coming laps, each in one. */
static void emit_todo(kd_writer *w)
{
    const int count = w->model->stage_count, start = w->plan->segments[0].first;
    emit(w,
         "if (lap %% KD_WARP == 0) {\nconst int later = lap + threadIdx.x %% KD_WARP;\n"
         "coming = kd_stages_between<Mask>(later == 0 ? a.first : 0, later == a.laps - 1 ? a.end : "
         "%d);\n",
         count);
    for (int index = start; index < start + count; index++)
        if (kd_plan_stage(w->plan, index)->every > 1)
            emit(w,
                 "if (!kd_is_due(a.work.turn + later + %d, %" G_GINT64_FORMAT
                 ")) coming &= ~Mask(%" G_GUINT64_FORMAT "UL);\n",
                 kd_turn_of(w, index), kd_plan_stage(w->plan, index)->every, bit_of(w, index));
    emit(w, "}\nconst Mask todo = __shfl_sync(~0U, coming, lap);\n");
}

void kd_emit_unrolled_laps(kd_writer *w)
{
    const int count = w->model->stage_count, start = w->plan->segments[0].first;
    emit_arrival(w);
    emit(w,
         "typedef %s Mask;\nMask coming;\n"
         "_Pragma(\"unroll 1\") for (int lap = 0; lap < a.laps; lap++) {\n"
         "const int64_t turn0 = a.work.turn + lap, turn1 = turn0 + 1;\n"
         "const char *row0 = rows.of(lap), *row1 = rows.of(lap + 1);\n"
         "if (a.row_size) rows.fetch(lap + 2);\nkd_items own;\n",
         count <= 32 ? "uint32_t" : "uint64_t");
    emit_todo(w);
    for (int i = 0; i < w->plan->segment_count; i++) {
        /* The segments after one that wraps round lie wholly in the next turn. */
        const int late = w->plan->segments[i].first < start ? count : 0;
        const kd_segment segment = {.first = w->plan->segments[i].first + late,
                                    .end = w->plan->segments[i].end + late};
        emit_particles(w, segment);
        emit_buffer_work(w, segment);
    }
    emit(w, "if (!todo) __syncthreads();\nrows.await();\n}\n");
    emit_departure(w);
}
