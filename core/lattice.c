/* The lattice as a JSON document: parsing it and writing it. */
#include "lattice.h"

#include "host.h"
#include "sequence.h"

#include <string.h>

/* Jansson's own limit of 2048 holds for one file, and through includes would use up the stack. */
enum { MOST_BRACKETS = 100 };

static bool is_deeper(json_t *value, int levels)
{
    const char *key = NULL;
    json_t *member = NULL;
    if (levels == 0)
        return json_is_array(value) || json_is_object(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (is_deeper(json_array_get(value, i), levels - 1))
            return true;
    json_object_foreach(value, key, member)
    {
        if (is_deeper(member, levels - 1))
            return true;
    }
    return false;
}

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

typedef struct {
    const char *text;
    size_t size, done;
    bool cramped;
} feed;

/* Jansson may misread a token that it has no memory for, so the text ends before that happens. */
static size_t give_text(void *buffer, size_t room, void *user)
{
    enum { STRIDE = 16 << 10, MOST_GROWTH = 100 }; /* bytes of a tree for one of text, as in {}, */
    feed *source = user;
    const size_t size = MIN(source->size - source->done, room), end = source->done + size;
    /* A single string may be as long as all the text so far, and is held three times. */
    if (end / STRIDE != source->done / STRIDE)
        source->cramped = !kd_has_room(MOST_GROWTH * STRIDE + 3.0 * (double)end);
    memcpy(buffer, source->text + source->done, size);
    source->done = end;
    return source->cramped ? 0 : size;
}

json_t *kd_parse_json(const char *text, size_t size, size_t flags, json_error_t *fault,
                      bool *cramped)
{
    feed source = {.text = text, .size = size};
    json_t *value = json_load_callback(give_text, &source, flags, fault);
    *cramped = source.cramped ||
               (!value && (!fault->text[0] || json_error_code(fault) == json_error_out_of_memory));
    if (*cramped)
        json_decref(value);
    return *cramped ? NULL : value;
}

json_t *kd_parse_document(const char *text, const char *file, GError **error)
{
    json_error_t fault = {0};
    text += g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0;
    bool cramped = false;
    g_autoptr(json_t) root = kd_parse_json(
        text, strlen(text), JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault, &cramped);
    if (cramped)
        kd_set_error(error, KD_ERROR_INPUT, "%s: it does not fit in memory", file);
    else if (root ? is_deeper(root, MOST_BRACKETS)
                  : json_error_code(&fault) == json_error_stack_overflow)
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s: its brackets are nested more than the limit of %d deep; look for some "
                     "that are not closed",
                     file, MOST_BRACKETS);
    else if (json_is_object(root))
        return g_steal_pointer(&root);
    else if (root)
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s: a lattice is an object with \"format\", \"ring\" and \"elements\"", file);
    else
        kd_set_error(error, KD_ERROR_INPUT, "%s:%d:%d: malformed JSON: %s%s", file, fault.line,
                     fault.column, fault.text, parse_hint(&fault));
    return NULL;
}

kd_lattice *kd_lattice_parse(const char *json, const char *file, kd_error **error)
{
    KD_ENTER(error, NULL, json);
    g_autoptr(kd_lattice) lattice = g_new0(kd_lattice, 1);
    lattice->file = g_strdup(file ? file : "lattice");
    lattice->included = g_ptr_array_new_with_free_func(g_free);
    lattice->root = kd_parse_document(json, lattice->file, kd_gerror(error));
    return lattice->root && kd_lattice_include(lattice, kd_gerror(error))
               ? g_steal_pointer(&lattice)
               : NULL;
}

kd_lattice *kd_lattice_load(const char *file, kd_error **error)
{
    KD_ENTER(error, NULL, file);
    size_t size = 0;
    static const kd_file_limit limit = {KD_LARGEST_LATTICE,
                                        "256 MiB for a lattice; move long lists to table files"};
    g_autofree char *text = kd_read_file(file, &limit, &size, kd_gerror(error));
    return text ? kd_lattice_parse(text, file, error) : NULL;
}

void kd_lattice_free(kd_lattice *lattice)
{
    if (!lattice)
        return;
    json_decref(lattice->root);
    json_decref(lattice->defaults);
    g_free(lattice->file);
    g_ptr_array_unref(lattice->included);
    g_free(lattice);
}

kd_lattice *kd_lattice_copy(const kd_lattice *lattice)
{
    json_t *root = json_deep_copy(lattice->root);
    if (!root || !kd_has_room(KD_FRESH_LOOK)) {
        json_decref(root);
        return NULL;
    }
    const kd_lattice copy = {root, g_strdup(lattice->file), g_ptr_array_ref(lattice->included),
                             json_incref(lattice->defaults)};
    return g_memdup2(&copy, sizeof copy);
}

char *kd_path_beside(const char *file, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(file);
    return g_path_is_absolute(path) || strcmp(folder, ".") == 0
               ? g_strdup(path)
               : g_build_filename(folder, path, NULL);
}

char *kd_lattice_to_json(const kd_lattice *lattice)
{
    KD_ENTER(NULL, NULL, lattice);
    /* The fewest digits that give every number back. */
    for (int digits = 15;; digits++) {
        /* GLib's allocator is the C library's, so kd_free takes this. */
        char *text = json_dumps(lattice->root, JSON_INDENT(2) | JSON_REAL_PRECISION(digits));
        g_autoptr(json_t) again = text ? kd_parse_document(text, "", NULL) : NULL;
        if (digits == 17 || json_equal(again, lattice->root))
            return text;
        g_free(text);
    }
}
