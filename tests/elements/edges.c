/* Edges, solenoids, misalignments and field errors, against geometry and theory. */
#include "maps.h"

#include <string.h>

#define MOVED                                                                                      \
    "'shift_x': 0.01, 'shift_y': -0.02, 'shift_s': 0.03, 'yaw': 0.02, 'pitch': -0.01, "            \
    "'roll_error': 0.05, 'pivot': 0.7"
#define FULL(angle) "{'angle': " #angle ", 'model': 'full'}"

static void maps_are_symplectic(void)
{
    static const char *const models[] = {"dipole", "full", "madx", "xtrack"};
    g_autoptr(GRand) random = g_rand_new_with_seed(19);
    for (int trial = 0; trial < 60; trial++) {
        double u[12];
        for (size_t i = 0; i < G_N_ELEMENTS(u); i++)
            u[i] = g_rand_double_range(random, -1, 1);
        g_autofree char *face =
            g_strdup_printf("'model': '%s', 'angle': %g, 'half_gap': 0.1, 'fringe_integral': %g",
                            models[trial % 4], u[0] / 2, trial % 5 ? 1 + u[1] / 2 : 0);
        g_autofree char *elements = g_strdup_printf(
            "{'type': 'bend', 'length': 1, 'angle': %g, 'k1': %g, 'skew': [0, 0.3, 2], 'kicks': 7,"
            "'body': '%s', 'entry': {%s}, 'exit': {%s}, 'roll': %g, 'yaw': %g, 'shift_s': %g},"
            "{'type': 'magnet_edge', 'side': '%s', 'k0': %g, 'normal': [0, 1, 9, 200], %s},"
            "{'type': 'quadrupole', 'length': 0.5, 'k1': %g, 'fringes': 'both', 'pitch': %g},"
            "{'type': 'solenoid', 'length': 1, 'ks': %g, 'axis_x': 0.01, 'normal': [0, 0, 1]},"
            "{'type': 'frame', 'roll_error': 0.3, 'pitch': %g}",
            u[2] / 2, u[3], trial % 3 ? "curved" : "straight", face, face, u[4], u[5] / 20,
            u[6] / 20, trial % 2 ? "entry" : "exit", u[7] / 2, face, 2 * u[8], u[9] / 20, 3 * u[10],
            u[11] / 20);
        assert_symplectic(elements, random);
    }
}

static void geometry_holds(const setting *where)
{
    /* Where there is no field, it does not matter how an element stands, nor what its edges are. */
    assert_same_map(LINE("{'type': 'bend', 'length': 2, 'angle': 0.2, 'k0': 0, 'roll': 0.4}"),
                    LINE("{'type': 'bend', 'length': 2, 'angle': 0.2, 'k0': 0, 'roll': 0.4, " MOVED
                         ", 'entry': " FULL(0.3) ", 'body': 'straight', 'body_yaw': 0.05}"),
                    where, 1e-12);
    assert_same_map(LINE("{'type': 'straight', 'length': 2, 'model': 'exact'}"),
                    LINE("{'type': 'solenoid', 'length': 2, 'ks': 0, " MOVED "}"), where, 1e-12);
    /* A uniform field between parallel faces is the same in either frame. */
    assert_same_map(LINE("{'type': 'bend', 'length': 2, 'angle': 0.3, 'entry': " FULL(
                        0.15) ", 'exit': " FULL(0.15) "}"),
                    LINE("{'type': 'bend', 'length': 2, 'angle': 0.3, 'entry': " FULL(
                        0) ", 'exit': " FULL(0) ", 'body': 'straight', 'body_shift': 0.02}"),
                    where, 1e-12);
    /* Two halves that are moved as one are the whole, and so is a magnet between its thin edges. */
    assert_same_map(
        LINE("{'type': 'bend', 'length': 2, 'angle': 0.3, " MOVED "}"),
        LINE("{'type': 'bend', 'name': 'half', 'length': 1, 'angle': 0.15, " MOVED "},"
             "{'type': 'bend', 'length': 1, 'angle': 0.15, 'shift_x': 0.01, 'shift_y': -0.02,"
             "'shift_s': 0.03, 'yaw': 0.02, 'pitch': -0.01, 'roll_error': 0.05, 'pivot': -0.3}"),
        where, 1e-12);
    assert_same_map(LINE("{'type': 'quadrupole', 'length': 1, 'k1': 1, 'fringes': 'exit'}"),
                    LINE("{'type': 'quadrupole', 'length': 1, 'k1': 1},"
                         "{'type': 'magnet_edge', 'side': 'exit', 'k1': 1}"),
                    where, 1e-13);
}

static void errors_are_relative(const setting *where)
{
    assert_same_map(
        LINE("{'type': 'quadrupole', 'length': 2, 'k1': 0.25, 'k1s': 0.5, 'kicks': 3,"
             "'main_is_skew': true, 'relative_normal': [0, 0, 4], 'relative_skew': 1e-3}"),
        LINE("{'type': 'quadrupole', 'length': 2, 'k1': 0.25, 'k1s': 0.5, 'kicks': 3,"
             "'normal': [0, 0, 4], 'skew': 1e-3}"),
        where, 1e-14);
    assert_same_map(LINE("{'type': 'bend', 'length': 2, 'angle': 0.25, 'relative_normal': 0.01}"),
                    LINE("{'type': 'bend', 'length': 2, 'angle': 0.25, 'k0': 0.12625}"), where,
                    1e-11);
}

