/* Measures each bunch and its line density, finds its rates, and gives each mode's momentum the
 * friction and the random kick of one turn: Zenkevich et al., NIM A 561, 284. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(write, dE) column(write, x) column(write, px) column(write, y)         \
        column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(read, slots) buffer(input, places) buffer(input, sums) buffer(write, bunches)           \
        buffer(read, counts) buffer(scratch, parts) buffer(write, kicks)
#define KD_STAGES(stage)                                                                           \
    stage(sum, measure, 11) stage(solve, describe) stage(count, locate) stage(solve, integrate)    \
        stage(solve, decide) stage(map, kick)
#include "../../common/windows.h"
#include "rates.h"

/* The first four terms are the normalised coordinates, and their squares follow for each mode. */
enum { SUM_SQUARES = 4, SUM_T = 6, SUM_D, SUM_TT, SUM_DD, SUM_TD };

/* The most that diffusion or friction may change a variance in a turn. It keeps the kick finite
 * where the rates are too fast for it, of which the user is warned. */
#define MOST_CHANGE 0.5

/* All 0 for a bunch that cannot scatter. */
typedef struct {
    double spreads[MODES]; /* as for add_place */
    double momenta[MODES]; /* their means */
    double center;         /* s */
    double chirp;          /* 1/s by which the mean delta follows dt */
    double per_bin;        /* 1/s */
} bunch;

/* For each other macroparticle in a particle's bin. */
typedef struct {
    rates change;   /* 2 G t and 2 F t */
    double fastest; /* the most of those, for an average particle; -1 for a bunch of no size */
    double bin;     /* s */
} bunch_kick;

typedef struct {
    window_layout layout;
    kd_real end; /* bins of the profile */
    int32_t bunch_count, bins, place_count, part_count;
    uint32_t seed;
    double normalise[4][5]; /* from x, px, y, py and delta */
    double moves[4][MODES]; /* of x, px, y and py, for a unit of each mode's momentum */
    double orbit[4];
    double energy, per_energy; /* eV in a unit of delta */
    double per_time;           /* a power of two */
    double period, per_period; /* s */
    double per_speed, weight;
    medium ring;
    const int32_t *slots;
    const place *places;
    const double *sums;
    bunch *bunches;
    const double *counts;
    rates *parts;
    bunch_kick *kicks;
} kd_constants;

KD_FUNCTION int32_t bunch_of(const kd_particle *p, const kd_constants *c)
{
    const window_place found = find_window(&c->layout, c->slots, p->dt);
    return ((found.bins >= 0) & (found.bins < c->end)) ? found.window : -1;
}

KD_FUNCTION double normalised(const kd_particle *p, const kd_constants *c, int row)
{
    const double *by = c->normalise[row];
    return by[0] * (p->x - c->orbit[0]) + by[1] * (p->px - c->orbit[1]) +
           by[2] * (p->y - c->orbit[2]) + by[3] * (p->py - c->orbit[3]) +
           by[4] * (p->dE * c->per_energy);
}

KD_FUNCTION int32_t measure(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const double t = p->dt * c->per_time, delta = p->dE * c->per_energy;
    KD_UNROLL
    for (int row = 0; row < 4; row += 2) {
        const double position = normalised(p, c, row), momentum = normalised(p, c, row + 1);
        terms[row] = kd_product(position, 1);
        terms[row + 1] = kd_product(momentum, 1);
        terms[SUM_SQUARES + row / 2] = kd_product(position * position + momentum * momentum, 1);
    }
    terms[SUM_T] = kd_product(t, 1);
    terms[SUM_D] = kd_product(delta, 1);
    terms[SUM_TT] = kd_product(t, t);
    terms[SUM_DD] = kd_product(delta, delta);
    terms[SUM_TD] = kd_product(t, delta);
    return bunch_of(p, c);
}

/* The bins span eight rms lengths, or a turn. A bunch that is short against the turn may be tilted
 * in dt and delta, and only the spread about that tilt is its temperature. */
KD_FUNCTION void describe(int32_t index, const kd_constants *c)
{
    const double n = kd_deposit_count(c->sums, index), resolved = 1e-14;
    const bunch none = {{0, 0, 0}, {0, 0, 0}, 0, 0, 0};
    c->bunches[index] = none;
    if (n < 3)
        return;
    double mean[SUM_TD + 1];
    for (int term = 0; term <= SUM_TD; term++)
        mean[term] = kd_deposit_sum(c->sums, c->bunch_count, index, term) / n;
    const double tt = mean[SUM_TT] - mean[SUM_T] * mean[SUM_T],
                 td = mean[SUM_TD] - mean[SUM_T] * mean[SUM_D];
    if (!(tt > 0))
        return;
    const double length = kd_sqrt_double(tt) / c->per_time;
    const double tilt = length < c->period / 4 ? td / tt : 0;
    bunch found = none;
    for (int row = 0; row < 4; row += 2) {
        const double squares = mean[SUM_SQUARES + row / 2],
                     about_mean = squares - mean[row] * mean[row] - mean[row + 1] * mean[row + 1];
        if (!(about_mean > resolved * squares))
            return;
        found.spreads[row / 2] = about_mean / 2 * n / (n - 1);
        found.momenta[row / 2] = mean[row + 1];
    }
    const double dd = mean[SUM_DD] - mean[SUM_D] * mean[SUM_D] - tilt * td;
    if (!(dd > resolved * mean[SUM_DD]))
        return;
    found.spreads[2] = dd * n / (n - (tilt != 0 ? 2 : 1));
    found.momenta[2] = mean[SUM_D];
    found.center = mean[SUM_T] / c->per_time;
    found.chirp = tilt * c->per_time;
    found.per_bin = c->bins / (8 * length < c->period ? 8 * length : c->period);
    c->bunches[index] = found;
}

