/* Measures the beam's phase and radius, and steers the RF's frequency; docs/rf.md has the law.
 * The profile's RF component is summed by pieces and then by groups, so that no item is long. */
#define KD_COLUMNS(column) column(read, dt) column(read, dE)
#define KD_BUFFERS(buffer)                                                                         \
    buffer(input, counts) buffer(input, buckets) buffer(read, slots) buffer(input, sums)           \
        buffer(scratch, parts) buffer(scratch, queue) buffer(scratch, signals)                     \
            buffer(scratch, steering) buffer(scratch, filters)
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
enum { PHASE_LOOP, RADIAL_LOOP, SYNCHRO_LOOP, LOOPS };

typedef struct {
    phasor component; /* the sum of exp(i phase of the wave) over the particles */
    double particles;
} beam_part;

typedef struct {
    window_layout layout;
    kd_real end; /* bins */
    int32_t bins, piece_bins, window_pieces, pieces, group_pieces;
    int32_t first_total, totals; /* the parts that `steer` adds */
    int32_t newest, oldest;      /* in the queue */
    bool radial;
    double first_center, width, pitch;        /* s */
    double period;                            /* s */
    double frequency;                         /* Hz, of the wave; 0 if there is none */
    double phase;                             /* half turns, of the wave at dt = 0 */
    double demand;                            /* over the wave's amplitude */
    double slope;                             /* the sign of the wave's slope where it is stable */
    double radius;                            /* m of orbit for each ENERGY_UNIT */
    double per_phase, per_radius, per_gained; /* relative change of frequency for each signal */
    double phase_offset, radial_offset, gained_offset;
    int32_t section_counts[LOOPS];
    filter_section sections[LOOPS][MOST_SECTIONS];
    section_state *filters;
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

/* By the start of this turn, after one more at the frequency that was set last. */
KD_FUNCTION double gained_by_now(const kd_constants *c)
{
    return c->signals[GAINED] + c->steering[STEERING_RATE];
}

KD_FUNCTION void mix(int32_t piece, const kd_constants *c)
{
    const int32_t window = piece / c->window_pieces,
                  first = piece % c->window_pieces * c->piece_bins,
                  count = c->bins - first < c->piece_bins ? c->bins - first : c->piece_bins;
    const double *counts = c->counts + (int64_t)window * c->bins + first;
    const double omega = 2 * c->frequency * (1 + c->steering[STEERING_RATE]);
    const double start = c->first_center + c->buckets[window] * c->pitch + first * c->width;
    const phasor step = rotation(omega * c->width);
    const phasor wave =
        rotation(omega * start + c->phase + 2 * c->frequency * c->period * gained_by_now(c));
    beam_part sum = {{0, 0}, 0};
    for (int32_t j = count - 1; j >= 0; j--) {
        sum.component = times_plus(sum.component, step, phasor_of(counts[j], 0));
        sum.particles += counts[j];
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
    const double needed = c->demand * beam.particles;
    const double spare = z.re * z.re + z.im * z.im - needed * needed;
    const phasor turned =
        times(z, phasor_of(c->slope * kd_sqrt_double(spare > 0 ? spare : 0), -needed));
    return kd_atan2_double(turned.im, turned.re);
}

KD_FUNCTION double through(int32_t loop, double error, const kd_constants *c)
{
    const int32_t count = c->section_counts[loop];
    return count > 0 ? filtered(error, c->sections[loop],
                                c->filters + (int64_t)loop * MOST_SECTIONS, count)
                     : error;
}

KD_FUNCTION void steer(int32_t item, const kd_constants *c)
{
    const beam_part beam = sum_of(c->parts + c->first_total, c->totals);
    const bool has_phase = beam.particles > 0, has_radius = c->radial && c->sums[0] > 0;
    const double phase = has_phase ? phase_error(beam, c) : 0, gained = gained_by_now(c);
    const double radius = has_radius ? c->radius * c->sums[1] / c->sums[0] : 0;
    (void)item;
    c->queue[c->newest] =
        (has_phase ? c->per_phase * through(PHASE_LOOP, phase - c->phase_offset, c) : 0) +
        (has_radius ? c->per_radius * through(RADIAL_LOOP, radius - c->radial_offset, c) : 0) +
        c->per_gained * through(SYNCHRO_LOOP, gained - c->gained_offset, c);
    const double rate = c->queue[c->oldest];
    c->steering[STEERING_RATE] = rate;
    c->steering[STEERING_LEAD] = gained * c->period;
    c->signals[PHASE_ERROR] = phase;
    c->signals[RADIAL_POSITION] = radius;
    c->signals[FREQUENCY_SHIFT] = rate * c->frequency;
    c->signals[GAINED] = gained;
}
