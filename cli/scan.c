#include "member_options.h"
#include "member_table.h"
#include "ranks.h"
#include "scan_records.h"
#include "session.h"
#include "signals.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    session base;
    member_options varying;
    int wave;
    kd_ensemble *ensemble;

    bool is_tracking;
    int status;           /* of bringing the file up to date on the way */
    int64_t turns_before; /* of all members, as the present call began */
} scan;

static void scan_clear(scan *state)
{
    kd_ensemble_free(state->ensemble);
    member_options_clear(&state->varying);
    session_clear(&state->base);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scan, scan_clear)

static void print_members_warnings(scan *state)
{
    progress_erase(&state->base.bar);
    for (char *warning; (warning = kd_ensemble_take_warning(state->ensemble)); kd_free(warning))
        complain(EXIT_DONE, "warning: %s", warning);
}

typedef struct {
    int64_t turns_done, turns, finished;
} tally;

static tally tally_members(const scan *state)
{
    tally all = {0};
    for (int64_t m = 0; m < kd_members_get_count(state->varying.members); m++) {
        const int64_t turns = kd_ensemble_get_turns(state->ensemble, m),
                      done = kd_ensemble_get_turns_done(state->ensemble, m);
        all = (tally){all.turns_done + done, all.turns + turns, all.finished + (done >= turns)};
    }
    return all;
}

static char *describe_place(const scan *state)
{
    return g_strdup_printf("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " members done",
                           tally_members(state).finished,
                           kd_members_get_count(state->varying.members));
}

static bool on_progress(void *user, double done)
{
    scan *state = user;
    session *base = &state->base;
    if (!ranks_is_leader())
        return !is_stop_asked();
    if (!state->is_tracking) {
        progress_draw(&base->bar, (int64_t)(done * (double)base->bar.last), "checking the members");
        return !is_stop_asked();
    }
    g_autofree char *place = base->bar.on_terminal ? describe_place(state) : NULL;
    progress_draw(&base->bar,
                  state->turns_before +
                      (int64_t)(done * (double)(base->bar.last - state->turns_before)),
                  place);
    /* Each call gets somewhere, however often a checkpoint is due. */
    const bool saves = done > 0 && session_is_checkpoint_due(base);
    if (!saves && !state->status && session_are_records_due(base))
        state->status = session_publish(base);
    return !is_stop_asked() && !saves && !state->status;
}

static int track(scan *state, kd_error **failure)
{
    session *base = &state->base;
    const tally all = tally_members(state);
    session_start_clock(base, all.turns_done, MAX(all.turns, 1));
    state->is_tracking = true;
    for (;;) {
        g_autoptr(kd_error) error = NULL;
        state->turns_before = tally_members(state).turns_done;
        ranks_give_order(ORDER_TRACK, 0);
        (void)kd_ensemble_track_to(state->ensemble, KD_OWN_TURNS, &error);
        print_members_warnings(state);
        ranks_share_signals();
        int status = state->status ? state->status : recorder_check(&base->keeper);
        if (status || !error || kd_error_get_kind(error) != KD_ERROR_CANCELLED || is_stop_asked()) {
            *failure = g_steal_pointer(&error);
            return status;
        }
        if ((status = session_save_what_is_due(base)))
            return status;
    }
}

static bool has_any(const kd_ensemble *ensemble, const char *figure)
{
    const char *name = NULL;
    const double *values = NULL;
    for (size_t i = 0; (name = kd_ensemble_get_figure(ensemble, i, NULL, &values)); i++)
        for (int64_t m = 0; strcmp(name, figure) == 0 &&
                            m < kd_members_get_count(kd_ensemble_get_members(ensemble));
             m++)
            if (values[m] > 0)
                return true;
    return false;
}

