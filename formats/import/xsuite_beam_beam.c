/* The weak-strong lenses of xfields, as beam_beam. */
#include "xsuite_keys.h"

#include <math.h>
#include <string.h>

static const char *const moments[][2] = {
    {"11", "x_x"},   {"12", "x_px"}, {"22", "px_px"}, {"33", "y_y"},  {"34", "y_py"},
    {"44", "py_py"}, {"13", "x_y"},  {"14", "x_py"},  {"23", "px_y"}, {"24", "px_py"}};
static const char *const transverse[] = {"x", "px", "y", "py"};

static double take_joined(xsuite_element *e, const char *prefix, const char *name)
{
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    return take(e, key);
}

/* Takes the object, and leaves it out if it is empty. */
static void put_object(json_t *made, const char *key, json_t *object)
{
    if (json_object_size(object) > 0)
        json_object_set(made, key, object);
    json_decref(object);
}

/* Old files have the charge in coulombs, and the count divided by that. */
static void put_charge(json_t *made, double count, double charge)
{
    const double unit = fabs(charge) > 1e-25 && fabs(charge) < 1e-10 ? KD_ELEMENTARY_CHARGE : 1;
    put_required(made, "intensity", count * unit);
    put_required(made, "charge", charge / unit);
}

static void take_scale(xsuite_element *e, json_t *made)
{
    const double scale = take_or(e, "scale_strength", 1);
    if (scale != 1)
        put_required(made, "scale", scale);
}

static void rename_keys(const xsuite_element *e, json_t *from, const char *const (*names)[2])
{
    for (; (*names)[0]; names++) {
        json_t *value = json_object_get(from, (*names)[0]);
        if (value && json_object_set(e->keys, (*names)[1], value) == 0)
            json_object_del(from, (*names)[0]);
    }
}

/* A variance that is absent was 0, xobjects' default, but is loaded as 1. */
static double take_size(xsuite_element *e, const char *variance, const char *old)
{
    const double size = fabs(take_or(e, old, sqrt(take_or(e, variance, 1))));
    if (!(size > 0))
        refuse(e, "has a \"%s\" that is not above 0", variance);
    return size;
}

json_t *convert_beam_beam_2d(xsuite_element *e)
{
    static const char *const old[][2] = {{"n_particles", "other_beam_num_particles"},
                                         {"q0", "other_beam_q0"},
                                         {"beta0", "other_beam_beta0"},
                                         {"mean_x", "other_beam_shift_x"},
                                         {"mean_y", "other_beam_shift_y"},
                                         {"d_px", "post_subtract_px"},
                                         {"d_py", "post_subtract_py"},
                                         {0}};
    json_t *made = new_element("beam_beam"), *orbit = json_object(), *subtract = json_object();
    rename_keys(e, e->keys, old);
    put_charge(made, take(e, "other_beam_num_particles"), take(e, "other_beam_q0"));
    const double x = take_size(e, "other_beam_Sigma_11", "sigma_x"),
                 y = take_size(e, "other_beam_Sigma_33", "sigma_y"),
                 mixed = take(e, "other_beam_Sigma_13");
    if (mixed != 0) {
        put_object(made, "moments",
                   json_pack("{sfsfsf}", "x_x", x * x, "y_y", y * y, "x_y", mixed));
    } else {
        put_required(made, "sigma_x", x);
        put_required(made, "sigma_y", y);
    }
    put_required(made, "speed", take_or(e, "other_beam_beta0", 1));
    put_number(made, "separation_x", take(e, "other_beam_shift_x"));
    put_number(made, "separation_y", take(e, "other_beam_shift_y"));
    put_number(orbit, "x", take(e, "ref_shift_x"));
    put_number(orbit, "y", take(e, "ref_shift_y"));
    put_number(subtract, "px", take(e, "post_subtract_px"));
    put_number(subtract, "py", take(e, "post_subtract_py"));
    put_object(made, "orbit", orbit);
    put_object(made, "subtract", subtract);
    take_scale(e, made);
    ignore(e, WORDS("min_sigma_diff"));
    take_alignment(e, made);
    return made;
}

static int by_falling_position(const void *one, const void *other)
{
    const double a = *(const double *)one, b = *(const double *)other;
    return (a < b) - (a > b);
}

