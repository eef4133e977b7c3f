/* Magnets, matched beams and space charge, against invariants and theory. */
#include "maps.h"

#include <string.h>

#define CELLS "{'repeat': 12, 'elements': ['cell']}"
#define SMOOTH                                                                                     \
    "{'type': 'transverse_map', 'x': {'tune': 0.31, 'beta': 40, 'alpha': 0.5, 'dispersion': 2, "   \
    "'chromaticity': 5}, 'y': {'tune': 0.31, 'beta': 30, 'chromaticity': -2}}"

static char *random_element(GRand *random)
{
    static const char *const models[] = {"expanded", "exact", "matrix", "sector"};
    static const char *const integrators[] = {"uniform", "teapot", "yoshida4", "yoshida6"};
    static const char *const kinds[] = {
        "'type': 'bend', 'angle': 0.3, 'k0': 0.2, 'k1': 0.3, 'k2': 2, 'entry': {'angle': 0.2, "
        "'half_gap': 0.1, 'fringe_integral': 0.5}",
        "'type': 'quadrupole', 'k1': -2, 'k1s': 0.3", "'type': 'sextupole', 'k2': 8, 'k2s': 3",
        "'type': 'octupole', 'k3': 90", "'type': 'multipole', 'angle': 0.1"};
    const int kind = g_rand_int_range(random, 0, G_N_ELEMENTS(kinds));
    double u[9];
    for (size_t i = 0; i < G_N_ELEMENTS(u); i++)
        u[i] = g_rand_double_range(random, -1, 1);
    const char *model = models[g_rand_int_range(random, 0, MAX(2, 4 - kind))],
               *integrator = integrators[g_rand_int_range(random, 0, 4)];
    return g_strdup_printf("{%s, 'length': %g, 'model': '%s', 'integrator': '%s', 'kicks': %d, "
                           "'shift_x': %g, 'shift_y': %g, 'roll': %g,"
                           "'normal': [%g, %g, 0, 0, %g], 'skew': [%g, 0, 0, 0, 0, 0, 0, 0, %g]}, "
                           "{'type': 'straight', 'length': 1, 'model': '%s'},"
                           "{'type': 'cavity', 'voltage': 1e6, 'frequency': 1e8}",
                           kinds[kind], 1 + u[0] / 2, model, integrator,
                           g_rand_int_range(random, 1, 9), u[1] / 100, u[2] / 100, u[3], u[4] / 100,
                           u[5] / 10, 1e4 * u[6], u[7] / 100, 1e12 * u[8], models[u[0] > 0]);
}

static void maps_are_symplectic(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 200; trial++) {
        g_autofree char *element = random_element(random);
        assert_symplectic(element, random);
    }
}

static void bodies_agree(const setting *where)
{
    /* With no field, it does not matter where a bend stands. */
    assert_same_map(LINE("{'type': 'bend', 'length': 2, 'angle': 0.2, 'k0': 0, 'roll': 0.4}"),
                    LINE("{'type': 'bend', 'length': 2, 'angle': 0.2, 'k0': 0, 'roll': 0.4, "
                         "'shift_x': 0.01, 'shift_y': 0.03}"),
                    where, 1e-12);
    assert_same_map(
        LINE("{'type': 'bend', 'length': 2, 'angle': 0, 'k0': 0.05}"),
        LINE(
            "{'type': 'bend', 'length': 2, 'angle': 0, 'k0': 0.05, 'model': 'exact', 'kicks': 70}"),
        where, 1e-11);
    assert_same_map(LINE("{'type': 'quadrupole', 'length': 2, 'k1': 2}"),
                    LINE("{'type': 'quadrupole', 'length': 2, 'k1': 2, 'model': 'expanded', "
                         "'integrator': 'yoshida6', 'kicks': 2100}"),
                    where, 1e-11);
    assert_same_map(LINE("{'type': 'sextupole', 'length': 1, 'k2': 6, 'factor': 0.5}"),
                    LINE("{'type': 'straight', 'length': 0.5}, {'type': 'multipole', 'normal': [0, "
                         "0, 3]}, {'type': 'straight', 'length': 0.5}"),
                    where, 1e-14);
}

