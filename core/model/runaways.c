#include "model.h"

#include <math.h>

/* In periods and in the momentum: far beyond any stray, and within the sums of the monitors. */
static const double farthest = 1e15;

kd_bounds kd_model_bounds(const kd_model *model, const kd_reference *start)
{
    kd_bounds bounds = {.spoilt = model->written_columns, .marks = model->can_lose};
    for (guint c = 0; c < model->columns->len; c++) {
        const bool across =
            g_strv_contains(KD_WORDS("x", "px", "y", "py"), model->columns->pdata[c]);
        const double bound = c == 0                     ? farthest * start->period
                             : c == KD_COLUMN_OF_ENERGY ? farthest * start->momentum
                             : across                   ? model->ring.runaway_bound
                                                        : INFINITY;
        bounds.narrow[c] = bound < FLT_MAX && !model->for_probes ? (float)bound : INFINITY;
        bounds.wide[c] = bounds.narrow[c];
    }
    return bounds;
}
