#include "kernel.h"

#include "../../common/subjects.h"
#include "../filled_buckets.h"

enum { MOST_SLICES = 1 << 22 }; /* of all windows */

typedef struct {
    int64_t bins;
    double from, to;
    int64_t harmonic;
    kd_numbers buckets;
    int64_t record_every;

    kd_buffer shape;
    kd_field fields[6];
} slices;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(slices, bins, KD_INTEGER), .range = KD_BETWEEN(1, 100000),
     .help = "number of equal slices in a window"},
    {KD_PARAMETER(slices, from, KD_NUMBER), .unit = "s", .help = "dt where the first slice starts"},
    {KD_PARAMETER(slices, to, KD_NUMBER), .unit = "s", .help = "dt where the last slice ends"},
    FILLED_BUCKETS(slices),
    {KD_PARAMETER(slices, record_every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .absent = "never", .help = "records counts and centroids in turns 0, record_every, ..."},
    {0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    const slices *own = self;
    const double *sums = contents;
    const int64_t n = own->shape.length;
    convert_bins(&own->shape, own->harmonic ? ((const kd_constants *)constants)->stretch : 1, sums,
                 values);
    values += window_count(&own->shape) + 1;
    for (int64_t i = 0; i < n; i++) {
        values[n + i] = OFFSET_UNIT * kd_deposit_sum(sums, n, i, 0) / values[i];
        values[2 * n + i] = OFFSET_UNIT * kd_deposit_sum(sums, n, i, 1) / values[i];
    }
}

static bool create(void *self, kd_setup *setup)
{
    slices *own = self;
    if (!(own->to > own->from))
        return setup->fail(setup, "to", "%g is not above \"from\" (%g)", own->to, own->from);
    kd_buffer *shape = &own->shape;
    *shape = (kd_buffer){.length = own->bins, .from = own->from, .to = own->to};
    if (!repeat_window(shape, own->harmonic, own->buckets, MOST_SLICES, setup) ||
        !(own->harmonic ? check_precision(shape, setup) && add_slots(setup, shape)
                        : setup->add_buffer(setup, "slots", 0) != NULL))
        return false;
    kd_buffer *window = setup->add_buffer(setup, "window", 2);
    kd_buffer *sums = setup->add_deposit(
        setup, own->harmonic ? "offsets_in_windows" : "offsets", "sums", shape->length, 1,
        "outside the slices, where they neither drive nor feel a wake; move "
        "\"from\" and \"to\" to cover the beam, unless it has left because it is unstable or "
        "mismatched");
    if (!window || !sums)
        return false;
    ((double *)window->initial)[0] = own->from;
    ((double *)window->initial)[1] = own->to;
    window->windows = sums->windows = shape->windows;
    own->fields[0] = (kd_field){"window_start", "s", window_count(shape)};
    own->fields[1] = (kd_field){"bin_width", "s", 0};
    own->fields[2] = (kd_field){"counts", "", shape->length};
    own->fields[3] = (kd_field){"mean_x", "m", shape->length};
    own->fields[4] = (kd_field){"mean_y", "m", shape->length};
    return !own->record_every ||
           setup->add_record(setup, sums, own->record_every, own->fields, convert);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const slices *own = self;
    kd_constants *c = constants;
    (void)state;
    c->layout = lay_out_windows(&own->shape, reference);
    c->end = (kd_real)own->bins;
    c->bins = (int32_t)own->bins;
    c->stretch = kd_stretch(&own->shape, reference);
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "slices",
    .version = "1.0",
    .help = "Counts the particles and finds their centroid in slices of dt, for a wake",
    .parameters = parameters,
    .example = "{\"bins\": 50, \"from\": 0, \"to\": 5e-9, \"record_every\": 2}",
    .self_size = sizeof(slices),
    .create = create,
    .turn = turn,
    .extension = steady_about_wakes,
};
