/* Finds and changes a key such as "cavity.voltage" in a lattice. */
#include "sequence.h"

#include "formats/formula/editing.h"

#include <math.h>
#include <string.h>

static const char *text_of(const json_t *element, const char *key)
{
    return json_string_value(json_object_get(element, key));
}

/* Without spelling the lattice out, so that it is quick. */
static json_t *find_written(const kd_lattice *lattice, const kd_sequence *sequence,
                            const char *name)
{
    const json_t *elements = json_object_get(lattice->root, "elements");
    const kd_entry *entry = sequence ? g_hash_table_lookup(sequence->names, name) : NULL;
    if (entry && entry->naming == KD_BY_OWN_NAME && entry->name == entry->stem &&
        !json_object_get(json_object_get(lattice->root, "definitions"), name))
        return entry->written;
    for (size_t i = 0;
         (!sequence || (entry && entry->naming == KD_BY_OWN_NAME)) && i < json_array_size(elements);
         i++)
        if (g_strcmp0(text_of(json_array_get(elements, i), "name"), name) == 0)
            return json_array_get(elements, i);
    json_t *defined = json_object_get(json_object_get(lattice->root, "definitions"), name);
    return json_object_get(defined, "type") || json_object_get(defined, "use") ? defined : NULL;
}

/* A name may hold dots itself, so this tries each start of the key, from the longest. */
static const kd_entry *find_entry(const kd_sequence *sequence, const char *key, size_t *length)
{
    for (*length = strlen(key); *length > 0 && !strpbrk(key + *length, "*?"); --*length) {
        g_autofree char *name = key[*length] == '.' ? g_strndup(key, *length) : NULL;
        const kd_entry *entry = name ? g_hash_table_lookup(sequence->names, name) : NULL;
        if (entry && (entry->naming != KD_BY_TYPE || entry->name != entry->stem))
            return entry;
    }
    return NULL;
}

static json_t *find_by_type(const kd_sequence *sequence, const char *type, char **reason)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    json_t *found = NULL;
    bool several = false;
    g_ptr_array_add(known, "ring");
    g_ptr_array_add(known, "beam");
    for (guint i = 0; i < sequence->entries->len; i++) {
        const kd_entry *entry = kd_sequence_at(sequence, i);
        const char *own = text_of(entry->object, "type");
        if (own && g_ascii_strcasecmp(own, type) == 0) {
            several |= found && found != entry->written;
            found = entry->written;
        }
        if (entry->first_copy == (int)i)
            g_ptr_array_add(known, (char *)entry->stem);
    }
    if (found && !several)
        return found;
    g_autofree char *hint = several
                                ? g_strdup("give the element a \"name\", or write elements[INDEX]")
                                : kd_suggest(type, known);
    *reason = g_strdup_printf("%s \"%s\"; %s",
                              several ? "several elements are of type" : "no element is called",
                              type, hint);
    return NULL;
}

static kd_sequence *spell_out(const kd_lattice *lattice, GError **error)
{
    kd_reader reader;
    kd_reader_init(&reader, lattice, NULL, KD_PRECISION_DOUBLE);
    kd_sequence *sequence = kd_sequence_new(lattice, &reader, error);
    kd_reader_clear(&reader);
    return sequence;
}

/* The element that the key starts with; `*rest` becomes what follows its name. */
static json_t *find_element(const kd_lattice *lattice, const kd_sequence *sequence, const char *key,
                            const char **rest, GError **error)
{
    for (const char *dot = key + strlen(key); dot > key && !strpbrk(dot, "*?"); dot--) {
        g_autofree char *name = *dot == '.' ? g_strndup(key, (size_t)(dot - key)) : NULL;
        json_t *element = name ? find_written(lattice, sequence, name) : NULL;
        *rest = dot + 1;
        if (element)
            return element;
    }
    g_autoptr(kd_sequence) spelt = sequence ? NULL : spell_out(lattice, error);
    sequence = sequence ? sequence : spelt;
    size_t length = 0;
    const kd_entry *entry = sequence ? find_entry(sequence, key, &length) : NULL;
    g_autofree char *reason = NULL, *type = g_strndup(key, strcspn(key, "."));
    *rest = key + (entry ? length : strlen(type)) + 1;
    json_t *element = entry ? entry->written : NULL;
    if (entry && entry->name != entry->stem &&
        kd_sequence_at(sequence, (guint)entry->first_copy)->later_copies > 0)
        reason = g_strdup("it is one of several copies"); /* which kd_set_family is for */
    else if (sequence && !entry && strpbrk(key, "*?"))
        reason = g_strdup("no element's name matches; write PATTERN.KEY, in which * stands for any "
                          "characters and ? for one");
    else if (sequence && !entry)
        element = find_by_type(sequence, type, &reason);
    if (reason)
        kd_set_error(error, KD_ERROR_INPUT, "%s: cannot set %s: %s", lattice->file, key, reason);
    return reason ? NULL : element;
}

