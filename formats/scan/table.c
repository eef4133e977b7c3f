/* The lines of a table of members. */
#include "table.h"

#include "core/support/host.h"
#include "formats/formula/parser.h"
#include "formats/table/hidden_rows.h"
#include "formats/table/labels.h"
#include "formats/table/quoted_lines.h"
#include "formats/table/summary_rows.h"
#include "formats/table/text_file.h"

#include <math.h>
#include <string.h>

static const kd_file_limit limit = {256 << 20, "256 MiB for a table of members; split it"};

enum { SURELY_A_SUMMARY = KD_SUMMARY_TOTAL + 1 };

typedef struct {
    const char *file;
    GError **error;
    GArray *columns; /* of kd_key_column; NULL until the header is found */
    guint keys;
    int64_t header_line;
    bool is_typed; /* its header need not be set out as the rows are */
    char *stray;
    kd_hidden_rows layout;
    kd_marks marks;
    GArray *mentions;           /* of kd_unit_claim */
    int64_t commas, comma_line; /* the numbers with a comma, and the line of the last */
    GPtrArray *values;          /* row after row */
    GArray *numbers;            /* the same as doubles, or NaN */
    GArray *lines, *labels;     /* each row's, and its kd_summary_label */
} reading;

static void reading_clear(reading *table)
{
    g_clear_pointer(&table->columns, g_array_unref);
    g_array_unref(table->mentions);
    g_ptr_array_unref(table->values);
    g_array_unref(table->numbers);
    g_array_unref(table->lines);
    g_array_unref(table->labels);
    g_free(table->stray);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading, reading_clear)

/* A title or a comment may look like a key too, so until the first row a wider header wins. */
static bool take_header(reading *table, const char *text, bool commented, int64_t line)
{
    char delimiter = 0;
    g_autoptr(GArray) columns =
        table->lines->len == 0 ? kd_read_key_columns(text, &delimiter, &table->stray) : NULL;
    guint keys = 0;
    for (guint i = 0; columns && i < columns->len; i++)
        keys += kd_key_column_at(columns, i)->key != NULL;
    if (keys <= table->keys)
        return false;
    for (guint i = 0; i < columns->len; i++) {
        const kd_key_column *column = kd_key_column_at(columns, i);
        if (column->unit)
            kd_claim_unit(column->claims, KD_CLAIM_UNIT, column->unit, table->file, line);
    }
    table->layout = (kd_hidden_rows){.file = table->file,
                                     .delimiter = delimiter,
                                     .width = (int)columns->len,
                                     .has_labels = !kd_key_column_at(columns, 0)->key};
    g_clear_pointer(&table->columns, g_array_unref);
    table->columns = g_steal_pointer(&columns);
    table->keys = keys;
    table->header_line = line;
    table->is_typed = table->columns->len > 1 && (commented || g_ascii_isspace(delimiter));
    return true;
}

typedef struct {
    char *copy, **cells; /* at least one for each column */
    guint count;         /* up to the last that is not empty */
    const char *lacking; /* the first key without a value, or NULL */
} row;

