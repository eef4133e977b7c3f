/* A scan's table, with a row for each member. */
#pragma once

#include "output.h"

#include <kickdrift/ensemble.h>

void print_scan_table(const kd_ensemble *ensemble);
/* As CSV, with all digits. Returns an exit status. */
int save_scan_table(const kd_ensemble *ensemble, output *file);
