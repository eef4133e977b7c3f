/* Reads a TFS table: lines of "@ NAME TYPE VALUE", one of "* COLUMNS", one of "$ TYPES", and rows.
 */
#include "tfs.h"

#include "formats/table/cells.h"

#include <math.h>
#include <string.h>

typedef struct {
    line *out;
    GHashTable *header; /* text by name in capitals */
    tfs_row row;
    int number;    /* of the line in the file */
    double s;      /* m, where the last element ended; NaN before the first */
    double anchor; /* the share of an element's length that lies before its S; NaN until known */
    double gaps;   /* m between the rows */
} table;

static double number_of(const char *text)
{
    char *end = NULL;
    const double number = text ? g_ascii_strtod(text, &end) : NAN;
    return text && end > text && !*end && isfinite(number) ? number : NAN;
}

const char *tfs_text(const tfs_row *row, const char *column)
{
    const guint index = GPOINTER_TO_UINT(g_hash_table_lookup(row->columns, column));
    return index ? row->cells[index - 1] : NULL;
}

double tfs_number(tfs_row *row, const char *column)
{
    const char *text = tfs_text(row, column);
    if (!text)
        g_hash_table_add(row->missed, g_strdup(column));
    else if (isnan(number_of(text)) && !row->refusal)
        row->refusal = g_strdup_printf("has \"%s\" for %s, which is no number", text, column);
    return isnan(number_of(text)) ? 0 : number_of(text);
}

void tfs_refuse(tfs_row *row, const char *reason)
{
    if (!row->refusal)
        row->refusal = g_strdup(reason);
}

double tfs_if_there(tfs_row *row, const char *column)
{
    return tfs_text(row, column) ? tfs_number(row, column) : 0;
}

double tfs_required(tfs_row *row, const char *column)
{
    g_autofree char *reason =
        g_strdup_printf("needs the column %s; write the table with it", column);
    if (!tfs_text(row, column))
        tfs_refuse(row, reason);
    return tfs_if_there(row, column);
}

static double header_number(const table *t, const char *name)
{
    return number_of(g_hash_table_lookup(t->header, name));
}

/* S is at an element's exit, or with MAD-X's "centre" in its middle. Rows that were not selected
 * leave gaps. */
static bool place_row(table *t, double length)
{
    const double s =
        tfs_text(&t->row, "S") ? tfs_number(&t->row, "S") : (isnan(t->s) ? 0 : t->s) + length;
    const double tolerance = 2e-9 * fabs(s) + 1e-6; /* it has ten digits */
    t->s = isnan(t->s) ? 0 : t->s;
    if (isnan(t->anchor) && length > 2 * tolerance)
        t->anchor = fabs(s - t->s - length / 2) < tolerance ? 0.5 : 1;
    const double start = s - (isnan(t->anchor) ? 1 : t->anchor) * length, gap = start - t->s;
    if (gap < -tolerance)
        return line_fail(t->out,
                         "%s:%d: \"%s\" starts at %.10g m, but the row before ends at %.10g m; "
                         "write the table with each element once, and S at its exit",
                         t->out->file, t->number, t->row.name, start, t->s);
    if (gap > tolerance) {
        line_add(t->out, "gap", new_straight(gap, false));
        t->gaps += gap;
    }
    t->s = start + length;
    return true;
}

static bool read_row(table *t)
{
    tfs_row *row = &t->row;
    const guint count = g_strv_length(row->cells);
    for (const char *const *column = (const char *const[]){"NAME", "KEYWORD", "L", NULL}; *column;
         column++)
        if (!g_hash_table_contains(row->columns, *column))
            return line_fail(
                t->out,
                "%s:%d: the table has no column %s; write it with all columns: select, "
                "flag=twiss, full",
                t->out->file, t->number, *column);
    if (count != g_hash_table_size(row->columns))
        return line_fail(t->out, "%s:%d: %u values for %u columns; %s", t->out->file, t->number,
                         count, g_hash_table_size(row->columns),
                         count > g_hash_table_size(row->columns)
                             ? "put quotes round a name with blanks"
                             : "the file may be cut off, or its columns misnamed");
    g_autofree char *name = g_ascii_strdown(tfs_text(row, "NAME"), -1),
                    *keyword = g_ascii_strup(tfs_text(row, "KEYWORD"), -1);
    row->name = name;
    row->keyword = keyword;
    row->charge = header_number(t, "CHARGE");
    const double length = tfs_number(row, "L");
    const bool placed = place_row(t, length);
    g_autoptr(json_t) aperture = convert_tfs_aperture(row);
    g_autofree char *of_aperture = g_steal_pointer(&row->refusal),
                    *aperture_name = g_strconcat(name, "_aperture", NULL);
    if ((aperture || of_aperture) && !line_drops(t->out, "APERTURE", name)) {
        if (of_aperture)
            line_refuse(t->out, "APERTURE", name, of_aperture);
        else
            line_add(t->out, aperture_name, g_steal_pointer(&aperture));
    }
    json_t *made =
        line_drops(t->out, keyword, name) ? new_straight(length, false) : convert_tfs_row(row);
    if (row->refusal)
        line_refuse(t->out, keyword, name, row->refusal);
    g_clear_pointer(&row->refusal, g_free);
    if (made)
        line_add(t->out, name, made);
    row->name = row->keyword = NULL;
    return placed;
}

