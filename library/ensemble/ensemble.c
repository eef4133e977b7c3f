/* An ensemble's life: its members are checked, then tracked and changed. */
#include "ensemble.h"

#include "core/support/host.h"
#include "formats/scan/overlap.h"
#include "library/devices.h"
#include "library/joining.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

static bool check_tracker(const kd_tracker *tracker, GError **error)
{
    const kd_model *model = tracker->model;
    return kd_tracker_check_weight(tracker, error) &&
           (model->beam.file || model->distribution ||
            kd_fail_at(error, KD_AT_KEY(&model->reader.root, "beam"),
                       "no particles; give a \"file\", or \"particles\" and a \"distribution\""));
}

static bool check(const kd_round *round, kd_crew *crew, int64_t member, int seat, GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    const kd_member *own = &ensemble->list[member];
    (void)seat;
    const kd_study *study = ensemble->study;
    if (!kd_member_make_tracker(ensemble, member, error) ||
        (member == 0 && !kd_ensemble_check_units(ensemble, own->tracker, error)) ||
        !(study ? study->check(study->user, own->tracker, error)
                : check_tracker(own->tracker, error)))
        return false;
    kd_member_warn_of_unused(crew, ensemble->members, member, own->tracker);
    kd_member_post_warnings(crew, member, own->tracker);
    kd_member_post_outline(crew, member, own->tracker);
    kd_crew_add_steps(crew, 1);
    return kd_member_rest(ensemble, member, error);
}

/* Tracking no turns makes the checks that need the beam. */
static bool try_beam(kd_ensemble *ensemble, kd_crew *crew, int64_t member, int seat, GError **error)
{
    const kd_member *own = &ensemble->list[member];
    if (!kd_member_wake(ensemble, member, seat, error) ||
        !kd_tracker_track(own->tracker, 0, (kd_error **)error))
        return false;
    kd_member_post_warnings(crew, member, own->tracker);
    kd_member_post_outline(crew, member, own->tracker);
    return true;
}

static bool try_if_need_be(const kd_round *round, kd_crew *crew, int64_t member, int seat,
                           GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    kd_crew_add_steps(crew, 1);
    return !ensemble->list[member].outline.needs_trial ||
           (try_beam(ensemble, crew, member, seat, error) &&
            kd_member_rest(ensemble, member, error));
}

static bool pass_on_obstacle(const kd_round *round, kd_crew *crew, int64_t member, int seat,
                             GError **error)
{
    (void)crew, (void)seat;
    if (round->obstacle && member == round->blamed)
        *error = g_error_copy(round->obstacle);
    return *error == NULL;
}

static bool check_members(kd_ensemble *ensemble, GError **error)
{
    kd_ensemble_place_on_host(ensemble);
    kd_round round = {.ensemble = ensemble,
                      .work = check,
                      .workers = ensemble->placing.workers,
                      .only = -1,
                      .steps = (double)ensemble->count};
    if (!kd_ensemble_go_round(&round, error))
        return false;
    /* Each rank chooses for itself, but all must hear of one that cannot. */
    g_autoptr(GError) obstacle = NULL;
    kd_round telling = {.ensemble = ensemble, .work = pass_on_obstacle, .workers = 1, .only = -1};
    (void)kd_ensemble_place(ensemble, &telling.blamed, &obstacle);
    telling.obstacle = obstacle;
    bool any_trial = false;
    for (int64_t m = 0; m < ensemble->count; m++)
        any_trial |= ensemble->list[m].outline.needs_trial;
    round.work = try_if_need_be;
    round.workers = ensemble->placing.workers;
    if (!kd_ensemble_go_round(&telling, error) ||
        (any_trial && !kd_ensemble_go_round(&round, error)))
        return false;
    kd_ensemble_fit_members(ensemble);
    return true;
}

