#include "sequence.h"

#include "uses.h"

#include <string.h>

enum { LONGEST_NAME = 255 }; /* bytes; every copy has a name of its own */

typedef struct {
    kd_sequence *sequence;
    const kd_lattice *lattice;
    kd_reader *reader;
    const kd_place *definitions;
    GHashTable *spelt; /* a stretch for each defined list that has been spelt out */
    GError **error;
} walk;

typedef struct {
    guint first, count;
    int depth; /* at which it was met */
} stretch;

/* Where an item of a list stands. */
typedef struct {
    const kd_place *place;
    const char *file;
    int depth;
} site;

static void *keep(const walk *w, void *memory)
{
    g_ptr_array_add(w->sequence->memory, memory);
    return memory;
}

static const kd_place *place_in(const walk *w, const kd_place *parent, const char *key,
                                size_t index)
{
    return keep(w, g_memdup2(&(kd_place){parent, key, (int64_t)index}, sizeof(kd_place)));
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* What came from an included file is placed in that file. */
static site enter_file(const walk *w, const json_t *item, site at, const char *definition)
{
    const char *file = text_of(item, KD_FILE_KEY);
    if (!file)
        return at;
    at.file = keep(w, kd_path_beside(w->lattice->file, file));
    at.place = place_in(w, NULL, at.file, 0);
    if (definition)
        at.place = place_in(w, place_in(w, at.place, "definitions", 0), definition, 0);
    return at;
}

static bool check_room(const walk *w, int64_t more, const kd_place *place)
{
    enum { STRIDE = 1024, ENTRY_BYTES = 512 }; /* with its name, and in the tables of names */
    const int64_t before = w->sequence->entries->len, after = before + more;
    if (after > KD_MOST_ELEMENTS)
        return kd_fail_at(w->error, place,
                          "it makes the lattice longer than the limit of %d elements; look for a "
                          "wrong \"repeat\"",
                          KD_MOST_ELEMENTS);
    return after / STRIDE == before / STRIDE ||
           kd_check_room((double)after * ENTRY_BYTES, w->lattice->file, w->error);
}

static bool add_copies(const walk *w, stretch original, int64_t times, const kd_place *place)
{
    if (!check_room(w, times * original.count, place))
        return false;
    for (int64_t i = 0; i < times * original.count; i++) {
        const kd_entry copy =
            *kd_sequence_at(w->sequence, original.first + (guint)(i % original.count));
        g_array_append_val(w->sequence->entries, copy);
    }
    return true;
}

static bool add_element(const walk *w, json_t *object, json_t *written, site at,
                        const char *definition)
{
    const json_t *name = json_object_get(object, "name");
    const char *own = json_string_value(name), *type = text_of(object, "type");
    kd_entry entry = {
        object, written, object, at.place, at.file, type ? type : "element", .naming = KD_BY_TYPE};
    if (name || definition) {
        entry.stem = name ? own : definition;
        entry.naming = name ? KD_BY_OWN_NAME : KD_BY_DEFINITION;
    }
    /* It becomes a group in the run file. */
    if ((name || definition) &&
        (!entry.stem || !entry.stem[0] || strchr(entry.stem, '/') || strcmp(entry.stem, ".") == 0))
        return name ? kd_fail_type(name, "a word to go by, without \"/\"",
                                   KD_AT_KEY(at.place, "name"), w->error)
                    : kd_fail_at(w->error, at.place,
                                 "a name cannot be empty or hold \"/\"; rename it");
    if (strnlen(entry.stem, LONGEST_NAME + 1) > LONGEST_NAME)
        return kd_fail_at(w->error, at.place,
                          "its name or type is longer than the limit of %d bytes; shorten it",
                          LONGEST_NAME);
    if (!check_room(w, 1, at.place))
        return false;
    g_array_append_val(w->sequence->entries, entry);
    return true;
}

static bool add_item(const walk *w, json_t *item, site at, const char *definition);

static bool add_list(const walk *w, json_t *list, site at)
{
    if (json_array_size(list) == 0)
        return kd_fail_type(list, "a list of elements", at.place, w->error);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!add_item(w, json_array_get(list, i),
                      (site){place_in(w, at.place, NULL, i), at.file, at.depth}, NULL))
            return false;
    return true;
}

static bool add_group(const walk *w, json_t *group, site at)
{
    static const kd_parameter parameters[] = {{.name = "repeat",
                                               .type = KD_INTEGER,
                                               .range = KD_BETWEEN(1, KD_MOST_ELEMENTS),
                                               .fallback = "1"},
                                              {0}};
    int64_t repeat = 1;
    const guint first = w->sequence->entries->len;
    if (json_is_string(json_object_get(group, "repeat")) && w->reader->variables->count == 0 &&
        !kd_read_variables(w->reader, w->lattice->root, w->error))
        return false;
    if (!kd_read_object(w->reader, group, parameters, KD_WORDS("elements", KD_FILE_KEY), &repeat,
                        at.place, w->error) ||
        !add_list(w, json_object_get(group, "elements"),
                  (site){place_in(w, at.place, "elements", 0), at.file, at.depth}))
        return false;
    return add_copies(w, (stretch){first, w->sequence->entries->len - first, at.depth}, repeat - 1,
                      at.place);
}

