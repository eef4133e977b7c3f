/* The parts of a scan file that describe its members, and not their records. */
#pragma once

#include "formats/run/origin.h"
#include "scan_file.h"

/* A dataset with the member as its first axis, that is filled with NaN, or -1 if it is of integers.
 */
hid_t add_member_dataset(hdf_file *hdf, hid_t group, const char *name, const char *unit, hid_t type,
                         int rank, const hsize_t *extent);
void describe_members(hdf_file *hdf, const kd_members *members);
void lay_out_summary(hdf_file *hdf, const kd_ensemble *ensemble);
/* Those that every member has done. */
int64_t count_turns_of_all(const kd_ensemble *ensemble);

/* Makes sure of so many bytes after the file's first `size`. Returns an errno, or 0. */
int reserve_room(int descriptor, int64_t size, double more);
