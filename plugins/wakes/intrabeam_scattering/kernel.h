/* Measures each bunch and its line density, finds its rates, and gives each mode's momentum the
 * friction and the random kick of one turn: Zenkevich et al., NIM A 561, 284. */
#define KD_COLUMNS(column)                                                                         \
    column(read, dt) column(write, dE) column(write, x) column(write, px) column(write, y)         \
        column(write, py)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(read, slots) buffer(input, places) buffer(input, sums) buffer(write, bunches)           \
        buffer(read, crowds) buffer(scratch, parts)
#define KD_STAGES(stage)                                                                           \
    stage(sum, measure, 15) stage(solve, describe) stage(count, locate) stage(solve, integrate)    \
        stage(solve, decide) stage(map, kick)
#include "../../common/windows.h"
#include "../strays.h"
#include "rates.h"

/* dt and its square, the four normalised coordinates and delta, the same times dt, and each mode's
 * squares. */
enum {
    COORDINATES = 5,
    SUM_T = 0,
    SUM_TT,
    SUM_VALUES,
    SUM_WITH_T = SUM_VALUES + COORDINATES,
    SUM_SQUARES = SUM_WITH_T + COORDINATES,
    TERMS = SUM_SQUARES + MODES
};

/* The most that diffusion or friction may change a variance in a turn. It keeps the kick finite
 * where the rates are too fast for it, of which the user is warned. */
#define MOST_CHANGE 0.5

/* A bunch's row in `bunches`, whose PER_BIN is 0 if it cannot scatter. Loops over the particles
 * gather from plain doubles in vectors, but not from a struct. */
enum {
    SPREADS,                      /* as for add_place */
    MOMENTA = SPREADS + MODES,    /* their means */
    TILTS = MOMENTA + MODES,      /* 1/s by which those follow dt */
    CENTER = TILTS + MODES,       /* s */
    REACH,                        /* s, of its gate */
    COUNT,                        /* of its macroparticles */
    PER_BIN,                      /* 1/s */
    DIFFUSION,                    /* 2 G t, for each other macroparticle in a particle's bin */
    FRICTION = DIFFUSION + MODES, /* 2 F t, likewise */
    FASTEST = FRICTION + MODES,   /* the most of those on average; -1 for a bunch of no size */
    FIELDS
};

typedef struct {
    window_layout layout;
    double end; /* bins of the profile */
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
    double *bunches;
    const double *crowds;
    rates *parts;
} kd_constants;

KD_FUNCTION membership bunch_of(const kd_particle *p, const kd_constants *c)
{
    return bunch_at(&c->layout, c->slots, c->end, p->dt);
}

KD_FUNCTION double field_of(const kd_constants *c, int32_t bunch, int field)
{
    const int32_t item = bunch * FIELDS + field;
    return c->bunches[item];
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
    const double t = p->dt * c->per_time;
    double values[COORDINATES];
    KD_UNROLL
    for (int row = 0; row < COORDINATES; row++) {
        values[row] = row < 4 ? normalised(p, c, row) : p->dE * c->per_energy;
        terms[SUM_VALUES + row] = kd_product(values[row], 1);
        terms[SUM_WITH_T + row] = kd_product(values[row], t);
    }
    terms[SUM_SQUARES] = kd_product(values[0] * values[0] + values[1] * values[1], 1);
    terms[SUM_SQUARES + 1] = kd_product(values[2] * values[2] + values[3] * values[3], 1);
    terms[SUM_SQUARES + 2] = kd_product(values[4], values[4]);
    terms[SUM_T] = kd_product(t, 1);
    terms[SUM_TT] = kd_product(t, t);
    const membership bunch = bunch_of(p, c);
    return gated_cell(bunch.number, is_beyond(p->dt, field_of(c, bunch.index, CENTER),
                                              field_of(c, bunch.index, REACH)));
}

/* The bins span eight rms lengths, or a turn. A bunch that is short against the turn may be tilted
 * along dt in any coordinate, and only the spread about that tilt is its temperature. */
KD_FUNCTION void describe(int32_t index, const kd_constants *c)
{
    double mean[TERMS];
    const double n = find_means(c->sums, c->bunch_count, index, 1, TERMS, mean), resolved = 1e-14;
    double *own = c->bunches + (int64_t)index * FIELDS;
    for (int field = 0; field < FIELDS; field++)
        own[field] = 0;
    own[COUNT] = n;
    if (n < 3)
        return;
    const double tt = mean[SUM_TT] - mean[SUM_T] * mean[SUM_T];
    if (!(tt > 0))
        return;
    const double length = kd_sqrt_double(tt) / c->per_time;
    const bool is_short = length < c->period / 4;
    for (int k = 0; k < MODES; k++) {
        const int rows = k < 2 ? 2 : 1;
        double squares = mean[SUM_SQUARES + k];
        for (int row = 2 * k; row < 2 * k + rows; row++) { /* the last is the momentum */
            const double with_t = mean[SUM_WITH_T + row] - mean[SUM_VALUES + row] * mean[SUM_T],
                         tilt = is_short ? with_t / tt : 0;
            squares -= mean[SUM_VALUES + row] * mean[SUM_VALUES + row] + tilt * with_t;
            own[MOMENTA + k] = mean[SUM_VALUES + row];
            own[TILTS + k] = tilt * c->per_time;
        }
        if (!(squares > resolved * mean[SUM_SQUARES + k]))
            return;
        own[SPREADS + k] = squares / rows * n / (n - (is_short ? 2 : 1));
    }
    own[CENTER] = mean[SUM_T] / c->per_time;
    own[REACH] = GATE_ALONG * length;
    own[PER_BIN] = c->bins / (8 * length < c->period ? 8 * length : c->period);
}

