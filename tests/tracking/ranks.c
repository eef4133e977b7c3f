/* A beam shared among ranks: threads as a team of the library, and the program under mpirun. */
#include "stateful.h"
#include "team.h"

#include <kickdrift/formats.h>
#include <sched.h>

typedef struct {
    kd_tracker *tracker;
    const char *from, *to; /* checkpoints; with no `from` it makes the beam */
    int64_t turns;
} member;

/* It writes beside the checkpoint. All ranks must hear of a file that rank 0 cannot write. */
static bool track_and_write(const member *self, kd_error **error)
{
    g_autofree char *records = g_strconcat(self->to, ".h5", NULL),
                    *beam = g_strconcat(self->to, ".csv", NULL),
                    *nowhere = g_strconcat(self->to, ".none/beam.csv", NULL);
    kd_run_file *run = kd_run_file_new(self->tracker, records, error);
    kd_tracker_on_record(self->tracker, kd_run_file_add_record, run);
    const bool done = run && kd_tracker_track(self->tracker, self->turns, error) &&
                      kd_run_file_finish(run, KD_RUN_FINISHED, NULL, error);
    kd_tracker_on_record(self->tracker, NULL, NULL);
    kd_run_file_free(run);
    g_assert_false(kd_tracker_save_beam(self->tracker, nowhere, NULL));
    return done && kd_tracker_save_beam(self->tracker, beam, error);
}

static void take_part(const kd_team *team, void *user)
{
    const member *self = (member *)user + team->rank;
    kd_error *error = NULL;
    if (!kd_tracker_join(self->tracker, team, &error) ||
        !(self->from ? kd_tracker_restore(self->tracker, self->from, &error)
                     : kd_tracker_load_beam(self->tracker, &error)) ||
        !track_and_write(self, &error) || !kd_tracker_save(self->tracker, self->to, NULL, &error))
        g_error("rank %d: %s", team->rank, kd_error_get_message(error));
}

static void run_team(const setting *where, int ranks, const char *from, int64_t turns,
                     const char *to)
{
    g_autoptr(kd_lattice) lattice = parse(stateful_lattice);
    member members[MOST_RANKS];
    for (int rank = 0; rank < ranks; rank++)
        members[rank] = (member){open_tracker(lattice, where), from, to, turns};
    run_as_team(ranks, take_part, members);
    for (int rank = 0; rank < ranks; rank++)
        kd_tracker_free(members[rank].tracker);
}

static void teams_give_the_same_bits(const setting *where)
{
    g_autofree char *file = scratch_file("saved", NULL);
    g_autoptr(kd_lattice) lattice = parse(stateful_lattice);
    g_autoptr(kd_tracker) alone = start(stateful_lattice, &on_cpu),
                          after = open_tracker(lattice, &on_cpu);
    run_team(where, 3, NULL, 300, file);
    run_team(where, 2, file, 300, file);
    OK(kd_tracker_restore(after, file, &last_error));
    track(after, 10);
    track(alone, 600);
    g_autofree char *beam = scratch_file("alone.csv", NULL);
    OK(kd_tracker_save_beam(alone, beam, &last_error));
    expect("cmp alone.csv saved.csv", 0, "", "");
    g_assert_cmpint(turns_in("saved.h5"), ==, 600);
    track(alone, 10);
    g_assert_cmpint(kd_tracker_count_losses(alone, NULL), >, 0);
    g_autoptr(GBytes) found = state_of(after, "after"), expected = state_of(alone, "alone");
    g_assert_true(g_bytes_equal(found, expected));
}

static void grids_add_up_over_ranks(void)
{
    if (skipped_without_mpi())
        return;
    expect(
        MPIRUN
        "set -f; R='run ring.json --device cpu --particles 2001 --turns 3 --set "
        "beam.intensity=1e11 --set beam.distribution={\"type\":\"gaussian_6d\",\"sigma_dt\":4e-10,"
        "\"x\":{\"emittance\":2e-6},\"y\":{\"emittance\":2e-6}} --set "
        "elements[0]={\"type\":\"transverse_map\",\"x\":{\"tune\":0.1,\"beta\":50},"
        "\"y\":{\"tune\":0.2,\"beta\":50}} --set spread={\"count\":1,\"element\":"
        "{\"type\":\"space_charge_grid\",\"cells\":[12,12,12]}}';"
        "$K $R --save-beam 1.csv && $M -n 3 $K $R --save-beam 3.csv && cmp 1.csv 3.csv",
        0, "Tracked", "first of 3 ranks");
}

