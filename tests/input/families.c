/* Setting single copies and families, and their random errors. */
#include "shell.h"

#include <string.h>

#define KICKS(elements)                                                                            \
    "{'format': 1, 'ring': {'particle': 'proton', 'momentum': 26e9, 'simplify': false},"           \
    "'variables': {'knob': 2e-6}, 'definitions': {'m': {'type': 'multipole'},"                     \
    "'m.a': {'type': 'multipole', 'normal': [1e-6]}, 'n': {'use': 'm.a'},"                         \
    "'m.b': {'type': 'multipole', 'normal': ['knob']}, 'm.gap': {'type': 'straight', 'length': "   \
    "1}}, 'elements': [" elements ", 'm.gap']}"
#define FIVE KICKS("'m.a', 'm.a', 'n', 'm.b', 'm.a'")
#define MANY(before) KICKS(before "{'repeat': 2000, 'elements': ['m']}")
#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The settings are made in the lattice, or else under the beam. */
static kd_tracker *start_set(const char *text, const char *const *settings, bool under_beam)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    kd_tracker *tracker = under_beam ? start_with(text, &on_cpu, 1, NULL, NULL) : NULL;
    for (; *settings; settings++) {
        g_auto(GStrv) halves = g_strsplit(*settings, "=", 2);
        OK(tracker ? kd_tracker_set(tracker, halves[0], halves[1], &last_error)
                   : kd_lattice_set(lattice, halves[0], halves[1], &last_error));
    }
    if (!tracker)
        OK(kd_tracker_new_beam(tracker = open_tracker(lattice, &on_cpu), 1, &last_error));
    return tracker;
}

/* The strength of each of the first elements, in microradians, from its kick in px or py. */
static double *kicks_of(kd_tracker *tracker, int count, const char *momentum)
{
    double *kicks = g_new(double, count);
    for (int i = 0; i < count; i++) {
        OK(kd_tracker_write(tracker, momentum, 0, 1, &(double){0}, &last_error));
        OK(kd_tracker_track_range(tracker, (kd_position){0, i}, (kd_position){0, i + 1},
                                  &last_error));
        g_autofree double *after = column(tracker, momentum);
        kicks[i] = *after * (strcmp(momentum, "px") == 0 ? -1e6 : 1e6);
    }
    return kicks;
}

static void settings(void)
{
    const struct {
        const char *const *settings;
        double kicks[5];
    } cases[] = {
        {SETTINGS("m.a_2.normal[0]=5e-6"), {1, 5, 1, 2, 1}},
        {SETTINGS("m.a_1.factor=5"), {5, 1, 1, 2, 1}},
        {SETTINGS("m.?.factor=3"), {3, 3, 1, 6, 3}},
        {SETTINGS("m.a_?.normal=null"), {1, 0, 1, 2, 0}},
        {SETTINGS("multipole:*.normal[0]*=2", "variables.knob=4e-6"), {2, 2, 2, 8, 2}},
        {SETTINGS("multipole:m*.factor+=0.5", "m.b.factor*=2"), {1.5, 1.5, 1, 6, 1.5}},
        {SETTINGS("m.a_2.normal[0]=5e-6", "m.a.normal[0]=3e-6"), {3, 3, 3, 2, 3}},
        {SETTINGS("m.a_2.factor=5", "definitions.m.factor=9", "m.a.factor*=2"), {2, 10, 2, 2, 2}},
        {SETTINGS("m.a_2.factor=5", "m.a.factor=2", "m.a_3.normal[2]=1"), {2, 2, 2, 2, 2}},
        {SETTINGS("n.normal[0]+=knob", "variables.knob*=2"), {1, 1, 5, 4, 1}},
        {SETTINGS("variables.new:=7e-6", "m.a_3.normal[0]=new"), {1, 1, 1, 2, 7}}};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_tracker) tracker = start_set(FIVE, cases[i / 2].settings, i % 2);
        g_autofree double *kicks = kicks_of(tracker, 5, "px");
        for (int k = 0; k < 5; k++)
            g_assert_cmpfloat_with_epsilon(kicks[k], cases[i / 2].kicks[k], 1e-12);
        g_assert_cmpstr(kd_tracker_get_element(tracker, 4), ==, "m.a_3");
    }
}

