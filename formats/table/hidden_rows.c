#include "hidden_rows.h"

#include <string.h>

static bool is_count(const char *cell)
{
    return *cell && !cell[strspn(cell, "0123456789")];
}

static bool refuse_label(const char *file, int64_t line, const char *label, GError **error)
{
    return kd_fail_in_line(error, file, line,
                           "\"%.40s\" could be a row's label, or open a comment; remove the # if "
                           "it is a row, or else put a blank after it",
                           label);
}

/* Between blanks, a sentence may have as many words as a row has cells. */
static bool is_like_a_row(const kd_hidden_rows *rows, char **cells)
{
    int count = 0;
    bool has_value = rows->width == 1;
    kd_cell_number number;
    for (; cells[count]; count++) {
        const bool is_later = count > 0 && *cells[count];
        if (is_later && (count >= rows->width || (rows->delimiter == ' ' && *cells[count] != '#' &&
                                                  !kd_parse_cell(cells[count], 0, &number))))
            return false;
        has_value |= is_later;
    }
    return has_value && count >= rows->width;
}

bool kd_hidden_rows_check_comment(kd_hidden_rows *rows, const char *text, int64_t line,
                                  GError **error)
{
    g_autofree char *copy = g_strdup(text);
    g_autofree char **cells = kd_list_cells(copy, rows->delimiter);
    const char *first = cells[0];
    if (!first || *first != '#' || !is_like_a_row(rows, cells))
        return true;
    if (g_regex_match_simple("^#(##+|NV|[A-Z/0\u00a1\u00bf]+[!?])$", first, G_REGEX_RAW, 0))
        return kd_fail_in_line(error, rows->file, line,
                               "\"%.40s\" is what a spreadsheet shows for a fault, or in a column "
                               "that is too narrow; put the value there, or remove the line",
                               first);
    if (!rows->has_labels || !g_ascii_isdigit(first[1]))
        return true;
    if (!is_count(first + 1))
        return refuse_label(rows->file, line, first, error);
    if (!rows->number.line) {
        g_strlcpy(rows->number.cell, first, sizeof rows->number.cell);
        rows->number.line = line;
    }
    return true;
}

void kd_hidden_rows_note_row(kd_hidden_rows *rows, const char *first)
{
    rows->is_indexed = rows->has_labels && is_count(first);
}

/* Among rows that are numbered 1, 2 and 4, "#3" is one that was left out. */
bool kd_hidden_rows_finish(const kd_hidden_rows *rows, GError **error)
{
    return !rows->number.line || rows->is_indexed ||
           refuse_label(rows->file, rows->number.line, rows->number.cell, error);
}
