#include "kernel.h"

#include "../../common/absent.h"
#include "../../common/subjects.h"
#include "periodic.h"

#include <kickdrift/ext/inspection.h>
#include <kickdrift/ext/memory.h>

enum {
    CELLS_IN_DELAY = 8,
    CELLS_IN_FILLING = 10,
    CELLS_IN_CYCLE = 16,
    MOST_CUTS = 16,
    BINS_IN_CELL = 1024,
    MOST_CELLS = 1 << 20
};
enum { OFF, OPTIMUM, HALF };

typedef struct {
    double gain, retention, advance, bandwidth;
} comb_filter;

typedef struct {
    double rate;
    int aim;
} tuner_loop;

typedef struct {
    const char *profile;
    int64_t harmonic;
    kd_names rf_names;
    double share, r_over_q, quality_factor, coupling, shunt_impedance, filling_time, detuning;
    double gain, integral_gain, phase_gain, phase_integral_gain, delay;
    comb_filter comb;
    tuner_loop tuner;
    double feed_forward, max_power;
    int64_t record_every;

    const kd_buffer *counts, *station;
    const kd_rf *rf;
    bool steered, travels, combs, feeds, tunes;
    bool circulates; /* whether each cell must wait for the one before */
    int64_t cells, loaded, cuts, turns;
} cavity_control;

