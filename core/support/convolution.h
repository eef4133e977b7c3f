/* What both back ends need to know of a convolution. */
#pragma once

#include <kickdrift/kernel/types.h>

/* Up to this many points both back ends sum directly: the inputs in parts, each in rising order,
 * and then the parts in pairs. So they give the same bits. */
enum { KD_SMALL_CONVOLUTION = 512, KD_CONVOLUTION_PARTS = 4 };

typedef struct {
    int32_t points;
    const double *at_lag;        /* valid from 1 - points to points - 1 */
    int32_t first_lag, last_lag; /* beyond them the response is too small to change a double */
} kd_convolution;

/* False if the response is not finite. */
bool kd_convolution_init(kd_convolution *convolution, int64_t points, const double *response);

bool kd_convolution_is_small(const kd_convolution *convolution);

/* The size of an FFT in which nothing wraps round. */
int64_t kd_convolution_fft_size(const kd_convolution *convolution);

/* The spectrum of the response at the lags `offset` + k `stride`, over 1/`stride` of that size: 2
 * numbers more than that, from kd_host_allocate, or NULL. */
double *kd_convolution_spectrum(const kd_convolution *convolution, int stride, int offset);
