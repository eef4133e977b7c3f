/* The HDF5 file of `kickdrift dynamic-aperture`; docs/aperture.md has its layout. */
#pragma once

#include "formats/run/run_file.h"

#include <kickdrift/aperture.h>

/* Writes all of it anew, and returns whether that went well. */
bool write_aperture_file(const char *path, const kd_aperture *aperture, const kd_lattice *lattice,
                         run_ending ending, const char *reason);
