/* The voltage Re(v exp(i omega dt)) that the beam and the feedback add to a cavity's set voltage:
 *
 *   dv/dt = rate v + beam - feedback v(t - delay)
 *
 * A turn is cut into equal cells of time, from the first bin on. In a cell the feedback is driven
 * by the mean of v over the same span a delay earlier; all else is exact for charges at the bins'
 * centres. Cells work on their own bins at once, and only `circulate` goes from one to the next. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, counts) buffer(input, buckets) buffer(read, slots) buffer(input, steering)       \
        buffer(scratch, links) buffer(scratch, means) buffer(scratch, envelope)                    \
            buffer(scratch, voltage) buffer(scratch, probes) buffer(write, kicks)
#define KD_STAGES(stage)                                                                           \
    stage(solve, gather) stage(solve, circulate) stage(solve, spread) stage(solve, tabulate)       \
        stage(solve, probe) stage(map, kick) stage(tile_map, kick_windows)
#include "../../common/steering.h"
#include "../cells.h"

typedef struct {
    phasor added, mean_added; /* V that its own bins add to v at its end, and to the mean */
    phasor start, goal;       /* V: v at its start, and where the feedback alone would lead it */
} cell_link;

typedef struct {
    phasor set, induced; /* V, the factors of sin(omega dt) and cos(omega dt) */
} cavity_probe;

typedef struct {
    cell_grid grid;
    int32_t past;          /* cells of the turns before that `means` keeps */
    int32_t lag;           /* whole cells in the delay */
    int32_t window_probes; /* in a window */
    bool steered;
    double set_omega, set_phase;  /* half turns, of the RF at this harmonic */
    double set_voltage;           /* V */
    phasor rate;                  /* 1/s */
    phasor jump;                  /* V for a macroparticle at dt = 0 */
    phasor bin_decay;             /* exp(rate width) */
    phasor cell_decay, cell_mean; /* exp(rate t) at the end of a cell, and its mean there */
    phasor cell_growth;           /* 1 - cell_decay */
    phasor per_exponent;          /* 1/(rate cell) */
    phasor newer, older;          /* the goal for 1 V in each of the two delayed cells */
    const double *counts, *buckets;
    const int32_t *slots;
    const double *steering;
    cell_link *links; /* the cells; the start of one more is that of the next turn */
    phasor *means;    /* V, of v: the past cells, then this turn's */
    phasor *envelope; /* V, v at the centres */
    double *voltage;  /* V, at the centres */
    cavity_probe *probes;
    kd_knot *kicks; /* eV */
} kd_constants;

typedef struct {
    phasor end, jumps; /* V: v - goal at the cell's end, and the sum of the bins' jumps */
} passage;

/* Takes v - goal through the bins of a cell. A bin feels half of its own jump. */
KD_FUNCTION passage pass_cell(int32_t cell, phasor v, phasor goal, bool publish,
                              const kd_constants *c)
{
    const int32_t end = first_bin_of(cell + 1, c->buckets, &c->grid);
    phasor jumps = phasor_of(0, 0);
    double now = cell * c->grid.cell;
    for (int32_t k = first_bin_of(cell, c->buckets, &c->grid); k < end;) {
        const int32_t stop = end_of_run(k, end, &c->grid);
        phasor carrier =
            rotation(c->grid.omega * (c->grid.origin + time_of(k, c->buckets, &c->grid)));
        phasor decay = evolve(c->rate, time_of(k, c->buckets, &c->grid) - now);
        for (now = time_of(stop - 1, c->buckets, &c->grid); k < stop; k++) {
            const phasor jump = times(c->jump, conjugate(carrier));
            const double count = c->counts[k];
            v = times(v, decay);
            if (publish) {
                const phasor felt = scaled_plus(jump, count / 2, plus(v, goal));
                c->envelope[k] = felt;
                c->voltage[k] = times(felt, carrier).re;
            }
            v = scaled_plus(jump, count, v);
            jumps = scaled_plus(jump, count, jumps);
            carrier = times(carrier, c->grid.bin_carrier);
            decay = c->bin_decay;
        }
    }
    const passage result = {times(v, evolve(c->rate, (cell + 1) * c->grid.cell - now)), jumps};
    return result;
}

