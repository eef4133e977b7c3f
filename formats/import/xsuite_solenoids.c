/* Xsuite's solenoids. Their hard edges are in the map of the body. */
#include "xsuite_keys.h"

#include <math.h>

enum { MOST_KICKS = 1000 };

/* xtrack tracks a VariableSolenoid as a uniform one of its mean field. */
static double take_field(xsuite_element *e)
{
    double ends[ORDERS] = {0};
    if (!is(e, "VariableSolenoid"))
        return take(e, "ks");
    take_strengths(e, "ks_profile", ends);
    if (ends[0] != ends[1] && radiates(e))
        refuse(e, "radiates in its radial field, which Kickdrift has no model for; set its "
                  "radiation_flag to 0");
    return (ends[0] + ends[1]) / 2;
}

/* The old class may shift and turn its kicks against its body. Takes the kick. */
static json_t *move_kick(xsuite_element *e, json_t *kick)
{
    const char *const keys[] = {"yaw", "pitch", "shift_y", "shift_x"};
    const double moves[] = {-take(e, "mult_rot_y_rad"), -take(e, "mult_rot_x_rad"),
                            take(e, "mult_shift_y"), take(e, "mult_shift_x")};
    json_t *parts = json_pack("[o]", kick);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (moves[i] != 0) {
            json_array_insert_new(parts, 0, new_frame(keys[i], moves[i]));
            json_array_append_new(parts, new_frame(keys[i], -moves[i]));
        }
    return parts;
}

/* The old class has its n kicks between n + 1 equal parts. Takes `body`, which is one of those. */
static json_t *alternate(xsuite_element *e, json_t *body, json_t *kick, double kicks, double length)
{
    put_required(body, "length", length / (kicks + 1));
    put_number(kick, "radiating_length", length / kicks);
    if (e->radiation != RADIATES_NOT)
        json_object_set_new(kick, "radiates", json_false());
    json_t *step = move_kick(e, kick);
    json_array_append_new(step, json_deep_copy(body));
    return take_alignment_of_list(
        e, length, 0, json_pack("[o{siso}]", body, "repeat", (int)kicks, "elements", step));
}

json_t *convert_solenoid(xsuite_element *e)
{
    double normal[ORDERS] = {0}, skew[ORDERS] = {0};
    const char *const *moves =
        WORDS("mult_rot_x_rad", "mult_rot_y_rad", "mult_shift_x", "mult_shift_y");
    const double length = e->weight * take(e, "length"),
                 kicks = ceil(e->weight * take(e, "num_multipole_kicks"));
    const char *integrator = take_choice(e, "integrator", xsuite_integrators);
    const bool edge = e->slice == AS_ENTRY || e->slice == AS_EXIT, old = is(e, "Solenoid");
    json_t *made = new_element("solenoid");
    put_required(made, "length", length);
    put_required(made, "ks", take_field(e));
    put_number(made, "axis_x", take(e, "x0"));
    put_number(made, "axis_y", take(e, "y0"));
    take_strengths(e, "knl", normal);
    take_strengths(e, "ksl", skew);
    /* The old class has no multipole fields unless it has kicks. */
    const bool has_poles = kicks > 0 || !old;
    /* What radiates is the sum of the fields, so those stay in one element. */
    const bool apart = old && has_poles && !edge && !radiates(e) && kicks <= MOST_KICKS &&
                       (kicks > 1 || has_any(e, moves));
    json_t *poles = apart ? new_element("multipole") : made;
    for (int n = 0; apart && n < ORDERS; n++) {
        normal[n] /= kicks;
        skew[n] /= kicks;
    }
    put_strengths(poles, "normal", normal, has_poles ? ORDERS : 0);
    put_strengths(poles, "skew", skew, has_poles ? ORDERS : 0);
    if (!has_poles)
        ignore(e, moves);
    ignore(e, WORDS("order", "inv_factorial_order", "edge_entry_active", "edge_exit_active",
                    "mult_shift_s"));
    take_radiation(e, made);
    if (apart)
        return alternate(e, made, poles, kicks, length);
    put_kicks(made, integrator, kicks == 0 && (normal[1] != 0 || skew[1] != 0) ? 1 : kicks);
    take_alignment(e, made);
    if (!edge)
        return made;
    json_decref(made);
    return new_element("marker");
}
