/* What the commands share. The program is a client of the public API like any other. */
#pragma once

#include <glib.h>
#include <kickdrift/kickdrift.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_RESUMABLE = 75 /* EX_TEMPFAIL */ };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_error, kd_error_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_registry, kd_registry_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_lattice, kd_lattice_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_tracker, kd_tracker_free)

int run_command(int argc, char **argv);
int scan_command(int argc, char **argv);
int check_command(int argc, char **argv);
int import_command(int argc, char **argv);
int optics_command(int argc, char **argv);
int aperture_command(int argc, char **argv);
int tomo_command(int argc, char **argv);
int plot_command(int argc, char **argv);
int verify_command(int argc, char **argv);
int elements_command(int argc, char **argv);
int examples_command(int argc, char **argv);
int schema_command(int argc, char **argv);
int new_plugin_command(int argc, char **argv);
int check_plugin_command(int argc, char **argv);

/* Both print the message on standard error, and return an exit status. */
int complain(int status, const char *format, ...) G_GNUC_PRINTF(2, 3);
int report(const kd_error *error);
const char *get_first_failure(void);
/* From now on a message is printed only if `filter` says so. */
void filter_complaints(bool (*filter)(int status, const char *message));

void print_warnings(kd_tracker *tracker);

/* The path of `name` in share/kickdrift of this very install, wherever that has been moved. */
char *find_installed(const char *name);

/* A lattice with the options that change it or find its plugins. */
typedef struct {
    char **plugin_path, **settings;
    char *turns, *until, *particles, *beam, *precision;

    const char *file;
    kd_registry *registry;
    kd_lattice *lattice;
    kd_tracker *tracker;
} job;

void job_clear(job *work);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(job, job_clear)

/* Each of these adds more than the one before. */
void job_add_plugin_option(job *work, GOptionContext *options);
void job_add_ring_options(job *work, GOptionContext *options);
void job_add_lattice_options(job *work, GOptionContext *options);
/* It is heeded by job_open. */
void job_add_until_option(job *work, GOptionContext *options);
/* For a job that was given --until. */
int job_read_until(const job *work, double *time);

/* For an option that is a fixed word, or NULL: puts it in lower case. */
void fold_case(char *word);

/* These return an exit status. */
int parse_options(GOptionContext *options, int *argc, char ***argv);
int job_load_plugins(job *work);
int job_read(job *work, int argc, char **argv); /* all but the tracker */
int job_edit_lattice(job *work);
int job_find_precision(const job *work, kd_precision *precision);
int job_open(job *work, int argc, char **argv);
