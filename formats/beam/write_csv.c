#include "writers.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

static void append_rows(GString *text, const beam_slice *part, bool losses)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    for (int64_t i = 0; i < part->count; i++) {
        for (size_t c = 0; c < part->columns; c++) {
            const double value = part->values[c * SLICE + (size_t)i];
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

int write_beam_csv(const beam_source *beam, bool losses, const char *path, kd_error **error)
{
    g_auto(beam_slice) part = beam_slice_new(*beam);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t c = 0; c < part.columns; c++)
        g_string_append_printf(text, "%s%s", c ? "," : "", kd_tracker_get_column(beam->tracker, c));
    g_string_append(text, losses ? ",lost_turn,lost_element\n" : "\n");

    FILE *stream = fopen(path, "ae");
    int number = stream && fputs(text->str, stream) >= 0 ? 0 : errno;
    while (number == 0 && beam_slice_next(&part)) {
        g_string_truncate(text, 0);
        append_rows(text, &part, losses);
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
