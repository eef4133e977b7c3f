/* Times a lattice through the public API, and prints one line of JSON.
 *
 *   timer LATTICE.json DEVICE PRECISION THREADS [KEY=VALUE...]
 *
 * The figure is the median of five calls of kd_tracker_track, each long enough to hide its ends. */
#include <glib.h>
#include <kickdrift/kickdrift.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 5, FIXED_ARGUMENTS = 5 };
static const double least_seconds = 0.15;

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

static double time_turns(kd_tracker *tracker, int64_t turns)
{
    const double start = now();
    require(kd_tracker_track(tracker, turns, &error));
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

int main(int argc, char **argv)
{
    if (argc < FIXED_ARGUMENTS) {
        (void)fputs("Usage: timer LATTICE.json DEVICE PRECISION THREADS [KEY=VALUE...]\n", stderr);
        return 2;
    }
    kd_registry *registry = kd_registry_new(NULL, &error);
    kd_lattice *lattice = registry ? kd_lattice_load(argv[1], &error) : NULL;
    require(lattice != NULL);
    for (int i = FIXED_ARGUMENTS; i < argc; i++) {
        g_auto(GStrv) setting = g_strsplit(argv[i], "=", 2);
        require(kd_lattice_set(lattice, setting[0], setting[1] ? setting[1] : "", &error));
    }
    const bool single = g_str_equal(argv[3], "single");
    kd_tracker *tracker = kd_tracker_new(
        lattice, registry, single ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE, &error);
    require(tracker && kd_tracker_set_device(tracker, argv[2], &error));
    kd_tracker_set_threads(tracker, (int)g_ascii_strtoll(argv[4], NULL, 10));
    double recorded = 0, seconds[REPEATS];
    kd_tracker_on_record(tracker, take_record, &recorded);
    require(kd_tracker_load_beam(tracker, &error));

    int64_t turns = 10;
    time_turns(tracker, 2);
    while (time_turns(tracker, turns) < least_seconds)
        turns *= 2;
    for (int i = 0; i < REPEATS; i++)
        seconds[i] = time_turns(tracker, turns) / (double)turns;
    qsort(seconds, REPEATS, sizeof *seconds, compare);
    printf("{\"seconds\": %.5g, \"spread\": %.3f, \"turns\": %" G_GINT64_FORMAT
           ", \"device\": \"%s\"}\n",
           seconds[REPEATS / 2], (seconds[REPEATS - 1] - seconds[0]) / seconds[REPEATS / 2], turns,
           kd_tracker_get_device_description(tracker));
    kd_tracker_free(tracker);
    kd_lattice_free(lattice);
    kd_registry_free(registry);
    return 0;
}
