/* Slice acts on slice; docs/wakes.md has the sums. A channel is one wake function, from one moment
 * of the source to one term of the kick. A block is its sum over one passage, or over its modes.
 * A train has one block for all near windows, and goes by the stages at the end of this file. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(write, dE) column(read, x) column(write, px) column(read, y)           \
        column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, sums) buffer(input, recent) buffer(turn, others) buffer(turn, modes)             \
        buffer(turn, channel) buffer(scratch, moments) buffer(scratch, links)                      \
            buffer(scratch, shares) buffer(write, kicks) buffer(write, knots) buffer(read, slots)  \
                buffer(input, buckets)
#define KD_STAGES(stage)                                                                           \
    stage(solve, remember) stage(solve, convolve) stage(solve, combine) stage(solve, tabulate)     \
        stage(map, kick_slices) stage(map, kick_each) stage(map, kick_smoothly)                    \
            stage(map, kick_each_smoothly) stage(solve, remember_train) stage(solve, correlate)    \
                stage(solve, link_pieces) stage(solve, link_groups) stage(solve, forget)           \
                    stage(solve, carry) stage(solve, ring) stage(map, kick_train)                  \
                        stage(map, kick_each_of_train)
#include "../../common/slices.h"
#include "../../common/table_kick.h"
#include "../train_sum.h"

enum { MOST_PARTS = 11, MOST_CHANNELS = 2 * MOST_PARTS };
enum { OF_COUNT, OF_X, OF_Y, MOMENTS };
enum { TO_PX, TO_PY, TO_DE, PX_BY_X, PY_BY_Y, PX_BY_Y, PY_BY_X, TERMS };

typedef struct {
    unsigned char moment, term;
    bool follows_speed;
    int32_t end_mode; /* its modes start where those of the one before end */
} channel;

typedef struct {
    window_layout layout;
    kd_real end;                /* bins */
    kd_real first_center, last; /* s, of the knots; and their number less 1 */
    window_train train;
    int32_t slices; /* of all windows */
    int32_t channels, blocks, mode_count;
    int32_t recalled,
        oldest; /* earlier turns that a train's modes hold, if not all; and its place */
    double transverse, longitudinal; /* px and eV, for a macroparticle and a wake of 1 V/C */
    double speed;                    /* over that of turn 0 */
    const double *sums;
    const double *recent; /* for each channel, the wake at the 2 bins - 1 lags of this passage */
    /* Rows of near_sum.h: for each other passage and channel; in a train, for each channel and
     * distance. */
    double *others;
    carried_mode *modes;
    channel *channel;
    double *moments; /* of each turn, kind and slice; in a train, of each kind, turn and slice */
    /* For each mode, the moments of all earlier slices at the first slice and the last. In a train
     * its links, and after all those one for each mode and recalled turn. */
    mode_link *links;
    double *shares; /* of each block, channel and slice */
    kd_real *kicks; /* with points: of each slice and term; one more slice stays 0 */
    kd_knot *knots; /* if converged: of each term and window, with guards */
    const int32_t *slots;
    const double *buckets;
} kd_constants;

KD_FUNCTION double moment_of(int32_t kind, int32_t slice, const kd_constants *c)
{
    return kind == OF_COUNT ? kd_deposit_count(c->sums, slice)
                            : OFFSET_UNIT * kd_deposit_sum(c->sums, c->slices, slice, kind - OF_X);
}

KD_FUNCTION int32_t channel_of(int32_t mode, const kd_constants *c)
{
    int32_t own = 0;
    while (c->channel[own].end_mode <= mode)
        own++;
    return own;
}

KD_FUNCTION int32_t first_mode(int32_t own, const kd_constants *c)
{
    return own > 0 ? c->channel[own - 1].end_mode : 0;
}

KD_FUNCTION void carry_over_window(int32_t number, const kd_constants *c)
{
    const carried_mode m = c->modes[number];
    const int32_t own = channel_of(number, c);
    phasor added = phasor_of(0, 0);
    for (int32_t slice = 0; slice < c->slices; slice++)
        added =
            times_plus(added, m.step, phasor_of(moment_of(c->channel[own].moment, slice, c), 0));
    const phasor before = times_plus(c->links[number].added, m.round, times(added, m.echo));
    c->links[number].before = before;
    c->links[number].added =
        times_plus(before, evolve(m.rate, (c->slices - 1) * c->train.width), added);
}

