#include "table.h"

#include "core/support/host.h"
#include "hidden_rows.h"
#include "quoted_lines.h"
#include "summary_rows.h"
#include "text_file.h"
#include "unit_columns.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

/* Cutting a line into cells may take the square of its length. */
enum { LONGEST_LINE = 1 << 16, MOST_LINES = 200000000 };
static const kd_file_limit largest_file = {
    (size_t)8 << 30, "8 GiB for a table; use fewer rows, or for a beam openPMD"};

typedef struct {
    kd_text_table *table;
    const kd_table_head *head;
    double *real[KD_MAX_CELLS], *imaginary;
    kd_marks marks;
    kd_hidden_rows hidden;
    bool has_imaginary;
    guint8 *labels; /* a kd_summary_label for each row */
    int filled;     /* cells in the last row */
    GError **error;
} body;

void kd_set_error_in_line(GError **error, const char *file, int64_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* It quotes the file, whose bytes may be anything. */
    g_autofree char *message = g_utf8_make_valid(raw, -1);
    if (line > 0)
        kd_set_error(error, KD_ERROR_INPUT, "%s:%" G_GINT64_FORMAT ": %s", file, line, message);
    else
        kd_set_error(error, KD_ERROR_INPUT, "%s: %s", file, message);
}

static bool read_cell(body *rows, const kd_row *row, int index, GError **error)
{
    const char *cell = row->cells[index];
    const int64_t line = row->line;
    kd_factor factor;
    if (!kd_row_find_factor(rows->head, row, index, &factor, error))
        return false;
    const kd_quantity *quantity = rows->head->columns[index].quantity;
    const double multiplier = factor.multiplier;
    kd_cell_number number;
    if (!kd_parse_cell(cell, factor.exponent, &number) ||
        (number.imaginary != 0 && !quantity->is_complex) ||
        (!isfinite(number.real * multiplier) && !(quantity->takes_nan && !isfinite(number.real))) ||
        !isfinite(number.imaginary * multiplier))
        return kd_fail_in_line(
            error, rows->table->file, line,
            "column \"%s\": \"%.40s\" is not a finite number; write it like %s, "
            "with no separator for thousands, or put # before a line that is no row",
            quantity->name, cell, quantity->is_complex ? "2.5-1e3i" : "-1.5e-9");
    rows->real[index][rows->table->rows] = number.real * multiplier;
    if (quantity->is_complex)
        rows->imaginary[rows->table->rows] = number.imaginary * multiplier;
    rows->has_imaginary |= number.has_imaginary && quantity->is_complex;
    kd_marks_note(&rows->marks, cell, &number, line);
    return true;
}

/* A row that was typed may be lined up with any mix of tabs and blanks. */
static bool is_numbers_between_blanks(char *text, char **cells, int count)
{
    int all = 0;
    kd_cell_number number;
    bool sound = kd_split_cells(text, ' ', cells, &all) == count;
    for (int i = 0; sound && i < count; i++)
        sound = kd_parse_cell(cells[i], 0, &number);
    return sound;
}

static bool read_cells(body *rows, const kd_row *row, GError **error)
{
    for (int i = 0; i < rows->head->count; i++)
        if (rows->head->columns[i].quantity && !read_cell(rows, row, i, error))
            return false;
    return kd_row_check_units(rows->head, row, error);
}

/* Any word for a summary is one if it stands in the place of a number. */
static kd_summary_label find_label(body *rows, char *const *cells, int count)
{
    kd_summary_label label = KD_SUMMARY_NONE;
    int filled = 0;
    for (int i = 0; i < count; i++) {
        const kd_summary_label own = kd_summary_label_of(cells[i]);
        const bool misplaced = own && i < rows->head->count && rows->head->columns[i].quantity;
        label = misplaced ? KD_SUMMARY_TOTAL : MAX(label, own);
        filled += cells[i][0] != '\0';
    }
    label = label || filled >= rows->filled ? label : KD_SUMMARY_UNNAMED;
    rows->filled = filled;
    return label;
}