static bool parse_index(const json_t *list, const char *step, size_t *index)
{
    guint64 number = 0;
    if (json_array_size(list) == 0 ||
        !g_ascii_string_to_unsigned(step, 10, 0, json_array_size(list) - 1, &number, NULL))
        return false;
    *index = number;
    return true;
}

json_t *kd_json_step(const json_t *node, const char *step)
{
    size_t index = 0;
    return parse_index(node, step, &index) ? json_array_get(node, index)
                                           : json_object_get(node, step);
}

bool kd_json_set_path(json_t *node, char **steps, json_t *value)
{
    size_t index = 0;
    if (json_is_array(node) && parse_index(node, steps[0], &index))
        return steps[1] ? kd_json_set_path(json_array_get(node, index), steps + 1, value)
                        : json_array_set(node, index, value) == 0;
    if (!json_is_object(node))
        return false;
    if (!steps[1] && json_is_null(value))
        return json_object_del(node, steps[0]) == 0;
    if (!steps[1])
        return json_object_set(node, steps[0], value) == 0;
    if (!json_object_get(node, steps[0]) && json_object_set_new(node, steps[0], json_object()) != 0)
        return false;
    return kd_json_set_path(json_object_get(node, steps[0]), steps + 1, value);
}

char **kd_split_key(const char *key)
{
    g_autoptr(GString) dotted = g_string_new(key);
    g_string_replace(dotted, "[", ".", 0);
    g_string_replace(dotted, "]", "", 0);
    return g_strsplit(dotted->str, ".", -1);
}

/* The longest start of `rest` that is a variable's name, and the steps into its program. */
static json_t *enter_variable(const kd_lattice *lattice, const char *rest, char ***steps,
                              GError **error)
{
    json_t *variables = json_object_get(lattice->root, "variables"), *value = NULL;
    for (size_t length = strlen(rest); length > 0; length--) {
        g_autofree char *name =
            !rest[length] || rest[length] == '.' ? g_strndup(rest, length) : NULL;
        value = name ? json_object_get(variables, name) : NULL;
        if (!value || (rest[length] && !json_is_object(value)))
            continue;
        *steps = kd_split_key(rest[length] ? rest + length : "name");
        g_free(**steps);
        **steps = g_steal_pointer(&name);
        return variables;
    }
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    const char *name = NULL;
    json_object_foreach(variables, name, value) g_ptr_array_add(known, (char *)name);
    g_autofree char *hint = kd_suggest(rest, known);
    kd_set_error(error, KD_ERROR_INPUT,
                 "%s: cannot set variables.%s: no variable has that name; %s", lattice->file, rest,
                 known->len ? hint : "add it to the lattice's \"variables\", or set it with :=");
    return NULL;
}

json_t *kd_lattice_enter(const kd_lattice *lattice, const kd_sequence *sequence, const char *key,
                         char ***steps, GError **error)
{
    const char *const sections[] = {"ring", "beam", "definitions", "elements", NULL};
    g_autofree char *first = g_strndup(key, strcspn(key, ".["));
    const char *rest = key;
    if (g_str_has_prefix(key, "variables.") && (json_object_get(lattice->root, "variables") ||
                                                !find_written(lattice, sequence, "variables")))
        return enter_variable(lattice, strchr(key, '.') + 1, steps, error);
    const bool spreads = strcmp(first, "spread") == 0 && json_object_get(lattice->root, first);
    const bool transfers =
        strcmp(first, "transfer") == 0 &&
        (json_object_get(lattice->root, first) || !find_written(lattice, sequence, first));
    json_t *node = strchr(key, '.') && !g_strv_contains(sections, first) && !spreads && !transfers
                       ? find_element(lattice, sequence, key, &rest, error)
                       : lattice->root;
    *steps = kd_split_key(node ? rest : key);
    return node;
}

/* The tracker would never hear of a misspelt key that is removed. */
static bool check_removal(const kd_lattice *lattice, const char *key, json_t *owner, char **steps,
                          GError **error)
{
    for (; steps[0] && steps[1]; steps++)
        owner = kd_json_step(owner, *steps);
    const char *member = *steps;
    json_t *value = NULL;
    if (member && json_object_get(owner, member))
        return true;
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    const char *name = NULL;
    json_object_foreach(owner, name, value) g_ptr_array_add(given, (char *)name);
    g_autofree char *hint = kd_suggest(member ? member : key, given);
    return kd_fail(error, KD_ERROR_INPUT, "%s: cannot remove %s, which is not given; %s",
                   lattice->file, key, g_str_has_suffix(hint, "?") ? hint : "leave that out");
}

bool kd_apply_edit(json_t *node, char **steps, const kd_edit *asked)
{
    const json_t *old = node;
    for (char **step = steps; *step; step++)
        old = kd_json_step(old, *step);
    g_autoptr(json_t) value = asked->operation ? kd_combine(old, asked->operation, asked->value)
                                               : json_deep_copy(asked->value);
    return value && *steps && kd_json_set_path(node, steps, value);
}

