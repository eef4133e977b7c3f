/* Slice acts on slice; docs/wakes.md has the sums. A channel is one wake function, from one moment
 * of the source to one term of the kick. A block is its sum over one passage, or over its modes. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(write, dE) column(read, x) column(write, px) column(read, y)           \
        column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, sums) buffer(input, recent) buffer(turn, others) buffer(turn, modes)             \
        buffer(turn, channel) buffer(scratch, moments) buffer(scratch, phasors)                    \
            buffer(scratch, shares) buffer(write, kicks) buffer(write, knots)
#define KD_STAGES(stage)                                                                           \
    stage(solve, remember) stage(solve, convolve) stage(solve, combine) stage(solve, tabulate)     \
        stage(map, kick_slices) stage(map, kick_each) stage(map, kick_smoothly)                    \
            stage(map, kick_each_smoothly)
#include "../../common/complex.h"
#include "../../common/table_kick.h"
#include "../near_sum.h"
#include "../slices.h"

enum { MOST_PARTS = 11, MOST_CHANNELS = 2 * MOST_PARTS };
enum { OF_COUNT, OF_X, OF_Y, MOMENTS };
enum { TO_PX, TO_PY, TO_DE, PX_BY_X, PY_BY_Y, PX_BY_Y, PY_BY_X, TERMS };

typedef struct {
    unsigned char moment, term;
    bool follows_speed;
    int32_t end_mode; /* its modes start where those of the one before end */
} channel;

typedef struct {
    phasor rate, amplitude; /* W = Re(amplitude exp(rate t)) */
    phasor step;            /* over a slice */
    phasor round;           /* from the last slice of a turn to the first of the next */
    phasor echo;            /* the same, for a passage that stands in for the one before it */
} carried_mode;

typedef struct {
    phasor before, after; /* the moments of all earlier slices, at the first slice and the last */
} mode_sums;

typedef struct {
    kd_real from, per_bin, end; /* s, 1/s, bins */
    kd_real first_center, last; /* s, of the knots; and their number less 1 */
    int32_t bins, channels, blocks;
    int32_t turns, future; /* passages up to this one, and after it */
    int32_t newest;        /* of the turns in `moments` */
    int32_t stride;        /* doubles in a row of `others` */
    bool echoes;
    double transverse, longitudinal; /* px and eV, for a macroparticle and a wake of 1 V/C */
    double speed;                    /* over that of turn 0 */
    double width;                    /* s */
    const double *sums;
    const double *recent; /* for each channel, the wake at the 2 bins - 1 lags of this passage */
    double *others;       /* for each other passage and channel, a row of near_sum.h */
    carried_mode *modes;
    channel *channel;
    double *moments; /* of each turn, kind and slice */
    mode_sums *phasors;
    double *shares; /* of each block, channel and slice */
    kd_real *kicks; /* with points: of each slice and term; one more slice stays 0 */
    kd_knot *knots; /* if converged: of each term, with guards */
} kd_constants;

KD_FUNCTION double moment_of(int32_t kind, int32_t slice, const kd_constants *c)
{
    return kind == OF_COUNT ? kd_deposit_count(c->sums, slice)
                            : OFFSET_UNIT * kd_deposit_sum(c->sums, c->bins, slice, kind - OF_X);
}

KD_FUNCTION void carry(int32_t number, const kd_constants *c)
{
    const carried_mode m = c->modes[number];
    int32_t own = 0;
    while (c->channel[own].end_mode <= number)
        own++;
    phasor added = phasor_of(0, 0);
    for (int32_t slice = 0; slice < c->bins; slice++)
        added =
            times_plus(added, m.step, phasor_of(moment_of(c->channel[own].moment, slice, c), 0));
    const phasor before = times_plus(c->phasors[number].after, m.round, times(added, m.echo));
    c->phasors[number].before = before;
    c->phasors[number].after = times_plus(before, evolve(m.rate, (c->bins - 1) * c->width), added);
}

/* The items after the slices are the modes. */
KD_FUNCTION void remember(int32_t item, const kd_constants *c)
{
    if (item >= c->bins)
        carry(item - c->bins, c);
    for (int32_t kind = 0; item < c->bins && kind < MOMENTS; kind++)
        c->moments[(c->newest * MOMENTS + kind) * c->bins + item] = moment_of(kind, item, c);
}

