/* The beam that a lattice asks for, and its bunches. */
#pragma once

#include "core/lattice/table_parameter.h"

typedef struct {
    double intensity; /* NaN if not given */
    const char *file;
    kd_table_layout layout;
    int64_t particles;
    struct kd_pattern {
        int64_t count, spacing;
        kd_numbers buckets, intensities, turns;
    } bunches;
    kd_numbers offset_dt, offset_dE;

    kd_bunch *list; /* with their offsets alone, until the distribution places them */
    int64_t count;
    int64_t last_injection; /* turn */
} kd_beam_request;

/* All but the distribution. `object` may be NULL. */
bool kd_read_beam_request(kd_beam_request *beam, kd_reader *reader, json_t *object,
                          const kd_place *place, GError **error);

/* The turn of the first injection after that one, or G_MAXINT64. */
int64_t kd_next_injection(const kd_beam_request *request, int64_t after);
