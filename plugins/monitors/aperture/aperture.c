#include "kernel.h"

#include "../../common/subjects.h"

#include <kickdrift/ext/variables.h>
#include <kickdrift/plugin.h>
#include <math.h>

typedef struct {
    double min_x, max_x, min_y, max_y, radius_x, radius_y, corner_x, corner_y;
    double shift_x, shift_y, roll;
    kd_constants constants;
} aperture;

static const kd_parameter parameters[] = {
    {KD_PARAMETER(aperture, min_x, KD_NUMBER), .unit = "m", .absent = "no limit",
     .help = "side of a rectangle"},
    {KD_PARAMETER(aperture, max_x, KD_NUMBER), .unit = "m", .absent = "no limit",
     .help = "side of a rectangle"},
    {KD_PARAMETER(aperture, min_y, KD_NUMBER), .unit = "m", .absent = "no limit",
     .help = "side of a rectangle"},
    {KD_PARAMETER(aperture, max_y, KD_NUMBER), .unit = "m", .absent = "no limit",
     .help = "side of a rectangle"},
    {KD_PARAMETER(aperture, radius_x, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "no ellipse", .help = "half axis of an ellipse"},
    {KD_PARAMETER(aperture, radius_y, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "radius_x", .help = "its other half axis"},
    {KD_PARAMETER(aperture, corner_x, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "square corners",
     .help = "half axis of the rectangle's corners, which makes a racetrack"},
    {KD_PARAMETER(aperture, corner_y, KD_NUMBER), .unit = "m", .range = KD_ABOVE(0),
     .absent = "corner_x", .help = "their other half axis"},
    AXES_PARAMETERS(aperture, KD_NUMBER),
    {0}};

static oval oval_of(double x, double y)
{
    const kd_real x2 = (kd_real)(x * x), y2 = isnan(y) ? x2 : (kd_real)(y * y);
    return isnan(x) ? (oval){0} : (oval){x2, y2, x2 * y2};
}

static kd_real or_else(double given, double fallback)
{
    return (kd_real)(isnan(given) ? fallback : given);
}

/* A half side may have been rounded to the ten digits of a twiss table. */
static bool check_corner(kd_setup *setup, const char *key, double corner, double low, double high)
{
    if (isnan(low) && isnan(high))
        return setup->fail(setup, key, "there is no corner to round; give sides in both x and y");
    return !(corner > (high - low) / 2 * (1 + 1e-8)) ||
           setup->fail(setup, key,
                       "a corner of %g m is larger than the half side, %g m; make it "
                       "smaller, or for an ellipse give \"radius_x\"",
                       corner, (high - low) / 2);
}

static bool check(const aperture *a, kd_setup *setup, bool has_sides)
{
    if (isnan(a->radius_x) && !isnan(a->radius_y))
        return setup->fail(setup, "radius_x", "missing; \"radius_y\" needs it");
    if (isnan(a->corner_x) && !isnan(a->corner_y))
        return setup->fail(setup, "corner_x", "missing; \"corner_y\" needs it");
    if (!has_sides && isnan(a->radius_x))
        return setup->fail(setup, NULL,
                           "it has no limit; give sides such as \"max_x\", or \"radius_x\"");
    if (a->max_x < a->min_x || a->max_y < a->min_y)
        return setup->fail(setup, a->max_x < a->min_x ? "max_x" : "max_y",
                           "it is below the opposite side; swap them");
    return isnan(a->corner_x) ||
           (check_corner(setup, "corner_x", a->corner_x, a->min_x, a->max_x) &&
            check_corner(setup, "corner_y", isnan(a->corner_y) ? a->corner_x : a->corner_y,
                         a->min_y, a->max_y));
}

static bool create(void *self, kd_setup *setup)
{
    aperture *a = self;
    const bool has_sides =
        !isnan(a->min_x) || !isnan(a->max_x) || !isnan(a->min_y) || !isnan(a->max_y);
    const kd_ext_variables *variables = kd_variables_of(setup);
    const bool centered = a->shift_x == 0 && a->shift_y == 0 &&
                          !variables->varies(setup, &a->shift_x, NULL) &&
                          !variables->varies(setup, &a->shift_y, NULL);
    const bool plain = variables->may_simplify(setup) && a->roll == 0 &&
                       !variables->varies(setup, &a->roll, NULL) && isnan(a->corner_x);
    const bool is_rectangle = plain && isnan(a->radius_x);
    const double x = is_rectangle ? a->shift_x : 0, y = is_rectangle ? a->shift_y : 0;
    a->constants = (kd_constants){or_else(a->min_x + x, -INFINITY),
                                  or_else(a->max_x + x, INFINITY),
                                  or_else(a->min_y + y, -INFINITY),
                                  or_else(a->max_y + y, INFINITY),
                                  oval_of(a->radius_x, a->radius_y),
                                  oval_of(a->corner_x, a->corner_y),
                                  or_else(a->corner_x, 0),
                                  or_else(a->corner_y, or_else(a->corner_x, 0)),
                                  axes_of(a->shift_x, a->shift_y, a->roll)};
    if (!check(a, setup, has_sides))
        return false;
    if (is_rectangle)
        return setup->add_map(setup, "rectangle");
    return setup->add_map(setup, plain && centered && !has_sides ? "ellipse" : "any_shape");
}

static void turn(const void *self, const kd_reference *reference, void *state, void *constants)
{
    (void)reference, (void)state;
    *(kd_constants *)constants = ((const aperture *)self)->constants;
}

const kd_plugin KD_PLUGIN = {
    KD_PLUGIN_HEADER,
    .kind = KD_ELEMENT,
    .type = "aperture",
    .version = "1.0",
    .help = "Loses the particles outside a rectangle, an ellipse, both, or a racetrack",
    .parameters = parameters,
    .example = "{\"min_x\": -9e-4, \"max_x\": 1e-3, \"max_y\": 9e-4, \"radius_x\": 1.3e-3, "
               "\"corner_x\": 4e-4, \"roll\": 0.1}",
    .self_size = sizeof(aperture),
    .create = create,
    .turn = turn,
    .extension = steady_about_monitors,
};
