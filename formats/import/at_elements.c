/* Accelerator Toolbox's pass methods as Kickdrift's elements. A method decides the map, whatever
 * the element's class, and reads only some of its keys. */
#include "at.h"
#include "taylor.h"

#include <kickdrift/plugin.h>
#include <math.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

void at_refuse(at_element *e, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!e->refusal)
        e->refusal = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

double at_item(at_element *e, const char *key, size_t index)
{
    const json_t *whole = json_object_get(e->keys, key);
    const json_t *value =
        json_is_array(whole) ? json_array_get(whole, index) : (index ? NULL : whole);
    if (value && !json_is_number(value) && !json_is_boolean(value))
        at_refuse(e, "has a \"%s\" that is no number", key);
    return json_is_true(value) ? 1 : json_number_value(value);
}

double at_number(at_element *e, const char *key)
{
    return at_item(e, key, 0);
}

static double number_or(at_element *e, const char *key, double fallback)
{
    return json_object_get(e->keys, key) ? at_number(e, key) : fallback;
}

static bool is_exact(const at_element *e)
{
    return g_str_has_prefix(e->method, "Exact");
}

static bool has_class(const at_element *e, const char *class)
{
    return g_strcmp0(json_string_value(json_object_get(e->keys, "Class")), class) == 0;
}

/* As MAD-X's kn and kns, for a metre; in a thin magnet they are integrated. */
typedef struct {
    double normal[ORDERS], skew[ORDERS];
    double scaling; /* of all fields, a bend's own too; these have it already */
} fields;

static fields read_fields(at_element *e, double length)
{
    const bool linear = strstr(e->method, "Linear");
    fields own = {.scaling = linear ? 1 : number_or(e, "FieldScaling", 1)};
    if (linear) {
        own.normal[1] =
            json_object_get(e->keys, "PolynomB") ? at_item(e, "PolynomB", 1) : at_number(e, "K");
        return own;
    }
    const size_t count = MAX(json_array_size(json_object_get(e->keys, "PolynomA")),
                             json_array_size(json_object_get(e->keys, "PolynomB")));
    const double highest =
        strcmp(e->method, "Corrector") == 0 ? -1 : number_or(e, "MaxOrder", INFINITY);
    double weight = own.scaling;
    for (size_t n = 0; n < MAX(count, 1) && (double)n <= highest; n++) {
        weight *= (double)MAX(n, 1);
        const double b = at_item(e, "PolynomB", n), a = at_item(e, "PolynomA", n);
        if (n >= ORDERS && (a != 0 || b != 0))
            at_refuse(e, "has a field of an order above %d", ORDERS - 1);
        if (n < ORDERS) {
            own.normal[n] = weight * b;
            own.skew[n] = weight * a;
        }
    }
    const double x = at_item(e, "KickAngle", 0), y = at_item(e, "KickAngle", 1);
    const bool plain = length == 0 || strcmp(e->method, "Corrector") == 0;
    const double over = own.scaling / (length != 0 ? length : 1);
    own.normal[0] -= over * (plain ? x : sin(x));
    own.skew[0] += over * (plain ? y : sin(y));
    if (strstr(e->method, "E2")) /* which tracks no skew field */
        memset(own.skew, 0, sizeof own.skew);
    return own;
}

static bool has_fields_from(const fields *own, int order)
{
    while (order < ORDERS && own->normal[order] == 0 && own->skew[order] == 0)
        order++;
    return order < ORDERS;
}

/* Those that are left. */
static void put_fields(const at_element *e, json_t *made, fields *own, double length)
{
    for (int n = 0; n < ORDERS; n++) {
        own->normal[n] *= length;
        own->skew[n] *= length;
    }
    put_strengths(made, "normal", own->normal, ORDERS);
    put_strengths(made, "skew", own->skew, ORDERS);
    if (e->is_dark)
        json_object_set_new(made, "radiates", json_false());
}

static void move_strength(json_t *made, const char *key, double *strength)
{
    put_number(made, key, *strength);
    *strength = 0;
}

static bool has_fringe(at_element *e, const char *key)
{
    const double kind =
        strstr(e->method, "Linear") || strstr(e->method, "E2") ? 0 : at_number(e, key);
    if (kind == 2 && !is_exact(e) && json_object_get(e->keys, "fringeIntM0") &&
        json_object_get(e->keys, "fringeIntP0"))
        at_refuse(e, "has a soft fringe (%s is 2), which Kickdrift has no model for", key);
    return kind != 0;
}

static json_t *convert_passive(at_element *e)
{
    const double length = at_number(e, "Length");
    if (length != 0 && !strstr(e->method, "Drift"))
        at_refuse(e, "has a length that AT does not track; give it the DriftPass");
    return new_straight(length, is_exact(e));
}

static json_t *convert_thin(at_element *e)
{
    json_t *made = new_element("multipole");
    fields own = read_fields(e, 0);
    const double angle = at_item(e, "BendingAngle", 0);
    if (at_number(e, "Length") != 0)
        at_refuse(e, "has a length that AT does not track; put that into a drift");
    if (at_item(e, "BendingAngle", 1) != 0)
        at_refuse(e, "bends the reference vertically; bend it in x, and roll the magnet");
    own.normal[0] += own.scaling * angle;
    put_number(made, "angle", angle);
    put_fields(e, made, &own, 1);
    return made;
}

