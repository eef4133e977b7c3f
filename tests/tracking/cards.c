/* Cards and drivers that are not here, through a stand-in for the driver. */
#include "shell.h"

#include <string.h>

/* Long enough for any GPU to beat one core. */
#define LONG_RUN "$K run ring.json --particles 1e5 --turns 8000 --set m.every=1e4 --threads 1"
#define STAND_IN                                                                                   \
    "mkdir -p lib; cp $P/driver/stand_in.so lib/libcuda.so.1; "                                    \
    "export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; "

static bool skipped_without_stand_in(void)
{
    g_auto(result) run = shell("test -f $P/driver/stand_in.so");
    if (run.status != 0)
        g_test_skip("built without CUDA");
    return run.status != 0;
}

/* Ends the run as soon as it has named its device. */
static char *opening_words(const char *variables, const char *command)
{
    g_autofree char *script = g_strconcat(
        STAND_IN "rm -f said; mkfifo said;", variables, " ", command,
        " 2>said >/dev/null & sed '/^Device/q' said; kill -9 $! 2>/dev/null; wait", NULL);
    g_auto(result) run = shell(script);
    return g_steal_pointer(&run.out);
}

static void auto_leaves_a_card_that_cannot_load_kernels(void)
{
    if (skipped_without_stand_in())
        return;
    /* The run looks long, but the cut leaves few particles to track. */
    expect(STAND_IN
           "set -f; export KICKDRIFT_SIMD=baseline; R='run ring.json --particles 2e4 --turns 7000 "
           "--set elements[0]={\"type\":\"cut\",\"max_dt\":2e-9} --threads 1'; STAND_IN_CARD=P100 "
           "$K $R 2>said; s=$?; cat said >&2;"
           "[ $(grep -c warning said) = 1 ] && grep -q 'Device: cpu' said && exit $s",
           0, "Tracked", "using the CPU, because the P100 (compute capability 6.0) cannot load");
    /* The core's kernels load, but none of a plugin. */
    const char *const cases[] = {"STAND_IN_DRIVER=10020", "STAND_IN_LOADS=1"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *said = opening_words(cases[i], LONG_RUN " --no-fusion");
        assert_mentions(said, "Device: cpu");
    }
}

static void a_card_that_is_asked_for_is_refused_with_advice(void)
{
    if (skipped_without_stand_in())
        return;
    expect(STAND_IN "STAND_IN_DRIVER=10020 $K run ring.json --device cuda", 1, "",
           "its driver is for CUDA 10.2, so update the driver");
    expect(STAND_IN "STAND_IN_CARD=V100 STAND_IN_LOADS=0 $K run ring.json --device cuda 2>&1 |"
                    "grep -E 'CUDA 13.*with CUDA 11.8 or 12|CUDA 1[12]'",
           0, "V100 (compute capability 7.0)", "");
}

static void auto_knows_that_a_t4_is_slow_with_doubles(void)
{
    static const struct {
        const char *card, *precision, *device;
    } cases[] = {{"H100", "double", "cuda:0"},
                 {"A100", "double", "cuda:0"},
                 {"T4", "double", "cpu"},
                 {"T4", "single", "cuda:0"}};
    if (skipped_without_stand_in())
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *card =
            g_strconcat("OMP_WAIT_POLICY=passive STAND_IN_CARD=", cases[i].card, NULL);
        g_autofree char *command = g_strconcat("$K run ring.json --particles 1e6 --turns 1e6 --set "
                                               "m.every=1e6 --no-fusion --threads 64 --precision ",
                                               cases[i].precision, NULL);
        g_autofree char *said = opening_words(card, command);
        g_autofree char *device = g_strconcat("Device: ", cases[i].device, NULL);
        assert_mentions(said, device);
    }
}

