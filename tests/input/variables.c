/* Variables, and formulas that are the same in all turns. */
#include "magnets.h"

#include <glib/gstdio.h>

#define WITH(variables, elements)                                                                  \
    LATTICE("'variables': {" variables "}, " SPS, "'beam': {'intensity': 1e11}", elements "," DRIFT)
#define VOLTAGE(formula) "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': '" formula "'}"
#define BUMP "'bump': {'turn': [0, 10], 'value': [1, 0]}"

/* Adds its parameter to dE, so that one turn shows the number. */
static double value_in(const char *variables, const char *formula)
{
    g_autofree char *text = g_strdup_printf(
        WITH("%s", "{'type': 'expression', 'dE': 'shown', 'parameters': {'shown': '%s'}}"),
        variables, formula);
    g_autoptr(kd_tracker) tracker = start_with(text, &on_cpu, 1, NULL, NULL);
    track(tracker, 1);
    g_autofree double *dE = column(tracker, "dE");
    return dE[0];
}

static void arithmetic(void)
{
    const struct {
        const char *formula;
        double value;
    } cases[] = {
        {"a - b.1 - 1", -2},
        {"a / b.1 / 2", 2.0 / 3 / 2},
        {"-a^2", -4},
        {"a**-1", 0.5},
        {"a^b.1^2", 512},
        {"1 + a * (b.1 - .5e1)", -3},
        {"pow(-a, b.1)", -8},
        {"late", 5},
        {"sqrt(a) * pi", sqrt(2) * G_PI},
        {"sin(a) + 2 * cos(a) + 4 * tan(a)", sin(2) + 2 * cos(2) + 4 * tan(2)},
        {"asin(1 / a) + 2 * acos(.1) + 4 * atan(a)", asin(0.5) + 2 * acos(0.1) + 4 * atan(2)},
        {"sinh(a) + 2 * cosh(a) + 4 * tanh(a)", sinh(2) + 2 * cosh(2) + 4 * tanh(2)},
        {"atan2(a, -b.1)", atan2(2, -3)},
        {"exp(a) + 2 * log(a) + 4 * log10(a)", exp(2) + 2 * log(2) + 4 * log10(2)},
        {"erf(a) + 2 * erfc(a) + sinc(0) + sinc(a)", erf(2) + 2 * erfc(2) + 1 + sin(2) / 2},
        {"min(a, b.1) + 10 * max(a, b.1) + 100 * abs(-a) * sign(-a)", -168},
        {"floor(2.7) + 10 * ceil(2.2) + 100 * round(2.6)", 332}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_close(value_in("'late': 'a + b.1', 'a': 2, 'b.1': 3, 'comment': 'no formula'",
                              cases[i].formula),
                     cases[i].value, 1e-15);
}

/* Each is needed before it is read, and the last formula needs them all. */
static void long_chains(void)
{
    enum { COUNT = 20000 };
    g_autoptr(GString) variables = g_string_new(NULL), sum = g_string_new("0");
    for (int i = 0; i < COUNT; i++) {
        g_string_append_printf(variables, "'k.%d': 'k.%d + 1', ", i, i + 1);
        g_string_append_printf(sum, "+k.%d", i);
    }
    g_autofree char *chain = g_strdup_printf("'sum': '%s', %s'k.%d': 0", sum->str, variables->str,
                                             COUNT),
                    *circle = g_strdup_printf(WITH("%s'k.%d': 'k.1'", KICK), variables->str, COUNT);
    g_assert_cmpfloat(value_in(chain, "sum"), ==, COUNT * (COUNT + 1.0) / 2);
    assert_refused(circle, "variables.k.1: it depends on itself, in the circle k.1 -> k.2 -> ");
}

/* Replaces each <number> in the form. In `written` it gets one near that, or that itself if it ends
 * in !, and in `formulas` a random formula of new variables that comes to the same. */
static void fill_in(const char *form, GRand *random, GString *written, GString *formulas,
                    GString *variables)
{
    for (int n = 0; *form; form++) {
        if (*form != '<') {
            g_string_append_c(written, *form);
            g_string_append_c(formulas, *form);
            continue;
        }
        char *end = NULL;
        const double size = g_ascii_strtod(form + 1, &end),
                     a = g_rand_double_range(random, 0.99, 1.01),
                     b = g_rand_double_range(random, 0.99, 1.01);
        const struct {
            const char *formula;
            double value;
        } kinds[] = {{"s.%1$d", size},
                     {"s.%1$d * a.%1$d / b%1$d", size * a / b},
                     {"(1 + a.%1$d - b%1$d) * s.%1$d", (1 + a - b) * size},
                     {"s.%1$d * sqrt(max(a.%1$d, b%1$d))", size * sqrt(fmax(a, b))}};
        const int kind = *end == '!' ? 0 : g_rand_int_range(random, 0, G_N_ELEMENTS(kinds));
        g_autofree char *formula = g_strdup_printf(kinds[kind].formula, ++n);
        g_string_append_printf(
            variables, "'f%1$d': '%2$s', 's.%1$d': %3$.17g, 'a.%1$d': %4$.17g, 'b%1$d': %5$.17g, ",
            n, formula, size, a, b);
        g_string_append_printf(written, "%.17g", kinds[kind].value);
        if (g_rand_boolean(random))
            g_string_append_printf(formulas, "'%s'", formula);
        else
            g_string_append_printf(formulas, "'f%d'", n);
        form = strchr(end, '>');
    }
}

static const char *const forms[] = {
    "'ring': {'particle': {'mass': <938e6>, 'charge': <1!>}, 'circumference': <6911>, "
    "'start_time': <1e-3>,"
    "'momentum_compaction': [<1.9e-3>, <1e-4>], 'momentum': {'turn': [0, <100>], 'value': [26e9, "
    "<26.001e9!>]}},"
    "'beam': {'intensity': <1e11>, 'particles': <64!>, 'offset_dE': <1e6>, 'bunches': {'count': "
    "<1!>},"
    "'distribution': {'type': 'gaussian', 'sigma_dt': <4e-10>, 'seed': <3!>}}, 'turns': <5!>, "
    "'elements': ["
    "{'type': 'profile', 'name': 'wall', 'bins': <32!>, 'from': 0, 'to': <5e-9>},"
    "{'type': 'impedance', 'profile': 'wall', 'sources': [{'type': 'resonator', 'shunt_impedance': "
    "<1e5>,"
    "'frequency': <6e8>, 'quality_factor': <3>}, {'type': 'wake_table', 'time': [0, <1e-9>], "
    "'wake': [<1e12>, 0]}]},"
    "{'type': 'rf_kick', 'harmonic': <4620!>, 'voltage': <2e6>, 'phase': {'time': [0, <1>], "
    "'value': [0, <0.1>]}},"
    "{'type': 'expression', 'dE': 'v * dt', 'parameters': {'v': <1e12>}}," DRIFT "]",
    SYNCHROTRON ", 'definitions': {'q': {'type': 'quadrupole', 'length': <0.5>, 'k1': <0.3>, "
                "'shift_x': <1e-4>}},"
                "'beam': {'intensity': 1}, 'elements': [{'repeat': <2!>, 'elements': ['q',"
                "{'type': 'straight', 'length': <1>}, {'type': 'straight', 'length': <2>}, {'use': "
                "'q', 'k1': <-0.3>},"
                "{'type': 'bend', 'length': <3>, 'angle': <0.02>, 'k1': <0.01>, 'roll': <1e-3>, "
                "'entry': {'angle': <0.01>}},"
                "{'type': 'sextupole', 'length': <0.2>, 'k2': <0.4>, 'kicks': <2!>},"
                "{'type': 'multipole', 'normal': [<1e-4>, 0, <0.1>, 0, <100>], 'skew': <1e-5>},"
                "{'type': 'aperture', 'radius_x': <0.1>, 'radius_y': <0.1>}]},"
                "{'type': 'transverse_map', 'x': {'tune': <0.3>, 'beta': <10>}, 'y': {'tune': "
                "<0.2>, 'beta': <5>}}]"};

static void like_numbers(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(17);
    for (int round = 0; round < 12; round++) {
        const int magnets = round % 2;
        g_autoptr(GString) written = g_string_new(NULL), formulas = g_string_new(NULL),
                           variables = g_string_new(NULL);
        fill_in(forms[magnets], random, written, formulas, variables);
        kd_tracker *trackers[2];
        for (int i = 0; i < 2; i++) {
            g_autofree char *text =
                g_strdup_printf("{'format': 1, 'variables': {%s'comment': 0}, %s}",
                                i ? variables->str : "", (i ? formulas : written)->str);
            trackers[i] = magnets ? start_with(text, &on_cpu, 2, NULL, (double[]){0, 1e6})
                                  : start(text, &on_cpu);
            track(trackers[i], 5);
        }
        const char *const names[] = {"dt", "dE", "x", "px", "y", "py"};
        for (int c = 0; c < (magnets ? 6 : 2); c++) {
            g_autofree double *a = column(trackers[0], names[c]),
                              *b = column(trackers[1], names[c]);
            const size_t size = (magnets ? 2 : 64) * sizeof *a;
            g_assert_true(isfinite(a[1]) && a[1] != 0);
            g_assert_cmpmem(a, size, b, size);
        }
        kd_tracker_free(trackers[0]);
        kd_tracker_free(trackers[1]);
    }
}

static void mistakes(void)
{
#define BINS(formula) "{'type': 'profile', 'from': 0, 'to': 5e-9, 'bins': '" formula "'}"
    static const char *const cases[][2] = {
        {WITH("'a': 'b', 'b': '2 * c', 'c': {'turn': [0, 1], 'value': [0, 'a']}", KICK),
         "variables.a: it depends on itself, in the circle a -> b -> c -> a"},
        {WITH("'ratio': 1", VOLTAGE("2 * ratoi")),
         "at character 5: unknown name \"ratoi\"; did you mean \"ratio\"?"},
        {WITH("'a': 'nowhere'", KICK), "unknown name \"nowhere\"; add it to \"variables\""},
        {WITH("'a': '2 +'", KICK), "variables.a: expected a number or a formula, not \"2 +\""},
        {WITH("'a': 'atan2(1)'", KICK), "write it as atan2(a, b)"},
        {WITH("'a': [1]", KICK), "variables.a: expected a number, a formula, or a program"},
        {WITH("'a-b': 1", KICK), "variables.a-b: a name has letters"},
        {WITH("'pi': 3", KICK), "variables.pi: formulas have this name built in"},
        {LATTICE("'variables': [], " SPS, "'beam': {}", DRIFT), "variables: expected an object"},
        {WITH("'a': 0, 'b': 'min(1, log(a - 1))'", KICK),
         "variables.b: \"min(1, log(a - 1))\" is nan, which is not finite"},
        {WITH("'a': 0", VOLTAGE("1 / a")),
         "elements[0].voltage: \"1 / a\" is inf, which is not finite"},
        {WITH("'h': 2", "{'type': 'rf_kick', 'harmonic': 'h - 3', 'voltage': 1}"),
         "elements[0].harmonic: \"h - 3\" is -1, which is out of range; it must be above 0"},
        {WITH("'n': 5", BINS("n / 2")),
         "elements[0].bins: expected a whole number, but \"n / 2\" is 2.5"},
        {WITH("'time': 5", "{'type': 'expression', 'dE': 'time'}"),
         "\"time\" is built in here, and also a variable"},
        {WITH(BUMP, BINS("10 + bump")),
         "bins: \"10 + bump\" follows the program \"bump\", but a whole number"},
        {WITH(BUMP ", 'b': {'turn': 0, 'value': 'bump'}", KICK),
         "variables.b.value: \"bump\" follows the program"},
        {WITH(BUMP ", 'c': '2 * bump'",
              PROFILE(8) "," IMPEDANCE("{'type': 'travelling_wave', 'shunt_impedance': 'c', "
                                       "'frequency': 1e9, 'filling_time': 1e-7}")),
         "sources[0].shunt_impedance: \"c\" follows the program \"bump\", but this number is read "
         "once"},
        {LATTICE("'variables': {" BUMP "}, " SPS, "'beam': {'intensity': 'bump'}", DRIFT),
         "beam.intensity: \"bump\" follows the program"},
        {WITH(BUMP, "{'type': 'profile', 'from': '-1e-9 * bump', 'to': 5e-9, 'bins': 8}"),
         "elements[0].from: \"-1e-9 * bump\" follows the program \"bump\", but "},
        {LATTICE("'variables': {" BUMP "}, " SYNCHROTRON, "'beam': {}",
                 "{'type': 'quadrupole', 'k1': 'bump', 'length': '1', 'normal': 'bump'}, {'type': "
                 "'multipole', 'normal': 'bump', 'length': '1 + bump'}"),
         "elements[1].length: \"1 + bump\" follows the program \"bump\", but by turn 10 that would "
         "change the element's length"},
        {WITH(BUMP ", 'v': '1 / (bump - 0.5)'", KICK),
         "variables.v: \"1 / (bump - 0.5)\" is inf in turn 5"},
        {WITH(BUMP, "{'type': 'rf_kick', 'harmonic': 'bump', 'voltage': 1}"),
         "harmonic: \"bump\" is 0 in turn 10, which is out of range"},
        {WITH(BUMP, "{'type': 'aperture', 'min_x': -0.1, 'max_x': 'bump - 0.5'}"),
         "max_x: it is below the opposite side; swap them (in turn 10, in which \"bump - 0.5\" is "
         "-0.5)"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
    g_autoptr(kd_lattice) rounded = parse(WITH("'n': 0.1", BINS("n * 3 * 10")));
    kd_tracker_free(open_tracker(rounded, &on_cpu));
}

static void setting_by_name(void)
{
    g_autoptr(kd_lattice) lattice = parse(
        WITH("'k': 1, 'k.a': 2, 'k.a.value': 3, 'p.q': {'turn': [0, 1], 'value': [4, 4]}, 'n': 1",
             "{'repeat': 'n', 'elements': [{'type': 'expression', 'dE': 'k + k.a + k.a.value + "
             "p.q'}]}"));
    static const char *const changes[][2] = {{"variables.k.a", "20"},
                                             {"variables.k.a.value", "15 * k.a"},
                                             {"variables.p.q.value[0]", "4000"},
                                             {"variables.n", "2"},
                                             {"expression.dt", "\"0\""}};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        OK(kd_lattice_set(lattice, changes[i][0], changes[i][1], &last_error));
    kd_error *error = NULL;
    refused(kd_lattice_set(lattice, "variables.k.b", "1", &error), &error,
            "cannot set variables.k.b: no variable has that name; did you mean \"k.a\"?");
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    refused(kd_tracker_set(tracker, "variables.pq", "1", &error), &error, "did you mean \"p.q\"?");
    OK(kd_tracker_new_beam(tracker, 1, &last_error));
    track(tracker, 1);
    g_autofree double *dE = column(tracker, "dE");
    g_assert_cmpfloat(dE[0], ==, 2 * 4321);
}

static void included(void)
{
    g_autofree char *folder = scratch_file("parts", NULL);
    g_assert_cmpint(g_mkdir(folder, 0700), ==, 0);
    g_autofree char
        *part = with_quotes(
            "{'variables': {'v': {'file': 'v.csv'}, 'twice': '2 * v * own', 'same': 1}}"),
        *whole = with_quotes(LATTICE(
            "'include': 'parts/knobs.json', 'variables': {'own': 3, 'same': 1.0, 'idle': 0}, " SPS,
            "'beam': {}", VOLTAGE("twice * same") "," DRIFT));
    g_free(scratch_file("parts/v.csv", "turn,value [kV]\n0,1\n10,2\n"));
    g_free(scratch_file("parts/knobs.json", part));
    g_autofree char *file = scratch_file("ring.json", whole);
    g_autoptr(kd_lattice) lattice = kd_lattice_load(file, &last_error);
    OK(lattice);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    g_autofree char *report = kd_tracker_describe(tracker, &last_error);
    assert_mentions(report, "  own                    3\n");
    assert_mentions(report, "  idle                   0 (not used)\n");
    assert_mentions(report, "6000 in turn 0, from \"2 * v * own\", follows v\n");
    assert_mentions(report, "elements[0].voltage: \"twice * same\", between 6000 and 12000\n");
    g_free(scratch_file("parts/knobs.json", "{\"variables\": {\"own\": 4}}"));
    kd_error *error = NULL;
    refused(kd_lattice_load(file, &error), &error,
            "knobs.json: variables.own: another file gives this variable another value");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/variables/arithmetic", arithmetic);
    g_test_add_func("/variables/long-chains", long_chains);
    g_test_add_func("/variables/like-numbers", like_numbers);
    g_test_add_func("/variables/mistakes", mistakes);
    g_test_add_func("/variables/setting-by-name", setting_by_name);
    g_test_add_func("/variables/included", included);
}
