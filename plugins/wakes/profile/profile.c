#include "kernel.h"

#include "../../common/profile.h"
#include "../../common/subjects.h"

#include <math.h>

enum { NEAREST, LINEAR };
enum { MOST_BINS = 1 << 27 };

typedef struct {
    int64_t bins;
    double from, to;
    int weights;
    bool follows_rf;
    int64_t harmonic;
    kd_numbers buckets;
    int64_t every, record_every;

    kd_buffer shape; /* of the counts */
} profile;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(profile, bins, KD_INTEGER), .range = KD_BETWEEN(2, MOST_BINS),
     .help = "number of equal bins in a window"},
    {KD_PARAMETER(profile, from, KD_NUMBER), .unit = "s", .help = "dt where the first bin starts"},
    {KD_PARAMETER(profile, to, KD_NUMBER), .unit = "s", .help = "dt where the last bin ends"},
    {KD_PARAMETER(profile, weights, KD_CHOICE), .words = KD_WORDS("nearest", "linear"),
     .fallback = "\"nearest\"",
     .help = "linear shares a particle between two bins, for less noise"},
    {KD_PARAMETER(profile, follows_rf, KD_BOOLEAN), .fallback = "false",
     .help = "from and to are those of turn 0, and stretch with the revolution period"},
    {KD_PARAMETER(profile, harmonic, KD_INTEGER), .range = KD_BETWEEN(1, 1e7),
     .absent = "one window",
     .help = "repeats the window in each filled bucket of this harmonic, and follows the RF"},
    {KD_PARAMETER(profile, buckets, KD_NUMBERS), .range = KD_AT_LEAST(0),
     .absent = "those of the beam", .help = "the filled buckets, in increasing order"},
    {KD_PARAMETER(profile, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1", .help = "counts in turns 0, every, 2 every, ..."},
    RECORD_EVERY(profile),
    {0}};

static bool list_windows(profile *wall, kd_setup *setup)
{
    static const int64_t only[] = {0};
    const double period = setup->reference->period;
    if (wall->harmonic == 0) {
        wall->shape.windows = (kd_windows){wall->follows_rf, only, 0, period};
        return wall->buckets.count == 0 ||
               setup->fail(setup, "harmonic", "missing; it says what \"buckets\" are");
    }
    const int64_t count = wall->buckets.count ? wall->buckets.count : setup->bunch_count;
    const double pitch = period / (double)wall->harmonic;
    if (count == 0)
        return setup->fail(setup, "buckets",
                           "missing; the lattice generates no beam to take them from");
    if (count > 1 && wall->to - wall->from > pitch * (1 + 1e-3))
        return setup->fail(
            setup, "to",
            "a window of %g s is longer than a bucket of %.9g s; shorten it, or lower \"harmonic\"",
            wall->to - wall->from, pitch);
    if ((double)count * (double)wall->bins > MOST_BINS)
        return setup->fail(setup, "bins",
                           "%lld windows of them are too many; the limit is %d bins in all",
                           (long long)count, MOST_BINS);
    int64_t *buckets = setup->allocate(setup, count, sizeof *buckets);
    for (int64_t i = 0; buckets && i < count; i++) {
        const double bucket =
            wall->buckets.count ? wall->buckets.values[i] : (double)setup->bunches[i].bucket;
        if (bucket != floor(bucket) || bucket >= (double)wall->harmonic ||
            (i > 0 && bucket <= (double)buckets[i - 1]))
            return setup->fail(setup, "buckets",
                               "%g does not fit; give increasing whole numbers below \"harmonic\"",
                               bucket);
        buckets[i] = (int64_t)bucket;
    }
    wall->shape.windows = (kd_windows){count, buckets, pitch, period};
    return buckets != NULL;
}

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    convert_bins(&((const profile *)self)->shape, ((const kd_constants *)constants)->stretch,
                 contents, values);
}

