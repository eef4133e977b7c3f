/* Beams and run files that a host program writes are those of the command. */
#include "stateful.h"

#include <kickdrift/formats.h>
#include <signal.h>
#include <sys/resource.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_run_file, kd_run_file_free)

static void save_beam(kd_tracker *tracker, const char *name)
{
    g_autofree char *file = scratch_file(name, NULL);
    OK(kd_tracker_save_beam(tracker, file, &last_error));
}

static kd_run_file *record_to(kd_tracker *tracker, const char *name)
{
    g_autofree char *file = scratch_file(name, NULL);
    kd_run_file *run = kd_run_file_new(tracker, file, &last_error);
    OK(run);
    kd_tracker_on_record(tracker, kd_run_file_add_record, run);
    return run;
}

static void as_the_command_does(void)
{
    g_autoptr(kd_tracker) tracker = start(stateful_lattice, &on_cpu);
    g_autoptr(kd_run_file) run = record_to(tracker, "host.h5");
    kd_tracker_record_last_turn(tracker, 300);
    track(tracker, 300);
    expect("test ! -e host.h5", 0, "", "");
    OK(kd_run_file_finish(run, KD_RUN_FINISHED, NULL, &last_error));
    g_assert_false(kd_run_file_finish(run, KD_RUN_FINISHED, NULL, NULL));
    save_beam(tracker, "host.csv");
    save_beam(tracker, "host-beam.h5");
    g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), >, 0);
    write_stateful_lattice();
    expect("$K run " BUSY
           " --turns 300 -o command.h5 --save-beam command.csv && cmp host.csv command.csv && "
           "$K run " BUSY " --turns 300 --save-beam command-beam.h5 && ! ls | grep '^host.*part-'",
           0, "", "");
    assert_same_records("host.h5", "command.h5", true);
    assert_same_records("host-beam.h5", "command-beam.h5", true);
    g_assert_cmpint(turns_in("host.h5"), ==, 300);
}

static void refusals(void)
{
    g_autoptr(kd_error) error = NULL;
    g_autoptr(kd_lattice) lattice = parse(LATTICE(SPS, BUNCH(10), KICK "," DRIFT));
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    g_autofree char *file = scratch_file("kept.h5", "mine"),
                    *saved = scratch_file("state.h5", NULL),
                    *nowhere = scratch_file("no/beam.csv", NULL),
                    *text = scratch_file("run.csv", NULL);
    refused(kd_tracker_save_beam(NULL, file, &error), &error, "tracker is NULL");
    refused(kd_run_file_new(tracker, NULL, &error), &error, "file is NULL");
    refused(kd_run_file_finish(NULL, KD_RUN_FINISHED, NULL, &error), &error, "run is NULL");
    refused(kd_tracker_save_beam(tracker, file, &error), &error, "has no beam");
    OK(kd_tracker_load_beam(tracker, &last_error) &&
       kd_tracker_save(tracker, saved, NULL, &last_error));
    refused(kd_tracker_save_beam(tracker, saved, &error), &error, "would replace a checkpoint");
    g_autofree char *ring = scratch_file("mine.json", "{}"), *beam = scratch_file("beam.h5", NULL);
    refused(kd_tracker_save(tracker, ring, NULL, &error), &error, "would replace a lattice");
    refused(kd_tracker_save_beam(tracker, ring, &error), &error, "would replace a lattice");
    expect("$K run ring.json --turns 1 -o beam.h5 >/dev/null && cp beam.h5 run.h5", 0, "", "");
    OK(kd_tracker_save_beam(tracker, beam, &last_error) &&
       kd_tracker_save_beam(tracker, beam, &last_error) &&
       kd_tracker_save(tracker, beam, NULL, &last_error) &&
       kd_tracker_save(tracker, beam, NULL, &last_error));
    expect("cmp run.h5 beam.h5.old && echo beam.h5*", 0, "beam.h5 beam.h5.old beam.h5.old2\n", "");
    refused(kd_tracker_save_beam(tracker, nowhere, &error), &error, "cannot write it");
    refused(kd_tracker_save_beam(tracker, g_get_tmp_dir(), &error), &error, "file;");
    refused(kd_run_file_new(tracker, text, &error), &error, "a run file is HDF5");

    kd_run_file *run = kd_run_file_new(tracker, file, NULL);
    g_assert_nonnull(run);
    g_assert_false(kd_run_file_add_record(run, 0, 0, 0, (double[]){0}));
    kd_run_file_free(run);
    expect("cat kept.h5 && ! ls | grep kept.h5.part", 0, "mine", "");

    double zeta = 0, delta = 0;
    const kd_arrays arrays = {.size = sizeof arrays,
                              .count = 1,
                              .columns = (void *[]){&zeta, &delta},
                              .column_count = 2,
                              .coordinates = KD_ZETA_DELTA};
    OK(kd_tracker_bind(tracker, &arrays, &last_error));
    refused(kd_tracker_save_beam(tracker, text, &error), &error, "hold zeta and delta");
}

/* A limit on the size of files stands for a full disk. */
static void without_room(void)
{
    g_autoptr(kd_error) error = NULL;
    g_autoptr(kd_tracker) few =
                              start(LATTICE(SPS, BUNCH(10), KICK "," DRIFT ",{'type': 'moments'}"),
                                    &on_cpu),
                          many = start(LATTICE(SPS, BUNCH(20000), KICK "," DRIFT), &on_cpu);
    g_autofree char *text = scratch_file("full.csv", "mine"),
                    *pmd = scratch_file("full-beam.h5", "mine");
    struct rlimit usual;
    g_assert_cmpint(getrlimit(RLIMIT_FSIZE, &usual), ==, 0);
    const sighandler_t handler = signal(SIGXFSZ, SIG_IGN);
    g_assert_cmpint(setrlimit(RLIMIT_FSIZE, &(struct rlimit){400000, usual.rlim_max}), ==, 0);
    g_autoptr(kd_run_file) run = record_to(few, "full.h5");
    const bool tracked = kd_tracker_track(few, 100000, NULL);
    const bool finished = kd_run_file_finish(run, KD_RUN_STOPPED, NULL, &error);
    const bool saved =
        kd_tracker_save_beam(many, text, NULL) || kd_tracker_save_beam(many, pmd, NULL);
    g_assert_cmpint(setrlimit(RLIMIT_FSIZE, &usual), ==, 0);
    (void)signal(SIGXFSZ, handler);
    g_assert_false(tracked || saved);
    refused(finished, &error, "full.h5: cannot write it");
    g_assert_cmpint(turns_in("full.h5"), >=, 1024);
    expect("cat full.csv full-beam.h5 && ! ls | grep '^full.*part-'", 0, "minemine", "");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/saving/as-the-command-does", as_the_command_does);
    g_test_add_func("/saving/refusals", refusals);
    g_test_add_func("/saving/without-room", without_room);
}