static void smooth_optics_come_back(void)
{
    g_autoptr(kd_optics) optics = optics_of(LATTICE(SPS, "'beam': {}", SMOOTH "," KICK "," DRIFT));
    const struct {
        const char *name;
        double value;
    } expected[] = {{"tune_x", 0.31},       {"tune_y", 0.31},    {"chromaticity_x", 5},
                    {"chromaticity_y", -2}, {"beta_x", 40},      {"beta_y", 30},
                    {"alpha_x", 0.5},       {"dispersion_x", 2}, {"gamma_transition", 22.8}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_close(value_of(optics, expected[i].name), expected[i].value, 1e-6);
    g_autoptr(kd_tracker) tracker = start(LATTICE(SPS, BUNCH(1), KICK "," DRIFT), &on_cpu);
    const kd_reference *r = kd_tracker_get_reference(tracker);
    const double tune = sqrt(4620 * 2e6 * r->slip_factor / (2 * G_PI * r->beta * r->momentum));
    assert_close(value_of(optics, "synchrotron_tune"), asin(G_PI * tune) / G_PI, 1e-7);
    assert_close(value_of(optics, "dt"), r->period / 4620 / 2, 1e-9);
}

/* A kick k moves the orbit there by k beta/(2 tan(pi Q)). */
static void closed_orbit_of_a_kick(void)
{
    g_autoptr(kd_optics) optics = optics_of(
        LATTICE(SPS, "'beam': {}", "{'type': 'multipole', 'skew': 1e-4}," SMOOTH "," DRIFT));
    assert_close(value_of(optics, "y"), 1e-4 * 30 / (2 * tan(G_PI * 0.31)), 1e-9);
    g_assert_true(isnan(value_of(optics, "synchrotron_tune")));
}

static void assert_figures(const kd_optics *optics, const char *figure, double x, double y,
                           double tolerance)
{
    g_autofree char *in_x = g_strconcat(figure, "_x", NULL),
                    *in_y = g_strconcat(figure, "_y", NULL);
    g_assert_cmpfloat_with_epsilon(value_of(optics, in_x), x, tolerance);
    g_assert_cmpfloat_with_epsilon(value_of(optics, in_y), y, tolerance);
}

static void assert_same_figures(const kd_optics *one, const kd_optics *other, const char *figure,
                                double tolerance)
{
    g_autofree char *in_x = g_strconcat(figure, "_x", NULL),
                    *in_y = g_strconcat(figure, "_y", NULL);
    assert_figures(one, figure, value_of(other, in_x), value_of(other, in_y), tolerance);
}

#define RING_WITH(elements) LATTICE(SYNCHROTRON ", " MAGNETS, "'beam': {}", elements)

/* A bend of a microradian, and anything between axes that are rolled there and back, is a straight
 * in any plane. */
static void rolls_keep_the_tunes(void)
{
    g_autoptr(kd_optics) plain = optics_of(RING_WITH(CELLS ", {'type': 'straight', 'length': 1}"));
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const double special[] = {G_PI / 2, 1.570796327, -G_PI / 2, G_PI, -G_PI, 3 * G_PI / 4};
    for (size_t i = 0; i < 12; i++) {
        const double roll =
            i < G_N_ELEMENTS(special) ? special[i] : g_rand_double_range(random, -7, 7);
        g_autoptr(kd_optics) bent = optics_with(
            RING_WITH(CELLS ", {'type': 'bend', 'length': 1, 'angle': 1e-6, 'roll': %.17g}"), roll);
        g_autoptr(kd_optics) framed =
            optics_with(RING_WITH(CELLS ", {'type': 'frame', 'roll': %.17g}, {'type': 'straight', "
                                        "'length': 1}, {'type': 'frame', 'roll': %.17g}"),
                        roll, -roll);
        assert_same_figures(bent, plain, "tune", 1e-8);
        assert_same_figures(framed, plain, "tune", 1e-8);
        assert_same_figures(framed, plain, "chromaticity", 1e-4);
    }
    /* A whole ring on its side, or upside down. */
    g_autoptr(kd_optics) flat = optics_of(RING_WITH(CELLS));
    for (int quarters = 1; quarters <= 2; quarters++) {
        g_autoptr(kd_optics) turned =
            optics_with(RING_WITH("{'type': 'frame', 'roll': %.17g}," CELLS
                                  ", {'type': 'frame', 'roll': %.17g}"),
                        quarters * G_PI / 2, -quarters * G_PI / 2);
        assert_figures(turned, "tune", value_of(flat, quarters == 1 ? "tune_y" : "tune_x"),
                       value_of(flat, quarters == 1 ? "tune_x" : "tune_y"), 1e-8);
        assert_close(value_of(turned, "momentum_compaction"), value_of(flat, "momentum_compaction"),
                     1e-7);
    }
}

/* A bend with k1 = -h^2/2 focuses both planes alike, so each tune is the angle over 2 pi sqrt(2).
 */
static void turns_inside_a_rolled_magnet_count(void)
{
    g_autoptr(kd_optics) optics =
        optics_of(LINE("{'type': 'bend', 'length': 12, 'angle': 12, 'k1': -0.5, "
                       "'model': 'matrix', 'kicks': 7, 'roll': 2}"));
    assert_figures(optics, "tune", 12 / (2 * G_PI * G_SQRT2), 12 / (2 * G_PI * G_SQRT2), 1e-7);
    assert_figures(optics, "beta", G_SQRT2, G_SQRT2, 1e-4);
}

/* A skew quadrupole is a rolled one, and a gradient in the kicks is the same as in the body. */
static void default_kicks_converge(void)
{
    const char *const others[] = {
        "'type': 'quadrupole', 'k1s': %.17g, 'roll': 0.7853981633974483",
        "'type': 'quadrupole', 'k1': %.17g, 'model': 'expanded'",
        "'type': 'quadrupole', 'k1': %.17g, 'model': 'expanded', 'integrator': 'yoshida4'",
        "'type': 'quadrupole', 'k1': %.17g, 'model': 'expanded', 'integrator': 'teapot'",
        "'type': 'bend', 'angle': 1e-6, 'k1': %.17g"};
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (size_t i = 0; i < 6 * G_N_ELEMENTS(others); i++) {
        const double k = pow(10, g_rand_double_range(random, -3, 0.2));
        double points[2][AXES][2] = {{{1e-6, 0}, {0, 1e-7}}, {{1e-6, 0}, {0, 1e-7}}};
        g_autofree char *keys = g_strdup_printf(others[i % G_N_ELEMENTS(others)], k);
        g_autofree char *other = g_strdup_printf(LINE("{%s, 'length': 1}"), keys),
                        *exact = g_strdup_printf(
                            LINE("{'type': 'quadrupole', 'k1': %.17g, 'length': 1}"), k);
        map_points(other, &on_cpu, 2, points[0][0]);
        map_points(exact, &on_cpu, 2, points[1][0]);
        /* An error in the matrix at a beta of 10 m is 4 pi times that in the tune. */
        for (int entry = 0; entry < 4; entry++)
            g_assert_cmpfloat_with_epsilon(points[0][entry / 2][entry % 2],
                                           points[1][entry / 2][entry % 2],
                                           4 * G_PI * 1e-5 * (entry < 2 ? 1e-6 : 1e-7));
    }
}

#define COUPLED                                                                                    \
    "{'type': 'transverse_map', 'x': {'tune': %.17g, 'beta': 10, 'chromaticity': 2}, 'y': "        \
    "{'tune': "                                                                                    \
    "%.17g, 'beta': 20, 'chromaticity': 6}}"

/* With a thin skew lens k, the modes' cosines are the mean of the planes' cosines, plus and minus
 * sqrt(d^2 + k^2 beta_x beta_y sin sin/4), where d is half their difference. */
static double coupled_slope(double tune_x, double tune_y, double skew, int plane)
{
    const double a = 2 * G_PI * tune_x, b = 2 * G_PI * tune_y, strength = skew * skew * 200 / 4;
    const double half = (cos(a) - cos(b)) / 2, half_slope = (6 * sin(b) - 2 * sin(a)) / 2;
    const double root =
        copysign(sqrt(half * half + strength * sin(a) * sin(b)), plane ? -half : half);
    const double slope =
        -(2 * sin(a) + 6 * sin(b)) / 2 +
        (half * half_slope + strength * (2 * cos(a) * sin(b) + 6 * sin(a) * cos(b)) / 2) / root;
    return -slope / copysign(sqrt(1 - pow((cos(a) + cos(b)) / 2 + root, 2)), sin(plane ? b : a));
}

static void chromaticity_near_resonances(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int trial = 0; trial < 60; trial++) {
        const double skew = pow(10, g_rand_double_range(random, -7, -3)),
                     width = skew * sqrt(200) / (2 * G_PI),
                     tune_x = g_rand_double_range(random, 0.1, 0.4);
        /* The sum resonance is unstable within its width. */
        const double away = width * (g_rand_boolean(random) ? 1 : -1) *
                            (trial % 2 ? g_rand_double_range(random, 1.1, 4)
                                       : g_rand_double_range(random, 0.05, 3));
        const double tune_y = (trial % 2 ? 1 - tune_x : tune_x) + away;
        g_autoptr(kd_optics) optics =
            optics_with(LATTICE(SPS, "'beam': {}",
                                COUPLED ", {'type': 'multipole', 'skew': [0, %.17g]}," DRIFT),
                        tune_x, tune_y, skew);
        assert_figures(optics, "chromaticity", coupled_slope(tune_x, tune_y, skew, 0),
                       coupled_slope(tune_x, tune_y, skew, 1), 1e-4);
    }
    g_autoptr(kd_optics) equal = optics_with(
        LATTICE(SPS, "'beam': {}", COUPLED ", {'type': 'multipole', 'skew': [0, 1e-5]}," DRIFT),
        0.31, 0.31);
    assert_figures(equal, "chromaticity", 4, 4, 1e-3);
}

