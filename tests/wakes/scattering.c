/* Intrabeam scattering: the analytic rates against theory, and the tracked growth against them. */
#include "support.h"

#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_optics, kd_optics_free)

enum { MODES = 3, TURNS = 60 };

typedef struct {
    double of[MODES], logarithm;
} figures;

static figures rates_of(const kd_lattice *lattice)
{
    static const char *const names[] = {"scattering_rate_x", "scattering_rate_y",
                                        "scattering_rate_z", "coulomb_logarithm"};
    g_autoptr(kd_optics) optics = kd_optics_new(lattice, registry(), NAN, &last_error);
    OK(optics);
    double found[MODES + 1] = {0}, value = 0;
    const char *name = NULL;
    for (size_t i = 0; (name = kd_optics_get_figure(optics, i, &value)); i++)
        for (int k = 0; k <= MODES; k++)
            found[k] = strcmp(name, names[k]) == 0 ? value : found[k];
    return (figures){{found[0], found[1], found[2]}, found[MODES]};
}

static void set(kd_lattice *lattice, const char *key, double value)
{
    g_autofree char *text = g_strdup_printf("%.17g", value);
    OK(kd_lattice_set(lattice, key, text, &last_error));
}

/* The figures are Bjorken and Mtingwa's, on finely sliced magnets. */
static void rates_of_the_fodo_ring(void)
{
    static const struct {
        double kinetic_energy;
        figures expected;
    } cases[] = {{1.4e9, {{3.42e-3, 1.76e-3, 1.37e-3}, 20.9}},
                 {1e10, {{2.537e-3, -7.08e-5, 6.56e-4}, 22.2}}};
    g_autofree char *file = data_path("lattices/fodo_ring.json");
    g_autoptr(kd_lattice) lattice = kd_lattice_load(file, &last_error);
    g_assert_true(isnan(rates_of(lattice).of[0]));
    set(lattice, "beam.intensity", 1e12);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const double energy = cases[i].kinetic_energy + PROTON_MASS;
        set(lattice, "ring.kinetic_energy", cases[i].kinetic_energy);
        set(lattice, "beam.distribution.sigma_dE", 1e-3 * (energy - pow(PROTON_MASS, 2) / energy));
        const figures found = rates_of(lattice);
        for (int k = 0; k < MODES; k++)
            assert_close(found.of[k], cases[i].expected.of[k], 4e-3);
        assert_close(found.logarithm, cases[i].expected.logarithm, 3e-3);
    }
}

#define SIZES "'type': 'gaussian_6d', 'x': {'emittance': 2e-6}, 'y': {'emittance': 1e-6}, "
#define CELL(slices, solenoid, bend)                                                               \
    "{'repeat': 8, 'elements': [{'type': 'quadrupole', 'length': 0.5, 'k1': 0.6, 'roll': 0.03},"   \
    "{'repeat': " slices ", 'elements': [{'type': 'solenoid', 'ks': 0.2, 'length': " solenoid      \
    "}]}, {'type': 'quadrupole', 'length': 0.5, 'k1': -0.55}, {'repeat': " slices                  \
    ", 'elements': [{'type': 'bend', 'roll': 0.05, " bend "}]}]}"
#define COUPLED(cell)                                                                              \
    LATTICE("'ring': {'particle': 'proton', 'kinetic_energy': 2e9}",                               \
            "'beam': {'intensity': 1e12, 'particles': 1, 'distribution': {" SIZES                  \
            "'sigma_dt': 5e-9, 'sigma_dE': 2e6}}",                                                 \
            cell)

static void slices_change_nothing(void)
{
    g_autoptr(kd_lattice) thick = parse(COUPLED(CELL("1", "3", "'length': 3, 'angle': 0.3"))),
                          sliced = parse(COUPLED(CELL("6", "0.5", "'length': 0.5, 'angle': 0.05")));
    const figures coarse = rates_of(thick), fine = rates_of(sliced);
    for (int k = 0; k < MODES; k++)
        assert_close(coarse.of[k], fine.of[k], 3e-3);
}

/* A smooth ring, with its transition at a gamma of 3.26. */
static const double betas[] = {7, 6}, dispersion = 1.5;
#define SMOOTH_MAP                                                                                 \
    "{'type': 'transverse_map', 'name': 'map', 'x': {'tune': 0.27, 'beta': 7, 'dispersion': 1.5}," \
    "'y': {'tune': 0.62, 'beta': 6}}"
