#include "xsuite_keys.h"

#include <math.h>
#include <string.h>

void refuse(xsuite_element *e, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!e->refusal)
        e->refusal = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

bool is(const xsuite_element *e, const char *class)
{
    return strcmp(e->class, class) == 0;
}

void ignore(const xsuite_element *e, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_del(e->keys, *keys);
}

double take_or(xsuite_element *e, const char *key, double fallback)
{
    const json_t *value = json_object_get(e->keys, key);
    double number = value ? json_is_true(value) : fallback;
    if (json_is_number(value))
        number = json_number_value(value);
    else if (value && !json_is_boolean(value))
        refuse(e, "has a \"%s\" that is no number", key);
    json_object_del(e->keys, key);
    return number;
}

double take(xsuite_element *e, const char *key)
{
    return take_or(e, key, 0);
}

const char *take_choice(xsuite_element *e, const char *key, const choice *choices)
{
    const json_t *value = json_object_get(e->keys, key);
    while (value && choices->word && g_strcmp0(json_string_value(value), choices->word) != 0 &&
           !(json_is_number(value) && json_number_value(value) == choices->number))
        choices++;
    if (json_is_string(value) && !choices->word)
        refuse(e, "has the %s \"%s\", which Kickdrift lacks", key, json_string_value(value));
    else if (value && !choices->word)
        refuse(e, "has the %s %g, which Kickdrift lacks", key, json_number_value(value));
    const char *ours = value ? choices->ours : NULL;
    json_object_del(e->keys, key);
    return ours;
}

void take_strengths(xsuite_element *e, const char *key, double *strengths)
{
    const json_t *list = json_object_get(e->keys, key);
    if (list && !json_is_array(list))
        refuse(e, "has a \"%s\" that is no list", key);
    for (size_t n = 0; n < json_array_size(list); n++) {
        const json_t *value = json_array_get(list, n);
        if (!json_is_number(value) || (n >= ORDERS && json_number_value(value) != 0))
            refuse(e, "has a \"%s\" that is no number, or of an order above %d", key, ORDERS - 1);
        else if (n < ORDERS)
            strengths[n] += e->weight * json_number_value(value);
    }
    json_object_del(e->keys, key);
}

GArray *take_list(xsuite_element *e, json_t *from, const char *key)
{
    const json_t *list = json_object_get(from, key);
    const size_t count = json_is_array(list) ? json_array_size(list) : list != NULL;
    GArray *numbers = g_array_sized_new(false, false, sizeof(double), (guint)count);
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_is_array(list) ? json_array_get(list, i) : list;
        if (!json_is_number(value))
            refuse(e, "has a \"%s\" that is no list of numbers", key);
        g_array_append_vals(numbers, &(double){json_number_value(value)}, 1);
    }
    json_object_del(from, key);
    return numbers;
}

void put_list(json_t *made, const char *key, const GArray *list, double factor)
{
    json_t *numbers = json_array();
    for (guint i = 0; i < list->len; i++)
        json_array_append_new(numbers, json_real(0 + factor * g_array_index(list, double, i)));
    json_object_set_new(made, key, numbers);
}

bool has_any(const xsuite_element *e, const char *const *keys)
{
    while (*keys && json_number_value(json_object_get(e->keys, *keys)) == 0)
        keys++;
    return *keys;
}

/* Old versions have a sine and a cosine, or -999 for no tilt. */
double take_tilt(xsuite_element *e)
{
    const double none = -999, sine = take_or(e, "sin_rot_s", none),
                 cosine = take_or(e, "cos_rot_s", none);
    return take_or(e, "rot_s_rad", fabs(sine) <= 1 ? atan2(sine, cosine) : 0);
}

void take_curved_alignment(xsuite_element *e, double curvature, json_t *made)
{
    const double tilt = take_tilt(e), pivot = take(e, "rot_shift_anchor") - e->offset;
    const double yaw = take(e, "rot_y_rad"), pitch = take(e, "rot_x_rad"),
                 roll = take(e, "rot_s_rad_no_frame");
    double x = take(e, "shift_x"), y = take(e, "shift_y"), s = take(e, "shift_s");
    const bool shifted = x != 0 || y != 0 || s != 0, turned = yaw != 0 || pitch != 0 || roll != 0;
    const bool edge = e->slice == AS_ENTRY || e->slice == AS_EXIT;
    /* An edge knows nothing of the arc, so it gets the shift in its own axes. */
    if (curvature != 0 && edge) {
        const double outwards = x * cos(tilt) + y * sin(tilt), angle = -curvature * pivot;
        const double gain = outwards * (cos(angle) - 1) + s * sin(angle);
        x += gain * cos(tilt);
        y += gain * sin(tilt);
        s = s * cos(angle) - outwards * sin(angle);
    }
    put_number(made, "shift_x", x);
    put_number(made, "shift_y", y);
    put_number(made, "roll", tilt);
    put_number(made, "shift_s", s);
    put_number(made, "yaw", yaw);
    put_number(made, "pitch", pitch);
    put_number(made, "roll_error", roll);
    if (curvature != 0 && !edge && (shifted || turned))
        put_required(made, "pivot", pivot);
    else if (yaw != 0 || pitch != 0)
        put_number(made, "pivot", pivot);
}

void take_alignment(xsuite_element *e, json_t *made)
{
    take_curved_alignment(e, 0, made);
}

void put_plane(json_t *made, json_t *alignment)
{
    if (json_object_get(alignment, "shift_s") || json_object_get(alignment, "yaw") ||
        json_object_get(alignment, "pitch"))
        json_object_update(made, alignment);
}