static void compare_under_mpirun(const char *options, const char *said)
{
    g_autofree char *command =
        g_strconcat(MPIRUN "B=\"busy.json --plugin-path $P ", options,
                    "\"; $K run $B -o 1.h5 --save-beam 1.csv &&"
                    "$M -n 2 $K run $B -o 2.h5 --save-beam 2.csv && cmp 1.csv 2.csv",
                    NULL);
    expect(command, 0, "", said);
    assert_same_records("2.h5", "1.h5", true);
}

static void mpirun_gives_the_same_files(void)
{
    if (skipped_without_mpi())
        return;
    compare_under_mpirun("--device cpu", "first of 2 ranks");
    expect(MPIRUN "$M -n 3 $K run " BUSY " -o 3.h5 --save-beam beam.h5 | grep -c Tracked &&"
                  "$K run " BUSY " --beam beam.h5 --turns 0 --save-beam 3.csv && cmp 1.csv 3.csv",
           0, "1\n", "first of 3 ranks");
    assert_same_records("3.h5", "1.h5", true);
    expect(MPIRUN "$M -n 2 $K run " BUSY " --turns 450 --checkpoint saved && $M -n 3 $K run " BUSY
                  " --resume saved -o 3.h5 --save-beam 3.csv && cmp 1.csv 3.csv",
           0, "", "");
    assert_same_records("3.h5", "1.h5", true);
}

static void two_ranks_on_a_gpu(void)
{
    if (!skipped_without_gpu() && !skipped_without_mpi())
        compare_under_mpirun("--device cuda", "fused; as asked) on the first of 2 ranks");
}

static void expect_one_message(const char *command, int status, const char *message)
{
    g_autofree char *counted = g_strconcat(
        MPIRUN, command,
        " 2>said; status=$?; cat said >&2;"
        "[ $(grep -c '^kickdrift: [^w]' said) = 1 ] && ! ls *.part-* && exit $status; exit 99",
        NULL);
    expect(counted, status, "", message);
}

static void one_failure_ends_all(void)
{
    if (skipped_without_mpi())
        return;
    expect_one_message("$M -n 3 $K run ring.json --set drift.solve=1", 2, "unknown key");
    expect_one_message("$M -n 2 $K run ring.json -o no/run.h5", 2, "cannot write it");
    expect_one_message(
        "$M -n 2 $K run ring.json -o run.h5 : -n 1 $K run ring.json --device cuda:99", 2,
        "rank 2: ");
    expect_one_message("$M -n 1 $K run ring.json : -n 1 $K run ring.json --particles 5", 2,
                       "rank 1 has another lattice");
    expect_one_message("for r in 1 2; do mkdir $r; cp ring.json $r; printf 'dt,dE\\n0,0\\n0,%s\\n' "
                       "$r >$r/b.csv; done;"
                       "R='run ring.json --set beam={\"file\":\"b.csv\"}'; $M -n 1 --wdir 1 $K $R "
                       ": -n 1 --wdir 2 $K $R",
                       2, "rank 1 has another beam file");
    expect(MPIRUN "cp 1/b.csv 2; R='run ring.json --beam b.csv --turns 1';"
                  "$M -n 1 --wdir 1 $K $R : -n 1 --wdir 2 $K $R",
           0, "Tracked 2 particles", "");
    expect_one_message(
        "for r in 1 2; do $K run ring.json --turns $r --checkpoint $r/saved; done >made 2>&1;"
        "R='run ring.json --resume saved';"
        "$M -n 1 --wdir 1 $K $R : -n 1 --wdir 2 $K $R",
        2, "rank 1 has another checkpoint");
    expect_one_message(
        "$M -n 2 $K run " BUSY
        " -o run.h5 --set 'recenter.share={\"turn\": [300, 301], \"value\": [0, -1]}'",
        1, "failed in turn 301");
    g_assert_cmpint(turns_in("run.h5"), >=, 300);
    expect(MPIRUN "$M -n 2 $K run ring.json --no-mpi | grep -c Tracked", 0, "2\n", "");
}

