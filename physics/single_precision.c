/* Whether single precision can follow the beam. A drift adds a small step to a large dt, and a
 * float rounds that sum: what matters is the step in units of dt's last place. */
#include "physics.h"

#include <float.h>
#include <math.h>

/* docs/performance.md has the errors measured at these ratios. */
enum { REFUSED_BELOW = 32, WARNED_BELOW = 2048 };
enum { ENERGIES = 9 };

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

bool kd_judge_precision(kd_model *model, const kd_reference *reference, double farthest,
                        double rms_dE, GError **error)
{
    double shortest_arc = INFINITY, pieces = 0;
    for (int i = 0; i < model->element_count; i++) {
        if (model->elements[i].arc_length > 0)
            shortest_arc = fmin(shortest_arc, model->elements[i].arc_length);
        pieces += model->elements[i].length != 0;
    }
    shortest_arc = fmin(shortest_arc, model->ring.circumference / pieces);
    /* A beam with no energy spread yet gets one from the first kicks; take a narrow one. */
    const double spread = fmax(rms_dE, 1e-5 * reference->momentum);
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
