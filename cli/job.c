/* From the command line to a tracker, and from errors to messages. */
#include "cli.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool (*is_printed)(int status, const char *message);

static char first_failure[1024];

const char *get_first_failure(void)
{
    return first_failure;
}

void filter_complaints(bool (*filter)(int status, const char *message))
{
    is_printed = filter;
}

int complain(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (status != EXIT_DONE && !first_failure[0])
        g_strlcpy(first_failure, message, sizeof first_failure);
    if (!is_printed || is_printed(status, message))
        (void)fprintf(stderr, "kickdrift: %s\n", message);
    return status;
}

int report(const kd_error *error)
{
    return complain(kd_error_get_kind(error) == KD_ERROR_INPUT ? EXIT_BAD_INPUT : EXIT_FAILED, "%s",
                    kd_error_get_message(error));
}

void print_warnings(kd_tracker *tracker)
{
    for (char *warning; (warning = kd_tracker_take_warning(tracker)); kd_free(warning))
        complain(EXIT_DONE, "warning: %s", warning);
}

void job_clear(job *work)
{
    kd_tracker_free(work->tracker);
    kd_lattice_free(work->lattice);
    kd_registry_free(work->registry);
    g_strfreev(work->plugin_path);
    g_strfreev(work->settings);
    g_free(work->turns);
    g_free(work->until);
    g_free(work->particles);
    g_free(work->beam);
    g_free(work->precision);
}

/* File-name arguments reach us as the bytes that were typed, whatever the locale. */
void job_add_plugin_option(job *work, GOptionContext *options)
{
    const GOptionEntry entries[] = {{"plugin-path", 0, 0, G_OPTION_ARG_FILENAME_ARRAY,
                                     &work->plugin_path,
                                     "Look for plugins here first; may be repeated", "DIR"},
                                    {0}};
    g_option_context_add_main_entries(options, entries, NULL);
}

void job_add_ring_options(job *work, GOptionContext *options)
{
    const GOptionEntry entries[] = {
        {"turns", 0, 0, G_OPTION_ARG_FILENAME, &work->turns, "Track N turns", "N"},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &work->settings,
         "Change a key of an element, the ring or the beam; may be repeated", "NAME.KEY=VALUE"},
        {0}};
    g_option_context_add_main_entries(options, entries, NULL);
    job_add_plugin_option(work, options);
}

void job_add_lattice_options(job *work, GOptionContext *options)
{
    const GOptionEntry entries[] = {{"particles", 0, 0, G_OPTION_ARG_FILENAME, &work->particles,
                                     "Generate N particles, such as 1e6", "N"},
                                    {"beam", 0, 0, G_OPTION_ARG_FILENAME, &work->beam,
                                     "Take the beam from a table, or from openPMD (.h5)", "FILE"},
                                    {"precision", 0, 0, G_OPTION_ARG_FILENAME, &work->precision,
                                     "double (the default) or single", "P"},
                                    {0}};
    job_add_ring_options(work, options);
    g_option_context_add_main_entries(options, entries, NULL);
}

void job_add_until_option(job *work, GOptionContext *options)
{
    const GOptionEntry entries[] = {{"until", 0, 0, G_OPTION_ARG_FILENAME, &work->until,
                                     "Track until the ring's clock shows this time", "SECONDS"},
                                    {0}};
    g_option_context_add_main_entries(options, entries, NULL);
}

void fold_case(char *word)
{
    for (; word && *word; word++)
        *word = g_ascii_tolower(*word);
}

int parse_options(GOptionContext *options, int *argc, char ***argv)
{
    g_autoptr(GError) error = NULL;
    if (g_option_context_parse(options, argc, argv, &error))
        return EXIT_DONE;
    return complain(EXIT_BAD_INPUT, "%s; see %s --help", error->message, g_get_prgname());
}

int job_load_plugins(job *work)
{
    g_autoptr(kd_error) error = NULL;
    g_autofree char *path = work->plugin_path ? g_strjoinv(":", work->plugin_path) : NULL;
    work->registry = kd_registry_new(path, &error);
    return work->registry ? EXIT_DONE : report(error);
}

