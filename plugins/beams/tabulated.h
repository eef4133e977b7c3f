/* The host's side of matched_kernel.h. */
#pragma once

#include "matched_kernel.h"

#include "matched.h"

/* The end of a plugin's `create`, once its beam is matched. */
static inline bool add_tabulated_map(const matched *beam, kd_setup *setup)
{
    return setup->add_buffer(setup, "points", beam->well.cells + 1) &&
           setup->add_buffer(setup, "levels", LEVELS + 1) && setup->add_map(setup, "draw");
}

static inline void draw_tabulated(const void *self, const kd_bunch *own, int64_t index,
                                  void *constants)
{
    const matched *beam = self;
    const double *density = beam->shapes[index]->fill.density;
    kd_constants *c = constants;
    c->outline = outline_of(beam, index, own->dt, own->dE + beam->keeping_up[index], c->points);
    c->seed = (uint32_t)beam->seed;
    double most = 0;
    for (int k = LEVELS; k >= 0; k--) {
        most = fmax(most, density[k]);
        c->levels[k] = (bunch_level){density[k], most};
    }
}
