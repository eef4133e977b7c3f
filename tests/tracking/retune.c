/* Changing parameters between calls, against programs that make the same change. */
#include "host_beam.h"
#include "magnets.h"

#include <glib/gstdio.h>

#define STEP(turn, before, after)                                                                  \
    "{'turn': [" #turn ", " #turn "], 'value': [" #before ", " #after "]}"
#define RING(momentum)                                                                             \
    "'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': 22.8, "          \
    "'momentum': " momentum "}"
#define RF_KICK(voltage, offset)                                                                   \
    "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': " voltage ", 'frequency_offset': " offset "}"
#define WAKE(bins, impedance, quality)                                                             \
    PROFILE(bins)                                                                                  \
    "," IMPEDANCE("{'type': 'resonator', 'shunt_impedance': " #impedance                           \
                  ", 'frequency': 6e8, 'quality_factor': " #quality "}")

static void set(kd_tracker *tracker, const char *key, const char *value)
{
    g_autofree char *json = with_quotes(value);
    OK(kd_tracker_set(tracker, key, json, &last_error));
}

static void track_to(kd_tracker *tracker, int64_t turn, int64_t element)
{
    OK(kd_tracker_track_range(tracker, kd_tracker_get_position(tracker),
                              (kd_position){turn, element}, &last_error));
}

static void assert_same_energies(kd_tracker *a, kd_tracker *b)
{
    const size_t bytes = (size_t)kd_tracker_get_particle_count(a) * sizeof(double);
    g_autofree double *first = column(a, "dE"), *second = column(b, "dE");
    g_assert_cmpmem(first, bytes, second, bytes);
}

/* The offset's phase slip has a history, which each change must leave as it was. */
static void like_a_program(const setting *where)
{
    g_autoptr(kd_tracker) programmed =
        start(LATTICE(RING(STEP(301, 26e9, 26.001e9)), BUNCH(500),
                      RF_KICK(STEP(100, 2e6, 3e6), STEP(201, 30, 70)) "," DRIFT),
              where);
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(RING("26e9"), BUNCH(500), RF_KICK("2e6", "30") "," DRIFT), where);
    for (int turn = 0; turn < 100; turn++)
        track(tracker, 1);
    set(tracker, "rf_kick.voltage", "3e6");
    track_to(tracker, 200, 1);
    set(tracker, "elements[0].frequency_offset", "50");
    set(tracker, "rf_kick.frequency_offset", "{'turn': [0], 'value': [70]}");
    track_to(tracker, 300, 1);
    set(tracker, "ring.momentum", "26.001e9");
    set(tracker, "rf_kick.frequency_offset", "70");
    track_to(tracker, 350, 0);
    OK(kd_tracker_get_reference_at(tracker, (kd_position){0, 0}, &last_error));
    track_to(tracker, 400, 0);
    track(programmed, 400);
    assert_same_energies(programmed, tracker);
    g_assert_cmpfloat(kd_tracker_get_reference(tracker)->time, ==,
                      kd_tracker_get_reference(programmed)->time);
}

static int count_files(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    int count = 0;
    while (listing && g_dir_read_name(listing))
        count++;
    return count;
}

static void change_wake(const setting *where, const char *before, const char *after)
{
    g_autofree char *cache = scratch_file("cache", NULL);
    g_autofree char *usual = g_strdup(g_getenv("KICKDRIFT_CACHE_DIR"));
    g_setenv("KICKDRIFT_CACHE_DIR", cache, TRUE);
    g_autoptr(kd_tracker) tracker = start(before, where);
    track(tracker, 20);
    const int compiled = count_files(cache);
    g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
    set(tracker, "impedance.sources[0].shunt_impedance", "3e5");
    set(tracker, "impedance.sources[0].quality_factor", "2");
    set(tracker, "beam.intensity", "2e11");
    track(tracker, 20);
    g_autoptr(kd_tracker) fresh = start_with(after, where, 2000, dt, dE);
    OK(kd_tracker_set_weight(fresh, 1e8, &last_error));
    track(fresh, 20);
    assert_same_energies(fresh, tracker);
    g_assert_cmpint(count_files(cache), ==, compiled);
    g_setenv("KICKDRIFT_CACHE_DIR", usual, TRUE);
}

