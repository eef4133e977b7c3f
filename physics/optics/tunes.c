#include "tunes.h"

#include "algebra.h"
#include "core/support/fft.h"
#include "core/support/host.h"

#include <kickdrift/kernel/math.h>
#include <math.h>

/* Of the strongest line's power; the window's own side lobes have 7e-4. */
static const double strong = 0.1;

struct kd_tune_meter {
    int turns, size;
    double *window, *part, *lines, *power;
    double complex *windowed, *real_lines;
    kd_fft *fft;
};

kd_tune_meter *kd_tune_meter_new(int turns)
{
    g_autoptr(kd_tune_meter) meter = g_new0(kd_tune_meter, 1);
    const int size = meter->size = 4 << g_bit_storage((gulong)turns - 1);
    const double bytes = (size + 2.0) * sizeof(double);
    meter->turns = turns;
    if (!(meter->window = kd_host_allocate(bytes)) || !(meter->part = kd_host_allocate(bytes)) ||
        !(meter->lines = kd_host_allocate(bytes)) || !(meter->power = kd_host_allocate(bytes)) ||
        !(meter->windowed = kd_host_allocate(bytes)) ||
        !(meter->real_lines = kd_host_allocate(bytes)) ||
        !(meter->fft = kd_fft_new(size, meter->part, meter->lines, false)))
        return NULL;
    for (int n = 0; n < turns; n++)
        meter->window[n] = (1 - kd_cospi_double((2.0 * n + 1) / turns)) / turns;
    return g_steal_pointer(&meter);
}

void kd_tune_meter_free(kd_tune_meter *meter)
{
    g_clear_pointer(&meter->fft, kd_fft_free);
    kd_host_free(meter->window);
    kd_host_free(meter->part);
    kd_host_free(meter->lines);
    kd_host_free(meter->power);
    kd_host_free(meter->windowed);
    kd_host_free(meter->real_lines);
    g_free(meter);
}

/* From the transforms of the real and the imaginary part. Returns the greatest. */
static double find_power(kd_tune_meter *meter)
{
    const double complex *lines = (const double complex *)(void *)meter->lines;
    double greatest = 0;
    for (int n = 0; n < meter->turns; n++)
        meter->part[n] = creal(meter->windowed[n]);
    kd_fft_run(meter->fft);
    for (int k = 0; k <= meter->size / 2; k++)
        meter->real_lines[k] = lines[k];
    for (int n = 0; n < meter->turns; n++)
        meter->part[n] = cimag(meter->windowed[n]);
    kd_fft_run(meter->fft);
    for (int k = 0; k < meter->size; k++) {
        const int half = MIN(k, meter->size - k);
        const double complex imaginary = CMPLX(-cimag(lines[half]), creal(lines[half]));
        meter->power[k] = kd_norm(meter->real_lines[half] + (k == half ? imaginary : -imaginary));
        greatest = fmax(greatest, meter->power[k]);
    }
    return greatest;
}

/* Newton's step towards the peak of the power, and no further than one line of the FFT. */
static double step_to_peak(const kd_tune_meter *meter, double tune)
{
    const double complex turn = CMPLX(kd_cospi_double(2 * tune), -kd_sinpi_double(2 * tune));
    double complex phase = 1, sums[3] = {0};
    for (int n = 0; n < meter->turns; n++, phase *= turn) {
        const double complex term = meter->windowed[n] * phase;
        const double time = n - meter->turns / 2.0;
        sums[0] += term;
        sums[1] += term * time;
        sums[2] += term * (time * time);
    }
    const double slope = cimag(conj(sums[0]) * sums[1]),
                 curvature = fabs(kd_norm(sums[1]) - creal(conj(sums[0]) * sums[2])),
                 longest = 1.0 / meter->size;
    return fmax(-longest, fmin(longest, slope / (2 * G_PI * curvature)));
}

double kd_measure_tune(kd_tune_meter *meter, const float complex *signal, double guess)
{
    enum { NEWTON_STEPS = 4 };
    double complex mean = 0;
    for (int n = 0; n < meter->turns; n++)
        mean += meter->window[n] * signal[n];
    for (int n = 0; n < meter->turns; n++)
        meter->windowed[n] = meter->window[n] * (signal[n] - mean);
    const double least = strong * find_power(meter), *power = meter->power;
    double away = NAN;
    for (int k = 0, size = meter->size; k < size; k++) {
        if (power[k] < least || power[k] <= power[(k + 1) % size] ||
            power[k] < power[(k + size - 1) % size])
            continue;
        const double own = remainder((double)k / size - guess, 1);
        away = fabs(away) < fabs(own) ? away : own;
    }
    for (int step = 0; step < NEWTON_STEPS && !isnan(away); step++)
        away += step_to_peak(meter, guess + away);
    return guess + away;
}
