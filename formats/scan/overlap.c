#include "overlap.h"

#include <glib.h>
#include <string.h>

static char *tracer_of(guint index)
{
    return g_strdup_printf("tracer_%u_of_a_key", index);
}

/* The lattice after each of these keys is set to a name of its own, which += and *= keep. NULL if
 * one needs another kind of value. */
static char *trace(const char *lattice, const GPtrArray *keys, const guint *chosen, guint count)
{
    kd_lattice *copy = kd_lattice_parse(lattice, "lattice", NULL);
    bool done = copy != NULL;
    for (guint i = 0; done && i < count; i++) {
        const guint index = chosen ? chosen[i] : i;
        g_autofree char *tracer = tracer_of(index);
        done = kd_lattice_set(copy, keys->pdata[index], tracer, NULL);
    }
    char *text = done ? kd_lattice_to_json(copy) : NULL;
    kd_lattice_free(copy);
    return text;
}

static bool is_lost(const char *traced, guint index)
{
    g_autofree char *tracer = tracer_of(index);
    return traced && !strstr(traced, tracer);
}

static char *describe(const char *lost, bool is_fixed, const char *winner)
{
    if (strcmp(lost, winner) == 0)
        return g_strdup_printf(is_fixed ? "%s is both varied and fixed; give it once"
                                        : "%s is varied twice; give all its values at once",
                               lost);
    return g_strdup_printf("%s has no effect, since the varied key %s replaces it; give only one "
                           "of them",
                           lost, winner);
}

char *kd_find_overlap(const kd_lattice *lattice, const char *const *fixed,
                      const kd_members *members)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (; *fixed; fixed++)
        g_ptr_array_add(keys, (char *)*fixed);
    const guint first_varied = keys->len;
    for (const char *key; (key = kd_members_get_key(members, keys->len - first_varied, NULL));)
        g_ptr_array_add(keys, (char *)key);
    char *text = keys->len > MAX(first_varied, 1) ? kd_lattice_to_json(lattice) : NULL;
    char *all = text ? trace(text, keys, NULL, keys->len) : NULL, *message = NULL;
    for (guint i = 0; !message && i < keys->len; i++) {
        const guint end = is_lost(all, i) ? keys->len : 0;
        for (guint later = MAX(i + 1, first_varied); !message && later < end; later++) {
            char *pair = trace(text, keys, (const guint[]){i, later}, 2);
            if (is_lost(pair, i))
                message = describe(keys->pdata[i], i < first_varied, keys->pdata[later]);
            kd_free(pair);
        }
    }
    kd_free(all);
    kd_free(text);
    return message;
}

/* The places at which the tracer of chosen[0] is left, or -1 if the keys cannot be traced. */
static int count_left(const char *lattice, const GPtrArray *keys, const guint *chosen, guint count)
{
    g_autofree char *tracer = tracer_of(chosen[0]);
    char *traced = trace(lattice, keys, chosen, count);
    int left = traced ? 0 : -1;
    for (const char *at = traced; at && (at = strstr(at, tracer)); at++)
        left++;
    kd_free(traced);
    return left;
}

static bool replaces_some(const char *lattice, const GPtrArray *keys, guint earlier, guint later)
{
    const guint order[] = {earlier, later};
    const int left = count_left(lattice, keys, order, 2);
    return left >= 0 && left < count_left(lattice, keys, order, 1);
}

/* The key that replaces what this one may only scale, add to or create. */
static char *plain_key(const char *key)
{
    size_t length = strlen(key);
    while (length > 0 && strchr("*+:", key[length - 1]))
        length--;
    return g_strndup(key, length);
}

bool kd_reaches_varied_key(const kd_lattice *lattice, const char *key, const kd_members *members)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(keys, plain_key(key));
    for (const char *varied; (varied = kd_members_get_key(members, keys->len - 1, NULL));)
        g_ptr_array_add(keys, plain_key(varied));
    char *text = kd_lattice_to_json(lattice);
    bool reaches = false;
    for (guint i = 1; !reaches && i < keys->len; i++)
        reaches = strcmp(keys->pdata[0], keys->pdata[i]) == 0 ||
                  (text && (replaces_some(text, keys, i, 0) || replaces_some(text, keys, 0, i)));
    kd_free(text);
    return reaches;
}
