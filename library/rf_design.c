/* The RF and its bucket in any turn, and the turn of a time. */
#include "core/tracker/tracker.h"
#include "physics/rf/bucket.h"

#include <math.h>

typedef struct {
    kd_schedule replay; /* of a turn before the last change, which the tracker must not forget */
    kd_survey *survey;
} visit;

static void visit_clear(visit *there)
{
    g_clear_pointer(&there->survey, kd_survey_free);
    if (there->replay.model)
        kd_schedule_clear(&there->replay);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(visit, visit_clear)

static bool visit_turn(visit *there, kd_tracker *tracker, int64_t turn, GError **error)
{
    kd_model *model = tracker->model;
    kd_schedule *schedule = &tracker->schedule;
    if (!kd_check_position(model, &(kd_position){turn, 0}, error))
        return false;
    if (turn < schedule->origin.clock.start.turn) {
        kd_schedule_init(&there->replay, model, schedule->weight);
        schedule = &there->replay;
    }
    there->survey = kd_survey_of_turn(model, schedule, turn);
    return !schedule->fault || schedule->fault_turn > turn ||
           kd_fail(error, KD_ERROR_INPUT, "%s", schedule->fault->message);
}

bool kd_tracker_find_bucket(kd_tracker *tracker, int64_t turn, double dt,
                            kd_bucket_figures *figures, kd_error **error)
{
    KD_ENTER(error, false, tracker, figures);
    g_auto(visit) there = {0};
    if (isinf(dt))
        return kd_fail(kd_gerror(error), KD_ERROR_INPUT, "no bucket is at dt = %g s", dt);
    if (!visit_turn(&there, tracker, turn, kd_gerror(error)))
        return false;
    const kd_survey *survey = there.survey;
    const kd_reference *start = &survey->start;
    kd_bucket bucket;
    if (isnan(start->slip_factor) || !kd_survey_find_bucket(survey, dt, 0, &bucket) ||
        !bucket.holds_ramp)
        bucket = (kd_bucket){.center = NAN, .tune = NAN};
    *figures = (kd_bucket_figures){.time = start->time,
                                   .momentum = start->momentum,
                                   .period = start->period,
                                   .slip = kd_slip_of(start),
                                   .energy_gain = survey->ramp_gain,
                                   .rf_period = survey->rf_period,
                                   .shortest_period = survey->shortest_period,
                                   .center = bucket.center,
                                   .tune = bucket.tune,
                                   .half_height = bucket.half_height,
                                   .area = bucket.area};
    return true;
}

bool kd_tracker_sample_rf(kd_tracker *tracker, int64_t turn, double from, double step, size_t count,
                          double *gain, kd_error **error)
{
    KD_ENTER(error, false, tracker, gain);
    g_auto(visit) there = {0};
    if (!visit_turn(&there, tracker, turn, kd_gerror(error)))
        return false;
    for (size_t k = 0; k < count; k++)
        gain[k] = kd_survey_gain(there.survey, from + (double)k * step);
    return true;
}

int64_t kd_tracker_find_turn(kd_tracker *tracker, double time, kd_error **error)
{
    KD_ENTER(error, -1, tracker);
    enum { MOST_TURNS = 2000000000 }; /* that the clock is run for, one by one */
    const kd_ring *ring = &tracker->model->ring;
    kd_clock clock = tracker->schedule.origin.clock;
    if (time < clock.start.time)
        kd_clock_start(&clock, ring, 0);
    if (!(time >= ring->start_time &&
          (time - clock.start.time) / clock.start.period < (double)MOST_TURNS)) {
        kd_set_error(kd_gerror(error), KD_ERROR_INPUT,
                     "no turn is found for %g s; give a time from the ring's start_time of %g s "
                     "on, and within %d turns",
                     time, ring->start_time, MOST_TURNS);
        return -1;
    }
    /* The clock's sum is rounded, which must not cost a turn. */
    while (clock.start.time < time - 1e-3 * clock.start.period)
        kd_clock_advance(&clock, ring);
    return clock.start.turn;
}
