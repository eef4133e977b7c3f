/* The kickdrift program, run as a user would. */
#include "shell.h"

#include <glib/gstdio.h>
#include <hdf5.h>

static void expect_files(const char *listing)
{
    g_auto(result) run = shell("LC_ALL=C ls | xargs");
    g_assert_cmpstr(g_strchomp(run.out), ==, listing);
}

static void usage(void)
{
    expect("$K --version", 0, "kickdrift " PACKAGE_VERSION, "");
    expect("$K --help", 0, "elements", "");
    expect("$K run --help", 0, "--save-beam", "");
    expect("$K", 2, "", "Usage:");
    expect("$K trak", 2, "", "unknown command");
    expect("$K run", 2, "", "give one lattice file");
    expect("$K run ring.json --turn 3", 2, "", "--turn");
    expect("$K run ring.json --turns 1.5", 2, "", "--turns 1.5: give a whole number");
    expect("$K run ring.json --threads 0", 2, "", "--threads 0");
    expect("$K run ring.json --precision half", 2, "", "use double or single");
    expect("$K run ring.json --set voltage", 2, "", "NAME.KEY=VALUE");
    expect("$K run gone.json", 2, "", "gone.json: no such file");
    expect("$K run ring.json --beam gone.csv", 2, "", "gone.csv: no such file");
    expect("$K check ring.json --set rf_kick.voltag=1", 2, "",
           "ring.json: elements[1].voltag: unknown key");
    expect("$K elements", 0, "travelling_wave", "");
    expect("$K elements rf_kick", 0, "number or program (V); required", "");
    expect("$K elements rfkick", 2, "", "did you mean \"rf_kick\"?");
    expect("$K check ring.json", 0, "synchrotron tune", "");
    expect("$K check ring.json --particles 8", 0, "starting each stage", "");
    expect("$K run ring.json --particles 1e3 --turns 7", 0, "Tracked 1000 particles for 7 turns",
           "Device: cpu (");
    expect_files("ring.json");
}

static void examples_run(void)
{
    g_autofree char *script =
        g_strdup_printf("for lattice in \"$KICKDRIFT_TEST_DATA\"/lattices/*.json; do"
                        " $K run \"$lattice\" --particles 5000 --device cpu %s >out 2>err || exit;"
                        " ! grep warning err && grep -q '(0 lost)' out || exit; done",
                        SANITIZED ? "--turns 10" : "");
    expect(script, 0, "", "");
}

static double *read_series(hid_t file, const char *name, hssize_t expected_length)
{
    const hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT), space = H5Dget_space(dataset);
    g_assert_cmpint(H5Sget_simple_extent_npoints(space), ==, expected_length);
    double *values = g_new(double, expected_length);
    g_assert_cmpint(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), >=,
                    0);
    H5Sclose(space);
    H5Dclose(dataset);
    return values;
}

static void assert_attribute(hid_t file, const char *object, const char *name, const char *expected)
{
    const hid_t attribute = H5Aopen_by_name(file, object, name, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t type = H5Aget_type(attribute);
    char *text = NULL;
    g_assert_cmpint(H5Aread(attribute, type, (void *)&text), >=, 0);
    g_assert_cmpstr(text, ==, expected);
    H5free_memory(text);
    H5Tclose(type);
    H5Aclose(attribute);
}

/* The lattice stored in the file, run again through the library, gives the stored records. */
static void run_file_describes_itself(void)
{
    expect("$K run ring.json -o run.h5 --set rf_kick.voltage=2.5e6", 0, "", "");
    g_autofree char *path = scratch_file("run.h5", NULL);
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    assert_attribute(file, "/", "format", "kickdrift run");
    assert_attribute(file, "plugins", "rf_kick", "1.0");
    assert_attribute(file, "monitors/m/sigma_dE", "unit", "eV");
    g_assert_cmpint(H5Aexists(file, "format_version"), >, 0);
    const hid_t dataset = H5Dopen2(file, "lattice", H5P_DEFAULT), type = H5Dget_type(dataset);
    char *lattice = NULL;
    g_assert_cmpint(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (void *)&lattice), >=, 0);

    g_autoptr(kd_tracker) tracker = start(lattice, &on_cpu);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track(tracker, 2500);
    g_autofree double *turns = read_series(file, "monitors/m/turn", 1251);
    g_autofree double *spreads = read_series(file, "monitors/m/sigma_dE", 1251);
    g_assert_cmpfloat(turns[1250], ==, 2499);
    for (int row = 0; row < 1250; row++) {
        g_assert_cmpfloat(turns[row], ==, 2 * row);
        g_assert_cmpfloat(spreads[row], ==, g_array_index(records.of[0], double, 8 * row + 6));
    }
    H5free_memory(lattice);
    H5Tclose(type);
    H5Dclose(dataset);
    H5Fclose(file);
}

