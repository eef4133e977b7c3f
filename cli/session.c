#include "session.h"

#include "formats/beam/writers.h"
#include "ranks.h"
#include "signals.h"

#include <hdf5.h>
#include <math.h>
#include <stdio.h>

static const double usual_interval = 600; /* s between checkpoints */
/* The run file is brought up to date after so many seconds, or so many times what that takes. */
static const double least_pause = 5, pause_over_cost = 100;

void session_clear(session *state)
{
    recorder_clear(&state->keeper);
    output_clear(&state->beam_output);
    output_clear(&state->table_output);
    job_clear(&state->work);
    g_free(state->device);
    g_free(state->beam_name);
    g_free(state->table_name);
    g_free(state->resume);
}

/* MPI starts before the options are read, so that even a wrong one gets a single message. */
int session_main(int argc, char **argv, int (*take_part)(int argc, char **argv))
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

int session_read_device_options(session *state, GOptionContext *options, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        {"device", 0, 0, G_OPTION_ARG_FILENAME, &state->device,
         "auto (the default), cpu, cuda or cuda:K", "D"},
        {"threads", 0, 0, G_OPTION_ARG_INT, &state->threads, "CPU threads (default: all)", "N"},
        {"no-fusion", 0, 0, G_OPTION_ARG_NONE, &state->no_fusion,
         "On a GPU, run each plugin's own kernels", NULL},
        {"no-mpi", 0, 0, G_OPTION_ARG_NONE, &state->no_mpi,
         "Under mpirun or srun, do not share the work", NULL},
        {0}};
    g_option_context_add_main_entries(options, entries, NULL);
    state->threads = G_MININT;
    const int status = parse_options(options, argc, argv);
    if (status)
        return status;
    if (state->threads != G_MININT && (state->threads < 1 || state->threads > 1024))
        return complain(EXIT_BAD_INPUT, "--threads %d: give 1 to 1024", state->threads);
    state->threads = MAX(state->threads, 0);
    return EXIT_DONE;
}

int session_read_options(session *state, GOptionContext *options, const char *records, int *argc,
                         char ***argv)
{
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &state->keeper.run_name,
         "Write the monitors' records", records},
        {"save-beam", 0, 0, G_OPTION_ARG_FILENAME, &state->beam_name,
         "Write the final beam, as CSV or as openPMD (.h5)", "FILE"},
        {"checkpoint", 0, 0, G_OPTION_ARG_FILENAME, &state->keeper.checkpoint_name,
         "Save all now and then, on a signal, and at its end", "FILE"},
        {"checkpoint-every", 0, 0, G_OPTION_ARG_DOUBLE, &state->interval,
         "The time between checkpoints (default: 600)", "SECONDS"},
        {"resume", 0, 0, G_OPTION_ARG_FILENAME, &state->resume, "Go on from a checkpoint", "FILE"},
        {0}};
    job_add_lattice_options(&state->work, options);
    g_option_context_add_main_entries(options, entries, NULL);
    state->interval = -G_MAXDOUBLE;
    const int status = session_read_device_options(state, options, argc, argv);
    if (status)
        return status;
    if (state->interval == -G_MAXDOUBLE)
        state->interval = usual_interval;
    else if (!(state->interval >= 0) || !state->keeper.checkpoint_name)
        return complain(EXIT_BAD_INPUT,
                        "--checkpoint-every %g: give 0 or more seconds, and --checkpoint FILE",
                        state->interval);
    return EXIT_DONE;
}

void session_catch_signals(const session *state)
{
    /* HDF5's own clean-up at exit crashes on a file that a full disk kept it from closing. */
    (void)H5dont_atexit();
    catch_signals(state->keeper.checkpoint_name != NULL);
}

static bool are_same(const char *one, const char *other)
{
    return one && other && is_same_file(one, other);
}

/* Only a beam and a checkpoint may replace the one that a run starts from, and a beam not if a
 * checkpoint is to be compared with it. */
