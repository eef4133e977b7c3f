/* The RF of one turn, from the traits of the elements: systems.c, slip.c, bucket.c and
 * lost_buckets.c. */
#pragma once

#include "core/model/physics.h"
#include "core/plan/schedule.h"

#include <kickdrift/ext/buckets.h>

typedef struct {
    const kd_model *model;
    kd_reference start;
    kd_reference *references; /* as each element sees it */
    GArray *rf_elements;      /* their indices */
    double *delays;           /* s, that each has gathered; NULL to leave them out */
    const char *states;       /* of the elements, from which those come */
    double *passed;           /* the share of the ring before each element */
    GArray *systems;
    const kd_reference *first_arc;
    double ramp_gain;       /* eV a turn, radiation included */
    double stretch;         /* the share by which the period grows in the turn */
    double radiated;        /* eV a turn */
    double linear_share;    /* of the ring, whose slip is proportional to dE */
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
/* eV that the ramp and radiation take in an element. */
double kd_survey_demand_of(const kd_survey *survey, int index);
/* The share of an element's kick by which dE before the element `place` exceeds its mean over the
 * turn: it lacks half of a kick that comes next, and holds half of one that has just been. */
double kd_survey_lead(const kd_survey *survey, int place, int index);
/* Adds what an RF element gives at dt = from + k step. */
void kd_survey_add_samples(const kd_survey *survey, int index, double from, double step,
                           int64_t count, double *gain);
/* Of an RF element, without the phase. One that is no sine has its peak as the amplitude. */
kd_wave kd_survey_wave_of(const kd_survey *survey, int index);
/* s by which the sines move up to the next turn beyond their `advance`, as programs, modulation and
 * noise shift their phases. It is the mean by their amplitudes. */
double kd_survey_shift(const kd_survey *survey);
/* eV, of all RF elements. */
double kd_survey_gain(const kd_survey *survey, double dt);
/* s, after which that repeats. */
double kd_survey_period(const kd_survey *survey);

/* s/eV, of a turn at this reference. */
double kd_slip_of(const kd_reference *at);
/* s that such a turn adds to dt, to all orders; and the dE for which that is `advance`. */
double kd_survey_delay(const kd_survey *survey, const kd_reference *at, double dE);
double kd_survey_keeping_up(const kd_survey *survey, const kd_reference *at, double advance);
/* The largest share a turn by which the slip falls over the next `turns`. It is infinite if
 * transition lies within as many on either side. */
double kd_survey_slip_decay(const kd_survey *survey, double turns);
bool kd_has_magnets(const kd_model *model);
/* That of a ring of magnets, by tracking; NaN for any other ring, which the second call ignores.
 * `probe` is NULL, or one of that turn that spares the making of another. */
struct kd_probe;
double kd_measure_slip_factor(kd_model *model, int64_t turn, struct kd_probe *probe);
void kd_survey_set_slip_factor(kd_survey *survey, double slip_factor);
/* With the phases that the RF has gathered by that turn, and if there is RF the magnets' slip. */
kd_survey *kd_survey_of_turn(kd_model *model, kd_schedule *schedule, int64_t turn);

typedef struct kd_acceptance kd_acceptance;

/* What kd_setup.watch_rf returns. The survey is made when it is first needed in a turn. */
typedef struct {
    kd_watch base;
    const kd_model *model;
    int element;
    const int *chosen_rf; /* as the element's */
    const kd_clock *clock;
    const char *states;
    kd_survey *survey;
    kd_acceptance *acceptance;
} kd_rf_watch;

kd_watch *kd_watch_new(kd_setup *setup);
/* As kd_ext_buckets.tabulate. */
const kd_bucket_table *kd_watch_tabulate(const kd_rf *rf, int64_t points, bool generous);

/* Whether the RF anywhere gives a particle the energy that the ramp asks. */
bool kd_survey_holds_ramp(const kd_survey *survey);

/* Looks through the lattice's turns, and warns of the first in which the RF holds no beam. */
void kd_warn_of_lost_buckets(kd_model *model);

/* As kd_setup.find_bucket. */
bool kd_survey_find_bucket(const kd_survey *survey, double dt, double sigma_dt, kd_bucket *bucket);

/* A voltage beside the RF. `add` adds what it gives (eV) at dt = from + k step. */
typedef struct {
    void (*add)(void *source, double from, double step, int64_t count, double *gain);
    void *source;
} kd_load;

/* The bucket that lies downhill from `dt` in both voltages. Without one its area is 0. */
kd_bucket kd_survey_find_loaded_bucket(const kd_survey *survey, const kd_load *load, double dt);
