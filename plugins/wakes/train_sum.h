/* The sum of a wake along a train of windows and from turn to turn, at a cost that is linear in the
 * windows: rows of near_sum.h for the near ones, and phasors for the modes that reach further. For
 * kernel files; train_plan.h has the host's part. */
#pragma once

#include "../common/complex.h"
#include "near_sum.h"

typedef struct {
    int32_t bins, windows;
    int32_t ahead, behind, stride; /* rows that the response reaches, and the doubles in one */
    int32_t row_buckets, rows_a_turn;
    int32_t turns, future; /* that it reaches, beside this one */
    int32_t kept, newest;  /* turns in the memory, and the place of this one */
    int32_t piece_bins, pieces, group_pieces, groups;
    bool echoes;
    double width, pitch; /* s */
} window_train;

/* What makes the wake: a number for each bin, such as its count. */
typedef struct {
    const double *buckets; /* of each window */
    const double *now, *memory;
} train_charges;

typedef struct {
    phasor rate, amplitude, drive; /* W = Re(amplitude drive exp(rate t)) */
    phasor step;                   /* over a bin */
    phasor round;                  /* from the last bin of a turn to the first of the next */
    phasor echo; /* the same, for a passage that stands in for the one before it */
} carried_mode;

/* What a stretch of bins does to a mode: after = factor before + added. A mode has one for each
 * piece, one for each group of them, and one for the turn. */
typedef struct {
    phasor factor, added, before;
} mode_link;

/* A window of a turn, so many turns ago. */
typedef struct {
    int32_t window, age;
} passage;

KD_FUNCTION passage next_passage(passage one, int32_t direction, const window_train *t)
{
    const int32_t window = one.window + direction,
                  turned = window < 0 ? -1 : (window == t->windows ? 1 : 0);
    const passage next = {window - turned * t->windows, one.age - turned};
    return next;
}

KD_FUNCTION int32_t rows_back_to(passage earlier, int32_t own, const double *buckets,
                                 const window_train *t)
{
    return (int32_t)(buckets[own] - buckets[earlier.window]) / t->row_buckets +
           earlier.age * t->rows_a_turn;
}

/* The present charges stand in for those of the next turn, and in an echo for those of the last. */
KD_FUNCTION const double *charges_of(passage one, train_charges from, const window_train *t)
{
    const int64_t start = (int64_t)one.window * t->bins;
    if (one.age <= 0 || t->echoes)
        return from.now + start;
    const int64_t slot = (t->newest + t->kept - one.age) % t->kept;
    return from.memory + (slot * t->windows * t->bins + start);
}

/* `sum`, and what the rows of `response` make at one of all bins. */
KD_FUNCTION double add_near_windows(double sum, int32_t bin, const double *response,
                                    train_charges from, const window_train *t)
{
    const int32_t own = bin / t->bins, k = bin % t->bins;
    passage one = {own, 0};
    for (passage before = next_passage(one, -1, t);
         before.age <= t->turns && rows_back_to(before, own, from.buckets, t) <= t->behind;
         before = next_passage(one, -1, t))
        one = before;
    for (; one.age >= -t->future && rows_back_to(one, own, from.buckets, t) >= -t->ahead;
         one = next_passage(one, 1, t)) {
        const int64_t row = rows_back_to(one, own, from.buckets, t) + t->ahead;
        sum += sum_row(response + row * t->stride, charges_of(one, from, t), t->bins, k);
    }
    return sum;
}

/* A window is cut into pieces, and the pieces are joined in groups, so that no item is long. */
typedef struct {
    int32_t first, count; /* of all bins */
    double start;         /* s from the first centre of bucket 0 to its own */
} bin_piece;

KD_FUNCTION bin_piece piece_at(int32_t index, const double *buckets, const window_train *t)
{
    const int32_t each = t->pieces / t->windows, window = index / each,
                  bin = index % each * t->piece_bins;
    const bin_piece found = {window * t->bins + bin,
                             t->bins - bin < t->piece_bins ? t->bins - bin : t->piece_bins,
                             buckets[window] * t->pitch + bin * t->width};
    return found;
}

