/* The ABI and the dialect, through plugins that are not part of the product. */
#include "support.h"

#include <complex.h>
#include <float.h>
#include <kickdrift/kernel/random.h>

static void check_functions(const setting *where, double epsilon, double range)
{
    enum { COUNT = 40000 };
    const long double pi = 3.141592653589793238462643383279502884L;
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(SPS, "'beam': {}", "{'type': 'dialect'}," LINEAR_DRIFT), where, COUNT, NULL, NULL);
    g_autofree double *given = g_new(double, COUNT);
    for (int i = 0; i < COUNT; i++)
        given[i] = i % 2 ? range * sin(i) : exp(range * sin(i));
    const double special[] = {0, 1, 0.5, -1e4, 1e4, NAN, INFINITY, 5e-324};
    memcpy(given, special, sizeof special);
    OK(kd_tracker_write(tracker, "x", 0, COUNT, given, &last_error));
    track(tracker, 1);
    g_autofree double *x = column(tracker, "x"), *sine = column(tracker, "sine");
    g_autofree double *cosine = column(tracker, "cosine"), *power = column(tracker, "power");
    g_autofree double *logarithm = column(tracker, "logarithm");
    g_autofree double *over_root = column(tracker, "over_root");
    for (int i = G_N_ELEMENTS(special); i < COUNT; i++) {
        if (fabs(x[i]) < 1e6) {
            const long double angle = pi * fmodl(x[i], 2);
            g_assert_cmpfloat(fabsl(sine[i] - sinl(angle)), <=, 1.8 * epsilon);
            g_assert_cmpfloat(fabsl(cosine[i] - cosl(angle)), <=, 1.8 * epsilon);
        }
        if (fabs(x[i]) <= range)
            g_assert_cmpfloat(fabsl(power[i] / expl(x[i]) - 1), <=, epsilon);
        if (x[i] > 0)
            g_assert_cmpfloat(fabsl(logarithm[i] - logl(x[i])), <=, epsilon * fabsl(logl(x[i])));
        else
            g_assert_true(isnan(logarithm[i]));
        if (x[i] > 0)
            g_assert_cmpfloat(fabsl(over_root[i] * sqrtl(x[i]) - 1), <=, epsilon);
    }
    g_assert_cmpfloat(over_root[1], ==, 1);
    g_assert_true(sine[0] == 0 && sine[1] == 0 && cosine[2] == 0 && isnan(sine[5]));
    g_assert_true(power[0] == 1 && power[3] == 0 && power[4] == INFINITY && isnan(power[5]));
    g_assert_true(logarithm[0] == -INFINITY && logarithm[1] == 0 && isnan(logarithm[5]) &&
                  logarithm[6] == INFINITY);
    g_assert_cmpfloat(logarithm[7], ==, log(x[7]));
}

static void dialect_functions(const setting *where)
{
    setting single = *where;
    single.precision = KD_PRECISION_SINGLE;
    check_functions(where, DBL_EPSILON, 700);
    check_functions(&single, FLT_EPSILON, 80);
}

static kd_tracker *evaluate_pairs(const setting *where, int count, const double *x, const double *y)
{
    kd_tracker *tracker = start_with(
        LATTICE(SPS, "'beam': {}", "{'type': 'dialect'}," LINEAR_DRIFT), where, count, NULL, NULL);
    OK(kd_tracker_write(tracker, "x", 0, count, x, &last_error));
    OK(kd_tracker_write(tracker, "y", 0, count, y, &last_error));
    track(tracker, 1);
    return tracker;
}

