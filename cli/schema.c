#include "cli.h"

#include <stdio.h>

int schema_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_option_context_set_summary(
        options, "Prints a JSON Schema of lattices, from the installed plugins. Save it, and name "
                 "it\nin a lattice's \"$schema\" for an editor to complete and check keys.");
    job_add_plugin_option(&work, options);
    int status = parse_options(options, &argc, &argv);
    if (status || (status = job_load_plugins(&work)))
        return status;
    if (argc > 1)
        return complain(EXIT_BAD_INPUT, "it takes no argument; write kickdrift schema > %s",
                        argv[1]);
    char *schema = kd_registry_get_schema(work.registry);
    const bool printed = schema && puts(schema) >= 0;
    kd_free(schema);
    return printed ? EXIT_DONE : complain(EXIT_FAILED, "cannot write the schema");
}
