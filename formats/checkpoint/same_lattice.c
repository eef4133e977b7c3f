#include "same_lattice.h"

#include "formats/beam/loading.h"

#include <string.h>

enum { LONGEST_SHOWN = 60 };

static const char *precision_of(const kd_tracker *tracker)
{
    return tracker->model->reader.precision == KD_PRECISION_SINGLE ? "single" : "double";
}

static const kd_text_table *table_at(const kd_tracker *tracker, guint index)
{
    return tracker->model->reader.tables->pdata[index];
}

json_t *kd_describe_origin(const kd_tracker *tracker)
{
    const kd_model *model = tracker->model;
    g_autoptr(json_t) plugins = json_object(), tables = json_array();
    int failed = 0;
    for (guint i = 0; i < model->plugins->len; i++) {
        const kd_plugin *plugin = model->plugins->pdata[i];
        failed |= json_object_set_new(plugins, plugin->type, json_string(plugin->version));
    }
    for (guint i = 0; i < model->reader.tables->len; i++)
        failed |= json_array_append_new(tables, json_integer(table_at(tracker, i)->checksum));
    return failed ? NULL
                  : json_pack("{ss ss sO sO sO sI sO*}", "kickdrift_version", PACKAGE_VERSION,
                              "precision", precision_of(tracker), "lattice", tracker->lattice->root,
                              "plugins", plugins, "tables", tables, "beam_file",
                              (json_int_t)tracker->beam_checksum, "defaults",
                              tracker->lattice->defaults);
}

static char *show(const json_t *value)
{
    if (json_is_array(value))
        return g_strdup_printf("a list of %zu", json_array_size(value));
    char *text = NULL;
    /* The fewest digits that tell it from its neighbours. */
    for (int digits = 15; value && digits <= 17; digits++) {
        free(text);
        text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(digits));
        if (!text || !json_is_real(value) || g_ascii_strtod(text, NULL) == json_real_value(value))
            break;
    }
    char *shown = text ? g_strdup_printf("%.*s%s", LONGEST_SHOWN, text,
                                         strlen(text) > LONGEST_SHOWN ? "..." : "")
                       : g_strdup("not given");
    free(text);
    return shown;
}

/* A run may be moved and made longer. Its tables and beam are compared by their contents, and
 * the memory with which its beam started has given way to the checkpoint's own. */
static bool may_differ(const char *key, const json_t *now, const json_t *saved,
                       const kd_place *parent)
{
    if (parent->parent && !parent->parent->parent && g_strcmp0(parent->key, "variables") == 0)
        return strcmp(key, "comment") == 0; /* any other key is a variable's name */
    return g_strv_contains(KD_WORDS("comment", "$schema", KD_FILE_KEY), key) ||
           (!parent->parent && strcmp(key, "turns") == 0) ||
           (g_strcmp0(parent->key, "distribution") == 0 && strcmp(key, "memory") == 0) ||
           (strcmp(key, "file") == 0 && json_is_string(now) && json_is_string(saved));
}

/* A key may spell out one of the `defaults` with which the saved run started. */
static bool compare(json_t *now, json_t *saved, const json_t *defaults, const kd_place *place,
                    const char *file, GError **error)
{
    if (json_is_object(now) && json_is_object(saved)) {
        const char *type = json_string_value(json_object_get(saved, "type"));
        const json_t *own = type ? json_object_get(defaults, type) : NULL;
        for (int side = 0; side < 2; side++) {
            json_t *object = side ? saved : now;
            for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
                const char *key = json_object_iter_key(at);
                json_t *one = json_object_get(now, key), *other = json_object_get(saved, key);
                other = other ? other : json_object_get(own, key);
                if (!(side && one) && !may_differ(key, one, other, place) &&
                    !compare(one, other, defaults, KD_AT_KEY(place, key), file, error))
                    return false;
            }
        }
        return true;
    }
    if (json_is_array(now) && json_is_array(saved) &&
        json_array_size(now) == json_array_size(saved)) {
        for (size_t i = 0; i < json_array_size(now); i++)
            if (!compare(json_array_get(now, i), json_array_get(saved, i), defaults,
                         KD_AT_INDEX(place, i), file, error))
                return false;
        return true;
    }
    if (json_equal(now, saved) || (json_is_number(now) && json_is_number(saved) &&
                                   json_number_value(now) == json_number_value(saved)))
        return true;
    g_autofree char *here = show(now), *there = show(saved);
    return kd_fail_at(error, place,
                      "it is %s here, but %s in the checkpoint %s; resume with the lattice and "
                      "options that made it",
                      here, there, file);
}

