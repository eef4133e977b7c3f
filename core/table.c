#include "table.h"

#include "host.h"

#include <math.h>
#include <string.h>

enum { MAX_COLUMNS = 256 };

/* Cuts the next line that holds data out of `*text`, or returns NULL. */
static char *next_line(char **text, int64_t *number)
{
    while (**text) {
        char *line = *text, *end = line + strcspn(line, "\r\n");
        *text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        ++*number;
        const char first = line[strspn(line, " \t,;")];
        if (first != '\0' && !strchr("#!%", first))
            return line;
    }
    return NULL;
}

/* Cuts the next cell out of `*line`, or returns NULL. A delimiter of ' ' is any run of blanks. */
static char *next_cell(char **line, char delimiter)
{
    char *cell = *line;
    if (cell && delimiter == ' ')
        cell += strspn(cell, " \t");
    if (!cell || *cell == '\0')
        return NULL;
    char *end = delimiter == ' ' ? strpbrk(cell, " \t") : strchr(cell, delimiter);
    *line = end ? end + 1 : NULL;
    if (end)
        *end = '\0';
    g_strstrip(cell);
    const size_t length = strlen(cell);
    if (length >= 2 && cell[0] == '"' && cell[length - 1] == '"') {
        cell[length - 1] = '\0';
        return g_strstrip(cell + 1);
    }
    return cell;
}

static bool parse_number(const char *cell, double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(cell, &end);
    return end != cell && *end == '\0' && isfinite(*number) && !strpbrk(cell, "xX");
}

static bool read_header(kd_text_table *table, char *line, char delimiter, int64_t number,
                        GError **error)
{
    for (char *name; (name = next_cell(&line, delimiter));) {
        double value = 0;
        const char *fault = NULL;
        if (parse_number(name, &value))
            fault = "is a number; the table must open with a row of column names";
        else if (table->names->len == MAX_COLUMNS)
            fault = "is one column too many";
        for (guint i = 0; i < table->names->len; i++)
            if (g_ascii_strcasecmp(name, table->names->pdata[i]) == 0)
                fault = "names two columns; rename one";
        if (fault)
            return kd_fail(error, KD_ERROR_INPUT, "%s:%" G_GINT64_FORMAT ": \"%.40s\" %s",
                           table->file, number, name, fault);
        g_ptr_array_add(table->names, g_strdup(name));
    }
    return true;
}

static bool read_row(kd_text_table *table, char *line, char delimiter, int64_t number,
                     GError **error)
{
    guint column = 0;
    for (char *cell; (cell = next_cell(&line, delimiter)); column++) {
        if (column >= table->names->len)
            continue;
        if (!parse_number(cell, (double *)table->columns->pdata[column] + table->rows))
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s:%" G_GINT64_FORMAT ": column \"%s\": \"%.40s\" is not a finite "
                           "number; write it like -1.5e-9",
                           table->file, number, (char *)table->names->pdata[column], cell);
    }
    if (column != table->names->len)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s:%" G_GINT64_FORMAT ": %u values, but the header names %u columns",
                       table->file, number, column, table->names->len);
    table->lines[table->rows++] = number;
    return true;
}

static bool reserve_rows(kd_text_table *table, const char *text, GError **error)
{
    double rows = 1;
    for (; *text; text++)
        rows += text[0] == '\n' || (text[0] == '\r' && text[1] != '\n');
    bool fits = (table->lines = kd_host_allocate(rows * sizeof(int64_t))) != NULL;
    while (fits && table->columns->len < table->names->len) {
        double *column = kd_host_allocate(rows * sizeof(double));
        g_ptr_array_add(table->columns, column);
        fits = column != NULL;
    }
    return fits || kd_fail(error, KD_ERROR_INPUT, "%s: its %.0f rows do not fit in memory",
                           table->file, rows);
}

static char find_delimiter(const char *header)
{
    for (const char *candidate = ",;\t"; *candidate; candidate++)
        if (strchr(header, *candidate))
            return *candidate;
    return ' ';
}

kd_text_table *kd_text_table_read(const char *file, GError **error)
{
    size_t size = 0;
    g_autofree char *contents = kd_read_file(file, &size, error);
    if (!contents)
        return NULL;
    g_autoptr(kd_text_table) table = g_new0(kd_text_table, 1);
    table->file = g_strdup(file);
    table->names = g_ptr_array_new_with_free_func(g_free);
    table->columns = g_ptr_array_new_with_free_func(kd_host_free);

    char *text = contents;
    int64_t number = 0;
    char *line = next_line(&text, &number);
    if (line) {
        const char delimiter = find_delimiter(line);
        if (!read_header(table, line, delimiter, number, error) ||
            !reserve_rows(table, text, error))
            return NULL;
        while ((line = next_line(&text, &number)))
            if (!read_row(table, line, delimiter, number, error))
                return NULL;
    }
    if (table->rows == 0) {
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s: no data; a table is a row of column names, then rows of numbers", file);
        return NULL;
    }
    return g_steal_pointer(&table);
}

void kd_text_table_free(kd_text_table *table)
{
    if (!table)
        return;
    g_ptr_array_unref(table->names);
    g_ptr_array_unref(table->columns);
    kd_host_free(table->lines);
    g_free(table->file);
    g_free(table);
}

const double *kd_text_table_find(const kd_text_table *table, const char *name)
{
    for (guint i = 0; i < table->names->len; i++)
        if (g_ascii_strcasecmp(name, table->names->pdata[i]) == 0)
            return table->columns->pdata[i];
    return NULL;
}

const double *kd_text_table_require(const kd_text_table *table, const char *name, GError **error)
{
    const double *column = kd_text_table_find(table, name);
    if (!column) {
        g_autoptr(GString) header = g_string_new(NULL);
        for (guint i = 0; i < table->names->len; i++)
            g_string_append_printf(header, "%s\"%.40s\"", i ? ", " : "",
                                   (char *)table->names->pdata[i]);
        kd_set_error(error, KD_ERROR_INPUT, "%s: no column \"%s\"; its header has %s", table->file,
                     name, header->str);
    }
    return column;
}
