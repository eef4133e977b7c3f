/* Tables of numbers in text files, as people save them; docs/files.md has the rules. */
#pragma once

#include "core/support/error.h"

/* A column that the caller can use. */
typedef struct {
    const char *name;    /* NULL ends a list */
    const char *unit;    /* NULL if it is not known */
    const char *synonym; /* or NULL */
    bool is_complex;     /* its cells are a+bi, and make the columns "real" and "imag" */
    bool needs_unit;     /* none is customary, as for a phase */
    bool takes_nan;      /* and infinity, which the caller then judges */
    bool is_relative;    /* its rows are only compared, so any unit will do */
} kd_quantity;

typedef struct {
    const char *name; /* NULL ends a list */
    double factor;
    const char *unit; /* in its place, or NULL */
} kd_scale;

/* What the lattice says about a file. Either may be NULL. */
typedef struct {
    const char *const *columns; /* a label for each of the file's; "" passes one over */
    const kd_scale *scales;
} kd_table_layout;

typedef struct {
    char *file;
    GPtrArray *names;
    GPtrArray *columns; /* of double[rows], in the lattice's units; NULL for one not asked for */
    int64_t *lines;     /* where each row stood, counted from 1 */
    int64_t rows;
    char *header; /* for messages: its labels, or NULL if the layout names the columns */
    int64_t header_line;
    size_t file_size;  /* bytes of text */
    uint32_t checksum; /* CRC-32 of its text */
} kd_text_table;

kd_text_table *kd_text_table_new(const char *file);
/* The table has at least one row, and every number in it is finite. */
kd_text_table *kd_text_table_read(const char *file, const kd_quantity *wanted,
                                  const kd_table_layout *layout, GError **error);
void kd_text_table_free(kd_text_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_text_table, kd_text_table_free)

/* The column of that name, or NULL. */
double *kd_text_table_find(const kd_text_table *table, const char *name);
double *kd_text_table_require(const kd_text_table *table, const char *name, GError **error);

/* Fails with "FILE:LINE: ...", or for line 0 with "FILE: ...". */
void kd_set_error_in_line(GError **error, const char *file, int64_t line, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
#define kd_fail_in_line(...) (kd_set_error_in_line(__VA_ARGS__), false)
