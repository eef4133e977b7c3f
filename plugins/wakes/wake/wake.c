#include "kernel.h"

#include "../../common/subjects.h"
#include "../resolution.h"
#include "converged.h"
#include "points.h"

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
    return w->turns + w->future + (w->mode_count > 0);
}

static bool lay_out(wake *w, kd_setup *setup)
{
    const kd_buffer *window = setup->use_buffer(setup, "slices", w->slices, "window");
    w->sums = setup->use_buffer(setup, "slices", w->slices, "sums");
    if (!window || !w->sums)
        return false;
    const int64_t bins = w->sums->length / SUM_ROWS;
    w->from = ((const double *)window->initial)[0];
    w->to = ((const double *)window->initial)[1];
    w->first_beta = setup->reference->beta;
    w->automatic = w->turns == KD_WORD(0);
    w->turns = w->automatic ? 1 : w->turns;
    w->layout = (wake_layout){.bins = bins,
                              .windows = 1,
                              .width = (w->to - w->from) / (double)bins,
                              .rows_a_turn = 1,
                              .remembers = w->automatic || w->turns > 1,
                              .turns = w->automatic ? 0 : w->turns};
    lay_out_turns(&w->layout, setup);
    return w->turns * lags_of(w) <= MOST_SAMPLES / MOST_PARTS ||
           setup->fail(setup, "turns", "%lld of %lld slices are too many; lower one of them",
                       (long long)w->turns, (long long)bins);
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

static bool create(void *self, kd_setup *setup)
{
    static const char *const maps[][2] = {[CONVERGED] = {"kick_each_smoothly", "kick_smoothly"},
                                          [POINTS] = {"kick_each", "kick_slices"}};
    wake *w = self;
    const bool converged = w->sampling == CONVERGED;
    if (!lay_out(w, setup) ||
        !(w->channels = setup->allocate(setup, MOST_CHANNELS, sizeof *w->channels)) ||
        !(converged ? prepare_converged(w, setup) : prepare_points(w, setup)))
        return false;
    bool plain = true;
    for (int i = 0; i < w->count; i++) {
        plain &= routes[w->channels[i].part].term <= TO_PY;
        w->mode_count += w->channels[i].plan.mode_count;
    }
    const int64_t bins = w->layout.bins, shares = blocks_of(w) * w->count * bins,
                  terms = plain && converged ? TO_PY + 1 : TERMS;
    return add_recent(w, setup) && setup->add_buffer(setup, "others", others_length(w)) &&
           setup->add_buffer(setup, "modes", w->mode_count) &&
           setup->add_buffer(setup, "channel", w->count) &&
           setup->add_buffer(setup, "moments", w->turns * MOMENTS * bins) &&
           setup->add_buffer(setup, "phasors", w->mode_count) &&
           setup->add_buffer(setup, "shares", shares) &&
           setup->add_buffer(setup, "kicks", converged ? 0 : terms * (bins + 1)) &&
           setup->add_buffer(setup, "knots", converged ? terms * (bins + 2) : 0) &&
           setup->add_solve(setup, "remember", bins + w->mode_count, 1) &&
           setup->add_solve(setup, "convolve", shares, 1) &&
           setup->add_solve(setup, converged ? "tabulate" : "combine", terms * bins, 1) &&
           setup->add_map(setup, maps[w->sampling][plain]);
}

static void set_channels(const wake *w, const kd_reference *reference, kd_constants *c)
{
    const smoothing kernel = smoothing_for(c->width, false);
    const double gap = reference->period - (c->bins - 1) * c->width;
    c->echoes = w->sampling == CONVERGED && reference->turn == 0;
    for (int i = 0; c->echoes && i < w->count; i++)
        c->echoes = wraps_at_once(&w->channels[i].plan);
    int32_t number = 0;
    for (int i = 0; i < w->count; i++) {
        const wake_channel *own = &w->channels[i];
        for (int64_t k = 0; k < own->plan.mode_count; k++) {
            const kd_mode m = w->sampling == CONVERGED ? smooth_mode(&own->plan.modes[k], &kernel)
                                                       : own->plan.modes[k];
            const phasor rate = {-m.decay, m.omega}, round = evolve(rate, gap), nothing = {0, 0};
            c->modes[number++] =
                (carried_mode){rate,
                               {m.real, m.imaginary},
                               evolve(rate, c->width),
                               round,
                               c->echoes && dies_within(&m, reference->period) ? round : nothing};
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
    double *last_period = state;
    kd_constants *c = constants;
    const double growth = *last_period > 0 ? reference->period - *last_period : 0;
    *last_period = reference->period;
    c->bins = (int32_t)w->layout.bins;
    c->width = w->layout.width;
    c->from = (kd_real)w->from;
    c->per_bin = (kd_real)(c->bins / (w->to - w->from));
    c->end = (kd_real)c->bins;
    c->first_center = (kd_real)(w->from - c->width / 2);
    c->last = (kd_real)(c->bins + 1);
    c->channels = w->count;
    c->blocks = (int32_t)blocks_of(w);
    c->turns = (int32_t)w->turns;
    c->future = (int32_t)w->future;
    c->newest = (int32_t)(reference->turn % w->turns);
    c->stride = (int32_t)w->stride;
    c->longitudinal =
        -reference->charge * reference->charge * KD_ELEMENTARY_CHARGE * reference->weight;
    c->transverse = -c->longitudinal / (reference->beta * reference->momentum);
    c->speed = reference->beta / w->first_beta;
    set_channels(w, reference, c);
    if (others_length(w) > 0)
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
    warn_of_unresolved_beam(now, "slices", w->slices, sums, 1, w->layout.bins);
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
    .extension = extension,
};
