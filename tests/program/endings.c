/* However a run ends, its records survive; and no command destroys an older file. */
#include "stateful.h"

#include <hdf5.h>
#include <string.h>

#define RUN "$K run " BUSY " --threads 1 "
#define WAIT_FOR(test) "until " test " || ! kill -0 $!; do sleep 0.01; done; "
#define WAIT_FOR_START WAIT_FOR("grep -qs Device said")

static void expect_with(int status, const char *err, const char *format, ...) G_GNUC_PRINTF(3, 4);
static void expect_with(int status, const char *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    expect(command, status, "", err);
}

static hid_t open_file(const char *name, unsigned mode)
{
    g_autofree char *path = scratch_file(name, NULL);
    const hid_t file = H5Fopen(path, mode, H5P_DEFAULT);
    g_assert_cmpint(file, >=, 0);
    return file;
}

static void assert_says(const char *name, const char *key, const char *part)
{
    const hid_t file = open_file(name, H5F_ACC_RDONLY), attribute = H5Aopen(file, key, H5P_DEFAULT),
                type = H5Aget_type(attribute);
    char *text = NULL;
    g_assert_cmpint(H5Aread(attribute, type, (void *)&text), >=, 0);
    assert_mentions(text, part);
    H5free_memory(text);
    H5Tclose(type);
    H5Aclose(attribute);
    H5Fclose(file);
}

static int64_t rows_in(const char *name, const char *path)
{
    const hid_t file = open_file(name, H5F_ACC_RDONLY), dataset = H5Dopen2(file, path, H5P_DEFAULT),
                space = H5Dget_space(dataset);
    hsize_t extent[2] = {0};
    g_assert_cmpint(H5Sget_simple_extent_dims(space, extent, NULL), >, 0);
    H5Sclose(space);
    H5Dclose(dataset);
    H5Fclose(file);
    return (int64_t)extent[0];
}

static void assert_has_all_of_its_turns(void)
{
    const int64_t turns = turns_in("run.h5");
    g_assert_cmpint(turns, >, 0);
    g_assert_cmpint(rows_in("run.h5", "monitors/moments/emittance"), >=, (turns + 2) / 3);
    g_assert_cmpint(rows_in("run.h5", "monitors/wall/counts"), >=, (turns + 49) / 50);
    expect_with(0, "", RUN "-o whole.h5 --turns %d",
                3 * (int)rows_in("run.h5", "monitors/moments/turn") + 1);
    assert_same_records("run.h5", "whole.h5", false);
}

static void end_by_error(GRand *random)
{
    const int turn = g_rand_int_range(random, 5, 900);
    expect_with(1, "failed in turn",
                RUN "-o run.h5 --save-beam beam.csv --set 'recenter.share={\"turn\": [%d, %d], "
                    "\"value\": [1e-4, -1]}'",
                turn - 1, turn);
    assert_says("run.h5", "ending", "failed");
    assert_says("run.h5", "reason", "failed in turn");
    g_assert_cmpint(turns_in("run.h5"), ==, turn);
    assert_has_all_of_its_turns();
}

static void end_by_full_disk(GRand *random)
{
    expect_with(1, "run.h5: cannot write it",
                "ulimit -f %d; " RUN "-o run.h5 --save-beam beam.csv --turns 1e9 %s",
                g_rand_int_range(random, 1400, 1700),
                g_rand_boolean(random) ? "--checkpoint saved" : "");
    assert_says("run.h5", "reason", "room on its disk");
    assert_has_all_of_its_turns();
}

static void end_by_signal(GRand *random)
{
    const char *const names[] = {"TERM", "HUP", "USR1", "USR2", "XCPU"};
    const char *name = names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))];
    const bool saves = g_rand_boolean(random);
    expect_with(saves ? 75 : 1, "",
                "env --default-signal " RUN
                "-o run.h5 --save-beam beam.csv --turns 1e9 %s 2>said & " WAIT_FOR_START
                "sleep 0.%03d; kill -%s $!; wait $!",
                saves ? "--checkpoint saved" : "", g_rand_int_range(random, 0, 100), name);
    assert_says("run.h5", "ending", "stopped");
    assert_says("run.h5", "reason", name);
    expect_with(0, "", RUN "-o whole.h5 --turns %d", (int)turns_in("run.h5"));
    assert_same_records("run.h5", "whole.h5", true);
}