static kd_buffer *add_counts(const profile *wall, kd_setup *setup)
{
    static const char outside[] =
        "outside the profile's window, where they neither drive nor feel a wake; "
        "move \"from\" and \"to\" to cover the beam";
    const kd_buffer *shape = &wall->shape;
    const bool plain = wall->weights == NEAREST && wall->harmonic == 0;
    if (plain ? !setup->add_buffer(setup, "slots", 0) : !add_slots(setup, shape))
        return NULL;
    if (wall->weights == LINEAR) {
        kd_buffer *counts = add_on_bins(setup, "counts", shape);
        if (counts)
            counts->shared = true;
        return setup->add_deposit(setup, "share", "shares", shape->length + window_count(shape),
                                  wall->every, outside) &&
                       setup->add_solve(setup, "spread", shape->length, wall->every)
                   ? counts
                   : NULL;
    }
    kd_buffer *counts = setup->add_deposit(setup, plain ? "bin" : "bin_in_windows", "counts",
                                           shape->length, wall->every, outside);
    if (!counts || !setup->add_buffer(setup, "shares", 0))
        return NULL;
    counts->from = shape->from;
    counts->to = shape->to;
    counts->windows = shape->windows;
    return counts;
}

static bool create(void *self, kd_setup *setup)
{
    profile *wall = self;
    if (!(wall->to > wall->from))
        return setup->fail(setup, "to", "%g is not above \"from\" (%g)", wall->to, wall->from);
    if (wall->record_every % wall->every != 0)
        return setup->fail(setup, "record_every",
                           "it would record stale counts; make it a multiple of \"every\"");
    wall->shape = (kd_buffer){.from = wall->from, .to = wall->to};
    if (!list_windows(wall, setup))
        return false;
    wall->shape.length = wall->bins * window_count(&wall->shape);
    const double width = bin_width(&wall->shape);
    const double end =
        window_start(&wall->shape, window_count(&wall->shape) - 1) + (wall->to - wall->from);
    const double reach = fabs(wall->from) + fabs(end);
    if ((kd_real)(reach + width / 8) == (kd_real)reach)
        return setup->fail(setup, "bins",
                           "%s precision cannot resolve bins of %g s at dt = %g s; use %s",
                           KD_SINGLE ? "single" : "double", width, end,
                           KD_SINGLE ? "double precision or fewer bins" : "fewer bins");
    kd_buffer *counts = add_counts(wall, setup);
    if (counts)
        counts->every = wall->every;
    return counts && (!wall->record_every ||
                      record_bins(setup, counts, "counts", "", wall->record_every, convert));
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const profile *wall = self;
    kd_constants *c = constants;
    (void)state;
    c->layout = lay_out_windows(&wall->shape, reference);
    c->end = (kd_real)wall->bins;
    c->bins = (int32_t)wall->bins;
    c->gaps = (int32_t)(wall->shape.length + window_count(&wall->shape));
    c->stretch = kd_stretch(&wall->shape, reference);
    if (wall->weights == LINEAR) {
        /* Half a bin before a window has a share in it, as far as the bucket has room. */
        const double pitch = wall->shape.windows.pitch, width = bin_width(&wall->shape);
        const double margin = fmin(width, fmax(0, pitch - (wall->to - wall->from))) / 2;
        c->layout.from = (kd_real)((wall->from - margin) * c->stretch);
        c->lead = (kd_real)(0.5 - margin / width);
        const bool round = window_count(&wall->shape) == 1 &&
                           fabs(wall->to - wall->from - reference->period / c->stretch) < width / 2;
        c->outer = !isfinite(reference->wrap) ? DROPPED : (round ? WRAPPED : KEPT);
    }
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "profile",
    .version = "1.0",
    .help = "Counts the particles in bins of dt, into the buffer \"counts\", for the elements that "
            "name it",
    .parameters = parameters,
    .example = "{\"bins\": 100, \"from\": 0, \"to\": 5e-9}",
    .self_size = sizeof(profile),
    .create = create,
    .turn = turn,
    .extension = steady_about_wakes,
};