/* A member whose run has failed has no figures, and no beam. */
static int save_beams(scan *state)
{
    kd_ensemble *ensemble = state->ensemble;
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    do
        g_ptr_array_add(columns, (char *)kd_ensemble_get_column(ensemble, columns->len));
    while (columns->pdata[columns->len - 1]);
    beam_layout layout = {.losses = has_any(ensemble, "lost") || has_any(ensemble, "waiting"),
                          .columns = (const char *const *)columns->pdata};
    const double *alive = NULL;
    (void)kd_ensemble_get_figure(ensemble, 0, NULL, &alive);
    for (; layout.member < kd_members_get_count(state->varying.members); layout.member++) {
        if (isnan(alive[layout.member]))
            continue;
        g_autoptr(kd_error) error = NULL;
        ranks_give_order(ORDER_VISIT, layout.member);
        kd_tracker *tracker = kd_ensemble_visit(ensemble, layout.member, &error);
        if (!tracker)
            return report(error);
        layout.losses |= !layout.continues && kd_tracker_can_lose(tracker);
        const int status = output_write_beam(
            &state->base.beam_output,
            &(beam_source){tracker, kd_tracker_read, kd_tracker_read_losses}, &layout);
        if (status)
            return status;
        layout.continues = true;
    }
    return layout.continues ? output_commit(&state->base.beam_output) : EXIT_DONE;
}

/* Unlike a run's, a scan's saved beam can never stand for the one that it started from. */
static const char *find_input(const void *subject, const char *name)
{
    const scan *state = subject;
    return member_options_find_input(&state->varying, state->ensemble, name);
}

static int check_turns(const scan *state, const char *resumed)
{
    for (int64_t m = 0; m < kd_members_get_count(state->varying.members); m++) {
        const int64_t turns = kd_ensemble_get_turns(state->ensemble, m),
                      done = kd_ensemble_get_turns_done(state->ensemble, m);
        if (turns < 0)
            return complain(EXIT_BAD_INPUT,
                            "%s: turns: missing; give it in the lattice or with --turns",
                            state->base.work.file);
        if (done > turns)
            return complain(EXIT_BAD_INPUT,
                            "%s: member %" G_GINT64_FORMAT " was saved at turn %" G_GINT64_FORMAT
                            ", after its end; give more --turns",
                            resumed, m, done);
    }
    return EXIT_DONE;
}

static int end_before_tracking(scan *state, const kd_error *error)
{
    progress_erase(&state->base.bar);
    if (kd_error_get_kind(error) != KD_ERROR_CANCELLED)
        return report(error);
    return complain(state->base.keeper.checkpoint_name ? EXIT_RESUMABLE : EXIT_FAILED,
                    "interrupted by a signal (%s) before anything was tracked", get_stop_cause());
}

static int prepare(scan *state)
{
    session *base = &state->base;
    kd_ensemble *ensemble = state->ensemble;
    g_autoptr(kd_error) error = NULL;
    int status = member_options_check_settings(&base->work, ensemble);
    if (status || (status = check_turns(state, NULL)) ||
        (status = session_open_outputs(base, find_input, state)))
        return status;
    const char *resume = session_find_checkpoint(base);
    if (resume) {
        ranks_give_order(ORDER_RESTORE, 0);
        if (!kd_ensemble_restore(ensemble, resume, &error))
            return end_before_tracking(state, error);
    }
    progress_erase(&base->bar);
    if ((status = check_turns(state, resume)))
        return status;
    g_autofree char *place = describe_place(state);
    session_announce(kd_ensemble_get_device(ensemble),
                     kd_ensemble_get_device_description(ensemble));
    if (resume)
        (void)fprintf(stderr, "Resuming from %s with %s\n", resume, place);
    print_members_warnings(state);
    status = start_scan_records(&base->keeper, &base->work, ensemble, resume);
    return status ? status : session_check_room_for_beam(base, bytes_of_members(ensemble));
}

static const char *get_figure(const void *subject, size_t index, const char **unit,
                              const double **values)
{
    return kd_ensemble_get_figure(subject, index, unit, values);
}

static int lead(scan *state)
{
    session *base = &state->base;
    g_autoptr(kd_error) error = NULL;
    int status = prepare(state);
    if (status)
        return status;
    if ((status = track(state, &error)))
        return session_end_by_failure(base, status);
    if (error && kd_error_get_kind(error) == KD_ERROR_CANCELLED) {
        g_autofree char *done = describe_place(state), *place = g_strconcat("with ", done, NULL);
        return session_end_by_signal(base, place);
    }
    const double seconds = progress_seconds(&base->bar);
    const int64_t turns = tally_members(state).turns_done - base->bar.first;
    (void)fprintf(stderr, "Tracked %" G_GINT64_FORMAT " members in %.3g s",
                  kd_members_get_count(state->varying.members), seconds);
    (void)fprintf(stderr, turns > 0 ? " (%.4g us a turn of a member)\n" : "\n",
                  1e6 * seconds / (double)MAX(turns, 1));
    /* The tracking is done, so neither a member nor an output that fails takes the rest with it. */
    status =
        error
            ? session_end_by_failure(base, complain(EXIT_FAILED, "%s", kd_error_get_message(error)))
            : recorder_finish(&base->keeper, RUN_FINISHED, RUN_ALL_TRACKED);
    const member_table table = {kd_ensemble_get_members(state->ensemble), get_figure,
                                state->ensemble};
    if (base->table_name && save_member_table(&table, &base->table_output))
        status = EXIT_FAILED;
    if (base->beam_name && save_beams(state))
        status = EXIT_FAILED;
    print_member_table(&table);
    return status;
}

