/* Slice acts on slice, with no interpolation; docs/transverse.md has the sums. A part is one wake
 * function, from one moment of the source to one term of the kick. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(write, dE) column(read, x) column(write, px) column(read, y)           \
        column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, sums) buffer(input, recent) buffer(turn, earlier) buffer(scratch, moments)       \
        buffer(scratch, shares) buffer(write, kicks)
#define KD_STAGES(stage)                                                                           \
    stage(solve, remember) stage(solve, convolve) stage(solve, combine) stage(map, kick_slices)    \
        stage(map, kick_each)
#include "../common/slices.h"

enum { MOST_PARTS = 11 };
enum { OF_COUNT, OF_X, OF_Y, MOMENTS };
enum { TO_PX, TO_PY, TO_DE, PX_BY_X, PY_BY_Y, PX_BY_Y, PY_BY_X, TERMS };

typedef struct {
    kd_real from, per_bin, end; /* s, 1/s, bins */
    int32_t bins, turns, parts;
    int32_t newest; /* of the turns in `moments` */
    int32_t moment[MOST_PARTS], term[MOST_PARTS];
    double transverse, longitudinal; /* px and eV, for a macroparticle and a wake of 1 V/C */
    const double *sums;
    /* For each part, and in the second for each earlier turn: the wake at the 2 bins - 1 lags. */
    const double *recent;
    double *earlier;
    double *moments; /* of each turn, kind and slice */
    double *shares;  /* of each turn, part and slice */
    kd_real *kicks;  /* of each slice and term; one more slice stays 0 */
} kd_constants;

KD_FUNCTION void remember(int32_t slice, const kd_constants *c)
{
    double *now = c->moments + (c->newest * MOMENTS * c->bins + slice);
    now[0] = c->sums[COUNT_ROW * c->bins + slice];
    now[c->bins] = OFFSET_UNIT * c->sums[X_ROW * c->bins + slice];
    now[c->bins + c->bins] = OFFSET_UNIT * c->sums[Y_ROW * c->bins + slice];
}

KD_FUNCTION void convolve(int32_t item, const kd_constants *c)
{
    const int32_t row = item / c->bins, age = row / c->parts, lags = 2 * c->bins - 1;
    const int32_t then = (c->newest + c->turns - age) % c->turns;
    const double *source =
        c->moments + (int64_t)(then * MOMENTS + c->moment[row % c->parts]) * c->bins;
    const double *table =
        age > 0 ? c->earlier + (int64_t)(row - c->parts) * lags : c->recent + (int64_t)row * lags;
    const double *wake = table + (item % c->bins + c->bins - 1);
    double sum = 0;
    for (int32_t j = 0; j < c->bins; j++)
        sum = kd_fma_double(source[j], wake[-j], sum);
    c->shares[item] = sum;
}

KD_FUNCTION void combine(int32_t item, const kd_constants *c)
{
    const int32_t slice = item / TERMS, term = item % TERMS;
    double sum = 0;
    for (int32_t part = 0; part < c->parts; part++)
        for (int32_t age = 0; c->term[part] == term && age < c->turns; age++)
            sum += c->shares[(age * c->parts + part) * c->bins + slice];
    c->kicks[item] = (kd_real)(sum * (term == TO_DE ? c->longitudinal : c->transverse));
}

/* For dipolar and constant wakes alone. */
KD_FUNCTION void kick_slices(kd_particle *p, const kd_constants *c)
{
    const int32_t first = TERMS * slice_of(p->dt, c->from, c->per_bin, c->end, c->end);
    p->px += c->kicks[first + TO_PX];
    p->py += c->kicks[first + TO_PY];
}

KD_FUNCTION void kick_each(kd_particle *p, const kd_constants *c)
{
    const int32_t first = TERMS * slice_of(p->dt, c->from, c->per_bin, c->end, c->end);
    p->px += kd_fma(c->kicks[first + PX_BY_X], p->x,
                    kd_fma(c->kicks[first + PX_BY_Y], p->y, c->kicks[first + TO_PX]));
    p->py += kd_fma(c->kicks[first + PY_BY_Y], p->y,
                    kd_fma(c->kicks[first + PY_BY_X], p->x, c->kicks[first + TO_PY]));
    p->dE += c->kicks[first + TO_DE];
}