/* That is a result, so it may replace the older ones. */
static void end_by_blowing_up(GRand *random)
{
    const int turn = g_rand_int_range(random, 5, 900);
    expect_with(0, "had run away",
                "mv run.h5 run.h5.old; R='run ring.json --set m.every=1 --set drift.solver=linear';"
                "$K $R -o whole.h5 --turns %d && $K $R -o run.h5 --turns 1000 --set "
                "'rf_kick.voltage={\"turn\": [%d, %d], \"value\": [2e6, 1e150]}'",
                turn, turn - 1, turn);
    assert_says("run.h5", "ending", "finished");
    g_assert_cmpint(rows_in("run.h5", "monitors/m/sigma_dt"), ==, 1000);
    assert_same_records("whole.h5", "run.h5", false);
}

static void at_random_turns(void)
{
    void (*const endings[])(GRand *) = {end_by_error,     end_by_signal,    end_by_blowing_up,
                                        end_by_full_disk, end_by_signal,    end_by_error,
                                        end_by_signal,    end_by_blowing_up};
    g_autoptr(GRand) random = g_rand_new_with_seed(15);
    write_stateful_lattice();
    expect(RUN "--turns 30 -o older.h5 --save-beam older.csv", 0, "", "");
    for (size_t round = 0; round < (SANITIZED ? 4 : G_N_ELEMENTS(endings)); round++) {
        expect("rm -f run.h5* saved said; cp older.h5 run.h5; cp older.csv beam.csv", 0, "", "");
        endings[round](random);
        expect("cmp older.h5 run.h5.old && cmp older.csv beam.csv && ! ls *.part-*", 0, "", "");
    }
}

static void after_a_kill(void)
{
    if (skipped_under_sanitizers())
        return;
    expect(
        "R='run ring.json --threads 1 --particles 2e4 --set m.every=50'; $K $R --turns 1e9 -o "
        "run.h5 & " WAIT_FOR(
            "[ -e run.h5 ]") "kill -KILL $!; wait $!; ls *.part-* &&"
                             "cp run.h5 killed.h5 && $K $R --turns 1001 -o run.h5 && ! ls run.h5.*",
        0, "", "");
    assert_says("killed.h5", "ending", "running");
    g_assert_cmpint(rows_in("killed.h5", "monitors/m/turn"), ==, (turns_in("killed.h5") + 49) / 50);
    assert_same_records("run.h5", "killed.h5", false);
}

#define SELDOM(n)                                                                                  \
    LATTICE(SPS, BUNCH(2000),                                                                      \
            "{'type': 'profile', 'name': 'fast', 'bins': 32, 'from': 0, 'to': 5e-9},"              \
            "{'type': 'beam_loading', 'profile': 'fast', 'harmonic': 4620, 'r_over_q': 10,"        \
            "'quality_factor': 4e4, 'record_every': " #n "}," KICK ","                             \
            "{'type': 'moments', 'every': " #n "},"                                                \
            "{'type': 'profile', 'name': 'wall', 'bins': 32, 'from': 0, 'to': 5e-9,"               \
            "'weights': 'linear', 'every': " #n ", 'record_every': " #n "}," DRIFT ","             \
            "{'type': 'bunch_length', 'profile': 'wall'},"                                         \
            "{'type': 'snapshot', 'particles': 9, 'every': " #n "}")

static void last_record_is_fresh(const setting *where)
{
    g_autoptr(kd_tracker) seldom = start(SELDOM(10), where), always = start(SELDOM(1), &on_cpu);
    g_auto(recording) found = {0}, expected = {0};
    record_into(&found, seldom);
    record_into(&expected, always);
    kd_tracker_record_last_turn(seldom, 28);
    track(seldom, 28);
    track(always, 28);
    for (size_t m = 0; m < 5; m++) {
        const size_t length = 2 + kd_tracker_get_record_length(seldom, m);
        g_assert_cmpuint(found.of[m]->len, ==, 4 * length);
        g_assert_cmpmem(&g_array_index(found.of[m], double, 3 * length), 8 * length,
                        &g_array_index(expected.of[m], double, 27 * length), 8 * length);
    }
}

static void last_record_leaves_no_trace(const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(stateful_lattice);
    OK(kd_lattice_set(lattice, "wall.every", "5", &last_error));
    OK(kd_lattice_set(lattice, "elements[3].multi_turn", "none", &last_error));
    g_autoptr(kd_tracker) plain = open_tracker(lattice, where), cut = open_tracker(lattice, where);
    OK(kd_tracker_load_beam(plain, &last_error) && kd_tracker_load_beam(cut, &last_error));
    kd_tracker_record_last_turn(cut, 8);
    for (int turn = 0; turn < 13; turn++) {
        track(plain, 1);
        track(cut, 1);
    }
    g_autoptr(GBytes) expected = state_of(plain, "plain"), found = state_of(cut, "cut");
    g_assert_true(g_bytes_equal(expected, found));
}

static void last_turn_of_extended_runs(void)
{
    write_stateful_lattice();
    const int lengths[] = {2, 48, 48, 51, 425};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        expect_with(0, "",
                    RUN "--turns %d -o run.h5 --checkpoint saved --resume saved &&" RUN
                        "--turns %d -o whole.h5",
                    lengths[i], lengths[i]);
        assert_same_records("run.h5", "whole.h5", true);
        g_assert_cmpint(rows_in("run.h5", "monitors/wall/turn"), ==, (lengths[i] + 48) / 50 + 1);
    }
}