/* A T4 has the least shared memory, and 40 processors. */
static void members_share_launches_that_fit_the_card(void)
{
    if (skipped_without_stand_in())
        return;
    expect(STAND_IN
           "STAND_IN_CARD=T4 STAND_IN_LAUNCHES=blocks $K scan ring.json --device cuda "
           "--particles 500 --turns 20 --vary beam.intensity=1e9:1e11:100 >/dev/null && "
           "awk '{ all += $1 } END { print (all >= 100 && NR < all / 2) ? \"shared\" : NR }' "
           "blocks",
           0, "shared", "50 members at a time, on 1 GPU");
    expect(STAND_IN "STAND_IN_CARD=T4 $K run $KICKDRIFT_TEST_DATA/lattices/sps_bunch_train.json "
                    "--device cuda --turns 3",
           0, "Tracked", "T4, fused");
}

static void members_spread_over_the_cards(void)
{
    if (skipped_without_stand_in())
        return;
    expect(STAND_IN
           "STAND_IN_CARD=T4 STAND_IN_COUNT=3 STAND_IN_LAUNCHES=blocks $K scan ring.json --device "
           "cuda "
           "--particles 500 --turns 20 --vary beam.intensity=1e9:1e11:30 >/dev/null && "
           "awk '{ used[$2] = 1 } END { print \"cards\", used[0] + used[1] + used[2] }' blocks",
           0, "cards 3", "on 3 GPUs");
}

/* What stands in for NVRTC lacks its functions, so the message shows that it was taken. */
static void nvidias_wheels_are_taken_if_the_driver_serves_them(void)
{
#define CHECK_WITH_WHEEL(folder, file, driver)                                                     \
    STAND_IN "rm -rf nvidia; mkdir -p nvidia/" folder "; cp lib/libcuda.so.1 nvidia/" folder       \
             "/" file "; KICKDRIFT_NVIDIA_PATH=absent:nvidia STAND_IN_DRIVER=" driver              \
             " $K check ring.json | grep -c 'NVRTC is too old'"
    if (skipped_without_stand_in())
        return;
    expect(CHECK_WITH_WHEEL("cuda_nvrtc/lib", "libnvrtc.so.11.2", "11080"), 0, "1", "");
    expect(CHECK_WITH_WHEEL("cu13/lib", "libnvrtc.so.13", "12040"), 1, "0", "");
}

static void a_grid_runs_as_fused_passes(void)
{
#define WITH_GRID                                                                                  \
    " $K run ring.json --device cuda --particles 100 --turns 2 --set "                             \
    "'elements[0]={\"type\":\"space_charge_grid\",\"span\":1,\"cells\":[8,8,8]}'"
    if (skipped_without_stand_in())
        return;
    expect(STAND_IN "KICKDRIFT_CUFFT=$PWD/lib/libcuda.so.1" WITH_GRID, 0, "Tracked", "H100, fused");
}

static void plugins_are_built_for_what_their_nvcc_knows(void)
{
#define TARGETS_OF(cards)                                                                          \
    "printf '#!/bin/sh\\nprintf \"sm_%%s\\\\\\\\n\" " cards "\\n' >nvcc; chmod +x nvcc;"           \
    "NVCC=./nvcc $(echo $K | sed s,/.libs/,/,)-build-plugin --targets"
    expect(TARGETS_OF("35 50 60 70 72 75 80 86 87 89 90"), 0,
           "-arch=compute_70 -code=compute_70,sm_70,sm_80,sm_90\n", "");
    expect(TARGETS_OF("75 80 86 87 88 89 90 100 110 103 120 121"), 0,
           "-arch=compute_75 -code=compute_75,sm_75,sm_80,sm_90\n", "");
    expect(TARGETS_OF("35 52"), 2, "", "use CUDA 11.8 or later");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/cards/auto-falls-back", auto_leaves_a_card_that_cannot_load_kernels);
    g_test_add_func("/cards/advice", a_card_that_is_asked_for_is_refused_with_advice);
    g_test_add_func("/cards/double-rate", auto_knows_that_a_t4_is_slow_with_doubles);
    g_test_add_func("/cards/launches", members_share_launches_that_fit_the_card);
    g_test_add_func("/cards/grid", a_grid_runs_as_fused_passes);
    g_test_add_func("/cards/several", members_spread_over_the_cards);
    g_test_add_func("/cards/wheels", nvidias_wheels_are_taken_if_the_driver_serves_them);
    g_test_add_func("/cards/plugin-targets", plugins_are_built_for_what_their_nvcc_knows);
}
