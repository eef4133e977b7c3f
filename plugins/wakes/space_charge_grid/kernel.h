/* Space charge by particle-in-cell, in open space. It is all in double, whatever the precision. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(write, dE) column(read, x) column(write, px) column(read, y)           \
        column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, sums) buffer(input, counts) buffer(input, potential) buffer(write, survey)       \
        buffer(write, field) buffer(scratch, rows) buffer(scratch, corners)                        \
            buffer(scratch, response)
#define KD_STAGES(stage)                                                                           \
    stage(sum, measure, 7) stage(solve, place) stage(solve, integrate) stage(solve, average)       \
        stage(solve, add_up_rows) stage(solve, add_up_planes) stage(solve, differentiate)          \
            stage(tile_map, kick_planar) stage(tile_map, kick_solid)
#include "response.h"

/* The kicks of px, py and perhaps dE at a node, by central differences. No particle reads those at
 * the grid's faces, unless it wraps there. */
KD_FUNCTION void differentiate(int32_t item, const kd_constants *c)
{
    const double *kick = ((const beam_survey *)c->survey)->kick, *node = c->potential + item;
    const int32_t nx = c->grid.nodes[0], plane = nx * c->grid.nodes[1],
                  size = plane * c->grid.nodes[2];
    const bool solid = c->grid.dimensions == 3;
    if (item < nx || item >= size - nx)
        return;
    const double x = kick[0] * (node[1] - node[-1]), y = kick[1] * (node[nx] - node[-nx]);
    double *field = c->field + (int64_t)item * field_width(solid);
    field[0] = x;
    field[1] = y;
    if (solid)
        field[2] = kick[2] * (node[item + plane < size ? plane : plane - size] -
                              node[item >= plane ? -plane : size - plane]);
}

/* Beside the grid: the field of a Gaussian with the beam's moments, for the charge in that plane.
 */
KD_FUNCTION void kick_beside(kd_particle *p, const kd_constants *c, const kd_spot *spot)
{
    const beam_survey *beam = (const beam_survey *)c->survey;
    const double *line = c->survey + SURVEY_LENGTH;
    const double t = (p->dt - beam->center[2]) / beam->sigma[2];
    const double rate =
        spot->in_planes
            ? kd_grid_blend(line[spot->planes[0]], line[spot->planes[1]], spot->share[2]) *
                  beam->box[KD_BOX_SCALE + 2]
            : beam->count * kd_exp_double(-t * t / 2) / (2.5066282746310002 * beam->sigma[2]);
    const gaussian_field field =
        field_at(&beam->section, p->x - beam->center[0], p->y - beam->center[1]);
    p->px += (kd_real)(c->strength * rate / c->speed * field.x);
    p->py += (kd_real)(c->strength * rate / c->speed * field.y);
}

/* The same for an upright Gaussian bunch. Its potential is the integral over q from 0 of
 * exp(-sum u^2/(2 sigma^2 + q))/sqrt(pi prod (2 sigma^2 + q)), here by equal steps of ln q. */
KD_FUNCTION void kick_outside(kd_particle *p, const kd_constants *c)
{
    const int steps = 48;
    const beam_survey *beam = (const beam_survey *)c->survey;
    const double stretch = c->gamma * c->speed;
    const double u[3] = {p->x - beam->center[0], p->y - beam->center[1],
                         (p->dt - beam->center[2]) * stretch};
    const double sigma[3] = {beam->sigma[0], beam->sigma[1], beam->sigma[2] * stretch};
    double curvature = 0, extent = 0, field[3] = {0, 0, 0};
    KD_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        curvature += 1 / (sigma[axis] * sigma[axis]);
        extent += 2 * sigma[axis] * sigma[axis] + u[axis] * u[axis];
    }
    double q = 1e-3 / curvature;
    const double step = kd_log_double(1e3 * extent / q) / steps, factor = kd_exp_double(step);
    for (int k = 0; k < steps; k++) {
        double over[3], exponent = 0;
        KD_UNROLL
        for (int axis = 0; axis < 3; axis++) {
            over[axis] = 1 / (2 * sigma[axis] * sigma[axis] + q);
            exponent -= u[axis] * u[axis] * over[axis];
        }
        const double term =
            q * kd_exp_double(exponent) * kd_sqrt_double(over[0] * over[1] * over[2]);
        KD_UNROLL
        for (int axis = 0; axis < 3; axis++)
            field[axis] += term * u[axis] * over[axis];
        q *= factor;
    }
    const double size = c->strength * c->gamma * beam->count * step / 1.7724538509055159;
    p->px += (kd_real)(size * field[0]);
    p->py += (kd_real)(size * field[1]);
    p->dE -= (kd_real)(size * field[2] * stretch * c->momentum);
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c, const beam_survey *beam,
                      const kd_spot *spot, bool solid)
{
    if (beam->has_field == 0)
        return;
    if (spot->inside) {
        double found[4];
        kd_grid_look_up(&c->grid, c->field, field_width(solid), spot, found);
        p->px += (kd_real)found[0];
        p->py += (kd_real)found[1];
        if (solid)
            p->dE += (kd_real)found[2];
    } else if (solid && beam->box[KD_BOX_WRAPS] == 0) {
        kick_outside(p, c);
    } else {
        kick_beside(p, c, spot);
    }
}

KD_FUNCTION void kick_one(kd_particle *p, const kd_constants *c, bool solid)
{
    const beam_survey *beam = (const beam_survey *)c->survey;
    const kd_spot spot = kd_grid_locate(&c->grid, beam->box, p->x, p->y, p->dt);
    kick(p, c, beam, &spot, solid);
}

KD_FUNCTION void kick_planar(kd_particle *p, const kd_constants *c)
{
    kick_one(p, c, false);
}

KD_FUNCTION void kick_solid(kd_particle *p, const kd_constants *c)
{
    kick_one(p, c, true);
}

#ifndef KD_DEVICE
/* A grid outgrows the near caches, so the nodes of a run of particles are fetched together. */
KD_FUNCTION void kick_tile(kd_real *const *columns, int count, const kd_constants *c, bool solid)
{
    enum { DT, DE, X, PX, Y, PY, RUN = 32 };
    const beam_survey beam = *(const beam_survey *)c->survey;
    for (int first = 0; first < count; first += RUN) {
        const int end = first + RUN < count ? first + RUN : count;
        kd_spot spots[RUN];
        for (int i = first; i < end; i++) {
            kd_spot *spot = &spots[i - first];
            *spot =
                kd_grid_locate(&c->grid, beam.box, columns[X][i], columns[Y][i], columns[DT][i]);
            KD_UNROLL
            for (int k = 0; k < 8; k++)
                __builtin_prefetch(c->field +
                                   field_width(solid) *
                                       (kd_grid_node(&c->grid, spot, k / 4, k / 2 % 2) + k % 2));
        }
        for (int i = first; i < end; i++) {
            kd_particle p = {.dt = columns[DT][i],
                             .dE = columns[DE][i],
                             .x = columns[X][i],
                             .px = columns[PX][i],
                             .y = columns[Y][i],
                             .py = columns[PY][i]};
            kick(&p, c, &beam, &spots[i - first], solid);
            columns[PX][i] = p.px;
            columns[PY][i] = p.py;
            if (solid)
                columns[DE][i] = p.dE;
        }
    }
}

KD_FUNCTION void kick_planar_tile(kd_real *const *columns, int count, const kd_constants *c)
{
    kick_tile(columns, count, c, false);
}

KD_FUNCTION void kick_solid_tile(kd_real *const *columns, int count, const kd_constants *c)
{
    kick_tile(columns, count, c, true);
}
#endif
