/* Beam-beam lenses, crab cavities, exciters and polygons, against invariants and theory. */
#include "support.h"

#include <string.h>

enum { X, PX, Y, PY, DT, DE, AXES };
static const char *const axes[AXES] = {"x", "px", "y", "py", "dt", "dE"};

typedef struct {
    double at[AXES];
} point;

#define MOMENTUM 2e10
/* The straight gives the ring its length, and with its frame all the columns. */
#define RING                                                                                       \
    LATTICE("'ring': {'particle': 'antiproton', 'momentum': 2e10}", "'beam': {}",                  \
            "%s, {'type': 'frame'}, {'type': 'straight', 'length': 1e-200}")
#define LENS "{'type': 'beam_beam', 'intensity': 1e11, 'charge': 1, "
#define WAIST "'sigma_x': 2e-4, 'sigma_y': 1e-4, 'beta_x': 0.5, 'beta_y': 0.2, 'center_dt': 0, "

/* m: far from that LENS, the kick is this over the distance. */
static const double far =
    -1e11 * KD_ELEMENTARY_CHARGE / (2 * G_PI * KD_VACUUM_PERMITTIVITY * MOMENTUM);

static double beta_of_beam(void)
{
    return MOMENTUM / hypot(MOMENTUM, PROTON_MASS);
}

/* Takes the points through the elements, and returns how many are lost. */
G_GNUC_PRINTF(4, 5)
static int64_t pass(const setting *where, point *points, int count, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *elements = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = g_strdup_printf(RING, elements);
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, where);
    g_autofree double *values = g_new(double, count);
    OK(kd_tracker_new_beam(tracker, count, &last_error));
    for (int axis = 0; axis < AXES; axis++) {
        for (int i = 0; i < count; i++)
            values[i] = points[i].at[axis];
        OK(kd_tracker_write(tracker, axes[axis], 0, count, values, &last_error));
    }
    track(tracker, 1);
    for (int axis = 0; axis < AXES; axis++) {
        OK(kd_tracker_read(tracker, axes[axis], 0, count, values, &last_error));
        for (int i = 0; i < count; i++)
            points[i].at[axis] = values[i];
    }
    return kd_tracker_count_losses(tracker, NULL);
}

static const point sizes = {{2e-4, 4e-4, 1e-4, 5e-4, 3e-10, 2e7}};

static point random_point(GRand *random, double reach)
{
    point p;
    for (int axis = 0; axis < AXES; axis++)
        p.at[axis] = sizes.at[axis] * g_rand_double_range(random, -reach, reach);
    return p;
}

/* Of the sizes. */
static double distance(point a, point b)
{
    double most = 0;
    for (int axis = 0; axis < AXES; axis++) {
        g_assert_false(isnan(a.at[axis] - b.at[axis]));
        most = fmax(most, fabs(a.at[axis] - b.at[axis]) / sizes.at[axis]);
    }
    return most;
}

/* The largest distance between what two elements do to the same random particles. */
static double disagreement(const setting *where, const char *one, const char *other, double reach)
{
    enum { COUNT = 50 };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    point a[COUNT], b[COUNT];
    double most = 0;
    for (int i = 0; i < COUNT; i++)
        a[i] = b[i] = random_point(random, reach);
    g_assert_cmpint(pass(where, a, COUNT, "%s", one) + pass(where, b, COUNT, "%s", other), ==, 0);
    for (int i = 0; i < COUNT; i++)
        most = fmax(most, distance(a[i], b[i]));
    return most;
}

/* M' J M = J in the first `pairs` canonical pairs, which are scaled to equal areas. */
static void assert_symplectic(const char *element, point center, int pairs)
{
    enum { STENCIL = 4, COUNT = AXES * STENCIL };
    const double offsets[STENCIL] = {-2, -1, 1, 2}, weights[STENCIL] = {1, -8, 8, -1}, step = 1e-3;
    const double area = 5e-8, units[AXES] = {1e-4,  area / 1e-4,
                                             1e-4,  area / 1e-4,
                                             3e-11, -area * MOMENTUM / (3e-11 * KD_SPEED_OF_LIGHT)};
    point points[COUNT];
    double m[AXES][AXES] = {{0}};
    for (int i = 0; i < COUNT; i++) {
        points[i] = center;
        points[i].at[i / STENCIL] += offsets[i % STENCIL] * step * units[i / STENCIL];
    }
    g_assert_cmpint(pass(&on_cpu, points, COUNT, "%s", element), ==, 0);
    for (int out = 0; out < AXES; out++)
        for (int i = 0; i < COUNT; i++)
            m[out][i / STENCIL] +=
                weights[i % STENCIL] * points[i].at[out] / (12 * step * units[out]);
    for (int a = 0; a < 2 * pairs; a++)
        for (int b = a + 1; b < 2 * pairs; b++) {
            double form = 0;
            for (int k = 0; k < 2 * pairs; k += 2)
                form += m[k][a] * m[k + 1][b] - m[k + 1][a] * m[k][b];
            if (!(fabs(form - (b == (a ^ 1))) < 3e-9))
                g_error("%s: the form of %s and %s is %.12g", element, axes[a], axes[b], form);
        }
}

