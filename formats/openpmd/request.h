/* The reader of openPMD beams, as the library calls it in the module for HDF5. */
#pragma once

#include "formats/table/table.h"

typedef struct {
    const kd_reference *reference;   /* of the ring, in turn 0 */
    kd_text_table *table;            /* gets its rows, and all columns that the file can give */
    void *(*allocate)(double bytes); /* zeroed, or NULL */
    void (*release)(void *memory);
    char *failure, *warning; /* for the caller to free */
    double saved_momentum;   /* eV/c, from which the columns count; 0 if from the ring's */
} kd_openpmd_request;

bool kd_openpmd_read(kd_openpmd_request *request);
