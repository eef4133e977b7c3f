/* One run of a plugin's `create`: creation.c runs it, setup.c has the services of elements, and
 * matching.c those of distributions. */
#pragma once

#include "bucket.h"
#include "schedule.h"

typedef struct kd_induction kd_induction;

typedef struct {
    kd_setup services; /* first, so that the plugin's pointer leads back here */
    kd_model *model;
    kd_element *element; /* NULL for a source */
    const kd_instance *instance;
    /* For a distribution, of the turn that it visits. */
    kd_survey *survey;
    kd_schedule schedule;
    kd_clock clock;
    char *row;
    bool knows_slip;         /* the survey has any that magnets make */
    kd_induction *induction; /* once it has called `induce` */
    double induced_peak;     /* eV, the most that it has sampled of that since the last call */
    struct kd_probe *probe;  /* once it has called `find_oscillations` */
    GError *error;
} creation;

static inline creation *of(kd_setup *setup)
{
    return (creation *)setup;
}

/* For services that need the slip factor. */
bool kd_require_compaction(kd_setup *setup);

/* For what only the plugin's author can mend. */
static inline bool require(kd_setup *setup, bool holds, const char *rule, const char *subject)
{
    if (!holds)
        setup->fail(setup, NULL, "broken plugin \"%s\": %s%s", of(setup)->instance->plugin->type,
                    rule, subject);
    return holds && !of(setup)->error;
}

extern const kd_setup kd_element_services;

/* Adds the other services, and for a distribution places the bunches. */
bool kd_matching_open(kd_setup *setup, const kd_clock *clock);
void kd_matching_close(kd_setup *setup);
/* As in kd_ext_slip. */
double kd_matching_delay(kd_setup *setup, double dE);
double kd_matching_stretch(kd_setup *setup);

/* induction.c: the elements that induce, run on the host with a smooth beam. The reference and the
 * row of its turn must outlast it. */
kd_induction *kd_induction_new(const kd_model *model, const kd_reference *reference,
                               const char *row, GError **error);
void kd_induction_free(kd_induction *induction);
/* As kd_setup.induce. */
double kd_induction_update(kd_induction *induction, const kd_line *lines, int64_t count,
                           double share);
/* Adds what an element gives at dt = from + k step. */
void kd_induction_add_gain(kd_induction *induction, const kd_element *element, double from,
                           double step, int64_t count, double *gain);
