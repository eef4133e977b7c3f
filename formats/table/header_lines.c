#include "header_lines.h"

#include "labels.h"

#include <string.h>

enum { MOST_TITLE_ROWS = 200, MOST_TITLES_OF_NUMBERS = 10, MOST_HEAD_LINES = 10000 };

static void line_clear(kd_head_line *each)
{
    g_free(each->text);
}

static void mark_wide_gaps(char *text)
{
    for (char *gap = g_strchug(text); (gap = strstr(gap, "  ")); gap += strspn(gap, " "))
        *gap++ = KD_WIDE_GAP;
}

void kd_head_split(kd_head_row *cut, const kd_head_line *source, char delimiter)
{
    kd_cell_number number;
    g_free(cut->copy);
    cut->copy = g_strdup(source->text);
    if (delimiter == KD_WIDE_GAP)
        mark_wide_gaps(cut->copy);
    const int count = kd_split_cells(cut->copy, delimiter, cut->cells, &cut->all);
    cut->count = MIN(count, KD_MAX_CELLS);
    cut->numbers = cut->filled = 0;
    for (int i = 0; i < cut->count; i++) {
        cut->numbers += kd_parse_cell(cut->cells[i], 0, &number);
        cut->filled += cut->cells[i][0] != '\0';
    }
}

int kd_head_count_known(const kd_head_reading *state, const kd_head_row *cut)
{
    int known = 0;
    for (int i = 0; i < cut->count; i++)
        known += kd_label_find_quantity(cut->cells[i], state->wanted) != NULL;
    return known;
}

static int count_units(const kd_head_row *cut)
{
    int units = 0;
    kd_factor factor;
    for (int i = 0; i < cut->count; i++)
        units +=
            !g_ascii_isdigit(cut->cells[i][0]) && kd_convert_unit(cut->cells[i], NULL, &factor);
    return units;
}

/* The delimiter that makes the line mostly numbers, apart from any units, or 0. */
static char delimiter_of_numbers(kd_head_reading *state, const kd_head_line *source)
{
    const int least = state->wanted[0].name && state->wanted[1].name ? 2 : 1;
    g_auto(kd_head_row) cut = {0};
    for (const char *delimiter = KD_DELIMITERS; *delimiter && !source->commented; delimiter++) {
        kd_head_split(&cut, source, *delimiter);
        state->width = cut.count;
        if (cut.numbers >= least && 2 * cut.numbers > cut.filled - count_units(&cut))
            return *delimiter;
    }
    return 0;
}

/* The cells of the line if it is plainly a header, or 0. */
static int width_as_header(const kd_head_reading *state, const kd_head_line *source)
{
    g_auto(kd_head_row) cut = {0};
    for (const char *delimiter = KD_LABEL_DELIMITERS; *delimiter && !source->commented;
         delimiter++) {
        kd_head_split(&cut, source, *delimiter);
        const int known = kd_head_count_known(state, &cut);
        if (cut.numbers == 0 && known >= 2 && 2 * known > cut.count)
            return cut.count;
    }
    return 0;
}

/* Numbers above the header, such as a date or sizes, are a title unless they could be a row. */
static bool is_title_of_numbers(const kd_head_reading *state, char *below)
{
    for (int index = 0; index < (int)state->lines->len; index++)
        if (width_as_header(state, kd_line_at(state, index)))
            return false;
    for (int ahead = 0; *below && ahead < MOST_TITLES_OF_NUMBERS; ahead++) {
        const char *start = below;
        g_autofree char *text = kd_copy_as_utf8(start, kd_measure_line(below, &below));
        const kd_head_line next = {.text = text,
                                   .commented = kd_classify_line(text) != KD_LINE_TEXT};
        const int width = width_as_header(state, &next);
        if (width)
            return width != state->width;
    }
    return false;
}

/* Returns the delimiter of the first row of numbers, or 0 if none came. */
static char gather_lines(kd_head_reading *state, char *text)
{
    int titles = 0;
    char delimiter = 0;
    for (int64_t number = 1;
         *text && !delimiter && titles < MOST_TITLE_ROWS && state->lines->len <= MOST_HEAD_LINES;
         number++) {
        kd_head_line next = {.start = text, .number = number};
        const size_t length = kd_measure_line(text, &text);
        g_autofree char *raw = kd_copy_as_utf8(next.start, length);
        const kd_line_kind kind = kd_classify_line(raw);
        if (kind == KD_LINE_BLANK || kd_is_ruler(raw))
            continue;
        next.commented = kind == KD_LINE_COMMENT;
        next.text = g_strdup(next.commented ? raw + strspn(raw, "#!% \t") : raw);
        g_array_append_val(state->lines, next);
        titles += !next.commented;
        delimiter = delimiter_of_numbers(state, &next);
        if (delimiter && is_title_of_numbers(state, text))
            delimiter = 0;
    }
    return delimiter;
}

bool kd_head_gather(kd_head_reading *state, char *text, char *delimiter)
{
    state->lines = g_array_new(FALSE, FALSE, sizeof(kd_head_line));
    g_array_set_clear_func(state->lines, (GDestroyNotify)line_clear);
    *delimiter = gather_lines(state, text);
    return *delimiter || state->lines->len <= MOST_HEAD_LINES ||
           kd_fail(state->error, KD_ERROR_INPUT,
                   "%s: more than the limit of %d lines come before its numbers; remove some",
                   state->file, MOST_HEAD_LINES);
}
