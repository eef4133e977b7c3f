/* The beam at the end of a run, read from the tracker a slice at a time. */
#pragma once

#include "output.h"

typedef struct {
    int64_t alive, waiting, not_finite;
    double mean[2], sigma[2]; /* of the position and the momentum */
    double emittance;         /* rms, without a factor of pi */
} beam_summary;

/* These return an exit status. */
int summarise_beam(kd_tracker *tracker, const char *position, const char *momentum,
                   beam_summary *summary);
int write_beam_csv(kd_tracker *tracker, const output *file);
