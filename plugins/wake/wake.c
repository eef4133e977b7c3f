#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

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

typedef struct {
    const char *slices;
    kd_sources sources;
    int sampling;
    int64_t turns;

    int64_t bins, lags;
    double from, to, width, period; /* s; the last in turn 0 */
    int count;
    kd_wake_part parts[MOST_PARTS];
    double *earlier; /* as in turn 0 */
} wake;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(wake, slices, KD_TEXT), .help = "name of the slices that drive it"},
    {KD_PARAMETER(wake, sources, KD_SOURCES),
     .help = "transverse ones, and any that has a longitudinal wake function"},
    {KD_PARAMETER(wake, sampling, KD_CHOICE), .words = KD_WORDS("points"),
     .fallback = "\"points\"", .help = "takes the wake from centre to centre, as PyHEADTAIL does"},
    {KD_PARAMETER(wake, turns, KD_INTEGER), .range = KD_BETWEEN(1, 10000), .fallback = "1",
     .help = "passages that it adds up, this one included"},
    {0}};

static double part_of(const kd_source *source, kd_wake_part part, double time)
{
    if (source->plugin->wake_part)
        return source->plugin->wake_part(source->self, part, time);
    return part == KD_LONGITUDINAL ? source->plugin->wake(source->self, time) : 0;
}

static double time_of(const wake *w, int64_t lag, double age)
{
    return (double)(lag - (w->bins - 1)) * w->width + age;
}

static bool check_source(const wake *w, int64_t index, bool *acts, kd_setup *setup)
{
    const kd_source *source = &w->sources.items[index];
    const kd_plugin *plugin = source->plugin;
    char key[40];
    (void)snprintf(key, sizeof key, "sources[%lld]", (long long)index);
    if (!plugin->wake_part &&
        (!plugin->wake || (plugin->by_spectrum && plugin->by_spectrum(source->self))))
        return setup->fail(setup, key,
                           "this \"%s\" has no wake function; move it to an \"impedance\" element",
                           plugin->type);
    if (plugin->resonance && plugin->resonance(source->self) * w->width > 0.1)
        setup->warn(setup, key,
                    "the wake is undersampled, with %.3g slices a period; give at least 10",
                    1 / (plugin->resonance(source->self) * w->width));
    for (kd_wake_part part = 0; part < (kd_wake_part)MOST_PARTS; part++)
        for (int64_t i = 0; i < w->turns * w->lags; i++) {
            const int64_t age = i / w->lags;
            const double time = time_of(w, i % w->lags, (double)age * w->period);
            const double value = part_of(source, part, time);
            if (!isfinite(value))
                return setup->fail(setup, key,
                                   "its wake is not known %g s behind a slice; extend it, or lower "
                                   "\"turns\" or the slices' span",
                                   time);
            acts[part] |= value != 0;
        }
    return true;
}

/* All parts, for a passage `age` (s) ago. What a ramp takes beyond the end of a table is 0. */
static void sample(const wake *w, double age, double *table)
{
    for (int64_t i = 0; i < w->count * w->lags; i++) {
        table[i] = 0;
        for (int64_t k = 0; k < w->sources.count; k++) {
            const double value =
                part_of(&w->sources.items[k], w->parts[i / w->lags], time_of(w, i % w->lags, age));
            table[i] += isnan(value) ? 0 : value;
        }
    }
}

/* Going back, each period was shorter than the next by `growth`. */
static void sample_earlier(const wake *w, double period, double growth, double *table)
{
    double age = 0;
    for (int64_t k = 1; k < w->turns; k++) {
        age += period - (double)k * growth;
        sample(w, age, table + (k - 1) * w->count * w->lags);
    }
}

static int64_t earlier_length(const wake *w)
{
    return (w->turns - 1) * w->count * w->lags;
}

