/* Threads as the ranks of a team, and the program under mpirun. */
#pragma once

#include "shell.h"

enum { MOST_RANKS = 3 };
/* Calls `take_part` on so many threads, each with a team of its own rank. */
void run_as_team(int ranks, void (*take_part)(const kd_team *team, void *user), void *user);

/* Starts a shell command in which $M is mpirun. */
#define MPIRUN                                                                                     \
    "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1; M='timeout 120 mpirun "     \
    "--oversubscribe --mca btl self,vader --mca mpi_yield_when_idle 1';"
/* It also writes the lattice of BUSY. */
bool skipped_without_mpi(void);
