#include "pace.h"

#include <math.h>

/* A streamed beam crosses the link for each stretch, so a particle needs this much work in one. */
enum { STREAMED_STEPS = 2048 };
/* Until a stretch has been timed, stages may be this much heavier than the guess. */
enum { HEAVIER = 32 };
enum { GROWTH = 4 };
static const double usual_seconds = 0.25;

static int64_t guess_longest(const kd_backend *backend, double seconds)
{
    const kd_model *model = backend->model;
    const double steps_a_turn =
        (double)backend->memory.beam.count * model->stage_count + (double)model->arena_size;
    double turns = seconds * backend->steps_a_second / fmax(steps_a_turn, 1);
    if (backend->site.streamed)
        turns = fmax(turns, (double)STREAMED_STEPS / model->stage_count);
    return (int64_t)fmax(1, fmin((double)backend->memory.window_turns, turns));
}

bool kd_pace_start(kd_pace *pace, const kd_backend *backend, GError **error)
{
    const kd_team *team = backend->team;
    uint64_t words[] = {(uint64_t)backend->memory.beam.count, backend->plan->first_waiter != NULL};
    if (!kd_team_sum(team, words, G_N_ELEMENTS(words), error))
        return false;
    pace->particles = (int64_t)words[0];
    /* At each cut all ranks wait for the slowest, and over a longer stretch their jitter evens out.
     * In a collective lattice they meet in every turn anyway. After SIGTERM mpirun leaves them a
     * second in which to stop. */
    pace->aim = team && words[1] == 0 ? 2 * usual_seconds : usual_seconds;
    pace->longest = guess_longest(backend, pace->aim);
    pace->turns = 0;
    if (!team)
        return true;
    g_autofree int64_t *guesses = kd_team_list(team, pace->longest, error);
    for (int rank = 0; guesses && rank < team->ranks; rank++)
        pace->longest = MIN(pace->longest, guesses[rank]);
    return guesses != NULL;
}

int64_t kd_pace_next(kd_pace *pace, const kd_backend *backend)
{
    if (pace->turns == 0)
        pace->since = g_get_monotonic_time();
    const double grown = pace->turns > 0 ? (double)(GROWTH * pace->turns) : KD_FIRST_TURNS;
    const double timely = pace->cost > 0
                              ? pace->aim / (pace->cost * (double)MAX(pace->particles, 1))
                              : (double)pace->longest / HEAVIER;
    const int64_t turns = (int64_t)fmax(1, fmin(grown, timely));
    return pace->turns = backend->site.streamed ? pace->longest : MIN(turns, pace->longest);
}

void kd_pace_stop(kd_pace *pace, int64_t turns)
{
    pace->timed = turns;
    pace->elapsed = g_get_monotonic_time() - pace->since;
}

bool kd_pace_meet(kd_pace *pace, const kd_team *team, bool *go_on, GError **error)
{
    uint64_t words[] = {!*go_on, (uint64_t)pace->elapsed, pace->timed == 0};
    if (!kd_team_sum(team, words, G_N_ELEMENTS(words), error))
        return false;
    const double mean_seconds = 1e-6 * (double)words[1] / (team ? team->ranks : 1);
    *go_on = words[0] == 0;
    if (words[2] == 0)
        pace->cost = mean_seconds / ((double)pace->timed * (double)MAX(pace->particles, 1));
    pace->since = g_get_monotonic_time();
    return true;
}