static void work_is_not_replaced(void)
{
    expect("$K run ring.json --turns 3 --checkpoint saved.h5 -o run.h5 && cp saved.h5 saved.png &&"
           "cp ring.json other && cp $KICKDRIFT_TEST_DATA/lattices/fodo_ring.json . &&"
           "cp $KICKDRIFT_TEST_DATA/lattices/hollow_bunch.dat shot && cksum * >.sums",
           0, "", "");
    const char *const commands[] = {"run ring.json -o",
                                    "run ring.json --save-beam",
                                    "run ring.json --checkpoint",
                                    "run ring.json --resume saved.png --checkpoint",
                                    "optics fodo_ring.json -o",
                                    "tomo shot -o",
                                    "tomo shot --save-image",
                                    "tomo shot --save-beam",
                                    "plot run.h5 -o"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        expect_with(2, "would replace", "$K %s saved.h5", commands[i]);
        expect_with(2, "would replace", "$K %s other", commands[i]);
    }
    expect("$K tomo shot --save-lattice saved.h5", 2, "", "would replace a checkpoint");
    expect("cksum * | cmp - .sums", 0, "", "");
}

static void other_files_are_kept(void)
{
    expect("printf 'turn,value\\n0,2e6\\n' >v.csv; cp v.csv was; R='run ring.json --turns 1';"
           "for i in 1 2; do $K $R --save-beam v.csv; done; cmp was v.csv.old && ! ls *.old2",
           0, "", "is kept as");
    expect("R='run ring.json --turns 1'; $K $R --save-beam b.h5 && cp b.h5 was && $K $R -o b.h5 && "
           "cmp was b.h5.old",
           0, "", "is kept as");
    expect(
        "cp ring.json was; for i in 1 2; do $K tomo $KICKDRIFT_TEST_DATA/lattices/hollow_bunch.dat"
        " --iterations 1 --particles-a-side 1 --save-lattice ring.json; done; "
        "cmp was ring.json.old && ! ls *.old2",
        0, "", "is kept as");
}

#define NO_LOCKS "export LD_PRELOAD=$P/no_locks/no_locks.so; "

static void contend(const char *setup)
{
    expect_with(75, "another Kickdrift is writing it",
                "%s rm -f said; R='run ring.json --turns 1e9 -o run.h5 --checkpoint saved --resume "
                "saved'; $K $R 2>said & " WAIT_FOR_START "kill -STOP $!; $K $R; a=$?;"
                "$K run ring.json --save-beam run.h5; b=$?; kill -TERM $!; kill -CONT $!; wait $!;"
                "c=$?; [ $a$b = 22 ] && ! ls *.part-* && exit $c",
                setup);
}

static void second_run_is_refused(void)
{
    contend("");
}

/* Its clock is no guide, so the owner is watched. */
static void run_on_another_host(void)
{
    expect("printf 'node7\\n1\\nelsewhere\\n1\\n' >run.h5.part-owner; touch run.h5.part-ABC123;"
           "(n=0; while touch -d @$(($(date +%s) + (n += 1))) run.h5.part-owner; do sleep 0.05; "
           "done) &"
           "$K run ring.json -o run.h5; said=$?; kill $!; wait; ls *ABC123 >&2 && exit $said",
           2, "", "process 1 on node7");
    expect("sleep 0.1; touch -d '2 hours ago' run.h5.part-owner; $K run ring.json -o run.h5 && ! "
           "ls *.part-*",
           0, "", "");
}

