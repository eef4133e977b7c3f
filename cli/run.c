#include "formats/beam/writers.h"
#include "progress.h"
#include "ranks.h"
#include "recorder.h"
#include "signals.h"
#include "summary.h"

#include <hdf5.h>
#include <math.h>
#include <stdio.h>

static const double usual_interval = 600; /* s between checkpoints */
/* The run file is brought up to date after so many seconds, or so many times what that takes. */
static const double least_pause = 5, pause_over_cost = 100;

typedef struct {
    job work;
    recorder keeper;
    char *device, *beam_name, *resume;
    int threads;
    double interval;
    gboolean no_fusion, no_mpi;

    output beam_output;
    progress_bar bar;
    double saved_at, published_at; /* s, on the bar's clock */
    double pause;                  /* s, until the run file is next due */
} run;

static void run_clear(run *state)
{
    recorder_clear(&state->keeper);
    output_clear(&state->beam_output);
    job_clear(&state->work);
    g_free(state->device);
    g_free(state->beam_name);
    g_free(state->resume);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(run, run_clear)

static bool are_same(const char *one, const char *other)
{
    return one && other && is_same_file(one, other);
}

/* Only a beam and a checkpoint may replace the one that the run starts from, and a beam not if a
 * checkpoint is to be compared with it. */
static int check_names(const run *state)
{
    enum { RECORDS, BEAM, CHECKPOINT, OUTPUTS };
    const char *const options[] = {"-o", "--save-beam", "--checkpoint"};
    const char *const names[] = {state->keeper.run_name, state->beam_name,
                                 state->keeper.checkpoint_name};
    for (int i = 0; i < OUTPUTS; i++) {
        for (int k = 0; k < i; k++)
            if (are_same(names[k], names[i]))
                return complain(EXIT_BAD_INPUT, "%s and %s name the same file; rename one",
                                options[k], options[i]);
        const char *input = are_same(names[i], state->work.file) ? "lattice" : NULL;
        if ((i != BEAM || names[CHECKPOINT]) &&
            are_same(names[i], kd_tracker_get_beam_file(state->work.tracker)))
            input = i == BEAM ? "beam, which --resume needs" : "beam";
        input = names[i] && is_an_input(state->work.tracker, names[i])
                    ? "lattice's table or include"
                    : input;
        input = i != CHECKPOINT && are_same(names[i], state->resume) ? "checkpoint" : input;
        if (input)
            return complain(EXIT_BAD_INPUT, "%s %s would replace the %s; name another file",
                            options[i], names[i], input);
    }
    return EXIT_DONE;
}

/* One command line serves a batch job's first start and all later ones. */
static const char *checkpoint_to_resume(const run *state)
{
    const char *own = state->keeper.checkpoint_name;
    const bool exists = own && g_file_test(own, G_FILE_TEST_EXISTS),
               same = are_same(own, state->resume);
    if (same && !exists)
        (void)fprintf(stderr, "There is no %s yet, so the run starts from turn 0\n", own);
    return same && !exists ? NULL : state->resume;
}

static int start_beam(run *state)
{
    kd_tracker *tracker = state->work.tracker;
    g_autoptr(kd_error) error = NULL;
    const char *resume = checkpoint_to_resume(state);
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
    (void)fprintf(stderr, "Device: %s (%s)", kd_tracker_get_device(tracker),
                  kd_tracker_get_device_description(tracker));
    if (ranks_count() > 1)
        (void)fprintf(stderr, " on the first of %d ranks", ranks_count());
    if (resume)
        (void)fprintf(stderr, "\nResuming from %s at turn %" G_GINT64_FORMAT, resume, turn);
    (void)fputc('\n', stderr);
    print_warnings(tracker);
    return recorder_start(&state->keeper, &state->work, resume);
}

static int prepare(run *state)
{
    int status = check_names(state);
    if (status || (status = recorder_open(&state->keeper, state->resume)) ||
        (state->beam_name &&
         (status =
              output_open(&state->beam_output, state->beam_name,
                          kd_is_openpmd_name(state->beam_name) ? OUTPUT_HDF5 : OUTPUT_TEXT))) ||
        (status = start_beam(state)))
        return status;
    /* As text, a double takes three times its size. */
    const int growth = state->beam_name && !kd_is_openpmd_name(state->beam_name) ? 3 : 1;
    return output_check_room(&state->beam_output, growth * bytes_of_beam(state->work.tracker));
}

static bool is_checkpoint_due(const run *state)
{
    return state->keeper.checkpoint_name &&
           progress_seconds(&state->bar) >= state->saved_at + state->interval;
}

static bool is_run_file_due(const run *state)
{
    const double waited = progress_seconds(&state->bar) - state->published_at;
    return waited >= state->pause &&
           waited >=
               pause_over_cost * recorder_seconds_to_publish(&state->keeper, state->work.tracker);
}

static bool on_progress(void *user, int64_t turns_done)
{
    run *state = user;
    char *warning = kd_tracker_take_warning(state->work.tracker);
    if (warning) {
        progress_erase(&state->bar);
        complain(EXIT_DONE, "warning: %s", warning);
        kd_free(warning);
    }
    progress_draw(&state->bar, turns_done);
    return !is_stop_asked() && !is_checkpoint_due(state) && !is_run_file_due(state);
}

static int64_t turns_left(const run *state)
{
    const kd_tracker *tracker = state->work.tracker;
    return kd_tracker_get_turns(tracker) - kd_tracker_get_position(tracker).turn;
}

/* Tracks so many turns, or until a file is due or a signal comes. */
static int track_on(run *state, int64_t turns)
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

/* A run file that is only a precaution must not end the run. */
static int save_what_is_due(run *state)
{
    const double start = progress_seconds(&state->bar);
    int status = EXIT_DONE;
    if (is_checkpoint_due(state)) {
        status = recorder_save_checkpoint(&state->keeper, state->work.tracker);
        state->saved_at = progress_seconds(&state->bar);
    } else if (is_run_file_due(state)) {
        const bool published = recorder_publish(&state->keeper, state->work.tracker) == EXIT_DONE;
        const double cost = progress_seconds(&state->bar) - start;
        state->pause = published ? fmax(least_pause, pause_over_cost * cost) : INFINITY;
        status = recorder_check(&state->keeper);
    }
    state->published_at = progress_seconds(&state->bar);
    return status;
}

/* To the end, or to a signal. After that comes one more turn, to be recorded as the last. */
static int track(run *state)
{
    kd_tracker *tracker = state->work.tracker;
    kd_tracker_on_progress(tracker, on_progress, state);
    progress_start(&state->bar, kd_tracker_get_position(tracker).turn,
                   kd_tracker_get_turns(tracker));
    state->pause = least_pause;
    for (;;) {
        int status = track_on(state, turns_left(state));
        if (status || turns_left(state) == 0)
            return status;
        if (is_stop_asked())
            return track_on(state, 1);
        if ((status = save_what_is_due(state)))
            return status;
    }
}

static int end_by_failure(run *state, int status)
{
    g_autofree char *reason = ranks_explain_failure();
    (void)recorder_finish(&state->keeper, state->work.tracker, RUN_FAILED, reason);
    return status;
}

static int end_by_signal(run *state)
{
    const char *checkpoint = state->keeper.checkpoint_name, *records = state->keeper.run_name;
    const int64_t turns = kd_tracker_get_position(state->work.tracker).turn;
    g_autofree char *reason = g_strdup_printf("interrupted by a signal (%s)", get_stop_cause());
    const int status = recorder_finish(&state->keeper, state->work.tracker, RUN_STOPPED, reason);
    if (status)
        return status;
    if (checkpoint)
        return complain(EXIT_RESUMABLE,
                        "stopped after %" G_GINT64_FORMAT " turns; go on with --resume %s", turns,
                        checkpoint);
    return complain(EXIT_FAILED,
                    "%s after %" G_GINT64_FORMAT " turns; %s%sto go on after a signal, a run needs "
                    "--checkpoint",
                    reason, turns, records ? records : "",
                    records ? " has their records, but " : "");
}

static int save_beam(run *state, const beam_summary *beam)
{
    kd_tracker *tracker = state->work.tracker;
    const bool losses = kd_tracker_can_lose(tracker) || beam->not_finite > 0;
    const int status = output_write_beam(&state->beam_output, tracker, losses);
    return status ? status : output_commit(&state->beam_output);
}

static int lead(run *state)
{
    beam_summary beam;
    int status = prepare(state);
    if (status)
        return status;
    if ((status = track(state)))
        return end_by_failure(state, status);
    if (turns_left(state) > 0)
        return end_by_signal(state);
    const double seconds = progress_seconds(&state->bar);
    /* The tracking is done, so an output that fails must not take the other with it. */
    const int recorded =
        recorder_finish(&state->keeper, state->work.tracker, RUN_FINISHED, RUN_ALL_TRACKED);
    if ((status = summarise_beam(&state->work, &beam)) ||
        (state->beam_name && (status = save_beam(state, &beam))) || (status = recorded))
        return status;
    print_summary(&state->work, &beam, state->bar.last - state->bar.first, seconds);
    return EXIT_DONE;
}

static int read_options(run *state, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        {"device", 0, 0, G_OPTION_ARG_FILENAME, &state->device,
         "auto (the default), cpu, cuda or cuda:K", "D"},
        {"threads", 0, 0, G_OPTION_ARG_INT, &state->threads, "CPU threads (default: all)", "N"},
        {"no-fusion", 0, 0, G_OPTION_ARG_NONE, &state->no_fusion,
         "On a GPU, run each plugin's own kernels", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &state->keeper.run_name,
         "Write the monitors' records", "RUN.h5"},
        {"save-beam", 0, 0, G_OPTION_ARG_FILENAME, &state->beam_name,
         "Write the final beam, as CSV or as openPMD (.h5)", "FILE"},
        {"checkpoint", 0, 0, G_OPTION_ARG_FILENAME, &state->keeper.checkpoint_name,
         "Save the run now and then, on a signal, and at its end", "FILE"},
        {"checkpoint-every", 0, 0, G_OPTION_ARG_DOUBLE, &state->interval,
         "The time between checkpoints (default: 600)", "SECONDS"},
        {"resume", 0, 0, G_OPTION_ARG_FILENAME, &state->resume, "Go on from a checkpoint", "FILE"},
        {"no-mpi", 0, 0, G_OPTION_ARG_NONE, &state->no_mpi,
         "Under mpirun or srun, do not share the beam", NULL},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(options,
                                 "Tracks a beam through a lattice, and prints a summary of it.");
    job_add_lattice_options(&state->work, options);
    g_option_context_add_main_entries(options, entries, NULL);
    state->threads = G_MININT;
    state->interval = -G_MAXDOUBLE;
    const int status = parse_options(options, argc, argv);
    if (status)
        return status;
    if (state->threads != G_MININT && (state->threads < 1 || state->threads > 1024))
        return complain(EXIT_BAD_INPUT, "--threads %d: give 1 to 1024", state->threads);
    if (state->interval == -G_MAXDOUBLE)
        state->interval = usual_interval;
    else if (!(state->interval >= 0) || !state->keeper.checkpoint_name)
        return complain(EXIT_BAD_INPUT,
                        "--checkpoint-every %g: give 0 or more seconds, and --checkpoint FILE",
                        state->interval);
    return EXIT_DONE;
}

static int take_part(int argc, char **argv)
{
    g_auto(run) state = {0};
    g_autoptr(kd_error) error = NULL;
    int status = read_options(&state, &argc, &argv);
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
    /* HDF5's own clean-up at exit crashes on a file that a full disk kept it from closing. This
     * must come before its first use, which may be to read the beam. */
    (void)H5dont_atexit();
    catch_signals(state.keeper.checkpoint_name != NULL);
    if ((status = ranks_join(tracker)))
        return status;
    return ranks_is_leader() ? lead(&state) : ranks_follow(tracker, state.resume);
}

/* MPI starts before the options are read, so that even a wrong one gets a single message. */
int run_command(int argc, char **argv)
{
    const char *const *words = (const char *const *)argv;
    const bool alone = g_strv_contains(words, "--no-mpi") || g_strv_contains(words, "--help") ||
                       g_strv_contains(words, "-h");
    /* A batch system may signal while MPI starts or a large lattice loads. */
    for (int i = 0; i < argc; i++)
        if (g_str_has_prefix(argv[i], "--checkpoint"))
            catch_batch_signals();
    const int status = alone ? EXIT_DONE : ranks_start();
    return status ? status : ranks_end(take_part(argc, argv));
}
