/* Where a member is: in memory, in the spool, or as yet only in its lattice. */
#include "ensemble.h"

#include "backends/common/kind.h"

#include <math.h>

/* Bytes of a GPU that idle members leave free, beside the room for those at work. */
static const double card_margin = 1e9;

static void stop_idling(kd_ensemble *ensemble, kd_member *member)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ensemble->idle_lock);
    ensemble->idle_count -= member->held_bytes > 0;
    ensemble->idle_bytes -= member->held_bytes;
    member->held_bytes = 0;
}

static bool start_idling(kd_ensemble *ensemble, kd_member *member)
{
    const kd_placing *placing = &ensemble->placing;
    kd_backend *backend = member->tracker->backend;
    const kd_outline outline = kd_outline_of(member->tracker);
    const bool on_card = backend && backend->site.device != KD_DEVICE_CPU;
    const double bytes = on_card && !backend->site.streamed
                             ? outline.host_bytes
                             : (backend ? outline.bytes : outline.idle_bytes);
    if (on_card && backend->class->free_memory(backend) <
                       (placing->each_card + 1) * placing->largest + card_margin)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ensemble->idle_lock);
    if (ensemble->idle_count >= placing->most_idle ||
        ensemble->idle_bytes + bytes > placing->budget)
        return false;
    ensemble->idle_count++;
    ensemble->idle_bytes += member->held_bytes = bytes;
    return true;
}

void kd_member_drop(kd_ensemble *ensemble, int64_t member, bool state)
{
    kd_member *own = &ensemble->list[member];
    stop_idling(ensemble, own);
    g_clear_pointer(&own->tracker, kd_tracker_free);
    if (!state)
        return;
    kd_spool_release(&ensemble->spool, &own->saved);
    g_clear_pointer(&own->came_lost, g_hash_table_unref);
}

static bool set_turns(kd_lattice *lattice, int64_t turns, GError **error)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, turns);
    return kd_lattice_set(lattice, "turns", text, (kd_error **)error);
}

/* The clock may need the magnets' lengths, so the first time it takes a tracker. */
static bool end_in_time(const kd_ensemble *ensemble, const kd_member *own, kd_lattice *lattice,
                        GError **error)
{
    if (own->intervals)
        return set_turns(lattice, MAX(own->outline.turns, 0), error);
    kd_tracker *tracker =
        set_turns(lattice, 0, error)
            ? kd_tracker_new(lattice, ensemble->registry, KD_PRECISION_DOUBLE, (kd_error **)error)
            : NULL;
    const int64_t turns =
        tracker ? kd_tracker_find_turn(tracker, *ensemble->options.until, (kd_error **)error) : -1;
    kd_tracker_free(tracker);
    return turns >= 0 && set_turns(lattice, turns, error);
}

static kd_lattice *lattice_of(const kd_ensemble *ensemble, int64_t member, GError **error)
{
    const kd_members *members = ensemble->members;
    const GPtrArray *changes = ensemble->list[member].changes;
    g_autoptr(kd_lattice) lattice = kd_lattice_copy(ensemble->lattice);
    bool done = lattice || kd_check_room(INFINITY, ensemble->lattice->file, error);
    for (guint k = 0; done && k < members->keys->len; k++)
        done = kd_study_owns(ensemble->study, kd_members_key(members, k)->name) ||
               kd_lattice_set(lattice, kd_members_key(members, k)->name,
                              kd_members_get_value(members, member, k), (kd_error **)error);
    if (done && ensemble->options.until)
        done = end_in_time(ensemble, &ensemble->list[member], lattice, error);
    for (guint i = 0; done && changes && i < changes->len; i += 2)
        done =
            kd_lattice_set(lattice, changes->pdata[i], changes->pdata[i + 1], (kd_error **)error);
    return done ? g_steal_pointer(&lattice) : NULL;
}

bool kd_member_make_tracker(kd_ensemble *ensemble, int64_t member, GError **error)
{
    kd_member *own = &ensemble->list[member];
    stop_idling(ensemble, own);
    if (own->tracker)
        return true;
    g_autoptr(kd_lattice) lattice = lattice_of(ensemble, member, error);
    own->tracker = lattice ? kd_tracker_new(lattice, ensemble->registry,
                                            ensemble->options.precision, (kd_error **)error)
                           : NULL;
    /* These were heard when it was checked. */
    if (own->tracker && own->intervals)
        g_queue_clear_full(&own->tracker->model->warnings, g_free);
    return own->tracker != NULL;
}

static bool load_beam(kd_member *member, GError **error)
{
    kd_tracker *tracker = member->tracker;
    if (!kd_tracker_load_beam(tracker, (kd_error **)error))
        return false;
    if (member->came_lost || !tracker->model->beam.file)
        return true;
    member->came_lost = loss_tally_new();
    const beam_source beam = {tracker, kd_tracker_read, kd_tracker_read_losses};
    return loss_tally_add(member->came_lost, &beam, -1, (kd_error **)error);
}

bool kd_member_wake(kd_ensemble *ensemble, int64_t member, int seat, GError **error)
{
    const kd_placing *placing = &ensemble->placing;
    kd_member *own = &ensemble->list[member];
    if (!kd_member_make_tracker(ensemble, member, error))
        return false;
    kd_tracker *tracker = own->tracker;
    if (tracker->backend)
        return true;
    tracker->device = KD_DEVICE_CPU;
    if (placing->accelerator) {
        const kd_shared_card *card =
            &g_array_index(placing->cards, kd_shared_card, (guint)seat % placing->cards->len);
        tracker->accelerator = placing->accelerator;
        tracker->device = card->ordinal;
        tracker->company = card->company;
    }
    tracker->threads = placing->threads_each;
    tracker->fusion = !ensemble->options.no_fusion;
    if (ensemble->study)
        return true;
    const bool loads = own->saved.size == 0 || (tracker->model->beam.file && !own->came_lost);
    const char *name = ensemble->restored_from ? ensemble->restored_from : ensemble->spool.name;
    return (!loads || load_beam(own, error)) &&
           (own->saved.size == 0 ||
            kd_spool_restore(&ensemble->spool, own->saved, name, tracker, error));
}

bool kd_member_save(kd_ensemble *ensemble, int64_t member, GError **error)
{
    kd_member *own = &ensemble->list[member];
    return !own->tracker || own->tracker->position.turn == 0 || own->saved.size > 0 ||
           kd_spool_save(&ensemble->spool, own->tracker, &own->saved, error);
}

bool kd_member_rest(kd_ensemble *ensemble, int64_t member, GError **error)
{
    kd_member *own = &ensemble->list[member];
    if (!own->tracker || start_idling(ensemble, own))
        return true;
    if (!kd_member_save(ensemble, member, error))
        return false;
    kd_member_drop(ensemble, member, false);
    return true;
}
