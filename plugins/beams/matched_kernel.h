/* The kernel of a matched distribution whose density F(H) is a table. */
#pragma once

#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(turn, points) buffer(turn, levels)
#define KD_STAGES(stage) stage(map, draw)
#include "outline.h"

/* At H = (k/LEVELS)^2. */
typedef struct {
    double density;
    double most; /* of this level and all above */
} bunch_level;

typedef struct {
    bunch_outline outline;
    uint32_t seed;
    bunch_point *points;
    bunch_level *levels;
} kd_constants;

KD_FUNCTION double level_index(double energy)
{
    const double index = LEVELS * kd_sqrt_double(energy);
    return index < LEVELS - 1e-9 ? index : LEVELS - 1e-9;
}

KD_FUNCTION bool try_momentum(const kd_constants *c, const bunch_slice *slice, double most,
                              double uniform, double *momentum)
{
    *momentum = (2 * uniform - 1) * slice->room;
    const double index = level_index(slice->height + *momentum * *momentum);
    const int32_t level = (int32_t)index;
    const double low = c->levels[level].density, high = c->levels[level + 1].density;
    return trailing_bits(uniform) * most <= low + (index - level) * (high - low);
}

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    kd_pair uniform = kd_random_uniform(p->event, c->seed, 0);
    const bunch_slice slice = pick_slice(&c->outline, c->points, uniform.first);
    const double most = c->levels[(int32_t)level_index(slice.height)].most;
    double momentum = 0;
    bool found = try_momentum(c, &slice, most, uniform.second, &momentum);
    for (uint32_t number = 1; !found && number < MOST_DRAWS; number++) {
        uniform = kd_random_uniform(p->event, c->seed, number);
        found = try_momentum(c, &slice, most, uniform.first, &momentum) ||
                try_momentum(c, &slice, most, uniform.second, &momentum);
    }
    p->dt = (kd_real)slice.dt;
    p->dE = (kd_real)energy_in(&c->outline, &slice, momentum);
}
