/* Xsuite's Taylor maps, and its LineSegmentMap. In its coordinates zeta is -beta c dt, and pzeta is
 * dE/(beta p c). */
#include "taylor.h"
#include "xsuite_keys.h"

#include <kickdrift/plugin.h>
#include <math.h>

enum { AXES = 6, MOST_DERIVATIVES = 4 };
enum { FROZEN, FIXED_TUNE, NONLINEAR, FIXED_RF };

/* A lattice with no reference particle is refused later, and for that reason. */
static taylor_axes zeta_axes(const xsuite_element *e)
{
    return (taylor_axes){.time = isnan(e->beta) ? 1 : e->beta};
}

static void take_terms(xsuite_element *e, json_t *made, int order, const char *key,
                       taylor_axes axes)
{
    if (!put_taylor_terms(made, order, json_object_get(e->keys, key), axes))
        refuse(e, "has a \"%s\" that is not 6 numbers in each dimension", key);
    ignore(e, WORDS(key));
}

json_t *convert_taylor_map(xsuite_element *e)
{
    const bool first = is(e, "FirstOrderTaylorMap");
    const char *const *keys = first ? WORDS("m0", "m1") : WORDS("k", "R", "T");
    json_t *made = new_element("taylor_map");
    put_number(made, "length", take(e, "length"));
    for (int order = 0; keys[order]; order++)
        take_terms(e, made, order, keys[order], first ? (taylor_axes){.time = 1} : zeta_axes(e));
    take_alignment(e, made);
    return made;
}

/* Of a list such as a segment's two beta functions. */
static double item_of(xsuite_element *e, const char *key, size_t index, double fallback)
{
    const json_t *list = json_object_get(e->keys, key), *item = json_array_get(list, index);
    if (list && !(json_is_array(list) && (!item || json_is_number(item))))
        refuse(e, "has a \"%s\" that is no list of numbers", key);
    return item ? json_number_value(item) : fallback;
}

static json_t *new_expression(const char *statements)
{
    return json_pack("{ss ss s{}}", "type", "expression", "statements", statements, "parameters");
}

static void put_parameter(json_t *expression, const char *name, double value)
{
    put_required(json_object_get(expression, "parameters"), name, value);
}

#define STATE_DELTA "delta = expm1(log1p(dE * (2 * energy + dE) / momentum^2) / 2); "

/* Takes off the orbit and the dispersion at the start, or adds those at the end. The dispersion
 * delays a particle too, which makes it symplectic. */
static void add_orbit(xsuite_element *e, json_t *parts, size_t end)
{
    const char *const *orbit = WORDS("x_ref", "px_ref", "y_ref", "py_ref"), *const *dispersion =
                                                                                WORDS("dx", "dpx",
                                                                                      "dy", "dpy");
    static const char shift[] = "x += x_ref; px += px_ref; y += y_ref; py += py_ref",
                      spread[] = STATE_DELTA
                      "dt += (dpx * x - dx * px + dpy * y - dy * py) * (energy + dE) / "
                      "((1 + delta) * momentum * c); "
                      "x += dx * delta; px += dpx * delta; y += dy * delta; py += dpy * delta";
    for (size_t step = 0; step < 2; step++) {
        const bool shifts = step == end;
        const char *const *keys = shifts ? orbit : dispersion;
        g_autoptr(json_t) made = new_expression(shifts ? shift : spread);
        bool acts = false;
        for (; *keys; keys++) {
            const double value = item_of(e, *keys, end, 0);
            put_parameter(made, *keys, end ? value : 0 - value);
            acts |= value != 0;
        }
        if (!shifts)
            put_parameter(made, "c", KD_SPEED_OF_LIGHT);
        if (acts)
            json_array_append(parts, made);
    }
}