static void without_locks(void)
{
    if (skipped_under_sanitizers())
        return;
    expect(NO_LOCKS "R='run ring.json --set elements[0]={\"type\":\"profile\",\"bins\":30,"
                    "\"from\":0,\"to\":5e-9,\"record_every\":20}'; set -f; for n in 50 200; do "
                    "$K $R --turns $n -o run.h5 --save-beam b.h5 --checkpoint kept --resume kept "
                    "|| exit; done; $K $R --turns 1 --beam b.h5 && "
                    "$K tomo run.h5 --iterations 1 -o image.h5",
           0, "", "");
    contend(NO_LOCKS);
}

static void checkpoint_opened_for_writing(void)
{
    write_stateful_lattice();
    expect(RUN "--turns 90 -o whole.h5 --save-beam whole.csv &&" RUN
               "--turns 41 --checkpoint saved",
           0, "", "");
    for (hsize_t added = 0; added <= 3000000; added += 1500000) {
        const hid_t file = open_file("saved", H5F_ACC_RDWR),
                    space = H5Screate_simple(1, &added, NULL);
        g_autofree char *name = g_strdup_printf("note%d", (int)added), *bytes = g_malloc0(added);
        if (added > 0) {
            const hid_t note = H5Dcreate2(file, name, H5T_NATIVE_CHAR, space, H5P_DEFAULT,
                                          H5P_DEFAULT, H5P_DEFAULT);
            g_assert_cmpint(H5Dwrite(note, H5T_NATIVE_CHAR, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes),
                            >=, 0);
            H5Dclose(note);
        }
        H5Sclose(space);
        H5Fclose(file);
        expect(RUN "--turns 90 --resume saved -o run.h5 --save-beam b.csv && cmp b.csv whole.csv",
               0, "", added ? "has been changed" : "");
        /* Every note so far has gone on with the run, and the rest is as if unbroken. */
        const hid_t run = open_file("run.h5", H5F_ACC_RDWR);
        for (hsize_t size = 1500000; size <= added; size += 1500000) {
            g_autofree char *carried = g_strdup_printf("note%d", (int)size);
            g_assert_cmpint(H5Ldelete(run, carried, H5P_DEFAULT), >=, 0);
        }
        H5Fclose(run);
        assert_same_records("run.h5", "whole.h5", true);
        expect(RUN "-o saved", 2, "", "would replace a checkpoint");
    }
}

/* Each part of the file has a checksum. Damage where HDF5 has left a gap does no harm. */
static void damage_gives_no_wrong_record(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(15);
    g_autofree char *saved = scratch_file("saved", NULL), *sound = NULL;
    size_t size = 0;
    expect("$K run ring.json --turns 2040 --checkpoint saved; $K run ring.json -o whole.h5", 0, "",
           "");
    g_assert_true(g_file_get_contents(saved, &sound, &size, NULL));
    int refusals = 0;
    for (int round = 0; round < 8; round++) {
        const size_t at = size - 1 - (size_t)g_rand_int_range(random, 0, 70000);
        sound[at] ^= 4;
        overwrite(saved, sound, size);
        sound[at] ^= 4;
        g_auto(result) run = shell("$K run ring.json --resume saved -o run.h5");
        refusals += run.status == 2;
        if (run.status != 2)
            assert_same_records("run.h5", "whole.h5", true);
    }
    g_assert_cmpint(refusals, >=, 6);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/endings/at-random", at_random_turns);
    g_test_add_func("/endings/kill", after_a_kill);
    add_device_test("/endings/last-record", last_record_is_fresh);
    add_device_test("/endings/last-record-no-trace", last_record_leaves_no_trace);
    g_test_add_func("/endings/extended", last_turn_of_extended_runs);
    g_test_add_func("/endings/work-kept", work_is_not_replaced);
    g_test_add_func("/endings/others-kept", other_files_are_kept);
    g_test_add_func("/endings/second-run", second_run_is_refused);
    g_test_add_func("/endings/another-host", run_on_another_host);
    g_test_add_func("/endings/no-locks", without_locks);
    g_test_add_func("/endings/checkpoint-opened", checkpoint_opened_for_writing);
    g_test_add_func("/endings/damaged-records", damage_gives_no_wrong_record);
}
