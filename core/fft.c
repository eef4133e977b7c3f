#include "fft.h"

#include "host.h"

#include <fftw3.h>

/* FFTW's planner is not thread-safe. */
static GMutex planner;

kd_fft *kd_fft_new(int64_t size, double *signal, double *spectrum, bool inverse)
{
    /* FFTW aborts if its tables do not fit. */
    if (size > G_MAXINT || (size > 1 << 22 && 24.0 * (double)size > kd_host_free_memory()))
        return NULL;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&planner);
    /* Timed plans differ from run to run, and with them the last bits. */
    fftw_complex *lines = (fftw_complex *)spectrum;
    return (kd_fft *)(inverse ? fftw_plan_dft_c2r_1d((int)size, lines, signal, FFTW_ESTIMATE)
                              : fftw_plan_dft_r2c_1d((int)size, signal, lines, FFTW_ESTIMATE));
}

void kd_fft_run(const kd_fft *fft)
{
    fftw_execute((fftw_plan)fft);
}

void kd_fft_free(kd_fft *fft)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&planner);
    if (fft)
        fftw_destroy_plan((fftw_plan)fft);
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
