#include "kernel.h"

#include "../../common/sliced.h"
#include "../../common/subjects.h"
#include "../resolution.h"
#include "converged.h"
#include "points.h"
#include "train.h"

#include <kickdrift/ext/defaults.h>

enum { MOST_SAMPLES = 1 << 24 };

static const struct {
    int moment, term;
} routes[MOST_PARTS] = {
    [KD_LONGITUDINAL] = {OF_COUNT, TO_DE},   [KD_CONSTANT_X] = {OF_COUNT, TO_PX},
    [KD_CONSTANT_Y] = {OF_COUNT, TO_PY},     [KD_DIPOLE_X] = {OF_X, TO_PX},
    [KD_DIPOLE_Y] = {OF_Y, TO_PY},           [KD_DIPOLE_XY] = {OF_Y, TO_PX},
    [KD_DIPOLE_YX] = {OF_X, TO_PY},          [KD_QUADRUPOLE_X] = {OF_COUNT, PX_BY_X},
    [KD_QUADRUPOLE_Y] = {OF_COUNT, PY_BY_Y}, [KD_QUADRUPOLE_XY] = {OF_COUNT, PX_BY_Y},
    [KD_QUADRUPOLE_YX] = {OF_COUNT, PY_BY_X}};

static const kd_parameter parameters[] = {
    {KD_PARAMETER(wake, slices, KD_TEXT), .help = "name of the slices that drive it"},
    {KD_PARAMETER(wake, sources, KD_SOURCES),
     .help = "transverse ones, and longitudinal ones other than inductive"},
    {KD_PARAMETER(wake, sampling, KD_CHOICE), .words = KD_WORDS("converged", "points"),
     .fallback = "\"converged\"",
     .help = "the continuous convolution, or the wake from centre to centre as in PyHEADTAIL"},
    {KD_PARAMETER(wake, turns, KD_INTEGER), .range = KD_BETWEEN(1, 10000),
     .words = KD_WORDS("auto"), .fallback = "\"auto\"",
     .help = "passages that it adds up, this one included; auto takes all that still act"},
    {0}};

static int64_t blocks_of(const wake *w)
{
    return (is_train(w) ? 1 : w->turns + w->future) + (w->mode_count > 0);
}

static bool lay_out(wake *w, kd_setup *setup)
{
    if (!(w->sums = use_slices(setup, w->slices, &w->bins)))
        return false;
    premises(setup)->is_fresh(setup, "slices", w->sums);
    lay_out_train(&w->bins, &w->layout, &w->train);
    if (is_train(w) && w->sampling == POINTS)
        return setup->fail(setup, "sampling",
                           "points need slices that stand still, and \"%s\" has a \"harmonic\"; "
                           "leave out one of the two",
                           w->slices);
    w->first_beta = setup->reference->beta;
    w->automatic = w->turns == KD_WORD(0);
    w->turns = w->automatic ? 1 : w->turns;
    w->layout.remembers = w->automatic || w->turns > 1;
    w->layout.turns = w->automatic ? 0 : w->turns;
    lay_out_turns(&w->layout, setup);
    return w->turns * lags_of(w) <= MOST_SAMPLES / MOST_PARTS ||
           setup->fail(setup, "turns", "%lld of %lld slices are too many; lower one of them",
                       (long long)w->turns, (long long)w->layout.bins);
}

static bool add_recent(const wake *w, kd_setup *setup)
{
    kd_buffer *recent = setup->add_buffer(setup, "recent", w->count * lags_of(w));
    if (!recent)
        return false;
    recent->constant = true;
    for (int i = 0; i < w->count; i++) {
        double *values = (double *)recent->initial + i * lags_of(w);
        if (w->sampling == CONVERGED)
            sample_own_window(&w->channels[i].near, true, values);
        else
            sample_points(w, &w->channels[i], 0, values);
        for (int64_t lag = 0; lag < lags_of(w); lag++)
            if (!isfinite(values[lag]))
                return setup->fail(setup, NULL,
                                   "its wake is not finite; check the size of its parameters");
    }
    return true;
}

static bool add_window_sums(const wake *w, kd_setup *setup)
{
    return add_recent(w, setup) && setup->add_buffer(setup, "slots", 0) &&
           setup->add_buffer(setup, "buckets", 0) &&
           setup->add_buffer(setup, "links", w->mode_count) &&
           setup->add_solve(setup, "remember", w->layout.bins + w->mode_count, 1) &&
           setup->add_solve(setup, "convolve", blocks_of(w) * w->count * w->layout.bins, 1);
}

static void find_reach(wake *w)
{
    if (is_train(w)) {
        count_rows(w);
        return;
    }
    if (w->sampling == CONVERGED)
        count_passages(w);
    w->train.kept = (int32_t)w->turns;
    w->train.future = (int32_t)w->future;
    w->train.stride = (int32_t)w->stride;
}

