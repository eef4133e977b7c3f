/* A cavity, its generator and their loops; docs/rf.md has the laws. The rf_kick gives the set
 * voltage, and this adds the difference Re(w exp(i omega dt)).
 *
 * A drive is the voltage that the generator would make on tune. It is steady in each cell of the
 * turn, and the loops see each cell's mean. They work in the frame of the set voltage, so a real
 * part is amplitude and an imaginary one phase. Only `circulate` goes from one cell to the next. */
#define KD_COLUMNS(column) column(read, dt) column(write, dE)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, counts) buffer(input, buckets) buffer(read, slots) buffer(input, steering)       \
        buffer(scratch, station) buffer(scratch, links) buffer(scratch, history)                   \
            buffer(scratch, voltage) buffer(scratch, signals) buffer(write, kicks)
#define KD_STAGES(stage)                                                                           \
    stage(solve, tune) stage(solve, gather) stage(solve, circulate) stage(solve, spread)           \
        stage(solve, tabulate) stage(map, kick) stage(map, kick_windows)
#include "../../common/phasors.h"
#include "../../common/steering.h"
#include "../../common/table_kick.h"

/* V, all that goes on from one cell to the next. */
typedef struct {
    phasor w, integral, smoothed;
} loop_state;

/* What follows from the detuning and the set voltage in one turn. */
typedef struct {
    phasor rate;                  /* 1/s */
    phasor bin_decay, cell_decay; /* exp(rate t) */
    phasor cell_mean;             /* of exp(rate t) */
    phasor per_exponent;          /* 1/(rate cell), for a standing wave */
    phasor response;              /* the voltage in the end, for a drive of 1 */
    phasor forward;               /* V, the drive that gives the set voltage without beam */
    phasor rotator;               /* turns the direct loop's drive */
    phasor frame, frame_step;     /* the set voltage's direction amid cell 0, and its step */
} tuning;

typedef struct {
    loop_state loops;
    tuning now;
    phasor last_set;    /* V, at the end of the turn before */
    double tuner;       /* Hz that it has added to the detuning */
    double started;     /* 0 or 1 */
    double has_clipped; /* 0 or 1 */
} station_state;

typedef struct {
    phasor added, mean_added; /* V that its own bins add to w at its end, and to the mean */
    phasor jumps;             /* V, the same without a travelling wave's fall */
    phasor start;             /* V, w */
    phasor course; /* V: where the drive leads a standing wave, or a travelling one's change in the
                      cell */
} cell_link;

/* V, of an earlier cell. */
typedef struct {
    phasor error, comb;
    phasor added, jumps, drive; /* for a travelling wave */
} past_cell;

/* V. After the cells comes one more, whose voltage is the detuning and the share of clipped cells.
 */
typedef struct {
    phasor voltage, drive;
} cell_signal;

/* In cells. */
typedef struct {
    int32_t whole;
    double part;
} cell_span;

typedef struct {
    kd_real first_center; /* s */
    kd_real last;         /* bins - 1 */
    window_layout layout;
    int32_t bins, length;      /* of a window, and of all */
    int32_t cells, kept, head; /* of a turn; of the history; and this turn's first one there */
    bool steered, travels, combs, tunes_half;
    cell_span lag, comb_lag, filling;
    double origin, width, pitch, cell; /* s */
    double omega;                      /* half turns a second */
    double set_omega, set_phase;       /* half turns */
    double set_voltage;                /* V, at least 0 */
    double charge;                     /* e */
    double decay, per_filling;         /* 1/s; one of them is 0 */
    double detuning;                   /* Hz */
    double jump;                       /* V for a macroparticle */
    double power;                      /* W/V^2 of drive */
    double most_drive;                 /* V^2, or 0 for no limit */
    double comb_gain, retention;
    double smoothing;      /* the step of the comb's low-pass, or 0 for none */
    double tuner_gain;     /* Hz/V^2 */
    phasor gain, integral; /* for amplitude and phase; the second for one cell */
    phasor bin_carrier;    /* exp(i omega width) */
    const double *counts, *buckets;
    const int32_t *slots;
    const double *steering;
    station_state *station;
    cell_link *links;
    past_cell *history; /* a ring of whole turns */
    double *voltage;    /* V, at the centres */
    cell_signal *signals;
    kd_knot *kicks; /* eV */
} kd_constants;

