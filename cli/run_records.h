/* The recorder's file for a single run. */
#pragma once

#include "recorder.h"

/* Once the tracker has its beam. Returns an exit status. */
int start_run_records(recorder *keeper, const job *work, const char *resumed);