static bool find_parts(wake *w, kd_setup *setup)
{
    bool acts[MOST_PARTS] = {0};
    if (w->turns * w->lags > MOST_SAMPLES / MOST_PARTS)
        return setup->fail(setup, "turns", "%lld of %lld slices are too many; lower one of them",
                           (long long)w->turns, (long long)w->bins);
    if (w->turns > 1 && (double)(w->bins - 1) * w->width > w->period)
        return setup->fail(setup, "slices", "they span more than a turn of %g s; shorten them",
                           w->period);
    for (int64_t index = 0; index < w->sources.count; index++)
        if (!check_source(w, index, acts, setup))
            return false;
    for (kd_wake_part part = 0; part < (kd_wake_part)MOST_PARTS; part++)
        if (acts[part])
            w->parts[w->count++] = part;
    if (w->count == 0)
        w->parts[w->count++] = KD_DIPOLE_X;
    return true;
}

static bool create(void *self, kd_setup *setup)
{
    wake *w = self;
    const kd_buffer *window = setup->use_buffer(setup, "slices", w->slices, "window");
    const kd_buffer *sums = setup->use_buffer(setup, "slices", w->slices, "sums");
    if (!window || !sums)
        return false;
    w->bins = sums->length / SUM_ROWS;
    w->lags = 2 * w->bins - 1;
    w->from = ((const double *)window->initial)[0];
    w->to = ((const double *)window->initial)[1];
    w->width = (w->to - w->from) / (double)w->bins;
    w->period = setup->reference->period;
    const kd_buffer *recent =
        find_parts(w, setup) ? setup->add_buffer(setup, "recent", w->count * w->lags) : NULL;
    if (!recent || !(w->earlier = setup->allocate(setup, earlier_length(w) + 1, sizeof(double))))
        return false;
    sample(w, 0, recent->initial);
    sample_earlier(w, w->period, 0, w->earlier);
    bool plain = true;
    for (int i = 0; i < w->count; i++)
        plain &= routes[w->parts[i]].term <= TO_PY;
    const int64_t shares = w->turns * w->count * w->bins;
    return setup->add_buffer(setup, "earlier", earlier_length(w)) &&
           setup->add_buffer(setup, "moments", w->turns * MOMENTS * w->bins) &&
           setup->add_buffer(setup, "shares", shares) &&
           setup->add_buffer(setup, "kicks", TERMS * (w->bins + 1)) &&
           setup->add_solve(setup, "remember", w->bins, 1) &&
           setup->add_solve(setup, "convolve", shares, 1) &&
           setup->add_solve(setup, "combine", TERMS * w->bins, 1) &&
           setup->add_map(setup, plain ? "kick_slices" : "kick_each");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const wake *w = self;
    double *last_period = state;
    kd_constants *c = constants;
    const double growth = *last_period > 0 ? reference->period - *last_period : 0;
    *last_period = reference->period;
    c->from = (kd_real)w->from;
    c->per_bin = (kd_real)((double)w->bins / (w->to - w->from));
    c->end = (kd_real)w->bins;
    c->bins = (int32_t)w->bins;
    c->turns = (int32_t)w->turns;
    c->parts = w->count;
    c->newest = (int32_t)(reference->turn % w->turns);
    for (int i = 0; i < w->count; i++) {
        c->moment[i] = routes[w->parts[i]].moment;
        c->term[i] = routes[w->parts[i]].term;
    }
    c->longitudinal =
        -reference->charge * reference->charge * KD_ELEMENTARY_CHARGE * reference->weight;
    c->transverse = -c->longitudinal / (reference->beta * reference->momentum);
    if (w->turns > 1 && reference->period == w->period && growth == 0)
        memcpy(c->earlier, w->earlier, (size_t)earlier_length(w) * sizeof(double));
    else
        sample_earlier(w, reference->period, growth, c->earlier);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "wake",
    .version = "1.0",
    .help = "Kicks each slice by the dipolar, quadrupolar and longitudinal wakes of the others",
    .parameters = parameters,
    .example = "{\"slices\": \"slices\", \"turns\": 3, \"sources\": [{\"type\": "
               "\"transverse_resonator\", \"shunt_impedance\": 1e7, \"frequency\": 5e8, "
               "\"quality_factor\": 1e4, \"shape\": \"horizontal_plates\"}]}",
    .self_size = sizeof(wake),
    .create = create,
    .turn = turn,
    .state_size = sizeof(double),
};
