/* The buffers and the constants of a cavity_control, and its tuning in one turn. */
#pragma once

#include "../../common/phasors.h"
#include "../../common/steering.h"
#include "../cells.h"

/* V, all that goes on from one cell to the next. */
typedef struct {
    phasor w, integral, smoothed;
} loop_state;

/* A step in time, for a voltage that has the carrier in it. */
typedef struct {
    phasor ringing, carrier; /* exp((rate + i omega) t), and exp(i omega t) */
    double time;             /* s */
} stride;

/* What follows from the detuning and the set voltage in one turn. */
typedef struct {
    phasor rate;                /* 1/s */
    phasor bin_ringing;         /* as in a stride */
    phasor cell_decay;          /* exp(rate t) */
    phasor cell_mean;           /* of exp(rate t) */
    phasor per_exponent;        /* 1/(rate cell), for a standing wave */
    phasor half_back;           /* exp(-rate t) over half of the filling time */
    phasor per_added;           /* the drive that undoes 1 V which the bins add */
    phasor response;            /* the voltage in the end, for a drive of 1 */
    phasor forward;             /* V, the drive that gives the set voltage without beam */
    phasor rotator;             /* turns the direct loop's drive */
    phasor frame, frame_step;   /* the set voltage's direction amid cell 0, and its step */
    double slip;                /* half turns of that step */
    phasor first_set, last_set; /* V, at the turn's start and end */
} tuning;

/* V^2, of the drive across the voltage. */
typedef struct {
    double sum, low, high;
} reactive_drive;

enum { FEWEST_CELLS = 32 };

typedef struct {
    loop_state loops;
    tuning now;                            /* if it adapts */
    phasor last_set;                       /* V, at the end of the turn before */
    double tuner;                          /* Hz that it has added to the detuning */
    double started;                        /* 0 or 1 */
    double has_clipped;                    /* 0 or 1 */
    reactive_drive reactive[FEWEST_CELLS]; /* the turn's, in parts */
} station_state;

/* V, with the carrier in them. A travelling wave falls by `jumps` in one filling time. */
typedef struct {
    phasor voltage, jumps;
    phasor steady; /* keeps its size: the goal of a standing wave, or a sum for the cell's mean */
} wave;

/* Some bins of a cell, which are one item's work. */
typedef struct {
    wave added;         /* by them, at their last */
    stride span;        /* to there, from the piece before or the cell's start */
    int32_t first, end; /* the bins of the whole cell */
} cell_piece;

typedef struct {
    phasor added, mean_added; /* V that its own bins add to w at its end, and to the mean */
    phasor start;             /* V, w */
    phasor course; /* V: where the drive leads a standing wave, or a travelling one's change in the
                      cell */
    phasor frame;  /* for the walk */
} cell_link;

/* V, what the comb and the feed-forward ask of a cell. */
typedef struct {
    phasor drive, to_smooth;
} cell_demand;

/* V, in the frame of the set voltage: what the walk reads and writes for a cell. A GPU fetches 32
 * bytes at a time, so in this order `inflow` and `known` come with the demand. */
typedef struct __attribute__((aligned(16))) {
    phasor inflow;
    cell_demand demand;
    phasor known;
    phasor state, extra; /* the cavity's at the start, and the drive beyond the forward one */
} cell_step;

/* V. After the cells comes one more, whose voltage is the detuning. */
typedef struct {
    phasor voltage, drive;
} cell_signal;

/* The series of the history, in V. PAST_BEAM is the drive that makes up for the beam's current. The
 * last three are for a travelling wave: what a cell's bins add with and without the wave's fall,
 * and what its drive adds. */
enum { PAST_ERROR, PAST_COMB, PAST_BEAM, PAST_ADDED, PAST_JUMPS, PAST_DRIVEN, PAST_SERIES };

/* In cells. */
typedef struct {
    int32_t whole;
    double part;
} cell_span;

KD_FUNCTION cell_span span_of(double cells)
{
    const cell_span span = {(int32_t)cells, cells - (int32_t)cells};
    return span;
}

