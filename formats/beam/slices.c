#include "slices.h"

#include <string.h>

int column_index(const kd_tracker *tracker, const char *name)
{
    for (int c = 0; kd_tracker_get_column(tracker, (size_t)c); c++)
        if (strcmp(kd_tracker_get_column(tracker, (size_t)c), name) == 0)
            return c;
    return -1;
}

int64_t bytes_of_beam(const kd_tracker *tracker)
{
    int64_t bytes = 0;
    for (size_t c = 0; kd_tracker_get_column(tracker, c); c++)
        bytes += kd_tracker_get_particle_count(tracker) * (int64_t)sizeof(double);
    return bytes;
}

beam_slice beam_slice_new(beam_source from)
{
    size_t columns = 0;
    while (kd_tracker_get_column(from.tracker, columns))
        columns++;
    return (beam_slice){.from = from,
                        .columns = columns,
                        .values = g_malloc_n(columns, SLICE * sizeof(double)),
                        .lost_turn = g_new(int64_t, SLICE),
                        .lost_element = g_new(int64_t, SLICE)};
}

bool beam_slice_next(beam_slice *part)
{
    kd_tracker *tracker = part->from.tracker;
    part->first += part->count;
    part->count = MIN(SLICE, kd_tracker_get_particle_count(tracker) - part->first);
    for (size_t c = 0; part->count > 0 && c < part->columns; c++)
        if (!part->from.read(tracker, kd_tracker_get_column(tracker, c), part->first, part->count,
                             part->values + c * SLICE, &part->error))
            return false;
    return part->count > 0 &&
           part->from.read_losses(tracker, part->first, part->count, part->lost_turn,
                                  part->lost_element, &part->error);
}

void beam_slice_clear(beam_slice *part)
{
    g_free(part->values);
    g_free(part->lost_turn);
    g_free(part->lost_element);
    kd_error_free(part->error);
}
