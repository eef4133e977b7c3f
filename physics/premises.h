/* What elements take for granted: premises.c notes and checks it, with rf/walk.c for windows. */
#pragma once

#include "core/model/model.h"

#include <kickdrift/ext/premises.h>

/* Each key is NULL unless the element has stated that premise. */
struct kd_premises {
    const char *fresh_key, *bunches_key, *steady_key;
    const kd_buffer *measured;
    kd_buffer bins;
    const char *otherwise;
};

extern const kd_ext_premises kd_premise_services;

/* For a model that has tried to make its distribution. */
void kd_warn_of_broken_premises(kd_model *model);
/* Looks ahead for the turn in which the RF takes the bunches out of these windows. */
void kd_warn_of_walking_bunches(kd_model *model, const kd_buffer *bins, const kd_place *place);
