/* MAD-X's apertures, as its TRACK applies them. A size of 0 is no limit; the others hold. */
#include "tfs.h"

#include <math.h>
#include <string.h>

enum { SIZES = 4 };

static double narrower(double one, double other)
{
    return one > 0 && other > 0 ? fmin(one, other) : fmax(one, other);
}

/* An ellipse that is open along one axis is a slit. */
static json_t *make_rectellipse(double x, double y, double radius_x, double radius_y)
{
    if (!(radius_x > 0 && radius_y > 0))
        return new_rectangle(narrower(x, radius_x), narrower(y, radius_y));
    json_t *made = new_rectangle(x, y);
    put_number(made, "radius_x", radius_x);
    put_number(made, "radius_y", radius_y);
    return made;
}

static json_t *make_racetrack(const double *size)
{
    json_t *made = new_rectangle(size[0], size[1]);
    if (size[0] > 0 && size[1] > 0 && size[2] > 0 && size[3] > 0) {
        put_number(made, "corner_x", size[2]);
        put_number(made, "corner_y", size[3]);
    }
    return made;
}

/* A rectangle, and two slits that cut its corners between the two angles. */
static json_t *make_octagon(tfs_row *row, const double *size)
{
    const double from[] = {size[0], size[0] * tan(size[2])},
                 to[] = {size[1] / tan(size[3]), size[1]};
    const double across = to[1] - from[1], up = from[0] - to[0], roll = atan2(up, across);
    json_t *rectangle = new_rectangle(size[0], size[1]);
    if (!(size[0] > 0 && size[1] > 0 && size[3] > 0 && size[2] <= size[3]))
        tfs_refuse(row, "has an octagon for its aperture without two sizes and two rising angles");
    if (!(across > 0 && up > 0))
        return rectangle;
    json_t *list = json_pack("[o]", rectangle);
    for (int sign = -1; sign <= 1; sign += 2) {
        json_t *slit = new_rectangle(from[0] * cos(roll) + from[1] * sin(roll), 0);
        put_number(slit, "roll", sign * roll);
        json_array_append_new(list, slit);
    }
    return list;
}

static json_t *make_shape(tfs_row *row, const char *shape, const double *size)
{
    if (strcmp(shape, "CIRCLE") == 0)
        return make_rectellipse(0, 0, size[0], size[0]);
    if (strcmp(shape, "ELLIPSE") == 0)
        return make_rectellipse(0, 0, size[0], size[1]);
    if (strcmp(shape, "RACETRACK") == 0)
        return make_racetrack(size);
    if (strcmp(shape, "OCTAGON") == 0)
        return make_octagon(row, size);
    if (strcmp(shape, "RECTANGLE") == 0)
        return new_rectangle(size[0], size[1]);
    return make_rectellipse(size[0], size[1], size[2],
                            size[strcmp(shape, "RECTELLIPSE") == 0 ? 3 : 2]);
}

/* -1 for a shape that is not known. */
static int count_sizes(const char *shape)
{
    static const struct {
        const char *shape;
        int sizes;
    } known[] = {{"", 0},          {"NONE", 0},       {"CIRCLE", 1},    {"ELLIPSE", 2},
                 {"RECTANGLE", 2}, {"RECTCIRCLE", 3}, {"LHCSCREEN", 3}, {"RECTELLIPSE", 4},
                 {"RACETRACK", 4}, {"OCTAGON", 4}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (strcmp(shape, known[i].shape) == 0)
            return known[i].sizes;
    return -1;
}

/* MAD-X offsets it in the element's tilted axes. */
static void place(tfs_row *row, json_t *made)
{
    const double tilt = tfs_if_there(row, "TILT"), x = tfs_number(row, "APOFF_1"),
                 y = tfs_number(row, "APOFF_2"),
                 own = json_number_value(json_object_get(made, "roll"));
    json_object_del(made, "roll");
    put_number(made, "shift_x", x * cos(tilt) - y * sin(tilt));
    put_number(made, "shift_y", x * sin(tilt) + y * cos(tilt));
    put_number(made, "roll", tilt + tfs_if_there(row, "APER_TILT") + own);
}

json_t *convert_tfs_aperture(tfs_row *row)
{
    static const char *const columns[SIZES] = {"APER_1", "APER_2", "APER_3", "APER_4"};
    const char *type = tfs_text(row, "APERTYPE");
    g_autofree char *shape = g_ascii_strup(type ? type : "", -1);
    const int count = count_sizes(shape);
    double size[SIZES];
    bool limits = false;
    for (int i = 0; i < SIZES; i++) {
        size[i] = fmax(0, tfs_if_there(row, columns[i]));
        limits |= size[i] > 0 && (i < count || count == 0);
    }
    if (count < 0)
        tfs_refuse(row, "has an aperture of a shape that Kickdrift lacks");
    if (count == 0 && limits)
        tfs_refuse(row, "has the sizes of an aperture, but no APERTYPE; write the table with it");
    /* MAD-X calls it a circle if there is none. */
    for (int i = 0; i < count; i++)
        (void)(count > 1 ? tfs_required : tfs_number)(row, columns[i]);
    if (row->refusal || !limits)
        return NULL;
    json_t *made = make_shape(row, shape, size);
    if (json_object_size(made) == 1) {
        json_decref(made);
        return NULL;
    }
    for (size_t i = 0; i < MAX(1, json_array_size(made)); i++)
        place(row, json_is_array(made) ? json_array_get(made, i) : made);
    return made;
}
