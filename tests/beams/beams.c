/* Generated beams, and the moments that measure them. */
#include "support.h"

enum { TURN, TIME, ALIVE, MEAN_DT, MEAN_DE, SIGMA_DT, SIGMA_DE, EMITTANCE, FIELDS };

static double field(const recording *records, guint row, int which)
{
    return g_array_index(records->of[0], double, row *FIELDS + (guint)which);
}

/* A short bunch has the textbook centre and spread, for either charge and side of transition. */
static void short_bunch(void)
{
    enum { COUNT = 200000 };
    for (int variant = 0; variant < 4; variant++) {
        const double charge = variant % 2 ? -1 : 1, transition = variant / 2 ? 40 : 22.8;
        g_autofree char *text = g_strdup_printf(
            LATTICE("'ring': {'particle': '%s', 'circumference': 6911.56, 'gamma_transition': %g,"
                    "'total_energy': {'turn': [0, 1000], 'value': [26e9, 26.5e9]}}",
                    "'beam': {'particles': 2e5, 'distribution': {'type': 'gaussian', 'sigma_dt': "
                    "1e-11}}",
                    KICK "," DRIFT),
            charge > 0 ? "proton" : "antiproton", transition);
        g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
        g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
        const double beta2 = 1 - pow(PROTON_MASS / 26e9, 2),
                     slip = 1 / (transition * transition) - (1 - beta2);
        const double period = 6911.56 / (sqrt(beta2) * KD_SPEED_OF_LIGHT),
                     angle = asin(charge * 5e5 / 2e6);
        const double phase = fmod(2 * G_PI + (charge * slip > 0 ? G_PI - angle : angle), 2 * G_PI);
        const double tune = sqrt(4620 * fabs(2e6 * slip * cos(phase)) / (2 * G_PI * beta2 * 26e9));
        g_assert_cmpfloat_with_epsilon((double)mean_of(dt, COUNT),
                                       phase / (2 * G_PI * 4620) * period, 1e-13);
        assert_close(sqrtl(covariance_of(dt, dt, COUNT)), 1e-11, 0.006);
        assert_close(sqrtl(covariance_of(dE, dE, COUNT)),
                     1e-11 * beta2 * 26e9 * 2 * G_PI * tune / fabs(slip * period), 0.006);
        double fourth = 0;
        const double center = (double)mean_of(dt, COUNT);
        for (int i = 0; i < COUNT; i++)
            fourth += pow((dt[i] - center) / 1e-11, 4) / COUNT;
        assert_close(fourth, 3, 0.03);
    }
}

static void check_stays_still(const char *text)
{
    g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track(tracker, 400);
    const double length = field(&records, 0, SIGMA_DT);

    for (guint row = 0; row < 400; row++) {

        assert_close(field(&records, row, SIGMA_DT), length, 0.01);
        g_assert_cmpfloat_with_epsilon(field(&records, row, MEAN_DT), field(&records, 0, MEAN_DT),
                                       0.015 * length);
    }
}

static void matched_bunch_stays_still(void)
{
    /* The longest bunch whose tails fit the bucket, which would swing by 4% if matched to the slope
     * at its centre. Then a high tune on a ramp, seen after the kick, where the ellipse is tilted
     * and off centre. */
    check_stays_still(LATTICE(
        SPS, "'beam': {'particles': 1e5, 'distribution': {'type': 'gaussian', 'sigma_dt': 0.3e-9}}",
        "{'type': 'moments'}," KICK "," DRIFT));
    check_stays_still(LATTICE(
        "'ring': {'particle': 'electron', 'circumference': 26658.883, 'momentum_compaction': 2e-4,"
        "'total_energy': {'turn': [0, 1000], 'value': [45e9, 45.5e9]}}",
        "'beam': {'particles': 1e5, 'distribution': {'type': 'gaussian', 'sigma_dt': 1e-13}}",
        "{'type': 'moments'}," DRIFT ", {'type': 'rf_kick', 'harmonic': 31320, 'voltage': 4e8}"));
}

/* In the shallower of two wells; and in a bucket that a frequency offset moves. */
static void matched_to_its_own_bucket(void)
{
    check_stays_still(LATTICE(SPS,
                              "'beam': {'particles': 1e5, 'distribution': {'type': 'gaussian', "
                              "'sigma_dt': 2e-11, 'center_dt': 7.49013e-9}}",
                              "{'type': 'moments'}," KICK
                              ", {'type': 'rf_kick', 'harmonic': 2310, 'voltage': 1e6, 'phase': "
                              "1.5707963267948966}," DRIFT));
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(
            SPS,
            "'beam': {'particles': 1e4, 'distribution': {'type': 'gaussian', 'sigma_dt': 1e-10}}",
            "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 2e6, 'frequency_offset': "
            "200}," DRIFT),
        &on_cpu);
    track(tracker, 3000);
    g_autofree double *dt = column(tracker, "dt");
    assert_close(sqrtl(covariance_of(dt, dt, 10000)), 1e-10, 0.03);
}

/* The energy grows by 23% in the first turn. Tunes near 1.5 and 1 are stop bands of that turn's
 * matrix, but the bunch follows the ellipse of a station, and shrinks as E^(-1/4). */
