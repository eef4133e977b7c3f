/* Host particles through the GPU in batches, against the whole beam on the CPU. */
#include "host_beam.h"

#include <string.h>

#define SCATTER(type) "{'type': '" #type "', 'rms': 2e6, 'limit': 6e7}"
#define LOSSY                                                                                      \
    LATTICE(SPS_RAMP, BUNCH(30001),                                                                \
            KICK "," SCATTER(scatter) ", {'type': 'moments', 'every': 9}," DRIFT)

/* So little memory that a batch is many pieces. */
#define SMALL_GPU "600000"

static const kd_position turn_0 = {0, 0};

static kd_tracker *open_text(const char *text, const setting *where)
{
    g_autoptr(kd_lattice) lattice = parse(text);
    return open_tracker(lattice, where);
}

static void submit(kd_tracker *tracker, host_beam *beam, int64_t first, int64_t count,
                   int64_t turns)
{
    const kd_arrays batch = host_beam_arrays(beam, first, count);
    OK(kd_tracker_submit(tracker, &batch, turn_0, (kd_position){turns, 0}, &last_error));
}

static void batches_make_the_whole(const setting *where)
{
    g_autoptr(kd_tracker) whole = start(LOSSY, &on_cpu);
    track(whole, 100);
    g_setenv("KICKDRIFT_GPU_MEMORY", SMALL_GPU, TRUE);
    for (int pinned = 0; pinned < 2; pinned++) {
        g_auto(host_beam) beam = host_beam_new(LOSSY);
        g_autoptr(kd_storage) pin = NULL;
        g_autoptr(kd_tracker) tracker = open_text(LOSSY, where);
        OK(!pinned || (pin = kd_storage_pin(where->device, beam.columns[1],
                                            (size_t)beam.count * sizeof(double), &last_error)));
        beam.with_state = true;
        beam.with_ids = pinned;
        const int64_t ends[] = {0, 11111, 11112, 11112, 20000, 30001};
        for (size_t i = 1; i < G_N_ELEMENTS(ends); i++) {
            OK(i < 3 || kd_tracker_collect(tracker, &last_error));
            submit(tracker, &beam, ends[i - 1], ends[i] - ends[i - 1], 100);
        }
        OK(kd_tracker_collect(tracker, &last_error) && kd_tracker_collect(tracker, &last_error));
        assert_beam_is(&beam, whole);
        g_assert_cmpint(kd_tracker_count_losses(tracker, NULL), ==,
                        kd_tracker_count_losses(whole, NULL));
        g_assert_true(g_str_has_prefix(kd_tracker_get_device(tracker), where->device));
    }
    g_unsetenv("KICKDRIFT_GPU_MEMORY");
}

static void loss_is_told_of_its_batch(const setting *where)
{
    const char *lattice = LATTICE(SPS, BUNCH(300), KICK "," DRIFT);
    g_autoptr(kd_tracker) tracker = open_text(lattice, where), whole = start(lattice, &on_cpu);
    g_auto(host_beam) beam = host_beam_new(lattice);
    kd_error *error = NULL;
    beam.columns[1][107] = -26e9;
    submit(tracker, &beam, 0, 100, 5);
    submit(tracker, &beam, 100, 100, 5);
    OK(kd_tracker_collect(tracker, &last_error));
    submit(tracker, &beam, 200, 100, 5);
    refused(kd_tracker_collect(tracker, &error), &error, "1 particle(s) were lost");
    OK(kd_tracker_collect(tracker, &last_error));
    track(whole, 5);
    g_autofree double *dt = column(whole, "dt");
    g_assert_cmpmem(beam.columns[0] + 200, 100 * sizeof *dt, dt + 200, 100 * sizeof *dt);
}

