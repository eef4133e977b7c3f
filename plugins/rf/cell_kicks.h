/* The maps of a cavity. For a kernel file, after constants that have a cell_grid `grid`, `slots`
 * and `kicks`. */
#pragma once

#include "cells.h"

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += kd_interpolate(c->kicks, c->grid.last,
                            (p->dt - c->grid.first_center) * c->grid.layout.per_bin);
}

KD_FUNCTION void kick_windows(kd_particle *p, const kd_constants *c)
{
    p->dE += kick_in_windows(&c->grid.layout, c->slots, c->kicks, c->grid.bins, 0, p->dt);
}

#ifndef KD_DEVICE
KD_FUNCTION void kick_windows_tile(kd_real *const *columns, int count, const kd_constants *c)
{
    kick_tile_in_windows(&c->grid.layout, c->slots, c->kicks, c->grid.bins, 0, columns[0],
                         columns[1], count);
}
#endif
