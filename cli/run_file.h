/* The HDF5 file of a run. docs/files.md has its layout. */
#pragma once

#include "cli.h"

typedef struct run_file run_file;

/* The tracker has its beam. A failure is remembered, and the rest then return false. */
run_file *run_file_new(const char *path, const job *work);
bool run_file_is_sound(const run_file *file);
bool run_file_add_record(run_file *file, size_t monitor, int64_t turn, double time,
                         const double *values);
/* `losses` is from loss_tally_list. */
void run_file_add_losses(run_file *file, const kd_tracker *tracker, const GArray *losses);
/* Writes what is buffered, closes the file and frees the object. */
bool run_file_close(run_file *file);
