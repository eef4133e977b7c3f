/* A cavity under beam loading, against its impedance. The beams are too weak to move themselves. */
#include "support.h"

#include <complex.h>

enum { HARMONIC = 16 };
enum { TIME, AMPLITUDE, PHASE, INDUCED_AMPLITUDE, INDUCED_PHASE, FIELDS };

static const double r_over_q = 50, quality = 2000, intensity = 100;

typedef struct {
    double charge, detuning, gain, delay;
} cavity;

static double revolution(void)
{
    return 100 / KD_SPEED_OF_LIGHT * hypot(26e9, PROTON_MASS) / 26e9;
}

/* At the revolution harmonic `line` above the RF. */
static double complex impedance_at(const cavity *c, int line)
{
    const double offset = line / revolution(), resonance = HARMONIC / revolution() + c->detuning;
    return r_over_q * quality /
           (1 + 2 * I * quality * (offset - c->detuning) / resonance +
            c->gain * cexp(-2 * G_PI * I * offset * c->delay));
}

/* A particle at each of `count` buckets, a share `place` into it. */
static kd_tracker *start_cavity(const cavity *c, bool windows, int count, double place,
                                const setting *where)
{
    double dt[HARMONIC];
    for (int i = 0; i < count; i++)
        dt[i] = (i + place) * revolution() / HARMONIC;
    g_autofree char *text = g_strdup_printf(
        LATTICE("'ring': {'particle': {'mass': 938272089.4282573, 'charge': %g}, 'circumference': "
                "100, 'gamma_transition': 22.8, 'momentum': 26e9}",
                "'beam': {'intensity': %g}",
                "{'type': 'profile', 'name': 'wall', 'from': 0, 'to': %.17g, %s}, {'type': "
                "'beam_loading', 'profile': 'wall', 'harmonic': 16, 'r_over_q': %g, "
                "'quality_factor': %g, 'detuning': %g, 'feedback_gain': %.17g, 'feedback_delay': "
                "%g, 'record_every': 100}, {'type': 'rf_kick', 'harmonic': 16, 'voltage': 1e-5, "
                "'phase': 0.3}," LINEAR_DRIFT),
        c->charge, intensity, revolution() / (windows ? HARMONIC : 1),
        windows ? "'bins': 15, 'harmonic': 16, 'buckets': [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, "
                  "12, 13, 14, 15]"
                : "'bins': 240",
        r_over_q, quality, c->detuning, c->gain, c->delay);
    return start_with(text, where, count, dt, NULL);
}

typedef struct {
    double of[FIELDS][HARMONIC];
} probes;

static probes last_record(kd_tracker *tracker)
{
    probes seen;
    OK(kd_tracker_read_record(tracker, 0, &seen.of[0][0], sizeof seen / sizeof(double),
                              &last_error));
    return seen;
}

/* V = Im(phasor exp(i omega dt)) */
static double complex induced(const probes *seen, int i)
{
    return seen->of[INDUCED_AMPLITUDE][i] * cexp(I * seen->of[INDUCED_PHASE][i]);
}

/* A full ring of short bunches induces twice its mean current times the impedance at the RF. */
static void steady_state(const setting *where)
{
    const cavity cavities[] = {{1, 0, 0, 0},  {-1, 2e4, 0, 0},    {3, -3e4, 0, 1e-7},
                               {1, 0, 20, 0}, {1, 0, 20, 1.5e-7}, {-1, -2e5, 20, 4.1e-7}};
    for (const cavity *c = cavities; c < cavities + G_N_ELEMENTS(cavities); c++) {
        g_autoptr(kd_tracker) tracker = start_cavity(c, (c - cavities) % 2, HARMONIC, 0.5, where);
        track(tracker, 500);
        g_autofree double *before = column(tracker, "dE");
        track(tracker, 1);
        g_autofree double *after = column(tracker, "dE");
        const probes seen = last_record(tracker);
        const double current = c->charge * KD_ELEMENTARY_CHARGE * intensity / revolution();
        const double complex at_bunch = -2 * current * impedance_at(c, 0);
        const double complex total = -I * at_bunch + 1e-5 * cexp(0.3 * I);
        const double tolerance = 1e-3 * cabs(at_bunch);
        for (int i = 0; i < HARMONIC; i++) {
            assert_close(seen.of[TIME][i], (i + 0.5) * revolution() / HARMONIC, 1e-12);
            g_assert_cmpfloat(cabs(induced(&seen, i) + I * at_bunch), <, tolerance);
            g_assert_cmpfloat(cabs(seen.of[AMPLITUDE][i] * cexp(I * seen.of[PHASE][i]) - total), <,
                              tolerance);
            g_assert_cmpfloat_with_epsilon((after[i] - before[i]) / c->charge,
                                           creal(at_bunch) - 1e-5 * sin(0.3), tolerance);
        }
    }
}