typedef struct {
    cell_grid grid;
    int32_t loaded, cuts; /* cells that the bins can reach, and the pieces of each */
    int32_t kept, head;   /* cells of the history, and this turn's first one there */
    int32_t early; /* cells that are driven from earlier turns alone, but for a direct loop */
    bool circulates, steered, adapts, travels, combs, feeds, tunes_half;
    cell_span lag, comb_lag, filling;
    double set_omega, set_phase;     /* half turns */
    double set_voltage;              /* V, at least 0 */
    double decay, per_filling;       /* 1/s; one of them is 0 */
    double detuning;                 /* Hz */
    double jump;                     /* V for a macroparticle */
    double power;                    /* W/V^2 of drive */
    double most_drive;               /* V^2, infinite for no limit */
    double comb_gain, smoothed_gain; /* on the comb's output, and on the low-pass's state */
    double retention, feed_forward;
    double smoothing;  /* the step of the comb's low-pass, or 0 for none */
    double tuner_gain; /* Hz/V^2 */
    /* For amplitude and phase. The second is for one cell, and half of it is in the first. */
    phasor gain, integral;
    tuning planned; /* unless it adapts to a tuner or to steering */
    const double *counts, *buckets;
    const int32_t *slots;
    const double *steering;
    station_state *station;
    cell_piece *pieces;
    cell_link *links;
    cell_step *steps;
    phasor *history; /* for each series a ring of whole turns */
    double *voltage; /* V, at the centres */
    cell_signal *signals;
    kd_knot *kicks; /* eV */
} kd_constants;

/* Of the set voltage at dt. */
KD_FUNCTION phasor direction_at(double dt, const kd_constants *c)
{
    const double time = c->steered ? steered_time(c->steering, dt) : dt;
    return rotation(c->set_omega * time - c->grid.omega * dt + c->set_phase);
}

KD_FUNCTION tuning tuning_of(double detuning, const kd_constants *c)
{
    const cell_grid *g = &c->grid;
    const double offset =
        KD_PI * (c->set_omega * (c->steered ? 1 + c->steering[STEERING_RATE] : 1) - g->omega);
    tuning t;
    t.rate = phasor_of(-c->decay, 2 * KD_PI * detuning);
    const phasor exponent = scaled(t.rate, g->cell),
                 seen = phasor_of(t.rate.re, t.rate.im - offset);
    t.bin_ringing = times(evolve(t.rate, g->width), g->bin_carrier);
    t.cell_decay = evolve(exponent, 1);
    t.cell_mean = mean_exponential(exponent);
    t.frame = direction_at(g->origin + g->cell / 2, c);
    t.slip = offset * g->cell / KD_PI;
    t.frame_step = rotation(t.slip);
    if (c->travels) {
        t.per_exponent = t.first_set = t.last_set = phasor_of(0, 0);
        t.response = mean_exponential(scaled(seen, 1 / c->per_filling));
        t.half_back = evolve(t.rate, -0.5 / c->per_filling);
        t.per_added = scaled(inverse(t.cell_mean), -0.5 / (g->cell * c->per_filling));
        t.forward = scaled(inverse(t.response), c->set_voltage);
        t.rotator = scaled(conjugate(t.response), 1 / kd_sqrt_double(square_of(t.response)));
    } else {
        t.per_exponent = inverse(exponent);
        t.response = scaled(inverse(t.rate), -c->decay);
        t.per_added = scaled(inverse(t.cell_mean), -1 / (g->cell * c->decay));
        t.forward = scaled(seen, -c->set_voltage / c->decay);
        t.rotator = t.half_back = phasor_of(1, 0);
        t.first_set = scaled(direction_at(g->origin, c), c->set_voltage);
        t.last_set = scaled(direction_at(g->origin + g->cells * g->cell, c), c->set_voltage);
    }
    return t;
}

KD_FUNCTION void tune(int32_t item, const kd_constants *c)
{
    (void)item;
    c->station->now = tuning_of(c->detuning + c->station->tuner, c);
}

KD_FUNCTION tuning tuning_now(const kd_constants *c)
{
    if (c->adapts)
        return c->station->now;
    return c->planned;
}

KD_FUNCTION phasor frame_of(int32_t cell, const tuning *t)
{
    return t->slip == 0 ? t->frame : times(t->frame, rotation(t->slip * cell));
}

KD_FUNCTION phasor *earlier(int32_t series, int32_t cell, int32_t by, const kd_constants *c)
{
    const int32_t index = c->head + cell - by;
    return c->history + (series * c->kept + (index < 0 ? index + c->kept : index));
}
