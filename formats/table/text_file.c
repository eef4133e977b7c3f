/* Reads a whole file as text. */
#include "text_file.h"

#include "core/support/room.h"
#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Pipes and devices have no size, and may have no end. It stops early at what is plainly no text,
 * and leaves that to the caller. */
static bool read_stream(FILE *stream, const char *file, const kd_file_limit *limit, char **text,
                        size_t *size, GError **error)
{
    enum { PIECE = 1 << 20 };
    struct stat facts = {0};
    const size_t stated = fstat(fileno(stream), &facts) == 0 ? (size_t)facts.st_size : 0;
    size_t room = 0;
    for (*size = 0; MAX(*size, stated) <= limit->bytes;) {
        if (*size == room) {
            room = MAX(stated + 1, room + room / 2 + 4096);
            char *larger =
                kd_has_room((double)(room - *size)) ? g_try_realloc(*text, room + 1) : NULL;
            if (!larger)
                return kd_fail(error, KD_ERROR_INPUT, "%s: it does not fit in memory", file);
            *text = larger;
        }
        char *piece = *text + *size;
        const size_t got = fread(piece, 1, MIN(room - *size, PIECE), stream);
        piece[got] = '\0';
        *size += got;
        if (ferror(stream))
            return kd_fail(error, KD_ERROR_INPUT, "%s: cannot read it: %s", file,
                           g_strerror(errno));
        if (got == 0 || (strlen(piece) < got && !kd_is_utf16(*text, *size)))
            return true;
    }
    return kd_fail(error, KD_ERROR_INPUT, "%s: it is too large; the limit is %s", file,
                   limit->words);
}

char *kd_read_file(const char *file, const kd_file_limit *limit, size_t *size, GError **error)
{
    g_autofree char *text = NULL;
    FILE *stream = fopen(file, "rbe");
    if (!stream) {
        if (errno == ENOENT || errno == ENOTDIR)
            kd_set_error(error, KD_ERROR_INPUT, "%s: no such file", file);
        else
            kd_set_error(error, KD_ERROR_INPUT, "%s: cannot read it: %s", file, g_strerror(errno));
        return NULL;
    }
    const bool done = read_stream(stream, file, limit, &text, size, error);
    (void)fclose(stream);
    if (!done || (kd_is_utf16(text, *size) && !kd_check_room(3.0 * (double)*size, file, error)))
        return NULL;
    /* The signatures of ZIP, which .xlsx and .ods are, and of .xls. */
    if (g_str_has_prefix(text, "PK\3\4") || g_str_has_prefix(text, "\xD0\xCF\x11\xE0")) {
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s: it is a spreadsheet's workbook or an archive, and not text; save the "
                     "sheet as CSV, or unpack it",
                     file);
        return NULL;
    }
    if (!kd_decode_text(&text, size)) {
        kd_set_error(error, KD_ERROR_INPUT, "%s: " KD_NO_TEXT, file);
        return NULL;
    }
    return g_steal_pointer(&text);
}
