/* The lattice as a JSON document: parsing it and writing it. */
#include "lattice.h"

#include "host.h"
#include "sequence.h"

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

json_t *kd_parse_document(const char *text, const char *file, GError **error)
{
    json_error_t fault;
    text += g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0;
    g_autoptr(json_t) root = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (json_is_object(root))
        return g_steal_pointer(&root);
    if (root)
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s: a lattice is an object with \"format\", \"ring\" and \"elements\"", file);
    else
        kd_set_error(error, KD_ERROR_INPUT, "%s:%d:%d: malformed JSON: %s%s", file, fault.line,
                     fault.column, fault.text, parse_hint(&fault));
    return NULL;
}

kd_lattice *kd_lattice_parse(const char *json, const char *file, kd_error **error)
{
    g_autoptr(kd_lattice) lattice = g_new0(kd_lattice, 1);
    lattice->file = g_strdup(file ? file : "lattice");
    lattice->root = kd_parse_document(json, lattice->file, kd_gerror(error));
    return lattice->root && kd_lattice_include(lattice, kd_gerror(error))
               ? g_steal_pointer(&lattice)
               : NULL;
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

char *kd_path_beside(const char *file, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(file);
    return g_path_is_absolute(path) || strcmp(folder, ".") == 0
               ? g_strdup(path)
               : g_build_filename(folder, path, NULL);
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
