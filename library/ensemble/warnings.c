/* The members' warnings. A thousand that differ only in their numbers are given as one. */
#include "ensemble.h"

#include <string.h>

enum { MOST_RANGES_SHOWN = 5 };

typedef struct {
    char *pattern, *text;
    int64_t first;   /* the member whose text it is, or -1 */
    GArray *members; /* of int64_t */
} warning;

static void warning_free(void *item)
{
    warning *own = item;
    g_free(own->pattern);
    g_free(own->text);
    g_array_unref(own->members);
    g_free(own);
}

void kd_ensemble_clear_warnings(kd_ensemble *ensemble)
{
    g_hash_table_unref(ensemble->alike_warnings);
    g_queue_clear_full(&ensemble->warnings, warning_free);
}

void kd_member_post_warnings(kd_crew *crew, int64_t member, kd_tracker *tracker)
{
    for (char *text; (text = kd_tracker_take_warning(tracker)); g_free(text))
        kd_crew_post(crew, NEWS_WARNING, member, text, strlen(text) + 1, NULL, 0);
}

/* Only numbers that stand as words are left out, so that elements[2] stays apart from [3]. */
static char *pattern_of(const char *text)
{
    GString *pattern = g_string_new(NULL);
    for (const char *at = text; *at;) {
        char *end = (char *)at;
        if (at > text && strchr(" (", at[-1]) && (g_ascii_isdigit(*at) || *at == '-'))
            (void)g_ascii_strtod(at, &end);
        g_string_append_c(pattern, end > at ? '#' : *at);
        at = end > at ? end : at + 1;
    }
    return g_string_free(pattern, FALSE);
}

void kd_ensemble_warn(kd_ensemble *ensemble, int64_t member, const char *text)
{
    g_autofree char *pattern = pattern_of(text);
    warning *alike = g_hash_table_lookup(ensemble->alike_warnings, pattern);
    if (!alike) {
        alike = g_memdup2(&(warning){g_steal_pointer(&pattern), NULL, G_MAXINT64,
                                     g_array_new(FALSE, FALSE, sizeof(int64_t))},
                          sizeof *alike);
        g_hash_table_insert(ensemble->alike_warnings, alike->pattern, alike);
        g_queue_push_tail(&ensemble->warnings, alike);
    }
    if (member < alike->first) {
        g_free(alike->text);
        alike->text = g_strdup(text);
        alike->first = member;
    }
    g_array_append_val(alike->members, member);
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* As in "2, 5 to 9"; returns how many members that are. */
static int64_t list_ranges(GArray *members, GString *text)
{
    g_array_sort(members, compare);
    const int64_t *all = (const int64_t *)members->data;
    int64_t count = 0;
    for (guint i = 0, ranges = 0; i < members->len; ranges++) {
        const int64_t from = all[i];
        while (++i < members->len && all[i] - all[i - 1] <= 1)
            continue;
        count += all[i - 1] - from + 1;
        if (ranges < MOST_RANGES_SHOWN)
            g_string_append_printf(text, "%s%" G_GINT64_FORMAT, ranges ? ", " : "", from);
        if (ranges < MOST_RANGES_SHOWN && all[i - 1] > from)
            g_string_append_printf(text, " to %" G_GINT64_FORMAT, all[i - 1]);
        if (ranges == MOST_RANGES_SHOWN)
            g_string_append(text, ", ...");
    }
    return count;
}

static char *spell_out(const kd_ensemble *ensemble, const warning *own)
{
    if (own->first < 0)
        return g_strdup(own->text);
    g_autoptr(GString) ranges = g_string_new(NULL);
    g_autofree char *text = kd_members_blame(ensemble->members, own->first, own->text);
    const int64_t count = list_ranges(own->members, ranges);
    return count == 1
               ? g_steal_pointer(&text)
               : g_strdup_printf("%s. In all, %" G_GINT64_FORMAT " members have such a warning: %s",
                                 text, count, ranges->str);
}

char *kd_ensemble_take_warning(kd_ensemble *ensemble)
{
    KD_REQUIRE(NULL, NULL, ensemble);
    warning *oldest = g_queue_pop_head(&ensemble->warnings);
    if (!oldest)
        return NULL;
    char *text = spell_out(ensemble, oldest);
    g_hash_table_remove(ensemble->alike_warnings, oldest->pattern);
    warning_free(oldest);
    return text;
}
