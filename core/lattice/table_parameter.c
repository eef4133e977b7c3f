#include "table_parameter.h"

#include <math.h>
#include <string.h>

static bool read_labels(kd_reader *reader, const json_t *list, kd_table_layout *layout,
                        const kd_place *place, GError **error)
{
    if (json_array_size(list) == 0)
        return kd_fail_type(list, "a list with a name for each of the file's columns", place,
                            error);
    const char **labels = kd_reader_keep(reader, g_new0(const char *, json_array_size(list) + 1));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *label = json_array_get(list, i);
        if (!json_is_string(label) && !json_is_null(label))
            return kd_fail_type(label, "a name, or null to pass the column over",
                                KD_AT_INDEX(place, i), error);
        labels[i] =
            json_is_null(label) ? "" : kd_reader_keep(reader, g_strdup(json_string_value(label)));
    }
    layout->columns = labels;
    return true;
}

static bool read_scales(kd_reader *reader, json_t *object, kd_table_layout *layout,
                        const kd_place *place, GError **error)
{
    if (!json_is_object(object))
        return kd_fail_type(object, "a factor by column, such as {\"time\": 1e-3}", place, error);
    kd_scale *scale = kd_reader_keep(reader, g_new0(kd_scale, json_object_size(object) + 1));
    layout->scales = scale;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (strcmp(key, "comment") == 0)
            continue;
        if (!json_is_number(value) && !json_is_string(value))
            return kd_fail_type(value, "a number or a unit", KD_AT_KEY(place, key), error);
        *scale++ = (kd_scale){kd_reader_keep(reader, g_strdup(key)), json_number_value(value),
                              kd_reader_keep(reader, g_strdup(json_string_value(value)))};
    }
    return true;
}

bool kd_read_layout(kd_reader *reader, const json_t *object, bool has_file, kd_table_layout *layout,
                    const kd_place *place, GError **error)
{
    json_t *columns = json_object_get(object, "columns"), *scale = json_object_get(object, "scale");
    *layout = (kd_table_layout){0};
    if (!has_file && (columns || scale))
        return kd_fail_at(error, KD_AT_KEY(place, columns ? "columns" : "scale"),
                          "it describes a file, but none is given; leave it out");
    return (!columns || read_labels(reader, columns, layout, KD_AT_KEY(place, "columns"), error)) &&
           (!scale || read_scales(reader, scale, layout, KD_AT_KEY(place, "scale"), error));
}

/* Puts the place in the lattice before a message about the file that it names. */
static bool fail_through(const GError *cause, const kd_place *place, GError **error)
{
    return kd_fail_at(error, place, "%s", kd_error_get_message((const kd_error *)cause));
}

static kd_text_table *open_table(kd_reader *reader, const json_t *object, const char *key,
                                 const kd_quantity *wanted, const kd_place *place, GError **error)
{
    const json_t *name = json_object_get(object, key);
    kd_table_layout layout;
    if (!kd_read_layout(reader, object, name != NULL, &layout, place, error))
        return NULL;
    if (!json_is_string(name)) {
        kd_fail_type(name, "the name of a file", KD_AT_KEY(place, key), error);
        return NULL;
    }
    g_autoptr(GError) cause = NULL;
    kd_text_table *table =
        kd_text_table_read(kd_reader_resolve(reader, name), wanted, &layout, &cause);
    if (!table) {
        fail_through(cause, KD_AT_KEY(place, key), error);
        return NULL;
    }
    g_ptr_array_add(reader->tables, table);
    reader->bytes += (double)table->file_size;
    return table;
}

static bool check_order(const kd_text_table *text, const char *name, GError **error)
{
    const double *x = kd_text_table_find(text, name);
    for (int64_t row = 1; row < text->rows; row++)
        if (x[row] < x[row - 1])
            return kd_fail_in_line(error, text->file, text->lines[row],
                                   "%s %.15g comes after %.15g; sort the rows so that it is "
                                   "increasing",
                                   name, x[row], x[row - 1]);
    return true;
}