static bool read_row(body *rows, char *text, int64_t line)
{
    const kd_table_head *head = rows->head;
    kd_text_table *table = rows->table;
    char *cells[KD_MAX_CELLS];
    int all = 0;
    g_autofree char *spare = head->delimiter == '\t' ? g_strdup(text) : NULL;
    const bool lone_quote = strchr(text, '"') && strchr(text, '"') == strrchr(text, '"');
    const int count = kd_split_cells(text, head->delimiter, cells, &all);
    if (count > KD_MAX_CELLS)
        return kd_fail_in_line(rows->error, table->file, line,
                               "%d values are more than the limit of %d columns; give each "
                               "quantity a column, and leave out the rest",
                               count, KD_MAX_CELLS);
    const kd_summary_label label = find_label(rows, cells, count);
    /* A summary may lack numbers, unless the rows above it are labelled alike. */
    const bool optional =
        label >= KD_SUMMARY_EXTREME &&
        (table->rows == 0 || rows->labels[0] != label || rows->labels[table->rows - 1] != label);
    if ((count > head->count || all < head->count) &&
        !(spare && is_numbers_between_blanks(spare, cells, head->count)))
        return optional ||
               kd_fail_in_line(
                   rows->error, table->file, line, "%d values, but %s names %d columns; %s", count,
                   table->header ? "the header" : "\"columns\"", head->count,
                   lone_quote ? "a quote is not closed, so keep each cell on one line"
                   : count > head->count && head->delimiter == ','
                       ? "name each, and if commas are decimal too, separate the cells with "
                         "semicolons"
                       : "give a value for each, or put # before a line that is no row");
    if (!read_cells(rows, &(kd_row){table->file, line, cells}, optional ? NULL : rows->error))
        return optional;
    kd_hidden_rows_note_row(&rows->hidden, cells[0]);
    rows->labels[table->rows] = (guint8)label;
    table->lines[table->rows++] = line;
    return true;
}

static double *add_column(kd_text_table *table, const char *name, double rows)
{
    double *values = rows > 0 ? kd_host_allocate(rows * sizeof(double)) : NULL;
    g_ptr_array_add(table->names, g_strdup(name));
    g_ptr_array_add(table->columns, values);
    return values;
}

static bool count_lines(const char *file, char *text, int64_t *lines, GError **error)
{
    for (*lines = 0; *text; ++*lines) {
        if (*lines == MOST_LINES)
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s: it has more than the limit of %d lines; use fewer rows, or for a "
                           "beam openPMD",
                           file, MOST_LINES);
        if (kd_measure_line(text, &text) > LONGEST_LINE)
            return kd_fail_in_line(error, file, *lines + 1,
                                   "the line is longer than the limit of %d bytes; give each "
                                   "quantity a column, and each row a line",
                                   LONGEST_LINE);
    }
    return true;
}

static bool reserve_rows(body *rows, int64_t lines)
{
    kd_text_table *table = rows->table;
    const double count = (double)lines;
    bool fits = (table->lines = kd_host_allocate(count * sizeof(int64_t))) &&
                (rows->labels = kd_host_allocate(count));
    for (int i = 0; fits && i < rows->head->count; i++) {
        const kd_head_column *column = &rows->head->columns[i];
        const kd_quantity *quantity = column->quantity;
        if (quantity && quantity->is_complex)
            fits = (rows->real[i] = add_column(table, "real", count)) &&
                   (rows->imaginary = add_column(table, "imag", count));
        else if (quantity)
            fits = (rows->real[i] = add_column(table, quantity->name, count)) != NULL;
        else if (column->label[0] && !column->holds_units)
            add_column(table, column->label, 0);
    }
    return fits || kd_fail(rows->error, KD_ERROR_INPUT, "%s: its %.0f rows do not fit in memory",
                           table->file, count);
}

