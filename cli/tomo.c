#include "formats/beam/writers.h"
#include "recorded_shot.h"
#include "tomo_results.h"

#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { RESULTS, IMAGE, BEAM, LATTICE, OUTPUTS };
enum { USUAL_PARTICLES = 100000 };

typedef struct {
    job work;
    const char *file;
    char *lattice_name, *element, *device, *names[OUTPUTS];
    char *threads, *frame, *iterations, *side, *half_height, *particles, *seed;
    gboolean whole_image, json;

    kd_tomography_options options;
    double beam_size, beam_seed;
    recorded_shot input;
    kd_tomograph *tomograph;
    const kd_reconstruction *result;
    output files[OUTPUTS];
} tomo;

static void close_outputs(tomo *state)
{
    for (int i = 0; i < OUTPUTS; i++) {
        output_clear(&state->files[i]);
        state->files[i] = (output){0};
    }
}

static void tomo_clear(tomo *state)
{
    char *const texts[] = {
        state->lattice_name, state->element, state->device,      state->threads,   state->frame,
        state->iterations,   state->side,    state->half_height, state->particles, state->seed};
    close_outputs(state);
    kd_tomograph_free(state->tomograph);
    recorded_shot_clear(&state->input);
    job_clear(&state->work);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    for (int i = 0; i < OUTPUTS; i++)
        g_free(state->names[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tomo, tomo_clear)

static int read_numbers(tomo *state)
{
    double threads = 0, frame = 0, iterations = 0, side = 0;
    state->beam_size = USUAL_PARTICLES;
    const struct {
        const char *option, *text;
        double least, most, *value;
    } numbers[] = {{"--threads", state->threads, 1, 1024, &threads},
                   {"--frame", state->frame, 1, 1e6, &frame},
                   {"--iterations", state->iterations, 1, 1e6, &iterations},
                   {"--particles-a-side", state->side, 1, 1000, &side},
                   {"--particles", state->particles, 1, 1e12, &state->beam_size},
                   {"--seed", state->seed, 0, G_MAXUINT32, &state->beam_seed},
                   {"--half-height", state->half_height, 1e-9, 1e18, &state->options.half_height}};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        const bool whole = numbers[i].value != &state->options.half_height;
        char *end = NULL;
        if (!numbers[i].text)
            continue;
        const double value = *numbers[i].value = g_ascii_strtod(numbers[i].text, &end);
        if (end == numbers[i].text || *end ||
            !(value >= numbers[i].least && value <= numbers[i].most) ||
            (whole && value != floor(value)))
            return complain(EXIT_BAD_INPUT, "%s %s: give a %snumber from %.10g to %.10g",
                            numbers[i].option, numbers[i].text, whole ? "whole " : "",
                            numbers[i].least, numbers[i].most);
    }
    if (!state->names[BEAM] && (state->particles || state->seed))
        return complain(EXIT_BAD_INPUT, "--particles and --seed are for --save-beam; the test "
                                        "particles follow --particles-a-side");
    state->options.threads = (int)threads;
    state->options.frame = (int64_t)frame;
    state->options.iterations = (int64_t)iterations;
    state->options.particles_a_side = (int64_t)side;
    return job_find_precision(&state->work, &state->options.precision);
}

static int open_outputs(tomo *state)
{
    const char *results = state->names[RESULTS];
    if (results && g_regex_match_simple("[.](csv|tsv|txt|dat|json|png|pdf)$", results,
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return complain(EXIT_BAD_INPUT,
                        "-o %s: it writes HDF5, so name it .h5; --save-image writes CSV, and "
                        "`kickdrift plot` pictures",
                        results);
    for (int i = 0; i < OUTPUTS; i++) {
        output *file = &state->files[i];
        const char *name = state->names[i];
        if (!name)
            continue;
        bool taken = is_same_file(name, state->file) ||
                     (state->lattice_name && is_same_file(name, state->lattice_name));
        const char *data = state->input.shot ? kd_shot_get_data_file(state->input.shot) : NULL;
        if (state->input.shot)
            taken |= (data && is_same_file(name, data)) || job_has_input(&state->work, name);
        for (int k = 0; k < i; k++)
            taken |= output_is(&state->files[k], name);
        if (taken)
            return complain(EXIT_BAD_INPUT,
                            "%s: it would replace an input or another output; name another file",
                            name);
        const bool in_hdf5 = i == RESULTS || (i == BEAM && kd_is_openpmd_name(name));
        const int status = output_open(file, name,
                                       in_hdf5        ? OUTPUT_HDF5
                                       : i == LATTICE ? OUTPUT_LATTICE
                                                      : OUTPUT_TEXT);
        if (status)
            return status;
    }
    return EXIT_DONE;
}

static int read_input(tomo *state)
{
    g_autoptr(kd_error) error = NULL;
    recorded_shot *input = &state->input;
    job *work = &state->work;
    if (!g_str_equal(state->file, "-") && is_hdf5_file(state->file)) {
        const int status = recorded_shot_read(input, state->file, state->element);
        if (status)
            return status;
    } else if (!(input->shot = kd_shot_load(state->file, &error))) {
        return report(error);
    }
    if (state->lattice_name)
        work->lattice = kd_lattice_load(state->lattice_name, &error);
    else if (input->lattice)
        work->lattice = kd_lattice_parse(input->lattice, state->file, &error);
    else if (work->settings)
        return complain(EXIT_BAD_INPUT, "--set changes a lattice; give one with --lattice");
    else
        return EXIT_DONE;
    return work->lattice ? job_edit_lattice(work) : report(error);
}

static int reconstruct(tomo *state)
{
    g_autoptr(kd_error) error = NULL;
    kd_tomography_options *options = &state->options;
    options->size = sizeof *options;
    options->lattice = state->work.lattice;
    options->element = state->input.monitor ? state->input.monitor : state->element;
    options->device = state->device;
    options->whole_image = state->whole_image;
    state->tomograph = kd_tomograph_new(state->input.shot, state->work.registry, options, &error);
    if (!state->tomograph)
        return report(error);
    (void)fprintf(stderr, "Device: %s\n", kd_tomograph_get_device(state->tomograph));
    state->result = kd_tomograph_reconstruct(state->tomograph, state->input.shot, &error);
    for (char *warning; (warning = kd_tomograph_take_warning(state->tomograph)); kd_free(warning))
        complain(EXIT_DONE, "warning: %s", warning);
    return state->result ? EXIT_DONE : report(error);
}

/* The beam is saved from a tracker that stands where the image was taken. */
static int save_beam(tomo *state)
{
    g_autoptr(kd_error) error = NULL;
    const kd_lattice *given = state->work.lattice;
    const int64_t count = (int64_t)state->beam_size;
    g_autoptr(kd_lattice) own =
        given ? NULL
              : kd_lattice_parse(kd_tomograph_get_lattice(state->tomograph), state->file, &error);
    g_autoptr(kd_tracker) tracker = error
                                        ? NULL
                                        : kd_tracker_new(given ? given : own, state->work.registry,
                                                         KD_PRECISION_DOUBLE, &error);
    if (!tracker || !kd_tracker_set_device(tracker, "cpu", &error) ||
        !kd_tracker_new_beam(tracker, count, &error))
        return report(error);
    const char *element = state->options.element;
    const kd_position place = {given ? state->result->turns[state->result->frame - 1] : 0,
                               element ? kd_tracker_find_element(tracker, element, NULL) : 0};
    if (place.turn > 0 || place.element > 0)
        complain(EXIT_DONE,
                 "warning: %s is the beam before element %" G_GINT64_FORMAT
                 " in turn %" G_GINT64_FORMAT
                 ", but a run starts at the top of turn 0; to track it on, start the lattice there",
                 state->names[BEAM], place.element, place.turn);
    g_autofree double *dt = g_try_new(double, count), *dE = g_try_new(double, count);
    if (!dt || !dE)
        return complain(EXIT_FAILED, "--particles %s: they do not fit in memory; ask for fewer",
                        state->particles);
    if (!kd_tomograph_sample(state->tomograph, count, (uint32_t)state->beam_seed, dt, dE, &error) ||
        !kd_tracker_write(tracker, "dt", 0, count, dt, &error) ||
        !kd_tracker_write(tracker, "dE", 0, count, dE, &error) ||
        !kd_tracker_track_range(tracker, place, place, &error))
        return report(error);
    return output_write_beam(&state->files[BEAM],
                             &(beam_source){tracker, kd_tracker_read, kd_tracker_read_losses},
                             &(beam_layout){.losses = kd_tracker_can_lose(tracker)});
}

static int write_outputs(tomo *state)
{
    char *given = state->work.lattice ? kd_lattice_to_json(state->work.lattice) : NULL;
    if (state->work.lattice && !given)
        return complain(EXIT_FAILED, "there is not enough memory for a copy of the lattice");
    const char *json = state->work.lattice ? given : kd_tomograph_get_lattice(state->tomograph);
    g_autofree char *lattice = json ? g_strconcat(json, "\n", NULL) : NULL;
    kd_free(given);
    /* A failed write is to be an error, and not a signal that leaves drafts behind. */
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    int status = lattice ? open_outputs(state) : complain(EXIT_FAILED, "no memory for the lattice");
    if (!status && state->names[RESULTS])
        status =
            write_reconstruction(&state->files[RESULTS], state->tomograph, state->result, lattice);
    if (!status && state->names[IMAGE])
        status = write_image_csv(&state->files[IMAGE], state->result);
    if (!status && state->names[BEAM])
        status = save_beam(state);
    if (!status && state->names[LATTICE])
        status = output_write(&state->files[LATTICE], lattice);
    for (int i = 0; !status && i < OUTPUTS; i++)
        status = output_commit(&state->files[i]);
    return status;
}

static int parse(tomo *state, int argc, char **argv)
{
#define OPTION(name, target, help, value)                                                          \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_FILENAME, &state->target, help, value                             \
    }
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &state->names[RESULTS],
         "Write the image, the profiles and the figures, for `kickdrift plot`", "OUT.h5"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &state->json, "Print the figures as JSON", NULL},
        OPTION("save-image", names[IMAGE], "Write the image: a row a time bin", "FILE.csv"),
        OPTION("save-beam", names[BEAM], "Draw a beam from it, as CSV or openPMD (.h5)", "FILE"),
        OPTION("particles", particles, "Particles in that beam (default: 1e5)", "N"),
        OPTION("seed", seed, "Seed of that beam (default: 0)", "N"),
        OPTION("save-lattice", names[LATTICE], "Write the machine, to track it on in", "FILE.json"),
        OPTION("lattice", lattice_name, "Track through this lattice", "LATTICE.json"),
        OPTION("element", element, "The profiles were taken before, or by, this element", "NAME"),
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &state->work.settings,
         "Change a key of the lattice; may be repeated", "NAME.KEY=VALUE"},
        OPTION("frame", frame, "Frame of the image, from 1 (default: the input's, or 1)", "N"),
        OPTION("iterations", iterations, "Default: the input's, or 20", "N"),
        OPTION("particles-a-side", side, "N x N test particles a cell (the input's, or 4)", "N"),
        OPTION("half-height", half_height, "Half the image's span of dE, in eV", "EV"),
        {"whole-image", 0, 0, G_OPTION_ARG_NONE, &state->whole_image,
         "Seed all cells, also outside the closed orbits", NULL},
        OPTION("device", device, "auto (the default), cpu, cuda or cuda:K", "D"),
        OPTION("precision", work.precision, "double (the default) or single", "P"),
        OPTION("threads", threads, "CPU threads (default: all)", "N"),
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("INPUT");
    g_option_context_set_summary(
        options, "Reconstructs a bunch's phase space from its profiles. INPUT is a tomoscope's "
                 "input, a table of\nprofiles (with --lattice) or a run file. The first two may be "
                 "gzipped, and - is standard input.");
    g_option_context_add_main_entries(options, entries, NULL);
    job_add_plugin_option(&state->work, options);
    const int status = parse_options(options, &argc, &argv);
    if (status)
        return status;
    if (argc > 2 || (argc < 2 && isatty(STDIN_FILENO)))
        return complain(EXIT_BAD_INPUT, "give one input file; see kickdrift tomo --help");
    state->file = argc == 2 ? argv[1] : "-";
    return read_numbers(state);
}

int tomo_command(int argc, char **argv)
{
    g_auto(tomo) state = {0};
    /* HDF5's own clean-up at exit crashes on a file that a full disk kept it from closing. */
    (void)H5dont_atexit();
    int status = parse(&state, argc, argv);
    if (status || (status = open_outputs(&state)))
        return status;
    /* That was to find a bad name early. No draft is about while Ctrl-C is likely. */
    close_outputs(&state);
    if ((status = read_input(&state)) || (status = job_load_plugins(&state.work)) ||
        (status = reconstruct(&state)) || (status = write_outputs(&state)))
        return status;
    if (state.json)
        print_reconstruction_as_json(state.result, kd_tomograph_get_device(state.tomograph));
    else
        print_reconstruction(state.result);
    return EXIT_DONE;
}
