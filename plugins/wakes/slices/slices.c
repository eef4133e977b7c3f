#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>

typedef struct {
    int64_t bins;
    double from, to;
    int64_t record_every;
    kd_field fields[6];
} slices;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(slices, bins, KD_INTEGER), .range = KD_BETWEEN(1, 100000),
     .help = "number of equal slices"},
    {KD_PARAMETER(slices, from, KD_NUMBER), .unit = "s", .help = "dt where the first slice starts"},
    {KD_PARAMETER(slices, to, KD_NUMBER), .unit = "s", .help = "dt where the last slice ends"},
    {KD_PARAMETER(slices, record_every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .absent = "never", .help = "records counts and centroids in turns 0, record_every, ..."},
    {0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    const slices *own = self;
    const double *sums = contents;
    const int64_t n = own->bins;
    (void)constants;
    *values++ = own->from;
    *values++ = (own->to - own->from) / (double)n;
    for (int64_t i = 0; i < n; i++) {
        values[i] = kd_deposit_count(sums, i);
        values[n + i] = OFFSET_UNIT * kd_deposit_sum(sums, n, i, 0) / values[i];
        values[2 * n + i] = OFFSET_UNIT * kd_deposit_sum(sums, n, i, 1) / values[i];
    }
}

static bool create(void *self, kd_setup *setup)
{
    slices *own = self;
    if (!(own->to > own->from))
        return setup->fail(setup, "to", "%g is not above \"from\" (%g)", own->to, own->from);
    const kd_buffer *window = setup->add_buffer(setup, "window", 2);
    const kd_buffer *sums =
        setup->add_deposit(setup, "offsets", "sums", own->bins, 1,
                           "outside the slices, where they neither drive nor feel a wake; move "
                           "\"from\" and \"to\" to cover the beam");
    if (!window || !sums)
        return false;
    ((double *)window->initial)[0] = own->from;
    ((double *)window->initial)[1] = own->to;
    own->fields[0] = (kd_field){"window_start", "s", 1};
    own->fields[1] = (kd_field){"bin_width", "s", 0};
    own->fields[2] = (kd_field){"counts", "", own->bins};
    own->fields[3] = (kd_field){"mean_x", "m", own->bins};
    own->fields[4] = (kd_field){"mean_y", "m", own->bins};
    return !own->record_every ||
           setup->add_record(setup, sums, own->record_every, own->fields, convert);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const slices *own = self;
    (void)reference, (void)state;
    *(kd_constants *)constants =
        (kd_constants){(kd_real)own->from, (kd_real)((double)own->bins / (own->to - own->from)),
                       (kd_real)own->bins};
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
