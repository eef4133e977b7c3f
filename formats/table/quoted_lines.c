#include "quoted_lines.h"

#include "cells.h"
#include "core/support/room.h"

#include <string.h>

static bool is_delimiter(char byte)
{
    return byte == ',' || byte == ';' || byte == '\t';
}

static size_t count_bytes(const char *from, const char *to, char wanted)
{
    size_t count = 0;
    for (; from < to; from++)
        count += *from == wanted;
    return count;
}

static char *find_closing(char *opening)
{
    char *at = strchr(opening + 1, '"');
    while (at && at[1] == '"')
        at = strchr(at + 2, '"');
    return at;
}

/* Two stray quotes, such as ditto marks, must not swallow the rows between them. Those would bring
 * numbers, and as many delimiters as the row has outside the quotes. */
static bool is_one_cell(const char *row, const char *opening, const char *closing)
{
    const char *end = closing + strcspn(closing, "\r\n");
    const char *delimiter = opening > row ? opening - 1 : closing + 1;
    if ((opening > row && !is_delimiter(opening[-1])) ||
        (closing + 1 < end && !is_delimiter(closing[1])))
        return false;
    return opening + strcspn(opening, "0123456789") > closing ||
           (is_delimiter(*delimiter) &&
            count_bytes(opening, closing, *delimiter) <
                count_bytes(row, opening, *delimiter) + count_bytes(closing, end, *delimiter));
}

/* The end of the row's last line. */
static char *find_end(char *row)
{
    enum { MOST_QUOTED_CELLS = 100 }; /* of several lines, which keeps the time linear */
    char *at = row;
    for (int joined = 0; *(at += strcspn(at, "\"\r\n")) == '"';) {
        char *closing = find_closing(at), *end = at + strcspn(at, "\"\r\n");
        while (closing && end < closing && *end == '"')
            end += 1 + strcspn(end + 1, "\"\r\n");
        if (!closing ||
            (end < closing && (joined++ == MOST_QUOTED_CELLS || !is_one_cell(row, at, closing))))
            return at + strcspn(at, "\r\n");
        at = closing + 1;
    }
    return at;
}

bool kd_join_quoted_lines(char **text, const char *file, GError **error)
{
    g_autoptr(GString) joined = NULL;
    char *copied = *text;
    for (char *row = strchr(*text, '"') ? *text : "", *next = NULL; *row; row = next) {
        const bool is_comment = strchr("#!%", *row) != NULL;
        const size_t length = kd_measure_line(row, &next);
        char *end = is_comment ? row + length : find_end(row);
        if (end == row + length)
            continue;
        if (!joined && !kd_check_room(4.0 * (double)strlen(*text), file, error))
            return false;
        joined = joined ? joined : g_string_new(NULL);
        g_string_append_len(joined, copied, row - copied);
        int64_t lines = 0;
        for (char *line = row; line < end; line = next, lines++) {
            g_string_append_len(joined, line, (gssize)kd_measure_line(line, &next));
            if (next < end)
                g_string_append_c(joined, ' ');
        }
        while (lines-- > 0)
            g_string_append(joined, "\r\n");
        copied = next;
    }
    if (joined) {
        g_string_append(joined, copied);
        g_free(*text);
        *text = g_string_free(g_steal_pointer(&joined), FALSE);
    }
    return true;
}
