/* Spreadsheets change the letter case of a header, so a key takes the case that the lattice has. */
#include "members.h"

#include <string.h>

static const char separators[] = ".[]";

typedef struct {
    GHashTable *words;
    GHashTable *by_lower_case; /* NULL for one that is spelt in several ways */
} vocabulary;

static void learn(const vocabulary *known, const char *name)
{
    g_auto(GStrv) words = g_strsplit_set(name ? name : "", separators, -1);
    for (char **word = words; *word; word++) {
        if (g_hash_table_contains(known->words, *word))
            continue;
        char *own = g_strdup(*word), *lower = g_ascii_strdown(*word, -1);
        g_hash_table_add(known->words, own);
        g_hash_table_insert(known->by_lower_case, lower,
                            g_hash_table_contains(known->by_lower_case, lower) ? NULL : own);
    }
}

static void learn_document(const vocabulary *known, json_t *node)
{
    learn(known, json_string_value(json_object_get(node, "name")));
    learn(known, json_string_value(json_object_get(node, "type")));
    for (void *at = json_object_iter(node); at; at = json_object_iter_next(node, at)) {
        learn(known, json_object_iter_key(at));
        learn_document(known, json_object_iter_value(at));
    }
    for (size_t i = 0; i < json_array_size(node); i++)
        learn_document(known, json_array_get(node, i));
}

/* In place, since the length stays. Returns whether all its words are known. */
static bool mend(const vocabulary *known, char *key)
{
    bool all = true;
    for (size_t length = 0; *key; key += length + (key[length] != '\0')) {
        length = strcspn(key, separators);
        g_autofree char *word = g_strndup(key, length), *lower = g_ascii_strdown(word, -1);
        const char *spelt = g_hash_table_contains(known->words, word)
                                ? word
                                : g_hash_table_lookup(known->by_lower_case, lower);
        if (spelt)
            memcpy(key, spelt, length);
        all &= spelt || strspn(word, "0123456789") == length;
    }
    return all;
}

static bool mend_all(const vocabulary *known, const kd_members *members)
{
    bool all = true;
    for (guint k = 0; k < members->keys->len; k++)
        all &= !kd_members_key(members, k)->claims || mend(known, kd_members_key(members, k)->name);
    return all;
}

void kd_members_mend_case(kd_members *members, const kd_lattice *lattice,
                          const kd_registry *registry)
{
    bool any = false;
    for (guint k = 0; k < members->keys->len; k++)
        any |= kd_members_key(members, k)->claims != NULL;
    if (!any)
        return;
    g_autoptr(GHashTable) words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          lower = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const vocabulary known = {words, lower};
    learn_document(&known, lattice->root);
    if (mend_all(&known, members))
        return;
    /* A key that the lattice leaves at its default is in the schema. */
    char *text = kd_registry_get_schema(registry);
    g_autoptr(json_t) schema = text ? json_loads(text, 0, NULL) : NULL;
    kd_free(text);
    learn_document(&known, schema);
    (void)mend_all(&known, members);
}
