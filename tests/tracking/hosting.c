/* Kickdrift as a guest: in the host program's threads, CUDA context and stream, and memory. */
#include "host_beam.h"

#include <dlfcn.h>
#include <malloc.h>
#include <string.h>

#define WAKE_RING(bins)                                                                            \
    LATTICE(SPS_RAMP, BUNCH(2001),                                                                 \
            PROFILE(bins) "," IMPEDANCE(RESONATOR) "," KICK ", {'type': 'moments'}," DRIFT)

/* The driver by name, so that the tests build without its header. All arguments are words. */
static int call_driver(const char *name, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t) = NULL;
    *(void **)&function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    g_assert_nonnull(function);
    return function(a, b, c, d);
}
#define DRIVER_(name, a, b, c, d, ...)                                                             \
    call_driver(name, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d))
#define DRIVER(...) DRIVER_(__VA_ARGS__, 0, 0, 0, 0)
#define CUDA(...) g_assert_cmpint(DRIVER(__VA_ARGS__), ==, 0)

typedef struct {
    const kd_lattice *lattice;
    const setting *where;
    double *dE;
} thread_job;

static void *track_in_thread(void *data)
{
    thread_job *job = data;
    kd_tracker *tracker = kd_tracker_new(job->lattice, registry(), KD_PRECISION_DOUBLE, NULL);
    g_assert_true(tracker && kd_tracker_set_device(tracker, job->where->device, NULL));
    kd_tracker_set_fusion(tracker, !job->where->unfused);
    kd_tracker_set_threads(tracker, 1);
    g_assert_true(kd_tracker_load_beam(tracker, NULL));
    for (int chunk = 0; chunk < 10; chunk++)
        g_assert_true(kd_tracker_track(tracker, 10, NULL));
    job->dE = g_new(double, 2001);
    g_assert_true(kd_tracker_read(tracker, "dE", 0, 2001, job->dE, NULL));
    kd_tracker_free(tracker);
    return NULL;
}

