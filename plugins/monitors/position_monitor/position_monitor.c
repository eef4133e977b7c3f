#include "kernel.h"

#include "../../common/subjects.h"
#include "../covariance.h"

#include <kickdrift/plugin.h>

typedef struct {
    int64_t every, particles;
    kd_field listed[FIRST_POWERS + 1];
} monitor;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(monitor, every, KD_INTEGER), .unit = "turns", .range = KD_AT_LEAST(1),
     .fallback = "1", .help = "records in turns 0, every, 2 every, ..."},
    {KD_PARAMETER(monitor, particles, KD_INTEGER), .range = KD_BETWEEN(1, 1e6),
     .absent = "the moments of all", .help = "records x, px, y and py of so many, from id 0 on"},
    {0}};

enum { ALIVE, MEAN, SIGMA = MEAN + FIRST_POWERS, EMITTANCE = SIGMA + 2 };
static const kd_field fields[] = {{"alive", "", 0},        {"mean_x", "m", 0},
                                  {"mean_px", "", 0},      {"mean_y", "m", 0},
                                  {"mean_py", "", 0},      {"sigma_x", "m", 0},
                                  {"sigma_y", "m", 0},     {"emittance_x", "m", 0},
                                  {"emittance_y", "m", 0}, {0}};

static void convert_moments(const void *self, const void *constants, const void *contents,
                            double *values)
{
    const double n = kd_deposit_count(contents, 0);
    wide sums[FIRST_POWERS + 2 * SECOND_POWERS];
    (void)self, (void)constants;
    for (int k = 0; k < FIRST_POWERS + 2 * SECOND_POWERS; k++)
        sums[k] =
            (wide){kd_deposit_sum(contents, 1, 0, k), kd_deposit_remainder(contents, 1, 0, k)};
    values[ALIVE] = n;
    for (int k = 0; k < FIRST_POWERS; k++)
        values[MEAN + k] = UNIT * sums[k].high / n;
    for (int64_t plane = 0; plane < 2; plane++) {
        const wide u = sums[2 * plane], pu = sums[2 * plane + 1],
                   *second = sums + FIRST_POWERS + SECOND_POWERS * plane;
        const double uu = covariance(n, second[0], u, u), mixed = covariance(n, second[1], u, pu);
        values[SIGMA + plane] = UNIT * root(uu);
        values[EMITTANCE + plane] =
            UNIT * UNIT * root(uu * covariance(n, second[2], pu, pu) - mixed * mixed);
    }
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

static bool create(void *self, kd_setup *setup)
{
    static const char *const names[] = {"x", "px", "y", "py"};
    monitor *own = self;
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
    kd_constants *c = constants;
    (void)state;
    c->particles = (uint64_t)((const monitor *)self)->particles;
    c->first_id = (uint64_t)reference->first_id;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "position_monitor",
    .version = "1.0",
    .help =
        "Records the transverse centroid, sizes and emittances, or single particles, turn by turn",
    .parameters = parameters,
    .self_size = sizeof(monitor),
    .create = create,
    .turn = turn,
    .extension = steady_about_monitors,
};
