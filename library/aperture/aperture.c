/* An aperture's options, its ensemble, and the results that the members send. */
#include "aperture.h"

#include "core/support/host.h"
#include "formats/scan/scan_file.h"

#include <math.h>
#include <string.h>

enum {
    USUAL_TURNS = 1000,
    USUAL_ANGLES = 19,
    USUAL_STEPS = 64,
    LEAST_MAP_TURNS = 64,
    PARTICLE_BYTES = 200,
    MOST_PARTICLES = 10000000
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_aperture, kd_aperture_free)

static bool take_options(kd_aperture_options *own, const kd_aperture_options *given, GError **error)
{
    if (given && given->size != sizeof *given)
        return kd_fail(error, KD_ERROR_INPUT, "kd_aperture_options needs its size");
    *own = given ? *given : *own;
    own->places = g_strdup(own->places);
    own->angles = own->angles ? own->angles : USUAL_ANGLES;
    own->steps = own->steps ? own->steps : USUAL_STEPS;
    if (own->angles < 3 || own->steps < 2 ||
        (double)own->angles * (double)MAX(own->steps, PILOT_STEPS) > MOST_PARTICLES)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%" G_GINT64_FORMAT " angles of %" G_GINT64_FORMAT
                       " steps: give at least 3 and 2, and at most 1e7 particles in all",
                       own->angles, own->steps);
    if (!(own->reach >= 0 && isfinite(own->reach)))
        return kd_fail(error, KD_ERROR_INPUT, "a reach of %g: give an amplitude above 0",
                       own->reach);
    const double *emittances = own->emittances;
    return (emittances[0] == 0 && emittances[1] == 0) ||
           (emittances[0] > 0 && emittances[1] > 0 && isfinite(emittances[0] + emittances[1])) ||
           kd_fail(error, KD_ERROR_INPUT, "emittances of %g and %g m: give both above 0",
                   emittances[0], emittances[1]);
}

static bool read_deltas(kd_aperture *aperture, const kd_members *members, GError **error)
{
    const char *key = NULL;
    if (!(aperture->deltas = kd_host_allocate((double)members->count * sizeof(double))))
        return kd_check_room(INFINITY, "the members", error);
    for (size_t k = 0; (key = kd_members_get_key(members, k, NULL)); k++)
        for (int64_t m = 0; kd_study_owns(&aperture->study, key) && m < members->count; m++) {
            const char *value = kd_members_get_value(members, m, k);
            if (!read_value_as_number(value, &aperture->deltas[m]) ||
                !(fabs(aperture->deltas[m]) <= 0.5))
                return kd_fail(error, KD_ERROR_INPUT,
                               "delta=%s: give a relative momentum between -0.5 and 0.5", value);
        }
    return true;
}

/* A frozen lens may need the intensity. Matching the rest would cost time, and fail where the ring
 * is not stable. But kicks that are spread round the ring may take their sizes from it. */
static kd_lattice *without_beam(const kd_lattice *lattice, GError **error)
{
    kd_lattice *copy = kd_lattice_copy(lattice);
    if (!copy) {
        (void)kd_check_room(INFINITY, lattice->file, error);
        return NULL;
    }
    json_t *intensity = json_object_get(json_object_get(copy->root, "beam"), "intensity");
    const bool keeps_beam = json_object_get(copy->root, "spread") &&
                            json_object_get(json_object_get(copy->root, "beam"), "distribution");
    if (intensity && !keeps_beam)
        json_object_set_new(copy->root, "beam", json_pack("{sO}", "intensity", intensity));
    else if (!keeps_beam)
        json_object_del(copy->root, "beam");
    if (!json_object_get(copy->root, "turns"))
        json_object_set_new(copy->root, "turns", json_integer(USUAL_TURNS));
    return copy;
}

static bool check_member(void *user, const kd_tracker *tracker, GError **error)
{
    const kd_aperture *aperture = user;
    const kd_model *model = tracker->model;
    const int least = aperture->options.frequency_map ? LEAST_MAP_TURNS : 1;
    for (const char *const *name = (const char *const[]){"x", "px", "y", "py", NULL}; *name; name++)
        if (!g_ptr_array_find_with_equal_func(model->columns, *name, g_str_equal, NULL))
            return kd_fail_at(error, &model->reader.root,
                              "it has no aperture, since no element uses %s; add magnets or a "
                              "transverse_map",
                              *name);
    const kd_element *collective = kd_model_find_collective(model);
    if (collective)
        return kd_fail_at(error, collective->instance.place,
                          "\"%s\" is collective, and the particles of an aperture are no beam that "
                          "could drive it; take it out, or put a frozen space_charge in its place",
                          collective->name);
    return model->turns >= least ||
           kd_fail_at(error, KD_AT_KEY(&model->reader.root, "turns"), "give at least %d", least);
}

