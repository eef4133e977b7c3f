/* What can be seen in a plugin's table without running it. */
#include "core/lattice/table_parameter.h"
#include "trial.h"

#include <string.h>

static size_t size_of(const kd_parameter *parameter)
{
    static const size_t sizes[] = {
        [KD_NUMBER] = sizeof(double),        [KD_PROGRAM] = sizeof(double),
        [KD_INTEGER] = sizeof(int64_t),      [KD_BOOLEAN] = sizeof(bool),
        [KD_CHOICE] = sizeof(int),           [KD_TEXT] = sizeof(char *),
        [KD_NUMBERS] = sizeof(kd_numbers),   [KD_OBJECT] = 0,
        [KD_TABLE] = sizeof(kd_table),       [KD_SOURCES] = sizeof(kd_sources),
        [KD_PROGRAMS] = sizeof(kd_programs), [KD_NAMES] = sizeof(kd_names)};
    size_t size = sizes[parameter->type];
    for (const kd_parameter *member = parameter->members; member && member->name; member++)
        size = MAX(size, member->offset + size_of(member));
    return size;
}

/* Reads the default as a lattice that leaves the key out would. */
static bool check_default(const kd_trial *trial, const kd_parameter *parameter, GError **error)
{
    const kd_parameter alone[] = {*parameter, {0}};
    g_autoptr(json_t) nothing = json_object();
    g_autofree char *self = g_malloc0(parameter->offset + size_of(parameter));
    kd_reader reader;
    kd_reader_init(&reader, &(kd_lattice){.file = "the default"}, trial->registry,
                   KD_PRECISION_DOUBLE);
    const bool sound = kd_read_object(&reader, nothing, alone, NULL, self, &reader.root, error);
    kd_reader_clear(&reader);
    return sound;
}

static const char *fault_of(const kd_parameter *list, const kd_parameter *parameter, size_t room)
{
    if (g_strv_contains(KD_WORDS("type", "name", "comment"), parameter->name))
        return "has a name that every element has already; rename it";
    if (!g_regex_match_simple("^[a-z][A-Za-z0-9_]*$", parameter->name, 0, 0))
        return "needs a name in snake_case";
    if (!parameter->help || !parameter->help[0] || strchr(parameter->help, '\n'))
        return "needs one line of .help";
    if (parameter->fallback && parameter->absent)
        return "has both a .fallback and an .absent; keep one";
    if (parameter->range.kind == KD_RANGE_BETWEEN &&
        !(parameter->range.low <= parameter->range.high))
        return "has an empty .range";
    if (parameter->offset + size_of(parameter) > room)
        return "lies beyond .self_size; check the C type of its member, and .self_size";
    for (const kd_parameter *other = list; other->name; other++)
        if (other->type == KD_TABLE && other != parameter &&
            (parameter->type == KD_TABLE || g_strv_contains(other->words, parameter->name) ||
             g_strv_contains(KD_WORDS(KD_LAYOUT_KEYS), parameter->name)))
            return "takes a key that the table beside it needs; put that table in a KD_OBJECT";
    for (const kd_parameter *other = list; other < parameter; other++) {
        if (strcmp(other->name, parameter->name) == 0)
            return "is declared twice";
        if (other->offset < parameter->offset + size_of(parameter) &&
            parameter->offset < other->offset + size_of(other))
            return "overlaps an earlier one; check the C types of their members";
    }
    return NULL;
}

static bool check_list(const kd_trial *trial, const kd_parameter *list, size_t room, int *count,
                       GError **error)
{
    for (const kd_parameter *parameter = list; parameter && parameter->name; parameter++) {
        const char *fault = fault_of(list, parameter, room);
        ++*count;
        if (fault)
            return kd_fail(error, KD_ERROR_INPUT, "the parameter \"%s\" %s", parameter->name,
                           fault);
        if (!check_list(trial, parameter->members, size_of(parameter), count, error) ||
            (parameter->fallback && !check_default(trial, parameter, error)))
            return false;
    }
    return true;
}

bool kd_check_declarations(kd_trial *trial, GError **error)
{
    const kd_plugin *plugin = trial->plugin;
    int count = 0;
    if (!plugin->help[0] || strchr(plugin->help, '\n'))
        return kd_fail(error, KD_ERROR_INPUT, "its .help must be one line");
    if (plugin->kind != KD_ELEMENT && (plugin->symplectic || plugin->arc_length || plugin->rf_gain))
        return kd_fail(error, KD_ERROR_INPUT,
                       "it has an element's traits, but its .kind is another");
    if (plugin->kind == KD_SOURCE && (plugin->code || plugin->turn))
        return kd_fail(error, KD_ERROR_INPUT, "a source's kernel file and .turn are never run");
    return check_list(trial, plugin->parameters, plugin->self_size, &count, error) &&
           kd_trial_pass(trial, "%d parameter(s)", count);
}
