/* Cells that must wait for each other. One thread walks through them, so it does only what feeds
 * back, and in the frame of the set voltage. `open_walk` and `close_walk` do the rest at once. */
#pragma once

#include "loops.h"

/* As many cells as a GPU's registers hold. */
enum { CELLS_AT_ONCE = 4 };

/* The factors of `respond`. */
typedef struct {
    phasor kept, pushed;
    phasor prompt;              /* of a standing wave */
    phasor back, newer, oldest; /* of a travelling one */
} cell_response;

typedef struct {
    loop_state loops;
    phasor state, older_error, older_inflow;
    cell_step *steps;
    phasor *errors, *past; /* the next cell's, and a delay before */
} walker;

typedef struct {
    cell_demand demand;
    phasor error;
} cell_input;

KD_FUNCTION cell_response response_of(bool travels, const tuning *t, const kd_constants *c)
{
    const phasor zero = phasor_of(0, 0), one = phasor_of(1, 0), back = conjugate(t->frame_step);
    cell_response r = {times(t->cell_decay, back), zero, zero, back, zero, zero};
    if (travels) {
        const phasor turned =
            rotation(c->filling.whole * (t->rate.im * c->grid.cell / KD_PI - t->slip));
        r.pushed = scaled(driven_by(one, t, c), -0.5);
        r.newer = scaled(times(r.pushed, turned), c->filling.part - 1);
        r.oldest = scaled(times(times(r.pushed, turned), r.kept), -c->filling.part);
        r.kept = t->cell_decay;
    } else {
        cell_link empty = {zero, zero, zero, zero, zero};
        phasor w = zero;
        r.prompt = error_of(stand(one, &empty, &w, t), one);
        r.pushed = error_of(times(w, t->cell_mean), t->frame_step);
    }
    return r;
}

/* Takes the cavity through a cell, and returns its error.
 *
 * For a standing wave the state is the error that the cell has with no extra drive, and the inflow
 * is what the beam adds to the next one's. For a travelling wave the state is -w/2 of this turn's
 * drives alone, the inflow is the drive of a filling time ago, and all else is in `known`. */
KD_FUNCTION phasor respond(walker *own, phasor extra, phasor inflow, phasor known, bool travels,
                           const cell_response *r)
{
    const phasor start = own->state;
    const phasor added =
        travels ? times_plus(inflow, r->newer, times(own->older_inflow, r->oldest)) : inflow;
    const phasor end = times_plus(extra, r->pushed, times_plus(start, r->kept, added));
    own->state = travels ? times(end, r->back) : end;
    own->older_inflow = inflow;
    return travels ? plus(plus(known, start), end) : times_plus(extra, r->prompt, start);
}

/* A GPU takes an aligned phasor in one load. */
KD_FUNCTION phasor *aligned(phasor *z)
{
    return (phasor *)__builtin_assume_aligned(z, sizeof *z);
}

/* Backwards, since a compiler may put off the last load until it is needed. */
KD_FUNCTION void read_cells(cell_input *in, int32_t count, const walker *own)
{
    KD_UNROLL
    for (int32_t i = count - 1; i >= 0; i--) {
        in[i].demand.drive = *aligned(&own->steps[i].demand.drive);
        in[i].demand.to_smooth = *aligned(&own->steps[i].demand.to_smooth);
        in[i].error = *aligned(own->past + i);
    }
}

/* Takes `count` cells, of which none needs another's error. A GPU then waits once for all that they
 * read. Only a lone cell can clip: several leave all as it was, and return false. */
KD_FUNCTION bool take_cells(walker *own, const cell_input *in, int32_t count, bool travels,
                            const cell_response *r, const tuning *t, const kd_constants *c)
{
    phasor extra[CELLS_AT_ONCE], inflow[CELLS_AT_ONCE], known[CELLS_AT_ONCE],
        older = own->older_error;
    loop_state s = own->loops;
    bool clipped = false;
    KD_UNROLL
    for (int32_t i = 0; i < count; older = in[i++].error) {
        const phasor error = between(in[i].error, older, c->lag.part);
        extra[i] = count == 1 ? drive_cell(error, in[i].demand, &s, travels, t, c)
                              : regulate(error, in[i].demand, &s, travels, t, c);
        clipped |= count > 1 && clips(extra[i], t, c);
    }
    if (clipped)
        return false;
    own->loops = s;
    own->older_error = older;
    KD_UNROLL
    for (int32_t i = 0; i < count; i++) {
        inflow[i] = *aligned(&own->steps[i].inflow);
        known[i] = *aligned(&own->steps[i].known);
    }
    KD_UNROLL
    for (int32_t i = 0; i < count; i++, own->steps++, own->past++) {
        own->steps->state = own->state;
        own->steps->extra = extra[i];
        if (travels)
            own->steps[c->filling.whole].inflow = extra[i];
        *aligned(own->errors++) = respond(own, extra[i], inflow[i], known[i], travels, r);
    }
    return true;
}

/* Through cells whose demands are known, and whose delayed errors lie in a row. A group is read in
 * the round before its own, or a GPU's compiler saves registers by waiting twice. */
KD_FUNCTION void walk(walker *own, int32_t left, bool travels, const cell_response *r,
                      const tuning *t, const kd_constants *c)
{
    const bool apart =
        c->lag.whole >= CELLS_AT_ONCE && (!travels || c->filling.whole >= CELLS_AT_ONCE);
    while (left > 0) {
        cell_input in[CELLS_AT_ONCE];
        read_cells(in, CELLS_AT_ONCE, own);
        while (apart && left >= CELLS_AT_ONCE &&
               take_cells(own, in, CELLS_AT_ONCE, travels, r, t, c)) {
            left -= CELLS_AT_ONCE;
            read_cells(in, CELLS_AT_ONCE, own);
        }
        for (int32_t i = 0; i < CELLS_AT_ONCE && left > 0; i++, left--) {
            read_cells(in, 1, own);
            take_cells(own, in, 1, travels, r, t, c);
        }
    }
}

