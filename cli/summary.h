/* What `kickdrift run` says of the final beam. */
#pragma once

#include "cli.h"
#include "formats/beam/summary.h"

void print_summary(const job *work, const beam_summary *beam, int64_t turns, double seconds);
