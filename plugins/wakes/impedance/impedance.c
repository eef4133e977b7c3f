#include "kernel.h"

#include "../../common/phasors.h"
#include "../../common/subjects.h"
#include "../resolution.h"
#include "converged.h"
#include "points.h"

#include <kickdrift/ext/defaults.h>
#include <kickdrift/ext/memory.h>

static const kd_parameter parameters[] = {
    {KD_PARAMETER(impedance, profile, KD_TEXT), .help = "name of the profile that drives it"},
    {KD_PARAMETER(impedance, sources, KD_SOURCES), .help = "their voltages add up"},
    {KD_PARAMETER(impedance, factor, KD_PROGRAM), .fallback = "1",
     .help = "multiplies the whole voltage"},
    {KD_PARAMETER(impedance, sampling, KD_CHOICE), .words = KD_WORDS("converged", "points"),
     .fallback = "\"converged\"",
     .help = "the continuous convolution, or the wake at single points as in BLonD"},
    {KD_PARAMETER(impedance, multi_turn, KD_CHOICE),
     .words = KD_WORDS("auto", "none", "grid", "phasor"), .fallback = "\"auto\"",
     .help =
         "auto remembers whatever outlasts a turn; the last two differ from it only with points"},
    {KD_PARAMETER(impedance, frequency_resolution, KD_NUMBER), .unit = "Hz", .range = KD_ABOVE(0),
     .absent = "1/(2 (to - from)) of the profile",
     .help = "with points, of the spectrum route; a wake longer than its inverse wraps round"},
    {KD_PARAMETER(impedance, wake_length, KD_NUMBER), .unit = "s", .range = KD_ABOVE(0),
     .absent = "required with grid", .help = "with points, for how long the grid remembers"},
    {KD_PARAMETER(impedance, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1",
     .help = "refreshes the voltage in turns 0, every, 2 every, ...; it kicks in all"},
    RECORD_EVERY(impedance),
    {0}};

static void lay_out(impedance *z, kd_setup *setup)
{
    lay_out_train(z->counts, &z->layout, &z->train);
    z->layout.remembers = z->multi_turn != ONE_TURN;
    lay_out_turns(&z->layout, setup);
}

/* The earlier or later turns that so many rows reach into. */
static int64_t turns_of(const impedance *z, int64_t rows)
{
    return z->sampling == CONVERGED ? turns_within(&z->layout, rows) : 0;
}

/* Whether a passage leaves anything for the next turn. */
static bool lasts(const void *self)
{
    const impedance *z = self;
    bool any = (z->layout.remembers && z->moving_count > 0) || z->points > 0 ||
               turns_of(z, z->near.behind) > 0;
    for (int64_t k = 0; z->layout.remembers && k < z->plan.mode_count; k++)
        any |= outlasts(&z->plan.modes[k], &z->plan.curve, gap_between_turns(&z->layout));
    return any;
}

static bool add_modes(impedance *z, kd_setup *setup)
{
    const int64_t modes = z->plan.mode_count + z->moving_count;
    return setup->add_buffer(setup, "modes", modes) &&
           setup->add_buffer(setup, "links", modes * links_a_mode(&z->train) + z->moving_count) &&
           setup->add_buffer(setup, "rung", modes > 0 ? z->counts->length : 0) &&
           (modes == 0 ||
            (setup->add_solve(setup, "link_pieces", modes * z->train.pieces, z->every) &&
             setup->add_solve(setup, "link_groups", modes * z->train.groups, z->every) &&
             setup->add_solve(setup, "carry", modes * z->train.groups, z->every) &&
             setup->add_solve(setup, "ring", z->train.pieces, z->every)));
}

static bool convolves(const impedance *z)
{
    return z->response && !z->layout.moves;
}

static bool add_response(const impedance *z, kd_setup *setup)
{
    const int64_t length = z->counts->length;
    const kd_buffer *convolved =
        setup->add_buffer(setup, "convolved", z->points > 0 ? z->points : length);
    const kd_buffer *padded = setup->add_buffer(setup, "padded", z->points);
    if (!setup->add_buffer(setup, "memory", 2 * z->points + turns_of(z, z->near.behind) * length) ||
        !setup->add_buffer(setup, "response", near_length(&z->near)))
        return false;
    if (z->points > 0 && z->response)
        return setup->add_solve(setup, "age", z->points, 1) &&
               setup->add_convolution(setup, padded, convolved, z->response, 1) &&
               setup->add_solve(setup, "remember", z->points, 1);
    return (!convolves(z) ||
            setup->add_convolution(setup, z->counts, convolved, z->response, z->every)) &&
           (z->near.stride == 0 || setup->add_solve(setup, "correlate", length, z->every));
}

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    convert_bins(((const impedance *)self)->counts, ((const kd_constants *)constants)->stretch,
                 contents, values);
}