KD_FUNCTION void gather(int32_t cell, const kd_constants *c)
{
    const passage own = pass_cell(cell, phasor_of(0, 0), phasor_of(0, 0), false, c);
    c->links[cell].added = own.end;
    c->links[cell].mean_added = times(minus(own.end, own.jumps), c->per_exponent);
}

enum { CELLS_AT_ONCE = 4 };

/* Takes v through `count` cells, of which none needs another's mean. A GPU then waits once for all
 * that they read. */
KD_FUNCTION phasor walk(phasor v, int32_t first, int32_t count, const kd_constants *c)
{
    phasor delayed[CELLS_AT_ONCE + 1], added[CELLS_AT_ONCE], mean_added[CELLS_AT_ONCE];
    cell_link *links = c->links + first;
    phasor *means = c->means + c->past + first;
    delayed[0] = means[-c->lag - 1];
    KD_UNROLL
    for (int32_t i = 0; i < count; i++) {
        delayed[i + 1] = means[i - c->lag];
        added[i] = links[i].added;
        mean_added[i] = links[i].mean_added;
    }
    KD_UNROLL
    for (int32_t i = 0; i < count; i++) {
        const phasor goal = times_plus(delayed[i + 1], c->newer, times(delayed[i], c->older));
        links[i].start = v;
        links[i].goal = goal;
        means[i] = times_plus(minus(v, goal), c->cell_mean, plus(goal, mean_added[i]));
        v = times_plus(v, c->cell_decay, times_plus(goal, c->cell_growth, added[i]));
    }
    return v;
}

KD_FUNCTION void circulate(int32_t item, const kd_constants *c)
{
    const int32_t cells = c->grid.cells;
    const bool apart = c->lag >= CELLS_AT_ONCE || (c->newer.re == 0 && c->newer.im == 0);
    phasor v = c->links[cells].start;
    int32_t cell = 0;
    (void)item;
    for (; apart && cell + CELLS_AT_ONCE <= cells; cell += CELLS_AT_ONCE)
        v = walk(v, cell, CELLS_AT_ONCE, c);
    for (; cell < cells; cell++)
        v = walk(v, cell, 1, c);
    c->links[cells].start = v;
    for (int32_t k = 0; k < c->past; k++)
        c->means[k] = c->means[c->grid.cells + k];
}

KD_FUNCTION void spread(int32_t cell, const kd_constants *c)
{
    const cell_link own = c->links[cell];
    pass_cell(cell, minus(own.start, own.goal), own.goal, true, c);
}

KD_FUNCTION void tabulate(int32_t k, const kd_constants *c)
{
    if (k % c->grid.bins < c->grid.bins - 1)
        c->kicks[k] =
            knot_between(c->grid.charge * c->voltage[k], c->grid.charge * c->voltage[k + 1]);
}

/* In bins from the start of its window: the middle of one of its equal parts. */
KD_FUNCTION double place_of_probe(int32_t index, const kd_constants *c)
{
    return (index % c->window_probes + 0.5) * c->grid.bins / c->window_probes;
}

KD_FUNCTION void probe(int32_t index, const kd_constants *c)
{
    const double place = place_of_probe(index, c) - 0.5;
    const int32_t bin = (int32_t)place < c->grid.bins - 1 ? (int32_t)place : c->grid.bins - 2;
    const int32_t k = index / c->window_probes * c->grid.bins + bin;
    const double dt =
        c->grid.origin + time_of(k, c->buckets, &c->grid) + (place - bin) * c->grid.width;
    const phasor v =
        scaled_plus(minus(c->envelope[k + 1], c->envelope[k]), place - bin, c->envelope[k]);
    const double set_time = c->steered ? steered_time(c->steering, dt) : dt;
    const phasor set = rotation(c->set_omega * set_time - c->grid.omega * dt + c->set_phase);
    c->probes[index].set = scaled_plus(set, c->set_voltage, phasor_of(0, 0));
    c->probes[index].induced = phasor_of(-v.im, v.re);
}

#include "../cell_kicks.h"
