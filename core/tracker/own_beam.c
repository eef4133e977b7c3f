/* The tracker's own beam, a column of numbers for each coordinate. */
#include "tracker.h"

#include <math.h>
#include <string.h>

bool kd_tracker_allocate_beam(kd_tracker *tracker, int64_t particles, bool losses, GError **error)
{
    const kd_model *model = tracker->model;
    if (particles < 1)
        return kd_fail(error, KD_ERROR_INPUT,
                       "a beam needs at least 1 particle, not %" G_GINT64_FORMAT, particles);
    const int rank = tracker->team ? tracker->team->rank : 0,
              ranks = tracker->team ? tracker->team->ranks : 1;
    if (particles < ranks)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%d ranks cannot share %" G_GINT64_FORMAT " particles; use fewer ranks",
                       ranks, particles);
    const kd_beam_order order = {kd_share_of(particles, rank, ranks),
                                 kd_share_of(particles, 0, ranks).count, losses || model->can_lose};
    kd_tracker_share_intensity(tracker, particles);
    tracker->total_count = particles;
    return (tracker->backend = tracker->devices->open_for(tracker, &order, error)) != NULL;
}

bool kd_tracker_start_over(kd_tracker *tracker, GError **error)
{
    kd_tracker_drop_beam(tracker);
    tracker->beam_checksum = -1;
    return (!tracker->retuned || kd_tracker_rebuild(tracker, error)) &&
           kd_tracker_check_weight(tracker, error);
}

bool kd_tracker_keep_beam_if(kd_tracker *tracker, bool made)
{
    if (!made)
        kd_tracker_drop_beam(tracker);
    return made;
}

bool kd_tracker_make_beam(kd_tracker *tracker, int64_t particles, bool losses, GError **error)
{
    return kd_tracker_keep_beam_if(tracker,
                                   kd_tracker_start_over(tracker, error) &&
                                       kd_tracker_allocate_beam(tracker, particles, losses, error));
}

bool kd_tracker_new_beam(kd_tracker *tracker, int64_t particles, kd_error **error)
{
    KD_ENTER(error, false, tracker);
    kd_tracker_use_defaults(tracker, NULL);
    return kd_tracker_make_beam(tracker, particles, false, kd_gerror(error));
}