static void angles_and_powers(const setting *where)
{
    const double special[] = {0,  -0.0, 1,      -1,    0.5,     -0.5,     2,         -2, 3,
                              -3, 1e17, 5e-324, 1e308, 1.7e308, INFINITY, -INFINITY, NAN};
    enum { KINDS = G_N_ELEMENTS(special), COUNT = 40000 };
    g_autofree double *x = g_new(double, COUNT), *y = g_new(double, COUNT);
    for (int i = 0; i < COUNT; i++) {
        const double logarithm = (i % 2 ? 700 : 1) * sin(i);
        x[i] = i % 4 ? exp(logarithm) : 7 * sin(i);
        y[i] = i % 4 ? (i % 3 ? 700 : 3) * cos(3.0 * i) / logarithm : 7 * cos(i);
        x[i] = i < KINDS * KINDS ? special[i / KINDS] : x[i];
        y[i] = i < KINDS * KINDS ? special[i % KINDS] : y[i];
    }
    g_autoptr(kd_tracker) tracker = evaluate_pairs(where, COUNT, x, y);
    g_autofree double *angle = column(tracker, "angle"), *raised = column(tracker, "raised");
    for (int i = 0; i < COUNT; i++) {
        const long double power = powl(x[i], y[i]);
        const long double turned = isinf(x[i]) && isinf(y[i]) ? NAN : atan2l(y[i] + 0, x[i] + 0);
        const double places = 3 + fabs(y[i] * log(fabs(x[i]))) / 32, rounded = (double)power;
        if (!(isnan(turned)
                  ? isnan(angle[i])
                  : fabsl(angle[i] - turned) <= 1.5 * DBL_EPSILON * fabsl(turned) + 5e-324))
            g_error("the angle of %.17g and %.17g is %.17g", x[i], y[i], angle[i]);
        if (!(isnan(power)
                  ? isnan(raised[i])
                  : !signbit(raised[i]) == !signbit(power) &&
                        (raised[i] == rounded ||
                         fabsl(raised[i] - power) <= places * DBL_EPSILON / 2 * fabsl(power))))
            g_error("%.17g to the power of %.17g is %.17g", x[i], y[i], raised[i]);
    }
}

/* w(z) = exp(-z^2) + the sum of (i z)^n/Gamma(n/2 + 1) over odd n near 0, and Laplace's continued
 * fraction far from it. */
static long double complex faddeeva(long double complex z)
{
    long double complex sum = 0, term = 2 * I * z / sqrtl(acosl(-1));
    if (cabsl(z) > 5) {
        for (int n = 100; n > 0; n--)
            sum = n / (2 * (z - sum));
        return I / (sqrtl(acosl(-1)) * (z - sum)) + (cimagl(z) < 0 ? 2 * cexpl(-z * z) : 0);
    }
    for (int n = 3; n < 200; n += 2) {
        sum += term;
        term *= -2 * z * z / n;
    }
    return cexpl(-z * z) + sum;
}

/* python/tests has SciPy's for the ring in between. */
static void faddeeva_function(const setting *where)
{
    enum { COUNT = 2000 };
    double x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const double size = i % 2 ? 3.0 * i / COUNT : 7 * pow(1.01, i);
        x[i] = size * cos(i);
        y[i] = size < 15 ? size * sin(i) : size * fabs(sin(i));
    }
    g_autoptr(kd_tracker) tracker = evaluate_pairs(where, COUNT, x, y);
    g_autofree double *re = column(tracker, "w_re"), *im = column(tracker, "w_im");
    for (int i = 0; i < COUNT; i++) {
        const long double complex w = faddeeva(x[i] + I * y[i]);
        g_assert_cmpfloat(cabsl(re[i] + I * im[i] - w), <,
                          4e-13 *
                              fmaxl(cabsl(w), y[i] < 0 ? cabsl(faddeeva(-x[i] - I * y[i])) : 0));
    }
}

/* The known answers published with the generator. */
static void philox(void)
{
    const kd_words zeros = kd_philox((kd_words){0, 0, 0, 0}, 0, 0);
    const kd_words digits = kd_philox((kd_words){0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
                                      0xa4093822, 0x299f31d0);
    g_assert_cmpmem(&zeros, 16, ((uint32_t[]){0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}), 16);
    g_assert_cmpmem(&digits, 16, ((uint32_t[]){0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}),
                    16);
}

/* Kicks that were the same in two turns or two elements would add up faster than a random walk. */
static void random_walk(const setting *where)
{
    enum { COUNT = 50000 };
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS, "'beam': {}",
                           "{'type': 'scatter', 'rms': 3}, {'type': 'scatter', 'rms': 4}," DRIFT),
                   where, COUNT, NULL, NULL);
    track(tracker, 16);
    g_autofree double *dE = column(tracker, "dE");
    assert_close(sqrtl(covariance_of(dE, dE, COUNT)), 5 * 4, 0.015);
    g_assert_cmpfloat(fabsl(covariance_of(dE, dE + 1, COUNT - 1)), <, 0.02 * 400);
}

