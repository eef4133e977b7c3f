#include "member_options.h"

#include "formats/scan/overlap.h"
#include "output.h"

#include <string.h>

void member_options_add(member_options *given, GOptionContext *options, char **table_name)
{
    const GOptionEntry entries[] = {
        {"vary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given->varied,
         "Give a key the values a,b,c or from:to:count; several make a grid", "KEY=VALUES"},
        {"members", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given->tables,
         "Take a member from each row, and a key from each column", "TABLE.csv"},
        {"save-table", 0, 0, G_OPTION_ARG_FILENAME, table_name,
         "Write the table of the members' figures", "FILE.csv"},
        {0}};
    g_option_context_add_main_entries(options, entries, NULL);
}

int member_options_read(member_options *given)
{
    g_autoptr(kd_error) error = NULL;
    if (!(given->members = kd_members_new(&error)))
        return report(error);
    for (char **table = given->tables; table && *table; table++)
        if (!kd_members_add_table(given->members, *table, &error))
            return report(error);
    for (char **varied = given->varied; varied && *varied; varied++) {
        g_auto(GStrv) halves = g_strsplit(*varied, "=", 2);
        if (!halves[0] || !halves[1])
            return complain(EXIT_BAD_INPUT, "--vary %s: write it as KEY=a,b,c or KEY=from:to:count",
                            *varied);
        if (!kd_members_vary(given->members, g_strstrip(halves[0]), halves[1], &error))
            return report(error);
    }
    return EXIT_DONE;
}

int member_options_check_settings(const job *work, const kd_ensemble *ensemble)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (char **setting = work->settings; setting && *setting; setting++)
        g_ptr_array_add(keys, g_strndup(*setting, strcspn(*setting, "=")));
    if (work->turns)
        g_ptr_array_add(keys, g_strdup("turns"));
    if (work->particles)
        g_ptr_array_add(keys, g_strdup("beam.particles"));
    g_ptr_array_add(keys, NULL);
    g_autofree char *overlap =
        keys->len > 1 ? kd_find_overlap(work->lattice, (const char *const *)keys->pdata,
                                        kd_ensemble_get_members(ensemble))
                      : NULL;
    return overlap ? complain(EXIT_BAD_INPUT, "%s", overlap) : EXIT_DONE;
}

void member_options_clear(member_options *given)
{
    kd_members_free(given->members);
    g_strfreev(given->varied);
    g_strfreev(given->tables);
}

const char *member_options_find_input(const member_options *given, const kd_ensemble *ensemble,
                                      const char *name)
{
    const char *file = NULL;
    for (char **table = given->tables; table && *table; table++)
        if (is_same_file(name, *table))
            return "table of members";
    for (size_t i = 0; (file = kd_ensemble_get_input_file(ensemble, i)); i++)
        if (is_same_file(name, file))
            return "lattice's beam, table or include";
    return NULL;
}
