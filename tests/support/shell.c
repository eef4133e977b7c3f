#include "shell.h"

#include <sys/wait.h>

void result_clear(result *run)
{
    g_free(run->out);
    g_free(run->err);
}

result shell(const char *command)
{
    g_autofree char *json =
        with_quotes(LATTICE(SPS_RAMP ", 'turns': 2500", BUNCH(300),
                            "{'type': 'moments', 'name': 'm', 'every': 2}," KICK "," DRIFT));
    g_autofree char *lattice = scratch_file("ring.json", json);
    g_autofree char *script =
        g_strconcat("K=$KICKDRIFT_PROGRAM P=$KICKDRIFT_TEST_PLUGINS; ", command, NULL);
    g_autofree char *folder = g_path_get_dirname(lattice);
    result run = {0};
    g_assert_true(g_spawn_sync(folder, (char *[]){"/bin/sh", "-c", script, NULL}, NULL, 0, NULL,
                               NULL, &run.out, &run.err, &run.status, NULL));
    g_assert_true(WIFEXITED(run.status));
    run.status = WEXITSTATUS(run.status);
    return run;
}

void expect(const char *command, int status, const char *out, const char *err)
{
    g_auto(result) run = shell(command);
    if (run.status != status)
        g_error("%s: exit status %d\n%s%s", command, run.status, run.out, run.err);
    assert_mentions(run.out, out);
    assert_mentions(run.err, err);
    if (status == 2)
        g_assert_cmpstr(run.out, ==, "");
}
