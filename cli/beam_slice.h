/* The beam, read from the tracker a slice at a time. */
#pragma once

#include "cli.h"

enum { SLICE = 1 << 17 };

typedef struct {
    size_t columns;
    int64_t first, count;
    double *values; /* column after column, SLICE apart */
    int64_t *lost_turn, *lost_element;
    kd_error *error;
} beam_slice;

beam_slice beam_slice_new(const kd_tracker *tracker);
/* False at the end of the beam, or on an error. */
bool beam_slice_next(beam_slice *part, kd_tracker *tracker);
void beam_slice_clear(beam_slice *part);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(beam_slice, beam_slice_clear)