#define SCATTERING "{'type': 'intrabeam_scattering', 'name': 'ibs'}"
#define SMOOTH(beam, elements)                                                                     \
    LATTICE("'ring': {'particle': 'proton', 'circumference': 100, 'gamma_transition': 3.26, "      \
            "'kinetic_energy': 5e8}",                                                              \
            "'beam': {'intensity': 1e18, 'particles': 60000, " beam "'distribution': {" SIZES      \
            "'sigma_dt': 1e-9, 'matching': 'linear'}}",                                            \
            elements ", {'type': 'cavity', 'name': 'rf', 'harmonic': 4, 'voltage': 1e7}," DRIFT)
#define PLAIN SMOOTH("", SCATTERING "," SMOOTH_MAP)

/* Piwinski's invariant: collisions keep the energy in the beam's own frame. */
static void rates_keep_the_invariant(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(kd_lattice) lattice = parse(PLAIN);
    for (int trial = 0; trial < 12; trial++) {
        const double gamma = 1 + pow(10, g_rand_double_range(random, -2, 3)),
                     momentum = sqrt(gamma * gamma - 1),
                     delta = pow(10, g_rand_double_range(random, -5, -2)),
                     x = pow(10, g_rand_double_range(random, -8, -5)),
                     y = pow(10, g_rand_double_range(random, -10, -5));
        set(lattice, "rf.voltage", 0);
        set(lattice, "beam.intensity", 1e10);
        set(lattice, "ring.kinetic_energy", (gamma - 1) * PROTON_MASS);
        set(lattice, "beam.distribution.x.emittance", x * momentum);
        set(lattice, "beam.distribution.y.emittance", y * momentum);
        set(lattice, "beam.distribution.sigma_dE",
            delta * momentum * momentum / gamma * PROTON_MASS);
        const figures found = rates_of(lattice);
        const double terms[] = {x / betas[0] * found.of[0], y / betas[1] * found.of[1],
                                pow(delta / gamma, 2) * found.of[2],
                                -pow(delta * dispersion / betas[0], 2) * found.of[2]};
        g_assert_cmpfloat(fabs(terms[0] + terms[1] + terms[2] + terms[3]), <,
                          1e-6 * (fabs(terms[0]) + fabs(terms[1]) + fabs(terms[2])));
    }
}

typedef struct {
    double emittances[MODES]; /* geometric; the last is sigma_dt sigma_dE */
    double sigma_dt, sigma_dE;
} sizes;

static double area_of(const double *q, const double *p, int64_t count)
{
    return (double)sqrtl(covariance_of(q, q, count) * covariance_of(p, p, count) -
                         powl(covariance_of(q, p, count), 2));
}

/* RF at a place with dispersion tilts the bunch a little. */
static void remove_tilt(double *values, const double *dt, int64_t count)
{
    const double tilt = (double)(covariance_of(values, dt, count) / covariance_of(dt, dt, count));
    for (int64_t i = 0; i < count; i++)
        values[i] -= tilt * dt[i];
}

static sizes measure(kd_tracker *tracker, int64_t first, int64_t count)
{
    const kd_reference *at = kd_tracker_get_reference(tracker);
    g_autofree double *x = column(tracker, "x"), *px = column(tracker, "px"),
                      *y = column(tracker, "y"), *py = column(tracker, "py"),
                      *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
    for (int64_t i = first; i < first + count; i++)
        x[i] -= dispersion * dE[i] / (at->beta * at->momentum);
    remove_tilt(x + first, dt + first, count);
    remove_tilt(px + first, dt + first, count);
    const double area = area_of(dt + first, dE + first, count),
                 spread = (double)sqrtl(covariance_of(dE + first, dE + first, count));
    return (sizes){
        {area_of(x + first, px + first, count), area_of(y + first, py + first, count), area},
        area / spread,
        spread};
}

static figures rates_at(kd_lattice *lattice, const kd_reference *at, sizes beam)
{
    set(lattice, "beam.distribution.x.emittance", beam.emittances[0] * at->beta * at->gamma);
    set(lattice, "beam.distribution.y.emittance", beam.emittances[1] * at->beta * at->gamma);
    set(lattice, "beam.distribution.sigma_dt", beam.sigma_dt);
    set(lattice, "beam.distribution.sigma_dE", beam.sigma_dE);
    return rates_of(lattice);
}

