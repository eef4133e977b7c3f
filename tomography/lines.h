/* A text file line by line, gzipped or not, with any line ends and with blanks stripped. */
#pragma once

#include "../core/table.h"

#include <zlib.h>

typedef struct {
    char *file; /* as messages call it */
    gzFile stream;
    GString *buffer;
    char *text; /* of the line; NULL at the end */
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