static void saved_beam_goes_on(void)
{
    expect("run() { $K run ring.json --set ring.momentum=26e9 \"$@\" >/dev/null || exit; };"
           "printf 'dt,dE\\n2e-9,1e7\\n1e-9,-9e10\\n' >0.csv; run --beam 0.csv --turns 30 "
           "--save-beam a.csv;"
           "run --beam 0.csv --turns 10 --save-beam b.csv; run --beam b.csv --turns 20 --save-beam "
           "b.csv;"
           "cmp a.csv b.csv && head -1 a.csv && tail -1 a.csv | cut -d, -f3-",
           0, "dt,dE,lost_turn,lost_element\n0,2\n", "");
}

static void openpmd_reads_back(void)
{
    expect("printf 'dt,dE,lost_turn,lost_element\\n2.1e-9,0.1,-1,-1\\n1e-9,-3e10,7,1\\n' >in.csv &&"
           "$K run ring.json --beam in.csv --turns 0 --save-beam a.csv &&"
           "$K run ring.json --beam in.csv --turns 0 --save-beam a.h5 &&"
           "$K run ring.json --beam a.h5 --turns 0 --save-beam b.csv && cmp a.csv b.csv",
           0, "(1 lost)", "");
    /* Runaways: px beyond the whole momentum, and less energy than the mass. */
    expect(
        "printf 'dt,dE,px\\n0,1e6,1.5\\n0,-2.5e10,0\\n0,-3e10,0\\n' >wild.csv; W='run ring.json "
        "--turns 0 --set elements=[{\"type\":\"multipole\"},{\"type\":\"drift\",\"solver\":"
        "\"linear\"}]'; set -f; $K $W --beam wild.csv --save-beam w.csv && $K $W --beam "
        "wild.csv --save-beam w.h5 && $K $W --beam w.h5 --save-beam back.csv && cmp w.csv back.csv",
        0, "(0 lost)", "");
    expect("$K check ring.json --beam a.h5 --set ring.particle=positron", 2, "",
           "a.h5: its speciesType is \"proton\"");
    expect("head -c 900 a.h5 >cut.h5; $K check ring.json --beam cut.h5", 2, "",
           "cut.h5: cannot open it as HDF5");
    expect("$K run ring.json --turns 1 -o run.h5 >/dev/null && $K check ring.json --beam run.h5", 2,
           "", "run.h5: not an openPMD beam");
    expect("cp a.h5 old.h5; ulimit -f 4; $K run ring.json --beam a.h5 --turns 0 --save-beam a.h5",
           1, "", "a.h5: cannot write it");
    expect("cmp a.h5 old.h5", 0, "", "");
}

static void failures_leave_files_alone(void)
{
    expect("echo old >run.h5; echo old >beam.csv", 0, "", "");
    expect("$K run ring.json -o run.h5 --save-beam beam.csv --particles 1e14", 2, "",
           "GB of memory");
    expect("$K run ring.json -o run.h5 --save-beam no/beam.csv", 2, "",
           "no/beam.csv: cannot write it");
    expect("$K run ring.json --save-beam ring.json", 2, "", "would replace the lattice");
    expect("ulimit -f 40; $K run ring.json -o run.h5 --save-beam beam.csv", 1, "",
           "run.h5: cannot write it");
    expect("ulimit -f 12; $K run ring.json --save-beam beam.csv", 1, "",
           "beam.csv: cannot write it");
    /* These rows are longer than the check of room expects, so the write itself fails. */
    expect("{ echo dt,dE,lost_turn; seq -f %g.1e-30,-1.1e-30,123456789 10; } >in.csv; ulimit -f 1;"
           "$K run ring.json --beam in.csv --turns 0 --save-beam beam.csv; said=$?; rm in.csv; "
           "exit $said",
           1, "", "beam.csv: cannot write it: ");
    expect("$K run ring.json --save-beam beam.csv --device cpu --turns 1e11 --set "
           "m.every=1e6 &"
           "until ls beam.csv.part-* >/dev/null 2>&1; do sleep 0.05; done; kill $!; wait $!",
           1, "", "interrupted");
    expect("$K run ring.json -o beam.csv", 2, "", "a run file is HDF5");
    expect("$K run ring.json --particles 9000 --turns 1 --save-beam /dev/stdout | head -1", 0,
           "dt,dE", "cannot write");
    expect("mkdir p; head -c 5000 \"$KICKDRIFT_TEST_PLUGINS\"/damper.so >p/a.so; $K run ring.json "
           "--plugin-path p; s=$?; rm -r p; exit $s",
           2, "", "p/a.so: the file is cut short");
    expect("cat run.h5 beam.csv", 0, "old\nold\n", "");
    expect_files("beam.csv ring.json run.h5");
}

