/* A table of members. Its cells are any values of a lattice, so it is no table of numbers. */
#include "members.h"

#include "figures.h"
#include "formats/table/cells.h"
#include "formats/table/table.h"
#include "formats/table/text_file.h"

#include <math.h>
#include <string.h>

static const kd_file_limit limit = {256 << 20, "256 MiB for a table of members; split it"};

typedef struct {
    const char *file;
    char delimiter;
    GPtrArray *header; /* NULL until it is found; a column that is passed over is "" */
    int64_t header_line;
    char *stray; /* the first label that has kept a line with keys from being the header */
    GPtrArray *values;
    int64_t rows;
    /* Of the numbers with a comma: how many there are, and the line of the last. */
    int64_t commas, comma_line;
    bool has_decimal_comma, has_point; /* the first, if one cannot set off thousands */
} reading;

static void reading_clear(reading *table)
{
    g_clear_pointer(&table->header, g_ptr_array_unref);
    g_ptr_array_unref(table->values);
    g_free(table->stray);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading, reading_clear)

/* Remarks, what a saved table has beside its keys, and the nameless index of a data frame. Any
 * other label may be a misspelt key. */
static bool is_passed_over(const char *label)
{
    const char *const words[] = {"", "member", "comment", "comments", "note", "notes", NULL};
    g_autofree char *lower = g_ascii_strdown(label, -1);
    bool known = g_strv_contains(words, lower);
    for (size_t i = 0; i < FIGURES; i++)
        known |= g_ascii_strcasecmp(label, scan_figures[i].name) == 0;
    return known;
}

static bool looks_like_key(const char *label)
{
    kd_cell_number number;
    return g_ascii_strcasecmp(label, "turns") == 0 ||
           (strchr(label, '.') && !strpbrk(label, " \t,;=") && !g_str_has_suffix(label, ".") &&
            !kd_parse_cell(label, 0, &number));
}

static guint count_filled(char **cells)
{
    guint count = g_strv_length(cells);
    while (count > 0 && !*cells[count - 1])
        count--;
    return count;
}

/* The labels, if the line is a header with some delimiter; or NULL. */
static GPtrArray *read_header(const char *line, char *delimiter, char **stray)
{
    for (const char *trial = "\t;, "; *trial; trial++) {
        g_autofree char *copy = g_strdup(line + strspn(line, "#!% "));
        g_autofree char **cells = kd_list_cells(copy, *trial);
        g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
        guint keys = 0;
        const char *other = NULL;
        for (char **cell = cells, **end = cells + count_filled(cells); cell < end; cell++) {
            keys += looks_like_key(*cell);
            other = other || looks_like_key(*cell) || is_passed_over(*cell) ? other : *cell;
            g_ptr_array_add(labels, g_strdup(is_passed_over(*cell) ? "" : *cell));
        }
        if (keys > 0 && other && !*stray && *trial != ' ')
            *stray = g_utf8_make_valid(other, -1);
        if (keys > 0 && !other) {
            *delimiter = *trial;
            return g_steal_pointer(&labels);
        }
    }
    return NULL;
}

static guint count_keys(const GPtrArray *labels)
{
    guint keys = 0;
    for (guint i = 0; labels && i < labels->len; i++)
        keys += *(const char *)labels->pdata[i] != '\0';
    return keys;
}

/* A title or a comment may look like a key too, so until the first row a wider header wins. */
static bool take_header(reading *table, const char *line, int64_t number)
{
    char delimiter = 0;
    g_autoptr(GPtrArray) labels =
        table->rows == 0 ? read_header(line, &delimiter, &table->stray) : NULL;
    if (count_keys(labels) <= count_keys(table->header))
        return false;
    g_clear_pointer(&table->header, g_ptr_array_unref);
    table->header = g_steal_pointer(&labels);
    table->delimiter = delimiter;
    table->header_line = number;
    return true;
}

