/* Accelerator Toolbox's JSON. python/tests/test_at.py compares the maps with AT's own. */
#include "shell.h"

#define RING(properties, element)                                                                  \
    "{'atjson': 1, 'properties': {'energy': 3e9" properties "}, 'elements': [{'FamName': 'D', "    \
    "'PassMethod': 'DriftPass', 'Length': 1}, {'FamName': 'E', 'PassMethod': " element "}]}"
#define BEND "'Length': 1, 'BendingAngle': 0.785, 'PolynomB': [0, 0.5, 3], 'MaxOrder': 1"
#define QUADRUPOLE "'StrMPoleSymplectic4Pass', 'Length': 2, 'PolynomB': [0, 0.25, 0, 0.5]"

static void import_text(const char *text, int status, const char *out, const char *err)
{
    g_autofree char *quoted = with_quotes(text), *wanted = with_quotes(out);
    g_free(scratch_file("at.json", quoted));
    expect("$K import at.json -o /dev/stdout", status, wanted, err);
}

static void elements(void)
{
    const char *const cases[][2] = {
        {RING("", "'BndMPoleSymplectic4Pass', " BEND), "'angle': 0.785, 'k1': 0.5, 'entry'"},
        {RING("", "'BndMPoleSymplectic4Pass', " BEND), "[{'repeat': 8, "},
        {RING(", 'periodicity': 3", "'BndMPoleSymplectic4RadPass', " BEND), "'radiation': 'mean'"},
        {RING("", QUADRUPOLE ", 'FringeQuadExit': 1"),
         "'fringes': 'exit', 'normal': [0.0, 0.0, 0.0, 6.0]"},
        {RING("", QUADRUPOLE ", 'T1': [-0.5, 0, 0, 0, 0, 0], 'T2': [0.5, 0, 0, 0, 0, 0]"),
         "6.0], 'shift_x': 0.5}"},
        {RING("", QUADRUPOLE ", 'T1': [-0.5, 0, 0, 0, 0, 0], 'EApertures': [1, 2]"),
         "[{'type': 'frame', 'shift_x': 0.5}, {'type': 'aperture', "},
        {RING("", "'CorrectorPass', 'KickAngle': [0.5, 0.25]"), "'normal': [-0.5], 'skew': [0.25]"},
        {RING("", "'IdentityPass', 'Class': 'RFCavity', 'Voltage': 5, 'Frequency': 599584916"),
         "'voltage': 'rf_on * 5', 'harmonic': 2.0"},
        {RING("", "'RFCavityPass', 'Voltage': 5, 'Frequency': 6e8"), "'E', 'rf_slip'"},
        {RING(", 'particle': {'rest_energy': 1e9, 'charge': 2}", "'IdentityPass'"),
         "'mass': 1000000000.0, 'charge': 2.0"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        import_text(cases[i][0], 0, cases[i][1], "Imported");
}

static void refusals(void)
{
    const char *const cases[][2] = {
        {RING("", "'IdTablePass'"), "--drop IdTablePass"},
        {RING("", "'BndStrMPoleSymplectic4Pass'"), "put magnets"},
        {RING("", "7"), "elements[1] has no \"PassMethod\""},
        {RING("", "'IdentityPass', 'Length': 1"), "does not track"},
        {RING("", QUADRUPOLE ", 'R1': [1]"), "6 rows of 6"},
        {RING("", QUADRUPOLE ", 'T1': [0, 0, 0, 0, 1e-3, 0]"), "no shift or rotation"},
        {RING("", "'ThinMPolePass', 'PolynomA': [NaN]"), "no number"},
        {RING(", 'periodicity': 1e9", "'IdentityPass'"), "periodicity is 1e+09"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        import_text(cases[i][0], 2, "", cases[i][1]);
    expect("$K import ring.mat -o made.json", 2, "", "python -m kickdrift import 'ring.mat'");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/at/elements", elements);
    g_test_add_func("/at/refusals", refusals);
}
