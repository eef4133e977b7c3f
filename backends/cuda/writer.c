#include "writer.h"

#include <string.h>

void kd_emit_stage_type(kd_writer *w, const kd_stage *stage)
{
    guint plugin = 0;
    g_ptr_array_find(w->codes, kd_element_code(stage->element), &plugin);
    emit(w, "plugin_%u::kd_stage_%s", plugin, stage->code->name);
}

void kd_emit_stage_and_order(kd_writer *w, const kd_stage *stage)
{
    uint64_t order = 0;
    for (int k = 0; k < KD_MAX_PLUGIN_COLUMNS; k++)
        order |= (uint64_t)stage->binding.column[k] << 5 * k;
    kd_emit_stage_type(w, stage);
    emit(w, ", %" G_GUINT64_FORMAT "UL", order);
}

static void emit_call(kd_writer *w, const char *method, const kd_stage *stage)
{
    emit(w, "batch.%s<", method);
    kd_emit_stage_and_order(w, stage);
    emit(w, ">(");
}

void kd_emit_data(kd_writer *w, const kd_stage *stage)
{
    const kd_binding *binding = &stage->binding;
    const bool near = kd_stage_is_near(&w->shape->laps, stage);
    emit(w, "kd_binding{{");
    for (int k = 0; k < KD_MAX_PLUGIN_BUFFERS; k++) {
        const kd_store *store = near ? stage->element->bound[k] : NULL;
        emit(w, "%" G_GUINT64_FORMAT ",",
             store ? (uint64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(w->layout->stores, store))
                   : binding->buffer[k]);
    }
    emit(w, "}, 0, %u, %u, %u, %d, %d}, %s", binding->constants, binding->frame, binding->element,
         binding->cells, binding->has_buffers, near ? "room" : "arena");
}

void kd_emit_tally_type(kd_writer *w, const kd_stage *deposit, kd_tally tally)
{
    if (tally.kind == KD_SUMS)
        emit(w, "kd_sums<%d>", deposit->code->terms);
    else if (tally.kind == KD_CELL_SUMS)
        emit(w, "kd_cell_sums<%d, %d>", deposit->code->terms, tally.cells);
    else if (tally.kind == KD_SMALL_HISTOGRAM)
        emit(w, "kd_small_histogram<%d>", tally.cells);
    else
        emit(w, "kd_paged_histogram");
}

void kd_emit_batch_type(kd_writer *w, int size, const kd_segment *segment)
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

void kd_emit_map(kd_writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit_call(w, "map", stage);
    kd_emit_data(w, stage);
    emit(w, ", row%d, turn%d);\n", kd_turn_of(w, index), kd_turn_of(w, index));
}

