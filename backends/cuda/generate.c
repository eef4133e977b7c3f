#include "generate.h"

#include "core/plan/publish.h"
#include "switch_table.h"

#include <string.h>

extern const char kd_cuda_runtime_source[];

/* More maps than this become a loop over a table, so that compile time follows the number of
 * types and not of elements. */
enum { MOST_UNROLLED = 24, SMALL_HISTOGRAM = 2048, TALLY_BYTES = 40 * 1024 };

typedef struct {
    GString *text;
    const kd_plan *plan;
    const kd_model *model;
    const kd_shape *shape;
    GPtrArray *codes; /* a namespace each */
    const kd_stage_table *table;
    const char *row_size; /* as a pass knows it */
} writer;

#define emit(w, ...) g_string_append_printf((w)->text, __VA_ARGS__)

static guint index_in(const GPtrArray *list, const void *item)
{
    guint index = 0;
    g_ptr_array_find((GPtrArray *)list, item, &index);
    return index;
}

static void emit_plugin(GString *text, guint number, const kd_code *code)
{
    g_string_append_printf(text, "namespace plugin_%u {\n%s}\n#line 1 \"generated\"\n", number,
                           code->source);
}

static void emit_stage_type(writer *w, const kd_stage *stage)
{
    emit(w, "plugin_%u::kd_stage_%s", index_in(w->codes, kd_element_code(stage->element)),
         stage->code->name);
}

static void emit_call(writer *w, const char *method, const kd_stage *stage)
{
    uint64_t order = 0;
    for (int k = 0; k < KD_MAX_PLUGIN_COLUMNS; k++)
        order |= (uint64_t)stage->binding.column[k] << 5 * k;
    emit(w, "batch.%s<", method);
    emit_stage_type(w, stage);
    emit(w, ", %" G_GUINT64_FORMAT "UL>(", order);
}

static void emit_binding(writer *w, const kd_binding *binding)
{
    emit(w, "kd_binding{{");
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++)
        emit(w, "%" G_GUINT64_FORMAT ",", binding->buffer[k]);
    emit(w, "}, 0, %u, %u, %u, %d, %d}", binding->constants, binding->frame, binding->element,
         binding->cells, binding->has_buffers);
}

/* The generated code keeps row0 and turn0 for this turn, and row1 and turn1 for the next. */
static int turn_of(const writer *w, int index)
{
    return index >= w->model->stage_count;
}

static void emit_map(writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit_call(w, "map", stage);
    emit_binding(w, &stage->binding);
    emit(w, ", arena, row%d, turn%d);\n", turn_of(w, index), turn_of(w, index));
}

/* Whether all stages of that kind find their buffers at the same offsets. */
static bool binds_alike(const kd_model *model, const kd_stage *example)
{
    for (int i = 0; i < model->stage_count; i++) {
        const kd_binding *own = &model->stages[i]->binding;
        if (model->stages[i]->code == example->code &&
            (own->has_buffers != example->binding.has_buffers ||
             memcmp(own->buffer, example->binding.buffer, sizeof own->buffer) != 0))
            return false;
    }
    return true;
}

/* The maps from `first` to `end`, which are in one turn. */
static void emit_maps(writer *w, int first, int end, bool guarded)
{
    for (int index = first; index < end; index++) {
        if (kd_plan_stage(w->plan, index)->kind != KD_STAGE_MAP)
            continue;
        if (guarded)
            emit(w, "if (a.first <= %d && %d < a.end) ", index, index);
        emit_map(w, index);
    }
}

static void emit_deposit(writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit(w, "{\n");
    if (stage->code->kind == KD_CODE_sum)
        emit(w, "if (looks%d) kd_lose_runaways<%s>(batch, a.bounds, turn%d, %u);\n", index,
             w->model->can_lose ? "true" : "false", turn_of(w, index), stage->binding.element);
    emit(w, "if (due%d) ", index);
    emit_call(w, "deposit", stage);
    emit(w, "tally%d, ", index);
    emit_binding(w, &stage->binding);
    emit(w, ", arena, row%d, turn%d%s);\n}\n", turn_of(w, index), turn_of(w, index),
         kd_model_screens_deposits(w->model) ? ", batch.finite_slots()" : "");
}