static int32_t guards_of(const impedance *z)
{
    return z->sampling == CONVERGED;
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
    if ((z->multi_turn == ON_GRID) == (bool)isnan(z->wake_length))
        return setup->fail(setup, "wake_length",
                           "it and \"multi_turn\": \"grid\" go together; give both or neither");
    lay_out(z, setup);
    if (!add_moving_modes(z, setup) ||
        !(z->sampling == CONVERGED ? prepare_converged(z, setup) : prepare_points(z, setup)))
        return false;
    /* A memory must see every passage, if only with the counts that the profile took last. */
    z->every = lasts(z) ? 1 : z->every;
    warn_of_stale_counts(setup, z->counts, z->every);
    const bool repeats = z->counts->windows.pitch > 0;
    const kd_buffer *voltage = add_on_bins(setup, "voltage", z->counts);
    return voltage &&
           setup->add_buffer(setup, "kicks",
                             z->counts->length + 2 * z->layout.windows * guards_of(z)) &&
           add_buckets(setup, z->counts) &&
           (repeats ? add_slots(setup, z->counts) : setup->add_buffer(setup, "slots", 0) != NULL) &&
           add_response(z, setup) && add_modes(z, setup) &&
           setup->add_solve(setup, "tabulate", z->counts->length, z->every) &&
           (!z->record_every ||
            record_bins(setup, voltage, "voltage", "V", z->record_every, convert)) &&
           setup->add_map(setup, repeats ? "kick_windows" : "kick");
}

static void review(const void *self, kd_review *ahead)
{
    const impedance *z = self;
    if (z->sampling == POINTS && z->layout.remembers)
        warn_if_past_the_turn(ahead, z->counts);
}

/* `last_center` (s) is that of the turn before. */
static void set_modes(const impedance *z, const kd_reference *reference, double last_center,
                      kd_constants *c)
{
    const smoothing kernel = present_kernel(z, reference);
    const double gap =
        gap_since(reference->turn > 0 ? last_center : last_center_at(z->counts, c->stretch),
                  z->counts, reference);
    c->fixed_modes = (int32_t)z->plan.mode_count;
    c->mode_count = (int32_t)(z->plan.mode_count + z->moving_count);
    c->gap = gap;
    c->remembers = z->layout.remembers;
    for (int64_t k = 0; k < z->plan.mode_count; k++) {
        const kd_mode own =
            z->sampling == CONVERGED ? smooth_mode(&z->plan.modes[k], &kernel) : z->plan.modes[k];
        c->modes[k] = carried(&own, gap, &z->layout, &c->train, reference->period);
    }
    read_moving_modes(z);
    for (int64_t k = 0; k < z->moving_count; k++) {
        const kd_mode *own = &z->moving[k];
        kd_mode unit = {1, 0, own->omega, own->decay};
        if (z->sampling == CONVERGED)
            unit = is_carried(z, own, &kernel) ? smooth_mode(&unit, &kernel)
                                               : (kd_mode){0, 0, own->omega, own->decay};
        carried_mode *mode = &c->modes[c->fixed_modes + k];
        *mode = carried(&unit, gap, &z->layout, &c->train, reference->period);
        mode->drive = phasor_of(own->real, own->imaginary);
    }
}

static void set_rows(const impedance *z, const kd_reference *reference, kd_constants *c)
{
    c->train.ahead = (int32_t)z->near.ahead;
    c->train.behind = (int32_t)z->near.behind;
    c->train.stride = (int32_t)z->near.stride;
    c->train.turns = c->train.kept = (int32_t)turns_of(z, z->near.behind);
    c->train.future = (int32_t)turns_of(z, z->near.ahead);
    c->train.newest = c->train.turns > 0 ? (int32_t)(reference->turn % c->train.turns) : 0;
    c->convolves = convolves(z);
    c->train.echoes = z->sampling == CONVERGED && reference->turn == 0 && wraps_at_once(&z->plan);
}

