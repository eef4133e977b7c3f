#include "crew.h"

#include "core/support/host.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* Bytes of news that may wait, over all ranks. */
enum { MOST_UNHEARD = 4 << 20, LEAST_SHARE = 64 << 10 };
/* Microseconds between rounds. Ranks all wait the same, so that none spins in a sum for long. */
enum { LONE_ROUND = 100000, TEAM_ROUND = 10000 };

typedef struct {
    char *bytes;
    size_t size, room;
} bundle;

struct kd_crew {
    const kd_job *job;
    _Atomic int64_t next, steps;
    _Atomic int seats;
    atomic_bool stops;

    GMutex lock; /* for the rest */
    GCond has_news, has_room;
    bundle posted;
    size_t share;
    int working;
    bool starved, deaf;
};

static size_t padded(size_t size)
{
    return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

static bool make_room(bundle *news, size_t size)
{
    const size_t room = 2 * size;
    char *larger =
        size > news->room && kd_has_room((double)room) ? g_try_realloc(news->bytes, room) : NULL;
    if (larger)
        *news = (bundle){larger, news->size, room};
    return size <= news->room;
}

void kd_crew_post(kd_crew *crew, int kind, int64_t task, const void *head, size_t head_size,
                  const void *rest, size_t rest_size)
{
    const kd_news news = {kind, task, (int64_t)(head_size + rest_size)};
    const size_t size = sizeof news + padded(head_size + rest_size);
    bundle *posted = &crew->posted;
    g_mutex_lock(&crew->lock);
    while (posted->size >= crew->share && !crew->deaf)
        g_cond_wait(&crew->has_room, &crew->lock);
    if (!crew->deaf && make_room(posted, posted->size + size)) {
        char *place = memset(posted->bytes + posted->size, 0, size);
        memcpy(place, &news, sizeof news);
        if (head_size > 0)
            memcpy(place + sizeof news, head, head_size);
        if (rest_size > 0)
            memcpy(place + sizeof news + head_size, rest, rest_size);
        posted->size += size;
    } else {
        crew->starved = true;
    }
    if (2 * posted->size >= crew->share)
        g_cond_signal(&crew->has_news);
    g_mutex_unlock(&crew->lock);
}

void kd_crew_add_steps(kd_crew *crew, int64_t steps)
{
    crew->steps += steps;
}

bool kd_crew_goes_on(const kd_crew *crew)
{
    return !crew->stops;
}

static void *work(void *user)
{
    kd_crew *crew = user;
    const kd_job *job = crew->job;
    const int seat = crew->seats++;
    kd_host_free_thread();
    for (int64_t task;
         !crew->stops && (task = atomic_fetch_add(&crew->next, job->stride)) < job->end;)
        job->work(job->user, crew, task, seat);
    g_mutex_lock(&crew->lock);
    crew->working--;
    g_cond_signal(&crew->has_news);
    g_mutex_unlock(&crew->lock);
    return NULL;
}

/* What the ranks add up in each round, followed by the size of each one's news. */
enum { WORKING, STOPS, STARVED, STEPS, SIZES };

/* Swaps `taken`, which has been heard, for what has been posted since. */
static void wait_for_news(kd_crew *crew, bundle *taken, uint64_t *words)
{
    const kd_team *team = crew->job->team;
    if (team)
        g_usleep(TEAM_ROUND);
    const int64_t deadline = g_get_monotonic_time() + LONE_ROUND;
    g_mutex_lock(&crew->lock);
    while (!team && crew->working > 0 && 2 * crew->posted.size < crew->share &&
           g_cond_wait_until(&crew->has_news, &crew->lock, deadline))
        continue;
    const bundle empty = {taken->bytes, 0, taken->room};
    *taken = crew->posted;
    crew->posted = empty;
    words[WORKING] = (uint64_t)crew->working;
    words[STARVED] = crew->starved;
    g_cond_broadcast(&crew->has_room);
    g_mutex_unlock(&crew->lock);
    words[STOPS] = crew->stops;
    words[STEPS] = (uint64_t)crew->steps;
    words[SIZES + (team ? team->rank : 0)] = taken->size;
}

static bool fail_for_memory(GError **error)
{
    return kd_check_room(INFINITY, "the members' results", error);
}

/* Each rank puts its news between zeros, so that the sum is the news of all. */
static bool gather(const kd_team *team, const uint64_t *sizes, bundle *news, GError **error)
{
    size_t before = 0, total = 0;
    for (int rank = 0; rank < team->ranks; rank++) {
        before += rank < team->rank ? sizes[rank] : 0;
        total += sizes[rank];
    }
    if (total == 0)
        return true;
    bool fits = make_room(news, total);
    if (!kd_team_agree(team, &fits, error))
        return false;
    if (!fits)
        return fail_for_memory(error);
    memmove(news->bytes + before, news->bytes, news->size);
    memset(news->bytes, 0, before);
    memset(news->bytes + before + news->size, 0, total - before - news->size);
    news->size = total;
    return kd_team_sum(team, (uint64_t *)news->bytes, total / sizeof(uint64_t), error);
}

static bool listen(kd_crew *crew, GError **error)
{
    const kd_job *job = crew->job;
    const size_t count = SIZES + (size_t)(job->team ? job->team->ranks : 1);
    g_autofree uint64_t *words = g_new(uint64_t, count);
    bundle news = {0};
    bool sound = true;
    do {
        memset(words, 0, count * sizeof *words);
        wait_for_news(crew, &news, words);
        sound = kd_team_sum(job->team, words, count, error) &&
                (!job->team || gather(job->team, words + SIZES, &news, error));
        for (size_t at = 0; sound && at < news.size;) {
            const kd_news *item = (const kd_news *)(news.bytes + at);
            if (!job->hear(job->user, item))
                crew->stops = true;
            at += sizeof *item + padded((size_t)item->size);
        }
        sound = sound && (words[STARVED] == 0 || fail_for_memory(error));
        if (!sound || words[STOPS] > 0 ||
            (words[WORKING] > 0 && !job->tick(job->user, words[STEPS])))
            crew->stops = true;
    } while (sound && words[WORKING] > 0);
    g_free(news.bytes);
    return sound;
}

bool kd_crew_run(const kd_job *job, bool *stopped, GError **error)
{
    kd_crew crew = {.job = job,
                    .next = job->first,
                    .share = MAX(MOST_UNHEARD / (job->team ? job->team->ranks : 1), LEAST_SHARE)};
    g_mutex_init(&crew.lock);
    g_cond_init(&crew.has_news);
    g_cond_init(&crew.has_room);
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    crew.stops = !job->tick(job->user, 0);
    /* As many as the system allows will do. */
    g_mutex_lock(&crew.lock);
    for (GThread *thread;
         crew.working < job->workers && (thread = g_thread_try_new("member", work, &crew, NULL));
         crew.working++)
        g_ptr_array_add(threads, thread);
    crew.starved = crew.working == 0 && job->workers > 0;
    g_mutex_unlock(&crew.lock);

    const bool sound = listen(&crew, error);
    g_mutex_lock(&crew.lock);
    crew.deaf = true;
    g_cond_broadcast(&crew.has_room);
    g_mutex_unlock(&crew.lock);
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    g_free(crew.posted.bytes);
    g_cond_clear(&crew.has_room);
    g_cond_clear(&crew.has_news);
    g_mutex_clear(&crew.lock);
    bool goes_on = !crew.stops;
    const bool agreed = sound && kd_team_agree(job->team, &goes_on, error);
    *stopped = !goes_on;
    return agreed;
}
