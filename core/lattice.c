/* The lattice as a JSON document: parsing it and editing it. */
#include "lattice.h"

#include "host.h"

#include <string.h>

static const char *parse_hint(const json_error_t *fault)
{
    g_autofree char *text = g_ascii_strdown(fault->text, -1);
    if (strstr(text, "'nan") || strstr(text, "'inf") || strstr(text, "real number overflow"))
        return "; numbers must be finite";
    if (strstr(text, "too big"))
        return "; write it with an exponent, like 1e20";
    if (strstr(text, "near '/") || strstr(text, "near '#"))
        return "; JSON has no comments, but any object may have a \"comment\" key";
    if (strstr(text, "expected near '}'") || strstr(text, "token near ']'"))
        return "; look for a comma with nothing after it";
    if (strstr(text, "expected near '\"") || strstr(text, "expected near '{"))
        return "; look for a missing comma";
    return "";
}

kd_lattice *kd_lattice_parse(const char *json, const char *file, kd_error **error)
{
    json_error_t fault;
    file = file ? file : "lattice";
    json += g_str_has_prefix(json, "\xEF\xBB\xBF") ? 3 : 0;
    g_autoptr(json_t) root = json_loads(json, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!root) {
        kd_set_error(kd_gerror(error), KD_ERROR_INPUT, "%s:%d:%d: malformed JSON: %s%s", file,
                     fault.line, fault.column, fault.text, parse_hint(&fault));
        return NULL;
    }
    if (!json_is_object(root)) {
        kd_set_error(kd_gerror(error), KD_ERROR_INPUT,
                     "%s: a lattice is an object with \"format\", \"ring\" and \"elements\"", file);
        return NULL;
    }
    kd_lattice *lattice = g_new0(kd_lattice, 1);
    lattice->root = g_steal_pointer(&root);
    lattice->file = g_strdup(file);
    return lattice;
}

kd_lattice *kd_lattice_load(const char *file, kd_error **error)
{
    size_t size = 0;
    g_autofree char *text = kd_read_file(file, &size, kd_gerror(error));
    return text ? kd_lattice_parse(text, file, error) : NULL;
}

void kd_lattice_free(kd_lattice *lattice)
{
    if (!lattice)
        return;
    json_decref(lattice->root);
    g_free(lattice->file);
    g_free(lattice);
}

kd_lattice *kd_lattice_copy(const kd_lattice *lattice)
{
    json_t *root = json_deep_copy(lattice->root);
    return root ? g_memdup2(&(kd_lattice){root, g_strdup(lattice->file)}, sizeof *lattice) : NULL;
}

static const char *text_of(const json_t *element, const char *key)
{
    return json_string_value(json_object_get(element, key));
}

static json_t *find_named(const json_t *elements, const char *name)
{
    for (size_t i = 0; i < json_array_size(elements); i++)
        if (g_strcmp0(text_of(json_array_get(elements, i), "name"), name) == 0)
            return json_array_get(elements, i);
    return NULL;
}

char *kd_next_name(const char *type, guint *number, GHashTable *taken)
{
    for (;;) {
        g_autofree char *name =
            ++*number == 1 ? g_strdup(type) : g_strdup_printf("%s_%u", type, *number);
        if (!g_hash_table_contains(taken, name))
            return g_steal_pointer(&name);
    }
}

/* The element that goes by `name` for want of its own: type_2, ... */
static json_t *find_numbered(const json_t *elements, const char *name)
{
    const char *bar = strrchr(name, '_');
    guint64 wanted = 0;
    guint number = 0;
    if (!bar || !g_ascii_string_to_unsigned(bar + 1, 10, 2, G_MAXINT, &wanted, NULL))
        return NULL;
    g_autofree char *type = g_strndup(name, (size_t)(bar - name));
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(elements); i++)
        if (text_of(json_array_get(elements, i), "name"))
            g_hash_table_add(taken, (char *)text_of(json_array_get(elements, i), "name"));
    for (size_t i = 0; i < json_array_size(elements); i++) {
        json_t *element = json_array_get(elements, i);
        if (!text_of(element, "name") && g_strcmp0(text_of(element, "type"), type) == 0)
            g_free(kd_next_name(type, &number, taken));
        if (number == wanted)
            return element;
    }
    return NULL;
}

