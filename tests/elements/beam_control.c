/* The loops of beam_control, against their linear theory in docs/rf.md. */
#include "support.h"

enum { PHASE_ERROR = 2, RADIAL_POSITION, FREQUENCY_SHIFT, PHASE_SHIFT, RECORD_LENGTH };

typedef struct {
    const char *particle;
    double gamma_transition;
    double ramp; /* eV/c a turn */
} machine;

static const machine machines[] = {
    {"proton", 22.8, 0}, {"antiproton", 22.8, 5e4}, {"proton", 38, 5e4}, {"antiproton", 38, 0}};

typedef struct {
    kd_tracker *tracker;
    recording records;
    kd_reference start;
    double omega;       /* 1/s, of the RF */
    double synchrotron; /* 1/s */
} study;

static void study_clear(study *run)
{
    recording_clear(&run->records);
    kd_tracker_free(run->tracker);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(study, study_clear)

static void run_study(study *run, const machine *ring, const char *bunch, const char *loops,
                      const setting *where, int turns)
{
    g_autofree char *text = g_strdup_printf(
        LATTICE(
            "'ring': {'particle': '%s', 'circumference': 6911.56, 'gamma_transition': %g, "
            "'momentum': {'turn': [0, 1e4], 'value': [26e9, %.17g]}}",
            "'beam': {'intensity': 1, 'particles': 64, 'distribution': {'type': 'gaussian', %s}}",
            "{'type': 'profile', 'name': 'wall', 'bins': 512, 'from': -3e-9, 'to': 8e-9, "
            "'weights': 'linear'}, {'type': 'beam_control', 'name': 'loops', 'profile': "
            "'wall', 'record_every': 1, %s}, {'type': 'rf_kick', 'harmonic': 4620, 'voltage': "
            "2e6, 'loop': 'loops'}," LINEAR_DRIFT),
        ring->particle, ring->gamma_transition, 26e9 + 1e4 * ring->ramp, bunch, loops);
    run->tracker = start(text, where);
    const kd_reference *r = kd_tracker_get_reference(run->tracker);
    run->start = *r;
    run->omega = 2 * G_PI * 4620 / r->period;
    run->synchrotron = sqrt(run->omega * fabs(r->slip_factor) * sqrt(4e12 - pow(ring->ramp, 2)) /
                            (r->beta * r->momentum * r->period));
    record_into(&run->records, run->tracker);
    track(run->tracker, turns);
}

static double signal_at(const study *run, int field, int turn)
{
    return g_array_index(run->records.of[0], double, turn *RECORD_LENGTH + field);
}

static double swing_from(const study *run, int first, int turns)
{
    double sum = 0;
    for (int n = first; n < first + turns; n++)
        sum += pow(signal_at(run, PHASE_ERROR, n), 2);
    return sqrt(sum / turns);
}

#define SHORT_BUNCH "'sigma_dt': 1e-12"

static void phase_loop_damps(const setting *where)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        g_auto(study) run = {0};
        run_study(&run, &machines[i], SHORT_BUNCH ", 'center_dE': 2e6", "'phase_gain': 300", where,
                  900);
        const double period = run.start.period;
        const double cycle = 2 * G_PI / (sqrt(pow(run.synchrotron, 2) - 150 * 150) * period);
        const int later = (int)round(4 * cycle);
        const double fall = swing_from(&run, 0, (int)cycle) / swing_from(&run, later, (int)cycle);
        assert_close(log(fall) / (later * period), 150, 0.01);
    }
}

/* It does not sit at asin(gain/voltage), which is 0.018 rad off. */
static void long_bunch_on_a_ramp(const setting *where)
{
    for (int below = 0; below < 2; below++) {
        g_auto(study) run = {0};
        run_study(&run, &(machine){"proton", below ? 38 : 22.8, 5e5}, "'sigma_dt': 3e-10",
                  "'phase_gain': 2000", where, 1500);
        double mean = 0;
        for (int n = 500; n < 1500; n++)
            mean += signal_at(&run, PHASE_ERROR, n) / 1000;
        g_assert_cmpfloat(fabs(mean), <, 1e-3);
    }
}

/* The rate at which a signal nears its end. */
static double approach(const study *run, int field, double end, int first, int last)
{
    return log((signal_at(run, field, first) - end) / (signal_at(run, field, last) - end)) /
           ((last - first) * run->start.period);
}

