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
            stage(map, kick) stage(tile_map, kick_windows)
#include "../../common/table_kick.h"
#include "../train_sum.h"

typedef struct {
    kd_real first_center; /* s, of the knots */
    kd_real last;         /* knots - 1 */
    window_layout layout;
    window_train train;
    int32_t guards, mode_count;
    int32_t fixed_modes; /* those after them follow programs */
    bool convolves, remembers;
    int32_t points; /* of the grid */
    double shift;   /* bins in a turn */
    double gap;     /* s from the last bin of the turn before */
    double stretch;
    double factor;     /* of the whole voltage */
    double charge;     /* e */
    double strength;   /* -q e w: V for each V/C of `convolved` */
    double inductance; /* V/C for a slope of one count a bin */
    const double *counts;
    double *convolved;
    double *voltage; /* V, at the centres, for whoever wants to look */
    kd_knot *kicks;  /* eV */
    const int32_t *slots;
    const double *buckets;
    double *response; /* the rows of near_sum.h */
    carried_mode *modes;
    mode_link *links; /* of each mode; then one more for each that follows programs */
    double *rung;     /* V, of the modes */
    double *padded;   /* the counts, and zeros for the length of the grid */
    double *memory;   /* earlier turns' counts; or the grid (V), then the same a turn older */
} kd_constants;

KD_FUNCTION train_charges counted(const kd_constants *c)
{
    const train_charges charges = {c->buckets, c->counts, c->memory};
    return charges;
}

KD_FUNCTION void correlate(int32_t item, const kd_constants *c)
{
    c->convolved[item] = add_near_windows(c->convolves ? c->convolved[item] : 0, item, c->response,
                                          counted(c), &c->train);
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
    c->padded[k] = k < c->train.bins ? c->counts[k] : 0;
}

KD_FUNCTION void remember(int32_t k, const kd_constants *c)
{
    c->memory[k] = kd_fma_double(c->strength, c->convolved[k], c->memory[c->points + k]);
}

KD_FUNCTION mode_link *links_of(int32_t number, const kd_constants *c)
{
    return c->links + number * links_a_mode(&c->train);
}

/* Up to a turn's first bin, a mode rings at the rate that it had in the turn before. */
KD_FUNCTION void link_pieces(int32_t item, const kd_constants *c)
{
    const int32_t number = item / c->train.pieces, index = item % c->train.pieces;
    carried_mode mode = c->modes[number];
    if (index == 0 && number >= c->fixed_modes && c->remembers) {
        phasor *rate = &links_of(c->mode_count, c)[number - c->fixed_modes].factor;
        mode.round = evolve(*rate, c->gap);
        *rate = mode.rate;
    }
    link_piece(index, mode, links_of(number, c), c->strength, counted(c), &c->train);
}

KD_FUNCTION void link_groups(int32_t item, const kd_constants *c)
{
    link_group(item % c->train.groups, links_of(item / c->train.groups, c), &c->train);
}

KD_FUNCTION void carry(int32_t item, const kd_constants *c)
{
    const int32_t number = item / c->train.groups;
    carry_into_group(item % c->train.groups, c->modes[number].echo, links_of(number, c), &c->train);
}

KD_FUNCTION void ring(int32_t index, const kd_constants *c)
{
    ring_piece(index, c->rung, c->modes, c->links, c->mode_count, c->strength, counted(c),
               &c->train);
}

KD_FUNCTION double voltage_at(int32_t k, int32_t bin, const kd_constants *c)
{
    const int32_t before = bin > 0 ? k - 1 : k, after = bin < c->train.bins - 1 ? k + 1 : k;
    const double slope = (c->counts[after] - c->counts[before]) * (after - before == 2 ? 0.5 : 1);
    double voltage = c->strength * kd_fma_double(c->inductance, slope, c->convolved[k]);
    if (c->points > 0)
        voltage += c->memory[c->points + k];
    return c->factor * (c->mode_count > 0 ? voltage + c->rung[k] : voltage);
}

KD_FUNCTION void tabulate(int32_t k, const kd_constants *c)
{
    const int32_t window = c->train.windows > 1 ? k / c->train.bins : 0,
                  bin = k - window * c->train.bins;
    const double here = voltage_at(k, bin, c);
    c->voltage[k] = here;
    if (bin < c->train.bins - 1)
        set_knots(c->kicks + (int64_t)window * (c->train.bins + 2 * c->guards), c->train.bins,
                  c->guards, bin, c->charge * here, c->charge * voltage_at(k + 1, bin + 1, c));
    if (c->train.turns > 0)
        c->memory[(int64_t)c->train.newest * c->train.windows * c->train.bins + k] = c->counts[k];
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += kd_interpolate(c->kicks, c->last, (p->dt - c->first_center) * c->layout.per_bin);
}

KD_FUNCTION void kick_windows(kd_particle *p, const kd_constants *c)
{
    p->dE += kick_in_windows(&c->layout, c->slots, c->kicks, c->train.bins, c->guards, p->dt);
}

#ifndef KD_DEVICE
KD_FUNCTION void kick_windows_tile(kd_real *const *columns, int count, const kd_constants *c)
{
    kick_tile_in_windows(&c->layout, c->slots, c->kicks, c->train.bins, c->guards, columns[0],
                         columns[1], count);
}
#endif
