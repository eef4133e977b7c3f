#include "writers.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

/* `sources` has the beam's column for each of the file's, or -1. */
static void append_rows(GString *text, const beam_slice *part, const beam_layout *layout,
                        const GArray *sources)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    const bool losses = layout->losses;
    for (int64_t i = 0; i < part->count; i++) {
        if (layout->columns)
            g_string_append_printf(text, "%" G_GINT64_FORMAT ",", layout->member);
        for (guint c = 0; c < sources->len; c++) {
            const int source = g_array_index(sources, int, c);
            const double value = source < 0 ? NAN : part->values[(int64_t)source * SLICE + i];
            g_string_append(text, c ? "," : "");
            /* The sign of a NaN differs between devices. */
            g_string_append(text, isnan(value)
                                      ? "nan"
                                      : g_ascii_formatd(number, sizeof number, "%.17g", value));
        }
        if (losses && part->lost_turn[i] == -1)
            g_string_append(text, ",-1,-1");
        else if (losses)
            g_string_append_printf(text, ",%" G_GINT64_FORMAT ",%" G_GINT64_FORMAT,
                                   part->lost_turn[i], part->lost_element[i]);
        g_string_append_c(text, '\n');
    }
}

int write_beam_csv(const beam_source *beam, const beam_layout *layout, const char *path,
                   kd_error **error)
{
    g_auto(beam_slice) part = beam_slice_new(*beam);
    g_autoptr(GString) text = g_string_new(layout->columns ? "member," : "");
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(int));
    const char *name = NULL;
    for (size_t c = 0;
         (name = layout->columns ? layout->columns[c] : kd_tracker_get_column(beam->tracker, c));
         c++) {
        g_string_append_printf(text, "%s%s", c ? "," : "", name);
        g_array_append_vals(sources, &(int){column_index(beam->tracker, name)}, 1);
    }
    g_string_append(text, layout->losses ? ",lost_turn,lost_element\n" : "\n");
    if (layout->continues)
        g_string_truncate(text, 0);

    FILE *stream = fopen(path, "ae");
    int number = stream && fputs(text->str, stream) >= 0 ? 0 : errno;
    while (number == 0 && beam_slice_next(&part)) {
        g_string_truncate(text, 0);
        append_rows(text, &part, layout, sources);
        number = fwrite(text->str, 1, text->len, stream) == text->len ? 0 : errno;
    }
    if (stream && fclose(stream) != 0 && number == 0)
        number = errno;
    if (!part.error)
        return number;
    if (error && !*error)
        *error = g_steal_pointer(&part.error);
    return WRITE_FAILED;
}