/* A tracker that was changed under its beam has dropped the tables of its distribution. */
static bool compare_tables(const kd_tracker *tracker, const kd_archive *archive, GError **error)
{
    const json_t *saved = json_object_get(archive->header, "tables");
    const guint count = tracker->model->reader.tables->len;
    size_t found = 0;
    for (guint i = 0; i < count; i++)
        if (found < json_array_size(saved) &&
            json_integer_value(json_array_get(saved, found)) == table_at(tracker, i)->checksum)
            found++;
        else if (i + 1 - found + json_array_size(saved) > count)
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s: the table differs from the one that the checkpoint %s was made "
                           "with; put that one back",
                           table_at(tracker, i)->file, archive->file);
    return found == json_array_size(saved) ||
           kd_archive_fail_damaged(archive, "it has too many tables", error);
}

int64_t kd_saved_beam_checksum(const kd_archive *archive)
{
    const json_t *saved = json_object_get(archive->header, "beam_file");
    return json_is_integer(saved) ? json_integer_value(saved) : -1;
}

static bool compare_beam_file(kd_tracker *tracker, const kd_archive *archive, GError **error)
{
    const int64_t saved = kd_saved_beam_checksum(archive);
    if (saved < 0 || !tracker->model->beam.file)
        return true;
    g_autoptr(kd_text_table) table = kd_tracker_read_beam_file(tracker, error);
    return table && (kd_beam_file_checksum(tracker->model, table) == saved ||
                     kd_fail(error, KD_ERROR_INPUT,
                             "%s: the beam differs from the one that the run of the checkpoint %s "
                             "started from; put that one back, or use another checkpoint",
                             table->file, archive->file));
}

const char *kd_saved_version(const kd_archive *archive, const kd_plugin *plugin)
{
    return json_string_value(
        json_object_get(json_object_get(archive->header, "plugins"), plugin->type));
}

bool kd_has_same_version(const kd_archive *archive, const kd_plugin *plugin)
{
    return g_strcmp0(kd_saved_version(archive, plugin), plugin->version) == 0;
}

bool kd_check_origin(kd_tracker *tracker, const kd_archive *archive, GError **error)
{
    kd_model *model = tracker->model;
    const char *precision = NULL;
    json_t *lattice = NULL;
    if (json_unpack(archive->header, "{ss so}", "precision", &precision, "lattice", &lattice) != 0)
        return kd_archive_fail_damaged(archive, "it has no lattice", error);
    g_autoptr(json_t) defaults = kd_saved_defaults(tracker, archive);
    if (!compare(tracker->lattice->root, lattice, defaults, KD_AT_KEY(NULL, tracker->lattice->file),
                 archive->file, error) ||
        !compare_tables(tracker, archive, error) || !compare_beam_file(tracker, archive, error))
        return false;
    if (strcmp(precision, precision_of(tracker)) != 0)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: the checkpoint is of a run in %.9s precision; resume in that",
                       archive->file, precision);
    for (guint i = 0; i < model->plugins->len; i++) {
        const kd_plugin *plugin = model->plugins->pdata[i];
        if (kd_saved_version(archive, plugin) && !kd_has_same_version(archive, plugin))
            kd_warn_at(&model->warnings, KD_AT_KEY(NULL, archive->file),
                       "it was made with version %.40s of the plugin \"%s\", and this is %s; the "
                       "run may differ from an unbroken one",
                       kd_saved_version(archive, plugin), plugin->type, plugin->version);
    }
    return true;
}
