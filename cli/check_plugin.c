#include "cli.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char last_words[128];

static void report_crash(int number)
{
    (void)number;
    _exit(write(STDOUT_FILENO, last_words, strlen(last_words)) < 0 ? EXIT_BAD_INPUT : EXIT_FAILED);
}

static void print_verdict(void *user, const char *check, kd_verdict verdict, const char *reason)
{
    static const char *const words[] = {
        [KD_PASSED] = "ok", [KD_FAILED] = "FAILED", [KD_SKIPPED] = "skipped"};
    (void)user;
    if (verdict == KD_STARTED)
        (void)snprintf(last_words, sizeof last_words,
                       "%-8s %-13s it crashed; run this command under gdb or valgrind\n",
                       words[KD_FAILED], check);
    else
        printf("%-8s %-13s %s\n", words[verdict], check, reason);
    (void)fflush(stdout);
}

int check_plugin_command(int argc, char **argv)
{
    g_auto(job) work = {0};
    g_autofree char *lattice = NULL;
    const GOptionEntry entries[] = {{"lattice", 0, 0, G_OPTION_ARG_FILENAME, &lattice,
                                     "Try it in this lattice, and not by its own example",
                                     "LATTICE.json"},
                                    {0}};
    g_autoptr(GOptionContext) options = g_option_context_new("FILE.so");
    g_option_context_set_summary(
        options, "Tests that a plugin keeps the rules on which speed and repeatable results rest.");
    g_option_context_add_main_entries(options, entries, NULL);
    job_add_plugin_option(&work, options);
    const int status = parse_options(options, &argc, &argv);
    g_autoptr(kd_error) error = NULL;
    if (status)
        return status;
    if (argc != 2)
        return complain(EXIT_BAD_INPUT, "give one plugin file; see %s --help", g_get_prgname());
    if (!g_file_test(argv[1], G_FILE_TEST_IS_REGULAR))
        return complain(EXIT_BAD_INPUT, "%s: no such file; name the plugin's .so", argv[1]);
    if (lattice && !(work.lattice = kd_lattice_load(lattice, &error)))
        return report(error);

    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        (void)signal(faults[i], report_crash);
    g_autofree char *path = work.plugin_path ? g_strjoinv(":", work.plugin_path) : NULL;
    const bool conforms = kd_check_plugin(argv[1], path, work.lattice, print_verdict, NULL);
    printf("%s %s\n", argv[1], conforms ? "conforms" : "does not conform");
    return conforms ? EXIT_DONE : EXIT_FAILED;
}
