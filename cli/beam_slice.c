#include "beam_slice.h"

#include "ranks.h"

beam_slice beam_slice_new(const kd_tracker *tracker)
{
    size_t columns = 0;
    while (kd_tracker_get_column(tracker, columns))
        columns++;
    return (beam_slice){.columns = columns,
                        .values = g_malloc_n(columns, SLICE * sizeof(double)),
                        .lost_turn = g_new(int64_t, SLICE),
                        .lost_element = g_new(int64_t, SLICE)};
}

bool beam_slice_next(beam_slice *part, kd_tracker *tracker)
{
    part->first += part->count;
    part->count = MIN(SLICE, kd_tracker_get_particle_count(tracker) - part->first);
    for (size_t c = 0; part->count > 0 && c < part->columns; c++)
        if (!all_read(tracker, kd_tracker_get_column(tracker, c), part->first, part->count,
                      part->values + c * SLICE, &part->error))
            return false;
    return part->count > 0 && all_read_losses(tracker, part->first, part->count, part->lost_turn,
                                              part->lost_element, &part->error);
}

void beam_slice_clear(beam_slice *part)
{
    g_free(part->values);
    g_free(part->lost_turn);
    g_free(part->lost_element);
    kd_error_free(part->error);
}
