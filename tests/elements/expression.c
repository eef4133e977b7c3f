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
    ASSERT_FORMULA("where(dt > 2 or dt <= 1 and not(dt < -1), dt, -a) + (1 + dt == 2) - (dt != 0)",
                   (x > 2 || (x <= 1 && x >= -1) ? x : -a) + (x == 1) - (x != 0));
    ASSERT_FORMULA("p.dt * reference.turn + mod(dt, 0.7) + atan2(dt, -1) + tanh(dt) + pow(a, dt)",
                   4 * x + x - 0.7 * floor(x / 0.7) + atan2(x, -1) + tanh(x) + pow(a, x));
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

#define WITH_KEYS(keys)                                                                            \
    LATTICE(SPS, BUNCH(203), "{'type': 'expression', " keys "}," KICK "," LINEAR_DRIFT)

static void step_once(kd_tracker *tracker)
{
    OK(kd_tracker_track_range(tracker, (kd_position){0, 0}, (kd_position){0, 1}, &last_error));
}

/* Each statement sees those before it, in the run's precision, and the other keys follow. */
static void statements(const setting *device)
{
    for (kd_precision precision = KD_PRECISION_DOUBLE; precision <= KD_PRECISION_SINGLE;
         precision++) {
        setting where = *device;
        where.precision = precision;
        g_autoptr(kd_tracker) tracker =
            start(WITH_KEYS("'statements': 'x = dE; y = 2; old = x; x = y; y = old; py = 1 + 1e-9; "
                            "py -= 1; old *= 2; count += old; lose(y < 0); px = 3;', "
                            "'px': 'x', 'x': 'px', 'columns': 'count'"),
                  &where);
        g_autofree double *dE = column(tracker, "dE");
        step_once(tracker);
        g_autofree double *x = column(tracker, "x"), *px = column(tracker, "px"),
                          *y = column(tracker, "y"), *py = column(tracker, "py"),
                          *count = column(tracker, "count");
        int64_t turns[COUNT], elements[COUNT];
        OK(kd_tracker_read_losses(tracker, 0, COUNT, turns, elements, &last_error));
        for (int i = 0; i < COUNT; i++) {
            g_assert_true(x[i] == 7 && px[i] == 5 && y[i] == dE[i] && count[i] == 2 * dE[i]);
            g_assert_cmpfloat(py[i], ==, precision == KD_PRECISION_SINGLE ? 0 : 1 + 1e-9 - 1);
            g_assert_cmpint(elements[i], ==, dE[i] < 0 ? 0 : -1);
        }
    }
}

static void random_numbers_match_the_cpu(const setting *where)
{
    const char *text = WITH_KEYS("'dE': 'random_normal(0, 1e3) + random_normal(0, 1) + "
                                 "random_uniform(-1, 1) + random_uniform(0, 2)'");
    g_autoptr(kd_tracker) own = start(text, where);
    g_autoptr(kd_tracker) plain = start(text, &(setting){.device = "cpu", .threads = 3});
    track(own, 4);
    track(plain, 1);
    track(plain, 3);
    g_autofree double *a = column(own, "dE"), *b = column(plain, "dE");
    g_assert_cmpmem(a, COUNT * sizeof *a, b, COUNT * sizeof *b);
}

static void is_undone(const setting *where)
{
    g_autoptr(kd_tracker) tracker =
        start(WITH_KEYS("'statements': 'x += 1e6 * dt; r = x^2; px -= r + random_normal(0, 1e-3); "
                        "py += r * px; x += py; dE += 1e9 * x'"),
              where);
    g_autofree double *before = column(tracker, "dE");
    step_once(tracker);
    OK(kd_tracker_track_back(tracker, (kd_position){0, 1}, (kd_position){0, 0}, &last_error));
    g_autofree double *after = column(tracker, "dE"), *x = column(tracker, "x"),
                      *px = column(tracker, "px");
    for (int i = 0; i < COUNT; i++)
        g_assert_true(fabs(after[i] - before[i]) < 1e-7 && fabs(x[i]) + fabs(px[i]) < 1e-17);
    const char *const one_way[] = {WITH_KEYS("'statements': 'old = x; x += px; px += old'"),
                                   WITH_KEYS("'statements': 'old = x; x += 1; x += old'"),
                                   WITH_KEYS("'statements': 'x *= 2'")};
    for (size_t i = 0; i < G_N_ELEMENTS(one_way); i++) {
        g_autoptr(kd_tracker) other = start(one_way[i], where);
        kd_error *error = NULL;
        step_once(other);
        refused(kd_tracker_track_back(other, (kd_position){0, 1}, (kd_position){0, 0}, &error),
                &error, "expression");
    }
}

static void names_and_columns(void)
{
    g_autoptr(kd_lattice) lattice =
        parse(WITH_KEYS("'dE': 'x * where', 'parameters': {'x': 2, 'where': 3}"));
    g_autoptr(kd_tracker) flat = open_tracker(lattice, &on_cpu);
    g_autoptr(kd_tracker) wide = start(WITH_KEYS("'dE': 'y'"), &on_cpu);
    g_assert_null(kd_tracker_get_column(flat, 2));
    g_assert_cmpstr(kd_tracker_get_column(wide, 5), ==, "py");
    g_assert_false(kd_tracker_can_lose(flat));
    assert_refused(WITH_KEYS("'px': 'x', 'parameters': {'x': 2}"), "\"x\" is built in");
    assert_refused(WITH_KEYS("'statements': 'x += 1; Px = 1'"), "nothing uses \"Px\"");
    assert_refused(WITH_KEYS("'statements': 'pz += 1'"), "\"pz\" is no column");
    assert_refused(WITH_KEYS("'statements': 'energy = 1'"), "is built in");
    assert_refused(WITH_KEYS("'statements': 'k = 1', 'parameters': {'k': 2}"), "is a parameter");
    assert_refused(WITH_KEYS("'statements': 'x == 1'"), "write NAME = FORMULA");
    assert_refused(WITH_KEYS("'statements': 'x = 1; y = 2 z'"),
                   "statement 2, \"y = 2 z\": at character 7");
    assert_refused(WITH_KEYS("'statements': 'x = 1', 'columns': 'state'"), "\"state\" is taken");
    assert_refused(WITH_KEYS("'statements': 'x = 1', 'columns': 'a b c d e f g'"), "more than 6");
    assert_refused(LATTICE(SPS, "'variables': {'v': '1 < 2'}", DRIFT), "expected an operator");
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
    refuse("where(dt, 1)", "write it as where(a, b, c)");
    refuse("0 < dt < 1", "a < b and b < c");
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
                 {repeated("tanh(dt) + ", "dt", "", 1000), "over 4096 numbers and operations"},
                 {repeated("(dt + 1) * (", "dt", ")", 70), "over 64 partial results"}};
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
    add_device_test("/expression/statements", statements);
    add_device_test("/expression/random", random_numbers_match_the_cpu);
    add_device_test("/expression/inverse", is_undone);
    g_test_add_func("/expression/names", names_and_columns);
    g_test_add_func("/expression/mistakes", mistakes);
}
