/* Radiation in magnets, against the radiation integrals and against tracking. */
#include "support.h"

#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_optics, kd_optics_free)

#define ELECTRON_MASS 510998.9506917531
#define ELECTRONS "'particle': 'electron', 'momentum': 2e9"
/* It radiates 256 times as much as an electron, 5% in a turn, in photons of the same size. */
#define BRIGHT "'particle': {'mass': 510998.9506917531, 'charge': 16}, 'momentum': 3e9"
#define NO_BEAM "'beam': {}"
#define SECTOR "{'type': 'bend', 'length': 3, 'angle': 0.2617993877991494}"
#define BEND(keys) "{'type': 'bend', 'length': 3, 'angle': 0.2617993877991494, " keys "}"
#define FACES "'entry': {'angle': 0.13}, 'exit': {'angle': 0.13}"

enum { DIPOLES = 24, SLICES = 16 };
static const double dipole_length = 3, curvature = 0.2617993877991494 / 3;

/* Twelve cells in three arcs, each with a cavity. `last` closes the ring. */
static char *ring_of(const char *ring, const char *dipole, double voltage, const char *beam,
                     const char *last)
{
    return g_strdup_printf(
        "{'format': 1, 'ring': {%s}, %s, 'definitions': {'dipole': %s,"
        "'qf': {'type': 'quadrupole', 'length': 0.5, 'k1': 0.63},"
        "'qd': {'use': 'qf', 'k1': -0.56}, 'gap': {'type': 'straight', 'length': 0.8},"
        "'rf': {'type': 'cavity', 'harmonic': 20, 'voltage': %.17g, 'phase': 3.141592653589793},"
        "'cell': ['qf', 'gap', 'dipole', 'gap', 'qd', 'gap', 'dipole', 'gap']},"
        "'elements': [{'repeat': 3, 'elements': ['cell', 'cell', 'rf', 'cell', 'cell']}%s]}",
        ring, beam, dipole, voltage, last);
}

static kd_optics *optics_at(char *text, double delta)
{
    g_autofree char *own = text;
    g_autoptr(kd_lattice) lattice = parse(own);
    kd_optics *optics = NULL;
    OK(optics = kd_optics_new(lattice, registry(), delta, &last_error));
    return optics;
}

static double figure(const kd_optics *optics, const char *wanted)
{
    double value = 0;
    for (size_t i = 0; strcmp(kd_optics_get_figure(optics, i, &value), wanted) != 0;)
        i++;
    return value;
}

static const double *along(const kd_optics *optics, const char *wanted)
{
    const double *values = NULL;
    for (size_t i = 0; strcmp(kd_optics_get_column(optics, i, &values), wanted) != 0;)
        i++;
    return values;
}

static double largest(const kd_optics *optics, const char *name)
{
    double found = 0;
    for (size_t row = 0; kd_optics_get_row(optics, row); row++)
        found = fmax(found, fabs(along(optics, name)[row]));
    return found;
}

typedef struct {
    double i2, i3, i4, i5;
} integrals;