/* For the run of maps that is like those from `first` on. */
static void emit_case(writer *w, guint label, int first, int length)
{
    emit(w, "case %u:\n", label);
    for (int k = 0; k < length; k++) {
        const kd_stage *stage = w->model->stages[first + k];
        emit_call(w, "map", stage);
        emit(w, "a.bindings[at + %d], ", k);
        if (binds_alike(w->model, stage))
            emit_binding(w, &stage->binding);
        else
            emit(w, "a.bindings[at + %d]", k);
        emit(w, ", arena, constants + %" G_GINT64_FORMAT ", row, turn0 + lap);\n",
             (int64_t)stage->binding.constants - w->table->entries[first].constants);
    }
    emit(w, "break;\n");
}

static void emit_cases(writer *w)
{
    const GArray *labels = w->table->labels, *phrases = w->table->phrases;
    for (guint label = 0; label < labels->len; label++)
        emit_case(w, label, g_array_index(labels, int, label), 1);
    for (guint k = 0; k < phrases->len; k++)
        emit_case(w, labels->len + k, g_array_index(phrases, int, k),
                  w->table->entries[g_array_index(phrases, int, k)].length);
}

/* One loop takes the turns of the lead, this turn and the next, so that each kind of map is
 * compiled once. It has the deposits of `segment`, unless that is NULL. */
static void emit_table_loop(writer *w, const kd_segment *segment)
{
    const int count = w->model->stage_count;
    emit(w,
         "kd_reader_ahead ahead;\n"
         "_Pragma(\"unroll 1\") for (int lap = -a.lead; lap <= (a.end > %d); lap++) {\n"
         "const char *row = row0 + (int64_t)lap * %s;\n"
         "const int end = lap < 0 ? %d : min(a.end - lap * %d, %d);\n"
         "int i = lap < 0 ? 0 : min(max(a.first - lap * %d, 0), end);\n",
         count, w->row_size, count, count, count, count);
    emit(w,
         "kd_table_entry next = a.table[i];\n"
         "_Pragma(\"unroll 1\") while (i < end) {\n"
         "const uint32_t reached = ahead.read(row, next.constants, a.table + i);\n"
         "_Pragma(\"unroll 1\") do {\n"
         "const char *constants = row + next.constants;\n"
         "const bool whole = next.phrase > 0 && i + next.length <= end;\n"
         "const int at = i, label = whole ? %u + next.phrase : next.label;\n"
         "i += whole ? next.length : 1;\nnext = a.table[i];\nswitch (label) {\n",
         w->table->labels->len - 1);
    emit_cases(w);
    emit(w, "default:;\n");
    for (int index = segment ? segment->first : 0; segment && index < segment->end; index++)
        if (kd_plan_stage(w->plan, index)->kind == KD_STAGE_DEPOSIT) {
            emit(w, "if (at == %d && lap == %d) ", index % count, turn_of(w, index));
            emit_deposit(w, index);
        }
    emit(w, "}\n} while (i < end && next.constants < reached);\n}\n}\nahead.finish(a.lead < 0);\n");
}

static int count_stages(const writer *w, const kd_segment *segment, kd_stage_kind kind)
{
    int count = 0;
    for (int index = segment->first; index < segment->end; index++)
        count += kd_plan_stage(w->plan, index)->kind == kind;
    return count;
}

/* The deposits of a pass share the static shared memory evenly. */
static int cached_cells(const kd_stage *sum, int deposits)
{
    return MIN(sum->binding.cells, TALLY_BYTES / MAX(deposits, 1) / kd_cached_cell_bytes(sum));
}

/* Each deposit at `index` has dueINDEX and accumulatorINDEX by now. */
static void emit_tallies(writer *w, const kd_segment *segment)
{
    for (int index = segment->first; index < segment->end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        if (stage->kind != KD_STAGE_DEPOSIT)
            continue;
        if (stage->code->kind == KD_CODE_sum && stage->binding.cells == 1)
            emit(w, "typedef kd_sums<%d>", stage->code->terms);
        else if (stage->code->kind == KD_CODE_sum)
            emit(w, "typedef kd_cell_sums<%d, %d>", stage->code->terms,
                 cached_cells(stage, count_stages(w, segment, KD_STAGE_DEPOSIT)));
        else if (stage->binding.cells <= SMALL_HISTOGRAM)
            emit(w, "typedef kd_small_histogram<%d>", stage->binding.cells);
        else
            emit(w, "typedef kd_paged_histogram");
        emit(w, " Tally%d;\n__shared__ Tally%d::shared memory%d;\n", index, index, index);
        emit(w, "Tally%d tally%d(memory%d, accumulator%d, %d);\n", index, index, index, index,
             stage->binding.cells);
    }
}