static void radial_loop(const setting *where)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        g_auto(study) run = {0};
        run_study(&run, &machines[i], SHORT_BUNCH,
                  "'phase_gain': 2e4, 'radial_gain': 1e5, 'radial_offset': 5e-5", where, 1500);
        const kd_reference *r = kd_tracker_get_reference(run.tracker);
        const double radius = r->compaction[0] * r->circumference / (2 * G_PI);
        const double k = 1e5 * radius * 2 * G_PI / (run.omega * fabs(r->slip_factor));
        const double end = 5e-5 * k / (1 + k);
        g_autofree double *dE = column(run.tracker, "dE");
        assert_close(radius * mean_of(dE, 64) / (r->beta * r->momentum), end, 2e-3);
        assert_close(signal_at(&run, RADIAL_POSITION, 1499), end, 2e-3);
        assert_close(2 * G_PI * signal_at(&run, FREQUENCY_SHIFT, 1499),
                     -run.omega * r->slip_factor * end / radius, 5e-3);
        assert_close(approach(&run, RADIAL_POSITION, end, 20, 120),
                     1e4 - sqrt(1e8 - (1 + k) * pow(run.synchrotron, 2)), 0.02);
    }
}

static void synchro_loop(const setting *where)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        const double gain = 2000, synchro = 100;
        g_auto(study) run = {0}, unmoved = {0};
        run_study(&run, &machines[i], SHORT_BUNCH,
                  "'phase_gain': 2000, 'synchro_gain': 100, 'synchro_offset': 0.5", where, 3500);
        run_study(&unmoved, &machines[i], SHORT_BUNCH, "'phase_gain': 0", where, 0);
        double rate = 0; /* the slow root of the cubic */
        for (int step = 0; step < 50; step++)
            rate = synchro + gain * rate * rate / (rate * rate + pow(run.synchrotron, 2));
        assert_close(approach(&run, PHASE_SHIFT, 0.5, 400, 1000), rate, 0.01);
        assert_close(signal_at(&run, PHASE_SHIFT, 3499), 0.5, 2e-3);
        g_autofree double *dt = column(run.tracker, "dt"), *home = column(unmoved.tracker, "dt");
        assert_close(run.omega * (mean_of(home, 64) - mean_of(dt, 64)), 0.5, 3e-3);
    }
}

/* With 5 turns the limit is 2 sin(pi/22)/T = 12338/s. */
static void delay_limits_the_gain(const setting *where)
{
    g_auto(study) below = {0}, above = {0};
    run_study(&below, machines, SHORT_BUNCH ", 'center_dE': 1e5", "'phase_gain': 11500, 'delay': 5",
              where, 800);
    run_study(&above, machines, SHORT_BUNCH ", 'center_dE': 1e5", "'phase_gain': 13000, 'delay': 5",
              where, 800);
    g_assert_cmpfloat(swing_from(&below, 700, 100), <, 0.1 * swing_from(&below, 0, 100));
    g_assert_cmpfloat(swing_from(&above, 700, 100), >, 10 * swing_from(&above, 0, 100));
    for (int n = 0; n < 20; n++)
        assert_close(signal_at(&below, FREQUENCY_SHIFT, n + 5),
                     -11500 * signal_at(&below, PHASE_ERROR, n) / (2 * G_PI), 1e-12);
    g_autofree char *none = all_warnings(below.tracker), *warning = all_warnings(above.tracker);
    g_assert_null(strstr(none, "unstable"));
    assert_mentions(warning, "unstable from 1.234e+04/s");
}

/* Far above the synchrotron frequency the beam stands still, and the RF follows the loop's aim. */
static void noise_through_the_loop(const setting *where)
{
    enum { TURNS = 8000 };
    g_auto(study) run = {0};
    run_study(
        &run, machines, SHORT_BUNCH,
        "'phase_gain': 43347, 'synchro_gain': 100, 'noise': {'from': 3e3, 'to': 9e3, 'rms': 0.01}",
        where, TURNS);
    assert_close(swing_from(&run, 0, TURNS), 0.01, 0.05);
}