void kd_emit_deposit(kd_writer *w, int index)
{
    const kd_stage *stage = kd_plan_stage(w->plan, index);
    emit(w, "{\n");
    if (stage->code->kind == KD_CODE_sum)
        emit(w, "if (looks%d) kd_lose_runaways<%s>(batch, a.bounds, turn%d, %u);\n", index,
             w->model->can_lose ? "true" : "false", kd_turn_of(w, index), stage->binding.element);
    emit(w, "if (due%d) ", index);
    emit_call(w, "deposit", stage);
    emit(w, "tally%d, ", index);
    kd_emit_data(w, stage);
    emit(w, ", row%d, turn%d%s);\n}\n", kd_turn_of(w, index), kd_turn_of(w, index),
         kd_model_screens_deposits(w->model) ? ", batch.finite_slots()" : "");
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

static void emit_attempt(kd_writer *w, int first, int k)
{
    const kd_stage *stage = w->model->stages[first + k];
    emit_call(w, "attempt", stage);
    emit(w, "bindings[at + %d], ", k);
    if (binds_alike(w->model, stage))
        kd_emit_data(w, stage);
    else
        emit(w, "bindings[at + %d], arena", k);
    emit(w, ", constants + %" G_GINT64_FORMAT ", row, turn0 + lap);\n",
         (int64_t)stage->binding.constants - w->table->entries[first].constants);
}

/* For the run of maps that is like those from `first` on. What is rare, finding the motion and
 * losing particles, is done in one place for all cases, which keeps them in the cache. A phrase
 * that gambles has no branch at all: if it has lost a particle, it is done again map by map. */
static void emit_case(kd_writer *w, guint label, int first, int length)
{
    kd_stage *const *stages = w->model->stages + first;
    bool loses = false;
    int mover = 0;
    for (int k = 0; k < length; k++)
        loses |= stages[k]->code->kind == KD_CODE_lossy_map;
    while (mover < length - 1 && !stages[mover]->uses_motion && !stages[mover]->changes_energy)
        mover++;
    const bool gambles = loses && length > 1 && w->table->gambles;
    emit(w, "case %u: {\n", label);
    if (stages[mover]->uses_motion)
        emit(w, "if (!batch.knows_motion) {\nwhere = at + %d;\ngoto motion;\n}\n", mover);
    emit(w, "%s", gambles ? "const kd_before<Batch> before(batch);\n" : "");
    for (int k = 0; k < length; k++) {
        emit(w, "lost %s ", gambles ? "|=" : "=");
        emit_attempt(w, first, k);
        if (!gambles && stages[k]->code->kind == KD_CODE_lossy_map)
            emit(w, "if (__any_sync(~0U, lost)) {\nwhere = at + %d;\ngoto loss;\n}\n", k);
    }
    if (gambles)
        emit(w, "if (__any_sync(~0U, lost)) {\nbefore.restore(batch);\ngoto again;\n}\n");
    emit(w, "continue;\n}\n");
}

static void emit_detours(kd_writer *w)
{
    emit(w,
         "again:\nnext.load(table + (i = at));\nnext.drop_phrase();\ncontinue;\n"
         "loss:\nif (lost) batch.lose(lost, kd_lost_state(turn0 + lap, bindings[where].element));\n"
         "next.load(table + (i = where + 1));\ncontinue;\n");
    for (guint label = 0; label < w->table->labels->len; label++) {
        const kd_stage *stage = w->model->stages[g_array_index(w->table->labels, int, label)];
        if (stage->uses_motion) {
            emit(w, "motion:\n");
            emit_call(w, "find_motion", stage);
            emit(w, "bindings[where], row);\ngoto choice;\n");
            return;
        }
    }
}

void kd_emit_table_walk(kd_writer *w, const kd_segment *segment)
{
    const GArray *labels = w->table->labels, *phrases = w->table->phrases;
    emit(w,
         "kd_next_entry next;\nnext.load(table + i);\n"
         "_Pragma(\"unroll 1\") for (uint32_t reached = 0; i < end;) {\n"
         "const kd_table_entry entry = next.open();\n"
         "if (entry.constants >= reached) reached = ahead.read(row, entry.constants, table + i);\n"
         "const char *constants = row + entry.constants;\n"
         "const bool whole = entry.phrase > 0 && i + entry.length <= end;\n"
         "const int at = i, label = whole ? %d + entry.phrase : entry.label;\n"
         "next.load(table + (i += whole ? entry.length : 1));\n"
         "unsigned lost = 0;\nint where;\nchoice:\nswitch (label) {\n",
         (int)labels->len - 1);
    for (guint label = 0; label < labels->len; label++)
        emit_case(w, label, g_array_index(labels, int, label), 1);
    for (guint k = 0; k < phrases->len; k++)
        emit_case(w, labels->len + k, g_array_index(phrases, int, k),
                  w->table->entries[g_array_index(phrases, int, k)].length);
    emit(w, "}\n");
    for (int index = segment ? segment->first : 0; segment && index < segment->end; index++)
        if (kd_plan_stage(w->plan, index)->kind == KD_STAGE_DEPOSIT) {
            emit(w, "if (at == %d && lap == %d) ", index % w->model->stage_count,
                 kd_turn_of(w, index));
            kd_emit_deposit(w, index);
        }
    emit(w, "continue;\n");
    emit_detours(w);
    emit(w, "}\n");
}
