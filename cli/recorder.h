/* What a run or a scan keeps on disk as it goes: its records and its checkpoints. A checkpoint
 * opens with the file of records as it then stands, so the two never disagree. */
#pragma once

#include "formats/run/run_file.h"
#include "output.h"

typedef struct recorder recorder;

/* The file of records that is being written: run_records.c and scan_records.c each have one kind.
 */
typedef struct {
    int (*check)(const recorder *self); /* an exit status */
    /* Takes over the records of a checkpoint; false if they cannot be read. */
    bool (*take_over)(const recorder *self, const char *checkpoint);
    void (*flush)(const recorder *self);
    int64_t (*get_size)(const recorder *self);
    double (*bytes_to_conclude)(const recorder *self); /* that are read for it; may be NULL */
    /* Concludes a copy, or with NULL the file itself. Returns whether that is whole, and `*status`
     * tells whether it has everything. */
    bool (*conclude)(const recorder *self, const char *copy, run_ending ending, const char *reason,
                     int *status);
    bool (*save)(const recorder *self, const char *preface, kd_error **error);
    void (*free)(void *records);
} records_kind;

struct recorder {
    char *run_name, *checkpoint_name; /* either may be NULL */
    output records, checkpoint;
    const records_kind *kind; /* NULL if nothing is recorded */
    void *own;                /* the kind's */
    bool goes_on;             /* from the checkpoint that it will replace */
    bool is_own;              /* this run has written the file at `run_name` */
    char *older;              /* where the one that was there is kept until this run has finished */
};

/* Without -o the records are kept all the same, for a later part of the run that has one. */
static inline const char *recorder_get_name(const recorder *self)
{
    return self->run_name ? self->run_name : self->checkpoint_name;
}

/* These return an exit status. The first comes before there is a beam, and the second once `kind`
 * and `own` are set. `state_bytes` is the least that a checkpoint will take. */
int recorder_open(recorder *self, const char *resumed);
int recorder_start(recorder *self, bool has_monitors, int64_t state_bytes, const char *resumed);
int recorder_check(const recorder *self);
/* Bring the file of records up to date, the second with a checkpoint. */
int recorder_publish(recorder *self);
int recorder_save_checkpoint(recorder *self);
/* The last call. Unless the run has failed, it saves the checkpoint too. */
int recorder_finish(recorder *self, run_ending ending, const char *reason);
/* Says that the records cannot be written, for that errno or with 0 for none. */
int recorder_complain(const recorder *self, int number);

/* A guess of the time that recorder_publish takes; infinite if it is of no use, or has no room. */
double recorder_seconds_to_publish(const recorder *self);

void recorder_clear(recorder *self);
