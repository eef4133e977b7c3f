/* What depends on a variable follows it: from turn to turn if it is a program, and when it is set.
 */
#include "magnets.h"

#include <unistd.h>

enum { PARTICLES = 3, TURNS = 24 };

static const char *const columns[] = {"dt", "dE", "x", "px", "y", "py"};

static void set_number(kd_tracker *tracker, const char *key, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    OK(kd_tracker_set(tracker, key, g_ascii_dtostr(text, sizeof text, value), &last_error));
}

static kd_tracker *start_off_axis(const char *text, const setting *where)
{
    kd_tracker *tracker =
        start_with(text, where, PARTICLES, (double[]){0, 1e-9, -2e-9}, (double[]){0, 1e5, 2e5});
    OK(kd_tracker_write(tracker, "x", 0, PARTICLES, (double[]){1e-3, -2e-3, 0}, &last_error));
    OK(kd_tracker_write(tracker, "y", 0, PARTICLES, (double[]){1e-3, 1e-3, -1e-3}, &last_error));
    return tracker;
}

static void assert_same(kd_tracker *one, kd_tracker *other)
{
    for (size_t c = 0; c < G_N_ELEMENTS(columns); c++) {
        g_autofree double *a = column(one, columns[c]), *b = column(other, columns[c]);
        for (int i = 0; i < PARTICLES; i++)
            g_assert_cmpfloat(a[i], ==, b[i]);
    }
}

/* Each takes `a`, which starts at 0, or `b`. */
static const char *const followers[] = {
    "{'type': 'multipole', 'normal': ['2e-5 * a^2', 0, '0.1 * sin(a * b)'], 'skew': [0, '1e-3 * "
    "a']}",
    "{'type': 'multipole', 'normal': [0, 0, 0, 0, '1e4 * a', 0, 0, 0, '1e15 * b'], 'factor': '1 + "
    "a'}",
    "{'type': 'quadrupole', 'length': 0.5, 'k1': '0.01 * a - 0.005 * b', 'shift_x': '1e-4 * b'}",
    "{'type': 'sextupole', 'length': 0.2, 'k2': 'a / (1 + b)'}",
    "{'type': 'bend', 'length': 1, 'angle': 0.01, 'k0': '0.01 + 1e-5 * a', 'roll': '1e-3 * a', "
    "'exit': {'angle': '0.1 * a'}}",
    "{'type': 'dipole_edge', 'k0': '0.01 * a', 'angle': 0.1}",
    "{'type': 'transverse_map', 'x': {'tune': '0.01 * b', 'beta': '10 + a'}, 'y': {'tune': 0.01, "
    "'beta': 10}}",
    "{'type': 'rf_kick', 'harmonic': 4, 'voltage': '1e3 * b', 'modulation': {'amplitude': 0.1, "
    "'frequency': 1e4, 'phase': 'a'}}",
    "{'type': 'rf_waveform', 'time': [0, 1e-9, 3e-9], 'voltage': [0, '1e3 * a', 0]}",
    "{'type': 'expression', 'dE': '1e12 * a * dt + own', 'parameters': {'own': 'exp(b)'}}"};

#define RING_WITH                                                                                  \
    LATTICE("'variables': {'a': %s, 'b': %s}, " SYNCHROTRON ", " MAGNETS,                          \
            "'beam': {'intensity': 1}", "%s{'repeat': 2, 'elements': ['cell']}," CAVITY)

