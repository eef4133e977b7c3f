/* Measures the beam's phase and radius, and steers the RF's frequency; docs/rf.md has the law.
 * The profile's RF component is summed by pieces and then by groups, so that no item is long. */
#define KD_COLUMNS(column) column(read, dt) column(read, dE)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, counts) buffer(input, buckets) buffer(read, slots) buffer(input, sums)           \
        buffer(scratch, parts) buffer(scratch, queue) buffer(scratch, signals)                     \
            buffer(scratch, steering) buffer(scratch, filters) buffer(scratch, interval)           \
                buffer(turn, laws)
#define KD_STAGES(stage)                                                                           \
    stage(sum, energy, 1) stage(sum, energy_in_windows, 1) stage(solve, mix) stage(solve, merge)   \
        stage(solve, steer)
#include "../../common/complex.h"
#include "../../common/steering.h"

#include "../../common/windows.h"
#include "filter.h"
#include <kickdrift/kernel/special.h>

#define ENERGY_UNIT 0x1p44 /* eV; sums are fastest with terms below 1 */

/* rad, m, Hz, and the revolutions that the RF has gained */
enum { PHASE_ERROR, RADIAL_POSITION, FREQUENCY_SHIFT, GAINED, SIGNALS };
enum { PHASE_LOOP, RADIAL_LOOP, SYNCHRO_LOOP, FREQUENCY_LOOP, LOOPS };

typedef struct {
    phasor component; /* the sum of exp(i phase of the wave) over the particles */
    double particles;
} beam_part;

typedef struct {
    double sum, count;
} mean_error;

/* What has gathered since the last update. */
typedef struct {
    mean_error phase, radius;
    double elapsed; /* s */
    double held;    /* Hz, its change of the revolution frequency */
} interval_state;

typedef struct {
    bool given;
    double from, to; /* s */
    double decay;    /* 1/s */
} pick_up_window;

typedef struct {
    window_layout layout;
    kd_real end; /* bins */
    int32_t bins, piece_bins, window_pieces, pieces, group_pieces;
    int32_t first_total, totals; /* the parts that `steer` adds */
    int32_t newest, oldest;      /* in the queue */
    bool radial, has_filters, from_crossing, advances_before;
    int32_t age;        /* -1 before the first turn, 0 in it, and 1 after it */
    double update_time; /* s; 0 for every turn */
    pick_up_window window;
    double first_center, width, pitch;        /* s */
    double period;                            /* s */
    double frequency;                         /* Hz, of the wave; 0 if there is none */
    double phase;                             /* half turns, of the wave at dt = 0 */
    double demand;                            /* over the wave's amplitude */
    double slope;                             /* the sign of the wave's slope where it is stable */
    double radius;                            /* m of orbit for each ENERGY_UNIT */
    double per_phase, per_radius, per_gained; /* relative change of frequency for each signal */
    double per_rate;
    double phase_offset, radial_offset, gained_offset, rate_offset;
    loop_filter *laws; /* of each loop; as constants they would not fit a GPU's registers */
    section_state *filters;
    interval_state *interval;
    const double *counts, *buckets;
    const int32_t *slots;
    const double *sums;
    beam_part *parts; /* the pieces, then the groups */
    double *queue;    /* changes of frequency that wait out the delay */
    double *signals, *steering;
} kd_constants;

KD_FUNCTION int32_t energy(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    (void)c;
    terms[0] = kd_product(p->dE, 1 / ENERGY_UNIT);
    return 0;
}

KD_FUNCTION int32_t energy_in_windows(const kd_particle *p, const kd_constants *c, kd_term *terms)
{
    const window_place place = find_window(&c->layout, c->slots, p->dt);
    energy(p, c, terms);
    return ((place.window >= 0) & (place.bins >= 0) & (place.bins < c->end)) ? 0 : -1;
}

/* A correction waits as a share of the frequency, or with "before" in Hz of the revolution's. */
KD_FUNCTION double queue_unit(const kd_constants *c)
{
    return c->advances_before ? c->period : 1;
}

/* The relative change of frequency with which the RF has come to this turn. */
KD_FUNCTION double rate_so_far(const kd_constants *c)
{
    return c->advances_before ? c->queue[c->oldest] * c->period : c->steering[STEERING_RATE];
}

KD_FUNCTION double gained_by_now(const kd_constants *c)
{
    return c->signals[GAINED] + rate_so_far(c);
}

/* A bin on an edge counts by its share inside, so the signal moves smoothly with the edge. */
KD_FUNCTION double weight_of_bin(double center, const kd_constants *c)
{
    const double left = center - c->width / 2, right = center + c->width / 2;
    const double inside = (right < c->window.to ? right : c->window.to) -
                          (left > c->window.from ? left : c->window.from);
    if (inside <= 0)
        return 0;
    return inside / c->width *
           (c->window.decay != 0 ? kd_exp_double(c->window.decay * (c->window.from - center)) : 1);
}