/* The old interface has its slices in any order. */
static void take_old_slices(xsuite_element *e, json_t *old)
{
    g_autoptr(GArray) positions = take_list(e, old, "zeta_slices"),
                      counts = take_list(e, old, "charge_slices");
    g_autofree double *pairs = g_new(double, 2 * (size_t)positions->len + 1);
    json_t *sorted[] = {json_array(), json_array()};
    const size_t count = MIN(positions->len, counts->len);
    if (positions->len != counts->len)
        refuse(e, "has \"zeta_slices\" and \"charge_slices\" of different lengths");
    for (size_t i = 0; i < 2 * count; i++)
        pairs[i] = g_array_index(i % 2 ? counts : positions, double, i / 2);
    qsort(pairs, count, 2 * sizeof *pairs, by_falling_position);
    for (size_t i = 0; i < 2 * count; i++)
        json_array_append_new(sorted[i % 2], json_real(pairs[i]));
    json_object_set_new(e->keys, "slices_other_beam_zeta_center", sorted[0]);
    json_object_set_new(e->keys, "slices_other_beam_num_particles", sorted[1]);
}

static void unpack_old_interface(xsuite_element *e)
{
    static const char *const names[][2] = {{"phi", "phi"},
                                           {"alpha", "alpha"},
                                           {"x_co", "ref_shift_x"},
                                           {"px_co", "ref_shift_px"},
                                           {"y_co", "ref_shift_y"},
                                           {"py_co", "ref_shift_py"},
                                           {"zeta_co", "ref_shift_zeta"},
                                           {"delta_co", "ref_shift_pzeta"},
                                           {"x_bb_co", "other_beam_shift_x"},
                                           {"y_bb_co", "other_beam_shift_y"},
                                           {"d_x", "post_subtract_x"},
                                           {"d_px", "post_subtract_px"},
                                           {"d_y", "post_subtract_y"},
                                           {"d_py", "post_subtract_py"},
                                           {"d_zeta", "post_subtract_zeta"},
                                           {"d_delta", "post_subtract_pzeta"},
                                           {0}};
    g_autoptr(json_t) old = json_copy(json_object_get(e->keys, "old_interface"));
    if (!json_is_object(old))
        return;
    ignore(e, WORDS("old_interface"));
    rename_keys(e, old, names);
    for (size_t i = 0; i < G_N_ELEMENTS(moments); i++) {
        g_autofree char *from = g_strconcat("sigma_", moments[i][0], NULL),
                        *to = g_strconcat("slices_other_beam_Sigma_", moments[i][0], NULL);
        rename_keys(e, old, (const char *const[][2]){{from, to}, {0}});
    }
    take_old_slices(e, old);
    json_object_set_new(e->keys, "other_beam_q0", json_real(1));
}

static GArray *take_for_slices(xsuite_element *e, const char *name, const char *part, bool boosted)
{
    g_autofree char *key =
        g_strconcat("slices_other_beam_", name, part, boosted ? "_star" : "", NULL);
    return take_list(e, e->keys, key);
}

/* Takes the list. One number stands for equal ones, and none for zeros. */
static void put_for_slices(json_t *object, const char *key, GArray *list)
{
    bool equal = true;
    for (guint i = 1; i < list->len; i++)
        equal = equal && g_array_index(list, double, i) == g_array_index(list, double, 0);
    if (!equal)
        put_list(object, key, list, 1);
    else if (list->len > 0)
        put_number(object, key, g_array_index(list, double, 0));
    g_array_unref(list);
}