static bool read_rows(body *rows, char *next)
{
    const kd_table_head *head = rows->head;
    for (int64_t line = 1; *next; line++) {
        char *text = next;
        text[kd_measure_line(text, &next)] = '\0';
        const kd_line_kind kind = kd_classify_line(text);
        if (kind == KD_LINE_COMMENT && line > head->header_line &&
            !kd_hidden_rows_check_comment(&rows->hidden, text, line, rows->error))
            return false;
        if (line >= head->body_line &&
            ((kind == KD_LINE_TEXT && !read_row(rows, text, line)) ||
             (kind == KD_LINE_COMMENT &&
              !kd_head_check_text(head, rows->table->file, line, text, rows->error))))
            return false;
    }
    if (!kd_hidden_rows_finish(&rows->hidden, rows->error))
        return false;
    if (rows->table->rows == 0)
        return kd_fail_in_line(rows->error, rows->table->file, rows->head->body_line,
                               "no data but a summary; give the rows themselves");
    if (rows->imaginary && !rows->has_imaginary)
        return kd_fail_in_line(rows->error, rows->table->file, rows->head->header_line,
                               "no number in the complex column has an imaginary part, so it could "
                               "be a magnitude; write a+bi, or name it otherwise in \"columns\"");
    return kd_marks_check(&rows->marks, rows->table->file, rows->head->delimiter, rows->error) &&
           kd_drop_summary_rows(rows->table, rows->labels, rows->error);
}

static char *list_labels(const kd_table_head *head)
{
    GString *list = g_string_new(NULL);
    for (int i = 0; i < head->count; i++)
        g_string_append_printf(list, "%s\"%.40s\"", i ? ", " : "", head->columns[i].label);
    return g_string_free(list, FALSE);
}

kd_text_table *kd_text_table_new(const char *file)
{
    kd_text_table *table = g_new0(kd_text_table, 1);
    table->file = g_strdup(file);
    table->names = g_ptr_array_new_with_free_func(g_free);
    table->columns = g_ptr_array_new_with_free_func(kd_host_free);
    return table;
}

kd_text_table *kd_text_table_read(const char *file, const kd_quantity *wanted,
                                  const kd_table_layout *layout, GError **error)
{
    size_t size = 0;
    int64_t lines = 0;
    g_autofree char *contents = kd_read_file(file, &largest_file, &size, error);
    const uint32_t checksum = contents ? (uint32_t)crc32_z(0, (const Bytef *)contents, size) : 0;
    g_auto(kd_table_head) head = {0};
    if (!contents || !kd_join_quoted_lines(&contents, file, error) ||
        !count_lines(file, contents, &lines, error) ||
        !kd_table_head_read(&head, file, contents, wanted, layout, error))
        return NULL;
    g_autoptr(kd_text_table) table = kd_text_table_new(file);
    table->header = layout->columns ? NULL : list_labels(&head);
    table->header_line = head.header_line;
    table->file_size = size;
    table->checksum = checksum;
    body rows = {.table = table,
                 .head = &head,
                 .hidden = {file, head.delimiter, head.count, !head.columns[0].quantity},
                 .error = error};
    const bool done = reserve_rows(&rows, lines - head.body_line + 1) && read_rows(&rows, contents);
    kd_host_free(rows.labels);
    return done ? g_steal_pointer(&table) : NULL;
}

void kd_text_table_free(kd_text_table *table)
{
    if (!table)
        return;
    g_ptr_array_unref(table->names);
    g_ptr_array_unref(table->columns);
    kd_host_free(table->lines);
    g_free(table->header);
    g_free(table->file);
    g_free(table);
}

double *kd_text_table_find(const kd_text_table *table, const char *name)
{
    guint index = 0;
    return g_ptr_array_find_with_equal_func(table->names, name, g_str_equal, &index)
               ? table->columns->pdata[index]
               : NULL;
}

double *kd_text_table_require(const kd_text_table *table, const char *name, GError **error)
{
    double *column = kd_text_table_find(table, name);
    if (!column && table->header)
        kd_set_error_in_line(error, table->file, table->header_line,
                             "no column \"%s\"; its header has %s. Rename one, or list the file's "
                             "\"columns\" beside \"file\"",
                             name, table->header);
    else if (!column)
        kd_set_error(error, KD_ERROR_INPUT, "%s: \"columns\" has no \"%s\"; add it in its place",
                     table->file, name);
    return column;
}
