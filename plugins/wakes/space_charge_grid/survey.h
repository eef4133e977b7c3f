/* What an element knows of the beam at a passage, and where it lays its grid. */
#pragma once

#include "../../common/gaussian_field.h"
#include "../beam_powers.h"

#include <kickdrift/kernel/grid.h>

/* The axes are x, y and dt. In its buffer three lists follow, with a number for each plane: the
 * macroparticles on the grid or beside it, the sum of the counts, and that of their squares. */
typedef struct {
    double box[KD_BOX_LENGTH];
    double count, strays;
    double center[3], sigma[3], reach[3]; /* the last is that of its gate */
    double correlation;                   /* of x and y */
    cross_section section;
    double has_field; /* 0 for a beam of no width or no length */
    double kick[3];   /* of px, py and dE, for a potential that rises by 1 over two cells */
} beam_survey;

/* What the response was worked out for. It follows that in their buffer, which many share. */
typedef struct {
    double nodes[3], dimensions, wraps;
    double cell[3]; /* m, in the beam's frame */
    double is_new;  /* until the response has been made */
} cell_shape;

enum {
    SURVEY_LENGTH = sizeof(beam_survey) / sizeof(double),
    SHAPE_LENGTH = sizeof(cell_shape) / sizeof(double)
};

typedef struct {
    kd_grid grid;
    int64_t lags;
    double center[3], half[3]; /* of a fixed box; a half of 0 follows the beam */
    double per_time;           /* a power of two */
    double period, speed, gamma;
    double strength; /* m^2: far_kick, for one macroparticle a metre */
    double momentum; /* eV s/m */
    const double *sums, *second_sums, *counts, *potential;
    double *survey, *field, *rows, *corners, *response;
} kd_constants;

/* The doubles of a node in `field`. They are even, so that a GPU loads them in pairs. */
KD_FUNCTION int field_width(bool solid)
{
    return solid ? 4 : 2;
}

/* A box that follows reaches so many rms sizes to each side. */
#define REACH 5.0

KD_FUNCTION int32_t measure(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const beam_survey *beam = (const beam_survey *)c->survey;
    put_powers(p, c->per_time, terms);
    return gated_cell(0, is_beyond(p->x, beam->center[0], beam->reach[0]) |
                             is_beyond(p->y, beam->center[1], beam->reach[1]) |
                             is_beyond(p->dt, beam->center[2], beam->reach[2]));
}

/* A variance, or 0 if rounding could have made it. */
KD_FUNCTION double variance_of(double mean, double mean_square)
{
    const double variance = mean_square - mean * mean;
    return variance > 1e-14 * mean_square ? variance : 0;
}

/* A flat beam is given a thousandth of its width for a height, so that its field is finite. */
KD_FUNCTION void describe(beam_survey *beam, const double *sums, const kd_constants *c)
{
    double mean[TERMS];
    const double n = find_means(sums, 1, 0, 3, TERMS, mean);
    const double xx = variance_of(mean[SUM_X], mean[SUM_XX]),
                 yy = variance_of(mean[SUM_Y], mean[SUM_YY]), least = 1e-6 * (xx + yy);
    const double xy = xx * yy > 0 ? mean[SUM_XY] - mean[SUM_X] * mean[SUM_Y] : 0;
    beam->count = n;
    beam->strays = count_with_strays(sums, 0) - n;
    beam->center[0] = mean[SUM_X];
    beam->center[1] = mean[SUM_Y];
    beam->center[2] = mean[SUM_T] / c->per_time;
    beam->sigma[0] = kd_sqrt_double(xx + least);
    beam->sigma[1] = kd_sqrt_double(yy + least);
    beam->sigma[2] = kd_sqrt_double(variance_of(mean[SUM_T], mean[SUM_TT])) / c->per_time;
    beam->reach[0] = GATE_ACROSS * beam->sigma[0];
    beam->reach[1] = GATE_ACROSS * beam->sigma[1];
    beam->reach[2] = GATE_ALONG * beam->sigma[2];
    beam->correlation = least > 0 ? xy / (beam->sigma[0] * beam->sigma[1]) : 0;
    beam->section =
        least > 0 ? cross_section_of(xx + least, xy, yy + least) : cross_section_of(1, 0, 1);
    beam->has_field = least > 0 && (beam->sigma[2] > 0 || c->grid.nodes[2] == 1);
}

/* To five bits, so that a beam that hardly changes keeps its response, which in three dimensions
 * costs as much as the rest of the kick. */