static void hear(void *user, const kd_news *news)
{
    const kd_aperture *aperture = user;
    const double *findings = kd_news_body(news);
    const size_t *offsets = aperture->offsets;
    for (int kind = 0; kind < MEMBER_RESULTS && offsets[kind + 1] > offsets[kind]; kind++) {
        const size_t length = offsets[kind + 1] - offsets[kind];
        memcpy((double *)g_array_index(aperture->results, kd_aperture_result, kind).values +
                   (size_t)news->task * length,
               findings + offsets[kind], length * sizeof *findings);
    }
    aperture->ensemble->list[news->task].turns_done = (int64_t)findings[offsets[RESULT_TURNS]];
}

static int64_t length_of(const kd_aperture *aperture, const char *axis)
{
    static const char *const axes[] = {"member", "angle", "step", "place"};
    const int64_t lengths[] = {aperture->ensemble->count, aperture->options.angles,
                               aperture->options.steps, aperture->places->len};
    for (size_t i = 0; i < G_N_ELEMENTS(axes); i++)
        if (strcmp(axis, axes[i]) == 0)
            return lengths[i];
    return SIDES;
}

/* Returns the number of its values, or 0 if they do not fit. */
static size_t add_result(kd_aperture *aperture, kd_aperture_result result, double **values)
{
    double count = 1;
    for (; result.rank < 3 && result.axes[result.rank]; result.rank++)
        count *=
            (double)(result.shape[result.rank] = length_of(aperture, result.axes[result.rank]));
    if (!(result.values = *values = kd_host_allocate(count * sizeof(double))))
        return 0;
    for (size_t i = 0; i < (size_t)count; i++)
        (*values)[i] = NAN;
    g_array_append_val(aperture->results, result);
    return (size_t)count;
}

static bool lay_out_results(kd_aperture *aperture)
{
    const bool sizes = aperture->options.emittances[0] > 0;
    const char *unit = sizes ? "sigma" : "m";
#define RESULT(its_name, its_unit, ...)                                                            \
    {                                                                                              \
        .name = (its_name), .unit = (its_unit), .axes = { __VA_ARGS__ }                            \
    }
    const kd_aperture_result kinds[MEMBER_RESULTS] = {
        RESULT("aperture_min", unit, "member"),
        RESULT("aperture_mean", unit, "member"),
        RESULT("x_low", unit, "member"),
        RESULT("x_high", unit, "member"),
        RESULT("y_high", unit, "member"),
        RESULT("area", sizes ? "sigma^2" : "m^2", "member"),
        RESULT("resolution", unit, "member"),
        RESULT("delta_low", "1", "member"),
        RESULT("delta_high", "1", "member"),
        RESULT("turns_done", "", "member"),
        RESULT("aperture", unit, "member", "angle"),
        RESULT("acceptance", "1", "member", "place", "side"),
        RESULT("amplitude", unit, "member", "angle", "step"),
        RESULT("survived", "", "member", "angle", "step"),
        RESULT("tune_x", "1", "member", "angle", "step"),
        RESULT("tune_y", "1", "member", "angle", "step"),
        RESULT("diffusion", "1", "member", "angle", "step")};
    double *values = NULL;
    for (int kind = 0; kind < MEMBER_RESULTS; kind++) {
        size_t count = 0;
        if ((kind < RESULT_TUNE_X || aperture->options.frequency_map) &&
            !(count = add_result(aperture, kinds[kind], &values)))
            return false;
        aperture->offsets[kind + 1] =
            aperture->offsets[kind] + count / (size_t)aperture->ensemble->count;
    }
    const size_t angles =
        add_result(aperture, (kd_aperture_result)RESULT("angle", "rad", "angle"), &values);
    for (size_t k = 0; k < angles; k++)
        values[k] = G_PI * (double)k / (double)(angles - 1);
    return angles > 0 &&
           add_result(aperture, (kd_aperture_result)RESULT("s", "m", "place"), &values);
}

/* The first member names the places. */
static bool lay_out(kd_aperture *aperture, const kd_tracker *first, GError **error)
{
    g_autoptr(GArray) places = kd_find_places(first, aperture->options.places, error);
    if (!places)
        return false;
    for (guint i = 0; i < places->len; i++)
        g_ptr_array_add(aperture->places,
                        g_strdup(kd_tracker_get_element(first, g_array_index(places, int64_t, i))));
    if ((double)kd_aperture_count_rays(aperture) *
            (double)MAX(aperture->options.steps, PILOT_STEPS) >
        MOST_PARTICLES)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%u places take over 1e7 particles; name fewer, or give fewer steps",
                       places->len);
    if (!lay_out_results(aperture))
        return kd_check_room(INFINITY, "the results of so many members, angles and steps", error);
    double *s =
        (double *)g_array_index(aperture->results, kd_aperture_result, aperture->results->len - 1)
            .values;
    double length = 0;
    for (guint i = 0, element = 0; i < places->len; i++) {
        for (; element < g_array_index(places, int64_t, i); element++)
            length += first->model->elements[element].length;
        s[i] = length;
    }
    return true;
}

