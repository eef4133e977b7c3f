/* Tracking the caller's own arrays, a stretch at a time. */
#include "host_beam.h"

#include <string.h>

#define WAKE PROFILE(100) "," IMPEDANCE(RESONATOR)
#define SCATTER "{'type': 'scatter', 'rms': 2e6, 'limit': 6e7}"
#define RAMP_WITH_WAKE(particles)                                                                  \
    LATTICE(SPS_RAMP, BUNCH(particles), WAKE "," KICK ", {'type': 'moments', 'every': 7}," DRIFT)

static void same_bits_as_one_call(const setting *where)
{
    g_autoptr(kd_tracker) whole = start(RAMP_WITH_WAKE(3001), &on_cpu);
    g_auto(recording) expected = {0};
    record_into(&expected, whole);
    track(whole, 1000);
    for (int by_element = 0; by_element < 2; by_element++) {
        g_autoptr(kd_tracker) tracker = open_for_arrays(RAMP_WITH_WAKE(3001), where);
        g_auto(host_beam) beam = host_beam_new(RAMP_WITH_WAKE(3001));
        g_auto(recording) records = {0};
        record_into(&records, tracker);
        beam.with_state = by_element;
        const char *const names[] = {"impedance", "rf_kick", "moments", "drift"};
        for (int64_t turn = 0; by_element && turn < 1000; turn++)
            for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
                track_lent_to(tracker, &beam, where, turn,
                              kd_tracker_find_element(tracker, names[i], NULL));
        if (!by_element) {
            track_lent_to(tracker, &beam, where, 1, 0);
            beam.shift = 1;
            track_lent_to(tracker, &beam, where, 333, 0);
        }
        track_lent_to(tracker, &beam, where, 1000, 0);
        assert_beam_is(&beam, whole);
        g_assert_cmpmem(records.of[0]->data, records.of[0]->len * sizeof(double),
                        expected.of[0]->data, expected.of[0]->len * sizeof(double));
    }
}

/* Large enough for the GPU's kernels that load several particles at once. */
static void any_alignment(const setting *where)
{
    const char *const lattices[] = {RAMP_WITH_WAKE(450001),
                                    LATTICE(SPS_RAMP, BUNCH(450001), KICK "," SCATTER "," DRIFT)};
    for (size_t i = 0; i < G_N_ELEMENTS(lattices); i++) {
        g_autoptr(kd_tracker) whole = start(lattices[i], &on_cpu);
        g_autoptr(kd_tracker) tracker = open_for_arrays(lattices[i], where);
        g_auto(host_beam) beam = host_beam_new(lattices[i]);
        beam.with_state = beam.with_ids = true;
        track(whole, 10);
        track_lent_to(tracker, &beam, where, 5, 0);
        beam.shift = 1;
        track_lent_to(tracker, &beam, where, 10, 0);
        assert_beam_is(&beam, whole);
    }
}

static void swap(host_beam *beam, int64_t a, int64_t b)
{
    void *const arrays[] = {beam->columns[0], beam->columns[1], beam->columns[2], beam->state,
                            beam->ids};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++) {
        char kept[8], *bytes = arrays[i];
        memcpy(kept, bytes + 8 * a, 8);
        memmove(bytes + 8 * a, bytes + 8 * b, 8);
        memcpy(bytes + 8 * b, kept, 8);
    }
}

static void reverse(host_beam *beam)
{
    for (int64_t i = 0; i < beam->count / 2; i++)
        swap(beam, i, beam->count - 1 - i);
}

static void ids_follow_particles(const setting *where)
{
    const char *lattice = LATTICE(SPS, BUNCH(3001), WAKE "," KICK "," SCATTER "," DRIFT);
    g_autoptr(kd_tracker) whole = start(lattice, &on_cpu),
                          tracker = open_for_arrays(lattice, where);
    g_auto(host_beam) beam = host_beam_new(lattice);
    beam.with_state = beam.with_ids = true;
    track(whole, 200);
    track_lent_to(tracker, &beam, where, 100, 3);
    reverse(&beam);
    track_lent_to(tracker, &beam, where, 200, 0);
    reverse(&beam);
    assert_beam_is(&beam, whole);

    int64_t turns[3001], elements[3001], lost = 0;
    OK(kd_tracker_read_losses(whole, 0, beam.count, turns, elements, &last_error));
    for (int64_t i = 0; i < beam.count; i++) {
        lost += turns[i] >= 0;
        g_assert_cmpint(beam.state[i], ==, turns[i] < 0 ? 1 : -((turns[i] + 1) * 0x1000000 + 3));
    }
    g_assert_cmpint(lost, >, 100);
    g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), ==, lost);
}