KD_FUNCTION double round_up(double size)
{
    const uint64_t rest = ((uint64_t)1 << 47) - 1;
    return kd_double_from_bits((kd_double_to_bits(size) + rest) & ~rest);
}

KD_FUNCTION void renew(double *kept, double value, double *is_new)
{
    *is_new = *kept == value ? *is_new : 1;
    *kept = value;
}

/* A box that is as long as the ring wraps round it, whether the beam coasts or not. */
KD_FUNCTION void place_by(const double *sums, const kd_constants *c)
{
    beam_survey *beam = (beam_survey *)c->survey;
    cell_shape *shape = (cell_shape *)(c->response + c->lags);
    const bool solid = c->grid.dimensions == 3;
    double step[3];
    describe(beam, sums, c);
    for (int axis = 0; axis < 3; axis++) {
        const int32_t nodes = c->grid.nodes[axis];
        const bool fixed = c->half[axis] > 0;
        const double reach = beam->has_field != 0 ? REACH * beam->sigma[axis] : 1;
        const double half = fixed ? c->half[axis] : (solid ? round_up(reach) : reach);
        const bool wraps = axis == 2 && (nodes < 4 || 2 * half >= (1 - 1e-6) * c->period);
        step[axis] = wraps ? c->period / nodes : 2 * half / (nodes - 3);
        beam->box[KD_BOX_ORIGIN + axis] =
            wraps ? 0 : (fixed ? c->center[axis] : beam->center[axis]) - half - step[axis];
        beam->box[KD_BOX_SCALE + axis] = 1 / step[axis];
        beam->box[KD_BOX_WRAPS] = wraps;
        renew(&shape->nodes[axis], nodes, &shape->is_new);
    }
    renew(&shape->cell[0], step[0], &shape->is_new);
    renew(&shape->cell[1], step[1], &shape->is_new);
    renew(&shape->cell[2], solid ? c->gamma * c->speed * step[2] : 1, &shape->is_new);
    renew(&shape->dimensions, c->grid.dimensions, &shape->is_new);
    renew(&shape->wraps, solid ? beam->box[KD_BOX_WRAPS] : 0, &shape->is_new);
    const double size =
        beam->has_field * c->strength / 4 * (solid ? c->gamma : 1 / (c->speed * step[2]));
    beam->kick[0] = -size / step[0];
    beam->kick[1] = -size / step[1];
    beam->kick[2] = size * c->momentum / step[2];
}

KD_FUNCTION void place(int32_t item, const kd_constants *c)
{
    (void)item;
    place_by(c->sums, c);
}

KD_FUNCTION void place_again(int32_t item, const kd_constants *c)
{
    (void)item;
    place_by(c->second_sums, c);
}

typedef struct {
    double sum, squares;
} totals;

/* In several strands, so that the loads and additions need not wait for each other. */
KD_FUNCTION totals add_up(const double *values, int32_t count)
{
    enum { STRANDS = 8 };
    double sums[STRANDS] = {0}, squares[STRANDS] = {0};
    totals all = {0, 0};
    for (; count >= STRANDS; count -= STRANDS, values += STRANDS) {
        KD_UNROLL
        for (int k = 0; k < STRANDS; k++) {
            sums[k] += values[k];
            squares[k] = kd_fma_double(values[k], values[k], squares[k]);
        }
    }
    KD_UNROLL
    for (int k = 0; k < STRANDS; k++) {
        const double last = k < count ? values[k] : 0;
        all.sum += sums[k] + last;
        all.squares += kd_fma_double(last, last, squares[k]);
    }
    return all;
}

/* The planes' sums take two steps, so that a GPU has enough items. */
KD_FUNCTION void add_up_rows(int32_t item, const kd_constants *c)
{
    const int32_t nx = c->grid.nodes[0];
    const totals row = add_up(c->counts + (int64_t)item * nx, nx);
    c->rows[item] = row.sum;
    c->rows[c->grid.nodes[1] * c->grid.nodes[2] + item] = row.squares;
}

/* The first half of the items have a plane's counts, and the others their squares. By now
 * the response has been made. */
KD_FUNCTION void add_up_planes(int32_t item, const kd_constants *c)
{
    const int32_t nx = c->grid.nodes[0], ny = c->grid.nodes[1], nz = c->grid.nodes[2];
    const double sum = add_up(c->rows + (int64_t)item * ny, ny).sum;
    c->survey[SURVEY_LENGTH + nz + item] = sum;
    if (item < nz)
        c->survey[SURVEY_LENGTH + item] = sum + c->counts[(int64_t)nx * ny * nz + item];
    if (item == 0)
        ((cell_shape *)(c->response + c->lags))->is_new = 0;
}
