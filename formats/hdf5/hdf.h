/* Reading from HDF5, and a file that is being written and remembers its first failure. */
#pragma once

#include <glib.h>
#include <hdf5.h>
#include <stdbool.h>

/* Any identifier of HDF5's. Calls with one that failed fail in their turn. */
typedef hid_t hdf_handle;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(hdf_handle, H5Idec_ref, H5I_INVALID_HID)

typedef struct {
    hid_t root, text_type, scalar;
    bool sound;
} hdf_file;

hid_t hdf_open_to_read(const char *path);
/* A dataset of one string, for g_free; NULL if there is no such thing. */
char *hdf_read_text(hid_t file, const char *name);
/* The same for an attribute. */
char *hdf_get_text(hid_t object, const char *name);
/* Its attribute "format", or else "openPMD" or "HDF5"; for g_free. */
char *hdf_find_kind(const char *name);
/* An attribute, if it holds one value. */
hdf_handle hdf_open_single(hid_t object, const char *name);

/* Empties the file if `anew`. */
hdf_file hdf_open(const char *path, bool anew);
/* Returns whether all went well. */
bool hdf_close(hdf_file *file);

/* Every result of HDF5 goes through here. Calls with a failed handle fail in their turn. */
hid_t hdf_check(hdf_file *file, hid_t result);

void hdf_set_shaped(hdf_file *file, hid_t object, const char *name, hid_t type, hid_t space,
                    const void *values);
void hdf_set(hdf_file *file, hid_t object, const char *name, hid_t type, const void *value);
void hdf_set_integer(hdf_file *file, hid_t object, const char *name, int64_t value);
void hdf_set_text(hdf_file *file, hid_t object, const char *name, const char *text);
hid_t hdf_add_group(hdf_file *file, hid_t parent, const char *name);
/* Writes or reads a block of a dataset, with a `start` and a `count` for each of its axes. */
herr_t hdf_pass_block(hid_t dataset, hid_t type, bool writes, const hsize_t *start,
                      const hsize_t *count, void *values);
