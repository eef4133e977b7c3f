/* The HDF5 file of a run. docs/files.md has its layout. */
#pragma once

#include "losses.h"

#include <kickdrift/formats.h>

typedef struct run_file run_file;

typedef enum {
    RUN_FINISHED = KD_RUN_FINISHED,
    RUN_STOPPED = KD_RUN_STOPPED,
    RUN_FAILED = KD_RUN_FAILED,
    RUN_GOING
} run_ending;
#define RUN_ALL_TRACKED "all turns were tracked" /* the reason of one that has finished */

/* Such a name would mislead. */
static inline bool is_name_of_text(const char *name)
{
    return g_regex_match_simple("[.](csv|tsv|txt|dat|json)$", name, G_REGEX_CASELESS | G_REGEX_RAW,
                                0);
}

/* The tracker has its beam. A failure is remembered, and the rest then return false. With `guarded`
 * the records have checksums. */
run_file *run_file_new(const char *path, const kd_tracker *tracker, const kd_lattice *lattice,
                       kd_precision precision, bool guarded);
bool run_file_is_sound(const run_file *file);
/* A record is taken only once the disk has set room aside for it, so a file that is full can still
 * be concluded. This is the errno that says why it is, or 0. */
int run_file_get_shortage(const run_file *file);
int64_t run_file_get_size(const run_file *file);
bool run_file_add_record(run_file *file, size_t monitor, int64_t turn, double time,
                         const double *values);
/* Takes over the records of an earlier run of the lattice, and adds its losses to the tally.
 * If the run goes on, that leaves out those which only its last turn had. Returns false if that
 * file cannot be read. */
bool run_file_continue(run_file *file, const char *earlier, const kd_tracker *tracker,
                       loss_tally *losses);

/* After the first, a copy of the file is whole, and the second opens such a copy to conclude it. */
bool run_file_flush(run_file *file);
run_file *run_file_open_copy(const char *path);

/* Notes how far the run has come, why it ended, and what it has lost unless `losses` is NULL. */
void run_file_conclude(run_file *file, const kd_tracker *tracker, loss_tally *losses,
                       run_ending ending, const char *reason);
/* Writes what is buffered, closes the file and frees the object. */
bool run_file_close(run_file *file);
