/* What stands above a table's numbers: which column is which, and in what unit. */
#pragma once

#include "cells.h"
#include "table.h"
#include "units.h"

typedef struct kd_head_column {
    char *label;                 /* as the header or the layout has it */
    const kd_quantity *quantity; /* NULL if it is not wanted */
    kd_factor factor;
    char *unit;             /* as stated, or NULL */
    bool scaled, overruled; /* by the layout, with a scale or with a unit */
    /* The column that holds its unit in each row, or NULL. If nothing else states one, it follows.
     */
    const struct kd_head_column *units;
    char *first_unit;
    bool follows_rows;
    bool holds_units, is_settled; /* with the second, its label says for which column */
} kd_head_column;

typedef struct {
    kd_head_column columns[KD_MAX_CELLS];
    int count;
    char delimiter;
    int64_t header_line;
    char *body; /* where the rows start */
    int64_t body_line;
} kd_table_head;

bool kd_table_head_read(kd_table_head *head, const char *file, char *text,
                        const kd_quantity *wanted, const kd_table_layout *layout, GError **error);
/* These refuse a unit, or a line of text that mentions one, if it could be meant for a column that
 * has none. */
bool kd_head_check_unit(const kd_table_head *head, const char *file, int64_t line, const char *unit,
                        GError **error);
bool kd_head_check_text(const kd_table_head *head, const char *file, int64_t line, const char *text,
                        GError **error);
void kd_table_head_clear(kd_table_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_table_head, kd_table_head_clear)