KD_FUNCTION int64_t links_a_mode(const window_train *t)
{
    return t->pieces + t->groups + 1;
}

/* A piece ends where the next starts, and the last one at its last bin. */
KD_FUNCTION void link_piece(int32_t index, carried_mode m, mode_link *links, double strength,
                            train_charges from, const window_train *t)
{
    const bin_piece own = piece_at(index, from.buckets, t);
    const double length = (own.count - 1) * t->width;
    const double span =
        index + 1 < t->pieces ? piece_at(index + 1, from.buckets, t).start - own.start : length;
    mode_link *turn = links + t->pieces + t->groups;
    phasor sum = phasor_of(0, 0);
    for (int32_t j = 0; j < own.count; j++)
        sum = times_plus(sum, m.step, phasor_of(from.now[own.first + j], 0));
    links[index].factor = evolve(m.rate, span);
    links[index].added = scaled_plus(times(times(sum, m.drive), evolve(m.rate, span - length)),
                                     strength, phasor_of(0, 0));
    if (index == 0)
        turn->before = times(turn->added, m.round);
}

KD_FUNCTION int32_t group_end(int32_t group, const window_train *t)
{
    return (group + 1) * t->group_pieces < t->pieces ? (group + 1) * t->group_pieces : t->pieces;
}

/* Sets what the links from `first` up to `end` do, one after the other. */
KD_FUNCTION void join_links(mode_link *joined, const mode_link *links, int32_t first, int32_t end)
{
    phasor factor = phasor_of(1, 0), added = phasor_of(0, 0);
    for (int32_t index = first; index < end; index++) {
        factor = times(factor, links[index].factor);
        added = times_plus(added, links[index].factor, links[index].added);
    }
    joined->factor = factor;
    joined->added = added;
}

KD_FUNCTION void link_group(int32_t group, mode_link *links, const window_train *t)
{
    join_links(links + t->pieces + group, links, group * t->group_pieces, group_end(group, t));
}

KD_FUNCTION void carry_into_group(int32_t group, phasor echo, mode_link *links,
                                  const window_train *t)
{
    mode_link *groups = links + t->pieces, *turn = groups + t->groups;
    phasor z = phasor_of(0, 0);
    for (int32_t each = 0; t->echoes && each < t->groups; each++)
        z = times_plus(z, groups[each].factor, groups[each].added);
    z = times_plus(z, echo, turn->before);
    for (int32_t earlier = 0; earlier < group; earlier++)
        z = times_plus(z, groups[earlier].factor, groups[earlier].added);
    for (int32_t index = group * t->group_pieces; index < group_end(group, t); index++) {
        links[index].before = z;
        z = times_plus(z, links[index].factor, links[index].added);
    }
    if (group == t->groups - 1)
        turn->added = z;
}

/* Sets a piece of `rung` to the wake of `count` modes. A bin feels half of its own. */
KD_FUNCTION void ring_piece(int32_t index, double *rung, const carried_mode *modes,
                            const mode_link *links, int32_t count, double strength,
                            train_charges from, const window_train *t)
{
    const bin_piece own = piece_at(index, from.buckets, t);
    for (int32_t k = own.first; count == 0 && k < own.first + own.count; k++)
        rung[k] = 0;
    for (int32_t number = 0; number < count; number++) {
        const carried_mode m = modes[number];
        phasor z = links[number * links_a_mode(t) + index].before;
        for (int32_t k = own.first; k < own.first + own.count; k++) {
            const double half = 0.5 * strength * from.now[k];
            rung[k] = (number ? rung[k] : 0) + times(m.amplitude, scaled_plus(m.drive, half, z)).re;
            z = times(scaled_plus(m.drive, 2 * half, z), m.step);
        }
    }
}
