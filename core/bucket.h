/* The RF of one turn, from the traits of the elements: survey.c, bucket.c and stability.c. */
#pragma once

#include "model.h"

typedef struct {
    const kd_model *model;
    kd_reference start;
    kd_reference *references; /* as each element sees it */
    GArray *rf_elements;      /* their indices */
    double *delays;           /* s, that each has gathered; NULL to leave them out */
    GArray *systems;
    const kd_reference *first_arc;
    double ramp_gain;       /* eV a turn, radiation included */
    double rf_period;       /* s, of the strongest system; 0 without any voltage */
    double advance;         /* s a turn that its wave moves */
    double shortest_period; /* s */
} kd_survey;

/* It reads the elements' parameters, so it holds until programs are next followed. */
kd_survey *kd_survey_new(const kd_model *model, const kd_clock *clock);
/* With the phases gathered in the elements' `states`, for programs as they stand. */
kd_survey *kd_survey_with_states(const kd_model *model, const kd_clock *clock, const char *states);
void kd_survey_free(kd_survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_survey, kd_survey_free)

kd_effect kd_survey_effect(const kd_survey *survey, int index, double dt);
/* eV, of all RF elements. */
double kd_survey_gain(const kd_survey *survey, double dt);
/* s, after which that repeats. */
double kd_survey_period(const kd_survey *survey);

/* What kd_setup.watch_rf returns. The survey is made when it is first needed in a turn. */
struct kd_watch {
    kd_rf rf; /* first, so that the plugin's pointer leads back here */
    const kd_model *model;
    const kd_clock *clock;
    const char *states;
    kd_survey *survey;
};

void kd_watch_init(kd_watch *watch, const kd_model *model);
void kd_watch_open(kd_watch *watch, const kd_clock *clock, const char *states);
void kd_watch_close(kd_watch *watch);

/* Whether the RF anywhere gives a particle the energy that the ramp asks. */
bool kd_survey_holds_ramp(const kd_survey *survey);

/* Looks through the lattice's turns, and warns of the first in which the RF holds no beam. */
void kd_warn_of_lost_buckets(kd_model *model);

/* As kd_setup.find_bucket. */
bool kd_survey_find_bucket(const kd_survey *survey, double dt, double sigma_dt, kd_bucket *bucket);