/* Marking particles and leaving them out of the arrays are the same, weight included. */
static void caller_loses_particles(const setting *where)
{
    const char *lattice = LATTICE(SPS, BUNCH(450001), WAKE "," KICK "," LINEAR_DRIFT);
    g_autoptr(kd_tracker) marks = open_for_arrays(lattice, where);
    g_autoptr(kd_tracker) drops = open_for_arrays(lattice, where);
    g_auto(host_beam) marked = host_beam_new(lattice), dropped = host_beam_copy(&marked);
    track_lent_to(marks, &marked, where, 3, 0);
    track_lent_to(drops, &dropped, where, 3, 0);
    const int64_t kept[] = {300000, 1000, 0, 450001};
    marked.with_state = true;
    for (size_t step = 0; step < G_N_ELEMENTS(kept); step++) {
        for (int64_t i = 0; i < marked.count; i++)
            marked.state[i] = i < kept[step] ? i + 1 : -(i % 3);
        dropped.count = kept[step];
        track_lent_to(marks, &marked, where, 6 + 3 * (int64_t)step, 0);
        track_lent_to(drops, &dropped, where, 6 + 3 * (int64_t)step, 0);
        dropped.count = marked.count;
        memcpy(dropped.state, marked.state, (size_t)marked.count * sizeof(int64_t));
        assert_same_beam(&marked, &dropped);
    }
}

static void loss_needs_a_state(const setting *where)
{
    const char *lattice = LATTICE(SPS, BUNCH(100), KICK "," DRIFT);
    g_autoptr(kd_tracker) tracker = open_for_arrays(lattice, where);
    g_auto(host_beam) beam = host_beam_new(lattice);
    kd_error *error = NULL;
    beam.columns[1][7] = -26e9;
    refused(track_lent(tracker, &beam, where, (kd_position){0, 0}, (kd_position){3, 0}, &error),
            &error, "1 particle(s) were lost, but the beam has no \"state\"");
    const double before = beam.columns[0][7];
    beam.columns[1][7] = 1e6;
    track_lent_to(tracker, &beam, where, 4, 0);
    g_assert_cmpfloat(beam.columns[0][7], !=, before);
}

static void to_zeta_delta(host_beam *beam, int64_t i, const kd_reference *reference)
{
    const long double energy = (long double)reference->energy + beam->columns[1][i];
    beam->columns[0][i] *= -reference->beta * KD_SPEED_OF_LIGHT;
    beam->columns[1][i] = (double)(sqrtl((energy - reference->mass) * (energy + reference->mass)) /
                                       reference->momentum -
                                   1);
}

static void zeta_and_delta(const setting *where)
{
    const char *lattice = LATTICE(SPS_RAMP, BUNCH(20001), WAKE "," KICK "," SCATTER "," DRIFT);
    g_autoptr(kd_tracker) plain = open_for_arrays(lattice, where);
    g_autoptr(kd_tracker) foreign = open_for_arrays(lattice, where);
    g_auto(host_beam) expected = host_beam_new(lattice);
    expected.with_state = true;
    expected.state[5] = -99999999; /* as if lost in turn 4, but at no element */
    g_auto(host_beam) beam = host_beam_copy(&expected);
    beam.coordinates = KD_ZETA_DELTA;
    for (int64_t i = 0; i < beam.count; i++)
        if (i != 5)
            to_zeta_delta(&beam, i, kd_tracker_get_reference(foreign));
    track_lent_to(plain, &expected, where, 30, 0);
    track_lent_to(foreign, &beam, where, 30, 0);
    g_assert_cmpint(kd_tracker_count_losses(foreign, NULL), >, 10);
    for (int64_t i = 0; i < beam.count; i++) {
        if (i != 5)
            to_zeta_delta(&expected, i, kd_tracker_get_reference(plain));
        g_assert_cmpint(beam.state[i], ==, expected.state[i]);
        g_assert_cmpfloat_with_epsilon(beam.columns[0][i], expected.columns[0][i], 1e-12);
        g_assert_cmpfloat_with_epsilon(beam.columns[1][i], expected.columns[1][i], 1e-14);
    }
    g_auto(host_beam) before = host_beam_copy(&beam);
    track_lent_to(foreign, &beam, where, 31, 0);
    for (int64_t i = 0; i < beam.count; i++)
        g_assert_true(before.state[i] > 0 || beam.columns[0][i] == before.columns[0][i]);
}