int session_check_names(const session *state, input_finder find_input, const void *subject)
{
    enum { RECORDS, BEAM, CHECKPOINT, TABLE, OUTPUTS };
    const char *const options[] = {"-o", "--save-beam", "--checkpoint", "--save-table"};
    const char *const names[] = {state->keeper.run_name, state->beam_name,
                                 state->keeper.checkpoint_name, state->table_name};
    for (int i = 0; i < OUTPUTS; i++) {
        if (!names[i])
            continue;
        for (int k = 0; k < i; k++)
            if (are_same(names[k], names[i]))
                return complain(EXIT_BAD_INPUT, "%s and %s name the same file; rename one",
                                options[k], options[i]);
        const char *input =
            are_same(names[i], state->work.file) ? "lattice" : find_input(subject, names[i]);
        if (i == BEAM && g_strcmp0(input, "beam") == 0)
            input = names[CHECKPOINT] ? "beam, which --resume needs" : NULL;
        input = i != CHECKPOINT && are_same(names[i], state->resume) ? "checkpoint" : input;
        if (input)
            return complain(EXIT_BAD_INPUT, "%s %s would replace the %s; name another file",
                            options[i], names[i], input);
    }
    return EXIT_DONE;
}

int session_open_outputs(session *state, input_finder find_input, const void *subject)
{
    const char *beam = state->beam_name, *table = state->table_name;
    int status = session_check_names(state, find_input, subject);
    if (status || (status = recorder_open(&state->keeper, state->resume)) ||
        (beam && (status = output_open(&state->beam_output, beam,
                                       kd_is_openpmd_name(beam) ? OUTPUT_HDF5 : OUTPUT_TEXT))))
        return status;
    return table ? output_open(&state->table_output, table, OUTPUT_TEXT) : EXIT_DONE;
}

/* One command line serves a batch job's first start and all later ones. */
const char *session_find_checkpoint(const session *state)
{
    const char *own = state->keeper.checkpoint_name;
    const bool exists = own && g_file_test(own, G_FILE_TEST_EXISTS),
               same = are_same(own, state->resume);
    if (same && !exists)
        (void)fprintf(stderr, "There is no %s yet, so the run starts from turn 0\n", own);
    return same && !exists ? NULL : state->resume;
}

void session_announce(const char *device, const char *description)
{
    (void)fprintf(stderr, "Device: %s (%s)", device, description);
    if (ranks_count() > 1)
        (void)fprintf(stderr, " on the first of %d ranks", ranks_count());
    (void)fputc('\n', stderr);
}

int session_check_room_for_beam(const session *state, int64_t bytes)
{
    /* As text, a double takes three times its size. */
    const int growth = state->beam_name && !kd_is_openpmd_name(state->beam_name) ? 3 : 1;
    return output_check_room(&state->beam_output, growth * bytes);
}

void session_start_clock(session *state, int64_t first_turn, int64_t last_turn)
{
    progress_start(&state->bar, first_turn, last_turn);
    state->pause = least_pause;
}

bool session_is_checkpoint_due(const session *state)
{
    return state->keeper.checkpoint_name &&
           progress_seconds(&state->bar) >= state->saved_at + state->interval;
}

bool session_are_records_due(const session *state)
{
    const double waited = progress_seconds(&state->bar) - state->published_at;
    return waited >= state->pause &&
           waited >= pause_over_cost * recorder_seconds_to_publish(&state->keeper);
}

/* A file of records that is only a precaution must not end the run. */
void session_note_publishing(session *state, double start, bool published)
{
    state->published_at = progress_seconds(&state->bar);
    state->pause =
        published ? fmax(least_pause, pause_over_cost * (state->published_at - start)) : INFINITY;
}

int session_publish(session *state)
{
    const double start = progress_seconds(&state->bar);
    session_note_publishing(state, start, recorder_publish(&state->keeper) == EXIT_DONE);
    return recorder_check(&state->keeper);
}

int session_save_what_is_due(session *state)
{
    if (!session_is_checkpoint_due(state))
        return session_are_records_due(state) ? session_publish(state) : EXIT_DONE;
    const int status = recorder_save_checkpoint(&state->keeper);
    state->saved_at = state->published_at = progress_seconds(&state->bar);
    return status;
}

int session_end_by_failure(session *state, int status)
{
    g_autofree char *reason = ranks_explain_failure();
    (void)recorder_finish(&state->keeper, RUN_FAILED, reason);
    return status;
}

int session_end_by_signal(session *state, const char *place)
{
    const char *checkpoint = state->keeper.checkpoint_name, *records = state->keeper.run_name;
    g_autofree char *reason = g_strdup_printf("interrupted by a signal (%s)", get_stop_cause());
    const int status = recorder_finish(&state->keeper, RUN_STOPPED, reason);
    if (status)
        return status;
    if (checkpoint)
        return complain(EXIT_RESUMABLE, "stopped %s; go on with --resume %s", place, checkpoint);
    return complain(EXIT_FAILED, "%s %s; %s%sto go on after a signal, a run needs --checkpoint",
                    reason, place, records ? records : "",
                    records ? " has their records, but " : "");
}