/* The lowest that acts, or else that of its class; 0 for a plain multipole. */
static int main_order(const at_element *e, const fields *own)
{
    for (int n = 1; n <= 3; n++)
        if (has_class(e, WORDS("Quadrupole", "Sextupole", "Octupole")[n - 1]) &&
            own->normal[n] != 0)
            return n;
    for (int n = 1; n <= 3; n++)
        if (own->normal[n] != 0 || own->skew[n] != 0)
            return n;
    return has_class(e, "Quadrupole") ? 1 : (has_class(e, "Sextupole") ? 2 : 0);
}

static json_t *convert_straight(at_element *e)
{
    const double length = at_number(e, "Length"), thin = 1e-6; /* m; one kick is exact below it */
    fields own = read_fields(e, length);
    const int order = length != 0 ? main_order(e, &own) : 0;
    json_t *made = new_element(WORDS("multipole", "quadrupole", "sextupole", "octupole")[order]);
    const bool nonlinear = has_fields_from(&own, 2),
               acts = length != 0 && (is_exact(e) || own.normal[1] != 0);
    const int fringes =
        acts * (has_fringe(e, "FringeQuadEntrance") + 2 * has_fringe(e, "FringeQuadExit"));
    const bool corrects = strcmp(e->method, "Corrector") == 0;
    const bool steers = !corrects && (own.normal[0] != 0 || own.skew[0] != 0) && order > 0;
    put_number(made, "length", length);
    if (order > 0) {
        move_strength(made, WORDS("k1", "k2", "k3")[order - 1], &own.normal[order]);
        move_strength(made, WORDS("k1s", "k2s", "k3s")[order - 1], &own.skew[order]);
    }
    if (is_exact(e) && length != 0)
        put_text(made, "model", "exact");
    if ((nonlinear || steers) && length > thin)
        put_text(made, "integrator", "yoshida6");
    if (fringes)
        put_text(made, "fringes", WORDS("entry", "exit", "both")[fringes - 1]);
    put_fields(e, made, &own, length == 0 && corrects ? 1 : length);
    return made;
}

/* AT's own edges stand in for a part of the full edge, which takes their place. */
static json_t *read_end(at_element *e, bool exit, double body_angle)
{
    json_t *end = json_object();
    const double angle = at_number(e, exit ? "ExitAngle" : "EntranceAngle");
    const bool chooses = is_exact(e) || g_str_has_suffix(e->method, "Symplectic4");
    const bool soft =
        !chooses || number_or(e, exit ? "FringeBendExit" : "FringeBendEntrance", 1) != 0;
    const bool full = has_fringe(e, exit ? "FringeQuadExit" : "FringeQuadEntrance");
    const double gap = at_number(e, is_exact(e) ? "gK" : "FullGap"),
                 integral = is_exact(e) ? 1 : at_number(e, exit ? "FringeInt2" : "FringeInt1");
    /* AT turns such a face about the orbit, and Kickdrift about the body's axis. */
    if (body_angle != 0 && fabs(angle - body_angle) > 1e-9)
        at_refuse(e, "has a straight body with a gradient, and faces that are not square to it");
    if (is_exact(e) && !soft) {
        if (angle != 0 || body_angle != 0 || full)
            at_refuse(e, "has a face without its dipole fringe; set FringeBendEntrance and "
                         "FringeBendExit to 1");
        return end;
    }
    put_text(end, "model", full ? "full" : "dipole");
    put_number(end, "angle", angle - body_angle);
    if (soft && gap * integral != 0) {
        put_number(end, "half_gap", gap / 2);
        put_number(end, "fringe_integral", integral);
    }
    return end;
}

static json_t *convert_bend(at_element *e)
{
    const double length = at_number(e, "Length"), angle = at_number(e, "BendingAngle");
    if (angle == 0)
        return convert_straight(e);
    json_t *made = new_element("bend");
    fields own = read_fields(e, length);
    /* With a dipole field alone, the shape of the body makes no difference. */
    const bool rectangular = strstr(e->method, "Rect"),
               boxed = rectangular && has_fields_from(&own, 0);
    const double body = boxed ? length * sin(angle / 2) / (angle / 2) : length;
    const double strength =
        own.scaling + (strstr(e->method, "Linear") ? at_number(e, "ByError") : 0);
    if (!(length > 0))
        at_refuse(e, "has an angle but no length");
    if (strstr(e->method, "E2") && (at_number(e, "H1") != 0 || at_number(e, "H2") != 0))
        at_refuse(e, "has curved faces (H1, H2), which Kickdrift has no model for");
    put_required(made, "length", length);
    put_required(made, "angle", angle);
    if (strength != 1)
        put_required(made, "k0", strength * angle / length);
    move_strength(made, "k1", &own.normal[1]);
    move_strength(made, "k2", &own.normal[2]);
    for (int exit = 0; exit < 2; exit++)
        json_object_set_new(made, exit ? "exit" : "entry",
                            read_end(e, exit, boxed ? angle / 2 : 0));
    if (boxed) {
        put_text(made, "body", "straight");
        put_number(made, "body_shift",
                   -at_number(e, "X0ref") - (1 - cos(angle / 2)) * length / angle / 2);
    }
    e->delay = rectangular ? -at_number(e, "RefDZ") / KD_SPEED_OF_LIGHT : 0;
    put_fields(e, made, &own, body);
    return made;
}

