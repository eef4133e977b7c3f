/* Modulation, noise, waveforms and barriers, against theory. */
#include "support.h"

#include <complex.h>

#define MOMENTS "{'type': 'moments'}"
#define RF(voltage, keys) "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': " #voltage ", " keys "}"
#define BOOSTER(keys)                                                                              \
    "'ring': {'particle': 'proton', 'circumference': 157.08, 'gamma_transition': 4.1, " keys "}"

enum { MEAN_DE = 4, MOMENTS_LENGTH = 8 };

static kd_reference first_reference(kd_tracker *tracker)
{
    return *kd_tracker_get_reference(tracker);
}

/* s/eV in a turn */
static double slip_of(const kd_reference *r)
{
    return r->period * r->slip_factor / (r->beta * r->momentum);
}

/* The phase at dt = 0 in each turn, from the kicks of a voltage too weak to move the particle. */
static double *phases_of(const char *keys, const setting *where, int turns, double *period)
{
    g_autofree char *text = g_strdup_printf(
        LATTICE(SPS, "'beam': {}", RF(1e-9, "%s") "," MOMENTS "," LINEAR_DRIFT), keys);
    g_autoptr(kd_tracker) tracker = start_with(text, where, 1, NULL, NULL);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    *period = first_reference(tracker).period;
    track(tracker, turns);
    const double *dE = (const double *)records.of[0]->data + MEAN_DE;
    double *phases = g_new(double, turns);
    for (int64_t n = 0; n < turns; n++)
        phases[n] = asin(1e9 * (dE[n * MOMENTS_LENGTH] - (n ? dE[(n - 1) * MOMENTS_LENGTH] : 0)));
    return phases;
}

static void modulation_as_given(const setting *where)
{
    double period;
    g_autofree double *phases = phases_of(
        "'phase': 0.1, 'modulation': {'phase': 1, 'amplitude': {'turn': [0, 500], 'value': "
        "[0.2, 0.7]}, 'frequency': {'turn': [0, 500], 'value': [300, 800]}}",
        where, 500, &period);
    for (int n = 0; n < 500; n++) {
        const double cycles = period * (300.0 * n + n * (n - 1) / 2.0);
        g_assert_cmpfloat_with_epsilon(phases[n],
                                       0.1 + (0.2 + n / 1e3) * sin(2 * G_PI * cycles + 1), 1e-9);
    }
}

/* On resonance the amplitude grows by half the modulation's in each radian of oscillation. */
static void modulation_resonates(const setting *where)
{
    enum { TURNS = 5000 };
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS, "'beam': {}",
                           RF(2e6, "'phase': 3.141592653589793, 'modulation': {'amplitude': 1e-4, "
                                   "'frequency': 0}") "," DRIFT),
                   where, 1, NULL, NULL);
    const kd_reference r = first_reference(tracker);
    const double omega = 2 * G_PI * 4620 / r.period;
    const double advance = 2 * asin(sqrt(2e6 * omega * slip_of(&r)) / 2);
    g_autofree char *frequency = g_strdup_printf("%.17g", advance / (2 * G_PI * r.period));
    OK(kd_tracker_set(tracker, "rf_kick.modulation.frequency", frequency, &last_error));
    track(tracker, TURNS);
    g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
    assert_close(omega * hypot(dt[0], dE[0] * slip_of(&r) / advance), 1e-4 * advance * TURNS / 2,
                 0.02);
}

/* rad^2/Hz, one-sided, from segments under Hann's window that overlap by half. */
static double density_at(const double *phases, int count, double period, double frequency)
{
    enum { SEGMENT = 512 };
    double complex weights[SEGMENT];
    for (int n = 0; n < SEGMENT; n++)
        weights[n] = pow(sin(G_PI * n / SEGMENT), 2) * cexp(2 * G_PI * I * frequency * period * n);
    double power = 0;
    int segments = 0;
    for (int first = 0; first + SEGMENT <= count; first += SEGMENT / 2, segments++) {
        double complex sum = 0;
        for (int n = 0; n < SEGMENT; n++)
            sum += weights[n] * phases[first + n];
        power += creal(sum * conj(sum));
    }
    return 2 * period * power / segments / (0.375 * SEGMENT);
}

