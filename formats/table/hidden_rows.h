/* Rows that would pass for comments, since their first cell starts with #. */
#pragma once

#include "marks.h"

typedef struct {
    const char *file;
    char delimiter;
    int width;
    bool has_labels;    /* the first column is not read */
    bool is_indexed;    /* and in the last row it held a number */
    kd_sighting number; /* the first label such as "#3" */
} kd_hidden_rows;

/* These take each comment below the header, and the first cell of each row. */
bool kd_hidden_rows_check_comment(kd_hidden_rows *rows, const char *text, int64_t line,
                                  GError **error);
void kd_hidden_rows_note_row(kd_hidden_rows *rows, const char *first);
bool kd_hidden_rows_finish(const kd_hidden_rows *rows, GError **error);
