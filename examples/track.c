/* A host program with particles of its own, and an element of its own after the cavity. It is also
 * C++.
 *
 *   cc track.c $(pkg-config --cflags --libs kickdrift) && ./a.out ring.json */
#include <kickdrift/kickdrift.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 100, COUNT = ROWS * ROWS, TURNS = 1000 };
static double dt[COUNT], dE[COUNT];

static bool track(kd_tracker *tracker, kd_error **error)
{
    const char *names[] = {"dt", "dE"};
    void *columns[] = {dt, dE};
    kd_arrays arrays;
    memset(&arrays, 0, sizeof arrays);
    arrays.size = sizeof arrays;
    arrays.count = COUNT;
    arrays.names = names;
    arrays.columns = columns;
    arrays.column_count = 2;
    const int64_t arc = kd_tracker_find_element(tracker, "arc", error);
    if (arc < 0 || !kd_tracker_bind(tracker, &arrays, error))
        return false;

    for (int64_t turn = 0; turn < TURNS; turn++) {
        const kd_position start = {turn, 0}, before_arc = {turn, arc}, end = {turn + 1, 0};
        if ((turn == TURNS / 2 && !kd_tracker_set(tracker, "cavity.voltage", "3e6", error)) ||
            !kd_tracker_track_range(tracker, start, before_arc, error))
            return false;
        for (int i = 0; i < COUNT; i++)
            dE[i] *= 0.999;
        if (!kd_tracker_track_range(tracker, before_arc, end, error))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < ROWS; i++) {
            dt[row * ROWS + i] = 2e-9 + 1e-11 * i;
            dE[row * ROWS + i] = 1e6 * (row - 50);
        }
    kd_error *error = NULL;
    kd_lattice *lattice = kd_lattice_load(argc > 1 ? argv[1] : "ring.json", &error);
    kd_registry *plugins = lattice ? kd_registry_new(NULL, &error) : NULL;
    kd_tracker *tracker =
        plugins ? kd_tracker_new(lattice, plugins, KD_PRECISION_DOUBLE, &error) : NULL;
    const bool done = tracker && track(tracker, &error);
    if (done)
        printf("dE of the first particle: %.3f eV\n", dE[0]);
    else
        fprintf(stderr, "%s\n", kd_error_get_message(error));
    kd_error_free(error);
    kd_tracker_free(tracker);
    kd_registry_free(plugins);
    kd_lattice_free(lattice);
    return !done;
}
