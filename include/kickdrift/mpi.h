/* For MPI programs. It is all in this header, so the library links against no MPI. */
#ifndef KICKDRIFT_MPI_H
#define KICKDRIFT_MPI_H

#include <kickdrift/kickdrift.h>

#include <mpi.h>

static inline bool kd_mpi_sum(void *user, uint64_t *words, size_t count)
{
    const size_t most = (size_t)1 << 27;
    for (size_t done = 0; done < count; done += most)
        if (MPI_Allreduce(MPI_IN_PLACE, words + done,
                          (int)(count - done < most ? count - done : most), MPI_UINT64_T, MPI_SUM,
                          *(MPI_Comm *)user) != MPI_SUCCESS)
            return false;
    return true;
}

/* Fills in a team for kd_tracker_join. All ranks call it. `*communicator` must outlive the tracker.
 */
static inline bool kd_team_from_mpi(MPI_Comm *communicator, kd_team *team)
{
    MPI_Comm host = MPI_COMM_NULL;
    if (!communicator || !team)
        return false;
    team->size = sizeof *team;
    team->user = (void *)communicator;
    team->sum = kd_mpi_sum;
    return MPI_Comm_rank(*communicator, &team->rank) == MPI_SUCCESS &&
           MPI_Comm_size(*communicator, &team->ranks) == MPI_SUCCESS &&
           MPI_Comm_split_type(*communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host) ==
               MPI_SUCCESS &&
           MPI_Comm_rank(host, &team->rank_on_host) == MPI_SUCCESS &&
           MPI_Comm_size(host, &team->ranks_on_host) == MPI_SUCCESS &&
           MPI_Comm_free(&host) == MPI_SUCCESS;
}

#endif
