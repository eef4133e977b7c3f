/* The values of a scan, as they are typed and as they stand in a table. */
#include "support.h"

#include <kickdrift/ensemble.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_members, kd_members_free)

/* As in "a b: 1 x | 2 y". */
static char *list_members(const kd_members *members)
{
    GString *text = g_string_new(NULL);
    for (size_t k = 0; kd_members_get_key(members, k, NULL); k++)
        g_string_append_printf(text, "%s%s", k ? " " : "", kd_members_get_key(members, k, NULL));
    for (int64_t m = 0; m < kd_members_get_count(members); m++) {
        g_string_append(text, m ? " |" : ":");
        for (size_t k = 0; kd_members_get_key(members, k, NULL); k++)
            g_string_append_printf(text, " %s", kd_members_get_value(members, m, k));
    }
    return g_string_free(text, FALSE);
}

static void values_are_spelt_out(void)
{
    const char *const cases[][2] = {{"1,2e3, .5,+4", "k: 1 | 2e3 | 0.5 | 4"},
                                    {"0.1:0.5:5", "k: 0.1 | 0.2 | 0.3 | 0.4 | 0.5"},
                                    {"-0.3:0.1:5", "k: -0.3 | -0.2 | -0.1 | 0 | 0.1"},
                                    {"128:32:4", "k: 128 | 96 | 64 | 32"},
                                    {"7:7:1", "k: 7"},
                                    {"linear,True", "k: linear | true"},
                                    {"[1,2],max(a,b),{\"turn\":[0,9],\"value\":[1,0]}",
                                     "k: [1,2] | max(a,b) | {\"turn\":[0,9],\"value\":[1,0]}"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_members) members = kd_members_new(NULL);
        OK(kd_members_vary(members, "k", cases[i][0], &last_error));
        g_autofree char *found = list_members(members);
        g_assert_cmpstr(found, ==, cases[i][1]);
    }
}

static void ranges_are_even_and_keep_their_ends(void)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(17);
    for (int trial = 0; trial < 200; trial++) {
        const double scale = pow(10, g_rand_int_range(dice, -12, 13)),
                     from = scale * g_rand_double_range(dice, -1, 1),
                     to = from + scale * pow(10, g_rand_double_range(dice, -12, 0));
        const int count = g_rand_int_range(dice, 2, 30);
        g_autofree char *range = g_strdup_printf("%.17g:%.17g:%d", from, to, count);
        g_autoptr(kd_members) members = kd_members_new(NULL);
        OK(kd_members_vary(members, "k", range, &last_error));
        g_assert_cmpint(kd_members_get_count(members), ==, count);
        for (int m = 0; m < count; m++) {
            const double found = g_ascii_strtod(kd_members_get_value(members, m, 0), NULL);
            g_assert_cmpfloat_with_epsilon(found, from + (to - from) * m / (count - 1),
                                           1e-14 * fmax(fabs(from), fabs(to)));
            g_assert_true((m > 0 || found == from) && (m < count - 1 || found == to));
        }
    }
}

static void the_last_key_changes_fastest(void)
{
    g_autoptr(kd_members) members = kd_members_new(NULL);
    OK(kd_members_add_rows(members, (const char *[]){"a", "b", NULL},
                           (const char *[]){"1", "x", "2", "y"}, 2, &last_error));
    OK(kd_members_vary(members, "c", "7,8,9", &last_error));
    g_autofree char *found = list_members(members);
    g_assert_cmpstr(found, ==, "a b c: 1 x 7 | 1 x 8 | 1 x 9 | 2 y 7 | 2 y 8 | 2 y 9");
}

static void wrong_values_are_refused(void)
{
    const char *const cases[][3] = {{"k", "", "no members"},
                                    {"k", "1,,2", "number 2 is empty"},
                                    {"k", "1:2", "from:to:count"},
                                    {"k", "1:2:0.5", "whole count"},
                                    {"k", "1:2:1", "at least 2"},
                                    {"k", "1:2:0", "no members"},
                                    {"k", "1:2:1e9", "the limit is 1000000"},
                                    {"k", "1:2:600000", "1200000 members"},
                                    {"k", "0,1:2:3", "either a list or one range"},
                                    {"first", "3", "varied twice"},
                                    {"", "3", "give a key"}};
    g_autoptr(kd_members) members = kd_members_new(NULL);
    OK(kd_members_vary(members, "first", "1,2", &last_error));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        refused(kd_members_vary(members, cases[i][0], cases[i][1], &last_error), &last_error,
                cases[i][2]);
    g_assert_cmpint(kd_members_get_count(members), ==, 2);
}

