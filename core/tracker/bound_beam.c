/* Takes the caller's arrays for the beam, and follows them from device to device. */
#include "tracker.h"

#include "core/support/host.h"

#include <string.h>

kd_particles kd_particles_of(const kd_model *model, const kd_arrays *arrays)
{
    kd_particles beam = {.count = arrays->count,
                         .state = arrays->state,
                         .ids = arrays->ids,
                         .first_id = arrays->first_id,
                         .lent_state = arrays->state != NULL};
    memcpy(beam.columns, arrays->columns, model->columns->len * sizeof *beam.columns);
    return beam;
}

static bool same_site(kd_site a, kd_site b)
{
    return a.device == b.device && a.context == b.context && a.streamed == b.streamed;
}

/* A spare state marks no loss between calls, so the caller may reorder the particles. */
static bool provide_state(kd_backend *backend, GError **error)
{
    kd_memory *memory = &backend->memory;
    if (memory->beam.lent_state || !backend->model->can_lose || backend->site.streamed)
        return true;
    if (!memory->spare_state || memory->spare_count < memory->beam.count) {
        if (memory->spare_state)
            backend->class->release(backend, memory->spare_state);
        memory->spare_count = memory->beam.count + memory->beam.count / 8;
        memory->spare_state = backend->class->allocate(
            backend, (size_t)memory->spare_count * sizeof(int64_t), KD_ALIVE_BYTE, error);
    }
    memory->beam.state = memory->spare_state;
    return memory->beam.state != NULL;
}

bool kd_tracker_revive(kd_tracker *tracker, GError **error)
{
    tracker->backend->memory.spare_count = -1;
    tracker->failed |= !provide_state(tracker->backend, error);
    return !tracker->failed;
}

bool kd_tracker_fail_unmarked(const kd_tracker *tracker, uint64_t losses, GError **error)
{
    return kd_fail(error, KD_ERROR_RUN,
                   "%s: %" G_GUINT64_FORMAT " particle(s) were lost, but the beam has no \"state\" "
                   "array to mark them in; give it one",
                   tracker->model->reader.root.key, losses);
}

static bool place_beam(kd_backend *backend, const kd_particles *beam, GError **error)
{
    const kd_particles before = backend->memory.beam;
    backend->memory.beam = *beam;
    if (!provide_state(backend, error))
        return false;
    const bool alike = before.count == beam->count && !before.state == !backend->memory.beam.state;
    return alike || !backend->class->refit || backend->class->refit(backend, error);
}

static bool carry_over(kd_tracker *tracker, kd_backend *to, GError **error)
{
    kd_backend *from = tracker->backend;
    const size_t size = tracker->model->arena_size;
    char *arena = kd_host_allocate((double)size);
    const bool done =
        (arena || kd_fail(error, KD_ERROR_RUN, "no memory to move the elements' buffers")) &&
        kd_tracker_settle(tracker, error) &&
        from->class->read(from, arena, from->memory.arena, size, error) &&
        to->class->write(to, to->memory.arena, arena, size, error) &&
        to->class->write(to, to->memory.status, tracker->status, kd_status_size(to->model), error);
    kd_host_free(arena);
    return done;
}

static bool move_to(kd_tracker *tracker, const kd_particles *beam, kd_site site, GError **error)
{
    g_autoptr(kd_backend) backend = NULL;
    if (tracker->parked && same_site(tracker->parked->site, site)) {
        backend = g_steal_pointer(&tracker->parked);
        if (!place_beam(backend, beam, error))
            return false;
    } else {
        if (!(backend = tracker->devices->open_site(tracker, site, error)))
            return false;
        backend->memory.beam = *beam;
        if (!provide_state(backend, error) ||
            !kd_tracker_equip(tracker, backend, "for the caller's arrays", error))
            return false;
    }
    if (tracker->backend && !carry_over(tracker, backend, error))
        return false;
    g_clear_pointer(&tracker->parked, kd_backend_free);
    if (!tracker->bound)
        g_clear_pointer(&tracker->backend, kd_backend_free);
    tracker->parked = tracker->backend;
    tracker->backend = g_steal_pointer(&backend);
    kd_tracker_forget_windows(tracker);
    return true;
}

bool kd_tracker_bind_at(kd_tracker *tracker, const kd_arrays *arrays, kd_site site, GError **error)
{
    const kd_particles beam = kd_particles_of(tracker->model, arrays);
    if (!tracker->backend)
        tracker->run_start = (kd_position){G_MAXINT64, 0}; /* wherever the first call starts */
    if (!tracker->backend && !kd_tracker_check_weight(tracker, error))
        return false;
    if (tracker->bound && same_site(tracker->backend->site, site)) {
        if (!place_beam(tracker->backend, &beam, error)) {
            tracker->failed = true;
            return false;
        }
    } else if (!move_to(tracker, &beam, site, error)) {
        return false;
    }
    tracker->bound = true;
    tracker->is_batch = false;
    tracker->arrays = *arrays;
    tracker->arrays.columns = NULL;
    if (tracker->weighed_count == 0 && beam.count > 0 && !tracker->team)
        kd_tracker_share_intensity(tracker, beam.count);
    return true;
}
