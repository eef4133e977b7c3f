/* Accelerator Toolbox's T1, R1, R2 and T2 as changes of frame. Each pair is a map that is linear
 * in (x, px, y, py, delta, c dt), and AT makes it by linearising such a change. */
#include "at.h"

#include <math.h>
#include <string.h>

enum { X, PX, Y, PY, DELTA, PATH, AXES };

typedef struct {
    double matrix[AXES][AXES], offset[AXES];
} affine;

/* The keys of a `frame`, and the kicks in px and py that the offset has beyond it. */
typedef struct {
    double shift[3], yaw, pitch, roll, kicks[2];
} change;

/* Rounding leaves these in AT's products. */
static double cleaned(double number)
{
    return fabs(number) < 1e-15 ? 0 : number;
}

/* At the entry the offset comes before the matrix. */
static affine read_map(at_element *e, bool exit)
{
    const json_t *rows = json_object_get(e->keys, exit ? "R2" : "R1");
    affine map = {0};
    for (size_t i = 0; i < AXES; i++)
        for (size_t k = 0; k < AXES; k++) {
            const json_t *item = json_array_get(json_array_get(rows, i), k);
            if (rows && !json_is_number(item))
                at_refuse(e, "has an R1 or R2 that is not 6 rows of 6 numbers");
            map.matrix[i][k] = rows ? json_number_value(item) : i == k;
            map.offset[i] += (exit ? i == k : map.matrix[i][k]) * at_item(e, exit ? "T2" : "T1", k);
        }
    return map;
}

/* The new momenta are the old along the new axes, so those rows are the axes. A particle on the old
 * axis then flies to the new plane, which lies `ahead` of the old origin. */
static change read_change(at_element *e, bool exit)
{
    const affine map = read_map(e, exit);
    const double x[] = {map.matrix[PX][PX], map.matrix[PX][PY], map.matrix[PX][DELTA]},
                 y[] = {map.matrix[PY][PX], map.matrix[PY][PY], map.matrix[PY][DELTA]},
                 s[] = {x[1] * y[2] - x[2] * y[1], x[2] * y[0] - x[0] * y[2],
                        x[0] * y[1] - x[1] * y[0]};
    const double flight = map.offset[PATH], ahead = flight * s[2];
    const double expected[AXES][AXES] = {
        {y[1] / s[2], flight * y[1] / s[2], -y[0] / s[2], -flight * y[0] / s[2]},
        {0, x[0], 0, x[1], x[2]},
        {-x[1] / s[2], -flight * x[1] / s[2], x[0] / s[2], flight * x[0] / s[2]},
        {0, y[0], 0, y[1], y[2]},
        {0, 0, 0, 0, 1},
        {-s[0] / s[2], -flight * s[0] / s[2], -s[1] / s[2], -flight * s[1] / s[2], 0, 1}};
    double gap = fabs(map.offset[DELTA]) + fabs(x[0] * y[0] + x[1] * y[1] + x[2] * y[2]) +
                 fabs(hypot(hypot(x[0], x[1]), x[2]) - 1) +
                 fabs(hypot(hypot(y[0], y[1]), y[2]) - 1);
    for (int i = 0; i < AXES; i++)
        for (int k = 0; k < AXES; k++)
            gap += fabs(map.matrix[i][k] - expected[i][k]);
    if (!(gap < 1e-9))
        at_refuse(e, "has a T1, R1, R2 or T2 that is no shift or rotation; set them with AT's "
                     "transform_elem");
    change found = {.yaw = cleaned(atan2(s[0], s[2])),
                    .pitch = cleaned(atan2(s[1], hypot(s[0], s[2]))),
                    .roll = cleaned(atan2(x[1], y[1])),
                    .kicks = {cleaned(map.offset[PX] - x[2]), cleaned(map.offset[PY] - y[2])}};
    for (int i = 0; i < 3; i++)
        found.shift[i] = cleaned((flight * x[2] - map.offset[X]) * x[i] +
                                 (flight * y[2] - map.offset[Y]) * y[i] + ahead * s[i]);
    return found;
}

static bool is_across(const change *own)
{
    return own->shift[2] == 0 && own->yaw == 0 && own->pitch == 0 && own->kicks[0] == 0 &&
           own->kicks[1] == 0;
}

/* Whether the exit puts the plane of x and y back. */
static bool is_undone(const change *in, const change *out)
{
    const double cosine = cos(in->roll), sine = sin(in->roll);
    return is_across(in) && is_across(out) &&
           fabs(in->roll + out->roll) +
                   fabs(in->shift[0] + cosine * out->shift[0] - sine * out->shift[1]) +
                   fabs(in->shift[1] + sine * out->shift[0] + cosine * out->shift[1]) <
               1e-14;
}

static json_t *put_change(json_t *made, const change *own)
{
    put_number(made, "shift_x", own->shift[0]);
    put_number(made, "shift_y", own->shift[1]);
    put_number(made, "shift_s", own->shift[2]);
    put_number(made, "yaw", own->yaw);
    put_number(made, "pitch", own->pitch);
    put_number(made, "roll", own->roll);
    return made;
}

static void insert_change(json_t *parts, size_t place, const change *own)
{
    g_autoptr(json_t) frame = put_change(new_element("frame"), own),
                      kick = new_element("multipole");
    put_strengths(kick, "normal", &(double){-own->kicks[0]}, 1);
    put_strengths(kick, "skew", &own->kicks[1], 1);
    json_array_insert(parts, place, json_object_size(kick) > 1 ? kick : NULL);
    json_array_insert(parts, place, json_object_size(frame) > 1 ? frame : NULL);
}

void misalign_at_element(at_element *e, json_t *parts)
{
    const change in = read_change(e, false), out = read_change(e, true);
    json_t *first = json_array_get(parts, 0);
    /* A bend's own shift is a rigid one, which its exit does not simply undo. */
    if (json_array_size(parts) == 1 && is_undone(&in, &out) &&
        (!json_object_get(first, "angle") || (in.shift[0] == 0 && in.shift[1] == 0))) {
        put_change(first, &in);
        return;
    }
    insert_change(parts, json_array_size(parts), &out);
    insert_change(parts, 0, &in);
}