static bool make_ensemble(kd_aperture *aperture, const kd_lattice *lattice,
                          const kd_members *members, const kd_registry *registry,
                          const kd_ensemble_options *options, GError **error)
{
    const int64_t particles = (aperture->options.angles + SIDES) * aperture->options.steps;
    if (options && options->precision != KD_PRECISION_DOUBLE)
        return kd_fail(error, KD_ERROR_INPUT,
                       "single precision would itself drive particles out; use double");
    g_autoptr(kd_lattice) bare = without_beam(lattice, error);
    if (!bare)
        return false;
    const int64_t turns = (int64_t)fmin(
                      fmax(json_number_value(json_object_get(bare->root, "turns")), 0),
                      KD_MAX_TURNS),
                  samples = aperture->options.frequency_map ? 2 * kd_window_of(turns) : 0;
    aperture->study = (kd_study){
        .own_key = "delta",
        .particles = particles,
        .bytes = (double)particles * (PARTICLE_BYTES + (double)samples * sizeof(float complex)),
        .check = check_member,
        .hear = hear,
        .user = aperture};
    return read_deltas(aperture, members, error) &&
           (aperture->ensemble =
                kd_ensemble_new_for(&aperture->study, bare, members, registry, options, error));
}

kd_aperture *kd_aperture_new(const kd_lattice *lattice, const kd_members *members,
                             const kd_registry *registry, const kd_aperture_options *options,
                             const kd_ensemble_options *ensemble_options, kd_error **error)
{
    KD_ENTER(error, NULL, lattice, registry);
    g_autoptr(kd_members) alone = kd_members_new(error);
    g_autoptr(kd_aperture) aperture = g_new0(kd_aperture, 1);
    aperture->places = g_ptr_array_new_with_free_func(g_free);
    aperture->results = g_array_new(FALSE, FALSE, sizeof(kd_aperture_result));
    if (!alone)
        return NULL;
    alone->count = 1;
    if (!take_options(&aperture->options, options, kd_gerror(error)) ||
        !make_ensemble(aperture, lattice, members && members->count > 0 ? members : alone, registry,
                       ensemble_options, kd_gerror(error)) ||
        !kd_member_make_tracker(aperture->ensemble, 0, kd_gerror(error)) ||
        !lay_out(aperture, aperture->ensemble->list[0].tracker, kd_gerror(error)) ||
        !kd_member_rest(aperture->ensemble, 0, kd_gerror(error)))
        return NULL;
    return g_steal_pointer(&aperture);
}

void kd_aperture_free(kd_aperture *aperture)
{
    if (!aperture)
        return;
    kd_ensemble_free(aperture->ensemble);
    for (guint i = 0; i < aperture->results->len; i++)
        kd_host_free((double *)g_array_index(aperture->results, kd_aperture_result, i).values);
    g_array_unref(aperture->results);
    g_ptr_array_unref(aperture->places);
    kd_host_free(aperture->deltas);
    g_free((char *)aperture->options.places);
    g_free(aperture);
}

bool kd_aperture_find(kd_aperture *aperture, kd_error **error)
{
    KD_ENTER(error, false, aperture);
    return kd_ensemble_run_all(aperture->ensemble, kd_aperture_search, KD_OWN_TURNS,
                               kd_gerror(error));
}

char *kd_aperture_take_warning(kd_aperture *aperture)
{
    KD_REQUIRE(NULL, NULL, aperture);
    return kd_ensemble_take_warning(aperture->ensemble);
}

const kd_ensemble *kd_aperture_get_ensemble(const kd_aperture *aperture)
{
    KD_REQUIRE(NULL, NULL, aperture);
    return aperture->ensemble;
}

const kd_aperture_result *kd_aperture_get_result(const kd_aperture *aperture, size_t index)
{
    KD_REQUIRE(NULL, NULL, aperture);
    return index < aperture->results->len
               ? &g_array_index(aperture->results, kd_aperture_result, index)
               : NULL;
}

const char *kd_aperture_get_place(const kd_aperture *aperture, size_t index)
{
    KD_REQUIRE(NULL, NULL, aperture);
    return index < aperture->places->len ? aperture->places->pdata[index] : NULL;
}
