/* A row of a MAD-X twiss table. tfs.c reads them, and tfs_elements.c and tfs_apertures.c convert
 * them. */
#pragma once

#include "line.h"

typedef struct {
    GHashTable *columns; /* an index from 1, by name in capitals */
    char **cells;
    const char *name, *keyword;
    double charge;      /* of the table's beam, in e; NaN if it does not say */
    GHashTable *missed; /* columns that were asked for, and taken as 0 */
    char *refusal;      /* the first reason, or NULL */
} tfs_row;

/* NULL if the table lacks the column. */
const char *tfs_text(const tfs_row *row, const char *column);
double tfs_number(tfs_row *row, const char *column);
/* For a column that tables seldom have, and whose absence says little. */
double tfs_if_there(tfs_row *row, const char *column);
/* For one without which the row is refused. */
double tfs_required(tfs_row *row, const char *column);
void tfs_refuse(tfs_row *row, const char *reason);

/* These count only if there is no refusal. An aperture may be a list, and is NULL if the row has
 * none. */
json_t *convert_tfs_row(tfs_row *row);
json_t *convert_tfs_aperture(tfs_row *row);
