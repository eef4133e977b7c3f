/* A table of members follows the rules of formats/table, but its cells are any values of a lattice.
 * table.c reads its lines, table_header.c its labels and table_cells.c its values. */
#pragma once

#include "members.h"

#include "formats/table/marks.h"

typedef struct {
    char *key;         /* NULL if it is passed over */
    char *unit;        /* of the header, or NULL */
    GArray *claims;    /* of kd_unit_claim */
    int64_t numbers;   /* the cells that hold one */
    kd_sighting bare;  /* the first of them without a unit, other than 0 */
    int64_t unit_line; /* of the first with a unit of its own, or 0 */
} kd_key_column;

static inline kd_key_column *kd_key_column_at(const GArray *columns, guint index)
{
    return &g_array_index(columns, kd_key_column, index);
}

/* The line's kd_key_column, if it is a header with some delimiter; or NULL. If `*stray` is NULL, it
 * gets a label that has kept a line with keys from being one. */
GArray *kd_read_key_columns(const char *line, char *delimiter, char **stray);
/* Takes the cells, one for each column, as a row of units if they are one. */
bool kd_take_unit_row(GArray *columns, char *const *cells, const char *file, int64_t line);

/* Each kind and word is kept once. */
void kd_claim_unit(GArray *claims, kd_claim_kind kind, const char *word, const char *file,
                   int64_t line);
GArray *kd_claims_new(void);

/* The cell as kd_lattice_set takes it, and in `number` that or NaN; or NULL if it is refused. */
char *kd_read_key_cell(kd_key_column *column, const char *cell, kd_marks *marks, const char *file,
                       int64_t line, double *number, GError **error);
