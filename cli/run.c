#include "formats/beam/saved_reference.h"
#include "formats/beam/writers.h"
#include "ranks.h"
#include "run_records.h"
#include "session.h"
#include "signals.h"
#include "summary.h"

#include <stdio.h>

static int start_beam(session *state)
{
    kd_tracker *tracker = state->work.tracker;
    g_autoptr(kd_error) error = NULL;
    const char *resume = session_find_checkpoint(state);
    if (!all_start_beam(tracker, resume, &error))
        return report(error);
    if (kd_tracker_get_particle_count(tracker) == 0)
        return complain(EXIT_BAD_INPUT,
                        "%s: it has no beam, since a program with arrays of its own saved it; go "
                        "on in that program",
                        resume);
    const int64_t turn = kd_tracker_get_position(tracker).turn;
    if (turn > kd_tracker_get_turns(tracker) || kd_tracker_get_position(tracker).element > 0)
        return complain(EXIT_BAD_INPUT,
                        "%s: it was saved %s turn %" G_GINT64_FORMAT
                        ", and a run goes on only from the start of one before its end; %s",
                        resume, turn > kd_tracker_get_turns(tracker) ? "at" : "inside", turn,
                        turn > kd_tracker_get_turns(tracker) ? "give more --turns"
                                                             : "finish that turn first");
    session_announce(kd_tracker_get_device(tracker), kd_tracker_get_device_description(tracker));
    if (resume)
        (void)fprintf(stderr, "Resuming from %s at turn %" G_GINT64_FORMAT "\n", resume, turn);
    print_warnings(tracker);
    return start_run_records(&state->keeper, &state->work, resume);
}

static const char *find_input(const void *subject, const char *name)
{
    const char *beam = kd_tracker_get_beam_file(subject);
    if (is_an_input(subject, name))
        return "lattice's table or include";
    return beam && is_same_file(name, beam) ? "beam" : NULL;
}

static int prepare(session *state)
{
    int status = session_open_outputs(state, find_input, state->work.tracker);
    if (status || (status = start_beam(state)))
        return status;
    return session_check_room_for_beam(state, bytes_of_beam(state->work.tracker));
}

static bool on_progress(void *user, int64_t turns_done)
{
    session *state = user;
    char *warning = kd_tracker_take_warning(state->work.tracker);
    if (warning) {
        progress_erase(&state->bar);
        complain(EXIT_DONE, "warning: %s", warning);
        kd_free(warning);
    }
    progress_draw(&state->bar, turns_done, NULL);
    return !is_stop_asked() && !session_is_checkpoint_due(state) && !session_are_records_due(state);
}

static int64_t turns_left(const session *state)
{
    const kd_tracker *tracker = state->work.tracker;
    return kd_tracker_get_turns(tracker) - kd_tracker_get_position(tracker).turn;
}

/* Tracks so many turns, or until a file is due or a signal comes. */
static int track_on(session *state, int64_t turns)
{
    kd_tracker *tracker = state->work.tracker;
    g_autoptr(kd_error) error = NULL;
    (void)all_track(tracker, turns, &error);
    progress_erase(&state->bar);
    print_warnings(tracker);
    if (error && kd_error_get_kind(error) != KD_ERROR_CANCELLED)
        return report(error);
    ranks_share_signals();
    return recorder_check(&state->keeper);
}

/* To the end, or to a signal. After that comes one more turn, to be recorded as the last. */
static int track(session *state)
{
    kd_tracker *tracker = state->work.tracker;
    kd_tracker_on_progress(tracker, on_progress, state);
    session_start_clock(state, kd_tracker_get_position(tracker).turn,
                        kd_tracker_get_turns(tracker));
    for (;;) {
        int status = track_on(state, turns_left(state));
        if (status || turns_left(state) == 0)
            return status;
        if (is_stop_asked())
            return track_on(state, 1);
        if ((status = session_save_what_is_due(state)))
            return status;
    }
}

static int summarise(const job *work, beam_summary *beam)
{
    g_autoptr(kd_error) error = NULL;
    const beam_source source = all_of(work->tracker);
    if (!summarise_beam(&source, beam, &error))
        return report(error);
    g_autoptr(GPtrArray) doubts = list_doubts(beam, work->file);
    for (guint i = 0; i < doubts->len; i++)
        complain(EXIT_DONE, "warning: %s", (const char *)doubts->pdata[i]);
    return EXIT_DONE;
}

static int save_beam(session *state, const beam_summary *beam)
{
    kd_tracker *tracker = state->work.tracker;
    const beam_source source = all_of(tracker);
    const beam_layout layout = {.losses = kd_tracker_can_lose(tracker) || beam->not_finite > 0};
    output *file = &state->beam_output;
    int status = output_write_beam(file, &source, &layout);
    if (status || (status = output_commit(file)) || !file->target || kd_is_openpmd_name(file->name))
        return status;
    const int number = saved_reference_write(file->target, kd_tracker_get_reference(tracker));
    return number ? complain(EXIT_FAILED, "%s" SAVED_REFERENCE_SUFFIX ": cannot write it: %s",
                             file->target, g_strerror(number))
                  : EXIT_DONE;
}

static int lead(session *state)
{
    beam_summary beam;
    int status = prepare(state);
    if (status)
        return status;
    if ((status = track(state)))
        return session_end_by_failure(state, status);
    g_autofree char *place = g_strdup_printf("after %" G_GINT64_FORMAT " turns",
                                             kd_tracker_get_position(state->work.tracker).turn);
    if (turns_left(state) > 0)
        return session_end_by_signal(state, place);
    const double seconds = progress_seconds(&state->bar);
    /* The tracking is done, so an output that fails must not take the other with it. */
    const int recorded = recorder_finish(&state->keeper, RUN_FINISHED, RUN_ALL_TRACKED);
    if ((status = summarise(&state->work, &beam)) ||
        (state->beam_name && (status = save_beam(state, &beam))) || (status = recorded))
        return status;
    print_summary(&state->work, &beam, state->bar.last - state->bar.first, seconds);
    return EXIT_DONE;
}

static int take_part(int argc, char **argv)
{
    g_auto(session) state = {0};
    g_autoptr(kd_error) error = NULL;
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(options,
                                 "Tracks a beam through a lattice, and prints a summary of it.");
    job_add_until_option(&state.work, options);
    int status = session_read_options(&state, options, "RUN.h5", &argc, &argv);
    if (status || (status = job_open(&state.work, argc, argv)))
        return status;
    kd_tracker *tracker = state.work.tracker;
    if (kd_tracker_get_turns(tracker) < 0)
        return complain(EXIT_BAD_INPUT,
                        "%s: turns: missing; give it in the lattice or with --turns",
                        state.work.file);
    if (state.device && !kd_tracker_set_device(tracker, state.device, &error))
        return report(error);
    kd_tracker_set_threads(tracker, state.threads);
    kd_tracker_set_fusion(tracker, !state.no_fusion);
    session_catch_signals(&state);
    if ((status = ranks_join(tracker)))
        return status;
    return ranks_is_leader() ? lead(&state) : ranks_follow(tracker, state.resume);
}

int run_command(int argc, char **argv)
{
    return session_main(argc, argv, take_part);
}
