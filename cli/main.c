#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name, *arguments, *help;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "LATTICE.json", "track a beam", run_command},
    {"scan", "LATTICE.json", "track many runs that differ in their settings", scan_command},
    {"check", "LATTICE.json", "validate; print the ring's figures and the plan", check_command},
    {"tomo", "INPUT.dat", "reconstruct a bunch's phase space from its profiles", tomo_command},
    {"plot", "RUN.h5", "draw the records of a run, or a reconstruction", plot_command},
    {"import", "FILE", "make a lattice of a ring from Xsuite, MAD-X or AT", import_command},
    {"optics", "LATTICE.json", "find the closed orbit, tunes and beta functions", optics_command},
    {"dynamic-aperture", "LATTICE.json", "find the amplitudes and momenta that survive",
     aperture_command},
    {"verify", "LATTICE.json", "compare CPU and GPU after each element", verify_command},
    {"elements", "[TYPE]", "list the plugins, or one plugin's parameters", elements_command},
    {"examples", "", "list or copy the example studies", examples_command},
    {"schema", "", "print a JSON Schema of lattices, for editors", schema_command},
    {"new-plugin", "NAME", "make a working plugin project in the folder NAME", new_plugin_command},
    {"check-plugin", "FILE.so", "test a plugin's conformance", check_plugin_command},
};

static void print_usage(FILE *stream)
{
    (void)fputs("Usage: kickdrift COMMAND [OPTION...]\n\nTracks particle beams in rings.\n\n",
                stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        (void)fprintf(stream, "  %-16s %-13s %s\n", commands[i].name, commands[i].arguments,
                      commands[i].help);
    (void)fputs("\n  kickdrift COMMAND --help   the options of a command\n"
                "  kickdrift --version\n\n"
                "Exit status: 0 done, 1 the run or a check failed, 2 bad usage or bad input,\n"
                "75 stopped by a signal with a checkpoint to resume from.\n",
                stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_INPUT;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("kickdrift %s\n", kd_version());
        return EXIT_DONE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0) {
            g_autofree char *name = g_strconcat("kickdrift ", argv[1], NULL);
            g_set_prgname(name);
            return commands[i].run(argc - 1, argv + 1);
        }
    return complain(EXIT_BAD_INPUT, "unknown command \"%s\"; see kickdrift --help", argv[1]);
}

/* An output would take the descriptor of a closed stream, and with it the messages. They are
 * opened for reading, so that writing to them still fails. */
static bool occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != stream)
            return false;
    return true;
}

static void end_without_memory(void)
{
    static const char message[] = "kickdrift: the program ran out of memory; give the job more\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_FAILED);
}

static void on_glib_error(const char *domain, GLogLevelFlags level, const char *message, void *user)
{
    if (strstr(message, "failed to allocate"))
        end_without_memory();
    g_log_default_handler(domain, level, message, user);
}

/* GLib aborts at once if it has not even room for its message. */
static void on_abort(int number)
{
    if (errno == ENOMEM) /* NOLINT(bugprone-signal-handler,cert-sig30-c): errno is safe */
        end_without_memory();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

int main(int argc, char **argv)
{
    if (!occupy_closed_streams())
        return complain(EXIT_FAILED, "a standard stream is closed; redirect it instead");
    /* Only the character set: numbers are written one way everywhere. */
    (void)setlocale(LC_CTYPE, "");
    /* The library makes sure of its memory; these are for the program's own lists. */
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_glib_error, NULL);
    (void)signal(SIGABRT, on_abort);
    const int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain(EXIT_FAILED, "cannot write to standard output");
    return status;
}
