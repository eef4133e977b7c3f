/* Xsuite's classes as Kickdrift's elements. Each key is taken out as it is used, and one that is
 * left with a value is refused, so that what Xsuite adds later is never skipped. */
#include "xsuite_keys.h"

#include <math.h>
#include <string.h>

static const double unlimited = 1e9; /* m; Xsuite's open sides are at 1e10 */

static const choice models[] = {{"adaptive", 0, NULL},
                                {"full", 1, "sector"},
                                {"bend-kick-bend", 2, "sector"},
                                {"rot-kick-rot", 3, "sector"},
                                {"mat-kick-mat", 4, "matrix"},
                                {"expanded", 4, "matrix"},
                                {"drift-kick-drift-exact", 5, "exact"},
                                {"drift-kick-drift-expanded", 6, "expanded"},
                                {"rot-kick-rot-high-order", 8, "sector"},
                                {0}};
/* What Xsuite first called yoshida4 is of sixth order. */
static const choice integrators[] = {{"adaptive", 0, NULL},
                                     {"teapot", 1, "teapot"},
                                     {"yoshida4", 2, "yoshida6"},
                                     {"yoshida-6", 2, "yoshida6"},
                                     {"uniform", 3, "uniform"},
                                     {"yoshida-4", 4, "yoshida4"},
                                     {0}};
static const choice edge_models[] = {{"linear", 0, NULL}, {"suppressed", -1, "off"}, {0}};
static const choice drift_models[] = {
    {"adaptive", 0, NULL}, {"expanded", 1, NULL}, {"exact", 2, "exact"}, {0}};
static const choice bodies[] = {{"adaptive", 0, NULL}, {"curved-body", 1, NULL}, {0}};

static json_t *convert_drift(xsuite_element *e)
{
    const bool exact =
        take_choice(e, "model", drift_models) || is(e, "DriftExact") || e->exact_drifts;
    return new_straight(e->weight * take(e, "length"), exact);
}

static json_t *convert_marker(xsuite_element *e)
{
    (void)e;
    return new_element("marker");
}

static json_t *convert_edge(xsuite_element *e)
{
    json_t *made = new_element("dipole_edge");
    const double old = take(e, "h"), strength = take_or(e, "k", old);
    put_required(made, "k0", take_choice(e, "model", edge_models) ? 0 : strength);
    put_number(made, "angle", take(e, "e1"));
    put_number(made, "fringe_angle", take(e, "e1_fd"));
    put_number(made, "half_gap", take(e, "hgap"));
    put_number(made, "fringe_integral", take(e, "fint"));
    ignore(e, WORDS("side", "r21", "r43", "linear_mode"));
    take_radiation(e, made);
    take_alignment(e, made);
    return made;
}

static json_t *convert_cavity(xsuite_element *e)
{
    json_t *made = new_element("cavity");
    const double length = e->weight * take(e, "length");
    const bool exact = g_strcmp0(take_choice(e, "model", models), "exact") == 0;
    const char *integrator = take_choice(e, "integrator", integrators);
    if (e->slice != AS_KICK && length != 0 &&
        (take(e, "num_kicks") > 1 || (integrator && integrator[0] == 'y')))
        refuse(e, "has several kicks; slice it first");
    put_required(made, "voltage", e->weight * take(e, "voltage"));
    put_number(made, "harmonic", take(e, "harmonic"));
    put_number(made, "frequency", take(e, "frequency"));
    put_number(made, "phase", take(e, "phase") + take(e, "lag") * (G_PI / 180));
    put_number(made, "taper_phase", take(e, "phase_taper") + take(e, "lag_taper") * (G_PI / 180));
    /* Its kick is the same everywhere. */
    ignore(e, WORDS("num_kicks", "shift_x", "shift_y", "rot_s_rad", "sin_rot_s", "cos_rot_s"));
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

static json_t *convert_frame(xsuite_element *e)
{
    json_t *made = new_element("frame");
    const double sine = take(e, "sin_z"), cosine = take_or(e, "cos_z", 1);
    put_number(made, "shift_x", take(e, "dx") + take(e, "shift_x"));
    put_number(made, "shift_y", take(e, "dy") + take(e, "shift_y"));
    put_number(made, "roll",
               take(e, "rot_s_rad") +
                   take_or(e, "angle", atan2(sine, cosine) * (180 / G_PI)) * (G_PI / 180));
    ignore(e, WORDS("seq", "first_rot", "second_rot", "third_rot"));
    return made;
}

/* What a magnet is, whatever its class. Lengths and strengths are those of the slice. */
typedef struct {
    const char *type, *model, *integrator;
    double length, angle, curvature, k0, kicks;
    double stands_for; /* m, if a Multipole is thin */
    double k[4], ks[4], normal[ORDERS], skew[ORDERS];
    json_t *ends[2]; /* NULL if off */
} magnet;

static json_t *take_end(xsuite_element *e, const char *end, double extra_angle)
{
    static const char *const keys[][2] = {{"angle", "angle"},
                                          {"angle_fdown", "fringe_angle"},
                                          {"hgap", "half_gap"},
                                          {"fint", "fringe_integral"}};
    char key[32];
    g_snprintf(key, sizeof key, "edge_%s_active", end);
    const bool active = take_or(e, key, 1) != 0;
    g_snprintf(key, sizeof key, "edge_%s_model", end);
    /* The model of an edge that is not used may be any. */
    const bool used = active && (e->slice == WHOLE ||
                                 e->slice == (strcmp(end, "entry") == 0 ? AS_ENTRY : AS_EXIT));
    json_t *face = used && !take_choice(e, key, edge_models) ? json_object() : NULL;
    ignore(e, WORDS(key));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_snprintf(key, sizeof key, "edge_%s_%s", end, keys[i][0]);
        const double value = take(e, key) + (i == 0 ? extra_angle : 0);
        if (face)
            put_number(face, keys[i][1], value);
    }
    return face;
}