/* Elements are told the size of the beam, and a snapshot's stride shows what they were told. */
static void each_beam_is_counted(const setting *where)
{
    enum { STRIDE_AT = 2 + 2 * 10 }; /* after the turn, the time, and dt and dE of the sample */
    const char *lattice = LATTICE(
        SPS, BUNCH(300), "{'type': 'snapshot', 'every': 1, 'particles': 10}," KICK "," DRIFT);
    g_autoptr(kd_tracker) tracker = open_text(lattice, where);
    g_auto(host_beam) beam = host_beam_new(lattice);
    g_auto(recording) records = {0};
    record_into(&records, tracker);
    submit(tracker, &beam, 0, 100, 1);
    submit(tracker, &beam, 100, 200, 1);
    OK(kd_tracker_collect(tracker, &last_error) && kd_tracker_collect(tracker, &last_error));
    const kd_arrays whole = host_beam_arrays(&beam, 0, 300);
    OK(kd_tracker_bind(tracker, &whole, &last_error));
    OK(kd_tracker_track_range(tracker, turn_0, (kd_position){1, 0}, &last_error));
    const guint width = records.of[0]->len / 3;
    for (guint i = 0; i < 3; i++)
        g_assert_cmpfloat(g_array_index(records.of[0], double, STRIDE_AT + i * width), ==,
                          10 * (i + 1));
}

/* Whether its ids come as `first_id` or as an array, and in a bound beam as in a batch. */
static void each_beam_is_sampled(const setting *where)
{
    enum { PICKED = 10 };
    const double x_step = 0x1p-14; /* m; exact, and far inside the bound for runaways */
    const char *lattice = LATTICE(SPS, "'beam': {}",
                                  "{'type': 'snapshot', 'every': 1, 'particles': 10},"
                                  "{'type': 'position_monitor', 'particles': 10}," LINEAR_DRIFT);
    const char *names[] = {"dt", "dE", "x", "px", "y", "py"};
    const int64_t firsts[] = {0, 33, 1000}, counts[] = {33, 171, 100};
    for (int way = 0; way < 6; way++) {
        const int64_t first = firsts[way / 2], count = counts[way / 2];
        double values[6][171] = {0};
        int64_t ids[171];
        for (int64_t i = 0; i < count; i++) {
            values[1][i] = (double)(first + i);
            values[2][i] = values[1][i] * x_step;
            ids[i] = first + i;
        }
        void *columns[] = {values[0], values[1], values[2], values[3], values[4], values[5]};
        const kd_arrays arrays = {sizeof arrays,
                                  count,
                                  columns,
                                  6,
                                  .names = names,
                                  .ids = way % 2 ? ids : NULL,
                                  .first_id = way % 2 ? 0 : first};
        g_autoptr(kd_tracker) tracker = open_text(lattice, where);
        g_auto(recording) records = {0};
        record_into(&records, tracker);
        OK(first == 1000
               ? kd_tracker_bind(tracker, &arrays, &last_error) &&
                     kd_tracker_track(tracker, 1, &last_error)
               : kd_tracker_submit(tracker, &arrays, turn_0, (kd_position){1, 0}, &last_error) &&
                     kd_tracker_collect(tracker, &last_error));
        const int64_t stride = (count + PICKED - 1) / PICKED;
        for (int64_t k = 0; k < PICKED; k++) {
            const double dE = g_array_index(records.of[0], double, 2 + PICKED + k);
            g_assert_true(k * stride < count ? dE == (double)(first + k * stride) : isnan(dE));
            g_assert_cmpfloat(g_array_index(records.of[1], double, 2 + k), ==,
                              (double)(first + k) * x_step);
        }
    }
}

static void limit_must_be_in_bytes(void)
{
    if (skipped_without_gpu())
        return;
    const char *const limits[] = {"8G", "lots", "-1", "0", "nan"};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_setenv("KICKDRIFT_GPU_MEMORY", limits[i], TRUE);
        kd_error *error = NULL;
        g_autoptr(kd_tracker) tracker = open_text(LOSSY, &on_gpu);
        refused(kd_tracker_load_beam(tracker, &error), &error, "give a number of bytes");
    }
    g_unsetenv("KICKDRIFT_GPU_MEMORY");
}