static void missing_gpu(void)
{
    expect("CUDA_VISIBLE_DEVICES= $K run ring.json --device cuda -o run.h5", 2, "", "GPU");
    expect_files("ring.json");
}

static void gpu_falls_back(void)
{
    if (skipped_without_gpu())
        return;
    expect("$K run ring.json --device cpu --save-beam a.csv", 0, "", "");
    expect(
        "KICKDRIFT_NVRTC=none $K run ring.json --device cuda --save-beam b.csv && cmp a.csv b.csv",
        0, "", "running each element's own kernel");
    expect("$K run ring.json --device cuda --particles 1e12", 2, "", "but cuda:0 has");
    expect("$K run ring.json --device cuda:99", 2, "", "no GPU cuda:99");
    expect("$K run ring.json --particles 1e7", 0, "", "Device: cuda:0");
}

static void kernel_cache(void)
{
    g_auto(result) first = shell("KICKDRIFT_CACHE_DIR=cache $K check ring.json");
    if (!strstr(first.out, "passes compile")) {
        g_test_skip("no NVRTC");
        return;
    }
    const char *check =
        "export KICKDRIFT_CACHE_DIR=cache; $K check ring.json --set rf_kick.voltage=3e6";
    g_autofree char *same = g_strconcat(check, "; ls cache | wc -l", NULL);
    g_autofree char *mended = g_strconcat("cp cache/* good; truncate -s 999 cache/*; ", check,
                                          " && cmp good cache/*", NULL);
    expect(same, 0, "is valid\n1\n", "");
    expect(mended, 0, "passes compile", "");
    expect("export KICKDRIFT_CACHE_DIR=shared; for i in 1 2 3 4; do $K check ring.json & done | "
           "grep -c 'passes compile'; ls shared | wc -l; cmp good shared/*",
           0, "4\n1\n", "");
    expect("KICKDRIFT_CACHE_DIR=ring.json/cache $K check ring.json | grep -A9 'passes compile'", 0,
           "on a large GPU", "");
}

#define SHOT "$KICKDRIFT_TEST_DATA/lattices/hollow_bunch.dat"

static void other_commands_keep_their_inputs(void)
{
    expect("sed '13s/.*/samples.csv/;98q' " SHOT " >head.dat; sed 1,98d " SHOT " >samples.csv;"
           "$K tomo head.dat --iterations 1 --particles-a-side 1 --save-image samples.csv",
           2, "", "would replace an input");
    expect("cp $KICKDRIFT_TEST_DATA/lattices/fodo_ring.json part.json;"
           "sed 's/\"format\"/\"include\": \"ring.json\", &/' part.json >top.json; $K optics "
           "top.json -o ring.json",
           2, "", "or a file of it");
    expect("$K optics part.json -o a.csv >/dev/null && $K optics part.json -o /dev/stdout >b.csv "
           "&& cmp a.csv b.csv",
           0, "", "");
}

static void slopes_are_no_momenta(void)
{
    expect("R=\"run $KICKDRIFT_TEST_DATA/lattices/fodo_ring.json --turns 0 --beam in.csv\";"
           "printf 'dt,dE,px [mrad],py [1]\\n0,0,500,0.25\\n' >in.csv; $K $R --save-beam out.csv "
           ">/dev/null && cat out.csv &&"
           "printf 'dt,dE,px [keV/c]\\n0,0,1\\n' >in.csv && ! $K $R",
           0, ",0.5,0,0.25,", "to 1 or rad");
}

static void verify_needs_a_beam(void)
{
    expect("$K verify ring.json --compare precision --turns 3 --set beam.bunches.turns=50", 1, "",
           "or was injected");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/program/inputs-kept", other_commands_keep_their_inputs);
    g_test_add_func("/program/slopes", slopes_are_no_momenta);
    g_test_add_func("/program/verify-waiting", verify_needs_a_beam);
    g_test_add_func("/program/usage", usage);
    g_test_add_func("/program/examples", examples_run);
    g_test_add_func("/program/run-file", run_file_describes_itself);
    g_test_add_func("/program/saved-beam", saved_beam_goes_on);
    g_test_add_func("/program/openpmd", openpmd_reads_back);
    g_test_add_func("/program/failures", failures_leave_files_alone);
    g_test_add_func("/program/missing-gpu", missing_gpu);
    g_test_add_func("/program/gpu-falls-back", gpu_falls_back);
    g_test_add_func("/program/kernel-cache", kernel_cache);
}