static bool read_line(table *t, char *text)
{
    text += strspn(text, " \t\f\x1a"); /* DOS ends a file with the last */
    const char first = *text;
    const bool marked = first == '@' || first == '*';
    g_autofree char **cells = t->row.cells = kd_list_cells(text + marked, ' ');
    if (first == '@' && g_strv_length(cells) >= 3)
        g_hash_table_insert(t->header, g_ascii_strup(cells[0], -1), g_strdup(cells[2]));
    if (first == '*' && g_hash_table_size(t->row.columns) > 0)
        return line_fail(t->out, "%s:%d: a second table starts here; keep one in a file",
                         t->out->file, t->number);
    for (guint i = 0; first == '*' && cells[i]; i++)
        if (!g_hash_table_insert(t->row.columns, g_ascii_strup(cells[i], -1),
                                 GUINT_TO_POINTER(i + 1)))
            return line_fail(t->out, "%s:%d: the column %s is there twice; keep one", t->out->file,
                             t->number, cells[i]);
    return marked || strchr("$#!", first) || read_row(t);
}

/* MAD-X has GeV. */
static void read_particle(const table *t)
{
    const double mass = 1e9 * header_number(t, "MASS"), charge = header_number(t, "CHARGE"),
                 energy = 1e9 * header_number(t, "ENERGY");
    const double momentum = isnan(header_number(t, "PC")) ? sqrt((energy - mass) * (energy + mass))
                                                          : 1e9 * header_number(t, "PC");
    if (!isnan(mass + charge))
        json_object_set_new(t->out->ring, "particle",
                            json_pack("{sfsf}", "mass", mass, "charge", charge));
    if (!isnan(momentum))
        put_required(t->out->ring, "momentum", momentum);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool conclude(table *t)
{
    const char *file = t->out->file;
    const double length = header_number(t, "LENGTH");
    if (isnan(t->s))
        return line_fail(t->out, "%s: the table has no rows", file);
    if (header_number(t, "BV_FLAG") < 0)
        return line_fail(t->out,
                         "%s: with BV_FLAG = -1 the signs of its fields are not the beam's; write "
                         "the table of the reflected sequence",
                         file);
    if (fabs(length - t->s) > 1e-6 * length)
        return line_fail(
            t->out,
            "%s: its rows end at %.10g m, but its LENGTH is %.10g m; it is cut off, or "
            "its last rows were not selected",
            file, t->s, length);
    if (t->gaps > 0)
        line_warn(t->out, "%s: %.6g m between its rows are taken to have no field", file, t->gaps);
    guint count = 0;
    g_autofree char **missed = (char **)g_hash_table_get_keys_as_array(t->row.missed, &count);
    qsort((void *)missed, count, sizeof *missed, by_name);
    g_autofree char *list = g_strjoinv(", ", missed);
    if (count > 0)
        line_warn(t->out,
                  "%s lacks columns that its elements may need, and they are taken as 0: %s", file,
                  list);
    read_particle(t);
    t->out->claimed = (optics_summary){{header_number(t, "Q1"), header_number(t, "Q2")},
                                       {header_number(t, "XCOMAX"), header_number(t, "YCOMAX")},
                                       {header_number(t, "DQ1"), header_number(t, "DQ2")}};
    return true;
}

bool import_tfs(line *out, char *text)
{
    g_autoptr(GHashTable) header = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) missed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    table t = {out, header, {.columns = columns, .missed = missed}, .s = NAN, .anchor = NAN};
    if (out->asked->line)
        return line_fail(out, "%s: a table has one line; leave out --line", out->file);
    /* Text from a web page has no-break spaces. */
    for (char *space = text; (space = strchr(space, '\xc2')); space++)
        if (space[1] == '\xa0')
            space[0] = space[1] = ' ';
    while (*text) {
        char *row = text;
        const size_t length = kd_measure_line(row, &text);
        row[length] = '\0';
        t.number++;
        /* A line's cells are listed, and those of the head are copied into tables. */
        if (!line_has_room(out, (size_t)t.number) ||
            !kd_check_room(64.0 * (double)length, out->file, out->error) || !read_line(&t, row))
            return false;
    }
    return conclude(&t);
}