static void new_wake_without_compiling(const setting *where)
{
    change_wake(where, LATTICE(SPS, BUNCH(2000), WAKE(100, 0, 10) "," KICK "," DRIFT),
                LATTICE(SPS, BUNCH(2000), WAKE(100, 3e5, 2) "," KICK "," DRIFT));
    change_wake(where, LATTICE(SPS, BUNCH(2000), WAKE(9000, 1e5, 10) "," KICK "," DRIFT),
                LATTICE(SPS, BUNCH(2000), WAKE(9000, 3e5, 2) "," KICK "," DRIFT));
}

/* The mode gets its phasor, and loses it again. */
static void mode_that_starts_to_last(const setting *where)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SPS, BUNCH(2000), "{'type': 'moments'}," WAKE(128, 1e6, 10) "," KICK "," DRIFT),
        where);
    const char *const lattices[] = {
        LATTICE(SPS, BUNCH(2000), WAKE(128, 1e6, 1e5) "," KICK "," DRIFT),
        LATTICE(SPS, BUNCH(2000), WAKE(128, 1e6, 10) "," KICK "," DRIFT)};
    track(tracker, 5);
    for (int i = 0; i < 2; i++) {
        g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
        double before[6], after[6];
        OK(kd_tracker_read_record(tracker, 0, before, 6, &last_error));
        set(tracker, "impedance.sources[0].quality_factor", i ? "10" : "1e5");
        OK(kd_tracker_read_record(tracker, 0, after, 6, &last_error));
        g_assert_cmpmem(before, sizeof before, after, sizeof after);
        g_autofree char *warnings = all_warnings(tracker);
        g_assert_cmpint(strstr(warnings, "starts afresh") != NULL, ==, i);
        g_autoptr(kd_tracker) fresh = start_with(lattices[i], where, 2000, dt, dE);
        track(tracker, 10);
        track(fresh, 10);
        assert_same_energies(fresh, tracker);
    }
}

static void strength_that_leaves_zero(const setting *where)
{
#define WITH_CORRECTOR(simplify)                                                                   \
    LATTICE("'ring': {'particle': 'proton', 'momentum': 2e9, 'simplify': " #simplify               \
            "}, " MAGNETS,                                                                         \
            BUNCH_6D(100),                                                                         \
            "{'type': 'multipole', 'name': 'corrector', 'normal': [0]}, {'type': 'aperture', "     \
            "'radius_x': 0.008, 'radius_y': 1}, {'repeat': 12, 'elements': ['cell']}," CAVITY)
    g_autoptr(kd_tracker) simple = start(WITH_CORRECTOR(true), where),
                          whole = start(WITH_CORRECTOR(false), where);
    for (int i = 0; i < 3; i++) {
        track(simple, 2);
        track(whole, 2);
        set(simple, "corrector.normal", i % 2 ? "[0]" : "[1e-3]");
        set(whole, "corrector.normal", i % 2 ? "[0]" : "[1e-3]");
    }
    g_autofree double *found = column(simple, "x"), *expected = column(whole, "x");
    for (int i = 0; i < 100; i++)
        g_assert_cmpfloat_with_epsilon(found[i], expected[i], 1e-12);
    g_assert_cmpint(kd_tracker_count_losses(simple, NULL), >, 0);
    g_assert_cmpint(kd_tracker_count_losses(simple, NULL), ==,
                    kd_tracker_count_losses(whole, NULL));
}

