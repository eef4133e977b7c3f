#include "kernel.h"

#include "../../common/profile.h"
#include "../../common/subjects.h"
#include "../noise.h"

#include <math.h>

enum { LONGEST_DELAY = 100000, MOST_UNGROUPED = 32, LONGEST_PIECE = 64 };

typedef struct {
    kd_numbers zeros, poles;
} corners;

typedef struct {
    const char *profile;
    double harmonic;
    double phase_gain, phase_offset, radial_gain, radial_offset, synchro_gain, synchro_offset;
    noise noise;
    corners phase_filter, radial_filter, synchro_filter;
    int64_t delay, record_every;

    const kd_rf *rf;
    const kd_buffer *counts; /* or NULL */
    int64_t piece_bins, window_pieces, pieces, group_pieces, groups;
} beam_control;

static const kd_parameter filter_parameters[] = {
    {KD_PARAMETER(corners, poles, KD_NUMBERS), .unit = "Hz", .range = KD_AT_LEAST(0),
     .help = "up to 4; one without a zero is a low-pass"},
    {KD_PARAMETER(corners, zeros, KD_NUMBERS), .unit = "Hz", .range = KD_AT_LEAST(0),
     .absent = "none",
     .help = "each makes (s + 2 pi zero)/(s + 2 pi pole) with the pole at its place"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(beam_control, profile, KD_TEXT), .absent = "no phase loop",
     .help = "name of the profile that is its pick-up"},
    {KD_PARAMETER(beam_control, harmonic, KD_PROGRAM), .range = KD_ABOVE(0),
     .absent = "the strongest", .help = "of the rf_kick that phases and frequencies refer to"},
    {KD_PARAMETER(beam_control, phase_gain, KD_PROGRAM), .unit = "1/s", .absent = "no phase loop",
     .help = "rate at which the RF's phase follows the beam's; twice the damping rate"},
    {KD_PARAMETER(beam_control, phase_offset, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "the phase loop's aim, after the synchronous phase"},
    {KD_PARAMETER(beam_control, noise, KD_OBJECT), .members = noise_parameters, .absent = "none",
     .help = "Gaussian noise added to phase_offset, for a blow-up through the loop"},
    {KD_PARAMETER(beam_control, radial_gain, KD_PROGRAM), .unit = "Hz/m",
     .absent = "no radial loop", .help = "change of the RF frequency for a radial error"},
    {KD_PARAMETER(beam_control, radial_offset, KD_PROGRAM), .unit = "m", .fallback = "0",
     .help = "the radial loop's aim: the mean orbit, outwards from the reference"},
    {KD_PARAMETER(beam_control, synchro_gain, KD_PROGRAM), .unit = "1/s", .fallback = "0",
     .help = "rate at which the RF's phase returns to its program"},
    {KD_PARAMETER(beam_control, synchro_offset, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "the synchro loop's aim, added to the programmed phase"},
    {KD_PARAMETER(beam_control, phase_filter, KD_OBJECT), .members = filter_parameters,
     .absent = "none", .help = "multiplies phase_gain"},
    {KD_PARAMETER(beam_control, radial_filter, KD_OBJECT), .members = filter_parameters,
     .absent = "none", .help = "multiplies radial_gain"},
    {KD_PARAMETER(beam_control, synchro_filter, KD_OBJECT), .members = filter_parameters,
     .absent = "none", .help = "multiplies synchro_gain"},
    {KD_PARAMETER(beam_control, delay, KD_INTEGER), .unit = "turns",
     .range = KD_BETWEEN(0, LONGEST_DELAY), .fallback = "0",
     .help = "from a measurement to its change of frequency"},
    {KD_PARAMETER(beam_control, record_every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .absent = "never", .help = "records its signals in turns 0, record_every, ..."},
    {0}};

static const kd_field fields[] = {{"phase_error", "rad", 0},
                                  {"radial_position", "m", 0},
                                  {"frequency_shift", "Hz", 0},
                                  {"phase_shift", "rad", 0},
                                  {0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    const kd_constants *c = constants;
    const double *signals = contents;
    (void)self;
    values[PHASE_ERROR] = c->totals > 0 ? signals[PHASE_ERROR] : NAN;
    values[RADIAL_POSITION] = c->radial ? signals[RADIAL_POSITION] : NAN;
    values[FREQUENCY_SHIFT] = signals[FREQUENCY_SHIFT];
    values[GAINED] = 2 * KD_PI * c->frequency * c->period * signals[GAINED];
}

static double or_zero(double gain)
{
    return isnan(gain) ? 0 : gain;
}

static bool check_loops(const beam_control *loop, kd_setup *setup)
{
    if (!isnan(loop->phase_gain) && !loop->profile)
        return setup->fail(setup, "profile",
                           "missing; a phase loop takes the beam's phase from it");
    if (isnan(loop->phase_gain) && (loop->phase_offset != 0 || loop->noise.to != 0))
        return setup->fail(setup, "phase_gain",
                           "missing; \"phase_offset\" and \"noise\" do nothing without");
    if (isnan(loop->radial_gain) && loop->radial_offset != 0)
        return setup->fail(setup, "radial_gain", "missing; \"radial_offset\" does nothing without");
    return true;
}

static const corners *filter_of(const beam_control *loop, int which)
{
    return (const corners *[]){&loop->phase_filter, &loop->radial_filter,
                               &loop->synchro_filter}[which];
}

static bool add_filters(const beam_control *loop, kd_setup *setup)
{
    static const char *const keys[] = {"phase_filter", "radial_filter", "synchro_filter"};
    const double gains[] = {loop->phase_gain, loop->radial_gain, loop->synchro_gain};
    bool any = false;
    for (int which = 0; which < LOOPS; which++) {
        const corners *own = filter_of(loop, which);
        if (own->poles.count > MOST_SECTIONS || own->zeros.count > own->poles.count)
            return setup->fail(setup, keys[which],
                               "it has %lld poles and %lld zeros; give at most %d poles, and no "
                               "more zeros than poles",
                               (long long)own->poles.count, (long long)own->zeros.count,
                               MOST_SECTIONS);
        if (own->poles.count > 0 && isnan(gains[which]))
            return setup->fail(setup, keys[which], "its loop has no gain; give one");
        for (int64_t k = own->zeros.count; k < own->poles.count; k++)
            if (own->poles.values[k] == 0)
                return setup->fail(
                    setup, keys[which],
                    "a low-pass at 0 Hz passes nothing; for an integrator give that pole a zero");
        any |= own->poles.count > 0;
    }
    return setup->add_buffer(setup, "filters", any ? LOOPS * MOST_SECTIONS : 0);
}

static void set_filters(const beam_control *loop, double period, kd_constants *c)
{
    for (int which = 0; which < LOOPS; which++) {
        const corners *own = filter_of(loop, which);
        c->section_counts[which] = (int32_t)own->poles.count;
        for (int64_t k = 0; k < own->poles.count; k++) {
            const double pole = KD_PI * period * own->poles.values[k];
            c->sections[which][k] =
                k < own->zeros.count
                    ? (filter_section){pole, 1, KD_PI * period * own->zeros.values[k] - pole}
                    : (filter_section){pole, 0, pole};
        }
    }
}

static void review(const void *self, kd_review *ahead)
{
    const beam_control *loop = self;
    const double period = ahead->reference->period;
    /* x[n + 1] = x[n] - gain T x[n - delay] (Levin and May) */
    const double limit = 2 * kd_sinpi_double(0.5 / (double)(2 * loop->delay + 1)) / period;
    const double gain = or_zero(loop->phase_gain) + loop->synchro_gain;
    if (gain >= limit)
        ahead->warn(ahead, "delay",
                    "with %lld turns the loops are unstable from %.4g/s, and their gains add up "
                    "to %g/s; lower them",
                    (long long)loop->delay, limit, gain);
    if (!isnan(loop->harmonic) && !loop->rf->has(loop->rf, loop->harmonic / period))
        ahead->warn(
            ahead, "harmonic",
            "no RF element has the harmonic %.9g, so the loops do nothing; give that of one",
            loop->harmonic);
}

static bool add_pick_up(beam_control *loop, kd_setup *setup)
{
    if (!loop->profile)
        return setup->add_buffer(setup, "counts", 0) && setup->add_buffer(setup, "buckets", 0) &&
               setup->add_buffer(setup, "parts", 0);
    if (!(loop->counts = use_profile(setup, loop->profile)))
        return false;
    warn_of_coarse_bins(setup, loop->counts, loop->harmonic / setup->reference->period);
    const int64_t bins = window_bins(loop->counts);
    loop->piece_bins = (int64_t)fmin(LONGEST_PIECE, ceil(sqrt((double)loop->counts->length)));
    loop->window_pieces = (bins + loop->piece_bins - 1) / loop->piece_bins;
    loop->pieces = loop->window_pieces * window_count(loop->counts);
    loop->group_pieces = (int64_t)ceil(sqrt((double)loop->pieces));
    if (loop->pieces > MOST_UNGROUPED)
        loop->groups = (loop->pieces + loop->group_pieces - 1) / loop->group_pieces;
    return add_buckets(setup, loop->counts) &&
           setup->add_buffer(setup, "parts", loop->pieces + loop->groups) &&
           setup->add_solve(setup, "mix", loop->pieces, 1) &&
           (loop->groups == 0 || setup->add_solve(setup, "merge", loop->groups, 1));
}

static bool add_radial_pick_up(const beam_control *loop, kd_setup *setup)
{
    if (isnan(loop->radial_gain))
        return setup->add_buffer(setup, "slots", 0) && setup->add_buffer(setup, "sums", 0);
    return (loop->counts ? add_slots(setup, loop->counts)
                         : setup->add_buffer(setup, "slots", 0) != NULL) &&
           setup->add_deposit(setup, loop->counts ? "energy_in_windows" : "energy", "sums", 1, 1,
                              NULL);
}

static bool create(void *self, kd_setup *setup)
{
    beam_control *loop = self;
    kd_buffer *steering = setup->add_buffer(setup, "steering", STEERING_LENGTH);
    const kd_buffer *signals = setup->add_buffer(setup, "signals", SIGNALS);
    if (!steering || !signals || !check_loops(loop, setup) || !prepare_noise(&loop->noise, setup))
        return false;
    steering->unused = "it steers nothing; give its name to the RF as \"loop\"";
    return (loop->rf = setup->watch_rf(setup)) &&
           setup->add_buffer(setup, "queue", loop->delay + 1) && add_pick_up(loop, setup) &&
           add_radial_pick_up(loop, setup) && add_filters(loop, setup) &&
           setup->add_solve(setup, "steer", 1, 1) &&
           (!loop->record_every ||
            setup->add_record(setup, signals, loop->record_every, fields, convert));
}

static void set_pick_up(const beam_control *loop, const kd_reference *reference, kd_constants *c)
{
    const double stretch = kd_stretch(loop->counts, reference);
    c->layout = lay_out_windows(loop->counts, reference);
    c->bins = (int32_t)window_bins(loop->counts);
    c->end = (kd_real)c->bins;
    c->width = bin_width(loop->counts) * stretch;
    c->pitch = loop->counts->windows.pitch * stretch;
    c->first_center = loop->counts->from * stretch + c->width / 2;
    c->piece_bins = (int32_t)loop->piece_bins;
    c->window_pieces = (int32_t)loop->window_pieces;
    c->pieces = (int32_t)loop->pieces;
    c->group_pieces = (int32_t)loop->group_pieces;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const beam_control *loop = self;
    kd_constants *c = constants;
    const kd_wave wave = loop->rf->wave(loop->rf, loop->harmonic / reference->period);
    c->phase_offset = loop->phase_offset + next_noise(&loop->noise, state, reference);
    if (loop->counts)
        set_pick_up(loop, reference, c);
    c->newest = (int32_t)(reference->turn % (loop->delay + 1));
    c->oldest = (int32_t)((reference->turn + 1) % (loop->delay + 1));
    c->period = reference->period;
    set_filters(loop, reference->period, c);
    c->radial = !isnan(loop->radial_gain);
    c->radius = ENERGY_UNIT * reference->compaction[0] * reference->circumference /
                (2 * KD_PI * reference->beta * reference->momentum);
    c->per_gained = -loop->synchro_gain * reference->period;
    if (wave.amplitude == 0)
        return;
    c->first_total = (int32_t)(loop->groups ? loop->pieces : 0);
    c->totals = (int32_t)(loop->groups ? loop->groups : loop->pieces);
    c->frequency = wave.frequency;
    c->phase = wave.phase / KD_PI;
    c->demand = loop->rf->demand(loop->rf) / wave.amplitude;
    c->slope = -copysign(1, reference->slip_factor);
    c->per_phase = -or_zero(loop->phase_gain) / (2 * KD_PI * wave.frequency);
    c->per_radius = copysign(1, reference->slip_factor * reference->compaction[0]) *
                    or_zero(loop->radial_gain) / wave.frequency;
    c->radial_offset = loop->radial_offset;
    c->gained_offset = loop->synchro_offset / (2 * KD_PI * wave.frequency * reference->period);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "beam_control",
    .version = "1.0",
    .help = "Beam phase, radial and synchro loops, which steer the RF that names it as its loop",
    .parameters = parameters,
    .example = "{\"profile\": \"profile\", \"phase_gain\": 2000, \"radial_gain\": 1e4, "
               "\"synchro_gain\": 100, \"delay\": 2, \"record_every\": 1}",
    .self_size = sizeof(beam_control),
    .state_size = sizeof(double), /* the clock of the noise */
    .create = create,
    .turn = turn,
    .review = review,
    .takes_windows = true,
    .extension = about_rf,
};
