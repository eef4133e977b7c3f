/* Times a lattice through the public API, and prints one line of JSON.
 *
 *   timer LATTICE.json DEVICE PRECISION THREADS [KEY=VALUE...] [--vary KEY=VALUES]
 *
 * The figure is the median of several calls that track, each long enough to hide its ends. With
 * --vary they track an ensemble, and the figure is for one member. */
#include <glib.h>
#include <kickdrift/ensemble.h>
#include <kickdrift/kickdrift.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 5, FIXED_ARGUMENTS = 5 };

/* One of the two. */
typedef struct {
    kd_tracker *tracker;
    kd_ensemble *ensemble;
    int64_t turns_done;
} subject;

static kd_error *error;

static void require(bool done)
{
    if (!done) {
        (void)fprintf(stderr, "timer: %s\n", kd_error_get_message(error));
        exit(1);
    }
}

static double now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static double time_turns(subject *timed, int64_t turns)
{
    const double start = now();
    timed->turns_done += turns;
    require(timed->tracker ? kd_tracker_track(timed->tracker, turns, &error)
                           : kd_ensemble_track_to(timed->ensemble, timed->turns_done, &error));
    return now() - start;
}

static bool take_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    (void)monitor, (void)turn, (void)time;
    *(double *)user += values[0];
    return true;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* An ensemble's call ends with the figures of every member, whose time is taken off. Its calls are
 * long, and so fewer. */
static void report(subject timed, int64_t members, const char *device)
{
    const int repeats = timed.tracker ? REPEATS : 3;
    double seconds[REPEATS];
    int64_t turns = 10;
    time_turns(&timed, 2);
    const double ends = timed.tracker ? 0 : time_turns(&timed, 1),
                 least = timed.tracker ? 0.15 : MAX(0.7, ends);
    for (double taken; (taken = time_turns(&timed, turns) - ends) < least;)
        turns *= taken < least / 8 ? 8 : 2;
    for (int i = 0; i < repeats; i++)
        seconds[i] = (time_turns(&timed, turns) - ends) / (double)(turns * members);
    qsort(seconds, (size_t)repeats, sizeof *seconds, compare);
    printf("{\"seconds\": %.5g, \"spread\": %.3f, \"turns\": %" G_GINT64_FORMAT
           ", \"device\": \"%s\"}\n",
           seconds[repeats / 2], (seconds[repeats - 1] - seconds[0]) / seconds[repeats / 2], turns,
           device);
}

static void time_run(const kd_lattice *lattice, const kd_registry *registry,
                     const kd_ensemble_options *options)
{
    kd_tracker *tracker = kd_tracker_new(lattice, registry, options->precision, &error);
    require(tracker && kd_tracker_set_device(tracker, options->device, &error));
    kd_tracker_set_threads(tracker, options->threads);
    double recorded = 0;
    kd_tracker_on_record(tracker, take_record, &recorded);
    require(kd_tracker_load_beam(tracker, &error));
    report((subject){.tracker = tracker}, 1, kd_tracker_get_device_description(tracker));
    kd_tracker_free(tracker);
}

static void time_members(const kd_lattice *lattice, const kd_members *members,
                         const kd_registry *registry, const kd_ensemble_options *options)
{
    kd_ensemble *ensemble = kd_ensemble_new(lattice, members, registry, options, &error);
    require(ensemble != NULL);
    report((subject){.ensemble = ensemble}, kd_members_get_count(members),
           kd_ensemble_get_device_description(ensemble));
    kd_ensemble_free(ensemble);
}

int main(int argc, char **argv)
{
    if (argc < FIXED_ARGUMENTS) {
        (void)fputs("Usage: timer LATTICE.json DEVICE PRECISION THREADS [KEY=VALUE...] [--vary "
                    "KEY=VALUES]\n",
                    stderr);
        return 2;
    }
    kd_registry *registry = kd_registry_new(NULL, &error);
    kd_lattice *lattice = registry ? kd_lattice_load(argv[1], &error) : NULL;
    kd_members *members = lattice ? kd_members_new(&error) : NULL;
    require(members != NULL);
    for (int i = FIXED_ARGUMENTS; i < argc; i++) {
        const bool varies = g_str_equal(argv[i], "--vary") && i + 1 < argc;
        g_auto(GStrv) setting = g_strsplit(argv[i += varies], "=", 2);
        const char *value = setting[1] ? setting[1] : "";
        require(varies ? kd_members_vary(members, setting[0], value, &error)
                       : kd_lattice_set(lattice, setting[0], value, &error));
    }
    const kd_ensemble_options options = {
        .size = sizeof options,
        .precision = g_str_equal(argv[3], "single") ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE,
        .device = argv[2],
        .threads = (int)g_ascii_strtoll(argv[4], NULL, 10)};
    if (kd_members_get_count(members) > 0)
        time_members(lattice, members, registry, &options);
    else
        time_run(lattice, registry, &options);
    kd_members_free(members);
    kd_lattice_free(lattice);
    kd_registry_free(registry);
    return 0;
}
