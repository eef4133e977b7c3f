#include "kernel.h"

#include "../../common/profile.h"
#include "../../common/subjects.h"
#include "../noise.h"
#include "filter_keys.h"

#include <math.h>

enum { LONGEST_DELAY = 100000, MOST_UNGROUPED = 32, LONGEST_PIECE = 64 };
enum { SYNCHRONOUS, CROSSING };
enum { AFTER, BEFORE };
enum { IN_PROFILE, ALL_PARTICLES };
static const double steepest_window = 600; /* e-foldings, which a double still holds */

typedef struct {
    double from, to, decay;
} window_keys;

typedef struct {
    const char *profile;
    double harmonic;
    double phase_gain, phase_offset, radial_gain, radial_offset, synchro_gain, synchro_offset;
    double frequency_gain, frequency_offset, interval;
    noise noise;
    window_keys window;
    filter_keys phase_filter, radial_filter, synchro_filter, frequency_filter;
    int detector, radial_pick_up, advance;
    int64_t delay, first_turn, record_every;

    const kd_rf *rf;
    const kd_buffer *counts; /* or NULL */
    int64_t piece_bins, window_pieces, pieces, group_pieces, groups;
    bool has_filters;
} beam_control;

static const kd_parameter window_parameters[] = {
    {KD_PARAMETER(window_keys, from, KD_PROGRAM), .unit = "s", .absent = "the profile's start",
     .help = "the first dt that counts"},
    {KD_PARAMETER(window_keys, to, KD_PROGRAM), .unit = "s", .absent = "the profile's end",
     .help = "the last"},
    {KD_PARAMETER(window_keys, decay, KD_NUMBER), .unit = "1/s", .absent = "0",
     .help = "weighs the beam by exp(-decay dt)"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(beam_control, profile, KD_TEXT), .absent = "no phase loop",
     .help = "name of the profile that is its pick-up"},
    {KD_PARAMETER(beam_control, window, KD_OBJECT), .members = window_parameters, .fallback = "{}",
     .help = "the part of the profile whose phase is measured"},
    {KD_PARAMETER(beam_control, detector, KD_CHOICE), .words = KD_WORDS("synchronous", "crossing"),
     .fallback = "\"synchronous\"",
     .help = "counts the beam's phase from the synchronous one, or the RF's nearest zero crossing"},
    {KD_PARAMETER(beam_control, harmonic, KD_PROGRAM), .range = KD_ABOVE(0),
     .absent = "the strongest", .help = "of the rf_kick that phases and frequencies refer to"},
    {KD_PARAMETER(beam_control, phase_gain, KD_PROGRAM), .unit = "1/s", .absent = "no phase loop",
     .help = "rate at which the RF's phase follows the beam's; twice the damping rate"},
    {KD_PARAMETER(beam_control, phase_offset, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "the phase loop's aim, after the detector's zero"},
    {KD_PARAMETER(beam_control, noise, KD_OBJECT), .members = noise_parameters, .absent = "none",
     .help = "Gaussian noise added to phase_offset, for a blow-up through the loop"},
    {KD_PARAMETER(beam_control, radial_gain, KD_PROGRAM), .unit = "Hz/m",
     .absent = "no radial loop", .help = "change of the RF frequency for a radial error"},
    {KD_PARAMETER(beam_control, radial_offset, KD_PROGRAM), .unit = "m", .fallback = "0",
     .help = "the radial loop's aim: the mean orbit, outwards from the reference"},
    {KD_PARAMETER(beam_control, radial_pick_up, KD_CHOICE), .words = KD_WORDS("profile", "all"),
     .fallback = "\"profile\"", .help = "the particles whose mean orbit it takes"},
    {KD_PARAMETER(beam_control, synchro_gain, KD_PROGRAM), .unit = "1/s", .fallback = "0",
     .help = "rate at which the RF's phase returns to its program"},
    {KD_PARAMETER(beam_control, synchro_offset, KD_PROGRAM), .unit = "rad", .fallback = "0",
     .help = "the synchro loop's aim, added to the programmed phase"},
    {KD_PARAMETER(beam_control, frequency_gain, KD_PROGRAM), .absent = "no frequency loop",
     .help = "share of the RF's frequency error that is taken off the next correction"},
    {KD_PARAMETER(beam_control, frequency_offset, KD_PROGRAM), .unit = "Hz", .fallback = "0",
     .help = "the frequency loop's aim, added to the programmed frequency"},
    {KD_PARAMETER(beam_control, phase_filter, KD_OBJECT), .members = filter_parameters,
     .fallback = "{}", .help = "multiplies phase_gain"},
    {KD_PARAMETER(beam_control, radial_filter, KD_OBJECT), .members = filter_parameters,
     .fallback = "{}", .help = "multiplies radial_gain"},
    {KD_PARAMETER(beam_control, synchro_filter, KD_OBJECT), .members = filter_parameters,
     .fallback = "{}", .help = "multiplies synchro_gain"},
    {KD_PARAMETER(beam_control, frequency_filter, KD_OBJECT), .members = filter_parameters,
     .fallback = "{}", .help = "multiplies frequency_gain"},
    {KD_PARAMETER(beam_control, interval, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .absent = "every turn", .help = "between updates, which take the mean errors since the last"},
    {KD_PARAMETER(beam_control, first_turn, KD_INTEGER), .range = KD_AT_LEAST(0), .fallback = "0",
     .help = "in which the loops close"},
    {KD_PARAMETER(beam_control, delay, KD_INTEGER), .unit = "turns",
     .range = KD_BETWEEN(0, LONGEST_DELAY), .fallback = "0",
     .help = "from a measurement to its change of frequency"},
    {KD_PARAMETER(beam_control, advance, KD_CHOICE), .words = KD_WORDS("after", "before"),
     .fallback = "\"after\"",
     .help = "a turn's frequency moves the RF's phase after that turn, or before it as in BLonD"},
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

static bool has_window(const beam_control *loop)
{
    return !isnan(loop->window.from) || !isnan(loop->window.to) || !isnan(loop->window.decay);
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
    if (isnan(loop->frequency_gain) && loop->frequency_offset != 0)
        return setup->fail(setup, "frequency_gain",
                           "missing; \"frequency_offset\" does nothing without");
    if (has_window(loop) && !loop->profile)
        return setup->fail(setup, "profile", "missing; \"window\" is a part of it");
    if (loop->advance == BEFORE && loop->delay == 0)
        return setup->fail(setup, "delay",
                           "with \"advance\": \"before\" a correction would move the phase that it "
                           "was measured by; give at least 1");
    return true;
}

static const filter_keys *filter_of(const beam_control *loop, int which)
{
    return (const filter_keys *[]){&loop->phase_filter, &loop->radial_filter, &loop->synchro_filter,
                                   &loop->frequency_filter}[which];
}

static bool add_filters(beam_control *loop, kd_setup *setup)
{
    static const char *const keys[] = {"phase_filter", "radial_filter", "synchro_filter",
                                       "frequency_filter"};
    const double gains[] = {loop->phase_gain, loop->radial_gain, loop->synchro_gain,
                            loop->frequency_gain};
    for (int which = 0; which < LOOPS; which++) {
        if (!check_filter(filter_of(loop, which), keys[which], gains[which], setup))
            return false;
        loop->has_filters |= does_filter(filter_of(loop, which));
    }
    return setup->add_buffer(setup, "filters", loop->has_filters ? LOOPS * FILTER_STATES : 0) &&
           setup->add_buffer(setup, "laws", loop->has_filters ? LOOPS : 0) &&
           setup->add_buffer(setup, "interval", !isnan(loop->interval));
}

/* The window's ends are within the profile's. */
static pick_up_window window_at(const beam_control *loop, const kd_reference *reference)
{
    const kd_buffer *counts = loop->counts;
    const double stretch = kd_stretch(counts, reference),
                 end = window_start(counts, window_count(counts) - 1) + counts->to - counts->from;
    return (pick_up_window){has_window(loop), fmax(loop->window.from, counts->from * stretch),
                            fmin(loop->window.to, end * stretch), given_or(loop->window.decay, 0)};
}

static void review_window(const beam_control *loop, kd_review *ahead)
{
    const pick_up_window window = window_at(loop, ahead->reference);
    if (window.to <= window.from)
        ahead->warn(ahead, "window",
                    "it holds none of the profile, so the phase loop does nothing; move its ends");
}

static void review(const void *self, kd_review *ahead)
{
    const beam_control *loop = self;
    const double period = ahead->reference->period;
    /* x[n + 1] = x[n] - gain T x[n - delay] (Levin and May) */
    const int64_t delay = loop->delay - (loop->advance == BEFORE);
    const double limit = 2 * kd_sinpi_double(0.5 / (double)(2 * delay + 1)) / period;
    const double gain = given_or(loop->phase_gain, 0) + loop->synchro_gain;
    if (gain >= limit)
        ahead->warn(ahead, "delay",
                    "with %lld turns the loops are unstable from %.4g/s, and their gains add up "
                    "to %g/s; lower them",
                    (long long)loop->delay, limit, gain);
    if (fabs(loop->frequency_gain) > 1 && !does_filter(&loop->frequency_filter))
        ahead->warn(ahead, "frequency_gain",
                    "%g overcorrects, so the loop is unstable; keep it below 1",
                    loop->frequency_gain);
    if (has_window(loop))
        review_window(loop, ahead);
    if (!isnan(loop->harmonic) && !loop->rf->has(loop->rf, loop->harmonic / period))
        ahead->warn(
            ahead, "harmonic",
            "no RF element has the harmonic %.9g, so the loops do nothing; give that of one",
            loop->harmonic);
}

static bool add_pick_up(beam_control *loop, kd_setup *setup)
{
    if (!loop->profile)
        return add_empty_buffers(setup, KD_WORDS("counts", "buckets", "parts"));
    if (!(loop->counts = use_profile(setup, loop->profile)))
        return false;
    warn_of_coarse_bins(setup, loop->counts, loop->harmonic / setup->reference->period);
    const pick_up_window window = window_at(loop, setup->reference);
    if (-window.decay * (window.to - window.from) > steepest_window)
        return setup->fail(setup, "window",
                           "a decay of %g/s makes its weights overflow; bring that nearer to 0",
                           window.decay);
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
        return add_empty_buffers(setup, KD_WORDS("slots", "sums"));
    const bool in_windows = loop->counts && loop->radial_pick_up == IN_PROFILE;
    return (in_windows ? add_slots(setup, loop->counts)
                       : setup->add_buffer(setup, "slots", 0) != NULL) &&
           setup->add_deposit(setup, in_windows ? "energy_in_windows" : "energy", "sums", 1, 1,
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
    c->window = window_at(loop, reference);
    c->from_crossing = loop->detector == CROSSING;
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
    c->advances_before = loop->advance == BEFORE;
    c->age = (reference->turn > loop->first_turn) - (reference->turn < loop->first_turn);
    c->update_time = given_or(loop->interval, 0);
    c->has_filters = loop->has_filters;
    for (int which = 0; loop->has_filters && which < LOOPS; which++)
        set_filter(filter_of(loop, which), reference->period, &c->laws[which]);
    c->per_rate = -given_or(loop->frequency_gain, 0);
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
    c->per_phase = -given_or(loop->phase_gain, 0) / (2 * KD_PI * wave.frequency);
    c->per_radius = copysign(1, reference->slip_factor * reference->compaction[0]) *
                    given_or(loop->radial_gain, 0) / wave.frequency;
    c->rate_offset = loop->frequency_offset / wave.frequency;
    c->radial_offset = loop->radial_offset;
    c->gained_offset = loop->synchro_offset / (2 * KD_PI * wave.frequency * reference->period);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "beam_control",
    .version = "1.0",
    .help = "Phase, radial, synchro and frequency loops, which steer the RF that names it",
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