static void maps_are_symplectic(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 25; trial++) {
        double u[8];
        for (size_t i = 0; i < G_N_ELEMENTS(u); i++)
            u[i] = g_rand_double_range(random, -1, 1);
        char *elements[] = {
            g_strdup_printf(LENS "'moments': {'x_x': %g, 'y_y': 2e-8, 'x_y': %g}, 'separation_x': "
                                 "%g, 'keep_orbit': true}",
                            2e-8 + 1e-8 * u[0], 1e-8 * u[1], 1e-3 * u[2]),
            g_strdup_printf(
                LENS
                "'scale': 20, 'moments': {'x_x': %g, 'y_y': 2e-8, 'x_y': %g, 'px_px': 3e-7, "
                "'py_py': 1e-7, 'x_px': %g, 'y_py': 1e-8, 'x_py': %g, 'px_y': 5e-9, 'px_py': "
                "4e-8}, 'bunch': {'dt': [-2e-10, 0, 3e-10], 'px': [1e-4, 0, -1e-4], 'y': 5e-5},"
                "'center_dt': 1e-10, 'half_crossing_angle': %g, 'crossing_plane': %g, 'orbit': "
                "{'px': 1e-4, 'dE': 1e6}}",
                2e-8 + 1e-8 * u[0], 5e-9 * u[1], 2e-8 * u[2], 1e-8 * u[3], 3e-3 * u[4], 3 * u[5]),
            g_strdup_printf(LENS "'sigma_x': 1e-4, 'sigma_y': 1e-4, 'beta_x': 0.2, 'beta_y': 0.2, "
                                 "'center_dt': 0, 'sigma_dt': 3e-10, 'slices': 2, "
                                 "'half_crossing_angle': %g, 'crab_angle': %g}",
                            2e-3 * u[0], 1e-3 * u[1]),
            g_strdup_printf("{'type': 'crab_cavity', 'voltage': 1e7, 'frequency': 8e8, 'phase': %g,"
                            "'normal': [1e-4, %g, 1e4], 'skew': [1e-4, 1, 0, 0, 0, %g], "
                            "'normal_phase': [%g, 1, 2], 'skew_phase': [2, %g], 'roll': %g}",
                            3 * u[0], 3 * u[1], 1e16 * u[2], 3 * u[3], 3 * u[4], u[5]),
            g_strdup_printf("{'type': 'exciter', 'samples': [%g, 1], 'sampling_frequency': 1, "
                            "'start_time': -0.5, 'normal': [1e-4, 2, 0, %g], 'skew': [0, 1, 1e4]}",
                            u[6], 1e8 * u[7])};
        for (size_t i = 0; i < G_N_ELEMENTS(elements); i++) {
            assert_symplectic(elements[i], random_point(random, 2), i == 4 ? 2 : 3);
            g_free(elements[i]);
        }
    }
}

