/* Tracking backwards. */
#include "shell.h"

enum { PARTICLES = 301 };

#define HALF_DRIFT(solver) "{'type': 'drift', 'length': 3455.78, 'solver': '" solver "'}"
#define EVERY_INVERSE                                                                              \
    "{'type': 'moments', 'every': 3}, {'type': 'rf_kick', 'harmonic': 4620, 'voltage': {'turn': "  \
    "[0, 9000], 'value': [2e6, 3e6]}, 'noise': {'from': 200, 'to': 400, 'rms': 0.001},"            \
    "'modulation': {'amplitude': 0.01, 'frequency': 50}}," HALF_DRIFT(                             \
        "exact") ","                                                                               \
                 "{'type': 'barrier', 'voltage': 1e4, 'width': 2e-9, 'center': 2.5e-9},"           \
                 "{'type': 'rf_waveform', 'time': [0, 2.5e-9, 5e-9], 'voltage': [0, 1e3, 0]},"     \
                 "{'type': 'rf_waveform', 'time': [0, 1e-9, 5e-9], 'voltage': [0, -1e3, 0]},"      \
                 "{'type': 'expression', 'dE': '1e3 * sin(1e9 * dt + turn)', 'dt': '1e-21 * dE'}," \
                 "{'type': 'slope', 'slope': -1e13, 'center': 2.5e-9}, {'type': 'cut', 'max_dE': " \
                 "1e9}," HALF_DRIFT("linear")

static void assert_back_at(kd_tracker *tracker, const double *dt, const double *dE)
{
    g_autofree double *new_dt = column(tracker, "dt"), *new_dE = column(tracker, "dE");
    for (int64_t i = 0; i < PARTICLES; i++) {
        g_assert_cmpfloat_with_epsilon(new_dt[i], dt[i], 1e-8 * 0.4e-9);
        g_assert_cmpfloat_with_epsilon(new_dE[i], dE[i], 1e-8 * 3e7);
    }
}

/* Over more turns than a window holds, from and to the middle of a turn, and in pieces. */
static void returns(const setting *where)
{
    const kd_position first = {7, 3}, middle = {8400, 0}, last = {8500, 7};
    g_autoptr(kd_tracker) tracker = start(LATTICE(SPS_RAMP, BUNCH(301), EVERY_INVERSE), where);
    OK(kd_tracker_track_range(tracker, (kd_position){0, 0}, first, &last_error));
    g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
    OK(kd_tracker_track_range(tracker, first, last, &last_error));
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    OK(kd_tracker_track_back(tracker, last, middle, &last_error));
    OK(kd_tracker_track_back(tracker, middle, first, &last_error));
    assert_back_at(tracker, dt, dE);
    g_assert_cmpint(records.of[0]->len, ==, 0);
    g_assert_cmpint(kd_tracker_get_position(tracker).turn, ==, first.turn);
    g_assert_cmpint(kd_tracker_get_position(tracker).element, ==, first.element);
    g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), ==, 0);

    track(tracker, 20);
    OK(kd_tracker_track_back(tracker, kd_tracker_get_position(tracker), first, &last_error));
    assert_back_at(tracker, dt, dE);
}

static double *tracked_back(const setting *where, int64_t turns_a_call)
{
    g_autoptr(kd_tracker) tracker = start(LATTICE(SPS_RAMP, BUNCH(301), EVERY_INVERSE), where);
    for (int64_t turn = 60; turn > 0; turn -= turns_a_call)
        OK(kd_tracker_track_back(tracker, (kd_position){turn, 0},
                                 (kd_position){turn - turns_a_call, 0}, &last_error));
    return column(tracker, "dE");
}

static void same_bits(const setting *where)
{
    g_autofree double *whole = tracked_back(&(setting){.device = "cpu", .threads = 1}, 60);
    g_autofree double *pieces = tracked_back(where, 4);
    g_assert_cmpmem(whole, PARTICLES * sizeof *whole, pieces, PARTICLES * sizeof *pieces);
}

/* With no RF a particle slips evenly, so the turn in which it meets the cut is known. */
static void losses(const setting *where)
{
    const double dt[] = {0, 0}, dE[] = {1e7, -1e7};
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS, "'beam': {}", "{'type': 'cut', 'min_dt': -1e-10}," LINEAR_DRIFT),
                   where, 2, dt, dE);
    const kd_reference *at = kd_tracker_get_reference(tracker);
    const double step = at->period * at->slip_factor * dE[0] / (at->beta * at->momentum);
    int64_t turns[2], elements[2];
    OK(kd_tracker_track_back(tracker, (kd_position){100, 0}, (kd_position){0, 0}, &last_error));
    OK(kd_tracker_read_losses(tracker, 0, 2, turns, elements, &last_error));
    g_assert_cmpint(turns[0], ==, 100 - (int64_t)ceil(1e-10 / step));
    g_assert_cmpint(elements[0], ==, 0);
    g_assert_cmpint(turns[1], ==, -1);
    g_autofree double *ends = column(tracker, "dt");
    assert_close(ends[1], 100 * step, 1e-12);
}

static void assert_no_way_back(const char *text, const char *message)
{
    g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
    kd_error *error = NULL;
    track(tracker, 5);
    refused(kd_tracker_track_back(tracker, (kd_position){5, 0}, (kd_position){0, 0}, &error),
            &error, message);
    track(tracker, 1);
}

static void refusals(void)
{
    const char *wake =
        LATTICE(SPS, BUNCH(9), PROFILE(64) "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT);
    assert_no_way_back(wake, "elements[1]: cannot track back through \"impedance\"");
    assert_no_way_back(
        LATTICE(SPS, BUNCH(9), KICK ", {'type': 'expression', 'dE': '-dE / 1e3'}," DRIFT),
        "declares no inverse");
    assert_no_way_back(
        LATTICE(SPS,
                "'beam': {'particles': 10, 'distribution': {'type': 'gaussian', "
                "'sigma_dt': 4e-10}, 'bunches': {'buckets': [0, 3], 'turns': [0, 2]}}",
                KICK "," DRIFT),
        "past the injection in turn 2");
    g_autoptr(kd_tracker) tracker = start(wake, &on_cpu);
    kd_error *error = NULL;
    OK(kd_tracker_track_back(tracker, (kd_position){3, 0}, (kd_position){2, 2}, &last_error));
    refused(kd_tracker_track_back(tracker, (kd_position){1, 0}, (kd_position){2, 0}, &error),
            &error, "later place");
}

static void wrong_inverse_is_found(void)
{
    expect("$K check-plugin $P/slope.so", 0, "ok       inverse", "");
    expect("sed 's/\"moments\".*\"every\": 2/\"slope\", \"slope\": 1e13, \"flaw\": 5/' ring.json "
           "> own.json && $K check-plugin $P/slope.so --lattice own.json",
           1, "FAILED   inverse", "");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/backwards/returns", returns);
    add_device_test("/backwards/same-bits", same_bits);
    add_device_test("/backwards/losses", losses);
    g_test_add_func("/backwards/refusals", refusals);
    g_test_add_func("/backwards/wrong-inverse", wrong_inverse_is_found);
}
