/* Draws the lattice's bunches, and injects those that come later. */
#include "tracker.h"

/* The part of the beam that belongs to a bunch: `*first` and the count. */
static int64_t share_of(const kd_particles *beam, const kd_bunch *bunch, int64_t *first)
{
    *first = CLAMP(bunch->first - beam->first_id, 0, beam->count);
    return CLAMP(bunch->first + bunch->particles - beam->first_id, 0, beam->count) - *first;
}

static bool hold_back(kd_backend *backend, const kd_bunch *bunch, GError **error)
{
    int64_t first = 0;
    const int64_t count = share_of(&backend->memory.beam, bunch, &first);
    g_autofree int64_t *states = g_new(int64_t, MIN(count, KD_STAGING));
    for (int64_t i = 0; i < MIN(count, KD_STAGING); i++)
        states[i] = KD_NOT_INJECTED;
    for (int64_t done = 0; done < count; done += KD_STAGING)
        if (!kd_write_states(backend, first + done, MIN(KD_STAGING, count - done), states, error))
            return false;
    return true;
}

char *kd_distribution_row(const kd_model *model, int64_t bunch)
{
    const kd_element *distribution = model->distribution;
    const kd_instance *instance = &distribution->instance;
    char *row = g_malloc0(distribution->constants_size + 1);
    kd_element_point_at_tables(distribution, row, true);
    instance->plugin->draw(instance->self, &model->beam.list[bunch], bunch, row);
    kd_element_point_at_tables(distribution, row, false);
    return row;
}

/* For the time of its pass, the bunch is the back end's whole beam. */
static bool draw_bunch(kd_tracker *tracker, int64_t index, const kd_pass *pass, GError **error)
{
    const kd_model *model = tracker->model;
    kd_backend *backend = tracker->backend;
    const kd_particles whole = backend->memory.beam;
    int64_t first = 0;
    const int64_t count = share_of(&whole, &model->beam.list[index], &first);
    if (count == 0)
        return true;
    kd_particles *part = &backend->memory.beam;
    part->count = count;
    part->first_id += first;
    part->state = whole.state ? whole.state + first : NULL;
    for (guint c = 0; c < model->columns->len; c++)
        part->columns[c] = (char *)whole.columns[c] + (size_t)first * model->real_size;
    g_autofree char *row = kd_distribution_row(model, index);
    const kd_window window = {
        .turns = 1, .row_size = model->distribution->constants_size, .rows = row};
    const bool done =
        backend->class->begin(backend, &window, error) && backend->class->run(backend, pass, error);
    backend->window = NULL;
    backend->memory.beam = whole;
    return done;
}

bool kd_tracker_draw_bunches(kd_tracker *tracker, GError **error)
{
    const kd_model *model = tracker->model;
    const GArray *stages = model->distribution->stages;
    kd_backend *backend = tracker->backend;
    g_autofree kd_step *steps = g_new0(kd_step, stages->len + 1);
    const kd_pass pass = {.steps = steps, .step_count = (int)stages->len};
    for (int i = 0; i < pass.step_count; i++)
        steps[i].stage = &g_array_index(stages, kd_stage, i);
    kd_model_follow_programs(model, kd_schedule_seek(&tracker->schedule, 0));
    for (int64_t i = 0; i < model->beam.count; i++)
        if (!draw_bunch(tracker, i, &pass, error) ||
            (model->beam.list[i].turn > 0 && !hold_back(backend, &model->beam.list[i], error)))
            return false;
    for (guint i = 0; i < model->stores->len; i++) {
        const kd_store *store = model->stores->pdata[i];
        if (store->charged && !backend->class->write(backend, backend->memory.arena + store->offset,
                                                     store->charged, kd_store_size(store), error))
            return false;
    }
    backend->memory.beam.lent_state = model->beam.last_injection > 0;
    return backend->class->read(backend, tracker->status, backend->memory.status,
                                kd_status_size(model), error);
}

/* The turn of the bunch that has this id, or -1. */
static int64_t turn_of(const kd_beam_request *request, uint64_t id)
{
    int64_t low = 0;
    for (int64_t high = request->count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if ((uint64_t)request->list[middle].first <= id)
            low = middle;
        else
            high = middle;
    }
    const kd_bunch *bunch = &request->list[low];
    return id - (uint64_t)bunch->first < (uint64_t)bunch->particles ? bunch->turn : -1;
}

/* Those of `count` particles from `first` on whose turn is after `done`, and has come. */
static bool wake(kd_tracker *tracker, int64_t first, int64_t count, int64_t done, GError **error)
{
    kd_backend *backend = tracker->backend;
    const uint64_t first_id = (uint64_t)backend->memory.beam.first_id;
    g_autofree int64_t *states = g_new(int64_t, MIN(count, KD_STAGING)),
                       *ids = g_new(int64_t, MIN(count, KD_STAGING));
    for (int64_t at = first; at < first + count; at += KD_STAGING) {
        const int64_t part = MIN(KD_STAGING, first + count - at);
        bool changed = false;
        if (!kd_read_states(backend, at, part, states, error) ||
            !kd_read_ids(backend, at, part, ids, error))
            return false;
        for (int64_t i = 0; i < part; i++) {
            const int64_t turn = states[i] == KD_NOT_INJECTED
                                     ? turn_of(&tracker->model->beam, first_id + (uint64_t)ids[i])
                                     : -1;
            if (turn <= done || turn > tracker->injected)
                continue;
            states[i] = 1;
            changed = true;
            tracker->woken = MAX(tracker->woken, turn);
        }
        if (changed && !kd_write_states(backend, at, part, states, error))
            return false;
    }
    return true;
}

bool kd_tracker_inject(kd_tracker *tracker, int64_t turn, GError **error)
{
    const kd_beam_request *request = &tracker->model->beam;
    const kd_particles *beam = &tracker->backend->memory.beam;
    const int64_t done = turn < tracker->injected ? 0 : tracker->injected;
    tracker->injected = turn;
    if (!beam->state || kd_next_injection(&tracker->model->beam, done) > turn)
        return true;
    /* With ids of the caller's, a bunch's particles may be anywhere. */
    if (beam->ids)
        return wake(tracker, 0, beam->count, done, error);
    for (int64_t i = 0, first = 0; i < request->count; i++) {
        const int64_t count = share_of(beam, &request->list[i], &first);
        if (request->list[i].turn > done && request->list[i].turn <= turn &&
            !wake(tracker, first, count, done, error))
            return false;
    }
    return true;
}
