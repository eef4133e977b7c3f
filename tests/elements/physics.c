/* Elements against analytic results. */
#include "support.h"

#include <complex.h>

static const double circumference = 6911.56, momentum = 26e9, compaction = 1 / (22.8 * 22.8);

static double energy(void)
{
    return hypot(momentum, PROTON_MASS);
}

static double period(void)
{
    return circumference * energy() / (momentum * KD_SPEED_OF_LIGHT);
}

/* The tracked tune obeys sin(pi nu) = pi Q_s, and falls with amplitude as a pendulum's. */
static void synchrotron_tune(const setting *where)
{
    const double slip = compaction - pow(PROTON_MASS / energy(), 2),
                 omega = 2 * G_PI * 4620 / period();
    const double tune = sqrt(4620 * 2e6 * slip * energy() / (2 * G_PI * momentum * momentum));
    const double center = G_PI / omega,
                 start_dt[] = {center + 1e-4 / omega, center + G_PI_2 / omega};
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS, "'beam': {}", KICK "," DRIFT), where, 2, start_dt, NULL);
    double before[2] = {start_dt[0], start_dt[1]}, first[2] = {0}, last[2] = {0},
           crossings[2] = {0};
    for (int turn = 0; turn < 2000; turn++) {
        track(tracker, 1);
        g_autofree double *dt = column(tracker, "dt");
        for (int i = 0; i < 2; i++) {
            if (before[i] > center && dt[i] <= center) {
                last[i] = turn + (before[i] - center) / (before[i] - dt[i]);
                first[i] = crossings[i]++ == 0 ? last[i] : first[i];
            }
            before[i] = dt[i];
        }
    }
    const double elliptic_k = 1.8540746773013719; /* of modulus sin(pi/4) */
    assert_close((crossings[0] - 1) / (last[0] - first[0]), asin(G_PI * tune) / G_PI, 1e-7);
    assert_close((crossings[1] - 1) / (last[1] - first[1]), tune * G_PI / (2 * elliptic_k), 2e-4);
}

/* The area inside a closed curve of particles, on a ramp and well into the nonlinear bucket. */
static void area_is_preserved(const setting *where)
{
    enum { POINTS = 20000 };
    g_autofree double *dt = g_new(double, POINTS), *dE = g_new(double, POINTS);
    for (int i = 0; i < POINTS; i++) {
        dt[i] = 2.7e-9 + 0.8e-9 * cos(2 * G_PI * i / POINTS);
        dE[i] = 2e7 * sin(2 * G_PI * i / POINTS);
    }
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS_RAMP, "'beam': {}", KICK "," DRIFT), where, POINTS, dt, dE);
    track(tracker, 500);
    g_autofree double *t = column(tracker, "dt"), *e = column(tracker, "dE");
    double area = 0;
    for (int i = 0, previous = POINTS - 1; i < POINTS; previous = i++)
        area += (t[previous] - t[i]) * (e[previous] + e[i]) / 2;
    g_assert_cmpfloat(fabs(t[0] - dt[0]), >, 1e-10);
    assert_close(area, G_PI * 0.8e-9 * 2e7, 1e-6);
}

/* Against the time of flight itself at large dE, and against the slip factor at tiny dE, where
 * the textbook form has no digits left. */
static void exact_drift(const setting *where)
{
    const double dE[] = {-2e10, -1e9, 1e8, 3e9, 1e11, 1e-3};
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE("'ring': {'particle': 'proton', 'circumference': 6911.56, 'momentum': 26e9,"
                "'momentum_compaction': [0.003, 0.01, -0.02]}",
                "'beam': {}", DRIFT),
        where, G_N_ELEMENTS(dE), NULL, dE);
    track(tracker, 1);
    g_autofree double *dt = column(tracker, "dt");
    const long double mass = PROTON_MASS, total = hypotl(momentum, mass);
    for (int i = 0; i < 5; i++) {
        const long double own = sqrtl((total + dE[i]) * (total + dE[i]) - mass * mass);
        const long double delta = own / momentum - 1;
        const long double path = 1 + delta * (0.003L + delta * (0.01L - delta * 0.02L));
        assert_close(dt[i], period() * (path * (total + dE[i]) / own * momentum / total - 1),
                     1e-12);
    }
    const double slip = 0.003 - pow(PROTON_MASS / energy(), 2);
    assert_close(dt[5], period() * slip * 1e-3 * energy() / (momentum * momentum), 1e-12);
}