static void trackers_in_threads(const setting *where)
{
    enum { THREADS = 8 };
    g_autoptr(kd_lattice) direct = parse(WAKE_RING(100)), by_fft = parse(WAKE_RING(9000));
    thread_job alone[] = {{direct, where, NULL}, {by_fft, where, NULL}}, jobs[THREADS];
    GThread *threads[THREADS];
    track_in_thread(&alone[0]);
    track_in_thread(&alone[1]);
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = alone[i % 2];
        threads[i] = g_thread_new(NULL, track_in_thread, &jobs[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        g_thread_join(threads[i]);
        g_assert_cmpmem(jobs[i].dE, 2001 * sizeof(double), alone[i % 2].dE, 2001 * sizeof(double));
        g_free(jobs[i].dE);
    }
    g_free(alone[0].dE);
    g_free(alone[1].dE);
}

#define MAP_ACROSS                                                                                 \
    "{'type': 'transverse_map', 'x': {'tune': 20.13, 'beta': 54}, 'y': {'tune': 20.18, 'beta': "   \
    "54}}"
#define IDLE_SCATTER "{'type': 'scatter', 'rms': 0}"

/* The scatterer's own column comes before the transverse ones, after them, or not at all. */
static void columns_by_name(void)
{
    const char *const lattices[] = {
        LATTICE(SPS, "'beam': {}", MAP_ACROSS "," LINEAR_DRIFT),
        LATTICE(SPS, "'beam': {}", IDLE_SCATTER "," MAP_ACROSS "," LINEAR_DRIFT),
        LATTICE(SPS, "'beam': {}", MAP_ACROSS "," IDLE_SCATTER "," LINEAR_DRIFT)};
    for (size_t i = 0; i < G_N_ELEMENTS(lattices); i++) {
        const char *names[] = {"py", "y", "passages", "dE", "px", "x", "dt"};
        double v[] = {0, 2e-3, 0, 0, 0, 1e-3, 1e-9};
        kd_arrays arrays = {sizeof arrays, 1,
                            (void *[]){v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6}, 7,
                            .names = names};
        g_autoptr(kd_tracker) tracker = open_for_arrays(lattices[i], &on_cpu);
        OK(kd_tracker_bind(tracker, &arrays, &last_error));
        track(tracker, 1);
        assert_close(v[5], 1e-3 * cos(2 * G_PI * 0.13), 1e-12);
        assert_close(v[1], 2e-3 * cos(2 * G_PI * 0.18), 1e-12);
        g_assert_true(v[2] == (i > 0) && v[6] == 1e-9);

        kd_error *error = NULL;
        arrays.coordinates = KD_ZETA_DELTA;
        refused(kd_tracker_bind(tracker, &arrays, &error), &error, "the column \"zeta\"");
        arrays.coordinates = KD_DT_DE;
        names[2] = "dE";
        refused(kd_tracker_bind(tracker, &arrays, &error), &error, "has 2 times");
        names[2] = names[3] = "de";
        refused(kd_tracker_bind(tracker, &arrays, &error), &error, "the column \"dE\"");
    }
}

/* What lies after the struct of a version 1 program is not ours. */
static void arrays_of_version_1(void)
{
    double dt = 0, dE = 1e6;
    const kd_arrays arrays = {offsetof(kd_arrays, names), 1, (void *[]){&dt, &dE}, 2,
                              .names = (const char *[]){"dE", "dt"}};
    g_autoptr(kd_tracker) tracker =
        open_for_arrays(LATTICE(SPS, "'beam': {}", LINEAR_DRIFT), &on_cpu);
    OK(kd_tracker_bind(tracker, &arrays, &last_error));
    track(tracker, 1);
    g_assert_true(dt > 0 && dE == 1e6);
}

/* The weight with which so many particles go through that turn from the cavity on, or NaN. */
static double weight_of(kd_tracker *tracker, host_beam *beam, int64_t count, int64_t turn,
                        kd_error **error)
{
    const kd_arrays arrays = host_beam_arrays(beam, 0, count);
    OK(kd_tracker_bind(tracker, &arrays, &last_error));
    return kd_tracker_track_range(tracker, (kd_position){turn, 2}, (kd_position){turn + 1, 0},
                                  error)
               ? kd_tracker_get_reference(tracker)->weight
               : NAN;
}

static void each_beam_has_its_weight(void)
{
    g_auto(host_beam) beam = host_beam_new(WAKE_RING(100));
    g_autoptr(kd_tracker) tracker = open_for_arrays(WAKE_RING(100), &on_cpu);
    /* A count, a turn, and among how many the intensity is then shared; 0 for a refusal. */
    const int64_t calls[][3] = {{1000, 3, 1000}, {500, 4, 1000},  {1001, 5, 0},
                                {2000, 5, 0},    {0, 5, 1000},    {1000, 6, 1000},
                                {800, 4, 1000},  {2000, 4, 2000}, {100, 3, 100}};
    kd_error *error = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        const double weight = weight_of(tracker, &beam, calls[i][0], calls[i][1], &error);
        if (calls[i][2] == 0)
            refused(!isnan(weight), &error, "so their weight is unclear");
        else
            g_assert_cmpfloat(weight, ==, 1e11 / (double)calls[i][2]);
    }
    OK(kd_tracker_set_weight(tracker, 7, &last_error));
    g_assert_cmpfloat(weight_of(tracker, &beam, 200, 4, NULL), ==, 7);
    refused(kd_tracker_set(tracker, "beam.intensity", "2e11", &error), &error, "change the weight");
    OK(kd_tracker_set_macroparticles(tracker, 400, &last_error));
    g_assert_cmpfloat(weight_of(tracker, &beam, 300, 5, NULL), ==, 1e11 / 400);
    g_assert_cmpfloat(weight_of(tracker, &beam, 10, 0, NULL), ==, 1e11 / 400);
    refused(kd_tracker_set_macroparticles(tracker, 0, &error), &error, "a count from 1 up");
}

static void *current_context(void)
{
    void *context = NULL;
    CUDA("cuCtxGetCurrent", &context);
    return context;
}

static void hold_stream(void *flag)
{
    for (int tries = 0; !g_atomic_int_get((int *)flag); tries++) {
        g_assert_cmpint(tries, <, 10000);
        g_usleep(1000);
    }
}

/* The stream is held up before the particles reach it. Work on any other stream would run at once,
 * on zeros; and a call that waited for the stream would not return. */
