/* Prints what the plugins declare. */
#include "cli.h"

#include <kickdrift/ext/subject.h>
#include <stdio.h>

static char *describe_type(const kd_parameter *parameter)
{
    static const char *const names[] = {[KD_NUMBER] = "number",
                                        [KD_PROGRAM] = "number or program",
                                        [KD_INTEGER] = "whole number",
                                        [KD_BOOLEAN] = "true or false",
                                        [KD_CHOICE] = "one of ",
                                        [KD_TEXT] = "text",
                                        [KD_NUMBERS] = "list of numbers",
                                        [KD_OBJECT] = "object",
                                        [KD_TABLE] = "table file, or in its place the lists ",
                                        [KD_SOURCES] = "list of impedance sources",
                                        [KD_PROGRAMS] = "object of numbers or programs",
                                        [KD_NAMES] = "name, or list of names"};
    GString *text = g_string_new(names[parameter->type]);
    const kd_range *range = &parameter->range;
    if (range->kind == KD_RANGE_BETWEEN)
        g_string_append_printf(text, ", %.15g to %.15g", range->low, range->high);
    else if (range->kind != KD_RANGE_ANY)
        g_string_append_printf(text, ", %s %.15g",
                               range->kind == KD_RANGE_ABOVE ? "above" : "at least", range->low);
    const char *first = parameter->type == KD_INTEGER ? ", or " : "";
    for (const char *const *word = parameter->words; word && *word; word++)
        g_string_append_printf(text, "%s\"%s\"", word == parameter->words ? first : ", ", *word);
    return g_string_free(text, FALSE);
}

static void print_parameters(const kd_parameter *parameter, const char *prefix, bool markdown)
{
    for (; parameter && parameter->name; parameter++) {
        g_autofree char *name = g_strconcat(prefix, parameter->name, NULL);
        g_autofree char *type = describe_type(parameter);
        const char *fallback = parameter->fallback ? parameter->fallback : parameter->absent;
        const char *unit = parameter->unit ? parameter->unit : "";
        const char *help = parameter->help ? parameter->help : "";
        if (markdown)
            printf("| `%s` | %s | %s | %s | %s |\n", name, type, unit,
                   fallback ? fallback : "required", help);
        else
            printf("  %-22s %s\n  %-22s %s%s%s%s; %s%s\n", name, help, "", type, *unit ? " (" : "",
                   unit, *unit ? ")" : "", fallback ? "default: " : "required",
                   fallback ? fallback : "");
        g_autofree char *inner = g_strconcat(name, ".", NULL);
        print_parameters(parameter->members, inner, markdown);
    }
}

static const char *const kinds[] = {
    [KD_ELEMENT] = "", [KD_SOURCE] = "(source) ", [KD_DISTRIBUTION] = "(distribution) "};

static const char *subject_of(const kd_plugin *plugin)
{
    const kd_ext_subject *subject = kd_plugin_extension(plugin, KD_EXT_SUBJECT);
    return subject && subject->title ? subject->title : "Others";
}

static int by_title(const void *a, const void *b)
{
    return g_strcmp0(*(const char *const *)a, *(const char *const *)b);
}

static void print_markdown(const kd_plugin *plugin)
{
    printf("\n### %s\n\n%s%s.\n", plugin->type, kinds[plugin->kind], plugin->help);
    if (plugin->parameters && plugin->parameters->name)
        printf("\n| Key | Value | Unit | Default | Meaning |\n|---|---|---|---|---|\n");
    print_parameters(plugin->parameters, "", true);
}

static void print_all(const kd_registry *registry, bool markdown)
{
    const kd_plugin *plugin = NULL;
    if (markdown)
        printf("# Element reference\n\nThis page is the output of `kickdrift elements --markdown`. "
               "Every "
               "element may also have a `name` and a\n`comment`. [physics.md](physics.md) has the "
               "formulas.\n");
    g_autoptr(GPtrArray) subjects = g_ptr_array_new();
    for (size_t i = 0; (plugin = kd_registry_get_plugin(registry, i)); i++)
        if (!g_ptr_array_find_with_equal_func(subjects, subject_of(plugin), g_str_equal, NULL))
            g_ptr_array_add(subjects, (char *)subject_of(plugin));
    g_ptr_array_sort(subjects, by_title);
    for (guint k = 0; k < subjects->len; k++) {
        printf(markdown ? "\n## %s\n" : "%s\n", (const char *)subjects->pdata[k]);
        for (kd_kind kind = KD_ELEMENT; kind <= KD_DISTRIBUTION; kind++)
            for (size_t i = 0; (plugin = kd_registry_get_plugin(registry, i)); i++) {
                if (plugin->kind != kind || !g_str_equal(subject_of(plugin), subjects->pdata[k]))
                    continue;
                if (markdown)
                    print_markdown(plugin);
                else
                    printf("  %-21s %s%s\n", plugin->type, kinds[kind], plugin->help);
            }
    }
}

int elements_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    gboolean markdown = FALSE;
    const GOptionEntry entries[] = {
        {"markdown", 0, 0, G_OPTION_ARG_NONE, &markdown, "Print the parameters as Markdown", NULL},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("[TYPE]");
    g_option_context_set_summary(options,
                                 "Lists the installed plugins, or one plugin's parameters.");
    g_option_context_add_main_entries(options, entries, NULL);
    job_add_plugin_option(&work, options);
    int status = parse_options(options, &argc, &argv);
    if (status || (status = job_load_plugins(&work)))
        return status;
    if (argc > 2)
        return complain(EXIT_BAD_INPUT, "give at most one type; see kickdrift elements --help");
    if (argc < 2) {
        print_all(work.registry, markdown);
        return EXIT_DONE;
    }
    g_autoptr(kd_error) error = NULL;
    const kd_plugin *plugin = kd_registry_find(work.registry, argv[1], &error);
    if (!plugin)
        return report(error);
    if (markdown) {
        print_markdown(plugin);
    } else {
        printf("%s %s, %s\n%s\n\n", plugin->type, plugin->version,
               kd_registry_get_file(work.registry, plugin), plugin->help);
        print_parameters(plugin->parameters, "", false);
    }
    return EXIT_DONE;
}
