/* Synchrotron radiation, against the formulas of an electron ring. */
#include "support.h"

#include <kickdrift/reference.h>

/* A small ring that damps in 100 turns. Its constants are the textbook's, to seven digits. */
static const double energy = 10e9, circumference = 100, radius = 8.85, compaction = 0.01;
static const double electron_mass = 510998.95, harmonic = 20;
#define RING                                                                                       \
    "'ring': {'particle': 'electron', 'circumference': 100, 'total_energy': 10e9,"                 \
    "'momentum_compaction': [0.01]}"
#define ELECTRONS(count, more)                                                                     \
    "'beam': {'intensity': 1e12, 'particles': " #count ","                                         \
    "'distribution': {'type': 'gaussian', " more "}}"
#define ANY_BEAM ELECTRONS(1, "'sigma_dt': 1e-10, 'sigma_dE': 0")
#define RF(voltage) "{'type': 'rf_kick', 'harmonic': 20, 'voltage': " #voltage "}"
#define RADIATION(more) "{'type': 'synchrotron_radiation', 'bending_radius': 8.85" more "}"
#define QUIET ", 'quantum_excitation': false"

static double loss(void)
{
    return 8.846274e-5 * pow(energy / 1e9, 4) / radius * 1e9;
}

static double partition(void)
{
    return 2 + compaction * circumference / (2 * G_PI * radius);
}

static double damping(void)
{
    return partition() * loss() / energy;
}

static double spread(void)
{
    return energy * energy / electron_mass * sqrt(3.831939e-13 / (partition() * radius));
}

static double period(void)
{
    return circumference / KD_SPEED_OF_LIGHT;
}

/* For an electron above transition, at phase 0. */
static double stable_dt(double voltage)
{
    return (2 * G_PI - asin(loss() / voltage)) * period() / (2 * G_PI * harmonic);
}

static double tune(double voltage)
{
    return sqrt(harmonic * compaction * sqrt(voltage * voltage - loss() * loss()) /
                (2 * G_PI * energy));
}

static double natural_length(double voltage)
{
    return spread() * compaction * period() / (2 * G_PI * tune(voltage) * energy);
}

static double mean_column(kd_tracker *tracker, const char *name)
{
    g_autofree double *values = column(tracker, name);
    return (double)mean_of(values, kd_tracker_get_particle_count(tracker));
}

static double variance_column(kd_tracker *tracker, const char *name)
{
    g_autofree double *values = column(tracker, name);
    return (double)covariance_of(values, values, kd_tracker_get_particle_count(tracker));
}

/* One passage takes dE to (1 - damping) dE - loss. */
static void assert_passage(const char *lattice, const setting *where, double expected_loss,
                           double expected_damping)
{
    g_autoptr(kd_tracker) tracker = start_with(lattice, where, 2, NULL, (double[]){0, 1e7});
    track(tracker, 1);
    g_autofree double *dE = column(tracker, "dE");
    assert_close(-dE[0], expected_loss, 1e-6);
    assert_close(1 - (dE[1] - dE[0]) / 1e7, expected_damping, 1e-6);
}

static void loses_and_damps(const setting *where)
{
    const double d = damping();
    assert_passage(LATTICE(RING, ANY_BEAM, RADIATION(QUIET) "," DRIFT), where, loss(), d);
    assert_passage(LATTICE(RING, ANY_BEAM, RADIATION(QUIET ", 'length': 30") "," DRIFT), where,
                   0.3 * loss(), 0.3 * d);
    double stepped = 0;
    for (int step = 0; step < 37; step++)
        stepped -= (d * stepped + loss()) / 37;
    assert_passage(LATTICE(RING, ANY_BEAM, RADIATION(QUIET ", 'steps': 37") "," DRIFT), where,
                   -stepped, 1 - pow(1 - d / 37, 37));
}

/* The loss goes as q^2 gamma^4. */
static void radiates_from_ions(const setting *where)
{
    const double ion_loss = loss() * 82 * 82 * pow(574e12 / 193.687e9 * electron_mass / energy, 4);
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE("'ring': {'particle': {'mass': 193.687e9, 'charge': 82}, 'circumference': 100,"
                "'total_energy': 574e12, 'momentum_compaction': [0.01]}",
                ANY_BEAM, RADIATION(QUIET) "," DRIFT),
        where, 1, NULL, NULL);
    track(tracker, 1);
    assert_close(-mean_column(tracker, "dE"), ion_loss, 1e-6);
}