/* An element's key is set in its changed copies too. */
static bool set_written(const kd_lattice *lattice, const kd_sequence *sequence, json_t *node,
                        char **steps, const kd_edit *asked)
{
    for (; sequence && *steps && steps[1] && kd_json_step(node, *steps) &&
           !g_hash_table_contains(sequence->firsts, node);
         steps++)
        node = kd_json_step(node, *steps);
    const kd_entry *first = sequence && *steps ? g_hash_table_lookup(sequence->firsts, node) : NULL;
    if (!first)
        return kd_apply_edit(node, steps, asked);
    /* The entries' names may point into it. */
    g_autoptr(json_t) old = json_incref(json_object_get(node, *steps));
    bool done = kd_set_member(node, old ? node : first->unchanged, steps, asked);
    for (guint i = 0; i < sequence->entries->len; i++) {
        const kd_entry *entry = kd_sequence_at(sequence, i);
        json_t *own = entry->written == node ? kd_changes_of(lattice, entry) : NULL;
        done = done &&
               (!json_object_get(own, *steps) || kd_set_member(own, entry->object, steps, asked));
    }
    return done;
}

/* `given` may end in '+' or '*', or for a variable that is new in ':'. */
static bool set(kd_lattice *lattice, const char *given, json_t *value, GError **error)
{
    const size_t length = strlen(given);
    const char *last = length > 0 ? strchr("+*:", given[length - 1]) : NULL;
    const kd_edit asked = {value, (char)(last && *last != ':' ? *last : 0)};
    g_autofree char *key = g_strndup(given, length - (last != NULL));
    const char *rest = g_str_has_prefix(key, "variables.") ? strchr(key, '.') + 1 : NULL;
    if (rest && !json_object_get(json_object_get(lattice->root, "variables"), rest) &&
        !asked.operation && (last || kd_is_seed(lattice->root, rest)))
        kd_json_set_path(lattice->root, (char *[]){"variables", (char *)rest, NULL}, value);
    /* Most keys need no list of the elements, which takes time to make. */
    const bool needs_list =
        !rest && (g_regex_match_simple("[*?+[]|_[0-9]+[.]", given, G_REGEX_RAW, 0) ||
                  json_object_get(lattice->root, "changes"));
    g_autoptr(kd_sequence) sequence = needs_list ? spell_out(lattice, NULL) : NULL;
    g_autoptr(GPtrArray) family = sequence ? kd_find_family(sequence, key, &rest) : NULL;
    g_auto(GStrv) steps = family ? kd_split_key(rest) : NULL;
    json_t *node = family ? ((kd_entry *)family->pdata[0])->object
                          : kd_lattice_enter(lattice, NULL, key, &steps, error);
    const bool is_stray =
        !node || (node == lattice->root && !strpbrk(key, ".[") &&
                  !g_strv_contains(KD_WORDS(KD_SECTIONS, "turns", "comment"), key));
    if (is_stray && json_object_get(json_object_get(lattice->root, "variables"), key)) {
        g_clear_error(error);
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: cannot set %s: it is a variable; write variables.%s", lattice->file,
                       key, key);
    }
    if (!node || (json_is_null(value) && !check_removal(lattice, key, node, steps, error)))
        return false;
    return (value && (family ? kd_set_family(lattice, sequence, family, steps, &asked)
                             : set_written(lattice, sequence, node, steps, &asked))) ||
           kd_fail(error, KD_ERROR_INPUT, "%s: cannot set \"%s\": the lattice has no such place%s",
                   lattice->file, key,
                   asked.operation ? ", or += and *= have no numbers or formulas to work on" : "");
}

bool kd_lattice_set(kd_lattice *lattice, const char *key, const char *value, kd_error **error)
{
    KD_ENTER(error, false, lattice, key, value);
    bool cramped = false;
    g_autoptr(json_t) parsed =
        kd_parse_json(value, strlen(value), JSON_DECODE_ANY | JSON_REJECT_DUPLICATES,
                      &(json_error_t){0}, &cramped);
    if (!kd_check_room(cramped ? INFINITY : (double)strlen(value), key, kd_gerror(error)))
        return false;
    if (!parsed)
        parsed = json_string(value);
    return set(lattice, key, parsed, kd_gerror(error));
}

bool kd_lattice_set_beam_file(kd_lattice *lattice, const char *file, kd_error **error)
{
    KD_ENTER(error, false, lattice, file);
    g_autofree char *absolute = g_canonicalize_filename(file, NULL);
    g_autoptr(json_t) path = json_string(absolute);
    char *steps[] = {"beam", "file", NULL};
    json_t *beam = json_object_get(lattice->root, "beam");
    /* They describe the file that is replaced. */
    if (json_object_get(beam, "file")) {
        (void)json_object_del(beam, "columns");
        (void)json_object_del(beam, "scale");
    }
    if (!path || !kd_json_set_path(lattice->root, steps, path))
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "%s: cannot take the beam from %s: \"beam\" must be an object, and the "
                       "file's name UTF-8",
                       lattice->file, file);
    const char *const replaced[] = {"particles", "distribution", "offset_dt", "offset_dE",
                                    "bunches"};
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        (void)json_object_del(beam, replaced[i]);
    return true;
}