/* The planes of a ring that is rolled as a whole do not couple, whatever its tunes. */
static void rolled_ring_on_a_resonance(void)
{
    const double rolls[] = {G_PI, 0.3, 1e-9};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(rolls); i++) {
        const double roll = rolls[i / 2], tune_y = i % 2 ? 0.69 : 0.31, share = pow(cos(roll), 2);
        g_autoptr(kd_optics) optics =
            optics_with(LATTICE(SPS, "'beam': {}",
                                "{'type': 'frame', 'roll': %.17g}," COUPLED
                                ", {'type': 'frame', 'roll': %.17g}," DRIFT),
                        roll, 0.31, tune_y, -roll);
        assert_figures(optics, "tune", 0.31, tune_y, 1e-9);
        assert_figures(optics, "chromaticity", 2, 6, 1e-4);
        if (share > 0.99)
            assert_figures(optics, "beta", 10, 20, 1e-4);
    }
}

#define WAIST(elements)                                                                            \
    LATTICE(SPS ", 'definitions': {"                                                               \
                "'out': {'type': 'transverse_map', 'x': {'tune': 0.08, 'beta': 0.1, 'end_beta': "  \
                "900, 'end_dispersion': 2}, "                                                      \
                "'y': {'tune': 0.1, 'beta': 1e-4, 'end_beta': 5000}},"                             \
                "'in': {'type': 'transverse_map', 'x': {'tune': 0.09, 'beta': 900, 'dispersion': " \
                "2, 'end_beta': 0.1, "                                                             \
                "'end_dispersion': 0}, 'y': {'tune': 0.12, 'beta': 5000, 'end_beta': 1e-4}},"      \
                "'lens': {'type': 'multipole', 'normal': [%g, 0, 0.01, 50, 0, 1e7], 'skew': %g},"  \
                "'beam': {'type': 'space_charge', 'intensity': %g, 'span': 1, 'sigma_x': 1e-6, "   \
                "'sigma_y': 1e-8}}",                                                               \
            "'beam': {}", elements "," DRIFT)

