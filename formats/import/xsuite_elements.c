/* Xsuite's classes as Kickdrift's elements. Each key is taken out as it is used, and one that is
 * left with a value is refused, so that what Xsuite adds later is never skipped. */
#include "xsuite_keys.h"

#include <math.h>
#include <string.h>

static const double unlimited = 1e9; /* m; Xsuite's open sides are at 1e10 */

static const choice drift_models[] = {
    {"adaptive", 0, NULL}, {"expanded", 1, NULL}, {"exact", 2, "exact"}, {0}};

static json_t *convert_drift(xsuite_element *e)
{
    const bool exact =
        take_choice(e, "model", drift_models) || is(e, "DriftExact") || e->exact_drifts;
    /* A Device has no field, so it does not matter where it stands. */
    g_autoptr(json_t) unmoved = json_object();
    take_alignment(e, unmoved);
    return new_straight(e->weight * take(e, "length"), exact);
}

static json_t *convert_marker(xsuite_element *e)
{
    (void)e;
    return new_element("marker");
}

static json_t *convert_cavity(xsuite_element *e)
{
    json_t *made = new_element("cavity");
    const double length = e->weight * take(e, "length");
    const bool exact = g_strcmp0(take_choice(e, "model", xsuite_models), "exact") == 0;
    const char *integrator = take_choice(e, "integrator", xsuite_integrators);
    if (e->slice != AS_KICK && length != 0 &&
        (take(e, "num_kicks") > 1 || (integrator && integrator[0] == 'y')))
        refuse(e, "has several kicks; slice it first");
    put_required(made, "voltage", e->weight * take(e, "voltage"));
    put_number(made, "harmonic", take(e, "harmonic"));
    put_number(made, "frequency", take(e, "frequency"));
    put_number(made, "phase", take(e, "phase") + take(e, "lag") * (G_PI / 180));
    put_number(made, "taper_phase", take(e, "phase_taper") + take(e, "lag_taper") * (G_PI / 180));
    ignore(e, WORDS("num_kicks"));
    e->offset += e->slice == AS_KICK ? 0 : length / 2;
    g_autoptr(json_t) alignment = json_object();
    take_alignment(e, alignment);
    put_plane(made, alignment);
    return with_length(made, e->name, e->slice == AS_KICK ? 0 : length, exact);
}

static void put_side(json_t *made, const char *key, double value)
{
    if (fabs(value) < unlimited)
        put_required(made, key, value);
}

static bool has_side(const json_t *made, const char *low, const char *high)
{
    return json_object_get(made, low) || json_object_get(made, high);
}

static json_t *convert_aperture(xsuite_element *e)
{
    json_t *made = new_element("aperture");
    const double max_x = take_or(e, "max_x", unlimited), max_y = take_or(e, "max_y", unlimited);
    const bool mirrored = is(e, "LimitRectEllipse");
    const double a = take(e, "a"), b = take(e, "b");
    put_side(made, "min_x", take_or(e, "min_x", mirrored ? -max_x : -unlimited));
    put_side(made, "max_x", max_x);
    put_side(made, "min_y", take_or(e, "min_y", mirrored ? -max_y : -unlimited));
    put_side(made, "max_y", max_y);
    if (g_str_has_suffix(e->class, "Ellipse")) {
        const double x = sqrt(take_or(e, "a_squ", a * a)), y = sqrt(take_or(e, "b_squ", b * b));
        put_required(made, "radius_x", fmin(x, unlimited));
        put_required(made, "radius_y", fmin(y, unlimited));
        ignore(e, WORDS("a_b_squ"));
    } else if (a != 0 && b != 0 && has_side(made, "min_x", "max_x") &&
               has_side(made, "min_y", "max_y")) {
        put_number(made, "corner_x", a);
        put_number(made, "corner_y", b);
    }
    if (json_object_size(made) == 1)
        put_text(made, "type", "marker");
    take_alignment(e, made);
    return made;
}

static json_t *convert_shift(xsuite_element *e)
{
    json_t *made = new_frame("shift_x", take(e, "dx") + take(e, "shift_x"));
    put_number(made, "shift_y", take(e, "dy") + take(e, "shift_y"));
    put_number(made, "shift_s", take(e, "shift_s"));
    return made;
}