static void emit_lead(writer *w)
{
    emit(w,
         "const char *row = row0 - (int64_t)a.lead * %s;\n"
         "_Pragma(\"unroll 1\") for (int lead = a.lead; lead > 0; lead--, row += %s) {\n"
         "const char *row0 = row;\nconst int64_t turn0 = a.work.turn - lead;\n",
         w->row_size, w->row_size);
    emit_maps(w, 0, w->model->stage_count, false);
    emit(w, "}\n");
}

static void emit_unrolled(writer *w, const kd_segment *segment, bool guarded)
{
    if (guarded && w->plan->spans_turns)
        emit_lead(w);
    for (int index = segment->first; index < segment->end; index++)
        if (kd_plan_stage(w->plan, index)->kind == KD_STAGE_DEPOSIT)
            emit_deposit(w, index);
        else
            emit_maps(w, index, index + 1, guarded);
}

/* The loop over a block's particles. A pass is guarded, since it may cover a part of the segment.
 */
static void emit_sweep(writer *w, const kd_segment *segment, bool guarded)
{
    const bool by_table = guarded && count_stages(w, segment, KD_STAGE_MAP) > MOST_UNROLLED;
    emit_tallies(w, segment);
    if (!guarded || count_stages(w, segment, KD_STAGE_DEPOSIT) > 0)
        emit(w, "__syncthreads();\n");
    emit(w, "kd_each_batch<Batch>(chunk, [&](Batch &batch) {\n");
    if (by_table)
        emit_table_loop(w, segment);
    else
        emit_unrolled(w, segment, guarded);
    emit(w, "%sbatch.store();\n});\n", guarded ? "if (a.store) " : "");
    for (int index = segment->first; index < segment->end; index++)
        if (kd_plan_stage(w->plan, index)->kind == KD_STAGE_DEPOSIT)
            emit(w, "if (due%d) tally%d.flush();\n", index, index);
}

static void emit_batch_type(writer *w, int size, const kd_segment *segment)
{
    uint32_t written = segment ? 0 : w->model->written_columns;
    for (int index = segment ? segment->first : 0; segment && index < segment->end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        const kd_access *columns =
            stage->kind == KD_STAGE_MAP ? kd_element_code(stage->element)->columns : NULL;
        for (int k = 0; columns && columns[k].name; k++)
            written |= (uint32_t)columns[k].written << stage->binding.column[k];
    }
    emit(w, "typedef kd_batch<Real, columns, %d, %uU, %s> Batch;\n", size, written,
         w->shape->losses ? "true" : "false");
}

static void emit_pass(writer *w, int number)
{
    const kd_segment *segment = &w->plan->segments[number];
    /* Plain maps gain from all the registers they can get. A pass that waits, on memory or at the
     * branches of losses, gains more from room for three blocks. */
    const bool waits = w->shape->losses || !w->plan->spans_turns;
    emit(w,
         "extern \"C\" __global__ void __launch_bounds__(%d, %d) kd_pass_%d(const "
         "kd_pass_arguments a) {\n",
         KD_PASS_THREADS, waits && w->model->columns->len <= 4 ? 3 : 1, number);
    emit_batch_type(w, w->shape->batch, segment);
    emit(w,
         "kd_chunk<Real, columns> chunk(a.work, a.backwards ? gridDim.x - 1 - blockIdx.x : "
         "blockIdx.x);\n"
         "char *arena = a.work.arena;\n"
         "const char *row0 = a.work.row, *row1 = row0 + %s;\n"
         "const int64_t turn0 = a.work.turn, turn1 = turn0 + 1;\n",
         w->row_size);
    for (int index = segment->first; index < segment->end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        if (stage->kind == KD_STAGE_DEPOSIT)
            emit(w,
                 "const bool due%d = a.due & %uU, looks%d = a.looks & %uU;\n"
                 "uint64_t *accumulator%d = a.work.accumulators + %" G_GUINT64_FORMAT ";\n",
                 index, kd_due_bit(stage, turn_of(w, index)), index,
                 kd_due_bit(stage, turn_of(w, index)), index, stage->binding.accumulator);
    }
    emit_sweep(w, segment, true);
    emit(w, "}\n");
}

static void emit_walk(writer *w)
{
    emit(w,
         "extern \"C\" __global__ void __launch_bounds__(%d, 1) kd_walk(const kd_pass_arguments a) "
         "{\n",
         KD_PASS_THREADS);
    emit_batch_type(w, w->shape->batch, NULL);
    emit(w, "kd_chunk<Real, columns> chunk(a.work, a.backwards ? gridDim.x - 1 - blockIdx.x : "
            "blockIdx.x);\n"
            "char *arena = a.work.arena;\nconst char *row0 = a.work.row;\nconst int64_t turn0 = "
            "a.work.turn;\n"
            "kd_each_batch<Batch>(chunk, [&](Batch &batch) {\n");
    emit_table_loop(w, NULL);
    emit(w, "batch.store();\n});\n}\n");
}