static bool join(kd_ensemble *ensemble, const kd_team *team, GError **error)
{
    char *text = json_dumps(ensemble->lattice->root, JSON_COMPACT | JSON_SORT_KEYS);
    const uLong checksum =
        crc32_z(kd_members_checksum(ensemble->members) + ensemble->options.precision,
                (const Bytef *)text, text ? strlen(text) : 0);
    free(text);
    int cores = 1;
    if (!kd_team_check(team, error) ||
        !kd_team_check_same(team, (int64_t)checksum, KD_AT_KEY(NULL, ensemble->lattice->file),
                            "lattice, list of members or precision", error) ||
        !kd_team_share_cores(team, &cores, error))
        return false;
    if (ensemble->options.threads == 0)
        ensemble->threads = MIN(ensemble->threads, cores);
    ensemble->options.team = team->ranks > 1 ? g_memdup2(team, sizeof *team) : NULL;
    return true;
}

static bool check_options(const kd_members *members, const kd_ensemble_options *options,
                          GError **error)
{
    if (options->size != sizeof *options)
        return kd_fail(error, KD_ERROR_INPUT, "kd_ensemble_options needs its size");
    if (members->count == 0)
        return kd_fail(error, KD_ERROR_INPUT, "there are no members; vary at least one key");
    if (options->threads < 0 || options->wave < 0)
        return kd_fail(error, KD_ERROR_INPUT,
                       "the threads and the wave cannot be negative; give 0 for as many as fit");
    const kd_device_kind *accelerator = NULL;
    int device = KD_DEVICE_AUTO;
    return !options->device || (kd_parse_device(options->device, &accelerator, &device, error) &&
                                (device < 0 || accelerator || kd_usual_accelerator(error)));
}

static bool furnish(kd_ensemble *ensemble, const kd_lattice *lattice, const kd_members *members,
                    GError **error)
{
    const double count = (double)members->count;
    if (!(ensemble->lattice = kd_lattice_copy(lattice)) ||
        !(ensemble->list = kd_host_allocate(count * sizeof *ensemble->list)) ||
        !(ensemble->figures = kd_host_allocate(count * FIGURES * sizeof(double))))
        return kd_check_room(INFINITY, lattice->file, error);
    ensemble->count = members->count;
    for (int64_t i = 0; i < FIGURES * ensemble->count; i++)
        ensemble->figures[i] = i / ensemble->count == FIGURE_TURNS_DONE ? 0 : NAN;
    if (!(ensemble->members = kd_members_copy(members, error)))
        return false;
    kd_members_mend_case(ensemble->members, lattice, ensemble->registry);
    const char *const fixed[] = {ensemble->options.until ? "turns" : NULL, NULL};
    g_autofree char *overlap = kd_find_overlap(lattice, fixed, ensemble->members);
    return !overlap || kd_fail(error, KD_ERROR_INPUT, "%s", overlap);
}

kd_ensemble *kd_ensemble_new_for(const kd_study *study, const kd_lattice *lattice,
                                 const kd_members *members, const kd_registry *registry,
                                 const kd_ensemble_options *options, GError **error)
{
    static const kd_ensemble_options usual = {.size = sizeof usual};
    options = options ? options : &usual;
    if (!check_options(members, options, error))
        return NULL;
    kd_ensemble *ensemble = g_new0(kd_ensemble, 1);
    ensemble->study = study;
    ensemble->registry = registry;
    ensemble->options = *options;
    ensemble->options.device = g_strdup(options->device ? options->device : "auto");
    ensemble->options.until = g_memdup2(options->until, sizeof *options->until);
    ensemble->options.scratch = NULL;
    ensemble->options.team = NULL;
    ensemble->threads = kd_host_threads(options->threads);
    ensemble->visited = -1;
    ensemble->alike_warnings = g_hash_table_new(g_str_hash, g_str_equal);
    g_mutex_init(&ensemble->idle_lock);
    kd_spool_init(&ensemble->spool, options->scratch);
    kd_outlines_init(ensemble);
    if (furnish(ensemble, lattice, members, error) &&
        (!options->team || join(ensemble, options->team, error)) && check_members(ensemble, error))
        return ensemble;
    kd_ensemble_free(ensemble);
    return NULL;
}

