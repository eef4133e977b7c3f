/* What a user has added to a checkpoint goes on with the run. */
#pragma once

#include <hdf5.h>
#include <stdbool.h>

/* Copies each attribute, group and dataset that the earlier run file has and the new one lacks. */
bool copy_notes(hid_t earlier, hid_t file);
