#include "cli.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>

/* From plugins/templates/, by tools/embed-templates. Files at its top go into every project. */
static const struct {
    const char *path, *text;
} files[] = {
#include "cli/templates.inc"
};

static const char *const templates[] = {"map",    "random",       "collective",
                                        "table",  "convolution",  "whole_beam",
                                        "source", "distribution", NULL};

static bool write_files(const char *folder, const char *name, const char *template, GError **error)
{
    g_autofree char *prefix = g_strconcat(template, "/", NULL);
    /* For when neither pkg-config nor PATH leads to an install. */
    g_autofree char *fragment = find_installed("plugin.mk");
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (strchr(files[i].path, '/') && !g_str_has_prefix(files[i].path, prefix))
            continue;
        g_autofree char *base = g_path_get_basename(files[i].path);
        g_autoptr(GString) file = g_string_new(base), text = g_string_new(files[i].text);
        g_string_replace(file, "my_plugin", name, 0);
        g_string_replace(text, "my_plugin", name, 0);
        g_string_replace(text, "@FRAGMENT@", fragment, 0);
        g_autofree char *path = g_build_filename(folder, file->str, NULL);
        if (!g_file_set_contents(path, text->str, (gssize)text->len, error))
            return false;
    }
    return true;
}

static int check_name(job *work, const char *name)
{
    if (!g_regex_match_simple("^[a-z][a-z0-9_]{0,62}$", name, G_REGEX_DOLLAR_ENDONLY, 0))
        return complain(EXIT_BAD_INPUT,
                        "\"%s\" cannot be a type; use small letters, digits and underscores, and "
                        "start with a letter",
                        name);
    const int status = job_load_plugins(work);
    const struct kd_plugin *other = status ? NULL : kd_registry_find(work->registry, name, NULL);
    return other ? complain(EXIT_BAD_INPUT, "the type \"%s\" is taken by %s; choose another name",
                            name, kd_registry_get_file(work->registry, other))
                 : status;
}

int new_plugin_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    g_autofree char *template = NULL;
    const GOptionEntry entries[] = {
        {"template", 0, 0, G_OPTION_ARG_FILENAME, &template,
         "map (the default), random, collective, table, convolution, whole_beam, source or "
         "distribution",
         "KIND"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("NAME");
    g_option_context_set_summary(
        options,
        "Makes a working plugin of the type NAME in a new folder, with a lattice and a test.");
    g_option_context_add_main_entries(options, entries, NULL);
    int status = parse_options(options, &argc, &argv);
    if (status)
        return status;
    if (argc != 2)
        return complain(EXIT_BAD_INPUT, "give one name; see %s --help", g_get_prgname());
    if (template && !g_strv_contains(templates, template))
        return complain(EXIT_BAD_INPUT, "--template %s: use %s", template, entries[0].description);
    const char *folder = argv[1];
    g_autofree char *name = g_path_get_basename(folder);
    if ((status = check_name(&work, name)))
        return status;
    if (g_mkdir(folder, 0777) != 0)
        return complain(EXIT_BAD_INPUT,
                        "%s: cannot make the folder: %s; choose another name or place", folder,
                        g_strerror(errno));
    g_autoptr(GError) error = NULL;
    if (!write_files(folder, name, template ? template : "map", &error))
        return complain(EXIT_FAILED, "%s; remove %s and try again", error->message, folder);
    printf("Made %s. Build and test it with\n\n  make -C %s check\n", folder, folder);
    return EXIT_DONE;
}