static void callers_context_and_stream(void)
{
    if (skipped_without_gpu())
        return;
    const size_t bytes = 2001 * sizeof(double);
    g_autoptr(kd_tracker) whole = start(WAKE_RING(100), &on_cpu);
    g_auto(host_beam) beam = host_beam_new(WAKE_RING(100));
    void *context = NULL, *streams[2] = {0}, *columns[2] = {0}, *staged[2] = {0}, *popped = NULL;
    track(whole, 40);
    g_assert_null(current_context());
    CUDA("cuCtxCreate_v2", &context, 0, 0);
    for (int c = 0; c < 2; c++) {
        CUDA("cuStreamCreate", &streams[c], 1);
        CUDA("cuMemAlloc_v2", &columns[c], bytes);
        CUDA("cuMemAlloc_v2", &staged[c], bytes);
        CUDA("cuMemcpyHtoD_v2", staged[c], beam.columns[c], bytes);
        CUDA("cuMemsetD8_v2", columns[c], 0, bytes);
    }
    CUDA("cuCtxSynchronize", 0);

    kd_tracker *tracker = open_for_arrays(WAKE_RING(100), &on_gpu);
    int64_t *state = NULL;
    CUDA("cuMemAlloc_v2", &state, bytes);
    CUDA("cuMemsetD8_v2", state, 1, bytes);
    CUDA("cuCtxSynchronize", 0);
    kd_arrays arrays = {sizeof arrays,        2001,          columns, 2, .state = state,
                        .stream = streams[0], .on_gpu = true};
    OK(kd_tracker_bind(tracker, &arrays, &last_error));
    int go = 0;
    CUDA("cuLaunchHostFunc", streams[0], hold_stream, &go);
    for (int c = 0; c < 2; c++)
        CUDA("cuMemcpyDtoDAsync_v2", columns[c], staged[c], bytes, streams[0]);
    track(tracker, 1);
    track(tracker, 19);
    g_assert_true(current_context() == context);

    /* With no context current, and on a second stream, which must wait for the first. */
    CUDA("cuCtxPopCurrent_v2", &popped);
    arrays.stream = streams[1];
    OK(kd_tracker_bind(tracker, &arrays, &last_error));
    track(tracker, 20);
    g_assert_null(current_context());
    CUDA("cuCtxPushCurrent_v2", context);
    g_atomic_int_set(&go, 1);
    CUDA("cuStreamSynchronize", streams[1]);
    for (int c = 0; c < 2; c++) {
        CUDA("cuMemcpyDtoH_v2", beam.columns[c], columns[c], bytes);
        CUDA("cuStreamDestroy_v2", streams[c]);
    }
    assert_beam_is(&beam, whole);
    OK(kd_tracker_wait(tracker, &last_error));
    kd_tracker_free(tracker);
    g_assert_true(current_context() == context);
    CUDA("cuCtxDestroy_v2", context);
}

static double gpu_bytes_free(void)
{
    void *context = NULL;
    size_t room = 0, total = 0;
    CUDA("cuDevicePrimaryCtxRetain", &context, 0);
    CUDA("cuCtxPushCurrent_v2", context);
    CUDA("cuMemGetInfo_v2", &room, &total);
    CUDA("cuCtxPopCurrent_v2", &context);
    CUDA("cuDevicePrimaryCtxRelease_v2", 0);
    return (double)room;
}

static double host_bytes_used(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static void live_briefly(const kd_lattice *wake, const kd_lattice *plain, const setting *where,
                         int life)
{
    double dt[4] = {2e-9, 2e-9, 3e-9, 3e-9}, dE[4] = {0};
    const kd_arrays batch = {sizeof batch, 4, (void *[]){dt, dE}, 2};
    g_autoptr(kd_tracker) tracker = open_tracker(life % 50 ? wake : plain, where);
    if (life % 50 == 0) {
        OK(kd_tracker_submit(tracker, &batch, (kd_position){0, 0}, (kd_position){3, 0},
                             &last_error));
        return;
    }
    OK(kd_tracker_new_beam(tracker, 4, &last_error));
    OK(life % 10 || kd_tracker_set(tracker, "wall.to", "6e-9", &last_error));
    track(tracker, 3);
}

/* The GPU's free memory is the whole card's, so that part needs -m thorough and a card to itself.
 */
static void nothing_leaks(const setting *where)
{
    const bool gpu = where != &on_cpu;
    /* LeakSanitizer needs no more than one life to find a leak. */
    const int lives = (!gpu && !SANITIZED) || g_test_thorough() ? 10000 : 100;
    g_autoptr(kd_lattice) wake = parse(
        LATTICE(SPS, "'beam': {'intensity': 1}",
                PROFILE(100) "," IMPEDANCE(RESONATOR) "," KICK ", {'type': 'moments'}," DRIFT));
    g_autoptr(kd_lattice) plain = parse(LATTICE(SPS, "'beam': {}", KICK "," DRIFT));
    /* The free lists of malloc and GLib count as used, and take a while to fill. */
    for (int life = 0; life <= MAX(50, lives / 5); life++)
        live_briefly(wake, plain, where, life);
    const double host = host_bytes_used(), card = gpu ? gpu_bytes_free() : 0;
    for (int life = 1; life <= lives; life++)
        live_briefly(wake, plain, where, life);
    const double grown = host_bytes_used() - host, taken = gpu ? card - gpu_bytes_free() : 0;
    g_test_message("%d lives: %.0f bytes more on the host, %.0f on the GPU", lives, grown, taken);
    g_assert_cmpfloat(grown, <, 100000); /* the smallest leak in each of 10,000 would be 320,000 */
    g_assert_true(!g_test_thorough() || taken <= 0);
}

TESTS_OF_THIS_FILE
{
    add_device_test("/hosting/threads", trackers_in_threads);
    g_test_add_func("/hosting/context-and-stream", callers_context_and_stream);
    g_test_add_func("/hosting/columns-by-name", columns_by_name);
    g_test_add_func("/hosting/arrays-of-version-1", arrays_of_version_1);
    g_test_add_func("/hosting/weights", each_beam_has_its_weight);
    add_device_test("/hosting/leaks", nothing_leaks);
}