/* Of the turn before, in s. */
typedef union {
    double period;      /* if converged */
    double last_center; /* with points */
} turn_before;

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const impedance *z = self;
    turn_before *before = state;
    kd_constants *c = constants;
    c->train = z->train;
    c->stretch = kd_stretch(z->counts, reference);
    c->train.width = z->layout.width * c->stretch;
    c->train.pitch = z->counts->windows.pitch * c->stretch;
    c->layout = lay_out_windows(z->counts, reference);
    c->guards = guards_of(z);
    c->first_center = (kd_real)(z->counts->from * c->stretch + (0.5 - c->guards) * c->train.width);
    c->last = (kd_real)(c->train.bins + 2 * c->guards - 1);
    c->points = (int32_t)z->points;
    c->shift = reference->period / c->train.width;
    c->factor = z->factor;
    c->charge = reference->charge;
    c->strength = -reference->charge * KD_ELEMENTARY_CHARGE * reference->weight;
    set_rows(z, reference, c);
    if (z->sampling == POINTS) {
        c->inductance =
            z_over_n_of(z) * reference->period / (2 * KD_PI * c->train.width * c->train.width);
        set_modes(z, reference, before->last_center, c);
        before->last_center = last_center_at(z->counts, c->stretch);
        if (z->near.stride > 0)
            fill_points(z, c->stretch, c->response);
        return;
    }
    const double period = before->period > 0 ? before->period : reference->period;
    set_modes(z, reference,
              last_center_at(z->counts, z->layout.moves ? period / z->layout.period : 1), c);
    before->period = reference->period;
    if (z->near.stride > 0)
        fill_converged(z, reference, reference->period - period, c->response);
}

/* Each mode sums a geometric series over the turns, less the term for which an echo stands in. */
static void charge_mode(int32_t number, const kd_constants *c)
{
    const carried_mode *mode = &c->modes[number];
    mode_link *groups = links_of(number, c) + c->train.pieces, *turn = groups + c->train.groups;
    phasor factor = mode->round, added = phasor_of(0, 0);
    for (const mode_link *group = groups; group < turn; group++) {
        factor = times(factor, group->factor);
        added = times_plus(added, group->factor, group->added);
    }
    turn->added = over(added, minus(phasor_of(1, 0), factor));
    if (mode->echo.re != 0 || mode->echo.im != 0)
        turn->added = minus(turn->added, added);
}

static void charge(const void *self, void *work, const void *constants)
{
    const impedance *z = self;
    const kd_constants *c = constants;
    const int64_t length = z->counts->length;
    (void)work;
    for (int32_t number = 0; number < c->mode_count; number++)
        charge_mode(number, c);
    for (int64_t slot = 0; slot < c->train.turns; slot++)
        memcpy(c->memory + slot * length, c->counts, (size_t)length * sizeof(double));
    /* A point of the grid inherits only from later ones. */
    for (int32_t k = z->response ? c->points - 1 : -1; k >= 0; k--) {
        age(k, c);
        remember(k, c);
    }
}

static const kd_buffer *inspected(const void *self)
{
    const impedance *z = self;
    return z->sampling == CONVERGED ? z->counts : NULL;
}

static void inspect(const void *self, const void *counts, kd_review *now)
{
    const impedance *z = self;
    warn_of_unresolved_beam(now, "profile", z->profile, counts, z->layout.windows, z->layout.bins);
}

static const char *defaults_of(const char *version)
{
    return strcmp(version, "1.0") == 0 ? "{\"sampling\": \"points\", \"multi_turn\": \"none\"}"
                                       : NULL;
}

static const void *extension(const char *name)
{
    static const kd_ext_inspection inspection = {inspected, inspect};
    static const kd_ext_defaults defaults = {defaults_of};
    static const kd_ext_memory memory = {.lasts = lasts, .charge = charge};
    if (strcmp(name, KD_EXT_MOVING_SOURCES) == 0)
        return name;
    if (strcmp(name, KD_EXT_MEMORY) == 0)
        return &memory;
    if (strcmp(name, KD_EXT_INSPECTION) == 0)
        return &inspection;
    return strcmp(name, KD_EXT_DEFAULTS) == 0 ? &defaults : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "impedance",
    .version = "1.1",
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
    .extension = extension,
};
