#include "physics.h"

#include "columns.h"
#include "formats/formula/parser.h"
#include "physics/matching/matching.h"
#include "physics/optics/envelope.h"
#include "physics/optics/sampling.h"
#include "physics/rf/stations.h"
#include "premises.h"

#include <kickdrift/ext/guests.h>
#include <kickdrift/ext/orbit.h>
#include <kickdrift/ext/ramp.h>
#include <kickdrift/ext/slip.h>
#include <string.h>

static void find_periods(kd_setup *setup, double *shortest, double *longest)
{
    kd_ring_find_periods(&of(setup)->model->ring, shortest, longest);
}

static kd_orbit find_wrapped_orbit(kd_setup *setup)
{
    if (!setup->companion)
        return (kd_orbit){0};
    const kd_instance *host =
        &of(setup)->model->elements[of(setup)->element->binding.element].instance;
    const kd_ext_bending *bending = kd_plugin_extension(host->plugin, KD_EXT_BENDING);
    return bending
               ? bending->orbit(host->self)
               : (kd_orbit){.length = host->plugin->length ? host->plugin->length(host->self) : 0};
}

static const void *extension(const char *name)
{
    static const kd_ext_wrapped wrapped = {find_wrapped_orbit};
    static const kd_ext_ramp ramp = {find_periods};
    static const kd_ext_buckets buckets = {kd_watch_tabulate};
    static const kd_ext_slip slip = {kd_matching_delay, kd_matching_stretch};
    static const kd_ext_formulas formulas = {kd_parse_formula};
    static const kd_ext_columns columns = {kd_choose_columns};
    static const kd_ext_guests guests = {kd_add_guest_map};
    static const kd_ext_equilibrium equilibrium = {kd_matching_equilibrium};
    static const kd_ext_optics optics = {kd_find_ring_optics};
    if (strcmp(name, KD_EXT_OPTICS) == 0)
        return &optics;
    if (strcmp(name, KD_EXT_ENVELOPE) == 0)
        return &kd_envelope_services;
    if (strcmp(name, KD_EXT_GRIDS) == 0)
        return &kd_grid_services;
    if (strcmp(name, KD_EXT_VARIABLES) == 0)
        return &kd_variable_services;
    if (strcmp(name, KD_EXT_RADIATION) == 0)
        return &kd_radiation_services;
    if (strcmp(name, KD_EXT_STEADY_STATE) == 0)
        return &kd_steady_state_services;
    if (strcmp(name, KD_EXT_STATIONS) == 0)
        return &kd_station_services;
    if (strcmp(name, KD_EXT_PREMISES) == 0)
        return &kd_premise_services;
    if (strcmp(name, KD_EXT_COLUMNS) == 0)
        return &columns;
    if (strcmp(name, KD_EXT_GUESTS) == 0)
        return &guests;
    if (strcmp(name, KD_EXT_EQUILIBRIUM) == 0)
        return &equilibrium;
    if (strcmp(name, KD_EXT_FORMULAS) == 0)
        return &formulas;
    if (strcmp(name, KD_EXT_WRAPPED) == 0)
        return &wrapped;
    if (strcmp(name, KD_EXT_BUCKETS) == 0)
        return &buckets;
    if (strcmp(name, KD_EXT_SLIP) == 0)
        return &slip;
    return strcmp(name, KD_EXT_RAMP) == 0 ? &ramp : NULL;
}

const kd_physics kd_ring_physics = {.open = kd_matching_open,
                                    .close = kd_matching_close,
                                    .extension = extension,
                                    .new_watch = kd_watch_new,
                                    .spread = kd_spread_element,
                                    .survey_formulas = kd_survey_formulas,
                                    .settle_radiation = kd_settle_radiation,
                                    .check_stations = kd_check_stations,
                                    .review = kd_model_review,
                                    .review_start = kd_model_review_start,
                                    .inspect = kd_element_inspect,
                                    .judge_precision = kd_judge_precision};
