#include "text.h"

#include <glib.h>
#include <string.h>

bool kd_is_utf16(const char *text, size_t size)
{
    return size >= 2 && (!text[0] != !text[1] || g_str_has_prefix(text, "\xFF\xFE") ||
                         g_str_has_prefix(text, "\xFE\xFF"));
}

bool kd_decode_text(char **text, size_t *size)
{
    if (kd_is_utf16(*text, *size)) {
        g_autofree char *wide = *text;
        const char *encoding = !wide[1] || wide[0] == '\xFF' ? "UTF-16LE" : "UTF-16BE";
        *text = g_convert(wide, (gssize)*size, "UTF-8", encoding, NULL, size, NULL);
    }
    if (!*text || memchr(*text, '\0', *size))
        return false;
    if (g_str_has_prefix(*text, "\xEF\xBB\xBF")) {
        *size -= 3;
        memmove(*text, *text + 3, *size + 1);
    }
    return true;
}

size_t kd_measure_line(char *text, char **next)
{
    char *end = text + strcspn(text, "\r\n");
    *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    return (size_t)(end - text);
}

char *kd_copy_as_utf8(const char *text, size_t length)
{
    char *converted =
        g_utf8_validate_len(text, length, NULL)
            ? NULL
            : g_convert(text, (gssize)length, "UTF-8", "ISO-8859-1", NULL, NULL, NULL);
    return converted ? converted : g_utf8_make_valid(text, (gssize)length);
}
