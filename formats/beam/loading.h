#pragma once

#include "beam_file.h"
#include "core/tracker/tracker.h"

/* The lattice's beam file, checked. */
kd_text_table *kd_tracker_read_beam_file(kd_tracker *tracker, GError **error);
