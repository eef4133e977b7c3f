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
           0, "(1 lost)", "1 of them kept a finite dt");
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
    g_test_add_func("/not-finite/reported", are_reported);
}