/* By Simpson's rule over the optics of a ring with no radiation, whose dipoles are in slices. */
static integrals integrate(double k1, double face)
{
    const double step = dipole_length / SLICES, h = curvature;
    g_autofree char *sliced = g_strdup_printf(
        "[{'type': 'dipole_edge', 'k0': %.17g, 'angle': %g}, {'repeat': %d, 'elements': [{'type': "
        "'bend', 'length': %.17g, 'angle': %.17g, 'k1': %g}]}, {'type': 'dipole_edge', 'k0': "
        "%.17g, 'angle': %g}]",
        h, face, SLICES, step, step * h, k1, h, face);
    g_autoptr(kd_optics) optics = optics_at(ring_of(ELECTRONS, sliced, 0, NO_BEAM, ""), 0);
    const double *s = along(optics, "s"), *beta = along(optics, "beta_x"),
                 *alpha = along(optics, "alpha_x"), *eta = along(optics, "dispersion_x"),
                 *slope = along(optics, "dispersion_px");
    integrals sum = {2 * G_PI * h, 2 * G_PI * h * h, 0, 0};
    int dipoles = 0;
    for (size_t row = 0; kd_optics_get_row(optics, row + 1); row++) {
        if (fabs(s[row + 1] - s[row] - step) > 1e-9)
            continue;
        for (size_t k = 0, i = row; k <= SLICES; k++, i++) {
            const double weight = step / 3 * (k == 0 || k == SLICES ? 1 : (k % 2 ? 4 : 2));
            sum.i4 += weight * eta[i] * h * (h * h + 2 * k1);
            sum.i5 += weight * h * h * h *
                      (pow(eta[i], 2) + pow(alpha[i] * eta[i] + beta[i] * slope[i], 2)) / beta[i];
        }
        sum.i4 -= h * h * tan(face) * (eta[row] + eta[row + SLICES]);
        row += SLICES;
        dipoles++;
    }
    g_assert_cmpint(dipoles, ==, DIPOLES);
    return sum;
}

static void assert_meets_integrals(const char *dipole, integrals of, double tolerance)
{
    const double energy = hypot(2e9, ELECTRON_MASS), gamma = energy / ELECTRON_MASS;
    const double loss = 8.8463e-5 * pow(energy / 1e9, 4) * of.i2 / (2 * G_PI) * 1e9,
                 quantum = 3.8319e-13 * gamma * gamma;
    const double partitions[] = {1 - of.i4 / of.i2, 1, 2 + of.i4 / of.i2};
    g_autoptr(kd_optics) optics =
        optics_at(ring_of(ELECTRONS ", 'radiation': 'mean'", dipole, 1e5, NO_BEAM, ""), NAN);
    const double period = figure(optics, "circumference") / KD_SPEED_OF_LIGHT;
    static const char *const times[] = {"damping_time_x", "damping_time_y", "damping_time_z"};
    double sum = 0;
    assert_close(figure(optics, "energy_loss"), loss, 1e-4);
    for (int k = 0; k < 3; k++) {
        const double partition = 2 * energy * period / (loss * figure(optics, times[k]));
        assert_close(partition, partitions[k], tolerance);
        sum += partition;
    }
    assert_close(sum, 4, 1e-4);
    assert_close(figure(optics, "emittance_x"), quantum * of.i5 / (partitions[0] * of.i2),
                 tolerance);
    g_assert_cmpfloat(figure(optics, "emittance_y"), <, 1e-30);
    const double spread = sqrt(quantum * of.i3 / (partitions[2] * of.i2));
    assert_close(figure(optics, "sigma_delta"), spread, tolerance);
    assert_close(figure(optics, "sigma_dt"),
                 spread * figure(optics, "slip_factor") * period /
                     (2 * G_PI * figure(optics, "synchrotron_tune")),
                 2 * tolerance);
    assert_close(figure(optics, "bunch_length"), figure(optics, "sigma_dt") * KD_SPEED_OF_LIGHT,
                 1e-6);
}

static void meets_the_radiation_integrals(void)
{
    const integrals sector = integrate(0, 0), rectangular = integrate(0, 0.13),
                    combined = integrate(-0.01, 0);
    assert_meets_integrals(SECTOR, sector, 1e-3);
    assert_meets_integrals(BEND("'model': 'expanded'"), sector, 1e-3);
    assert_meets_integrals(BEND("'model': 'exact', 'integrator': 'teapot'"), sector, 1e-3);
    assert_meets_integrals(BEND(FACES), rectangular, 1e-3);
    assert_meets_integrals("[{'type': 'dipole_edge', 'k0': 0.0872664626, 'angle': 0.13}," SECTOR
                           ", {'type': 'dipole_edge', 'k0': 0.0872664626, 'angle': 0.13}]",
                           rectangular, 1e-3);
    assert_meets_integrals(BEND("'k1': -0.01"), combined, 1e-3);
    assert_meets_integrals(BEND("'k1': -0.01, 'kicks': 7"), combined, 1e-3);
    assert_meets_integrals(BEND("'k1': -0.01, 'model': 'matrix'"), combined, 1e-3);
    assert_meets_integrals(
        "[{'repeat': 10, 'elements': [{'type': 'straight', 'length': 0.15}, {'type': 'multipole', "
        "'angle': 0.02617993877991494, 'normal': [0.02617993877991494], 'curvature': "
        "0.0872664625997165}, {'type': 'straight', 'length': 0.15}]}]",
        sector, 3e-3);
}