static void take_value(reading *table, const char *cell, int64_t line)
{
    kd_cell_number number;
    const char mark = kd_parse_cell(cell, 0, &number) ? number.mark : '\0';
    table->commas += mark == ',';
    table->comma_line = mark == ',' ? line : table->comma_line;
    table->has_decimal_comma |= mark == ',' && !number.grouped;
    table->has_point |= mark == '.';
    /* An apostrophe keeps a spreadsheet from working out a formula. */
    g_autoptr(GString) text = g_string_new(cell + (cell[0] == '\'' && strchr("=+-@", cell[1])));
    g_string_replace(text, "\"\"", "\"", 0);
    g_ptr_array_add(table->values, kd_spell_value(text->str));
}

static bool take_row(reading *table, char *line, int64_t number, GError **error)
{
    const GPtrArray *header = table->header;
    if (!kd_check_room(64.0 * (double)strlen(line), table->file, error))
        return false;
    g_autofree char **cells = kd_list_cells(line, table->delimiter);
    const guint count = count_filled(cells);
    for (guint i = 0; i < MAX(count, header->len); i++) {
        const char *key = i < header->len ? header->pdata[i] : NULL;
        if (!key || (*key && (i >= count || !*cells[i])))
            return key ? kd_fail_in_line(error, table->file, number,
                                         "this row has no value for %s; give every member one", key)
                       : kd_fail_in_line(error, table->file, number,
                                         "this row has %u values, but the header in line "
                                         "%" G_GINT64_FORMAT " has %u columns; give one value for "
                                         "each, and put a list in quotes",
                                         count, table->header_line, header->len);
        if (*key)
            take_value(table, cells[i], number);
    }
    table->rows++;
    return true;
}

static bool check_marks(const reading *table, GError **error)
{
    const int64_t comma = table->comma_line;
    const bool lone = table->header->len == 1;
    if (comma && lone && 2 * table->commas <= table->rows)
        return kd_fail_in_line(
            error, table->file, comma,
            "its comma could be decimal, or part two values where the header has "
            "one column; give one value, with a decimal point");
    return !comma || (table->has_decimal_comma && !table->has_point) ||
           kd_fail_in_line(error, table->file, comma,
                           "a comma in a number could be decimal here, or set off thousands; write "
                           "all numbers without groups, and with a decimal point");
}

static bool read_lines(reading *table, const kd_members *members, char *text, GError **error)
{
    int64_t number = 1;
    for (char *line = text, *next = NULL; *line; line = next, number++) {
        line[kd_measure_line(line, &next)] = '\0';
        const kd_line_kind kind = kd_classify_line(line);
        if (kind == KD_LINE_BLANK || take_header(table, line, number) || kind == KD_LINE_COMMENT ||
            !table->header)
            continue;
        if (!take_row(table, line, number, error) ||
            (table->rows > KD_MOST_MEMBERS &&
             !kd_members_check_growth(members, table->file, (double)table->rows, error)))
            return false;
    }
    if (!table->header && table->stray)
        return kd_fail_in_line(
            error, table->file, 0,
            "the column \"%.80s\" is no key; write it as --set takes it, such as "
            "beam.intensity, with no unit, or to pass it over call it \"comment\"",
            table->stray);
    if (!table->header)
        return kd_fail_in_line(
            error, table->file, 0,
            "no line is a header; give each column a key as --set takes it, such as beam.intensity "
            "or variables.ratio");
    return kd_members_check_growth(members, table->file, (double)table->rows, error) &&
           check_marks(table, error);
}

bool kd_members_add_table(kd_members *members, const char *file, kd_error **failure)
{
    KD_ENTER(failure, false, members, file);
    GError **error = kd_gerror(failure);
    size_t size = 0;
    g_autofree char *text = kd_read_file(file, &limit, &size, error);
    g_auto(reading) table = {.file = file, .values = g_ptr_array_new_with_free_func(g_free)};
    if (!text || !read_lines(&table, members, text, error))
        return false;
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (guint i = 0; i < table.header->len; i++)
        if (*(const char *)table.header->pdata[i])
            g_ptr_array_add(keys, table.header->pdata[i]);
    g_ptr_array_add(keys, NULL);
    const guint before = members->keys->len;
    if (!kd_members_add_rows(members, (const char *const *)keys->pdata,
                             (const char *const *)table.values->pdata, table.rows, failure)) {
        g_prefix_error(error, "%s: ", file);
        return false;
    }
    for (guint k = before; k < members->keys->len; k++)
        kd_members_key(members, k)->from_table = true;
    return true;
}
