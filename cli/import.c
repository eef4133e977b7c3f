/* kickdrift import: writes the lattice that the library makes of another code's ring. */
#include "output.h"

#include <kickdrift/formats.h>
#include <stdio.h>

typedef struct {
    char *output, *line, *particle, *momentum, **drop;
} request;

static void request_clear(request *asked)
{
    g_free(asked->output);
    g_free(asked->line);
    g_free(asked->particle);
    g_free(asked->momentum);
    g_strfreev(asked->drop);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(request, request_clear)

static void print_warning(void *user, const char *warning)
{
    (void)user;
    complain(EXIT_DONE, "warning: %s", warning);
}

static int report_each_line(const kd_error *error)
{
    if (kd_error_get_kind(error) != KD_ERROR_INPUT)
        return report(error);
    g_auto(GStrv) faults = g_strsplit(kd_error_get_message(error), "\n", -1);
    for (char **fault = faults; *fault; fault++)
        complain(EXIT_BAD_INPUT, "%s", *fault);
    return EXIT_BAD_INPUT;
}

static int save(job *work, const char *text, const char *name)
{
    g_autoptr(kd_error) error = NULL;
    g_auto(output) file = {0};
    if (!(work->lattice = kd_lattice_parse(text, work->file, &error)) ||
        !(work->tracker =
              kd_tracker_new(work->lattice, work->registry, KD_PRECISION_DOUBLE, &error)))
        return report(error);
    int status = output_open(&file, name, OUTPUT_LATTICE);
    if (status || (status = output_write(&file, text)) || (status = output_commit(&file)))
        return status;
    const kd_reference *reference = kd_tracker_get_reference(work->tracker);
    (void)fprintf(stderr, "Imported %" G_GINT64_FORMAT " elements: %.10g m, at %.10g eV/c\n",
                  kd_tracker_get_element_count(work->tracker), reference->circumference,
                  reference->momentum);
    return EXIT_DONE;
}

static int import(job *work, const request *asked)
{
    g_autoptr(kd_error) error = NULL;
    char *end = NULL;
    const kd_import_options options = {
        .size = sizeof options,
        .line = asked->line,
        .drop = (const char *const *)asked->drop,
        .particle = asked->particle,
        .momentum = asked->momentum ? g_ascii_strtod(asked->momentum, &end) : 0,
        .on_warning = print_warning};
    if (end && (*end || options.momentum == 0))
        return complain(EXIT_BAD_INPUT, "--momentum %s: give a number in eV/c, such as 26e9",
                        asked->momentum);
    int status = job_load_plugins(work);
    if (status)
        return status;
    char *text = kd_import_lattice(work->file, &options, work->registry, &error);
    status = text ? save(work, text, asked->output) : report_each_line(error);
    kd_free(text);
    return status;
}

int import_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    g_auto(request) asked = {0};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &asked.output, "Write the lattice here",
         "LATTICE.json"},
        {"line", 0, 0, G_OPTION_ARG_FILENAME, &asked.line, "Take this line of an Environment",
         "NAME"},
        {"drop", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &asked.drop,
         "Keep only the length of such elements, or the values of \"knobs\"; may be repeated",
         "CLASS"},
        {"particle", 0, 0, G_OPTION_ARG_FILENAME, &asked.particle,
         "The reference particle, such as proton", "NAME"},
        {"momentum", 0, 0, G_OPTION_ARG_FILENAME, &asked.momentum, "Its momentum in eV/c", "P"},
        {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("FILE -o LATTICE.json");
    g_option_context_set_summary(
        options,
        "Makes a lattice of an Xsuite line or an Accelerator Toolbox ring in JSON, or of a "
        "MAD-X twiss table in TFS. Each may be gzipped. The command of the Python package also "
        "takes AT's .mat and .m files, and MAD-X's sequences.");
    g_option_context_add_main_entries(options, entries, NULL);
    const int status = parse_options(options, &argc, &argv);
    if (status)
        return status;
    if (argc != 2 || !asked.output)
        return complain(EXIT_BAD_INPUT, "give one file and -o LATTICE.json; see %s --help",
                        g_get_prgname());
    if (is_same_file(argv[1], asked.output))
        return complain(EXIT_BAD_INPUT,
                        "-o %s would overwrite the file to import; choose another name",
                        asked.output);
    work.file = argv[1];
    return import(&work, &asked);
}
