#include "cli.h"

#include <kickdrift/plugin.h>
#include <stdio.h>

int check_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(options, "Validates a lattice, and prints the ring's figures and "
                                          "the plan: what fuses, what does not, and why.");
    job_add_lattice_options(&work, options);
    job_add_until_option(&work, options);
    int status = parse_options(options, &argc, &argv);
    if (status || (status = job_open(&work, argc, argv)))
        return status;

    g_autoptr(kd_error) error = NULL;
    char *description = kd_tracker_describe(work.tracker, &error);
    if (!description)
        return report(error);
    print_warnings(work.tracker);
    printf("%sPlugins\n", description);
    kd_free(description);
    const kd_plugin *plugin = NULL;
    for (size_t i = 0; (plugin = kd_tracker_get_plugin(work.tracker, i)); i++)
        printf("  %-22s %s, %s\n", plugin->type, plugin->version,
               kd_registry_get_file(work.registry, plugin));
    printf("%s is valid\n", work.file);
    return EXIT_DONE;
}