static json_t *find_element(const kd_lattice *lattice, const char *name, const char *key,
                            GError **error)
{
    const json_t *elements = json_object_get(lattice->root, "elements");
    json_t *element = find_named(elements, name), *of_type = NULL;
    if (element || (element = find_numbered(elements, name)))
        return element;
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    size_t index = 0, sharing_type = 0;
    g_ptr_array_add(known, "ring");
    g_ptr_array_add(known, "beam");
    json_array_foreach(elements, index, element)
    {
        const char *own = text_of(element, "name"), *type = text_of(element, "type");
        if (g_strcmp0(type, name) == 0) {
            of_type = element;
            sharing_type++;
        }
        if (own || type)
            g_ptr_array_add(known, (char *)(own ? own : type));
    }
    if (sharing_type == 1)
        return of_type;
    g_autofree char *hint = sharing_type
                                ? g_strdup("give the element a \"name\", or write elements[INDEX]")
                                : kd_suggest(name, known);
    kd_set_error(error, KD_ERROR_INPUT, "%s: cannot set %s: %s \"%s\"; %s", lattice->file, key,
                 sharing_type ? "several elements are of type" : "no element is called", name,
                 hint);
    return NULL;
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

/* Objects on the way are made if they are missing; a wrong key is found out by the tracker. */
static bool set_path(json_t *node, char **steps, json_t *value)
{
    size_t index = 0;
    if (json_is_array(node) && parse_index(node, steps[0], &index))
        return steps[1] ? set_path(json_array_get(node, index), steps + 1, value)
                        : json_array_set(node, index, value) == 0;
    if (!json_is_object(node))
        return false;
    if (!steps[1] && json_is_null(value)) {
        (void)json_object_del(node, steps[0]);
        return true;
    }
    if (!steps[1])
        return json_object_set(node, steps[0], value) == 0;
    if (!json_object_get(node, steps[0]) && json_object_set_new(node, steps[0], json_object()) != 0)
        return false;
    return set_path(json_object_get(node, steps[0]), steps + 1, value);
}

static char **split_key(const char *key)
{
    g_autoptr(GString) dotted = g_string_new(key);
    g_string_replace(dotted, "[", ".", 0);
    g_string_replace(dotted, "]", "", 0);
    return g_strsplit(dotted->str, ".", -1);
}

/* The root, or the element that the first step names, which is then passed over. */
static json_t *enter(const kd_lattice *lattice, const char *key, char ***steps, GError **error)
{
    const char *const sections[] = {"ring", "beam", "elements", NULL};
    if ((*steps)[0] && (*steps)[1] && !g_strv_contains(sections, **steps))
        return find_element(lattice, *(*steps)++, key, error);
    return lattice->root;
}

json_t *kd_lattice_find_owner(const kd_lattice *lattice, const char *key, char **member)
{
    g_auto(GStrv) steps = split_key(key);
    char **rest = steps;
    json_t *node = enter(lattice, key, &rest, NULL);
    for (size_t index = 0; node && rest[0] && rest[1]; rest++)
        node = parse_index(node, *rest, &index) ? json_array_get(node, index)
                                                : json_object_get(node, *rest);
    *member = g_strdup(*rest);
    return *member && json_is_object(node) ? node : NULL;
}

bool kd_lattice_set(kd_lattice *lattice, const char *key, const char *value, kd_error **error)
{
    g_auto(GStrv) steps = split_key(key);
    g_autoptr(json_t) parsed = json_loads(value, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (!parsed)
        parsed = json_string(value);
    char **rest = steps;
    json_t *node = enter(lattice, key, &rest, kd_gerror(error));
    if (!node)
        return false;
    return (parsed && *rest && set_path(node, rest, parsed)) ||
           kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                   "%s: cannot set \"%s\": the lattice has no such place", lattice->file, key);
}

bool kd_lattice_set_beam_file(kd_lattice *lattice, const char *file, kd_error **error)
{
    g_autofree char *absolute = g_canonicalize_filename(file, NULL);
    g_autoptr(json_t) path = json_string(absolute);
    char *steps[] = {"beam", "file", NULL};
    json_t *beam = json_object_get(lattice->root, "beam");
    /* They describe the file that is replaced. */
    if (json_object_get(beam, "file")) {
        (void)json_object_del(beam, "columns");
        (void)json_object_del(beam, "scale");
    }
    if (!path || !set_path(lattice->root, steps, path))
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "%s: cannot take the beam from %s: \"beam\" must be an object, and the "
                       "file's name UTF-8",
                       lattice->file, file);
    return kd_lattice_set(lattice, "beam.particles", "null", error) &&
           kd_lattice_set(lattice, "beam.distribution", "null", error) &&
           kd_lattice_set(lattice, "beam.offset_dt", "null", error) &&
           kd_lattice_set(lattice, "beam.offset_dE", "null", error) &&
           kd_lattice_set(lattice, "beam.bunches", "null", error);
}

char *kd_lattice_to_json(const kd_lattice *lattice)
{
    /* The fewest digits that give every number back. */
    for (int digits = 15;; digits++) {
        char *dumped = json_dumps(lattice->root, JSON_INDENT(2) | JSON_REAL_PRECISION(digits));
        char *text = g_strdup(dumped);
        free(dumped);
        g_autoptr(json_t) again = text ? json_loads(text, 0, NULL) : NULL;
        if (digits == 17 || json_equal(again, lattice->root))
            return text;
        g_free(text);
    }
}