kd_ensemble *kd_ensemble_new(const kd_lattice *lattice, const kd_members *members,
                             const kd_registry *registry, const kd_ensemble_options *options,
                             kd_error **error)
{
    KD_ENTER(error, NULL, lattice, members, registry);
    return kd_ensemble_new_for(NULL, lattice, members, registry, options, kd_gerror(error));
}

void kd_ensemble_free(kd_ensemble *ensemble)
{
    if (!ensemble)
        return;
    for (int64_t m = 0; m < ensemble->count; m++) {
        kd_member *member = &ensemble->list[m];
        member->saved = (kd_slot){0}; /* the whole spool goes */
        kd_member_drop(ensemble, m, true);
        g_clear_pointer(&member->losses, g_array_unref);
        g_clear_pointer(&member->changes, g_ptr_array_unref);
    }
    kd_ensemble_clear_warnings(ensemble);
    kd_outlines_clear(ensemble);
    kd_spool_clear(&ensemble->spool);
    kd_placing_clear(&ensemble->placing);
    g_mutex_clear(&ensemble->idle_lock);
    g_clear_error(&ensemble->first_failure);
    kd_host_free(ensemble->figures);
    kd_host_free(ensemble->list);
    kd_members_free(ensemble->members);
    kd_lattice_free(ensemble->lattice);
    g_free((char *)ensemble->options.device);
    g_free((double *)ensemble->options.until);
    g_free((kd_team *)ensemble->options.team);
    g_free(ensemble->restored_from);
    g_free(ensemble);
}

bool kd_ensemble_check_state(const kd_ensemble *ensemble, int64_t member, GError **error)
{
    const kd_member *own = &ensemble->list[member];
    const bool discarded =
        ensemble->options.discard_beams && own->has_result && own->turns_done == own->outline.turns;
    if (!own->failed && !discarded)
        return true;
    g_autofree char *who = kd_members_describe(ensemble->members, member);
    return kd_fail(error, KD_ERROR_INPUT, "%s has no beam, since %s", who,
                   own->failed ? "its run has failed"
                               : "that was discarded at its end; make an ensemble that keeps them");
}

static bool count_steps(kd_round *round, GError **error)
{
    const kd_ensemble *ensemble = round->ensemble;
    for (int64_t m = 0; m < ensemble->count; m++) {
        const kd_member *member = &ensemble->list[m];
        const int64_t goal = kd_member_goal(member, round->turn);
        if (goal < 0)
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s: turns: missing; give it in the lattice or with --turns",
                           ensemble->lattice->file);
        if (member->failed || goal <= member->turns_done)
            continue;
        if (!kd_ensemble_check_state(ensemble, m, error))
            return false;
        round->steps += (double)(goal - member->turns_done);
    }
    round->steps = fmax(round->steps, 1);
    return true;
}

bool kd_ensemble_run_all(kd_ensemble *ensemble, kd_member_work *work, int64_t turn, GError **error)
{
    kd_round round = {.ensemble = ensemble,
                      .work = work,
                      .on_failure = KD_MEMBER_FAILS,
                      .workers = ensemble->placing.workers,
                      .only = -1,
                      .turn = turn};
    if (!count_steps(&round, error) || !kd_ensemble_go_round(&round, error))
        return false;
    if (ensemble->failures > 1)
        return kd_fail(error, KD_ERROR_RUN, "%s. In all, %" G_GINT64_FORMAT " members have failed",
                       ensemble->first_failure->message, ensemble->failures);
    return ensemble->failures == 0 ||
           kd_fail(error, KD_ERROR_RUN, "%s", ensemble->first_failure->message);
}

