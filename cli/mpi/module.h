/* The part of the program that links MPI. It is opened only under mpirun, so one install serves
 * hosts with and without it. */
#pragma once

#include <kickdrift/kickdrift.h>

/* What a rank that fails tells rank 0. */
typedef struct {
    int rank, status;
    char message[2000];
} mpi_alarm;

typedef struct {
    const char *version;
    /* The team's sum fails once rank 0 has an alarm, or another rank has the verdict. */
    bool (*start)(kd_team *team);
    const mpi_alarm *(*get_alarm)(void);
    /* Rank 0 gives its status as the verdict. Any other sends its alarm, if that is not NULL, and
     * waits for the verdict. All return it. */
    int (*end)(int status, const mpi_alarm *alarm);
    /* Only if no rank was left in a sum. */
    void (*finalize)(void);
} mpi_module;
