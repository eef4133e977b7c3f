/* Checks that the elements make up the ring once, and says where the reference steps. */
#include "model.h"

#include <math.h>

bool kd_model_find_circumference(kd_model *model, const kd_place *ring, GError **error)
{
    double total = 0;
    bool arcs = false;
    for (int i = 0; i < model->element_count; i++) {
        kd_element *element = &model->elements[i];
        const kd_plugin *plugin = element->instance.plugin;
        element->length = plugin->length ? plugin->length(element->instance.self) : 0;
        total += element->length;
        arcs |= plugin->arc_length != NULL;
    }
    if ((arcs || total == 0) && isnan(model->ring.circumference))
        return kd_fail_at(error, KD_AT_KEY(ring, "circumference"),
                          "missing; give the length of the reference orbit (m)");
    if (isnan(model->ring.circumference))
        model->ring.circumference = total;
    return model->ring.circumference > 0 ||
           kd_fail_at(error, ring, "the elements' lengths add up to %g m; check their signs",
                      total);
}

static bool check_total(const kd_model *model, double arcs, double orbit, const kd_place *place,
                        GError **error)
{
    const double circumference = model->ring.circumference;
    if (fabs(arcs + orbit - circumference) <= 1e-9 * circumference)
        return true;
    if (arcs != 0 && orbit != 0 && arcs + orbit > circumference)
        return kd_fail_at(
            error, place,
            "the slip would be counted twice: drifts stand for %.12g m of the %.12g m "
            "ring, and straights and magnets slip dt over %.12g m; remove the drift",
            arcs, circumference, orbit);
    return kd_fail_at(error, place,
                      "the %s add up to %.12g m, but the circumference is %.12g m; %s",
                      orbit != 0 ? "lengths" : "drift lengths", arcs + orbit, circumference,
                      orbit != 0  ? "mend them, or leave the circumference out"
                      : arcs != 0 ? "give each a \"length\" so that they agree"
                                  : "add a drift");
}

static bool has_column(const kd_model *model, const char *name)
{
    return g_ptr_array_find_with_equal_func(model->columns, name, g_str_equal, NULL);
}

/* The lattice's own steps share the ramp evenly; without any, its arcs do by their lengths. */
static bool place_steps(kd_model *model, int steps, double arcs, GError **error)
{
    const double circumference = model->ring.circumference;
    const int momenta = has_column(model, "px") + has_column(model, "py");
    const bool rescales = momenta == 2 || (momenta == 1 && model->ring.ramp->count != 1);
    const double stretch =
        fabs(arcs - circumference) <= 1e-9 * circumference ? 1 : circumference / arcs;
    kd_element *last = NULL;
    for (int i = 0; i < model->element_count; i++) {
        kd_element *element = &model->elements[i];
        if (steps > 0)
            element->step_length =
                element->instance.plugin->steps_reference * circumference / steps;
        else if (arcs != 0)
            element->step_length = element->arc_length * stretch;
        else if (i == model->element_count - 1)
            element->step_length = circumference;
        if (element->step_length == 0)
            continue;
        model->first_step = last ? model->first_step : i;
        last = element;
        if (steps == 0 && (arcs == 0 || rescales) && !kd_element_add_stepper(model, element, error))
            return false;
    }
    if (last)
        last->last_step = true;
    return true;
}

bool kd_model_share_ring(kd_model *model, const kd_place *ring, const kd_place *elements,
                         GError **error)
{
    kd_element *last_arc = NULL;
    double arcs = 0, orbit = 0;
    int steps = 0;
    for (int i = 0; i < model->element_count; i++) {
        kd_element *element = &model->elements[i];
        const kd_plugin *plugin = element->instance.plugin;
        orbit += element->length;
        steps += plugin->steps_reference;
        element->arc_length = plugin->arc_length ? plugin->arc_length(element->instance.self) : 0;
        element->length += element->arc_length;
        arcs += element->arc_length;
        last_arc = element->arc_length != 0 ? element : last_arc;
    }
    if (!check_total(model, arcs, orbit, elements, error))
        return false;
    if (last_arc && !kd_ring_has_compaction(&model->ring))
        return kd_fail_at(error, ring,
                          "give exactly one of \"gamma_transition\" and \"momentum_compaction\"");
    if (model->ring.periodic && orbit != 0)
        return kd_fail_at(error, KD_AT_KEY(ring, "periodic"),
                          "it works with a drift, not with straights and magnets; leave it out");
    if (last_arc)
        last_arc->last_arc = true;
    return place_steps(model, steps, arcs, error);
}
