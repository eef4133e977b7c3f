/* Times a host program's call for one turn, binding included, and prints one line of JSON.
 *
 *   calls LATTICE.json DEVICE
 *
 * The beam is so small that this bounds what a call costs beyond its kernels. */
#include <glib.h>
#include <kickdrift/kickdrift.h>
#include <stdio.h>

enum { COUNT = 32, CALLS = 20000 };

static double time_calls(kd_tracker *tracker, const kd_arrays *arrays, bool waits, kd_error **error)
{
    const int64_t start = g_get_monotonic_time();
    for (int call = 1; call <= CALLS && !*error; call++)
        if (kd_tracker_bind(tracker, arrays, error) && kd_tracker_track(tracker, 1, error) &&
            (waits || call == CALLS))
            kd_tracker_wait(tracker, error);
    return (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC / CALLS;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("Usage: calls LATTICE.json DEVICE\n", stderr);
        return 2;
    }
    static double particles[2 * COUNT];
    kd_error *error = NULL;
    const bool on_gpu = !g_str_equal(argv[2], "cpu");
    kd_registry *registry = kd_registry_new(NULL, &error);
    kd_lattice *lattice = registry ? kd_lattice_load(argv[1], &error) : NULL;
    kd_tracker *tracker =
        lattice ? kd_tracker_new(lattice, registry, KD_PRECISION_DOUBLE, &error) : NULL;
    kd_storage *storage =
        tracker && on_gpu ? kd_storage_upload(argv[2], particles, sizeof particles, &error) : NULL;
    double *dt = storage ? kd_storage_get_data(storage) : particles;
    const kd_arrays arrays = {.size = sizeof arrays,
                              .count = COUNT,
                              .columns = (void *[]){dt, dt + COUNT},
                              .column_count = 2,
                              .on_gpu = on_gpu};
    time_calls(tracker, &arrays, false, &error);
    const double queued = time_calls(tracker, &arrays, false, &error);
    const double awaited = time_calls(tracker, &arrays, true, &error);
    if (error)
        (void)fprintf(stderr, "calls: %s\n", kd_error_get_message(error));
    else
        printf("{\"queued\": %.3g, \"awaited\": %.3g}\n", queued, awaited);
    kd_tracker_free(tracker);
    kd_storage_free(storage);
    kd_lattice_free(lattice);
    kd_registry_free(registry);
    return error != NULL;
}
