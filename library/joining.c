#include "joining.h"

#include "core/support/host.h"
#include "core/tracker/tracker.h"

#include <math.h>
#include <zlib.h>

static bool check_same_lattice(const kd_tracker *tracker, const kd_team *team, GError **error)
{
    const kd_reader *reader = &tracker->model->reader;
    /* A beam file may have another path on each host. It is compared as it is read. */
    g_autoptr(json_t) root = json_copy(tracker->lattice->root),
                      beam = json_copy(json_object_get(root, "beam"));
    const bool failed =
        json_object_get(beam, "file") && (json_object_set(beam, "file", json_true()) != 0 ||
                                          json_object_set(root, "beam", beam) != 0);
    char *text = failed ? NULL : json_dumps(root, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        return kd_fail(error, KD_ERROR_RUN, "no memory for a copy of the lattice");
    uLong checksum = crc32_z(reader->precision, (const Bytef *)text, strlen(text));
    free(text);
    for (guint i = 0; i < reader->tables->len; i++)
        checksum =
            crc32_z(checksum, (const Bytef *)&((kd_text_table *)reader->tables->pdata[i])->checksum,
                    sizeof(uint32_t));
    return kd_team_check_same(team, (int64_t)checksum, &reader->root, "lattice, table or precision",
                              error);
}

bool kd_team_share_cores(const kd_team *team, int *own, GError **error)
{
    struct seat {
        uint64_t host;
        cpu_set_t cores;
    };
    g_autofree struct seat *seats = g_new0(struct seat, team->ranks);
    struct seat *mine = &seats[team->rank];
    mine->host = g_str_hash(g_get_host_name());
    kd_host_find_cores(&mine->cores);
    if (!kd_team_sum(team, (uint64_t *)seats,
                     (size_t)team->ranks * sizeof *seats / sizeof(uint64_t), error))
        return false;
    double share = 0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, &mine->cores))
            continue;
        int users = 0;
        for (int rank = 0; rank < team->ranks; rank++)
            users += seats[rank].host == mine->host && CPU_ISSET(core, &seats[rank].cores);
        share += 1.0 / CLAMP(users, 1, team->ranks_on_host);
    }
    *own = (int)fmax(1, fmin(share, kd_host_core_quota() / team->ranks_on_host) + 1e-6);
    return true;
}

bool kd_team_check(const kd_team *team, GError **error)
{
    return (team->size == sizeof *team && team->sum && team->rank >= 0 &&
            team->rank < team->ranks && team->rank_on_host >= 0 &&
            team->rank_on_host < team->ranks_on_host) ||
           kd_fail(error, KD_ERROR_INPUT,
                   "kd_team needs its size, a sum, and each rank from 0 to its count - 1");
}

bool kd_tracker_join(kd_tracker *tracker, const kd_team *team, kd_error **failure)
{
    KD_ENTER(failure, false, tracker, team);
    GError **error = kd_gerror(failure);
    if (!kd_team_check(team, error))
        return false;
    if (tracker->backend)
        return kd_fail(error, KD_ERROR_INPUT,
                       "the tracker has a beam already; join the team first");
    if (!check_same_lattice(tracker, team, error) ||
        !kd_team_share_cores(team, &tracker->own_cores, error))
        return false;
    g_free(tracker->team);
    tracker->team = team->ranks > 1 ? g_memdup2(team, sizeof *team) : NULL;
    return true;
}
