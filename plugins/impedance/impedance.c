#include "kernel.h"

#include "response.h"

#include <string.h>

enum { MOST_POINTS = 1 << 26, LONGEST_PIECE = 64 };

static const kd_parameter parameters[] = {
    {KD_PARAMETER(impedance, profile, KD_TEXT), .help = "name of the profile that drives it"},
    {KD_PARAMETER(impedance, sources, KD_SOURCES), .help = "their voltages add up"},
    {KD_PARAMETER(impedance, sampling, KD_CHOICE), .words = KD_WORDS("points"),
     .fallback = "\"points\"", .help = "takes the wake at the bin centres, as BLonD does"},
    {KD_PARAMETER(impedance, frequency_resolution, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .absent = "1/(2 (to - from)) of the profile",
     .help = "of the spectrum route; a wake longer than its inverse wraps round"},
    {KD_PARAMETER(impedance, multi_turn, KD_CHOICE), .words = KD_WORDS("none", "grid", "phasor"),
     .fallback = "\"none\"", .help = "memory of earlier turns; phasor is exact, for resonators"},
    {KD_PARAMETER(impedance, wake_length, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .absent = "required with grid", .help = "for how long the grid remembers"},
    {KD_PARAMETER(impedance, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1",
     .help = "refreshes the voltage in turns 0, every, 2 every, ...; it kicks in all"},
    RECORD_EVERY(impedance),
    {0}};

static bool check_memory(impedance *z, kd_setup *setup)
{
    if ((z->multi_turn == ON_GRID) == (bool)isnan(z->wake_length))
        return setup->fail(setup, "wake_length",
                           "it and \"multi_turn\": \"grid\" go together; give both or neither");
    if (z->multi_turn == ONE_TURN)
        return true;
    const double period = setup->reference->period;
    const double span = window_start(z->counts, window_count(z->counts) - 1) -
                        window_start(z->counts, 0) + (double)(z->bins - 1) * z->width;
    if (z->every > 1)
        return setup->fail(setup, "every",
                           "a wake over several turns needs every passage; leave it out");
    if (span > period)
        return setup->fail(setup, "profile",
                           "its bins span %g s, more than a turn of %g s; shorten it", span,
                           period);
    for (int64_t index = 0; index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        const bool lasts =
            z->multi_turn == BY_PHASOR && by_wake(z, source) &&
            fmax(wake_near(z, source, 1, period),
                 wake_near(z, source, 1, period - span + (double)(z->bins - 1) * z->width)) >
                negligible_wake * wake_near(z, source, 1, 0);
        if (by_spectrum(source) || lasts)
            return setup->fail(
                setup, key_of(index).text, "%s; move it to an impedance element of its own",
                lasts ? "it outlasts a turn, but phasors are for resonators with Q above 0.5"
                      : "the spectrum route has no memory of earlier turns");
    }
    if (z->multi_turn != ON_GRID)
        return true;
    const double points = fmax((double)z->bins, ceil(z->wake_length / z->width - 1e-9));
    if (moves(z) || points > MOST_POINTS)
        return setup->fail(setup, "multi_turn",
                           "a grid needs a profile that stands still, and at most %d bins in "
                           "\"wake_length\"; use \"phasor\"",
                           MOST_POINTS);
    if (z->wake_length <= period)
        setup->warn(setup, "wake_length",
                    "%g s is not above a turn of %g s, so nothing is remembered", z->wake_length,
                    period);
    z->points = (int64_t)points;
    return true;
}

static void review(const void *self, kd_review *ahead)
{
    const impedance *z = self;
    if (z->multi_turn != ONE_TURN)
        warn_if_past_the_turn(ahead, z->counts);
}

static bool list_modes(impedance *z, kd_setup *setup)
{
    for (int pass = 0; pass < 2; pass++) {
        if (pass == 1 && !(z->modes = setup->allocate(setup, z->mode_count + 1, sizeof *z->modes)))
            return false;
        z->mode_count = 0;
        for (const kd_source *source = z->sources.items;
             source < z->sources.items + z->sources.count; source++)
            if (by_modes(z, source))
                z->mode_count +=
                    source->plugin->modes(source->self, z->modes ? z->modes + z->mode_count : NULL);
    }
    z->piece_bins = (int64_t)fmin(LONGEST_PIECE,
                                  fmin((double)z->bins, ceil(cbrt((double)z->counts->length)) + 2));
    z->pieces = window_count(z->counts) * ((z->bins + z->piece_bins - 1) / z->piece_bins);
    z->group_pieces = (int64_t)ceil(sqrt((double)z->pieces));
    z->groups = (z->pieces + z->group_pieces - 1) / z->group_pieces;
    return true;
}

static bool add_modes(const impedance *z, kd_setup *setup)
{
    const int64_t modes = z->mode_count;
    return setup->add_buffer(setup, "modes", modes) &&
           setup->add_buffer(setup, "links", modes * (z->pieces + z->groups + 1)) &&
           setup->add_buffer(setup, "rung", modes > 0 ? z->counts->length : 0) &&
           (modes == 0 || (setup->add_solve(setup, "link_pieces", modes * z->pieces, z->every) &&
                           setup->add_solve(setup, "link_groups", modes * z->groups, z->every) &&
                           setup->add_solve(setup, "carry", modes * z->groups, z->every) &&
                           setup->add_solve(setup, "ring", z->pieces, z->every)));
}

static bool add_response(const impedance *z, kd_setup *setup)
{
    const kd_buffer *convolved =
        setup->add_buffer(setup, "convolved", z->points > 0 ? z->points : z->counts->length);
    const kd_buffer *padded = setup->add_buffer(setup, "padded", z->points);
    if (!setup->add_buffer(setup, "memory", 2 * z->points) ||
        !setup->add_buffer(setup, "response", moves(z) && z->response ? response_length(z) : 0))
        return false;
    if (!z->response)
        return true;
    if (moves(z))
        return setup->add_solve(setup, "correlate", z->counts->length, z->every);
    if (z->points == 0)
        return setup->add_convolution(setup, z->counts, convolved, z->response, z->every);
    return setup->add_solve(setup, "age", z->points, 1) &&
           setup->add_convolution(setup, padded, convolved, z->response, 1) &&
           setup->add_solve(setup, "remember", z->points, 1);
}

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    convert_bins(((const impedance *)self)->counts, ((const kd_constants *)constants)->stretch,
                 contents, values);
}

static bool create(void *self, kd_setup *setup)
{
    impedance *z = self;
    if (!(z->counts = use_profile(setup, z->profile)))
        return false;
    for (int64_t index = 0; index < z->sources.count; index++) {
        const kd_plugin *source = z->sources.items[index].plugin;
        if (!source->wake && !source->impedance && !source->z_over_n)
            return setup->fail(setup, key_of(index).text,
                               "\"%s\" acts between slices; move it to a \"wake\" element",
                               source->type);
    }
    z->bins = window_bins(z->counts);
    z->width = bin_width(z->counts);
    const bool repeats = z->counts->windows.pitch > 0;
    const kd_buffer *voltage = add_on_bins(setup, "voltage", z->counts);
    return voltage && check_memory(z, setup) && prepare_response(z, setup) &&
           list_modes(z, setup) && setup->add_buffer(setup, "kicks", z->counts->length) &&
           add_buckets(setup, z->counts) &&
           (repeats ? add_slots(setup, z->counts) : setup->add_buffer(setup, "slots", 0) != NULL) &&
           add_response(z, setup) && add_modes(z, setup) &&
           setup->add_solve(setup, "tabulate", z->counts->length, z->every) &&
           (!z->record_every ||
            record_bins(setup, voltage, "voltage", "V", z->record_every, convert)) &&
           setup->add_map(setup, repeats ? "kick_windows" : "kick");
}

/* `last_center` (s) is the dt of the last bin in the turn before. */
static void set_modes(const impedance *z, const kd_reference *reference, double *last_center,
                      kd_constants *c)
{
    const double gap =
        reference->period + c->stretch * window_start(z->counts, 0) + c->width / 2 - *last_center;
    *last_center =
        c->stretch * window_start(z->counts, c->windows - 1) + ((double)z->bins - 0.5) * c->width;
    c->mode_count = (int32_t)z->mode_count;
    c->piece_bins = (int32_t)z->piece_bins;
    c->pieces = (int32_t)z->pieces;
    c->group_pieces = (int32_t)z->group_pieces;
    c->groups = (int32_t)z->groups;
    for (int64_t k = 0; k < z->mode_count; k++) {
        const phasor rate = {-z->modes[k].decay, z->modes[k].omega};
        c->modes[k] = (mode){rate,
                             {z->modes[k].real, z->modes[k].imaginary},
                             evolve(rate, c->width),
                             z->multi_turn == BY_PHASOR && reference->turn > 0 ? evolve(rate, gap)
                                                                               : phasor_of(0, 0)};
    }
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const impedance *z = self;
    kd_constants *c = constants;
    double z_over_n = 0;
    for (int64_t index = 0; index < z->sources.count; index++) {
        const kd_source *source = &z->sources.items[index];
        if (source->plugin->z_over_n)
            z_over_n += source->plugin->z_over_n(source->self);
    }
    c->stretch = kd_stretch(z->counts, reference);
    c->width = z->width * c->stretch;
    c->pitch = z->counts->windows.pitch * c->stretch;
    c->layout = lay_out_windows(z->counts, reference);
    c->first_center = (kd_real)(z->counts->from * c->stretch + c->width / 2);
    c->last = (kd_real)(z->bins - 1);
    c->bins = (int32_t)z->bins;
    c->windows = (int32_t)window_count(z->counts);
    c->ahead = (int32_t)z->ahead;
    c->behind = (int32_t)z->behind;
    c->points = (int32_t)z->points;
    c->shift = reference->period / c->width;
    c->charge = reference->charge;
    c->strength = -reference->charge * KD_ELEMENTARY_CHARGE * reference->weight;
    c->inductance = z_over_n * reference->period / (2 * KD_PI * c->width * c->width);
    set_modes(z, reference, state, c);
    if (moves(z) && z->response && c->stretch == 1)
        memcpy(c->response, z->response, (size_t)response_length(z) * sizeof(double));
    else if (moves(z) && z->response)
        sample_response(z, c->stretch, c->response);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "impedance",
    .version = "1.0",
    .help = "Kicks by the voltage that a profile induces in a list of sources",
    .parameters = parameters,
    .example = "{\"profile\": \"profile\", \"sources\": [{\"type\": \"inductive\", \"z_over_n\": "
               "2}, {\"type\": \"resonator\", \"shunt_impedance\": 1e5, \"frequency\": 6e8, "
               "\"quality_factor\": 10}]}",
    .self_size = sizeof(impedance),
    .state_size = sizeof(double),
    .create = create,
    .turn = turn,
    .review = review,
    .symplectic = true,
    .induces = true,
    .takes_windows = true,
};