/* A list is spelt out once and then copied, so that lists of lists reach the limit cheaply. Deeper
 * than before, it is spelt out again, for the limit on nesting. */
static bool add_definition(const walk *w, json_t *item, const char *name, site at)
{
    const stretch *known = g_hash_table_lookup(w->spelt, name);
    if (known && at.depth <= known->depth)
        return add_copies(w, *known, 1, at.place);
    const guint first = w->sequence->entries->len;
    if (!add_item(w, item, (site){place_in(w, w->definitions, name, 0), NULL, at.depth}, name))
        return false;
    const stretch made = {first, w->sequence->entries->len - first, at.depth};
    /* A single entry may yet be taken back, by a "use". */
    if (made.count > 1)
        g_hash_table_insert(w->spelt, (char *)name, g_memdup2(&made, sizeof made));
    return true;
}

static bool add_defined(const walk *w, const json_t *name, site at)
{
    json_t *definitions = json_object_get(w->lattice->root, "definitions");
    const char *word = json_string_value(name), *key = NULL;
    if (!word)
        return kd_fail_type(name, "the name of a definition", at.place, w->error);
    json_t *item = json_object_get(definitions, word);
    if (item)
        return add_definition(w, item, word, at);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    json_object_foreach(definitions, key, item) g_ptr_array_add(known, (char *)key);
    g_autofree char *hint = kd_suggest(word, known);
    return kd_fail_at(w->error, at.place, "\"%s\" is not defined; %s", word,
                      g_str_has_suffix(hint, "?")
                          ? hint
                          : "add it to \"definitions\", or write an object with a \"type\"");
}

/* Any text may be a path, and is then relative to the file of the "use", not of the definition. */
static void note_home(const walk *w, json_t *value, const char *file)
{
    const char *key = NULL;
    json_t *member = NULL;
    if (json_is_string(value))
        g_hash_table_insert(w->sequence->homes, value, (char *)file);
    for (size_t i = 0; i < json_array_size(value); i++)
        note_home(w, json_array_get(value, i), file);
    json_object_foreach(value, key, member) note_home(w, member, file);
}

/* {"use": NAME, ...} is that element with some keys changed. */
static bool add_changed(const walk *w, json_t *use, site at, const char *definition)
{
    GArray *entries = w->sequence->entries;
    const guint index = entries->len;
    if (!add_defined(w, json_object_get(use, "use"),
                     (site){place_in(w, at.place, "use", 0), at.file, at.depth}))
        return false;
    const kd_entry base = *kd_sequence_at(w->sequence, index);
    if (entries->len > index + 1 || !json_is_object(base.object))
        return kd_fail_at(w->error, at.place,
                          "\"use\" changes one element; for a list, write its name alone");
    g_hash_table_add(w->sequence->bases, base.written);
    json_t *changed = json_copy(base.object);
    if (json_array_append_new(w->sequence->copies, changed) != 0 ||
        (json_object_del(changed, "name"), json_object_update(changed, use)) != 0)
        return kd_fail(w->error, KD_ERROR_RUN, "no memory for the lattice");
    (void)json_object_del(changed, "use");
    g_array_set_size(entries, index);
    note_home(w, use, at.file ? at.file : w->lattice->file);
    at.file = base.file;
    return add_element(w, changed, use, at, definition ? definition : text_of(use, "use"));
}

static bool add_item(const walk *w, json_t *item, site at, const char *definition)
{
    if (++at.depth > KD_MOST_NESTING)
        return kd_fail_at(w->error, at.place,
                          "it is nested more than %d deep; look for a definition that uses itself",
                          KD_MOST_NESTING);
    at = enter_file(w, item, at, definition);
    if (json_is_string(item))
        return add_defined(w, item, at);
    if (json_is_array(item))
        return add_list(w, item, at);
    if (json_object_get(item, "use"))
        return add_changed(w, item, at, definition);
    if (!json_object_get(item, "type") &&
        (json_object_get(item, "elements") || json_object_get(item, "repeat")))
        return add_group(w, item, at);
    return add_element(w, item, item, at, definition);
}

static void find_copies(const kd_sequence *sequence)
{
    GHashTable *firsts = sequence->firsts;
    for (guint i = 0; i < sequence->entries->len; i++) {
        kd_entry *entry = kd_sequence_at(sequence, i);
        kd_entry *first = g_hash_table_lookup(firsts, entry->written);
        if (first)
            first->later_copies++;
        else
            g_hash_table_insert(firsts, entry->written, entry);
        entry->first_copy = (int)((first ? first : entry) - kd_sequence_at(sequence, 0));
    }
}

