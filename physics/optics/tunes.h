/* A particle's tune from its motion turn by turn, by Laskar's frequency analysis (Physica D 67,
 * 1993): the peak of the transform under Hann's window, whose error falls as 1/turns^4. */
#pragma once

#include <complex.h>
#include <glib.h>

typedef struct kd_tune_meter kd_tune_meter;

/* NULL if memory runs out. */
kd_tune_meter *kd_tune_meter_new(int turns);
void kd_tune_meter_free(kd_tune_meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_tune_meter, kd_tune_meter_free)

/* Of the strong lines in a mode's complex amplitude, the one nearest to `guess`, and within half a
 * turn of it. The strongest may be a sideband, or be driven by the other plane; a line at that
 * plane's tune, `foreign` or NaN, is no measure of the others' strength. */
double kd_measure_tune(kd_tune_meter *meter, const float complex *signal, double guess,
                       double foreign);
