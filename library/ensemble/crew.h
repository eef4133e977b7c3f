/* Threads that take tasks as they come free. What they find reaches the caller's thread as news,
 * and in a team it reaches that of every rank. */
#pragma once

#include "core/support/team.h"

typedef struct kd_crew kd_crew;

typedef struct {
    int64_t kind, task;
    int64_t size; /* bytes of the body, which follows */
} kd_news;

static inline const void *kd_news_body(const kd_news *news)
{
    return news + 1;
}

typedef struct {
    const kd_team *team; /* or NULL */
    int workers;
    int64_t first, stride, end; /* this rank's tasks, which are begun in order */
    void *user;
    /* In a worker's thread. Their seats are numbered from 0. */
    void (*work)(void *user, kd_crew *crew, int64_t task, int seat);
    /* In the caller's thread; false asks all to stop. `steps` are those of all ranks. */
    bool (*hear)(void *user, const kd_news *news);
    bool (*tick)(void *user, uint64_t steps);
} kd_job;

/* All ranks call it. It fails only if the crew itself does; `*stopped` says if a stop was asked. */
bool kd_crew_run(const kd_job *job, bool *stopped, GError **error);

/* The rest is for the workers. A body is given in two parts, and waits if too much is unheard. */
void kd_crew_post(kd_crew *crew, int kind, int64_t task, const void *head, size_t head_size,
                  const void *rest, size_t rest_size);
void kd_crew_add_steps(kd_crew *crew, int64_t steps);
bool kd_crew_goes_on(const kd_crew *crew);
