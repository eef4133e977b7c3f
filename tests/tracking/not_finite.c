/* Particles that turn NaN or infinite. */
#include "shell.h"

#include <string.h>

#define WATCHED(drift)                                                                             \
    LATTICE(SPS, "'beam': {'intensity': 1e11}",                                                    \
            "{'type': 'moments'}, {'type': 'profile', 'name': 'wall', 'bins': 32, 'from': 0, "     \
            "'to': 5e-9, 'weights': 'linear', 'record_every': 1}," IMPEDANCE(                      \
                RESONATOR) ", {'type': 'damper', 'middle': 2.5e-9, 'gain': 0.01}," KICK "," drift)

enum { SOUND = 700, BAD = 3, TURNS = 20 };

/* The others, and all records, must be as if those were not there. */
static void leave_no_trace(const char *text, const setting *where, int64_t turn, int64_t element)
{
    double dt[BAD + SOUND] = {NAN, INFINITY, -INFINITY}, dE[BAD + SOUND] = {INFINITY, NAN, NAN};
    fill_with_quantiles(dt + BAD, SOUND, 2.4e-9, 0.3e-9);
    g_autoptr(kd_tracker) spoilt = start_with(text, where, BAD + SOUND, dt, dE),
                          clean = start_with(text, where, SOUND, dt + BAD, dE + BAD);
    kd_tracker *const both[] = {spoilt, clean};
    recording records[2] = {0};
    for (int k = 0; k < 2; k++) {
        OK(kd_tracker_set_weight(both[k], 1e8, &last_error));
        record_into(&records[k], both[k]);
        track(both[k], TURNS);
    }
    for (int m = 0; m < 3; m++)
        g_assert_cmpmem(records[0].of[m]->data, records[0].of[m]->len * sizeof(double),
                        records[1].of[m]->data, records[1].of[m]->len * sizeof(double));
    g_autofree double *found = column(spoilt, "dE"), *expected = column(clean, "dE");
    g_assert_cmpmem(found + BAD, SOUND * sizeof(double), expected, SOUND * sizeof(double));
    int64_t turns[BAD + SOUND], elements[BAD + SOUND];
    OK(kd_tracker_read_losses(spoilt, 0, BAD + SOUND, turns, elements, &last_error));
    for (int i = 0; i < BAD + SOUND; i++)
        g_assert_true(turns[i] == (i < BAD ? turn : -1) && elements[i] == (i < BAD ? element : -1));
    g_autofree char *warnings = all_warnings(spoilt);
    assert_mentions(warnings, "3 particles that are NaN or infinite");
    recording_clear(&records[0]);
    recording_clear(&records[1]);
}

static void poison_nothing(const setting *where)
{
    leave_no_trace(WATCHED(LINEAR_DRIFT), where, TURNS, -1);
    leave_no_trace(WATCHED(DRIFT), where, 0, 5);
    leave_no_trace(WATCHED(LINEAR_DRIFT ", {'type': 'cut', 'min_dt': -1}"), where, 0, 6);
}

#define WAKE_ALONE                                                                                 \
    LATTICE(SPS, "'beam': {'intensity': 1e11}", PROFILE(128) "," IMPEDANCE(RESONATOR) "," DRIFT)

/* Its dt still holds, so it is a charge in the right place that the next drift loses. */
static void no_energy_is_a_loss_at_the_drift(const setting *where)
{
    double dt[SOUND], dE[SOUND] = {NAN};
    fill_with_quantiles(dt, SOUND, 2.4e-9, 0.4e-9);
    g_autoptr(kd_tracker) spoilt = start_with(WAKE_ALONE, where, SOUND, dt, dE);
    dE[0] = -26e9;
    g_autoptr(kd_tracker) stopped = start_with(WAKE_ALONE, where, SOUND, dt, dE);
    track(spoilt, 3);
    track(stopped, 3);
    g_autofree double *found = column(spoilt, "dE"), *expected = column(stopped, "dE");
    g_assert_cmpmem(found + 1, (SOUND - 1) * sizeof(double), expected + 1,
                    (SOUND - 1) * sizeof(double));
    g_assert_cmpint(kd_tracker_count_losses(spoilt, NULL), ==, 1);
}

static void are_not_outside(const setting *where)
{
    for (int outside = 0; outside <= SOUND / 20; outside += SOUND / 20) {
        double dt[SOUND], dE[SOUND] = {0};
        fill_with_quantiles(dt, SOUND, 2.4e-9, 0.4e-9);
        for (int i = 0; i < SOUND / 10 + outside; i++)
            dt[(int64_t)6 * i] = i < SOUND / 10 ? NAN : 7e-9;
        g_autoptr(kd_tracker) tracker = start_with(WAKE_ALONE, where, SOUND, dt, dE);
        track(tracker, 3);
        g_autofree char *warnings = all_warnings(tracker);
        assert_mentions(warnings, "70 particles that are NaN");
        if (outside)
            assert_mentions(warnings, " 5% of the particles were outside");
        else
            g_assert_null(strstr(warnings, "were outside"));
    }
}