static void stopped_particle_is_lost(const setting *where)
{
    const double dt[] = {1e-9, 2e-9, 3e-9}, dE[] = {1e6, PROTON_MASS - energy() + 2.5e5, -9e10};
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS_RAMP, "'beam': {}", "{'type': 'moments'}," DRIFT), where, 3, dt, dE);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track(tracker, 10);
    int64_t turns[3], elements[3];
    OK(kd_tracker_read_losses(tracker, 0, 3, turns, elements, &last_error));
    g_assert_cmpmem(turns, sizeof turns, ((int64_t[]){-1, -1, 0}), sizeof turns);
    g_assert_cmpmem(elements, sizeof elements, ((int64_t[]){-1, -1, 1}), sizeof elements);
    g_autofree double *t = column(tracker, "dt"), *e = column(tracker, "dE");
    g_assert_cmpfloat(t[2], ==, dt[2]);
    assert_close(e[2], dE[2] - 1e5 * momentum / energy(), 1e-11);
    g_assert_cmpfloat(g_array_index(records.of[0], double, 2), ==, 3);
    g_assert_cmpfloat(g_array_index(records.of[0], double, 8 + 2), ==, 2);
}

typedef double complex (*impedance)(double frequency);

static double complex resonator_of(double quality, double f)
{
    return 1e5 / (1 + I * quality * (f / 6e8 - 6e8 / f));
}

static double complex sharp(double f)
{
    return resonator_of(10, f);
}

static double complex critical(double f)
{
    return resonator_of(0.5, f);
}

static double complex overdamped(double f)
{
    return resonator_of(0.2, f);
}

static double complex steel_pipe(double f)
{
    const double skin_depth =
        sqrt(2 * KD_SPEED_OF_LIGHT / (2 * G_PI * f * KD_VACUUM_IMPEDANCE * 1.4e6));
    return (1 + I) * circumference / (2 * G_PI * 0.02 * 1.4e6 * skin_depth);
}

static double complex inductance(double f)
{
    return I * 5 * f * period();
}

/* A Gaussian bunch feels V(t) = -2 q e N Re integral of Z(f) exp(-(2 pi f sigma)^2/2 + 2 pi i f t).
 * This gives its mean over the bunch (the loss factor) and its first moment. */
static void check_induced_voltage(const setting *where, const char *source, impedance z, int bins)
{
    enum { COUNT = 200000 };
    const double sigma = 0.3e-9;
    g_autofree double *dt = g_new(double, COUNT);
    fill_with_quantiles(dt, COUNT, 2.5e-9, sigma);
    g_autofree char *text = g_strdup_printf(
        LATTICE(SPS, "'beam': {'intensity': 1e11}",
                "{'type': 'profile', 'name': 'wall', 'bins': %d, 'from': 0, 'to': 5e-9},"
                "{'type': 'impedance', 'profile': 'wall', 'frequency_resolution': 2e6, 'sources': "
                "[%s]}," DRIFT),
        bins, source);
    g_autoptr(kd_tracker) tracker = start_with(text, where, COUNT, dt, NULL);
    track(tracker, 1);
    g_autofree double *dE = column(tracker, "dE");

    double loss = 0, moment = 0;
    for (int line = 0; line < 50000; line++) {
        const double f = (line + 0.5) * 1e5, phase = 2 * G_PI * f * sigma;
        const double weight = 2 * KD_ELEMENTARY_CHARGE * 1e11 * exp(-phase * phase) * 1e5;
        loss += weight * creal(z(f));
        moment += weight * cimag(z(f)) * phase;
    }
    const double scale = hypot(loss, moment);
    g_assert_cmpfloat_with_epsilon(-(double)mean_of(dE, COUNT), loss, 1e-3 * scale);
    g_assert_cmpfloat_with_epsilon((double)covariance_of(dt, dE, COUNT) / sigma, moment,
                                   1e-3 * scale);
}

#define MODE(quality, method)                                                                      \
    "{'type': 'resonator', 'shunt_impedance': 1e5, 'frequency': 6e8, 'quality_factor': " #quality  \
    ", 'method': '" #method "'}"

/* The bin counts take each back end through all its ways of convolving. */
static void loss_factor(const setting *where)
{
    check_induced_voltage(where, MODE(10, wake), sharp, 500);
    check_induced_voltage(where, MODE(10, wake), sharp, 20000);
    check_induced_voltage(where, MODE(10, spectrum), sharp, 1001);
    check_induced_voltage(where, MODE(0.5, wake), critical, 3000);
    check_induced_voltage(where, MODE(0.2, wake), overdamped, 10000);
    check_induced_voltage(where, MODE(0.2, spectrum), overdamped, 512);
    check_induced_voltage(where,
                          "{'type': 'resistive_wall', 'radius': 0.02, 'conductivity': 1.4e6}",
                          steel_pipe, 512);
    check_induced_voltage(where, "{'type': 'inductive', 'z_over_n': 5}", inductance, 512);
}

