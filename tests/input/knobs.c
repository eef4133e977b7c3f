/* Xsuite's formulas in an import. python/tests/test_knobs.py compares them with xtrack. */
#include "shell.h"

/* A backtick stands for Python's quote. */
static void write_line(const char *element, const char *values, const char *formulas)
{
    g_autofree char *text = g_strdup_printf(
        "{'particle_ref': {'mass0': 1e9, 'p0c': 2e9}, 'element_names': ['m', 'd'], 'elements': {"
        "'d': {'__class__': 'Drift', 'length': 2}, 'spare': {'__class__': 'Wire'},"
        "'m': {'__class__': %s}}, '_var_manager': [%s], '_var_management_data': {'var_values': "
        "{'__vary_default': {}, 'pi': 3.141592653589793, %s}}}",
        element, formulas, values);
    g_autofree char *quoted = g_strdelimit(with_quotes(text), "`", '\'');
    g_free(scratch_file("line.json", quoted));
}

static void expect_import(const char *out, const char *err)
{
    g_autofree char *wanted = with_quotes(out);
    expect("$K import line.json -o /dev/stdout", 0, wanted, err);
}

#define K1(formula) "['element_refs[`m`].k1', '" formula "']"
#define QUADRUPOLE "'Quadrupole', 'length': 1, 'k1': 0.25"

static void formulas(void)
{
    const char *const cases[][2] = {
        {K1("((vars[`a`] - (vars[`b.1`] - 2)) * (-(-0.5)))"), "'(a - (b.1 - 2)) * -(-0.5)'"},
        {K1("(f[`abs`]((-vars[`a`])) ** np.float64(2.0))"), "'abs(-a) ^ 2'"},
        {K1("(vars[`a`] / element_refs[`d`].length)"), "'a / 2'"},
        {K1("(vars[`a`] * f.sin((vars[`pi`] / 6)))"), "'a * sin(pi / 6)'"},
        {K1("(1 / 4)"), "'k1': 0.25"},
        {K1("(vars[`exp`] + vars[`1-x`])"), "'exp_ + _1_x'"},
        {"['vars[`b.1`]', '(4 * vars[`a`])'], ['element_refs[`spare`].current', '(1 % vars[`a`])']",
         "'b.1': '4 * a',\n    'exp_': 0.25,\n    '_1_x': 0.0\n  }"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_line(QUADRUPOLE, "'a': 0.5, 'b.1': 2, 'exp': 0.25, '1-x': 0", cases[i][0]);
        expect_import(cases[i][1], "\"exp\" is now \"exp_\"");
    }
    write_line("'Multipole'", "'a': 0", "['element_refs[`m`].ksl[2]', '(-vars[`a`])']");
    expect_import("'skew': [0.0, 0.0, '-a']", "Imported");
    expect("$K import line.json --drop knobs -o /dev/stdout", 0, "\"multipole\"}", "--drop knobs");
}

static void what_cannot_follow_is_refused(void)
{
    const char *const cases[] = {
        K1("(vars[`a`] % 0.25)"),
        K1("(vars[`a`] * 3)"),
        K1("__import__(`os`).system(vars[`a`])"),
        "['element_refs[`m`].unheard_of', '(vars[`a`] - 0.5)']",
        "['element_refs[`m`].edge_entry_active', '(vars[`a`] - 0.5)']",
        "['particles[`p`].p0c', 'vars[`a`]']",
        "['vars[`b`]', '(vars[`a`] > 0)'], " K1("(vars[`b`] / 4)"),
        "['element_refs[`spare`].x', 'vars[`a`]'], " K1("(element_refs[`spare`].x // 1)"),
        "['element_refs[`spare`].x', 'element_refs[`m`].k1'], " K1(
            "(element_refs[`spare`].x + vars[`a`])")};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_line(QUADRUPOLE, "'a': 0.5, 'b': 1", cases[i]);
        expect("rm -f made.json; $K import line.json -o made.json && $K check made.json --set "
               "variables.b=1",
               0, "", "refuses to change the variables in them, 1 in all, such as \"a\"");
        expect("$K check made.json --set variables.a=0.6", 2, "", "\"fixed(a, 0.5)\" forbids");
    }
}

static void long_sums_lose_their_parentheses(void)
{
    g_autoptr(GString) sum = g_string_new("vars[`a`]");
    for (int i = 0; i < 200; i++)
        g_string_append(g_string_prepend_c(sum, '('), " + vars[`b`])");
    g_autofree char *formula = g_strdup_printf(K1("%s"), sum->str);
    write_line(QUADRUPOLE, "'a': 0.25, 'b': 0", formula);
    expect_import("'k1': 'a + b + b + ", "Imported");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/knobs/formulas", formulas);
    g_test_add_func("/knobs/what-cannot-follow", what_cannot_follow_is_refused);
    g_test_add_func("/knobs/long-sums", long_sums_lose_their_parentheses);
}
