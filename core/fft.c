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

bool kd_fft_inverse_once(int64_t size, double *values)
{
    kd_fft *fft = kd_fft_new(size, values, values, true);
    if (!fft)
        return false;
    values[1] = values[size + 1] = 0;
    kd_fft_run(fft);
    kd_fft_free(fft);
    for (int64_t i = 0; i < size; i++)
        values[i] /= (double)size;
    return true;
}
