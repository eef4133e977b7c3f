/* A command under mpirun. Rank 0 leads: it alone prints and writes, and the others follow its
 * orders. A process that is alone is a leader with no followers. */
#pragma once

#include "cli.h"
#include "formats/beam/slices.h"

/* These return an exit status. */
/* Starts MPI if the process is one of several that were launched together. */
int ranks_start(void);
int ranks_join(kd_tracker *tracker);
/* Until the leader ends the run, or a failure. `resume` is the checkpoint that it may ask for. */
int ranks_follow(kd_tracker *tracker, const char *resume);
/* The last call, when the leader has cleaned up. All ranks then have the same status. */
int ranks_end(int status);

/* A scan's ranks have their own orders, numbered from 1. The second is false when all ends. */
void ranks_give_order(int64_t number, int64_t member);
bool ranks_await_order(int64_t *number, int64_t *member);

const kd_team *ranks_get_team(void);
bool ranks_is_leader(void);
int ranks_count(void);
/* After it, the leader knows of a signal to any rank. */
void ranks_share_signals(void);
/* After a failure: whether the calls below still work, and its message, which the caller frees. */
bool ranks_are_in_step(void);
char *ranks_explain_failure(void);

/* The leader's forms of the library's calls that need all ranks. With no `resume`, the first makes
 * the lattice's beam. The second records in its last turn. */
bool all_start_beam(kd_tracker *tracker, const char *resume, kd_error **error);
bool all_track(kd_tracker *tracker, int64_t turns, kd_error **error);
bool all_save(kd_tracker *tracker, const char *file, const char *preface, kd_error **error);
beam_source all_of(kd_tracker *tracker);
int64_t all_count_losses(kd_tracker *tracker, kd_error **error);
