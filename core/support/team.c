#include "team.h"

bool kd_team_sum(const kd_team *team, uint64_t *words, size_t count, GError **error)
{
    return !team || count == 0 || team->sum(team->user, words, count) ||
           kd_fail(error, KD_ERROR_RUN, "a sum over the ranks failed; look at the other ranks");
}

bool kd_team_agree(const kd_team *team, bool *holds, GError **error)
{
    uint64_t against = !*holds;
    const bool done = kd_team_sum(team, &against, 1, error);
    *holds = against == 0;
    return done;
}

int64_t *kd_team_list(const kd_team *team, int64_t value, GError **error)
{
    g_autofree int64_t *values = g_new0(int64_t, team->ranks);
    values[team->rank] = value;
    return kd_team_sum(team, (uint64_t *)values, (size_t)team->ranks, error)
               ? g_steal_pointer(&values)
               : NULL;
}

bool kd_team_check_same(const kd_team *team, int64_t checksum, const kd_place *place,
                        const char *what, GError **error)
{
    if (!team)
        return true;
    g_autofree int64_t *all = kd_team_list(team, checksum, error);
    for (int rank = 1; all && rank < team->ranks; rank++)
        if (all[rank] != all[0])
            return kd_fail_at(error, place,
                              "rank %d has another %s than rank 0; ranks that share a beam need "
                              "the same",
                              rank, what);
    return all != NULL;
}

kd_share kd_share_of(int64_t particles, int rank, int ranks)
{
    const int64_t each = particles / ranks, rest = particles % ranks;
    return (kd_share){each * rank + MIN(rank, rest), each + (rank < rest)};
}
