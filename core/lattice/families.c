/* Sets a key of one copy of an element, or of all that a pattern names. What does not hold for all
 * copies goes into the lattice's "changes". */
#include "sequence.h"

#include <string.h>

enum { MOST_PADDING = 100 };

static bool belongs(const kd_entry *entry, const char *pattern)
{
    const char *type = json_string_value(json_object_get(entry->object, "type"));
    if (type && g_ascii_strncasecmp(pattern, type, strlen(type)) == 0 &&
        pattern[strlen(type)] == ':')
        pattern += strlen(type) + 1;
    return g_pattern_match_simple(pattern, entry->name) ||
           g_pattern_match_simple(pattern, entry->stem);
}

/* "qf" is all copies of qf, so the first alone is "qf_1". */
static kd_entry *find_copy(const kd_sequence *sequence, const char *name)
{
    kd_entry *entry = g_hash_table_lookup(sequence->names, name);
    g_autofree char *stem = g_str_has_suffix(name, "_1") ? g_strndup(name, strlen(name) - 2) : NULL;
    if (entry)
        return entry->name != entry->stem &&
                       kd_sequence_at(sequence, (guint)entry->first_copy)->later_copies > 0
                   ? entry
                   : NULL;
    entry = stem ? g_hash_table_lookup(sequence->names, stem) : NULL;
    return entry && entry->name == entry->stem ? entry : NULL;
}

GPtrArray *kd_find_family(const kd_sequence *sequence, const char *key, const char **rest)
{
    g_autoptr(GPtrArray) family = g_ptr_array_new();
    for (size_t length = strlen(key); length > 0 && family->len == 0; length--) {
        g_autofree char *name = key[length] == '.' ? g_strndup(key, length) : NULL;
        const bool is_pattern = name && strpbrk(name, "*?") && !strpbrk(key + length, "*?");
        *rest = key + length + 1;
        if (name && find_copy(sequence, name))
            g_ptr_array_add(family, find_copy(sequence, name));
        else if (name && g_hash_table_contains(sequence->names, name))
            break;
        for (guint i = 0; is_pattern && i < sequence->entries->len; i++)
            if (belongs(kd_sequence_at(sequence, i), name))
                g_ptr_array_add(family, kd_sequence_at(sequence, i));
    }
    return family->len > 0 ? g_steal_pointer(&family) : NULL;
}

bool kd_set_member(json_t *target, const json_t *element, char **steps, const kd_edit *asked)
{
    guint64 index = 0;
    json_t *old = json_object_get(element, *steps);
    const bool listed = steps[1] && !steps[2] && (!old || json_is_array(old)) &&
                        g_ascii_string_to_unsigned(steps[1], 10, 0, MOST_PADDING, &index, NULL);
    g_autoptr(json_t) copy =
        json_pack("{so*}", *steps, listed && !old ? json_array() : json_deep_copy(old));
    old = json_object_get(copy, *steps);
    /* A list of strengths is 0 beyond its end. */
    for (bool grows = listed && !json_is_object(json_array_get(old, 0));
         grows && json_array_size(old) <= index;)
        grows = json_array_append_new(old, json_integer(0)) == 0;
    if (!kd_apply_edit(copy, steps, asked))
        return !steps[1] && json_is_null(asked->value);
    json_t *made = json_object_get(copy, *steps);
    return made || target != element
               ? json_object_set(target, *steps, made ? made : json_null()) == 0
               : json_object_del(target, *steps) == 0;
}

bool kd_set_family(kd_lattice *lattice, const kd_sequence *sequence, const GPtrArray *family,
                   char **steps, const kd_edit *asked)
{
    g_autofree int *counts = g_new0(int, sequence->entries->len);
    bool done = *steps && !g_strv_contains(KD_WORDS("name", "type", "use"), *steps);
    for (guint i = 0; i < family->len; i++)
        counts[((const kd_entry *)family->pdata[i])->first_copy]++;
    for (guint i = 0; done && i < family->len; i++) {
        const kd_entry *entry = family->pdata[i];
        const kd_entry *first = kd_sequence_at(sequence, (guint)entry->first_copy);
        char *path[] = {"changes", (char *)entry->name, NULL};
        if (counts[entry->first_copy] > first->later_copies && entry->object == entry->written &&
            !g_hash_table_contains(sequence->bases, entry->written)) {
            done = entry != first || kd_set_member(entry->written, entry->written, steps, asked);
            continue;
        }
        g_autoptr(json_t) own = json_incref(kd_changes_of(lattice, entry));
        own = own ? own : json_object();
        done = kd_check_room(KD_INSTANCE_BYTES, lattice->file, NULL) &&
               kd_set_member(own, entry->object, steps, asked) &&
               kd_json_set_path(lattice->root, path, own);
    }
    return done;
}