static const char head_tail[] = LATTICE(
    SPS,
    "'beam': {'intensity': 1e11, 'particles': 1, 'distribution': {'type': 'gaussian_6d', "
    "'sigma_dt': 0.3e-9, 'x': {'emittance': 2e-6}, 'y': {'emittance': 2e-6, 'offset': 1e-4}}}",
    "{'type': 'moments'}, {'type': 'position_monitor'}, {'type': 'profile', 'name': 'wall', "
    "'bins': 32, 'from': 0, 'to': 5e-9, 'record_every': 1}," IMPEDANCE(
        RESONATOR) ", {'type': 'slices', 'bins': 20, 'from': 0, 'to': 5e-9, 'record_every': 1},"
                   "{'type': 'wake', 'slices': 'slices', 'sources': [{'type': "
                   "'transverse_resonator', 'shunt_impedance': 7e6, 'frequency': 1.3e9, "
                   "'quality_factor': 1}]}, {'type': 'transverse_map', 'x': {'tune': 20.13, "
                   "'beta': 54}, 'y': {'tune': 20.18, 'beta': 54}}," KICK "," LINEAR_DRIFT);

/* Some are neighbours, and some are at the ends. */
static bool is_spoilt(int64_t i, int64_t count)
{
    return i % 1009 < 3 || i % 401 == 77 || i == count - 1;
}

/* Spoils each of those in one transverse coordinate, and gives the others to `clean`. */
static int64_t part_beam(kd_tracker *spoilt, kd_tracker *clean, int64_t count)
{
    const char *const across[] = {"x", "px", "y", "py"};
    int64_t kept = 0;
    for (size_t c = 0; kd_tracker_get_column(spoilt, c); c++) {
        const char *name = kd_tracker_get_column(spoilt, c);
        g_autofree double *all = column(spoilt, name), *sound = g_new(double, count);
        kept = 0;
        for (int64_t i = 0; i < count; i++)
            if (!is_spoilt(i, count))
                sound[kept++] = all[i];
            else if (strcmp(name, across[i % 4]) == 0)
                all[i] = i % 3 ? NAN : -INFINITY;
        OK(c > 0 || kd_tracker_new_beam(clean, kept, &last_error));
        OK(kd_tracker_write(clean, name, 0, kept, sound, &last_error));
        OK(kd_tracker_write(spoilt, name, 0, count, all, &last_error));
    }
    return count - kept;
}

static void leave_no_trace_across(const setting *where, int64_t count)
{
    g_autoptr(kd_lattice) lattice = parse(head_tail);
    g_autofree char *particles = g_strdup_printf("%" G_GINT64_FORMAT, count);
    OK(kd_lattice_set(lattice, "beam.particles", particles, &last_error));
    g_autoptr(kd_tracker) spoilt = open_tracker(lattice, where),
                          clean = open_tracker(lattice, where);
    OK(kd_tracker_load_beam(spoilt, &last_error));
    const int64_t bad = part_beam(spoilt, clean, count);
    kd_tracker *const both[] = {spoilt, clean};
    recording records[2] = {0};
    for (int k = 0; k < 2; k++) {
        OK(kd_tracker_set_weight(both[k], 1e11 / (double)count, &last_error));
        record_into(&records[k], both[k]);
        track(both[k], 6);
    }
    for (int m = 0; m < 4; m++)
        g_assert_cmpmem(records[0].of[m]->data, records[0].of[m]->len * sizeof(double),
                        records[1].of[m]->data, records[1].of[m]->len * sizeof(double));
    g_autofree char *warnings = all_warnings(spoilt),
                    *expected = g_strdup_printf("%" G_GINT64_FORMAT " particles that are NaN", bad);
    assert_mentions(warnings, expected);
    recording_clear(&records[0]);
    recording_clear(&records[1]);
}

/* The smooth map never carries x into dt. A GPU has other kernels for each of these sizes. */
static void poison_nothing_across(const setting *where)
{
    setting single = *where;
    single.precision = KD_PRECISION_SINGLE;
    const int64_t sizes[] = {3001, 700001, 5000001};
    for (int k = 0; k < (strcmp(where->device, "cpu") == 0 ? 1 : 3); k++) {
        leave_no_trace_across(where, sizes[k]);
        leave_no_trace_across(&single, sizes[k]);
    }
}

#define ROOT                                                                                       \
    "$K run ring.json --beam in.csv --turns 5 --set 'elements[1]={\"type\": \"expression\", "      \
    "\"dE\": \"sqrt(dt)\"}' "

static void are_reported(void)
{
    expect("printf 'dt,dE\\n-1e-9,0\\n2e-9,0\\n' >in.csv;" ROOT "--save-beam a.csv", 0,
           "1 (1 lost)\n  not finite 1", "number 0, which \"drift\" met in turn 0");
    expect(ROOT "--set drift.solver=linear --save-beam a.csv && cat a.csv", 0,
           "lost_element\nnan,nan,5,-1\n", "1 particles turned NaN or infinite");
    expect(ROOT "--set drift.solver=linear --set 'elements=[{\"type\": \"drift\"}, {\"type\": "
                "\"expression\", \"dE\": \"sqrt(dt)\"}]' --turns 1",
           0, "(1 lost)", "1 particles turned NaN or infinite");
    expect("$K run ring.json --beam a.csv --turns 0 --save-beam b.csv && cmp a.csv b.csv", 0,
           "(1 lost)", "");
    expect(ROOT
           "--set drift.solver=linear --save-beam a.h5 && $K run ring.json --beam a.h5 --turns 0",
           0, "(1 lost)", "");
    expect(
        "printf 'dt,dE,lost_turn\\n0,0,-1\\n0,nan,-1\\n' >in.csv; $K run ring.json --beam in.csv",
        2, "", "in.csv:3: column \"dE\"");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/not-finite/poison-nothing", poison_nothing);
    add_device_test("/not-finite/poison-nothing-across", poison_nothing_across);
    add_device_test("/not-finite/no-energy", no_energy_is_a_loss_at_the_drift);
    add_device_test("/not-finite/not-outside", are_not_outside);
    g_test_add_func("/not-finite/reported", are_reported);
}
