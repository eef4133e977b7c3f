/* Snapshots and histories, against the beam and the buffers that they copy. */
#include "support.h"

enum { PICKED = 300, POINTS = 192, STRIDE = 2 * PICKED, START, PERIOD, CENTER, HEIGHT };

static const double *row_of(const recording *records, size_t monitor, size_t row)
{
    const size_t length = 2 + kd_tracker_get_record_length(records->tracker, monitor);
    g_assert_cmpuint((row + 1) * length, <=, records->of[monitor]->len);
    return &g_array_index(records->of[monitor], double, row *length + 2);
}

static void check_snapshots(const setting *where)
{
    static const char text[] = LATTICE(SPS_RAMP, BUNCH(2000),
                                       "{'type': 'snapshot', 'every': 10, 'particles': 300}," KICK
                                       ", {'type': 'cut', 'max_dE': 3e7}," DRIFT);
    g_autoptr(kd_tracker) whole = start(text, where), stepped = start(text, where);
    g_auto(recording) records = {0};
    record_into(&records, whole);
    track(whole, 45);
    int lost = 0;
    for (size_t row = 0; row < 5; row++, track(stepped, 10)) {
        const double *record = row_of(&records, 0, row);
        g_autofree double *dt = column(stepped, "dt"), *dE = column(stepped, "dE");
        int64_t turns[2000], elements[2000];
        OK(kd_tracker_read_losses(stepped, 0, 2000, turns, elements, &last_error));
        g_assert_cmpfloat(record[STRIDE], ==, 7);
        for (int i = 0, id = 0; i < PICKED; i++, id += 7) {
            lost += id < 2000 && turns[id] >= 0;
            if (id < 2000 && turns[id] < 0)
                g_assert_true(record[i] == dt[id] && record[PICKED + i] == dE[id]);
            else
                g_assert_true(isnan(record[i]) && isnan(record[PICKED + i]));
        }
    }
    g_assert_cmpint(lost, >, 0);
}

static void snapshots_equal_the_beam(const setting *where)
{
    setting single = *where;
    single.precision = KD_PRECISION_SINGLE;
    check_snapshots(where);
    check_snapshots(&single);
}

/* A stationary bucket is sqrt(2 V beta^2 E/(pi h |eta|)) |sin(phase/2)| high above transition. */
static void snapshot_has_the_separatrix(const setting *where)
{
    g_autoptr(kd_tracker) tracker = start(
        LATTICE(SPS, BUNCH(10),
                "{'type': 'snapshot', 'every': 300, 'particles': 300}, {'type': 'rf_kick',"
                "'harmonic': 4620, 'voltage': {'turn': [0, 600], 'value': [1e6, 3e6]}}," DRIFT),
        where);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track(tracker, 601);
    const kd_reference *at = kd_tracker_get_reference(tracker);
    for (size_t row = 0; row < 3; row++) {
        const double *record = row_of(&records, 0, row);
        const double height = sqrt(2e6 * (double)(row + 1) * at->beta * at->beta * at->energy /
                                   (G_PI * 4620 * at->slip_factor));
        g_assert_true(record[START] == 0 && record[CENTER] == 0);
        assert_close(record[PERIOD], at->period / 4620, 1e-14);
        for (int k = 0; k < POINTS; k++)
            g_assert_cmpfloat_with_epsilon(record[HEIGHT + k], height * sin(G_PI * k / POINTS),
                                           1e-4 * height);
    }
}

static void check_history(const recording *records, size_t monitor, size_t row, kd_tracker *stepped,
                          const char *element, const char *buffer)
{
    enum { WINDOWS = 3, BINS = 40, ALL = WINDOWS * BINS };
    const double *record = row_of(records, monitor, row);
    double values[ALL], centers[ALL], largest = 0;
    OK(kd_tracker_read_buffer(stepped, element, buffer, values, ALL, &last_error));
    OK(kd_tracker_read_centers(stepped, element, buffer, centers, ALL, &last_error));
    g_assert_cmpmem(record + WINDOWS + 1, sizeof values, values, sizeof values);
    for (int i = 0; i < ALL; i++) {
        assert_close(record[i / BINS] + (i % BINS + 0.5) * record[WINDOWS], centers[i], 1e-14);
        largest = fmax(largest, fabs(values[i]));
    }
    g_assert_cmpfloat(largest, >, 100);
}

static void histories_equal_the_buffers(const setting *where)
{
    static const char text[] = LATTICE(
        SPS_RAMP,
        "'beam': {'intensity': 1e11, 'particles': 3000, 'bunches': {'count': 3, 'spacing': 5},"
        "'distribution': {'type': 'gaussian', 'sigma_dt': 0.4e-9}}",
        "{'type': 'profile', 'name': 'wall', 'bins': 40, 'from': 0, 'to': 4.9e-9,"
        "'harmonic': 4620, 'record_every': 100}, {'type': 'impedance', 'profile': 'wall',"
        "'record_every': 100, 'sources': [" RESONATOR "]}," KICK "," DRIFT);
    g_autoptr(kd_tracker) whole = start(text, where), stepped = start(text, where);
    g_auto(recording) records = {0};
    record_into(&records, whole);
    track(whole, 350);
    for (size_t row = 0; row < 4; row++) {
        OK(kd_tracker_track_range(stepped, kd_tracker_get_position(stepped),
                                  (kd_position){100 * (int64_t)row, 2}, &last_error));
        check_history(&records, 0, row, stepped, "wall", "counts");
        check_history(&records, 1, row, stepped, "impedance", "voltage");
    }
}

TESTS_OF_THIS_FILE
{
    add_device_test("/monitors/snapshots-equal-the-beam", snapshots_equal_the_beam);
    add_device_test("/monitors/snapshot-has-the-separatrix", snapshot_has_the_separatrix);
    add_device_test("/monitors/histories-equal-the-buffers", histories_equal_the_buffers);
}