static void optics_from_a_waist(void)
{
    /* On the axis only the sextupole acts, by the dispersion: beta k2 D/(4 pi). */
    g_autoptr(kd_optics) centered =
        optics_with(WAIST("'beam', 'out', 'lens', 'in'"), 0.0, 0.0, 0.0);
    assert_figures(centered, "tune", 0.17, 0.22, 1e-9);
    assert_figures(centered, "chromaticity", 18 / (4 * G_PI), -100 / (4 * G_PI), 1e-5);
    /* Off the axis, and with a field that is linear over nanometres alone. */
    const double cases[][3] = {{1e-6, 1e-7, 0}, {0, 0, 1e14}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const double *c = cases[i];
        g_autoptr(kd_optics) waist =
            optics_with(WAIST("'beam', 'out', 'lens', 'in'"), c[0], c[1], c[2]);
        g_autoptr(kd_optics) wide =
            optics_with(WAIST("'lens', 'in', 'beam', 'out'"), c[0], c[1], c[2]);
        g_assert_cmpfloat(fabs(value_of(wide, "tune_y") - 0.22), >, 1e-4);
        assert_same_figures(waist, wide, "tune", 1e-7);
        assert_same_figures(waist, wide, "chromaticity", 1e-3);
    }
}

static void optics_refusals(void)
{
    const char *const cases[][2] = {
        {LATTICE(SPS, "'beam': {}", KICK "," DRIFT), "it has no optics"},
        {LINE("{'type': 'straight', 'length': 1}"), "no closed orbit"},
        {LINE("{'type': 'quadrupole', 'length': 1, 'k1': 1}"), "not stable"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_lattice) lattice = parse(cases[i][0]);
        g_autoptr(kd_error) error = NULL;
        refused(kd_optics_new(lattice, registry(), NAN, &error) != NULL, &error, cases[i][1]);
    }
    assert_refused(LATTICE(SPS, "'beam': {}", "{'type': 'straight', 'length': 6911.56}," DRIFT),
                   "counted twice");
    assert_refused(LATTICE(SYNCHROTRON ", " MAGNETS, "'beam': {}",
                           CELLS "," CAVITY ", {'type': 'separatrix'}"),
                   "momentum_compaction");
    assert_refused(LATTICE(SYNCHROTRON ", " MAGNETS, BUNCH_6D(10), CELLS), "sigma_dE");
}

