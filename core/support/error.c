#include "error.h"

#include <string.h>

static GQuark error_domain(void)
{
    return g_quark_from_static_string("kickdrift");
}

static void append_place(GString *text, const kd_place *place)
{
    if (!place->parent) {
        g_string_append(text, place->key);
        return;
    }
    append_place(text, place->parent);
    if (place->key)
        g_string_append_printf(text, "%s%s", place->parent->parent ? "." : ": ", place->key);
    else
        g_string_append_printf(text, "[%" G_GINT64_FORMAT "]", place->index);
}

char *kd_place_message(const kd_place *place, const char *format, va_list arguments)
{
    GString *text = g_string_new(NULL);
    append_place(text, place);
    g_string_append(text, ": ");
    g_string_append_vprintf(text, format, arguments);
    return g_string_free(text, FALSE);
}

void kd_set_error(GError **error, kd_error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (error && !*error)
        *error = g_error_new_valist(error_domain(), (int)kind, format, arguments);
    va_end(arguments);
}

void kd_set_error_at(GError **error, const kd_place *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = kd_place_message(place, format, arguments);
    va_end(arguments);
    kd_set_error(error, KD_ERROR_INPUT, "%s", message);
}

void kd_warn_at(GQueue *warnings, const kd_place *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_queue_push_tail(warnings, kd_place_message(place, format, arguments));
    va_end(arguments);
}

void kd_refuse_null(kd_error **error, const char *function, const char *names, size_t index)
{
    for (; index > 0; index--)
        names = strchr(names, ' ') + 1;
    kd_set_error(kd_gerror(error), KD_ERROR_INPUT,
                 "%s: %.*s is NULL; check the call that was to make it", function,
                 (int)strcspn(names, ","), names);
}

enum { LONGEST_COMPARED = 63 };

/* Edits from one word to another, ignoring case; swapping two neighbours is one. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    const size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const bool same = g_ascii_tolower(a[i - 1]) == g_ascii_tolower(b[j - 1]);
            const size_t gap = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            cost[i][j] = MIN(gap, cost[i - 1][j - 1] + !same);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[rows][columns];
}

int kd_find_word(const char *given, const GPtrArray *words)
{
    int found = -1, alike = 0;
    for (int i = 0; i < (int)words->len; i++) {
        if (strcmp(given, words->pdata[i]) == 0)
            return i;
        if (g_ascii_strcasecmp(given, words->pdata[i]) == 0) {
            found = i;
            alike++;
        }
    }
    return alike == 1 ? found : -1;
}

char *kd_suggest(const char *given, const GPtrArray *words)
{
    const char *nearest = NULL;
    size_t least = strlen(given) / 3 + 2;
    for (guint i = 0; i < words->len; i++) {
        const char *word = words->pdata[i];
        const bool part = strlen(given) >= 4 && (strstr(word, given) || strstr(given, word));
        const size_t distance = MIN(edit_distance(given, word), part ? 2 : G_MAXSIZE);
        if (distance < least && distance < MAX(strlen(given), strlen(word))) {
            least = distance;
            nearest = word;
        }
    }
    if (nearest)
        return g_strdup_printf("did you mean \"%s\"?", nearest);
    GString *text = g_string_new(words->len ? "use one of " : "there is none to choose from");
    for (guint i = 0; i < MIN(words->len, 30); i++)
        g_string_append_printf(text, "%s\"%s\"", i ? ", " : "", (const char *)words->pdata[i]);
    return g_string_free(text, FALSE);
}

kd_error_kind kd_error_get_kind(const kd_error *error)
{
    KD_REQUIRE(NULL, KD_ERROR_INPUT, error);
    return (kd_error_kind)((const GError *)error)->code;
}

const char *kd_error_get_message(const kd_error *error)
{
    KD_REQUIRE(NULL, "", error);
    return ((const GError *)error)->message;
}

void kd_error_free(kd_error *error)
{
    if (error)
        g_error_free((GError *)error);
}

void kd_free(char *text)
{
    g_free(text);
}

const char *kd_version(void)
{
    return PACKAGE_VERSION;
}
