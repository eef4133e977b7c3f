/* Xsuite's classes as Kickdrift's elements. Each key is taken out as it is used, and one that is
 * left with a value is refused, so that what Xsuite adds later is never skipped. */
#include "xsuite_keys.h"

#include <kickdrift/plugin.h>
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

/* Classes that do nothing to the particles while the keys listed with them are 0. */
static const char *const *strengths_of_idle(const char *class)
{
    static const struct {
        const char *classes, *strengths[4];
    } kinds[] = {
        {"TouschekMarker|BeamGasMarker|(Particles|LastTurns|MultiElement|Emittance|"
         "Collective|Beam(Position|Size|Profile|Stats))Monitor",
         {NULL}},
        {"ReferenceEnergyIncrease", {"Delta_p0c"}},
        {"Wire", {"current", "post_subtract_px", "post_subtract_py"}},
        {"Elens", {"current", "residual_kick_x", "residual_kick_y"}},
        {"ElectronCooler|ElectronLensInterpolated", {"current"}},
        {"NonLinearLens", {"knll"}},
        {"ACDipole", {"volt", "eff_grad"}},
        {"BlackAbsorber|(Black|Transparent|Everest|Geant4|Fluka)(Collimator|Crystal)", {"active"}}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *whole = g_strdup_printf("^(%s)$", kinds[i].classes);
        if (g_regex_match_simple(whole, class, G_REGEX_RAW, 0))
            return kinds[i].strengths;
    }
    return NULL;
}

/* It leaves only the strengths, which are refused unless they are 0. */
static json_t *convert_idle(xsuite_element *e, const char *const *strengths)
{
    json_t *made = drop_xsuite_element(e), *value = NULL;
    const char *key = NULL;
    void *next = NULL;
    json_object_foreach_safe(e->keys, next, key, value)
    {
        if (!g_strv_contains(strengths, key))
            json_object_del(e->keys, key);
    }
    return made;
}

static json_t *convert_marker(xsuite_element *e)
{
    if (is(e, "ReferenceEnergyChange") && !(fabs(take(e, "p0c") / e->momentum - 1) < 1e-14))
        refuse(e, "changes the reference's momentum; take it out, and give the lattice a ramp");
    return new_element("marker");
}

static json_t *convert_delay(xsuite_element *e)
{
    const double lag = take(e, "dzeta") + take(e, "shift_zeta");
    return lag != 0 ? new_delay(json_real(lag / (e->beta * KD_SPEED_OF_LIGHT)))
                    : new_element("marker");
}

/* zeta is -beta c dt, and pzeta is dE/(beta p c). */
static json_t *convert_cut(xsuite_element *e)
{
    static const char *const keys[][2] = {{"min_zeta", "max_dt"},
                                          {"max_zeta", "min_dt"},
                                          {"min_pzeta", "min_dE"},
                                          {"max_pzeta", "max_dE"}};
    json_t *made = new_element("cut");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const double limit = take_or(e, keys[i][0], unlimited);
        if (fabs(limit) < unlimited)
            put_required(made, keys[i][1],
                         i < 2 ? -limit / (e->beta * KD_SPEED_OF_LIGHT)
                               : limit * e->beta * e->momentum);
    }
    if (json_object_size(made) == 1)
        put_text(made, "type", "marker");
    return made;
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

static void refuse_class(xsuite_element *e)
{
    static const char *const counterparts[][2] = {{"Wake", "wake"},
                                                  {"IBS", "intrabeam_scattering"},
                                                  {"SpaceCharge3D", "space_charge_grid"},
                                                  {"TransverseDamper", "transverse_damper"}};
    for (size_t i = 0; i < G_N_ELEMENTS(counterparts); i++)
        if (g_str_has_prefix(e->class, counterparts[i][0]))
            refuse(e, "is not converted; leave it out, and add Kickdrift's \"%s\" to the lattice",
                   counterparts[i][1]);
    refuse(e, "is of a class that Kickdrift has no model for");
}

json_t *convert_xsuite_element(xsuite_element *e)
{
    const struct {
        const char *const *classes;
        json_t *(*convert)(xsuite_element *e);
    } kinds[] = {
        {WORDS("Drift", "DriftExact", "Device"), convert_drift},
        {WORDS("Marker", "ReferenceEnergyChange"), convert_marker},
        {WORDS("ZetaShift", "TimeDelay"), convert_delay},
        {WORDS("LongitudinalLimitRect"), convert_cut},
        {WORDS("Misalignment"), convert_misalignment},
        {WORDS("MagnetEdge"), convert_any_edge},
        {WORDS("MultipoleEdge"), convert_pole_edge},
        {WORDS("UniformSolenoid", "VariableSolenoid", "Solenoid"), convert_solenoid},
        {WORDS("DipoleEdge"), convert_edge},
        {WORDS("Cavity"), convert_cavity},
        {WORDS("CrabCavity"), convert_crab_cavity},
        {WORDS("RFMultipole"), convert_rf_multipole},
        {WORDS("Exciter"), convert_exciter},
        {WORDS("BeamBeamBiGaussian2D"), convert_beam_beam_2d},
        {WORDS("BeamBeamBiGaussian3D"), convert_beam_beam_3d},
        {WORDS("SpaceChargeBiGaussian"), convert_space_charge},
        {WORDS("FirstOrderTaylorMap", "SecondOrderTaylorMap"), convert_taylor_map},
        {WORDS("LineSegmentMap"), convert_segment},
        {WORDS("LimitPolygon"), convert_polygon},
        {WORDS("LimitRect", "LimitEllipse", "LimitRectEllipse", "LimitRacetrack"),
         convert_aperture},
        {WORDS("XYShift", "Translation"), convert_shift},
        {WORDS("SRotation", "XRotation", "YRotation"), convert_one_rotation},
        {WORDS("Rotation"), convert_rotations},
        {WORDS("Multipole", "Bend", "RBend", "CombinedFunctionMagnet", "Magnet", "Quadrupole",
               "Sextupole", "Octupole", "SimpleThinBend", "SimpleThinQuadrupole"),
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
    const char *const *strengths = strengths_of_idle(e->class);
    json_t *made = strengths ? convert_idle(e, strengths) : NULL;
    if (!made)
        refuse_class(e);
    refuse_the_rest(e);
    return made;
}

json_t *drop_xsuite_element(xsuite_element *e)
{
    /* In these, "length" is that of what the kick stands for. */
    const bool usually_thin = g_str_has_prefix(e->class, "SpaceCharge") ||
                              g_str_has_prefix(e->class, "Electron") ||
                              g_strv_contains(WORDS("Multipole", "SimpleThinBend", "Exciter",
                                                    "MagnetEdge", "Misalignment"),
                                              e->class);
    const bool thick = e->slice == WHOLE ? take_or(e, "isthick", !usually_thin) > 0
                                         : e->slice == AS_STRAIGHT || e->slice == AS_BODY;
    const double angle = is(e, "RBend") ? take(e, "angle") : 0, chord = take(e, "length_straight");
    const double length = take_or(e, "length", arc_of(chord, angle, take(e, "rbend_angle_diff")));
    return new_straight(thick ? e->weight * length : 0, e->exact_drifts);
}
