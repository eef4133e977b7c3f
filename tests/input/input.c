/* Bad input gets a message that names its place, and doubtful physics a warning. */
#include "support.h"

static const char *const base = LATTICE(SPS ", 'turns': 600", BUNCH(2000),
                                        PROFILE(128) "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT);

typedef struct {
    const char *key, *value;
    const char *table; /* the contents of t.csv */
    const char *message;
} edit;

#define FROM_FILE "{'intensity': 1, 'file': 't.csv'}"
#define POINTS(keys) AT_POINTS("{" keys "}")
#define WAKE_TABLE "{'type': 'wake_table', 'file': 't.csv'}"

static const edit faults[] = {
    {"rf_kick.voltag", "1", NULL,
     "ring.json: elements[2].voltag: unknown key; did you mean 'voltage'?"},
    {"rf_kick.type", "rf_kik", NULL,
     "elements[2].type: unknown type 'rf_kik'; did you mean 'rf_kick'?"},
    {"rf_kick.type", "resonator", NULL,
     "'resonator' is an impedance source, but an element belongs here"},
    {"rf_kick.voltage", "null", NULL,
     "elements[2].voltage: missing; it is required (peak voltage, in V)"},
    {"rf_kick.voltage", "2 MV", NULL, "elements[2].voltage: expected a number, or a program"},
    {"rf_kick.voltage", "{'turn': [0, 1], 'value': [1]}", NULL,
     "'turn' has 2 entries and 'value' has 1"},
    {"rf_kick.voltage", "{'turn': [5, 1], 'value': [1, 2]}", NULL,
     "voltage.turn[1]: 1 comes after 5"},
    {"rf_kick.voltage", "{'turn': [0], 'time': [0], 'value': [1]}", NULL, "a program has"},
    {"rf_kick.voltage", "{'turn': [], 'value': []}", NULL,
     "voltage.turn: expected a list of numbers"},
    {"rf_kick.harmonic", "{'file': 't.csv'}", "turn,value\n0,1\n1,-2\n",
     "t.csv:3: -2 is out of range"},
    {"rf_kick.name", "wall", NULL, "elements[2].name: elements[0] is also called 'wall'"},
    {"rf_kick.name", "a/b", NULL, "elements[2].name: expected a word"},
    {"ring.momentum", "0", NULL, "ring.momentum: 0 is out of range; it must be above 0"},
    {"ring.momentum", "{'turn': [0, 9], 'value': [1e9, -1]}", NULL,
     "ring.momentum.value[1]: -1 is out"},
    {"ring.momentum", "{'file': 't.csv'}", "turn,value [MV]\n0,26000\n",
     "cannot convert 'MV' to eV"},
    {"ring.total_energy", "3e10", NULL, "ring: give exactly one of 'momentum'"},
    {"ring", "{'particle': 'proton', 'circumference': 1, 'total_energy': 9e8}", NULL,
     "must be above 938272089"},
    {"ring.momentum_compaction", "[0.1]", NULL, "give exactly one of 'gamma_transition'"},
    {"ring.particle", "protn", NULL, "did you mean 'proton'?"},
    {"ring.particle", "{'mass': 1e9, 'charge': 0}", NULL, "ring.particle.charge: 0"},
    {"drift.length", "6000", NULL,
     "elements: the drift lengths add up to 6000 m, but the circumference is 6911.56 m"},
    {"drift.solver", "lineer", NULL,
     "elements[3].solver: unknown value 'lineer'; did you mean 'linear'?"},
    {"elements", "[" KICK "]", NULL, "add a drift"},
    {"elements", "[]", NULL, "elements: expected a list of elements, not an empty list"},
    {"impedance.profile", "wal", NULL,
     "elements[1].profile: no element is called 'wal'; did you mean 'wall'?"},
    {"impedance.profile", "drift", NULL, "'drift' is of type drift, which has no 'counts'"},
    {"impedance.profile", "impedance", NULL, "which has no 'counts'"},
    {"impedance.sources[0].quality_factor", "0", NULL,
     "elements[1].sources[0].quality_factor: 0 is out"},
    {"impedance.sources[0].shunt_impedance", "1e308", NULL,
     "elements[1]: its response is not finite"},
    {"impedance.sources[0]", WAKE_TABLE, "time,wake\n1,0\n0,1\n", "t.csv:3: time 0 comes after 1"},
    {"impedance.sources[0]", WAKE_TABLE, "s,wake\n0,0\n1,1\n",
     "no column 'time'; its header has 's', 'wake'"},
    {"impedance.sources[0]", "{'type': 'wake_table', 'file': 'gone.csv'}", NULL,
     "gone.csv: no such file"},
    {"wall.bins", "2.5", NULL, "elements[0].bins: expected a whole number, not 2.5"},
    {"wall.bins", "1", NULL, "elements[0].bins: 1 is out of range"},
    {"wall.to", "0", NULL, "elements[0].to: 0 is not above 'from'"},
    {"format", "2", NULL, "format: 2 is newer than this Kickdrift reads"},
    {"format", "null", NULL, "format: missing"},
    {"turns", "-1", NULL, "ring.json: turns: -1 is out of range"},
    {"impedance.sources[0]", "{'type': 'wake_table', 'time': [0, 1], 'wake': [1]}", NULL,
     "sources[0].wake: 1 entries; give at least two, and as many"},
    {"impedance.sources[0]", "{'type': 'wake_table', 'time': [1, 1], 'wake': [1, 2]}", NULL,
     "sources[0].time[1]: 1 comes after 1"},
    {"impedance.sources[0]", "{'type': 'wake_table', 'time': [0, 1]}", NULL,
     "sources[0].wake: missing"},
    {"impedance.sources[0]", "{'type': 'wake_table', 'file': 't.csv', 'time': [0, 1]}", NULL,
     "either here or as lists"},
    {"beam.intensity", "null", NULL, "beam.intensity: missing; 'impedance' is collective"},
    {"beam.particles", "1e14", NULL, "beam.particles: 100000000000000 particles need"},
    {"beam.bunches", "{'count': 1000, 'spacing': 5}", NULL, "beam.bunches: the train lasts"},
    {"beam.file", "t.csv", NULL, "beam: a beam from a 'file' is taken as it is"},
    {"rf_kick.voltage", "0", NULL, "beam.distribution: no stable bucket to match"},
    {"beam", FROM_FILE, "dt,dE\n1,2\n3,nan\n",
     "t.csv:3: column 'dE': 'nan' is not a finite number"},
    {"beam", FROM_FILE, "dt,dE\n1,5,2,5\n", "t.csv:2: 4 values, but the header names 2 columns"},
    {"beam", FROM_FILE, "dt,dE\n,2\n", "t.csv:2: column 'dt': '' is not"},
    {"beam", FROM_FILE, "dt,dE\n", "t.csv: no data"},
    {"beam", FROM_FILE, "dt,dE,lost_turn\n1,2,0.5\n", "t.csv:2: column 'lost_turn'"},
};

static const edit doubts[] = {
    {"turns", "600", NULL, NULL},
    {"ring.momentum", "{'file': 't.csv'}", "turn,value [GeV/c]\n0,26\n", NULL},
    {"impedance.sources[0].frequency", "4e9", NULL, NULL},
    {"elements[1]",
     POINTS("'type': 'resonator', 'shunt_impedance': 1e5, 'frequency': 4e9, 'quality_factor': 10"),
     NULL, "elements[1].sources[0]: the wake is undersampled"},
    {"elements[1]", AT_POINTS(WAKE_TABLE), "time,wake\n0,1e12\n1e-11,0\n",
     "the wake is undersampled"},
    {"elements[1]", AT_POINTS(WAKE_TABLE), "time,wake\n0,1e12\n1e-8,0\n", NULL},
    {"wall.bins", "32", NULL, "the bins are too coarse for the beam"},
    {"wall.to", "3e-9", NULL, "of the particles were outside the profile"},
    {"ring.momentum", "{'turn': [0, 600], 'value': [26e9, 28e9]}", NULL,
     "no stable bucket in turn 0"},
    {"ring.momentum", "{'turn': [500, 600], 'value': [26e9, 27e9]}", NULL,
     "no stable bucket in turn 500"},
    {"ring.momentum", "{'turn': [301, 303], 'value': [26e9, 26.1e9]}", NULL,
     "no stable bucket in turn 301"},
    {"elements[1]", AT_POINTS(WAKE_TABLE), "time,wake\n0,0\n1e-12,1e14\n5e-12,0\n",
     "the wake is undersampled"},
    {"elements[1]", POINTS("'type': 'impedance_table', 'file': 't.csv'"),
     "frequency,real,imag\n0.1,1,1\n2,1,1\n", "it is 0 at every line"},
    {"elements[1]",
     POINTS("'type': 'resonator', 'shunt_impedance': 1e5, 'frequency': 6e8, 'quality_factor': 10, "
            "'method': 'spectrum'"),
     NULL, "its wake outlasts"},
    {"beam", FROM_FILE, "dt,dE,x\n2e-9,0,0\n", "no element uses the column 'x'"},
};

/* Takes the edited lattice as far as it goes, and returns the error or the warnings. */
static char *try_edit(const edit *change, kd_precision precision, bool should_work)
{
    g_autofree char *table = scratch_file("t.csv", change->table);
    g_autofree char *value = with_quotes(change->value);
    g_autoptr(kd_lattice) lattice = parse(base);
    g_autoptr(kd_error) error = NULL;
    OK(kd_lattice_set(lattice, change->key, value, &last_error));
    g_autoptr(kd_tracker) tracker = kd_tracker_new(lattice, registry(), precision, &error);
    const bool worked = tracker && kd_tracker_set_device(tracker, "cpu", &error) &&
                        kd_tracker_load_beam(tracker, &error) &&
                        kd_tracker_track(tracker, kd_tracker_get_turns(tracker), &error);
    if (worked != should_work)
        g_error("%s=%s: %s", change->key, value, error ? kd_error_get_message(error) : "accepted");
    g_assert_true(worked || kd_error_get_kind(error) == KD_ERROR_INPUT);
    return worked ? all_warnings(tracker) : g_strdup(kd_error_get_message(error));
}

static void check_edits(const edit *edits, size_t count, kd_precision precision, bool should_work)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *said = try_edit(&edits[i], precision, should_work);
        g_autofree char *expected = with_quotes(edits[i].message ? edits[i].message : "");
        if (edits[i].message)
            assert_mentions(said, expected);
        else
            g_assert_cmpstr(said, ==, "");
    }
}

