/* The labels of a table's columns, such as "Frequency [GHz]". */
#pragma once

#include "table.h"

/* The quantity that a label names, or NULL. */
const kd_quantity *kd_label_find_quantity(const char *label, const kd_quantity *wanted);
/* The unit that a label states, which the caller frees, or NULL. It may be an unknown one. */
char *kd_label_get_unit(const char *label, const kd_quantity *wanted);
/* The same for a cell that holds only a unit. */
char *kd_cell_get_unit(const char *cell);
/* Leaves the name in `label`, and returns the unit, which lies in it too; or NULL. */
char *kd_label_cut_unit(char *label);
/* The known units that a title or a comment names, as in "times in ns"; for g_strfreev. */
char **kd_list_mentioned_units(const char *text);