static void refusals_change_nothing(void)
{
    const char *lattice = LATTICE(SPS, BUNCH(100), WAKE(100, 1e5, 10) "," KICK "," DRIFT);
    g_autoptr(kd_tracker) tracker = start(lattice, &on_cpu), untouched = start(lattice, &on_cpu);
    const char *const cases[][3] = {
        {"rf_kick.harmonic", "-1", "elements[2].harmonic: -1 is out of range"},
        {"rf_kick.voltag", "1", "did you mean \"voltage\"?"},
        {"rf_kik.voltage", "1", "did you mean \"rf_kick\"?"},
        {"beam.intensty", "null", "which is not given; did you mean \"intensity\"?"},
        {"wall.bins", "50", "changes the stages or buffers"},
        {"drift.solver", "linear", "changes the stages or buffers"},
        {"ring.particle", "antiproton", "changes the ring itself"},
        {"beam.intensity", "null", "cannot take the intensity"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        kd_error *error = NULL;
        refused(kd_tracker_set(tracker, cases[i][0], cases[i][1], &error), &error, cases[i][2]);
        track(tracker, 1);
        track(untouched, 1);
    }
    assert_same_energies(untouched, tracker);
}

static void next_beam_is_matched_anew(void)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SPS, BUNCH(100), RF_KICK("1e6", "0") "," RF_KICK("1e6", "0") "," DRIFT), &on_cpu);
    g_autoptr(kd_tracker) fresh = start(
        LATTICE(SPS, BUNCH(100), RF_KICK("1e6", "0") "," RF_KICK("5e6", "0") "," DRIFT), &on_cpu);
    track(tracker, 5);
    set(tracker, "rf_kick_2.voltage", "5e6");
    OK(kd_tracker_load_beam(tracker, &last_error));
    assert_same_energies(fresh, tracker);
}

static void number_in_place_of_a_file(void)
{
    g_autofree char *table = scratch_file("v.csv", "turn,value\n0,2e6\n"),
                    *saved = scratch_file("saved", NULL);
    g_autoptr(kd_tracker) tracker = start(
                              LATTICE(SPS, BUNCH(100), RF_KICK("{'file': 'v.csv'}", "0") "," DRIFT),
                              &on_cpu),
                          after = start(LATTICE(SPS, BUNCH(100), RF_KICK("3e6", "0") "," DRIFT),
                                        &on_cpu);
    track(tracker, 5);
    set(tracker, "rf_kick.voltage", "3e6");
    OK(kd_tracker_save(tracker, saved, NULL, &last_error));
    OK(kd_tracker_restore(after, saved, &last_error));
    track(tracker, 5);
    track(after, 5);
    assert_same_energies(tracker, after);
}

#define STILL_WAVE                                                                                 \
    "{'type': 'rf_waveform', 'harmonic': 1, 'time': [0, 1e-6, 2e-6], 'voltage': [0, 1e3, 0]"

static void new_start(const char *lattice, bool follows)
{
    g_autoptr(kd_tracker) tracker = start(lattice, &on_cpu);
    kd_error *error = NULL;
    track(tracker, 5);
    set(tracker, "ring.momentum", "26.1e9");
    if (follows)
        refused(kd_tracker_track(tracker, 1, &error), &error, "starts at the old value");
    else
        track(tracker, 1);
    set(tracker, "ring.momentum", STEP(5, 26e9, 26.1e9));
    track(tracker, 1);
    set(tracker, "ring.momentum", "26.1e9");
    OK(kd_tracker_track_range(tracker, (kd_position){0, 0}, (kd_position){1, 0}, &last_error));
    track(tracker, 1);
}

static void new_start_under_a_window(void)
{
    new_start(LATTICE(SPS, BUNCH(100),
                      "{'type': 'profile', 'bins': 9, 'from': 0, 'to': 5e-9, 'follows_rf': true, "
                      "'record_every': 1}," KICK "," DRIFT),
              true);
    new_start(LATTICE(SPS, BUNCH(100), STILL_WAVE ", 'follows_rf': true}," KICK "," DRIFT), true);
    new_start(LATTICE(SPS, BUNCH(100), STILL_WAVE ", 'follows_rf': false}," KICK "," DRIFT), false);
}

TESTS_OF_THIS_FILE
{
    add_device_test("/retune/lasting-mode", mode_that_starts_to_last);
    add_device_test("/retune/strength-from-zero", strength_that_leaves_zero);
    g_test_add_func("/retune/file-to-number", number_in_place_of_a_file);
    g_test_add_func("/retune/new-start", new_start_under_a_window);
    add_device_test("/retune/like-a-program", like_a_program);
    add_device_test("/retune/wake", new_wake_without_compiling);
    g_test_add_func("/retune/refusals", refusals_change_nothing);
    g_test_add_func("/retune/next-beam", next_beam_is_matched_anew);
}
