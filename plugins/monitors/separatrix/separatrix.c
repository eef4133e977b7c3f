#include "kernel.h"

#include "../../common/subjects.h"
#include "../bucket_table.h"

typedef struct {
    int64_t every, first_turn, points;

    bucket_watch watch;
} separatrix;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(separatrix, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1", .help = "acts in turns 0, every, 2 every, ..."},
    {KD_PARAMETER(separatrix, first_turn, KD_INTEGER), .range = KD_AT_LEAST(0), .fallback = "0",
     .help = "it does nothing before this turn, such as during a capture"},
    BUCKET_POINTS(separatrix),
    {0}};

static bool create(void *self, kd_setup *setup)
{
    separatrix *limit = self;
    limit->watch = watch_buckets(setup);
    const kd_buffer *steering = add_bucket_buffers(setup, limit->points);
    const char *map = steering && steering->length ? "inside_steered" : "inside";
    return steering && setup->add_buffer(setup, "leads", limit->points + 1) &&
           setup->add_map(setup, map) && setup->add_inverse(setup, map);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const separatrix *limit = self;
    kd_constants *c = constants;
    (void)state;
    if (reference->turn < limit->first_turn || reference->turn % limit->every != 0)
        return;
    const kd_bucket_table *buckets =
        limit->watch.buckets->tabulate(limit->watch.rf, limit->points, true);
    if (buckets->scale == 0)
        return;
    fill_knots(c->depths, buckets->depth, limit->points);
    fill_knots(c->leads, buckets->lead, limit->points);
    c->per_period = (kd_real)(1 / buckets->period);
    c->points = (kd_real)limit->points;
    c->low = (kd_real)buckets->low;
    c->high = (kd_real)buckets->high;
    c->shear = (kd_real)buckets->shear;
    c->scale = (kd_real)buckets->scale;
    c->per_rate =
        (kd_real)(-reference->beta * reference->beta * reference->energy / reference->slip_factor);
}

static int64_t rf_points(const void *self)
{
    return ((const separatrix *)self)->points;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "separatrix",
    .version = "1.1",
    .help = "Loses the particles that are in no bucket of the RF systems on the ramp",
    .parameters = parameters,
    .self_size = sizeof(separatrix),
    .create = create,
    .turn = turn,
    .rf_points = rf_points,
    .extension = about_monitors,
};