/* Laslett: dQ = -r N beta_x L/(2 pi beta^2 gamma^3 sigma_x (sigma_x + sigma_y)), with N a metre. */
static void space_charge_shifts_the_tune(void)
{
    const double sizes[][2] = {{2e-3, 2e-3}, {3e-3, 1e-3}, {1e-3, 5e-3}}, radius = 1.5346982e-18;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE(SPS, "'beam': {}",
                    SMOOTH
                    ", {'type': 'space_charge', 'intensity': 1e9, 'span': 6911.56, 'sigma_x': %g, "
                    "'sigma_y': %g, 'sigma_dt': 4e-10, 'center_dt': 0}," DRIFT),
            sizes[i][0], sizes[i][1]);
        g_autoptr(kd_optics) optics = optics_of(text);
        const double gamma = hypot(26e9 / PROTON_MASS, 1), beta = 26e9 / PROTON_MASS / gamma;
        const double density = 1e9 / (sqrt(2 * G_PI) * 4e-10 * beta * KD_SPEED_OF_LIGHT);
        const double common =
            -radius * density * 6911.56 /
            (2 * G_PI * beta * beta * pow(gamma, 3) * (sizes[i][0] + sizes[i][1]));
        assert_close(value_of(optics, "tune_x") - 0.31, common * 40 / sizes[i][0], 3e-3);
        assert_close(value_of(optics, "tune_y") - 0.31, common * 30 / sizes[i][1], 3e-3);
    }
}

/* The field's x is x times the integral over t of exp(-x^2/(a + t) - y^2/(b + t))/sqrt((a + t)^3 (b
 * + t)), with a = 2 sigma_x^2 and b = 2 sigma_y^2; far away that is x/r^2. */
static double gaussian_field(double x, double y, double a, double b)
{
    const double step = 0.05; /* of ln t */
    double sum = 0;
    for (int i = -1200; i < 600; i++) {
        const double t = exp(i * step);
        sum += t * exp(-x * x / (a + t) - y * y / (b + t)) / sqrt(pow(a + t, 3) * (b + t));
    }
    return x * sum * step;
}

