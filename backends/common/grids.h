/* All stages on grids of one shape share a back end's memory for it. */
#pragma once

#include "core/model/model.h"

#include <string.h>

/* Each of `grids` starts with its kd_grid. Returns NULL if none has the stage's. */
static inline void *kd_find_grid(const GPtrArray *grids, const kd_stage *stage)
{
    for (guint i = 0; i < grids->len; i++)
        if (memcmp(grids->pdata[i], &stage->grid.shape, sizeof(kd_grid)) == 0)
            return grids->pdata[i];
    return NULL;
}
