#pragma once

#include "core/support/error.h"

#include <kickdrift/glue/code.h>

typedef struct {
    void *library;
    char *file;
    guint order;         /* of the last file in the path that has its type */
    kd_plugin tables[2]; /* by precision; copies, so that what an older plugin lacks reads as 0 */
} kd_loaded_plugin;

struct kd_registry {
    GPtrArray *entries;
    const kd_loaded_plugin *first;
    guint files;
    GQueue warnings;
    GMutex extending;
    GHashTable *extended; /* kd_code, by the address of the plugin's own and the text */
};

kd_loaded_plugin *kd_registry_find_loaded(const kd_registry *registry, const char *type);

/* The plugin of that type and kind, in that precision. An error is placed at `place`. */
const kd_plugin *kd_registry_lookup(const kd_registry *registry, const char *type, kd_kind kind,
                                    kd_precision precision, const kd_place *place, GError **error);

/* The plugin that wraps elements, or that steps the reference; or NULL. Of several it is the last
 * in the path, so that a new type never takes the place of the install's own. */
const kd_plugin *kd_registry_find_companion(const kd_registry *registry, bool wrapper,
                                            kd_precision precision);

/* The plugin that came first in the path. */
const kd_plugin *kd_registry_get_first(const kd_registry *registry);

/* `code` with `text` after its source. Equal requests get the same one, which lives as long as the
 * registry, so that back ends can tell kernels apart by its address. */
const kd_code *kd_registry_extend_code(const kd_registry *registry, const kd_code *code,
                                       const char *text);

void kd_registry_copy_warnings(const kd_registry *registry, GQueue *warnings);