/* `a` goes by turn with a step, and `b` by time. */
static void like_setting_by_hand(const setting *where)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autofree char *file = scratch_file("checkpoint", NULL);
    for (size_t round = 0; round < G_N_ELEMENTS(followers); round++) {
        const double top = g_rand_double_range(random, 0.5, 1),
                     span = g_rand_double_range(random, 1e-6, 2e-6);
        g_autofree char *elements = g_strdup_printf(
                            "%s, %s,", followers[round],
                            followers[g_rand_int_range(random, 0, G_N_ELEMENTS(followers))]),
                        *a = g_strdup_printf(
                            "{'turn': [2, 10, 14, 14], 'value': [0, %1$.17g, %1$.17g, 0.25]}", top),
                        *b = g_strdup_printf("{'time': [0, %.17g], 'value': [0, 1]}", span),
                        *driven = g_strdup_printf(RING_WITH, a, b, elements),
                        *plain = g_strdup_printf(RING_WITH, "0", "0", elements);
        g_autoptr(kd_tracker) by_hand = start_off_axis(plain, &on_cpu),
                              whole = start_off_axis(driven, where),
                              in_parts = start_off_axis(driven, where),
                              resumed = start_off_axis(driven, where);
        for (int turn = 0; turn < TURNS; turn++) {
            const double time = kd_tracker_get_reference(by_hand)->time;
            set_number(by_hand, "variables.a", turn >= 14 ? 0.25 : top / 8 * CLAMP(turn - 2, 0, 8));
            set_number(by_hand, "variables.b", time < span ? 1 / span * time : 1);
            track(by_hand, 1);
        }
        track(whole, TURNS);
        assert_same(whole, by_hand);
        const kd_position stop = {g_rand_int_range(random, 3, 15), g_rand_int_range(random, 0, 3)};
        track(in_parts, 2);
        OK(kd_tracker_track_range(in_parts, kd_tracker_get_position(in_parts), stop, &last_error));
        OK(kd_tracker_save(in_parts, file, NULL, &last_error));
        OK(kd_tracker_restore(resumed, file, &last_error));
        OK(kd_tracker_track_range(resumed, stop, (kd_position){TURNS, 0}, &last_error));
        assert_same(resumed, by_hand);
    }
}

#define SMOOTH(variables, elements)                                                                \
    LATTICE("'variables': {" variables "}, " SPS, "'beam': {'intensity': 1}", elements "," DRIFT)
#define RISE "'u': {'turn': [0, 8], 'value': [0, 1]}"

/* A thin multipole gives px -= k0l + k4l x^4/4!, and the sum over turns of u^2 is not that of a
 * line. */
static void kicks(const setting *where)
{
    g_autoptr(kd_tracker)
        tracker =
            start_off_axis(SMOOTH(RISE, "{'type': 'multipole', 'normal': ['2e-3 * u^2']}"), where),
        decapole = start_off_axis(
            SMOOTH(RISE, "{'type': 'multipole', 'normal': [0, 0, 0, 0, '1e6 * u^2']}"), where);
    OK(kd_tracker_write(decapole, "y", 0, PARTICLES, (double[PARTICLES]){0}, &last_error));
    track(tracker, 12);
    track(decapole, 12);
    const double sum = 8.0 * 9 * 17 / 6 / 64 + 3;
    g_autofree double *px = column(tracker, "px"), *high = column(decapole, "px");
    assert_close(px[0], -2e-3 * sum, 1e-14);
    assert_close(high[0], -1e6 * sum * 1e-12 / 24, 1e-14);
}

/* A table that follows a program is a buffer, which is written again between turns. */
static void backwards(const setting *where)
{
    g_autoptr(kd_tracker) tracker = start_with(
        SMOOTH(RISE, "{'type': 'rf_waveform', 'time': [0, 1e-8], 'voltage': ['1e6 * u^2', 0]}"),
        where, 1, (double[]){5e-9}, NULL);
    track(tracker, 5);
    g_autofree double *there = column(tracker, "dE");
    track(tracker, 7);
    OK(kd_tracker_track_back(tracker, (kd_position){12, 0}, (kd_position){5, 0}, &last_error));
    g_autofree double *back = column(tracker, "dE");
    assert_close(there[0], 0.5e6 * 30 / 64, 1e-3);
    assert_close(back[0], there[0], 1e-12);
}

