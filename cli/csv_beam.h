/* Writes the beam as text. */
#pragma once

#include "output.h"

/* `losses` adds their columns. Returns an exit status. */
int write_beam_csv(kd_tracker *tracker, bool losses, const output *file);
