/* The voltage that repeats from turn to turn, from what one passage has added in each cell. */
#pragma once

#include "../cavities.h"

#include <kickdrift/plugin.h>

static void close_without_delay(const kd_constants *c)
{
    phasor *start = &c->links[c->grid.cells].start;
    *start = over(*start, minus(phasor_of(1, 0), evolve(c->rate, c->grid.cell * c->grid.cells)));
}

/* `circulate` does the same in each cell, so it acts on each revolution line by itself. Going on by
 * one cell multiplies line l by exp(-2 pi i l/cells). */
static void close_with_delay(const spectra *work, const kd_constants *c)
{
    const phasor one = phasor_of(1, 0);
    const int64_t cells = c->grid.cells;
    for (int64_t cell = 0; cell < cells; cell++) {
        work->added[cell] = c->links[cell].added;
        work->means[cell] = c->links[cell].mean_added;
    }
    transform(work, work->added, cells);
    transform(work, work->means, cells);
    phasor start = phasor_of(0, 0);
    for (int64_t l = 0; l < cells; l++) {
        const phasor back = rotation(2 * (double)l / (double)cells);
        const phasor goal = times(times_plus(c->older, back, c->newer),
                                  rotation(2 * (double)(l * c->lag % cells) / (double)cells));
        const phasor response = inverse(plus(minus(conjugate(back), one), c->cell_growth));
        const phasor free = times(work->added[l], response), led = times(c->cell_growth, response);
        const phasor loop = times(goal, times_plus(minus(led, one), c->cell_mean, one));
        const phasor mean = over(times_plus(free, c->cell_mean, work->means[l]), minus(one, loop));
        start = plus(start, times_plus(times(goal, mean), led, free));
        work->means[l] = scaled(mean, (double)cells);
    }
    /* This gives the means backwards from cell 0. */
    transform(work, work->means, cells);
    c->links[cells].start = start;
    for (int64_t k = 0; k < c->past; k++)
        c->means[k] = work->means[(c->past - k) % cells];
}
