/* The beam as text, and as openPMD with the BeamPhysics extension; docs/files.md has the layouts.
 */
#pragma once

#include "formats/openpmd/conventions.h"
#include "slices.h"

/* What a file holds beside a beam's coordinates. A scan's has one beam after the other. */
typedef struct {
    bool losses;                /* their columns */
    const char *const *columns; /* of a scan: all its members', with NULL last; or NULL */
    int64_t member;
    bool continues; /* the file has earlier members */
} beam_layout;

/* The result is 0, an errno, or WRITE_FAILED, with
 * `error` if it was the tracker that failed. */
enum { WRITE_FAILED = -1 };
int write_beam_csv(const beam_source *beam, const beam_layout *layout, const char *path,
                   kd_error **error);
int write_beam_openpmd(const beam_source *beam, const beam_layout *layout, const char *path,
                       kd_error **error);

/* What follows "cannot write it", for a result other than 0. The caller frees it. */
static inline char *explain_write_failure(int number)
{
    return number > 0 ? g_strconcat(": ", g_strerror(number), NULL)
                      : g_strdup("; check the room on its disk");
}
