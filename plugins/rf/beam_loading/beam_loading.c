#include "kernel.h"

#include "../../common/profile.h"
#include "../../common/subjects.h"
#include "periodic.h"

#include <kickdrift/ext/memory.h>
#include <kickdrift/kernel/special.h>
#include <math.h>

enum { CELLS_IN_DELAY = 8, MOST_CELLS = 1 << 20 };

typedef struct {
    const char *profile;
    int64_t harmonic;
    kd_names rf_names;
    double r_over_q, quality_factor, detuning, feedback_gain, feedback_delay;
    int64_t record_every;

    const kd_buffer *counts;
    const kd_rf *rf; /* NULL without a record */
    bool steered;
    int64_t cells, past, window_probes;
} beam_loading;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(beam_loading, profile, KD_TEXT), .help = "name of the profile that drives it"},
    {KD_PARAMETER(beam_loading, harmonic, KD_INTEGER), .range = KD_AT_LEAST(1),
     .help = "that of the rf_kick which gives the cavity's set voltage"},
    RF_NAMES(beam_loading),
    {KD_PARAMETER(beam_loading, r_over_q, KD_PROGRAM), .unit = "ohm", .range = KD_AT_LEAST(0),
     .help = "of all its cavities together (the circuit definition, as for a resonator)"},
    {KD_PARAMETER(beam_loading, quality_factor, KD_PROGRAM), .range = KD_AT_LEAST(1),
     .help = "the loaded one"},
    {KD_PARAMETER(beam_loading, detuning, KD_PROGRAM), .unit = "Hz", .fallback = "0",
     .help = "its resonance less the harmonic of the revolution frequency"},
    {KD_PARAMETER(beam_loading, feedback_gain, KD_PROGRAM), .range = KD_AT_LEAST(0),
     .fallback = "0", .help = "of the open loop on resonance; divides the impedance by 1 + gain"},
    {KD_PARAMETER(beam_loading, feedback_delay, KD_NUMBER), .unit = "s", .range = KD_AT_LEAST(0),
     .fallback = "0", .help = "round the feedback's loop"},
    {KD_PARAMETER(beam_loading, record_every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .absent = "never", .help = "records the cavity's voltage in turns 0, record_every, ..."},
    {0}};

enum { TIME, AMPLITUDE, PHASE, INDUCED_AMPLITUDE, INDUCED_PHASE, FIELDS };
static double angle_of(phasor z)
{
    return kd_atan2_double(z.im, z.re);
}

static const kd_field fields[] = {{"dt", "s", 0},
                                  {"amplitude", "V", 0},
                                  {"phase", "rad", 0},
                                  {"induced_amplitude", "V", 0},
                                  {"induced_phase", "rad", 0}};

static int64_t probe_count(const beam_loading *cavity)
{
    return cavity->window_probes * window_count(cavity->counts);
}

static double size_of(phasor z)
{
    return sqrt(z.re * z.re + z.im * z.im);
}

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    const beam_loading *cavity = self;
    const kd_constants *c = constants;
    const int64_t count = probe_count(cavity);
    for (int32_t index = 0; index < count; index++) {
        const cavity_probe *seen = (const cavity_probe *)contents + index;
        const int64_t buckets = window_bucket(cavity->counts, index / c->window_probes) -
                                window_bucket(cavity->counts, 0);
        values[TIME * count + index] = c->grid.origin + (double)buckets * c->grid.pitch +
                                       (place_of_probe(index, c) - 0.5) * c->grid.width;
        values[AMPLITUDE * count + index] = size_of(plus(seen->set, seen->induced));
        values[PHASE * count + index] = angle_of(plus(seen->set, seen->induced));
        values[INDUCED_AMPLITUDE * count + index] = size_of(seen->induced);
        values[INDUCED_PHASE * count + index] = angle_of(seen->induced);
    }
}

