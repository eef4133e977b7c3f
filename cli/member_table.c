#include "member_table.h"

#include "formats/scan/scan_file.h"

#include <math.h>
#include <stdio.h>

enum { HEADER = -1, WRITTEN_AT_ONCE = 1 << 20 };

static char *spell_figure(double value, const char *unit, bool exact)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (isnan(value))
        return g_strdup("nan");
    /* Those without a unit are counts. */
    return g_strdup(
        g_ascii_formatd(text, sizeof text, !*unit ? "%.0f" : (exact ? "%.17g" : "%.6e"), value));
}

static GPtrArray *list_cells(const member_table *table, int64_t member, bool exact)
{
    const kd_members *members = table->members;
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    const char *name = NULL, *unit = NULL;
    const double *values = NULL;
    g_ptr_array_add(cells, member == HEADER ? g_strdup("member")
                                            : g_strdup_printf("%" G_GINT64_FORMAT, member));
    for (size_t key = 0; (name = kd_members_get_key(members, key, NULL)); key++)
        g_ptr_array_add(
            cells, g_strdup(member == HEADER ? name : kd_members_get_value(members, member, key)));
    for (size_t i = 0; (name = table->get_figure(table->subject, i, &unit, &values)); i++)
        g_ptr_array_add(cells, member == HEADER ? g_strdup(name)
                                                : spell_figure(values[member], unit, exact));
    return cells;
}

void print_member_table(const member_table *table)
{
    const int64_t count = kd_members_get_count(table->members);
    g_autoptr(GArray) widths = g_array_new(FALSE, TRUE, sizeof(int));
    for (int prints = 0; prints < 2; prints++)
        for (int64_t member = HEADER; member < count; member++) {
            g_autoptr(GPtrArray) cells = list_cells(table, member, false);
            g_array_set_size(widths, cells->len);
            for (guint i = 0; i < cells->len; i++) {
                int *width = &g_array_index(widths, int, i);
                *width = MAX(*width, (int)strlen(cells->pdata[i]));
                if (prints)
                    printf("%*s%s", *width, (const char *)cells->pdata[i],
                           i + 1 < cells->len ? "  " : "\n");
            }
        }
}

int save_member_table(const member_table *table, output *file)
{
    const int64_t count = kd_members_get_count(table->members);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int64_t member = HEADER; member < count; member++) {
        g_autoptr(GPtrArray) cells = list_cells(table, member, true);
        for (guint i = 0; i < cells->len; i++) {
            const char *cell = cells->pdata[i];
            if (read_value_as_number(cell, &(double){0}) ||
                (g_ascii_isalpha(cell[0]) && !strpbrk(cell, ",;\"\t\r\n ")))
                g_string_append(text, cell);
            else
                append_text_cell(text, cell);
            g_string_append_c(text, i + 1 < cells->len ? ',' : '\n');
        }
        if (text->len < WRITTEN_AT_ONCE && member + 1 < count)
            continue;
        const int status = output_write(file, text->str);
        if (status)
            return status;
        g_string_truncate(text, 0);
    }
    return output_commit(file);
}
