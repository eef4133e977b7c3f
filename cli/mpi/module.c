#include "module.h"

#include <kickdrift/mpi.h>
#include <string.h>

enum { PIECE = 1 << 20, ALARM_TAG = 1, VERDICT_TAG };

/* MPI's own errors end all ranks, as is its default. */
static MPI_Comm world;
static int rank, ranks;
static MPI_Request news; /* an alarm, or the verdict */
static MPI_Request summing;
static bool has_news;
static mpi_alarm alarm_heard;
static int verdict;

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Waitany */

/* A sum that is given up cannot be cancelled, so it works in memory that is never freed. */
static bool sum(void *user, uint64_t *words, size_t count)
{
    static uint64_t piece[PIECE];
    (void)user;
    for (size_t done = 0; done < count && !has_news; done += PIECE) {
        const size_t part = count - done < PIECE ? count - done : PIECE;
        MPI_Request either[] = {MPI_REQUEST_NULL, news};
        int first = 0;
        memcpy(piece, words + done, part * sizeof *words);
        MPI_Iallreduce(MPI_IN_PLACE, piece, (int)part, MPI_UINT64_T, MPI_SUM, world, &either[0]);
        MPI_Waitany(2, either, &first, MPI_STATUS_IGNORE);
        has_news = first == 1;
        summing = either[0];
        news = either[1];
        memcpy(words + done, piece, part * sizeof *words);
    }
    return !has_news;
}

static bool start(kd_team *team)
{
    int threading = 0;
    world = MPI_COMM_WORLD;
    summing = MPI_REQUEST_NULL;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading) != MPI_SUCCESS ||
        !kd_team_from_mpi(&world, team))
        return false;
    team->sum = sum;
    rank = team->rank;
    ranks = team->ranks;
    if (rank == 0)
        MPI_Irecv(&alarm_heard, sizeof alarm_heard, MPI_BYTE, MPI_ANY_SOURCE, ALARM_TAG, world,
                  &news);
    else
        MPI_Irecv(&verdict, 1, MPI_INT, 0, VERDICT_TAG, world, &news);
    return true;
}

static const mpi_alarm *get_alarm(void)
{
    return rank == 0 && has_news ? &alarm_heard : NULL;
}

static int end(int status, const mpi_alarm *alarm)
{
    MPI_Request sent = MPI_REQUEST_NULL;
    if (rank == 0) {
        for (int other = 1; other < ranks; other++)
            MPI_Send(&status, 1, MPI_INT, other, VERDICT_TAG, world);
        return status;
    }
    if (alarm && !has_news)
        MPI_Isend(alarm, sizeof *alarm, MPI_BYTE, 0, ALARM_TAG, world, &sent);
    MPI_Wait(&news, MPI_STATUS_IGNORE);
    return verdict;
}

/* The verdict may overtake the last sum, which then has still to be completed. */
static void finalize(void)
{
    MPI_Wait(&summing, MPI_STATUS_IGNORE);
    if (rank == 0) {
        MPI_Cancel(&news);
        MPI_Wait(&news, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

__attribute__((visibility("default")))
const mpi_module kd_mpi_entry = {PACKAGE_VERSION, start, get_alarm, end, finalize};
