/* Xsuite's cavities, crab cavities, RF multipoles, exciters, polygons and frozen space charge. */
#include "xsuite_keys.h"

#include <math.h>
#include <string.h>

enum { MOST_KICKS = 1000 };

static double take_phase(xsuite_element *e)
{
    return take(e, "phase") + take(e, "lag") * (G_PI / 180);
}

/* Takes the element. */
static json_t *or_marker(json_t *made, bool acts)
{
    if (acts)
        return made;
    json_decref(made);
    return new_element("marker");
}

/* Even with no field it has a list, which a knob may fill. */
static void take_poles(xsuite_element *e, json_t *made)
{
    double normal[ORDERS] = {0}, skew[ORDERS] = {0};
    take_strengths(e, "knl", normal);
    take_strengths(e, "ksl", skew);
    json_object_set_new(made, "normal", json_pack("[f]", 0.0));
    put_strengths(made, "normal", normal, ORDERS);
    put_strengths(made, "skew", skew, ORDERS);
    ignore(e, WORDS("order", "inv_factorial_order"));
}

static void take_phases(xsuite_element *e, const char *radians, const char *degrees, double clock,
                        json_t *made, const char *key)
{
    double phases[ORDERS] = {0}, old[ORDERS] = {0};
    const int orders = (int)MAX(json_array_size(json_object_get(made, "normal")),
                                json_array_size(json_object_get(made, "skew")));
    take_strengths(e, radians, phases);
    take_strengths(e, degrees, old);
    for (int n = 0; n < ORDERS; n++)
        phases[n] += old[n] * (G_PI / 180) + (n < orders ? clock : 0);
    put_strengths(made, key, phases, ORDERS);
}

json_t *convert_rf_multipole(xsuite_element *e)
{
    json_t *made = new_element("crab_cavity");
    const double voltage = take(e, "voltage"), frequency = take(e, "frequency"),
                 clock = clock_phase(e, frequency, 0, true), phase = take_phase(e) + clock;
    ignore(e, WORDS("absolute_time"));
    put_number(made, "frequency", frequency);
    take_poles(e, made);
    take_phases(e, "phase_n", "pn", clock, made, "normal_phase");
    take_phases(e, "phase_s", "ps", clock, made, "skew_phase");
    g_autoptr(json_t) alignment = json_object();
    take_alignment(e, alignment);
    json_object_update(made, alignment);
    if (voltage == 0)
        return made;
    json_t *cavity = new_element("cavity");
    put_required(cavity, "voltage", voltage);
    put_number(cavity, "frequency", frequency);
    put_number(cavity, "phase", phase);
    put_plane(cavity, alignment);
    put_text(made, "name", e->name);
    return json_pack("[oo]", made, cavity);
}

/* How a cavity of either kind is spread over its length. */
typedef struct {
    double length, kicks;
    bool exact;
} spread;

/* The kicks are as many as its integrator has, and evenly spaced. */
static spread take_spread(xsuite_element *e)
{
    const double length = e->weight * take(e, "length"),
                 asked = ceil(e->weight * take(e, "num_kicks"));
    const char *model = take_choice(e, "model", xsuite_models),
               *integrator = take_choice(e, "integrator", xsuite_integrators);
    double in_step = 1;
    for (int i = 0; i < 3; i++)
        if (g_strcmp0(integrator, WORDS("yoshida4", "yoshida6", "yoshida8")[i]) == 0)
            in_step = (4 << i) - 1;
    if (e->slice == AS_KICK || length == 0)
        return (spread){0, 1, false};
    return (spread){length, fmin(MOST_KICKS, in_step * fmax(1, ceil(asked / in_step))),
                    model && strcmp(model, "expanded") != 0};
}

static double take_middle_phase(xsuite_element *e, spread over, double frequency, double voltage)
{
    const double phase = take_phase(e) + clock_phase(e, frequency, over.length / 2, voltage != 0);
    if (take(e, "absolute_time") != 0 && over.kicks > 1)
        refuse(e, "has \"absolute_time\" and several kicks; give it one kick, or slice it");
    return phase;
}

/* Takes one kick, and returns all of them between their straights. */
static json_t *spread_out(xsuite_element *e, json_t *made, spread over)
{
    g_autoptr(json_t) alignment = json_object();
    if (over.kicks > 1)
        return take_alignment_of_list(
            e, over.length, 0,
            json_pack("[{siso}]", "repeat", (int)over.kicks, "elements",
                      with_length(made, e->name, over.length / over.kicks, over.exact)));
    e->offset += over.length / 2;
    take_alignment(e, is(e, "Cavity") ? alignment : made);
    put_plane(made, alignment);
    return with_length(made, e->name, over.length, over.exact);
}

json_t *convert_cavity(xsuite_element *e)
{
    json_t *made = new_element("cavity");
    const spread over = take_spread(e);
    const double voltage = take(e, "voltage"), harmonic = take(e, "harmonic"),
                 frequency = take(e, "frequency");
    put_required(made, "voltage", e->weight * voltage / over.kicks);
    put_number(made, "harmonic", harmonic);
    put_number(made, "frequency", frequency);
    put_number(made, "phase",
               take_middle_phase(e, over, frequency + (e->period > 0 ? harmonic / e->period : 0),
                                 voltage));
    put_number(made, "taper_phase", take(e, "phase_taper") + take(e, "lag_taper") * (G_PI / 180));
    return spread_out(e, made, over);
}

