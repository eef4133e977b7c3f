#include "final_beam.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { SLICE = 1 << 17 };
static const double absurd = 1e100; /* s or eV; squares of more could overflow */

typedef struct {
    size_t columns;
    const char *const *names; /* NULL for the tracker's first ones */
    int64_t first, count;
    double *values; /* column after column */
    int64_t *lost_turn, *lost_element;
    kd_error *error;
} slice;

static slice slice_new(size_t columns)
{
    return (slice){.columns = columns,
                   .values = g_new(double, columns *SLICE),
                   .lost_turn = g_new(int64_t, SLICE),
                   .lost_element = g_new(int64_t, SLICE)};
}

static void slice_clear(slice *part)
{
    g_free(part->values);
    g_free(part->lost_turn);
    g_free(part->lost_element);
    kd_error_free(part->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(slice, slice_clear)

/* False at the end of the beam, or on an error. */
static bool next_slice(kd_tracker *tracker, slice *part)
{
    part->first += part->count;
    part->count = MIN(SLICE, kd_tracker_get_particle_count(tracker) - part->first);
    for (size_t c = 0; c < part->columns; c++)
        if (!kd_tracker_read(tracker,
                             part->names ? part->names[c] : kd_tracker_get_column(tracker, c),
                             part->first, part->count, part->values + c * SLICE, &part->error))
            return false;
    return part->count > 0 &&
           kd_tracker_read_losses(tracker, part->first, part->count, part->lost_turn,
                                  part->lost_element, &part->error);
}

int summarise_beam(kd_tracker *tracker, const char *position, const char *momentum,
                   beam_summary *summary)
{
    g_auto(slice) part = slice_new(2);
    part.names = (const char *const[]){position, momentum};
    /* Sums about the first living particle, so that a distant bunch keeps its digits. */
    double origin[2] = {0}, t = 0, e = 0, tt = 0, ee = 0, te = 0;
    int64_t alive = 0, waiting = 0, not_finite = 0;
    while (next_slice(tracker, &part)) {
        const double *u = part.values, *pu = part.values + SLICE;
        for (int64_t i = 0; i < part.count; i++) {
            waiting += part.lost_turn[i] == KD_NOT_INJECTED;
            if (part.lost_turn[i] != -1)
                continue;
            if (alive++ == 0) {
                origin[0] = u[i];
                origin[1] = pu[i];
            }
            const double x = u[i] - origin[0], y = pu[i] - origin[1];
            not_finite += !(fabs(u[i]) < absurd && fabs(pu[i]) < absurd);
            t += x, e += y, tt += x * x, ee += y * y, te += x * y;
        }
    }
    const double n = (double)alive;
    t /= n, e /= n;
    tt = fmax(0, tt / n - t * t), ee = fmax(0, ee / n - e * e), te = te / n - t * e;
    *summary = (beam_summary){alive,
                              waiting,
                              not_finite,
                              {origin[0] + t, origin[1] + e},
                              {sqrt(tt), sqrt(ee)},
                              sqrt(fmax(0, tt * ee - te * te))};
    return part.error ? report(part.error) : EXIT_DONE;
}

static void append_rows(GString *text, const slice *part, bool losses)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    for (int64_t i = 0; i < part->count; i++) {
        for (size_t c = 0; c < part->columns; c++) {
            g_string_append(text, c ? "," : "");
            g_string_append(text, g_ascii_formatd(number, sizeof number, "%.17g",
                                                  part->values[c * SLICE + (size_t)i]));
        }
        if (losses && part->lost_turn[i] == -1)
            g_string_append(text, ",-1,-1");
        else if (losses)
            g_string_append_printf(text, ",%" G_GINT64_FORMAT ",%" G_GINT64_FORMAT,
                                   part->lost_turn[i], part->lost_element[i]);
        g_string_append_c(text, '\n');
    }
}

int write_beam_csv(kd_tracker *tracker, const output *file)
{
    const bool losses = kd_tracker_can_lose(tracker);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t columns = 0;
    for (const char *name; (name = kd_tracker_get_column(tracker, columns)); columns++)
        g_string_append_printf(text, "%s%s", columns ? "," : "", name);
    g_string_append(text, losses ? ",lost_turn,lost_element\n" : "\n");

    g_auto(slice) part = slice_new(columns);
    FILE *stream = fopen(file->draft, "a");
    int number = stream ? 0 : errno;
    while (number == 0 && next_slice(tracker, &part)) {
        append_rows(text, &part, losses);
        number = fwrite(text->str, 1, text->len, stream) == text->len ? 0 : errno;
        g_string_truncate(text, 0);
    }
    if (stream && fclose(stream) != 0 && number == 0)
        number = errno;
    if (part.error)
        return report(part.error);
    return number ? complain(EXIT_FAILED, "%s: cannot write it: %s", file->name, g_strerror(number))
                  : EXIT_DONE;
}
