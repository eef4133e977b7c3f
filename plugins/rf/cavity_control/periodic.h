/* The state that repeats from turn to turn, with the set voltage held on average and no limit on
 * power. The cavity and the loops do the same in each cell, so they act on each revolution line by
 * itself, and their responses to one pulse tell how. */
#pragma once

#include "../cavities.h"

enum { FREE, CAVITY, ALONG, ACROSS, ERRORS, DRIVES, SERIES, MOST_TUNINGS = 12 };

typedef struct {
    spectra *lines;
    phasor *series[SERIES]; /* V, over the cells, in the frame of the set voltage */
} periodic_work;

static periodic_work *new_periodic_work(kd_setup *setup, int64_t cells)
{
    periodic_work *work = setup->allocate(setup, 1, sizeof *work);
    for (int k = 0; work && k < SERIES; k++)
        work->series[k] = setup->allocate(setup, cells, sizeof(phasor));
    if (work)
        work->lines = new_spectra(setup, cells);
    return work;
}

/* The history is whole turns, and turn 0 is its first. */
static void repeat_history(int32_t series, const kd_constants *c)
{
    phasor *ring = earlier(series, 0, 0, c);
    for (int32_t k = c->grid.cells; k < c->kept; k++)
        ring[k] = ring[k - c->grid.cells];
}

static void settle_line(phasor *values, const kd_constants *c)
{
    const tuning *t = &c->station->now;
    for (int32_t cell = 0; cell < c->grid.cells; cell++)
        *earlier(PAST_DRIVEN, cell, 0, c) = driven_by(times(values[cell], t->frame), t, c);
    for (int32_t series = PAST_ADDED; series < PAST_SERIES; series++)
        repeat_history(series, c);
    for (int32_t cell = 0; cell < c->grid.cells; cell++)
        values[cell] = error_of(travel(cell, c->links + cell, t, c), t->frame);
}

static void settle_standing(phasor *values, const kd_constants *c)
{
    const tuning *t = &c->station->now;
    const phasor turn = scaled(t->rate, c->grid.cell * c->grid.cells);
    phasor w = phasor_of(0, 0);
    for (int pass = 0; pass < 2; pass++) {
        if (pass == 1)
            w = c->station->loops.w = over(w, times(mean_exponential(turn), scaled(turn, -1)));
        for (int32_t cell = 0; cell < c->grid.cells; cell++) {
            const phasor mean = stand(times(values[cell], t->frame), c->links + cell, &w, t);
            if (pass == 1)
                values[cell] = error_of(mean, t->frame);
        }
    }
}

/* Replaces the drives of a turn by the errors that they leave. The beam brings its feed-forward. */
static void settle_cavity(phasor *values, bool with_beam, const kd_constants *c)
{
    for (int32_t cell = 0; cell < c->grid.cells; cell++) {
        c->links[cell] = (cell_link){0};
        if (with_beam)
            join_pieces(cell, &c->station->now, c);
        else if (c->travels)
            *earlier(PAST_ADDED, cell, 0, c) = *earlier(PAST_JUMPS, cell, 0, c) = phasor_of(0, 0);
    }
    if (with_beam)
        repeat_history(PAST_BEAM, c);
    for (int32_t cell = 0; with_beam && cell < c->grid.cells; cell++)
        values[cell] = plus(values[cell], fed_forward(cell, c->travels, &c->station->now, c));
    (c->travels ? settle_line : settle_standing)(values, c);
}

static phasor regulate_cell(int32_t cell, loop_state *s, const kd_constants *c)
{
    const tuning *t = &c->station->now;
    const cell_demand demand = demand_of(comb_output(cell, c->travels, t, c), phasor_of(0, 0), c);
    return regulate(delayed(PAST_ERROR, cell, c->lag, c), demand, s, c->travels, t, c);
}