static void bad_values(void)
{
    check_edits(faults, G_N_ELEMENTS(faults), KD_PRECISION_DOUBLE, false);
}

static void warnings(void)
{
    check_edits(doubts, G_N_ELEMENTS(doubts), KD_PRECISION_DOUBLE, true);
}

static void single_precision_limits(void)
{
    const edit far = {"beam.distribution.center_dt", "2e-5", NULL,
                      "single precision cannot resolve the motion"};
    const edit near[] = {
        {"beam.distribution.center_dt", "1e-6", NULL, "single precision is coarse here"},
        {"turns", "10", NULL, NULL}};
    check_edits(&far, 1, KD_PRECISION_SINGLE, false);
    check_edits(near, G_N_ELEMENTS(near), KD_PRECISION_SINGLE, true);
}

static void malformed_json(void)
{
    const char *const cases[][2] = {{"{\n\"a\": 1,\n}", "ring.json:3:1: malformed JSON"},
                                    {"{\"a\": NaN}", "numbers must be finite"},
                                    {"{\"a\": 1e999}", "numbers must be finite"},
                                    {"{\"a\": 1, \"a\": 2}", "duplicate"},
                                    {"", "ring.json:1:0: malformed JSON"},
                                    {"[]", "a lattice is an object"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(kd_error) error = NULL;
        g_assert_null(kd_lattice_parse(cases[i][0], "ring.json", &error));
        assert_mentions(kd_error_get_message(error), cases[i][1]);
    }
}

static void table_forms(void)
{
    const char *const forms[] = {"\xEF\xBB\xBF"
                                 "dt,dE\r\n1.5e-9,-2\r\n3e-9,4\r\n",
                                 "# a comment\n\n\"DE\";\"dt\"\n-2; 1.5e-9\n;\n4;3E-9",
                                 "  dt   dE\n 1.5e-9 \t -2 \n 3e-9  +4\n",
                                 "dt\tdE\r1.5e-9\t-2\r3e-9\t4\r"};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *table = scratch_file("t.csv", forms[i]);
        g_autoptr(kd_tracker) tracker = start(LATTICE(SPS, "'beam': " FROM_FILE, DRIFT), &on_cpu);
        g_autofree double *dt = column(tracker, "dt"), *dE = column(tracker, "dE");
        g_assert_cmpint(kd_tracker_get_particle_count(tracker), ==, 2);
        g_assert_true(dt[0] == 1.5e-9 && dt[1] == 3e-9 && dE[0] == -2 && dE[1] == 4);
    }
}

