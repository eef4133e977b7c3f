/* kickdrift run with --checkpoint and --resume: signals, kills and disks that fail. */
#include "stateful.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/wait.h>

#define RESUMABLE                                                                                  \
    "$K run " BUSY " -o run.h5 --save-beam beam.csv --checkpoint saved --resume saved "
#define UNBROKEN "$K run " BUSY " -o whole.h5 --save-beam whole.csv "
#define WAIT_FOR_DRAFT                                                                             \
    "until ls beam.csv.part-* >/dev/null 2>&1 || ! kill -0 $!; do sleep 0.02; done; "

static void assert_as_unbroken(void)
{
    assert_same_records("run.h5", "whole.h5", true);
    expect("cmp beam.csv whole.csv && ! ls *.part-*", 0, "", "");
}

static void signals_stop_it_in_order(void)
{
    const char *const names[] = {"TERM", "INT", "USR1"};
    write_stateful_lattice();
    int64_t reached = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *command = g_strconcat(RESUMABLE "--turns 1e9 & " WAIT_FOR_DRAFT "kill -",
                                               names[i], " $!; wait $!", NULL);
        expect(command, 75, "", "go on with --resume saved");
        g_assert_cmpint(turns_in("saved"), >, reached);
        reached = turns_in("run.h5");
    }
    expect(RESUMABLE "--turns 1", 2, "", "give more --turns");
    g_autofree char *rest = g_strdup_printf(
        "N=%d; " RESUMABLE "--threads 1 --turns $N && " UNBROKEN "--turns $N", (int)reached + 500);
    expect(rest, 0, "for 500 turns", "Resuming from saved");
    assert_as_unbroken();
}

static ino_t inode_of(const char *file)
{
    GStatBuf facts;
    return g_stat(file, &facts) == 0 ? facts.st_ino : 0;
}

/* Returns whether it was still running. Most kills wait for a new checkpoint and then fall among
 * the next few, which follow without a pause; the others fall in the start. */
static bool run_and_kill(GRand *random)
{
    g_autofree char *saved = scratch_file("saved", NULL), *folder = g_path_get_dirname(saved);
    char *command[] = {"/bin/sh", "-c",
                       "K=$KICKDRIFT_PROGRAM P=$KICKDRIFT_TEST_PLUGINS; exec " RESUMABLE
                       "--turns 4000 --threads 1 --checkpoint-every 0",
                       NULL};
    const ino_t before = inode_of(saved);
    GPid child = 0;
    int status = 0;
    pid_t ended = 0;
    g_assert_true(g_spawn_async(folder, command, NULL,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                                    G_SPAWN_STDERR_TO_DEV_NULL,
                                NULL, NULL, &child, NULL));
    for (const bool waits = g_rand_int_range(random, 0, 5) > 0;
         waits && inode_of(saved) == before && !(ended = waitpid(child, &status, WNOHANG));)
        g_usleep(300);
    g_usleep((gulong)g_rand_int_range(random, 0, 30000));
    if (!ended) {
        g_assert_cmpint(kill(child, SIGKILL), ==, 0);
        g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    }
    g_assert_true(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 0);
    return WIFSIGNALED(status);
}

static void a_hundred_kills(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autofree char *saved = scratch_file("saved", NULL);
    write_stateful_lattice();
    expect(UNBROKEN "--turns 4000", 0, "", "");
    const int wanted = SANITIZED ? 10 : 100;
    for (int kills = 0; kills < wanted;) {
        kills += run_and_kill(random);
        if (!inode_of(saved))
            continue;
        assert_same_records("saved", "whole.h5", false);
        assert_same_records("run.h5", "whole.h5", false);
        g_assert_cmpint(turns_in("run.h5"), >=, turns_in("saved"));
        if (turns_in("saved") < 4000 && kills < wanted)
            continue;
        expect(RESUMABLE "--turns 4000", 0, "", "");
        assert_as_unbroken();
        expect("rm saved run.h5 beam.csv", 0, "", "");
    }
}

