/* Xsuite's radiation flags and tapers. */
#include "xsuite_keys.h"

enum { AS_PARENT = 10 };

static xsuite_radiation radiation_of_flag(double flag)
{
    return flag == 1 ? RADIATES_MEAN : (flag == 2 || flag == 3 ? RADIATES_QUANTUM : RADIATES_NOT);
}

static xsuite_radiation stronger(xsuite_radiation so_far, const json_t *element)
{
    return MAX(so_far,
               radiation_of_flag(json_number_value(json_object_get(element, "radiation_flag"))));
}

/* A line that radiates has a "config" without that switch, or with it false. */
xsuite_radiation find_xsuite_radiation(const json_t *chosen, json_t *elements, json_t *ring)
{
    const json_t *config = json_object_get(chosen, "config"),
                 *off = json_object_get(config, "XTRACK_MULTIPOLE_NO_SYNRAD");
    xsuite_radiation found = RADIATES_NOT;
    if (!config || json_is_true(off) || json_number_value(off) != 0)
        return found;
    for (size_t i = 0; i < json_array_size(elements); i++)
        found = stronger(found, json_array_get(elements, i));
    for (void *at = json_object_iter(elements); at; at = json_object_iter_next(elements, at))
        found = stronger(found, json_object_iter_value(at));
    if (found != RADIATES_NOT)
        put_text(ring, "radiation", found == RADIATES_MEAN ? "mean" : "quantum");
    return found;
}

void take_slice_radiation(xsuite_element *e, const json_t *slice)
{
    json_t *flag = json_object_get(slice, "radiation_flag"),
           *taper = json_object_get(slice, "delta_taper");
    if (flag && json_number_value(flag) != AS_PARENT)
        json_object_set(e->keys, "radiation_flag", flag);
    json_object_del(e->keys, "delta_taper");
    if (taper)
        json_object_set(e->keys, "delta_taper", taper);
}

bool radiates(const xsuite_element *e)
{
    return e->radiation != RADIATES_NOT && stronger(RADIATES_NOT, e->keys) != RADIATES_NOT;
}

void take_radiation(xsuite_element *e, json_t *made)
{
    const char *type = json_string_value(json_object_get(made, "type"));
    const bool edge = type && g_str_has_suffix(type, "_edge");
    const xsuite_radiation own = radiation_of_flag(take(e, "radiation_flag"));
    const double taper = take(e, "delta_taper");
    if (g_strcmp0(type, "marker") == 0)
        return;
    if (own != RADIATES_NOT || e->radiation == RADIATES_NOT || is(e, "DipoleEdge"))
        put_number(made, "taper", taper);
    if (e->radiation == RADIATES_NOT)
        return;
    if (own != RADIATES_NOT && own != e->radiation)
        refuse(e, "has mean radiation, and others quantum; call the line's configure_radiation");
    if (own == RADIATES_NOT || edge)
        json_object_set_new(made, "radiates", json_false());
    /* In xtrack the angle of a face does not change the path that radiates. */
    for (const char *const *end = WORDS("entry", "exit"); *end; end++)
        if (json_object_get(json_object_get(made, *end), "angle"))
            json_object_set_new(json_object_get(made, *end), "radiates", json_false());
}