static void misuse(const setting *where)
{
    g_autoptr(kd_tracker) tracker = open_text(LOSSY, where);
    g_auto(host_beam) beam = host_beam_new(LOSSY);
    const kd_position end = {1, 0};
    kd_error *error = NULL;
    beam.with_state = true;
    refused(kd_tracker_collect(tracker, &error), &error, "no batch is in flight");
    submit(tracker, &beam, 0, 100, 1);
    kd_arrays batch = host_beam_arrays(&beam, 99, 100);
    refused(kd_tracker_submit(tracker, &batch, turn_0, end, &error), &error, "shares memory");
    submit(tracker, &beam, 100, 100, 1);
    batch = host_beam_arrays(&beam, 200, 100);
    refused(kd_tracker_submit(tracker, &batch, turn_0, end, &error), &error, "collect one first");
    refused(kd_tracker_track(tracker, 1, &error), &error, "still in flight");
    g_clear_pointer(&tracker, kd_tracker_free);

    batch.column_count = 2;
    const char *const collective[][2] = {
        {LATTICE(SPS, BUNCH(1), PROFILE(64) "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT),
         "elements[1]: \"impedance\" is collective"},
        {LATTICE(SPS, BUNCH(1), KICK ", {'type': 'recenter', 'share': 0}," DRIFT),
         "cannot be split into independent batches"}};
    for (size_t i = 0; i < G_N_ELEMENTS(collective); i++) {
        g_autoptr(kd_tracker) other = open_text(collective[i][0], where);
        refused(kd_tracker_submit(other, &batch, turn_0, end, &error), &error, collective[i][1]);
    }
}

static void assert_streams_alike(const char *lattice, const setting *where, int64_t turns)
{
    g_autoptr(kd_tracker) whole = start(lattice, &on_cpu), tracker = start(lattice, where);
    g_auto(recording) expected = {0}, records = {0};
    record_into(&expected, whole);
    record_into(&records, tracker);
    assert_mentions(kd_tracker_get_device_description(tracker), "in batches");
    track(whole, turns);
    OK(kd_tracker_track_range(tracker, turn_0, (kd_position){7, 2}, &last_error));
    OK(kd_tracker_track_range(tracker, (kd_position){7, 2}, (kd_position){turns, 0}, &last_error));
    g_autofree double *a = column(whole, "dE"), *b = column(tracker, "dE");
    g_assert_cmpmem(a, 30001 * sizeof *a, b, 30001 * sizeof *b);
    for (size_t i = 0; i < G_N_ELEMENTS(records.of); i++)
        g_assert_cmpmem(records.of[i]->data, records.of[i]->len * sizeof(double),
                        expected.of[i]->data, expected.of[i]->len * sizeof(double));
}

/* Its monitors record the whole beam, to the bit. */
static void beam_too_large_for_the_gpu(void)
{
    if (skipped_without_gpu())
        return;
    g_setenv("KICKDRIFT_GPU_MEMORY", SMALL_GPU, TRUE);
    assert_streams_alike(LOSSY, &on_gpu, 100);
    assert_streams_alike(LOSSY, &on_gpu_unfused, 30);
    assert_streams_alike(
        LATTICE(SPS_RAMP, BUNCH(30001), "{'type': 'moments', 'every': 500}," KICK "," DRIFT),
        &on_gpu, 9000);
    assert_streams_alike(LATTICE(SPS_RAMP, BUNCH(30001),
                                 "{'type': 'moments'}," KICK
                                 "," SCATTER(sealed) "," DRIFT ", {'type': 'moments', 'every': 2}"),
                         &on_gpu, 30);
    g_autoptr(kd_tracker) tracker = open_text(
        LATTICE(SPS, BUNCH(30001), PROFILE(64) "," IMPEDANCE(RESONATOR) "," KICK "," DRIFT),
        &on_gpu);
    kd_error *error = NULL;
    refused(kd_tracker_load_beam(tracker, &error), &error, "a collective lattice cannot take them");
    g_unsetenv("KICKDRIFT_GPU_MEMORY");
}

TESTS_OF_THIS_FILE
{
    add_device_test("/batches/make-the-whole", batches_make_the_whole);
    add_device_test("/batches/losses", loss_is_told_of_its_batch);
    add_device_test("/batches/counted", each_beam_is_counted);
    add_device_test("/batches/sampled", each_beam_is_sampled);
    add_device_test("/batches/misuse", misuse);
    g_test_add_func("/batches/too-large", beam_too_large_for_the_gpu);
    g_test_add_func("/batches/gpu-memory-limit", limit_must_be_in_bytes);
}
