#include "grid.h"

#include <math.h>

void kd_image_grid_init(kd_image_grid *grid, const kd_shot *shot)
{
    *grid = (kd_image_grid){.bins = shot->bins,
                            .from = shot->from,
                            .dt_bin = shot->bin_width,
                            .synchronous_dt = NAN,
                            .heights = g_new0(double, shot->bins + 1),
                            .low = g_new0(int64_t, shot->bins),
                            .high = g_new0(int64_t, shot->bins)};
}

void kd_image_grid_clear(kd_image_grid *grid)
{
    g_free(grid->heights);
    g_free(grid->low);
    g_free(grid->high);
}

/* A particle at each edge, for one turn. */
static bool go_round(const kd_image_grid *grid, kd_tracker *tracker, kd_position place,
                     double energy, double *dt, double *dE, kd_error **error)
{
    const int64_t edges = grid->bins + 1;
    for (int64_t i = 0; i < edges; i++) {
        dt[i] = grid->from + (double)i * grid->dt_bin;
        dE[i] = energy;
    }
    return kd_tracker_new_beam(tracker, edges, error) &&
           kd_tracker_write(tracker, "dt", 0, edges, dt, error) &&
           kd_tracker_write(tracker, "dE", 0, edges, dE, error) &&
           kd_tracker_track_range(tracker, place, (kd_position){place.turn + 1, place.element},
                                  error) &&
           kd_tracker_read(tracker, "dt", 0, edges, dt, error) &&
           kd_tracker_read(tracker, "dE", 0, edges, dE, error);
}

/* The eV that a turn adds at each edge, and the s that it adds to dt for each eV. Two beams find
 * that slope, so that both meet the same random kicks. */
static bool probe(const kd_image_grid *grid, kd_tracker *tracker, kd_position place, double *gains,
                  double *slip, GError **failure)
{
    kd_error **error = (kd_error **)failure;
    const int64_t edges = grid->bins + 1;
    const kd_reference *reference = kd_tracker_get_reference_at(tracker, place, error);
    if (!reference)
        return false;
    if (grid->dt_bin > reference->period)
        return kd_fail(
            failure, KD_ERROR_INPUT,
            "the profiles' bins of %g s are longer than a turn of %g s; give their centres in s",
            grid->dt_bin, reference->period);
    const double step = 1e-6 * reference->beta * reference->momentum;
    g_autofree double *above = g_new(double, edges), *on = g_new(double, edges);
    if (!kd_tracker_set_device(tracker, "cpu", error) ||
        !go_round(grid, tracker, place, step, above, gains, error) ||
        !go_round(grid, tracker, place, 0, on, gains, error))
        return false;
    *slip = (above[edges / 2] - on[edges / 2]) / step;
    return true;
}

/* H = slip dE^2/2 - the integral of the gain over dt is constant on an orbit. The orbits that close
 * within the window fill that potential as water would. */
bool kd_image_grid_survey(kd_image_grid *grid, kd_tracker *tracker, kd_position place,
                          GError **error)
{
    const int64_t bins = grid->bins;
    g_autofree double *gains = g_new0(double, bins + 1), *potential = g_new0(double, bins + 1);
    g_autofree double *left_rim = g_new0(double, bins + 1);
    double slip = 0, right_rim = -INFINITY, highest = 0;
    if (!probe(grid, tracker, place, gains, &slip, error))
        return false;
    for (int64_t i = 1; i <= bins; i++) {
        potential[i] = potential[i - 1] - (gains[i - 1] + gains[i]) / 2 * grid->dt_bin / slip;
        left_rim[i] = fmax(left_rim[i - 1], potential[i]);
    }
    int64_t deepest = 0;
    for (int64_t i = bins; i >= 0; i--) {
        right_rim = fmax(right_rim, potential[i]);
        const double height = sqrt(2 * (fmin(left_rim[i], right_rim) - potential[i]));
        grid->heights[i] = isfinite(height) ? height : 0;
        deepest = grid->heights[i] > highest ? i : deepest;
        highest = fmax(highest, grid->heights[i]);
    }
    if (highest > 0) {
        const int64_t i = gains[deepest] * slip > 0 ? deepest : deepest - 1;
        const double share = fmax(0, fmin(1, gains[i] / (gains[i] - gains[i + 1])));
        grid->synchronous_dt = grid->from + ((double)i + share) * grid->dt_bin;
    }
    if (grid->dE_bin == 0)
        grid->dE_bin = 2 * highest / (double)bins;
    return true;
}

/* A tomoscope's rule, which leaves out the lowest row. */
void kd_image_grid_choose_cells(kd_image_grid *grid, bool whole, int64_t first, int64_t end)
{
    const int64_t bins = grid->bins;
    bool cut = whole;
    for (int64_t i = 0; i < bins; i++) {
        const double reach = fmin(grid->heights[i], grid->heights[i + 1]) / grid->dE_bin;
        grid->high[i] = whole ? bins : (int64_t)fmin((double)bins, (double)bins / 2 + reach);
        cut |= (i < first || i >= end) && 2 * grid->high[i] > bins;
    }
    grid->cells = 0;
    for (int64_t i = 0; i < bins; i++) {
        grid->low[i] = MAX(1, bins - grid->high[i] + cut);
        if (i < first || i >= end || grid->high[i] < grid->low[i])
            grid->high[i] = grid->low[i];
        grid->cells += grid->high[i] - grid->low[i];
    }
}
