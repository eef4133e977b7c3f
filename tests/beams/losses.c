/* Cuts and the separatrix, against the analytic bucket and against tracking. */
#include "support.h"

#include <kickdrift/reference.h>

#define NO_BEAM "'beam': {}"

static int64_t *lost_turns(kd_tracker *tracker)
{
    const int64_t count = kd_tracker_get_particle_count(tracker);
    int64_t *turns = g_new(int64_t, count);
    g_autofree int64_t *elements = g_new(int64_t, count);
    OK(kd_tracker_read_losses(tracker, 0, count, turns, elements, &last_error));
    return turns;
}

static void cuts_freeze(const setting *where)
{
    const double dt[] = {2e-9, 0.9e-9, 3.1e-9, 2e-9, 2e-9, 1e-9, 2.55e-9};
    const double dE[] = {0, 0, 0, -2.1e3, 1.1e3, 0, 0};
    const int64_t expected[] = {-1, 0, 0, 0, 0, -1, 5};
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(SPS, NO_BEAM,
                "{'type': 'cut', 'min_dt': 1e-9, 'min_dE': -2e3, 'max_dE': 1e3,"
                " 'max_dt': {'turn': [0, 9], 'value': [3e-9, 2.1e-9]}}, {'type': 'moments'},"
                "{'type': 'profile', 'bins': 5, 'from': 0, 'to': 5e-9}," LINEAR_DRIFT),
        where, G_N_ELEMENTS(dt), dt, dE);
    track(tracker, 20);
    g_autofree int64_t *turns = lost_turns(tracker);
    g_autofree double *after = column(tracker, "dt");
    g_assert_cmpmem(turns, sizeof expected, expected, sizeof expected);
    g_assert_cmpmem(after, sizeof dt, dt, sizeof dt);
    double moments[6], counts[5];
    OK(kd_tracker_read_record(tracker, 0, moments, 6, &last_error));
    OK(kd_tracker_read_buffer(tracker, "profile", "counts", counts, 5, &last_error));
    g_assert_cmpfloat(moments[0], ==, 2);
    assert_close(moments[1], 1.5e-9, 1e-15);
    g_assert_cmpfloat(counts[0] + counts[1] + counts[2] + counts[3] + counts[4], ==, 2);
}

static void refuse(const char *text, const char *message)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    kd_error *error = NULL;
    refused(kd_tracker_new(lattice, registry(), KD_PRECISION_DOUBLE, &error), &error, message);
}

static void mistakes(void)
{
    refuse(LATTICE(SPS, NO_BEAM, "{'type': 'cut'}," DRIFT), "it has no limit");
    refuse(LATTICE(SPS, NO_BEAM, "{'type': 'cut', 'min_dE': 1e6, 'max_dE': -1e6}," DRIFT),
           "max_dE: -1e+06 is not above");
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(SPS, BUNCH(10),
                      "{'type': 'separatrix'}," KICK
                      ", {'type': 'rf_kick', 'harmonic': 462, 'voltage': 1e5}," DRIFT),
              &on_cpu);
    g_autofree char *warnings = all_warnings(tracker);
    assert_mentions(warnings, "raise \"points\" to 240");
}

typedef struct {
    double charge, gamma_transition, step, offset; /* e, 1, eV a turn, Hz */
} ring_case;

/* The textbook separatrix of one system, with the phase counted so that 0 < stable < pi/2:
 * dE^2 = (V beta^2 E/(pi h |eta|)) (cos x + cos s - (pi - s - x) sin s). Before the kick it lies
 * lower by half of that, and on a ramp it keeps up with the period. Particles 0.2% inside it must
 * stay, and those as far outside, or beside the bucket, must go. */
static void check_bucket(const setting *where, ring_case ring, int buckets)
{
    enum { PHASES = 200, COUNT = 4 * PHASES };
    const double energy = 26e9, voltage = 2e6, harmonic = 4620;
    const double gamma = energy / PROTON_MASS, beta2 = 1 - 1 / (gamma * gamma);
    const double eta = pow(ring.gamma_transition, -2) - 1 / (gamma * gamma);
    const double period = 6911.56 / (sqrt(beta2) * KD_SPEED_OF_LIGHT);
    const double omega = 2 * G_PI * (harmonic / period + ring.offset);
    const double center = -2 * G_PI * ring.offset / omega * beta2 * energy / eta;
    const double stable = asin(fabs(ring.step / ring.charge) / voltage);
    const double scale =
        2 * fabs(ring.charge) * voltage * beta2 * energy / (omega * period * fabs(eta));
    const double edge = ring.step == 0 ? 2e-3 : 4e-3; /* a growing bucket gets more room */
    double dt[COUNT], dE[COUNT];
    bool stays[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const double x = G_PI - stable - 2 * G_PI * (floor(i / 4.0) + 0.5) / PHASES;
        const double square = cos(x) + cos(stable) - (G_PI - stable - x) * sin(stable);
        const double margin = i % 2 ? 0.004 * fabs(square) + edge : -2e-5;
        const double slowed = ring.step < 0 ? -x : x, phase = eta > 0 ? G_PI - slowed : slowed;
        dt[i] = (phase + (ring.charge < 0 ? G_PI : 0) + 2 * G_PI * (i % 7 - 1) * buckets) / omega;
        dE[i] = center + (i & 2 ? -1 : 1) * sqrt(scale * fmax(0, square + margin));
        const double kick = ring.charge * voltage * sin(omega * dt[i]) - ring.step;
        const double stretch = -ring.step / (energy * beta2 * gamma * gamma);
        dE[i] += stretch * dt[i] / period * beta2 * energy / eta - kick / 2;
        stays[i] = square + margin > 0 && margin < 0;
        if (square + margin <= 0 && square > -edge)
            dE[i] = 1e9; /* too near the edge to tell */
    }
    g_autofree char *text = g_strdup_printf(
        LATTICE("'ring': {'particle': {'mass': %.17g, 'charge': %g}, 'circumference': 6911.56,"
                "'gamma_transition': %g, 'total_energy': {'turn': [0, 1], 'value': [26e9, %.17g]}}",
                NO_BEAM,
                "{'type': 'separatrix'}, {'type': 'rf_kick', 'harmonic': 4620, 'voltage': 2e6,"
                "'frequency_offset': %g}," LINEAR_DRIFT),
        PROTON_MASS, ring.charge, ring.gamma_transition, energy + ring.step, ring.offset);
    g_autoptr(kd_tracker) tracker = start_with(text, where, COUNT, dt, dE);
    track(tracker, 1);
    g_autofree int64_t *turns = lost_turns(tracker);
    int kept = 0;
    for (int i = 0; i < COUNT; i++) {
        g_assert_cmpint(turns[i], ==, stays[i] ? -1 : 0);
        kept += stays[i];
    }
    g_assert_cmpint(kept, >, COUNT / 10);
}

