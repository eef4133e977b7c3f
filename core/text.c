#include "text.h"

#include <glib.h>
#include <string.h>

bool kd_is_utf16(const char *text, size_t size)
{
    return size >= 2 && (!text[0] != !text[1] || g_str_has_prefix(text, "\xFF\xFE") ||
                         g_str_has_prefix(text, "\xFE\xFF"));
}

/* NULL if it is not sound. */
static char *from_utf16(gunichar2 *units, size_t *size)
{
    const size_t count = *size / sizeof *units;
    const bool swapped = units[0] != 0xFEFF && units[0] > 0xFF;
    glong read = 0, written = 0;
    for (size_t i = 0; swapped && i < count; i++)
        units[i] = GUINT16_SWAP_LE_BE(units[i]);
    g_autofree char *text = g_utf16_to_utf8(units, (glong)count, &read, &written, NULL);
    const bool whole = (size_t)read * sizeof *units == *size;
    *size = (size_t)written;
    return whole ? g_steal_pointer(&text) : NULL;
}

bool kd_decode_text(char **text, size_t *size)
{
    if (kd_is_utf16(*text, *size)) {
        g_autofree void *wide = *text;
        *text = from_utf16(wide, size);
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