/* A damping of 1e-10 a turn is far below the noise in the one-turn matrix. */
static void damps_protons_too(void)
{
    g_autoptr(kd_optics) optics =
        optics_at(ring_of("'particle': 'proton', 'momentum': 5e11, 'radiation': 'mean'", SECTOR,
                          1e7, NO_BEAM, ""),
                  NAN);
    const double period = figure(optics, "circumference") / KD_SPEED_OF_LIGHT,
                 loss = figure(optics, "energy_loss");
    assert_close(loss, 7.7830e-18 * pow(500, 4) * curvature * 1e9, 1e-4);
    assert_close(figure(optics, "damping_time_y"), 2 * 5e11 * period / loss, 1e-4);
    assert_close(1 / figure(optics, "damping_time_x") + 1 / figure(optics, "damping_time_z"),
                 3 / figure(optics, "damping_time_y"), 1e-4);
}

static void tapering_removes_the_sawtooth(void)
{
    g_autoptr(kd_optics) ideal = optics_at(ring_of(BRIGHT, BEND(FACES), 5e6, NO_BEAM, ""), 0);
    g_autoptr(kd_optics) sawing =
        optics_at(ring_of(BRIGHT ", 'radiation': 'mean'", BEND(FACES), 5e6, NO_BEAM, ""), NAN);
    const char *const ring = BRIGHT ", 'radiation': 'mean', 'taper': true";
    g_autoptr(kd_optics) tapered = optics_at(ring_of(ring, BEND(FACES), 5e6, NO_BEAM, ""), NAN);
    g_autoptr(kd_optics) held = optics_at(ring_of(ring, BEND(FACES), 5e6, NO_BEAM, ""), 0);
    g_assert_cmpfloat(largest(sawing, "x"), >, 5e-3);
    g_assert_cmpfloat(largest(tapered, "x"), <, largest(sawing, "x") / 100);
    g_assert_cmpfloat(largest(held, "x"), <, 1e-12);
    g_assert_true(isnan(figure(held, "energy_loss")) && isnan(figure(ideal, "emittance_x")));
    assert_close(figure(held, "tune_x"), figure(ideal, "tune_x"), 1e-9);
    assert_close(figure(tapered, "chromaticity_x"), figure(ideal, "chromaticity_x"), 1e-5);
    assert_close(figure(tapered, "momentum_compaction"), figure(ideal, "momentum_compaction"),
                 1e-5);
    /* All that is left is what the cavities take off the slopes, where alpha is as at the start. */
    assert_close(figure(ideal, "tune_y") - figure(tapered, "tune_y"),
                 along(ideal, "alpha_y")[0] * figure(tapered, "energy_loss") / (4 * G_PI * 3e9),
                 0.05);
    size_t end = 0;
    while (kd_optics_get_row(tapered, end + 1))
        end++;
    assert_close(along(tapered, "beta_y")[end], along(tapered, "beta_y")[0], 1e-7);
    /* A cavity takes 1.8% off the slopes, which is a mismatch. */
    assert_close(along(tapered, "beta_y")[0], along(ideal, "beta_y")[0], 0.018);
}

