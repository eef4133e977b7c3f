/* What the host code of an element needs to know of the slices that it uses. */
#pragma once

#include "profile.h"
#include "slices.h"

/* The sums of the slices that the parameter "slices" names. `bins` gets their shape, as that of a
 * profile's counts. */
static inline const kd_buffer *use_slices(kd_setup *setup, const char *name, kd_buffer *bins)
{
    const kd_buffer *window = setup->use_buffer(setup, "slices", name, "window");
    const kd_buffer *sums = setup->use_buffer(setup, "slices", name, "sums");
    if (!window || !sums)
        return NULL;
    const double *ends = window->initial;
    *bins = (kd_buffer){.length = sums->length / SUM_ROWS,
                        .from = ends[0],
                        .to = ends[1],
                        .windows = sums->windows};
    return sums;
}