/* On the axis, a roll error r gives py = -r sin(angle), and a shift px = dx h sin(angle). */
static void a_moved_bend_kicks(const setting *where)
{
    const char *const lines[] = {
        LINE("{'type': 'bend', 'length': 2, 'angle': 0.3, 'roll': 0.5}"),
        LINE("{'type': 'bend', 'length': 2, 'angle': 0.3, 'roll_error': 1e-6, 'shift_x': 1e-6}"),
        LINE("{'type': 'multipole', 'angle': 0.003, 'normal': 0.003, 'roll_error': 1e-6},"
             "{'type': 'straight', 'length': 1}")};
    double tilted[AXES] = {0}, moved[AXES] = {0}, thin[AXES] = {0};
    map_points(lines[0], where, 1, tilted);
    map_points(lines[1], where, 1, moved);
    map_points(lines[2], where, 1, thin);
    g_assert_cmpfloat(fabs(tilted[1]) + fabs(tilted[3]), <, 1e-15);
    assert_close(moved[3], -1e-6 * sin(0.3), 1e-5);
    assert_close(moved[1], 1e-6 * 0.15 * sin(0.3), 1e-4);
    assert_close(thin[3], -1e-6 * 0.003, 1e-5);
}

static void a_solenoid_turns_the_slopes(const setting *where)
{
    const double start[AXES] = {0.01, 0.02, -0.02, 0.01, 0, 0}, k = 1.5, length = 3;
    double end[AXES];
    map_points(LINE("{'type': 'solenoid', 'length': 3, 'ks': 3}"), where, 1,
               memcpy(end, start, sizeof end));
    assert_close(end[0] * end[3] - end[2] * end[1], start[0] * start[3] - start[2] * start[1],
                 1e-13);
    const double a = start[1] + k * start[2], b = start[3] - k * start[0],
                 pz = sqrt(1 - a * a - b * b), angle = 2 * k * length / pz;
    assert_close(end[1] + k * end[2], a * cos(angle) + b * sin(angle), 1e-12);
    assert_close(end[4], length * (1 / pz - 1) * hypot(2e9, PROTON_MASS) / 2e9 / KD_SPEED_OF_LIGHT,
                 1e-12);
}

#define EDGED(model, more)                                                                         \
    "{'type': 'bend', 'length': 1.5, 'angle': 0.3926990816987241, " more                           \
    ", 'kicks': 28, 'entry': "                                                                     \
    "{'angle': 0.25, 'model': '" model "', 'half_gap': 0.05, 'fringe_integral': 0.5}, 'exit': "    \
    "{'angle': 0.1, 'model': '" model "'}}"
#define SMALL_RING(bend)                                                                           \
    LINE("{'repeat': 16, 'elements': [{'type': 'quadrupole', 'length': 0.4, 'k1': 1.3},"           \
         "{'type': 'straight', 'length': 1}," bend ", {'type': 'straight', 'length': 0.6}]}")

static void full_edges_keep_the_tunes(void)
{
    g_autoptr(kd_optics) linear = optics_of(SMALL_RING(EDGED("linear", "'k1': -0.35"))),
                         full = optics_of(SMALL_RING(EDGED("full", "'k1': -0.35")));
    assert_close(value_of(full, "tune_x"), value_of(linear, "tune_x"), 1e-9);
    assert_close(value_of(full, "tune_y"), value_of(linear, "tune_y"), 1e-9);
    g_assert_cmpfloat(fabs(value_of(full, "chromaticity_x") - value_of(linear, "chromaticity_x")),
                      >, 0.1);
}

/* A slanted face takes x tan(e) off the length of the gradient, so px gains k1 tan(e) (x^2 - y^2).
 */
static void a_slanted_gradient_is_a_sextupole(void)
{
    const double size = 1e-4;
    double points[AXES][2] = {{size, 0}, {0}, {0, size}};
    map_points(LINE("{'type': 'magnet_edge', 'side': 'entry', 'k1': 2, 'angle': 0.4},"
                    "{'type': 'straight', 'length': 1}"),
               &on_cpu, 2, points[0]);
    assert_close(points[1][0], 2 * tan(0.4) * size * size, 1e-3);
    assert_close(points[1][1], -2 * tan(0.4) * size * size, 1e-3);
}

static void wrong_keys_are_refused(void)
{
    assert_refused(LINE("{'type': 'bend', 'length': 1, 'angle': 0.1, 'body_shift': 0.1}"),
                   "\"straight\" one");
    assert_refused(LINE("{'type': 'bend', 'length': 1, 'angle': 3.1, 'body': 'straight'}"),
                   "cut it into parts");
    assert_refused(LINE("{'type': 'multipole', 'normal': [0, 1], 'fringes': 'both'},"
                        "{'type': 'straight', 'length': 1}"),
                   "a thin magnet has none");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/edges/symplectic", maps_are_symplectic);
    add_device_test("/edges/geometry", geometry_holds);
    add_device_test("/edges/relative-errors", errors_are_relative);
    add_device_test("/edges/moved-bend", a_moved_bend_kicks);
    add_device_test("/edges/solenoid", a_solenoid_turns_the_slopes);
    g_test_add_func("/edges/tunes", full_edges_keep_the_tunes);
    g_test_add_func("/edges/slanted-gradient", a_slanted_gradient_is_a_sextupole);
    g_test_add_func("/edges/refusals", wrong_keys_are_refused);
}
