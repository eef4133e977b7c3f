/* Whether single precision can follow the beam. A drift adds a small step to a large dt, and a
 * float rounds that sum: what matters is the step in units of dt's last place. */
#include "tracker.h"

#include <float.h>
#include <math.h>

/* docs/performance.md has the errors measured at these ratios. */
enum { REFUSED_BELOW = 32, WARNED_BELOW = 2048 };
enum { RUNS = 64, RUN_LENGTH = 64, ENERGIES = 9 };

/* From runs of particles spread evenly through the beam, so that every part of a train is seen. */
static bool sample_beam(kd_tracker *tracker, double *farthest, double *rms_dE, GError **error)
{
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

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* s/eV in a turn: the median over the run, since the moments near transition are no guide. */
static double typical_slip(const kd_model *model)
{
    double slips[ENERGIES];
    const int64_t turns = MAX(model->turns, 0);
    kd_clock clock;
    kd_clock_start(&clock, &model->ring, 0);
    for (int i = 0; i < ENERGIES; i++) {
        kd_clock_leap(&clock, &model->ring, turns * i / (ENERGIES - 1));
        const kd_reference *at = &clock.start;
        const double slip = isnan(at->slip_factor) ? 1 / (at->gamma * at->gamma) : at->slip_factor;
        slips[i] = fabs(at->period * slip / (at->beta * at->beta * at->energy));
    }
    qsort(slips, ENERGIES, sizeof *slips, compare);
    return slips[ENERGIES / 2];
}

bool kd_tracker_check_resolution(kd_tracker *tracker, GError **error)
{
    kd_model *model = tracker->model;
    double farthest = 0, rms_dE = 0, shortest_arc = INFINITY, pieces = 0;
    if (model->real_size != sizeof(float) || kd_tracker_get_particle_count(tracker) == 0)
        return true;
    if (!sample_beam(tracker, &farthest, &rms_dE, error))
        return false;
    for (int i = 0; i < model->element_count; i++) {
        if (model->elements[i].arc_length > 0)
            shortest_arc = fmin(shortest_arc, model->elements[i].arc_length);
        pieces += model->elements[i].length != 0;
    }
    shortest_arc = fmin(shortest_arc, model->ring.circumference / pieces);
    /* A beam with no energy spread yet gets one from the first kicks; take a narrow one. */
    const double spread = fmax(rms_dE, 1e-5 * kd_tracker_get_reference(tracker)->momentum);
    const double step = typical_slip(model) * spread * shortest_arc / model->ring.circumference;
    const double last_place = ldexp(FLT_EPSILON, ilogb(fmax(farthest, FLT_MIN)));
    if (step >= WARNED_BELOW * last_place)
        return true;
    g_autofree char *facts = g_strdup_printf("at dt = %.3g s a float has steps of %.2g s, and a "
                                             "drift moves a typical particle by %.2g s",
                                             farthest, last_place, step);
    if (step < REFUSED_BELOW * last_place)
        return kd_fail_at(error, &model->reader.root,
                          "single precision cannot resolve the motion: %s; use double precision",
                          facts);
    kd_warn_at(&model->warnings, &model->reader.root,
               "single precision is coarse here: %s; check the result against double", facts);
    return true;
}