/* Returns whether any has a charge. */
static bool take_slices(xsuite_element *e, json_t *made)
{
    const bool boosted = json_object_get(e->keys, "slices_other_beam_Sigma_11_star");
    g_autoptr(GArray) counts = take_for_slices(e, "num_particles", "", false),
                      positions = take_for_slices(e, "zeta", "_center", boosted);
    json_t *bunch = json_object(), *second = json_object();
    double total = 0;
    for (guint i = 0; i < counts->len; i++)
        total += fabs(g_array_index(counts, double, i));
    if (counts->len == 0 || positions->len != counts->len)
        refuse(e,
               "lacks a \"slices_other_beam_num_particles\" and a "
               "\"slices_other_beam_zeta_center%s\" for each slice",
               boosted ? "_star" : "");
    if (take_or(e, "num_slices_other_beam", counts->len) != counts->len)
        refuse(e, "has a \"num_slices_other_beam\" that is not the number of its slices");
    put_charge(made, total, take(e, "other_beam_q0"));
    put_list(bunch, "dt", positions, -1 / (e->beta * KD_SPEED_OF_LIGHT));
    put_list(bunch, "share", counts, total > 0 ? 1 / total : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(transverse); i++)
        put_for_slices(bunch, transverse[i], take_for_slices(e, transverse[i], "_center", boosted));
    for (size_t i = 0; i < G_N_ELEMENTS(moments); i++)
        put_for_slices(second, moments[i][1], take_for_slices(e, "Sigma_", moments[i][0], boosted));
    put_object(made, "bunch", bunch);
    put_object(made, "moments", second);
    if (boosted)
        json_object_set_new(made, "boosted", json_true());
    return total > 0;
}

/* Only the sum of the two shifts counts. */
static void take_shifts(xsuite_element *e, json_t *made)
{
    const double time = -1 / (e->beta * KD_SPEED_OF_LIGHT), energy = e->beta * e->momentum;
    json_t *orbit = json_object(), *subtract = json_object();
    put_number(made, "separation_x", take(e, "other_beam_shift_x"));
    put_number(made, "separation_y", take(e, "other_beam_shift_y"));
    for (size_t i = 0; i < G_N_ELEMENTS(transverse); i++) {
        put_number(orbit, transverse[i],
                   take_joined(e, "ref_shift_", transverse[i]) +
                       take_joined(e, "other_beam_shift_", transverse[i]));
        put_number(subtract, transverse[i], take_joined(e, "post_subtract_", transverse[i]));
    }
    put_required(made, "center_dt",
                 time * (take(e, "ref_shift_zeta") + take(e, "other_beam_shift_zeta")));
    put_number(orbit, "dE",
               energy * (take(e, "ref_shift_pzeta") + take(e, "other_beam_shift_pzeta")));
    put_number(subtract, "dt", time * take(e, "post_subtract_zeta"));
    put_number(subtract, "dE", energy * take(e, "post_subtract_pzeta"));
    put_object(made, "orbit", orbit);
    put_object(made, "subtract", subtract);
}

static double take_angle(xsuite_element *e, const char *name)
{
    const double sine = take_joined(e, "sin_", name), cosine = take_joined(e, "cos_", name);
    return take_or(e, name, atan2(sine, cosine));
}

json_t *convert_beam_beam_3d(xsuite_element *e)
{
    json_t *made = new_element("beam_beam");
    unpack_old_interface(e);
    if (take(e, "flag_beamstrahlung") != 0)
        refuse(e,
               "has beamstrahlung, which Kickdrift has no model for; set flag_beamstrahlung to 0");
    if (take(e, "flag_bhabha") != 0)
        refuse(e, "has Bhabha scattering, which Kickdrift has no model for; set flag_bhabha to 0");
    put_number(made, "half_crossing_angle", take_angle(e, "phi"));
    put_number(made, "crossing_plane", take_angle(e, "alpha"));
    if (!take_slices(e, made))
        json_object_set_new(made, "moments", json_pack("{sisi}", "x_x", 1, "y_y", 1));
    take_shifts(e, made);
    take_scale(e, made);
    /* These serve only radiation, records, or xfields' own numerics. */
    ignore(e, WORDS("tan_phi", "min_sigma_diff", "threshold_singular", "flag_luminosity",
                    "flag_beamsize_effect", "compt_x_min", "compt_scale",
                    "slices_other_beam_pzeta_center_star", "other_beam_sigma_55_star_beamstrahlung",
                    "slices_other_beam_zeta_bin_width_beamstrahlung",
                    "slices_other_beam_zeta_bin_width_star_beamstrahlung",
                    "slices_other_beam_sqrtSigma_11_beamstrahlung",
                    "slices_other_beam_sqrtSigma_33_beamstrahlung",
                    "slices_other_beam_sqrtSigma_55_beamstrahlung"));
    take_alignment(e, made);
    return made;
}
