/* Whether the points and commas in a table's numbers are decimal, or could set off thousands. */
#pragma once

#include "cells.h"
#include "table.h"

typedef struct {
    char cell[41];
    int64_t line; /* 0 until one is seen */
} kd_sighting;

typedef struct {
    kd_sighting grouped[2]; /* the first number whose point, or comma, could set off thousands */
    kd_sighting decimal[2]; /* and the first whose cannot */
} kd_marks;

static inline void kd_marks_note(kd_marks *marks, const char *cell, const kd_cell_number *number,
                                 int64_t line)
{
    kd_sighting *first = &(number->grouped ? marks->grouped : marks->decimal)[number->mark == ','];
    if (number->mark && !first->line) {
        g_strlcpy(first->cell, cell, sizeof first->cell);
        first->line = line;
    }
}

/* Once all numbers have been noted. */
bool kd_marks_check(const kd_marks *marks, const char *file, char delimiter, GError **error);
