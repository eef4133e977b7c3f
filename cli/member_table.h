/* A table with a row for each member. */
#pragma once

#include "output.h"

#include <kickdrift/ensemble.h>

typedef struct {
    const kd_members *members;
    /* As kd_ensemble_get_figure. */
    const char *(*get_figure)(const void *subject, size_t index, const char **unit,
                              const double **values);
    const void *subject;
} member_table;

void print_member_table(const member_table *table);
/* As CSV, with all digits. Returns an exit status. */
int save_member_table(const member_table *table, output *file);
