/* Where memory is short the library fails with a message, and does not end the process. */
#include "shell.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool skipped_without_limits(void)
{
    if (SANITIZED)
        g_test_skip("AddressSanitizer cannot work under a limit on addresses");
    return SANITIZED;
}

static result run_within(int megabytes, const char *arguments)
{
    g_autofree char *command = g_strdup_printf("ulimit -c 0; ulimit -v %d; $K %s --device cpu",
                                               megabytes * 1024, arguments);
    return shell(command);
}

/* To 4 MB; below it the system's loader fails. */
static int least_to_run(void)
{
    static int least;
    for (int low = 0, high = 4096; !least; least = high - low > 4 ? 0 : high) {
        g_auto(result) run = run_within((low + high) / 2, "run ring.json --turns 0 --threads 1");
        *(run.status == 0 ? &high : &low) = (low + high) / 2;
    }
    return least;
}

/* Limits rise, by seeded steps, until the run succeeds. */
static void sweep(const char *lattice, const char *command, int step)
{
    g_autofree char *json = with_quotes(lattice), *file = scratch_file("large.json", json);
    g_autofree char *arguments = g_strconcat(command, " large.json --turns 1", NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(15);
    for (int limit = least_to_run();; limit += g_rand_int_range(random, step / 2, 3 * step / 2)) {
        g_auto(result) run = run_within(limit, arguments);
        if (run.status == 0)
            return;
        /* The program's own last resort does not count. */
        if (run.status > 2 || !strstr(run.err, "memory") || strstr(run.err, "the program ran out"))
            g_error("in %d MB, status %d: %s", limit, run.status, run.err);
        g_assert_cmpint(limit, <, least_to_run() + 100 * step);
    }
}

static void many_elements(void)
{
    if (!skipped_without_limits())
        sweep(
            LATTICE(SPS, BUNCH(10),
                    "{'repeat': 40000, 'elements': [{'type': 'multipole', 'normal': [1e-9]}]}," KICK
                    "," DRIFT),
            "run --threads 1", 12);
}

static void fine_spectrum(void)
{
    if (!skipped_without_limits())
        sweep(
            LATTICE(SPS, BUNCH(10),
                    PROFILE(64) ", {'type': 'impedance', 'profile': 'wall', 'sampling': 'points', "
                                "'frequency_resolution': 4000, 'sources': [{'type': 'resonator', "
                                "'shunt_impedance': 1e4, 'frequency': 6e8, 'quality_factor': 10, "
                                "'method': 'spectrum'}]}," KICK "," DRIFT),
            "run --threads 1", 12);
}

static void many_members(void)
{
    if (!skipped_without_limits())
        sweep(LATTICE(SPS, BUNCH(1e5), "{'type': 'moments'}," KICK "," DRIFT),
              "scan --threads 8 --vary rf_kick.voltage=1e6:2e6:12 -o scan.h5", 8);
}

static void threads_without_room_for_their_stacks(void)
{
    if (skipped_without_limits())
        return;
    g_auto(result) run =
        run_within(least_to_run() + 60, "run ring.json --turns 2 --particles 3e5 --threads 64");
    g_assert_cmpint(run.status, ==, 0);
    g_assert_null(strstr(run.err, "64 threads"));
}

static bool lacks_memory(bool done, kd_error **error)
{
    const bool named = !done && strstr(kd_error_get_message(*error), "memory");
    g_clear_pointer(error, kd_error_free);
    return named;
}

/* Returns the blocks, each pointing to the one before. */
static void **take_all_memory(void)
{
    void **last = NULL;
    for (size_t size = 1 << 26; size >= sizeof last; size = size > 1024 ? size / 2 : size - 8)
        for (void **block; (block = malloc(size)); last = block)
            *block = last;
    return last;
}

static void a_host_that_has_taken_everything(void)
{
    if (skipped_without_limits())
        return;
    const char *text = LATTICE(SPS, BUNCH(100), KICK "," DRIFT);
    g_autoptr(kd_lattice) lattice = parse(text);
    g_autoptr(kd_tracker) tracker = start(text, &(setting){.device = "cpu", .threads = 1});
    const pid_t child = fork();
    if (child == 0) {
        kd_error *error = NULL;
        struct rlimit limit;
        getrlimit(RLIMIT_AS, &limit);
        setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max});
        (void)take_all_memory();
        bool sound = lacks_memory(kd_tracker_track(tracker, 1, &error), &error) &&
                     lacks_memory(kd_tracker_new(lattice, registry(), 0, &error), &error) &&
                     lacks_memory(kd_tracker_set(tracker, "turns", "5", &error), &error) &&
                     !kd_lattice_to_json(lattice);
        setrlimit(RLIMIT_AS, &limit);
        _exit(sound && kd_tracker_track(tracker, 1, NULL) ? 0 : 1);
    }
    int status = -1;
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_cmpint(status, ==, 0);
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/scarcity/elements", many_elements);
    g_test_add_func("/scarcity/spectrum", fine_spectrum);
    g_test_add_func("/scarcity/members", many_members);
    g_test_add_func("/scarcity/threads", threads_without_room_for_their_stacks);
    g_test_add_func("/scarcity/host", a_host_that_has_taken_everything);
}