/* Its pieces are cut for a strength that it has only between the points of the program. */
static void strong_quadrupole(void)
{
    g_autoptr(kd_tracker) tracker =
        start_off_axis(LATTICE("'variables': {" RISE "}, " SYNCHROTRON, "'beam': {'intensity': 1}",
                               "{'type': 'quadrupole', 'length': 2, 'k1': '36 * u * (1 - u)'}"),
                       &on_cpu);
    OK(kd_tracker_track_range(tracker, (kd_position){4, 0}, (kd_position){5, 0}, &last_error));
    g_autofree double *x = column(tracker, "x"), *y = column(tracker, "y");
    assert_close(x[0], 1e-3 * cos(6), 1e-12);
    assert_close(y[0], 1e-3 * cosh(6), 1e-12);
}

static void ring_follows(void)
{
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE("'variables': {" RISE
                ", 't': {'time': [0, 1], 'value': [0, 1]}}, 'ring': {'particle': 'proton', "
                "'circumference': 100, 'momentum': '1e9 + 1e8 * u^2 + 1e12 * t', "
                "'gamma_transition': '5 + u^3'}",
                "'beam': {'intensity': 1}", DRIFT),
        &on_cpu, 1, NULL, NULL);
    for (int turn = 0; turn < 12; turn++, track(tracker, 1)) {
        const kd_reference *now = kd_tracker_get_reference(tracker);
        assert_close(now->momentum, 1e9 + 1e8 * pow(MIN(turn, 8) / 8.0, 2) + 1e12 * now->time,
                     1e-15);
        assert_close(now->compaction[0], pow(5 + pow(MIN(turn + 1, 8) / 8.0, 3), -2), 1e-15);
    }
}

static void assert_calls(const char *diary, const char *expected)
{
    g_autofree char *calls = NULL;
    g_assert_true(g_file_get_contents(diary, &calls, NULL, NULL));
    if (expected)
        g_assert_cmpstr(calls, ==, expected);
    g_assert_cmpint(truncate(diary, 0), ==, 0);
}

/* An outsider's element notes each create, turn and destroy. */
static void only_what_depends(void)
{
    g_autofree char *diary = scratch_file("diary", ""), *moving = scratch_file("moving", "");
    g_autofree char *text =
        g_strdup_printf(SMOOTH("'k': 0, 'l': 0, 'v': 0, 'twice': '2 * k', 'step': {'turn': [200, "
                               "200], 'value': [0, 1]}",
                               "{'type': 'frugal', 'diary': '%1$s', 'share': 'twice'}, {'type': "
                               "'frugal', 'diary': '%1$s', 'share': 'k + l'},"
                               "{'type': 'frugal', 'diary': '%2$s', 'share': '1e-6 * step'}, "
                               "{'type': 'rf_kick', 'harmonic': 1, 'voltage': 'v'}"),
                        diary, moving);
    kd_tracker *tracker = start_with(text, &on_cpu, 1, NULL, NULL);
    const double energy = kd_tracker_get_reference(tracker)->energy;
    track(tracker, 1);
    assert_calls(diary, "cctt");
    set_number(tracker, "variables.v", 1e-30);
    assert_calls(diary, "");
    set_number(tracker, "variables.l", 1e-9);
    assert_calls(diary, "ct");
    g_assert_false(kd_tracker_set(tracker, "variables.l", "2", NULL));
    assert_calls(diary, NULL);
    set_number(tracker, "variables.k", 1e-8);
    g_assert_false(kd_tracker_set(tracker, "variables.twice", "twice", NULL));
    assert_calls(diary, NULL);
    assert_calls(moving, NULL);
    track(tracker, 209);
    assert_calls(diary, "");
    g_autofree char *calls = NULL;
    g_assert_true(g_file_get_contents(moving, &calls, NULL, NULL));
    assert_mentions(calls, "ttcdtt");
    g_assert_true(strchr(calls, 'c') == strrchr(calls, 'c'));
    g_autofree double *dE = column(tracker, "dE");
    assert_close(dE[0], energy * (209 * 3.1e-8 + 10 * 1e-6), 1e-12);
    assert_calls(moving, NULL);
    kd_tracker_free(tracker);
    assert_calls(moving, "d");
}