static void lost_particles_freeze(const setting *where)
{
    enum { COUNT = 5000 };
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SPS, BUNCH(5000), KICK ", {'type': 'scatter', 'rms': 2e6, 'limit': 5e7}," DRIFT),
        where);
    track(tracker, 200);
    g_autofree double *dE = column(tracker, "dE"), *passages = column(tracker, "passages");
    g_autofree int64_t *turns = g_new(int64_t, COUNT), *elements = g_new(int64_t, COUNT);
    OK(kd_tracker_read_losses(tracker, 0, COUNT, turns, elements, &last_error));
    int lost = 0;
    for (int i = 0; i < COUNT; i++) {
        lost += turns[i] >= 0;
        g_assert_cmpfloat(passages[i], ==, turns[i] < 0 ? 200 : (double)turns[i]);
        g_assert_cmpint(elements[i], ==, turns[i] < 0 ? -1 : 1);
        g_assert_true(turns[i] < 0 || fabs(dE[i]) > 5e7);
    }
    g_assert_true(lost > COUNT / 10 && lost < COUNT * 9 / 10);
}

static void sums_by_cell(const setting *where)
{
    const double dt[] = {-1, 1, -1, 1, 1}, dE[] = {10, 100, 30, 2e10, 500};
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS, "'beam': {'intensity': 1}",
                           "{'type': 'damper', 'middle': 0, 'gain': 1}," LINEAR_DRIFT),
                   where, 5, dt, dE);
    track(tracker, 1);
    g_autofree double *after = column(tracker, "dE");
    for (int i = 0; i < 5; i++)
        assert_close(after[i], dE[i] - (dt[i] < 0 ? 20 : (2e10 + 600) / 3), 1e-15);
}

static void whole_beam_stage(const setting *where)
{
    const double dE[] = {8, 1, 2};
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(
            SPS, "'beam': {}",
            "{'type': 'recenter', 'share': {'turn': [1, 2], 'value': [0.5, -1]}}," LINEAR_DRIFT),
        where, 3, NULL, dE);
    track(tracker, 2);
    g_autofree double *after = column(tracker, "dE");
    g_assert_cmpmem(after, sizeof dE, ((double[]){8, -7, -6}), sizeof dE);
    g_autoptr(kd_error) error = NULL;
    g_assert_false(kd_tracker_track(tracker, 1, &error));
    assert_mentions(kd_error_get_message(error), "element \"recenter\" failed in turn 2");
}

static void same_names_and_macros(const setting *where)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SPS, BUNCH(10),
                "{'type': 'scatter', 'rms': 1}, {'type': 'source_only', 'rms': 1}," KICK "," DRIFT),
        where);
    track(tracker, 3);
    g_autofree double *passages = column(tracker, "passages");
    g_assert_cmpfloat(passages[9], ==, 3003);
}

static void plan_says_why(void)
{
    g_autoptr(kd_lattice) lattice = parse(LATTICE(SPS, BUNCH(10),
                                                  KICK ", {'type': 'scatter', 'rms': 1}," DRIFT
                                                       ", {'type': 'sealed', 'rms': 1}"));
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    g_autofree char *text = NULL;
    OK(text = kd_tracker_describe(tracker, &last_error));
    assert_mentions(text, "pass 1, fused          rf_kick (kick), scatter (kick), drift (exact)\n");
    assert_mentions(text, "pass 2, not fused      sealed (kick)\n");
    assert_mentions(text, "plugin \"sealed\" carries no source");
}

static void foreign_libraries(void)
{
    g_autofree char *junk = scratch_file("junk.so", "text");
    const struct {
        char *folder;
        const char *message;
    } cases[] = {
        {g_build_filename(test_plugins(), "other_abi", NULL),
         "foreign.so: built for plugin ABI 42, but"},
        {g_build_filename(test_plugins(), "no_plugin", NULL), "foreign.so: not a Kickdrift plugin"},
        {g_path_get_dirname(junk), "junk.so: cannot load it as a plugin"},
        {g_strdup("/no/such/folder"), "/no/such/folder: no such folder"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_error) error = NULL;
        g_assert_null(kd_registry_new(cases[i].folder, &error));
        assert_mentions(kd_error_get_message(error), cases[i].message);
        g_free(cases[i].folder);
    }
}

TESTS_OF_THIS_FILE
{
    add_device_test("/plugins/dialect", dialect_functions);
    add_device_test("/plugins/angles-and-powers", angles_and_powers);
    add_device_test("/plugins/faddeeva", faddeeva_function);
    g_test_add_func("/plugins/philox", philox);
    add_device_test("/plugins/random-walk", random_walk);
    add_device_test("/plugins/losses", lost_particles_freeze);
    add_device_test("/plugins/sums-by-cell", sums_by_cell);
    add_device_test("/plugins/whole-beam", whole_beam_stage);
    add_device_test("/plugins/same-names", same_names_and_macros);
    g_test_add_func("/plugins/plan", plan_says_why);
    g_test_add_func("/plugins/foreign", foreign_libraries);
}