static const kd_parameter comb_parameters[] = {
    {KD_PARAMETER(comb_filter, gain, KD_PROGRAM), .range = KD_AT_LEAST(0),
     .help = "of the open loop on each revolution line"},
    {KD_PARAMETER(comb_filter, retention, KD_NUMBER), .range = KD_BETWEEN(0.001, 0.999999),
     .fallback = "0.9375", .help = "share of its output that it keeps from turn to turn"},
    {KD_PARAMETER(comb_filter, advance, KD_NUMBER), .unit = "s", .range = KD_AT_LEAST(0),
     .absent = "makes up for the delay and the low-pass",
     .help = "by which it waits less than a turn"},
    {KD_PARAMETER(comb_filter, bandwidth, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .absent = "no low-pass", .help = "corner of a first-order low-pass after it"},
    {0}};

static const kd_parameter tuner_parameters[] = {
    {KD_PARAMETER(tuner_loop, aim, KD_CHOICE), .words = KD_WORDS("off", "optimum", "half"),
     .fallback = "\"optimum\"",
     .help = "zeroes the mean of the reactive drive, or the middle of its extremes"},
    {KD_PARAMETER(tuner_loop, rate, KD_PROGRAM), .unit = "1/s", .range = KD_AT_LEAST(0),
     .help = "at which it settles; with 0 it stays where the steady state puts it"},
    {0}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(cavity_control, profile, KD_TEXT), .help = "name of the profile that loads it"},
    {KD_PARAMETER(cavity_control, harmonic, KD_INTEGER), .range = KD_AT_LEAST(1),
     .help = "that of the rf_kick whose voltage it holds"},
    RF_NAMES(cavity_control),
    {KD_PARAMETER(cavity_control, share, KD_PROGRAM), .range = KD_BETWEEN(0, 1), .fallback = "1",
     .help = "of that voltage, if several groups of cavities give it"},
    {KD_PARAMETER(cavity_control, r_over_q, KD_PROGRAM), .unit = "ohm", .range = KD_ABOVE(0),
     .absent = "a travelling wave",
     .help = "of all its cavities together (the circuit definition)"},
    {KD_PARAMETER(cavity_control, quality_factor, KD_PROGRAM), .range = KD_AT_LEAST(10),
     .absent = "a travelling wave", .help = "the loaded one"},
    {KD_PARAMETER(cavity_control, coupling, KD_PROGRAM), .range = KD_ABOVE(0),
     .absent = "no loss in the walls",
     .help = "the unloaded quality factor over the loaded one, less 1"},
    {KD_PARAMETER(cavity_control, shunt_impedance, KD_NUMBER), .unit = "ohm", .range = KD_ABOVE(0),
     .absent = "a standing wave",
     .help = "of all its travelling-wave cavities, at the centre of the band"},
    {KD_PARAMETER(cavity_control, filling_time, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .absent = "a standing wave", .help = "of a travelling-wave cavity"},
    {KD_PARAMETER(cavity_control, detuning, KD_PROGRAM), .unit = "Hz", .fallback = "0",
     .help = "its own frequency less the harmonic of the revolution frequency; a tuner adds to it"},
    {KD_PARAMETER(cavity_control, gain, KD_PROGRAM), .range = KD_AT_LEAST(0), .absent = "none",
     .help = "proportional gain of the open loop on tune"},
    {KD_PARAMETER(cavity_control, integral_gain, KD_PROGRAM), .unit = "1/s",
     .range = KD_AT_LEAST(0), .absent = "none", .help = "integral gain of the open loop on tune"},
    {KD_PARAMETER(cavity_control, phase_gain, KD_PROGRAM), .range = KD_AT_LEAST(0),
     .absent = "as gain", .help = "takes the place of gain for errors of phase"},
    {KD_PARAMETER(cavity_control, phase_integral_gain, KD_PROGRAM), .unit = "1/s",
     .range = KD_AT_LEAST(0), .absent = "as integral_gain",
     .help = "takes the place of integral_gain for errors of phase"},
    {KD_PARAMETER(cavity_control, delay, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .absent = "only without those gains", .help = "round the loops"},
    {KD_PARAMETER(cavity_control, comb, KD_OBJECT), .members = comb_parameters, .absent = "none",
     .help = "a one-turn feedback"},
    {KD_PARAMETER(cavity_control, feed_forward, KD_PROGRAM), .range = KD_AT_LEAST(0),
     .absent = "none",
     .help = "share of the beam's current in the turn before that the generator makes up for"},
    {KD_PARAMETER(cavity_control, tuner, KD_OBJECT), .members = tuner_parameters, .absent = "none",
     .help = "a loop on the detuning of a standing wave"},
    {KD_PARAMETER(cavity_control, max_power, KD_PROGRAM), .unit = "W", .range = KD_ABOVE(0),
     .absent = "no limit", .help = "of the generators of all its cavities together"},
    {KD_PARAMETER(cavity_control, record_every, KD_INTEGER), .unit = "turns",
     .range = KD_AT_LEAST(1), .absent = "never",
     .help = "records the voltage and the power in turns 0, record_every, ..."},
    {0}};

enum { TIME, AMPLITUDE, PHASE, POWER, TRACES, FIELDS = TRACES + 3 };
static const kd_field fields[FIELDS] = {
    {"dt", "s", 0},         {"amplitude", "V", 0}, {"phase", "rad", 0}, {"power", "W", 0},
    {"mean_power", "W", 0}, {"detuning", "Hz", 0}, {"clipped", "", 0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    const kd_constants *c = constants;
    const cell_signal *signals = contents;
    const cavity_control *cavity = self;
    const int64_t cells = cavity->cells;
    double power = 0, clipped = 0;
    for (int64_t cell = 0; cell < cells; cell++) {
        const phasor v = signals[cell].voltage;
        values[TIME * cells + cell] = c->grid.origin + ((double)cell + 0.5) * c->grid.cell;
        values[AMPLITUDE * cells + cell] = sqrt(square_of(v));
        values[PHASE * cells + cell] = kd_atan2_double(v.im, v.re);
        power += values[POWER * cells + cell] = c->power * square_of(signals[cell].drive);
        clipped += square_of(signals[cell].drive) > c->most_drive * (1 - 1e-12);
    }
    values += TRACES * cells;
    values[0] = power / (double)cells;
    values[1] = cavity->tunes ? signals[cells].voltage.re : c->detuning;
    values[2] = clipped / (double)cells;
}

static bool add_loops(const cavity_control *cavity, kd_setup *setup)
{
    if (cavity->circulates)
        return setup->add_solve(setup, "open_walk", cavity->cells, 1) &&
               setup->add_solve(setup, cavity->travels ? "circulate_line" : "circulate", 1, 1) &&
               setup->add_solve(setup, "close_walk", cavity->cells, 1);
    return setup->add_solve(setup, "measure_early", cavity->cells, 1) &&
           (!(cavity->combs || cavity->feeds) ||
            (setup->add_solve(setup, "drive_late", cavity->cells, 1) &&
             setup->add_solve(setup, "measure_late", cavity->cells, 1)));
}

static bool add_signals(const cavity_control *cavity, kd_setup *setup)
{
    const kd_buffer *signals = setup->add_buffer(setup, "signals", cavity->cells + 1);
    kd_field *listed = setup->allocate(setup, FIELDS + 1, sizeof *listed);
    for (int k = 0; listed && k < FIELDS; k++)
        listed[k] = (kd_field){fields[k].name, fields[k].unit, k < TRACES ? cavity->cells : 0};
    return signals && listed && add_loops(cavity, setup) &&
           (!cavity->record_every ||
            setup->add_record(setup, signals, cavity->record_every, listed, convert));
}

static bool has_direct_loop(const cavity_control *cavity)
{
    return !(isnan(cavity->gain) && isnan(cavity->integral_gain) && isnan(cavity->phase_gain) &&
             isnan(cavity->phase_integral_gain));
}

static bool check_keys(const cavity_control *cavity, kd_setup *setup)
{
    const int standing = !isnan(cavity->r_over_q) + !isnan(cavity->quality_factor);
    const int travelling = !isnan(cavity->shunt_impedance) + !isnan(cavity->filling_time);
    if (standing + travelling != 2 || standing == 1)
        return setup->fail(setup, NULL,
                           "give either \"r_over_q\" and \"quality_factor\", or for a travelling "
                           "wave \"shunt_impedance\" and \"filling_time\"");
    if (cavity->travels && (cavity->tunes || !isnan(cavity->coupling)))
        return setup->fail(setup, cavity->tunes ? "tuner" : "coupling",
                           "a travelling-wave cavity has none; leave it out");
    if (isnan(cavity->delay) && has_direct_loop(cavity))
        return setup->fail(setup, "delay", "missing; a loop with a gain needs one");
    warn_of_stale_counts(setup, cavity->counts, 1);
    if (cavity->tunes && cavity->tuner.rate == 0)
        premises(setup)->starts_steady(setup, "tuner",
                                       "a \"rate\" of 0 leaves the cavity at its \"detuning\"; "
                                       "give a rate, or leave the tuner out");
    return join_station(setup, cavity->rf_names, cavity->harmonic, &cavity->share);
}

/* s from a measurement to the comb's drive. */
static double comb_delay(const cavity_control *cavity, double period)
{
    const double delay = given_or(cavity->delay, 0);
    const double low_pass = given_or(1 / (2 * KD_PI * cavity->comb.bandwidth), 0);
    return period + delay - given_or(cavity->comb.advance, delay + low_pass);
}

static bool cut_cells(cavity_control *cavity, kd_setup *setup)
{
    const double period = setup->reference->period,
                 shortest = setup->reference->circumference / KD_SPEED_OF_LIGHT;
    const double balanced = balanced_cells(setup, cavity->counts),
                 filling = given_or(cavity->filling_time, 0);
    if (balanced == 0)
        return false;
    /* fmax passes over what is absent. */
    const double rate =
        fmax(fmax(CELLS_IN_DELAY / cavity->delay, CELLS_IN_FILLING / cavity->filling_time),
             cavity->combs ? CELLS_IN_CYCLE * cavity->comb.bandwidth : 0);
    const double length = (double)cavity->counts->length, span = span_of_bins(cavity->counts);
    const double for_bins = fmin(balanced, ceil(length * period / span / BINS_IN_CELL));
    const double cells = fmax(fmax(for_bins, FEWEST_CELLS), ceil(rate * period));
    const double turns = 2 + ceil(fmax(cavity->delay, cavity->feeds ? filling : 0) / shortest);
    if (cells * turns > MOST_CELLS)
        return setup->fail(setup, NULL,
                           "its delay, filling time or bandwidth is out of proportion to a turn of "
                           "%g s; check their units",
                           period);
    if (filling > shortest / 2)
        return setup->fail(setup, "filling_time",
                           "%g s is more than half a turn; give at most %g s", filling,
                           shortest / 2);
    if (cavity->combs && comb_delay(cavity, shortest) < filling + 2 * shortest / cells)
        return setup->fail(setup, "comb",
                           "its advance leaves too little of a turn of %g s; lower \"advance\", or "
                           "raise \"bandwidth\"",
                           shortest);
    cavity->cells = (int64_t)cells;
    cavity->turns = (int64_t)turns;
    cavity->loaded = (int64_t)fmin(cells, ceil(span / shortest * cells) + 1);
    cavity->cuts =
        (int64_t)fmin(ceil(length * fmin(1, period / cells / span) / SHORTEST_PIECE), MOST_CUTS);
    /* The late cells must need no others than the early ones. */
    cavity->circulates =
        !cavity->travels || has_direct_loop(cavity) ||
        (cavity->feeds && 1.5 * filling > shortest * (0.5 - 4 / cells)) ||
        (cavity->combs && (cavity->comb.bandwidth > 0 ||
                           comb_delay(cavity, shortest) < filling + shortest * (0.5 + 2 / cells)));
    return true;
}

/* Whether only the device knows its tuning. */
static bool adapts(const cavity_control *cavity)
{
    return cavity->tunes || cavity->steered;
}

static bool create(void *self, kd_setup *setup)
{
    cavity_control *cavity = self;
    const double frequency = (double)cavity->harmonic / setup->reference->period;
    const kd_buffer *counts = cavity->counts = use_profile(setup, cavity->profile);
    cavity->travels = !isnan(cavity->filling_time);
    cavity->combs = cavity->comb.retention > 0;
    cavity->feeds = !isnan(cavity->feed_forward);
    cavity->tunes = cavity->tuner.aim != OFF;
    if (!counts || !check_keys(cavity, setup) || !cut_cells(cavity, setup) ||
        !check_detuning(setup, cavity->detuning, frequency))
        return false;
    warn_of_coarse_bins(setup, counts, frequency);
    const kd_buffer *steering = setup->use_rf_buffer(setup, "steering");
    cavity->steered = steering && steering->length > 0;
    const int64_t pieces = cavity->loaded * cavity->cuts,
                  series = cavity->travels ? PAST_SERIES : PAST_ADDED;
    /* The walk reads a group ahead, and writes a filling time ahead. */
    const int64_t steps = cavity->cells + CELLS_AT_ONCE + (cavity->travels ? cavity->cells / 2 : 0);
    return steering && (cavity->rf = setup->watch_rf(setup)) && add_windows(setup, counts) &&
           (cavity->station = setup->add_buffer(setup, "station", 1)) &&
           setup->add_buffer(setup, "pieces", pieces) &&
           setup->add_buffer(setup, "links", cavity->cells) &&
           setup->add_buffer(setup, "steps", cavity->circulates ? steps : 1) &&
           setup->add_buffer(setup, "history", series * cavity->cells * cavity->turns) &&
           add_on_bins(setup, "voltage", counts) &&
           setup->add_buffer(setup, "kicks", counts->length) &&
           (!adapts(cavity) || setup->add_solve(setup, "tune", 1, 1)) &&
           setup->add_solve(setup, "gather", pieces, 1) &&
           setup->add_solve(setup, "join", cavity->cells, 1) && add_signals(cavity, setup) &&
           setup->add_solve(setup, "spread", pieces, 1) && add_kick(setup, counts);
}

/* The voltage that 1 V in the comb leaves a turn later, `omega` from the RF, with the direct loop
 * closed. */
static phasor comb_response(const cavity_control *cavity, double period, double omega, double gain,
                            double integral)
{
    const phasor one = phasor_of(1, 0);
    const double detuning = 2 * KD_PI * cavity->detuning;
    phasor direct, combed;
    if (cavity->travels) {
        const phasor center = mean_exponential(phasor_of(0, detuning * cavity->filling_time));
        direct = mean_exponential(phasor_of(0, (detuning - omega) * cavity->filling_time));
        combed = phasor_of(square_of(direct), 0);
        direct = scaled(times(direct, conjugate(center)), 1 / sqrt(square_of(center)));
    } else {
        const double decay = KD_PI * (double)cavity->harmonic / (period * cavity->quality_factor);
        direct = combed = inverse(phasor_of(1, (omega - detuning) / decay));
    }
    direct = times(times(direct, phasor_of(gain, -integral / omega)),
                   rotation(-omega * given_or(cavity->delay, 0) / KD_PI));
    combed = over(times(combed, rotation(omega * (period - comb_delay(cavity, period)) / KD_PI)),
                  phasor_of(1, given_or(omega / (2 * KD_PI * cavity->comb.bandwidth), 0)));
    return scaled(over(combed, plus(one, direct)), cavity->comb.gain);
}

/* The most by which a turn multiplies what the comb holds, over the frequencies that the cells
 * resolve. */
static double comb_growth(const cavity_control *cavity, double period)
{
    enum { POINTS = 128 };
    const double kept = cavity->comb.retention;
    const double gain = given_or(cavity->gain, 0), integral = given_or(cavity->integral_gain, 0);
    double most = 0;
    for (int k = 0; k < 4 * POINTS; k++) {
        const int point = k / 4;
        const double omega = (k % 2 ? KD_PI : -KD_PI) / period *
                             kd_pow_double((double)cavity->cells, (double)point / POINTS);
        const phasor response =
            k % 4 < 2 ? comb_response(cavity, period, omega, gain, integral)
                      : comb_response(cavity, period, omega, given_or(cavity->phase_gain, gain),
                                      given_or(cavity->phase_integral_gain, integral));
        most = fmax(most, square_of(scaled_plus(response, kept - 1, phasor_of(kept, 0))));
    }
    return sqrt(most);
}

static void review(const void *self, kd_review *ahead)
{
    const cavity_control *cavity = self;
    const double frequency = (double)cavity->harmonic / ahead->reference->period;
    const double gain = fmax(cavity->gain, cavity->phase_gain);
    if (!cavity->rf->has(cavity->rf, frequency))
        ahead->warn(ahead, "harmonic",
                    "no RF element has the harmonic %lld, so it holds 0 V; add an rf_kick, or for "
                    "a passive cavity use a beam_loading",
                    (long long)cavity->harmonic);
    if (!cavity->travels && gain > 0)
        warn_of_unstable_gain(ahead, gain == cavity->gain ? "gain" : "phase_gain",
                              KD_PI * frequency / cavity->quality_factor, gain, cavity->delay);
    const double growth = cavity->combs ? comb_growth(cavity, ahead->reference->period) : 0;
    if (growth > 1)
        ahead->warn(ahead, "comb",
                    "it is unstable, and multiplies an error by up to %.4g a turn; lower its gain "
                    "or its bandwidth, or change its advance",
                    growth);
    warn_if_past_the_turn(ahead, cavity->counts);
}

static void set_cavity(const cavity_control *cavity, const kd_reference *reference, kd_constants *c)
{
    const double resonance = KD_PI * c->grid.omega + 2 * KD_PI * cavity->detuning;
    const double shunt =
        given_or(cavity->shunt_impedance, cavity->r_over_q * cavity->quality_factor);
    c->travels = cavity->travels;
    c->decay = given_or(resonance / (2 * cavity->quality_factor), 0);
    c->per_filling = given_or(1 / cavity->filling_time, 0);
    c->filling = span_of(given_or(cavity->filling_time, 0) / c->grid.cell);
    c->detuning = cavity->detuning;
    c->jump = -reference->charge * KD_ELEMENTARY_CHARGE * reference->weight * shunt *
              (2 * c->decay + 4 * c->per_filling);
    c->power = (1 + given_or(1 / cavity->coupling, 0)) / (8 * shunt);
    c->most_drive = given_or(cavity->max_power, INFINITY) / c->power;
}

static void set_loops(const cavity_control *cavity, double period, kd_constants *c)
{
    const double gain = given_or(cavity->gain, 0), integral = given_or(cavity->integral_gain, 0);
    c->integral =
        scaled(phasor_of(integral, given_or(cavity->phase_integral_gain, integral)), c->grid.cell);
    c->gain = scaled_plus(c->integral, 0.5, phasor_of(gain, given_or(cavity->phase_gain, gain)));
    c->lag =
        span_of(has_direct_loop(cavity) ? fmax(1, cavity->delay / c->grid.cell) : CELLS_AT_ONCE);
    c->circulates = cavity->circulates;
    c->early = c->grid.cells;
    c->tunes_half = cavity->tuner.aim == HALF;
    if (cavity->tunes && c->set_voltage > 0)
        c->tuner_gain =
            cavity->tuner.rate * period * c->decay / (2 * KD_PI * c->set_voltage * c->set_voltage);
    c->feeds = cavity->feeds;
    c->feed_forward = given_or(cavity->feed_forward, 0);
    if (c->feeds && !c->circulates)
        c->early -= 3 * (c->filling.whole + 1) / 2 + 1;
    c->combs = cavity->combs;
    if (!c->combs)
        return;
    c->retention = cavity->comb.retention;
    c->smoothing = given_or(1 / (0.5 + 1 / (2 * KD_PI * cavity->comb.bandwidth * c->grid.cell)), 0);
    /* The drive is the mean of the low-pass's states at both ends of the cell. */
    c->comb_gain = cavity->comb.gain * (c->smoothing > 0 ? c->smoothing / 2 : 1);
    c->smoothed_gain = cavity->comb.gain - c->comb_gain;
    /* The mirror image of a travelling wave's response begins half a cell on. */
    c->comb_lag = span_of(fmax(c->filling.whole + 1,
                               comb_delay(cavity, period) / c->grid.cell - (c->travels ? 0.5 : 0)));
    if (c->comb_lag.whole - c->filling.whole < c->early)
        c->early = c->comb_lag.whole - c->filling.whole;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const cavity_control *cavity = self;
    kd_constants *c = constants;
    (void)state;
    c->grid = lay_out_cells(cavity->counts, cavity->cells, cavity->harmonic, reference);
    c->loaded = (int32_t)cavity->loaded;
    c->cuts = (int32_t)cavity->cuts;
    c->kept = (int32_t)(cavity->cells * cavity->turns);
    c->head = (int32_t)(reference->turn % cavity->turns * cavity->cells);
    const kd_wave set = cavity->rf->wave(cavity->rf, c->grid.omega / 2);
    c->steered = cavity->steered;
    c->set_omega = set.frequency > 0 ? 2 * set.frequency : c->grid.omega;
    c->set_phase = set.phase / KD_PI - copysign(0.5, reference->charge);
    c->set_voltage = cavity->share * set.amplitude / fabs(reference->charge);
    set_cavity(cavity, reference, c);
    set_loops(cavity, reference->period, c);
    c->adapts = adapts(cavity);
    if (!c->adapts)
        c->planned = tuning_of(c->detuning, c);
}

static bool lasts(const void *self)
{
    (void)self;
    return true;
}

static void *prepare(const void *self, kd_setup *setup)
{
    return new_periodic_work(setup, ((const cavity_control *)self)->cells);
}

static void charge(const void *self, void *work, const void *constants)
{
    close_turn(work, ((const cavity_control *)self)->tunes, constants);
}

/* With the limit biting, the loops would leave the state that was found without it. */
static bool sustains(const void *self, const void *constants, kd_setup *setup)
{
    const cavity_control *cavity = self;
    const kd_constants *c = constants;
    double most = 0;
    for (int32_t cell = 0; cell < c->grid.cells; cell++)
        most = fmax(most, square_of(c->signals[cell].drive));
    return most <= c->most_drive ||
           setup->fail(
               setup, NULL,
               "there is no steady state in which the cavity_control at harmonic %lld holds its "
               "voltage: that takes up to %.5g W, and its \"max_power\" is %.5g W; raise that, "
               "lower the intensity or the voltage, or give \"memory\": \"empty\" to inject "
               "the beam and see what the limit does",
               (long long)cavity->harmonic, c->power * most, c->power * c->most_drive);
}

static const kd_buffer *inspected(const void *self)
{
    const cavity_control *cavity = self;
    return isnan(cavity->max_power) ? NULL : cavity->station;
}

static void inspect(const void *self, const void *station, kd_review *now)
{
    (void)self;
    if (((const station_state *)station)->has_clipped > 0)
        now->warn(now, "max_power",
                  "the generator has reached this limit, and the voltage was not held meanwhile; "
                  "\"record_every\" shows when");
}

static const void *extension(const char *name)
{
    static const kd_ext_memory memory = {lasts, prepare, charge, sustains};
    static const kd_ext_inspection inspection = {inspected, inspect};
    if (strcmp(name, KD_EXT_INSPECTION) == 0)
        return &inspection;
    return strcmp(name, KD_EXT_MEMORY) == 0 ? &memory : about_rf(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "cavity_control",
    .version = "1.0",
    .help = "A cavity whose generator, loops and tuner hold an rf_kick's voltage under beam",
    .parameters = parameters,
    .example = "{\"profile\": \"profile\", \"harmonic\": 4620, \"r_over_q\": 400, "
               "\"quality_factor\": 2e4, \"gain\": 10, \"integral_gain\": 1e4, \"delay\": 2e-6, "
               "\"comb\": {\"gain\": 20}, \"feed_forward\": 0.5, \"tuner\": {\"rate\": 10}, "
               "\"record_every\": 2}",
    .self_size = sizeof(cavity_control),
    .create = create,
    .turn = turn,
    .review = review,
    .symplectic = true,
    .induces = true,
    .takes_windows = true,
    .extension = extension,
};
