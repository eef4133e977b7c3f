/* kickdrift dynamic-aperture */
#include "formats/aperture/aperture_file.h"
#include "member_options.h"
#include "member_table.h"
#include "ranks.h"
#include "scan_records.h"
#include "session.h"
#include "signals.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    session base;
    member_options varying;
    char *emittance, *places;
    kd_aperture_options options;
    kd_aperture *aperture;
    output file;
} study;

static void study_clear(study *state)
{
    kd_aperture_free(state->aperture);
    output_clear(&state->file);
    session_clear(&state->base);
    member_options_clear(&state->varying);
    g_free(state->emittance);
    g_free(state->places);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(study, study_clear)

static int read_emittances(study *state)
{
    double *both = state->options.emittances;
    char *end = state->emittance;
    if (!end)
        return EXIT_DONE;
    both[0] = both[1] = g_ascii_strtod(end, &end);
    if (*end == ',')
        both[1] = g_ascii_strtod(end + 1, &end);
    return *end == '\0' && both[0] > 0 && both[1] > 0
               ? EXIT_DONE
               : complain(EXIT_BAD_INPUT,
                          "--emittance %s: give one in m, or two as X,Y, such as 2.5e-6",
                          state->emittance);
}

static int read_options(study *state, int *argc, char ***argv)
{
    enum { UNSET = G_MININT };
    int angles = UNSET, steps = UNSET;
    double reach = UNSET;
    gboolean frequency_map = FALSE;
    const GOptionEntry entries[] = {
        {"angles", 0, 0, G_OPTION_ARG_INT, &angles, "Rays from +x over +y to -x (default: 19)",
         "N"},
        {"steps", 0, 0, G_OPTION_ARG_INT, &steps, "Particles on each ray (default: 64)", "N"},
        {"reach", 0, 0, G_OPTION_ARG_DOUBLE, &reach,
         "The last one's amplitude (default: a little beyond the aperture)", "A"},
        {"emittance", 0, 0, G_OPTION_ARG_FILENAME, &state->emittance,
         "Give amplitudes in the sizes of a beam with these normalised emittances", "X[,Y]"},
        {"at", 0, 0, G_OPTION_ARG_FILENAME, &state->places,
         "Find the momentum acceptance at these elements (default: the first)", "PATTERN"},
        {"frequency-map", 0, 0, G_OPTION_ARG_NONE, &frequency_map,
         "Find each particle's tunes, and how they drift", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &state->base.keeper.run_name,
         "Write all results, for kickdrift plot", "APERTURE.h5"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(
        options,
        "Finds the amplitudes and the momenta at which particles survive the lattice's\n"
        "turns, or 1,000. The key delta, as in --vary delta=-0.02:0.02:5, is their momentum.");
    g_option_context_add_main_entries(options, entries, NULL);
    member_options_add(&state->varying, options, &state->base.table_name);
    job_add_ring_options(&state->base.work, options);
    const int status = session_read_device_options(&state->base, options, argc, argv);
    if (status)
        return status;
    if (angles == 0 || steps == 0 || reach == 0)
        return complain(EXIT_BAD_INPUT, "--angles, --steps and --reach cannot be 0; leave it out");
    state->options = (kd_aperture_options){.size = sizeof state->options,
                                           .angles = angles == UNSET ? 0 : angles,
                                           .steps = steps == UNSET ? 0 : steps,
                                           .reach = reach == UNSET ? 0 : reach,
                                           .places = state->places,
                                           .frequency_map = frequency_map};
    return read_emittances(state);
}

static int write_file(const study *state, output *file, run_ending ending, const char *reason)
{
    return write_aperture_file(file->draft, state->aperture, state->base.work.lattice, ending,
                               reason)
               ? output_commit(file)
               : complain(EXIT_FAILED, "%s: cannot write it; check the room on its disk",
                          file->name);
}

/* So that a job that is killed leaves what it has found. */
static void publish(study *state)
{
    session *base = &state->base;
    g_auto(output) draft = {0};
    const double start = progress_seconds(&base->bar);
    const bool written = output_open_again(&draft, &state->file) == EXIT_DONE &&
                         write_file(state, &draft, RUN_GOING, "it had not ended") == EXIT_DONE;
    session_note_publishing(base, start, written);
}

static bool on_progress(void *user, double done)
{
    study *state = user;
    session *base = &state->base;
    if (ranks_is_leader()) {
        progress_draw(&base->bar, (int64_t)(done * (double)base->bar.last),
                      state->aperture ? "tracking" : "checking the members");
        if (state->file.draft && progress_seconds(&base->bar) > base->published_at + base->pause)
            publish(state);
    }
    return !is_stop_asked();
}

static void print_members_warnings(study *state)
{
    progress_erase(&state->base.bar);
    for (char *warning; (warning = kd_aperture_take_warning(state->aperture)); kd_free(warning))
        complain(EXIT_DONE, "warning: %s", warning);
}

static const char *find_input(const void *subject, const char *name)
{
    const study *state = subject;
    return member_options_find_input(&state->varying, kd_aperture_get_ensemble(state->aperture),
                                     name);
}

static int open_outputs(study *state)
{
    session *base = &state->base;
    const char *results = base->keeper.run_name, *table = base->table_name;
    int status = session_check_names(base, find_input, state);
    if (status || (results && (status = output_open(&state->file, results, OUTPUT_HDF5))))
        return status;
    return table ? output_open(&base->table_output, table, OUTPUT_TEXT) : EXIT_DONE;
}

static const char *get_figure(const void *subject, size_t index, const char **unit,
                              const double **values)
{
    const kd_aperture_result *result = kd_aperture_get_result(subject, index);
    *unit = result->unit;
    *values = result->values;
    return result->rank == 1 ? result->name : NULL;
}

static int conclude(study *state, const kd_error *error)
{
    session *base = &state->base;
    const member_table table = {kd_ensemble_get_members(kd_aperture_get_ensemble(state->aperture)),
                                get_figure, state->aperture};
    const bool stopped = error && kd_error_get_kind(error) == KD_ERROR_CANCELLED;
    g_autofree char *reason =
        stopped ? g_strdup_printf("interrupted by a signal (%s); the results are for turns_done",
                                  get_stop_cause())
                : g_strdup(error ? kd_error_get_message(error) : RUN_ALL_TRACKED);
    int status = error ? complain(EXIT_FAILED, "%s", reason) : EXIT_DONE;
    (void)fprintf(stderr, "Tracked for %.3g s. Amplitudes are in %s\n",
                  progress_seconds(&base->bar),
                  state->emittance ? "rms beam sizes" : "m, at the start of the ring");
    if (base->keeper.run_name &&
        write_file(state, &state->file, stopped ? RUN_STOPPED : (error ? RUN_FAILED : RUN_FINISHED),
                   reason))
        status = EXIT_FAILED;
    if (base->table_name && save_member_table(&table, &base->table_output))
        status = EXIT_FAILED;
    print_member_table(&table);
    return status;
}

static int lead(study *state)
{
    enum { BAR_STEPS = 1000 };
    const kd_ensemble *ensemble = kd_aperture_get_ensemble(state->aperture);
    g_autoptr(kd_error) error = NULL;
    progress_erase(&state->base.bar);
    int status = member_options_check_settings(&state->base.work, ensemble);
    if (status || (status = open_outputs(state)))
        return status;
    session_announce(kd_ensemble_get_device(ensemble),
                     kd_ensemble_get_device_description(ensemble));
    print_members_warnings(state);
    session_start_clock(&state->base, 0, BAR_STEPS);
    ranks_give_order(ORDER_TRACK, 0);
    (void)kd_aperture_find(state->aperture, &error);
    print_members_warnings(state);
    ranks_share_signals();
    return conclude(state, error);
}

static int take_part(int argc, char **argv)
{
    g_auto(study) state = {0};
    session *base = &state.base;
    g_autoptr(kd_error) error = NULL;
    int status = read_options(&state, &argc, &argv);
    if (status || (status = member_options_read(&state.varying)) ||
        (status = job_read(&base->work, argc, argv)))
        return status;
    const kd_ensemble_options options = {.size = sizeof options,
                                         .device = base->device,
                                         .threads = base->threads,
                                         .no_fusion = base->no_fusion,
                                         .team = ranks_get_team(),
                                         .on_progress = on_progress,
                                         .user = &state};
    session_catch_signals(base);
    progress_start(&base->bar, 0, MAX(kd_members_get_count(state.varying.members), 1));
    state.aperture = kd_aperture_new(base->work.lattice, state.varying.members, base->work.registry,
                                     &state.options, &options, &error);
    if (ranks_is_leader())
        return state.aperture ? lead(&state) : (progress_erase(&base->bar), report(error));
    for (int64_t order = 0, member = 0; ranks_await_order(&order, &member);)
        (void)kd_aperture_find(state.aperture, NULL);
    return EXIT_DONE;
}

int aperture_command(int argc, char **argv)
{
    return session_main(argc, argv, take_part);
}
