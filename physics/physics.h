/* The physics that kd_setup and the tracker offer beyond stages. */
#pragma once

#include "core/model/physics.h"

#include <kickdrift/ext/radiation.h>
#include <kickdrift/ext/variables.h>

extern const kd_physics kd_ring_physics;
extern const kd_ext_variables kd_variable_services;
extern const kd_ext_radiation kd_radiation_services;

/* Finds each element's taper, if the ring asks for that. */
bool kd_model_taper(kd_model *model, GError **error);

/* As in that table. */
bool kd_settle_radiation(kd_model *model, GError **error);
bool kd_survey_formulas(kd_model *model, GError **error);
void kd_model_review(kd_model *model);
void kd_model_review_start(kd_model *model);
bool kd_element_inspect(kd_model *model, const kd_element *element, const void *contents,
                        const kd_reference *reference);
bool kd_judge_precision(kd_model *model, const kd_reference *reference, double farthest,
                        double rms_dE, GError **error);

bool kd_spread_element(kd_model *model, GError **error);
