/* Imported rings, saved beams and run files. The rules of kickdrift.h hold here too. */
#ifndef KICKDRIFT_FORMATS_H
#define KICKDRIFT_FORMATS_H

#include <kickdrift/kickdrift.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Rings from other codes ---- */

/* The text lasts for the call alone. */
typedef void (*kd_warning_callback)(void *user, const char *warning);

/* Start from zeros and set `size`; the struct only grows at its end. Messages name a member as the
 * option of `kickdrift import`, such as --drop. */
typedef struct kd_import_options {
    size_t size;             /* sizeof(kd_import_options) */
    const char *text;        /* in the place of the file's contents, which are then not read */
    const char *line;        /* the name of one in an Environment */
    const char *const *drop; /* classes of which only the length is kept, with NULL last */
    const char *particle;    /* such as "proton"; NULL keeps the file's */
    double momentum;         /* eV/c; 0 keeps the file's */
    /* Hears what was left out or may differ, even if the import then fails. */
    kd_warning_callback on_warning;
    void *user;
} kd_import_options;

/* Makes a lattice of an Xsuite line in JSON or of a MAD-X twiss table, gzipped or not, and checks
 * it with the registry's plugins. Returns it as JSON, for a file or kd_lattice_parse, which the
 * caller frees. `options` may be NULL. An error has a line for each kind of element refused. */
char *kd_import_lattice(const char *file, const kd_import_options *options,
                        const kd_registry *registry, kd_error **error);

/* ---- Beams and run files, as `kickdrift run` writes them ----
 *
 * A file appears whole or not at all, and replaces any of its name but a checkpoint. In a team all
 * ranks make these calls and rank 0 writes; there the beam must be the tracker's own. */

/* As openPMD if the name ends in .h5 or .hdf5, and otherwise as CSV. Arrays of zeta and delta are
 * refused. */
bool kd_tracker_save_beam(kd_tracker *tracker, const char *file, kd_error **error);

typedef struct kd_run_file kd_run_file;

typedef enum kd_run_ending { KD_RUN_FINISHED, KD_RUN_STOPPED, KD_RUN_FAILED } kd_run_ending;

/* Starts the file where a tracker with a beam stands, with the lattice as it is now. Until the file
 * is finished, the tracker must live, and keep its beam or bind others. */
kd_run_file *kd_run_file_new(kd_tracker *tracker, const char *file, kd_error **error);
/* A kd_record_callback whose `user` is the run file, for kd_tracker_on_record or for your own
 * callback to call. It is false if the record cannot be written, and kd_run_file_finish then says
 * why. */
bool kd_run_file_add_record(void *user, size_t monitor, int64_t turn, double time,
                            const double *values);
/* Adds the turns, the losses since the start and the `reason` (or NULL), and gives the file its
 * name. If the disk ran full it fails, but keeps the records up to there. */
bool kd_run_file_finish(kd_run_file *run, kd_run_ending ending, const char *reason,
                        kd_error **error);
/* One that was not finished leaves nothing behind. The tracker must not call it back after this. */
void kd_run_file_free(kd_run_file *run);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
