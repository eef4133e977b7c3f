/* The loops, and the cavity's response to them, from cell to cell. */
#pragma once

#include "station.h"

enum { CELLS_AT_ONCE = 2 };

KD_FUNCTION phasor between(phasor a, phasor b, double part)
{
    return scaled_plus(minus(b, a), part, a);
}

KD_FUNCTION phasor each_part(phasor z, phasor factors)
{
    return phasor_of(z.re * factors.re, z.im * factors.im);
}

KD_FUNCTION phasor delayed(int32_t series, int32_t cell, cell_span lag, const kd_constants *c)
{
    return between(*earlier(series, cell, lag.whole, c), *earlier(series, cell, lag.whole + 1, c),
                   lag.part);
}

/* A series, through the mirror image of a travelling wave's response, which turns over wherever
 * that does. */
KD_FUNCTION phasor mirrored(int32_t series, int32_t cell, cell_span lag, const tuning *t,
                            const kd_constants *c)
{
    phasor sum = scaled(delayed(series, cell + c->filling.whole, lag, c), c->filling.part);
    phasor newer = *earlier(series, cell + c->filling.whole, lag.whole + 1, c);
    for (int32_t k = c->filling.whole - 1; k >= 0; k--) {
        const phasor older = *earlier(series, cell + k, lag.whole + 1, c);
        sum = times_plus(sum, conjugate(t->cell_decay), between(newer, older, lag.part));
        newer = older;
    }
    return times(sum, scaled(conjugate(t->cell_mean), c->grid.cell * c->per_filling));
}

KD_FUNCTION phasor comb_output(int32_t cell, const tuning *t, const kd_constants *c)
{
    if (!c->combs)
        return phasor_of(0, 0);
    return c->travels ? mirrored(PAST_COMB, cell, c->comb_lag, t, c)
                      : delayed(PAST_COMB, cell, c->comb_lag, c);
}

/* The drive against the beam of the turn before. In a travelling wave the mirror image undoes the
 * resistance. Against the reactance there are the differences of its two ends, and of two images
 * that are half a filling time off. Their weights differ by 1/3, which is exact at the band's
 * centre, and leave at most 1/18 of the voltage at a train's edge. */
KD_FUNCTION phasor fed_forward(int32_t cell, bool travels, const tuning *t, const kd_constants *c)
{
    if (!c->feeds)
        return phasor_of(0, 0);
    const phasor same = *earlier(PAST_BEAM, cell, c->grid.cells, c);
    if (!travels)
        return scaled(same, c->feed_forward);
    const double turn = c->grid.cells, filling = c->filling.whole + c->filling.part;
    const phasor half = t->half_back;
    const phasor ahead =
        times(delayed(PAST_BEAM, cell, span_of(turn - filling), c), times(half, half));
    phasor sum = scaled(minus(same, ahead), 7.0 / 9);
    for (int32_t side = -1; side <= 1; side++) {
        const phasor weight = side == 0
                                  ? phasor_of(1, 0)
                                  : scaled(side < 0 ? half : conjugate(half), side * (-4.0 / 9));
        sum = times_plus(mirrored(PAST_BEAM, cell, span_of(turn - 0.5 + side * filling / 2), t, c),
                         weight, sum);
    }
    return scaled(sum, c->feed_forward);
}

/* What the loops add to the forward drive, for that delayed error and output of the comb. */
KD_FUNCTION phasor regulate(phasor error, phasor combed, loop_state *s, bool travels,
                            const tuning *t, const kd_constants *c)
{
    const phasor rise = each_part(error, c->integral);
    const phasor direct = plus(each_part(error, c->gain), scaled_plus(rise, 0.5, s->integral));
    s->integral = plus(s->integral, rise);
    const phasor turned = travels ? times(direct, t->rotator) : direct, before = s->smoothed;
    if (c->smoothing == 0)
        return scaled_plus(combed, c->comb_gain, turned);
    s->smoothed = between(before, combed, c->smoothing);
    return scaled_plus(plus(before, s->smoothed), c->comb_gain / 2, turned);
}

/* The same with what is `fed` forward, within the limit on power. It publishes the whole drive. */
KD_FUNCTION phasor drive_cell(int32_t cell, phasor error, phasor combed, phasor fed, loop_state *s,
                              bool travels, const tuning *t, const kd_constants *c)
{
    const phasor integral = s->integral;
    phasor extra = plus(regulate(error, combed, s, travels, t, c), fed),
           drive = plus(t->forward, extra);
    if (c->most_drive > 0 && square_of(drive) > c->most_drive) {
        drive = scaled(drive, kd_sqrt_double(c->most_drive / square_of(drive)));
        extra = minus(drive, t->forward);
        s->integral = integral;
        c->station->has_clipped = 1;
    }
    c->signals[cell].drive = drive;
    return extra;
}

