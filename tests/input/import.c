/* kickdrift import: old spellings and bad files. python/tests has xtrack and MAD-X.
 */
#include "shell.h"

#include <kickdrift/formats.h>

#define LINE(element)                                                                              \
    "{'particle_ref': {'mass0': 1e9, 'q0': 1, 'p0c': [2e9], 't': NaN}, 'element_names': ['a/b', "  \
    "'d', 'a/b'], 'elements': {'d': {'__class__': 'Drift', 'length': 1},"                          \
    "'unused': {'__class__': 'Wire'}, 'p': {'__class__': 'Replica', 'parent_name': 'd'}, 'a/b': "  \
    "{'__class__': " element "}}}"

static void import_text(const char *text, const char *options, int status, const char *out,
                        const char *err)
{
    g_autofree char *quoted = with_quotes(text);
    g_autofree char *command = g_strconcat("$K import other -o /dev/stdout ", options, NULL);
    g_free(scratch_file("other", quoted));
    g_autofree char *wanted = with_quotes(out);
    expect(command, status, wanted, err);
}

static void old_spellings(void)
{
    const char *const cases[][2] = {
        {LINE("'CombinedFunctionMagnet', '_length': 2, 'h': 0.125, 'k0': 'from_h', 'k1': 0.5, "
              "'_model': 4, 'integrator': 3, '_edge_entry_model': -1, 'edge_entry_angle': 1"),
         "'a_b': {'type': 'bend', 'length': 2.0, 'k1': 0.5, 'angle': 0.25, 'model': 'matrix', "
         "'integrator': 'uniform'}"},
        {LINE("'Bend', 'length': 2, 'angle': 0.5, 'k0': 0.125, 'k0_from_h': false, 'model': "
              "'expanded'"),
         "'angle': 0.5, 'k0': 0.125, 'model': 'matrix'}"},
        {LINE("'Bend', 'length': 2, 'angle': 0.5, '_k0': 0.125, 'k0_from_h': true, 'integrator': "
              "'yoshida4'"),
         "'angle': 0.5, 'integrator': 'yoshida6'}"},
        {LINE("'Multipole', 'knl': [0, 1, 0], '_sin_rot_s': 0.0, '_cos_rot_s': -1.0, '_shift_x': "
              "0.5"),
         "'normal': [0.0, 1.0], 'shift_x': 0.5, 'roll': 3.14159"},
        {LINE("'Multipole', 'ksl': [1e-3], '_sin_rot_s': -999, '_cos_rot_s': -999, 'hyl': 0"),
         "{'type': 'multipole', 'skew': [0.001]}"},
        {LINE("'DipoleEdge', 'h': 0.25, 'e1': 0.5, 'r21': 1, 'side': 'exit'"),
         "'k0': 0.25, 'angle': 0.5}"},
        {LINE("'SRotation', 'angle': 180"), "{'type': 'frame', 'roll': 3.14159"},
        {LINE("'XYShift', 'dx': 0.5"), "{'type': 'frame', 'shift_x': 0.5}"},
        {LINE("'Cavity', 'voltage': 1, 'frequency': 2, 'lag': 90, 'phase': 1"),
         "'phase': 2.570796"},
        {LINE("'LimitRect', 'min_x': -Infinity, 'max_x': 0.5, 'max_y': 1e10"),
         "{'type': 'aperture', 'max_x': 0.5}"},
        {LINE("'BeamBeamBiGaussian2D', 'n_particles': 8, 'q0': -1, 'beta0': 0.5, 'sigma_x': 2, "
              "'sigma_y': 3, 'mean_y': 4, 'd_px': 5"),
         "'intensity': 8.0, 'charge': -1.0, 'sigma_x': 2.0, 'sigma_y': 3.0, 'speed': 0.5, "
         "'separation_y': 4.0, 'subtract': {'px': 5.0}}"},
        {LINE("'BeamBeamBiGaussian3D', 'old_interface': {'phi': 0.125, 'zeta_slices': [-1, 0], "
              "'charge_slices': [1, 3], 'sigma_11': 2, 'sigma_33': 4}"),
         "'share': [0.75, 0.25]}, 'moments': {'x_x': 2.0, 'y_y': 4.0}"},
        {LINE("'RFMultipole', 'frequency': 2, 'ksl': [1], '_ps': [90], 'order': 0"),
         "'frequency': 2.0, 'normal': [0.0], 'skew': [1.0], 'skew_phase': [1.570796"},
        {LINE("'Replica', 'parent_name': 'p'"), "'d': {'type': 'straight', 'length': 1.0}"},
        {LINE("'DriftSlice', 'parent_name': 'p', 'weight': 0.25"),
         "'a_b': {'type': 'straight', 'length': 0.25}"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        import_text(cases[i][0], "", 0, cases[i][1], "Imported 3 elements");
}

#define RADIATING(config, element)                                                                 \
    "{'particle_ref': {'mass0': 511e3, 'q0': -1, 'p0c': 2e9}, 'config': {" config "}, "            \
    "'element_names': ['b', 'a'], 'elements': {'b': {'__class__': 'RBend', 'length_straight': 1, " \
    "'angle': 0.25, 'radiation_flag': 2, 'delta_taper': 0.125}, 'a': {'__class__': " element "}}}"

static void radiation(void)
{
    const char *const cases[][2] = {
        {RADIATING("", "'Marker'"), "'radiation': 'quantum'"},
        {RADIATING("", "'Marker'"), "'exit': {'angle': 0.125, 'radiates': false}, 'taper': 0.125}"},
        {RADIATING("'XTRACK_MULTIPOLE_NO_SYNRAD': true", "'Quadrupole', 'length': 2"),
         "{'type': 'quadrupole', 'length': 2.0}"},
        {RADIATING("", "'Quadrupole', 'length': 2, 'delta_taper': 0.25"),
         "'length': 2.0, 'radiates': false}"},
        {RADIATING("", "'Multipole', 'knl': [0, 1], 'length': 2, 'radiation_flag': 3"),
         "'radiating_length': 2.0, 'normal': [0.0, 1.0]}"},
        {RADIATING("", "'ThinSliceRBend', 'parent_name': 'b', 'weight': 0.5, 'delta_taper': 0.25"),
         "], 'taper': 0.25}"},
        {RADIATING("", "'DipoleEdge', 'k': 1, 'delta_taper': 0.25"),
         "'taper': 0.25, 'radiates': false}"},
        {RADIATING("", "'Cavity', 'voltage': 1, 'harmonic': 1, 'phase_taper': 1, 'lag_taper': 90"),
         "'taper_phase': 2.570796"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        import_text(cases[i][0], "", 0, cases[i][1], "Imported 2 elements");
}

static void refusals(void)
{
    const char *const cases[][2] = {
        {LINE("'Multipole', 'hyl': 0.1"), "\"a/b\" (Multipole) has \"hyl\" set"},
        {LINE("'ReferenceEnergyIncrease', 'Delta_p0c': 1"), "Delta_p0c"},
        {LINE("'Multipole', 'knl': [NaN]"), "no number"},
        {LINE("'Quadrupole', 'length': 1, 'radiation_flag': 'on'"), "radiation_flag"},
        {LINE("'RBend', 'length_straight': 1, 'rbend_model': 'wavy-body'"), "wavy-body"},
        {LINE("'Cavity', 'absolute_time': 1, 'length': 1, 'num_kicks': 2"), "give it one kick"},
        {LINE("'SpaceChargeBiGaussian', 'length': 9"), "--drop SpaceChargeBiGaussian"},
        {LINE("'Replica', 'parent_name': 'a/b'"), "its parent is not in"},
        {"{'element_names': ['d'], 'elements': {'d': {'__class__': 'Drift', 'length': 1}}}",
         "give --particle and --momentum"},
        {"{'element_names': ['a', 'b'], 'config': {}, 'elements': {'a': {'__class__': 'Multipole', "
         "'radiation_flag': 1}, 'b': {'__class__': 'Multipole', 'radiation_flag': 2}}}",
         "configure_radiation"},
        {"{'element_names': ['d'],", "other:1: malformed JSON"},
        {"{'particle_ref': {'mass0': 1e9, 'p0c': 2e9, 'chi': [0.5]}, 'element_names': ['d'], "
         "'elements': {}}",
         "a chi of 0.5"},
        {LINE("'BeamBeamBiGaussian3D', '_flag_beamstrahlung': 2"), "has beamstrahlung"},
        {LINE("'FirstOrderTaylorMap', 'm1': [[1, 0], [0, 1]]"), "not 6 numbers"},
        {LINE("'IBSKineticKick'"), "add Kickdrift's \"intrabeam_scattering\""},
        {LINE("'LineSegmentMap', 'energy_ref_increment': 1"), "give the lattice a ramp"},
        {LINE("'LimitPolygon', 'x_vertices': [0, 1, 'a']"), "no list of numbers"},
        {"{}", "line.to_json"},
        {"qf: quadrupole, l=1;", "save its twiss table"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        import_text(cases[i][0], "", 2, "", cases[i][1]);
    import_text(cases[6][0], "--drop SpaceChargeBiGaussian", 0, "'a_b': {'type': 'marker'}",
                "3 elements: 1 m");
    import_text(cases[8][0], "--particle electron --momentum 1e9", 0, "'electron'", "");
    import_text(cases[0][0], "", 2, "", "no model for; change that in the source");
    import_text(LINE("'SplineBoris'"), "", 2, "", "no model for; put magnets");
    expect("gzip -c other | head -c 40 >cut.gz; $K import cut.gz -o made.json; status=$?; test ! "
           "-e made.json && exit $status",
           2, "", "cut off");
    expect("$K import other -o ./other", 2, "", "overwrite");
}

#define TABLE(rows)                                                                                \
    "@ MASS %le 1\r\n@ CHARGE %le 1\r\n@ ENERGY %le 2\r\n@ LENGTH %le 4\r\n* NAME KEYWORD S L "    \
    "K1L\r\n$ %s %s %le %le %le\r\n" rows

static void tables(void)
{
    import_text(TABLE("'Q' 'QUADRUPOLE' 2 1 0.5\r\n'Q' 'QUADRUPOLE' 4 1 0.25"), "", 0,
                "'gap', 'q', 'gap', 'q:2'", "2 m between its rows");
    import_text(TABLE("'Q' 'QUADRUPOLE' 2 1 0.5\r\n"), "", 2, "", "its LENGTH is 4");
    import_text(TABLE("'Q' 'QUADRUPOLE' 4 1"), "", 2, "", "other:7: 4 values for 5 columns");
    import_text(TABLE("'Q' 'QUADRUPOLE' 4 1 ****"), "", 2, "", "for K1L, which is no number");
    import_text(TABLE("'A' 'DRIFT' 3 3 0\n'B' 'DRIFT' 4 2 0"), "", 2, "",
                "other:8: \"b\" starts at 2 m");
    import_text(TABLE("'W' 'WIRE' 4 4 0"), "", 2, "", "\"w\" (WIRE)");
    import_text(TABLE("'W' 'WIRE' 4 4 0"), "--drop wire", 0, "'straight', 'length': 4.0",
                "leaves out \"w\"");
}

#define LIMITED(type, sizes)                                                                       \
    "@ MASS %le 1\n@ CHARGE %le 1\n@ PC %le 2\n* NAME KEYWORD L APERTYPE APER_1 APER_2 APER_3 "    \
    "APER_4\n'A' 'DRIFT' 1 '" type "' " sizes

static void apertures(void)
{
    const char *const taken[][2] = {
        {LIMITED("RECTANGLE", "0 0.5 0 0"), "'aperture', 'min_y': -0.5, 'max_y': 0.5}"},
        {LIMITED("ELLIPSE", "0 0.5 0 0"), "'aperture', 'min_y': -0.5, 'max_y': 0.5}"},
        {LIMITED("RECTELLIPSE", "0 0 0.5 0.25"), "'aperture', 'radius_x': 0.5, 'radius_y': 0.25}"},
        {LIMITED("CIRCLE", "0 0 0 0"), "'elements': [\n    'a'\n"},
        {"{'config': {'XTRACK_GLOBAL_XY_LIMIT': 0.5}, 'particle_ref': {'mass0': 1, 'p0c': 1},"
         "'element_names': ['d', 'm', 'd'], 'elements': {'m': {'__class__': 'Marker'}, 'd': "
         "{'__class__': 'Drift', 'length': 1}}}",
         "'d', 'global_limit', 'm', 'd', 'global_limit'"}};
    const char *const refused[][2] = {
        {LIMITED("RACETRACK", "0.02 0.02 0.03 0.01"), "corner_x: a corner of 0.03 m is larger"},
        {LIMITED("RACETRACK", "0.02 0.02 0.01 0.03"), "corner_y: a corner of 0.03 m is larger"},
        {LIMITED("POLYGON.TXT", "0 0 0 0"), "--drop APERTURE"},
        {LIMITED("NONE", "0 0.5 0 0"), "no APERTYPE"}};
    for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
        import_text(taken[i][0], "", 0, taken[i][1], "");
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        import_text(refused[i][0], "", 2, "", refused[i][1]);
}

/* A thin cell of 90 degrees has a chromaticity of -1/pi, and MAD-X's is that over beta = 0.6. */
#define CELL(chromaticity)                                                                         \
    "@ MASS %le 4\n@ CHARGE %le 1\n@ PC %le 3\n@ Q1 %le 0.25\n@ Q2 %le 0.25\n@ DQ1 %le -0.5305\n"  \
    "@ DQ2 %le " chromaticity "\n* NAME KEYWORD L K1L\n'F' 'MULTIPOLE' 0 1.41421356\n"             \
    "'A' 'DRIFT' 1 0\n'D' 'MULTIPOLE' 0 -1.41421356\n'A' 'DRIFT' 1 0"

static void chromaticity_is_checked(void)
{
    import_text(CELL("-0.5305"), "2>&1 | grep -c 'has the'", 1, "0", "");
    import_text(CELL("-0.6"), "", 0, "'straight'",
                "chromaticities -0.3183 and -0.3600 (DQ1 and DQ2 times beta), but the lattice "
                "-0.3183 and -0.3183");
}

static void tables_however_encoded(void)
{
    import_text(TABLE("'Q' 'QUADRUPOLE' 4 4 0.5\r\n"), "", 0, "'k1': 0.125", "");
    expect("set -e; $K import other -o plain; same() { cat > saved; $K import saved -o made; cmp "
           "made plain; }; tr -d '\n' < other | same; tr A-Z a-z < other | same;"
           "sed 's/ /\u00a0/g' other | same;"
           "for to in UTF-16 UTF-16BE; do iconv -t $to other | same; done;"
           "iconv -t UTF-16LE other | gzip | same",
           0, "", "");
}

static void keep_warning(void *user, const char *warning)
{
    g_string_append_printf(user, "%s\n", warning);
}

static void from_a_host(void)
{
    g_autoptr(kd_error) error = NULL;
    g_autoptr(GString) warnings = g_string_new(NULL);
    g_autofree char *text = with_quotes(LINE("'Wire', 'current': 1")),
                    *file = scratch_file("wired", text);
    kd_import_options options = {.size = sizeof options,
                                 .drop = (const char *const[]){"Wire", NULL},
                                 .particle = "electron",
                                 .momentum = 3e9,
                                 .on_warning = keep_warning,
                                 .user = warnings};
    g_autofree char *json = kd_import_lattice(file, &options, registry(), &last_error);
    OK(json);
    g_assert_cmpstr(warnings->str, ==, "--drop Wire leaves out \"a/b\"\n");
    g_auto(result) run =
        shell("$K import wired --drop Wire --particle electron --momentum 3e9 -o /dev/stdout");
    g_assert_cmpstr(json, ==, run.out);

    options.text = text;
    g_autofree char *same = kd_import_lattice("nowhere", &options, registry(), &last_error);
    g_assert_cmpstr(same, ==, json);
    options.drop = (const char *const[]){"Wyre", NULL};
    refused(kd_import_lattice("nowhere", &options, registry(), &error), &error,
            "nowhere: cannot import \"a/b\" (Wire)");
    assert_mentions(warnings->str, "--drop Wyre leaves out nothing");

    g_assert_null(kd_import_lattice(file, NULL, registry(), NULL));
    refused(kd_import_lattice("nowhere", NULL, registry(), &error), &error, "cannot read it");
    refused(kd_import_lattice(NULL, NULL, registry(), &error), &error, "file is NULL");
    refused(kd_import_lattice(file, NULL, NULL, &error), &error, "registry is NULL");
    options.size = 0;
    refused(kd_import_lattice(file, &options, registry(), &error), &error, "size is 0");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/import/from-a-host", from_a_host);
    g_test_add_func("/import/old-spellings", old_spellings);
    g_test_add_func("/import/radiation", radiation);
    g_test_add_func("/import/refusals", refusals);
    g_test_add_func("/import/tables", tables);
    g_test_add_func("/import/apertures", apertures);
    g_test_add_func("/import/chromaticity", chromaticity_is_checked);
    g_test_add_func("/import/tables-however-encoded", tables_however_encoded);
}
