#include "kernel.h"

#include "../../common/subjects.h"
#include "../filled_buckets.h"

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
    FILLED_BUCKETS(profile),
    {KD_PARAMETER(profile, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1", .help = "counts in turns 0, every, 2 every, ..."},
    RECORD_EVERY(profile),
    {0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    convert_bins(&((const profile *)self)->shape, ((const kd_constants *)constants)->stretch,
                 contents, values);
}

static kd_buffer *add_counts(const profile *wall, kd_setup *setup)
{
    static const char outside[] =
        "outside the profile's window, where they neither drive nor feel a wake; "
        "move \"from\" and \"to\" to cover the beam, unless it has left because it is unstable or "
        "mismatched";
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
    static const int64_t only[] = {0};
    profile *wall = self;
    if (!(wall->to > wall->from))
        return setup->fail(setup, "to", "%g is not above \"from\" (%g)", wall->to, wall->from);
    if (wall->record_every % wall->every != 0)
        return setup->fail(setup, "record_every",
                           "it would record stale counts; make it a multiple of \"every\"");
    wall->shape = (kd_buffer){.length = wall->bins,
                              .from = wall->from,
                              .to = wall->to,
                              .windows = {wall->follows_rf, only, 0, setup->reference->period}};
    if (!repeat_window(&wall->shape, wall->harmonic, wall->buckets, MOST_BINS, setup) ||
        !check_precision(&wall->shape, setup))
        return false;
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