#define INTEGRALS(list, more)                                                                      \
    LATTICE(RING, ANY_BEAM,                                                                        \
            "{'type': 'synchrotron_radiation', 'radiation_integrals': [" list "]" more "}," DRIFT)

static void takes_radiation_integrals(const setting *where)
{
    enum { COUNT = 40000 };
    const double own_loss = loss() * radius * 0.9 / (2 * G_PI), d = 1.5 * own_loss / energy;
    const double variance = pow(energy * energy / electron_mass, 2) * 3.831939e-13 * 0.3 / 1.35;
    assert_passage(INTEGRALS("1, 0.9, 0.3, -0.45, 1e-4", QUIET), where, own_loss, d);
    g_autoptr(kd_tracker) tracker =
        start_with(INTEGRALS("1, 0.9, 0.3, -0.45, 1e-4", ""), where, COUNT, NULL, NULL);
    track(tracker, 1);
    assert_close(variance_column(tracker, "dE"), 2 * d * variance, 4 * sqrt(2.0 / COUNT));
}

/* With the same random numbers, steps scale each kick by a known factor. */
static void steps_keep_the_variance(const setting *where)
{
    g_autoptr(kd_tracker) one =
        start_with(LATTICE(RING, ANY_BEAM, RADIATION("") "," DRIFT), where, 100, NULL, NULL);
    g_autoptr(kd_tracker) five = start_with(
        LATTICE(RING, ANY_BEAM, RADIATION(", 'steps': 5") "," DRIFT), where, 100, NULL, NULL);
    track(one, 1);
    track(five, 1);
    double share = 0;
    for (int step = 0; step < 5; step++)
        share = share * pow(1 - damping() / 5, 2) + 0.2;
    assert_close(variance_column(five, "dE") / variance_column(one, "dE"), share, 1e-7);
}

/* The area of a small triangle in phase space shrinks as the amplitude squared. */
static void damps_in_two_over_d_turns(const setting *where)
{
    const double center = stable_dt(1e9);
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(RING, ANY_BEAM, RF(1e9) "," DRIFT "," RADIATION(QUIET)), where, 2,
                   (double[]){center + 1e-12, center}, (double[]){-loss(), 1e5 - loss()});
    track(tracker, 200);
    g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
    const double area = (dt[0] - center) * (dE[1] + loss()) - (dt[1] - center) * (dE[0] + loss());
    assert_close(-200 / log(sqrt(area / (1e-12 * 1e5))), -2 / log(1 - damping()), 2e-3);
}

static void kicks_are_fresh(const setting *where)
{
    enum { COUNT = 20000, TURNS = 4 };
    const double noise = 4 / sqrt(COUNT), variance = 2 * damping() * spread() * spread();
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(RING, ANY_BEAM, RADIATION("") "," DRIFT), where, COUNT, NULL, NULL);
    g_autofree double *kicks = g_new(double, (size_t)TURNS *COUNT);
    for (int64_t turn = 0; turn < TURNS; turn++) {
        g_autofree double *before = column(tracker, "dE");
        track(tracker, 1);
        g_autofree double *after = column(tracker, "dE");
        double *own = kicks + turn * COUNT;
        for (int i = 0; i < COUNT; i++)
            own[i] = (after[i] - (1 - damping()) * before[i] + loss()) / sqrt(variance);
        g_assert_cmpfloat(fabsl(mean_of(own, COUNT)), <, noise);
        assert_close(covariance_of(own, own, COUNT), 1, G_SQRT2 * noise);
        g_assert_cmpfloat(fabsl(covariance_of(own, own + 1, COUNT - 1)), <, noise);
        for (int64_t earlier = 0; earlier < turn; earlier++)
            g_assert_cmpfloat(fabsl(covariance_of(own, kicks + earlier * COUNT, COUNT)), <, noise);
    }

    /* Two halves with the same numbers would double the variance. */
    g_autoptr(kd_tracker) halves =
        start_with(LATTICE(RING, ANY_BEAM,
                           RADIATION(", 'length': 50") "," RADIATION(", 'length': 50") "," DRIFT),
                   where, COUNT, NULL, NULL);
    track(halves, 1);
    assert_close(variance_column(halves, "dE"), variance, G_SQRT2 * noise);

    g_autoptr(kd_tracker) reseeded = start_with(
        LATTICE(RING, ANY_BEAM, RADIATION(", 'seed': 2") "," DRIFT), where, COUNT, NULL, NULL);
    track(reseeded, 1);
    g_autofree double *other = column(reseeded, "dE");
    g_assert_cmpfloat(fabsl(covariance_of(kicks, other, COUNT)) / sqrt(variance), <, noise);
}

