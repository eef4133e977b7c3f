/* Whether a pick-up's signal is upright. */
#pragma once

#include "core/support/error.h"

/* `profiles` has a row of `bins` for each frame, less the baseline if one `was_taken` off. A signal
 * that is upside down is put upright, and one whose sign cannot be told is refused. */
bool kd_set_upright(double *profiles, int64_t frames, int64_t bins, bool was_taken,
                    const char *file, GError **error);

/* Whether nearly all of one frame's signal lies below the baseline. */
bool kd_is_upside_down(const double *profile, int64_t bins);