/* The items after the slices are the modes. */
KD_FUNCTION void remember(int32_t item, const kd_constants *c)
{
    if (item >= c->slices)
        carry_over_window(item - c->slices, c);
    for (int32_t kind = 0; item < c->slices && kind < MOMENTS; kind++)
        c->moments[(c->train.newest * MOMENTS + kind) * c->slices + item] =
            moment_of(kind, item, c);
}

KD_FUNCTION double sum_modes(int32_t own, int32_t slice, const kd_constants *c)
{
    double sum = 0;
    for (int32_t number = first_mode(own, c); number < c->channel[own].end_mode; number++) {
        const phasor rate = c->modes[number].rate,
                     first = times(c->modes[number].amplitude, c->links[number].before);
        sum += rate.im == 0 ? first.re * kd_exp_double(rate.re * (slice * c->train.width))
                            : times(first, evolve(rate, slice * c->train.width)).re;
    }
    return sum;
}

/* The present moments stand in for those of the next turn, and in an echo for those of the last. */
KD_FUNCTION double sum_passage(int32_t block, int32_t own, int32_t slice, const kd_constants *c)
{
    const int32_t age = block < c->train.kept && !c->train.echoes ? block : 0;
    const int32_t then = (c->train.newest + c->train.kept - age) % c->train.kept;
    const double *source =
        c->moments + (int64_t)(then * MOMENTS + c->channel[own].moment) * c->slices;
    if (block > 0)
        return sum_row(c->others + (int64_t)((block - 1) * c->channels + own) * c->train.stride,
                       source, c->slices, slice);
    const double *wake = c->recent + ((int64_t)own * (2 * c->slices - 1) + slice + c->slices - 1);
    double sum = 0;
    for (int32_t j = 0; j < c->slices; j++)
        sum = kd_fma_double(source[j], wake[-j], sum);
    return sum;
}

KD_FUNCTION void convolve(int32_t item, const kd_constants *c)
{
    const int32_t row = item / c->slices, block = row / c->channels;
    c->shares[item] = block < c->train.kept + c->train.future
                          ? sum_passage(block, row % c->channels, item % c->slices, c)
                          : sum_modes(row % c->channels, item % c->slices, c);
}

KD_FUNCTION double kick_at(int32_t slice, int32_t term, const kd_constants *c)
{
    double sum = 0;
    for (int32_t own = 0; own < c->channels; own++)
        for (int32_t block = 0; c->channel[own].term == term && block < c->blocks; block++)
            sum += c->shares[(block * c->channels + own) * c->slices + slice] *
                   (c->channel[own].follows_speed ? c->speed : 1);
    return sum * (term == TO_DE ? c->longitudinal : c->transverse);
}

KD_FUNCTION void combine(int32_t item, const kd_constants *c)
{
    c->kicks[item] = (kd_real)kick_at(item / TERMS, item % TERMS, c);
}

KD_FUNCTION kd_knot *knots_of(int32_t term, const kd_constants *c)
{
    return c->knots + (int64_t)term * c->train.windows * (c->train.bins + 2);
}

KD_FUNCTION void tabulate(int32_t item, const kd_constants *c)
{
    const int32_t slice = item % c->slices, term = item / c->slices, bins = c->train.bins;
    const int32_t window = c->train.windows > 1 ? slice / bins : 0, bin = slice - window * bins;
    set_knots(knots_of(term, c) + (int64_t)window * (bins + 2), bins, 1, bin,
              kick_at(slice, term, c), bin + 1 < bins ? kick_at(slice + 1, term, c) : 0);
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
    const int32_t first =
        TERMS * slice_of(p->dt, c->layout.from, c->layout.per_bin, c->end, c->end);
    p->px += c->kicks[first + TO_PX];
    p->py += c->kicks[first + TO_PY];
}

KD_FUNCTION void kick_each(kd_particle *p, const kd_constants *c)
{
    const int32_t first =
        TERMS * slice_of(p->dt, c->layout.from, c->layout.per_bin, c->end, c->end);
    kd_real terms[TERMS];
    KD_UNROLL
    for (int32_t term = 0; term < TERMS; term++)
        terms[term] = c->kicks[first + term];
    kick_by(p, terms);
}