bool kd_ensemble_track_to(kd_ensemble *ensemble, int64_t turn, kd_error **error)
{
    KD_ENTER(error, false, ensemble);
    if (turn < KD_OWN_TURNS || (double)turn > KD_MAX_TURNS)
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT,
                       "cannot track to turn %" G_GINT64_FORMAT "; give 0 to %g", turn,
                       KD_MAX_TURNS);
    return kd_ensemble_run_all(ensemble, kd_member_track, turn, kd_gerror(error));
}

/* The clock of a member that has started may have been changed on the way. */
static bool aim(const kd_round *round, kd_crew *crew, int64_t member, int seat, GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    const kd_member *own = &ensemble->list[member];
    if (own->failed)
        return true;
    if (!kd_ensemble_check_state(ensemble, member, error))
        return false;
    const bool ready = kd_member_has_started(own) ? kd_member_wake(ensemble, member, seat, error)
                                                  : kd_member_make_tracker(ensemble, member, error);
    const int64_t turn =
        ready ? kd_tracker_find_turn(own->tracker, round->time, (kd_error **)error) : -1;
    if (!ready)
        kd_member_drop(ensemble, member, false);
    if (turn >= 0)
        kd_crew_post(crew, NEWS_AIM, member, &turn, sizeof turn, NULL, 0);
    return kd_member_rest(ensemble, member, turn >= 0 ? error : NULL) && turn >= 0;
}

bool kd_ensemble_track_until(kd_ensemble *ensemble, double time, kd_error **error)
{
    KD_ENTER(error, false, ensemble);
    kd_round round = {.ensemble = ensemble,
                      .work = aim,
                      .workers = ensemble->placing.workers,
                      .only = -1,
                      .time = time};
    return kd_ensemble_go_round(&round, kd_gerror(error)) &&
           kd_ensemble_run_all(ensemble, kd_member_track, KD_AIMED_TURNS, kd_gerror(error));
}

static bool set(const kd_round *round, kd_crew *crew, int64_t member, int seat, GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    kd_member *own = &ensemble->list[member];
    if (own->failed && round->only < 0)
        return true;
    if (!kd_ensemble_check_state(ensemble, member, error))
        return false;
    const bool started = kd_member_has_started(own);
    if (!started)
        kd_member_drop(ensemble, member, true);
    bool done = (started ? kd_member_wake(ensemble, member, seat, error)
                         : kd_member_make_tracker(ensemble, member, error)) &&
                kd_tracker_set(own->tracker, round->key, round->value, (kd_error **)error);
    if (done && !started)
        done =
            check_tracker(own->tracker, error) && (!kd_outline_of(own->tracker).needs_trial ||
                                                   try_beam(ensemble, crew, member, seat, error));
    if (done) {
        kd_spool_release(&ensemble->spool, &own->saved);
        kd_member_post_warnings(crew, member, own->tracker);
        kd_member_post_outline(crew, member, own->tracker);
        kd_crew_post(crew, NEWS_SET, member, NULL, 0, NULL, 0);
    } else if (!started) {
        kd_member_drop(ensemble, member, true);
    }
    return kd_member_rest(ensemble, member, done ? error : NULL) && done;
}

bool kd_ensemble_set(kd_ensemble *ensemble, int64_t member, const char *key, const char *value,
                     kd_error **failure)
{
    KD_ENTER(failure, false, ensemble, key, value);
    GError **error = kd_gerror(failure);
    kd_round round = {.ensemble = ensemble,
                      .work = set,
                      .on_failure = KD_REFUSAL_WAITS,
                      .workers = ensemble->placing.workers,
                      .only = member,
                      .key = key,
                      .value = value};
    return (member == -1 || kd_ensemble_check_member(ensemble, member, error)) &&
           kd_ensemble_go_round(&round, error);
}

void kd_ensemble_on_record(kd_ensemble *ensemble, kd_ensemble_record_callback callback, void *user)
{
    KD_REQUIRE(NULL, , ensemble);
    ensemble->on_record = callback;
    ensemble->record_user = user;
}
