/* Tells a host program which bucket a particle is in. */
#include "core/tracker/tracker.h"
#include "physics/rf/acceptance.h"

#include <math.h>

struct kd_buckets {
    kd_acceptance *all;
    double rate, lead; /* a steered wave at dt is the programmed one at dt (1 + rate) + lead */
    double low, high;  /* eV, as in the table but with the steering */
    double per_period; /* 1/s; NaN without buckets */
    double round;      /* points in a turn of a periodic ring, and otherwise 0 */
};

static bool read_steering(kd_tracker *tracker, kd_buckets *buckets, GError **error)
{
    const kd_store *store = NULL;
    for (int i = 0; !store && i < tracker->model->element_count; i++)
        if (tracker->model->elements[i].instance.plugin->rf_gain)
            store = kd_element_find_borrowed(&tracker->model->elements[i], "steering");
    double steering[2] = {0};
    kd_backend *backend = tracker->backend;
    if (store && kd_store_size(store) == sizeof steering &&
        !backend->class->read(backend, steering, backend->memory.arena + store->offset,
                              sizeof steering, error))
        return false;
    buckets->rate = steering[0];
    buckets->lead = steering[1];
    return true;
}

kd_buckets *kd_buckets_new(kd_tracker *tracker, kd_error **error)
{
    KD_ENTER(error, NULL, tracker);
    const kd_model *model = tracker->model;
    const kd_position here = tracker->position;
    kd_buckets buckets = {0};
    if (!kd_tracker_wait(tracker, error) || !read_steering(tracker, &buckets, kd_gerror(error)))
        return NULL;
    g_autoptr(kd_survey) survey = kd_survey_of_turn(tracker->model, &tracker->schedule, here.turn);
    buckets.all = kd_acceptance_new(survey, (int)here.element, 0, true);
    if (!buckets.all) {
        (void)kd_check_room(INFINITY, model->reader.root.key, kd_gerror(error));
        return NULL;
    }
    const kd_bucket_table *table = &buckets.all->table;
    const double shift = -buckets.rate * survey->start.period / kd_slip_of(&survey->start);
    buckets.per_period = buckets.all->holds_beam && table->scale > 0 ? 1 / table->period : NAN;
    buckets.low = table->low + fmin(0, shift);
    buckets.high = table->high + fmax(0, shift);
    if (model->ring.periodic)
        buckets.round = round(survey->start.period / table->period) * (double)buckets.all->points;
    return g_memdup2(&buckets, sizeof buckets);
}

void kd_buckets_free(kd_buckets *buckets)
{
    if (!buckets)
        return;
    kd_acceptance_free(buckets->all);
    g_free(buckets);
}

bool kd_buckets_exist(const kd_buckets *buckets)
{
    KD_REQUIRE(NULL, false, buckets);
    return !isnan(buckets->per_period);
}

double kd_buckets_find(const kd_buckets *buckets, double dt, double dE)
{
    KD_REQUIRE(NULL, NAN, buckets);
    const kd_acceptance *all = buckets->all;
    const double periods = (dt + dt * buckets->rate + buckets->lead) * buckets->per_period;
    if (!isfinite(periods))
        return NAN;
    const double whole = floor(periods), position = (periods - whole) * (double)all->points;
    const int64_t cell = MIN((int64_t)position, all->points - 1);
    const double part = position - (double)cell;
    const double depth = all->depth[cell] + part * (all->depth[cell + 1] - all->depth[cell]);
    const double mean = dE - all->table.shear * dt - all->lead[cell] -
                        part * (all->lead[cell + 1] - all->lead[cell]);
    const double speed = all->table.scale * (mean - CLAMP(mean, buckets->low, buckets->high));
    if (!(speed * speed < depth))
        return NAN;
    const double start = whole * (double)all->points + (double)all->owner[cell];
    return buckets->round > 0 ? start - buckets->round * floor(start / buckets->round) : start;
}