KD_FUNCTION kd_real term_at(kd_real dt, int32_t term, const kd_constants *c)
{
    return kd_interpolate(c->knots + (int64_t)term * (c->slices + 2), c->last,
                          (dt - c->first_center) * c->layout.per_bin);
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

KD_FUNCTION double *moments_of(int32_t kind, int32_t turn, const kd_constants *c)
{
    return c->moments + (int64_t)(kind * c->train.kept + turn) * c->slices;
}

KD_FUNCTION train_charges driving(int32_t own, const kd_constants *c)
{
    const int32_t kind = c->channel[own].moment;
    const train_charges charges = {c->buckets, moments_of(kind, c->train.newest, c),
                                   moments_of(kind, 0, c)};
    return charges;
}

KD_FUNCTION void remember_train(int32_t slice, const kd_constants *c)
{
    for (int32_t kind = 0; kind < MOMENTS; kind++)
        moments_of(kind, c->train.newest, c)[slice] = moment_of(kind, slice, c);
}

KD_FUNCTION int64_t values_a_channel(const window_train *t)
{
    return (int64_t)(t->ahead + 1 + t->behind) * t->stride;
}

KD_FUNCTION void correlate(int32_t item, const kd_constants *c)
{
    const int32_t own = item / c->slices;
    c->shares[item] =
        add_near_windows(0, item % c->slices, c->others + own * values_a_channel(&c->train),
                         driving(own, c), &c->train);
}

KD_FUNCTION mode_link *links_of(int32_t number, const kd_constants *c)
{
    return c->links + number * links_a_mode(&c->train);
}

KD_FUNCTION void link_pieces(int32_t item, const kd_constants *c)
{
    const int32_t number = item / c->train.pieces;
    link_piece(item % c->train.pieces, c->modes[number], links_of(number, c), 1,
               driving(channel_of(number, c), c), &c->train);
}

KD_FUNCTION void link_groups(int32_t item, const kd_constants *c)
{
    link_group(item % c->train.groups, links_of(item / c->train.groups, c), &c->train);
}

/* For a given number of turns, a mode starts from what each of those has left, which is kept apart.
 * This turn's then takes the place of the oldest. */
KD_FUNCTION void forget(int32_t number, const kd_constants *c)
{
    mode_link *groups = links_of(number, c) + c->train.pieces, whole;
    mode_link *left = links_of(c->mode_count, c) + (int64_t)number * c->recalled;
    phasor before = phasor_of(0, 0);
    join_links(&whole, groups, 0, c->train.groups);
    for (int32_t turn = 0; turn < c->recalled; turn++) {
        const phasor now = times(left[turn].added, c->modes[number].round);
        before = plus(before, now);
        left[turn].added = times(now, whole.factor);
    }
    left[c->oldest].added = whole.added;
    groups[c->train.groups].before = before;
}

KD_FUNCTION void carry(int32_t item, const kd_constants *c)
{
    const int32_t number = item / c->train.groups;
    carry_into_group(item % c->train.groups, c->modes[number].echo, links_of(number, c), &c->train);
}

KD_FUNCTION void ring(int32_t item, const kd_constants *c)
{
    const int32_t own = item / c->train.pieces, first = first_mode(own, c);
    ring_piece(item % c->train.pieces, c->shares + (int64_t)(c->channels + own) * c->slices,
               c->modes + first, links_of(first, c), c->channel[own].end_mode - first, 1,
               driving(own, c), &c->train);
}

KD_FUNCTION kd_real term_in_train(kd_real dt, int32_t term, const kd_constants *c)
{
    return kick_in_windows(&c->layout, c->slots, knots_of(term, c), c->train.bins, 1, dt);
}

KD_FUNCTION void kick_train(kd_particle *p, const kd_constants *c)
{
    p->px += term_in_train(p->dt, TO_PX, c);
    p->py += term_in_train(p->dt, TO_PY, c);
}

KD_FUNCTION void kick_each_of_train(kd_particle *p, const kd_constants *c)
{
    kd_real terms[TERMS];
    KD_UNROLL
    for (int32_t term = 0; term < TERMS; term++)
        terms[term] = term_in_train(p->dt, term, c);
    kick_by(p, terms);
}
