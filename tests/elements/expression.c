/* The expression element, against the C compiler's reading of the same formulas. */
#include "support.h"

enum { COUNT = 203 };

static kd_lattice *with_formula(const char *formula)
{
    kd_lattice *lattice = parse(LATTICE(SPS_RAMP, "'beam': {}",
                                        "{'type': 'expression', 'parameters': {'a': {'turn': [0, "
                                        "10], 'value': [1, 6]}}}," LINEAR_DRIFT));
    g_autofree char *quoted = g_strdup_printf("\"%s\"", formula);
    OK(kd_lattice_set(lattice, "expression.dE", quoted, &last_error));
    return lattice;
}

/* In turn 4, where a is 3. dt serves as x, and dE starts at 0. */
static double *evaluate(const char *formula, const double *x, const setting *where)
{
    g_autoptr(kd_lattice) lattice = with_formula(formula);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, where);
    OK(kd_tracker_new_beam(tracker, COUNT, &last_error));
    OK(kd_tracker_write(tracker, "dt", 0, COUNT, x, &last_error));
    OK(kd_tracker_track_range(tracker, (kd_position){4, 0}, (kd_position){4, 1}, &last_error));
    g_assert_true(where != &on_gpu ||
                  strstr(kd_tracker_get_device_description(tracker), ", fused"));
    return column(tracker, "dE");
}

#define ASSERT_FORMULA(formula, expected)                                                          \
    do {                                                                                           \
        g_autofree double *values = evaluate(formula, xs, where);                                  \
        for (int i = 0; i < COUNT; i++) {                                                          \
            const double x = xs[i], truth = (expected);                                            \
            if (!(fabs(values[i] - truth) <= 2e-14 * fmax(1, fabs(truth))) &&                      \
                !(isnan(truth) && isnan(values[i])))                                               \
                g_error("%s at %g is %.17g, not %.17g", formula, x, values[i], truth);             \
        }                                                                                          \
    } while (0)

static void formulas(const setting *where)
{
    const double a = 3, momentum = 26.0004e9, energy = hypot(momentum, PROTON_MASS);
    double xs[COUNT];
    for (int i = 0; i < COUNT; i++)
        xs[i] = (i - 101) / 40.0;
    ASSERT_FORMULA("1 - dt - 2 * dt / 4 / a + +.5e1 - -dE", 1 - x - 2 * x / 4 / a + 5);
    ASSERT_FORMULA("-dt^2 + 2^3^2 * dt ** 7 + (dt + 9)^-3",
                   -x * x + 512 * pow(x, 7) + pow(x + 9, -3));
    ASSERT_FORMULA("dt^a + dt^(a + 1) + a^dt + dt^0", pow(x, a) + pow(x, a + 1) + pow(a, x) + 1);
    ASSERT_FORMULA("dt^1.5", pow(x, 1.5));
    ASSERT_FORMULA("sin(a * dt)^3 + cos(pi * dt) + tan(dt / 2)",
                   pow(sin(a * x), 3) + cos(G_PI * x) + tan(x / 2));
    ASSERT_FORMULA("sin(1e30 * dt)", x == 0 ? 0 : NAN);
    ASSERT_FORMULA("cos(8e15 * sign(dt))", x == 0 ? 1 : NAN);
    ASSERT_FORMULA("exp(-dt) + log(abs(dt) + 1) + floor(dt) * sign(dt)",
                   exp(-x) + log(fabs(x) + 1) + floor(x) * ((x > 0) - (x < 0)));
    ASSERT_FORMULA("min(1, max(sqrt(dt), 0.5))", x < 0 ? NAN : fmin(1, fmax(sqrt(x), 0.5)));
    ASSERT_FORMULA("turn + charge * dt * gamma * mass / energy + beta * period / circumference * "
                   "299792458 + momentum / energy",
                   4 + x + 1 + momentum / energy);
}

/* A kick and then a drift with the new dE. */
static void stands_for_a_ring(const setting *where)
{
    g_autoptr(kd_tracker) plain = start(LATTICE(SPS, BUNCH(1000), KICK "," LINEAR_DRIFT), where);
    g_autofree double *dt = column(plain, "dt"), *dE = column(plain, "dE");
    g_autoptr(kd_tracker) written =
        start_with(LATTICE(SPS, "'beam': {}",
                           "{'type': 'expression', 'dE': 'v * sin(2 * pi * 4620 / period * dt)', "
                           "'dt': 'period * slip_factor / (beta^2 * energy) * dE', 'parameters': "
                           "{'v': 1}}," LINEAR_DRIFT),
                   where, 1000, dt, dE);
    OK(kd_tracker_set(written, "expression.parameters.v", "2e6", &last_error));
    track(plain, 50);
    for (int64_t turn = 0; turn < 50; turn++)
        OK(kd_tracker_track_range(written, (kd_position){turn, 0}, (kd_position){turn, 1},
                                  &last_error));
    g_autofree double *a = column(plain, "dE"), *b = column(written, "dE");
    for (int i = 0; i < 1000; i++)
        g_assert_cmpfloat_with_epsilon(a[i], b[i], 1e-4);
}

static void refuse(const char *formula, const char *message)
{
    g_autoptr(kd_lattice) lattice = with_formula(formula);
    kd_error *error = NULL;
    refused(kd_tracker_new(lattice, registry(), KD_PRECISION_DOUBLE, &error), &error, message);
}

static char *repeated(const char *before, const char *middle, const char *after, int times)
{
    GString *text = g_string_new(NULL);
    for (int i = -times; i <= times; i++)
        g_string_append(text, i < 0 ? before : i == 0 ? middle : after);
    return g_string_free(text, FALSE);
}

static void mistakes(void)
{
    refuse("", "elements[0].dE: at character 1: expected a number");
    refuse("2 dt", "at character 3: expected an operator");
    refuse("a * (dt", "expected an operator or \")\"");
    refuse("a * de",
           "at character 5: unknown name \"de\"; add it to \"parameters\", or use one of dt dE");
    refuse("sin dt", "write it as sin(x)");
    refuse("min(dt)", "write it as min(a, b)");
    refuse("dt^", "expected a number");
    refuse("0x10 * dt", "no finite decimal number");
    refuse("1e999", "no finite decimal number");
    refuse("dt; system(1)", "at character 3: expected an operator");
    refuse("dt / (a - 1) + 1 / (a - 1)", "not finite in turn 0");
    const struct {
        char *formula;
        const char *message;
    } large[] = {{repeated("(", "dt", ")", 100000), "nested too deeply"},
                 {repeated("-", "dt", "", 100000), "nested too deeply"},
                 {repeated("dt + ", "dt", "", 100000), "too long"},
                 {repeated("dt * (", "dt", ")", 20), "16 levels"},
                 {repeated("2 * dt + ", "dt", "", 40), "32 constants"}};
    for (size_t i = 0; i < G_N_ELEMENTS(large); i++) {
        refuse(large[i].formula, large[i].message);
        g_free(large[i].formula);
    }
    g_autoptr(kd_lattice) lattice = with_formula("dt");
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    g_autofree char *warnings = all_warnings(tracker);
    kd_error *error = NULL;
    assert_mentions(warnings, "no formula uses \"a\"");
    refused(kd_tracker_set(tracker, "expression.parameters.gamma", "1", &error), &error,
            "\"gamma\" is built in");
    refused(kd_tracker_set(tracker, "expression.dE", "null", &error), &error, "give a formula");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/expression/formulas", formulas);
    add_device_test("/expression/ring", stands_for_a_ring);
    g_test_add_func("/expression/mistakes", mistakes);
}
