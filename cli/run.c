#include "final_beam.h"
#include "losses.h"
#include "openpmd_beam.h"
#include "progress.h"
#include "run_file.h"

#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    job work;
    char *device, *run_name, *beam_name;
    int threads;
    gboolean no_fusion;

    output run_output, beam_output;
    run_file *records;
    loss_tally *losses;
    progress_bar bar;
    double seconds;
} run;

static void run_clear(run *state)
{
    if (state->records)
        run_file_close(state->records);
    g_clear_pointer(&state->losses, g_hash_table_unref);
    output_clear(&state->run_output);
    output_clear(&state->beam_output);
    job_clear(&state->work);
    g_free(state->device);
    g_free(state->run_name);
    g_free(state->beam_name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(run, run_clear)

static volatile sig_atomic_t interrupted;

static void note_signal(int number)
{
    interrupted = number;
}

/* A signal stops the run in order, and a failed write is an error, so that no draft is left. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction before;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            (void)sigaction(numbers[i], &action, NULL);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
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
    return !interrupted;
}

static bool on_record(void *user, size_t monitor, int64_t turn, double time, const double *values)
{
    return run_file_add_record(((run *)user)->records, monitor, turn, time, values);
}

static int open_outputs(run *state)
{
    int status = EXIT_DONE;
    if (state->run_name &&
        g_regex_match_simple("[.](csv|tsv|txt|dat|json)$", state->run_name, G_REGEX_CASELESS, 0))
        return complain(EXIT_BAD_INPUT,
                        "-o %s: a run file is HDF5, so name it .h5; --save-beam writes CSV",
                        state->run_name);
    if ((state->run_name && (status = output_open(&state->run_output, state->run_name, false))) ||
        (state->beam_name && (status = output_open(&state->beam_output, state->beam_name,
                                                   !kd_is_openpmd_name(state->beam_name)))))
        return status;
    if (output_is(&state->run_output, state->beam_output.target))
        return complain(EXIT_BAD_INPUT, "-o and --save-beam name the same file; rename one");
    if (output_is(&state->run_output, state->work.file) ||
        output_is(&state->beam_output, state->work.file))
        return complain(EXIT_BAD_INPUT,
                        "%s: an output would replace the lattice; name another file",
                        state->work.file);
    return EXIT_DONE;
}

static int cannot_record(const run *state)
{
    return complain(EXIT_FAILED, "%s: cannot write it; check the room on its disk",
                    state->run_name);
}

static int prepare(run *state)
{
    kd_tracker *tracker = state->work.tracker;
    g_autoptr(kd_error) error = NULL;
    if (kd_tracker_get_turns(tracker) < 0)
        return complain(EXIT_BAD_INPUT,
                        "%s: turns: missing; give it in the lattice or with --turns",
                        state->work.file);
    if (state->device && !kd_tracker_set_device(tracker, state->device, &error))
        return report(error);
    kd_tracker_set_threads(tracker, state->threads);
    kd_tracker_set_fusion(tracker, !state->no_fusion);
    /* HDF5's own clean-up at exit crashes on a file that a full disk kept it from closing. This
     * must come before its first use, which may be to read the beam. */
    (void)H5dont_atexit();
    catch_signals();
    const int status = open_outputs(state);
    if (status)
        return status;
    /* Tracking no turns makes the checks that need the beam. */
    if (!kd_tracker_load_beam(tracker, &error) || !kd_tracker_track(tracker, 0, &error))
        return report(error);
    (void)fprintf(stderr, "Device: %s (%s)\n", kd_tracker_get_device(tracker),
                  kd_tracker_get_device_description(tracker));
    print_warnings(tracker);
    if (!state->run_name)
        return EXIT_DONE;
    if (!kd_tracker_get_monitor(tracker, 0))
        complain(EXIT_DONE,
                 "warning: %s will hold no records, since the lattice has no monitor; add "
                 "{\"type\": \"moments\"}",
                 state->run_name);
    state->records = run_file_new(state->run_output.draft, &state->work);
    kd_tracker_on_record(tracker, on_record, state);
    state->losses = loss_tally_new();
    return run_file_is_sound(state->records) ? loss_tally_add(state->losses, tracker, -1)
                                             : cannot_record(state);
}

static int record_losses(const run *state)
{
    kd_tracker *tracker = state->work.tracker;
    if (!state->records || !kd_tracker_can_lose(tracker))
        return EXIT_DONE;
    const int status = loss_tally_add(state->losses, tracker, 1);
    g_autoptr(GArray) list = loss_tally_list(state->losses);
    run_file_add_losses(state->records, tracker, list);
    return status;
}

static int track(run *state)
{
    kd_tracker *tracker = state->work.tracker;
    g_autoptr(kd_error) error = NULL;
    kd_tracker_on_progress(tracker, on_progress, state);
    progress_start(&state->bar, kd_tracker_get_turns(tracker));
    const bool done = kd_tracker_track(tracker, kd_tracker_get_turns(tracker), &error);
    state->seconds = progress_seconds(&state->bar);
    progress_erase(&state->bar);
    print_warnings(tracker);
    const int status = done ? record_losses(state) : EXIT_DONE;
    if (state->records && !run_file_close(g_steal_pointer(&state->records)))
        return cannot_record(state);
    if (interrupted)
        return complain(EXIT_FAILED,
                        "interrupted after %" G_GINT64_FORMAT " turns; nothing was written",
                        kd_tracker_get_position(tracker).turn);
    return done ? status : report(error);
}

enum { PLANES = 3 };
static const char *const planes[PLANES][2] = {{"dt", "dE"}, {"x", "px"}, {"y", "py"}};

static void print_summary(const run *state, const beam_summary *beam)
{
    kd_tracker *tracker = state->work.tracker;
    const int64_t particles = kd_tracker_get_particle_count(tracker),
                  turns = kd_tracker_get_turns(tracker);
    const kd_reference *reference = kd_tracker_get_reference(tracker);
    printf("Tracked %" G_GINT64_FORMAT " particles for %" G_GINT64_FORMAT " turns in %.3g s",
           particles, turns, state->seconds);
    if (turns > 0)
        printf(" (%.4g us a turn)", 1e6 * state->seconds / (double)turns);
    printf("\n  momentum   %.9g eV/c at %.6g s\n", reference->momentum, reference->time);
    printf("  alive      %" G_GINT64_FORMAT " (%" G_GINT64_FORMAT " lost)\n", beam->alive,
           particles - beam->alive - beam->waiting);
    if (beam->waiting > 0)
        printf("  waiting    %" G_GINT64_FORMAT ", to be injected later\n", beam->waiting);
    if (beam->alive == 0)
        return;
    printf("  dt         mean %.6e s, rms %.6e s\n", beam->mean[0], beam->sigma[0]);
    printf("  dE         mean %.6e eV, rms %.6e eV\n", beam->mean[1], beam->sigma[1]);
    printf("  emittance  %.6g eV s (rms)\n", G_PI * beam->emittance);
    for (int k = 1; k < PLANES; k++)
        if (beam[k].alive > 0)
            printf("  %-10s mean %.6e m, rms %.6e m, emittance %.6g m (normalised)\n", planes[k][0],
                   beam[k].mean[0], beam[k].sigma[0],
                   beam[k].emittance * reference->beta * reference->gamma);
}

static bool has_column(const kd_tracker *tracker, const char *name)
{
    for (size_t c = 0; kd_tracker_get_column(tracker, c); c++)
        if (g_str_equal(kd_tracker_get_column(tracker, c), name))
            return true;
    return false;
}

static int save_beam(const run *state)
{
    return kd_is_openpmd_name(state->beam_name)
               ? write_beam_openpmd(state->work.tracker, &state->beam_output)
               : write_beam_csv(state->work.tracker, &state->beam_output);
}

static int finish(run *state)
{
    beam_summary beam[PLANES] = {{0}};
    int64_t not_finite = 0;
    int status = EXIT_DONE;
    for (int k = 0; k < PLANES; k++) {
        if (has_column(state->work.tracker, planes[k][0]) &&
            has_column(state->work.tracker, planes[k][1]) &&
            (status = summarise_beam(state->work.tracker, planes[k][0], planes[k][1], &beam[k])))
            return status;
        not_finite = MAX(not_finite, beam[k].not_finite);
    }
    if (not_finite > 0)
        return complain(
            EXIT_FAILED,
            "%s: %" G_GINT64_FORMAT
            " particles ended with coordinates that are huge or not finite; "
            "check the size of the parameters, and the domain of any formula. Nothing was written",
            state->work.file, not_finite);
    if ((state->beam_name && (status = save_beam(state))) ||
        (status = output_commit(&state->beam_output)) ||
        (status = output_commit(&state->run_output)))
        return status;
    print_summary(state, beam);
    return EXIT_DONE;
}

int run_command(int argc, char **argv)
{
    g_auto(run) state = {0};
    const GOptionEntry entries[] = {
        {"device", 0, 0, G_OPTION_ARG_FILENAME, &state.device,
         "auto (the default), cpu, cuda or cuda:K", "D"},
        {"threads", 0, 0, G_OPTION_ARG_INT, &state.threads, "CPU threads (default: all)", "N"},
        {"no-fusion", 0, 0, G_OPTION_ARG_NONE, &state.no_fusion,
         "On a GPU, run each plugin's own kernels", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &state.run_name, "Write the monitors' records",
         "RUN.h5"},
        {"save-beam", 0, 0, G_OPTION_ARG_FILENAME, &state.beam_name,
         "Write the final beam, as CSV or as openPMD (.h5)", "FILE"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(options,
                                 "Tracks a beam through a lattice, and prints a summary of it.");
    job_add_lattice_options(&state.work, options);
    g_option_context_add_main_entries(options, entries, NULL);
    state.threads = G_MININT;
    int status = parse_options(options, &argc, &argv);
    if (!status && state.threads != G_MININT && (state.threads < 1 || state.threads > 1024))
        status = complain(EXIT_BAD_INPUT, "--threads %d: give 1 to 1024", state.threads);
    if (status || (status = job_open(&state.work, argc, argv)) || (status = prepare(&state)) ||
        (status = track(&state)))
        return status;
    return finish(&state);
}
