/* What stands above a table's numbers: which column is which, and in what unit. */
#pragma once

#include "cells.h"
#include "table.h"
#include "units.h"

typedef struct {
    char *label;                 /* as the header or the layout has it */
    const kd_quantity *quantity; /* NULL if it is not wanted */
    kd_factor factor;
    char *unit; /* as stated, or NULL */
    bool scaled;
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
void kd_table_head_clear(kd_table_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_table_head, kd_table_head_clear)
