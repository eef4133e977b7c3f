/* Takes stock of the beam that a call tracks: which particles share the intensity, where their ids
 * begin, and how many are no number. */
#include "tracker.h"

#include "core/model/physics.h"

#include <math.h>

static bool starts_run(const kd_tracker *tracker, kd_position from)
{
    return tracker->weighed_count == 0 || !kd_position_before(tracker->run_start, from);
}

/* More particles than the run began with are another beam or an injection, whose weights differ. */
bool kd_tracker_check_growth(const kd_tracker *tracker, kd_position from, GError **error)
{
    const bool goes_on = !starts_run(tracker, from) &&
                         kd_position_before((kd_position){0}, tracker->position) &&
                         !kd_position_before(from, tracker->position);
    if (!goes_on || tracker->pace.particles <= tracker->weighed_count || tracker->count_given ||
        !isnan(tracker->weight) || !kd_tracker_is_collective(tracker))
        return true;
    return kd_fail_at(
        error, KD_AT_KEY(KD_AT_KEY(&tracker->model->reader.root, "beam"), "intensity"),
        "in turn %" G_GINT64_FORMAT " the beam has grown from %" G_GINT64_FORMAT
        " to %" G_GINT64_FORMAT " particles, so their weight is unclear; start another beam "
        "where the run started, in turn %" G_GINT64_FORMAT ", or to add particles set the weight",
        from.turn, tracker->weighed_count, tracker->pace.particles, tracker->run_start.turn);
}

static bool find_lowest_id(kd_backend *backend, int64_t *lowest, GError **error)
{
    const int64_t count = backend->memory.beam.count;
    g_autofree int64_t *ids = g_new(int64_t, MIN(count, KD_STAGING));
    *lowest = G_MAXINT64;
    for (int64_t done = 0; done < count; done += KD_STAGING) {
        const int64_t part = MIN(KD_STAGING, count - done);
        if (!kd_read_ids(backend, done, part, ids, error))
            return false;
        for (int64_t i = 0; i < part; i++)
            *lowest = MIN(*lowest, ids[i]);
    }
    return true;
}

/* Only monitors ask, so other lattices are spared new constants for each batch. A whole beam whose
 * ids begin near 0 has just lost its first particles, or counts from 1. */
static bool find_first_id(const kd_tracker *tracker, int64_t *first, GError **error)
{
    const kd_particles *beam = &tracker->backend->memory.beam;
    int64_t lowest = 0;
    *first = 0;
    if (tracker->team || tracker->model->monitors->len == 0)
        return true;
    if (beam->ids && !find_lowest_id(tracker->backend, &lowest, error))
        return false;
    if (!tracker->is_batch && lowest < beam->count)
        lowest = 0;
    *first = (int64_t)((uint64_t)beam->first_id + (uint64_t)lowest);
    return true;
}

bool kd_tracker_weigh_beam(kd_tracker *tracker, GError **error)
{
    const int64_t count = tracker->total_count;
    const bool starts = starts_run(tracker, tracker->position);
    if (count == 0)
        return true;
    if (!starts && count <= tracker->weighed_count)
        return true;
    int64_t first = 0;
    if (!find_first_id(tracker, &first, error))
        return false;
    if (starts)
        tracker->run_start = tracker->position;
    const int64_t sharing = tracker->count_given ? tracker->weighed_count : count;
    if (sharing != tracker->weighed_count || first != tracker->schedule.first_id) {
        tracker->schedule.first_id = first;
        kd_tracker_share_intensity(tracker, sharing);
    }
    return true;
}

/* A rank looks at its own share alone, and takes the others for its like. */
bool kd_tracker_count_timeless(kd_tracker *tracker, GError **error)
{
    const int64_t count = tracker->backend->memory.beam.count;
    g_autofree double *dt = g_new(double, MIN(count, KD_STAGING));
    double found = 0;
    for (int64_t done = 0; done < count; done += KD_STAGING) {
        const int64_t part = MIN(KD_STAGING, count - done);
        if (!kd_read_column(tracker->backend, 0, done, part, dt, error))
            return false;
        for (int64_t i = 0; i < part; i++)
            found += !isfinite(dt[i]);
    }
    found *= (double)tracker->total_count / (double)MAX(count, 1);
    tracker->timeless = MAX(tracker->timeless, (uint64_t)round(found));
    return true;
}

/* From runs of particles spread evenly through the beam, so that every part of a train is seen. */
static bool sample_beam(kd_tracker *tracker, double *farthest, double *rms_dE, GError **error)
{
    enum { RUNS = 64, RUN_LENGTH = 64 };
    const int64_t count = tracker->backend->memory.beam.count, length = MIN(count, RUN_LENGTH);
    double dt[RUN_LENGTH], dE[RUN_LENGTH], squares = 0, alive = 0;
    int64_t states[RUN_LENGTH];
    for (int64_t run = 0; run < RUNS; run++) {
        const int64_t first = (count - length) * run / (RUNS - 1);
        if (!kd_read_column(tracker->backend, 0, first, length, dt, error) ||
            !kd_read_column(tracker->backend, 1, first, length, dE, error) ||
            !kd_read_states(tracker->backend, first, length, states, error))
            return false;
        for (int64_t i = 0; i < length; i++)
            if (states[i] > 0) {
                *farthest = fmax(*farthest, fabs(dt[i]));
                squares += dE[i] * dE[i];
                alive++;
            }
    }
    *rms_dE = sqrt(squares / alive);
    return true;
}

bool kd_tracker_check_resolution(kd_tracker *tracker, GError **error)
{
    kd_model *model = tracker->model;
    double farthest = 0, rms_dE = 0;
    return model->real_size != sizeof(float) || kd_tracker_get_particle_count(tracker) == 0 ||
           (sample_beam(tracker, &farthest, &rms_dE, error) &&
            model->physics->judge_precision(model, kd_tracker_get_reference(tracker), farthest,
                                            rms_dE, error));
}
