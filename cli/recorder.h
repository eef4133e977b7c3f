/* What a run keeps on disk as it goes: its records and its checkpoints. A checkpoint opens with the
 * run file as it then stands, so the two never disagree. */
#pragma once

#include "output.h"
#include "run_file.h"

typedef struct {
    char *run_name, *checkpoint_name; /* either may be NULL */
    output records, checkpoint;
    run_file *file;
    loss_tally *offset; /* from the beam's losses to the run's */
} recorder;

/* These return an exit status. The first comes before there is a beam, and the second after. */
int recorder_open(recorder *self);
int recorder_start(recorder *self, const job *work, const char *resumed);
int recorder_check(const recorder *self);
int recorder_save_checkpoint(recorder *self, kd_tracker *tracker);
/* For a run without checkpoints. */
int recorder_close(recorder *self, kd_tracker *tracker);
int recorder_commit(recorder *self);

void recorder_clear(recorder *self);

/* What a file of the beam takes at least. */
int64_t bytes_of_beam(const kd_tracker *tracker);
