/* The cases of tests/reference, and any from outside, against BLonD. */
#include "support.h"

#include <jansson.h>

/* BLonD samples an impedance at points, and forgets it after a turn unless it is told otherwise. */
static void take_blonds_defaults(kd_lattice *lattice, const char *file)
{
    const char *const defaults[][2] = {{"sampling", "points"}, {"multi_turn", "none"}};
    json_t *root = json_load_file(file, 0, NULL), *element;
    size_t place;
    json_array_foreach(json_object_get(root, "elements"), place, element)
    {
        if (g_strcmp0(json_string_value(json_object_get(element, "type")), "impedance") != 0)
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++) {
            g_autofree char *key = g_strdup_printf("elements[%zu].%s", place, defaults[i][0]);
            if (!json_object_get(element, defaults[i][0]))
                OK(kd_lattice_set(lattice, key, defaults[i][1], &last_error));
        }
    }
    json_decref(root);
}

static void check_case(const char *folder, const setting *where)
{
    g_autofree char *lattice_file = g_build_filename(folder, "lattice.json", NULL);
    g_autofree char *case_file = g_build_filename(folder, "case.json", NULL);
    g_autofree char *expected_file = g_build_filename(folder, "expected.csv", NULL);
    json_t *facts = json_load_file(case_file, 0, NULL);
    const double tolerance = json_number_value(json_object_get(facts, "tolerance"));
    json_decref(facts);

    g_autoptr(kd_lattice) lattice = NULL;
    OK(lattice = kd_lattice_load(lattice_file, &last_error));
    take_blonds_defaults(lattice, lattice_file);
    g_autoptr(kd_tracker) tracker = open_tracker(lattice, where);
    OK(kd_tracker_load_beam(tracker, &last_error));
    if (where == &on_gpu)
        assert_mentions(kd_tracker_get_device_description(tracker), ", fused");
    track(tracker, kd_tracker_get_turns(tracker));

    g_autofree char *text = NULL;
    g_assert_true(g_file_get_contents(expected_file, &text, NULL, NULL));
    g_auto(GStrv) cells = g_strsplit_set(g_strchomp(text), ",\n", -1);
    const int64_t count = kd_tracker_get_particle_count(tracker);
    g_assert_cmpint(g_strv_length(cells), ==, 2 * (count + 1));
    for (int c = 0; c < 2; c++) {
        g_autofree double *result = column(tracker, cells[c]);
        g_autofree double *expected = g_new0(double, count);
        for (int64_t i = 0; i < count; i++)
            expected[i] = g_ascii_strtod(cells[2 * (i + 1) + c], NULL);
        const double spread = sqrt((double)covariance_of(expected, expected, count));
        for (int64_t i = 0; i < count; i++)
            g_assert_cmpfloat(fabs(result[i] - expected[i]) / spread, <=, tolerance);
    }
}

static void agrees_with_blond(const setting *where)
{
    g_auto(GStrv) path = g_strsplit(g_test_get_path(), "/", -1);
    g_autofree char *cases = data_path("tests/reference");
    g_autofree char *folder = g_build_filename(cases, path[2], NULL);
    check_case(folder, where);
}

static void outside_cases_agree(const setting *where)
{
    g_autofree char *cases = outside_cases("longitudinal");
    if (!cases)
        return;
    g_autoptr(GDir) listing = g_dir_open(cases, 0, NULL);
    g_assert_nonnull(listing);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *folder = g_build_filename(cases, name, NULL);
        g_test_message("%s", name);
        check_case(folder, where);
    }
}

TESTS_OF_THIS_FILE
{
    add_device_test("/reference/outside", outside_cases_agree);
    g_autofree char *cases = data_path("tests/reference");
    g_autoptr(GDir) listing = g_dir_open(cases, 0, NULL);
    g_assert_nonnull(listing);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_strconcat("/reference/", name, NULL);
        if (!g_str_has_suffix(name, ".md"))
            add_device_test(path, agrees_with_blond);
    }
}
