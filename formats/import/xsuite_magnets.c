/* Xsuite's magnets, their edges and their slices. */
#include "xsuite_keys.h"

#include <math.h>
#include <string.h>

const choice xsuite_models[] = {{"adaptive", 0, NULL},
                                {"full", 1, "sector"},
                                {"bend-kick-bend", 2, "sector"},
                                {"rot-kick-rot", 3, "sector"},
                                {"mat-kick-mat", 4, "matrix"},
                                {"expanded", 4, "matrix"},
                                {"drift-kick-drift-exact", 5, "exact"},
                                {"drift-kick-drift-expanded", 6, "expanded"},
                                {"rot-kick-rot-low-order", 7, "sector"},
                                {"rot-kick-rot-high-order", 8, "sector"},
                                {"mat-kick-mat-exact", 9, "matrix_exact"},
                                {0}};
/* What Xsuite first called yoshida4 is of sixth order. */
const choice xsuite_integrators[] = {{"adaptive", 0, NULL},        {"teapot", 1, "teapot"},
                                     {"yoshida4", 2, "yoshida6"},  {"yoshida-6", 2, "yoshida6"},
                                     {"uniform", 3, "uniform"},    {"yoshida-4", 4, "yoshida4"},
                                     {"yoshida-8", 5, "yoshida8"}, {0}};
static const choice edge_models[] = {{"linear", 0, NULL},
                                     {"full", 1, "xtrack"},
                                     {"dipole-only", 2, "dipole"},
                                     {"suppressed", -1, "off"},
                                     {0}};
static const choice sides[] = {{"entry", 0, NULL}, {"exit", 1, "exit"}, {0}};
static const choice bodies[] = {
    {"adaptive", 0, NULL}, {"curved-body", 1, NULL}, {"straight-body", 2, "straight"}, {0}};

void put_kicks(json_t *made, const char *integrator, double count)
{
    /* Four steps of sixth order stand for each of eighth order, which has 15 kicks. */
    const bool eighth = g_strcmp0(integrator, "yoshida8") == 0;
    if (integrator)
        put_text(made, "integrator", eighth ? "yoshida6" : integrator);
    put_number(made, "kicks", eighth ? fmin(1e4, 28 * fmax(1, ceil(count / 15))) : count);
}

/* Old versions let the two kicks be given as such. */
static void take_given_kicks(xsuite_element *e, json_t *made)
{
    const double angle = atan(take(e, "r21"));
    put_required(made, "k0", 1);
    put_required(made, "angle", angle);
    put_required(made, "fringe_angle", -atan(take(e, "r43")) - angle);
    json_object_del(made, "half_gap");
}

json_t *convert_edge(xsuite_element *e)
{
    const char *model = take_choice(e, "model", edge_models), *side = take_choice(e, "side", sides);
    const bool off = g_strcmp0(model, "off") == 0, linear = !model || off;
    json_t *made = new_element(linear ? "dipole_edge" : "magnet_edge");
    const double old = take(e, "h"), strength = take_or(e, "k", old), slant = take(e, "e1_fd");
    put_required(made, "k0", off ? 0 : strength);
    put_number(made, "angle", take(e, "e1"));
    put_number(made, "fringe_angle", linear ? slant : 0);
    put_number(made, "half_gap", take(e, "hgap"));
    put_number(made, "fringe_integral", take(e, "fint"));
    if (!linear) {
        put_text(made, "side", side ? side : "entry");
        put_text(made, "model", "dipole");
    }
    if (take(e, "linear_mode") != 0 && !model)
        take_given_kicks(e, made);
    ignore(e, WORDS("r21", "r43"));
    take_radiation(e, made);
    take_alignment(e, made);
    return made;
}

json_t *convert_pole_edge(xsuite_element *e)
{
    double normal[ORDERS] = {0}, skew[ORDERS] = {0};
    json_t *made = new_element("magnet_edge");
    take_strengths(e, "kn", normal);
    take_strengths(e, "ks", skew);
    if (normal[0] != 0 || skew[0] != 0)
        refuse(e, "has a dipole field; give that to a DipoleEdge");
    put_text(made, "side", take(e, "is_exit") != 0 ? "exit" : "entry");
    put_strengths(made, "normal", normal, ORDERS);
    put_strengths(made, "skew", skew, ORDERS);
    ignore(e, WORDS("order"));
    take_alignment(e, made);
    return made;
}

