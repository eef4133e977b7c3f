/* Turns a profile's counts into a table of kicks at the bin centres, and kicks each particle by it.
 * The sum over the wake, `convolved`, is the core's convolution within a window that stands still,
 * and `correlate` for all other lags; modes that reach further go as phasors. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, counts) buffer(scratch, convolved) buffer(scratch, voltage) buffer(write, kicks) \
        buffer(read, slots) buffer(input, buckets) buffer(turn, response) buffer(turn, modes)      \
            buffer(scratch, links) buffer(scratch, rung) buffer(scratch, padded)                   \
                buffer(scratch, memory)
#define KD_STAGES(stage)                                                                           \
    stage(solve, correlate) stage(solve, age) stage(solve, remember) stage(solve, link_pieces)     \
        stage(solve, link_groups) stage(solve, carry) stage(solve, ring) stage(solve, tabulate)    \
            stage(map, kick) stage(map, kick_windows)
#include "../../common/complex.h"
#include "../../common/table_kick.h"
#include "../near_sum.h"

typedef struct {
    phasor rate, amplitude; /* W = Re(amplitude exp(rate t)) */
    phasor step;            /* over a bin */
    phasor round;           /* from the last bin of a turn to the first of the next */
    phasor echo;            /* the same, for a passage that stands in for the one before it */
} carried_mode;

/* What a stretch of bins does to a mode: after = factor before + added. */
typedef struct {
    phasor factor, added, before;
} mode_link;

typedef struct {
    kd_real first_center; /* s, of the knots */
    kd_real last;         /* knots - 1 */
    window_layout layout;
    int32_t bins, windows, guards;
    int32_t ahead, behind, stride; /* rows that the response reaches, and the doubles in one */
    int32_t row_buckets, rows_a_turn;
    int32_t turns, future, newest; /* that it reaches; and where this one's counts are kept */
    bool convolves, echoes;
    int32_t mode_count, piece_bins, pieces, group_pieces, groups;
    int32_t points; /* of the grid */
    double shift;   /* bins in a turn */
    double stretch;
    double width, pitch; /* s */
    double charge;       /* e */
    double strength;     /* -q e w: V for each V/C of `convolved` */
    double inductance;   /* V/C for a slope of one count a bin */
    const double *counts;
    double *convolved;
    double *voltage; /* V, at the centres, for whoever wants to look */
    kd_knot *kicks;  /* eV */
    const int32_t *slots;
    const double *buckets;
    double *response; /* the rows of near_sum.h */
    carried_mode *modes;
    mode_link *links; /* for each mode: the pieces, the groups of them, and the turn */
    double *rung;     /* V, of the modes */
    double *padded;   /* the counts, and zeros for the length of the grid */
    double *memory;   /* earlier turns' counts; or the grid (V), then the same a turn older */
} kd_constants;

/* A window of a turn, so many turns ago. */
typedef struct {
    int32_t window, age;
} passage;

KD_FUNCTION passage next_passage(passage one, int32_t direction, const kd_constants *c)
{
    const int32_t window = one.window + direction,
                  turned = window < 0 ? -1 : (window == c->windows ? 1 : 0);
    const passage next = {window - turned * c->windows, one.age - turned};
    return next;
}

KD_FUNCTION int32_t rows_back_to(passage earlier, int32_t own, const kd_constants *c)
{
    return (int32_t)(c->buckets[own] - c->buckets[earlier.window]) / c->row_buckets +
           earlier.age * c->rows_a_turn;
}

/* The present counts stand in for those of the next turn, and in an echo for those of the last. */
KD_FUNCTION const double *counts_of(passage one, const kd_constants *c)
{
    const int64_t start = (int64_t)one.window * c->bins;
    if (one.age <= 0 || c->echoes)
        return c->counts + start;
    const int64_t slot = (c->newest + c->turns - one.age) % c->turns;
    return c->memory + (slot * c->windows * c->bins + start);
}

KD_FUNCTION void correlate(int32_t item, const kd_constants *c)
{
    const int32_t own = item / c->bins, k = item % c->bins;
    passage one = {own, 0};
    for (passage before = next_passage(one, -1, c);
         before.age <= c->turns && rows_back_to(before, own, c) <= c->behind;
         before = next_passage(one, -1, c))
        one = before;
    double sum = c->convolves ? c->convolved[item] : 0;
    for (; one.age >= -c->future && rows_back_to(one, own, c) >= -c->ahead;
         one = next_passage(one, 1, c)) {
        const int64_t row = rows_back_to(one, own, c) + c->ahead;
        sum += sum_row(c->response + row * c->stride, counts_of(one, c), c->bins, k);
    }
    c->convolved[item] = sum;
}

KD_FUNCTION void age(int32_t k, const kd_constants *c)
{
    const double position = k + c->shift;
    double aged = 0;
    if (position <= c->points - 1) {
        const int32_t before = (int32_t)position, after = before + (before < c->points - 1);
        aged = kd_fma_double(position - before, c->memory[after] - c->memory[before],
                             c->memory[before]);
    }
    c->memory[c->points + k] = aged;
    c->padded[k] = k < c->bins ? c->counts[k] : 0;
}

KD_FUNCTION void remember(int32_t k, const kd_constants *c)
{
    c->memory[k] = kd_fma_double(c->strength, c->convolved[k], c->memory[c->points + k]);
}

/* A window is cut into pieces, and the pieces are joined in groups, so that no item is long. */
typedef struct {
    int32_t first, count; /* of all bins */
    double start;         /* s from the first centre of bucket 0 to its own */
} bin_piece;

