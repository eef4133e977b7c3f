/* Puts included files into the document, so that it stands alone in a run file and --set reaches
 * all of it. Their definitions and variables join the lattice's own. */
#include "document.h"

#include "core/lattice/sequence.h"
#include "formats/table/text_file.h"

#include "core/lattice/parameters.h"
#include "core/support/host.h"

#include <string.h>

enum { MOST_INCLUDES = 1000 };

typedef struct {
    kd_lattice *lattice;
    int count;
    kd_file_limit rest; /* of what may be included */
    GError **error;
} inclusion;

/* `file` is the one in hand, relative to the lattice's folder, or NULL for the lattice itself. */
typedef struct {
    const char *file;
    int depth;
} level;

static bool resolve_document(inclusion *all, json_t *root, level at, const kd_place *place);

static bool no_memory(const inclusion *all)
{
    return kd_fail(all->error, KD_ERROR_RUN, "no memory for the lattice");
}

static bool adopt_definitions(inclusion *all, const json_t *root, const char *file,
                              const kd_place *place)
{
    json_t *own = json_object_get(root, "definitions"), *item = NULL;
    if (own && !json_is_object(own))
        return kd_fail_type(own, "an object of elements and lists, by name",
                            KD_AT_KEY(place, "definitions"), all->error);
    if (own && !json_object_get(all->lattice->root, "definitions") &&
        json_object_set_new(all->lattice->root, "definitions", json_object()) != 0)
        return no_memory(all);
    json_t *definitions = json_object_get(all->lattice->root, "definitions");
    const char *name = NULL;
    json_object_foreach(own, name, item)
    {
        if (strcmp(name, "comment") == 0)
            continue;
        g_autoptr(json_t) marked = json_is_object(item) && !json_object_get(item, KD_FILE_KEY)
                                       ? json_copy(item)
                                       : json_pack("{s[O]}", "elements", item);
        if (json_object_set_new(marked, KD_FILE_KEY, json_string(file)) != 0)
            return no_memory(all);
        const json_t *other = json_object_get(definitions, name);
        if (other && !json_equal(other, marked))
            return kd_fail_at(all->error, KD_AT_KEY(KD_AT_KEY(place, "definitions"), name),
                              "another file defines this name too; rename one");
        if (!other && json_object_set(definitions, name, marked) != 0)
            return no_memory(all);
    }
    return true;
}

/* A program's file stays the same, as seen from the lattice. */
static bool adopt_variables(inclusion *all, const json_t *root, const char *file,
                            const kd_place *place)
{
    json_t *own = json_object_get(root, "variables"), *value = NULL;
    const kd_place *at = KD_AT_KEY(place, "variables");
    if (!own)
        return true;
    if (!json_object_get(all->lattice->root, "variables") &&
        json_object_set_new(all->lattice->root, "variables", json_object()) != 0)
        return no_memory(all);
    json_t *variables = json_object_get(all->lattice->root, "variables");
    if (!json_is_object(own) || !json_is_object(variables))
        return kd_fail_type(
            json_is_object(own) ? variables : own, "an object of numbers, formulas and programs",
            json_is_object(own) ? KD_AT_KEY(KD_AT_KEY(NULL, all->lattice->file), "variables") : at,
            all->error);
    const char *name = NULL;
    json_object_foreach(own, name, value)
    {
        if (strcmp(name, "comment") == 0)
            continue;
        const char *table = json_string_value(json_object_get(value, "file"));
        g_autofree char *path = table ? kd_path_beside(file, table) : NULL;
        if (path && json_object_set_new(value, "file", json_string(path)) != 0)
            return no_memory(all);
        const json_t *other = json_object_get(variables, name);
        if (other && !json_equal(other, value) &&
            !(json_is_number(other) && json_is_number(value) &&
              json_number_value(other) == json_number_value(value)))
            return kd_fail_at(
                all->error, KD_AT_KEY(at, name),
                "another file gives this variable another value; rename or remove one");
        if (!other && json_object_set(variables, name, value) != 0)
            return no_memory(all);
    }
    return true;
}