/* A MagnetEdge, whose "length" is that of the magnet that "knl" and "ksl" are integrated over. */
json_t *convert_any_edge(xsuite_element *e)
{
    double normal[ORDERS] = {0}, skew[ORDERS] = {0};
    const char *model = take_choice(e, "model", edge_models);
    const bool off = g_strcmp0(model, "off") == 0, linear = !model || off;
    const double length = take(e, "length"), slant = take(e, "face_angle_feed_down");
    json_t *made = new_element(linear ? "dipole_edge" : "magnet_edge");
    take_strengths(e, "kn", normal);
    take_strengths(e, "ks", skew);
    const double k0 = normal[0], k1 = normal[1];
    normal[0] = normal[1] = 0;
    e->weight = length != 0 ? 1 / length : 0;
    take_strengths(e, "knl", normal);
    take_strengths(e, "ksl", skew);
    put_required(made, "k0", off ? 0 : k0 + (linear ? normal[0] : 0));
    put_number(made, "angle", take(e, "face_angle"));
    put_number(made, "fringe_angle", linear ? slant : 0);
    put_number(made, "half_gap", take(e, "half_gap"));
    put_number(made, "fringe_integral", take(e, "fringe_integral"));
    if (!linear) {
        put_text(made, "side", take(e, "is_exit") != 0 ? "exit" : "entry");
        put_text(made, "model", model);
        put_number(made, "k1", k1);
        put_strengths(made, "normal", normal, ORDERS);
        put_strengths(made, "skew", skew, ORDERS);
    }
    ignore(e, WORDS("is_exit", "k_order", "kl_order"));
    take_radiation(e, made);
    take_alignment(e, made);
    return made;
}

/* What a magnet is, whatever its class. Lengths and strengths are those of the slice. */
typedef struct {
    const char *type, *model, *integrator;
    double length, angle, curvature, k0, kicks;
    double stands_for; /* m, if a Multipole is thin */
    double k[4], ks[4], normal[ORDERS], skew[ORDERS];
    double relative[2][ORDERS]; /* normal and skew */
    double main;                /* the integrated strength that they refer to */
    int main_order;
    bool main_is_skew, has_fringe[2];
    json_t *ends[2]; /* a dipole's; NULL if off */
    struct {
        bool straight;
        double length, shift, yaw; /* m, m, rad */
        double angle;              /* rad, of the whole magnet */
    } body;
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
    const char *model = used ? take_choice(e, key, edge_models) : "off";
    json_t *face = g_strcmp0(model, "off") != 0 ? json_object() : NULL;
    if (face && model)
        put_text(face, "model", model);
    ignore(e, WORDS(key));
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_snprintf(key, sizeof key, "edge_%s_%s", end, keys[i][0]);
        const double value = take(e, key) + (i == 0 ? extra_angle : 0);
        if (face && !(model && i == 1))
            put_number(face, keys[i][1], value);
    }
    return face;
}

double arc_of(double straight_length, double angle, double difference)
{
    return straight_length / cos(difference / 2) * (angle != 0 ? (angle / 2) / sin(angle / 2) : 1);
}

static bool is_off(const xsuite_element *e, const char *key)
{
    const json_t *value = json_object_get(e->keys, key);
    return value && !json_is_true(value) && json_number_value(value) == 0;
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
    m->normal[3] = take(e, "k3") * m->length;
    for (int n = 0; n < 4; n++)
        m->skew[n] = take(e, WORDS("k0s", "k1s", "k2s", "k3s")[n]) * m->length;
    m->main = m->k0 * m->length;
    m->body.straight = take_choice(e, "rbend_model", bodies) && length != 0;
    const double whole = is(e, "RBend") ? angle : 0, quarter = sin(angle / 4),
                 half_sagitta = angle != 0 ? quarter * quarter / m->curvature : 0,
                 shift = take(e, "rbend_shift");
    m->body.shift = shift + (take_or(e, "rbend_compensate_sagitta", 1) != 0 ? 0 : half_sagitta);
    m->body.yaw = difference / 2;
    m->body.angle = angle;
    m->body.length = length / arc_of(1, angle, difference);
    if (m->body.straight && (is_off(e, "edge_entry_active") || is_off(e, "edge_exit_active")))
        refuse(e, "has a straight body, and an edge that is not active, so xtrack does not turn "
                  "the axes there; make it active, and its model \"suppressed\"");
    m->ends[0] = take_end(e, "entry", m->body.straight ? 0 : (whole - difference) / 2);
    m->ends[1] = take_end(e, "exit", m->body.straight ? 0 : (whole + difference) / 2);
    /* A linear edge that is met squarely does nothing. */
    for (int end = 0; m->body.straight && e->slice == WHOLE && end < 2; end++)
        if (!m->ends[end])
            put_number(m->ends[end] = json_object(), "fringe_angle",
                       -angle / 2 + (end ? -m->body.yaw : m->body.yaw));
    if (e->slice == WHOLE && length == 0 && m->k0 != 0 &&
        json_object_size(m->ends[0]) + json_object_size(m->ends[1]) > 0)
        refuse(e, "has edges that focus but no length, which only a DipoleEdge may have");
    ignore(e, WORDS("k0"));
}

