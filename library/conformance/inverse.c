/* Whether the inverses that an element declares bring its particles back. */
#include "trial.h"

#include <math.h>

static const double tolerance = 1e-9; /* of the largest value in a column */

static bool declares_inverse(const kd_element *element)
{
    for (guint i = 0; i < element->stages->len; i++)
        if (g_array_index(element->stages, kd_stage, i).inverse)
            return true;
    return false;
}

/* Over the particles that live. */
static double miss(const kd_particles *beam, guint column, const double *before)
{
    const double *after = beam->columns[column];
    double worst = 0, largest = 0;
    for (int64_t i = 0; i < beam->count; i++)
        if (!beam->state || beam->state[i] > 0) {
            worst = isnan(after[i]) ? INFINITY : fmax(worst, fabs(after[i] - before[i]));
            largest = fmax(largest, fabs(before[i]));
        }
    return worst / (largest > 0 ? largest : 1);
}

bool kd_check_inverse(kd_trial *trial, GError **error)
{
    g_autoptr(kd_tracker) tracker = kd_trial_start(trial, (kd_setting){0}, error);
    if (!tracker)
        return false;
    const kd_model *model = tracker->model;
    const kd_element *subject = kd_trial_subject(trial, model);
    if (subject == model->distribution || !declares_inverse(subject))
        return kd_trial_skip(trial, "it declares none");
    const kd_particles *beam = &tracker->backend->memory.beam;
    const kd_position front = {1, subject - model->elements}, back = {1, front.element + 1};
    if (!kd_tracker_track_range(tracker, (kd_position){0, 0}, front, (kd_error **)error))
        return false;
    g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func(g_free);
    for (guint c = 0; c < model->columns->len; c++)
        g_ptr_array_add(before, g_memdup2(beam->columns[c], (size_t)beam->count * sizeof(double)));
    g_autoptr(GError) obstacle = NULL;
    if (!kd_tracker_track_range(tracker, front, back, (kd_error **)error))
        return false;
    if (!kd_tracker_track_back(tracker, back, front, (kd_error **)&obstacle))
        return kd_trial_skip(trial, obstacle->message);
    double worst = 0;
    for (guint c = 0; c < model->columns->len; c++)
        if ((worst = fmax(worst, miss(beam, c, before->pdata[c]))) > tolerance)
            return kd_fail(error, KD_ERROR_INPUT,
                           "forwards and back, %s misses its start by %.2g of its size (the limit "
                           "is %g); mend the inverse, or drop it",
                           (char *)model->columns->pdata[c], worst, tolerance);
    return kd_trial_pass(trial, "to %.1g", worst);
}
