/* Coherent synchrotron radiation, through the voltage that it induces. */
#include "support.h"

#include <complex.h>
#include <kickdrift/reference.h>

#define RING                                                                                       \
    "'ring': {'particle': 'electron', 'circumference': 110, 'total_energy': 2.5e9,"                \
    "'momentum_compaction': [0.009]}"
#define BEAM "'beam': {'intensity': 1e10}"
#define SOURCE(more) "{'type': 'coherent_radiation', 'bending_radius': 5.559" more "}"
static const double radius = 5.559, gap = 0.032, charge = 1e10 * KD_ELEMENTARY_CHARGE;

/* One particle in the first of 8 bins that repeat at this frequency: the first line of the
 * voltage's spectrum is -q e N Z/width. */
static double complex impedance_at(const char *source, double frequency)
{
    enum { BINS = 8 };
    const double width = 1 / (BINS * frequency), dt = width / 2;
    g_autofree char *text = g_strdup_printf(
        LATTICE(RING, BEAM,
                "{'type': 'profile', 'name': 'wall', 'bins': 8, 'from': 0, 'to': %.17g},"
                "{'type': 'impedance', 'profile': 'wall', 'sampling': 'points', 'multi_turn': "
                "'none', 'frequency_resolution': %.17g,"
                "'sources': [%s]}," DRIFT),
        1 / frequency, frequency, source);
    g_autoptr(kd_tracker) tracker = start_with(text, &on_cpu, 1, &dt, NULL);
    track(tracker, 1);
    double voltage[BINS];
    OK(kd_tracker_read_buffer(tracker, "impedance", "voltage", voltage, BINS, &last_error));
    double complex line = 0;
    for (int k = 0; k < BINS; k++)
        line += voltage[k] * cexp(-2 * G_PI * I * k / BINS);
    return line * width / charge;
}

static void assert_impedance(const char *source, double frequency, double complex expected,
                             double tolerance)
{
    g_assert_cmpfloat(cabs(impedance_at(source, frequency) / expected - 1), <, tolerance);
}

/* The sums of 20000 modes with the Airy functions of scipy.special. */
static void plates_agree_with_airy_functions(void)
{
    const double rows[][3] = {{1e10, 0, 20.25769577},
                              {3e10, 9.076377383, 602.4733946},
                              {6e10, 3581.034817, 3279.685529},
                              {1e11, 9226.839808, -55.53225046},
                              {2e11, 9643.163675, -5724.379998},
                              {5e11, 11883.92654, -6850.07473}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        assert_impedance(SOURCE(", 'gap': 0.032"), rows[i][0], rows[i][1] + I * rows[i][2], 1e-6);
}

static void plates_have_both_limits(void)
{
    /* On either side of where the sum gives way to the formula of free space. */
    const double high[] = {1.5e12, 2e12, 2.6e12, 3e12, 1e14};
    for (size_t i = 0; i < G_N_ELEMENTS(high); i++)
        assert_impedance(SOURCE(", 'gap': 0.032"), high[i], impedance_at(SOURCE(""), high[i]),
                         1e-7);
    /* Shielded, nothing radiates: Z = i (93 zeta(5)/(32 pi^4)) Z0 k^3 gap^4/radius. */
    const double k = 2 * G_PI * 1e9 / KD_SPEED_OF_LIGHT;
    assert_impedance(SOURCE(", 'gap': 0.032"), 1e9,
                     I * 93 * 1.0369277551 / (32 * pow(G_PI, 4)) * KD_VACUUM_IMPEDANCE * pow(k, 3) *
                         pow(gap, 4) / radius,
                     1e-6);
    assert_impedance(SOURCE(", 'gap': 0.032, 'bending_angle': 0.5"), 1e11,
                     impedance_at(SOURCE(", 'gap': 0.032"), 1e11) * 0.5 / (2 * G_PI), 1e-12);
}

#define WINDOW                                                                                     \
    "{'type': 'profile', 'name': 'wall', 'bins': 400, 'from': -6e-12, 'to': 6e-12, 'weights': "    \
    "'linear'},"

/* In free space a particle s ahead of the centre gains, in a turn,
 * -(N e/eps0) (radius/3)^(1/3) times the integral over u > 0 of u^(-1/3) density'(s - u). */
static double gain_in_free_space(double ahead, double sigma)
{
    const double step = 1e-3;
    double sum = 0;
    for (int point = 0; point < 2500; point++) { /* u = sigma v^3 */
        const double v = (point + 0.5) * step, x = ahead - v * v * v;
        sum -= 3 * v * step * x * exp(-x * x / 2) / sqrt(2 * G_PI);
    }
    return -charge / KD_VACUUM_PERMITTIVITY * cbrt(radius / 3) * sum / pow(sigma, 4.0 / 3);
}

static void tail_loses_and_head_gains(const setting *where)
{
    enum { COUNT = 100000 };
    const double sigma = 1e-12 * KD_SPEED_OF_LIGHT;
    g_autofree double *dt = g_new(double, COUNT);
    fill_with_quantiles(dt, COUNT, 0, 1e-12);
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(RING, BEAM, WINDOW IMPEDANCE(SOURCE("")) "," DRIFT), where, COUNT, dt, NULL);
    track(tracker, 1);
    g_autofree double *dE = column(tracker, "dE");
    /* Schiff's loss: 0.3505 N r_e m c^2/(radius^2 sigma^4)^(1/3) for each metre. */
    const double loss =
        0.3505 * charge / (2 * KD_VACUUM_PERMITTIVITY) * cbrt(radius) / pow(sigma, 4.0 / 3);
    assert_close(-mean_of(dE, COUNT), loss, 1e-3);
    for (int i = 500; i < COUNT; i += 3000)
        g_assert_cmpfloat_with_epsilon(dE[i], gain_in_free_space(-dt[i] / 1e-12, sigma),
                                       3e-3 * loss);
    g_assert_cmpfloat(dE[COUNT / 50], >, 0.4 * loss);
}

static void assert_warns(const char *text, const char *message)
{
    g_autoptr(kd_tracker) tracker = start_with(text, &on_cpu, 1, NULL, NULL);
    g_autofree char *warnings = all_warnings(tracker);
    if (message)
        assert_mentions(warnings, message);
    else
        g_assert_cmpstr(warnings, ==, "");
}

static void warns_outside_its_range(void)
{
    assert_warns(LATTICE(RING, BEAM, WINDOW AT_POINTS(SOURCE("")) "," DRIFT), "too coarse");
    assert_warns(LATTICE(RING, BEAM, WINDOW IMPEDANCE(SOURCE(", 'gap': 0.005")) "," DRIFT), NULL);
    assert_warns(LATTICE(RING, BEAM, WINDOW IMPEDANCE(SOURCE(", 'gap': 32")) "," DRIFT),
                 "in metres");
    assert_warns(LATTICE(SPS, BEAM, WINDOW IMPEDANCE(SOURCE("")) "," DRIFT), "at this energy");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/coherent-radiation/airy", plates_agree_with_airy_functions);
    g_test_add_func("/coherent-radiation/limits", plates_have_both_limits);
    add_device_test("/coherent-radiation/gaussian-bunch", tail_loses_and_head_gains);
    g_test_add_func("/coherent-radiation/warnings", warns_outside_its_range);
}
