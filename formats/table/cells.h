/* The lines, cells and numbers of a text table. Nothing here depends on the locale. */
#pragma once

#include "text.h"

enum { KD_MAX_CELLS = 256 };

typedef enum { KD_LINE_BLANK, KD_LINE_COMMENT, KD_LINE_TEXT } kd_line_kind;

kd_line_kind kd_classify_line(const char *line);
/* A line such as "-----" under a header. */
bool kd_is_ruler(const char *text);
/* Ends the line before a comment that follows its cells. */
void kd_cut_comment(char *line);

/* Cuts a line into cells, less quotes and padding. A delimiter of ' ' is any run of blanks. The
 * list ends with NULL, and is for g_free; its cells lie in the line. */
char **kd_list_cells(char *line, char delimiter);
/* The same, less a closing comment. Returns the count up to the last cell that is not empty, of
 * which KD_MAX_CELLS are stored; `all` also counts the empty ones after it. */
int kd_split_cells(char *line, char delimiter, char **cells, int *all);

typedef struct {
    double real, imaginary;
    bool has_imaginary;
    char mark;    /* the decimal point or comma, or 0 */
    bool grouped; /* the mark could as well set off thousands, as in 1,234 */
} kd_cell_number;

/* Reads a number, real or complex, times 10^exponent. Only "nan" and "inf" give one that is not
 * finite. */
bool kd_parse_cell(const char *cell, int exponent, kd_cell_number *number);