/* A thin lens changes cos(2 pi Q) by -2 pi xi sin(2 pi Q), with the beam-beam parameter xi. */
static void tune_shift_at_the_centre(void)
{
    const char *const lenses[] = {"'sigma_x': 2e-4, 'sigma_y': 1e-4, 'speed': 1",
                                  WAIST "'sigma_dt': 0"};
    for (size_t i = 0; i < G_N_ELEMENTS(lenses); i++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE("'ring': {'particle': 'antiproton', 'momentum': 2e10, 'circumference': 1e3, "
                    "'gamma_transition': 9}",
                    "'beam': {}",
                    LENS "%s}, {'type': 'transverse_map', 'x': {'tune': 0.31, 'beta': 0.5}, 'y': "
                         "{'tune': 0.22, 'beta': 0.2}}," DRIFT),
            lenses[i]);
        g_autoptr(kd_lattice) lattice = parse(text);
        kd_optics *optics = NULL;
        OK(optics = kd_optics_new(lattice, registry(), 0, &last_error));
        const char *name = NULL;
        double tune = 0;
        int found = 0;
        for (size_t k = 0; (name = kd_optics_get_figure(optics, k, &tune)); k++) {
            if (!g_str_has_prefix(name, "tune_"))
                continue;
            const bool in_x = name[5] == 'x';
            const double phase = 2 * G_PI * (in_x ? 0.31 : 0.22),
                         xi = -far * (in_x ? 0.5 / 2e-4 : 0.2 / 1e-4) / (4 * G_PI * 3e-4);
            assert_close(cos(2 * G_PI * tune) - cos(phase), -2 * G_PI * xi * sin(phase), 1e-6);
            found++;
        }
        g_assert_cmpint(found, ==, 2);
        kd_optics_free(optics);
    }
}

/* A round beam kicks by (1 - exp(-r^2/(2 sigma^2)))/r, from the centre to far away. */
static void round_beams(const setting *where)
{
    enum { COUNT = 40 };
    const double flattenings[] = {0, 1e-15, -1e-9, 0.9e-7, 1.1e-7, -1e-6, 1e-4};
    const double beta = beta_of_beam(), magnetic = (1 + beta * 0.5) / (beta + 0.5);
    for (size_t k = 0; k < G_N_ELEMENTS(flattenings); k++) {
        point points[COUNT] = {0};
        for (int i = 0; i < COUNT; i++) {
            points[i].at[X] = 1e-6 * pow(1.3, i) * cos(i);
            points[i].at[Y] = 1e-6 * pow(1.3, i) * sin(i);
        }
        pass(where, points, COUNT, LENS "'sigma_x': 1e-4, 'sigma_y': %.17g, 'speed': 0.5}",
             1e-4 * (1 + flattenings[k]));
        for (const point *p = points; p < points + COUNT; p++) {
            const double r2 = p->at[X] * p->at[X] + p->at[Y] * p->at[Y],
                         slope = -far * magnetic * expm1(-r2 / 2e-8) / r2;
            g_assert_cmpfloat(hypot(p->at[PX] - slope * p->at[X], p->at[PY] - slope * p->at[Y]), <,
                              (1e-7 + 2 * fabs(flattenings[k])) * fabs(slope) * sqrt(r2));
        }
    }
}

/* Off the waist, a round slice gives d the extra K sigma' exp(-r^2/(2 sigma^2))/(2 sigma). */
static void energy_kick_of_a_round_slice(const setting *where)
{
    const double beta = beta_of_beam(), dt = -1e-9, s = -dt * beta * KD_SPEED_OF_LIGHT / 2;
    const double variance = 1e-8 * (1 + s * s / 0.04), growth = 1e-8 * s / 0.04 / variance;
    for (int i = 0; i < 5; i++) {
        point p = {{1e-4 * i, 0, 5e-5 * i, 0, dt, 0}};
        pass(where, &p, 1,
             LENS "'sigma_x': 1e-4, 'sigma_y': 1e-4, 'beta_x': 0.2, 'beta_y': 0.2, 'center_dt': 0, "
                  "'sigma_dt': 0}");
        const double work = (p.at[PX] * p.at[PX] + p.at[PY] * p.at[PY]) / 4;
        assert_close(p.at[DE] / (beta * MOMENTUM) - work,
                     far * growth * exp(-1.25e-8 * i * i / (2 * variance)) / 2, 1e-6);
    }
}