static void row_clear(row *cut)
{
    g_free(cut->copy);
    g_free(cut->cells);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(row, row_clear)

/* Returns whether it has a value for each key, and no more cells than the header. */
static bool split(const reading *table, const char *text, char delimiter, bool has_comment,
                  row *cut)
{
    row_clear(cut);
    *cut = (row){.copy = g_strdup(text)};
    if (has_comment)
        kd_cut_comment(cut->copy);
    cut->cells = kd_list_cells(cut->copy, delimiter);
    const guint all = g_strv_length(cut->cells), width = table->columns->len;
    cut->cells = g_renew(char *, cut->cells, MAX(all, width) + 1);
    for (guint i = 0; i < MAX(all, width); i++) {
        cut->cells[i] = i < all ? cut->cells[i] : "";
        cut->count = *cut->cells[i] ? i + 1 : cut->count;
        if (i < width && !*cut->cells[i] && !cut->lacking)
            cut->lacking = kd_key_column_at(table->columns, i)->key;
    }
    return !cut->lacking && cut->count <= width;
}

/* As if it had been cut at the wrong delimiter. */
static bool is_miscut(const row *cut)
{
    return cut->count == 1 || g_str_has_suffix(cut->cells[0], ",") ||
           g_str_has_suffix(cut->cells[0], ";");
}

static bool split_row(reading *table, const char *text, row *cut)
{
    char *delimiter = &table->layout.delimiter;
    const bool is_whole = split(table, text, *delimiter, true, cut);
    const bool may_differ = table->is_typed && table->lines->len == 0 && is_miscut(cut);
    if (is_whole && !may_differ)
        return true;
    for (const char *other = ";\t ,"; may_differ && *other; other++)
        if (split(table, text, *other, true, cut) && !is_miscut(cut)) {
            *delimiter = *other;
            return true;
        }
    /* A # may also stand in a remark between the keys. */
    return split(table, text, *delimiter, false, cut);
}

/* In a key's place such a word may also be a choice, as the radiation's "mean" is, or part of a
 * formula. It is a label only under numbers. */
static int find_label(const reading *table, const row *cut, int64_t line)
{
    kd_summary_label label = KD_SUMMARY_NONE;
    for (guint i = 0; i < table->columns->len; i++) {
        const kd_key_column *column = kd_key_column_at(table->columns, i);
        const char *cell = cut->cells[i];
        const kd_summary_label own = kd_summary_label_of(cell);
        if (own < KD_SUMMARY_EXTREME)
            continue;
        if (!column->key) {
            label = MAX(label, own);
        } else if (column->numbers > 0 &&
                   !g_regex_match_simple("[-+*/^_[{]|\\w\\(", cell, G_REGEX_RAW, 0)) {
            if (kd_is_formula_name(cell))
                kd_claim_unit(column->claims, KD_CLAIM_NO_VARIABLE, cell, table->file, line);
            return SURELY_A_SUMMARY;
        }
    }
    return (int)label;
}

static bool refuse_row(const reading *table, const row *cut, const char *text, int64_t line)
{
    const bool lone_quote = strchr(text, '"') && strchr(text, '"') == strrchr(text, '"');
    if (cut->lacking)
        return kd_fail_in_line(table->error, table->file, line, "this row has no value for %s; %s",
                               cut->lacking,
                               lone_quote ? "a quote is not closed, so keep each cell on one line"
                                          : "give every member one, or put # before a line that "
                                            "is no row");
    return kd_fail_in_line(table->error, table->file, line,
                           "this row has %u values, but the header in line %" G_GINT64_FORMAT
                           " has %u columns; give one value for each, with no separator for "
                           "thousands, and put a list in quotes",
                           cut->count, table->header_line, table->columns->len);
}

static bool take_values(reading *table, const row *cut, int64_t line)
{
    for (guint i = 0; i < table->columns->len; i++) {
        kd_key_column *column = kd_key_column_at(table->columns, i);
        double number = NAN;
        if (!column->key)
            continue;
        char *value = kd_read_key_cell(column, cut->cells[i], &table->marks, table->file, line,
                                       &number, table->error);
        if (!value)
            return false;
        g_ptr_array_add(table->values, value);
        g_array_append_val(table->numbers, number);
        if (!isnan(number) && strchr(cut->cells[i], ',')) {
            table->commas++;
            table->comma_line = line;
        }
    }
    return true;
}

static bool take_row(reading *table, const char *text, int64_t line)
{
    g_auto(row) cut = {0};
    const bool is_whole = split_row(table, text, &cut);
    if (table->lines->len == 0 && cut.count <= table->columns->len &&
        kd_take_unit_row(table->columns, cut.cells, table->file, line))
        return true;
    const guint8 label = (guint8)find_label(table, &cut, line);
    /* A summary may lack numbers, unless the first row is labelled alike. */
    if (label == SURELY_A_SUMMARY ||
        (!is_whole && label && table->labels->len > 0 && !table->labels->data[0]))
        return true;
    if (!is_whole)
        return refuse_row(table, &cut, text, line);
    kd_hidden_rows_note_row(&table->layout, cut.cells[0]);
    g_array_append_val(table->lines, line);
    g_array_append_val(table->labels, label);
    return take_values(table, &cut, line);
}

static bool take_line(reading *table, const char *text, int64_t line)
{
    const kd_line_kind kind = kd_classify_line(text);
    if (kind == KD_LINE_BLANK || kd_is_ruler(text) ||
        take_header(table, text, kind == KD_LINE_COMMENT, line))
        return true;
    if (kind == KD_LINE_TEXT && table->columns)
        return take_row(table, text, line);
    g_auto(GStrv) words = kd_list_mentioned_units(text);
    for (char **word = words; *word; word++)
        kd_claim_unit(table->mentions, KD_CLAIM_MENTION, *word, table->file, line);
    return !table->columns ||
           kd_hidden_rows_check_comment(&table->layout, text, line, table->error);
}

static bool read_lines(reading *table, const kd_members *members, char *text)
{
    for (int64_t line = 1; *text; line++) {
        const char *start = text;
        const size_t length = kd_measure_line(text, &text);
        if (!kd_check_room(64.0 * (double)length, table->file, table->error))
            return false;
        g_autofree char *copy = kd_copy_as_utf8(start, length);
        if (!take_line(table, copy, line) ||
            (table->lines->len > KD_MOST_MEMBERS &&
             !kd_members_check_growth(members, table->file, table->lines->len, table->error)))
            return false;
    }
    if (!table->columns && table->stray)
        return kd_fail_in_line(table->error, table->file, 0,
                               "the column \"%.80s\" is no key; write it as --set takes it, such "
                               "as beam.intensity or variables.%s, or to pass it over call it "
                               "\"comment\"",
                               table->stray,
                               kd_is_formula_name(table->stray) ? table->stray : "ratio");
    return table->columns ||
           kd_fail_in_line(table->error, table->file, 0,
                           "no line is a header; give each column a key as --set takes it, such as "
                           "beam.intensity or variables.ratio");
}

static bool check_marks(const reading *table)
{
    if (table->commas > 0 && table->columns->len == 1 && 2 * table->commas <= table->lines->len)
        return kd_fail_in_line(table->error, table->file, table->comma_line,
                               "its comma could be decimal, or part two values where the header "
                               "has one column; give one value, with a decimal point");
    return kd_marks_check(&table->marks, table->file, table->layout.delimiter, table->error);
}

/* The columns that hold only numbers, by which a summary is known. */
static kd_text_table *list_numbers(const reading *table)
{
    const guint rows = table->lines->len;
    g_autoptr(kd_text_table) list = kd_text_table_new(table->file);
    if (!(list->lines = kd_host_allocate((double)rows * sizeof(int64_t))))
        return NULL;
    memcpy(list->lines, table->lines->data, rows * sizeof(int64_t));
    list->rows = rows;
    for (guint i = 0, key = 0; i < table->columns->len && list->columns->len < KD_MAX_CELLS; i++) {
        const kd_key_column *column = kd_key_column_at(table->columns, i);
        if (column->numbers == rows) {
            double *numbers = kd_host_allocate((double)rows * sizeof(double));
            if (!numbers)
                return NULL;
            for (guint r = 0; r < rows; r++)
                numbers[r] = g_array_index(table->numbers, double, (size_t)r * table->keys + key);
            g_ptr_array_add(list->columns, numbers);
        }
        key += column->key != NULL;
    }
    return g_steal_pointer(&list);
}

/* Appends the values of the rows that are no summaries. Settings are often called "min" or "mean",
 * so only a total is dropped unasked. */
static bool list_values(const reading *table, GPtrArray *values)
{
    g_autoptr(kd_text_table) kept = list_numbers(table);
    const guint8 *labels = (const guint8 *)table->labels->data;
    if (!kept)
        return kd_check_room(INFINITY, table->file, table->error);
    if (!kd_drop_summary_rows(kept, labels, table->error))
        return false;
    for (guint r = 0, next = 0; r < table->lines->len; r++) {
        const int64_t line = g_array_index(table->lines, int64_t, r);
        const bool is_kept = next < kept->rows && kept->lines[next] == line;
        if (!is_kept && labels[r] != KD_SUMMARY_TOTAL)
            return kd_fail_in_line(table->error, table->file, line,
                                   "by its label this row could be a member, or sum up the others; "
                                   "put # before it, or label it otherwise");
        for (guint key = 0; is_kept && key < table->keys; key++)
            g_ptr_array_add(values, table->values->pdata[(size_t)r * table->keys + key]);
        next += is_kept;
    }
    return true;
}

static bool add_axis(kd_members *members, const reading *table)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new(), values = g_ptr_array_new();
    if (!list_values(table, values))
        return false;
    for (guint i = 0; i < table->columns->len; i++)
        if (kd_key_column_at(table->columns, i)->key)
            g_ptr_array_add(keys, kd_key_column_at(table->columns, i)->key);
    g_ptr_array_add(keys, NULL);
    guint next = members->keys->len;
    if (!kd_members_add_rows(members, (const char *const *)keys->pdata,
                             (const char *const *)values->pdata, values->len / MAX(table->keys, 1),
                             (kd_error **)table->error)) {
        g_prefix_error(table->error, "%s: ", table->file);
        return false;
    }
    for (guint i = 0; i < table->columns->len; i++) {
        const kd_key_column *column = kd_key_column_at(table->columns, i);
        if (!column->key)
            continue;
        for (guint m = 0; !column->unit && !column->unit_line && m < table->mentions->len; m++) {
            const kd_unit_claim *mention = &g_array_index(table->mentions, kd_unit_claim, m);
            kd_claim_unit(column->claims, mention->kind, mention->word, table->file, mention->line);
        }
        kd_members_key(members, next++)->claims = g_array_ref(column->claims);
    }
    return true;
}

bool kd_members_add_table(kd_members *members, const char *file, kd_error **failure)
{
    KD_ENTER(failure, false, members, file);
    GError **error = kd_gerror(failure);
    size_t size = 0;
    g_autofree char *text = kd_read_file(file, &limit, &size, error);
    g_auto(reading) table = {.file = file,
                             .error = error,
                             .mentions = kd_claims_new(),
                             .values = g_ptr_array_new_with_free_func(g_free),
                             .numbers = g_array_new(FALSE, FALSE, sizeof(double)),
                             .lines = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                             .labels = g_array_new(FALSE, FALSE, sizeof(guint8))};
    return text && kd_join_quoted_lines(&text, file, error) && read_lines(&table, members, text) &&
           kd_hidden_rows_finish(&table.layout, error) &&
           kd_members_check_growth(members, file, table.lines->len, error) && check_marks(&table) &&
           add_axis(members, &table);
}
