/* Each particle of a matched beam follows the settings smoothly, so that differences between
 * neighbouring runs are derivatives. */
#include "magnets.h"

enum { COUNT = 200 };
static const char *const axes[] = {"dt", "dE", "x", "px", "y", "py"};

static kd_tracker *start_at(const char *text, double value)
{
    g_autoptr(GString) filled = g_string_new(text);
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_assert_cmpuint(
        g_string_replace(filled, "VALUE", g_ascii_dtostr(number, sizeof number, value), 0), >, 0);
    return start(filled->str, &on_cpu);
}

/* No particle moves by a thousandth of the rms size as VALUE grows by a millionth. */
static void check_smooth(const char *text, double value, int axis_count)
{
    g_autoptr(kd_tracker) first = start_at(text, value);
    for (int step = 1; step <= 4; step++) {
        g_autoptr(kd_tracker) next = start_at(text, value * (1 + 0.25e-6 * step));
        for (int axis = 0; axis < axis_count; axis++) {
            g_autofree double *a = column(first, axes[axis]), *b = column(next, axes[axis]);
            const double size = (double)sqrtl(covariance_of(a, a, COUNT));
            for (int i = 0; i < COUNT; i++)
                g_assert_cmpfloat_with_epsilon(a[i], b[i], 1e-3 * size);
        }
    }
}

#define IN_MAGNETS(sizes, elements)                                                                \
    LATTICE(SYNCHROTRON "," MAGNETS,                                                               \
            "'beam': {'particles': 200, 'distribution': {'type': 'gaussian_6d', " sizes            \
            ", 'x': {'emittance': 2e-6}, 'y': {'emittance': 1e-6}}}",                              \
            "{'repeat': 12, 'elements': ['cell']}," elements)
#define LENS(kind) "{'type': 'multipole', '" kind "': [0, VALUE]}"

static void six_dimensions(void)
{
    check_smooth(IN_MAGNETS("'sigma_dt': 2e-9", LENS("normal") "," CAVITY), 1e-3, 6);
    check_smooth(IN_MAGNETS("'sigma_dt': 8e-9", LENS("skew") "," CAVITY), 2e-2, 6);
    check_smooth(IN_MAGNETS("'sigma_dt': 8e-9, 'sigma_dE': 1e5", LENS("skew")), 2e-2, 6);
    check_smooth(
        IN_MAGNETS("'sigma_dt': 2e-9", "{'type': 'cavity', 'harmonic': 4, 'voltage': VALUE}"), 4e4,
        6);
}

#define IN_SMOOTH_RING(x, y)                                                                       \
    LATTICE(SPS,                                                                                   \
            "'beam': {'particles': 200, 'distribution': {'type': 'gaussian_6d', 'sigma_dt': "      \
            "1e-10, 'sigma_dE': 1e6, 'x': {'emittance': 2e-6" x "}, 'y': {'emittance': 1e-6" y     \
            "}}}",                                                                                 \
            "{'type': 'transverse_map', 'x': {'tune': VALUE, 'beta': 40, 'alpha': 1.5}, 'y': "     \
            "{'tune': 20.31, 'beta': 20, 'alpha': -1}}," KICK "," DRIFT)

/* The lattice's optics give the very particles that its beta and alpha do, with equal tunes too. */
static void courant_snyder(void)
{
    const double tunes[] = {20.13, 20.31, 20.69, 20.87};
    for (size_t k = 0; k < G_N_ELEMENTS(tunes); k++) {
        g_autoptr(kd_tracker) found = start_at(IN_SMOOTH_RING("", ""), tunes[k]);
        g_autoptr(kd_tracker) given = start_at(
            IN_SMOOTH_RING(", 'beta': 40, 'alpha': 1.5", ", 'beta': 20, 'alpha': -1"), tunes[k]);
        for (int axis = 2; axis < 6; axis++) {
            g_autofree double *a = column(found, axes[axis]), *b = column(given, axes[axis]);
            const double size = (double)sqrtl(covariance_of(b, b, COUNT));
            for (int i = 0; i < COUNT; i++)
                g_assert_cmpfloat_with_epsilon(a[i], b[i], 1e-8 * size);
        }
    }
}

static void in_a_wake(void)
{
    const char *kinds[] = {"'gaussian'", "'thermal'", "'binomial', 'exponent': 1.5"};
    const char *settings[][3] = {
        {"VALUE", "4e-10", "2e6"}, {"1e11", "VALUE", "2e6"}, {"1e11", "4e-10", "VALUE"}};
    const double values[] = {1e11, 4e-10, 2e6};
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        for (size_t k = 0; k < G_N_ELEMENTS(values); k++) {
            g_autofree char *text = g_strdup_printf(
                LATTICE(SPS,
                        "'beam': {'particles': 200, 'intensity': %s, 'distribution': {'type': %s, "
                        "'sigma_dt': %s}}",
                        PROFILE(64) "," IMPEDANCE(RESONATOR) ", {'type': 'rf_kick', 'harmonic': "
                                                             "4620, 'voltage': %s}," DRIFT),
                settings[k][0], kinds[kind], settings[k][1], settings[k][2]);
            check_smooth(text, values[k], 2);
        }
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/smoothness/six-dimensions", six_dimensions);
    g_test_add_func("/smoothness/courant-snyder", courant_snyder);
    g_test_add_func("/smoothness/in-a-wake", in_a_wake);
}
