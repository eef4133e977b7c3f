#include "tunes.h"

#include "algebra.h"
#include "core/support/fft.h"
#include "core/support/host.h"

#include <kickdrift/kernel/math.h>
#include <math.h>

/* Shares of the strongest line's power: of one that competes with it, and of one that stands out
 * from the window's side lobes, which have 7e-4. */
static const double strong = 0.1, visible = 3e-3;
/* Lines within so much of the guess are tried first. */
static const double neighbourhood = 0.05;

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

static bool is_peak(const kd_tune_meter *meter, int k)
{
    return meter->power[k] > meter->power[(k + 1) % meter->size] &&
           meter->power[k] >= meter->power[(k + meter->size - 1) % meter->size];
}

/* From the guess to the nearest strong line, or NaN. */
static double find_line(kd_tune_meter *meter, double guess, double foreign)
{
    const double greatest = find_power(meter);
    double near = 0, away = NAN;
    for (int k = 0; k < meter->size; k++)
        if (meter->power[k] > near && is_peak(meter, k) &&
            fabs(remainder((double)k / meter->size - guess, 1)) < neighbourhood &&
            !(fabs(remainder((double)k / meter->size - foreign, 1)) * meter->turns < 0.5))
            near = meter->power[k];
    const double least =
        fmax(visible * greatest, strong * (near > visible * greatest ? near : greatest));
    for (int k = 0; k < meter->size; k++) {
        if (meter->power[k] < least || !is_peak(meter, k))
            continue;
        const double own = remainder((double)k / meter->size - guess, 1);
        away = fabs(away) < fabs(own) ? away : own;
    }
    return away;
}

double kd_measure_tune(kd_tune_meter *meter, const float complex *signal, double guess,
                       double foreign)
{
    enum { NEWTON_STEPS = 4 };
    double complex mean = 0;
    for (int n = 0; n < meter->turns; n++)
        mean += meter->window[n] * signal[n];
    for (int n = 0; n < meter->turns; n++)
        meter->windowed[n] = meter->window[n] * (signal[n] - mean);
    double away = find_line(meter, guess, foreign);
    for (int step = 0; step < NEWTON_STEPS && !isnan(away); step++)
        away += step_to_peak(meter, guess + away);
    return guess + away;
}