/* These old classes have degrees, or a sine and a cosine. */
static json_t *convert_one_rotation(xsuite_element *e)
{
    const double sine = take(e, "sin_z") + take(e, "sin_angle"),
                 cosine = take_or(e, "cos_z", 1) * take_or(e, "cos_angle", 1);
    const double angle = take_or(e, "angle", atan2(sine, cosine) * (180 / G_PI)) * (G_PI / 180);
    ignore(e, WORDS("tan_angle"));
    if (is(e, "XRotation"))
        return new_frame("pitch", -angle);
    return new_frame(is(e, "YRotation") ? "yaw" : "roll", angle);
}

static json_t *convert_rotations(xsuite_element *e)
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

static bool is_idle(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_idle(json_array_get(value, i)))
            return false;
    return json_is_array(value) || json_is_false(value) ||
           (json_is_number(value) && json_number_value(value) == 0);
}

static void refuse_the_rest(xsuite_element *e)
{
    const char *key = NULL;
    json_t *value = NULL;
    ignore(e,
           WORDS("class__", "prototype", "extra", "name_associated_aperture", "installed_pipe_name",
                 "dummy", "isthick", "rot_shift_anchor", "internal_record_id", "tpsa_enabled"));
    json_object_foreach(e->keys, key, value)
    {
        if (!is_idle(value))
            refuse(e, "has \"%s\" set, which Kickdrift has no model for", key);
    }
}

json_t *convert_xsuite_element(xsuite_element *e)
{
    const struct {
        const char *const *classes;
        json_t *(*convert)(xsuite_element *e);
    } kinds[] = {
        {WORDS("Drift", "DriftExact", "Device"), convert_drift},
        /* All but the first are refused unless they are idle. */
        {WORDS("Marker", "ZetaShift", "TimeDelay", "ReferenceEnergyIncrease"), convert_marker},
        {WORDS("MultipoleEdge"), convert_pole_edge},
        {WORDS("UniformSolenoid", "Solenoid"), convert_solenoid},
        {WORDS("DipoleEdge"), convert_edge},
        {WORDS("Cavity"), convert_cavity},
        {WORDS("CrabCavity"), convert_crab_cavity},
        {WORDS("RFMultipole"), convert_rf_multipole},
        {WORDS("Exciter"), convert_exciter},
        {WORDS("BeamBeamBiGaussian2D"), convert_beam_beam_2d},
        {WORDS("BeamBeamBiGaussian3D"), convert_beam_beam_3d},
        {WORDS("SpaceChargeBiGaussian"), convert_space_charge},
        {WORDS("LimitPolygon"), convert_polygon},
        {WORDS("LimitRect", "LimitEllipse", "LimitRectEllipse", "LimitRacetrack"),
         convert_aperture},
        {WORDS("XYShift", "Translation"), convert_shift},
        {WORDS("SRotation", "XRotation", "YRotation"), convert_one_rotation},
        {WORDS("Rotation"), convert_rotations},
        {WORDS("Multipole", "Bend", "RBend", "CombinedFunctionMagnet", "Quadrupole", "Sextupole",
               "Octupole", "SimpleThinBend", "SimpleThinQuadrupole"),
         convert_magnet}};
    const json_t *body = json_object_get(e->keys, "rbend_model");
    const bool in_box =
        g_strcmp0(json_string_value(body), "straight-body") == 0 || json_number_value(body) == 2;
    if (e->slice == AS_STRAIGHT && !in_box && !g_str_has_prefix(e->class, "Drift"))
        return drop_xsuite_element(e);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strv_contains(kinds[i].classes, e->class)) {
            json_t *made = kinds[i].convert(e);
            refuse_the_rest(e);
            return made;
        }
    refuse(e, "is of a class that Kickdrift has no model for");
    return NULL;
}

json_t *drop_xsuite_element(xsuite_element *e)
{
    /* In these, "length" is that of what the kick stands for. */
    const bool usually_thin = g_str_has_prefix(e->class, "SpaceCharge") ||
                              g_strv_contains(WORDS("Multipole", "SimpleThinBend", "ElectronCooler",
                                                    "Exciter", "MagnetEdge", "Misalignment"),
                                              e->class);
    const bool thick = e->slice == WHOLE ? take_or(e, "isthick", !usually_thin) > 0
                                         : e->slice == AS_STRAIGHT || e->slice == AS_BODY;
    const double angle = is(e, "RBend") ? take(e, "angle") : 0, chord = take(e, "length_straight");
    const double length = take_or(e, "length", arc_of(chord, angle, take(e, "rbend_angle_diff")));
    return new_straight(thick ? e->weight * length : 0, e->exact_drifts);
}