static bool add_probes(beam_loading *cavity, kd_setup *setup, double frequency)
{
    if (!cavity->record_every)
        return setup->add_buffer(setup, "probes", 0) && setup->add_buffer(setup, "steering", 0);
    const double periods = round((cavity->counts->to - cavity->counts->from) * frequency);
    cavity->window_probes = (int64_t)fmax(1, fmin(periods, (double)window_bins(cavity->counts)));
    kd_field *listed = setup->allocate(setup, FIELDS + 1, sizeof *listed);
    for (int k = 0; listed && k < FIELDS; k++)
        listed[k] = (kd_field){fields[k].name, fields[k].unit, probe_count(cavity)};
    const kd_buffer *probes = setup->add_buffer(setup, "probes", probe_count(cavity));
    const kd_buffer *steering = setup->use_rf_buffer(setup, "steering");
    cavity->steered = steering && steering->length > 0;
    return listed && probes && steering && (cavity->rf = setup->watch_rf(setup)) &&
           setup->add_solve(setup, "probe", probes->length, cavity->record_every) &&
           setup->add_record(setup, probes, cavity->record_every, listed, convert);
}

static bool cut_cells(beam_loading *cavity, kd_setup *setup)
{
    const kd_buffer *counts = cavity->counts;
    const double period = setup->reference->period, delay = cavity->feedback_delay;
    const double balanced = balanced_cells(setup, counts);
    if (balanced == 0)
        return false;
    const double cells = fmax(balanced, delay > 0 ? ceil(CELLS_IN_DELAY * period / delay) : 1);
    const double shortest_period = setup->reference->circumference / KD_SPEED_OF_LIGHT;
    const double past = ceil(delay / shortest_period * cells) + 2;
    if (cells > MOST_CELLS || past > MOST_CELLS)
        return setup->fail(setup, "feedback_delay",
                           "%g s is out of proportion to a turn of %g s; for no delay give 0",
                           delay, period);
    cavity->cells = (int64_t)cells;
    cavity->past = (int64_t)past;
    return true;
}

static bool check_tuning(const beam_loading *cavity, kd_setup *setup, double frequency)
{
    if (!check_detuning(setup, cavity->detuning, frequency))
        return false;
    warn_of_coarse_bins(setup, cavity->counts, frequency);
    return true;
}

static void review(const void *self, kd_review *ahead)
{
    const beam_loading *cavity = self;
    const double frequency = (double)cavity->harmonic / ahead->reference->period;
    warn_of_unstable_gain(ahead, "feedback_gain", KD_PI * frequency / cavity->quality_factor,
                          cavity->feedback_gain, cavity->feedback_delay);
    warn_if_past_the_turn(ahead, cavity->counts);
}

static bool create(void *self, kd_setup *setup)
{
    beam_loading *cavity = self;
    const double frequency = (double)cavity->harmonic / setup->reference->period;
    const kd_buffer *counts = cavity->counts = use_profile(setup, cavity->profile);
    if (!counts || !cut_cells(cavity, setup) || !check_tuning(cavity, setup, frequency) ||
        !join_station(setup, cavity->rf_names, cavity->harmonic, NULL))
        return false;
    warn_of_stale_counts(setup, counts, 1);
    return add_windows(setup, counts) && setup->add_buffer(setup, "links", cavity->cells + 1) &&
           setup->add_buffer(setup, "means", cavity->past + cavity->cells) &&
           setup->add_buffer(setup, "envelope", counts->length) &&
           add_on_bins(setup, "voltage", counts) &&
           setup->add_buffer(setup, "kicks", counts->length) &&
           setup->add_solve(setup, "gather", cavity->cells, 1) &&
           setup->add_solve(setup, "circulate", 1, 1) &&
           setup->add_solve(setup, "spread", cavity->cells, 1) &&
           setup->add_solve(setup, "tabulate", counts->length, 1) &&
           add_probes(cavity, setup, frequency) && add_kick(setup, counts);
}