static void lenses_agree(const setting *where)
{
    /* One slice, met where it stands, is the 4D lens. */
    point thin = {{1e-4, 1e-4, -2e-4, 2e-4, 0, 1e7}}, thick = thin;
    pass(where, &thin, 1, LENS "'sigma_x': 2e-4, 'sigma_y': 1e-4, 'speed': 1}");
    pass(where, &thick, 1, LENS WAIST "'sigma_dt': 1e-9, 'slices': 1}");
    g_assert_cmpfloat(fabs(thin.at[PY] - 2e-4), >, 1e-5);
    thin.at[DE] = thick.at[DE];
    g_assert_cmpfloat(distance(thin, thick), <, 1e-12);
    /* The boost and its inverse cancel, even at a large angle. */
    g_assert_cmpfloat(disagreement(where,
                                   LENS WAIST "'sigma_dt': 0, 'scale': 0, 'half_crossing_angle': "
                                              "0.5, 'crossing_plane': 1, 'orbit': {'x': 1e-3}}",
                                   "{'type': 'marker'}", 30),
                      <, 1e-11);
    /* Coupled moments are those of a rolled beam. */
    g_assert_cmpfloat(
        disagreement(where,
                     LENS WAIST "'sigma_dt': 3e-10, 'slices': 4, 'half_crossing_angle': 1e-3, "
                                "'roll': 0.7853981633974483}",
                     LENS "'center_dt': 0, 'sigma_dt': 3e-10, 'slices': 4, 'half_crossing_angle': "
                          "1e-3, 'crossing_plane': 0.7853981633974483, 'moments': {'x_x': 2.5e-8, "
                          "'y_y': 2.5e-8, 'x_y': 1.5e-8, 'px_px': 2.05e-7, 'py_py': 2.05e-7, "
                          "'px_py': -4.5e-8}}",
                     4),
        <, 1e-11);
    /* The halves of a Gaussian have their centres at sqrt(2/pi) sigma. */
    g_assert_cmpfloat(disagreement(where, LENS WAIST "'sigma_dt': 1e-9, 'slices': 2}",
                                   LENS WAIST "'bunch': {'dt': [-7.978845608028654e-10, "
                                              "7.978845608028654e-10]}}",
                                   4),
                      <, 1e-12);
}

/* At the centre, a crossing angle widens the beam by sqrt(1 + Piwinski's angle squared), unless
 * crab cavities undo it. The default slices must show that. */
static void crossing_angle(void)
{
    const double length = 3e-10 * beta_of_beam() * KD_SPEED_OF_LIGHT;
    for (int i = 0; i < 8; i++) {
        const double angle = 1e-3 * (1 << i / 2), crab = i % 2 ? angle : 0;
        const double width = hypot(2e-4, length * tan(angle - crab));
        point p = {{2e-7, 0, 1e-7, 0, 0, 0}};
        pass(&on_cpu, &p, 1,
             LENS "'sigma_x': 2e-4, 'sigma_y': 1e-4, 'beta_x': 1e3, 'beta_y': 1e3, 'center_dt': 0, "
                  "'sigma_dt': 3e-10, 'half_crossing_angle': %g, 'crab_angle': %g, 'scale': 1e-3}",
             angle, crab);
        assert_close(p.at[PX], 1e-3 * far * 2e-7 / (width * (width + 1e-4)), 0.01);
        assert_close(p.at[PY], 1e-3 * far * 1e-7 / (1e-4 * (width + 1e-4)), 0.01);
    }
}

static void orbit_is_kept(const setting *where)
{
    const char *const kinds[] = {"'sigma_x': 2e-4, 'sigma_y': 1e-4",
                                 WAIST "'sigma_dt': 3e-10, 'half_crossing_angle': 1e-3"};
    const point orbit = {{1e-3, 1e-3, -2e-4, 0, 0, 1e6}};
    for (int i = 0; i < 4; i++) {
        point p = orbit;
        pass(where, &p, 1,
             LENS "%s, 'scale': 0.7, 'separation_y': 2e-4, 'keep_orbit': %s, 'orbit': {'x': 1e-3, "
                  "'px': 1e-3, 'y': -2e-4, 'dE': 1e6}}",
             kinds[i / 2], i % 2 ? "true" : "false");
        g_assert_true(i % 2 ? distance(p, orbit) < 1e-13 : p.at[PY] > 1e-5);
    }
    point backwards = {{0, 2}};
    g_assert_cmpint(pass(where, &backwards, 1, LENS WAIST "'sigma_dt': 0}"), ==, 1);
    g_assert_cmpfloat(backwards.at[PX], ==, 2);
}

