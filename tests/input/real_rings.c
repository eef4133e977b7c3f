/* Real machines, as others' files have them, against what xtrack, MAD-X and AT make of them. */
#include "maps.h"
#include "shell.h"

#include <jansson.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef struct {
    char *folder;
    json_t *facts;
    kd_lattice *lattice;
    bool keeps_model; /* an Xsuite import does, and so meets the stricter tolerances */
} machine;

static void machine_clear(machine *ring)
{
    g_free(ring->folder);
    json_decref(ring->facts);
    kd_lattice_free(ring->lattice);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(machine, machine_clear)

/* The test's path is /real-rings/SUBJECT/CASE. */
static bool open_machine(machine *ring)
{
    g_auto(GStrv) path = g_strsplit(g_test_get_path(), "/", -1);
    g_autofree char *cases = outside_cases(path[2]);
    if (!cases || (strcmp(path[2], "rings") == 0 && skipped_under_sanitizers()))
        return false;
    ring->folder = g_build_filename(cases, path[3], NULL);
    g_autofree char *quoted = g_shell_quote(ring->folder),
                    *command =
                        g_strconcat("$K import ", quoted,
                                    "/[lrt][iw]*.[jt]* -o machine.json && ls ", quoted, NULL),
                    *facts = g_build_filename(ring->folder, "case.json", NULL),
                    *made = scratch_file("machine.json", NULL);
    g_auto(result) run = shell(command);
    assert_mentions(run.err, "Imported");
    ring->keeps_model = strstr(run.out, "line.json");
    ring->facts = json_load_file(facts, 0, NULL);
    OK(ring->lattice = kd_lattice_load(made, &last_error));
    return true;
}

static const json_t *tolerance_of(const machine *ring, const char *name)
{
    g_autofree char *strict = g_strconcat(name, "_same_model", NULL);
    const json_t *own = ring->keeps_model ? json_object_get(ring->facts, strict) : NULL;
    return own ? own : json_object_get(ring->facts, name);
}

static kd_tracker *track_beam(const machine *ring, const setting *where)
{
    g_autofree char *beam = g_build_filename(ring->folder, "beam.csv", NULL);
    OK(kd_lattice_set_beam_file(ring->lattice, beam, &last_error));
    kd_tracker *tracker = open_tracker(ring->lattice, where);
    OK(kd_tracker_load_beam(tracker, &last_error));
    track(tracker, json_integer_value(json_object_get(ring->facts, "turns")));
    return tracker;
}

static void compare_beams(const machine *ring, const char *name, const setting *where)
{
    enum { MOST = 1000 };
    g_autofree char *file = g_build_filename(ring->folder, name, NULL), *text = NULL;
    g_assert_true(g_file_get_contents(file, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1),
                  names = g_strsplit(lines[0], ",", -1);
    g_autoptr(kd_tracker) tracker = track_beam(ring, where),
                          on_host = where == &on_cpu ? NULL : track_beam(ring, &on_cpu);
    const int64_t count = g_strv_length(lines) - 1;
    int64_t lost[2][MOST];
    g_assert_cmpint(count, <=, MOST);
    OK(kd_tracker_read_losses(tracker, 0, count, lost[0], lost[1], &last_error));
    for (int c = 0; c < AXES; c++) {
        g_autofree double *found = column(tracker, names[c]),
                          *same = column(on_host ? on_host : tracker, names[c]);
        double expected[MOST], worst = 0;
        int64_t alive = 0;
        g_assert_cmpmem(found, (size_t)count * sizeof *found, same, (size_t)count * sizeof *same);
        for (int64_t i = 0; i < count; i++) {
            g_auto(GStrv) cells = g_strsplit(lines[i + 1], ",", -1);
            g_assert_cmpint(lost[0][i], ==,
                            cells[AXES] ? g_ascii_strtoll(cells[AXES], NULL, 10) : -1);
            if (lost[0][i] < 0)
                worst = fmax(worst,
                             fabs(found[i] - (expected[alive++] = g_ascii_strtod(cells[c], NULL))));
        }
        const double spread = sqrt((double)covariance_of(expected, expected, alive));
        g_test_message("%s: %.2g", names[c], worst / spread);
        g_assert_cmpfloat(worst, <=, spread * json_number_value(tolerance_of(ring, "tolerance")));
    }
}

static void compare_optics(const machine *ring, json_t *figures, double delta)
{
    const json_t *tolerances = tolerance_of(ring, "optics_tolerance");
    g_autoptr(kd_optics) optics = NULL;
    if (figures)
        OK(optics = kd_optics_new(ring->lattice, registry(), delta, &last_error));
    for (void *at = json_object_iter(figures); at; at = json_object_iter_next(figures, at)) {
        const char *name = json_object_iter_key(at);
        const char *kind = strstr(name, "tune") ? "tune" : (name[0] == 'c' ? "chromaticity" : name);
        const double expected = json_number_value(json_object_iter_value(at));
        g_test_message("%s: %.2g", name, value_of(optics, name) - expected);
        g_assert_cmpfloat_with_epsilon(value_of(optics, name), expected,
                                       json_number_value(json_object_get(tolerances, kind)) *
                                           (name[0] == 'm' ? expected : 1));
    }
}

static void compare_radiation(const machine *ring, json_t *figures)
{
    const double tolerance = json_number_value(json_object_get(ring->facts, "radiation_tolerance"));
    g_autoptr(kd_optics) optics = NULL;
    OK(optics = kd_optics_new(ring->lattice, registry(), NAN, &last_error));
    for (void *at = json_object_iter(figures); at; at = json_object_iter_next(figures, at)) {
        const double expected = json_number_value(json_object_iter_value(at));
        g_assert_cmpfloat_with_epsilon(value_of(optics, json_object_iter_key(at)), expected,
                                       tolerance *
                                           (expected ? expected : value_of(optics, "emittance_x")));
    }
}

static void set_knobs(const machine *ring, json_t *knobs)
{
    for (void *at = json_object_iter(knobs); at; at = json_object_iter_next(knobs, at)) {
        g_autofree char *key = g_strconcat("variables.", json_object_iter_key(at), NULL),
                        *value =
                            g_strdup_printf("%.17g", json_number_value(json_object_iter_value(at)));
        OK(kd_lattice_set(ring->lattice, key, value, &last_error));
    }
}

static void agrees_with_its_own_code(const setting *where)
{
    g_auto(machine) ring = {0};
    if (!open_machine(&ring))
        return;
    const json_t *changed = json_object_get(ring.facts, "changed");
    if (where == &on_cpu) {
        compare_optics(&ring, json_object_get(ring.facts, "optics"), 0);
        compare_optics(&ring, json_object_get(ring.facts, "optics_6d"), NAN);
    }
    if (where == &on_cpu && json_object_get(ring.facts, "optics_6d"))
        compare_radiation(&ring, json_object_get(ring.facts, "radiation"));
    if (json_object_get(ring.facts, "turns"))
        compare_beams(&ring, "expected.csv", where);
    if (!changed)
        return;
    set_knobs(&ring, json_object_get(changed, "set"));
    compare_optics(&ring, json_object_get(changed, "optics"), 0);
    compare_beams(&ring, json_string_value(json_object_get(changed, "expected")), where);
}

TESTS_OF_THIS_FILE
{
    const char *const cases[] = {
        "optics/psb_thin",         "optics/sps_thin",      "optics/lep_thick",
        "rings/clic_dr_table",     "rings/leir_solenoids", "rings/psb_knobs",
        "rings/lhc_beam_beam",     "rings/hllhc_crab",     "rings/sps_space_charge",
        "rings/clic_dr_radiation", "rings/at_soleil"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/real-rings/", cases[i], NULL);
        add_device_test(path, agrees_with_its_own_code);
    }
}
