/* The counts and sizes of a beam, as a run or a scan gives them at its end. */
#pragma once

#include "slices.h"

enum { PLANES = 3 };
static const char *const plane_names[PLANES][2] = {{"dt", "dE"}, {"x", "px"}, {"y", "py"}};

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
    int64_t waiting, not_finite, beyond; /* the last are past the bounds of runaways */
    char first_spoilt[256];
    bool has_buckets;
    int64_t outside, astray; /* in no bucket; and in one that is nearly empty */
    particle_sums alive, bunched;
} beam_summary;

bool summarise_beam(const beam_source *source, beam_summary *beam, kd_error **error);
/* Warnings of particles that are not finite, or have run away. */
GPtrArray *list_doubts(const beam_summary *beam, const char *file);

/* Those in bunches, if there are any. */
static inline const particle_sums *main_sums(const beam_summary *beam)
{
    return beam->bunched.count > 0 ? &beam->bunched : &beam->alive;
}

static inline bool has_plane(const plane_sums *plane)
{
    return plane->columns[0] >= 0 && plane->columns[1] >= 0;
}

typedef struct {
    double mean[2], sigma[2];
    double emittance; /* rms; along the ring with a factor of pi, and across it normalised */
} plane_figures;

plane_figures figures_of(const particle_sums *sums, int index, const kd_reference *reference);
