/* Files that Kickdrift shares with other codes. The rules of kickdrift.h hold here too. */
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

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