static bool is_same_row(double *const *columns, int64_t one, int64_t other)
{
    while (*columns && (*columns)[one] == (*columns)[other])
        columns++;
    return !*columns;
}

static void move_row(kd_text_table *text, double *const *columns, int64_t from, int64_t to)
{
    for (; *columns; columns++)
        (*columns)[to] = (*columns)[from];
    text->lines[to] = text->lines[from];
}

/* Of the rows at one abscissa, as where two sweeps were joined, the first and the last stay. */
static void drop_repeats(kd_text_table *text, double *const *columns)
{
    const double *x = columns[0];
    int64_t kept = 0;
    for (int64_t first = 0, last = 0; first < text->rows; first = ++last) {
        while (last + 1 < text->rows && x[last + 1] == x[first])
            last++;
        const bool step = !is_same_row(columns, first, last);
        move_row(text, columns, first, kept++);
        if (step)
            move_row(text, columns, last, kept++);
    }
    text->rows = kept;
}

/* Plugins get abscissae that increase, so a step becomes a very steep slope around its place. */
static void part_steps(kd_reader *reader, const kd_text_table *text, const char *name, double *x)
{
    bool warned = false;
    for (int64_t row = 1; row < text->rows; row++) {
        if (x[row] != x[row - 1])
            continue;
        if (!warned)
            kd_warn_at(reader->warnings, KD_AT_KEY(NULL, text->file),
                       "line %" G_GINT64_FORMAT " repeats the %s %.15g of line %" G_GINT64_FORMAT
                       " with other values; such rows make a step. If none is meant, keep one",
                       text->lines[row], name, x[row], text->lines[row - 1]);
        warned = true;
        const double gap = fmin(row > 1 ? x[row] - x[row - 2] : INFINITY,
                                row + 1 < text->rows ? x[row + 1] - x[row] : INFINITY);
        const double half = fmin(gap / 4, fmax(1e-12 * gap, 1e-13 * fabs(x[row])));
        x[row - 1] -= half;
        x[row] += half;
    }
}

static bool prepare_interpolation(kd_reader *reader, kd_text_table *text, const char *name,
                                  double *const *columns, GError **error)
{
    if (!check_order(text, name, error))
        return false;
    if (columns[0][0] == columns[0][text->rows - 1])
        return kd_fail(
            error, KD_ERROR_INPUT,
            "%s: one %s is too few to interpolate; give at least two rows that differ in it",
            text->file, name);
    drop_repeats(text, columns);
    part_steps(reader, text, name, columns[0]);
    return true;
}

static int count_named(const kd_text_table *text, const char *name)
{
    int count = 0;
    for (guint i = 0; i < text->names->len; i++)
        count += strcmp(text->names->pdata[i], name) == 0;
    return count;
}

static void rename_column(kd_text_table *text, const double *column, const char *name)
{
    guint index = 0;
    g_ptr_array_find(text->columns, column, &index);
    g_free(text->names->pdata[index]);
    text->names->pdata[index] = g_strdup(name);
}

/* Makes "real" and "imag" from a magnitude and a phase, unless the file has them. */
static bool resolve_complex(kd_text_table *text, GError **error)
{
    if (count_named(text, "real") > 1 || count_named(text, "imag") > 1)
        return kd_fail_in_line(error, text->file, text->header_line,
                               "there is a complex column as well as a real or imaginary one; pass "
                               "one over with null in \"columns\"");
    double *magnitude = kd_text_table_find(text, "magnitude");
    if (!magnitude || kd_text_table_find(text, "real") || kd_text_table_find(text, "imag"))
        return true;
    double *phase = kd_text_table_require(text, "phase", error);
    if (!phase)
        return false;
    for (int64_t row = 0; row < text->rows; row++) {
        const double size = magnitude[row], angle = phase[row];
        if (size < 0)
            return kd_fail_in_line(error, text->file, text->lines[row],
                                   "the magnitude %g is negative; if it is in dB, convert it",
                                   size);
        magnitude[row] = size * cos(angle);
        phase[row] = size * sin(angle);
    }
    rename_column(text, magnitude, "real");
    rename_column(text, phase, "imag");
    return true;
}