static void refusals(void)
{
    const char *const cases[][3] = {{"m.x*.factor", "2", "no element's name matches"},
                                    {"bend:*.k1", "2", "no element's name matches"},
                                    {"m.*.factor", "2", "m.gap.factor: unknown key"},
                                    {"m.?.name", "same", "no such place"},
                                    {"m.?.factr", "null", "not given"},
                                    {"m.?.normal*", "2", "no numbers or formulas"},
                                    {"m.b.curvature+", "2", "no default"},
                                    {"m.b.factor", "gauss(1, 0)", "not finite"},
                                    {"variables.seed", "1", "no variable has that name"},
                                    {"changes", "{\"m.a_4\": {}}", "no element has that name"}};
    g_autoptr(kd_tracker) tracker = start_with(FIVE, &on_cpu, 1, NULL, NULL);
    g_autoptr(kd_error) error = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        refused(kd_tracker_set(tracker, cases[i][0], cases[i][1], &error), &error, cases[i][2]);
}

enum { COUNT = 2000 };

static double *errors_of(const char *text, const char *formula, const char *seed,
                         const char *momentum)
{
    g_autofree char *normal = g_strdup_printf("m.normal[0]=1e-6 * (%s)", formula),
                    *skew = g_strdup_printf("m.skew[0]=1e-6 * (%s)", formula);
    g_autoptr(kd_tracker) tracker =
        start_set(text, SETTINGS(normal, skew, "variables.seed=9"), false);
    OK(kd_tracker_set(tracker, "variables.seed", seed, &last_error));
    return kicks_of(tracker, COUNT, momentum);
}

/* A Gaussian cut at c has the variance 1 - 2 c g(c)/erf(c/sqrt 2), where g is its density. */
static void errors_have_their_distributions(void)
{
    const struct {
        const char *formula;
        double mean, variance, reach;
    } cases[] = {{"gauss(seed)", 0, 1, 6},
                 {"gauss(seed) - gauss(seed)", 0, 2, 9},
                 {"gauss(seed, 1.5)", 0, 0.5515, 1.5},
                 {"gauss(seed, 0.9)", 0, 0.2420, 0.9},
                 {"uniform(seed)", 0.5, 1.0 / 12, 0.5}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree double *x = errors_of(MANY(""), cases[i].formula, "1", "px");
        g_assert_cmpfloat_with_epsilon((double)mean_of(x, COUNT), cases[i].mean,
                                       4 * sqrt(cases[i].variance / COUNT));
        assert_close(covariance_of(x, x, COUNT), cases[i].variance, 4 * sqrt(2.0 / COUNT));
        for (int k = 0; k < COUNT; k++)
            g_assert_cmpfloat(fabs(x[k] - cases[i].mean), <=, cases[i].reach);
    }
}

static void errors_follow_seed_name_and_key(void)
{
    g_autofree double *x = errors_of(MANY(""), "gauss(seed)", "1", "px"),
                      *y = errors_of(MANY(""), "gauss(seed)", "1", "py"),
                      *other = errors_of(MANY(""), "gauss(seed)", "2", "px"),
                      *behind = errors_of(MANY("'m.a', "), "gauss(seed)", "1", "px");
    g_assert_cmpfloat(fabsl(covariance_of(x, y, COUNT)), <, 4 / sqrt(COUNT));
    g_assert_cmpfloat(fabsl(covariance_of(x, other, COUNT)), <, 4 / sqrt(COUNT));
    g_assert_cmpfloat(fabsl(covariance_of(x, x + 1, COUNT - 1)), <, 4 / sqrt(COUNT));
    g_assert_cmpmem(x, (COUNT - 1) * sizeof *x, behind + 1, (COUNT - 1) * sizeof *x);
    /* A study must give the same machines in every version. */
    assert_close(x[0], -0.953616454, 1e-9);
}

static void scan_over_the_seed(void)
{
    g_autofree char *text = with_quotes(KICKS("{'use': 'm', 'normal': [0, 1]}"));
    g_free(scratch_file("lens.json", text));
    expect(
        "printf 'x,px,y,py,dt,dE\\n0,0,0,0,0,0\\n' >one.csv; $K scan lens.json --beam one.csv "
        "--turns 1 --set 'multipole:*.shift_x=1e-3 * gauss(seed)' --vary variables.seed=1:3:3 "
        "--save-beam out.csv >/dev/null && grep '^[0-9]' out.csv | cut -d, -f2- | sort -u | wc -l",
        0, "3", "");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/families/settings", settings);
    g_test_add_func("/families/refusals", refusals);
    g_test_add_func("/families/distributions", errors_have_their_distributions);
    g_test_add_func("/families/streams", errors_follow_seed_name_and_key);
    g_test_add_func("/families/scan", scan_over_the_seed);
}