static void space_charge_field(const setting *where)
{
    enum { COUNT = 5 };
    const double x[COUNT] = {1e-4, -2e-3, 4e-3, 0.05, 1e-3},
                 y[COUNT] = {2e-4, 1e-3, -6e-3, 0.03, 1e-6};
    double points[AXES][COUNT] = {{0}};
    memcpy(points[0], x, sizeof x);
    memcpy(points[2], y, sizeof y);
    map_points(LINE("{'type': 'space_charge', 'intensity': 1e12, 'span': 1, 'sigma_x': 1e-3, "
                    "'sigma_y': 2.5e-3}, {'type': 'straight', 'length': 100}"),
               where, COUNT, points[0]);
    const double gamma2 = 1 + pow(2e9 / PROTON_MASS, 2), a = 2e-6, b = 12.5e-6;
    const double far = KD_ELEMENTARY_CHARGE * 1e10 / (2 * G_PI * 8.8541878188e-12) /
                       (gamma2 * sqrt(1 - 1 / gamma2) * 2e9);
    for (int i = 0; i < COUNT; i++) {
        assert_close(points[1][i], far * gaussian_field(x[i], y[i], a, b), 1e-8);
        assert_close(points[3][i], far * gaussian_field(y[i], x[i], b, a), 1e-8);
    }
}

static double emittance_of(kd_tracker *tracker, const char *position, const char *momentum)
{
    g_autofree double *u = column(tracker, position), *pu = column(tracker, momentum);
    const int64_t count = kd_tracker_get_particle_count(tracker);
    const kd_reference *r = kd_tracker_get_reference(tracker);
    return r->beta * r->gamma *
           sqrt((double)(covariance_of(u, u, count) * covariance_of(pu, pu, count) -
                         powl(covariance_of(u, pu, count), 2)));
}

static void matched_beam_stays(const setting *where)
{
    enum { COUNT = 12000 }; /* so that the sampling noise of a mean swings well within its limit */
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(SYNCHROTRON ", " MAGNETS, BUNCH_6D(12000),
                      "{'type': 'multipole', 'normal': 1e-4, 'skew': [1e-4, 0.002]}," CELLS
                      ", {'type': 'cavity', 'harmonic': 4, 'voltage': 2e6}"),
              where);
    double means[AXES], sizes[AXES];
    assert_close(emittance_of(tracker, "y", "py"), 1e-6, 0.07);
    for (int look = 0; look < 8; look++) {
        for (int axis = 0; axis < AXES; axis++) {
            g_autofree double *values = column(tracker, axes[axis]);
            const double mean = (double)mean_of(values, COUNT),
                         size = sqrt((double)covariance_of(values, values, COUNT));
            means[axis] = look ? means[axis] : mean;
            sizes[axis] = look ? sizes[axis] : size;
            g_assert_cmpfloat_with_epsilon(mean, means[axis], 0.08 * size);
            assert_close(size, sizes[axis], 0.04);
        }
        track(tracker, 9);
    }
    assert_close(sizes[4], 8e-9, 0.04);
}

/* The normalised emittance stays, wherever the reference steps. */
static void ramp_damps(const setting *where)
{
#define FAST                                                                                       \
    "'ring': {'particle': 'proton', 'momentum': {'turn': [0, 200], 'value': [2e9, "                \
    "2.2e9]}}, " MAGNETS
#define LINEAR_6D                                                                                  \
    "'beam': {'particles': 200, 'distribution': {'type': 'gaussian_6d', 'matching': 'linear', "    \
    "'sigma_dt': 8e-9, 'x': {'emittance': 2e-6}, 'y': {'emittance': 1e-6}}}"
#define STRONG_RF "{'type': 'cavity', 'harmonic': 1, 'voltage': 4e6}"
    const char *const texts[] = {
        LATTICE(FAST, LINEAR_6D, CELLS "," STRONG_RF),
        LATTICE(FAST, LINEAR_6D, STRONG_RF ", {'type': 'reference_step'}," CELLS)};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(kd_tracker) tracker = start(texts[i], where);
        const double before = emittance_of(tracker, "y", "py");
        track(tracker, 200);
        g_assert_cmpfloat(kd_tracker_get_reference(tracker)->momentum, ==, 2.2e9);
        assert_close(emittance_of(tracker, "y", "py"), before, 5e-3);
    }
}

