/* Members' states leave their owners: for a checkpoint, which has one whole tracker's checkpoint as
 * the block of each member that has started, and for a visit. */
#include "ensemble.h"

#include <math.h>
#include <string.h>

enum { PIECE = 1 << 20 };

/* A first failure is remembered while the ranks stay in step, until they agree on it. */
typedef struct {
    kd_ensemble *ensemble;
    uint64_t *piece;
    GError *failure;
} transfer;

static void transfer_clear(transfer *way)
{
    g_free(way->piece);
    g_clear_error(&way->failure);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(transfer, transfer_clear)

static transfer transfer_new(kd_ensemble *ensemble)
{
    return (transfer){.ensemble = ensemble, .piece = g_malloc(PIECE)};
}

static bool agree(transfer *way, GError **error)
{
    bool everywhere = !way->failure;
    if (!kd_team_agree(way->ensemble->options.team, &everywhere, error))
        return false;
    if (way->failure)
        g_propagate_error(error, g_steal_pointer(&way->failure));
    else if (!everywhere)
        kd_set_error(error, KD_ERROR_RUN, "another rank could not save or read a member's state");
    return everywhere;
}

/* Gives every rank the piece of a member's state that starts at `done`. Returns its size, or 0. */
static size_t share_piece(transfer *way, int64_t member, int64_t size, int64_t done, GError **error)
{
    kd_ensemble *ensemble = way->ensemble;
    const size_t part = (size_t)MIN(PIECE, size - done), words = (part + 7) / 8;
    memset(way->piece, 0, words * 8);
    if (kd_ensemble_owns(ensemble, member) && !way->failure)
        (void)kd_spool_read(&ensemble->spool, ensemble->list[member].saved.offset + done,
                            way->piece, part, &way->failure);
    return kd_team_sum(ensemble->options.team, way->piece, words, error) ? part : 0;
}

static bool share_size(const kd_ensemble *ensemble, int64_t member, int64_t *size, GError **error)
{
    *size = kd_ensemble_owns(ensemble, member) ? ensemble->list[member].saved.size : 0;
    return kd_team_sum(ensemble->options.team, (uint64_t *)size, 1, error);
}

static bool save(const kd_round *round, kd_crew *crew, int64_t member, int seat, GError **error)
{
    (void)crew, (void)seat;
    return kd_member_save(round->ensemble, member, error);
}

static char *block_of(int64_t member)
{
    return g_strdup_printf("members/%" G_GINT64_FORMAT, member);
}

static json_t *describe_members(const kd_ensemble *ensemble)
{
    const kd_members *members = ensemble->members;
    g_autoptr(json_t) keys = json_array(), turns = json_array();
    int failed = !kd_has_room(512.0 * (double)ensemble->count);
    for (guint k = 0; !failed && k < members->keys->len; k++)
        failed |= json_array_append_new(keys, json_string(kd_members_key(members, k)->name));
    for (int64_t m = 0; !failed && m < ensemble->count; m++)
        failed |= json_array_append_new(
            turns, json_integer(ensemble->list[m].failed ? 0 : ensemble->list[m].turns_done));
    return failed ? NULL
                  : json_pack("{ss s{sO sO}}", "kickdrift_version", PACKAGE_VERSION, "members",
                              "keys", keys, "turns_done", turns);
}

bool kd_ensemble_save(kd_ensemble *ensemble, const char *file, const char *preface,
                      kd_error **failure)
{
    KD_ENTER(failure, false, ensemble, file);
    GError **error = kd_gerror(failure);
    for (int64_t m = 0; m < ensemble->count; m++)
        if (!ensemble->list[m].failed && !kd_ensemble_check_state(ensemble, m, error))
            return false;
    if (!kd_ensemble_go_round(
            &(kd_round){.ensemble = ensemble, .work = save, .workers = 1, .only = -1}, error))
        return false;
    g_auto(transfer) way = transfer_new(ensemble);
    g_auto(kd_archive_writer) writer = {0};
    if (kd_ensemble_rank(ensemble) == 0)
        kd_archive_create(&writer, file, preface);
    for (int64_t m = 0, size = 0; m < ensemble->count; m++) {
        if (ensemble->list[m].failed || !kd_member_has_started(&ensemble->list[m]))
            continue;
        if (!share_size(ensemble, m, &size, error))
            return false;
        g_autofree char *name = block_of(m);
        kd_archive_begin_block(&writer, name, (size_t)size);
        for (int64_t done = 0; done < size; done += PIECE) {
            const size_t part = share_piece(&way, m, size, done, error);
            if (part == 0)
                return false;
            kd_archive_write(&writer, way.piece, part);
        }
    }
    if (!agree(&way, error))
        return false;
    g_autoptr(json_t) header = describe_members(ensemble);
    (void)kd_archive_commit(&writer, header, &way.failure);
    return agree(&way, error);
}

static bool check_header(const kd_ensemble *ensemble, const kd_archive *archive, GError **error)
{
    const json_t *members = json_object_get(archive->header, "members");
    const size_t count = json_array_size(json_object_get(members, "turns_done"));
    if (!members)
        return kd_fail(
            error, KD_ERROR_INPUT,
            "%s: it is the checkpoint of a single run; resume it with `kickdrift run`, or "
            "with a tracker",
            archive->file);
    return count == (size_t)ensemble->count ||
           kd_fail(error, KD_ERROR_INPUT,
                   "%s: it has %zu members, and this scan has %" G_GINT64_FORMAT
                   "; resume with the values that made it",
                   archive->file, count, ensemble->count);
}

static int64_t saved_turns(const kd_archive *archive, int64_t member)
{
    const json_t *turns =
        json_object_get(json_object_get(archive->header, "members"), "turns_done");
    return MAX(json_integer_value(json_array_get(turns, (size_t)member)), 0);
}

/* The checkpoint may be replaced while the members still wait, so they wait in the spool. */
static bool take_state(transfer *way, const kd_archive *archive, int64_t member)
{
    kd_ensemble *ensemble = way->ensemble;
    g_autofree char *name = block_of(member);
    const int64_t size = json_integer_value(
        json_array_get(json_object_get(json_object_get(archive->header, "blocks"), name), 1));
    if (size <= 0)
        return kd_archive_fail_damaged(archive, "a member is missing", &way->failure);
    const int64_t offset = kd_archive_find(archive, name, (size_t)size, &way->failure);
    for (int64_t done = 0; !way->failure && done < size; done += PIECE) {
        const size_t part = (size_t)MIN(PIECE, size - done);
        if (kd_archive_read(archive, offset + done, way->piece, part, &way->failure))
            (void)kd_spool_extend(&ensemble->spool, &ensemble->list[member].saved, way->piece, part,
                                  &way->failure);
    }
    return !way->failure;
}

/* Each state says what lattice it is of, so that waking it finds any difference. */
static bool try_state(const kd_round *round, kd_crew *crew, int64_t member, int seat,
                      GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    const kd_member *own = &ensemble->list[member];
    kd_crew_add_steps(crew, 1);
    if (own->saved.size == 0)
        return true;
    if (own->tracker)
        kd_tracker_drop_beam(own->tracker);
    if (!kd_member_wake(ensemble, member, seat, error))
        return false;
    if (kd_tracker_get_position(own->tracker).turn != own->turns_done)
        return kd_fail(error, KD_ERROR_INPUT, "%s: the checkpoint is damaged",
                       ensemble->restored_from);
    kd_member_post_warnings(crew, member, own->tracker);
    return kd_member_rest(ensemble, member, error);
}

static void set_turns_done(kd_ensemble *ensemble, int64_t member, int64_t turns)
{
    ensemble->list[member].turns_done = turns;
    ensemble->list[member].has_result = false;
    ensemble->figures[FIGURE_TURNS_DONE * ensemble->count + member] = (double)turns;
}

bool kd_ensemble_restore(kd_ensemble *ensemble, const char *file, kd_error **failure)
{
    KD_ENTER(failure, false, ensemble, file);
    GError **error = kd_gerror(failure);
    for (int64_t m = 0; m < ensemble->count; m++)
        if (ensemble->list[m].failed || kd_member_has_started(&ensemble->list[m]))
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s: the ensemble has started; restore it into a new one", file);
    if (!kd_ensemble_end_visit(ensemble, error))
        return false;
    g_auto(transfer) way = transfer_new(ensemble);
    g_auto(kd_archive) archive = {0};
    bool done = kd_archive_open(&archive, file, &way.failure) &&
                check_header(ensemble, &archive, &way.failure);
    for (int64_t m = 0; done && m < ensemble->count; m++) {
        set_turns_done(ensemble, m, saved_turns(&archive, m));
        if (kd_ensemble_owns(ensemble, m) && kd_member_has_started(&ensemble->list[m]))
            done = take_state(&way, &archive, m);
    }
    g_free(ensemble->restored_from);
    ensemble->restored_from = g_strdup(file);
    if (agree(&way, error) &&
        kd_team_check_same(ensemble->options.team, archive.checksum, KD_AT_KEY(NULL, file),
                           "checkpoint", error) &&
        kd_ensemble_go_round(&(kd_round){.ensemble = ensemble,
                                         .work = try_state,
                                         .workers = ensemble->placing.workers,
                                         .only = -1,
                                         .steps = (double)ensemble->count},
                             error)) {
        if (archive.preface_changed) {
            g_autofree char *warning =
                g_strdup_printf("%s: its HDF5 part has been changed since it was saved; the "
                                "members' states are whole",
                                file);
            kd_ensemble_warn(ensemble, -1, warning);
        }
        return true;
    }
    for (int64_t m = 0; m < ensemble->count; m++) {
        kd_member_drop(ensemble, m, true);
        set_turns_done(ensemble, m, 0);
    }
    return false;
}

bool kd_ensemble_end_visit(kd_ensemble *ensemble, GError **error)
{
    const int64_t member = ensemble->visited;
    ensemble->visited = -1;
    if (member >= 0 && !kd_ensemble_owns(ensemble, member))
        kd_member_drop(ensemble, member, true);
    return member < 0 || kd_member_rest(ensemble, member, error);
}

/* The other ranks get a copy of its state. */
static bool lend(transfer *way, int64_t member, GError **error)
{
    kd_ensemble *ensemble = way->ensemble;
    const bool own = kd_ensemble_owns(ensemble, member);
    int64_t size = 0;
    if (own && !way->failure)
        (void)kd_member_save(ensemble, member, &way->failure);
    if (!share_size(ensemble, member, &size, error))
        return false;
    for (int64_t done = 0; done < size; done += PIECE) {
        const size_t part = share_piece(way, member, size, done, error);
        if (part == 0)
            return false;
        if (!own && !way->failure)
            (void)kd_spool_extend(&ensemble->spool, &ensemble->list[member].saved, way->piece, part,
                                  &way->failure);
    }
    return agree(way, error);
}

kd_tracker *kd_ensemble_visit(kd_ensemble *ensemble, int64_t member, kd_error **error)
{
    KD_ENTER(error, NULL, ensemble);
    if (!kd_ensemble_check_member(ensemble, member, kd_gerror(error)) ||
        !kd_ensemble_check_state(ensemble, member, kd_gerror(error)))
        return NULL;
    g_auto(transfer) way = transfer_new(ensemble);
    (void)kd_ensemble_end_visit(ensemble, &way.failure);
    ensemble->visited = member;
    if (ensemble->options.team && !lend(&way, member, kd_gerror(error)))
        return NULL;
    if (!way.failure)
        (void)kd_member_wake(ensemble, member, 0, &way.failure);
    return agree(&way, kd_gerror(error)) ? ensemble->list[member].tracker : NULL;
}