static void matched_with_many_stations(void)
{
    const double transitions[] = {19.5, 19.8, 20.41, 29, 29.7};
    for (size_t i = 0; i < G_N_ELEMENTS(transitions); i++) {
        g_autoptr(GString) stations = g_string_new("{'type': 'moments'}");
        for (int station = 0; station < 20; station++)
            g_string_append(stations,
                            ", {'type': 'rf_kick', 'harmonic': 25917, 'voltage': 1.044e9},"
                            "{'type': 'drift', 'length': 299.5}");
        g_autofree char *text = g_strdup_printf(
            LATTICE("'ring': {'particle': 'muon+', 'circumference': 5990, 'gamma_transition': %g,"
                    "'total_energy': {'turn': [0, 17], 'value': [63e9, 313.8e9]}}",
                    "'beam': {'particles': 2e4, 'distribution': {'type': 'gaussian', 'sigma_dt': "
                    "1e-12}}",
                    "%s"),
            transitions[i], stations->str);
        g_autoptr(kd_tracker) tracker = start(text, &on_cpu);
        g_auto(recording) records = {0};
        record_into(&records, tracker);
        track(tracker, 10);
        for (guint turn = 0; turn < 10; turn++)
            assert_close(field(&records, turn, SIGMA_DT),
                         1e-12 * pow(1 + turn * 14.753 / 63, -0.25), 0.025);
    }
}

static void train(const setting *where)
{
    enum { COUNT = 7001 };
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SPS,
                "'beam': {'particles': 7001, 'bunches': {'count': 7, 'spacing': 5},"
                "'distribution': {'type': 'gaussian', 'sigma_dt': 1e-10}}",
                /* The main system is the stronger only as a whole. */
                "{'type': 'rf_kick', 'harmonic': 18480, 'voltage': 2.1e6, 'phase': 3.14159}," KICK
                "," KICK "," DRIFT),
        where);
    g_autofree double *dt = column(tracker, "dt");
    const double bucket = kd_tracker_get_reference(tracker)->period / 4620;
    int counts[7] = {0};
    for (int i = 0; i < COUNT; i++) {
        const int index = (int)floor(dt[i] / bucket);
        g_assert_true(index >= 0 && index <= 30 && index % 5 == 0);
        g_assert_cmpfloat_with_epsilon(dt[i], (index + 0.5) * bucket, 6e-10);
        counts[index / 5]++;
    }
    for (int bunch = 0; bunch < 7; bunch++)
        g_assert_true(counts[bunch] == 1000 || counts[bunch] == 1001);
}

static void check_moments(const setting *where, double offset, double stray)
{
    enum { COUNT = 30001 };
    g_autofree double *dt = g_new(double, COUNT), *dE = g_new(double, COUNT);
    for (int i = 0; i < COUNT; i++) {
        dt[i] = offset + 1e-12 * sin(i) + (i == 77) * stray;
        dE[i] = -3e6 + 1e6 * sin(i + 1);
    }
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS, "'beam': {}", "{'type': 'moments', 'every': 4}," LINEAR_DRIFT),
                   where, COUNT, dt, dE);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track(tracker, 9);
    g_assert_cmpuint(records.of[0]->len / FIELDS, ==, 3);
    g_assert_cmpfloat(field(&records, 2, TURN), ==, 8);
    assert_close(field(&records, 2, TIME), 8 * kd_tracker_get_reference(tracker)->period, 1e-14);
    const long double tt = covariance_of(dt, dt, COUNT), ee = covariance_of(dE, dE, COUNT);
    const long double te = covariance_of(dt, dE, COUNT);
    g_assert_cmpfloat(field(&records, 0, ALIVE), ==, COUNT);
    assert_close(field(&records, 0, MEAN_DT), mean_of(dt, COUNT), 1e-14);
    assert_close(field(&records, 0, MEAN_DE), mean_of(dE, COUNT), 1e-14);
    assert_close(field(&records, 0, SIGMA_DT), sqrtl(tt), 1e-12);
    assert_close(field(&records, 0, SIGMA_DE), sqrtl(ee), 1e-12);
    assert_close(field(&records, 0, EMITTANCE), G_PI * sqrtl(tt * ee - te * te), 1e-12);
}

/* A picosecond bunch at the far end of the turn, and one with a particle a year away. */
static void moments_keep_their_digits(const setting *where)
{
    check_moments(where, -2e-5, 0);
    check_moments(where, 1e-9, -3e7);
}

static void single_follows_double(const setting *where)
{
    const char *text =
        LATTICE(SPS_RAMP, BUNCH(20000), PROFILE(64) "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT);
    setting single = *where;
    single.precision = KD_PRECISION_SINGLE;
    g_autoptr(kd_tracker) narrow = start(text, &single), wide = start(text, where);
    track(narrow, 100);
    track(wide, 100);
    g_autofree double *a = column(narrow, "dt"), *b = column(wide, "dt");
    for (int i = 0; i < 20000; i++)
        a[i] -= b[i];
    g_assert_cmpfloat(sqrtl(covariance_of(a, a, 20000)), <, 1e-3 * 0.4e-9);
    g_assert_cmpfloat(covariance_of(a, a, 20000), >, 0);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/beams/short-bunch", short_bunch);
    g_test_add_func("/beams/matched", matched_bunch_stays_still);
    g_test_add_func("/beams/own-bucket", matched_to_its_own_bucket);
    g_test_add_func("/beams/many-stations", matched_with_many_stations);
    add_device_test("/beams/train", train);
    add_device_test("/beams/moments", moments_keep_their_digits);
    add_device_test("/beams/single", single_follows_double);
}
