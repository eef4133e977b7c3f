/* What the bins add to the voltage of their cell, and what they feel of it. No bin waits for more
 * than the others of its piece, and for the few pieces before it in its cell. */
#pragma once

#include "station.h"

enum { SHORTEST_PIECE = 32, COUNTS_AT_ONCE = 8 };

/* `first_bin_of`, which is seldom other than in the turn before. */
KD_FUNCTION int32_t first_bin_near(int32_t guess, int32_t cell, const kd_constants *c)
{
    const cell_grid *g = &c->grid;
    const double start = cell * g->cell;
    const double before = time_of(guess > 0 ? guess - 1 : 0, c->buckets, g),
                 at = time_of(guess < g->length ? guess : 0, c->buckets, g);
    const bool holds = guess == g->length ? before < start || cell == g->cells
                                          : before < start && at >= start && cell < g->cells;
    return holds ? guess : first_bin_of(cell, c->buckets, g);
}

KD_FUNCTION cell_piece *pieces_of(int32_t cell, const kd_constants *c)
{
    return c->pieces + (int64_t)cell * c->cuts;
}

KD_FUNCTION int32_t bins_of_piece(int32_t first, int32_t end, const kd_constants *c)
{
    if (end - first <= SHORTEST_PIECE * c->cuts)
        return SHORTEST_PIECE;
    return (end - first + c->cuts - 1) / c->cuts;
}

/* To bin k from bin `from`, or with -1 from the cell's start, where there is no carrier yet. */
KD_FUNCTION stride stride_to(int32_t k, int32_t from, int32_t cell, const tuning *t,
                             const kd_constants *c)
{
    const cell_grid *g = &c->grid;
    const double then = time_of(k, c->buckets, g);
    stride step;
    step.time = then - (from < 0 ? cell * g->cell : time_of(from, c->buckets, g));
    step.carrier = rotation(g->omega * (from < 0 ? g->origin + then : step.time));
    step.ringing = times(evolve(t->rate, step.time), step.carrier);
    return step;
}

KD_FUNCTION stride bin_stride(const tuning *t, const kd_constants *c)
{
    const stride step = {t->bin_ringing, c->grid.bin_carrier, c->grid.width};
    return step;
}

KD_FUNCTION wave advanced(wave v, stride step, wave added, bool travels, const kd_constants *c)
{
    if (travels) {
        v.voltage = scaled_plus(v.jumps, -step.time * c->per_filling, v.voltage);
        v.jumps = times_plus(v.jumps, step.ringing, added.jumps);
    }
    v.voltage = times_plus(v.voltage, step.ringing, added.voltage);
    v.steady = times_plus(v.steady, step.carrier, added.steady);
    return v;
}

KD_FUNCTION wave wave_of_jump(double jump)
{
    const wave v = {{jump, 0}, {jump, 0}, {0, 0}};
    return v;
}

/* A bin feels half of its own jump. */
KD_FUNCTION double felt(wave after, double jump)
{
    return kd_fma_double(jump, -0.5, after.voltage.re + after.steady.re);
}

/* Takes v through the bins from k to `stop`, which lie in one window: either to find what they add,
 * or to publish the voltage and the knots between them. */
KD_FUNCTION wave pass_run(wave v, stride step, int32_t k, int32_t stop, int32_t cell, bool publish,
                          bool travels, const tuning *t, const kd_constants *c)
{
    const int32_t first = k;
    double left = (cell + 1) * c->grid.cell - time_of(k, c->buckets, &c->grid), before = 0;
    while (k < stop) {
        /* A GPU waits once for loads that stand together. */
        double counts[COUNTS_AT_ONCE];
        KD_UNROLL
        for (int32_t i = 0; i < COUNTS_AT_ONCE; i++)
            counts[i] = c->counts[k + i < stop ? k + i : k];
        KD_UNROLL
        for (int32_t i = 0; i < COUNTS_AT_ONCE; i++, k++) {
            if (k >= stop)
                return v;
            const double jump = c->jump * counts[i];
            wave added = wave_of_jump(jump);
            if (!publish)
                added.steady = travels ? scaled(phasor_of(1 - left * (c->per_filling / 2),
                                                          left * (t->rate.im / 2)),
                                                left * jump)
                                       : added.jumps;
            v = advanced(v, step, added, travels, c);
            if (publish) {
                const double voltage =
                    travels ? kd_fma_double(jump, -0.5, v.voltage.re) : felt(v, jump);
                c->voltage[k] = voltage;
                if (k > first)
                    c->kicks[k - 1] = knot_between(before, c->grid.charge * voltage);
                before = c->grid.charge * voltage;
            }
            step = bin_stride(t, c);
            left -= step.time;
        }
    }
    return v;
}