/* Of a rectangular bend, whose chord is at half of `difference` to its axis. */
static double arc_of(double straight_length, double angle, double difference)
{
    return straight_length / cos(difference / 2) * (angle != 0 ? (angle / 2) / sin(angle / 2) : 1);
}

static void take_bend(xsuite_element *e, magnet *m, double length)
{
    const double curvature = take(e, "h"), chord = take(e, "length_straight"),
                 given = take_or(e, "angle", NAN), difference = take(e, "rbend_angle_diff");
    const double angle = !isnan(given)
                             ? given
                             : (length != 0 || curvature == 0 ? curvature * length
                                                              : 2 * asin(curvature * chord / 2));
    if (chord != 0)
        length = arc_of(chord, angle, difference);
    if (length == 0 && angle != 0)
        refuse(e, "has an angle but no length");
    const bool in_words =
        g_strcmp0(json_string_value(json_object_get(e->keys, "k0")), "from_h") == 0;
    const bool follows = take_or(e, "k0_from_h", !json_object_get(e->keys, "k0")) != 0 || in_words;
    m->type = length != 0 ? "bend" : "multipole";
    m->length = e->weight * length;
    m->angle = e->weight * angle;
    m->curvature = length != 0 ? angle / length : 0;
    m->k0 = follows ? m->curvature : take(e, "k0");
    m->k[1] = take(e, "k1");
    m->k[2] = take(e, "k2");
    const double whole = is(e, "RBend") ? angle : 0;
    m->ends[0] = take_end(e, "entry", (whole - difference) / 2);
    m->ends[1] = take_end(e, "exit", (whole + difference) / 2);
    if (e->slice == WHOLE && length == 0 && m->k0 != 0 &&
        json_object_size(m->ends[0]) + json_object_size(m->ends[1]) > 0)
        refuse(e, "has edges that focus but no length, which only a DipoleEdge may have");
    take_choice(e, "rbend_model", bodies);
    ignore(e, WORDS("k0", "rbend_compensate_sagitta"));
}

static void take_straight_magnet(xsuite_element *e, magnet *m, double length)
{
    static const char *const kinds[][4] = {{"Quadrupole", "quadrupole", "k1", "k1s"},
                                           {"Sextupole", "sextupole", "k2", "k2s"},
                                           {"Octupole", "octupole", "k3", "k3s"}};
    m->type = "multipole";
    m->length = e->weight * length;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (is(e, kinds[i][0])) {
            m->type = kinds[i][1];
            m->k[i + 1] = take(e, kinds[i][2]);
            m->ks[i + 1] = take(e, kinds[i][3]);
        }
    if (is(e, "Multipole")) {
        const double angle = take(e, "hxl");
        m->angle = e->weight * angle;
        m->curvature = length != 0 ? angle / length : 0;
        m->stands_for = m->length;
        m->length = take(e, "isthick") > 0 ? m->length : 0;
    }
    if (e->slice == AS_KICK || e->slice == AS_BODY)
        ignore(e, WORDS("edge_entry_active", "edge_exit_active"));
}