/* Names that the user gave come first, and then those of definitions. */
static bool take_given_names(const walk *w, GHashTable *taken)
{
    for (guint naming = KD_BY_OWN_NAME; naming <= KD_BY_DEFINITION; naming++)
        for (guint i = 0; i < w->sequence->entries->len; i++) {
            kd_entry *entry = kd_sequence_at(w->sequence, i);
            const kd_entry *other = g_hash_table_lookup(taken, entry->stem);
            if (entry->naming != naming || entry->first_copy != (int)i ||
                (other && naming == KD_BY_DEFINITION))
                continue;
            if (other)
                return kd_fail_at(w->error, KD_AT_KEY(entry->place, "name"),
                                  "elements[%d] is also called \"%s\"; rename one",
                                  other->first_copy, entry->stem);
            entry->name = entry->stem;
            g_hash_table_insert(taken, (char *)entry->name, entry);
        }
    return true;
}

/* The rest go by their stem, then stem_2, and so on. */
static void number_the_rest(const walk *w, GHashTable *taken)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < w->sequence->entries->len; i++) {
        kd_entry *entry = kd_sequence_at(w->sequence, i);
        if (entry->name)
            continue;
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(counts, entry->stem));
        do
            entry->name = ++number == 1 ? entry->stem
                                        : keep(w, g_strdup_printf("%s_%u", entry->stem, number));
        while (g_hash_table_contains(taken, entry->name));
        g_hash_table_insert(counts, (char *)entry->stem, GUINT_TO_POINTER(number));
        g_hash_table_insert(taken, (char *)entry->name, entry);
    }
}

/* A copy stays one, with its name, whatever is changed in it. */
static bool change_copy(const walk *w, const char *name, json_t *own, const kd_place *place)
{
    kd_entry *entry = g_hash_table_lookup(w->sequence->names, name);
    if (!entry || !json_is_object(own) || json_object_get(own, "name"))
        return kd_fail_at(w->error, place, "%s",
                          entry ? "expected an object of the keys that differ, but for \"name\""
                                : "no element has that name; a copy goes by qf, qf_2 and so on");
    json_t *changed = json_copy(entry->object), *value = NULL;
    if (json_array_append_new(w->sequence->copies, changed) != 0 ||
        !kd_check_room(KD_INSTANCE_BYTES, w->lattice->file, NULL))
        return kd_fail(w->error, KD_ERROR_RUN, "no memory for the lattice");
    json_object_foreach(own, name, value)
        kd_json_set_path(changed, (char *[]){(char *)name, NULL}, value);
    g_hash_table_add(w->sequence->bases, entry->written);
    entry->object = changed;
    entry->place = place;
    return true;
}

static bool apply_changes(const walk *w, const kd_place *place)
{
    json_t *changes = json_object_get(w->lattice->root, "changes"), *own = NULL;
    const char *name = NULL;
    json_object_foreach(changes, name, own)
    {
        if (strcmp(name, "comment") != 0 && !change_copy(w, name, own, place_in(w, place, name, 0)))
            return false;
    }
    return !changes || json_is_object(changes) ||
           kd_fail_type(changes, "an object, by the elements' names", place, w->error);
}

kd_sequence *kd_sequence_new(const kd_lattice *lattice, kd_reader *reader, GError **error)
{
    g_autoptr(kd_sequence) sequence = g_new(kd_sequence, 1);
    *sequence = (kd_sequence){g_array_new(FALSE, FALSE, sizeof(kd_entry)),
                              g_ptr_array_new_with_free_func(g_free),
                              g_hash_table_new(NULL, NULL),
                              g_hash_table_new(g_str_hash, g_str_equal),
                              g_hash_table_new(NULL, NULL),
                              g_hash_table_new(NULL, NULL),
                              json_array()};
    g_autoptr(GHashTable) spelt = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    walk w = {sequence, lattice, reader, NULL, spelt, error};
    const kd_place *root = place_in(&w, NULL, lattice->file, 0);
    w.definitions = place_in(&w, root, "definitions", 0);
    const json_t *definitions = json_object_get(lattice->root, "definitions");
    if (definitions && !json_is_object(definitions)) {
        kd_fail_type(definitions, "an object of elements and lists, by name", w.definitions, error);
        return NULL;
    }
    if (!add_list(&w, json_object_get(lattice->root, "elements"),
                  (site){place_in(&w, root, "elements", 0), NULL, 0}))
        return NULL;
    find_copies(sequence);
    if (!take_given_names(&w, sequence->names))
        return NULL;
    number_the_rest(&w, sequence->names);
    return apply_changes(&w, place_in(&w, root, "changes", 0)) ? g_steal_pointer(&sequence) : NULL;
}

void kd_sequence_free(kd_sequence *sequence)
{
    if (!sequence)
        return;
    g_array_unref(sequence->entries);
    g_ptr_array_unref(sequence->memory);
    g_hash_table_unref(sequence->homes);
    g_hash_table_unref(sequence->names);
    g_hash_table_unref(sequence->firsts);
    g_hash_table_unref(sequence->bases);
    json_decref(sequence->copies);
    g_free(sequence);
}
