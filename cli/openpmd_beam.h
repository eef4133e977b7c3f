/* Saves the beam as openPMD with the BeamPhysics extension; docs/files.md has the layout. */
#pragma once

#include "../core/openpmd/conventions.h"
#include "output.h"

/* Returns an exit status. */
int write_beam_openpmd(kd_tracker *tracker, bool losses, const output *file);