static void put_body(xsuite_element *e, const magnet *m, json_t *made)
{
    const bool bends = strcmp(m->type, "bend") == 0, sector = g_strcmp0(m->model, "sector") == 0;
    const bool solves = sector || g_strcmp0(m->model, "matrix") == 0;
    const char *model = m->model;
    /* With no dipole field the sector is a straight, and so is the matrix with no gradient. */
    if (!bends && solves && (sector || strcmp(m->type, "quadrupole") != 0))
        model = sector ? "exact" : "expanded";
    if (!bends && solves && m->angle != 0)
        refuse(e, "has an angle, and a model that is not drift-kick-drift");
    put_required(made, "length", m->length);
    for (int n = 1; n < 4; n++) {
        put_number(made, WORDS("k1", "k2", "k3")[n - 1], m->k[n]);
        put_number(made, WORDS("k1s", "k2s", "k3s")[n - 1], m->ks[n]);
    }
    if (bends) {
        put_required(made, "angle", m->angle);
        if (m->k0 != m->curvature)
            put_required(made, "k0", m->k0);
    }
    for (int end = 0; bends && end < 2; end++)
        if (json_object_size(m->ends[end]) > 0)
            json_object_set(made, end ? "exit" : "entry", m->ends[end]);
    if (model)
        put_text(made, "model", model);
    if (m->integrator)
        put_text(made, "integrator", m->integrator);
    /* Where a gradient is in the kicks, Kickdrift would take more of them than xtrack does. */
    const bool in_body = model ? strcmp(model, "matrix") == 0 : strcmp(m->type, "quadrupole") == 0;
    const bool focuses =
        m->normal[1] != 0 || m->skew[1] != 0 || m->ks[1] != 0 || (m->k[1] != 0 && !in_body);
    const double usual = bends ? fmax(1, fmin(1e4, floor(fabs(m->angle) / 3.14159e-3))) : 1;
    put_number(made, "kicks", m->kicks == 0 && focuses ? usual : ceil(m->kicks * e->weight));
}

/* A dipole's follows from its curvature. One that has none is refused, if it is to radiate. */
static void put_radiating_length(const xsuite_element *e, const magnet *m, json_t *made)
{
    if (m->angle == 0)
        put_number(made, "radiating_length", fabs(m->length != 0 ? m->length : m->stands_for));
    else if (m->curvature == 0 && e->radiation != RADIATES_NOT)
        put_required(made, "radiating_length", 0);
}

static json_t *make_magnet(xsuite_element *e, magnet *m)
{
    const bool thin = e->slice == AS_KICK || m->length == 0;
    if (e->slice == AS_ENTRY || e->slice == AS_EXIT) {
        json_t *face = m->ends[e->slice == AS_EXIT],
               *made = new_element(face ? "dipole_edge" : "marker");
        if (face && json_object_update(made, face) == 0)
            put_required(made, "k0", m->k0 + (m->length != 0 ? m->normal[0] / m->length : 0));
        return made;
    }
    json_t *made = new_element(thin ? "multipole" : m->type);
    for (int n = 0; thin && n < 4; n++) {
        m->normal[n] += (n ? m->k[n] : m->k0) * m->length;
        m->skew[n] += m->ks[n] * m->length;
    }
    if (thin) {
        put_number(made, "curvature", m->curvature);
        put_radiating_length(e, m, made);
    } else {
        put_body(e, m, made);
    }
    put_number(made, "angle", m->angle);
    put_strengths(made, "normal", m->normal, ORDERS);
    put_strengths(made, "skew", m->skew, ORDERS);
    return made;
}

static json_t *convert_magnet(xsuite_element *e)
{
    const bool bends =
        !g_strv_contains(WORDS("Multipole", "Quadrupole", "Sextupole", "Octupole"), e->class);
    magnet m = {0};
    if (e->slice == AS_ENTRY || e->slice == AS_EXIT)
        e->weight = 1;
    (bends ? take_bend : take_straight_magnet)(e, &m, take(e, "length"));
    take_strengths(e, "knl", m.normal);
    take_strengths(e, "ksl", m.skew);
    if (m.length != 0 && (e->slice == WHOLE || e->slice == AS_BODY)) {
        m.model = take_choice(e, "model", models);
        m.integrator = take_choice(e, "integrator", integrators);
        m.kicks = take(e, "num_multipole_kicks");
    }
    ignore(e, WORDS("model", "integrator", "num_multipole_kicks", "order", "inv_factorial_order",
                    "main_order", "main_is_skew"));
    json_t *made = make_magnet(e, &m);
    take_radiation(e, made);
    if (take_alignment(e, made) && bends)
        refuse(e, "is a shifted bend, which cannot be imported");
    json_decref(m.ends[0]);
    json_decref(m.ends[1]);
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

json_t *convert_xsuite_element(xsuite_element *e)
{
    const struct {
        const char *const *classes;
        json_t *(*convert)(xsuite_element *e);
    } kinds[] = {{WORDS("Drift", "DriftExact"), convert_drift},
                 {WORDS("Marker"), convert_marker},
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
                 {WORDS("XYShift", "Translation", "SRotation", "Rotation"), convert_frame},
                 {WORDS("Multipole", "Bend", "RBend", "CombinedFunctionMagnet", "Quadrupole",
                        "Sextupole", "Octupole"),
                  convert_magnet}};
    if (e->slice == AS_STRAIGHT && !g_str_has_prefix(e->class, "Drift"))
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