KD_FUNCTION void mix(int32_t piece, const kd_constants *c)
{
    const int32_t window = piece / c->window_pieces,
                  first = piece % c->window_pieces * c->piece_bins,
                  count = c->bins - first < c->piece_bins ? c->bins - first : c->piece_bins;
    const double *counts = c->counts + (int64_t)window * c->bins + first;
    const double omega = 2 * c->frequency * (1 + rate_so_far(c));
    const double start = c->first_center + c->buckets[window] * c->pitch + first * c->width;
    const phasor step = rotation(omega * c->width);
    const phasor wave =
        rotation(omega * start + c->phase + 2 * c->frequency * c->period * gained_by_now(c));
    beam_part sum = {{0, 0}, 0};
    for (int32_t j = count - 1; j >= 0; j--) {
        const double seen =
            c->window.given ? counts[j] * weight_of_bin(start + j * c->width, c) : counts[j];
        sum.component = times_plus(sum.component, step, phasor_of(seen, 0));
        sum.particles += seen;
    }
    sum.component = times(sum.component, wave);
    c->parts[piece] = sum;
}

KD_FUNCTION beam_part sum_of(const beam_part *parts, int32_t count)
{
    beam_part sum = {{0, 0}, 0};
    for (int32_t k = 0; k < count; k++) {
        sum.component.re += parts[k].component.re;
        sum.component.im += parts[k].component.im;
        sum.particles += parts[k].particles;
    }
    return sum;
}

KD_FUNCTION void merge(int32_t group, const kd_constants *c)
{
    const int32_t first = group * c->group_pieces, rest = c->pieces - first;
    c->parts[c->pieces + group] =
        sum_of(c->parts + first, rest < c->group_pieces ? rest : c->group_pieces);
}

/* The imaginary part of the component is what the wave gives the beam. At the synchronous phase
 * that meets the demand, whatever the bunch's length; if none does, it is the crest. */
KD_FUNCTION double phase_error(beam_part beam, const kd_constants *c)
{
    const phasor z = beam.component;
    if (c->from_crossing)
        return kd_atan2_double(z.re < 0 ? -z.im : z.im, kd_abs_double(z.re));
    const double needed = c->demand * beam.particles;
    const double spare = z.re * z.re + z.im * z.im - needed * needed;
    const phasor turned =
        times(z, phasor_of(c->slope * kd_sqrt_double(spare > 0 ? spare : 0), -needed));
    return kd_atan2_double(turned.im, turned.re);
}

KD_FUNCTION double through(int32_t loop, double error, double turns, const kd_constants *c)
{
    return c->has_filters ? filtered(error, c->laws + loop, c->filters, loop * FILTER_STATES, turns)
                          : error;
}

KD_FUNCTION double through_mean(int32_t loop, mean_error error, double turns, const kd_constants *c)
{
    return error.count > 0 ? through(loop, error.sum / error.count, turns, c) : 0;
}

/* The relative change of frequency that the loops ask for, so many turns after the last update. */
KD_FUNCTION double correction(mean_error phase, mean_error radius, double turns,
                              const kd_constants *c)
{
    return c->per_phase * through_mean(PHASE_LOOP, phase, turns, c) +
           c->per_radius * through_mean(RADIAL_LOOP, radius, turns, c) +
           c->per_gained * through(SYNCHRO_LOOP, gained_by_now(c) - c->gained_offset, turns, c) +
           c->per_rate * through(FREQUENCY_LOOP, rate_so_far(c) - c->rate_offset, turns, c);
}

KD_FUNCTION mean_error joined(mean_error a, mean_error b)
{
    const mean_error both = {a.sum + b.sum, a.count + b.count};
    return both;
}

KD_FUNCTION double held_correction(mean_error phase, mean_error radius, const kd_constants *c)
{
    interval_state *own = c->interval;
    own->phase = joined(own->phase, phase);
    own->radius = joined(own->radius, radius);
    own->elapsed += c->age > 0 ? c->period : 0;
    if (own->elapsed >= c->update_time) {
        const double rate = correction(own->phase, own->radius, own->elapsed / c->period, c);
        const interval_state fresh = {{0, 0}, {0, 0}, 0, rate / c->period};
        *own = fresh;
    }
    return own->held * c->period;
}

KD_FUNCTION mean_error measured(bool found, double error)
{
    const mean_error one = {found ? error : 0, found ? 1.0 : 0.0};
    return one;
}

KD_FUNCTION void steer(int32_t item, const kd_constants *c)
{
    const beam_part beam = sum_of(c->parts + c->first_total, c->totals);
    const bool has_phase = beam.particles > 0, has_radius = c->radial && c->sums[0] > 0;
    const double phase = has_phase ? phase_error(beam, c) : 0, gained = gained_by_now(c);
    const double radius = has_radius ? c->radius * c->sums[1] / c->sums[0] : 0;
    const mean_error of_phase = measured(has_phase, phase - c->phase_offset),
                     of_radius = measured(has_radius, radius - c->radial_offset);
    (void)item;
    if (c->age < 0)
        c->queue[c->newest] = 0;
    else if (c->update_time > 0)
        c->queue[c->newest] = held_correction(of_phase, of_radius, c) / queue_unit(c);
    else
        c->queue[c->newest] = correction(of_phase, of_radius, 1, c) / queue_unit(c);
    const double rate = c->queue[c->oldest] * queue_unit(c);
    c->steering[STEERING_RATE] = rate;
    c->steering[STEERING_LEAD] = gained * c->period;
    c->signals[PHASE_ERROR] = phase;
    c->signals[RADIAL_POSITION] = radius;
    c->signals[FREQUENCY_SHIFT] = rate * c->frequency;
    c->signals[GAINED] = gained;
}