static void words_in_any_case(void)
{
    g_autoptr(kd_tracker) plain = start(LATTICE(SPS, BUNCH(20), KICK "," LINEAR_DRIFT), &on_cpu);
    g_autoptr(kd_tracker) typed =
        start(LATTICE("'ring': {'particle': 'Proton', 'circumference': 6911.56, "
                      "'gamma_transition': 22.8, 'momentum': 26e9}",
                      BUNCH(20),
                      "{'type': 'RF_Kick', 'harmonic': 4620, 'voltage': 2e6},"
                      "{'type': 'drift', 'solver': 'LINEAR'}"),
              &(setting){.device = "CPU"});
    track(plain, 5);
    track(typed, 5);
    g_autofree double *expected = column(plain, "dt"), *found = column(typed, "dt");
    g_assert_cmpmem(found, 20 * sizeof *found, expected, 20 * sizeof *expected);
}

static void misuse_of_the_api(void)
{
    g_autoptr(kd_lattice) lattice = parse(base);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, &on_cpu);
    kd_error *error = NULL;
    double value = 0;
    refused(kd_lattice_set(lattice, "wal.bins", "1", &error), &error, "did you mean \"wall\"?");
    refused(kd_lattice_set(lattice, "elements[9].bins", "1", &error), &error, "no such place");
    refused(kd_tracker_set_device(tracker, "cuda:x", &error), &error, "unknown device");
    refused(kd_tracker_track(tracker, 1, &error), &error, "has no beam");
    refused(kd_tracker_new_beam(tracker, 0, &error), &error, "at least 1 particle");
    OK(kd_tracker_new_beam(tracker, 3, &last_error));
    refused(kd_tracker_read(tracker, "de", 0, 1, &value, &error), &error, "did you mean \"dE\"?");
    refused(kd_tracker_read(tracker, "dE", 3, 1, &value, &error), &error, "not within the beam");
    refused(kd_tracker_track_range(tracker, (kd_position){1, 0}, (kd_position){0, 2}, &error),
            &error, "before it starts");
    refused(kd_tracker_track_range(tracker, (kd_position){0, 0}, (kd_position){0, 5}, &error),
            &error, "elements from 0 to 4");
    g_assert_false(kd_tracker_track(tracker, -1, NULL));
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/input/bad-values", bad_values);
    g_test_add_func("/input/warnings", warnings);
    g_test_add_func("/input/single-precision", single_precision_limits);
    g_test_add_func("/input/malformed-json", malformed_json);
    g_test_add_func("/input/table-forms", table_forms);
    g_test_add_func("/input/any-case", words_in_any_case);
    g_test_add_func("/input/api", misuse_of_the_api);
}
