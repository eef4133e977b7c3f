/* A tracker's state in an archive that the caller has opened. */
#pragma once

#include "archive.h"

/* It commits the archive. */
bool kd_tracker_save_into(kd_tracker *tracker, kd_archive_writer *writer, GError **error);
bool kd_tracker_restore_from(kd_tracker *tracker, const kd_archive *archive, GError **error);
