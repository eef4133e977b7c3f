/* Definitions, repeats and includes. */
#include "shell.h"

#define WITH(definitions, elements)                                                                \
    LATTICE(SPS ", 'definitions': {" definitions "}", BUNCH(500), elements)
#define HALF "{'type': 'drift', 'length': 3455.78}"
#define RF(voltage) "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': " #voltage "}"

static void assert_alike(kd_tracker *one, const char *spelt_out)
{
    g_autoptr(kd_tracker) other = start(spelt_out, &on_cpu);
    track(one, 20);
    track(other, 20);
    g_autofree double *a = column(one, "dE"), *b = column(other, "dE");
    g_assert_cmpmem(a, 500 * sizeof *a, b, 500 * sizeof *b);
}

static void names_and_order(void)
{
    g_autoptr(kd_tracker) tracker = start(
        WITH(
            "'rf.1': " RF(
                1e6) ", 'weak': {'use': 'rf.1', 'voltage': 1e5}, 'cell': ['rf.1', ['weak'], " HALF
                     "]",
            "{'repeat': 2, 'elements': ['cell']}, {'use': 'weak', 'name': 'last', 'voltage': 3e5}"),
        &on_cpu);
    const char *const names[] = {"rf.1",   "weak",    "drift", "rf.1_2",
                                 "weak_2", "drift_2", "last",  NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_assert_cmpstr(kd_tracker_get_element(tracker, (int64_t)i), ==, names[i]);
    assert_alike(tracker, WITH("", RF(1e6) "," RF(1e5) "," HALF "," RF(1e6) "," RF(
                                       1e5) "," HALF "," RF(3e5)));
}

static void setting_reaches_every_copy(void)
{
    g_autoptr(kd_tracker) quick =
        start(WITH("'rf.1': " RF(1e6), "'rf.1', " HALF ", 'rf.1', " HALF), &on_cpu);
    g_autoptr(kd_error) error = NULL;
    OK(kd_tracker_set(quick, "rf.1.voltage", "2e6", &last_error));
    refused(kd_tracker_set(quick, "rf.1_3.voltage", "1", &error), &error, "no element is called");
    g_autoptr(kd_tracker) derived =
        start(WITH("'rf': " RF(1e6), "'rf', " HALF ", {'use': 'rf', 'phase': 0}, " HALF), &on_cpu);
    OK(kd_tracker_set(derived, "rf.voltage", "2e6", &last_error));
    g_autofree double *dt = column(quick, "dt"), *dE = column(quick, "dE");
    g_autoptr(kd_tracker) plain =
        start_with(WITH("", RF(2e6) "," HALF "," RF(2e6) "," HALF), &on_cpu, 500, dt, dE);
    kd_tracker *const trackers[] = {plain, quick, derived};
    for (size_t i = 0; i < G_N_ELEMENTS(trackers); i++)
        track(trackers[i], 20);
    g_autofree double *a = column(plain, "dE"), *b = column(quick, "dE"),
                      *c = column(derived, "dE");
    g_assert_cmpmem(a, 500 * sizeof *a, b, 500 * sizeof *b);
    g_assert_cmpmem(a, 500 * sizeof *a, c, 500 * sizeof *c);
}

static void each_cell_has_its_own_profile(void)
{
#define STATION(name)                                                                              \
    "{'type': 'profile', 'name': '" name                                                           \
    "', 'bins': 64, 'from': 0, 'to': 5e-9}, {'type': 'impedance', 'profile': '" name               \
    "', 'sources': [" RESONATOR "]}," RF(1e6) "," HALF
    g_autoptr(kd_tracker) tracker =
        start(WITH("", "{'repeat': 2, 'elements': [" STATION("wall") "]}"), &on_cpu);
    assert_alike(tracker, WITH("", STATION("first") "," STATION("second")));
}

static void write_json(const char *name, const char *text)
{
    g_autofree char *json = with_quotes(text);
    g_free(scratch_file(name, json));
}

static void includes(void)
{
    expect("mkdir -p parts && printf 'turn,value\\n0,1e6\\n9,2e6\\n' >parts/v.csv", 0, "", "");
    write_json("parts/rf.json", "{'definitions': {'rf': {'type': 'rf_kick', 'harmonic': 4620, "
                                "'voltage': {'file': 'v.csv'}}}}");
    write_json("parts/half.json", "{'include': 'rf.json', 'elements': ['rf', " HALF "]}");
    write_json(
        "whole.json",
        WITH("", "{'include': 'parts/half.json'}, {'include': 'parts/half.json', 'repeat': 1}"));
    write_json("flat.json", WITH("'rf': {'type': 'rf_kick', 'harmonic': 4620, 'voltage': {'turn': "
                                 "[0, 9], 'value': [1e6, 2e6]}}",
                                 "'rf'," HALF ", 'rf'," HALF));
    expect("for name in whole flat; do $K run $name.json --turns 20 --set rf.phase=0.1 --save-beam "
           "$name.csv || exit; done; cmp whole.csv flat.csv",
           0, "", "");
    expect("$K check whole.json --set rf.harmonic=-1", 2, "",
           "parts/rf.json: definitions.rf.harmonic");
    write_json("changed.json", LATTICE(SPS ", 'include': 'parts/rf.json'", BUNCH(500),
                                       "{'use': 'rf', 'phase': {'file': 'v.csv'}}," DRIFT));
    expect("$K check changed.json", 2, "", "phase.file: v.csv: no such file");
    expect("printf 'turn,value\\n0,0.1\\n' >v.csv; $K check changed.json", 0, "is valid", "");
    write_json("clash.json", WITH("'rf': " KICK, "{'include': 'parts/half.json'}"));
    expect("$K check clash.json", 2, "", "another file defines this name too");
    write_json("loop.json", WITH("", "{'include': 'loop.json'}"));
    expect("$K check loop.json", 2, "", "includes itself");
    write_json("lost.json", WITH("", "{'include': 'nowhere.json'}"));
    expect("$K check lost.json", 2, "", "elements[0].include: nowhere.json");
}

static void mistakes(void)
{
    assert_refused(WITH("'cell': [" DRIFT "]", "'cel'"), "did you mean \"cell\"");
    assert_refused(WITH("'cell': ['cell']", "'cell'"), "uses itself");
    assert_refused(WITH("'cell': [" KICK "," DRIFT "]", "{'use': 'cell', 'voltage': 1}"),
                   "changes one element");
    assert_refused(WITH("'rf': " KICK, "{'use': 'rf', 'voltag': 1}," DRIFT), "elements[0].voltag");
    assert_refused(WITH("'rf': {'type': 'rf_kick'}", "'rf'," DRIFT), "definitions.rf.harmonic");
    assert_refused(WITH("", "{'repeat': 0, 'elements': [" DRIFT "]}"), "out of range");
    assert_refused(WITH("", "{'repeat': 2}"), "a list of elements");
    assert_refused(
        WITH("", "{'repeat': 1e6, 'elements': [{'repeat': 1e6, 'elements': [" DRIFT "]}]}"),
        "longer than the limit");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/sequence/names", names_and_order);
    g_test_add_func("/sequence/set", setting_reaches_every_copy);
    g_test_add_func("/sequence/profiles", each_cell_has_its_own_profile);
    g_test_add_func("/sequence/includes", includes);
    g_test_add_func("/sequence/mistakes", mistakes);
}