/* The drives for errors that add up to 0, with the integrator set so that their mean is `held`. */
static void settle_loops(const phasor *errors, phasor held, phasor *drives, const kd_constants *c)
{
    const tuning *t = &c->station->now;
    loop_state *start = &c->station->loops;
    for (int32_t k = 0; k < c->kept; k++)
        *earlier(PAST_ERROR, k, 0, c) = *earlier(PAST_COMB, k, 0, c) = errors[k % c->grid.cells];
    start->integral = start->smoothed = phasor_of(0, 0);
    loop_state s = *start;
    for (int32_t cell = 0; c->smoothing > 0 && cell < c->grid.cells; cell++)
        regulate_cell(cell, &s, c);
    if (c->smoothing > 0)
        start->smoothed =
            scaled(s.smoothed, 1 / (1 - kd_pow_double(1 - c->smoothing, c->grid.cells)));
    s = *start;
    for (int32_t cell = 0; cell < c->grid.cells; cell++) {
        drives[cell] = regulate_cell(cell, &s, c);
        held = scaled_plus(drives[cell], -1.0 / c->grid.cells, held);
    }
    for (int32_t cell = 0; cell < c->grid.cells; cell++)
        drives[cell] = plus(drives[cell], held);
    start->integral = over(held, t->rotator);
}

static void set_pulse(phasor *values, phasor size, bool balanced, int32_t cells)
{
    for (int32_t cell = 0; cell < cells; cell++)
        values[cell] = scaled(size, (cell == 0 ? cells : 0) - (balanced ? 1 : 0));
}

/* The error that comes back for an error of 1 on a line (`sign` -1), or for the conjugate of one on
 * its mirror image (+1). The two are coupled where amplitude and phase have different gains. */
static phasor round_trip(phasor *const *series, int32_t line, double sign)
{
    const phasor gain = times_plus(series[ACROSS][line], phasor_of(0, sign), series[ALONG][line]);
    return scaled(times(gain, series[CAVITY][line]), 0.5);
}

static void settle(const periodic_work *work, const kd_constants *c)
{
    phasor *const *series = work->series, *errors = series[ERRORS], *drives = series[DRIVES];
    const phasor zero = phasor_of(0, 0), one = phasor_of(1, 0);
    const int32_t cells = c->grid.cells;
    set_pulse(series[FREE], zero, false, cells);
    settle_cavity(series[FREE], true, c);
    set_pulse(series[CAVITY], one, false, cells);
    settle_cavity(series[CAVITY], false, c);
    for (int part = ALONG; part <= ACROSS; part++) {
        set_pulse(errors, part == ALONG ? one : phasor_of(0, 1), true, cells);
        settle_loops(errors, zero, series[part], c);
    }
    for (int k = FREE; k <= ACROSS; k++)
        transform(work->lines, series[k], cells);
    /* Line l goes to place -l, so that one more transform gives the cells in their order. */
    errors[0] = zero;
    for (int32_t l = 1, mirror = cells - 1; l < cells; l++, mirror--) {
        const phasor own = minus(one, round_trip(series, l, -1)), cross = round_trip(series, l, 1);
        const phasor other = conjugate(minus(one, round_trip(series, mirror, -1))),
                     back = conjugate(round_trip(series, mirror, 1));
        const phasor sum =
            times_plus(series[FREE][l], other, times(cross, conjugate(series[FREE][mirror])));
        errors[mirror] = scaled(over(sum, minus(times(own, other), times(cross, back))), cells);
    }
    transform(work->lines, errors, cells);
    settle_loops(errors, scaled(over(series[FREE][0], series[CAVITY][0]), -1), drives, c);
    for (int32_t cell = 0; cell < cells; cell++)
        c->signals[cell] = (cell_signal){voltage_of(errors[cell], c),
                                         plus(plus(c->station->now.forward, drives[cell]),
                                              fed_forward(cell, c->travels, &c->station->now, c))};
    settle_cavity(drives, true, c);
}

static void close_turn(const periodic_work *work, bool tunes, const kd_constants *c)
{
    station_state *own = c->station;
    *own = (station_state){0};
    for (int trial = 1;; trial++) {
        tune(0, c);
        for (int32_t item = 0; item < c->loaded * c->cuts; item++)
            gather(item, c);
        settle(work, c);
        reactive_drive reactive = reactive_of(c->signals[0]);
        for (int32_t cell = 1; cell < c->grid.cells; cell++)
            reactive = merged(reactive, reactive_of(c->signals[cell]));
        const double tangent = tunes && c->set_voltage > 0
                                   ? mistuning(reactive, c) / (c->set_voltage * c->set_voltage)
                                   : 0;
        if (fabs(tangent) < 1e-7 || trial == MOST_TUNINGS)
            return;
        own->tuner += tangent * c->decay / (2 * KD_PI);
    }
}
