/* A shot from the profiles in a run file. */
#pragma once

#include "cli.h"

#include <kickdrift/tomography.h>

typedef struct {
    kd_shot *shot;
    char *monitor; /* that recorded them */
    char *lattice; /* JSON of the run's */
} recorded_shot;

bool is_hdf5_file(const char *file);
/* With `monitor` NULL the run must have one profile with records. Returns an exit status. */
int recorded_shot_read(recorded_shot *recorded, const char *file, const char *monitor);
void recorded_shot_clear(recorded_shot *recorded);