/* The energy kick's slope in x is the transverse kick's slope in time. */
static void crab_kicks(const setting *where)
{
    const double omega = 2 * G_PI * 4e8, dt = 1e-10, phase = omega * dt + 0.3;
    point p = {{1e-3, 0, 2e-3, 0, dt, 0}}, q = p;
    pass(where, &p, 1, "{'type': 'crab_cavity', 'voltage': 3e6, 'frequency': 4e8, 'phase': 0.3}");
    assert_close(p.at[PX], 3e6 / MOMENTUM * sin(phase), 1e-14);
    assert_close(p.at[DE], -3e6 * omega / KD_SPEED_OF_LIGHT * 1e-3 * cos(phase), 1e-14);
    /* A skew octupole: px - i py loses i k w^3/6, with w^3 = -11 - 2i and w^4 = -7 - 24i in mm. */
    pass(
        where, &q, 1,
        "{'type': 'crab_cavity', 'frequency': 4e8, 'skew': [0, 0, 0, 6e3], 'skew_phase': [0, 0, 0, "
        "0.3]}");
    assert_close(q.at[PX], -2e-6 * cos(phase), 1e-13);
    assert_close(q.at[PY], -11e-6 * cos(phase), 1e-13);
    assert_close(q.at[DE], -MOMENTUM * omega / KD_SPEED_OF_LIGHT * 6e-9 * sin(phase), 1e-13);
    /* With no frequency, each order is that of a multipole. */
    for (int n = 0; n <= 20; n++) {
        g_autoptr(GString) zeros = g_string_new(NULL);
        for (int k = 0; k < n; k++)
            g_string_append(zeros, "0, ");
        const double size = 1e-4 * tgamma(n + 1) / pow(2e-4, n);
        g_autofree char *keys = g_strdup_printf("'normal': [%s%g], 'skew': [%s%g]}", zeros->str,
                                                size, zeros->str, size / 3);
        g_autofree char *rf = g_strconcat("{'type': 'crab_cavity', ", keys, NULL),
                        *still = g_strconcat("{'type': 'multipole', ", keys, NULL);
        g_assert_cmpfloat(disagreement(where, rf, still, 1), <, 1e-13);
    }
}

static void exciter_plays(const setting *where)
{
    enum { COUNT = 12 };
    const double expected[COUNT] = {0, 0, 1, -2, 3, 1, -2, 3, 1, 0, 0, 0};
    point points[COUNT] = {0};
    for (int i = 0; i < COUNT; i++)
        points[i] = (point){{1e-3, 0, 0, 0, (i - 0.5) * 1e-9, 0}};
    pass(
        where, points, COUNT,
        "{'type': 'exciter', 'samples': [1, -2, 3], 'sampling_frequency': 1e9, 'start_time': 1e-9, "
        "'duration': 7e-9, 'skew': 1e-6, 'normal': [0, 0, 2], 'factor': 2}");
    for (int i = 0; i < COUNT; i++) {
        g_assert_cmpfloat_with_epsilon(points[i].at[PX], -2e-6 * expected[i], 1e-20);
        g_assert_cmpfloat_with_epsilon(points[i].at[PY], 2e-6 * expected[i], 1e-20);
    }
}

/* On the tune, the amplitude grows by beta theta/2 a turn. */
static void exciter_on_the_tune(const setting *where)
{
    const double frequency = KD_SPEED_OF_LIGHT * 26e9 / hypot(26e9, PROTON_MASS) / 6911.56;
    for (int own_clock = 0; own_clock < 2; own_clock++) {
        g_autofree char *text = g_strdup_printf(
            LATTICE(SPS, "'beam': {}",
                    "{'type': 'exciter', 'samples': [1, 0, -1, 0], 'sampling_frequency': %.17g, "
                    "'duration': 1, 'normal': 1e-7, %s: %.17g}, {'type': 'transverse_map', 'x': "
                    "{'tune': 0.25, 'beta': 40}, 'y': {'tune': 0.1, 'beta': 40}}," DRIFT),
            frequency, own_clock ? "'start_turn': 100, 'revolution_frequency'" : "'start_time'",
            own_clock ? frequency : 100 / frequency);
        g_autoptr(kd_tracker) tracker = start_with(text, where, 1, (double[]){1e-9}, NULL);
        track(tracker, 500);
        g_autofree double *x = column(tracker, "x"), *px = column(tracker, "px");
        assert_close(hypot(x[0], 40 * px[0]), 400 * 40 * 1e-7 / 2, 1e-10);
    }
}