/* Only the last rank gets it. */
static void one_signal_stops_all(void)
{
    if (skipped_without_mpi())
        return;
    expect_one_message(
        "R='run ring.json --device cpu --turns 1e11 --set m.every=1e4 --checkpoint saved';"
        "(until ls saved.part-* >/dev/null 2>&1; do sleep 0.02; done; kill -USR1 $(cat pid)) &"
        "$M -n 1 $K $R : -n 1 sh -c \"echo \\$\\$ >pid; exec $K $R\"",
        75, "go on with --resume saved");
    g_assert_cmpint(turns_in("saved"), >, 0);
    expect_one_message(
        "rm pid; R='run ring.json --device cpu --turns 1e11 --set m.every=1e4 -o run.h5';"
        "(until ls run.h5.part-* >/dev/null 2>&1; do sleep 0.02; done; kill -TERM $(cat pid)) &"
        "$M -n 1 $K $R : -n 1 sh -c \"echo \\$\\$ >pid; exec $K $R\"",
        1, "run.h5 has their records");
    g_autofree char *whole = g_strdup_printf(
        "$K run ring.json --set m.every=1e4 -o whole.h5 --turns %d", (int)turns_in("run.h5"));
    expect(whole, 0, "", "");
    assert_same_records("run.h5", "whole.h5", true);
}

static void srun_without_mpi(void)
{
    expect("SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 $K run ring.json", 0, "Tracked", "--mpi=pmix");
}

/* Whether this build has MPI or not, none of these is a launcher that it can join. */
static void foreign_launchers(void)
{
    const char *const launchers[] = {"PMI_SIZE=2 PMI_RANK=0", "PMIX_RANK=1", "PALS_RANKID=1"};
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++) {
        g_autofree char *shared = g_strconcat(
            launchers[i], " $K run ring.json -o all.h5; s=$?; ! ls all.h5* && exit $s", NULL);
        g_autofree char *alone =
            g_strconcat(launchers[i], " $K run ring.json --turns 1 --no-mpi", NULL);
        expect(shared, 2, "", "--no-mpi");
        expect(alone, 0, "Tracked", "");
    }
}

static void ranks_share_the_jobs_cores(void)
{
    cpu_set_t cores;
    g_assert_cmpint(sched_getaffinity(0, sizeof cores, &cores), ==, 0);
    if (skipped_without_mpi())
        return;
    /* A job of one or two cores, on a node that may have many. */
    g_autoptr(GString) list = g_string_new(NULL);
    for (int core = 0, found = 0; core < CPU_SETSIZE && found < 2; core++)
        if (CPU_ISSET(core, &cores))
            g_string_append_printf(list, "%s%d", found++ ? "," : "", core);
    g_autofree char *command =
        g_strconcat(MPIRUN "OMP_NUM_THREADS=8 $M -n 2 --bind-to none taskset -c ", list->str,
                    " $K run ring.json --turns 1 --device cpu", NULL);
    expect(command, 0, "Tracked", "cpu (1 thread,");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/ranks/grids", grids_add_up_over_ranks);
    add_device_test("/ranks/teams", teams_give_the_same_bits);
    g_test_add_func("/ranks/mpirun", mpirun_gives_the_same_files);
    g_test_add_func("/ranks/mpirun-gpu", two_ranks_on_a_gpu);
    g_test_add_func("/ranks/failures", one_failure_ends_all);
    g_test_add_func("/ranks/signal", one_signal_stops_all);
    g_test_add_func("/ranks/foreign-launchers", foreign_launchers);
    g_test_add_func("/ranks/cores", ranks_share_the_jobs_cores);
    g_test_add_func("/ranks/srun", srun_without_mpi);
}