/* Particles that are whole turns apart in dt are neighbours. */
KD_FUNCTION int32_t locate(const kd_particle *p, const kd_constants *c)
{
    const int32_t window = bunch_of(p, c), index = window < 0 ? 0 : window;
    const double since = p->dt - c->bunches[index].center;
    const double wrapped = since - c->period * kd_floor_double(since * c->per_period + 0.5);
    const double bin = wrapped * c->bunches[index].per_bin + 0.5 * c->bins;
    const bool inside = (window >= 0) & (bin >= 0) & (bin < c->bins);
    return (inside ? index * c->bins : 0) + (int32_t)(inside ? bin : -1);
}

KD_FUNCTION void integrate(int32_t item, const kd_constants *c)
{
    const bunch *own = &c->bunches[item / c->part_count];
    rates sum = {{0, 0, 0}, {0, 0, 0}};
    for (int32_t k = item % c->part_count; own->per_bin > 0 && k < c->place_count;
         k += c->part_count)
        add_place(&c->places[k], own->spreads, c->ring.gamma, &sum);
    c->parts[item] = sum;
}

/* A particle does not count itself, so the density that it sees has no bias in however fine bins.
 */
KD_FUNCTION void decide(int32_t index, const kd_constants *c)
{
    const bunch *own = &c->bunches[index];
    const double n = kd_deposit_count(c->sums, index);
    bunch_kick found = {{{0, 0, 0}, {0, 0, 0}}, 0, 0};
    if (own->per_bin > 0) {
        double pairs = 0;
        for (int32_t bin = index * c->bins; bin < (index + 1) * c->bins; bin++)
            pairs += c->counts[bin] * (c->counts[bin] - 1);
        const double others = pairs / n,
                     density = c->weight * n / (n - 1) * own->per_bin * c->per_speed; /* of one */
        const double scale = 2 * c->period * density *
                             scale_of(&c->ring, own->spreads,
                                      logarithm_of(&c->ring, own->spreads, others * density));
        for (int k = 0; k < MODES; k++) {
            double diffusion = 0, friction = 0;
            for (int32_t part = index * c->part_count; part < (index + 1) * c->part_count; part++) {
                diffusion += c->parts[part].diffusion[k];
                friction += c->parts[part].friction[k];
            }
            const double most = others * scale * (diffusion > friction ? diffusion : friction);
            found.change.diffusion[k] = scale * diffusion;
            found.change.friction[k] = scale * friction;
            found.fastest = most > found.fastest ? most : found.fastest;
        }
        found.bin = 1 / own->per_bin;
    } else if (n >= 3 && c->weight > 0) {
        found.fastest = -1;
    }
    c->kicks[index] = found;
}

KD_FUNCTION double limited(double change)
{
    return change < MOST_CHANGE ? change : MOST_CHANGE;
}

/* Each column is rounded once, so that in single precision the noise carries the friction. */
KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const int32_t cell = locate(p, c), window = bunch_of(p, c), index = window < 0 ? 0 : window;
    const double count = c->counts[cell < 0 ? 0 : cell];
    const double others = ((cell >= 0) & (count > 1)) ? count - 1 : 0;
    const kd_pair across = kd_random_normal(p->event, c->seed, 0);
    const double noise[MODES] = {across.first, across.second,
                                 kd_random_normal(p->event, c->seed, 1).first};
    const double momenta[MODES] = {normalised(p, c, 1), normalised(p, c, 3),
                                   p->dE * c->per_energy - c->bunches[index].chirp *
                                                               (p->dt - c->bunches[index].center)};
    double steps[MODES];
    KD_UNROLL
    for (int k = 0; k < MODES; k++) {
        const double kept = 1 - limited(others * c->kicks[index].change.friction[k]),
                     gained = limited(others * c->kicks[index].change.diffusion[k]);
        steps[k] = (kd_sqrt_double(kept) - 1) * (momenta[k] - c->bunches[index].momenta[k]) +
                   kd_sqrt_double(gained * c->bunches[index].spreads[k]) * noise[k];
    }
    double moved[4];
    KD_UNROLL
    for (int axis = 0; axis < 4; axis++)
        moved[axis] = c->moves[axis][0] * steps[0] + c->moves[axis][1] * steps[1] +
                      c->moves[axis][2] * steps[2];
    p->x = (kd_real)(p->x + moved[0]);
    p->px = (kd_real)(p->px + moved[1]);
    p->y = (kd_real)(p->y + moved[2]);
    p->py = (kd_real)(p->py + moved[3]);
    p->dE = (kd_real)(p->dE + c->energy * steps[2]);
}
