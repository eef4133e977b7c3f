#include "lines.h"

#include "formats/table/cells.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { PIECE = 1 << 16, LONGEST_LINE = 1 << 20, LONGEST_QUOTE = 40, MOST_BLANK_LINES = 10000 };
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
    *lines = (kd_lines){
        .file = g_strdup(piped ? "standard input" : file), .rest = g_string_new(NULL), .mark = ""};
    lines->stream = piped ? open_standard_input() : gzopen(file, "rbe");
    return lines->stream ||
           kd_fail_in_line(error, lines->file, 0, "cannot read it: %s", g_strerror(errno));
}

void kd_lines_clear(kd_lines *lines)
{
    if (lines->stream)
        (void)gzclose(lines->stream);
    if (lines->rest)
        g_string_free(lines->rest, TRUE);
    g_free(lines->block);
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

/* A pipe does not tell how much it has given. */
static bool check_size(const kd_lines *lines, GError **error)
{
    if (lines->bytes < LARGEST_UNCHECKED)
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

/* The bytes up to the last line end. A CR at the very end may yet be followed by its LF. */
static size_t measure_whole_lines(const GString *bytes, size_t width, bool big_endian)
{
    const size_t size = bytes->len - bytes->len % width;
    for (size_t end = size; end > 0; end -= width) {
        const char *unit = bytes->str + end - width, low = unit[big_endian];
        if ((low == '\n' || (low == '\r' && end < size)) && (width == 1 || !unit[!big_endian]))
            return end;
    }
    return 0;
}

/* Each block of UTF-16 is given a byte-order mark, so that it is decoded as the first was. */
static bool read_block(kd_lines *lines, GError **error)
{
    GString *rest = lines->rest;
    size_t size = 0;
    for (int got = 1; size == 0 && got > 0 && rest->len <= LONGEST_LINE;) {
        const size_t held = rest->len;
        got = gzread(lines->stream, g_string_set_size(rest, held + PIECE)->str + held, PIECE);
        g_string_truncate(rest, held + (size_t)MAX(got, 0));
        if (lines->bytes == 0 && kd_is_utf16(rest->str, rest->len))
            lines->mark = !rest->str[0] || rest->str[0] == '\xFE' ? "\xFE\xFF" : "\xFF\xFE";
        lines->bytes += MAX(got, 0);
        if ((got <= 0 && !check_end(lines, error)) || !check_size(lines, error))
            return false;
        size = got <= 0 ? rest->len
                        : measure_whole_lines(rest, *lines->mark ? 2 : 1, *lines->mark == '\xFE');
    }
    const bool endless = size == 0 && rest->len > 0;
    GString *block = g_string_new(lines->block ? lines->mark : "");
    g_string_append_len(block, rest->str, (gssize)size);
    g_string_erase(rest, 0, (gssize)size);
    size = block->len;
    g_free(lines->block);
    lines->block = g_string_free(block, FALSE);
    if (endless || !kd_decode_text(&lines->block, &size))
        return kd_fail_in_line(error, lines->file, lines->number + 1,
                               "here or below is what is no line of text in UTF-8 or UTF-16; give "
                               "a tomoscope's input or a table");
    lines->next = lines->block;
    return true;
}

bool kd_lines_next(kd_lines *lines, GError **error)
{
    lines->text = NULL;
    if (!(lines->next && *lines->next) && !read_block(lines, error))
        return false;
    if (!*lines->next)
        return true;
    char *line = lines->next;
    line[kd_measure_line(line, &lines->next)] = '\0';
    line[strcspn(line, "\x1a")] = '\0'; /* DOS ends a file with it */
    lines->number++;
    lines->text = g_strstrip(line);
    return true;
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