static bool is_multipole(const xsuite_element *e)
{
    return is(e, "Multipole") || g_str_has_prefix(e->class, "SimpleThin");
}

static void take_straight_magnet(xsuite_element *e, magnet *m, double length)
{
    static const char *const kinds[][4] = {{"Quadrupole", "quadrupole", "k1", "k1s"},
                                           {"Sextupole", "sextupole", "k2", "k2s"},
                                           {"Octupole", "octupole", "k3", "k3s"}};
    m->type = "multipole";
    m->length = e->weight * length;
    m->main_is_skew = take(e, "main_is_skew") != 0;
    m->main_order = (int)fmin(fmax(take(e, "main_order"), 0), ORDERS - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (is(e, kinds[i][0])) {
            m->type = kinds[i][1];
            m->k[i + 1] = take(e, kinds[i][2]);
            m->ks[i + 1] = take(e, kinds[i][3]);
            m->main = (m->main_is_skew ? m->ks : m->k)[i + 1] * m->length;
        }
    if (is_multipole(e)) {
        const double angle = take(e, "hxl");
        m->angle = e->weight * angle;
        m->curvature = length != 0 ? angle / length : 0;
        m->stands_for = m->length;
        m->length = take(e, "isthick") > 0 ? m->length : 0;
    }
    m->has_fringe[0] =
        take(e, "edge_entry_active") != 0 && (e->slice == WHOLE || e->slice == AS_ENTRY);
    m->has_fringe[1] =
        take(e, "edge_exit_active") != 0 && (e->slice == WHOLE || e->slice == AS_EXIT);
}

static void put_body(xsuite_element *e, const magnet *m, json_t *made)
{
    const bool bends = strcmp(m->type, "bend") == 0, sector = g_strcmp0(m->model, "sector") == 0;
    const bool matrix = m->model && g_str_has_prefix(m->model, "matrix");
    const char *model = m->model;
    /* With no dipole field the sector is a straight, and so is the matrix with no gradient. */
    if (!bends && (sector || (matrix && strcmp(m->type, "quadrupole") != 0)))
        model = g_strcmp0(model, "matrix") == 0 ? "expanded" : "exact";
    if (!bends && matrix && m->angle != 0)
        refuse(e, "has an angle, which its model leaves out; give it \"drift-kick-drift-exact\"");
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
    if (m->has_fringe[0] || m->has_fringe[1])
        put_text(made, "fringes",
                 m->has_fringe[0] ? (m->has_fringe[1] ? "both" : "entry") : "exit");
    if (m->body.straight) {
        put_text(made, "body", "straight");
        put_number(made, "body_shift", m->body.shift);
        put_number(made, "body_yaw", m->body.yaw);
    }
    if (model)
        put_text(made, "model", model);
    /* Where a gradient is in the kicks, Kickdrift would take more of them than xtrack does. */
    const bool in_body =
        model ? g_str_has_prefix(model, "matrix") : strcmp(m->type, "quadrupole") == 0;
    const bool focuses = m->normal[1] != 0 || m->skew[1] != 0 || m->ks[1] != 0 ||
                         (m->k[1] != 0 && !in_body) || m->relative[0][1] != 0 ||
                         m->relative[1][1] != 0 || m->body.straight;
    const double usual =
        bends && !m->body.straight ? fmax(1, fmin(1e4, floor(fabs(m->angle) / 3.14159e-3))) : 1;
    const bool corrects = g_strcmp0(model, "matrix_exact") == 0;
    put_kicks(made, m->integrator,
              m->kicks == 0 && (focuses || corrects) ? usual : ceil(m->kicks * e->weight));
}

/* A dipole's follows from its curvature. One that has none is refused, if it is to radiate. */
static void put_radiating_length(const xsuite_element *e, const magnet *m, json_t *made)
{
    if (m->angle == 0)
        put_number(made, "radiating_length", fabs(m->length != 0 ? m->length : m->stands_for));
    else if (m->curvature == 0 && e->radiation != RADIATES_NOT)
        put_required(made, "radiating_length", 0);
}

static json_t *make_edge(const xsuite_element *e, const magnet *m)
{
    const bool exit = e->slice == AS_EXIT;
    json_t *face = m->ends[exit];
    const bool linear = face && !json_object_get(face, "model");
    if ((!face && !m->has_fringe[exit]) || (!linear && m->length == 0))
        return new_element("marker");
    json_t *made = new_element(linear ? "dipole_edge" : "magnet_edge");
    json_object_update(made, face);
    if (linear) {
        put_required(made, "k0", m->k0 + (m->length != 0 ? m->normal[0] / m->length : 0));
        return made;
    }
    double normal[ORDERS] = {0}, skew[ORDERS] = {0};
    for (int n = 0; n < 4; n++) {
        normal[n] = m->normal[n] / m->length + (n > 1 ? m->k[n] : 0);
        skew[n] = m->skew[n] / m->length + m->ks[n];
    }
    put_text(made, "side", exit ? "exit" : "entry");
    put_number(made, "k0", m->k0);
    put_number(made, "k1", m->k[1]);
    put_strengths(made, "normal", normal, ORDERS);
    put_strengths(made, "skew", skew, ORDERS);
    return made;
}

static void put_errors(const xsuite_element *e, const magnet *m, json_t *made)
{
    put_strengths(made, "relative_normal", m->relative[0], ORDERS);
    put_strengths(made, "relative_skew", m->relative[1], ORDERS);
    if (is_multipole(e))
        put_number(made, "main_order", m->main_order);
    if (m->main_is_skew)
        json_object_set_new(made, "main_is_skew", json_true());
}

static json_t *make_body(xsuite_element *e, magnet *m)
{
    const bool thin = e->slice == AS_KICK || m->length == 0;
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

static json_t *make_magnet(xsuite_element *e, magnet *m)
{
    json_t *made = e->slice == AS_ENTRY || e->slice == AS_EXIT ? make_edge(e, m) : make_body(e, m);
    take_radiation(e, made);
    return made;
}

/* A slice of a straight body: it has no angle, and the reference travels further than it is long.
 */
static json_t *make_part_of_box(xsuite_element *e, magnet *m)
{
    const bool exit = e->slice == AS_EXIT;
    const double arc = m->length, angle = m->body.angle,
                 own = angle / 2 + (exit ? m->body.yaw : -m->body.yaw),
                 middle = (sin(own) - sin(angle - own)) / 2;
    /* As the bend's own set_box has it, which an importer cannot call. */
    const double offset =
        (angle != 0 ? pow(sin(angle / 4), 2) / m->curvature : 0) - m->body.shift -
        m->body.length / 2 * (sin(own) + middle) / (cos(own) + sqrt(1 - middle * middle));
    m->length = e->weight * m->body.length;
    m->angle = m->curvature = 0;
    m->body.straight = false;
    if (m->ends[exit] && !json_object_get(m->ends[exit], "model"))
        put_number(m->ends[exit], "fringe_angle",
                   json_number_value(json_object_get(m->ends[exit], "fringe_angle")) + own);
    if (e->slice == AS_KICK)
        return make_magnet(e, m);
    if (e->slice == AS_ENTRY)
        return json_pack("[ooo]", new_frame("yaw", -own), new_frame("shift_x", -offset),
                         make_magnet(e, m));
    if (exit)
        return json_pack("[ooo]", make_magnet(e, m), new_frame("shift_x", offset),
                         new_frame("yaw", -own));
    if (e->slice == AS_STRAIGHT)
        return json_pack("[oo]", new_straight(arc, true), new_frame("shift_s", m->length - arc));
    return json_pack("[ooo]", make_magnet(e, m), new_straight(arc - m->length, true),
                     new_frame("shift_s", m->length - arc));
}

/* They stay relative where the element has the main strength that they refer to. */
static bool take_errors(xsuite_element *e, magnet *m)
{
    const bool stay =
        is_multipole(e)
            ? e->slice != AS_ENTRY && e->slice != AS_EXIT
            : m->length != 0 && (e->slice == WHOLE || (e->slice == AS_BODY && !m->body.straight));
    const double weight = e->weight,
                 main = is_multipole(e) ? (m->main_is_skew ? m->skew : m->normal)[m->main_order]
                                        : m->main;
    e->weight = stay ? 1 : main;
    take_strengths(e, "knl_rel", stay ? m->relative[0] : m->normal);
    take_strengths(e, "ksl_rel", stay ? m->relative[1] : m->skew);
    e->weight = weight;
    bool any = false;
    for (int n = 0; n < ORDERS; n++)
        any |= m->relative[0][n] != 0 || m->relative[1][n] != 0;
    return any;
}

/* In a straight body "rot-kick-rot" has k0 in its kicks, between exact straights. */
static void take_model(xsuite_element *e, magnet *m)
{
    const json_t *given = json_object_get(e->keys, "model");
    const bool solved =
        g_strcmp0(json_string_value(given), "bend-kick-bend") == 0 || json_number_value(given) == 2;
    m->model = take_choice(e, "model", xsuite_models);
    m->integrator = take_choice(e, "integrator", xsuite_integrators);
    if (m->body.straight && !solved && (!m->model || strcmp(m->model, "sector") == 0))
        m->model = "exact";
}

/* Takes the element. A part that knows nothing of its bend's arc stands between frames. */
static json_t *misalign(xsuite_element *e, json_t *made, double length, double curvature,
                        bool in_box)
{
    const bool edge = e->slice == AS_ENTRY || e->slice == AS_EXIT,
               turned = has_any(e, WORDS("rot_x_rad", "rot_y_rad", "rot_s_rad_no_frame"));
    const bool moved = turned || has_any(e, WORDS("shift_x", "shift_y", "shift_s"));
    if (in_box && moved && !edge && e->slice != AS_BODY)
        refuse(e, "is a thin slice of a straight body that is misaligned; import the line before "
                  "it is sliced");
    const bool acts = g_strcmp0(json_string_value(json_object_get(made, "type")), "marker") != 0;
    if (json_is_object(made) && !(acts && edge && turned && curvature != 0)) {
        take_curved_alignment(e, curvature, made);
        return made;
    }
    return take_alignment_of_list(e, edge ? 0 : length, curvature,
                                  json_is_array(made) ? made : json_pack("[o]", made));
}

json_t *convert_magnet(xsuite_element *e)
{
    const bool bends = !is_multipole(e) &&
                       !g_strv_contains(WORDS("Quadrupole", "Sextupole", "Octupole"), e->class);
    magnet m = {0};
    if (e->slice == AS_ENTRY || e->slice == AS_EXIT)
        e->weight = 1;
    (bends ? take_bend : take_straight_magnet)(e, &m, take(e, "length"));
    take_strengths(e, "knl", m.normal);
    take_strengths(e, "ksl", m.skew);
    const bool has_errors = take_errors(e, &m),
               is_part_of_box = m.body.straight && e->slice != WHOLE;
    if (m.length != 0 && (e->slice == WHOLE || e->slice == AS_BODY)) {
        take_model(e, &m);
        m.kicks = take(e, "num_multipole_kicks");
    }
    ignore(e, WORDS("model", "integrator", "num_multipole_kicks", "order", "inv_factorial_order",
                    "main_order", "main_is_skew"));
    const double arc = m.length, curvature = bends ? m.curvature : 0;
    json_t *made = is_part_of_box ? make_part_of_box(e, &m) : make_magnet(e, &m);
    ignore(e, WORDS("radiation_flag", "delta_taper"));
    if (has_errors)
        put_errors(e, &m, made);
    made = misalign(e, made, arc, curvature, is_part_of_box);
    json_decref(m.ends[0]);
    json_decref(m.ends[1]);
    return made;
}
