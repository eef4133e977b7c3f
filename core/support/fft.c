#include "fft.h"

#include "host.h"

#include <fftw3.h>

/* FFTW's planner is not thread-safe. */
static GMutex planner;

struct kd_fft {
    fftw_plan plan;
    int64_t buffers; /* bytes that FFTW may allocate in each run */
};

static bool has_only_small_factors(int64_t size)
{
    for (int factor = 2; factor <= 7; factor++)
        while (size > 1 && size % factor == 0)
            size /= factor;
    return size == 1;
}

static kd_fft *make(int64_t size, double *signal, double *spectrum, bool inverse, bool real)
{
    /* Measured with FFTW 3.3.10, a plan takes up to 13 bytes a point. With a large prime factor it
     * takes up to 38, and 17 more while it runs. */
    const bool smooth = has_only_small_factors(size);
    kd_fft fft = {.buffers = smooth ? 0 : 32 * size};
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&planner);
    if (size > G_MAXINT || !kd_has_room((smooth ? 24.0 : 96.0) * (double)size))
        return NULL;
    /* Timed plans differ from run to run, and with them the last bits. */
    fftw_complex *lines = (fftw_complex *)spectrum, *points = (fftw_complex *)signal;
    if (!real)
        fft.plan = inverse
                       ? fftw_plan_dft_1d((int)size, lines, points, FFTW_BACKWARD, FFTW_ESTIMATE)
                       : fftw_plan_dft_1d((int)size, points, lines, FFTW_FORWARD, FFTW_ESTIMATE);
    else
        fft.plan = inverse ? fftw_plan_dft_c2r_1d((int)size, lines, signal, FFTW_ESTIMATE)
                           : fftw_plan_dft_r2c_1d((int)size, signal, lines, FFTW_ESTIMATE);
    if (!fft.plan)
        return NULL;
    kd_set_aside(fft.buffers);
    return g_memdup2(&fft, sizeof fft);
}

kd_fft *kd_fft_new(int64_t size, double *signal, double *spectrum, bool inverse)
{
    return make(size, signal, spectrum, inverse, true);
}

kd_fft *kd_fft_new_complex(int64_t size, double *signal, double *spectrum, bool inverse)
{
    return make(size, signal, spectrum, inverse, false);
}

void kd_fft_run(const kd_fft *fft)
{
    fftw_execute(fft->plan);
}

void kd_fft_free(kd_fft *fft)
{
    if (!fft)
        return;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&planner);
    fftw_destroy_plan(fft->plan);
    kd_set_aside(-fft->buffers);
    g_free(fft);
}

typedef struct {
    kd_transform transform; /* first, so that the plugin's pointer leads back here */
    kd_fft *fft;
} inverse;

static void run_inverse(const kd_transform *transform)
{
    kd_fft_run(((const inverse *)transform)->fft);
    for (int64_t i = 0; i < transform->size; i++)
        transform->values[i] /= (double)transform->size;
}

kd_transform *kd_transform_new(int64_t size)
{
    double *values = kd_host_allocate((double)(size + 2) * sizeof(double));
    const inverse made = {{size, values, run_inverse},
                          values ? kd_fft_new(size, values, values, true) : NULL};
    if (made.fft)
        return g_memdup2(&made, sizeof made);
    kd_host_free(values);
    return NULL;
}

void kd_transform_free(kd_transform *transform)
{
    kd_fft_free(((inverse *)transform)->fft);
    kd_host_free(transform->values);
    g_free(transform);
}
