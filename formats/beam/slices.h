/* The beam, read from the tracker a slice at a time. */
#pragma once

#include <glib.h>
#include <kickdrift/kickdrift.h>

enum { SLICE = 1 << 17 };

/* In a team one rank writes, and its way of reading has the others take part. */
typedef struct {
    kd_tracker *tracker;
    __typeof__(kd_tracker_read) *read;
    __typeof__(kd_tracker_read_losses) *read_losses;
} beam_source;

/* -1 if the tracker has no such column. */
int column_index(const kd_tracker *tracker, const char *name);
/* What a file of the beam takes at least. */
int64_t bytes_of_beam(const kd_tracker *tracker);

typedef struct {
    beam_source from;
    size_t columns;
    int64_t first, count;
    double *values; /* column after column, SLICE apart */
    int64_t *lost_turn, *lost_element;
    kd_error *error;
} beam_slice;

beam_slice beam_slice_new(beam_source from);
/* False at the end of the beam, or on an error. */
bool beam_slice_next(beam_slice *part);
void beam_slice_clear(beam_slice *part);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(beam_slice, beam_slice_clear)