/* One bunch drives every revolution harmonic, so the voltage along the turn tests the delay. */
static void transient(const setting *where)
{
    const cavity cavities[] = {{1, 5e4, 20, 4.1e-7}, {1, 0, 150, 7e-8}};
    for (const cavity *c = cavities; c < cavities + G_N_ELEMENTS(cavities); c++) {
        g_autoptr(kd_tracker) tracker = start_cavity(c, c == cavities, 1, 0.1, where);
        track(tracker, 101);
        const probes seen = last_record(tracker);
        const double current = KD_ELEMENTARY_CHARGE * intensity / revolution();
        const double jump =
            KD_ELEMENTARY_CHARGE * intensity * 2 * G_PI * HARMONIC / revolution() * r_over_q;
        for (int i = 0; i < HARMONIC; i++) {
            double complex sum = 0;
            for (int line = -3000; line <= 3000; line++)
                sum += impedance_at(c, line) * cexp(2 * G_PI * I * line * (i + 0.4) / HARMONIC);
            const double complex expected = -2 * I * current * sum * cexp(-0.2 * G_PI * I);
            /* Cells of an eighth of the delay round the corner where the feedback sets in. */
            const double since = (i + 0.4) * revolution() / HARMONIC;
            const bool corner = fabs(remainder(since - c->delay, revolution())) < c->delay / 8;
            const double rounding =
                G_PI * HARMONIC / (revolution() * quality) * c->gain * c->delay / 32;
            g_assert_cmpfloat(cabs(induced(&seen, i) - expected), <,
                              (corner ? rounding : 0.005) * jump);
        }
    }
}

/* With a delay of 200 ns the open loop's phase reaches pi where its gain is 1 at a gain of 104.9.
 */
static void delay_limits_the_gain(const setting *where)
{
    for (int above = 0; above < 2; above++) {
        g_autoptr(kd_tracker) tracker =
            start_cavity(&(cavity){1, 0, above ? 108 : 102, 2e-7}, true, HARMONIC, 0.5, where);
        track(tracker, 201);
        const probes seen = last_record(tracker);
        const double settled = 2 * KD_ELEMENTARY_CHARGE * intensity / revolution() * 1e5 / 103;
        g_autofree char *warnings = all_warnings(tracker);
        if (above)
            g_assert_cmpfloat(cabs(induced(&seen, 0)) + cabs(induced(&seen, 8)), >, 20 * settled);
        else
            assert_close(cabs(induced(&seen, 0)), settled, 0.02);
        g_assert_cmpint(strstr(warnings, "is unstable with a delay") != NULL, ==, above);
    }
}

static void equals_a_resonator(const setting *where)
{
    static const char *const profiles[] = {
        "'bins': 40, 'from': 1e-10, 'to': 4.9e-9, 'harmonic': 4620",
        "'bins': 3000, 'from': -1e-9, 'to': 2e-7"};
    const double frequency = 4620 * KD_SPEED_OF_LIGHT / 6911.56 * 26e9 / hypot(26e9, PROTON_MASS);
    g_autofree char *resonator =
        g_strdup_printf("'type': 'impedance', 'sampling': 'points', 'multi_turn': 'phasor', "
                        "'sources': [{'type': 'resonator', "
                        "'shunt_impedance': 4e6, 'quality_factor': 4e4, 'frequency': %.17g}]",
                        frequency - 3e3);
    const char *const models[] = {resonator,
                                  "'type': 'beam_loading', 'harmonic': 4620, 'r_over_q': "
                                  "100, 'quality_factor': 4e4, 'detuning': -3e3"};
    for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
        double voltages[2][3000], largest = 0;
        int64_t length = 0;
        for (int k = 0; k < 2; k++) {
            g_autofree char *text = g_strdup_printf(
                LATTICE(SPS,
                        "'beam': {'intensity': 1e12, 'particles': 4000, 'bunches': {'count': 8, "
                        "'spacing': 5}, 'distribution': {'type': 'gaussian', 'sigma_dt': 4e-10}}",
                        "{'type': 'profile', 'name': 'wall', %s}, {'name': 'cavity', 'profile': "
                        "'wall', %s}," KICK "," DRIFT),
                profiles[i], models[k]);
            g_autoptr(kd_tracker) tracker = start(text, where);
            track(tracker, 20);
            length = kd_tracker_find_buffer(tracker, "cavity", "voltage", NULL);
            OK(kd_tracker_read_buffer(tracker, "cavity", "voltage", voltages[k], 3000,
                                      &last_error));
        }
        for (int64_t bin = 0; bin < length; bin++)
            largest = fmax(largest, fabs(voltages[0][bin]));
        g_assert_cmpfloat(largest, >, 2e4);
        for (int64_t bin = 0; bin < length; bin++)
            g_assert_cmpfloat_with_epsilon(voltages[1][bin], voltages[0][bin], 1e-9 * largest);
    }
}

TESTS_OF_THIS_FILE
{
    add_device_test("/beam-loading/steady-state", steady_state);
    add_device_test("/beam-loading/transient", transient);
    add_device_test("/beam-loading/delay", delay_limits_the_gain);
    add_device_test("/beam-loading/resonator", equals_a_resonator);
}
