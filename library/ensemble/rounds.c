/* Has a crew do something to the members, and takes in what comes of it. */
#include "ensemble.h"

#include <math.h>
#include <string.h>

static void work(void *user, kd_crew *crew, int64_t member, int seat)
{
    const kd_round *round = user;
    g_autoptr(GError) error = NULL;
    if (!kd_ensemble_owns(round->ensemble, member) ||
        round->work(round, crew, member, seat, &error))
        return;
    const int64_t kind = error->code;
    kd_crew_post(crew, NEWS_FAILURE, member, &kind, sizeof kind, error->message,
                 strlen(error->message) + 1);
}

static void keep_first(const kd_ensemble *ensemble, const kd_news *news, GError **first,
                       int64_t *member)
{
    const int64_t *kind = kd_news_body(news);
    if (*first && *member < news->task)
        return;
    g_autofree char *text =
        kd_members_blame(ensemble->members, news->task, (const char *)(kind + 1));
    g_clear_error(first);
    *member = news->task;
    kd_set_error(first, (kd_error_kind)*kind, "%s", text);
}

static bool take_failure(kd_round *round, const kd_news *news)
{
    kd_ensemble *ensemble = round->ensemble;
    if (round->on_failure != KD_MEMBER_FAILS) {
        keep_first(ensemble, news, &round->refusal, &round->refused);
        return round->on_failure == KD_REFUSAL_WAITS;
    }
    keep_first(ensemble, news, &ensemble->first_failure, &ensemble->first_failed);
    ensemble->list[news->task].failed = true;
    ensemble->failures++;
    for (int figure = 0; figure < FIGURE_TURNS_DONE; figure++)
        ensemble->figures[figure * ensemble->count + news->task] = NAN;
    return true;
}

/* A key that is set again and again takes one place. */
static void note_change(kd_member *member, const char *key, const char *value)
{
    if (!member->changes)
        member->changes = g_ptr_array_new_with_free_func(g_free);
    const bool replaces =
        strcmp(value, "null") != 0 && !g_str_has_suffix(key, "*") && !g_str_has_suffix(key, "+");
    for (guint i = 0; replaces && i < member->changes->len; i += 2)
        if (strcmp(member->changes->pdata[i], key) == 0 &&
            strcmp(member->changes->pdata[i + 1], "null") != 0)
            g_ptr_array_remove_range(member->changes, i, 2);
    g_ptr_array_add(member->changes, g_strdup(key));
    g_ptr_array_add(member->changes, g_strdup(value));
}

static bool hear(void *user, const kd_news *news)
{
    kd_round *round = user;
    kd_ensemble *ensemble = round->ensemble;
    const kd_record_head *record = kd_news_body(news);
    switch ((news_kind)news->kind) {
    case NEWS_OUTLINE:
        kd_ensemble_take_outline(ensemble, news);
        break;
    case NEWS_RECORD:
        return !ensemble->on_record ||
               ensemble->on_record(ensemble->record_user, news->task, (size_t)record->monitor,
                                   record->row, record->turn, record->time,
                                   (const double *)(record + 1));
    case NEWS_WARNING:
        kd_ensemble_warn(ensemble, news->task, kd_news_body(news));
        break;
    case NEWS_FAILURE:
        return take_failure(round, news);
    case NEWS_RESULT:
        kd_ensemble_take_result(ensemble, news);
        break;
    case NEWS_FINDINGS:
        ensemble->study->hear(ensemble->study->user, news);
        break;
    case NEWS_AIM:
        ensemble->list[news->task].aim = *(const int64_t *)kd_news_body(news);
        break;
    case NEWS_SET:
        note_change(&ensemble->list[news->task], round->key, round->value);
        break;
    }
    return true;
}

static bool tick(void *user, uint64_t steps)
{
    const kd_round *round = user;
    const kd_ensemble_options *options = &round->ensemble->options;
    return round->steps == 0 || !options->on_progress ||
           options->on_progress(options->user, fmin(1, (double)steps / round->steps));
}

bool kd_ensemble_go_round(kd_round *round, GError **error)
{
    kd_ensemble *ensemble = round->ensemble;
    const bool all = round->only < 0;
    const kd_job job = {.team = ensemble->options.team,
                        .workers = all ? round->workers : 1,
                        .first = all ? kd_ensemble_rank(ensemble) : round->only,
                        .stride = kd_ensemble_ranks(ensemble),
                        .end = all ? ensemble->count : round->only + 1,
                        .user = round,
                        .work = work,
                        .hear = hear,
                        .tick = tick};
    bool stopped = false;
    const bool ran = kd_ensemble_end_visit(ensemble, error) && kd_crew_run(&job, &stopped, error);
    g_autoptr(GError) refusal = g_steal_pointer(&round->refusal);
    if (!ran)
        return false;
    if (refusal) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    if (!stopped)
        (void)tick(round, G_MAXUINT64);
    return !stopped || kd_fail(error, KD_ERROR_CANCELLED, "stopped before all members were done");
}

bool kd_ensemble_check_member(const kd_ensemble *ensemble, int64_t member, GError **error)
{
    return (member >= 0 && member < ensemble->count) ||
           kd_fail(error, KD_ERROR_INPUT,
                   "there is no member %" G_GINT64_FORMAT "; give 0 to %" G_GINT64_FORMAT, member,
                   ensemble->count - 1);
}
