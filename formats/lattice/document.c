/* A lattice as JSON text. */
#include "document.h"

#include "core/support/host.h"
#include "formats/table/text_file.h"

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
