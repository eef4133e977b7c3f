#include "team.h"

#include "stateful.h"

#include <pthread.h>

typedef struct {
    pthread_barrier_t barrier;
    int ranks;
    uint64_t *words[MOST_RANKS];
    void (*take_part)(const kd_team *team, void *user);
    void *user;
} meeting;

typedef struct {
    meeting *all;
    int rank;
} seat;

static bool sum(void *user, uint64_t *words, size_t count)
{
    const seat *self = user;
    meeting *all = self->all;
    all->words[self->rank] = words;
    pthread_barrier_wait(&all->barrier);
    for (size_t i = 0; self->rank == 0 && i < count; i++) {
        for (int rank = 1; rank < all->ranks; rank++)
            words[i] += all->words[rank][i];
        for (int rank = 1; rank < all->ranks; rank++)
            all->words[rank][i] = words[i];
    }
    pthread_barrier_wait(&all->barrier);
    return true;
}

static void *sit_down(void *user)
{
    seat *self = user;
    const meeting *all = self->all;
    all->take_part(
        &(kd_team){sizeof(kd_team), self->rank, all->ranks, self->rank, all->ranks, self, sum},
        all->user);
    return NULL;
}

void run_as_team(int ranks, void (*take_part)(const kd_team *team, void *user), void *user)
{
    meeting all = {.ranks = ranks, .take_part = take_part, .user = user};
    seat seats[MOST_RANKS];
    GThread *threads[MOST_RANKS];
    pthread_barrier_init(&all.barrier, NULL, (unsigned)ranks);
    for (int rank = 0; rank < ranks; rank++) {
        seats[rank] = (seat){&all, rank};
        threads[rank] = g_thread_new("rank", sit_down, &seats[rank]);
    }
    for (int rank = 0; rank < ranks; rank++)
        g_thread_join(threads[rank]);
    pthread_barrier_destroy(&all.barrier);
}

bool skipped_without_mpi(void)
{
    g_auto(result) run = shell(MPIRUN "$M -n 2 $K run ring.json --turns 0");
    if (run.status != 0 && g_getenv("KICKDRIFT_REQUIRE_MPI"))
        g_error("%s", run.err);
    if (run.status != 0)
        g_test_skip("no MPI");
    write_stateful_lattice();
    return run.status != 0;
}