static double mean_density(const double *phases, int count, double period, double middle)
{
    double sum = 0;
    for (int line = -3; line <= 3; line++)
        sum += density_at(phases, count, period, middle + 100 * line) / 7;
    return sum;
}

static void noise_spectrum(const setting *where)
{
    enum { TURNS = 40000 };
    double period;
    g_autofree double *band =
        phases_of("'noise': {'from': 1000, 'to': 3000, 'rms': 0.04, 'gain': 0.5, 'stretch': 2}",
                  where, TURNS, &period);
    assert_close(sqrtl(covariance_of(band, band, TURNS)), 0.02, 0.03);
    const double level = 0.02 * 0.02 / 4000;
    for (int middle = 2500; middle <= 5500; middle += 1000)
        assert_close(mean_density(band, TURNS, period, middle), level, 0.12);
    g_assert_cmpfloat(mean_density(band, TURNS, period, 1200), <, 1e-4 * level);
    g_assert_cmpfloat(mean_density(band, TURNS, period, 6800), <, 1e-4 * level);

    g_autofree double *shaped =
        phases_of("'noise': {'frequency': [0, 4000, 8000], 'density': [0, 4e-8, 2e-8], 'seed': 2}",
                  where, TURNS, &period);
    assert_close(mean_density(shaped, TURNS, period, 1000), 1e-8, 0.12);
    assert_close(mean_density(shaped, TURNS, period, 3000), 3e-8, 0.12);
    assert_close(mean_density(shaped, TURNS, period, 7000), 2.5e-8, 0.12);
    g_assert_cmpfloat(fabsl(covariance_of(band, shaped, TURNS)), <, 0.03 * 0.02 * sqrt(2e-4));
}

/* In rad and turns the pendulum's energy is y^2/2 + k (1 - cos x). Phase noise u, white where it
 * matters, changes it by k u y cos x a turn, and so its variance by (S/2T) <(k y cos x)^2>. */
static void noise_diffuses(const setting *where)
{
    enum { COUNT = 512, TURNS = 150000 };
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(
            SPS, BUNCH(512),
            RF(4e7,
               "'noise': {'frequency': [300, 6000], 'density': [1e-11, 1e-11]}") "," LINEAR_DRIFT),
        where);
    const kd_reference r = first_reference(tracker);
    const double omega = 2 * G_PI * 4620 / r.period, k = 4e7 * omega * slip_of(&r);
    double change[COUNT] = {0}, drive = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
        for (int i = 0; i < COUNT; i++) {
            const double x = omega * dt[i] - G_PI;
            const double y = omega * slip_of(&r) * dE[i] - k * sin(x) / 2; /* in mid-kick */
            change[i] += sign * (y * y / 2 + k * (1 - cos(x)));
            drive += pow(k * y * cos(x), 2) / (2 * COUNT);
        }
        track(tracker, sign < 0 ? TURNS : 0);
    }
    const double ratio =
        (double)covariance_of(change, change, COUNT) / (TURNS * 1e-11 / (2 * r.period) * drive);
    g_test_message("diffusion over theory: %.3f", ratio);
    assert_close(ratio, 1, 0.2);
}

static void assert_same_beams(kd_tracker *one, kd_tracker *other, double tolerance)
{
    const int64_t count = kd_tracker_get_particle_count(one);
    for (size_t c = 0; c < 2; c++) {
        g_autofree double *a = column(one, c ? "dE" : "dt"), *b = column(other, c ? "dE" : "dt");
        const double spread = sqrt((double)covariance_of(a, a, count));
        for (int64_t i = 0; i < count; i++)
            g_assert_cmpfloat(fabs(a[i] - b[i]), <=, tolerance * spread);
    }
}

/* Antiprotons on a steep ramp; the wave of 2 harmonics is 100 ns late, and shrinks. */
static kd_tracker *start_booster(const char *periodic, const char *rf, const setting *where)
{
    g_autofree char *text = g_strdup_printf(
        LATTICE(
            "'ring': {'particle': 'antiproton', 'circumference': 157.08, 'gamma_transition': "
            "4.1, 'periodic': %s, 'momentum': {'turn': [0, 400], 'value': [5.7e8, 5.71e8]}}",
            "'beam': {'particles': 200, 'distribution': {'type': 'gaussian', 'sigma_dt': 4e-8}}",
            "%s," DRIFT),
        periodic, rf);
    return start(text, where);
}

