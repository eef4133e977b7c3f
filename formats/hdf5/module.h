/* All that the library does with HDF5 is in a module, which it opens at the first such file, so
 * that HDF5 is in no other process. The two are built and installed together, and this is no public
 * ABI. */
#pragma once

#include "formats/beam/writers.h"
#include "formats/openpmd/request.h"
#include "formats/scan/scan_file.h"

typedef struct {
    const char *version;
    /* The rest are called between these two, which let in one thread at a time, and keep HDF5 from
     * printing. */
    void (*enter)(void);
    void (*leave)(void);

    char *(*find_kind)(const char *name);
    __typeof__(kd_openpmd_read) *read_beam;
    __typeof__(write_beam_openpmd) *write_beam;
    __typeof__(run_file_new) *new_run;
    __typeof__(run_file_is_sound) *is_sound;
    __typeof__(run_file_get_shortage) *get_shortage;
    __typeof__(run_file_add_record) *add_record;
    __typeof__(run_file_conclude) *conclude;
    __typeof__(run_file_close) *close;
    __typeof__(scan_file_new) *new_scan;
    __typeof__(scan_file_conclude) *conclude_scan;

    /* These call nothing of HDF5. */
    __typeof__(scan_file_get_fault) *get_scan_fault;
    __typeof__(scan_file_add_record) *add_scan_record;
    __typeof__(scan_file_flush) *flush_scan;
    __typeof__(scan_file_free) *free_scan;
} kd_hdf5_module;

extern __attribute__((visibility("default"))) const kd_hdf5_module kd_hdf5_entry;

/* In the library. `file` is the one that needs it. */
const kd_hdf5_module *kd_load_hdf5(const char *file, GError **error);
