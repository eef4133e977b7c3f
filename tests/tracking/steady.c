/* What does not change is not worked out again, and that changes no bit. */
#include "magnets.h"

#include <unistd.h>

static void set(kd_tracker *tracker, const char *key, const char *value)
{
    g_autofree char *quoted = with_quotes(value);
    OK(kd_tracker_set(tracker, key, quoted, &last_error));
}

static void assert_calls(const char *diary, const char *expected)
{
    g_autofree char *calls = NULL;
    g_assert_true(g_file_get_contents(diary, &calls, NULL, NULL));
    g_assert_cmpstr(calls, ==, expected);
    g_assert_cmpint(truncate(diary, 0), ==, 0);
}

static void calls_are_few(void)
{
    g_autofree char *diary = scratch_file("diary", "");
    g_autofree char *text = g_strdup_printf(
        LATTICE(SPS, "'beam': {'intensity': 1}",
                "{'type': 'frugal', 'name': 'one', 'diary': '%1$s', 'share': 1e-9}, "
                "{'type': 'frugal', 'name': 'other', 'diary': '%1$s', 'share': 0}," KICK "," DRIFT),
        diary);
    kd_tracker *tracker = start_with(text, &on_cpu, 1, NULL, NULL);
    track(tracker, 20000);
    assert_calls(diary, "cctt");
    set(tracker, "one.share", "2e-9");
    track(tracker, 100);
    assert_calls(diary, "ct");
    set(tracker, "one.share", "3e-9");
    set(tracker, "rf_kick.voltage", "1e6");
    track(tracker, 100);
    assert_calls(diary, "cdt");
    g_assert_false(kd_tracker_set(tracker, "one.share", "2", NULL));
    track(tracker, 100);
    assert_calls(diary, "cdcd");
    kd_tracker_free(tracker);
    assert_calls(diary, "ddd");
}

/* Long enough that only the changes of a row go to a GPU. */
#define LONG_RING(cavity)                                                                          \
    LATTICE(SYNCHROTRON ", " MAGNETS, "'beam': {'intensity': 1}",                                  \
            "{'type': 'multipole', 'name': 'a.b', 'normal': [1e-5, 1e-4], 'shift_x': 1e-4}, "      \
            "{'type': 'quadrupole', 'name': 'trim', 'length': 0.01, 'k1': 0.01}, "                 \
            "{'repeat': 240, 'elements': ['cell']}, {'use': 'sf', 'name': 'last'}," cavity)

static const struct {
    const char *key, *form;
    double size;
} knobs[] = {{"trim.k1", "%g", 0.01},
             {"trim.factor", "%g", 1},
             {"elements[1].k1", "%g", 0.01},
             {"a.b.normal[1]", "%g", 1e-4},
             {"a.b.normal", "[%1$g, 1e-4]", 1e-5},
             {"a.b.normal", "[%1$g, %1$g, %1$g]", 1e-5},
             {"a.b.shift_x", "%g", 1e-4},
             {"a.b.factor", "{'turn': [0, 1e9], 'value': [%1$g, %1$g]}", 1},
             {"a.b.factor", "%g", 1},
             {"last.k2", "%g", 0.4},
             {"sf.k2", "%g", 0.4},
             {"qd.k1", "%g", -0.56},
             {"dipole.entry.angle", "%g", 0.13},
             {"cavity.voltage", "%g", 4e4}};

static void check_changes(const char *text, const setting *where)
{
    const char *const names[] = {"x", "px", "y", "py", "dt", "dE"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, where);
    OK(kd_tracker_new_beam(tracker, 64, &last_error));
    double offsets[64];
    for (int i = 0; i < 64; i++)
        offsets[i] = g_rand_double_range(random, -1e-3, 1e-3);
    OK(kd_tracker_write(tracker, "x", 0, 64, offsets, &last_error));
    for (int round = 0; round < 8; round++) {
        for (int count = g_rand_int_range(random, 1, 4); count > 0; count--) {
            const int k = g_rand_int_range(random, 0, G_N_ELEMENTS(knobs));
            g_autofree char *value = g_strdup_printf(
                knobs[k].form, knobs[k].size * g_rand_double_range(random, 0.99, 1.01));
            g_autofree char *quoted = with_quotes(value);
            set(tracker, knobs[k].key, value);
            OK(kd_lattice_set(lattice, knobs[k].key, quoted, &last_error));
        }
        g_autoptr(kd_tracker) fresh = open_tracker(lattice, &on_cpu);
        OK(kd_tracker_new_beam(fresh, 64, &last_error));
        for (size_t c = 0; c < G_N_ELEMENTS(names); c++) {
            g_autofree double *values = column(tracker, names[c]);
            OK(kd_tracker_write(fresh, names[c], 0, 64, values, &last_error));
        }
        const int turns = g_rand_int_range(random, 1, 6);
        track(tracker, turns);
        track(fresh, turns);
        g_autofree double *found = column(tracker, "x"), *expected = column(fresh, "x");
        g_assert_true(isfinite(found[0]));
        g_assert_cmpmem(found, 64 * sizeof *found, expected, 64 * sizeof *expected);
    }
}

static void changes_equal_a_new_lattice(const setting *where)
{
    check_changes(LONG_RING("{'type': 'cavity', 'harmonic': 80, 'voltage': 4e4}"), where);
    check_changes(LONG_RING("{'type': 'cavity', 'harmonic': 80, 'voltage': 4e4, 'phase': {'turn': "
                            "[0, 1e9], 'value': [0, 0]}}"),
                  where);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/steady/calls", calls_are_few);
    add_device_test("/steady/changes", changes_equal_a_new_lattice);
}