/* Of one particle after one element. */
static void pass(const char *ring, const char *element, const setting *where, double point[6])
{
    static const char *const axes[] = {"x", "px", "y", "py", "dt", "dE"};
    g_autofree char *text = g_strdup_printf(
        "{'format': 1, 'ring': {%s}, 'elements': [%s, {'type': 'straight', 'length': 1e-9}]}", ring,
        element);
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, where);
    OK(kd_tracker_new_beam(tracker, 1, &last_error));
    for (int axis = 0; axis < 6; axis++)
        OK(kd_tracker_write(tracker, axes[axis], 0, 1, point + axis, &last_error));
    track(tracker, 1);
    for (int axis = 0; axis < 6; axis++)
        OK(kd_tracker_read(tracker, axes[axis], 0, 1, point + axis, &last_error));
}

static void every_order_radiates(const setting *where)
{
    const double x = 0.02, per_field2 = 8.8463e-5 * 16 / (2 * G_PI) * 1e9; /* eV m */
    const struct {
        const char *element;
        double field, length;
    } cases[] = {
        {"{'type': 'quadrupole', 'length': 0.01, 'k1s': 2}", 2 * x, 0.01},
        {"{'type': 'sextupole', 'length': 0.01, 'k2': 50, 'integrator': 'yoshida4'}", 25 * x * x,
         0.01},
        {"{'type': 'octupole', 'length': 0.01, 'k3': 6e3, 'taper': 0.1}", 1.1e3 * x * x * x, 0.01},
        {"{'type': 'multipole', 'normal': [1e-3, 0, 0, 0, 0, 1.2e7], 'radiating_length': 0.5, "
         "'factor': 2}",
         4 * (1e-3 + 1e5 * pow(x, 5)), 0.5},
        {"{'type': 'radiator', 'k0': 0.3, 'radiating_length': 2}", 0.3, 2},
        {"{'type': 'radiator', 'k0': 0, 'ks': 1, 'radiating_length': 2}", x / 2, 2},
        {"{'type': 'radiator', 'k0': 0.01, 'ks': 1, 'radiating_length': 2}", 0.01 + x / 2, 2},
        {"{'type': 'multipole', 'normal': [0, 1]}, {'type': 'bend', 'length': 1, 'angle': 0.1, "
         "'radiates': false}, {'type': 'radiator', 'k0': 0, 'radiating_length': 1}",
         0, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double point[6] = {x};
        const double loss = per_field2 * cases[i].field * cases[i].field * cases[i].length;
        pass(ELECTRONS ", 'radiation': 'mean'", cases[i].element, where, point);
        g_assert_cmpfloat_with_epsilon(-point[5], loss, 3e-4 * loss + 1e-12);
    }
}

typedef struct {
    double x, y, delta; /* emittances in m, and the spread */
} sizes;

static double emittance_in(const double *u, const double *pu, const double *dE, int64_t count)
{
    const long double energy = covariance_of(dE, dE, count), a = covariance_of(u, dE, count),
                      b = covariance_of(pu, dE, count);
    const long double mixed = covariance_of(u, pu, count) - a * b / energy;
    return sqrt((double)((covariance_of(u, u, count) - a * a / energy) *
                             (covariance_of(pu, pu, count) - b * b / energy) -
                         mixed * mixed));
}

static sizes measure(kd_tracker *tracker, int64_t count)
{
    g_autofree double *x = column(tracker, "x"), *px = column(tracker, "px"),
                      *y = column(tracker, "y"), *py = column(tracker, "py"),
                      *dE = column(tracker, "dE");
    return (sizes){emittance_in(x, px, dE, count), emittance_in(y, py, dE, count),
                   sqrt((double)covariance_of(dE, dE, count)) / 3e9};
}

#define QUANTUM BRIGHT ", 'radiation': 'quantum', 'taper': true"
#define BEAM(particles, keys)                                                                      \
    "'beam': {'intensity': 1e9, 'particles': " #particles                                          \
    ", 'distribution': {'type': 'gaussian_6d', 'equilibrium': true" keys "}}"

static void tracking_finds_the_equilibrium(const setting *where)
{
    enum { COUNT = 1000, LOOKS = 25, BETWEEN = 20 };
    if (skipped_under_sanitizers())
        return;
    g_autoptr(kd_optics) optics = optics_at(ring_of(QUANTUM, SECTOR, 5e6, NO_BEAM, ""), NAN);
    g_autofree char *text = ring_of(
        QUANTUM, SECTOR, 5e6, BEAM(1000, ", 'x': {'emittance': 0}, 'y': {'emittance': 1e-3}"), "");
    g_autoptr(kd_tracker) tracker = start(text, where);
    const double period = figure(optics, "circumference") / KD_SPEED_OF_LIGHT;
    const sizes first = measure(tracker, COUNT);
    track(tracker, 30);
    assert_close(measure(tracker, COUNT).y / first.y,
                 exp(-60 * period / figure(optics, "damping_time_y")), 0.02);
    track(tracker, 90);
    sizes mean = {0};
    for (int look = 0; look < LOOKS; look++) {
        track(tracker, BETWEEN);
        const sizes now = measure(tracker, COUNT);
        mean.x += now.x / LOOKS;
        mean.delta += now.delta / LOOKS;
    }
    g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), ==, 0);
    assert_close(mean.x, figure(optics, "emittance_x"), 0.02);
    assert_close(mean.delta, figure(optics, "sigma_delta"), 0.02);
}

