/* A text file line by line, gzipped or not, encoded as a table may be, with blanks stripped. */
#pragma once

#include "formats/table/table.h"

#include <zlib.h>

typedef struct {
    char *file; /* as messages call it */
    gzFile stream;
    char *block;      /* the whole lines that have been read, decoded */
    char *next;       /* the first of those that has not been given out */
    GString *rest;    /* what has been read beyond them */
    const char *mark; /* of the byte order, or "" if it is not UTF-16 */
    char *text;       /* of the line; NULL at the end */
    int64_t number, bytes;
} kd_lines;

/* "-" is standard input. */
bool kd_lines_open(kd_lines *lines, const char *file, GError **error);
void kd_lines_clear(kd_lines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_lines, kd_lines_clear)

/* The end of the file is no failure. The second passes over blank lines. */
bool kd_lines_next(kd_lines *lines, GError **error);
bool kd_lines_next_filled(kd_lines *lines, GError **error);

/* `text` is the line or a part of it, and `meaning` what it should hold. */
bool kd_lines_parse_number(const kd_lines *lines, const char *text, const char *meaning,
                           double *number, GError **error);