/* Against Simpson's rule for the rates at the start, the middle and the end. The kicks' noise is
 * about 2% of the largest growth. */
static void assert_grew(kd_lattice *lattice, const kd_reference *at, const sizes beams[3])
{
    double expected[MODES] = {0}, most = 0;
    for (int i = 0; i < 3; i++) {
        const figures found = rates_at(lattice, at, beams[i]);
        for (int k = 0; k < MODES; k++)
            expected[k] += (i == 1 ? 4 : 1) * found.of[k] * TURNS * at->period / 6;
    }
    for (int k = 0; k < MODES; k++)
        most = fmax(most, fabs(expected[k]));
    g_assert_cmpfloat(most, >, 0.25);
    for (int k = 0; k < MODES; k++) {
        const double grown = log(beams[2].emittances[k] / beams[0].emittances[k]);
        g_test_message("mode %d grew by %.4f, and should by %.4f", k, grown, expected[k]);
        g_assert_cmpfloat_with_epsilon(grown, expected[k], 0.05 * most);
    }
}

static kd_tracker *start_from(const kd_lattice *lattice, const setting *where)
{
    kd_tracker *tracker = open_tracker(lattice, where);
    OK(kd_tracker_load_beam(tracker, &last_error));
    return tracker;
}

static void grow(const setting *where, kd_lattice *lattice, sizes beams[3])
{
    g_autoptr(kd_tracker) tracker = start_from(lattice, where);
    for (int i = 0; i < 3; i++) {
        track(tracker, i > 0 ? TURNS / 2 : 0);
        beams[i] = measure(tracker, 0, kd_tracker_get_particle_count(tracker));
    }
    assert_grew(lattice, kd_tracker_get_reference(tracker), beams);
}

static void below_transition(const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(PLAIN);
    set(lattice, "beam.intensity", 1e17);
    sizes beams[3];
    grow(where, lattice, beams);
    const double gamma = 1 + 5e8 / PROTON_MASS, unit = PROTON_MASS * (gamma - 1 / gamma);
    double invariants[3];
    for (int i = 0; i < 3; i++)
        invariants[i] =
            beams[i].emittances[0] / betas[0] + beams[i].emittances[1] / betas[1] +
            pow(beams[i].sigma_dE / unit, 2) * (pow(gamma, -2) - pow(dispersion / betas[0], 2));
    assert_close(invariants[2], invariants[0], 0.01);
    g_assert_cmpfloat(beams[2].emittances[2], <, 0.97 * beams[0].emittances[2]);
}

static void above_transition(const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(PLAIN);
    set(lattice, "ring.kinetic_energy", 1e10);
    set(lattice, "rf.voltage", 2e8);
    set(lattice, "beam.intensity", 5e19);
    set(lattice, "ibs.coulomb_logarithm", 10);
    setting single = *where;
    single.precision = KD_PRECISION_SINGLE;
    sizes beams[3];
    grow(&single, lattice, beams);
    g_assert_cmpfloat(beams[2].emittances[0], >, beams[0].emittances[0]);
    g_assert_cmpfloat(beams[2].emittances[2], >, beams[0].emittances[2]);
}

/* Its dt spreads over many turns. */
static void coasting(const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(PLAIN);
    set(lattice, "rf.voltage", 0);
    set(lattice, "beam.intensity", 2e18);
    set(lattice, "beam.particles", 100000);
    set(lattice, "beam.distribution.sigma_dt", 1e-6);
    set(lattice, "beam.distribution.sigma_dE", 3e5);
    sizes beams[3];
    grow(where, lattice, beams);
}

#define TRAIN "'bunches': {'count': 2, 'spacing': 2, 'intensities': [1, 2]}, "
#define WINDOWS "{'type': 'profile', 'bins': 2, 'from': -5e-8, 'to': 5e-8, 'harmonic': 4}"