static int set_count(job *work, const char *option, const char *key, const char *text, double least)
{
    g_autoptr(kd_error) error = NULL;
    char *end = NULL;
    if (!text)
        return EXIT_DONE;
    const double count = g_ascii_strtod(text, &end);
    if (end == text || *end || count != floor(count) || count < least || isinf(count))
        return complain(EXIT_BAD_INPUT, "%s %s: give a whole number, at least %g", option, text,
                        least);
    g_autofree char *plain = g_strdup_printf("%.17g", count);
    return kd_lattice_set(work->lattice, key, plain, &error) ? EXIT_DONE : report(error);
}

int job_edit_lattice(job *work)
{
    g_autoptr(kd_error) error = NULL;
    if (work->beam && work->particles)
        return complain(EXIT_BAD_INPUT, "--beam takes the whole file; leave out --particles");
    if (work->beam && !kd_lattice_set_beam_file(work->lattice, work->beam, &error))
        return report(error);
    for (char **setting = work->settings; setting && *setting; setting++) {
        g_auto(GStrv) halves = g_strsplit(*setting, "=", 2);
        if (!halves[0] || !halves[1])
            return complain(EXIT_BAD_INPUT, "--set %s: write it as NAME.KEY=VALUE", *setting);
        if (!kd_lattice_set(work->lattice, halves[0], halves[1], &error))
            return report(error);
    }
    const int status = set_count(work, "--turns", "turns", work->turns, 0);
    return status ? status : set_count(work, "--particles", "beam.particles", work->particles, 1);
}

int job_read(job *work, int argc, char **argv)
{
    g_autoptr(kd_error) error = NULL;
    if (argc != 2)
        return complain(EXIT_BAD_INPUT, "give one lattice file; see %s --help", g_get_prgname());
    work->file = argv[1];
    if (!(work->lattice = kd_lattice_load(work->file, &error)))
        return report(error);
    const int status = job_edit_lattice(work);
    return status ? status : job_load_plugins(work);
}

int job_find_precision(const job *work, kd_precision *precision)
{
    fold_case(work->precision);
    const bool single = g_strcmp0(work->precision, "single") == 0;
    *precision = single ? KD_PRECISION_SINGLE : KD_PRECISION_DOUBLE;
    return !work->precision || single || strcmp(work->precision, "double") == 0
               ? EXIT_DONE
               : complain(EXIT_BAD_INPUT, "--precision %s: use double or single", work->precision);
}

int job_read_until(const job *work, double *time)
{
    char *end = NULL;
    *time = g_ascii_strtod(work->until, &end);
    if (work->turns)
        return complain(EXIT_BAD_INPUT, "give either --turns or --until");
    return end == work->until || *end
               ? complain(EXIT_BAD_INPUT, "--until %s: give a number, in s", work->until)
               : EXIT_DONE;
}

/* The clock may need the magnets' lengths, so it takes a tracker. */
static int set_turns_from_time(job *work)
{
    g_autoptr(kd_error) error = NULL;
    double time = 0;
    const int status = job_read_until(work, &time);
    if (status)
        return status;
    g_autoptr(kd_tracker) tracker =
        kd_lattice_set(work->lattice, "turns", "0", &error)
            ? kd_tracker_new(work->lattice, work->registry, KD_PRECISION_DOUBLE, &error)
            : NULL;
    const int64_t turns = tracker ? kd_tracker_find_turn(tracker, time, &error) : -1;
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, turns);
    return turns < 0 ? report(error) : set_count(work, "--until", "turns", text, 0);
}

int job_open(job *work, int argc, char **argv)
{
    g_autoptr(kd_error) error = NULL;
    kd_precision precision = KD_PRECISION_DOUBLE;
    int status = job_find_precision(work, &precision);
    if (status || (status = job_read(work, argc, argv)) ||
        (work->until && (status = set_turns_from_time(work))))
        return status;
    work->tracker = kd_tracker_new(work->lattice, work->registry, precision, &error);
    return work->tracker ? EXIT_DONE : report(error);
}
