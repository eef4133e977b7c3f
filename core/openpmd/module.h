/* The reader of openPMD beams is a module that the library opens when it meets one, so that HDF5 is
 * in no other process. The two are built and installed together, and this is no public ABI. */
#pragma once

#include "../table.h"

typedef struct {
    const kd_reference *reference;   /* of the ring, in turn 0 */
    kd_text_table *table;            /* gets its rows, and all columns that the file can give */
    void *(*allocate)(double bytes); /* zeroed, or NULL */
    void (*release)(void *memory);
    char *failure, *warning; /* for the caller to free */
} kd_openpmd_request;

typedef struct {
    const char *version;
    bool (*read)(kd_openpmd_request *request);
} kd_openpmd_module;

extern __attribute__((visibility("default"))) const kd_openpmd_module kd_openpmd_entry;