/* A skew quadrupole gives the vertical mode an emittance. */
static void starts_in_equilibrium(const setting *where)
{
    enum { COUNT = 20000 };
    const char *const skew = ", {'type': 'multipole', 'skew': [0, 0.02]}";
    g_autoptr(kd_optics) optics = optics_at(ring_of(QUANTUM, SECTOR, 5e6, NO_BEAM, skew), NAN);
    g_autofree char *text = ring_of(QUANTUM, SECTOR, 5e6, BEAM(20000, ""), skew);
    g_autoptr(kd_tracker) tracker = start(text, where);
    const sizes first = measure(tracker, COUNT);
    g_autofree double *dt = column(tracker, "dt");
    const double center = (double)mean_of(dt, COUNT), length = figure(optics, "sigma_dt");
    g_assert_cmpfloat(figure(optics, "emittance_y"), >, 1e-3 * figure(optics, "emittance_x"));
    assert_close(first.delta, figure(optics, "sigma_delta"), 0.02);
    assert_close(sqrt((double)covariance_of(dt, dt, COUNT)), length, 0.02);
    track(tracker, SANITIZED ? 1 : 12);
    const sizes last = measure(tracker, COUNT);
    g_autofree double *later = column(tracker, "dt");
    assert_close(last.x, first.x, 0.02);
    assert_close(last.y, first.y, 0.02);
    assert_close(last.delta, first.delta, 0.02);
    /* What a wide beam radiates in the quadrupoles moves it a little from the closed orbit. */
    g_assert_cmpfloat_with_epsilon((double)mean_of(later, COUNT), center, 0.1 * length);
}

static void assert_same_beam(kd_tracker *one, kd_tracker *other, int64_t count)
{
    track(one, 3);
    track(other, 3);
    for (const char *const *name = (const char *const[]){"x", "py", "dE", NULL}; *name; name++) {
        g_autofree double *a = column(one, *name), *b = column(other, *name);
        g_assert_cmpmem(a, (size_t)count * sizeof *a, b, (size_t)count * sizeof *b);
    }
}

#define SMALL_BEAM                                                                                 \
    "'beam': {'intensity': 1e9, 'particles': 300, 'distribution': {'type': 'gaussian_6d', 'x': "   \
    "{'emittance': 1e-3, 'beta': 9}, 'y': {'emittance': 1e-3, 'beta': 3}, 'sigma_dt': 1e-11, "     \
    "'sigma_dE': 1e6, 'center_dt': 0}}"