static void analytic_bucket(const setting *where)
{
    const double charges[] = {1, -2}, transitions[] = {22.8, 40}, steps[] = {0, 1.6e6, -0.5e6};
    for (int k = 0; k < 12; k++)
        check_bucket(where, (ring_case){charges[k % 2], transitions[k / 2 % 2], steps[k / 4], 0},
                     700);
    check_bucket(where, (ring_case){1, 22.8, 0.5e6, 300}, 700);
    setting single = *where;
    single.precision = KD_PRECISION_SINGLE;
    check_bucket(&single, (ring_case){1, 22.8, 1e6, 0}, 0);
}

#define SLOW_RAMP                                                                                  \
    "'ring': {'particle': 'proton', 'circumference': 6911.56, 'gamma_transition': 22.8,"           \
    "'total_energy': {'turn': [0, 1e4], 'value': [200e9, 200.2e9]}}"
#define DOUBLE_RF                                                                                  \
    "{'type': 'rf_kick', 'harmonic': 4620, 'voltage': 2e5},"                                       \
    "{'type': 'rf_kick', 'harmonic': 9240, 'voltage': 1.8e5, 'phase': 0.3}," LINEAR_DRIFT

/* On a ramp, what is in no bucket falls behind for good. The well has two minima. */
static void agrees_with_tracking(const setting *where)
{
    enum { SIDE = 40, COUNT = SIDE * SIDE };
    double dt[COUNT], dE[COUNT];
    for (int i = 0; i < COUNT; i++) {
        dt[i] = 5e-9 * (i % SIDE + 0.5) / SIDE;
        dE[i] = 1.4e8 * (floor((double)i / SIDE) - 19.5) / SIDE;
    }
    g_autoptr(kd_tracker) judged = start_with(
        LATTICE(SLOW_RAMP, NO_BEAM, "{'type': 'separatrix'}," DOUBLE_RF), where, COUNT, dt, dE);
    g_autoptr(kd_tracker) unjudged =
        start_with(LATTICE(SLOW_RAMP, NO_BEAM, DOUBLE_RF), where, COUNT, dt, dE);
    track(judged, 1);
    track(unjudged, 10000);
    g_autofree int64_t *turns = lost_turns(judged);
    g_autofree double *after = column(unjudged, "dt");
    int held = 0, wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        held += turns[i] < 0;
        wrong += (turns[i] < 0) != (fabs(after[i] - dt[i]) < 5e-9);
    }
    g_test_message("%d held, %d judged wrongly", held, wrong);
    g_assert_true(held > COUNT / 4 && held < 3 * COUNT / 4);
    g_assert_cmpint(wrong, <=, held / 100);
}

/* The wave moves by half a bucket in 500 turns, and the bucket must move with it. */
static void follows_the_wave(const setting *where)
{
    g_autoptr(kd_tracker) tracker =
        start(LATTICE(SPS, BUNCH(500),
                      "{'type': 'separatrix'}, {'type': 'rf_kick', 'harmonic': 4620,"
                      "'voltage': 2e6, 'frequency_offset': 43}," LINEAR_DRIFT),
              where);
    track(tracker, 500);
    g_autofree double *dt = column(tracker, "dt");
    g_assert_cmpfloat(fabsl(mean_of(dt, 500)), <, 0.2e-9);
    g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), ==, 0);
}

static void acts_when_due(const setting *where)
{
    const double dt[] = {2.5e-9, 2.5e-9}, dE[] = {0, 5e8};
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE(SPS, NO_BEAM, KICK ", {'type': 'separatrix', 'every': 7, 'first_turn': 10}," DRIFT),
        where, 2, dt, dE);
    track(tracker, 15);
    g_autofree double *lost = column(tracker, "dt");
    track(tracker, 15);
    g_autofree double *later = column(tracker, "dt");
    g_autofree int64_t *turns = lost_turns(tracker);
    g_assert_true(turns[0] == -1 && turns[1] == 14 && later[1] == lost[1]);
}

TESTS_OF_THIS_FILE
{
    add_device_test("/losses/cuts-freeze", cuts_freeze);
    g_test_add_func("/losses/mistakes", mistakes);
    add_device_test("/losses/analytic-bucket", analytic_bucket);
    add_device_test("/losses/agrees-with-tracking", agrees_with_tracking);
    add_device_test("/losses/follows-the-wave", follows_the_wave);
    add_device_test("/losses/acts-when-due", acts_when_due);
}