/* The impedance reads the profile of the turn before, which a second beam must not inherit. */
static void going_back_starts_afresh(const setting *where)
{
    const char *lattice =
        LATTICE(SPS_RAMP, BUNCH(1001), IMPEDANCE(RESONATOR) "," KICK "," PROFILE(64) "," DRIFT);
    g_autoptr(kd_tracker) tracker = open_for_arrays(lattice, where);
    g_auto(host_beam) first = host_beam_new(lattice), second = host_beam_copy(&first);
    track_lent_to(tracker, &first, where, 300, 0);
    OK(track_lent(tracker, &second, where, (kd_position){0, 0}, (kd_position){300, 0},
                  &last_error));
    assert_same_beam(&first, &second);
}

static void skipped_profile_is_taken(const setting *where)
{
    g_autoptr(kd_tracker) whole = start(RAMP_WITH_WAKE(1001), &on_cpu);
    g_autoptr(kd_tracker) tracker = open_for_arrays(RAMP_WITH_WAKE(1001), where);
    g_auto(host_beam) beam = host_beam_new(RAMP_WITH_WAKE(1001));
    track(whole, 30);
    for (int64_t turn = 0; turn < 30; turn++)
        OK(track_lent(tracker, &beam, where, (kd_position){turn, 1}, (kd_position){turn + 1, 0},
                      &last_error));
    assert_beam_is(&beam, whole);
}

static void beam_changes_device(void)
{
    const char *lattice =
        LATTICE(SPS_RAMP, BUNCH(1001), IMPEDANCE(RESONATOR) "," KICK "," PROFILE(64) "," DRIFT);
    if (skipped_without_gpu())
        return;
    g_autoptr(kd_tracker) whole = start(lattice, &on_cpu),
                          tracker = open_for_arrays(lattice, &on_cpu);
    g_auto(host_beam) beam = host_beam_new(lattice);
    track(whole, 60);
    for (int64_t step = 1; step <= 6; step++) {
        track_lent_to(tracker, &beam, step % 2 ? &on_gpu : &on_cpu, 10 * step, step % 3);
        g_assert_cmpstr(kd_tracker_get_device(tracker), ==, step % 2 ? "cuda:0" : "cpu");
    }
    assert_beam_is(&beam, whole);
}

static void read_buffers(const setting *where)
{
    const double dt[] = {1.1e-9, 1.1e-9, 1.1e-9, 9e-9}, dE[] = {1, 2, 3, 6};
    g_autoptr(kd_tracker) tracker = start_with(
        LATTICE("'ring': {'particle': 'muon-', 'circumference': 100, 'gamma_transition': 5, "
                "'momentum': 1e9}",
                "'beam': {'intensity': 4e9}",
                "{'type': 'moments'}," PROFILE(10) "," AT_POINTS(
                    "{'type': 'wake_table', 'time': [0, 4e-9], 'wake': [8e12, 0]}") "," DRIFT),
        where, 4, dt, dE);
    track(tracker, 1);
    double centers[10], counts[10], voltage[10], record[6];
    g_assert_cmpint(kd_tracker_find_buffer(tracker, "impedance", "voltage", NULL), ==, 10);
    OK(kd_tracker_read_centers(tracker, "impedance", "voltage", centers, 10, &last_error));
    assert_close(centers[0], 0.25e-9, 1e-15);
    assert_close(centers[9], 4.75e-9, 1e-15);
    OK(kd_tracker_read_buffer(tracker, "wall", "counts", counts, 10, &last_error));
    OK(kd_tracker_read_buffer(tracker, "impedance", "voltage", voltage, 10, &last_error));
    for (int k = 0; k < 10; k++) {
        g_assert_cmpfloat(counts[k], ==, k == 2 ? 3 : 0);
        g_assert_cmpfloat_with_epsilon(
            voltage[k], k < 2 ? 0 : 3e9 * KD_ELEMENTARY_CHARGE * (10 - k) * 1e12, 1e-9);
    }
    OK(kd_tracker_read_record(tracker, 0, record, 6, &last_error));
    g_assert_true(record[0] == 4 && record[2] == 3);

    kd_error *error = NULL;
    refused(kd_tracker_read_buffer(tracker, "wal", "counts", counts, 10, &error), &error,
            "did you mean \"wall\"?");
    refused(kd_tracker_read_buffer(tracker, "impedance", "kicks", counts, 10, &error), &error,
            "no buffer of doubles \"kicks\"");
    refused(kd_tracker_read_record(tracker, 1, record, 6, &error), &error, "no monitor 1");
    refused(kd_tracker_read_buffer(tracker, "wall", "counts", counts, 9, &error), &error,
            "10 values, but room for 9");
}

