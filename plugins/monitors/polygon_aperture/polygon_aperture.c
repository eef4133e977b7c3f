#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/plugin.h>
#include <math.h>

enum { MOST_CORNERS = 10000 };

typedef struct {
    kd_numbers x, y;
    double shift_x, shift_y, roll;
    kd_constants constants;
} polygon_aperture;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(polygon_aperture, x, KD_NUMBERS), .unit = "m",
     .help = "of its corners, in order round it in either sense"},
    {KD_PARAMETER(polygon_aperture, y, KD_NUMBERS), .unit = "m", .help = "of the same corners"},
    AXES_PARAMETERS(polygon_aperture, KD_NUMBER),
    {0}};

static double squared_distance(corner point, corner from, corner to)
{
    const double u = to.x - from.x, v = to.y - from.y, x = point.x - from.x, y = point.y - from.y;
    const double along = fmin(1, fmax(0, (x * u + y * v) / (u * u + v * v)));
    return (x - along * u) * (x - along * u) + (y - along * v) * (y - along * v);
}

/* With a margin for rounding, so that it changes no particle's fate. */
static kd_real clear_about(corner center, const corner *corners, int32_t count)
{
    double nearest = INFINITY;
    for (int32_t i = 0; i < count; i++)
        nearest = fmin(nearest, squared_distance(center, corners[i], corners[i + 1]));
    return encloses(corners, count, center.x, center.y) ? (kd_real)(0.99 * nearest) : 0;
}

static bool create(void *self, kd_setup *setup)
{
    polygon_aperture *a = self;
    if (a->x.count != a->y.count || a->x.count < 3 || a->x.count > MOST_CORNERS)
        return setup->fail(setup, NULL,
                           "it has %lld \"x\" and %lld \"y\"; give one of each for 3 to %d corners",
                           (long long)a->x.count, (long long)a->y.count, MOST_CORNERS);
    const int32_t count = (int32_t)a->x.count;
    kd_buffer *buffer = setup->add_buffer(setup, "corners", count + 1);
    if (!buffer)
        return false;
    buffer->constant = true;
    corner *corners = buffer->initial;
    const axes own = axes_of(a->shift_x, a->shift_y, a->roll);
    for (int32_t i = 0; i <= count; i++) {
        corner at = {(kd_real)a->x.values[i % count], (kd_real)a->y.values[i % count]};
        roll_pair(&at.x, &at.y, own.cosine, -own.sine);
        corners[i] = (corner){at.x + own.x, at.y + own.y};
    }
    const corner center = {own.x, own.y};
    a->constants = (kd_constants){center, clear_about(center, corners, count), count, NULL};
    return setup->add_map(setup, "polygon");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)reference, (void)state;
    *(kd_constants *)constants = ((const polygon_aperture *)self)->constants;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "polygon_aperture",
    .version = "1.0",
    .help = "Loses the particles outside a polygon, which need not be convex",
    .parameters = parameters,
    .example =
        "{\"x\": [1.5e-3, 8e-4, 1e-3, -1e-3, -1.2e-3], \"y\": [-1e-3, 0, 1e-3, 1e-3, -1e-3], "
        "\"roll\": 0.1}",
    .self_size = sizeof(polygon_aperture),
    .create = create,
    .turn = turn,
    .extension = steady_about_monitors,
};