static void tables_are_read_as_people_save_them(void)
{
    const char *const files[] = {
        "rf.voltage,drift.solver\n1.5,linear\n-2,exact\n",
        "\xef\xbb\xbfrf.voltage;drift.solver\r\n1,5;linear\r\n;\r\n-2;exact\r\n",
        "My scan of v1.2\n\nrf.voltage\tdrift.solver\t\n1.5\t\"linear\"\t\n-2\texact\t\n\n",
        "# rf.voltage drift.solver\n1.5 linear\n# the last\n-2  exact",
        "rf.voltage [mV],drift.solver\n1500,linear\n-2000,exact\nTotal,\n",
        "rf.voltage;drift.solver\n\xb5V;\n---\n1,5e6;linear\n-2e6;exact # last\n",
        "rf.voltage,drift.solver\n1500mV,linear\n-0.002 kV,exact\n",
        "note,rf.voltage,drift.solver\n\"a,\r\n\r\nb\",1.5,linear\nrun #2,-2,exact\nSum,-0.5,\n",
        "comment,rf.voltage,drift.solver\nmin,1.5,linear\n# 3 off,7,exact\nmax,-2,exact\n",
        "member,rf.voltage,drift.solver\n0,1.5,linear\n#1,7,exact\n2,-2,exact\n",
        "# rf.voltage drift.solver\n1.5, linear\n-2, exact\n",
        "sep=,\n,rf.voltage, drift.solver\n0, 1.5, linear\n1,\xe2\x88\x92"
        "2,exact\n",
        "ring.json\nmember,rf.voltage,drift.solver,alive,mean_dt\n0,1.5,linear,9,nan\n1,-2,exact,9,"
        "\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *file = scratch_file("members.csv", files[i]);
        g_autoptr(kd_members) members = kd_members_new(NULL);
        OK(kd_members_add_table(members, file, &last_error));
        g_autofree char *found = list_members(members);
        g_assert_cmpstr(found, ==, "rf.voltage drift.solver: 1.5 linear | -2 exact");
    }
}

static void words_and_formulas_stay(void)
{
    g_autofree char *file = scratch_file(
        "members.csv",
        "q.normal[1],q.shift_s,ring.radiation\n1,1/3,none\n\"max(a,2)\",a != b,mean\n");
    g_autoptr(kd_members) members = kd_members_new(NULL);
    OK(kd_members_add_table(members, file, &last_error));
    g_autofree char *found = list_members(members);
    g_assert_cmpstr(found, ==,
                    "q.normal[1] q.shift_s ring.radiation: 1 1/3 none | max(a,2) a != b mean");
}

static void wrong_tables_are_refused(void)
{
    const char *const cases[][2] = {
        {"", "no line is a header"},
        {"1,2\n3,4\n", "no line is a header"},
        {"a.b,voltage [V]\n1,2\n", "the column \"voltage [V]\" is no key"},
        {"a.b,c.d\n", "no members"},
        {"a.b,c.d\n1,2\n3\n", ":3: this row has no value for c.d"},
        {"a.b,c.d\n,2\n", ":2: this row has no value for a.b"},
        {"a.b,c.d\n1,2,3\n", ":2: this row has 3 values"},
        {"a.b\n100\n200,300\n", ":3: its comma could be decimal"},
        {"a.b;c.d\n1,234;5\n", "set off thousands"},
        {"a.b;c.d\n1,5;2.500\n", "different decimal marks"},
        {"a.b;c.d\n50.000;1\n", ":2: the mark in \"50.000\" could be decimal"},
        {"a.b;c.d\n1.200.000;1\n", ":2: a.b: \"1.200.000\" has separators"},
        {"a.b,c.d\n1,2\n#####,2\n", ":3: \"#####\" is what a spreadsheet shows"},
        {"a.b,c.d\n1,#N/A\n", ":2: c.d: \"#N/A\" is what a spreadsheet shows"},
        {"note,a.b\n#1 nominal,2\nb,3\n", ":2: \"#1 nominal\" could be a row's label"},
        {"note,a.b\n#1,2\nb,3\n", ":2: \"#1\" could be a row's label"},
        {"note,a.b\n\"a\nb\",2\nc,\n", ":4: this row has no value for a.b"},
        {"note,a.b\nlow,1\nhigh,3\nmean,2\n", ":4: by its label this row could be a member"},
        {"a.b\n(5)\n", "could be negative"},
        {"a.b\n2026-03-01\n", "looks like a date"},
        {"a.b\n1/2/2026\n", "looks like a date"},
        {"a.b\n1 MV\n2\n", ":3: a.b: \"2\" has no unit"},
        {"a.b [kV]\n1 MV\n", "not in the header's kV"},
        {"a.b [kV]\n2*x\n", "its unit cannot be applied"},
        {"a.b,momentum\n1,2\n", "or variables.momentum"},
        {"PK\3\4", "save the sheet as CSV"},
        {"a.b,a.b\n1,2\n", "varied twice"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *file = scratch_file("members.csv", cases[i][0]);
        g_autoptr(kd_members) members = kd_members_new(NULL);
        refused(kd_members_add_table(members, file, &last_error), &last_error, cases[i][1]);
    }
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/members/values", values_are_spelt_out);
    g_test_add_func("/members/ranges", ranges_are_even_and_keep_their_ends);
    g_test_add_func("/members/grid", the_last_key_changes_fastest);
    g_test_add_func("/members/wrong-values", wrong_values_are_refused);
    g_test_add_func("/members/tables", tables_are_read_as_people_save_them);
    g_test_add_func("/members/formulas", words_and_formulas_stay);
    g_test_add_func("/members/wrong-tables", wrong_tables_are_refused);
}
