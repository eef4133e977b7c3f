/* All stages on grids of one shape share a back end's memory for it. */
#pragma once

#include "core/model/model.h"

#include <string.h>

/* Each of `grids` starts with its kd_grid. Returns their number if none has the stage's. */
static inline guint kd_find_grid(const GPtrArray *grids, const kd_stage *stage)
{
    guint i = 0;
    while (i < grids->len && memcmp(grids->pdata[i], &stage->grid.shape, sizeof(kd_grid)) != 0)
        i++;
    return i;
}