/* Whether each is lost shows in py, which a kicker behind the aperture changes. */
static void polygons(const setting *where)
{
    enum { COUNT = 500 };
    const char *const kicker = "{'type': 'multipole', 'skew': 0.5}";
    const char *const moved = "'shift_x': 1e-4, 'shift_y': -5e-5, 'roll': 0.4";
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    point four[COUNT], rectangle[COUNT], notched[COUNT];
    for (int i = 0; i < COUNT; i++)
        four[i] = rectangle[i] = notched[i] = random_point(random, 3);
    const int64_t lost = pass(
        where, four, COUNT,
        "{'type': 'polygon_aperture', 'x': [-3e-4, -3e-4, 4e-4, 4e-4], 'y': [-1e-4, 2e-4, 2e-4, "
        "-1e-4], %s}, %s",
        moved, kicker);
    pass(where, rectangle, COUNT,
         "{'type': 'aperture', 'min_x': -3e-4, 'max_x': 4e-4, 'min_y': -1e-4, 'max_y': 2e-4, %s}, "
         "%s",
         moved, kicker);
    g_assert_true(lost > COUNT / 4 && lost < 3 * COUNT / 4);
    g_assert_cmpmem(four, sizeof four, rectangle, sizeof rectangle);
    /* An arrowhead, with the axis in its notch. */
    pass(where, notched, COUNT,
         "{'type': 'polygon_aperture', 'x': [-4e-4, 1e-4, -4e-4, 5e-4], 'y': [2e-4, 0, -2e-4, 0]}, "
         "%s",
         kicker);
    for (const point *p = notched; p < notched + COUNT; p++)
        g_assert_cmpint(p->at[PY] > 0.25, ==,
                        p->at[X] > 1e-4 - 2.5 * fabs(p->at[Y]) &&
                            p->at[X] < 5e-4 - 4.5 * fabs(p->at[Y]));
}

static void refusals(void)
{
    const char *const cases[][2] = {
        {LENS "'sigma_x': 1}", "give either"},
        {LENS "'sigma_x': 1, 'moments': {'x_x': 1, 'y_y': 1}}", "give either"},
        {LENS "'moments': {'x_x': 1, 'y_y': 1, 'x_y': 1}}", "no beam has"},
        {LENS "'moments': {'x_x': [1, 2], 'y_y': 1}}", "one for each of the 1 slices"},
        {LENS "'sigma_x': 1, 'sigma_y': 1, 'half_crossing_angle': 1e-4}", "a bunch with a length"},
        {LENS "'sigma_x': 1, 'sigma_y': 1, 'subtract': {'x': 1}}", "only px and py"},
        {LENS "'sigma_x': 1, 'sigma_y': 1, 'sigma_dt': 1e-9, 'center_dt': 0}", "beta_x"},
        {LENS "'moments': {'x_x': 1, 'y_y': 1}, 'sigma_dt': 1e-9}", "center_dt"},
        {LENS WAIST "'sigma_dt': 1e-9, 'half_crossing_angle': 0.5}", "the limit is 1000"},
        {LENS WAIST "'sigma_dt': 1e-9, 'bunch': {'dt': 0}}", "one or the other"},
        {LENS WAIST "'bunch': {'dt': [0, 1e-9], 'share': [1, 1, 1]}}", "\"share\""},
        {"{'type': 'crab_cavity', 'frequency': 1e8}", "voltage"},
        {"{'type': 'exciter', 'samples': 1, 'sampling_frequency': 1}", "no field"},
        {"{'type': 'exciter', 'samples': 1, 'sampling_frequency': 1, 'skew': 1, 'start_turn': 2}",
         "start_time"},
        {"{'type': 'polygon_aperture', 'x': [0, 1, 1], 'y': [0, 1]}", "one of each"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf(RING, cases[i][0]);
        assert_refused(text, cases[i][1]);
    }
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/lenses/symplectic", maps_are_symplectic);
    g_test_add_func("/lenses/tune-shift", tune_shift_at_the_centre);
    add_device_test("/lenses/round", round_beams);
    add_device_test("/lenses/energy-kick", energy_kick_of_a_round_slice);
    add_device_test("/lenses/agree", lenses_agree);
    g_test_add_func("/lenses/crossing-angle", crossing_angle);
    add_device_test("/lenses/orbit", orbit_is_kept);
    add_device_test("/lenses/crab", crab_kicks);
    add_device_test("/lenses/exciter", exciter_plays);
    add_device_test("/lenses/exciter-on-the-tune", exciter_on_the_tune);
    add_device_test("/lenses/polygon", polygons);
    g_test_add_func("/lenses/refusals", refusals);
}
