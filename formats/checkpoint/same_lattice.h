/* Whether a checkpoint is of the lattice that a tracker has. */
#pragma once

#include "archive.h"
#include "core/tracker/tracker.h"

/* The keys of a header that say what was run; NULL if memory runs out. */
json_t *kd_describe_origin(const kd_tracker *tracker);
/* Fails with the first difference. It only warns of a plugin's version. */
bool kd_check_origin(kd_tracker *tracker, const kd_archive *archive, GError **error);
const char *kd_saved_version(const kd_archive *archive, const kd_plugin *plugin);
bool kd_has_same_version(const kd_archive *archive, const kd_plugin *plugin);
/* Of the file that the saved run started from, or -1. */
int64_t kd_saved_beam_checksum(const kd_archive *archive);

/* defaults.c: by type, those of the saved run that differ from today's. */
json_t *kd_saved_defaults(const kd_tracker *tracker, const kd_archive *archive);
void kd_warn_of_defaults(kd_tracker *tracker, const char *file);
