/* What the library's calls that write a beam or a run file share. */
#pragma once

#include "core/support/error.h"
#include "slices.h"

/* Fails unless the tracker has a beam that a file can describe. It waits for the tracking. */
bool kd_check_saving(kd_tracker *tracker, const char *file, GError **error);

/* All ranks call it. Rank 0 does the work, and the others help to read the beam and hear how it
 * ended. */
typedef bool (*kd_leaders_work)(void *user, const beam_source *beam, GError **error);
bool kd_leave_to_leader(kd_tracker *tracker, kd_leaders_work work, void *user, GError **error);

typedef struct {
    char *name;   /* as the caller gave it */
    char *target; /* with links followed */
    char *draft;  /* what to write to */
} kd_output;

/* It refuses to replace a checkpoint or a lattice. Any other file of another kind is kept. */
bool kd_output_open(kd_output *file, const char *name, GError **error);
/* `number` is an errno, or WRITE_FAILED. It returns false. */
bool kd_output_fail(const kd_output *file, int number, GError **error);
bool kd_output_commit(kd_output *file, GError **error);
/* Removes a draft that was not committed. */
void kd_output_clear(kd_output *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_output, kd_output_clear)
