/* Filling patterns, bunches of different intensity, offsets, and injection in later turns. */
#include "host_beam.h"

#define BEAM(keys, distribution)                                                                   \
    "'beam': {'intensity': 1.2e11, 'particles': 12000, " keys ", 'distribution': " distribution "}"
#define GAUSSIAN "{'type': 'gaussian', 'sigma_dt': 2e-10}"
#define BINOMIAL "{'type': 'binomial', 'exponent': 1, 'sigma_dt': 2e-10}"
#define WINDOWS                                                                                    \
    "{'type': 'profile', 'name': 'wall', 'bins': 64, 'from': 0, 'to': 4.9e-9, 'harmonic': 4620}"
/* The energy doubles, so the bucket of a late bunch is not that of turn 0. */
#define STEEP                                                                                      \
    "'ring': {'particle': 'proton', 'circumference': 157.08, 'gamma_transition': 4.1,"             \
    "'momentum': {'turn': [0, 20000], 'value': [6e8, 1.2e9]}}"

enum { PARTICLES = 12000 };

/* Two batches of three, with offsets by batch and intensities by bunch. */
static void pattern(const setting *where)
{
#define BATCHES                                                                                    \
    "'bunches': {'count': 3, 'spacing': 5, 'buckets': [2, 4000], "                                 \
    "'intensities': [1, 2, 3, 3, 2, 1]}, 'offset_dt': [0, 1e-10], 'offset_dE': 5e6"
    const char *texts[] = {LATTICE(SPS, BEAM(BATCHES, GAUSSIAN), KICK "," DRIFT),
                           LATTICE(SPS, BEAM(BATCHES, BINOMIAL), KICK "," DRIFT)};
    const int buckets[] = {2, 7, 12, 4000, 4005, 4010};
    const int counts[] = {1000, 2000, 3000, 3000, 2000, 1000};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(kd_tracker) tracker = start(texts[i], where);
        g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
        const double pitch = kd_tracker_get_reference(tracker)->period / 4620;
        for (int bunch = 0, first = 0; bunch < 6; first += counts[bunch++]) {
            const double center = (buckets[bunch] + 0.5) * pitch + (bunch < 3 ? 0 : 1e-10);
            g_assert_cmpfloat_with_epsilon((double)mean_of(dt + first, counts[bunch]), center,
                                           2e-11);
            assert_close(sqrtl(covariance_of(dt + first, dt + first, counts[bunch])), 2e-10, 0.07);
            assert_close(mean_of(dE + first, counts[bunch]), 5e6, 0.25);
        }
    }
}

/* A Gaussian of N particles loses N e k to a resistance R, with k = R/(2 sqrt(pi) sigma). */
static void strong_bunches_lose_more(const setting *where)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SPS, BEAM("'bunches': {'count': 2, 'spacing': 9, 'intensities': [1, 2]}", GAUSSIAN),
                WINDOWS "," IMPEDANCE("{'type': 'impedance_table', 'frequency': [0, 1e11], "
                                      "'real': [1e3, 1e3], 'imag': [0, 0]}") "," KICK "," DRIFT),
        where);
    g_autofree double *before = column(tracker, "dE");
    OK(kd_tracker_track_range(tracker, (kd_position){0, 0}, (kd_position){0, 2}, &last_error));
    g_autofree double *after = column(tracker, "dE");
    const double loss = 4e10 * KD_ELEMENTARY_CHARGE * 1e3 / (2 * sqrt(G_PI) * 2e-10);
    assert_close(mean_of(before, 4000) - mean_of(after, 4000), loss, 0.04);
    assert_close(mean_of(before + 4000, 8000) - mean_of(after + 4000, 8000), 2 * loss, 0.04);
}