/* The wake is a resonator's: Re(2 decay R (1 + i decay/ringing) exp((i ringing - decay) t)). */
static void set_cavity(const beam_loading *cavity, const kd_reference *reference, kd_constants *c)
{
    const double resonance = KD_PI * c->grid.omega + 2 * KD_PI * cavity->detuning;
    const double decay = resonance / (2 * cavity->quality_factor);
    const double ringing = sqrt((resonance - decay) * (resonance + decay));
    const double feedback = decay * cavity->feedback_gain;
    const bool delayed = cavity->feedback_delay > 0;
    c->rate = phasor_of(delayed ? -decay : -decay - feedback,
                        2 * KD_PI * cavity->detuning - decay * decay / (resonance + ringing));
    c->jump =
        scaled(phasor_of(1, decay / ringing), -reference->charge * KD_ELEMENTARY_CHARGE *
                                                  reference->weight * resonance * cavity->r_over_q);
    c->bin_decay = evolve(c->rate, c->grid.width);
    const phasor exponent = scaled(c->rate, c->grid.cell);
    c->cell_decay = evolve(exponent, 1);
    c->cell_mean = mean_exponential(exponent);
    c->cell_growth = scaled(times(exponent, c->cell_mean), -1);
    c->per_exponent = inverse(exponent);
    const double lag = fmax(1, cavity->feedback_delay / c->grid.cell);
    const phasor goal = scaled(inverse(c->rate), delayed ? feedback : 0);
    c->lag = (int32_t)lag;
    c->newer = scaled(goal, 1 - (lag - c->lag));
    c->older = scaled(goal, lag - c->lag);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const beam_loading *cavity = self;
    kd_constants *c = constants;
    (void)state;
    c->grid = lay_out_cells(cavity->counts, cavity->cells, cavity->harmonic, reference);
    c->past = (int32_t)cavity->past;
    c->window_probes = (int32_t)cavity->window_probes;
    set_cavity(cavity, reference, c);
    if (cavity->rf && (reference->turn % cavity->record_every == 0 || reference->all_record)) {
        const kd_wave wave = cavity->rf->wave(cavity->rf, c->grid.omega / 2);
        c->set_omega = 2 * wave.frequency;
        c->steered = cavity->steered;
        c->set_phase = wave.phase / KD_PI;
        c->set_voltage = wave.amplitude / reference->charge;
    }
}

static bool lasts(const void *self)
{
    return ((const beam_loading *)self)->r_over_q > 0;
}

static void *prepare(const void *self, kd_setup *setup)
{
    const beam_loading *cavity = self;
    return cavity->feedback_delay > 0 ? new_spectra(setup, cavity->cells) : NULL;
}

static void charge(const void *self, void *work, const void *constants)
{
    const kd_constants *c = constants;
    if (((const beam_loading *)self)->feedback_delay > 0)
        close_with_delay(work, c);
    else
        close_without_delay(c);
}

static const void *extension(const char *name)
{
    static const kd_ext_memory memory = {.lasts = lasts, .prepare = prepare, .charge = charge};
    return strcmp(name, KD_EXT_MEMORY) == 0 ? &memory : about_rf(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "beam_loading",
    .version = "1.0",
    .help = "What the beam and a direct feedback add to a cavity's set voltage, which an rf_kick "
            "gives",
    .parameters = parameters,
    .example = "{\"profile\": \"profile\", \"harmonic\": 4620, \"r_over_q\": 400, "
               "\"quality_factor\": 2e4, \"detuning\": -2e3, \"feedback_gain\": 10, "
               "\"feedback_delay\": 2e-6, \"record_every\": 2}",
    .self_size = sizeof(beam_loading),
    .create = create,
    .turn = turn,
    .review = review,
    .symplectic = true,
    .induces = true,
    .takes_windows = true,
    .extension = extension,
};
