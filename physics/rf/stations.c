#include "stations.h"

#include "core/model/creation.h"

#include <math.h>

#define TOO_MUCH                                                                                   \
    "the shares of the voltage of \"%s\" add up to %.6g; give each element that holds it a "       \
    "\"share\", and at most 1 in all"

static bool is_sine(const kd_element *element)
{
    return element->instance.plugin->rf_gain && !element->instance.plugin->rf_detail;
}

/* A drift knows its length only once it is created. */
static double length_of(kd_setup *setup, kd_element *element)
{
    const kd_instance *own = &element->instance;
    return own->plugin->arc_length &&
                   kd_element_create(of(setup)->model, element, &of(setup)->error)
               ? own->plugin->arc_length(own->self)
               : fabs(element->length);
}

/* Along the orbit, or else along the list. */
static int nearest_copy(kd_setup *setup, const kd_element *first)
{
    kd_model *model = of(setup)->model;
    const int count = model->element_count, own = (int)of(setup)->element->binding.element;
    int found[2], steps[2] = {0, 0};
    double way[2] = {0, 0};
    for (int back = 0; back < 2; back++)
        do {
            steps[back]++;
            found[back] = (own + (back ? count - steps[back] : steps[back])) % count;
            way[back] += length_of(setup, &model->elements[found[back]]);
        } while (model->elements[found[back]].first_copy != first);
    return found[way[0] == way[1] ? steps[1] < steps[0] : way[1] < way[0]];
}

/* Its index, or -1 after an error. */
static int find_rf(kd_setup *setup, const char *key, const char *name)
{
    const kd_model *model = of(setup)->model;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int i = 0; i < model->element_count; i++)
        if (is_sine(&model->elements[i]) && model->elements[i].first_copy == &model->elements[i])
            g_ptr_array_add(names, (char *)model->elements[i].name);
    const kd_element *first = kd_model_find_element(model, name);
    if (first && is_sine(first))
        return first->repeats ? nearest_copy(setup, first) : (int)(first - model->elements);
    g_autofree char *hint = kd_suggest(name, names);
    setup->fail(setup, key, "no RF element with a sine wave is called \"%s\"; %s", name,
                names->len > 0 ? hint : "add an rf_kick with that \"name\"");
    return -1;
}

static bool join(kd_setup *setup, const kd_station *station)
{
    kd_element *element = of(setup)->element;
    if (!require(setup, of(setup)->instance->plugin->kind == KD_ELEMENT && !element->watch,
                 "an element joins a station before it watches the RF", ""))
        return false;
    kd_station *kept = setup->allocate(setup, 1, sizeof *kept);
    int *chosen = setup->allocate(setup, station->names.count + 1, sizeof *chosen);
    if (!kept || !chosen)
        return false;
    *kept = *station;
    for (int64_t k = 0; k < station->names.count; k++)
        if ((chosen[k] = find_rf(setup, station->key, station->names.items[k])) < 0)
            return false;
    chosen[station->names.count] = -1;
    element->station = kept;
    element->chosen_rf = station->names.count > 0 ? chosen : NULL;
    return !of(setup)->error;
}

const kd_ext_stations kd_station_services = {join};

static double harmonic_of(const kd_element *rf, const kd_reference *at)
{
    return fabs(rf->instance.plugin->rf_frequency(rf->instance.self, at)) * at->period;
}

/* To within what makes one system of the RF. */
static bool is_at(const kd_station *station, double harmonic)
{
    return fabs(harmonic / station->harmonic - 1) <= 1e-3;
}

static bool belongs_to(const kd_element *element, const kd_element *rf, const kd_reference *at)
{
    return is_sine(rf) && kd_is_chosen(element->chosen_rf, (int)rf->binding.element) &&
           is_at(element->station, harmonic_of(rf, at));
}

static bool check_harmonics(const kd_model *model, const kd_element *element, GError **error)
{
    for (const int *index = element->chosen_rf; index && *index >= 0; index++) {
        const kd_element *rf = &model->elements[*index];
        if (!belongs_to(element, rf, &model->start.start))
            return kd_fail_at(error, KD_AT_KEY(element->instance.place, element->station->key),
                              "\"%s\" has the harmonic %g, and not %g; name another, or change "
                              "\"harmonic\"",
                              rf->name, harmonic_of(rf, &model->start.start),
                              element->station->harmonic);
    }
    return true;
}

/* It is only a warning for an element that holds nothing, since the beam is tracked right. */
static bool check_names(kd_model *model, const kd_element *element, GError **error)
{
    const kd_station *own = element->station;
    if (element->chosen_rf || !element->watch)
        return true;
    const kd_element *example = NULL;
    int cavities = 0, voltages = 0;
    for (const kd_element *other = model->elements; other < model->elements + model->element_count;
         other++) {
        cavities += other->station && (other->station->share || !own->share) &&
                    is_at(own, other->station->harmonic);
        if (belongs_to(element, other, &model->start.start) && voltages++ == 0)
            example = other;
    }
    if (cavities < 2 || voltages < 2)
        return true;
    g_autofree char *text = g_strdup_printf(
        "missing; %d cavities and %d RF elements have the harmonic %g, so it would %s the sum of "
        "all their voltages; name its own, as in \"%s\": \"%s\", or list all that it shares",
        cavities, voltages, own->harmonic, own->share ? "hold" : "record", own->key, example->name);
    const kd_place *place = KD_AT_KEY(element->instance.place, own->key);
    if (own->share)
        return kd_fail_at(error, place, "%s", text);
    kd_warn_at(&model->warnings, place, "%s", text);
    return true;
}

/* An RF element of which `last`, its copies and those before it hold more than all, or NULL. */
static const kd_element *find_excess(const kd_model *model, const kd_element *last,
                                     const kd_reference *at, double *sum)
{
    const kd_element *end = model->elements + model->element_count;
    g_autoptr(GPtrArray) holders = g_ptr_array_new();
    for (const kd_element *one = model->elements; one < end; one++)
        if (one->station && one->station->share && one->first_copy <= last->first_copy)
            g_ptr_array_add(holders, (kd_element *)one);
    for (const kd_element *rf = model->elements; last->station->share && rf < end; rf++) {
        if (!belongs_to(last, rf, at))
            continue;
        *sum = 0;
        for (guint k = 0; k < holders->len; k++) {
            const kd_element *one = holders->pdata[k];
            *sum += belongs_to(one, rf, at) ? *one->station->share : 0;
        }
        if (*sum > 1 + 1e-3) /* for thirds that are rounded up */
            return rf;
    }
    return NULL;
}

void kd_review_shares(const kd_model *model, const kd_element *element, kd_review *ahead)
{
    double sum = 0;
    const kd_element *rf =
        element->station ? find_excess(model, element, ahead->reference, &sum) : NULL;
    if (rf)
        ahead->warn(ahead, "share", TOO_MUCH, rf->name, sum);
}

bool kd_check_stations(kd_model *model, GError **error)
{
    const kd_element *end = model->elements + model->element_count;
    for (const kd_element *one = model->elements; one < end; one++)
        if (one->station && (!check_harmonics(model, one, error) ||
                             (one->first_copy == one && !check_names(model, one, error))))
            return false;
    for (const kd_element *one = model->elements; one < end; one++) {
        double sum = 0;
        const kd_element *rf =
            one->station ? find_excess(model, one, &model->start.start, &sum) : NULL;
        if (rf)
            return kd_fail_at(error, KD_AT_KEY(one->instance.place, "share"), TOO_MUCH, rf->name,
                              sum);
    }
    return true;
}
