#pragma once

#include "core/tracker/tracker.h"

/* The caller's arrays in today's struct, with the columns in the beam's order. */
typedef struct {
    kd_arrays arrays;
    void *columns[KD_MAX_BEAM_COLUMNS];
} kd_sorted_arrays;
bool kd_read_arrays(const kd_model *model, const kd_arrays *given, kd_sorted_arrays *sorted,
                    GError **error);
bool kd_particles_overlap(const kd_model *model, const kd_particles *a, const kd_particles *b);