static bool is_complex(const kd_parameter *parameter)
{
    return g_strv_contains(parameter->words, "real") && g_strv_contains(parameter->words, "imag");
}

static const kd_quantity *list_quantities(kd_reader *reader, const kd_parameter *parameter)
{
    const guint count = g_strv_length((char **)parameter->words);
    g_auto(GStrv) units = g_strsplit(parameter->unit ? parameter->unit : "", ",", -1);
    kd_quantity *wanted = kd_reader_keep(reader, g_new0(kd_quantity, count + 4));
    const char *complex_unit = NULL;
    for (guint i = 0; i < count; i++) {
        wanted[i].name = parameter->words[i];
        if (g_strv_length(units) == count)
            wanted[i].unit = kd_reader_keep(reader, g_strstrip(g_strdup(units[i])));
        complex_unit = strcmp(wanted[i].name, "real") == 0 ? wanted[i].unit : complex_unit;
    }
    if (is_complex(parameter)) {
        wanted[count] = (kd_quantity){.name = "magnitude", .unit = complex_unit};
        wanted[count + 1] = (kd_quantity){.name = "phase", .unit = "rad", .needs_unit = true};
        wanted[count + 2] =
            (kd_quantity){.name = "complex", .unit = complex_unit, .is_complex = true};
    }
    return wanted;
}

/* Where any column may be missing, a misspelt one would go unnoticed. */
static bool check_sparse(const kd_text_table *text, const char *const *names, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    int used = 0;
    for (int i = 0; names[i]; i++) {
        g_ptr_array_add(known, (char *)names[i]);
        used += kd_text_table_find(text, names[i]) != NULL;
    }
    for (guint i = 0; i < text->names->len; i++) {
        const char *name = text->names->pdata[i];
        if (text->columns->pdata[i] || !name[0])
            continue;
        g_autofree char *hint = kd_suggest(name, known);
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: unknown column \"%s\"; %s (null in \"columns\" passes one over)",
                       text->file, name, hint);
    }
    return used > 1 || kd_fail(error, KD_ERROR_INPUT,
                               "%s: it has only \"%s\"; name another column in \"columns\"",
                               text->file, names[0]);
}

static bool pick_columns(kd_reader *reader, kd_text_table *text, const kd_parameter *parameter,
                         double **columns, GError **error)
{
    const char *const *names = parameter->words;
    if (is_complex(parameter) && !resolve_complex(text, error))
        return false;
    double **present = kd_reader_keep(reader, g_new0(double *, g_strv_length((char **)names) + 1));
    int count = 0;
    for (int i = 0; names[i]; i++)
        if ((i == 0 || !parameter->sparse || kd_text_table_find(text, names[i])) &&
            !(present[count++] = columns[i] = kd_text_table_require(text, names[i], error)))
            return false;
    if (parameter->sparse && !check_sparse(text, names, error))
        return false;
    return parameter->unordered || !columns[0] ||
           prepare_interpolation(reader, text, names[0], present, error);
}

static bool has_lists(const json_t *object, const kd_parameter *parameter)
{
    for (const char *const *name = parameter->words; *name; name++)
        if (json_object_get(object, *name))
            return true;
    return false;
}