static void simplifying_keeps_losses(const setting *where)
{
    enum { COUNT = 2000 };
#define PIECES                                                                                     \
    "{'repeat': 12, 'elements': ['cell', {'type': 'straight', 'length': 0.01}, {'type': "          \
    "'marker'}, {'type': 'multipole', 'normal': [0, 0, 0]}, {'type': 'straight', 'length': "       \
    "0.02}, 'limit']}," CAVITY
    g_autoptr(kd_tracker) simple =
        start(LATTICE(SYNCHROTRON ", " MAGNETS, BUNCH_6D(2000), PIECES), where);
    g_autoptr(kd_tracker) whole = start(
        LATTICE("'ring': {'particle': 'proton', 'momentum': 2e9, 'simplify': false}, " MAGNETS,
                BUNCH_6D(2000), PIECES),
        &on_cpu);
    int64_t losses[2][2][COUNT];
    g_autoptr(kd_error) error = NULL;
    const int64_t marker = kd_tracker_find_element(simple, "marker", NULL);
    g_assert_true(kd_tracker_can_stop_at(whole, marker));
    refused(kd_tracker_track_range(simple, (kd_position){0}, (kd_position){0, marker}, &error),
            &error, "was merged");
    track(simple, 5);
    track(whole, 5);
    OK(kd_tracker_read_losses(simple, 0, COUNT, losses[0][0], losses[0][1], &last_error));
    OK(kd_tracker_read_losses(whole, 0, COUNT, losses[1][0], losses[1][1], &last_error));
    g_assert_cmpint(kd_tracker_count_losses(simple, NULL), >, 10);
    g_assert_cmpmem(losses[0], sizeof losses[0], losses[1], sizeof losses[1]);
    g_autofree double *a = column(simple, "x"), *b = column(whole, "x");
    for (int i = 0; i < COUNT; i++)
        g_assert_cmpfloat_with_epsilon(a[i], b[i], 1e-14);
}

/* A GPU takes such runs of thin maps in one step, which a chunk may cut anywhere. */
static void chunks_cut_a_thin_ring_anywhere(const setting *where)
{
    enum { COUNT = 2000, TURNS = 11 };
#define THIN_BEND "{'type': 'multipole', 'normal': [0.1047], 'angle': 0.1047, 'length': 1}, 'gap'"
    const char *text =
        LATTICE(SYNCHROTRON ", " MAGNETS, BUNCH_6D(2000),
                "{'repeat': 30, 'elements': [{'type': 'multipole', 'normal': [0, 0.3]}, 'gap',"
                "{'type': 'aperture', 'radius_x': 0.009, 'radius_y': 0.006}," THIN_BEND ","
                "{'type': 'multipole', 'normal': [0, -0.3]}, 'gap'," THIN_BEND "]}," CAVITY);
    g_autoptr(kd_tracker) whole = start(text, &on_cpu), cut = start(text, where);
    g_autofree char *compiled = kd_tracker_describe(whole, &last_error);
    OK(compiled);
    track(whole, TURNS);
    kd_position from = {0};
    for (int turn = 0; turn < TURNS; turn++) {
        const kd_position to = {turn, 100 + turn};
        OK(kd_tracker_track_range(cut, from, to, &last_error));
        from = to;
    }
    OK(kd_tracker_track_range(cut, from, (kd_position){TURNS, 0}, &last_error));
    int64_t losses[2][2][COUNT];
    OK(kd_tracker_read_losses(whole, 0, COUNT, losses[0][0], losses[0][1], &last_error));
    OK(kd_tracker_read_losses(cut, 0, COUNT, losses[1][0], losses[1][1], &last_error));
    g_assert_cmpint(kd_tracker_count_losses(whole, NULL), >, 10);
    g_assert_cmpint(kd_tracker_count_losses(whole, NULL), <, COUNT / 2);
    g_assert_cmpmem(losses[0], sizeof losses[0], losses[1], sizeof losses[1]);
    for (size_t k = 0; kd_tracker_get_column(whole, k); k++) {
        const char *name = kd_tracker_get_column(whole, k);
        g_autofree double *a = column(whole, name), *b = column(cut, name);
        g_assert_cmpmem(a, COUNT * sizeof *a, b, COUNT * sizeof *b);
    }
}

