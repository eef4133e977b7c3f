/* Independent batches of host particles, two at a time. */
#include "arrays.h"
#include "devices.h"

static bool check_batch(kd_tracker *tracker, const kd_arrays *arrays, GError **error)
{
    const kd_model *model = tracker->model;
    if (arrays->on_gpu || arrays->coordinates != KD_DT_DE)
        return kd_fail(error, KD_ERROR_INPUT,
                       "a batch is dt and dE in host memory; track other arrays where they are");
    if (tracker->submitted - tracker->collected == KD_BATCHES_IN_FLIGHT)
        return kd_fail(error, KD_ERROR_INPUT, "%d batches are in flight; collect one first",
                       KD_BATCHES_IN_FLIGHT);
    const kd_particles beam = kd_particles_of(model, arrays);
    for (int64_t other = tracker->collected; other < tracker->submitted; other++)
        if (kd_particles_overlap(model, &beam,
                                 &tracker->batches[other % KD_BATCHES_IN_FLIGHT].beam))
            return kd_fail(error, KD_ERROR_INPUT,
                           "the batch shares memory with one in flight; collect that first");
    return (tracker->backend && tracker->backend->site.streamed) ||
           kd_model_check_independent(model, error);
}

static bool bind_batch(kd_tracker *tracker, const kd_arrays *arrays, GError **error)
{
    const kd_site cpu = {.device = KD_DEVICE_CPU};
    const kd_site gpu = {.device = MAX(tracker->device, 0), .streamed = true};
    if (tracker->submitted > tracker->collected)
        return kd_tracker_bind_at(tracker, arrays, tracker->backend->site, error);
    if (tracker->device != KD_DEVICE_AUTO)
        return kd_tracker_bind_at(tracker, arrays, tracker->device == KD_DEVICE_CPU ? cpu : gpu,
                                  error);
    if (!tracker->shuns_gpu && !(tracker->backend && tracker->backend->site.streamed))
        tracker->shuns_gpu = kd_count_cards(tracker->accelerator) == 0;
    if (tracker->shuns_gpu)
        return kd_tracker_bind_at(tracker, arrays, cpu, error);
    const guint warnings = tracker->model->warnings.length;
    g_autoptr(GError) obstacle = NULL;
    if (kd_tracker_bind_at(tracker, arrays, gpu, &obstacle))
        return true;
    /* What fails on the CPU too is not the card's fault. */
    if (!kd_tracker_bind_at(tracker, arrays, cpu, error))
        return false;
    kd_tracker_give_up_gpu(tracker, warnings, obstacle);
    return true;
}

bool kd_tracker_submit(kd_tracker *tracker, const kd_arrays *batch, kd_position from,
                       kd_position to, kd_error **failure)
{
    KD_ENTER(failure, false, tracker, batch);
    GError **error = kd_gerror(failure);
    kd_sorted_arrays sorted;
    const kd_arrays *arrays = &sorted.arrays;
    if (!kd_read_arrays(tracker->model, batch, &sorted, error) ||
        !check_batch(tracker, arrays, error) ||
        !kd_tracker_check_range(tracker, &from, &to, error) || !bind_batch(tracker, arrays, error))
        return false;
    tracker->is_batch = true;
    tracker->run_start = from;
    if (tracker->submitted == tracker->collected) {
        if (tracker->unchecked > 0 && !kd_tracker_settle(tracker, error))
            return false;
        tracker->collected_losses = tracker->status[KD_STATUS_LOST];
    }
    kd_backend *backend = tracker->backend;
    const int slot = (int)(tracker->submitted % KD_BATCHES_IN_FLIGHT);
    const bool streamed = backend->site.streamed;
    const uint64_t losses = tracker->status[KD_STATUS_LOST];
    if (!kd_tracker_run(tracker, from, to, streamed, error) ||
        (streamed && !backend->class->end_batch(backend, slot, error))) {
        /* The batch is the caller's again, so nothing may still be writing to it. */
        (void)kd_tracker_settle(tracker, NULL);
        return false;
    }
    tracker->batches[slot] = (kd_batch){.beam = kd_particles_of(tracker->model, arrays),
                                        .unmarked = kd_tracker_is_unmarked(tracker),
                                        .under_way = streamed,
                                        .losses = tracker->status[KD_STATUS_LOST]};
    tracker->submitted++;
    return streamed || !kd_tracker_is_unmarked(tracker) ||
           tracker->status[KD_STATUS_LOST] == losses || kd_tracker_revive(tracker, error);
}

bool kd_tracker_collect(kd_tracker *tracker, kd_error **failure)
{
    KD_ENTER(failure, false, tracker);
    GError **error = kd_gerror(failure);
    if (tracker->submitted == tracker->collected)
        return kd_fail(error, KD_ERROR_INPUT, "no batch is in flight; submit one first");
    kd_backend *backend = tracker->backend;
    const int slot = (int)(tracker->collected++ % KD_BATCHES_IN_FLIGHT);
    kd_batch *batch = &tracker->batches[slot];
    if (batch->under_way) {
        /* The status may be older than one that has been read since. */
        tracker->unchecked = 1;
        if (!backend->class->await_batch(backend, slot, tracker->status, error) ||
            !kd_tracker_check_status(tracker, error))
            return false;
        batch->losses = tracker->status[KD_STATUS_LOST];
    }
    const uint64_t losses = batch->losses - tracker->collected_losses;
    tracker->collected_losses = batch->losses;
    return losses == 0 || !batch->unmarked || kd_tracker_fail_unmarked(tracker, losses, error);
}
