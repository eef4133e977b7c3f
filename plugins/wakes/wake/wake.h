/* The parameters of a wake, and what either way of sampling makes of them. */
#pragma once

#include "../near_table.h"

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
    wake_layout layout;
    double from, to, first_beta; /* s, s */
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

static int64_t others_length(const wake *w)
{
    return (w->turns - 1 + w->future) * w->count * w->stride;
}

static double time_of(const wake *w, int64_t lag, double age)
{
    return (double)(lag - (w->layout.bins - 1)) * w->layout.width + age;
}

/* Whether a part is anywhere other than 0 in so many passages; it fails where that is not known. */
static bool check_part(const wake *w, int64_t index, kd_wake_part part, int64_t passages,
                       bool *acts, kd_setup *setup)
{
    for (int64_t i = 0; i < passages * lags_of(w); i++) {
        const int64_t age = i / lags_of(w);
        const double time = time_of(w, i % lags_of(w), (double)age * w->layout.period);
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