static void monitor_reads_the_beam(const setting *where)
{
    enum { COUNT = 500, FIELDS = 9, PICKED = 3 };
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SYNCHROTRON ", " MAGNETS, BUNCH_6D(500),
                CELLS
                "," CAVITY
                ", {'type': 'position_monitor'}, {'type': 'position_monitor', 'particles': 3}"),
        where);
    double moments[FIELDS], single[4 * PICKED];
    track(tracker, 3);
    OK(kd_tracker_read_record(tracker, 0, moments, FIELDS, &last_error));
    OK(kd_tracker_read_record(tracker, 1, single, G_N_ELEMENTS(single), &last_error));
    for (int axis = 0; axis < 4; axis++) {
        g_autofree double *values = column(tracker, axes[axis]);
        assert_close(moments[1 + axis], mean_of(values, COUNT), 1e-12);
        g_assert_cmpfloat(single[axis * PICKED + 2], ==, values[2]);
        if (axis % 2 == 0)
            assert_close(moments[5 + axis / 2], sqrtl(covariance_of(values, values, COUNT)), 1e-12);
    }
    const kd_reference *r = kd_tracker_get_reference(tracker);
    assert_close(moments[8] * r->beta * r->gamma, emittance_of(tracker, "y", "py"), 1e-12);
}

static double bucket_height(kd_tracker *tracker)
{
    kd_buckets *buckets = NULL;
    OK(buckets = kd_buckets_new(tracker, &last_error));
    double inside = 0, outside = 1e9;
    while (outside - inside > 1) {
        const double dE = (inside + outside) / 2;
        *(isnan(kd_buckets_find(buckets, 0, dE)) ? &outside : &inside) = dE;
    }
    kd_buckets_free(buckets);
    return inside;
}

/* The slip of a ring is measured once, so a new strength must not find the old one. */
static void buckets_follow_a_new_strength(void)
{
    const setting where = {.device = "cpu"};
    const char *const text = LATTICE(SYNCHROTRON ", " MAGNETS, BUNCH_6D(10), CELLS "," CAVITY);
    g_autoptr(kd_tracker) changed = start(text, &where);
    track(changed, 3);
    const double before = bucket_height(changed);
    OK(kd_tracker_set(changed, "qf.k1", "0.7", &last_error));
    g_autoptr(kd_lattice) lattice = parse(text);
    OK(kd_lattice_set(lattice, "qf.k1", "0.7", &last_error));
    g_autoptr(kd_tracker) fresh = open_tracker(lattice, &where);
    OK(kd_tracker_load_beam(fresh, &last_error));
    g_assert_cmpfloat(fabs(bucket_height(fresh) / before - 1), >, 0.01);
    assert_close(bucket_height(changed), bucket_height(fresh), 1e-6);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/optics/symplectic", maps_are_symplectic);
    add_device_test("/optics/bodies", bodies_agree);
    g_test_add_func("/optics/smooth", smooth_optics_come_back);
    g_test_add_func("/optics/closed-orbit", closed_orbit_of_a_kick);
    g_test_add_func("/optics/rolls", rolls_keep_the_tunes);
    g_test_add_func("/optics/inside-a-rolled-magnet", turns_inside_a_rolled_magnet_count);
    g_test_add_func("/optics/default-kicks", default_kicks_converge);
    g_test_add_func("/optics/near-resonances", chromaticity_near_resonances);
    g_test_add_func("/optics/rolled-on-a-resonance", rolled_ring_on_a_resonance);
    g_test_add_func("/optics/from-a-waist", optics_from_a_waist);
    g_test_add_func("/optics/buckets-follow-a-strength", buckets_follow_a_new_strength);
    g_test_add_func("/optics/refusals", optics_refusals);
    g_test_add_func("/optics/space-charge-tune", space_charge_shifts_the_tune);
    add_device_test("/optics/space-charge-field", space_charge_field);
    add_device_test("/optics/matched", matched_beam_stays);
    add_device_test("/optics/ramp", ramp_damps);
    add_device_test("/optics/simplify", simplifying_keeps_losses);
    add_device_test("/optics/cut-anywhere", chunks_cut_a_thin_ring_anywhere);
    add_device_test("/optics/monitor", monitor_reads_the_beam);
}