KD_FUNCTION phasor error_of(phasor mean, phasor frame)
{
    return scaled(times(mean, conjugate(frame)), -1);
}

/* `held` is the comb's value a turn before. */
KD_FUNCTION void publish_error(int32_t cell, phasor error, phasor held, const kd_constants *c)
{
    *earlier(PAST_ERROR, cell, 0, c) = error;
    if (c->combs)
        *earlier(PAST_COMB, cell, 0, c) = between(error, held, c->retention);
    c->signals[cell].voltage = minus(phasor_of(c->set_voltage, 0), error);
}

/* Takes a standing wave's w through a cell with that much more than the forward drive, and returns
 * its mean. */
KD_FUNCTION phasor stand(phasor drive, cell_link *link, phasor added, phasor mean_added, phasor *w,
                         const tuning *t)
{
    const phasor goal = link->course = times(drive, t->response), rest = minus(*w, goal);
    link->start = *w;
    *w = times_plus(rest, t->cell_decay, plus(goal, added));
    return times_plus(rest, t->cell_mean, plus(goal, mean_added));
}

KD_FUNCTION void feed_line(int32_t cell, phasor drive, const tuning *t, const kd_constants *c)
{
    *earlier(PAST_DRIVEN, cell, 0, c) =
        times(drive, scaled(t->cell_mean, c->grid.cell * c->per_filling));
}

/* As `stand`, for a travelling wave that has been fed. Its w at either end of the cell is a sum
 * over one filling time. The oldest charges, which are leaving the structure, count as evenly
 * spread. */
KD_FUNCTION phasor travel(int32_t cell, cell_link *link, const tuning *t, const kd_constants *c)
{
    const double share = c->grid.cell * c->per_filling, part = c->filling.part;
    const double leaving = share * part * part / 2;
    const int32_t oldest = c->filling.whole;
    phasor start = scaled_plus(*earlier(PAST_DRIVEN, cell, oldest + 1, c), part,
                               scaled(*earlier(PAST_JUMPS, cell, oldest + 1, c), leaving));
    phasor end = scaled_plus(*earlier(PAST_DRIVEN, cell, oldest, c), part,
                             scaled(*earlier(PAST_JUMPS, cell, oldest, c), leaving));
    for (int32_t age = oldest; age > 0; age--) {
        const phasor jumps = *earlier(PAST_JUMPS, cell, age, c);
        const phasor whole =
            plus(*earlier(PAST_DRIVEN, cell, age, c), *earlier(PAST_ADDED, cell, age, c));
        start = times_plus(start, t->cell_decay, scaled_plus(jumps, (1 - age) * share, whole));
        if (age < oldest)
            end = times_plus(end, t->cell_decay, scaled_plus(jumps, -age * share, whole));
    }
    end = times_plus(end, t->cell_decay, *earlier(PAST_DRIVEN, cell, 0, c));
    link->start = start;
    link->course = minus(times(end, conjugate(t->cell_decay)), start);
    return scaled_plus(plus(start, end), 0.5, link->mean_added);
}

KD_FUNCTION void drive_line(int32_t cell, phasor error, loop_state *s, const tuning *t,
                            const kd_constants *c)
{
    const phasor extra = drive_cell(cell, error, comb_output(cell, t, c),
                                    fed_forward(cell, true, t, c), s, true, t, c);
    feed_line(cell, times(extra, frame_of(cell, t)), t, c);
}

KD_FUNCTION void measure_line(int32_t cell, const tuning *t, const kd_constants *c)
{
    const phasor held = *earlier(PAST_COMB, cell, c->grid.cells, c);
    publish_error(cell, error_of(travel(cell, c->links + cell, t, c), frame_of(cell, t)), held, c);
}

/* V^2, of the drive across the voltage. */
typedef struct {
    double sum, low, high;
} reactive_drive;

KD_FUNCTION void add_reactive(reactive_drive *all, int32_t cell, phasor drive, phasor voltage)
{
    const double across = times(drive, conjugate(voltage)).im;
    all->sum += across;
    all->low = cell == 0 || across < all->low ? across : all->low;
    all->high = cell == 0 || across > all->high ? across : all->high;
}

/* Its mean over the turn, or the middle of its extremes. */
KD_FUNCTION double mistuning(reactive_drive all, const kd_constants *c)
{
    return c->tunes_half ? (all.low + all.high) / 2 : all.sum / c->grid.cells;
}

typedef struct {
    loop_state s;
    phasor frame, older_error, older_comb;
    reactive_drive reactive;
} walker;