static void a_disk_that_fills(void)
{
    write_stateful_lattice();
    expect("ulimit -f 1200; " RESUMABLE "--turns 40000 --checkpoint-every 0", 1, "",
           "cannot write it");
    g_assert_cmpint(turns_in("saved"), >, 0);
    g_autofree char *rest = g_strdup_printf(
        "N=%d; " RESUMABLE "--turns $N && " UNBROKEN "--turns $N", (int)turns_in("saved") + 500);
    expect(rest, 0, "for 500 turns", "");
    assert_as_unbroken();
}

static void records_outlive_a_beam_that_fails(void)
{
    expect("rm -f kept.h5; $K run ring.json --turns 10 -o kept.h5 --save-beam /dev/full", 1, "",
           "/dev/full: cannot write it");
    expect("$K run ring.json --turns 10 -o both.h5 && test $(wc -c <kept.h5) = $(wc -c <both.h5)",
           0, "", "");
}

/* The window is too short, so there is a warning while the files are open. */
static void messages_stay_out_of_outputs(void)
{
    expect("R='run ring.json --turns 10 --set elements[0]={\"type\":\"profile\",\"bins\":8,"
           "\"from\":0,\"to\":1e-9,\"record_every\":1}'; set -f; "
           "$K $R --checkpoint quiet 2>&- && $K $R --resume quiet -o quiet.h5",
           0, "Tracked", "");
    expect("$K run ring.json --turns 10 >&-", 1, "", "cannot write to standard output");
}

static void checkpoint_keeps_its_permissions(void)
{
    expect("$K run ring.json --turns 1 --checkpoint private >/dev/null && chmod 600 private && "
           "$K run ring.json --turns 2 --checkpoint private --resume private >/dev/null && "
           "stat -c %a private",
           0, "600", "");
}

static void found_out_before_tracking(void)
{
    expect("$K run ring.json --turns 1e11 --checkpoint no/saved", 2, "",
           "no/saved: cannot write it");
    expect("$K run ring.json --turns 1e11 --checkpoint .", 2, "", "not a regular file");
    expect("ulimit -f 400; $K run ring.json --turns 1e11 --set m.every=1e9 --particles 1e5 "
           "--checkpoint saved",
           1, "", "saved: cannot write it, as it will take 2.4 MB");
    expect("$K run ring.json --checkpoint a.h5 -o ./a.h5", 2, "", "name the same file");
    expect("$K run ring.json --checkpoint ring.json", 2, "", "would replace the lattice");
    expect("$K run ring.json --resume a.h5 -o a.h5", 2, "", "would replace the checkpoint");
    expect("$K run ring.json --turns 1e11 --save-beam ''", 2, "", "not the name of a file");
    expect("$K run ring.json --turns 1e11 -o folder/", 2, "", "not the name of a file");
    expect("ulimit -f 400; $K run ring.json --turns 1e11 --particles 1e4 --save-beam b.csv", 1, "",
           "b.csv: cannot write it, as it will take 0.48 MB");
    expect("$K run ring.json --resume gone", 2, "", "gone: cannot read it");
    expect("$K run ring.json --resume ring.json", 2, "", "not a checkpoint");
    expect("$K run ring.json --checkpoint-every 5", 2, "", "--checkpoint FILE");
    expect("ls", 0, "ring.json\n", "");
}

/* The first part has no -o, and its beam comes with a particle that is lost already. */
static void records_start_at_the_start(void)
{
    expect("printf 'dt,dE,lost_turn,lost_element\\n2e-9,1e7,-1,-1\\n1e-9,-9e10,-1,-1\\n0,0,0,2\\n' "
           ">in.csv;"
           "run() { $K run ring.json --beam in.csv \"$@\" >said || exit; }; run --turns 9 "
           "--checkpoint "
           "saved;"
           "run --turns 30 --resume saved -o run.h5 --save-beam beam.csv; run --turns 30 -o "
           "whole.h5 --save-beam whole.csv;"
           "run --turns 1 --checkpoint saved",
           2, "", "would replace an earlier checkpoint");
    assert_as_unbroken();
    expect("$K run ring.json --beam in.csv --resume saved --set m.every=3", 2, "",
           "elements[0].every: it is 3 here, but 2 in the checkpoint");
}

