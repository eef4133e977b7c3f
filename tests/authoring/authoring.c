/* The commands for authors of plugins: check-plugin, verify and new-plugin. */
#include "shell.h"

#include <kickdrift/plugin.h>
#include <string.h>

typedef struct {
    const char *fault, *check, *reason;
} breakage;

static const breakage breakages[] = {
    {"no_help", "declarations", "\"slope\" needs one line of .help"},
    {"overlap", "declarations", "\"other\" overlaps an earlier one"},
    {"bad_default", "declarations", "other: expected true or false"},
    {"no_example", "tracks", "slope: missing"},
    {"crash", "tracks", "it crashed"},
    {"not_finite", "tracks", "ends not finite"},
    {"not_cuda", "compiles", "kernel.h(71): error"},
    {"turn_overruns", "constants", "beyond the .state_size"},
    {"turn_changes_self", "constants", "changes `self`"},
    {"host_pointer", "constants", "puts a pointer into kd_constants"},
    {"frozen_program", "constants", "do not follow the program \"slope\""},
    {"reads_beyond", "writes", "reads beyond the end of a buffer"},
    {"race", "writes", "the items of fill depend on their order"},
    {"idle", "writes", "changes no particle"},
    {"map_writes", "writes", "kick changes the buffer \"table\""},
    {"solve_writes", "writes", "fill changes the buffer \"fixed\""},
    {"solve_overruns", "writes", "beyond the 2 items of the buffer \"table\""},
    {"writes_column", "writes", "changes the column dt"},
    {"moves_lost", "writes", "moves a lost particle"},
    {"cell_above", "cells", "a cell out of range, such as 1,"},
    {"cell_below", "cells", "a cell out of range, such as -2,"},
    {"map_divides", "empty", "when a range starts after its deposit"},
    {"solve_divides", "empty", "when the beam is outside the window"},
    {"counter", "same bits", "in a second run"},
    {"hidden_state", "restores", "after saving and restoring, item 0 of d"},
    {"gpu_differs", "GPU", "fused on the GPU"},
    {"not_symplectic", "symplectic", "by 1e-07 of itself"},
};

/* The first check to fail is the one for that fault. */
static void fault_is_found(const void *data)
{
    const breakage *test = data;
    if (strcmp(test->check, "GPU") == 0 && skipped_without_gpu())
        return;
    g_autofree char *command = g_strdup_printf("$K check-plugin $P/faults/%s.so", test->fault);
    g_autofree char *line = g_strdup_printf("FAILED   %s ", test->check);
    g_auto(result) run = shell(command);
    if (strcmp(test->check, "compiles") == 0 && strstr(run.out, "skipped  compiles")) {
        g_assert_null(g_getenv("KICKDRIFT_REQUIRE_NVRTC"));
        g_test_skip("no NVRTC");
        return;
    }
    assert_mentions(run.out, line);
    g_assert_true(strstr(run.out, "FAILED") == strstr(run.out, line));
    assert_mentions(strstr(run.out, line), test->reason);
    g_assert_cmpint(run.status, ==, 1);
}

static void sound_plugins_conform(void)
{
    expect("$K check-plugin $P/faults/sound.so", 0, "ok       symplectic", "");
    expect("$K check-plugin $P/other_abi/foreign.so", 1, "FAILED   loads", "");
    expect("$K check-plugin gone.so", 2, "", "gone.so: no such file");
    expect("$K check-plugin $P/damper.so --lattice ring.json", 1, "does not use the type", "");
    expect("sed 's/\"moments\"/\"damper\", \"middle\": 2.5e-9, \"gain\": 0.1/' ring.json > "
           "own.json && "
           "$K check-plugin $P/damper.so --lattice own.json",
           0, "damper.so conforms", "");
}

static void bundled_plugin_conforms(const void *file)
{
    if (skipped_under_sanitizers())
        return;
    g_autofree char *quoted = g_shell_quote(file);
    g_autofree char *command = g_strconcat("$K check-plugin ", quoted, NULL);
    expect(command, 0, have_gpu() ? "ok       GPU" : "ok       restores", "");
}

