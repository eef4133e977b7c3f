/* A table of profiles: "turn" and the bins' centres, then a turn and its profile on each line. */
#include "shot.h"

#include "formats/table/cells.h"
#include "formats/table/summary_rows.h"
#include "map.h"

#include <math.h>
#include <string.h>

bool kd_opens_profile_table(const char *line)
{
    return g_regex_match_simple("^#? *\"?turns?\"?([,;\\s]+\"?[-+.0-9][^,;\\s]*){3}", line,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* A space stands for any run of blanks. */
static char find_separator(const char *head)
{
    if (strchr(head, ';'))
        return ';';
    return g_regex_match_simple("^[^,0-9]*,", head, G_REGEX_RAW, 0) ? ',' : ' ';
}

/* Less the empty cells at the end. Quotes join nothing, as a spreadsheet may put them round a whole
 * line. */
static char **split(char *line, char separator)
{
    char **cells = kd_list_cells(g_strdelimit(line, "\"", ' '), separator);
    for (guint count = g_strv_length(cells); count > 0 && !cells[count - 1][0];)
        cells[--count] = NULL;
    return cells;
}

/* Each byte may part two cells, which GLib keeps in 64 bytes each. Short lines fit the margin. */
static bool check_room_for_cells(const kd_lines *lines, GError **error)
{
    const size_t length = strlen(lines->text);
    return length < 1 << 16 || kd_check_room(64.0 * (double)length, lines->file, error);
}

typedef struct {
    char separator;
    bool decimal_comma;
    guint bins, remarks; /* the second are columns of text after the bins */
} layout;

static bool read_number(const kd_lines *lines, const layout *form, const char *cell,
                        const char *meaning, double *value, GError **error)
{
    kd_cell_number number;
    if (form->decimal_comma && kd_parse_cell(cell, 0, &number) && number.grouped &&
        number.mark == '.')
        return kd_fail_in_line(error, lines->file, lines->number,
                               "the point in \"%.40s\" could set off thousands, since the head has "
                               "decimal commas; write numbers without it",
                               cell);
    return kd_lines_parse_number(lines, cell, meaning, value, error);
}

static bool read_cells(const kd_lines *lines, const layout *form, char **cells, const char *meaning,
                       GArray *values, GError **error)
{
    for (guint i = 0; i < form->bins; i++) {
        double value = 0;
        if (!read_number(lines, form, cells[i], meaning, &value, error))
            return false;
        g_array_append_val(values, value);
    }
    return true;
}

static bool read_window(const kd_lines *lines, layout *form, double *from, double *to,
                        GError **error)
{
    if (!check_room_for_cells(lines, error))
        return false;
    form->separator = find_separator(lines->text);
    form->decimal_comma = form->separator != ',' && strchr(lines->text, ',');
    g_autofree char **cells = split(lines->text + strspn(lines->text, "# "), form->separator);
    for (form->bins = g_strv_length(cells) - 1;
         form->bins > 0 && g_ascii_isalpha(cells[form->bins][0]); form->bins--)
        form->remarks++;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(double));
    if (!read_cells(lines, form, cells + 1, "a bin's centre in s", list, error))
        return false;
    if (list->len < 2)
        return kd_fail_in_line(error, lines->file, lines->number,
                               "its cells are parted in more than one way; use commas throughout");
    if (list->len > KD_MOST_BINS)
        return kd_fail_in_line(error, lines->file, lines->number,
                               "%u bins are more than the limit of %d; merge some", list->len,
                               KD_MOST_BINS);
    const double *centers = (const double *)(void *)list->data;
    const double width = (centers[list->len - 1] - centers[0]) / (list->len - 1);
    for (guint i = 0; i < list->len; i++)
        if (!(fabs(centers[i] - centers[0] - i * width) < 0.05 * width))
            return kd_fail_in_line(
                error, lines->file, lines->number,
                "bin %u is centred on %g s; the centres must rise in equal steps", i + 1,
                centers[i]);
    *from = centers[0] - width / 2;
    *to = centers[list->len - 1] + width / 2;
    return true;
}

static bool read_frame(const kd_lines *lines, const layout *form, GArray *turns, GArray *profiles,
                       GError **error)
{
    if (!check_room_for_cells(lines, error))
        return false;
    g_autofree char **cells = split(lines->text, form->separator);
    const guint bins = form->bins, count = g_strv_length(cells);
    double number = 0;
    if (count <= bins || count > bins + 1 + form->remarks)
        return kd_fail_in_line(error, lines->file, lines->number,
                               "%u values; give the turn and the %u bins of the head", count, bins);
    if (profiles->len + bins > KD_MOST_SAMPLES || turns->len == KD_MOST_FRAMES)
        return kd_fail_in_line(error, lines->file, lines->number,
                               "the limit is %d frames and %d values; use fewer frames",
                               KD_MOST_FRAMES, KD_MOST_SAMPLES);
    /* The lists double as they grow. They are looked at each time that 256 KiB have come. */
    const double held = 8.0 * profiles->len + 16.0 * turns->len;
    if ((turns->len % MAX(1, 32768 / (bins + 2)) == 0 &&
         !kd_check_room(held, lines->file, error)) ||
        !read_number(lines, form, cells[0], "a turn", &number, error))
        return false;
    if (number != floor(number) || fabs(number) > 1e15)
        return kd_fail_in_line(error, lines->file, lines->number,
                               "%g is no turn; give a whole number", number);
    const int64_t turn = (int64_t)number;
    g_array_append_val(turns, turn);
    return read_cells(lines, form, cells + 1, "a bin's content", profiles, error);
}

bool kd_shot_read_table(kd_shot *shot, kd_lines *lines, GError **error)
{
    g_autoptr(GArray) profiles = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    layout form = {0};
    double from = 0, to = 0;
    if (!read_window(lines, &form, &from, &to, error))
        return false;
    while (kd_lines_next_filled(lines, error)) {
        if (!lines->text)
            return kd_shot_fill(shot, turns->len, form.bins, (const double *)(void *)profiles->data,
                                (const int64_t *)(void *)turns->data, from, to,
                                (const int64_t *)(void *)numbers->data, error);
        g_autofree char *first = g_strndup(lines->text, strcspn(lines->text, ",;\t0123456789"));
        if (strchr("#!%", lines->text[0]) || !lines->text[strspn(lines->text, ",;\" \t")] ||
            kd_summary_label_of(first))
            continue;
        if (!read_frame(lines, &form, turns, profiles, error))
            return false;
        g_array_append_val(numbers, lines->number);
    }
    return false;
}