static void another_beam_is_refused(void)
{
    expect("$K run ring.json --turns 0 --save-beam a.h5 && $K run ring.json --turns 1 --save-beam "
           "b.h5 && $K run ring.json --beam a.h5 --turns 5 --checkpoint saved && cp a.h5 moved.h5",
           0, "", "");
    expect("$K run ring.json --beam moved.h5 --turns 9 --resume saved --checkpoint saved", 0,
           "for 4 turns", "");
    expect("$K run ring.json --beam b.h5 --turns 12 --resume saved", 2, "",
           "b.h5: the beam differs");
    expect("$K run ring.json --beam gone.h5 --turns 12 --resume saved", 2, "", "no such file");
}

static void inputs_are_kept(void)
{
    expect("printf 'turn,value\\n0,2e6\\n' >v.csv; $K run ring.json --turns 0 --save-beam a.h5", 0,
           "", "");
    expect("$K run ring.json --set 'rf_kick.voltage={\"file\": \"v.csv\"}' --save-beam ./v.csv", 2,
           "", "would replace the lattice's table");
    expect("cp ring.json part.json;"
           "sed 's/\"elements\"/\"include\": \"part.json\", &/' ring.json >top.json;"
           "$K run top.json --save-beam part.json",
           2, "", "would replace the lattice's table or include");
    expect("$K run ring.json --set 'beam={\"file\": \"a.h5\"}' -o a.h5", 2, "",
           "would replace the beam");
    expect("$K run ring.json --beam a.h5 --save-beam a.h5 --checkpoint saved", 2, "",
           "which --resume needs");
    expect("$K run ring.json --beam a.h5 --save-beam a.h5 --turns 1", 0, "for 1 turn", "");
}

/* The lattice comes through a pipe, so the signal finds the program still reading it. */
static void signal_during_the_start(void)
{
    expect("mkfifo slow.json; $K run slow.json --turns 1e11 --checkpoint saved &"
           "{ kill -USR1 $!; cat ring.json; } >slow.json; wait $!",
           75, "", "go on with --resume saved");
}

static void outputs_go_where_they_are_sent(void)
{
    expect(
        "mkdir scratch; ln -s scratch/real link; $K run ring.json --turns 1 --checkpoint link && "
        "test -L link && ls scratch",
        0, "real\n", "");
    expect("R='run ring.json --turns 1 --save-beam'; $K $R a.csv >/dev/null && $K $R /dev/stdout "
           ">b.csv && "
           "cmp a.csv b.csv",
           0, "", "Tracked 300 particles");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/long-runs/early-signal", signal_during_the_start);
    g_test_add_func("/long-runs/outputs", outputs_go_where_they_are_sent);
    g_test_add_func("/long-runs/another-beam", another_beam_is_refused);
    g_test_add_func("/long-runs/inputs-kept", inputs_are_kept);
    g_test_add_func("/long-runs/signals", signals_stop_it_in_order);
    g_test_add_func("/long-runs/kills", a_hundred_kills);
    g_test_add_func("/long-runs/full-disk", a_disk_that_fills);
    g_test_add_func("/long-runs/failed-beam", records_outlive_a_beam_that_fails);
    g_test_add_func("/long-runs/closed-streams", messages_stay_out_of_outputs);
    g_test_add_func("/long-runs/permissions", checkpoint_keeps_its_permissions);
    g_test_add_func("/long-runs/early-refusals", found_out_before_tracking);
    g_test_add_func("/long-runs/records", records_start_at_the_start);
}
