/* Tables of numbers in text files: a header of column names, then a row a line. */
#pragma once

#include "error.h"

typedef struct {
    char *file;
    GPtrArray *names;
    GPtrArray *columns; /* of double[rows] */
    int64_t *lines;     /* where each row stood, counted from 1 */
    int64_t rows;
} kd_text_table;

/* The table has at least one row, and every number in it is finite. */
kd_text_table *kd_text_table_read(const char *file, GError **error);
void kd_text_table_free(kd_text_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_text_table, kd_text_table_free)

/* The column of that name in any case, or NULL. */
const double *kd_text_table_find(const kd_text_table *table, const char *name);
const double *kd_text_table_require(const kd_text_table *table, const char *name, GError **error);