static void emit_accumulator_copy(writer *w, int index, int ahead)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit(w, "a.work.accumulators + (firing%d + %d) %% %d * %zu + %" G_GUINT64_FORMAT, index, ahead,
         KD_ACCUMULATOR_COPIES, w->model->accumulator_words, stage->binding.accumulator);
}

static void emit_buffer_work(writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    const kd_convolution *c = &stage->convolution;
    emit(w, "if (due%d) {\n", index);
    if (stage->kind == KD_STAGE_DEPOSIT) {
        emit(w, "kd_publish_in_lap(accumulator%d, ", index);
        emit_accumulator_copy(w, index, 2);
        emit(w, ", %d, %d, (double *)(arena + %" G_GUINT64_FORMAT "), a.status + %d, looks%d);\n",
             stage->binding.cells, stage->code->terms, stage->output->offset,
             KD_STATUS_DEPOSITS + stage->serial * KD_DEPOSIT_STATUS_WORDS, index);
    } else if (stage->kind == KD_STAGE_SOLVE) {
        emit(w, "kd_solve<");
        emit_stage_type(w, stage);
        emit(w, ">(");
        emit_binding(w, &stage->binding);
        emit(w, ", arena, row%d, threadIdx.x, blockDim.x);\n", turn_of(w, index));
    } else if (stage->kind == KD_STAGE_CONVOLUTION) {
        emit(w,
             "__shared__ double parts[KD_CONVOLUTION_PARTS * %d];\n"
             "kd_block_convolve({%d, a.reaches[%d].first_lag, a.reaches[%d].last_lag}, "
             "responses + %zu, (double *)(arena + %" G_GUINT64_FORMAT
             "), (double *)(arena + %" G_GUINT64_FORMAT "), parts);\n",
             c->points, c->points, stage->serial, stage->serial,
             kd_response_offset(w->model, (guint)stage->serial) + KD_RESPONSE_MARGIN +
                 (size_t)c->points - 1,
             stage->input->offset, stage->output->offset);
    } else {
        const size_t size = kd_store_size(stage->input);
        emit(w,
             "if (blockIdx.x == 0) kd_block_copy(a.records[%d] + (firing%d - a.first_record[%d]) * "
             "%zu, arena + "
             "%" G_GUINT64_FORMAT ", %zu);\n",
             stage->serial, index, stage->serial, size, stage->input->offset, size);
    }
    emit(w, "__syncthreads();\n}\n");
}

static void emit_lap_segment(writer *w, const kd_segment *segment)
{
    g_autoptr(GString) any_due = g_string_new("false");
    emit(w, "{\n");
    for (int index = segment->first; index < segment->end; index++) {
        const kd_stage *stage = kd_plan_stage(w->plan, index);
        if (stage->kind == KD_STAGE_MAP)
            continue;
        emit(w, "const uint64_t firing%d = (uint64_t)turn%d / %" G_GINT64_FORMAT ";\n", index,
             turn_of(w, index), stage->every);
        emit(w, "const bool due%d = firing%d * %" G_GINT64_FORMAT " == turn%d;\n", index, index,
             stage->every, turn_of(w, index));
        if (stage->kind == KD_STAGE_DEPOSIT) {
            emit(w, "const bool looks%d = kd_looks_for_runaways(turn%d, %" G_GINT64_FORMAT ");\n",
                 index, turn_of(w, index), stage->every);
            emit(w, "uint64_t *accumulator%d = ", index);
            emit_accumulator_copy(w, index, 0);
            emit(w, ";\n");
            g_string_append_printf(any_due, " || due%d", index);
        }
    }
    emit_sweep(w, segment, false);
    emit(w, "if (%s) kd_grid_barrier(a.barrier, arrivals); else __syncthreads();\n", any_due->str);
    for (int index = segment->first; index < segment->end; index++)
        if (kd_plan_stage(w->plan, index)->kind != KD_STAGE_MAP)
            emit_buffer_work(w, index);
    emit(w, "}\n");
}

/* Each block keeps its own copy of the buffers and does all the work on them itself, so a turn
 * costs one barrier over the grid for each segment with a deposit, and no launch. */