/* On any device, and whether a strength was set at load or later. */
static void bits_repeat(const setting *where)
{
    const char *const rings[] = {QUANTUM, BRIGHT ", 'radiation': 'quantum'"};
    for (size_t i = 0; i < G_N_ELEMENTS(rings); i++) {
        g_autofree char *wanted = ring_of(rings[i], BEND("'k0': 0.0873, 'normal': [0, 0, 0, 0, 9]"),
                                          5e6, SMALL_BEAM, ""),
                        *before = ring_of(rings[i], BEND("'k0': 0.087, 'normal': [0, 0, 0, 0, 9]"),
                                          5e6, SMALL_BEAM, "");
        g_autoptr(kd_tracker) plain =
            start(wanted, &(setting){"cpu", false, 1, KD_PRECISION_DOUBLE});
        g_autoptr(kd_tracker) changed = start(before, where);
        OK(kd_tracker_set(changed, "dipole.k0", "0.0873", &last_error));
        assert_same_beam(plain, changed, 300);
    }
}

static void refuses_what_would_be_wrong(void)
{
    const char *const lumped = ", {'type': 'synchrotron_radiation', 'radiation_integrals': [0, "
                               "0.55, 0.048, 0, 0]}";
    const struct {
        const char *ring, *dipole;
        double voltage;
        const char *beam, *last, *message;
    } cases[] = {{ELECTRONS, SECTOR, 1e5, NO_BEAM, lumped, "grow without end"},
                 {ELECTRONS ", 'radiation': 'mean'", SECTOR, 1e5, NO_BEAM, lumped, "count twice"},
                 {QUANTUM, SECTOR, 1e5, NO_BEAM, "", "does not restore"},
                 {ELECTRONS, SECTOR, 1e5, BEAM(10, ""), "", "no equilibrium"},
                 {ELECTRONS ", 'radiation': 'mean'", BEND("'k1': -0.03"), 1e5, BEAM(10, ""), "",
                  "no equilibrium"},
                 {QUANTUM, "{'type': 'multipole', 'angle': 0.26, 'normal': [0.26]}", 5e6, NO_BEAM,
                  "", "radiating_length"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            ring_of(cases[i].ring, cases[i].dipole, cases[i].voltage, cases[i].beam, cases[i].last);
        assert_refused(text, cases[i].message);
    }
    assert_refused(LATTICE("'ring': {" ELECTRONS ", 'radiation': 'mean', 'circumference': 100, "
                           "'gamma_transition': 9}",
                           NO_BEAM, KICK "," DRIFT),
                   "none radiates");
    g_autofree char *faint = ring_of("'particle': 'electron', 'momentum': 2e8, 'radiation': 'mean'",
                                     SECTOR, 1e5, NO_BEAM, "");
    g_autoptr(kd_lattice) lattice = parse(faint);
    kd_error *error = NULL;
    refused(kd_tracker_new(lattice, registry(), KD_PRECISION_SINGLE, &error), &error,
            "use double precision");
    g_autofree char *weak = ring_of(ELECTRONS ", 'radiation': 'mean'", SECTOR, 1e4, SMALL_BEAM, "");
    g_autoptr(kd_tracker) tracker = start(weak, &on_cpu);
    g_autofree char *warnings = all_warnings(tracker);
    assert_mentions(warnings, "and radiation take 1235");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/magnet-radiation/integrals", meets_the_radiation_integrals);
    g_test_add_func("/magnet-radiation/protons", damps_protons_too);
    g_test_add_func("/magnet-radiation/taper", tapering_removes_the_sawtooth);
    add_device_test("/magnet-radiation/orders", every_order_radiates);
    add_device_test("/magnet-radiation/equilibrium", tracking_finds_the_equilibrium);
    add_device_test("/magnet-radiation/start", starts_in_equilibrium);
    add_device_test("/magnet-radiation/bits", bits_repeat);
    g_test_add_func("/magnet-radiation/refusals", refuses_what_would_be_wrong);
}