static void waveform_is_a_sine(const setting *where)
{
    enum { ROWS = 2000 };
    for (int variant = 0; variant < 4; variant++) {
        const char *periodic = variant / 2 ? "true" : "false";
        g_autoptr(kd_tracker) sine = start_booster(
            periodic,
            "{'type': 'rf_kick', 'harmonic': 2, 'phase': 3, 'voltage': {'turn': [0, 400], 'value': "
            "[16000, 8000]}}",
            where);
        const double period = first_reference(sine).period / 2;
        g_autoptr(GString) table = g_string_new("time,voltage\n");
        for (int row = 0; row <= ROWS; row++) {
            const double even = (double)row / ROWS;
            const double x = even + (variant % 2 ? 0.05 * sin(2 * G_PI * even) : 0) - 0.3;
            g_string_append_printf(table, "%.17g,%.17g\n", x * period, 8e3 * sin(2 * G_PI * x + 3));
        }
        g_free(scratch_file("sine.csv", table->str));
        g_autoptr(kd_tracker) tabled =
            start_booster(periodic,
                          "{'type': 'rf_waveform', 'harmonic': 2, 'file': 'sine.csv', 'amplitude': "
                          "{'turn': [0, 400], 'value': [2, 1]}}",
                          where);
        assert_same_beams(sine, tabled, 1e-4);
        track(sine, 400);
        track(tabled, 400);
        assert_same_beams(sine, tabled, 2e-4);
    }
}

static void assert_kicks(const char *rf, const setting *where, int turn, const double *dt,
                         const double *expected, int count)
{
    g_autofree char *text =
        g_strdup_printf(LATTICE(BOOSTER("'momentum': {'turn': [0, 1], 'value': [5e8, 1e9]}"),
                                "'beam': {}", "%s," DRIFT),
                        rf);
    g_autoptr(kd_tracker) tracker = start_with(text, where, count, dt, NULL);
    OK(kd_tracker_track_range(tracker, (kd_position){turn, 0}, (kd_position){turn, 1},
                              &last_error));
    g_autofree double *dE = column(tracker, "dE");
    for (int i = 0; i < count; i++)
        g_assert_cmpfloat_with_epsilon(dE[i], expected[i], 1e-9);
}

static void pulses_as_given(const setting *where)
{
    const double period = 157.08 / 299792458 * hypot(1e9, PROTON_MASS) / 1e9;
    const double dt[] = {9e-9, 10.5e-9, 13e-9, 19.5e-9, 21e-9, 13e-9 - period, 13e-9 + 3 * period};
    assert_kicks(
        "{'type': 'rf_waveform', 'time': [0, 1e-9, 5e-9, 1e-8], 'voltage': [2, 10, 2, -8], "
        "'follows_rf': false, 'delay': {'turn': [0, 1], 'value': [0, 1e-8]}}",
        where, 1, dt, (double[]){0, 6, 6, -7, 0, 6, 6}, 7);
    assert_kicks("{'type': 'barrier', 'voltage': 4, 'width': 3e-9, 'gap': 8e-9, 'center': 1.5e-8}",
                 where, 1, dt, (double[]){-sqrt(12), -2, 0, 2, sqrt(12), 0, 0}, 7);
    assert_kicks("{'type': 'barrier', 'voltage': 4, 'width': 3e-9, 'center': 1.1e-8, 'shape': "
                 "'rectangle'}",
                 where, 1, dt, (double[]){-4, -4, 4, 0, 0, 4, 4}, 7);
}