static json_t *take_plane(xsuite_element *e, const char *const *keys)
{
    enum { TUNE, BETA, ALPHA, CHROMATIC, BY_X, BY_Y };
    json_t *made = json_object();
    double derivatives[ORDERS] = {0}, factorial = 1;
    put_required(made, "tune", take(e, keys[TUNE]));
    for (size_t end = 0; end < 2; end++) {
        put_required(made, end ? "end_beta" : "beta", item_of(e, keys[BETA], end, 1));
        put_required(made, end ? "end_alpha" : "alpha", item_of(e, keys[ALPHA], end, 0));
    }
    take_strengths(e, keys[CHROMATIC], derivatives);
    for (int n = 1; n < ORDERS; n++) {
        derivatives[n] *= factorial *= n;
        if (n > MOST_DERIVATIVES && derivatives[n] != 0)
            refuse(e, "has a chromaticity of an order above %d", MOST_DERIVATIVES);
    }
    put_number(made, "chromaticity", derivatives[1]);
    put_strengths(made, "higher_chromaticity", derivatives + 2, MOST_DERIVATIVES - 1);
    put_number(made, "detuning_x", take(e, keys[BY_X]));
    put_number(made, "detuning_y", take(e, keys[BY_Y]));
    ignore(e, WORDS(keys[BETA], keys[ALPHA]));
    return made;
}

/* About dt = 0, or about the nearest multiple of a `spacing` (s) above 0. */
static json_t *new_rotation(double tune, double beta, double spacing)
{
    g_autofree char *statements =
        g_strconcat(spacing > 0 ? "centre = spacing * round(dt / spacing); " : "centre = 0; ",
                    "ratio = beta_z / (c * beta^2 * momentum); late = dt - centre; "
                    "dt = centre + cos(2 * pi * tune) * late + sin(2 * pi * tune) * ratio * dE; "
                    "dE = cos(2 * pi * tune) * dE - sin(2 * pi * tune) * late / ratio",
                    NULL);
    json_t *made = new_expression(statements);
    put_parameter(made, "tune", tune);
    put_parameter(made, "beta_z", beta);
    put_parameter(made, "c", KD_SPEED_OF_LIGHT);
    if (spacing > 0)
        put_parameter(made, "spacing", spacing);
    return made;
}

/* The small oscillations in the bucket of that RF. */
static json_t *new_rotation_in_bucket(xsuite_element *e, double compaction, double length)
{
    const double frequency = item_of(e, "frequency_rf", 0, 0),
                 slip = (compaction - (1 - e->beta * e->beta)) * length;
    const double tune = sqrt(fabs(slip * e->charge) * frequency * item_of(e, "voltage_rf", 0, 0) /
                             (2 * G_PI * e->beta * e->beta * e->momentum * KD_SPEED_OF_LIGHT));
    if (!(tune > 0) && !isnan(e->beta))
        refuse(e, "has the mode \"linear_fixed_rf\", but no voltage, frequency or slip");
    return new_rotation(tune, slip / (2 * G_PI * tune), 1 / frequency);
}

/* Half the slip comes before the cavities, and half after them. */
static void add_rf(xsuite_element *e, json_t *parts, double compaction, double length,
                   double middle)
{
    g_autoptr(json_t) slip = new_expression(
        STATE_DELTA "dt += (compaction - 1 / gamma^2) * length * delta / (beta * c)");
    put_parameter(slip, "compaction", compaction);
    put_parameter(slip, "length", length / 2);
    put_parameter(slip, "c", KD_SPEED_OF_LIGHT);
    json_array_append(parts, slip);
    for (size_t i = 0; i < json_array_size(json_object_get(e->keys, "frequency_rf")); i++) {
        const double frequency = item_of(e, "frequency_rf", i, 0),
                     voltage = item_of(e, "voltage_rf", i, 0);
        if (frequency == 0)
            continue;
        json_t *cavity = new_element("cavity");
        put_required(cavity, "voltage", voltage);
        put_required(cavity, "frequency", frequency);
        put_number(cavity, "phase",
                   item_of(e, "phase_rf", i, 0) + item_of(e, "lag_rf", i, 0) * (G_PI / 180) +
                       clock_phase(e, frequency, middle, voltage != 0));
        json_array_append_new(parts, cavity);
    }
    json_array_append_new(parts, json_deep_copy(slip));
}