/* `join` has left this turn's drives of a travelling wave at 0. */
KD_FUNCTION void open_walk(int32_t cell, const kd_constants *c)
{
    const tuning t = tuning_now(c);
    const phasor zero = phasor_of(0, 0), frame = frame_of(cell, &t);
    cell_link *link = c->links + cell;
    cell_step *step = c->steps + cell;
    link->frame = frame;
    step->demand = demand_of(cell < c->early ? comb_output(cell, c->travels, &t, c) : zero,
                             fed_forward(cell, c->travels, &t, c), c);
    if (c->travels) {
        step->inflow = zero;
        step->known = error_of(travel(cell, link, &t, c), frame);
    } else {
        const phasor next = cell + 1 < c->grid.cells ? link[1].mean_added : zero;
        const phasor inflow = minus(times_plus(link->added, t.cell_mean, next),
                                    times(link->mean_added, t.cell_decay));
        step->inflow = error_of(inflow, times(frame, t.frame_step));
    }
}

/* The comb of the late cells sees their own turn, `early` cells before. So the turn is walked in
 * runs of that many, which also end where the history wraps. */
KD_FUNCTION void walk_turn(phasor state, bool travels, const tuning *t, const kd_constants *c)
{
    const int32_t cells = c->grid.cells, wrap = c->lag.whole - c->head;
    const cell_response r = response_of(travels, t, c);
    walker own = {c->station->loops,
                  state,
                  *earlier(PAST_ERROR, 0, c->lag.whole + 1, c),
                  {0, 0},
                  c->steps,
                  earlier(PAST_ERROR, 0, 0, c),
                  0};
    for (int32_t first = 0, end; first < cells; first = end) {
        end = first + c->early < cells ? first + c->early : cells;
        end = first < wrap && wrap < end ? wrap : end;
        for (int32_t cell = first > c->early ? first : c->early; cell < end; cell++) {
            cell_demand *demand = &c->steps[cell].demand;
            update_comb(cell - c->early, *earlier(PAST_ERROR, cell, c->early, c), c);
            *demand = demand_of(comb_output(cell, travels, t, c), demand->drive, c);
        }
        own.past = earlier(PAST_ERROR, first, c->lag.whole, c);
        walk(&own, end - first, travels, &r, t, c);
    }
    c->station->loops.integral = own.loops.integral;
    c->station->loops.smoothed = own.loops.smoothed;
}

/* A standing wave does not jump when its set voltage does. */
KD_FUNCTION void circulate(int32_t item, const kd_constants *c)
{
    station_state *station = c->station;
    const tuning t = tuning_now(c);
    phasor w = station->loops.w;
    (void)item;
    if (station->started > 0)
        w = plus(w, minus(station->last_set, t.first_set));
    station->last_set = t.last_set;
    station->started = 1;
    c->signals[c->grid.cells].voltage.re = c->detuning + station->tuner;
    walk_turn(error_of(times_plus(w, t.cell_mean, c->links->mean_added), t.frame), false, &t, c);
}

KD_FUNCTION void circulate_line(int32_t item, const kd_constants *c)
{
    const tuning t = tuning_now(c);
    (void)item;
    walk_turn(phasor_of(0, 0), true, &t, c);
}

KD_FUNCTION cell_signal signal_of(int32_t cell, const tuning *t, const kd_constants *c)
{
    const cell_signal signal = {voltage_of(*earlier(PAST_ERROR, cell, 0, c), c),
                                plus(t->forward, c->steps[cell].extra)};
    return signal;
}

/* The first cells also sum a part of the turn each, for the tuner. */
KD_FUNCTION void close_walk(int32_t cell, const kd_constants *c)
{
    const tuning t = tuning_now(c);
    const cell_step step = c->steps[cell];
    cell_link *link = c->links + cell;
    const phasor error = *earlier(PAST_ERROR, cell, 0, c), drive = times(step.extra, link->frame);
    const phasor state = scaled(times(step.state, link->frame), -1);
    c->signals[cell] = signal_of(cell, &t, c);
    update_comb(cell, error, c);
    if (c->travels) {
        const phasor end = minus(times(minus(step.known, error), link->frame), state);
        link->start = scaled_plus(state, 2, link->start);
        link->course = scaled_plus(course_of(state, end, &t), 2, link->course);
        *earlier(PAST_DRIVEN, cell, 0, c) = driven_by(drive, &t, c);
    } else {
        phasor w = over(minus(state, link->mean_added), t.cell_mean);
        stand(drive, link, &w, &t);
        if (cell == c->grid.cells - 1)
            c->station->loops.w = w;
    }
    if (cell < FEWEST_CELLS && c->tuner_gain > 0) {
        reactive_drive part = reactive_of(signal_of(cell, &t, c));
        for (int32_t other = cell + FEWEST_CELLS; other < c->grid.cells; other += FEWEST_CELLS)
            part = merged(part, reactive_of(signal_of(other, &t, c)));
        c->station->reactive[cell] = part;
    }
}

KD_FUNCTION void move_tuner(const kd_constants *c)
{
    reactive_drive all = c->station->reactive[0];
    for (int32_t part = 1; part < FEWEST_CELLS; part++)
        all = merged(all, c->station->reactive[part]);
    c->station->tuner += c->tuner_gain * mistuning(all, c);
}