static double settled_spread(const char *lattice, const setting *where)
{
    enum { SAMPLES = 12 };
    g_autoptr(kd_tracker) tracker = start(lattice, where);
    double variance = 0;
    track(tracker, 300);
    for (int sample = 0; sample < SAMPLES; sample++) {
        track(tracker, 50);
        variance += variance_column(tracker, "dE") / SAMPLES;
    }
    return sqrt(variance);
}

#define SHORT_BUNCH(count) ELECTRONS(count, "'sigma_dt': 1e-11")
#define QUARTER RF(2.5e9) ", {'type': 'drift', 'length': 25}," RADIATION(", 'length': 25")

/* At Q_s = 0.18 one station adds 21% to the spread, and four add 1%. */
static void settles_at_the_equilibrium_spread(const setting *where)
{
    const double lump = G_PI * tune(1e10);
    assert_close(settled_spread(
                     LATTICE(RING, SHORT_BUNCH(4000), RF(1e10) "," DRIFT "," RADIATION("")), where),
                 spread() / sqrt(1 - lump * lump), 0.015);
    assert_close(
        settled_spread(
            LATTICE(RING, SHORT_BUNCH(2000), QUARTER "," QUARTER "," QUARTER "," QUARTER), where),
        spread() / sqrt(1 - lump * lump / 16), 0.02);
}

static void starts_on_the_stable_phase(const setting *where)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(RING, ELECTRONS(4, "'sigma_dt': 1e-17"), RF(2e8) "," DRIFT "," RADIATION(QUIET)),
        where);
    for (int look = 0; look < 4; look++) {
        assert_close(mean_column(tracker, "dt"), stable_dt(2e8), 1e-7);
        assert_close(mean_column(tracker, "dE"), -loss(), 1e-6);
        track(tracker, 7);
    }
}

/* A natural length of 51 ps in an RF period of 17 ns, so the RF is nearly linear. */
enum { CELLS = 1200 };
static const double reach = 6; /* natural lengths */
#define WITH_WAKE(source)                                                                          \
    LATTICE(RING, ELECTRONS(20000, "'sigma_dt': 6e-11"),                                           \
            "{'type': 'profile', 'name': 'wall', 'bins': 64, 'from': 15.45e-9, 'to': 16.05e-9,"    \
            "'weights': 'linear'}," IMPEDANCE(source) "," RF(3e8) "," LINEAR_DRIFT                 \
                                                                  "," RADIATION(""))

static double cell_center(int cell)
{
    return reach * (2 * (cell + 0.5) / CELLS - 1);
}

/* The largest gap between the tracked and the given cumulative distribution. */
static double distance_from(const char *lattice, const setting *where, const double *density)
{
    enum { SAMPLES = 5 };
    g_autoptr(kd_tracker) tracker = start(lattice, where);
    const int64_t count = kd_tracker_get_particle_count(tracker);
    double shares[CELLS] = {0}, gap = 0, largest = 0;
    track(tracker, 300);
    for (int sample = 0; sample < SAMPLES; sample++) {
        track(tracker, 31);
        g_autofree double *dt = column(tracker, "dt");
        for (int64_t i = 0; i < count; i++) {
            const double x = (dt[i] - stable_dt(3e8)) / natural_length(3e8);
            shares[(int)CLAMP((x / reach + 1) * CELLS / 2, 0, CELLS - 1)] +=
                1.0 / (double)(count * SAMPLES);
        }
    }
    for (int cell = 0; cell < CELLS; cell++) {
        gap += shares[cell] - density[cell] * 2 * reach / CELLS;
        largest = fmax(largest, fabs(gap));
    }
    return largest;
}

