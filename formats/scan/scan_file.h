/* The HDF5 file of a scan; docs/files.md has its layout. Its size is known from the start, so it is
 * laid out at once and closed, and the records then go to their places as plain bytes. */
#pragma once

#include "formats/run/run_file.h"

#include <kickdrift/ensemble.h>
#include <string.h>

typedef struct scan_file scan_file;

/* What keeps the file from being whole: 0, an errno, or one of these. The first one stays. */
enum {
    SCAN_BROKEN = -1,
    SCAN_OVERRUN = -2,    /* a record came for which it has no place */
    SCAN_MISLABELLED = -3 /* a varied key has been set */
};

scan_file *scan_file_new(const char *path, const kd_ensemble *ensemble, const kd_lattice *lattice,
                         kd_precision precision);
int scan_file_get_fault(const scan_file *file);
int64_t scan_file_get_size(const scan_file *file);
bool scan_file_add_record(scan_file *file, int64_t member, size_t monitor, int64_t row,
                          int64_t turn, double time, const double *values);
/* Takes over the records up to where the members stand. False if that file cannot be read. */
bool scan_file_continue(scan_file *file, const char *path, const char *earlier);
/* After it, the file has every record so far. */
bool scan_file_flush(scan_file *file);
void scan_file_free(scan_file *file);

/* Notes the members' figures and losses, and why the scan ended, in a flushed file or a copy of it.
 * The result is as above; with an errno the file is whole, but lacks the losses. */
int scan_file_conclude(const char *path, const kd_ensemble *ensemble, run_ending ending,
                       const char *reason);

/* Whether a member's value is a plain number. */
static inline bool read_value_as_number(const char *value, double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(value, &end);
    return *end == '\0' && g_ascii_isdigit(value[value[0] == '-']) && !strpbrk(value, "xX");
}

/* What follows "cannot write it", for a fault. The caller frees it. */
static inline char *explain_scan_fault(int fault)
{
    if (fault == SCAN_MISLABELLED)
        return g_strdup(": a varied key has been set, so it would label the members with their old "
                        "values; make a new ensemble with the present ones, or give the key a "
                        "formula such as \"scanned * steered\", and vary and set those variables");
    return fault == SCAN_OVERRUN
               ? g_strdup(
                     ": it has room for the monitors and \"turns\" with which it began, and no "
                     "others; set them before it is made")
               : g_strconcat(fault > 0 ? ": " : "", fault > 0 ? g_strerror(fault) : "",
                             "; check the room on its disk", NULL);
}
