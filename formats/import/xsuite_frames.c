/* Xsuite's changes of axes, as frames. */
#include "xsuite_keys.h"

#include <math.h>

json_t *new_frame(const char *key, double value)
{
    json_t *made = new_element("frame");
    put_number(made, key, value);
    return made;
}

json_t *convert_shift(xsuite_element *e)
{
    json_t *made = new_frame("shift_x", take(e, "dx") + take(e, "shift_x"));
    put_number(made, "shift_y", take(e, "dy") + take(e, "shift_y"));
    put_number(made, "shift_s", take(e, "shift_s"));
    return made;
}

/* These old classes have degrees, or a sine and a cosine. */
json_t *convert_one_rotation(xsuite_element *e)
{
    const double sine = take(e, "sin_z") + take(e, "sin_angle"),
                 cosine = take_or(e, "cos_z", 1) * take_or(e, "cos_angle", 1);
    const double angle = take_or(e, "angle", atan2(sine, cosine) * (180 / G_PI)) * (G_PI / 180);
    ignore(e, WORDS("tan_angle"));
    if (is(e, "XRotation"))
        return new_frame("pitch", -angle);
    return new_frame(is(e, "YRotation") ? "yaw" : "roll", angle);
}

json_t *convert_rotations(xsuite_element *e)
{
    const char *given = json_string_value(json_object_get(e->keys, "seq"));
    g_autofree char *order = g_strdup(given ? given : "yxs");
    g_autoptr(json_t) made = json_array();
    for (const char *axis = order; *axis; axis++) {
        const char key[] = {'r', 'o', 't', '_', *axis, '_', 'r', 'a', 'd', '\0'};
        const double angle = take(e, key);
        if (angle != 0)
            json_array_append_new(made, *axis == 'x'
                                            ? new_frame("pitch", -angle)
                                            : new_frame(*axis == 'y' ? "yaw" : "roll", angle));
    }
    ignore(e, WORDS("seq", "first_rot", "second_rot", "third_rot"));
    if (json_array_size(made) == 0)
        return new_element("frame");
    return json_incref(json_array_size(made) == 1 ? json_array_get(made, 0) : made);
}

/* The keys of a frame that make a misalignment, in the order in which they act. */
static const char *const moves[] = {"shift_x", "shift_y", "shift_s", "yaw", "pitch", "roll_error"};
enum { MOVES = G_N_ELEMENTS(moves) };

typedef struct {
    double by[MOVES];
    double pivot, length, curvature, tilt; /* m, m, 1/m, rad */
} misalignment;

static void add_frame(json_t *list, const char *key, double value)
{
    if (value != 0)
        json_array_append_new(list, new_frame(key, value));
}

/* Moves the axes along the design orbit. */
static void add_arc(json_t *list, const misalignment *m, double length)
{
    const double angle = length * m->curvature, half = sin(angle / 2);
    add_frame(list, "roll", angle != 0 ? m->tilt : 0);
    add_frame(list, "shift_x", angle != 0 ? -2 * half * half / m->curvature : 0);
    add_frame(list, "shift_s", angle != 0 ? sin(angle) / m->curvature : length);
    add_frame(list, "yaw", -angle);
    add_frame(list, "roll", angle != 0 ? -m->tilt : 0);
}

/* The frames before a misaligned element, or after it. The caller owns the list. */
static json_t *frames_of(const misalignment *m, bool exit)
{
    json_t *list = json_array();
    const double to_pivot = m->pivot - (exit ? m->length : 0);
    bool moved = false;
    for (int i = 0; i < MOVES; i++)
        moved |= m->by[i] != 0;
    add_frame(list, "roll", exit ? -m->tilt : 0);
    add_arc(list, m, moved ? to_pivot : 0);
    for (int i = 0; i < MOVES; i++)
        add_frame(list, moves[exit ? MOVES - 1 - i : i], exit ? -m->by[MOVES - 1 - i] : m->by[i]);
    add_arc(list, m, moved ? -to_pivot : 0);
    add_frame(list, "roll", exit ? 0 : m->tilt);
    return list;
}

json_t *convert_misalignment(xsuite_element *e)
{
    misalignment m = {
        .pivot = take(e, "anchor"), .length = take(e, "length"), .tilt = take(e, "tilt")};
    const double angle = take(e, "angle");
    for (int i = 0; i < MOVES; i++)
        m.by[i] = take(e, WORDS("dx", "dy", "ds", "theta", "phi", "psi")[i]);
    if (angle != 0 && m.length == 0)
        refuse(e, "has an angle but no length; misalign the thin bend by its own attributes");
    ignore(e, WORDS("h"));
    m.curvature = m.length != 0 ? angle / m.length : 0;
    g_autoptr(json_t) list = frames_of(&m, take(e, "is_exit") != 0);
    return json_array_size(list) > 0 ? json_incref(list) : new_element("marker");
}

json_t *take_alignment_of_list(xsuite_element *e, double length, double curvature, json_t *list)
{
    misalignment m = {.pivot = take(e, "rot_shift_anchor") - e->offset,
                      .length = length,
                      .curvature = curvature,
                      .tilt = take_tilt(e)};
    for (int i = 0; i < MOVES; i++)
        m.by[i] = take(e, WORDS("shift_x", "shift_y", "shift_s", "rot_y_rad", "rot_x_rad",
                                "rot_s_rad_no_frame")[i]);
    json_t *whole = frames_of(&m, false);
    g_autoptr(json_t) inner = list, after = frames_of(&m, true);
    json_array_extend(whole, inner);
    json_array_extend(whole, after);
    return whole;
}