/* With slip s a turn, a pulse of area A holds up to dE = sqrt(2 A/s). */
static void barrier_height(const setting *where)
{
    for (int sine = 0; sine < 2; sine++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE(BOOSTER("'momentum': 5.7e8"), "'beam': {}",
                    "{'type': 'barrier', 'voltage': 500, 'width': 1e-7, 'gap': 3e-7, 'shape': "
                    "'%s'}," LINEAR_DRIFT),
            sine ? "sine" : "rectangle");
        g_autoptr(kd_tracker) tracker = start_with(text, where, 4, NULL, NULL);
        const kd_reference r = first_reference(tracker);
        const double height = sqrt(2 * 500 * 1e-7 * (sine ? 2 / G_PI : 1) / -slip_of(&r));
        const double dE[] = {0.99 * height, -0.99 * height, 1.01 * height, -1.01 * height};
        OK(kd_tracker_write(tracker, "dE", 0, 4, dE, &last_error));
        track(tracker, 8000);
        g_autofree double *dt = column(tracker, "dt");
        for (int i = 0; i < 4; i++)
            g_assert_cmpint(fabs(dt[i]) < 2.5e-7, ==, i < 2);
    }
}

/* The bucket lies across the seam of a periodic ring. A period is 2 gap/(s dE) + 4 dE/V turns. */
static void barrier_period(const setting *where)
{
    const double dE = 1e5;
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(BOOSTER("'momentum': 5.7e8, 'periodic': true"), "'beam': {}",
                MOMENTS ", {'type': 'barrier', 'voltage': 200, 'width': 1e-7, 'gap': 3e-7, "
                        "'shape': 'rectangle'}," LINEAR_DRIFT),
        where, 1, NULL, &dE);
    const kd_reference r = first_reference(tracker);
    const double period = 2 * 3e-7 / (-slip_of(&r) * dE) + 4 * dE / 200;
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    const int64_t turns = (int64_t)(2 * period);
    track(tracker, turns);
    const double *energy = (const double *)records.of[0]->data + MEAN_DE;
    int64_t crossings = 0;
    for (int64_t n = 1; n < turns; n++)
        if ((energy[n * MOMENTS_LENGTH] > 0) != (energy[(n - 1) * MOMENTS_LENGTH] > 0))
            g_assert_cmpfloat_with_epsilon((double)n, (0.25 + 0.5 * (double)crossings++) * period,
                                           1e-3 * period);
    g_assert_cmpint(crossings, ==, 4);
}

