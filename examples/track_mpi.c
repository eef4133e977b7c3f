/* An MPI program whose ranks each bring a share of the particles, and feel the wake of all.
 *
 *   mpicc track_mpi.c $(pkg-config --cflags --libs kickdrift) && mpirun -n 2 ./a.out ring.json */
#include <kickdrift/mpi.h>
#include <stdio.h>

enum { ROWS = 100, COUNT = ROWS * ROWS, TURNS = 1000 };
static double dt[COUNT], dE[COUNT];

static bool track(kd_tracker *tracker, const kd_team *team, kd_error **error)
{
    const int64_t first = (int64_t)COUNT * team->rank / team->ranks,
                  end = (int64_t)COUNT * (team->rank + 1) / team->ranks;
    for (int64_t i = first; i < end; i++) {
        const int64_t row = i / ROWS;
        dt[i - first] = 2e-9 + 1e-11 * (double)(i % ROWS);
        dE[i - first] = 1e6 * (double)(row - 50);
    }
    const char *names[] = {"dt", "dE"};
    void *columns[] = {dt, dE};
    const kd_arrays share = {.size = sizeof share,
                             .count = end - first,
                             .names = names,
                             .columns = columns,
                             .column_count = 2,
                             .first_id = first};
    return kd_tracker_join(tracker, team, error) && kd_tracker_bind(tracker, &share, error) &&
           kd_tracker_track(tracker, TURNS, error);
}

int main(int argc, char **argv)
{
    int threading = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm communicator = MPI_COMM_WORLD;
    kd_team team = {0};
    if (!kd_team_from_mpi(&communicator, &team))
        MPI_Abort(communicator, 1);

    kd_error *error = NULL;
    kd_lattice *lattice = kd_lattice_load(argc > 1 ? argv[1] : "ring.json", &error);
    kd_registry *plugins = lattice ? kd_registry_new(NULL, &error) : NULL;
    kd_tracker *tracker =
        plugins ? kd_tracker_new(lattice, plugins, KD_PRECISION_DOUBLE, &error) : NULL;
    if (!tracker || !track(tracker, &team, &error)) {
        fprintf(stderr, "rank %d: %s\n", team.rank, kd_error_get_message(error));
        MPI_Abort(communicator, 1); /* the others may be waiting in a sum */
    }
    if (team.rank == 0)
        printf("dE of the first particle: %.17g eV\n", dE[0]);
    kd_tracker_free(tracker);
    kd_registry_free(plugins);
    kd_lattice_free(lattice);
    return MPI_Finalize();
}