/* If `group` is not NULL, it gets the file's elements. */
static bool include(inclusion *all, const json_t *name, json_t *group, level at,
                    const kd_place *place)
{
    if (!json_is_string(name))
        return kd_fail_type(name, "the name of a file", place, all->error);
    if (++all->count > MOST_INCLUDES || at.depth >= KD_MOST_NESTING)
        return kd_fail_at(all->error, place,
                          "the limit is %d includes, %d deep; look for a file that includes itself",
                          MOST_INCLUDES, KD_MOST_NESTING);
    g_autofree char *file = kd_path_beside(at.file ? at.file : ".", json_string_value(name));
    g_autofree char *path = kd_path_beside(all->lattice->file, file);
    g_autoptr(GError) cause = NULL;
    size_t size = 0;
    g_autofree char *text = kd_read_file(path, &all->rest, &size, &cause);
    g_autoptr(json_t) root = text ? kd_parse_document(text, path, &cause) : NULL;
    if (!root)
        return kd_fail_at(all->error, place, "%s", cause->message);
    g_ptr_array_add(all->lattice->included, g_strdup(path));
    all->rest.bytes -= MIN(size, all->rest.bytes);
    const kd_place *top = KD_AT_KEY(NULL, path);
    if (!kd_read_object(NULL, root, NULL, KD_WORDS(KD_SECTIONS, "include", "turns"), NULL, top,
                        all->error) ||
        !resolve_document(all, root, (level){file, at.depth + 1}, top) ||
        !adopt_definitions(all, root, file, top) || !adopt_variables(all, root, file, top))
        return false;
    if (!group)
        return true;
    if (json_object_get(root, "changes"))
        return kd_fail_at(all->error, KD_AT_KEY(top, "changes"),
                          "the names of copies are those of the whole lattice; move it there");
    if (json_object_get(root, "spread"))
        return kd_fail_at(all->error, KD_AT_KEY(top, "spread"),
                          "it goes round the whole lattice; move it there");
    json_t *elements = json_object_get(root, "elements");
    if (!elements)
        return kd_fail_at(
            all->error, place,
            "%s has no \"elements\"; for its definitions alone, move \"include\" to the top", path);
    return json_object_set_new(group, "elements",
                               json_pack("[{sssO}]", KD_FILE_KEY, file, "elements", elements)) ==
               0 ||
           no_memory(all);
}

/* kd_parse_document limits the depth of a document. */
static bool resolve_item(inclusion *all, json_t *item, level at, const kd_place *place)
{
    for (size_t i = 0; i < json_array_size(item); i++)
        if (!resolve_item(all, json_array_get(item, i), at, KD_AT_INDEX(place, i)))
            return false;
    if (!json_is_object(item) || json_object_get(item, "type"))
        return true;
    const json_t *name = json_object_get(item, "include");
    if (!name)
        return resolve_item(all, json_object_get(item, "elements"), at,
                            KD_AT_KEY(place, "elements"));
    if (json_object_get(item, "elements"))
        return kd_fail_at(all->error, place, "give \"include\" or \"elements\", not both");
    return include(all, name, item, at, KD_AT_KEY(place, "include")) &&
           json_object_del(item, "include") == 0;
}

static bool resolve_document(inclusion *all, json_t *root, level at, const kd_place *place)
{
    /* A copy, since the lattice's own definitions grow meanwhile. */
    g_autoptr(json_t) definitions = json_copy(json_object_get(root, "definitions"));
    const char *name = NULL;
    json_t *item = NULL, *files = json_object_get(root, "include");
    json_object_foreach(definitions, name, item)
    {
        if (!resolve_item(all, item, at, KD_AT_KEY(KD_AT_KEY(place, "definitions"), name)))
            return false;
    }
    for (size_t i = 0; files && i < (json_is_array(files) ? json_array_size(files) : 1); i++)
        if (!include(all, json_is_array(files) ? json_array_get(files, i) : files, NULL, at,
                     KD_AT_KEY(place, "include")))
            return false;
    (void)json_object_del(root, "include");
    return resolve_item(all, json_object_get(root, "elements"), at, KD_AT_KEY(place, "elements"));
}

bool kd_lattice_include(kd_lattice *lattice, GError **error)
{
    inclusion all = {
        lattice,
        0,
        {KD_LARGEST_LATTICE, "256 MiB for all includes together; include it once, as a definition"},
        error};
    return resolve_document(&all, lattice->root, (level){0}, KD_AT_KEY(NULL, lattice->file));
}
