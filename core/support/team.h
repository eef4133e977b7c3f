/* What the ranks that share a beam do together. All of it is made of the team's one sum. */
#pragma once

#include "error.h"

/* `team` is NULL for a process that works alone, and these then leave their values as they are. */
bool kd_team_sum(const kd_team *team, uint64_t *words, size_t count, GError **error);
/* Whether it holds on all ranks. */
bool kd_team_agree(const kd_team *team, bool *holds, GError **error);
/* The value of each rank, which the caller frees; or NULL. */
int64_t *kd_team_list(const kd_team *team, int64_t value, GError **error);
/* Fails, at `place`, if a rank has another checksum of `what` than rank 0. */
bool kd_team_check_same(const kd_team *team, int64_t checksum, const kd_place *place,
                        const char *what, GError **error);

/* A rank's part of a beam. Rank 0 has a largest. */
typedef struct {
    int64_t first, count;
} kd_share;

kd_share kd_share_of(int64_t particles, int rank, int ranks);