/* Takes a standing wave through `count` cells, of which none needs another's error. A GPU then
 * waits once for all that they read. */
KD_FUNCTION void walk(walker *own, int32_t first, int32_t count, bool combs, const tuning *t,
                      const kd_constants *c)
{
    struct {
        phasor error, comb, held, added, mean_added;
    } in[CELLS_AT_ONCE];
    KD_UNROLL
    for (int32_t i = 0; i < count; i++) {
        const phasor zero = phasor_of(0, 0);
        in[i].error = *earlier(PAST_ERROR, first + i, c->lag.whole, c);
        in[i].comb = combs ? *earlier(PAST_COMB, first + i, c->comb_lag.whole, c) : zero;
        in[i].held = combs ? *earlier(PAST_COMB, first + i, c->grid.cells, c) : zero;
        in[i].added = c->links[first + i].added;
        in[i].mean_added = c->links[first + i].mean_added;
    }
    KD_UNROLL
    for (int32_t i = 0; i < count; i++) {
        const int32_t cell = first + i;
        const phasor extra = drive_cell(cell, between(in[i].error, own->older_error, c->lag.part),
                                        between(in[i].comb, own->older_comb, c->comb_lag.part),
                                        fed_forward(cell, false, t, c), &own->s, false, t, c);
        const phasor mean = stand(times(extra, own->frame), c->links + cell, in[i].added,
                                  in[i].mean_added, &own->s.w, t);
        const phasor error = error_of(mean, own->frame);
        publish_error(cell, error, in[i].held, c);
        if (c->tuner_gain > 0)
            add_reactive(&own->reactive, cell, plus(t->forward, extra),
                         minus(phasor_of(c->set_voltage, 0), error));
        own->frame = times(own->frame, t->frame_step);
        own->older_error = in[i].error;
        own->older_comb = in[i].comb;
    }
}

/* A standing wave does not jump when its set voltage does. */
KD_FUNCTION void circulate(int32_t item, const kd_constants *c)
{
    station_state *station = c->station;
    const tuning t = tuning_now(c);
    const int32_t cells = c->grid.cells;
    const bool apart =
        c->lag.whole >= CELLS_AT_ONCE && (!c->combs || c->comb_lag.whole >= CELLS_AT_ONCE);
    walker own = {station->loops,
                  t.frame,
                  *earlier(PAST_ERROR, 0, c->lag.whole + 1, c),
                  *earlier(PAST_COMB, 0, c->comb_lag.whole + 1, c),
                  {0, 0, 0}};
    int32_t cell = 0;
    (void)item;
    if (station->started > 0)
        own.s.w = plus(own.s.w, minus(station->last_set, t.first_set));
    for (; apart && cell + CELLS_AT_ONCE <= cells; cell += CELLS_AT_ONCE)
        walk(&own, cell, CELLS_AT_ONCE, c->combs, &t, c);
    for (; cell < cells; cell++)
        walk(&own, cell, 1, c->combs, &t, c);
    station->loops = own.s;
    station->last_set = t.last_set;
    station->started = 1;
    c->signals[cells].voltage.re = c->detuning + station->tuner;
    station->tuner += c->tuner_gain * mistuning(own.reactive, c);
}

/* For a travelling wave whose loops act within the turn. */
KD_FUNCTION void circulate_line(int32_t item, const kd_constants *c)
{
    const tuning t = tuning_now(c);
    loop_state s = c->station->loops;
    (void)item;
    for (int32_t cell = 0; cell < c->grid.cells; cell++) {
        drive_line(cell, delayed(PAST_ERROR, cell, c->lag, c), &s, &t, c);
        measure_line(cell, &t, c);
    }
    c->station->loops = s;
}

/* Without a direct loop, all the early cells are driven at once, and then measured. The late ones
 * follow likewise: their filters look ahead, and so see the start of their own turn. */
KD_FUNCTION void drive_alone(int32_t cell, const tuning *t, const kd_constants *c)
{
    loop_state s = c->station->loops;
    drive_line(cell, phasor_of(0, 0), &s, t, c);
}

KD_FUNCTION void measure_early(int32_t cell, const kd_constants *c)
{
    const tuning t = tuning_now(c);
    if (cell < c->early)
        measure_line(cell, &t, c);
}

KD_FUNCTION void drive_late(int32_t cell, const kd_constants *c)
{
    if (cell < c->early)
        return;
    const tuning t = tuning_now(c);
    drive_alone(cell, &t, c);
}

KD_FUNCTION void measure_late(int32_t cell, const kd_constants *c)
{
    if (cell < c->early)
        return;
    const tuning t = tuning_now(c);
    measure_line(cell, &t, c);
}