/* A table in the lattice itself: a list for each column, in the place of the file. */
static bool read_lists(kd_reader *reader, const json_t *object, const kd_parameter *parameter,
                       const double **columns, int64_t *rows, const kd_place *place, GError **error)
{
    const char *const *names = parameter->words;
    const bool ordered = !parameter->unordered;
    kd_table_layout none;
    if (json_object_get(object, parameter->name))
        return kd_fail_at(error, KD_AT_KEY(place, parameter->name),
                          "give the table either here or as lists, not both");
    for (int i = 0; names[i]; i++) {
        kd_numbers column = {0};
        const kd_place *at = KD_AT_KEY(place, names[i]);
        if (i > 0 && parameter->sparse && !json_object_get(object, names[i]))
            continue;
        if (!(i == 0 ? kd_read_fixed_numbers : kd_read_numbers)(
                reader, json_object_get(object, names[i]), (kd_range){0}, &column, at, error))
            return false;
        if ((ordered && column.count < 2) || (i > 0 && column.count != *rows))
            return kd_fail_at(error, at,
                              "%" G_GINT64_FORMAT " entries; give %sas many in each list",
                              column.count, ordered ? "at least two, and " : "");
        for (int64_t row = 1; ordered && i == 0 && row < column.count; row++)
            if (column.values[row] <= column.values[row - 1])
                return kd_fail_at(error, KD_AT_INDEX(at, row),
                                  "%.15g comes after %.15g; put the rows in increasing order",
                                  column.values[row], column.values[row - 1]);
        columns[i] = column.values;
        *rows = column.count;
    }
    return kd_read_layout(reader, object, false, &none, place, error);
}

bool kd_gives_table(const json_t *object, const kd_parameter *parameter)
{
    return json_object_get(object, parameter->name) || has_lists(object, parameter) ||
           json_object_get(object, "columns") || json_object_get(object, "scale");
}

bool kd_read_table(kd_reader *reader, const json_t *object, const kd_parameter *parameter,
                   kd_table *table, const kd_place *place, GError **error)
{
    void *columns =
        kd_reader_keep(reader, g_new0(double *, g_strv_length((char **)parameter->words) + 1));
    table->columns = columns;
    if (has_lists(object, parameter))
        return read_lists(reader, object, parameter, columns, &table->rows, place, error);
    kd_text_table *text = open_table(reader, object, parameter->name,
                                     list_quantities(reader, parameter), place, error);
    g_autoptr(GError) cause = NULL;
    if (!text)
        return false;
    if (!pick_columns(reader, text, parameter, columns, &cause))
        return fail_through(cause, KD_AT_KEY(place, parameter->name), error);
    table->rows = text->rows;
    return true;
}

static bool pick_program(const kd_text_table *text, kd_range range, kd_program *program,
                         GError **error)
{
    const bool by_time = kd_text_table_find(text, "time") != NULL;
    const char *axis = by_time ? "time" : "turn";
    if (by_time == (kd_text_table_find(text, "turn") != NULL))
        return kd_fail_in_line(error, text->file, text->header_line,
                               "a program has either a \"turn\" or a \"time\" column; name one, in "
                               "the header or in \"columns\" beside \"file\"");
    *program = (kd_program){text->rows,
                            kd_text_table_find(text, axis),
                            kd_text_table_require(text, "value", error),
                            by_time,
                            NULL,
                            program->smooth};
    if (!program->value || !check_order(text, axis, error))
        return false;
    for (int64_t row = 0; row < text->rows; row++)
        if (!kd_check_range(program->value[row], range, KD_AT_KEY(NULL, ""), NULL)) {
            g_autofree char *line =
                g_strdup_printf("%s:%" G_GINT64_FORMAT, text->file, text->lines[row]);
            return kd_check_range(program->value[row], range, KD_AT_KEY(NULL, line), error);
        }
    return true;
}

bool kd_read_program_file(kd_reader *reader, const json_t *object, kd_range range, const char *unit,
                          kd_program *program, const kd_place *place, GError **error)
{
    const kd_quantity wanted[] = {{.name = "turn", .unit = "1"},
                                  {.name = "time", .unit = "s"},
                                  {.name = "value", .unit = unit, .synonym = place->key},
                                  {0}};
    const kd_text_table *text = open_table(reader, object, "file", wanted, place, error);
    g_autoptr(GError) cause = NULL;
    return text && (pick_program(text, range, program, &cause) ||
                    fail_through(cause, KD_AT_KEY(place, "file"), error));
}
