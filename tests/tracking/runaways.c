/* Beams that blow up. */
#include "stateful.h"

#include <string.h>

/* The damper has the wrong sign, so the centroid grows by e^(1/5) in a turn. */
#define UNSTABLE(drift)                                                                            \
    LATTICE(SPS,                                                                                   \
            "'beam': {'intensity': 1e11, 'particles': 3001, 'distribution': {'type': "             \
            "'gaussian_6d', 'sigma_dt': 3e-10, 'x': {'emittance': 2e-6}, 'y': {'emittance': "      \
            "2e-6, 'offset': 1e-3}}}",                                                             \
            "{'type': 'position_monitor'}, {'type': 'transverse_map', 'x': {'tune': 20.13, "       \
            "'beta': 54}, 'y': {'tune': 20.18, 'beta': 54, 'chromaticity': 20}}, "                 \
            "{'type': 'transverse_damper', 'y': {'damping_time': 5, 'beta': 54, 'phase': "         \
            "-1.5708}}, {'type': 'moments', 'every': 7}," KICK "," drift)

enum { TURNS = 400, RECORD = 11, ALIVE = 2 };

static kd_tracker *start_sized(const char *text, const setting *where, int64_t count)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autofree char *particles = g_strdup_printf("%" G_GINT64_FORMAT, count);
    OK(kd_lattice_set(lattice, "beam.particles", particles, &last_error));
    kd_tracker *tracker = open_tracker(lattice, where);
    OK(kd_tracker_load_beam(tracker, &last_error));
    return tracker;
}

/* The sign of a NaN differs between devices. */
static void assert_same_values(const double *a, const double *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        g_assert_true(a[i] == b[i] || (isnan(a[i]) && isnan(b[i])));
}

/* One beam goes straight through on the CPU. The other is cut into calls, each with a last record,
 * and is restored half way. */
static void compare_with_cpu(const char *text, const setting *where, int64_t count, int turns)
{
    setting threaded = *where;
    threaded.threads = 3;
    g_autoptr(GRand) random = g_rand_new_with_seed(15);
    g_autoptr(kd_tracker) whole = start_sized(text, &(setting){"cpu", false, 1, where->precision},
                                              count),
                          cut = start_sized(text, &threaded, count);
    g_autofree char *file = scratch_file("saved", NULL);
    g_auto(recording) expected = {0}, found = {0};
    record_into(&expected, whole);
    record_into(&found, cut);
    track(whole, turns);
    for (int done = 0, step = 0; done < turns; done += step) {
        step = g_rand_int_range(random, 1, 40);
        step = MIN(step, turns - done);
        kd_tracker_record_last_turn(cut, done + step);
        track(cut, step);
        OK(done > 50 || (kd_tracker_save(cut, file, NULL, &last_error) &&
                         kd_tracker_restore(cut, file, &last_error)));
    }
    g_assert_cmpuint(found.of[0]->len, ==, expected.of[0]->len);
    assert_same_values((double *)found.of[0]->data, (double *)expected.of[0]->data,
                       found.of[0]->len);
    g_autofree double *y = column(whole, "y"), *other_y = column(cut, "y");
    assert_same_values(y, other_y, count);
    g_autofree int64_t *losses = g_new(int64_t, 4 * count);
    OK(kd_tracker_read_losses(whole, 0, count, losses, losses + count, &last_error));
    OK(kd_tracker_read_losses(cut, 0, count, losses + 2 * count, losses + 3 * count, &last_error));
    g_assert_cmpmem(losses, 16 * count, losses + 2 * count, 16 * count);

    int64_t lost = 0;
    for (int64_t i = 0; i < count; i++) {
        lost += losses[i] >= 0;
        g_assert_true(losses[i] >= 0 ? !(fabs(y[i]) < 1) : fabs(y[i]) < 1);
        g_assert_true(losses[count + i] < 0 || losses[i] % 16 < 7);
    }
    g_assert_cmpint(lost, >, count / 2);
    if (kd_tracker_can_lose(whole))
        g_assert_cmpint(kd_tracker_count_losses(whole, NULL), ==,
                        kd_tracker_count_losses(cut, NULL));
    g_assert_cmpfloat(g_array_index(expected.of[0], double, RECORD *(turns - 1) + ALIVE), <,
                      0.5 * (double)count);
    g_autofree char *warnings = all_warnings(whole);
    assert_mentions(warnings, "particles had run away");
}

/* A GPU has other kernels for each of these sizes. */
static void same_bits_everywhere(const setting *where)
{
    setting single = *where;
    single.precision = KD_PRECISION_SINGLE;
    const int64_t sizes[] = {3001, 700001, 2500001};
    for (int k = 0; k < (strcmp(where->device, "cpu") == 0 ? 1 : 3); k++) {
        const int turns = k == 0 ? TURNS : 90;
        compare_with_cpu(UNSTABLE(DRIFT), where, sizes[k], turns);
        compare_with_cpu(UNSTABLE(LINEAR_DRIFT), where, sizes[k], turns);
        compare_with_cpu(UNSTABLE(DRIFT), &single, sizes[k], turns);
        compare_with_cpu(UNSTABLE(LINEAR_DRIFT), &single, sizes[k], turns);
    }
}

/* dt of the second particle grows a thousandfold in a turn, and passes all sums' range between two
 * looks. */
static void along_the_ring(const setting *where)
{
    const double dt[] = {0, 1e-9, 0};
    g_autoptr(kd_tracker) tracker =
        start_with(LATTICE(SPS, "'beam': {}",
                           "{'type': 'moments'}, {'type': 'expression', 'dt': '1e3 * dt'}," DRIFT),
                   where, 3, dt, NULL);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    track(tracker, 40);
    int64_t turns[3], elements[3];
    OK(kd_tracker_read_losses(tracker, 0, 3, turns, elements, &last_error));
    g_assert_true(turns[0] == -1 && turns[1] == 16 && turns[2] == -1 && elements[1] == 0);
    for (int turn = 0; turn < 40; turn++)
        g_assert_cmpfloat(g_array_index(records.of[0], double, 8 * turn + ALIVE), ==,
                          turn < 8 ? 3 : 2);
}

static void the_bound_can_be_raised(void)
{
    g_autofree char *json = with_quotes(UNSTABLE(DRIFT));
    g_free(scratch_file("unstable.json", json));
    expect("$K run unstable.json --turns 90", 0, "", "had run away");
    expect("$K run unstable.json --turns 90 --set ring.runaway_bound=1e12", 0, "(0 lost)", "");
}

static void need_no_monitor(void)
{
    expect("$K run ring.json --turns 9 --set drift.solver=linear --set 'elements[0]={\"type\": "
           "\"expression\", \"dE\": \"1e150\"}' --save-beam b.csv",
           0, "(300 lost)", "300 particles ended beyond the bounds");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/runaways/same-bits", same_bits_everywhere);
    add_device_test("/runaways/longitudinal", along_the_ring);
    g_test_add_func("/runaways/bound", the_bound_can_be_raised);
    g_test_add_func("/runaways/no-monitor", need_no_monitor);
}
