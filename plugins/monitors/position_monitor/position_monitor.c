#include "kernel.h"

#include "../../common/sliced.h"
#include "../../common/subjects.h"
#include "../covariance.h"

enum { ALIVE, MEAN, SIGMA = MEAN + FIRST_POWERS, EMITTANCE = SIGMA + 2, FIELDS = EMITTANCE + 2 };

typedef struct {
    int64_t every, particles;
    const char *slices;

    kd_buffer bins; /* of the slices, if any */
    kd_field listed[FIELDS + 1];
} monitor;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(monitor, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1", .help = "records in turns 0, every, 2 every, ..."},
    {KD_PARAMETER(monitor, particles, KD_INTEGER), .range = KD_BETWEEN(1, 1e6),
     .absent = "the moments of all", .help = "records x, px, y and py of so many, from id 0 on"},
    {KD_PARAMETER(monitor, slices, KD_TEXT), .absent = "the whole beam",
     .help = "name of slices; each field is then a list, with the bunch in each of their windows"},
    {0}};

static const kd_field fields[] = {{"alive", "", 0},        {"mean_x", "m", 0},
                                  {"mean_px", "", 0},      {"mean_y", "m", 0},
                                  {"mean_py", "", 0},      {"sigma_x", "m", 0},
                                  {"sigma_y", "m", 0},     {"emittance_x", "m", 0},
                                  {"emittance_y", "m", 0}, {0}};

/* The record has its fields `stride` apart, which is the number of bunches. */
static void convert_bunch(const double *deposit, int64_t bunch, int64_t stride, double *values)
{
    const double n = kd_deposit_count(deposit, bunch);
    wide sums[FIRST_POWERS + 2 * SECOND_POWERS];
    for (int k = 0; k < FIRST_POWERS + 2 * SECOND_POWERS; k++)
        sums[k] = (wide){kd_deposit_sum(deposit, stride, bunch, k),
                         kd_deposit_remainder(deposit, stride, bunch, k)};
    values[ALIVE * stride] = n;
    for (int k = 0; k < FIRST_POWERS; k++)
        values[(MEAN + k) * stride] = UNIT * sums[k].high / n;
    for (int64_t plane = 0; plane < 2; plane++) {
        const wide u = sums[2 * plane], pu = sums[2 * plane + 1],
                   *second = sums + FIRST_POWERS + SECOND_POWERS * plane;
        const double uu = covariance(n, second[0], u, u), mixed = covariance(n, second[1], u, pu);
        values[(SIGMA + plane) * stride] = UNIT * root(uu);
        values[(EMITTANCE + plane) * stride] =
            UNIT * UNIT * root(uu * covariance(n, second[2], pu, pu) - mixed * mixed);
    }
}

static void convert_moments(const void *self, const void *constants, const void *contents,
                            double *values)
{
    const int64_t bunches = window_count(&((const monitor *)self)->bins);
    (void)constants;
    for (int64_t bunch = 0; bunch < bunches; bunch++)
        convert_bunch(contents, bunch, bunches, values + bunch);
}

/* A particle that is not there is NaN. */
static void convert_particles(const void *self, const void *constants, const void *contents,
                              double *values)
{
    const int64_t count = ((const monitor *)self)->particles;
    (void)constants;
    for (int64_t k = 0; k < FIRST_POWERS; k++)
        for (int64_t i = 0; i < count; i++)
            values[k * count + i] = kd_deposit_count(contents, i) == 1
                                        ? UNIT * kd_deposit_sum(contents, count, i, k)
                                        : NAN;
}

static bool record_bunches(monitor *own, kd_setup *setup)
{
    if (own->particles)
        return setup->fail(setup, "particles",
                           "it and \"slices\" exclude each other; use a monitor for each");
    if (!use_slices(setup, own->slices, &own->bins) || !add_slots(setup, &own->bins))
        return false;
    premises(setup)->holds_bunches(setup, "slices", &own->bins);
    const int64_t bunches = window_count(&own->bins);
    for (int k = 0; k < FIELDS; k++)
        own->listed[k] = (kd_field){fields[k].name, fields[k].unit, bunches};
    return setup->add_record(
        setup, setup->add_deposit(setup, "powers_in_windows", "sums", bunches, own->every, NULL),
        own->every, own->listed, convert_moments);
}

static bool create(void *self, kd_setup *setup)
{
    static const char *const names[] = {"x", "px", "y", "py"};
    monitor *own = self;
    if (own->slices)
        return record_bunches(own, setup);
    if (!setup->add_buffer(setup, "slots", 0))
        return false;
    if (own->particles == 0)
        return setup->add_record(setup,
                                 setup->add_deposit(setup, "powers", "sums", 1, own->every, NULL),
                                 own->every, fields, convert_moments);
    for (int k = 0; k < FIRST_POWERS; k++)
        own->listed[k] = (kd_field){names[k], k % 2 ? "" : "m", own->particles};
    return setup->add_record(
        setup, setup->add_deposit(setup, "pick", "sums", own->particles, own->every, NULL),
        own->every, own->listed, convert_particles);
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const monitor *own = self;
    kd_constants *c = constants;
    (void)state;
    if (own->slices) {
        c->layout = lay_out_windows(&own->bins, reference);
        c->end = (kd_real)window_bins(&own->bins);
    }
    c->particles = (uint64_t)own->particles;
    c->first_id = (uint64_t)reference->first_id;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "position_monitor",
    .version = "1.0",
    .help = "Records the transverse centroid, sizes and emittances of the beam or of each bunch, "
            "or single particles",
    .parameters = parameters,
    .self_size = sizeof(monitor),
    .create = create,
    .turn = turn,
    .takes_windows = true,
    .extension = steady_about_monitors,
};
