/* The ring: a magnetic-field program, and the rule of the periodic ring. */
#include "support.h"

#define BOOSTER(keys)                                                                              \
    "'ring': {'particle': 'proton', 'circumference': 157.08, 'gamma_transition': 4.1, " keys "}"
#define PERIODIC BOOSTER("'periodic': true, 'momentum': {'turn': [0, 100], 'value': [6e8, 6.01e8]}")
#define CAVITY(harmonic) "{'type': 'rf_kick', 'harmonic': " #harmonic ", 'voltage': 8e3}"
#define NO_BEAM "'beam': {}"

/* p = |q| c B rho, and time runs by the revolution period. */
static void magnetic_field(void)
{
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE("'ring': {'particle': {'mass': 1.937e11, 'charge': -54}, 'circumference': 78.54, "
                "'gamma_transition': 2.84, 'bending_radius': 4.17, "
                "'magnetic_field': {'time': [0, 1e-3], 'value': [0.27, 0.28]}}",
                NO_BEAM, DRIFT),
        &on_cpu, 1, NULL, NULL);
    double time = 0;
    for (int turn = 0; turn < 500; turn++) {
        const double momentum = 54 * KD_SPEED_OF_LIGHT * 4.17 * fmin(0.27 + 10 * time, 0.28);
        assert_close(kd_tracker_get_reference(tracker)->momentum, momentum, 1e-13);
        time += 78.54 * hypot(momentum, 1.937e11) / (momentum * KD_SPEED_OF_LIGHT);
        track(tracker, 1);
    }
    g_assert_cmpfloat(time, >, 1e-3);
}

/* Particles that slip round the ring both ways, on a ramp, by the rule of docs/physics.md. */
static void periodic_rule(const setting *where)
{
    enum { COUNT = 301 };
    double dt[COUNT], dE[COUNT];
    for (int i = 0; i < COUNT; i++)
        dt[i] = 9.6e-7 * i / COUNT, dE[i] = 3e7 * sin(i);
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(PERIODIC, NO_BEAM, CAVITY(1) "," CAVITY(2.5) "," LINEAR_DRIFT), where,
                   COUNT, dt, dE);
    int skips = 0, repeats = 0;
    for (int turn = 0; turn < 60; turn++) {
        const kd_reference now = *kd_tracker_get_reference(tracker);
        track(tracker, 1);
        const kd_reference next = *kd_tracker_get_reference(tracker);
        const double slip = next.period * next.slip_factor / (next.beta * next.beta * next.energy);
        for (int i = 0; i < COUNT; i++) {
            const bool skipped = dt[i] >= next.period;
            dE[i] -= next.energy - now.energy;
            dt[i] -= skipped * next.period;
            skips += skipped;
            for (int passage = 0; !skipped && (passage == 0 || (passage == 1 && dt[i] < 0));
                 passage++) {
                dt[i] += passage * next.period;
                repeats += passage;
                const double phase = 2 * M_PI * dt[i] / now.period;
                dE[i] += 8e3 * (sin(phase) + sin(2.5 * phase));
                dt[i] += slip * dE[i];
            }
        }
    }
    g_assert_cmpint(MIN(skips, repeats), >, 100);
    g_autofree double *got_dt = column(tracker, "dt"), *got_dE = column(tracker, "dE");
    for (int i = 0; i < COUNT; i++) {
        g_assert_cmpfloat_with_epsilon(got_dt[i], dt[i], 1e-18);
        g_assert_cmpfloat_with_epsilon(got_dE[i], dE[i], 1e-5);
    }
}

static void refusals(void)
{
#define HALF "{'type': 'drift', 'length': 78.54}"
    assert_refused(LATTICE(PERIODIC, NO_BEAM, CAVITY(1) "," HALF "," HALF), "has one drift");
    assert_refused(LATTICE(PERIODIC, NO_BEAM, CAVITY(1) ", {'type': 'moments'}," DRIFT),
                   "directly before the drift");
    assert_refused(LATTICE(BOOSTER("'magnetic_field': 1"), NO_BEAM, DRIFT), "go together");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/ring/magnetic-field", magnetic_field);
    add_device_test("/ring/periodic", periodic_rule);
    g_test_add_func("/ring/refusals", refusals);
}