KD_FUNCTION void gather_piece(int32_t cell, int32_t cut, bool travels, const kd_constants *c)
{
    cell_piece *own = pieces_of(cell, c) + cut;
    const int32_t first = own->first = first_bin_near(own->first, cell, c);
    const int32_t last = own->end = first_bin_near(own->end, cell + 1, c);
    const int32_t size = bins_of_piece(first, last, c), begin = first + cut * size;
    const int32_t end = begin + size < last ? begin + size : last;
    if (begin >= end)
        return;
    const tuning t = tuning_now(c);
    wave v = wave_of_jump(0);
    for (int32_t k = begin, stop; k < end; k = stop) {
        stop = end_of_run(k, end, &c->grid);
        const stride step = k == begin ? bin_stride(&t, c) : stride_to(k, k - 1, cell, &t, c);
        v = pass_run(v, step, k, stop, cell, false, travels, &t, c);
    }
    own->added = v;
    own->span = stride_to(end - 1, cut == 0 ? -1 : begin - 1, cell, &t, c);
}

KD_FUNCTION void gather(int32_t item, const kd_constants *c)
{
    if (c->travels)
        gather_piece(item / c->cuts, item % c->cuts, true, c);
    else
        gather_piece(item / c->cuts, item % c->cuts, false, c);
}

/* Adds up the pieces of a cell. */
KD_FUNCTION void join_pieces(int32_t cell, const tuning *t, const kd_constants *c)
{
    const cell_piece *piece = pieces_of(cell < c->loaded ? cell : 0, c);
    const int32_t first = piece->first, end = piece->end;
    phasor added = phasor_of(0, 0), jumps = added, mean_added = added;
    if (cell < c->loaded && first < end) {
        const int32_t size = bins_of_piece(first, end, c);
        wave v = piece->added;
        phasor carrier = piece->span.carrier;
        double left = c->grid.cell - piece->span.time;
        for (int32_t k = first + size; k < end; k += size) {
            piece++;
            v = advanced(v, piece->span, piece->added, c->travels, c);
            carrier = times(carrier, piece->span.carrier);
            left -= piece->span.time;
        }
        const phasor onward = times(evolve(t->rate, left), conjugate(carrier));
        const phasor sum = times(v.steady, conjugate(carrier));
        added = times(scaled_plus(v.jumps, -left * c->per_filling, v.voltage), onward);
        jumps = times(v.jumps, onward);
        mean_added =
            c->travels ? scaled(sum, 1 / c->grid.cell) : times(minus(added, sum), t->per_exponent);
    }
    c->links[cell].added = added;
    c->links[cell].mean_added = mean_added;
    if (c->feeds)
        *earlier(PAST_BEAM, cell, 0, c) =
            times(times(c->travels ? jumps : added, t->per_added), conjugate(frame_of(cell, t)));
    if (c->travels) {
        *earlier(PAST_ADDED, cell, 0, c) = added;
        *earlier(PAST_JUMPS, cell, 0, c) = jumps;
    }
}

KD_FUNCTION wave wave_at_start(int32_t cell, bool travels, const kd_constants *c)
{
    const phasor start = c->links[cell].start, course = c->links[cell].course;
    wave v = wave_of_jump(0);
    v.voltage = travels ? start : minus(start, course);
    if (travels)
        v.jumps = scaled(course, -1 / (c->grid.cell * c->per_filling));
    else
        v.steady = course;
    return v;
}

/* The knot from a piece's last bin to bin k, which is the next item's. */
KD_FUNCTION void close_piece(wave v, int32_t k, int32_t cell, int32_t last, bool travels,
                             const tuning *t, const kd_constants *c)
{
    const double jump = c->jump * c->counts[k];
    stride step = bin_stride(t, c);
    if (k == last) {
        while (pieces_of(cell, c)->end <= k)
            cell++;
        v = wave_at_start(cell, travels, c);
        step = stride_to(k, -1, cell, t, c);
    }
    const double next = felt(advanced(v, step, wave_of_jump(jump), travels, c), jump);
    c->kicks[k - 1] = knot_between(c->grid.charge * c->voltage[k - 1], c->grid.charge * next);
}

KD_FUNCTION void spread_piece(int32_t cell, int32_t cut, bool travels, const kd_constants *c)
{
    const cell_piece *pieces = pieces_of(cell, c);
    const int32_t first = pieces->first, last = pieces->end;
    const int32_t size = bins_of_piece(first, last, c), begin = first + cut * size;
    const int32_t end = begin + size < last ? begin + size : last;
    if (begin >= end)
        return;
    const tuning t = tuning_now(c);
    wave v = wave_at_start(cell, travels, c);
    for (int32_t before = 0; before < cut; before++) {
        wave added = pieces[before].added;
        added.steady = phasor_of(0, 0);
        v = advanced(v, pieces[before].span, added, travels, c);
    }
    for (int32_t k = begin, stop; k < end; k = stop) {
        stop = end_of_run(k, end, &c->grid);
        const stride step = k > first && k % c->grid.bins > 0
                                ? bin_stride(&t, c)
                                : stride_to(k, k > first ? k - 1 : -1, cell, &t, c);
        v = pass_run(v, step, k, stop, cell, true, travels, &t, c);
    }
    if (end % c->grid.bins > 0)
        close_piece(v, end, cell, last, travels, &t, c);
}