static void emit_laps(writer *w)
{
    const kd_model *model = w->model;
    const size_t responses = kd_response_offset(model, model->convolutions->len);
    emit(w,
         "extern \"C\" __global__ void __launch_bounds__(%d, 1) kd_laps(const kd_lap_arguments a) "
         "{\n",
         KD_LAP_THREADS);
    emit_batch_type(w, w->shape->lap_batch, NULL);
    emit(w,
         "const int arena_bytes = %zu, row_words = %zu, response_count = %zu;\n"
         "__shared__ __align__(16) char arena[arena_bytes + 16];\n"
         "__shared__ __align__(16) uint64_t rows[KD_LAP_ROWS * row_words + 1];\n"
         "__shared__ double responses[response_count + 1];\n"
         "const uint64_t *all_rows = (const uint64_t *)a.work.row;\n"
         "kd_block_copy((uint64_t *)arena, (uint64_t *)a.work.arena, arena_bytes / 8);\n"
         "kd_block_copy(rows, all_rows, 2 * row_words);\n"
         "kd_block_copy(responses, a.responses, response_count);\n"
         "const kd_chunk<Real, columns> home(a.work, blockIdx.x);\n"
         "kd_chunk<Real, columns> chunk = home;\n",
         model->arena_size, model->row_size / sizeof(uint64_t), responses);
    if (w->shape->resident_bytes)
        emit(w, "extern __shared__ __align__(16) Real resident[];\n"
                "_Pragma(\"unroll\") for (int c = 0; c < columns; c++) {\n"
                "chunk.columns[c] = resident + c * (int)a.work.chunk;\n"
                "kd_block_copy(chunk.columns[c], home.columns[c], home.count);\n}\n");
    emit(w, "uint32_t arrivals = 0;\n"
            "_Pragma(\"unroll 1\") for (int lap = 0; lap < a.laps; lap++) {\n"
            "const uint64_t coming = threadIdx.x < row_words ? all_rows[(lap + 2) * row_words + "
            "threadIdx.x] : 0;\n");
    /* The segments after one that wraps round lie wholly in the next turn. */
    for (int i = 0; i < w->plan->segment_count; i++) {
        const kd_segment *segment = &w->plan->segments[i];
        const int late = segment->first < w->plan->segments[0].first;
        emit(w,
             "{\nconst int64_t turn0 = a.work.turn + lap + %d, turn1 = turn0 + 1;\n"
             "const char *row0 = (const char *)(rows + (lap + %d) %% KD_LAP_ROWS * row_words);\n"
             "const char *row1 = (const char *)(rows + (lap + 1) %% KD_LAP_ROWS * row_words);\n",
             late, late);
        emit_lap_segment(w, segment);
        emit(w, "}\n");
    }
    emit(w, "if (threadIdx.x < row_words) rows[(lap + 2) %% KD_LAP_ROWS * row_words + threadIdx.x] "
            "= coming;\n"
            "}\n"
            "kd_grid_barrier(a.barrier, arrivals);\n"
            "if (blockIdx.x == 0) kd_block_copy((uint64_t *)a.work.arena, (uint64_t *)arena, "
            "arena_bytes / 8);\n");
    if (w->shape->resident_bytes)
        emit(w, "_Pragma(\"unroll\") for (int c = 0; c < columns; c++)\n"
                "kd_block_copy(home.columns[c], chunk.columns[c], home.count);\n");
    emit(w, "}\n");
}

char *kd_generate(const kd_plan *plan, const kd_shape *shape)
{
    const kd_model *model = plan->model;
    g_autoptr(GPtrArray) codes = g_ptr_array_new();
    g_auto(kd_stage_table) table = kd_stage_table_of(model);
    g_autofree char *row_size = kd_model_has_long_rows(model)
                                    ? g_strdup("a.row_size")
                                    : g_strdup_printf("%zu", model->row_size);
    writer w = {g_string_new(kd_cuda_runtime_source), plan, model, shape, codes, &table, row_size};
    for (int i = 0; i < model->stage_count; i++) {
        const kd_code *code = kd_element_code(model->stages[i]->element);
        if (model->stages[i]->code && code->source && !g_ptr_array_find(codes, code, NULL)) {
            emit_plugin(w.text, codes->len, code);
            g_ptr_array_add(codes, (kd_code *)code);
        }
    }
    emit(&w, "typedef %s Real;\nconst int columns = %u;\n",
         model->real_size == sizeof(float) ? "float" : "double", model->columns->len);
    if (kd_plan_walks(plan))
        emit_walk(&w);
    for (int i = 0; !kd_plan_walks(plan) && i < plan->segment_count; i++)
        if (kd_segment_fuses(plan, &plan->segments[i]))
            emit_pass(&w, i);
    if (shape->lap_blocks > 0)
        emit_laps(&w);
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
