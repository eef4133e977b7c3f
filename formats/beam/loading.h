#pragma once

#include "beam_file.h"
#include "core/tracker/tracker.h"

/* The lattice's beam file, checked. */
kd_text_table *kd_tracker_read_beam_file(kd_tracker *tracker, GError **error);
/* Those that the lattice's beam will have, with any transfer tried; or -1. */
int64_t kd_tracker_count_particles(kd_tracker *tracker, GError **error);
