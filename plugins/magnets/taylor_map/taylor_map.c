#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>

typedef struct {
    double length;
    kd_numbers offset, matrix, second_order;
} taylor_map;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(taylor_map, length, KD_NUMBER), .unit = "m", .fallback = "0",
     .help = "of the orbit that it stands for; only the map moves the particles"},
    {KD_PARAMETER(taylor_map, offset, KD_NUMBERS), .absent = "0",
     .help = "6 numbers, for x, px, y, py, -c dt and dE over the reference's pc"},
    {KD_PARAMETER(taylor_map, matrix, KD_NUMBERS), .absent = "the identity",
     .help = "36 numbers, row after row"},
    {KD_PARAMETER(taylor_map, second_order, KD_NUMBERS), .absent = "none",
     .help = "216 numbers; item 36 i + 6 j + k, times coordinates j and k, is added to i"},
    {0}};

static bool check_count(kd_setup *setup, const char *key, kd_numbers list, int count)
{
    return list.count == 0 || list.count == count ||
           setup->fail(setup, key, "it has %lld numbers; give all %d", (long long)list.count,
                       count);
}

static void fold_products(const double *terms, kd_real *products)
{
    for (int j = 0; j < AXES; j++)
        for (int k = 0; k <= j; k++)
            for (int i = 0; i < AXES; i++)
                *products++ = (kd_real)(terms[(i * AXES + j) * AXES + k] +
                                        (k < j ? terms[(i * AXES + k) * AXES + j] : 0));
}

static bool create(void *self, kd_setup *setup)
{
    const taylor_map *map = self;
    const bool curved = map->second_order.count > 0;
    if (!check_count(setup, "offset", map->offset, AXES) ||
        !check_count(setup, "matrix", map->matrix, AXES * AXES) ||
        !check_count(setup, "second_order", map->second_order, AXES * AXES * AXES))
        return false;
    kd_buffer *products = setup->add_buffer(setup, "products", curved ? PAIRS * AXES : 0);
    if (!products)
        return false;
    products->constant = true;
    if (curved)
        fold_products(map->second_order.values, products->initial);
    return (!curved && map->offset.count + map->matrix.count == 0) ||
           setup->add_map(setup, curved ? "quadratic" : "linear");
}

static double length(const void *self)
{
    return ((const taylor_map *)self)->length;
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    const taylor_map *map = self;
    const double unit[AXES] = {1, 1, 1, 1, -1 / KD_SPEED_OF_LIGHT, reference->momentum};
    kd_constants *c = constants;
    (void)state;
    c->over_time = (kd_real)-KD_SPEED_OF_LIGHT;
    c->over_energy = (kd_real)(1 / reference->momentum);
    for (int i = 0; i < AXES; i++) {
        c->unit[i] = (kd_real)unit[i];
        c->offset[i] = (kd_real)(map->offset.count ? unit[i] * map->offset.values[i] : 0);
        for (int j = 0; j < AXES; j++)
            c->matrix[i][j] =
                (kd_real)(unit[i] / unit[j] *
                          (map->matrix.count ? map->matrix.values[i * AXES + j] : i == j));
    }
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "taylor_map",
    .version = "1.0",
    .help = "A transfer matrix in six dimensions, as MAD-X's, with any terms of second order",
    .parameters = parameters,
    .example = "{\"length\": 2, \"offset\": [0, 1e-6, 0, 0, 0, 0], \"matrix\": [1, 2, 0, 0, 0, 0, "
               "0, 1, 0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0.01, "
               "0, 0, 0, 0, 0, 1]}",
    .self_size = sizeof(taylor_map),
    .create = create,
    .turn = turn,
    .length = length,
    .extension = steady_about_magnets,
};
