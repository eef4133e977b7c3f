#pragma once

#include "core/model/creation.h"
#include "core/plan/schedule.h"
#include "physics/rf/bucket.h"

#include <kickdrift/ext/memory.h>
#include <kickdrift/ext/radiation.h>

typedef struct kd_induction kd_induction;

typedef struct {
    double dt, sigma_dt;
    kd_bucket bucket;
    bool found;
} kd_found_bucket;

/* What is slow to find, and is asked for again and again. It is kept until another turn is visited.
 */
typedef struct {
    bool has_envelope, has_slip_factor;
    double slip_factor; /* that magnets make */
    kd_found_bucket buckets[4];
    guint bucket_count;     /* of which the last few are kept */
    struct kd_probe *probe; /* once the optics were needed */
} kd_findings;

typedef struct kd_matching {
    /* For a distribution, of the turn that it visits. */
    kd_survey *survey;
    kd_schedule schedule;
    kd_clock clock;
    char *row;
    bool knows_slip;         /* the survey has any that magnets make */
    kd_induction *induction; /* once it has called `induce` */
    bool remembers;          /* that counts earlier turns */
    double induced_peak;     /* eV, the most that it has sampled of that since the last call */
    bool has_sampled;        /* a well, in this visit */
    kd_findings known;
} kd_matching;

/* Adds the other services, and for a distribution places the bunches. */
bool kd_matching_open(kd_setup *setup, const kd_clock *clock);
void kd_matching_close(kd_setup *setup);
/* As in kd_ext_slip. */
double kd_matching_delay(kd_setup *setup, double dE);
double kd_matching_stretch(kd_setup *setup);
/* As kd_ext_equilibrium.find. */
bool kd_matching_equilibrium(kd_setup *setup, double dt, kd_settled_beam *beam);
extern const kd_ext_steady_state kd_steady_state_services;

/* induced_voltage.c: the elements that induce, run on the host with a smooth beam. The reference
 * and the row of its turn must outlast it. */
kd_induction *kd_induction_new(const kd_model *model, const kd_reference *reference,
                               const char *row, GError **error);
void kd_induction_free(kd_induction *induction);
/* As kd_setup.induce. */
double kd_induction_update(kd_induction *induction, const kd_line *lines, int64_t count,
                           double share);
/* The bins of all its profiles, one after the other: their number, the counts of a beam, and the
 * gain (eV) at their centres once counts have been set. */
int64_t kd_induction_size(const kd_induction *induction);
void kd_induction_count(kd_induction *induction, const kd_line *lines, int64_t count,
                        double *counts);
void kd_induction_set(kd_induction *induction, const double *counts);
void kd_induction_sample(kd_induction *induction, double *gain);
/* As `begin` and `keep` of kd_ext_steady_state. */
bool kd_induction_remember(kd_induction *induction, kd_setup *setup);
bool kd_induction_keep(kd_induction *induction, kd_setup *setup, const kd_line *lines,
                       int64_t count);
/* Adds what an element gives at dt = from + k step. */
void kd_induction_add_gain(kd_induction *induction, const kd_element *element, double from,
                           double step, int64_t count, double *gain);
/* Of the first bunch that was last counted, in the voltage as it was last set. */
kd_bucket kd_induction_find_bucket(kd_induction *induction, const kd_survey *survey);

/* The map G from the counts x to those of the beam that is filled in their voltage. */
typedef struct {
    kd_setup *setup;
    kd_induction *induction;
    kd_refill_function refill;
    void *context;
    const kd_line *lines; /* of the last beam */
    int64_t line_count;
} kd_beam_map;

typedef struct {
    double *counts, *beam;          /* x and G(x) */
    double *voltage, *beam_voltage; /* eV, of each of them */
} kd_trial;

/* steady_state.c: as kd_ext_steady_state.solve. */
double kd_find_steady_state(kd_setup *setup, kd_induction *induction, kd_refill_function refill,
                            void *context);
/* Fills the bunches in the voltage as it was last set, and counts them. */
bool kd_fill_beam(kd_beam_map *map, double *counts);

/* stability.c: the bunches must be those of `steady`, and are so again after. False on an error. */
bool kd_warn_if_unstable(kd_beam_map *map, const kd_trial *steady);