static void add_synchrotron_motion(xsuite_element *e, json_t *parts, double length)
{
    const double mode = take(e, "longitudinal_mode_flag"),
                 compaction = take(e, "momentum_compaction_factor"),
                 slipping = take(e, "slippage_length"), tune = take(e, "qs"),
                 beta = take(e, "bets"), spacing = take(e, "bucket_length");
    if (mode == FIXED_TUNE)
        json_array_append_new(parts, new_rotation(tune, beta, spacing));
    else if (mode == FIXED_RF)
        json_array_append_new(parts, new_rotation_in_bucket(e, compaction, slipping));
    else if (mode == NONLINEAR)
        add_rf(e, parts, compaction, slipping, length / 2);
    else if (mode != FROZEN)
        refuse(e, "has the longitudinal mode %g, which Kickdrift lacks", mode);
    if ((mode == FIXED_TUNE || mode == FIXED_RF) && e->delay != 0)
        refuse(e, "has a linear bucket, from which a cavity with \"absolute_time\" runs away; give "
                  "it the longitudinal mode \"frozen\"");
    ignore(e, WORDS("voltage_rf", "frequency_rf", "lag_rf", "phase_rf", "absolute_time"));
}

/* Each column of the matrix is what one random number adds to the coordinates. */
static json_t *take_noise(xsuite_element *e)
{
    const char *const *changes = WORDS("x +=", "px +=", "y +=", "py +=", "dt -= 1 / (beta * c) *",
                                       "dE += beta * momentum *");
    const json_t *rows = json_object_get(e->keys, "gauss_noise_matrix");
    g_autoptr(GString) statements = g_string_new(NULL);
    json_t *made = new_expression("");
    for (size_t k = 0; k < AXES; k++)
        for (size_t i = 0, uses = 0; i < AXES; i++) {
            const json_t *item = json_array_get(json_array_get(rows, i), k);
            if (rows && !json_is_number(item))
                refuse(e, "has a \"gauss_noise_matrix\" that is not 6 rows of 6 numbers");
            if (json_number_value(item) == 0)
                continue;
            g_autofree char *name = g_strdup_printf("noise_%zu%zu", i + 1, k + 1);
            if (uses++ == 0)
                g_string_append(statements, "draw = random_normal(0, 1); ");
            g_string_append_printf(statements, "%s %s * draw; ", changes[i], name);
            put_parameter(made, name, json_number_value(item));
            if (i == 4)
                put_parameter(made, "c", KD_SPEED_OF_LIGHT);
        }
    put_text(made, "statements", statements->str);
    if (statements->len == 0)
        g_clear_pointer(&made, json_decref);
    return made;
}

json_t *convert_segment(xsuite_element *e)
{
    const double length = take(e, "length"), gain = take(e, "energy_increment");
    /* The optics give this part the segment's name and length, so it comes before any shift. */
    json_t *parts = json_pack("[{ss ss}]", "type", "taylor_map", "name", "");
    put_number(json_array_get(parts, 0), "length", length);
    if (take(e, "energy_ref_increment") != 0)
        refuse(e, "changes the reference's energy; take that out, and give the lattice a ramp");
    add_orbit(e, parts, 0);
    json_array_append_new(
        parts,
        json_pack("{ss so so}", "type", "transverse_map", "x",
                  take_plane(e, WORDS("qx", "betx", "alfx", "coeffs_dqx", "det_xx", "det_xy")), "y",
                  take_plane(e, WORDS("qy", "bety", "alfy", "coeffs_dqy", "det_yx", "det_yy"))));
    add_synchrotron_motion(e, parts, length);
    if (gain != 0) {
        json_t *step = new_expression("dE += gain");
        put_parameter(step, "gain", gain);
        json_array_append_new(parts, step);
    }
    if (take(e, "uncorrelated_rad_damping") + take(e, "correlated_rad_damping") != 0) {
        json_t *damping = new_element("taylor_map");
        take_terms(e, damping, 1, "damping_factors", zeta_axes(e));
        json_array_append_new(parts, damping);
    }
    if (take(e, "uncorrelated_gauss_noise") + take(e, "correlated_gauss_noise") != 0)
        json_array_append_new(parts, take_noise(e));
    add_orbit(e, parts, 1);
    ignore(e, WORDS("x_ref", "px_ref", "y_ref", "py_ref", "dx", "dpx", "dy", "dpy",
                    "damping_factors", "gauss_noise_matrix"));
    return take_alignment_of_list(e, length, 0, parts);
}