/* A bunch waits unseen and unmoved, and the one before it goes on as if alone. */
static void waits_for_its_turn(const setting *where)
{
#define WITH_WAKE(bunches)                                                                         \
    LATTICE(SPS_RAMP,                                                                              \
            BEAM("'bunches': {'count': 2, 'spacing': 3, 'turns': " bunches "}", GAUSSIAN),         \
            "{'type': 'moments'}," WINDOWS "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT)
    enum { HALF = PARTICLES / 2, ALIVE = 2, FIELDS = 8 };
    g_autoptr(kd_tracker) tracker = start(WITH_WAKE("[7, 0]"), where),
                          never = start(WITH_WAKE("[900, 0]"), where);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    g_autofree double *drawn = column(tracker, "dE");
    track(tracker, 7);
    track(never, 7);
    g_autofree double *waited = column(tracker, "dE"), *alone = column(never, "dE");
    g_assert_cmpmem(waited, HALF * sizeof(double), drawn, HALF * sizeof(double));
    g_assert_cmpmem(waited + HALF, HALF * sizeof(double), alone + HALF, HALF * sizeof(double));
    track(tracker, 5);
    g_autofree double *moved = column(tracker, "dE");
    for (int i = 0; i < HALF; i++)
        g_assert_cmpfloat(moved[i], !=, drawn[i]);
    for (guint turn = 0; turn < 12; turn++)
        g_assert_cmpfloat(g_array_index(records.of[0], double, turn *FIELDS + ALIVE), ==,
                          turn < 7 ? HALF : PARTICLES);
}

/* By its turn the RF period is a third shorter, and a frequency offset has moved the wave. */
static void matched_to_its_turn(void)
{
#define LATE(distribution)                                                                         \
    LATTICE(STEEP,                                                                                 \
            "'beam': {'particles': 4000, 'bunches': {'count': 2, 'turns': [0, 15000]}, "           \
            "'distribution': " distribution "}",                                                   \
            "{'type': 'rf_kick', 'harmonic': 4, 'voltage': 6e4, 'frequency_offset': "              \
            "10}," LINEAR_DRIFT)
    const char *texts[] = {LATE("{'type': 'gaussian', 'sigma_dt': 5e-9}"),
                           LATE("{'type': 'thermal', 'sigma_dt': 5e-9}")};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(kd_tracker) tracker = start(texts[i], &on_cpu);
        track(tracker, 15000);
        for (int look = 0; look < 20; look++) {
            g_autofree double *dt = column(tracker, "dt");
            g_assert_cmpfloat_with_epsilon((double)(mean_of(dt + 2000, 2000) - mean_of(dt, 2000)),
                                           kd_tracker_get_reference(tracker)->period / 4, 6e-10);
            assert_close(sqrtl(covariance_of(dt + 2000, dt + 2000, 2000)), 5e-9, 0.05);
            track(tracker, 13);
        }
    }
}

static void refusals(void)
{
#define REFUSED(keys, message)                                                                     \
    assert_refused(LATTICE(SPS, BEAM(keys, GAUSSIAN), KICK "," DRIFT), message)
    REFUSED("'bunches': {'count': 3, 'spacing': 5, 'buckets': [0, 10]}", "without overlap");
    REFUSED("'bunches': {'count': 3, 'intensities': [1, 2]}", "one for each bunch (3)");
    REFUSED("'bunches': {'count': 2, 'intensities': [1, 1e-9]}", "leaves none");
    REFUSED("'bunches': {'count': 2, 'turns': [0, 1.5]}", "whole number");
    REFUSED("'bunches': {'buckets': [0, 4620]}", "but a turn only");
}

/* The caller has turned the beam round, and says so by its ids. */
static void injected_by_id(const setting *where)
{
    const char *text = LATTICE(SPS_RAMP, BEAM("'bunches': {'count': 2, 'turns': [7, 0]}", GAUSSIAN),
                               KICK "," DRIFT);
    g_autoptr(kd_tracker) own = start(text, &on_cpu), host = open_for_arrays(text, where);
    g_auto(host_beam) beam = host_beam_new(text);
    g_autofree double *dt = column(own, "dt"), *dE = column(own, "dE");
    beam.with_state = beam.with_ids = true;
    for (int i = 0; i < PARTICLES; i++) {
        const int64_t id = beam.ids[i] = PARTICLES - 1 - i;
        beam.columns[0][i] = dt[id];
        beam.columns[1][i] = dE[id];
        beam.state[i] = id < PARTICLES / 2 ? KD_NOT_INJECTED : 1;
    }
    track(own, 12);
    track_lent_to(host, &beam, where, 12, 0);
    g_autofree double *expected = column(own, "dE");
    for (int i = 0; i < PARTICLES; i++)
        g_assert_cmpfloat(beam.columns[1][i], ==, expected[beam.ids[i]]);
    kd_error *error = NULL;
    refused(kd_tracker_track_back(host, (kd_position){12, 0}, (kd_position){0, 0}, &error), &error,
            "past the injection in turn 7");
}

/* A second RF system of a third the frequency makes each of three buckets differ, by 0.3 ns. A
 * bunch at the bottom of a lopsided well swings by sigma^2 V''/V', which is 0.02 ns. */
static void each_in_its_own_bucket(void)
{
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(SPS, BEAM("'bunches': {'count': 3}", GAUSSIAN),
                      KICK ", {'type': 'rf_kick', 'harmonic': 1540, 'voltage': 8e5}," DRIFT),
              &on_cpu);
    g_autofree double *first = column(tracker, "dt");
    for (int look = 0; look < 10; look++) {
        track(tracker, 17);
        g_autofree double *dt = column(tracker, "dt");
        for (int from = 0; from < PARTICLES; from += 4000)
            g_assert_cmpfloat_with_epsilon((double)mean_of(dt + from, 4000),
                                           (double)mean_of(first + from, 4000), 4e-11);
    }
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/filling/own-bucket", each_in_its_own_bucket);
    add_device_test("/filling/by-id", injected_by_id);
    add_device_test("/filling/pattern", pattern);
    add_device_test("/filling/intensities", strong_bunches_lose_more);
    add_device_test("/filling/waits", waits_for_its_turn);
    g_test_add_func("/filling/matched-to-its-turn", matched_to_its_turn);
    g_test_add_func("/filling/refusals", refusals);
}
