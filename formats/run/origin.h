/* What the files of runs and of scans both say of themselves. */
#pragma once

#include "formats/hdf5/hdf.h"
#include "run_file.h"

typedef struct {
    const char *device, *device_description;
    kd_precision precision;
    int64_t particles;
    const kd_lattice *lattice;
} run_origin;

/* The plugins follow the first. */
void note_origin(hdf_file *hdf, const char *format, const run_origin *origin);
void note_plugin(hdf_file *hdf, const struct kd_plugin *plugin);
void note_ending(hdf_file *hdf, int64_t turns, run_ending ending, const char *reason);
