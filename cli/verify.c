/* Two runs from the same particles, compared after each element, and then once more uncut, since
 * the kernels that span turns run only then. */
#include "difference.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { USUAL_TURNS = 10, MOST_ROWS = 60, SLICE = 1 << 16 };

typedef struct {
    job work;
    char *compare, *device, *tolerance_text;
    double tolerance;
    int64_t turns;
    kd_tracker *trackers[2];
    record_store records[2];
    difference *after;                 /* each element, and last the uncut run */
    int64_t first_element, first_turn; /* beyond the tolerance, or -1 */
} verification;

static void verification_clear(verification *state)
{
    for (int k = 0; k < 2; k++) {
        record_store_clear(&state->records[k]);
        kd_tracker_free(state->trackers[k]);
    }
    job_clear(&state->work);
    g_free(state->compare);
    g_free(state->device);
    g_free(state->tolerance_text);
    g_free(state->after);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(verification, verification_clear)

static int read_tolerance(verification *state, bool precisions, bool single)
{
    char *end = NULL;
    /* Rounding, with room to grow over some turns. Beside it, single precision sorts a few
     * particles into other bins. */
    state->tolerance = precisions ? 1e-2 : (single ? 1e-3 : 1e-9);
    if (!state->tolerance_text)
        return EXIT_DONE;
    state->tolerance = g_ascii_strtod(state->tolerance_text, &end);
    return end != state->tolerance_text && !*end && state->tolerance >= 0
               ? EXIT_DONE
               : complain(EXIT_BAD_INPUT, "--tolerance %s: give a number from 0 up",
                          state->tolerance_text);
}

static int open_trackers(verification *state)
{
    const job *work = &state->work;
    const char *compare = state->compare ? state->compare : "devices";
    const bool devices = g_str_equal(compare, "devices"), fusion = g_str_equal(compare, "fusion");
    const bool precisions = g_str_equal(compare, "precision"),
               single = g_strcmp0(work->precision, "single") == 0;
    const char *device = state->device ? state->device : (precisions ? "auto" : "cuda");
    if (!devices && !fusion && !precisions)
        return complain(EXIT_BAD_INPUT, "--compare %s: use devices, fusion or precision", compare);
    if (precisions ? work->precision != NULL : !g_str_has_prefix(device, "cuda"))
        return complain(EXIT_BAD_INPUT,
                        precisions ? "--compare precision runs both; leave out --precision"
                                   : "this comparison needs a GPU; give --device cuda:K, or none");
    g_autoptr(kd_error) error = NULL;
    for (int k = 0; k < 2; k++) {
        const kd_precision precision =
            single || (precisions && k == 1) ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE;
        kd_tracker *tracker = state->trackers[k] =
            kd_tracker_new(work->lattice, work->registry, precision, &error);
        if (!tracker || !kd_tracker_set_device(tracker, devices && k == 0 ? "cpu" : device, &error))
            return report(error);
        kd_tracker_set_fusion(tracker, !fusion || k == 1);
        record_store_start(&state->records[k], tracker);
    }
    const int64_t turns = kd_tracker_get_turns(work->tracker);
    state->turns = work->turns ? turns : (turns > 0 ? MIN(turns, USUAL_TURNS) : USUAL_TURNS);
    if (state->turns == 0)
        return complain(EXIT_BAD_INPUT, "--turns 0 would compare nothing; give at least 1");
    return read_tolerance(state, precisions, single);
}

/* The second beam is a copy of the first, so that only tracking can part them. */
static bool load_beams(kd_tracker *const trackers[2], kd_error **error)
{
    if (!kd_tracker_load_beam(trackers[1], error) || !kd_tracker_load_beam(trackers[0], error))
        return false;
    const int64_t total = kd_tracker_get_particle_count(trackers[0]);
    g_autofree double *values = g_new(double, SLICE);
    const char *name = NULL;
    for (size_t c = 0; (name = kd_tracker_get_column(trackers[0], c)); c++)
        for (int64_t first = 0; first < total; first += SLICE)
            if (!kd_tracker_read(trackers[0], name, first, MIN(SLICE, total - first), values,
                                 error) ||
                !kd_tracker_write(trackers[1], name, first, MIN(SLICE, total - first), values,
                                  error))
                return false;
    return true;
}

static bool advance(verification *state, kd_position to, int64_t row, kd_error **error)
{
    for (int k = 0; k < 2; k++)
        if (!kd_tracker_track_range(state->trackers[k], kd_tracker_get_position(state->trackers[k]),
                                    to, error))
            return false;
    compare_records(state->records, &state->after[row]);
    if (!compare_beams(state->trackers, &state->after[row], error))
        return false;
    if (state->first_element < 0 && largest_of(&state->after[row]) > state->tolerance) {
        state->first_element = row;
        state->first_turn = to.turn;
    }
    return true;
}

static bool run_both(verification *state, kd_error **error)
{
    const int64_t elements = kd_tracker_get_element_count(state->trackers[0]);
    state->after = g_new0(difference, elements + 1);
    state->first_element = -1;
    for (int64_t turn = 0; turn < state->turns; turn++)
        for (int64_t element = 0; element < elements; element++)
            if (kd_tracker_can_stop_at(state->trackers[0], element + 1) &&
                !advance(state, (kd_position){turn, element + 1}, element, error))
                return false;
    return load_beams(state->trackers, error) &&
           advance(state, (kd_position){state->turns, 0}, elements, error);
}

static void print_row(const verification *state, const char *name, const difference *found,
                      const char *mark)
{
    printf("%-24s", name);
    for (size_t c = 0; kd_tracker_get_column(state->trackers[0], c); c++)
        printf(" %10.2g", found->of_column[c]);
    printf(" %10.2g %10.2g%s\n", found->of_records, found->of_losses, mark);
}

/* Of a long lattice, the rows round the first departure. */
static void print_table(const verification *state)
{
    const kd_tracker *tracker = state->trackers[0];
    const int64_t elements = kd_tracker_get_element_count(tracker);
    const int64_t first =
        CLAMP(state->first_element - MOST_ROWS / 2, 0, MAX(elements - MOST_ROWS, 0));
    const int64_t end = MIN(first + MOST_ROWS, elements);
    printf("Largest differences in %" G_GINT64_FORMAT " turns of %" G_GINT64_FORMAT
           " particles: of "
           "columns in rms spreads, of records\nrelative to their size, and the share of particles "
           "not lost alike\n\n%-24s",
           state->turns, kd_tracker_get_particle_count(tracker), "after");
    for (size_t c = 0; kd_tracker_get_column(tracker, c); c++)
        printf(" %10s", kd_tracker_get_column(tracker, c));
    printf(" %10s %10s\n", "records", "losses");
    for (int64_t i = first; i < end; i++)
        print_row(state, kd_tracker_get_element(tracker, i), &state->after[i],
                  i == state->first_element ? "  <- departs first" : "");
    if (end - first < elements)
        printf("(and %" G_GINT64_FORMAT " other elements)\n", elements - (end - first));
    print_row(state, "all turns in one call", &state->after[elements], "");
}

static int conclude(const verification *state)
{
    const char *culprit = kd_tracker_get_element(state->trackers[0], state->first_element);
    print_table(state);
    if (state->first_element < 0 &&
        state->after[kd_tracker_get_element_count(state->trackers[0])].alive == 0)
        return complain(EXIT_FAILED, "no particle lived to the end, or was injected by then, so "
                                     "this shows little; try other --turns");
    if (state->first_element < 0)
        printf("\nThe runs agree within %g\n", state->tolerance);
    else if (culprit)
        printf("\nThe runs first differ by more than %g after \"%s\" (elements[%" G_GINT64_FORMAT
               "]) in turn %" G_GINT64_FORMAT "\n",
               state->tolerance, culprit, state->first_element, state->first_turn);
    else
        printf("\nThe runs differ by more than %g, but only in one call for all turns\n",
               state->tolerance);
    return state->first_element < 0 ? EXIT_DONE : EXIT_FAILED;
}

static int start_runs(verification *state)
{
    g_autoptr(kd_error) error = NULL;
    if (!load_beams(state->trackers, &error)) {
        const int status = report(error);
        if (strstr(kd_error_get_message(error), "GPU"))
            complain(status, "without a GPU, --compare precision still works");
        return status;
    }
    const bool precisions = g_strcmp0(state->compare, "precision") == 0;
    for (int k = 0; k < 2; k++)
        (void)fprintf(stderr, "%s: %s (%s)\n",
                      precisions ? (k ? "Single" : "Double") : (k ? "Second" : "First"),
                      kd_tracker_get_device(state->trackers[k]),
                      kd_tracker_get_device_description(state->trackers[k]));
    print_warnings(state->trackers[1]);
    if (g_strcmp0(state->compare, "fusion") == 0 &&
        strstr(kd_tracker_get_device_description(state->trackers[1]), "not fused"))
        return complain(EXIT_FAILED,
                        "the lattice could not be fused, so there is nothing to compare");
    return EXIT_DONE;
}

int verify_command(int argc, char **argv)
{
    g_auto(verification) state = {0};
    const GOptionEntry entries[] = {
        {"compare", 0, 0, G_OPTION_ARG_FILENAME, &state.compare,
         "devices (CPU and GPU, the default), fusion (without and with) or precision (double and "
         "single)",
         "WHAT"},
        {"device", 0, 0, G_OPTION_ARG_FILENAME, &state.device,
         "The GPU, or the device for both precisions", "D"},
        {"tolerance", 0, 0, G_OPTION_ARG_FILENAME, &state.tolerance_text,
         "In rms spreads (default: 1e-9; 1e-3 in single precision; 1e-2 between the two)", "T"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("LATTICE.json");
    g_option_context_set_summary(
        options, "Tracks the same particles in two ways, for 10 turns unless --turns is given, "
                 "and\ncompares them after each element. Exits with 1 if they differ.");
    g_option_context_add_main_entries(options, entries, NULL);
    job_add_lattice_options(&state.work, options);
    int status = parse_options(options, &argc, &argv);
    fold_case(state.compare);
    fold_case(state.device);
    if (status || (status = job_open(&state.work, argc, argv)) ||
        (status = open_trackers(&state)) || (status = start_runs(&state)))
        return status;
    g_autoptr(kd_error) error = NULL;
    const bool done = run_both(&state, &error);
    print_warnings(state.trackers[1]);
    return done ? conclude(&state) : report(error);
}
