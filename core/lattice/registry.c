/* Looks up the plugins that have been loaded. */
#include "registry.h"

#include <string.h>

kd_loaded_plugin *kd_registry_find_loaded(const kd_registry *registry, const char *type)
{
    for (guint i = 0; i < registry->entries->len; i++) {
        kd_loaded_plugin *plugin = registry->entries->pdata[i];
        if (strcmp(plugin->tables[0].type, type) == 0)
            return plugin;
    }
    return NULL;
}

const kd_plugin *kd_registry_get_plugin(const kd_registry *registry, size_t index)
{
    KD_REQUIRE(NULL, NULL, registry);
    return index < registry->entries->len
               ? ((kd_loaded_plugin *)registry->entries->pdata[index])->tables
               : NULL;
}

const char *kd_registry_get_file(const kd_registry *registry, const kd_plugin *plugin)
{
    KD_REQUIRE(NULL, NULL, registry, plugin);
    const kd_loaded_plugin *found = kd_registry_find_loaded(registry, plugin->type);
    return found ? found->file : NULL;
}

/* `kind` below 0 stands for any. */
static char *suggest_type(const kd_registry *registry, const char *type, int kind)
{
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    const kd_plugin *plugin = NULL;
    for (size_t i = 0; (plugin = kd_registry_get_plugin(registry, i)); i++)
        if (kind < 0 || (int)plugin->kind == kind)
            g_ptr_array_add(types, (char *)plugin->type);
    g_autofree char *hint = kd_suggest(type, types);
    return g_strconcat(
        hint, g_str_has_suffix(hint, "?") ? "" : ", or add its folder to the plugin path", NULL);
}

const kd_plugin *kd_registry_find(const kd_registry *registry, const char *type, kd_error **error)
{
    KD_ENTER(error, NULL, registry, type);
    const kd_loaded_plugin *found = kd_registry_find_loaded(registry, type);
    if (found)
        return found->tables;
    g_autofree char *hint = suggest_type(registry, type, -1);
    kd_set_error(kd_gerror(error), KD_ERROR_INPUT, "unknown type \"%s\"; %s", type, hint);
    return NULL;
}

static const kd_loaded_plugin *find_in_any_case(const kd_registry *registry, const char *type)
{
    const kd_loaded_plugin *exact = kd_registry_find_loaded(registry, type);
    if (exact)
        return exact;
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    for (guint i = 0; i < registry->entries->len; i++)
        g_ptr_array_add(types,
                        (char *)((kd_loaded_plugin *)registry->entries->pdata[i])->tables[0].type);
    const int index = kd_find_word(type, types);
    return index < 0 ? NULL : registry->entries->pdata[index];
}

const kd_plugin *kd_registry_lookup(const kd_registry *registry, const char *type, kd_kind kind,
                                    kd_precision precision, const kd_place *place, GError **error)
{
    static const char *const kinds[] = {"an element", "an impedance source", "a distribution"};
    const kd_loaded_plugin *found = find_in_any_case(registry, type);
    if (found && found->tables[0].kind == kind)
        return &found->tables[precision];
    if (found) {
        kd_set_error_at(error, place, "\"%s\" is %s, but %s belongs here", type,
                        kinds[found->tables[0].kind], kinds[kind]);
    } else {
        g_autofree char *hint = suggest_type(registry, type, (int)kind);
        kd_set_error_at(error, place, "unknown type \"%s\"; %s", type, hint);
    }
    return NULL;
}

const kd_plugin *kd_registry_find_companion(const kd_registry *registry, bool wrapper,
                                            kd_precision precision)
{
    const kd_loaded_plugin *found = NULL;
    for (guint i = 0; i < registry->entries->len; i++) {
        const kd_loaded_plugin *plugin = registry->entries->pdata[i];
        const kd_plugin *table = plugin->tables;
        if (table->kind == KD_ELEMENT && (wrapper ? table->wraps : table->steps_reference) &&
            (!found || plugin->order > found->order))
            found = plugin;
    }
    return found ? &found->tables[precision] : NULL;
}

void kd_registry_copy_warnings(const kd_registry *registry, GQueue *warnings)
{
    for (const GList *link = registry->warnings.head; link; link = link->next)
        g_queue_push_tail(warnings, g_strdup(link->data));
}

const kd_plugin *kd_registry_get_first(const kd_registry *registry)
{
    return registry->first ? registry->first->tables : NULL;
}

const kd_code *kd_registry_extend_code(const kd_registry *registry, const kd_code *code,
                                       const char *text)
{
    g_autofree char *key = g_strdup_printf("%p %s", (const void *)code, text);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new((GMutex *)&registry->extending);
    kd_code *extended = g_hash_table_lookup(registry->extended, key);
    if (extended)
        return extended;
    size_t stages = 1;
    while (code->stages[stages - 1].name)
        stages++;
    extended = g_new0(kd_code, 1);
    memcpy(extended, code, MIN(code->size, sizeof *extended));
    extended->stages = g_memdup2(code->stages, stages * sizeof *code->stages);
    extended->source = g_strconcat(code->source, "\n#line 1 \"added source\"\n", text, "\n", NULL);
    g_hash_table_insert(registry->extended, g_steal_pointer(&key), extended);
    return extended;
}