json_t *convert_crab_cavity(xsuite_element *e)
{
    json_t *made = new_element("crab_cavity");
    const spread over = take_spread(e);
    const double voltage = take(e, "crab_voltage"), frequency = take(e, "frequency");
    put_required(made, "voltage", e->weight * voltage / over.kicks);
    put_number(made, "frequency", frequency);
    put_number(made, "phase", take_middle_phase(e, over, frequency, voltage));
    /* In xtrack it neither radiates nor tapers. */
    ignore(e, WORDS("lag_taper", "phase_taper", "delta_taper", "radiation_flag"));
    return spread_out(e, made, over);
}

json_t *convert_exciter(xsuite_element *e)
{
    json_t *made = new_element("exciter");
    g_autoptr(GArray) samples = take_list(e, e->keys, "samples");
    const double rate = take(e, "sampling_frequency"), turns = take(e, "frev");
    const double played = trunc(take_or(e, "duration", NAN) * rate);
    const double count = take_or(e, "nduration", isnan(played) ? samples->len : played);
    const bool acts = samples->len > 0 && count > 0;
    take_poles(e, made);
    const bool absolute = take(e, "absolute_time") != 0;
    const double start = take(e, "start_turn");
    if (acts && !(rate > 0 && (turns > 0 || (absolute && start == 0))))
        refuse(e, "lacks a \"sampling_frequency\" or a \"frev\" above 0");
    for (guint i = 0; i < samples->len; i++) /* as xtrack keeps them */
        g_array_index(samples, double, i) = (float)g_array_index(samples, double, i);
    put_list(made, "samples", samples, 1);
    put_required(made, "sampling_frequency", rate);
    /* dt gains the delay in each turn, so the turn's own time must lose it. */
    const double period = absolute ? e->period : 1 / turns;
    if (!absolute || e->delay != 0)
        put_required(made, "revolution_frequency", e->delay != 0 ? 1 / (period - e->delay) : turns);
    if (absolute || e->delay != 0)
        put_number(made, "start_time",
                   (start != 0 ? start / turns : 0) -
                       (absolute ? e->place / (e->beta * KD_SPEED_OF_LIGHT) : 0));
    else
        put_number(made, "start_turn", start);
    if (count != samples->len)
        put_required(made, "duration", count / rate);
    ignore(e, WORDS("nsamples"));
    take_alignment(e, made);
    return or_marker(made, acts);
}

json_t *convert_polygon(xsuite_element *e)
{
    json_t *made = new_element("polygon_aperture");
    g_autoptr(GArray) x = take_list(e, e->keys, "x_vertices"),
                      y = take_list(e, e->keys, "y_vertices");
    if (x->len != y->len || x->len < 3)
        refuse(e, "lacks \"x_vertices\" and \"y_vertices\" for three corners or more");
    put_list(made, "x", x, 1);
    put_list(made, "y", y, 1);
    ignore(e, WORDS("x_normal", "y_normal", "resc_fac", "svg", "min_x", "max_x", "min_y", "max_y",
                    "inner_min_x", "inner_max_x", "inner_min_y", "inner_max_y"));
    take_alignment(e, made);
    return made;
}

/* Brings the keys of a part up beside the element's own, and over them. */
static void flatten(xsuite_element *e, const char *part)
{
    g_autoptr(json_t) inner = json_incref(json_object_get(e->keys, part));
    const char *key = NULL;
    json_t *value = NULL;
    if (json_is_object(inner))
        ignore(e, WORDS(part));
    json_object_foreach(inner, key, value) json_object_set(e->keys, key + strspn(key, "_"), value);
}

json_t *convert_space_charge(xsuite_element *e)
{
    json_t *made = new_element("space_charge");
    flatten(e, "fieldmap");
    flatten(e, "longitudinal_profile");
    const double speed = e->beta * KD_SPEED_OF_LIGHT, span = take(e, "length");
    const double sigma = take(e, "sigma_z"), center = take(e, "z0"), reach = 8 * sigma;
    if (take(e, "follows") != 0)
        refuse(e, "is updated as it tracks, which is not converted; leave it out, and spread "
                  "Kickdrift's \"space_charge\" with \"follow\": true");
    if (!(fabs(take(e, "q_param") - 1) < take_or(e, "q_tol", 1e-6)))
        refuse(e, "has a profile that is no Gaussian, which Kickdrift has no model for; set its "
                  "q_parameter to 1");
    if (take(e, "support_min") > center - reach || take(e, "support_max") < center + reach)
        refuse(e, "has a profile that is cut off, which Kickdrift has no model for; leave out its "
                  "z_min and z_max");
    put_required(made, "intensity", take(e, "number_of_particles"));
    put_required(made, "span", span);
    put_required(made, "sigma_x", take(e, "sigma_x"));
    put_required(made, "sigma_y", take(e, "sigma_y"));
    put_number(made, "center_x", take(e, "mean_x"));
    put_number(made, "center_y", take(e, "mean_y"));
    put_required(made, "sigma_dt", sigma / speed);
    put_required(made, "center_dt", 0 - center / speed);
    ignore(e, WORDS("x_co", "y_co", "bunchlength_rms", "min_sigma_diff", "updatable", "cq_param",
                    "beta_param", "sqrt_beta_param"));
    take_alignment(e, made);
    return or_marker(made, span != 0);
}
