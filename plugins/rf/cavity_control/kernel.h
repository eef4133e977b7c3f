/* A cavity, its generator and their loops; docs/rf.md has the laws. The rf_kick gives the set
 * voltage, and this adds the difference Re(w exp(i omega dt)).
 *
 * A drive is the voltage that the generator would make on tune. It is steady in each cell of the
 * turn, and the loops see each cell's mean. They work in the frame of the set voltage, so a real
 * part is amplitude and an imaginary one phase. Only `circulate` and `circulate_line` go from one
 * cell to the next, and they touch no bin. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, counts) buffer(input, buckets) buffer(read, slots) buffer(input, steering)       \
        buffer(scratch, station) buffer(scratch, pieces) buffer(scratch, links)                    \
            buffer(scratch, steps) buffer(scratch, history) buffer(scratch, voltage)               \
                buffer(scratch, signals) buffer(write, kicks)
#define KD_STAGES(stage)                                                                           \
    stage(solve, tune) stage(solve, gather) stage(solve, join) stage(solve, open_walk)             \
        stage(solve, circulate) stage(solve, circulate_line) stage(solve, close_walk)              \
            stage(solve, measure_early) stage(solve, drive_late) stage(solve, measure_late)        \
                stage(solve, spread) stage(map, kick) stage(tile_map, kick_windows)
#include "bins.h"
#include "walk.h"

KD_FUNCTION void join(int32_t cell, const kd_constants *c)
{
    const tuning t = tuning_now(c);
    join_pieces(cell, &t, c);
    if (c->circulates && c->travels)
        *earlier(PAST_DRIVEN, cell, 0, c) = phasor_of(0, 0);
    else if (!c->circulates && cell < c->early)
        drive_alone(cell, &t, c);
}

KD_FUNCTION void spread(int32_t item, const kd_constants *c)
{
    if (item == 0 && c->tuner_gain > 0)
        move_tuner(c);
    if (c->travels)
        spread_piece(item / c->cuts, item % c->cuts, true, c);
    else
        spread_piece(item / c->cuts, item % c->cuts, false, c);
}

#include "../cell_kicks.h"
