#include "convolution.h"

#include "fft.h"
#include "host.h"

#include <math.h>

/* The last lag in one direction whose tail still matters. */
static int32_t reach(const kd_convolution *convolution, int direction, double negligible)
{
    int32_t lag = direction * (convolution->points - 1);
    for (double tail = 0; lag != 0 && (tail += fabs(convolution->at_lag[lag])) <= negligible;)
        lag -= direction;
    return lag;
}

bool kd_convolution_init(kd_convolution *convolution, int64_t points, const double *response)
{
    double total = 0;
    for (int64_t i = 0; i < 2 * points - 1; i++)
        total += fabs(response[i]);
    *convolution = (kd_convolution){.points = (int32_t)points, .at_lag = response + points - 1};
    /* An FFT's own rounding is a hundred times this. Direct sums drop only zeros. */
    const double negligible = kd_convolution_is_small(convolution) ? 0 : 0x1p-60 * total;
    convolution->first_lag = reach(convolution, -1, negligible);
    convolution->last_lag = reach(convolution, 1, negligible);
    return isfinite(total);
}

bool kd_convolution_is_small(const kd_convolution *convolution)
{
    return convolution->points <= KD_SMALL_CONVOLUTION;
}

int64_t kd_convolution_fft_size(const kd_convolution *convolution)
{
    const int64_t least =
        (int64_t)convolution->points + MAX(convolution->last_lag, -convolution->first_lag);
    /* Sizes that are nearly all factors of two are the fast ones. */
    static const int odd_parts[] = {1, 3, 5, 9};
    int64_t best = G_MAXINT64;
    for (size_t i = 0; i < G_N_ELEMENTS(odd_parts); i++) {
        int64_t size = 2 * (int64_t)odd_parts[i];
        while (size < least)
            size *= 2;
        best = MIN(best, size);
    }
    return best;
}

double *kd_convolution_spectrum(const kd_convolution *convolution, int stride, int offset)
{
    const int64_t size = kd_convolution_fft_size(convolution) / stride;
    double *values = kd_host_allocate((double)(size + 2) * sizeof(double));
    kd_fft *fft = values ? kd_fft_new(size, values, values, false) : NULL;
    if (!fft) {
        kd_host_free(values);
        return NULL;
    }
    for (int64_t lag = convolution->first_lag; lag <= convolution->last_lag; lag++)
        if ((lag - offset) % stride == 0)
            values[((lag - offset) / stride + size) % size] =
                convolution->at_lag[lag] / (double)size;
    kd_fft_run(fft);
    kd_fft_free(fft);
    return values;
}