static void bad_input(void)
{
    const char *const cases[][2] = {
        {RF(1, "'noise': {'from': 5, 'to': 9}"), "and \"rms\", or else a table"},
        {RF(1, "'noise': {'frequency': [1, 2], 'density': [1, -1]}"), "neither may be negative"},
        {RF(1, "'loop': 'drift'"), "has no \"steering\" to share"},
        {"{'type': 'beam_control', 'phase_gain': 1}",
         "a phase loop takes the beam's phase from it"},
        {PROFILE(64) ", {'type': 'beam_loading', 'profile': 'wall', 'harmonic': 4620, 'r_over_q': "
                     "1, 'quality_factor': 9, 'detuning': 2.1e8}",
         "give the difference"},
        {PROFILE(64) ", {'type': 'beam_loading', 'profile': 'wall', 'harmonic': 4620, 'r_over_q': "
                     "1, 'quality_factor': 9, 'feedback_delay': 650}",
         "650 s is out of proportion"},
        {"{'type': 'barrier', 'voltage': 1, 'width': 2e-5}",
         "two pulses and their gap take 4e-05 s"},
        {"{'type': 'rf_waveform', 'time': [0, 5], 'voltage': [0, 1]}", "its table spans 5 s"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strdup_printf(LATTICE(SPS, "'beam': {}", "%s," DRIFT), cases[i][0]);
        assert_refused(text, cases[i][1]);
    }
}

/* Everything that remembers, in one ring. */
#define ALL_RF                                                                                     \
    LATTICE(                                                                                       \
        SPS_RAMP, BUNCH(2000),                                                                     \
        PROFILE(64) ", {'type': 'beam_control', 'name': 'loops', 'profile': 'wall', "              \
                    "'phase_gain': 3000, 'radial_gain': 1e4, 'synchro_gain': 200, 'delay': 3},"    \
                    "{'type': 'beam_loading', 'profile': 'wall', 'harmonic': 4620, 'r_over_q': "   \
                    "400, 'quality_factor': 2e4, 'feedback_gain': 5, 'feedback_delay': 2e-6},"     \
                    "{'type': 'barrier', 'voltage': 1e4, 'width': 2e-9, 'loop': 'loops'},"         \
                    "{'type': 'rf_waveform', 'time': [0, 1e-9, 4e-9], 'voltage': [0, 1e4, 0], "    \
                    "'loop': 'loops'}," RF(2e6, "'loop': 'loops', 'modulation': {'amplitude': "    \
                                                "0.01, 'frequency': 250}, 'noise': {'from': 0, "   \
                                                "'to': 2e4, 'rms': 0.01}") "," DRIFT)

static void same_bits_however_cut(const setting *where)
{
    enum { TURNS = 700, ELEMENTS = 7 };
    g_autoptr(kd_tracker) whole = start(ALL_RF, &on_cpu), cut = start(ALL_RF, where);
    track(whole, TURNS);
    for (int done = 0, step = 1; done < TURNS * ELEMENTS; step += 1 + step / 8) {
        done = MIN(done + step, TURNS * ELEMENTS);
        OK(kd_tracker_track_range(cut, kd_tracker_get_position(cut),
                                  (kd_position){done / ELEMENTS, done % ELEMENTS}, &last_error));
    }
    assert_same_beams(whole, cut, 0);
}

static void assert_warned(const char *elements, const char *message)
{
    g_autofree char *text = g_strdup_printf(LATTICE(SPS, "'beam': {}", "%s," DRIFT), elements);
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    g_autofree char *warnings = all_warnings(tracker);
    if (message)
        assert_mentions(warnings, message);
    else
        g_assert_cmpstr(warnings, ==, "");
}

static void warnings(void)
{
#define LOOP(harmonic)                                                                             \
    "{'type': 'beam_control', 'name': 'loops', 'synchro_gain': 9, 'harmonic': " #harmonic "},"
    assert_warned(LOOP(4260) RF(2e6, "'loop': 'loops'"), "no RF element has the harmonic 4260");
    assert_warned(LOOP(4620) RF(0, "'loop': 'loops'"), NULL);
#define RISING(from, to)                                                                           \
    "{'turn': [0, 5000, 5001, 5002], 'value': [" #from "," #from "," #to "," #from "]}"
    assert_warned("{'type': 'beam_control', 'name': 'loops', 'synchro_gain': " RISING(
                      9, 2e5) "}," RF(2e6, "'loop': 'loops'"),
                  "in turn 5001, with 0 turns the loops are unstable");
    assert_warned("{'type': 'barrier', 'voltage': 1, 'width': 1e-6, 'gap': " RISING(0, 3e-5) "}",
                  "in turn 5001, two pulses");
    assert_warned(PROFILE(64) ", {'type': 'beam_loading', 'profile': 'wall', 'harmonic': 4620, "
                              "'r_over_q': 360, 'quality_factor': 2e4, 'feedback_delay': 650e-9, "
                              "'feedback_gain': " RISING(10, 300) "}",
                  "in turn 5001, 300 is unstable");
    g_free(
        scratch_file("square.csv", "time,voltage\n0,1e6\n2.4e-9,1e6\n2.4e-9,-1e6\n4.8e-9,-1e6\n"));
    assert_warned("{'type': 'rf_waveform', 'harmonic': 4620, 'file': 'square.csv'}, {'type': "
                  "'separatrix', 'points': 16}",
                  "raise \"points\" to 25 ");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/rf/warnings", warnings);
    add_device_test("/rf/modulation", modulation_as_given);
    add_device_test("/rf/modulation-resonates", modulation_resonates);
    add_device_test("/rf/noise-spectrum", noise_spectrum);
    add_device_test("/rf/noise-diffuses", noise_diffuses);
    add_device_test("/rf/waveform-is-a-sine", waveform_is_a_sine);
    add_device_test("/rf/pulses", pulses_as_given);
    add_device_test("/rf/barrier-height", barrier_height);
    add_device_test("/rf/barrier-period", barrier_period);
    add_device_test("/rf/same-bits", same_bits_however_cut);
    g_test_add_func("/rf/bad-input", bad_input);
}