/* An ensemble's calls fail on all ranks alike, so the leader knows what these meet. */
static int follow(const scan *state)
{
    for (int64_t order = 0, member = 0; ranks_await_order(&order, &member);)
        if (order == ORDER_RESTORE)
            (void)kd_ensemble_restore(state->ensemble, state->base.resume, NULL);
        else if (order == ORDER_TRACK)
            (void)kd_ensemble_track_to(state->ensemble, KD_OWN_TURNS, NULL);
        else if (order == ORDER_SAVE)
            (void)kd_ensemble_save(state->ensemble, "the checkpoint", NULL, NULL);
        else if (order == ORDER_VISIT)
            (void)kd_ensemble_visit(state->ensemble, member, NULL);
    return EXIT_DONE;
}

static int read_members(scan *state)
{
    const int status = member_options_read(&state->varying);
    return status || kd_members_get_count(state->varying.members) > 0
               ? status
               : complain(EXIT_BAD_INPUT,
                          "there are no members; give --vary KEY=VALUES or --members TABLE.csv");
}

static int read_options(scan *state, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {{"wave", 0, 0, G_OPTION_ARG_INT, &state->wave,
                                     "Hold at most N members in memory (default: as many as fit)",
                                     "N"},
                                    {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(options, "Tracks a whole run for each set of values, and prints a "
                                          "table with a row for each of these members.");
    member_options_add(&state->varying, options, &state->base.table_name);
    g_option_context_add_main_entries(options, entries, NULL);
    job_add_until_option(&state->base.work, options);
    state->wave = G_MAXINT;
    const int status = session_read_options(&state->base, options, "SCAN.h5", argc, argv);
    return status || state->wave >= 1
               ? status
               : complain(EXIT_BAD_INPUT, "--wave %d: give at least 1", state->wave);
}

/* Members wait on the disk that will have to hold their beams anyway. */
static char *find_scratch_folder(const session *base)
{
    const char *file =
        base->keeper.checkpoint_name ? base->keeper.checkpoint_name : base->beam_name;
    if (!file || g_str_has_prefix(file, "/dev/"))
        return NULL;
    g_autofree char *folder = g_path_get_dirname(file);
    return g_file_test(folder, G_FILE_TEST_IS_DIR) ? g_steal_pointer(&folder) : NULL;
}

static int take_part(int argc, char **argv)
{
    g_auto(scan) state = {0};
    session *base = &state.base;
    kd_ensemble_options options = {
        .size = sizeof options, .on_progress = on_progress, .user = &state};
    double until = 0;
    int status = read_options(&state, &argc, &argv);
    if (status || (status = job_find_precision(&base->work, &options.precision)) ||
        (base->work.until && (status = job_read_until(&base->work, &until))) ||
        (status = read_members(&state)) || (status = job_read(&base->work, argc, argv)))
        return status;
    g_autofree char *scratch = find_scratch_folder(base);
    options.device = base->device;
    options.threads = base->threads;
    options.no_fusion = base->no_fusion;
    options.wave = state.wave;
    options.until = base->work.until ? &until : NULL;
    options.scratch = scratch;
    options.discard_beams = !base->keeper.checkpoint_name && !base->beam_name;
    options.team = ranks_get_team();
    session_catch_signals(base);
    progress_start(&base->bar, 0, kd_members_get_count(state.varying.members));
    g_autoptr(kd_error) error = NULL;
    state.ensemble = kd_ensemble_new(base->work.lattice, state.varying.members, base->work.registry,
                                     &options, &error);
    if (!ranks_is_leader())
        return follow(&state);
    return state.ensemble ? lead(&state) : end_before_tracking(&state, error);
}

int scan_command(int argc, char **argv)
{
    return session_main(argc, argv, take_part);
}