/* Particles that are whole turns apart in dt are neighbours. */
KD_FUNCTION double cell_of(const kd_particle *p, const kd_constants *c, membership bunch)
{
    const double since = p->dt - field_of(c, bunch.index, CENTER), bins = c->bins;
    const double wrapped = since - c->period * kd_floor_double(since * c->per_period + 0.5);
    const double bin = kd_floor_double(wrapped * field_of(c, bunch.index, PER_BIN) + bins / 2);
    const double cell = bunch.number * bins + bin;
    return ((cell >= 0) & (bin >= 0) & (bin < bins)) ? cell : -1;
}

KD_FUNCTION int32_t locate(const kd_particle *p, const kd_constants *c)
{
    return (int32_t)cell_of(p, c, bunch_of(p, c));
}

KD_FUNCTION void integrate(int32_t item, const kd_constants *c)
{
    const double *own = c->bunches + (int64_t)(item / c->part_count) * FIELDS;
    rates sum = {{0, 0, 0}, {0, 0, 0}};
    for (int32_t k = item % c->part_count; own[PER_BIN] > 0 && k < c->place_count;
         k += c->part_count)
        add_place(&c->places[k], own + SPREADS, c->ring.gamma, &sum);
    c->parts[item] = sum;
}

/* A particle does not count itself, so the density that it sees has no bias in however fine bins.
 */
KD_FUNCTION void decide(int32_t index, const kd_constants *c)
{
    double *own = c->bunches + (int64_t)index * FIELDS;
    const double n = own[COUNT];
    own[FASTEST] = 0;
    if (own[PER_BIN] > 0) {
        double pairs = 0;
        for (int32_t bin = index * c->bins; bin < (index + 1) * c->bins; bin++)
            pairs += c->crowds[bin] * (c->crowds[bin] - 1);
        const double others = pairs / n,
                     density = c->weight * n / (n - 1) * own[PER_BIN] * c->per_speed; /* of one */
        const double scale = 2 * c->period * density *
                             scale_of(&c->ring, own + SPREADS,
                                      logarithm_of(&c->ring, own + SPREADS, others * density));
        for (int k = 0; k < MODES; k++) {
            double diffusion = 0, friction = 0;
            for (int32_t part = index * c->part_count; part < (index + 1) * c->part_count; part++) {
                diffusion += c->parts[part].diffusion[k];
                friction += c->parts[part].friction[k];
            }
            const double most = others * scale * (diffusion > friction ? diffusion : friction);
            own[DIFFUSION + k] = scale * diffusion;
            own[FRICTION + k] = scale * friction;
            own[FASTEST] = most > own[FASTEST] ? most : own[FASTEST];
        }
    } else if (n >= 3 && c->weight > 0) {
        own[FASTEST] = -1;
    }
}

KD_FUNCTION double limited(double change)
{
    return change < MOST_CHANGE ? change : MOST_CHANGE;
}

/* Each column is rounded once, so that in single precision the noise carries the friction. */
KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    const membership bunch = bunch_of(p, c);
    const int32_t index = bunch.index;
    const double cell = cell_of(p, c, bunch), count = c->crowds[(int32_t)kd_abs_double(cell)];
    const double others = ((cell >= 0) & (count > 1)) ? count - 1 : 0;
    const kd_pair across = kd_random_normal(p->event, c->seed, 0);
    const double noise[MODES] = {across.first, across.second,
                                 kd_random_normal(p->event, c->seed, 1).first};
    const double momenta[MODES] = {normalised(p, c, 1), normalised(p, c, 3), p->dE * c->per_energy};
    const double since = p->dt - field_of(c, index, CENTER);
    double steps[MODES];
    KD_UNROLL
    for (int k = 0; k < MODES; k++) {
        const double kept = 1 - limited(others * field_of(c, index, FRICTION + k)),
                     gained = limited(others * field_of(c, index, DIFFUSION + k));
        const double local =
            field_of(c, index, MOMENTA + k) + field_of(c, index, TILTS + k) * since;
        steps[k] = (kd_sqrt_double(kept) - 1) * (momenta[k] - local) +
                   kd_sqrt_double(gained * field_of(c, index, SPREADS + k)) * noise[k];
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
