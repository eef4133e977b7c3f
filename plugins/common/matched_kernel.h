/* The kernel of every matched distribution: it draws a bunch whose density F is a function of
 * H = p^2 + U(dt) alone, with H in units of the highest that is filled. dt comes from the line
 * density, and p by rejection. In double, whatever the beam's precision. */
#pragma once

#define KD_COLUMNS(column) column(write, dt) column(write, dE)
#define KD_BUFFERS(buffer) buffer(turn, points) buffer(turn, levels)
#define KD_STAGES(stage) stage(map, draw)
#include <kickdrift/kernel.h>

enum { LEVELS = 256, MOST_DRAWS = 4096 };

typedef struct {
    double before; /* the share of the bunch that is earlier */
    double height; /* U */
    double middle; /* eV, the dE of p = 0 */
} bunch_point;

/* At H = (k/LEVELS)^2. */
typedef struct {
    double density;
    double most; /* of this level and all above */
} bunch_level;

typedef struct {
    double from, step; /* s */
    double reach;      /* eV, the dE of p = 1 */
    int32_t cells;     /* a power of two; there is one point more */
    uint32_t seed;
    bunch_point *points;
    bunch_level *levels;
} kd_constants;

KD_FUNCTION double level_index(double energy)
{
    const double index = LEVELS * kd_sqrt_double(energy);
    return index < LEVELS - 1e-9 ? index : LEVELS - 1e-9;
}

/* One number makes a trial: its leading 26 bits give p, and the other 26 the verdict. */
KD_FUNCTION bool try_momentum(const kd_constants *c, double height, double room, double most,
                              double uniform, double *momentum)
{
    *momentum = (2 * uniform - 1) * room;
    const double index = level_index(height + *momentum * *momentum);
    const int32_t level = (int32_t)index;
    const double low = c->levels[level].density, high = c->levels[level + 1].density;
    const double verdict = uniform * 0x1p26 - kd_floor_double(uniform * 0x1p26);
    return verdict * most <= low + (index - level) * (high - low);
}

KD_FUNCTION void draw(kd_particle *p, const kd_constants *c)
{
    kd_pair uniform = kd_random_uniform(p->event, c->seed, 0);
    int32_t cell = 0;
    for (int32_t stride = c->cells / 2; stride > 0; stride /= 2)
        cell += c->points[cell + stride].before <= uniform.first ? stride : 0;
    const bunch_point left = c->points[cell], right = c->points[cell + 1];
    const double rise = right.height - left.height;
    /* Of a cell at the bunch's edge, only the part inside it. */
    const double start = left.height > 1 ? (1 - left.height) / rise : 0;
    const double end = right.height > 1 ? (1 - left.height) / rise : 1;
    const double part =
        start + (end - start) * (uniform.first - left.before) / (right.before - left.before);

    const double height = kd_abs_double(left.height + part * rise);
    const double room = kd_sqrt_double(kd_abs_double(1 - height));
    const double most = c->levels[(int32_t)level_index(height)].most;
    double momentum = 0;
    bool found = try_momentum(c, height, room, most, uniform.second, &momentum);
    for (uint32_t number = 1; !found && number < MOST_DRAWS; number++) {
        uniform = kd_random_uniform(p->event, c->seed, number);
        found = try_momentum(c, height, room, most, uniform.first, &momentum) ||
                try_momentum(c, height, room, most, uniform.second, &momentum);
    }
    p->dt = (kd_real)(c->from + (cell + part) * c->step);
    p->dE = (kd_real)(left.middle + part * (right.middle - left.middle) + c->reach * momentum);
}
