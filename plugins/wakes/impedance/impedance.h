/* The parameters of an impedance, and what either way of sampling makes of them. */
#pragma once

#include "../near_table.h"
#include "../train_plan.h"

enum { CONVERGED, POINTS };
enum { AUTOMATIC, ONE_TURN, ON_GRID, BY_PHASOR };

typedef struct {
    const char *profile;
    kd_sources sources;
    int sampling, multi_turn;
    double factor, frequency_resolution, wake_length;
    int64_t every, record_every;

    const kd_buffer *counts;
    wake_layout layout;
    window_train train;
    wake_plan plan;   /* with points, only its modes are set */
    near_table near;  /* with points, only its size; no stride if no lag needs a row */
    double *response; /* for the core's convolution; with points, also that of moving windows */
    int64_t moving_count;
    kd_mode *moving; /* of the sources that follow programs, in the present turn */

    /* With points. */
    int64_t points;                /* of the memory on a grid, or 0 */
    const kd_transform *transform; /* of the spectrum route, or NULL */
    bool *rings;                   /* for each source: whether it goes as modes */
} impedance;

static double z_over_n_of(const impedance *z)
{
    double sum = 0;
    for (const kd_source *source = z->sources.items; source < z->sources.items + z->sources.count;
         source++)
        sum += source->plugin->z_over_n ? source->plugin->z_over_n(source->self) : 0;
    return sum;
}