static void bunches_scatter_by_themselves(const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(SMOOTH(
        TRAIN, WINDOWS ", {'type': 'intrabeam_scattering', 'profile': 'profile'}," SMOOTH_MAP));
    g_autoptr(kd_lattice) alone = parse(PLAIN);
    set(lattice, "beam.intensity", 2.1e17);
    set(lattice, "beam.particles", 90000);
    set(alone, "beam.intensity", 1.4e17);
    assert_close(rates_of(lattice).of[0], rates_of(alone).of[0], 1e-9);
    g_autoptr(kd_tracker) tracker = start_from(lattice, where);
    sizes beams[2][3];
    for (int i = 0; i < 3; i++) {
        track(tracker, i > 0 ? TURNS / 2 : 0);
        beams[0][i] = measure(tracker, 0, 30000);
        beams[1][i] = measure(tracker, 30000, 60000);
    }
    for (int bunch = 0; bunch < 2; bunch++) {
        set(alone, "beam.intensity", 7e16 * (bunch + 1));
        assert_grew(alone, kd_tracker_get_reference(tracker), beams[bunch]);
    }
}

/* A tune is a program, which is set without creating anything again unless an element has taken
 * the optics. With a lens in the ring, beta follows it. */
static void settings_reach_the_optics(const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(
        SMOOTH("", SCATTERING "," SMOOTH_MAP
                              ", {'type': 'multipole', 'name': 'lens', 'normal': [0, 0.01]}"));
    set(lattice, "beam.particles", 500);
    set(lattice, "beam.intensity", 1e15);
    g_autoptr(kd_tracker) changed = start_from(lattice, where);
    OK(kd_tracker_set(changed, "map.x.tune", "0.1", &last_error));
    set(lattice, "map.x.tune", 0.1);
    g_autoptr(kd_tracker) fresh = start_from(lattice, where);
    for (const char *const *name = (const char *[]){"x", "px", "y", "py", "dt", "dE", NULL}; *name;
         name++) {
        g_autofree double *values = column(changed, *name);
        OK(kd_tracker_write(fresh, *name, 0, 500, values, &last_error));
    }
    track(changed, 3);
    track(fresh, 3);
    g_autofree double *one = column(changed, "px"), *other = column(fresh, "px");
    g_assert_cmpmem(one, 500 * sizeof *one, other, 500 * sizeof *other);
}

static void warnings(void)
{
    static const struct {
        const char *key;
        double value;
        const char *message;
    } cases[] = {{"beam.intensity", 1e21, "too fast for one kick"},
                 {"beam.distribution.y.emittance", 0, "has no size"},
                 {"map.x.dispersion", 0, "about 1.5 m"},
                 {"beam.intensity", 0, NULL},
                 {"beam.intensity", 1e12, NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_lattice) lattice = parse(PLAIN);
        set(lattice, "beam.particles", 1000);
        set(lattice, cases[i].key, cases[i].value);
        g_autoptr(kd_tracker) tracker = start_from(lattice, &on_cpu);
        track(tracker, 2);
        g_autofree char *said = all_warnings(tracker);
        g_autofree double *px = column(tracker, "px");
        g_assert_true(isfinite((double)mean_of(px, 1000)));
        if (cases[i].message)
            assert_mentions(said, cases[i].message);
        else
            g_assert_cmpstr(said, ==, "");
    }
}

static void refusals(void)
{
    assert_refused(SMOOTH(TRAIN, SCATTERING "," SMOOTH_MAP), "a window on each");
    assert_refused(SMOOTH("", SCATTERING), "needs the optics");
    assert_refused(SMOOTH("", SCATTERING ", {'type': 'intrabeam_scattering'}," SMOOTH_MAP),
                   "keep one");
    assert_refused(SMOOTH("", "{'type': 'intrabeam_scattering', 'roll': 1}," SMOOTH_MAP),
                   "leave out the misalignment");
    assert_refused(SMOOTH("",
                          SCATTERING "," SMOOTH_MAP ", {'type': 'multipole', 'normal': [0, 0.1],"
                                     "'factor': {'turn': [0, 100], 'value': [0, 1]}}"),
                   "programs change them");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/scattering/fodo-ring", rates_of_the_fodo_ring);
    g_test_add_func("/scattering/slices", slices_change_nothing);
    g_test_add_func("/scattering/invariant", rates_keep_the_invariant);
    add_device_test("/scattering/below-transition", below_transition);
    add_device_test("/scattering/above-transition", above_transition);
    add_device_test("/scattering/coasting", coasting);
    add_device_test("/scattering/train", bunches_scatter_by_themselves);
    add_device_test("/scattering/settings", settings_reach_the_optics);
    g_test_add_func("/scattering/warnings", warnings);
    g_test_add_func("/scattering/refusals", refusals);
}
