/* What the writers of the passes (generate.c) and of the laps (generate_laps.c) share. */
#pragma once

#include "layout.h"
#include "switch_table.h"

typedef struct {
    GString *text;
    const kd_plan *plan;
    const kd_model *model;
    const kd_shape *shape;
    GPtrArray *codes; /* a namespace each */
    const kd_stage_table *table;
    const kd_card *card;
    const kd_layout *layout; /* NULL in passes */
} kd_writer;

#define emit(w, ...) g_string_append_printf((w)->text, __VA_ARGS__)

/* The generated code keeps row0 and turn0 for this turn, and row1 and turn1 for the next. */
static inline int kd_turn_of(const kd_writer *w, int index)
{
    return index >= w->model->stage_count;
}

void kd_emit_stage_type(kd_writer *w, const kd_stage *stage);
/* The same, and then where its columns stand. */
void kd_emit_stage_and_order(kd_writer *w, const kd_stage *stage);
/* Its binding, and then the arena which that refers to. */
void kd_emit_data(kd_writer *w, const kd_stage *stage);
void kd_emit_tally_type(kd_writer *w, const kd_stage *deposit, kd_tally tally);
/* With a `segment` of NULL it may write any column that the lattice does. */
void kd_emit_batch_type(kd_writer *w, int size, const kd_segment *segment);

/* These work on `batch`. A deposit needs dueINDEX, looksINDEX and tallyINDEX. */
void kd_emit_map(kd_writer *w, int index);
void kd_emit_deposit(kd_writer *w, int index);
/* Takes the maps from `i` to `end` from `table` and `bindings`, with the `row` of turn0 + `lap`. It
 * has the deposits of `segment`, unless that is NULL. */
void kd_emit_table_walk(kd_writer *w, const kd_segment *segment);

void kd_emit_laps(kd_writer *w);
void kd_emit_unrolled_laps(kd_writer *w);
/* The particles that a tally takes between two flushes. */
enum { KD_ENDLESS = 1 << 30 };
int kd_span_of_tally(const kd_writer *w, kd_tally tally);
/* The call for a deposit in a sweep of its own, up to its binding. */
void kd_emit_deposit_apart(kd_writer *w, const kd_stage *stage);
