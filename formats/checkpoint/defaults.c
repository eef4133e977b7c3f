/* A run keeps the defaults with which it started. Where a plugin has changed one since, the lattice
 * is read again with the old one, and later checkpoints carry that on. */
#include "same_lattice.h"

#include <kickdrift/ext/defaults.h>

json_t *kd_saved_defaults(const kd_tracker *tracker, const kd_archive *archive)
{
    const json_t *carried = json_object_get(archive->header, "defaults");
    json_t *defaults = json_object();
    for (guint i = 0; i < tracker->model->plugins->len; i++) {
        const kd_plugin *plugin = tracker->model->plugins->pdata[i];
        const kd_ext_defaults *changes = kd_plugin_extension(plugin, KD_EXT_DEFAULTS);
        const char *version = kd_saved_version(archive, plugin),
                   *text = changes && version ? changes->of_version(version) : NULL;
        g_autoptr(json_t) own = json_loads(text ? text : "{}", 0, NULL);
        (void)json_object_update(own, json_object_get(carried, plugin->type));
        if (json_object_size(own) > 0)
            (void)json_object_set(defaults, plugin->type, own);
    }
    return defaults;
}

void kd_warn_of_defaults(kd_tracker *tracker, const char *file)
{
    const char *type = NULL;
    json_t *own = NULL;
    json_object_foreach(tracker->lattice->defaults, type, own)
    {
        char *text = json_dumps(own, JSON_ENSURE_ASCII);
        kd_warn_at(&tracker->model->warnings, KD_AT_KEY(NULL, file),
                   "its run started when \"%s\" had the defaults %s, and goes on with them; for "
                   "today's, start it again",
                   type, text);
        free(text);
    }
}
