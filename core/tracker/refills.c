/* Ends a stretch of turns where a formula fails, or changes what a buffer holds. */
#include "tracker.h"

static bool refills_alike(const kd_model *model, const kd_window *window, int64_t one,
                          int64_t other)
{
    const kd_reference *a = &window->clocks[one - window->first_turn].start,
                       *b = &window->clocks[other - window->first_turn].start;
    g_autofree double *values = g_new(double, model->refilling->len);
    for (guint i = 0; i < model->refilling->len; i++)
        values[i] = kd_use_value(model->refilling->pdata[i], a->turn, a->time);
    for (guint i = 0; i < model->refilling->len; i++)
        if (!kd_same_bits(values[i], kd_use_value(model->refilling->pdata[i], b->turn, b->time)))
            return false;
    return true;
}

int64_t kd_tracker_last_alike(const kd_tracker *tracker, const kd_window *window, int64_t turn,
                              int64_t farthest)
{
    const int64_t step = farthest < turn ? -1 : 1;
    if (tracker->schedule.fault && tracker->schedule.fault_turn > turn)
        farthest = MIN(farthest, tracker->schedule.fault_turn - 1);
    if (tracker->model->refilling->len == 0)
        return farthest;
    while (turn != farthest && refills_alike(tracker->model, window, turn, turn + step))
        turn += step;
    return turn;
}

bool kd_tracker_refill(kd_tracker *tracker, const kd_window *window, int64_t turn, GError **error)
{
    const kd_model *model = tracker->model;
    kd_backend *backend = tracker->backend;
    if (model->refilling->len == 0)
        return true;
    /* Reading waits for the device, which may still be at work with the old contents. */
    bool done = kd_model_follow(model, &window->clocks[turn - window->first_turn], error) &&
                backend->class->read(backend, &(uint64_t){0}, backend->memory.status,
                                     sizeof(uint64_t), error);
    for (guint i = 0; done && i < model->stores->len; i++) {
        const kd_store *store = model->stores->pdata[i];
        done = !store->refilled ||
               backend->class->write(backend, backend->memory.arena + store->offset,
                                     store->buffer.initial, kd_store_size(store), error);
    }
    return done;
}
