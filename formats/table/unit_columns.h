/* Columns that hold the unit of another, row by row. */
#pragma once

#include "header_lines.h"

/* Finds them by the first row, and gives their units to the columns that have none. */
bool kd_find_unit_columns(kd_head_reading *state, const kd_scale *scales);

typedef struct {
    const char *file;
    int64_t line;
    char *const *cells; /* one for each column */
} kd_row;

/* The factor of a column that is read, in this row. */
bool kd_row_find_factor(const kd_table_head *head, const kd_row *row, int index, kd_factor *factor,
                        GError **error);
/* Refuses a unit among the cells that are passed over, if it could be meant for a column that has
 * none. */
bool kd_row_check_units(const kd_table_head *head, const kd_row *row, GError **error);