#include "../cells.h"

/* Of the set voltage at dt. */
KD_FUNCTION phasor direction_at(double dt, const kd_constants *c)
{
    const double time = c->steered ? steered_time(c->steering, dt) : dt;
    return rotation(c->set_omega * time - c->omega * dt + c->set_phase);
}

KD_FUNCTION tuning tuning_of(const kd_constants *c)
{
    const double offset =
        KD_PI * (c->set_omega * (c->steered ? 1 + c->steering[STEERING_RATE] : 1) - c->omega);
    tuning t;
    t.rate = phasor_of(-c->decay, 2 * KD_PI * (c->detuning + c->station->tuner));
    const phasor exponent = scaled(t.rate, c->cell),
                 seen = phasor_of(t.rate.re, t.rate.im - offset);
    t.bin_decay = evolve(t.rate, c->width);
    t.cell_decay = evolve(exponent, 1);
    t.cell_mean = mean_exponential(exponent);
    t.frame = direction_at(c->origin + c->cell / 2, c);
    t.frame_step = rotation(offset * c->cell / KD_PI);
    if (c->travels) {
        t.per_exponent = phasor_of(0, 0);
        t.response = mean_exponential(scaled(seen, 1 / c->per_filling));
        t.forward = scaled(inverse(t.response), c->set_voltage);
        t.rotator = scaled(conjugate(t.response), 1 / kd_sqrt_double(square_of(t.response)));
    } else {
        t.per_exponent = inverse(exponent);
        t.response = scaled(inverse(t.rate), -c->decay);
        t.forward = scaled(seen, -c->set_voltage / c->decay);
        t.rotator = phasor_of(1, 0);
    }
    return t;
}

/* A standing wave does not jump when its set voltage does. */
KD_FUNCTION void tune(int32_t item, const kd_constants *c)
{
    station_state *own = c->station;
    const phasor set = scaled(direction_at(c->origin, c), c->set_voltage);
    (void)item;
    own->now = tuning_of(c);
    if (own->started > 0 && !c->travels)
        own->loops.w = plus(own->loops.w, minus(own->last_set, set));
    own->last_set = scaled(direction_at(c->origin + c->cells * c->cell, c), c->set_voltage);
    own->started = 1;
}

/* Takes w through the bins of a cell, each of which feels half of its own jump: either to find what
 * they add, or to publish the voltage. A travelling wave falls by `jumps` in one filling time. */
KD_FUNCTION void pass_cell(int32_t cell, bool publish, bool travels, const kd_constants *c)
{
    const phasor zero = phasor_of(0, 0), rate = c->station->now.rate,
                 bin_decay = c->station->now.bin_decay;
    cell_link *link = c->links + cell;
    const phasor goal = publish && !travels ? link->course : zero;
    const int32_t end = first_bin_of(cell + 1, c);
    const double close = (cell + 1) * c->cell;
    phasor w = publish ? minus(link->start, goal) : zero, lasting = zero;
    phasor jumps =
        publish && travels ? scaled(link->course, -1 / (c->cell * c->per_filling)) : zero;
    double now = cell * c->cell;
    for (int32_t k = first_bin_of(cell, c); k < end;) {
        const int32_t window_end = (k / c->bins + 1) * c->bins,
                      stop = window_end < end ? window_end : end;
        double step = time_of(k, c) - now, left = close - time_of(k, c);
        phasor carrier = rotation(c->omega * (c->origin + time_of(k, c)));
        phasor decay = evolve(rate, step);
        for (now = time_of(stop - 1, c); k < stop; k++) {
            const phasor jump = scaled(conjugate(carrier), c->jump * c->counts[k]);
            w = times(travels ? scaled_plus(jumps, -step * c->per_filling, w) : w, decay);
            if (publish)
                c->voltage[k] = times(scaled_plus(jump, 0.5, plus(w, goal)), carrier).re;
            if (travels && !publish)
                lasting = times_plus(
                    jump,
                    phasor_of(left * (1 - left * c->per_filling / 2), left * left * rate.im / 2),
                    lasting);
            w = plus(w, jump);
            jumps = travels ? times_plus(jumps, decay, jump) : plus(jumps, jump);
            carrier = times(carrier, c->bin_carrier);
            decay = bin_decay;
            step = c->width;
            left -= step;
        }
    }
    if (publish)
        return;
    const phasor decay = evolve(rate, close - now);
    link->added = times(scaled_plus(jumps, (now - close) * c->per_filling, w), decay);
    link->jumps = times(jumps, decay);
    link->mean_added = travels ? scaled(lasting, 1 / c->cell)
                               : times(minus(link->added, jumps), c->station->now.per_exponent);
}

