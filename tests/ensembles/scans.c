/* `kickdrift scan`, as a user runs it. */
#include "stateful.h"
#include "team.h"

#include <hdf5.h>

#define GRID " --vary beam.intensity=1e11,2e11 --vary wall.bins=48,64 "

/* One member's row of a dataset, or with -1 all of it. */
static GArray *read_row(const char *name, const char *path, int member)
{
    g_autofree char *file_name = scratch_file(name, NULL);
    const hid_t file = H5Fopen(file_name, H5F_ACC_RDONLY, H5P_DEFAULT),
                dataset = H5Dopen2(file, path, H5P_DEFAULT), space = H5Dget_space(dataset);
    hsize_t extent[3] = {1};
    g_assert_cmpint(H5Sget_simple_extent_dims(space, extent, NULL), >, 0);
    const guint count = (guint)H5Sget_simple_extent_npoints(space), each = count / (guint)extent[0];
    GArray *values = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(double)), count);
    g_assert_cmpint(
        H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values->data), >=, 0);
    g_assert_cmpint(H5Sclose(space) | H5Dclose(dataset) | H5Fclose(file), >=, 0);
    return member < 0
               ? values
               : g_array_set_size(g_array_remove_range(values, 0, (guint)member * each), each);
}

static void files_hold_each_members_run(void)
{
    write_stateful_lattice();
    expect(
        "$K scan " BUSY GRID "--turns 420 -o scan.h5 --save-beam all.csv --save-table t.csv &&"
        "$K run " BUSY " --turns 420 --set beam.intensity=2e11 -o run.h5 --save-beam one.csv &&"
        "sed -n 's/^3,//p; s/^member,//p' all.csv | cmp - one.csv && cut -d, -f1-3 t.csv | xargs",
        0, "member,beam.intensity,wall.bins 0,1e11,48 1,1e11,64 2,2e11,48 3,2e11,64",
        "Tracked 4 members");
    const char *const paths[] = {"monitors/moments/turn", "monitors/moments/sigma_dt",
                                 "monitors/wall/counts"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GArray) found = read_row("scan.h5", paths[i], 3),
                          expected = read_row("run.h5", paths[i], -1);
        g_assert_cmpmem(found->data, found->len * sizeof(double), expected->data,
                        expected->len * sizeof(double));
    }
    g_autoptr(GArray) narrow = read_row("scan.h5", "monitors/wall/counts", 0),
                      bins = read_row("scan.h5", "members/wall.bins", -1),
                      losses = read_row("scan.h5", "losses/cut/count", 3),
                      lost = read_row("scan.h5", "summary/lost", 3);
    g_assert_true(g_array_index(narrow, double, 47) == 0 &&
                  isnan(g_array_index(narrow, double, 48)));
    g_assert_cmpfloat(g_array_index(bins, double, 3), ==, 64);
    g_assert_cmpfloat(g_array_index(lost, double, 0), >, 0);
    assert_close(mean_of((double *)losses->data, losses->len) * losses->len,
                 g_array_index(lost, double, 0), 1e-12);
}

static void a_table_can_be_given_back(void)
{
    expect(
        "$K scan ring.json --turns 9 --vary drift.solver=linear,exact --vary "
        "'beam.offset_dE=[1e6],-2e6' --vary 'rf_kick.phase=-pi/40' --save-table a.csv &&"
        "sed '1y/abcdefghijklmnopqrstuvwxyz/ABCDEFGHIJKLMNOPQRSTUVWXYZ/' a.csv >upper.csv &&"
        "$K scan ring.json --turns 9 --members upper.csv --save-table b.csv && cmp a.csv b.csv &&"
        "cat a.csv",
        0, "\n0,linear,\"[1e6]\",\"'-pi/40\",300,", "");
}

#define WITH_V "$K scan ring.json --turns 1 --set variables.V:=1e6 "

