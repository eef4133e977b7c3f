/* The loops, and the cavity's response to them, in one cell. */
#pragma once

#include "station.h"

KD_FUNCTION phasor between(phasor a, phasor b, double part)
{
    return scaled_plus(minus(b, a), part, a);
}

KD_FUNCTION phasor each_part_plus(phasor z, phasor factors, phasor more)
{
    return phasor_of(kd_fma_double(z.re, factors.re, more.re),
                     kd_fma_double(z.im, factors.im, more.im));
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

KD_FUNCTION phasor comb_output(int32_t cell, bool travels, const tuning *t, const kd_constants *c)
{
    if (!c->combs)
        return phasor_of(0, 0);
    return travels ? mirrored(PAST_COMB, cell, c->comb_lag, t, c)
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

KD_FUNCTION cell_demand demand_of(phasor combed, phasor fed, const kd_constants *c)
{
    const cell_demand demand = {scaled_plus(combed, c->comb_gain, fed),
                                scaled(combed, c->smoothing)};
    return demand;
}

/* What the loops add to the forward drive, for that delayed error. */
KD_FUNCTION phasor regulate(phasor error, cell_demand demand, loop_state *s, bool travels,
                            const tuning *t, const kd_constants *c)
{
    const phasor direct = each_part_plus(error, c->gain, s->integral);
    const phasor open = scaled_plus(s->smoothed, c->smoothed_gain, demand.drive);
    s->integral = each_part_plus(error, c->integral, s->integral);
    s->smoothed = scaled_plus(s->smoothed, 1 - c->smoothing, demand.to_smooth);
    return travels ? times_plus(direct, t->rotator, open) : plus(direct, open);
}

KD_FUNCTION bool clips(phasor extra, const tuning *t, const kd_constants *c)
{
    const phasor drive = plus(t->forward, extra);
    return kd_fma_double(drive.re, drive.re, drive.im * drive.im) > c->most_drive;
}

/* As `regulate`, within the limit on power. */
KD_FUNCTION phasor drive_cell(phasor error, cell_demand demand, loop_state *s, bool travels,
                              const tuning *t, const kd_constants *c)
{
    const phasor integral = s->integral, extra = regulate(error, demand, s, travels, t, c);
    if (!clips(extra, t, c))
        return extra;
    const phasor drive = plus(t->forward, extra);
    s->integral = integral;
    c->station->has_clipped = 1;
    return minus(scaled(drive, kd_sqrt_double(c->most_drive / square_of(drive))), t->forward);
}

KD_FUNCTION phasor error_of(phasor mean, phasor frame)
{
    return scaled(times(mean, conjugate(frame)), -1);
}

KD_FUNCTION void update_comb(int32_t cell, phasor error, const kd_constants *c)
{
    if (c->combs)
        *earlier(PAST_COMB, cell, 0, c) =
            between(error, *earlier(PAST_COMB, cell, c->grid.cells, c), c->retention);
}

KD_FUNCTION phasor voltage_of(phasor error, const kd_constants *c)
{
    return minus(phasor_of(c->set_voltage, 0), error);
}

/* Takes a standing wave's w through a cell with that much more than the forward drive, and returns
 * its mean. */
KD_FUNCTION phasor stand(phasor drive, cell_link *link, phasor *w, const tuning *t)
{
    const phasor goal = link->course = times(drive, t->response), rest = minus(*w, goal);
    link->start = *w;
    *w = times_plus(rest, t->cell_decay, plus(goal, link->added));
    return times_plus(rest, t->cell_mean, plus(goal, link->mean_added));
}

/* What a cell's drive adds to a travelling wave. */
KD_FUNCTION phasor driven_by(phasor drive, const tuning *t, const kd_constants *c)
{
    return times(drive, scaled(t->cell_mean, c->grid.cell * c->per_filling));
}

KD_FUNCTION phasor course_of(phasor start, phasor end, const tuning *t)
{
    return minus(times(end, conjugate(t->cell_decay)), start);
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
    link->course = course_of(start, end, t);
    return scaled_plus(plus(start, end), 0.5, link->mean_added);
}

KD_FUNCTION void measure_line(int32_t cell, const tuning *t, const kd_constants *c)
{
    const phasor error = error_of(travel(cell, c->links + cell, t, c), frame_of(cell, t));
    update_comb(cell, error, c);
    c->signals[cell].voltage = voltage_of(error, c);
}

KD_FUNCTION reactive_drive reactive_of(cell_signal signal)
{
    const double across = times(signal.drive, conjugate(signal.voltage)).im;
    const reactive_drive one = {across, across, across};
    return one;
}

KD_FUNCTION reactive_drive merged(reactive_drive a, reactive_drive b)
{
    const reactive_drive both = {a.sum + b.sum, a.low < b.low ? a.low : b.low,
                                 a.high > b.high ? a.high : b.high};
    return both;
}

/* Its mean over the turn, or the middle of its extremes. */
KD_FUNCTION double mistuning(reactive_drive all, const kd_constants *c)
{
    return c->tunes_half ? (all.low + all.high) / 2 : all.sum / c->grid.cells;
}

/* Without a direct loop, all the early cells are driven at once, and then measured. The late ones
 * follow likewise: their filters look ahead, and so see the start of their own turn. */
KD_FUNCTION void drive_alone(int32_t cell, const tuning *t, const kd_constants *c)
{
    loop_state s = c->station->loops;
    const cell_demand demand =
        demand_of(comb_output(cell, true, t, c), fed_forward(cell, true, t, c), c);
    const phasor extra = drive_cell(phasor_of(0, 0), demand, &s, true, t, c);
    c->signals[cell].drive = plus(t->forward, extra);
    *earlier(PAST_DRIVEN, cell, 0, c) = driven_by(times(extra, frame_of(cell, t)), t, c);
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