KD_FUNCTION void gather(int32_t cell, const kd_constants *c)
{
    if (c->travels)
        pass_cell(cell, false, true, c);
    else
        pass_cell(cell, false, false, c);
}

KD_FUNCTION past_cell *earlier(int32_t cell, int32_t by, const kd_constants *c)
{
    const int32_t index = c->head + cell - by;
    return c->history + (index < 0 ? index + c->kept : index);
}

KD_FUNCTION phasor between(phasor a, phasor b, double part)
{
    return scaled_plus(minus(b, a), part, a);
}

KD_FUNCTION phasor each_part(phasor z, phasor factors)
{
    return phasor_of(z.re * factors.re, z.im * factors.im);
}

KD_FUNCTION phasor delayed_error(int32_t cell, const kd_constants *c)
{
    return between(earlier(cell, c->lag.whole, c)->error, earlier(cell, c->lag.whole + 1, c)->error,
                   c->lag.part);
}

KD_FUNCTION phasor delayed_comb(int32_t cell, int32_t sooner, const kd_constants *c)
{
    const int32_t lag = c->comb_lag.whole - sooner;
    return between(earlier(cell, lag, c)->comb, earlier(cell, lag + 1, c)->comb, c->comb_lag.part);
}

/* For a travelling wave it goes through the mirror image of the cavity's response, which turns over
 * wherever that does. */
KD_FUNCTION phasor comb_output(int32_t cell, const tuning *t, const kd_constants *c)
{
    if (!c->travels)
        return delayed_comb(cell, 0, c);
    phasor sum = scaled(delayed_comb(cell, c->filling.whole, c), c->filling.part);
    for (int32_t k = c->filling.whole - 1; k >= 0; k--)
        sum = times_plus(sum, conjugate(t->cell_decay), delayed_comb(cell, k, c));
    return times(sum, scaled(conjugate(t->cell_mean), c->cell * c->per_filling));
}

/* What the loops add to the forward drive. */
KD_FUNCTION phasor regulate(int32_t cell, loop_state *s, const tuning *t, const kd_constants *c)
{
    const phasor error = delayed_error(cell, c), rise = each_part(error, c->integral);
    const phasor direct = plus(each_part(error, c->gain), scaled_plus(rise, 0.5, s->integral));
    s->integral = plus(s->integral, rise);
    const phasor turned = c->travels ? times(direct, t->rotator) : direct;
    if (!c->combs)
        return turned;
    const phasor combed = comb_output(cell, t, c), before = s->smoothed;
    if (c->smoothing == 0)
        return scaled_plus(combed, c->comb_gain, turned);
    s->smoothed = between(before, combed, c->smoothing);
    return scaled_plus(plus(before, s->smoothed), c->comb_gain / 2, turned);
}

/* w at the end of a cell, from the drive and from the charges of earlier cells. Those of the
 * oldest, which are leaving the structure, count as evenly spread. */
KD_FUNCTION phasor travelled(int32_t cell, const tuning *t, const kd_constants *c)
{
    const double share = c->cell * c->per_filling, part = c->filling.part;
    const past_cell *old = earlier(cell, c->filling.whole, c);
    const phasor per_drive = scaled(t->cell_mean, share);
    phasor sum = scaled_plus(times(old->drive, per_drive), part,
                             scaled(old->jumps, share * part * part / 2));
    for (int32_t k = c->filling.whole - 1; k >= 0; k--) {
        old = earlier(cell, k, c);
        const phasor beam =
            k > 0 ? scaled_plus(old->jumps, -k * share, old->added) : phasor_of(0, 0);
        sum = times_plus(sum, t->cell_decay, times_plus(old->drive, per_drive, beam));
    }
    return sum;
}

