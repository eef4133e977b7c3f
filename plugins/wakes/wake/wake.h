/* The parameters of a wake, and what either way of sampling makes of them. */
#pragma once

#include "../near_table.h"
#include "../train_plan.h"

enum { CONVERGED, POINTS };

typedef struct {
    kd_wake_part part;
    bool follows_speed;
    wake_plan plan;  /* with points, only its modes are set */
    near_table near; /* if converged */
} wake_channel;

typedef struct {
    const char *slices;
    kd_sources sources;
    int sampling;
    int64_t turns; /* passages that are summed; as given, it may be KD_WORD(0) */

    const kd_buffer *sums;
    kd_buffer bins; /* their shape */
    wake_layout layout;
    window_train train;
    double first_beta;
    bool automatic;
    int64_t future, stride, mode_count;
    int count;
    wake_channel *channels;
    double *others; /* with points, as in turn 0 */
} wake;

static int64_t lags_of(const wake *w)
{
    return 2 * w->layout.bins - 1;
}

static bool is_train(const wake *w)
{
    return w->layout.moves;
}

static int64_t others_length(const wake *w)
{
    return w->count *
           (is_train(w) ? values_a_channel(&w->train) : (w->turns - 1 + w->future) * w->stride);
}

/* s from the first window of the oldest passage to the last of this one. */
static double oldest_delay(const wake *w)
{
    return (double)(w->turns - 1) * w->layout.period +
           (window_start(&w->bins, w->layout.windows - 1) - window_start(&w->bins, 0));
}

static double time_of(const wake *w, int64_t lag, double age)
{
    return (double)(lag - (w->layout.bins - 1)) * w->layout.width + age;
}

/* Whether a part is anywhere other than 0 in so many passages; it fails where that is not known. */
static bool check_part(const wake *w, int64_t index, kd_wake_part part, int64_t passages,
                       bool *acts, kd_setup *setup)
{
    const bool along_train = is_train(w) && !w->automatic;
    for (int64_t i = 0; i < (passages + along_train) * lags_of(w); i++) {
        const int64_t age = i / lags_of(w);
        const double time = time_of(
            w, i % lags_of(w), age < passages ? (double)age * w->layout.period : oldest_delay(w));
        const double value = part_of(&w->sources.items[index], part, time);
        if (!isfinite(value))
            return setup->fail(setup, key_of(index).text,
                               "its wake is not known %g s behind a slice; extend it, or lower "
                               "\"turns\" or the slices' span",
                               time);
        *acts |= value != 0;
    }
    return true;
}
