#include "lines.h"

#include "../core/cells.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LINE = 1 << 20, LONGEST_QUOTE = 40, MOST_BLANK_LINES = 10000 };
/* Bytes, unpacked. Measurements pack to a tenth or so, and gzip can reach a thousandth. */
enum { LARGEST_UNCHECKED = 32 << 20, MOST_PACKING = 200 };
static const int64_t largest_file = (int64_t)4 << 30;

/* From a copy of the descriptor, which zlib closes. */
static gzFile open_standard_input(void)
{
    const int descriptor = dup(STDIN_FILENO);
    gzFile stream = descriptor < 0 ? NULL : gzdopen(descriptor, "rb");
    if (descriptor >= 0 && !stream)
        (void)close(descriptor);
    return stream;
}

bool kd_lines_open(kd_lines *lines, const char *file, GError **error)
{
    const bool piped = strcmp(file, "-") == 0;
    *lines =
        (kd_lines){.file = g_strdup(piped ? "standard input" : file), .buffer = g_string_new(NULL)};
    lines->stream = piped ? open_standard_input() : gzopen(file, "rbe");
    return lines->stream ||
           kd_fail_in_line(error, lines->file, 0, "cannot read it: %s", g_strerror(errno));
}

void kd_lines_clear(kd_lines *lines)
{
    if (lines->stream)
        (void)gzclose(lines->stream);
    if (lines->buffer)
        g_string_free(lines->buffer, TRUE);
    g_free(lines->file);
}

static bool check_end(const kd_lines *lines, GError **error)
{
    int code = Z_OK;
    (void)gzerror(lines->stream, &code);
    if (code == Z_ERRNO)
        return kd_fail_in_line(error, lines->file, 0, "cannot read it: %s", g_strerror(errno));
    return code == Z_OK || kd_fail_in_line(error, lines->file, lines->number + 1,
                                           "the gzipped data %s; copy the file again",
                                           code == Z_BUF_ERROR ? "are cut short" : "are damaged");
}

/* Once for each MiB, since it takes a system call. A pipe does not tell how much it has given. */
static bool check_size(kd_lines *lines, GError **error)
{
    const int64_t before = lines->bytes;
    lines->bytes += (int64_t)lines->buffer->len + 1;
    if (lines->bytes < LARGEST_UNCHECKED || before >> 20 == lines->bytes >> 20)
        return true;
    if (lines->bytes > largest_file)
        return kd_fail_in_line(error, lines->file, 0,
                               "it is too large; the limit is 4 GiB, so use fewer frames");
    const int64_t packed = gzoffset(lines->stream);
    return packed <= 0 || lines->bytes <= MOST_PACKING * packed ||
           kd_fail_in_line(error, lines->file, 0,
                           "it unpacks to over the limit of %d times its size; if that is right, "
                           "unpack it first",
                           MOST_PACKING);
}

bool kd_lines_next(kd_lines *lines, GError **error)
{
    GString *buffer = g_string_truncate(lines->buffer, 0);
    int next = 0;
    while ((next = gzgetc(lines->stream)) > 0 && next != '\n' && buffer->len < LONGEST_LINE)
        g_string_append_c(buffer, (char)next);
    lines->text = NULL;
    if (next < 0 && !check_end(lines, error))
        return false;
    if (next < 0 && buffer->len == 0)
        return true;
    lines->number++;
    if (next >= 0 && next != '\n')
        return kd_fail_in_line(error, lines->file, lines->number,
                               "this is no line of text; give a tomoscope's input or a table");
    const bool marked = lines->number == 1 && g_str_has_prefix(buffer->str, "\xEF\xBB\xBF");
    lines->text = g_strstrip(buffer->str + (marked ? 3 : 0));
    return check_size(lines, error);
}

bool kd_lines_next_filled(kd_lines *lines, GError **error)
{
    for (int blanks = 0; kd_lines_next(lines, error); blanks++) {
        if (!lines->text || lines->text[0])
            return true;
        if (blanks == MOST_BLANK_LINES)
            return kd_fail_in_line(error, lines->file, lines->number,
                                   "more than the limit of %d blank lines in a row; remove them",
                                   MOST_BLANK_LINES);
    }
    return false;
}

bool kd_lines_parse_number(const kd_lines *lines, const char *text, const char *meaning,
                           double *number, GError **error)
{
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    if (end != text && *end == '\0' && isfinite(*number) && !strpbrk(text, "xX"))
        return true;
    /* More slowly, a decimal comma or Fortran's exponent. */
    kd_cell_number cell;
    if (kd_parse_cell(text, 0, &cell) && isfinite(cell.real) && !cell.has_imaginary &&
        !cell.grouped) {
        *number = cell.real;
        return true;
    }
    g_autofree char *quote = g_utf8_make_valid(text, (gssize)strnlen(text, LONGEST_QUOTE));
    return kd_fail_in_line(error, lines->file, lines->number,
                           "expected %s, not \"%s\"; write one finite number, like -1.5e-9",
                           meaning, quote);
}
