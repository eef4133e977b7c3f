#include "generate.h"

#include "writer.h"

extern const char kd_cuda_runtime_source[];

/* More maps than this become a loop over a table, so that compile time follows the number of
 * types and not of elements. */
enum { MOST_UNROLLED = 24, TALLY_BYTES = 40 * 1024 };

static void emit_plugin(GString *text, guint number, const kd_code *code)
{
    g_string_append_printf(text, "namespace plugin_%u {\n%s}\n#line 1 \"generated\"\n", number,
                           code->source);
}

/* One loop takes the turns of the lead, this turn and the next, so that each kind of map is
 * compiled once. */
static void emit_table_loop(kd_writer *w, const kd_segment *segment)
{
    const int count = w->model->stage_count;
    emit(w,
         "const kd_table_entry *table = a.table;\nconst kd_binding *bindings = a.bindings;\n"
         "kd_reader_ahead ahead;\n"
         "_Pragma(\"unroll 1\") for (int lap = -a.lead; lap <= (a.end > %d); lap++) {\n"
         "const char *row = row0 + (int64_t)lap * a.row_size;\n"
         "const int end = lap < 0 ? %d : min(a.end - lap * %d, %d);\n"
         "int i = lap < 0 ? 0 : min(max(a.first - lap * %d, 0), end);\n",
         count, count, count, count, count);
    kd_emit_table_walk(w, segment);
    emit(w, "}\nahead.finish(a.lead < 0);\n");
}

static int count_stages(const kd_writer *w, const kd_segment *segment, kd_stage_kind kind)
{
    int count = 0;
    for (int index = segment->first; index < segment->end; index++)
        count += kd_plan_stage(w->plan, index)->kind == kind;
    return count;
}

/* The deposits of a pass share the static shared memory evenly. A histogram gets no more than its
 * pages would take, since each of the many blocks must clear it. */
static void emit_tally(kd_writer *w, const kd_segment *segment, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    const uint32_t bit = kd_due_bit(stage, kd_turn_of(w, index));
    const int room = TALLY_BYTES / MAX(count_stages(w, segment, KD_STAGE_DEPOSIT), 1);
    emit(w, "const bool due%d = a.due & %uU, looks%d = a.looks & %uU;\ntypedef ", index, bit, index,
         bit);
    kd_emit_tally_type(w, stage, kd_tally_within(stage, stage->code->terms ? (size_t)room : 0));
    emit(w, " Tally%d;\n__shared__ Tally%d::shared memory%d;\n", index, index, index);
    emit(w, "Tally%d tally%d(memory%d, a.work.accumulators + %" G_GUINT64_FORMAT ", %d);\n", index,
         index, index, stage->binding.accumulator, stage->binding.cells);
}

static void emit_lead(kd_writer *w)
{
    emit(w, "const char *row = row0 - (int64_t)a.lead * a.row_size;\n"
            "_Pragma(\"unroll 1\") for (int lead = a.lead; lead > 0; lead--, row += a.row_size) {\n"
            "const char *row0 = row;\nconst int64_t turn0 = a.work.turn - lead;\n");
    for (int index = 0; index < w->model->stage_count; index++)
        if (w->model->stages[index]->kind == KD_STAGE_MAP)
            kd_emit_map(w, index);
    emit(w, "}\n");
}

/* A pass may cover a part of the segment. */
static void emit_unrolled(kd_writer *w, const kd_segment *segment)
{
    if (w->plan->spans_turns)
        emit_lead(w);
    for (int index = segment->first; index < segment->end; index++) {
        const kd_stage_kind kind = kd_plan_stage(w->plan, index)->kind;
        if (kind == KD_STAGE_DEPOSIT) {
            kd_emit_deposit(w, index);
        } else if (kind == KD_STAGE_MAP) {
            emit(w, "if (a.first <= %d && %d < a.end) ", index, index);
            kd_emit_map(w, index);
        }
    }
}

