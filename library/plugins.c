/* Finds plugins in folders, loads them and checks their tables. */
#include "core/lattice/registry.h"
#include "core/support/host.h"

#include <dlfcn.h>
#include <kickdrift/ext/source.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

static void entry_free(kd_loaded_plugin *plugin)
{
    if (plugin->library)
        dlclose(plugin->library);
    g_free(plugin->file);
    g_free(plugin);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_loaded_plugin, entry_free)

static bool is_word(const char *text)
{
    return text && g_ascii_isalpha(text[0]) &&
           text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")] == '\0';
}

static const char *parameter_fault(const kd_parameter *parameter)
{
    for (; parameter && parameter->name; parameter++) {
        if ((unsigned)parameter->type > KD_NAMES)
            return "a parameter has a type that this Kickdrift does not know";
        if (parameter->reserved[0] || parameter->reserved[1] || parameter->reserved[2])
            return "a parameter sets a reserved member, which this Kickdrift does not know";
        if ((parameter->type == KD_CHOICE || parameter->type == KD_TABLE) && !parameter->words)
            return "a choice or table parameter has no .words";
        if (parameter->type == KD_OBJECT && parameter_fault(parameter->members))
            return parameter_fault(parameter->members);
    }
    return NULL;
}

static bool takes_programs(const kd_parameter *parameter)
{
    for (; parameter && parameter->name; parameter++)
        if (parameter->type == KD_PROGRAM || parameter->type == KD_PROGRAMS ||
            takes_programs(parameter->members))
            return true;
    return false;
}

static const char *table_fault(const kd_plugin *table)
{
    if (!is_word(table->type))
        return "its .type must be a word of letters, digits and underscores";
    if (!table->version || !table->help)
        return "it needs a .version and a .help";
    if ((unsigned)table->kind > KD_DISTRIBUTION)
        return "its .kind is not one that this Kickdrift knows";
    if (table->parameters && table->parameters->name && table->self_size == 0)
        return "it has .parameters but no .self_size";
    if (table->kind == KD_SOURCE && !table->wake && !table->impedance && !table->z_over_n &&
        !table->wake_part)
        return "a source needs a .wake, an .impedance, a .z_over_n or a .wake_part";
    const kd_ext_source *details = kd_plugin_extension(table, KD_EXT_SOURCE);
    if ((table->wake || table->impedance || table->wake_part) &&
        takes_programs(table->parameters) && !(details && details->modes && details->moves))
        return "a wake or impedance is sampled once, and cannot follow a KD_PROGRAM; use KD_NUMBER";
    if (table->kind != KD_SOURCE && !table->create)
        return "it has no .create";
    if (table->kind == KD_DISTRIBUTION && (!table->draw || table->turn))
        return "a distribution has a .draw, and no .turn";
    if (!table->rf_frequency != !table->rf_gain)
        return ".rf_frequency and .rf_gain go together";
    for (const kd_stage_code *stage = table->code ? table->code->stages : NULL;
         stage && stage->name; stage++)
        if (stage->reserved[0] || stage->reserved[1] || stage->reserved[2])
            return "a stage sets a reserved member, which this Kickdrift does not know";
    return parameter_fault(table->parameters);
}

/* The loader dies of SIGBUS on a library that was only half copied. Its sections are listed last.
 */
static bool is_cut_short(const char *file)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(file, FALSE, NULL);
    const size_t size = mapped ? g_mapped_file_get_length(mapped) : 0;
    const ElfW(Ehdr) *header =
        size >= sizeof *header ? (void *)g_mapped_file_get_contents(mapped) : NULL;
    return header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_shoff + (size_t)header->e_shnum * header->e_shentsize > size;
}

/* The loader answers a name that it has loaded with that library, even if the file has been built
 * again since. So each new file under one name is asked for with one more "./". */
static char *spell_for_loader(const char *file)
{
    static GMutex spelling;
    static GHashTable *files; /* a GPtrArray of the identities seen, by name */
    struct stat facts = {0};
    (void)stat(file, &facts);
    g_autofree char *identity =
        g_strdup_printf("%jx %jx", (uintmax_t)facts.st_dev, (uintmax_t)facts.st_ino);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&spelling);
    files = files ? files : g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *seen = g_hash_table_lookup(files, file);
    if (!seen)
        g_hash_table_insert(files, g_strdup(file), seen = g_ptr_array_new());
    guint count = seen->len;
    if (!g_ptr_array_find_with_equal_func(seen, identity, g_str_equal, &count))
        g_ptr_array_add(seen, g_steal_pointer(&identity));
    GString *name = g_string_new(file);
    for (guint i = 0; i < count; i++)
        g_string_insert(name, strrchr(file, '/') + 1 - file, "./");
    return g_string_free(name, FALSE);
}