static void late_readers(const setting *where)
{
    g_autoptr(kd_tracker) adding = start_with(
                              SMOOTH(RISE, "{'type': 'direct', 'adds': true, 'added': '64 * u^2'}"),
                              where, 1, NULL, NULL),
                          monitor =
                              start_with(SMOOTH(RISE, "{'type': 'direct', 'recorded': '64 * u^2'}"),
                                         where, 1, NULL, NULL);
    g_auto(recording) records = {0};
    record_into(&records, monitor);
    track(adding, 6);
    track(monitor, 1);
    track(monitor, 5);
    g_autofree double *dE = column(adding, "dE");
    g_assert_cmpfloat(dE[0], ==, 1 + 4 + 9 + 16 + 25);
    g_assert_cmpuint(records.of[0]->len, ==, 9);
    for (int k = 0; k < 3; k++)
        g_assert_cmpfloat(g_array_index(records.of[0], double, 3 * k + 2), ==, 4 * k * k);
    set_number(monitor, "beam.intensity", 2);
    double last = 0;
    OK(kd_tracker_read_record(monitor, 0, &last, 1, &last_error));
    g_assert_cmpfloat(last, ==, 16);
}

static void zeros_stay(void)
{
    g_autoptr(kd_lattice) lattice = parse(SMOOTH(
        "'k': 0",
        "{'type': 'multipole', 'normal': [0, 0, 'k', 0]}, {'type': 'dipole_edge', 'k0': 'k'}"));
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    g_autofree char *report = kd_tracker_describe(tracker, &last_error);
    assert_mentions(report, " multipole (order_2), dipole_edge (kick), drift");
}

/* The look ahead at load takes samples, so it misses one turn in a billion. */
static void late_fault(void)
{
    g_autoptr(kd_tracker) tracker =
        start_off_axis(SMOOTH("'n': {'turn': [0, 1e9], 'value': [0, 1e9]}, 'pole': 20",
                              "{'type': 'multipole', 'normal': '1e-6 / (n - pole)'}"),
                       &on_cpu);
    kd_error *error = NULL;
    track(tracker, 1);
    track(tracker, 18);
    refused(kd_tracker_track(tracker, 100, &error), &error,
            "elements[0].normal: \"1e-6 / (n - pole)\" is inf in turn 20");
    g_assert_cmpint(kd_tracker_get_position(tracker).turn, ==, 20);
    set_number(tracker, "variables.pole", -1);
    track(tracker, 100);
}

static void checkpoints_compare(void)
{
    g_autofree char *file = scratch_file("checkpoint", NULL);
    g_autoptr(kd_tracker) tracker =
        start_with(SMOOTH("'file': '1 + 1'", KICK), &on_cpu, 1, NULL, NULL);
    OK(kd_tracker_save(tracker, file, NULL, &last_error));
    OK(kd_tracker_set(tracker, "variables.file", "1 + 2", &last_error));
    kd_error *error = NULL;
    refused(kd_tracker_restore(tracker, file, &error), &error,
            "variables.file: it is \"1 + 2\" here");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/following/like-setting-by-hand", like_setting_by_hand);
    add_device_test("/following/kicks", kicks);
    add_device_test("/following/backwards", backwards);
    add_device_test("/following/late-readers", late_readers);
    g_test_add_func("/following/strong-quadrupole", strong_quadrupole);
    g_test_add_func("/following/ring", ring_follows);
    g_test_add_func("/following/only-what-depends", only_what_depends);
    g_test_add_func("/following/zeros-stay", zeros_stay);
    g_test_add_func("/following/late-fault", late_fault);
    g_test_add_func("/following/checkpoints", checkpoints_compare);
}
