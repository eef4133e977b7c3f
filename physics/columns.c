/* kickdrift/ext/columns.h. An element that chooses its columns gets a copy of its plugin's kd_code
 * with another list of them, so the rest of the library sees an ordinary kernel. */
#include "columns.h"

#include "core/model/creation.h"

#include <string.h>

typedef struct {
    kd_code code; /* first, so that the registry frees it all as any extended code */
    kd_access columns[KD_MAX_PLUGIN_COLUMNS + 1];
    char names[];
} chosen_code;

/* The idle columns stand for dt. A GPU stores a stage's columns in their order, so what it stores
 * for them is overwritten if dt is chosen too. */
static kd_code *new_code(const kd_code *code, const kd_chosen_column *columns, int count, int idle,
                         size_t name_bytes)
{
    chosen_code *made = g_malloc0(sizeof *made + name_bytes);
    size_t stages = 1;
    while (code->stages[stages - 1].name)
        stages++;
    memcpy(&made->code, code, MIN(code->size, sizeof made->code));
    made->code.stages = g_memdup2(code->stages, stages * sizeof *code->stages);
    made->code.source = g_strdup(code->source);
    made->code.columns = made->columns;
    char *name = made->names;
    for (int k = 0; k < idle + count; k++) {
        made->columns[k] = code->columns[k];
        made->columns[k].name = k < idle ? "dt" : name;
        made->columns[k].written = k >= idle && columns[k - idle].written;
        if (k >= idle)
            name = g_stpcpy(name, columns[k - idle].name) + 1;
    }
    return &made->code;
}

bool kd_choose_columns(kd_setup *setup, const kd_chosen_column *columns, int count)
{
    kd_element *element = of(setup)->element;
    const kd_code *code = element ? kd_element_code(element) : NULL;
    int listed = 0;
    while (code && code->columns[listed].name && code->columns[listed].written)
        listed++;
    if (!require(setup,
                 code && !code->columns[listed].name && !code->uses_motion && count >= 0 &&
                     count <= listed && element->stages->len == 0,
                 "it may choose as many columns as it lists, all as `write` and without KD_MOTION, "
                 "before it adds a stage",
                 "") ||
        !code)
        return false;
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "columns of %p", (const void *)code);
    for (int k = 0; k < count; k++)
        g_string_append_printf(key, ", %d %zu %s", columns[k].written, strlen(columns[k].name),
                               columns[k].name);
    const kd_registry *registry = of(setup)->model->reader.registry;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new((GMutex *)&registry->extending);
    kd_code *chosen = g_hash_table_lookup(registry->extended, key->str);
    if (!chosen) {
        chosen = new_code(code, columns, count, listed - count, key->len);
        g_hash_table_insert(registry->extended, g_strdup(key->str), chosen);
    }
    element->extended_code = chosen;
    return true;
}