KD_FUNCTION bin_piece piece_at(int32_t index, const kd_constants *c)
{
    const int32_t each = c->pieces / c->windows, window = index / each,
                  bin = index % each * c->piece_bins;
    const bin_piece found = {window * c->bins + bin,
                             c->bins - bin < c->piece_bins ? c->bins - bin : c->piece_bins,
                             c->buckets[window] * c->pitch + bin * c->width};
    return found;
}

KD_FUNCTION mode_link *links_of(int32_t number, const kd_constants *c)
{
    return c->links + (int64_t)number * (c->pieces + c->groups + 1);
}

/* A piece ends where the next starts, and the last one at its last bin. */
KD_FUNCTION void link_pieces(int32_t item, const kd_constants *c)
{
    const int32_t index = item % c->pieces;
    const carried_mode m = c->modes[item / c->pieces];
    const bin_piece own = piece_at(index, c);
    const double length = (own.count - 1) * c->width;
    const double span = index + 1 < c->pieces ? piece_at(index + 1, c).start - own.start : length;
    mode_link *links = links_of(item / c->pieces, c), *turn = links + c->pieces + c->groups;
    phasor sum = phasor_of(0, 0);
    for (int32_t j = 0; j < own.count; j++)
        sum = times_plus(sum, m.step, phasor_of(c->counts[own.first + j], 0));
    links[index].factor = evolve(m.rate, span);
    links[index].added =
        scaled_plus(times(sum, evolve(m.rate, span - length)), c->strength, phasor_of(0, 0));
    if (index == 0)
        turn->before = times(turn->added, m.round);
}

KD_FUNCTION int32_t group_end(int32_t group, const kd_constants *c)
{
    return (group + 1) * c->group_pieces < c->pieces ? (group + 1) * c->group_pieces : c->pieces;
}

KD_FUNCTION void link_groups(int32_t item, const kd_constants *c)
{
    const int32_t group = item % c->groups;
    mode_link *links = links_of(item / c->groups, c);
    phasor factor = phasor_of(1, 0), added = phasor_of(0, 0);
    for (int32_t index = group * c->group_pieces; index < group_end(group, c); index++) {
        factor = times(factor, links[index].factor);
        added = times_plus(added, links[index].factor, links[index].added);
    }
    links[c->pieces + group].factor = factor;
    links[c->pieces + group].added = added;
}

KD_FUNCTION void carry(int32_t item, const kd_constants *c)
{
    const int32_t group = item % c->groups;
    mode_link *links = links_of(item / c->groups, c), *turn = links + c->pieces + c->groups;
    const phasor echo = c->modes[item / c->groups].echo;
    phasor z = phasor_of(0, 0);
    for (int32_t each = 0; c->echoes && each < c->groups; each++)
        z = times_plus(z, links[c->pieces + each].factor, links[c->pieces + each].added);
    z = times_plus(z, echo, turn->before);
    for (int32_t earlier = 0; earlier < group; earlier++)
        z = times_plus(z, links[c->pieces + earlier].factor, links[c->pieces + earlier].added);
    for (int32_t index = group * c->group_pieces; index < group_end(group, c); index++) {
        links[index].before = z;
        z = times_plus(z, links[index].factor, links[index].added);
    }
    if (group == c->groups - 1)
        turn->added = z;
}

/* A bin feels half of its own wake. */
KD_FUNCTION void ring(int32_t index, const kd_constants *c)
{
    const bin_piece own = piece_at(index, c);
    for (int32_t number = 0; number < c->mode_count; number++) {
        const carried_mode m = c->modes[number];
        phasor z = links_of(number, c)[index].before;
        for (int32_t k = own.first; k < own.first + own.count; k++) {
            const double half = 0.5 * c->strength * c->counts[k];
            c->rung[k] =
                (number ? c->rung[k] : 0) + times(m.amplitude, phasor_of(z.re + half, z.im)).re;
            z = times(phasor_of(z.re + 2 * half, z.im), m.step);
        }
    }
}

KD_FUNCTION double voltage_at(int32_t k, int32_t bin, const kd_constants *c)
{
    const int32_t before = bin > 0 ? k - 1 : k, after = bin < c->bins - 1 ? k + 1 : k;
    const double slope = (c->counts[after] - c->counts[before]) * (after - before == 2 ? 0.5 : 1);
    double voltage = c->strength * kd_fma_double(c->inductance, slope, c->convolved[k]);
    if (c->points > 0)
        voltage += c->memory[c->points + k];
    return c->mode_count > 0 ? voltage + c->rung[k] : voltage;
}

KD_FUNCTION void tabulate(int32_t k, const kd_constants *c)
{
    const int32_t window = c->windows > 1 ? k / c->bins : 0, bin = k - window * c->bins;
    const double here = voltage_at(k, bin, c);
    c->voltage[k] = here;
    if (bin < c->bins - 1)
        set_knots(c->kicks + (int64_t)window * (c->bins + 2 * c->guards), c->bins, c->guards, bin,
                  c->charge * here, c->charge * voltage_at(k + 1, bin + 1, c));
    if (c->turns > 0)
        c->memory[(int64_t)c->newest * c->windows * c->bins + k] = c->counts[k];
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += kd_interpolate(c->kicks, c->last, (p->dt - c->first_center) * c->layout.per_bin);
}

KD_FUNCTION void kick_windows(kd_particle *p, const kd_constants *c)
{
    p->dE += kick_in_windows(&c->layout, c->slots, c->kicks, c->bins, c->guards, p->dt);
}
