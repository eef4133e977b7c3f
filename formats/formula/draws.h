/* The random numbers of formulas. Each is a function of its seed and its stream alone. */
#pragma once

#include "core/support/error.h"

#include <stdint.h>

/* The stream of the number at a place within `owner`, which goes by `name`. If the owner is NULL,
 * the way from the document's root counts. */
uint64_t kd_stream_at(const kd_place *place, const kd_place *owner, const char *name);
/* Another stream, for each `index`. */
uint64_t kd_substream(uint64_t stream, uint64_t index);

/* Between 0 and 1. */
double kd_draw_uniform(uint64_t stream, double seed);
/* Of unit variance before the tails beyond `cut` are left out. NaN unless the cut is above 0. */
double kd_draw_gauss(uint64_t stream, double seed, double cut);
