/* The reference particle from which a saved beam's dE, px and py are counted. A text beam has it in
 * a file beside it, since any addition to the table itself would break one of its usual readers. */
#pragma once

#include <glib.h>
#include <kickdrift/reference.h>
#include <stdbool.h>

#define SAVED_REFERENCE_SUFFIX ".reference"

typedef struct {
    double momentum, mass, charge; /* eV/c, eV and e; all 0 if the file does not say */
    bool is_stale;                 /* the beam's file has changed since */
    bool is_absolute;              /* its momenta were, and are counted from the ring's by now */
} saved_reference;

/* `beam_file` is complete, and is no link. Returns an errno. */
int saved_reference_write(const char *beam_file, const kd_reference *reference);
/* False if there is such a file, but it cannot be understood. */
bool saved_reference_read(const char *beam_file, saved_reference *saved);
