/* The rows in which a spreadsheet sums up the others, such as "Total" and "Average". */
#pragma once

#include "table.h"

/* What a cell says about its row, from the least telling to the most. */
typedef enum {
    KD_SUMMARY_NONE,
    KD_SUMMARY_UNNAMED, /* no cell does, but the row has fewer than the one above */
    KD_SUMMARY_HINT,    /* such a word among others, as in "sum mode" */
    KD_SUMMARY_EXTREME, /* "Max", which may also mark a point of a program */
    KD_SUMMARY_MEAN,
    KD_SUMMARY_TOTAL
} kd_summary_label;

kd_summary_label kd_summary_label_of(const char *cell);

/* Removes them, given a kd_summary_label for each row. It refuses a row that could be either. */
bool kd_drop_summary_rows(kd_text_table *table, const guint8 *labels, GError **error);
