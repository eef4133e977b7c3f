/* What `kickdrift tomo` prints and writes; docs/tomography.md has the layouts. */
#pragma once

#include "output.h"

#include <kickdrift/tomography.h>

void print_reconstruction(const kd_reconstruction *result);
void print_reconstruction_as_json(const kd_reconstruction *result, const char *device);

/* These return an exit status. `lattice` is JSON. */
int write_image_csv(const output *file, const kd_reconstruction *result);
int write_reconstruction(const output *file, kd_tomograph *tomograph,
                         const kd_reconstruction *result, const char *lattice);