static void emit_opening(kd_writer *w, const char *name, int blocks, const kd_segment *segment)
{
    emit(w,
         "extern \"C\" __global__ void __launch_bounds__(%d, %d) %s(const kd_pass_arguments a) {\n",
         KD_PASS_THREADS, blocks, name);
    kd_emit_batch_type(w, w->shape->batch, segment);
    emit(w, "kd_chunk<Real, columns> chunk(a.work, a.backwards ? gridDim.x - 1 - blockIdx.x : "
            "blockIdx.x);\n"
            "char *arena = a.work.arena;\n"
            "const char *row0 = a.work.row, *row1 = row0 + a.row_size;\n"
            "const int64_t turn0 = a.work.turn, turn1 = turn0 + 1;\n");
}

static void emit_pass(kd_writer *w, int number)
{
    const kd_segment *segment = &w->plan->segments[number];
    g_autofree char *name = g_strdup_printf("kd_pass_%d", number);
    /* Plain maps gain from all the registers they can get. A pass that waits, on memory or at the
     * branches of losses, gains more from room for three blocks, or in six dimensions for two. */
    const bool waits = w->shape->losses || !w->plan->spans_turns;
    const bool by_table = count_stages(w, segment, KD_STAGE_MAP) > MOST_UNROLLED;
    emit_opening(w, name, waits && w->model->columns->len <= 4 ? 3 : 1 + by_table, segment);
    for (int index = segment->first; index < segment->end; index++)
        if (kd_plan_stage(w->plan, index)->kind == KD_STAGE_DEPOSIT)
            emit_tally(w, segment, index);
    if (count_stages(w, segment, KD_STAGE_DEPOSIT) > 0)
        emit(w, "__syncthreads();\n");
    emit(w, "kd_each_batch<Batch>(chunk, [&](Batch &batch) {\n");
    if (by_table)
        emit_table_loop(w, segment);
    else
        emit_unrolled(w, segment);
    emit(w, "if (a.store) batch.store();\n});\n");
    for (int index = segment->first; index < segment->end; index++)
        if (kd_plan_stage(w->plan, index)->kind == KD_STAGE_DEPOSIT)
            emit(w, "if (due%d) tally%d.flush();\n", index, index);
    emit(w, "}\n");
}

static void emit_walk(kd_writer *w)
{
    emit_opening(w, "kd_walk", 2, NULL);
    emit(w, "kd_each_batch<Batch>(chunk, [&](Batch &batch) {\n");
    emit_table_loop(w, NULL);
    emit(w, "batch.store();\n});\n}\n");
}

char *kd_generate(const kd_plan *plan, const kd_card *card, const kd_shape *shape,
                  const kd_stage_table *table)
{
    const kd_model *model = plan->model;
    g_autoptr(GPtrArray) codes = g_ptr_array_new();
    kd_writer w = {
        g_string_new(kd_cuda_runtime_source), plan, model, shape, codes, table, card, NULL};
    for (int i = 0; i < model->stage_count; i++) {
        const kd_code *code = kd_element_code(model->stages[i]->element);
        if (model->stages[i]->code && code->source && !g_ptr_array_find(codes, code, NULL)) {
            emit_plugin(w.text, codes->len, code);
            g_ptr_array_add(codes, (kd_code *)code);
        }
    }
    emit(&w, "typedef %s Real;\nconst int columns = %u;\n",
         model->real_size == sizeof(float) ? "float" : "double", model->columns->len);
    if (shape->laps.threads > 0) {
        g_auto(kd_layout) layout = kd_layout_of(plan, card, &shape->laps);
        w.layout = &layout;
        kd_emit_laps(&w);
    } else if (kd_plan_walks(plan)) {
        emit_walk(&w);
    } else {
        for (int i = 0; i < plan->segment_count; i++)
            if (kd_segment_fuses(plan, &plan->segments[i]))
                emit_pass(&w, i);
    }
    return g_string_free(w.text, FALSE);
}

char *kd_generate_own_kernels(const kd_code *code, size_t real_size)
{
    GString *text = g_string_new(kd_cuda_runtime_source);
    emit_plugin(text, 0, code);
    for (const kd_stage_code *stage = code->stages; stage->name; stage++)
        g_string_append_printf(text,
                               "extern \"C\" __global__ void kd_kernel_%s_%s(const kd_binding "
                               "binding, const kd_work work) {\n"
                               "kd_run_alone<plugin_0::kd_stage_%s>(binding, work);\n}\n",
                               stage->name, kd_kernel_suffix(real_size), stage->name);
    return g_string_free(text, FALSE);
}