#define WITH(fault)                                                                                \
    " ring.json --plugin-path $P/faults/" fault ".so --set "                                       \
    "'elements[1]={\"type\": \"broken\", \"slope\": 1e13}' --set beam.distribution.sigma_dE=2e7 "  \
    "--set beam.distribution.center_dt=2e-9"

static void verify_precisions(void)
{
    expect("$K verify ring.json --compare precision", 0, "agree within 0.01", "Single: cpu");
    expect("$K verify ring.json --compare precision --tolerance 1e-12", 1,
           "after \"m\" (elements[0]) in turn 0", "");
    expect("$K verify --compare precision" WITH("sound"), 0, "all turns in one call", "");
    expect("$K verify --compare precision" WITH("single_differs"), 1,
           "after \"broken\" (elements[1]) in turn 0", "");
    expect("CUDA_VISIBLE_DEVICES= $K verify ring.json", 2, "", "--compare precision still works");
    expect("$K verify ring.json --compare precision --plugin-path $P --set 'elements[0]={\"type\": "
           "\"scatter\", \"rms\": 0, \"limit\": -1}'",
           1, "", "no particle lived");
    expect("$K verify ring.json --compare all", 2, "", "use devices, fusion or precision");
    expect("$K verify ring.json --compare precision --turns 0", 2, "", "would compare nothing");
    expect("$K verify ring.json --compare precision --tolerance x", 2, "", "give a number");
}

static void verify_devices(void)
{
    if (skipped_without_gpu())
        return;
    expect("$K verify $KICKDRIFT_TEST_DATA/lattices/sps_impedance.json --particles 1e5", 0, "agree",
           "cuda:0");
    expect("$K verify ring.json --compare fusion --tolerance 0", 0, "agree within 0", "not fused");
    expect("$K verify ring.json --precision single --tolerance 0", 0, "agree within 0", "");
    expect("$K verify" WITH("gpu_differs"), 1, "after \"broken\" (elements[1]) in turn 0", "");
}

static void one_type_twice(void)
{
    expect("mkdir a b && cp $P/scatter.so a && cp $P/scatter.so b && "
           "$K check ring.json --plugin-path a --plugin-path b",
           0, "is valid", "type \"scatter\" is taken from a/scatter.so, not b/scatter.so");
    expect("cp $P/scatter.so a/other.so && $K elements --plugin-path a", 2, "",
           "a/other.so and a/scatter.so both claim the type \"scatter\"");
}

static void new_projects(void)
{
    expect("$K new-plugin mine && LC_ALL=C ls mine | xargs && ! grep -r my_plugin mine", 0,
           "Makefile kernel.h lattice.json mine.c test.sh", "");
    expect("$K new-plugin mine", 2, "", "mine: cannot make the folder");
    expect("$K new-plugin 'My Plugin'", 2, "", "cannot be a type");
    expect("$K new-plugin drift", 2, "", "is taken by");
    expect("$K new-plugin other --template kick", 2, "", "random, collective");
}

TESTS_OF_THIS_FILE
{
    for (size_t i = 0; i < G_N_ELEMENTS(breakages); i++) {
        g_autofree char *path = g_strconcat("/authoring/faults/", breakages[i].fault, NULL);
        g_test_add_data_func(path, &breakages[i], fault_is_found);
    }
    g_autoptr(kd_registry) bundled = kd_registry_new(NULL, NULL);
    const kd_plugin *plugin = NULL;
    for (size_t i = 0; (plugin = kd_registry_get_plugin(bundled, i)); i++) {
        g_autofree char *path = g_strconcat("/authoring/bundled/", plugin->type, NULL);
        g_test_add_data_func_full(
            path, g_canonicalize_filename(kd_registry_get_file(bundled, plugin), NULL),
            bundled_plugin_conforms, g_free);
    }
    g_test_add_func("/authoring/sound", sound_plugins_conform);
    g_test_add_func("/authoring/verify-precisions", verify_precisions);
    g_test_add_func("/authoring/verify-devices", verify_devices);
    g_test_add_func("/authoring/one-type-twice", one_type_twice);
    g_test_add_func("/authoring/new-plugin", new_projects);
}