/* e N/H0, in C/eV */
static double charge_over_temperature(void)
{
    return KD_ELEMENTARY_CHARGE * 1e12 * energy / (compaction * spread() * spread());
}

static void settles_on_haissinski_with_resistance(const setting *where)
{
    const double a = charge_over_temperature() * 4e3 / period();
    double density[CELLS];
    for (int cell = 0; cell < CELLS; cell++) {
        const double x = cell_center(cell);
        density[cell] =
            exp(-x * x / 2) / (a * sqrt(G_PI / 2) * (1 / tanh(a / 2) + erf(x / G_SQRT2)));
    }
    g_assert_cmpfloat(distance_from(WITH_WAKE("{'type': 'impedance_table', 'frequency': [0, 1e12],"
                                              "'real': [4e3, 4e3], 'imag': [0, 0]}"),
                                    where, density),
                      <, 0.01);
}

/* Solves ln(density) + b density = level - x^2/2, and returns the area. */
static double fill_inductive(double b, double level, double *density)
{
    double area = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        const double target = level - pow(cell_center(cell), 2) / 2;
        double logarithm = fmin(target, 0);
        for (int round = 0; round < 12; round++)
            logarithm -= (logarithm + b * exp(logarithm) - target) / (1 + b * exp(logarithm));
        density[cell] = exp(logarithm);
        area += density[cell] * 2 * reach / CELLS;
    }
    return area;
}

static void settles_on_haissinski_with_inductance(const setting *where)
{
    const double b = charge_over_temperature() * 6 / (2 * G_PI * natural_length(3e8));
    double density[CELLS], level = 0;
    for (int round = 0; round < 40; round++)
        level -= log(fill_inductive(b, level, density));
    g_assert_cmpfloat(
        distance_from(WITH_WAKE("{'type': 'inductive', 'z_over_n': 6}"), where, density), <, 0.01);
}

static void refuses_what_is_no_ring(void)
{
    const char *const cases[][2] = {
        {LATTICE(RING, ANY_BEAM, "{'type': 'synchrotron_radiation'}," DRIFT), "exactly one of"},
        {INTEGRALS("1, 1, 1, 1, 1", ", 'bending_radius': 9"), "exactly one of"},
        {INTEGRALS("0.9, 0.3, 0", ""), "give all five"},
        {INTEGRALS("1, 0, 0.3, 0, 0", ""), "both must be above 0"},
        {INTEGRALS("1, 0.9, 0.3, -2, 0", ""), "would grow"},
        {INTEGRALS("1, 900, 0.3, 0, 0", ""), "check the units"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_lattice) lattice = parse(cases[i][0]);
        kd_error *error = NULL;
        refused(kd_tracker_new(lattice, registry(), KD_PRECISION_DOUBLE, &error), &error,
                cases[i][1]);
    }
    g_autoptr(kd_tracker) weak =
        start(LATTICE(RING, ANY_BEAM, RF(9e7) "," DRIFT "," RADIATION("")), &on_cpu);
    g_autofree char *warnings = all_warnings(weak);
    assert_mentions(warnings, "and radiation take");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/radiation/passage", loses_and_damps);
    add_device_test("/radiation/ions", radiates_from_ions);
    add_device_test("/radiation/integrals", takes_radiation_integrals);
    add_device_test("/radiation/steps", steps_keep_the_variance);
    add_device_test("/radiation/damping-time", damps_in_two_over_d_turns);
    add_device_test("/radiation/fresh-kicks", kicks_are_fresh);
    add_device_test("/radiation/equilibrium", settles_at_the_equilibrium_spread);
    add_device_test("/radiation/stable-phase", starts_on_the_stable_phase);
    add_device_test("/radiation/haissinski-resistive", settles_on_haissinski_with_resistance);
    add_device_test("/radiation/haissinski-inductive", settles_on_haissinski_with_inductance);
    g_test_add_func("/radiation/refusals", refuses_what_is_no_ring);
}