static bool open_plugin(kd_loaded_plugin *plugin, GError **error)
{
    if (is_cut_short(plugin->file))
        return kd_fail(error, KD_ERROR_INPUT, "%s: the file is cut short; copy or build it again",
                       plugin->file);
    struct stat facts = {0};
    (void)stat(plugin->file, &facts);
    if (!kd_check_room(KD_FRESH_LOOK + (double)facts.st_size, plugin->file, error))
        return false;
    g_autofree char *name = spell_for_loader(plugin->file);
    plugin->library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!plugin->library)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: cannot load it as a plugin (%s); rebuild it or move it out of the "
                       "plugin path",
                       plugin->file, dlerror());
    const kd_plugin *table = dlsym(plugin->library, "kd_plugin_entry");
    if (!table)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: not a Kickdrift plugin (it does not export kd_plugin_entry); move it "
                       "out of the plugin path",
                       plugin->file);
    if (table->abi_version != KD_ABI_VERSION)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: built for plugin ABI %u, but this Kickdrift has ABI %d; rebuild it "
                       "with this install's kickdrift-build-plugin",
                       plugin->file, table->abi_version, KD_ABI_VERSION);
    if (table->size > sizeof(kd_plugin))
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: built for a later Kickdrift than " PACKAGE_VERSION "; rebuild it with "
                       "this install's kickdrift-build-plugin, or upgrade",
                       plugin->file);
    memcpy(&plugin->tables[KD_PRECISION_DOUBLE], table, table->size);
    const kd_plugin *single = plugin->tables[KD_PRECISION_DOUBLE].single;
    memcpy(&plugin->tables[KD_PRECISION_SINGLE], single ? single : table, table->size);
    const char *fault = table_fault(&plugin->tables[KD_PRECISION_DOUBLE]);
    return !fault || kd_fail(error, KD_ERROR_INPUT, "%s: broken plugin: %s", plugin->file, fault);
}

static bool add_file(kd_registry *registry, const char *folder, const char *name, GError **error)
{
    g_autoptr(kd_loaded_plugin) plugin = g_new0(kd_loaded_plugin, 1);
    plugin->file = g_build_filename(folder, name, NULL);
    if (!open_plugin(plugin, error))
        return false;
    const char *type = plugin->tables[0].type;
    kd_loaded_plugin *earlier = kd_registry_find_loaded(registry, type);
    (earlier ? earlier : plugin)->order = ++registry->files;
    if (!earlier) {
        registry->first = registry->first ? registry->first : plugin;
        g_ptr_array_add(registry->entries, g_steal_pointer(&plugin));
    } else if (earlier->library != plugin->library) {
        g_autofree char *earlier_folder = g_path_get_dirname(earlier->file);
        g_autofree char *own_folder = g_path_get_dirname(plugin->file);
        if (strcmp(earlier_folder, own_folder) == 0)
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s and %s both claim the type \"%s\"; remove one", earlier->file,
                           plugin->file, type);
        g_queue_push_tail(&registry->warnings,
                          g_strdup_printf("type \"%s\" is taken from %s, not %s", type,
                                          earlier->file, plugin->file));
    }
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool add_folder(kd_registry *registry, const char *folder, bool required, GError **error)
{
    if (g_file_test(folder, G_FILE_TEST_IS_REGULAR)) {
        g_autofree char *parent = g_path_get_dirname(folder), *name = g_path_get_basename(folder);
        return add_file(registry, parent, name, error);
    }
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing)
        return !required || kd_fail(error, KD_ERROR_INPUT,
                                    "%s: no such folder of plugins, or it cannot be read", folder);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, ".so"))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    for (guint i = 0; i < names->len; i++)
        if (!add_file(registry, folder, names->pdata[i], error))
            return false;
    return true;
}

static bool add_path(kd_registry *registry, const char *path, bool required, GError **error)
{
    g_auto(GStrv) folders = g_strsplit(path ? path : "", ":", -1);
    for (char **folder = folders; *folder; folder++)
        if (**folder && !add_folder(registry, *folder, required, error))
            return false;
    return true;
}

static int compare_types(const void *a, const void *b)
{
    return strcmp((*(kd_loaded_plugin *const *)a)->tables[0].type,
                  (*(kd_loaded_plugin *const *)b)->tables[0].type);
}

static void free_extended(kd_code *code)
{
    g_free((char *)code->source);
    g_free((kd_stage_code *)code->stages);
    g_free(code);
}

kd_registry *kd_registry_new(const char *path, kd_error **error)
{
    if (!kd_check_room_for_call(kd_gerror(error)))
        return NULL;
    kd_registry *registry = g_new0(kd_registry, 1);
    g_mutex_init(&registry->extending);
    registry->extended =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)free_extended);
    registry->entries = g_ptr_array_new_with_free_func((GDestroyNotify)entry_free);
    g_autofree char *own = kd_host_plugin_folder();
    if (!add_path(registry, path, true, kd_gerror(error)) ||
        !add_path(registry, g_getenv("KICKDRIFT_PLUGIN_PATH"), false, kd_gerror(error)) ||
        !add_folder(registry, own, false, kd_gerror(error))) {
        kd_registry_free(registry);
        return NULL;
    }
    g_ptr_array_sort(registry->entries, compare_types);
    return registry;
}

void kd_registry_free(kd_registry *registry)
{
    if (!registry)
        return;
    g_hash_table_unref(registry->extended);
    g_mutex_clear(&registry->extending);
    g_ptr_array_unref(registry->entries);
    g_queue_clear_full(&registry->warnings, g_free);
    g_free(registry);
}