/* The stray is outside every window, so neither pick-up sees it. */
static void measures_a_train(const setting *where)
{
    static const char *const profiles[] = {
        "'bins': 50, 'from': 0, 'to': 4.9e-9, 'harmonic': 4620, 'buckets': [0, 5, 700, 4000]",
        "'bins': 1001, 'from': 0, 'to': 4.9e-9, 'harmonic': 4620, 'buckets': [0, 5, 700, 4000]",
        "'bins': 400003, 'from': 0, 'to': 2e-5"};
    const double period = 6911.56 / 299792458 * hypot(26e9, PROTON_MASS) / 26e9;
    const double buckets[] = {0.45, 5.6, 700.7, 4000.55, 4500.2}, dE[] = {1e6, 2e6, -4e6, 5e6, 1e9};
    double dt[5], cosine = 0, sine = 0;
    for (int i = 0; i < 5; i++) {
        dt[i] = buckets[i] * period / 4620;
        cosine -= i < 4 ? cos(2 * G_PI * buckets[i] + 0.2) : 0;
        sine -= i < 4 ? sin(2 * G_PI * buckets[i] + 0.2) : 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE(SPS, "'beam': {}",
                    "{'type': 'profile', 'name': 'wall', 'weights': 'linear', %s}, {'type': "
                    "'beam_control', 'profile': 'wall', 'harmonic': 4620, 'radial_gain': 0, "
                    "'record_every': 1}, {'type': 'rf_kick', 'harmonic': 4620, 'voltage': 1e6, "
                    "'phase': 0.2}, {'type': 'rf_kick', 'harmonic': 9240, 'voltage': 2e6}," DRIFT),
            profiles[i]);
        g_auto(study) run = {.tracker = start_with(text, where, 5, dt, dE)};
        record_into(&run.records, run.tracker);
        track(run.tracker, 1);
        g_assert_cmpfloat_with_epsilon(signal_at(&run, PHASE_ERROR, 0), atan2(sine, cosine), 3e-4);
        assert_close(signal_at(&run, RADIAL_POSITION, 0),
                     6911.56 / (2 * G_PI * 22.8 * 22.8) * 1e6 * hypot(26e9, PROTON_MASS) / 26e9 /
                         26e9,
                     1e-12);
        g_autofree char *warnings = all_warnings(run.tracker);
        assert_mentions(warnings, "it steers nothing");
    }
}

/* The loop holds the beam 1 mm out, so it goes round and round the periodic ring. */
static void steers_round_a_periodic_ring(const setting *where)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE("'ring': {'particle': 'proton', 'circumference': 157.08, 'gamma_transition': 4.1, "
                "'momentum': 5.7e8, 'periodic': true}",
                "'beam': {'intensity': 1, 'particles': 256, 'distribution': {'type': 'gaussian', "
                "'sigma_dt': 4e-8}}",
                "{'type': 'profile', 'name': 'wall', 'bins': 128, 'from': 0, 'to': 1.02e-6}, "
                "{'type': 'beam_control', 'name': 'loops', 'profile': 'wall', 'phase_gain': 5e4, "
                "'radial_gain': 2e6, 'radial_offset': 1e-3}, {'type': 'rf_kick', 'harmonic': 1, "
                "'voltage': 8e3, 'loop': 'loops'}," DRIFT),
        where);
    const kd_reference r = *kd_tracker_get_reference(tracker);
    g_autofree double *before = column(tracker, "dE");
    track(tracker, 8000);
    g_autofree double *dE = column(tracker, "dE");
    const double radius = 25 / (4.1 * 4.1), k = 2e6 * radius * r.period / -r.slip_factor;
    assert_close(radius * mean_of(dE, 256) / (r.beta * r.momentum), 1e-3 * k / (1 + k), 0.02);
    assert_close(sqrtl(covariance_of(dE, dE, 256)), sqrtl(covariance_of(before, before, 256)), 0.1);
}

TESTS_OF_THIS_FILE
{
    add_device_test("/beam-control/phase-loop", phase_loop_damps);
    add_device_test("/beam-control/long-bunch", long_bunch_on_a_ramp);
    add_device_test("/beam-control/radial-loop", radial_loop);
    add_device_test("/beam-control/synchro-loop", synchro_loop);
    add_device_test("/beam-control/delay", delay_limits_the_gain);
    add_device_test("/beam-control/noise", noise_through_the_loop);
    add_device_test("/beam-control/train", measures_a_train);
    add_device_test("/beam-control/periodic", steers_round_a_periodic_ring);
}