KD_FUNCTION double sum_modes(int32_t own, int32_t slice, const kd_constants *c)
{
    double sum = 0;
    for (int32_t number = own > 0 ? c->channel[own - 1].end_mode : 0;
         number < c->channel[own].end_mode; number++) {
        const phasor rate = c->modes[number].rate,
                     first = times(c->modes[number].amplitude, c->phasors[number].before);
        sum += rate.im == 0 ? first.re * kd_exp_double(rate.re * (slice * c->width))
                            : times(first, evolve(rate, slice * c->width)).re;
    }
    return sum;
}

/* The present moments stand in for those of the next turn, and in an echo for those of the last. */
KD_FUNCTION double sum_passage(int32_t block, int32_t own, int32_t slice, const kd_constants *c)
{
    const int32_t age = block < c->turns && !c->echoes ? block : 0;
    const int32_t then = (c->newest + c->turns - age) % c->turns;
    const double *source =
        c->moments + (int64_t)(then * MOMENTS + c->channel[own].moment) * c->bins;
    if (block > 0)
        return sum_row(c->others + (int64_t)((block - 1) * c->channels + own) * c->stride, source,
                       c->bins, slice);
    const double *wake = c->recent + ((int64_t)own * (2 * c->bins - 1) + slice + c->bins - 1);
    double sum = 0;
    for (int32_t j = 0; j < c->bins; j++)
        sum = kd_fma_double(source[j], wake[-j], sum);
    return sum;
}

KD_FUNCTION void convolve(int32_t item, const kd_constants *c)
{
    const int32_t row = item / c->bins, block = row / c->channels;
    c->shares[item] = block < c->turns + c->future
                          ? sum_passage(block, row % c->channels, item % c->bins, c)
                          : sum_modes(row % c->channels, item % c->bins, c);
}

KD_FUNCTION double kick_at(int32_t slice, int32_t term, const kd_constants *c)
{
    double sum = 0;
    for (int32_t own = 0; own < c->channels; own++)
        for (int32_t block = 0; c->channel[own].term == term && block < c->blocks; block++)
            sum += c->shares[(block * c->channels + own) * c->bins + slice] *
                   (c->channel[own].follows_speed ? c->speed : 1);
    return sum * (term == TO_DE ? c->longitudinal : c->transverse);
}

KD_FUNCTION void combine(int32_t item, const kd_constants *c)
{
    c->kicks[item] = (kd_real)kick_at(item / TERMS, item % TERMS, c);
}

KD_FUNCTION void tabulate(int32_t item, const kd_constants *c)
{
    const int32_t slice = item % c->bins, term = item / c->bins;
    set_knots(c->knots + (int64_t)term * (c->bins + 2), c->bins, 1, slice, kick_at(slice, term, c),
              slice + 1 < c->bins ? kick_at(slice + 1, term, c) : 0);
}

/* From the kick's terms at the particle's place. */
KD_FUNCTION void kick_by(kd_particle *p, const kd_real *terms)
{
    p->px += kd_fma(terms[PX_BY_X], p->x, kd_fma(terms[PX_BY_Y], p->y, terms[TO_PX]));
    p->py += kd_fma(terms[PY_BY_Y], p->y, kd_fma(terms[PY_BY_X], p->x, terms[TO_PY]));
    p->dE += terms[TO_DE];
}

/* For dipolar and constant wakes alone, as is kick_smoothly. */
KD_FUNCTION void kick_slices(kd_particle *p, const kd_constants *c)
{
    const int32_t first = TERMS * slice_of(p->dt, c->from, c->per_bin, c->end, c->end);
    p->px += c->kicks[first + TO_PX];
    p->py += c->kicks[first + TO_PY];
}

KD_FUNCTION void kick_each(kd_particle *p, const kd_constants *c)
{
    const int32_t first = TERMS * slice_of(p->dt, c->from, c->per_bin, c->end, c->end);
    kd_real terms[TERMS];
    KD_UNROLL
    for (int32_t term = 0; term < TERMS; term++)
        terms[term] = c->kicks[first + term];
    kick_by(p, terms);
}

KD_FUNCTION kd_real term_at(kd_real dt, int32_t term, const kd_constants *c)
{
    return kd_interpolate(c->knots + (int64_t)term * (c->bins + 2), c->last,
                          (dt - c->first_center) * c->per_bin);
}

KD_FUNCTION void kick_smoothly(kd_particle *p, const kd_constants *c)
{
    p->px += term_at(p->dt, TO_PX, c);
    p->py += term_at(p->dt, TO_PY, c);
}

KD_FUNCTION void kick_each_smoothly(kd_particle *p, const kd_constants *c)
{
    kd_real terms[TERMS];
    KD_UNROLL
    for (int32_t term = 0; term < TERMS; term++)
        terms[term] = term_at(p->dt, term, c);
    kick_by(p, terms);
}
