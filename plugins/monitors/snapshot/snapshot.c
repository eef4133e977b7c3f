#include "kernel.h"

#include "../../common/subjects.h"
#include "../bucket_table.h"

#include <string.h>

typedef struct {
    int64_t every, particles, points;

    bucket_watch watch; /* without `rf` in a ring of magnets that states no compaction */
    double time_unit, energy_unit;
} snapshot;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(snapshot, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .help = "records in turns 0, every, 2 every, ..."},
    {KD_PARAMETER(snapshot, particles, KD_INTEGER), .range = KD_BETWEEN(1, 1e7),
     .fallback = "10000", .help = "at most; of a larger beam it takes every so many"},
    BUCKET_POINTS(snapshot),
    {0}};

static void convert(const void *self, const void *constants, const void *contents, double *values)
{
    const snapshot *monitor = self;
    const kd_constants *c = constants;
    const int64_t count = monitor->particles, cells = count + STEERING_CELLS;
    const double units[] = {monitor->time_unit, monitor->energy_unit};
    for (int term = 0; term < 2; term++)
        for (int64_t i = 0; i < count; i++)
            *values++ = kd_deposit_count(contents, i) == 1
                            ? kd_deposit_sum(contents, cells, i, term) * units[term]
                            : NAN;
    const double *steering = (const double *)contents + count, faster = 1 + steering[0];
    *values++ = c->stride;
    *values++ = 0 - steering[1] / faster;
    *values++ = 1 / (c->bucket.per_period * faster);
    *values++ = c->bucket.center;
    for (int64_t k = 0; k < monitor->points; k++)
        *values++ = monitor->watch.rf && c->depths[k].value > 0
                        ? sqrt((double)c->depths[k].value) / c->bucket.scale
                        : 0;
}

static bool create(void *self, kd_setup *setup)
{
    snapshot *monitor = self;
    const kd_field fields[] = {{"dt", "s", monitor->particles},
                               {"dE", "eV", monitor->particles},
                               {"stride", "", 0},
                               {"separatrix_start", "s", 0},
                               {"separatrix_period", "s", 0},
                               {"separatrix_center", "eV", 0},
                               {"separatrix_height", "eV", monitor->points},
                               {0}};
    monitor->time_unit = ldexp(4, ilogb(setup->reference->period));
    monitor->energy_unit = ldexp(1, ilogb(setup->reference->momentum));
    if (!isnan(setup->reference->slip_factor))
        monitor->watch = watch_buckets(setup);
    kd_field *listed = setup->allocate(setup, 1, sizeof fields);
    const kd_buffer *steering = add_bucket_buffers(setup, monitor->points);
    const kd_buffer *sums = setup->add_deposit(
        setup, "pick", "sums", monitor->particles + STEERING_CELLS, monitor->every, NULL);
    if (!listed || !steering || !sums ||
        (steering->length &&
         !setup->add_solve(setup, "note_steering", STEERING_CELLS, monitor->every)))
        return false;
    memcpy(listed, fields, sizeof fields);
    return setup->add_record(setup, sums, monitor->every, listed, convert);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const snapshot *monitor = self;
    kd_constants *c = constants;
    (void)state;
    c->first_id = (uint64_t)reference->first_id;
    c->cells = (double)monitor->particles;
    c->stride = fmax(1, ceil((double)reference->particles / c->cells));
    c->per_time = 1 / monitor->time_unit;
    c->per_energy = 1 / monitor->energy_unit;
    if (!monitor->watch.rf)
        c->bucket = (bucket_layout){.per_period = (kd_real)(1 / reference->period)};
    else if (reference->turn % monitor->every == 0 || reference->all_record)
        c->bucket = tabulate_buckets(monitor->watch, monitor->points, c->depths);
}

static int64_t rf_points(const void *self)
{
    return ((const snapshot *)self)->points;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "snapshot",
    .version = "1.0",
    .help = "Records dt and dE of a sample of the particles, and the separatrix",
    .parameters = parameters,
    .example = "{\"every\": 2, \"particles\": 3000}",
    .self_size = sizeof(snapshot),
    .create = create,
    .turn = turn,
    .rf_points = rf_points,
    .extension = about_monitors,
};
