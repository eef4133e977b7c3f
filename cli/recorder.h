/* What a run keeps on disk as it goes: its records and its checkpoints. A checkpoint opens with the
 * run file as it then stands, so the two never disagree. */
#pragma once

#include "formats/run/run_file.h"
#include "output.h"

typedef struct {
    char *run_name, *checkpoint_name; /* either may be NULL */
    output records, checkpoint;
    run_file *file;
    loss_tally *offset; /* from the beam's losses to the run's */
    bool is_own;        /* a file at `run_name` is of this run */
    char *older;        /* where the one that was there is kept until this run has finished */
} recorder;

/* These return an exit status. The first comes before there is a beam, and the second after. */
int recorder_open(recorder *self, const char *resumed);
int recorder_start(recorder *self, const job *work, const char *resumed);
int recorder_check(const recorder *self);
/* Bring the run file up to date, the second with a checkpoint. */
int recorder_publish(recorder *self, kd_tracker *tracker);
int recorder_save_checkpoint(recorder *self, kd_tracker *tracker);
/* The last call. Unless the run has failed, it saves the checkpoint too. */
int recorder_finish(recorder *self, kd_tracker *tracker, run_ending ending, const char *reason);

/* A guess of the time that recorder_publish takes; infinite if it is of no use, or has no room. */
double recorder_seconds_to_publish(const recorder *self, const kd_tracker *tracker);

void recorder_clear(recorder *self);