static void units_are_those_of_the_keys(void)
{
    expect("printf 'rf_kick.voltage [MV],beam.offset_dt\\n1.1,20 ps\\n' >t.csv;" WITH_V
           "--members t.csv",
           0, " 1100000  ", "");
    const char *const cases[][2] = {
        {"rf_kick.voltage [MHz]\\n1", "t.csv:1: rf_kick.voltage: cannot convert \"MHz\" to V"},
        {"variables.V\\n2 kV", "t.csv:2: variables.V has no unit of its own"},
        {"All in MV\\nrf_kick.voltage\\n1", "t.csv:1: this line mentions MV"},
        {"rf_kick.voltage\\nV\\n2*V", "t.csv:2: rf_kick.voltage: \"V\" could be the variable"},
        {"rf_kick.voltage,RF_kick.Voltage\\n1,2", "rf_kick.voltage is varied twice"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *command =
            g_strdup_printf("printf '%s' >t.csv;" WITH_V "--members t.csv", cases[i][0]);
        expect(command, 2, "", cases[i][1]);
    }
}

static void no_key_is_without_effect(void)
{
    expect(WITH_V "--vary V=1,2", 2, "", "write variables.V");
    expect(WITH_V "--vary turns=1,2", 2, "", "turns is both varied and fixed");
    expect(WITH_V "--vary rf_kick.voltage=1,2 --vary 'rf_k*.voltage=3'", 2, "",
           "rf_kick.voltage has no effect, since the varied key rf_k*.voltage");
    expect(WITH_V "--set rf_kick.voltage=V --vary 'rf_kick.voltage*=1,2' --vary 'variables.V+=1'",
           0, "", "");
    expect(WITH_V "--vary 'variables.V*=1,2'", 0, "", "nothing depends on variables.V");
}

static void a_resumed_scan_is_unbroken(void)
{
    write_stateful_lattice();
    expect("S() { $K scan " BUSY GRID "\"$@\"; }; S --turns 420 -o 1.h5 --save-beam 1.csv >1.txt &&"
           "S --turns 101 --checkpoint saved --resume saved --wave 1 &&"
           "S --turns 420 --checkpoint saved --resume saved -o 2.h5 --save-beam 2.csv >2.txt &&"
           "S --turns 420 --resume saved -o 3.h5 && cmp 1.csv 2.csv && cmp 1.txt 2.txt",
           0, "", "with 4 of 4 members done");
    assert_same_records("2.h5", "1.h5", true);
    assert_same_records("3.h5", "1.h5", true);
    expect("$K scan " BUSY GRID "--turns 9 --resume saved", 2, "", "give more --turns");
    expect("$K scan " BUSY " --vary beam.intensity=1e11,3e11 --vary wall.bins=48,64 --resume saved",
           2, "", "member 2 (beam.intensity=3e11, wall.bins=48): busy.json: beam.intensity: it is");
    expect("$K scan " BUSY " --vary wall.bins=48,64 --resume saved", 2, "", "it has 4 members");
    expect("$K run " BUSY " --resume saved", 2, "", "checkpoint of a scan");
    expect(
        "$K run ring.json --checkpoint one >said && $K scan ring.json --vary turns=1 --resume one",
        2, "", "checkpoint of a single run");
}

/* The first member is short, and the second would never end. */
static void a_signal_keeps_all_so_far(void)
{
    expect("$K scan ring.json --threads 1 --set m.every=1000000 --vary turns=10,1e9 -o scan.h5 "
           "--checkpoint saved --checkpoint-every 0 & "
           "until [ -s saved ]; do sleep 0.02; done; kill $!; wait $!",
           75, "", "stopped with 1 of 2 members done; go on with --resume saved");
    g_autoptr(GArray) done = read_row("scan.h5", "summary/turns_done", -1),
                      turns = read_row("scan.h5", "monitors/m/turn", 0);
    g_assert_cmpfloat(g_array_index(done, double, 0), ==, 10);
    g_assert_cmpfloat(g_array_index(done, double, 1), >, 0);
    g_assert_true(g_array_index(turns, double, 1) == 9 && g_array_index(turns, double, 2) == -1);
}

static void a_failed_member_spares_the_rest(void)
{
    write_stateful_lattice();
    expect("$K scan " BUSY " --turns 20 --vary 'recenter.share=-1,0' -o scan.h5 --save-beam b.csv;"
           "status=$?; cut -d, -f1 b.csv | uniq | xargs; exit $status",
           1, "member 1\n", "member 0 (recenter.share=-1): ");
    g_autoptr(GArray) done = read_row("scan.h5", "summary/turns_done", -1);
    g_assert_cmpfloat(g_array_index(done, double, 1), ==, 20);
}

static void wrong_commands_are_refused(void)
{
    const char *const cases[][2] = {
        {"", "there are no members"},
        {"--vary turns", "KEY=a,b,c"},
        {"--vary turns=1:2:1e9", "the limit is"},
        {"--vary cavity.voltage=1,2", "no element is called \"cavity\""},
        {"--vary turns=1 --wave 0", "--wave 0"},
        {"--vary turns=1 --device tpu", "unknown device"},
        {"--vary turns=1,null", "turns: missing"},
        {"--members t.csv --save-table t.csv", "would replace the table of members"},
        {"--members t.csv --save-table ring.json", "would replace the lattice"},
        {"--members t.csv --save-table b.csv --save-beam b.csv", "name the same file"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *command =
            g_strconcat("printf 'turns\\n1\\n' >t.csv; $K scan ring.json ", cases[i][0], NULL);
        expect(command, 2, "", cases[i][1]);
    }
    expect("$K scan ring.json --vary turns=1,4e11 --set m.every=1 -o scan.h5", 1, "",
           "scan.h5: cannot write it: No space left");
}

static void mpirun_gives_the_same_files(void)
{
    if (skipped_without_mpi())
        return;
    expect(MPIRUN "S=\"scan busy.json --plugin-path $P --device cpu" GRID "\";"
                  "$K $S --turns 420 -o 1.h5 --save-beam 1.csv >1.txt &&"
                  "$M -n 2 $K $S --turns 101 --checkpoint saved >said &&"
                  "$M -n 3 $K $S --turns 420 --resume saved -o 2.h5 --save-beam 2.csv >2.txt &&"
                  "cmp 1.csv 2.csv && cmp 1.txt 2.txt",
           0, "", "first of 3 ranks");
    assert_same_records("2.h5", "1.h5", true);
    expect(MPIRUN "$M -n 3 $K scan ring.json --vary rf_kick.harmonic=4620,-1", 2, "", "member 1 (");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/scans/units", units_are_those_of_the_keys);
    g_test_add_func("/scans/idle-keys", no_key_is_without_effect);
    g_test_add_func("/scans/files", files_hold_each_members_run);
    g_test_add_func("/scans/table", a_table_can_be_given_back);
    g_test_add_func("/scans/resume", a_resumed_scan_is_unbroken);
    g_test_add_func("/scans/signal", a_signal_keeps_all_so_far);
    g_test_add_func("/scans/failure", a_failed_member_spares_the_rest);
    g_test_add_func("/scans/refusals", wrong_commands_are_refused);
    g_test_add_func("/scans/mpirun", mpirun_gives_the_same_files);
}
