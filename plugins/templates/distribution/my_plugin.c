#include "kernel.h"

#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double length, height;
    int64_t seed;
    double center; /* found by `create` */
} settings;

static const kd_parameter parameters[] = {{KD_PARAMETER(settings, length, KD_NUMBER), .unit = "s",
                                           .range = KD_ABOVE(0), .help = "in full"},
                                          {KD_PARAMETER(settings, height, KD_NUMBER), .unit = "eV",
                                           .range = KD_ABOVE(0), .help = "in full"},
                                          {KD_PARAMETER(settings, seed, KD_INTEGER),
                                           .range = KD_BETWEEN(0, UINT32_MAX), .fallback = "1",
                                           .help = "of the random numbers"},
                                          {0}};

static bool create(void *self, kd_setup *setup)
{
    settings *given = self;
    kd_bucket bucket;
    if (!setup->find_bucket(setup, NAN, 0, &bucket))
        return setup->fail(setup, NULL, "there is no bucket to centre it on; add an rf_kick");
    given->center = bucket.center;
    return setup->add_map(setup, "draw");
}

static void draw_bunch(const void *self, const kd_bunch *bunch, int64_t index, void *constants)
{
    const settings *given = self;
    (void)index;
    *(kd_constants *)constants = (kd_constants){.center = given->center + bunch->dt,
                                                .length = given->length,
                                                .middle = bunch->dE,
                                                .height = given->height,
                                                .seed = (uint32_t)given->seed};
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_DISTRIBUTION,
    .type = "my_plugin",
    .version = "0.1",
    .help = "A rectangle in dt and dE, centred on the bucket",
    .parameters = parameters,
    .example = "{\"length\": 1e-9, \"height\": 6e7}",
    .self_size = sizeof(settings),
    .create = create,
    .draw = draw_bunch,
};