/* Takes w through a cell with that much more than the forward drive, and returns its mean. */
KD_FUNCTION phasor respond(int32_t cell, phasor drive, cell_link *link, phasor *w, const tuning *t,
                           const kd_constants *c)
{
    const phasor start = link->start = *w;
    if (c->travels) {
        past_cell *own = earlier(cell, 0, c);
        own->added = link->added;
        own->jumps = link->jumps;
        own->drive = drive;
        const phasor end = travelled(cell, t, c);
        link->course = minus(times(end, conjugate(t->cell_decay)), start);
        *w = plus(end, link->added);
        return scaled_plus(plus(start, end), 0.5, link->mean_added);
    }
    const phasor goal = link->course = times(drive, t->response), rest = minus(start, goal);
    *w = times_plus(rest, t->cell_decay, plus(goal, link->added));
    return times_plus(rest, t->cell_mean, plus(goal, link->mean_added));
}

/* V^2, of the drive across the voltage: its mean over the turn, or the middle of its extremes. */
KD_FUNCTION double mistuning(const kd_constants *c)
{
    double sum = 0, low = 0, high = 0;
    for (int32_t cell = 0; cell < c->cells; cell++) {
        const double across = times(c->signals[cell].drive, conjugate(c->signals[cell].voltage)).im;
        sum += across;
        low = cell == 0 || across < low ? across : low;
        high = cell == 0 || across > high ? across : high;
    }
    return c->tunes_half ? (low + high) / 2 : sum / c->cells;
}

KD_FUNCTION void circulate(int32_t item, const kd_constants *c)
{
    station_state *own = c->station;
    const tuning t = own->now;
    loop_state s = own->loops;
    phasor frame = t.frame;
    int32_t clipped = 0;
    (void)item;
    for (int32_t cell = 0; cell < c->cells; cell++) {
        const phasor integral = s.integral;
        phasor extra = regulate(cell, &s, &t, c), drive = plus(t.forward, extra);
        const double need = square_of(drive);
        if (c->most_drive > 0 && need > c->most_drive) {
            drive = scaled(drive, kd_sqrt_double(c->most_drive / need));
            extra = minus(drive, t.forward);
            s.integral = integral;
            own->has_clipped = 1;
            clipped++;
        }
        const phasor mean = respond(cell, times(extra, frame), c->links + cell, &s.w, &t, c);
        const phasor error = scaled(times(mean, conjugate(frame)), -1);
        earlier(cell, 0, c)->error = error;
        if (c->combs)
            earlier(cell, 0, c)->comb =
                between(error, earlier(cell, c->cells, c)->comb, c->retention);
        c->signals[cell].voltage = minus(phasor_of(c->set_voltage, 0), error);
        c->signals[cell].drive = drive;
        frame = times(frame, t.frame_step);
    }
    own->loops = s;
    c->signals[c->cells].voltage = phasor_of(c->detuning + own->tuner, (double)clipped / c->cells);
    if (c->tuner_gain > 0)
        own->tuner += c->tuner_gain * mistuning(c);
}

KD_FUNCTION void spread(int32_t cell, const kd_constants *c)
{
    if (c->travels)
        pass_cell(cell, true, true, c);
    else
        pass_cell(cell, true, false, c);
}

KD_FUNCTION void tabulate(int32_t k, const kd_constants *c)
{
    if (k % c->bins < c->bins - 1)
        c->kicks[k] = knot_between(c->charge * c->voltage[k], c->charge * c->voltage[k + 1]);
}

KD_FUNCTION void kick(kd_particle *p, const kd_constants *c)
{
    p->dE += kd_interpolate(c->kicks, c->last, (p->dt - c->first_center) * c->layout.per_bin);
}

KD_FUNCTION void kick_windows(kd_particle *p, const kd_constants *c)
{
    p->dE += kick_in_windows(&c->layout, c->slots, c->kicks, c->bins, 0, p->dt);
}
