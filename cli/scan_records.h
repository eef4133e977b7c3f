/* The recorder's file for a scan. */
#pragma once

#include "recorder.h"

#include <kickdrift/ensemble.h>

/* What rank 0 tells the other ranks of a scan to do with their ensembles. */
typedef enum { ORDER_RESTORE = 1, ORDER_TRACK, ORDER_SAVE, ORDER_VISIT } scan_order;

/* What the members' beams take at least. */
int64_t bytes_of_members(const kd_ensemble *ensemble);
/* Returns an exit status. */
int start_scan_records(recorder *keeper, const job *work, kd_ensemble *ensemble,
                       const char *resumed);