static void bad_arrays(void)
{
    const char *lattice = LATTICE(SPS, "'beam': {}", WAKE "," KICK "," DRIFT);
    g_autoptr(kd_tracker) tracker = open_for_arrays(lattice, &on_cpu);
    double values[9] = {0};
    void *columns[] = {values, values + 4};
    const kd_arrays good = {.size = sizeof good, .count = 4, .columns = columns, .column_count = 2};
    kd_arrays arrays = good;
    kd_error *error = NULL;
    refused(kd_tracker_bind(tracker, &good, &error), &error, "beam.intensity: missing");
    refused(kd_tracker_set_weight(tracker, NAN, &error), &error, "at least 0");
    OK(kd_tracker_set_weight(tracker, 1e5, &last_error));
    arrays.size = 0;
    refused(kd_tracker_bind(tracker, &arrays, &error), &error, "set it to sizeof(kd_arrays)");
    arrays = good, arrays.count = 5;
    refused(kd_tracker_bind(tracker, &arrays, &error), &error, "dt and dE overlap");
    arrays = good, arrays.count = -1;
    refused(kd_tracker_bind(tracker, &arrays, &error), &error, "a count from 0 up");
    arrays = good, arrays.columns = (void *[]){values, NULL};
    refused(kd_tracker_bind(tracker, &arrays, &error), &error, "the array dE is at");
    arrays = good, arrays.column_count = 1;
    refused(kd_tracker_bind(tracker, &arrays, &error), &error, "the lattice uses 2 columns");
    arrays = good, arrays.precision = KD_PRECISION_SINGLE;
    refused(kd_tracker_bind(tracker, &arrays, &error), &error, "give arrays of double");
    arrays = good, arrays.on_gpu = true;
    refused(kd_tracker_bind(tracker, &arrays, &error), &error, "GPU");
    OK(kd_tracker_set_device(tracker, "cuda", &last_error));
    refused(kd_tracker_bind(tracker, &good, &error), &error, "\"impedance\" is collective");
    OK(kd_tracker_set_device(tracker, "cpu", &last_error));
    OK(kd_tracker_bind(tracker, &good, &last_error));
    g_assert_cmpfloat(kd_tracker_get_reference(tracker)->weight, ==, 1e5);
}

TESTS_OF_THIS_FILE
{
    add_device_test("/chunks/same-bits", same_bits_as_one_call);
    add_device_test("/chunks/alignment", any_alignment);
    add_device_test("/chunks/ids", ids_follow_particles);
    add_device_test("/chunks/caller-loses", caller_loses_particles);
    add_device_test("/chunks/loss-needs-state", loss_needs_a_state);
    add_device_test("/chunks/zeta-delta", zeta_and_delta);
    add_device_test("/chunks/going-back", going_back_starts_afresh);
    add_device_test("/chunks/skipped-profile", skipped_profile_is_taken);
    g_test_add_func("/chunks/changes-device", beam_changes_device);
    add_device_test("/chunks/buffers", read_buffers);
    g_test_add_func("/chunks/bad-arrays", bad_arrays);
}
