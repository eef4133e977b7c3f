/* What is read off an image: its moments, its emittances, and a beam. */
#include "tomograph.h"

#include <kickdrift/kernel/random.h>
#include <math.h>
#include <string.h>

void kd_scale_to_one(double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    for (int64_t i = 0; sum > 0 && i < count; i++)
        values[i] /= sum;
}

/* In bins, of a projection whose sum is 1. */
static void find_moments(const double *projection, int64_t bins, double *mean, double *sigma)
{
    double squares = 0;
    *mean = 0;
    for (int64_t i = 0; i < bins; i++)
        *mean += projection[i] * ((double)i + 0.5);
    for (int64_t i = 0; i < bins; i++)
        squares += projection[i] * pow((double)i + 0.5 - *mean, 2);
    *sigma = sqrt(squares);
}

/* The cells, by falling density, before the one at which their sum reaches `share`. It selects
 * where sorting would take a fifth of a shot's time on a GPU, and overwrites `cells`. */
static double count_densest(double *cells, int64_t count, double share)
{
    double taken = 0;
    while (count > 0) {
        const double pivot = cells[count / 2];
        double denser = 0, denser_sum = 0, equal = 0;
        for (int64_t i = 0; i < count; i++) {
            denser += cells[i] > pivot;
            denser_sum += cells[i] > pivot ? cells[i] : 0;
            equal += cells[i] == pivot;
        }
        const bool among_denser = denser_sum >= share;
        if (!among_denser) {
            if (denser_sum + equal * pivot >= share)
                return taken + denser + ceil((share - denser_sum) / pivot) - 1;
            share -= denser_sum + equal * pivot;
            taken += denser + equal;
        }
        int64_t kept = 0;
        for (int64_t i = 0; i < count; i++) {
            cells[kept] = cells[i];
            kept += among_denser ? cells[i] > pivot : cells[i] < pivot;
        }
        count = kept;
    }
    return taken;
}

bool kd_tomograph_measure(kd_tomograph *tomograph, GError **error)
{
    kd_reconstruction *result = &tomograph->result;
    const int64_t bins = result->bins;
    const size_t bytes = (size_t)(bins * bins) * sizeof(double);
    g_autoptr(kd_doubles) cells = kd_host_allocate((double)bytes);
    if (!cells)
        return kd_fail(error, KD_ERROR_RUN, "no memory for a copy of the image");
    g_autofree double *times = g_new0(double, bins), *energies = g_new0(double, bins);
    for (int64_t i = 0; i < bins; i++)
        for (int64_t j = 0; j < bins; j++) {
            times[i] += result->image[i * bins + j];
            energies[j] += result->image[i * bins + j];
        }
    double mean = 0, sigma = 0;
    find_moments(times, bins, &mean, &sigma);
    result->mean_dt = result->dt_from + mean * result->dt_bin;
    result->sigma_dt = sigma * result->dt_bin;
    find_moments(energies, bins, &mean, &sigma);
    result->mean_dE = (mean - (double)bins / 2) * result->dE_bin;
    result->sigma_dE = sigma * result->dE_bin;
    result->emittance_rms = G_PI * result->sigma_dt * result->sigma_dE;
    result->emittance_90 = count_densest(memcpy(cells, result->image, bytes), bins * bins, 0.9) *
                           result->dt_bin * result->dE_bin;
    result->dp_over_p_rms = result->sigma_dE / tomograph->energy_over_dp;
    return true;
}

bool kd_tomograph_require_result(const kd_tomograph *tomograph, GError **error)
{
    return tomograph->has_result ||
           kd_fail(error, KD_ERROR_INPUT, "there is no image yet; reconstruct a shot first");
}

bool kd_tomograph_sample(const kd_tomograph *tomograph, int64_t count, uint32_t seed, double *dt,
                         double *dE, kd_error **error)
{
    KD_ENTER(error, false, tomograph);
    if (count > 0)
        KD_REQUIRE(error, false, dt, dE);
    const kd_reconstruction *result = &tomograph->result;
    const int64_t bins = result->bins, cells = bins * bins;
    if (!kd_tomograph_require_result(tomograph, kd_gerror(error)))
        return false;
    g_autoptr(kd_doubles) below = kd_host_allocate((double)(cells + 1) * sizeof(double));
    if (!below)
        return kd_fail(kd_gerror(error), KD_ERROR_RUN, "no memory for a copy of the image");
    for (int64_t cell = 0; cell < cells; cell++)
        below[cell + 1] = below[cell] + result->image[cell];
    for (int64_t particle = 0; particle < count; particle++) {
        const kd_event event = {.id = (uint64_t)particle};
        const double drawn = kd_random_uniform(event, seed, 0).first * below[cells];
        const kd_pair within = kd_random_uniform(event, seed, 1);
        int64_t low = 0;
        for (int64_t high = cells; high - low > 1;) {
            const int64_t middle = low + (high - low) / 2;
            if (below[middle] < drawn)
                low = middle;
            else
                high = middle;
        }
        const int64_t i = low / bins, j = low % bins;
        dt[particle] = result->dt_from + ((double)i + within.first) * result->dt_bin;
        dE[particle] = tomograph->grid.dE_offset +
                       ((double)j + within.second - (double)bins / 2) * result->dE_bin;
    }
    return true;
}