/* One particle in each bin of 1 ns, and a wake that reaches ahead of its source. */
static void bins_and_kicks(const setting *where)
{
    g_autofree char *table =
        scratch_file("w.csv", "time,wake\n-1.5e-9,0\n-1e-9,1\n0,10\n1e-9,100\n1.5e-9,0\n");
    const double dt[] = {-0.5e-9, 0.25e-9, 1.5e-9, 2e-9 + 1e-15, 3.75e-9, 4.5e-9, 1e30};
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(SPS, "'beam': {'intensity': 7e19}",
                "{'type': 'profile', 'name': 'wall', 'bins': 4, 'from': 0, 'to': 4e-9}," AT_POINTS(
                    "{'type': 'wake_table', 'file': 'w.csv'}") "," LINEAR_DRIFT),
        where, G_N_ELEMENTS(dt), dt, NULL);
    track(tracker, 1);
    g_autofree double *dE = column(tracker, "dE");
    const double expected[] = {0, 0, 111, 111, 0, 0, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(dt); i++)
        g_assert_cmpfloat_with_epsilon(dE[i], -KD_ELEMENTARY_CHARGE * 1e19 * expected[i], 1e-10);
}

/* Enough bins for the CPU to split its FFT, against the sum over pairs of particles. */
static void long_convolution(const setting *where)
{
    enum { COUNT = 300, BINS = 30001 };
    g_autofree char *table = scratch_file("w.csv", "time,wake\n-4e-6,0\n0,8\n16e-6,0\n");
    double dt[COUNT];
    for (int i = 0; i < COUNT; i++)
        dt[i] = (1 + i * 7919 % (BINS - 2) + 0.5) * 1e-9;
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(SPS, "'beam': {'intensity': 3e21}",
                "{'type': 'profile', 'name': 'wall', 'bins': 30001, 'from': 0, 'to': "
                "30001e-9}," AT_POINTS("{'type': 'wake_table', 'file': 'w.csv'}") "," LINEAR_DRIFT),
        where, COUNT, dt, NULL);
    track(tracker, 1);
    g_autofree double *dE = column(tracker, "dE");
    for (int i = 0; i < COUNT; i++) {
        double wake = 0;
        for (int j = 0; j < COUNT; j++)
            wake += 8 * fmax(0, fmin(1 + (dt[i] - dt[j]) / 4e-6, 1 - (dt[i] - dt[j]) / 16e-6));
        assert_close(dE[i], -KD_ELEMENTARY_CHARGE * 1e19 * wake, 1e-12);
    }
}

/* An impedance before its profile sees the initial beam in turn 0. */
static void profile_starts_filled(const setting *where)
{
    g_autoptr(kd_tracker) early = start(
        LATTICE(SPS, BUNCH(5000), PROFILE(64) "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT), where);
    g_autoptr(kd_tracker) late = start(
        LATTICE(SPS, BUNCH(5000), IMPEDANCE(RESONATOR) "," KICK "," DRIFT "," PROFILE(64)), where);
    track(early, 20);
    track(late, 20);
    g_autofree double *a = column(early, "dE"), *b = column(late, "dE");
    g_assert_cmpmem(a, 5000 * sizeof *a, b, 5000 * sizeof *b);
}

/* At the crest the kick is the voltage: held, linear, a step, and the same from a file by time. */
static void programs(void)
{
    g_autofree char *rows =
        g_strdup_printf("time,value\n%.17g,10\n%.17g,30\n%.17g,70\n", 5 + period(),
                        5 + 3 * period() - 1e-12, 5 + 3 * period() - 1e-12);
    g_autofree char *file = scratch_file("v.csv", rows);
    const char *const forms[] = {"{'turn': [1, 3, 3], 'value': [10, 30, 70]}", "{'file': 'v.csv'}"};
    for (size_t form = 0; form < G_N_ELEMENTS(forms); form++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE(
                "'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': 22.8,"
                "'momentum': 26e9, 'start_time': 5}",
                "'beam': {}",
                "{'type': 'rf_kick', 'harmonic': 1, 'phase': 1.5707963267948966, 'voltage': "
                "%s}," DRIFT),
            forms[form]);
        g_autoptr(kd_tracker) tracker = start_with(text, &on_cpu, 1, NULL, NULL);
        const double totals[] = {10, 20, 40, 110, 180};
        for (size_t turn = 0; turn < G_N_ELEMENTS(totals); turn++) {
            track(tracker, 1);
            g_autofree double *dE = column(tracker, "dE");
            assert_close(dE[0], totals[turn], 1e-7);
        }
        assert_close(kd_tracker_get_reference(tracker)->time, 5 + 5 * period(), 1e-15);
    }
}

TESTS_OF_THIS_FILE
{
    add_device_test("/physics/synchrotron-tune", synchrotron_tune);
    add_device_test("/physics/area", area_is_preserved);
    add_device_test("/physics/exact-drift", exact_drift);
    add_device_test("/physics/stopped-particle", stopped_particle_is_lost);
    add_device_test("/physics/loss-factor", loss_factor);
    add_device_test("/physics/bins-and-kicks", bins_and_kicks);
    add_device_test("/physics/long-convolution", long_convolution);
    add_device_test("/physics/profile-starts-filled", profile_starts_filled);
    g_test_add_func("/physics/programs", programs);
}
