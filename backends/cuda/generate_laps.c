/* Writes kd_laps, from the parts in laps.cuh. For a long lattice it reads tables, and takes the
 * stages of a turn in their own order. generate_segments.c writes the laps of a short one. */
#include "writer.h"

int kd_span_of_tally(const kd_writer *w, kd_tally tally)
{
    if (tally.kind == KD_SUMS)
        return KD_SUMS_A_THREAD * w->shape->laps.threads;
    return tally.kind == KD_CELL_SUMS ? KD_CELL_SUMS_A_BLOCK : KD_ENDLESS;
}

void kd_emit_deposit_apart(kd_writer *w, const kd_stage *stage)
{
    const kd_tally tally = kd_lap_tally(w->plan, w->layout, stage);
    emit(w, "kd_deposit_apart<");
    kd_emit_stage_and_order(w, stage);
    emit(w, ", Batch, ");
    kd_emit_tally_type(w, stage, tally);
    emit(w, ", %d, %d, %d>(gang, beam, ", kd_span_of_tally(w, tally), w->model->can_lose,
         kd_model_screens_deposits(w->model));
}

static void emit_case_of_code(kd_writer *w, int label, const kd_stage *stage)
{
    emit(w, "case %d: {\n", label);
    if (stage->kind == KD_STAGE_SOLVE) {
        emit(w, "const kd_items own = gang.share(binding.cells, stage.little);\nkd_solve<");
        kd_emit_stage_type(w, stage);
        emit(w, ">(binding, kd_global(arena), row, own.first, own.stride);\n");
    } else {
        emit(w,
             "const bool looks = %d && kd_looks_for_runaways(turn0 + lap, stage.every);\n"
             "uint64_t *accumulator = kd_global(a.work.accumulators + binding.accumulator);\n",
             stage->code->kind == KD_CODE_sum);
        kd_emit_deposit_apart(w, stage);
        emit(w,
             "binding, arena, row, turn0 + lap, looks, accumulator, scratch);\n"
             "const int items = kd_publish_items(binding.cells, %d);\n"
             "const kd_items own = gang.share(items, stage.little);\n"
             "kd_publish(own, items, accumulator, binding.cells, %d, true, "
             "(double *)(arena + stage.output), kd_status_of(a, stage.serial), looks);\n",
             stage->code->terms, stage->code->terms);
    }
    emit(w, "break;\n}\n");
}

static void emit_cases_of_work(kd_writer *w)
{
    g_autoptr(GPtrArray) codes = kd_list_lap_codes(w->model);
    bool used[KD_LAP_FIRST_CODE] = {false};
    for (int i = 0; i < w->model->stage_count; i++)
        if (!w->model->stages[i]->code)
            used[kd_lap_label(codes, w->model->stages[i])] = true;
    for (int label = 0; label < KD_LAP_FIRST_CODE; label++)
        if (used[label])
            emit(w, "case %d: kd_do_far<%d>(gang, stage, arena, turn0 + lap, scratch); break;\n",
                 label, label);
    for (guint k = 0; k < codes->len; k++)
        emit_case_of_code(w, KD_LAP_FIRST_CODE + (int)k, codes->pdata[k]);
}

static void emit_by_table(kd_writer *w)
{
    emit(w,
         "const kd_table_entry *table = kd_global(a.table);\n"
         "const auto &bindings = a.bindings;\nconst auto &turn0 = a.work.turn;\n"
         "const auto &arena = a.work.arena;\n"
         "_Pragma(\"unroll 1\") for (int lap = 0; lap < a.laps; lap++) {\n"
         "const char *row = kd_global(a.work.row + (int64_t)lap * a.row_size);\n"
         "const int last = lap == a.laps - 1 ? a.end : %d;\n"
         "_Pragma(\"unroll 1\") for (int from = lap == 0 ? a.first : 0, k = 0; from < last;) {\n"
         "const kd_lap_stage *stages = kd_global(a.stages);\n"
         "while (stages[k].index < from || !kd_is_due(turn0 + lap, stages[k].every)) k++;\n"
         "const int end = min(stages[k].index, last);\n"
         "if (from < end) {\n"
         "gang.before_particles();\n"
         "beam.sweep<Batch>(0, %d, false, [&](Batch &batch) {\n"
         "kd_reader_ahead ahead;\nint i = from;\n",
         w->model->stage_count, KD_ENDLESS);
    kd_emit_table_walk(w, NULL);
    emit(w, "ahead.finish(a.laps < 0);\nbatch.store();\n});\n}\n"
            "from = end + 1;\nif (end == last) break;\n"
            "const kd_lap_stage stage = kd_global(a.stages)[k];\n"
            "const kd_binding &binding = stage.binding;\n"
            "switch (stage.label) {\n");
    emit_cases_of_work(w);
    emit(w, "}\n}\n}\n__syncthreads();\n");
}

void kd_emit_laps(kd_writer *w)
{
    const kd_lap_shape *laps = &w->shape->laps;
    emit(w,
         "extern \"C\" __global__ void __launch_bounds__(%d, %d) kd_laps(const __grid_constant__ "
         "kd_lap_arguments own_arguments, const kd_lap_arguments *convoy) {\n"
         "extern __shared__ __align__(16) char room[];\n"
         "const kd_lap_arguments &a = kd_take_arguments(room, own_arguments, convoy);\n"
         "char *scratch = room + %zu;\n"
         "kd_gang<%d> gang(a);\n"
         "kd_holding<Real, columns, kd_residence(%d)> beam(a, room + %zu);\n",
         laps->threads, KD_LAP_THREADS / laps->threads, w->layout->scratch, laps->lone,
         laps->residence, w->layout->particles);
    kd_emit_batch_type(w, laps->batch, NULL);
    (laps->by_table ? emit_by_table : kd_emit_unrolled_laps)(w);
    emit(w, "beam.move(false);\n}\n");
}