static json_t *convert_solenoid(at_element *e)
{
    json_t *made = new_element("solenoid");
    put_required(made, "length", at_number(e, "Length"));
    put_required(made, "ks", at_number(e, "K"));
    put_fields(e, made, &(fields){0}, 0);
    return made;
}

/* dE = -V sin(omega (dt - TimeLag/c) - PhaseLag). Only the CavityPass keeps its phase from turn to
 * turn at any frequency. */
static json_t *convert_cavity(at_element *e)
{
    json_t *made = new_element("cavity");
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    const double voltage = at_number(e, "Voltage"), frequency = at_number(e, "Frequency"),
                 harmonic = round(frequency * e->period);
    const double slip = 1 - harmonic / (frequency * e->period);
    const bool nominal = fabs(slip) < 1e-12;
    if (strstr(e->method, "Cavity"))
        put_required(made, "voltage", voltage);
    else
        json_object_set_new(
            made, "voltage",
            json_sprintf(AT_SWITCH " * %s", g_ascii_dtostr(digits, sizeof digits, voltage)));
    put_number(made, nominal ? "harmonic" : "frequency", nominal ? harmonic : frequency);
    put_number(made, "phase",
               G_PI - at_number(e, "PhaseLag") -
                   2 * G_PI * frequency * at_number(e, "TimeLag") / KD_SPEED_OF_LIGHT);
    if (voltage != 0 && strcmp(e->method, "Cavity") != 0)
        e->slip = nominal ? 0 : slip;
    return made;
}

/* AT's last coordinates are delta and the path. */
static json_t *convert_matrix(at_element *e)
{
    json_t *made = new_element("taylor_map");
    const taylor_axes axes = {.time = -e->beta, .swapped = true};
    put_number(made, "length", at_number(e, "Length"));
    const char *pass = json_string_value(json_object_get(e->keys, "PassMethod")),
               *key = strstr(pass, "Rad") ? "M66Rad" : "M66";
    const json_t *rows = json_object_get(e->keys, key);
    if (!rows || !put_taylor_terms(made, 1, rows, axes))
        at_refuse(e, "has no \"%s\" of 6 rows of 6 numbers", key);
    return made;
}

json_t *convert_at_aperture(at_element *e, const char *sides, const char *axes)
{
    const double unlimited = 1e9; /* m */
    json_t *made = new_element("aperture");
    for (size_t i = 0; json_object_get(e->keys, sides) && i < 4; i++)
        if (fabs(at_item(e, sides, i)) < unlimited)
            put_required(made, WORDS("min_x", "max_x", "min_y", "max_y")[i], at_item(e, sides, i));
    for (size_t i = 0; json_object_get(e->keys, axes) && i < 2; i++)
        put_required(made, i ? "radius_y" : "radius_x", fmin(unlimited, fabs(at_item(e, axes, i))));
    if (json_object_size(made) == 1)
        g_clear_pointer(&made, json_decref);
    return made;
}

static json_t *convert_aperture(at_element *e)
{
    const bool round = e->method[0] == 'E';
    json_t *made = convert_at_aperture(e, round ? "" : "Limits", round ? "Axes" : "");
    return made ? made : new_element("marker");
}

json_t *convert_at_element(at_element *e)
{
    const struct {
        const char *const *methods;
        json_t *(*convert)(at_element *e);
    } kinds[] = {
        {WORDS("Identity", "Drift", "ExactDrift", "BeamMoments", "SliceMoments", "QuantDiff"),
         convert_passive},
        {WORDS("StrMPoleSymplectic4", "ExactMultipole", "QuadLinear", "Corrector"),
         convert_straight},
        {WORDS("BndMPoleSymplectic4", "BndMPoleSymplectic4E2", "BendLinear", "ExactSectorBend",
               "ExactRectangularBend"),
         convert_bend},
        {WORDS("ThinMPole"), convert_thin},
        {WORDS("Matrix66"), convert_matrix},
        {WORDS("SolenoidLinear"), convert_solenoid},
        {WORDS("RFCavity", "Cavity"), convert_cavity},
        {WORDS("Aperture", "EAperture"), convert_aperture}};
    if (has_class(e, "RFCavity") && g_strv_contains(WORDS("Identity", "Drift"), e->method))
        return convert_cavity(e);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strv_contains(kinds[i].methods, e->method))
            return kinds[i].convert(e);
    at_refuse(e, "is of a class that Kickdrift has no model for");
    return new_element("marker");
}