static bool create(void *self, kd_setup *setup)
{
    static const char *const maps[][2] = {[CONVERGED] = {"kick_each_smoothly", "kick_smoothly"},
                                          [POINTS] = {"kick_each", "kick_slices"}};
    static const char *const train_maps[] = {"kick_each_of_train", "kick_train"};
    wake *w = self;
    const bool converged = w->sampling == CONVERGED;
    if (!lay_out(w, setup) ||
        !(w->channels = setup->allocate(setup, MOST_CHANNELS, sizeof *w->channels)) ||
        !(converged ? prepare_converged(w, setup) : prepare_points(w, setup)))
        return false;
    find_reach(w);
    bool plain = true;
    for (int i = 0; i < w->count; i++) {
        plain &= routes[w->channels[i].part].term <= TO_PY;
        w->mode_count += w->channels[i].plan.mode_count;
    }
    const int64_t slices = w->bins.length, terms = plain && converged ? TO_PY + 1 : TERMS;
    return (is_train(w) ? add_train_sums(w, setup) : add_window_sums(w, setup)) &&
           setup->add_buffer(setup, "others", others_length(w)) &&
           setup->add_buffer(setup, "modes", w->mode_count) &&
           setup->add_buffer(setup, "channel", w->count) &&
           setup->add_buffer(setup, "moments", slices * MOMENTS * w->train.kept) &&
           setup->add_buffer(setup, "shares", blocks_of(w) * w->count * slices) &&
           setup->add_buffer(setup, "kicks", converged ? 0 : terms * (slices + 1)) &&
           setup->add_buffer(setup, "knots",
                             converged ? terms * (slices + 2 * w->layout.windows) : 0) &&
           setup->add_solve(setup, converged ? "tabulate" : "combine", terms * slices, 1) &&
           setup->add_map(setup, (is_train(w) ? train_maps : maps[w->sampling])[plain]);
}

/* `last_period` (s) is that of the turn before. */
static void set_channels(const wake *w, const kd_reference *reference, double last_period,
                         kd_constants *c)
{
    window_train *train = &c->train;
    const smoothing kernel = smoothing_for(train->width, false);
    const double gap = is_train(w)
                           ? gap_since(last_center_at(&w->bins, last_period / w->layout.period),
                                       &w->bins, reference)
                           : reference->period - (train->bins - 1) * train->width;
    train->echoes = w->sampling == CONVERGED && reference->turn == 0;
    for (int i = 0; train->echoes && i < w->count; i++)
        train->echoes = wraps_at_once(&w->channels[i].plan);
    int32_t number = 0;
    for (int i = 0; i < w->count; i++) {
        const wake_channel *own = &w->channels[i];
        for (int64_t k = 0; k < own->plan.mode_count; k++) {
            const kd_mode m = w->sampling == CONVERGED ? smooth_mode(&own->plan.modes[k], &kernel)
                                                       : own->plan.modes[k];
            c->modes[number++] = carried(&m, gap, &w->layout, train, reference->period);
        }
        c->channel[i].moment = (unsigned char)routes[own->part].moment;
        c->channel[i].term = (unsigned char)routes[own->part].term;
        c->channel[i].follows_speed = own->follows_speed;
        c->channel[i].end_mode = number;
    }
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const wake *w = self;
    double *period = state;
    kd_constants *c = constants;
    const double last_period = *period > 0 ? *period : reference->period,
                 growth = reference->period - last_period,
                 stretch = kd_stretch(&w->bins, reference);
    *period = reference->period;
    c->layout = lay_out_windows(&w->bins, reference);
    c->train = w->train;
    c->train.width = w->layout.width * stretch;
    c->train.pitch = w->bins.windows.pitch * stretch;
    c->train.newest = (int32_t)(reference->turn % w->train.kept);
    c->slices = (int32_t)w->bins.length;
    c->end = (kd_real)w->layout.bins;
    c->first_center = (kd_real)(w->bins.from - w->layout.width / 2);
    c->last = (kd_real)(w->layout.bins + 1);
    c->channels = w->count;
    c->blocks = (int32_t)blocks_of(w);
    c->mode_count = (int32_t)w->mode_count;
    c->recalled = (int32_t)recalled_turns(w);
    c->oldest = c->recalled > 0 ? (int32_t)(reference->turn % c->recalled) : 0;
    c->longitudinal =
        -reference->charge * reference->charge * KD_ELEMENTARY_CHARGE * reference->weight;
    c->transverse = -c->longitudinal / (reference->beta * reference->momentum);
    c->speed = reference->beta / w->first_beta;
    set_channels(w, reference, last_period, c);
    if (is_train(w))
        fill_train(w, reference->period, growth, c->others);
    else if (others_length(w) > 0)
        (w->sampling == CONVERGED ? fill_converged : fill_points)(w, reference->period, growth,
                                                                  c->others);
}

static const kd_buffer *inspected(const void *self)
{
    const wake *w = self;
    return w->sampling == CONVERGED ? w->sums : NULL;
}

static void inspect(const void *self, const void *sums, kd_review *now)
{
    const wake *w = self;
    warn_of_unresolved_beam(now, "slices", w->slices, sums, w->layout.windows, w->layout.bins);
}

static const char *defaults_of(const char *version)
{
    return strcmp(version, "1.0") == 0 ? "{\"sampling\": \"points\", \"turns\": 1}" : NULL;
}

static const void *extension(const char *name)
{
    static const kd_ext_inspection inspection = {inspected, inspect};
    static const kd_ext_defaults defaults = {defaults_of};
    if (strcmp(name, KD_EXT_INSPECTION) == 0)
        return &inspection;
    return strcmp(name, KD_EXT_DEFAULTS) == 0 ? &defaults : about_wakes(name);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "wake",
    .version = "1.1",
    .help = "Kicks each slice by the dipolar, quadrupolar and longitudinal wakes of the others",
    .parameters = parameters,
    .example = "{\"slices\": \"slices\", \"turns\": 3, \"sources\": [{\"type\": "
               "\"transverse_resonator\", \"shunt_impedance\": 1e7, \"frequency\": 5e8, "
               "\"quality_factor\": 1e4, \"shape\": \"horizontal_plates\"}]}",
    .self_size = sizeof(wake),
    .create = create,
    .turn = turn,
    .state_size = sizeof(double),
    .takes_windows = true,
    .extension = extension,
};
