/* What `kickdrift run` says of the final beam. */
#pragma once

#include "cli.h"

enum { PLANES = 3 };

/* Sums about their first particle, so that a distant bunch keeps its digits. */
typedef struct {
    int columns[2]; /* of the position and the momentum; -1 if the beam lacks one */
    double origin[2], sum[2], square[2], product;
} plane_sums;

typedef struct {
    int64_t count;
    plane_sums planes[PLANES];
} particle_sums;

typedef struct {
    int64_t waiting, not_finite;
    bool has_buckets;
    int64_t outside, astray; /* in no bucket; and in one that is nearly empty */
    particle_sums alive, bunched;
} beam_summary;

/* Warns of particles that are not finite, or have run away. Returns an exit status. */
int summarise_beam(const job *work, beam_summary *beam);
void print_summary(const job *work, const beam_summary *beam, int64_t turns, double seconds);
