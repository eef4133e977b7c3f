/* The RF bucket of one turn, from the traits of the elements. */
#pragma once

#include "model.h"

typedef struct {
    const kd_model *model;
    kd_reference start;
    kd_reference *references; /* as each element sees it */
    GArray *rf_elements;      /* their indices */
    double ramp_gain;         /* eV a turn */
    double rf_period;         /* s, of the strongest system; 0 without any voltage */
    double advance;           /* s a turn that its wave moves */
    double shortest_period;   /* s */
} kd_survey;

/* It reads the elements' parameters, so it holds until programs are next followed. */
kd_survey *kd_survey_new(const kd_model *model, const kd_clock *clock);
void kd_survey_free(kd_survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_survey, kd_survey_free)

kd_effect kd_survey_effect(const kd_survey *survey, int index, double dt);

/* Whether the RF anywhere gives a particle the energy that the ramp asks. */
bool kd_survey_holds_ramp(const kd_survey *survey);

/* Looks through the lattice's turns, and warns of the first in which the RF holds no beam. */
void kd_warn_of_lost_buckets(kd_model *model);

/* As kd_setup.find_bucket. */
bool kd_survey_find_bucket(const kd_survey *survey, double dt, double sigma_dt, kd_bucket *bucket);
