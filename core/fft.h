/* Real FFTs on the host. This is the only door to FFTW, whose licence is the GPL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct kd_fft kd_fft;

/* `signal` has `size` numbers and `spectrum` size + 2; both are from kd_host_allocate. */
kd_fft *kd_fft_new(int64_t size, double *signal, double *spectrum, bool inverse);
/* Neither direction divides by the size. The inverse destroys the spectrum. */
void kd_fft_run(const kd_fft *fft);
void kd_fft_free(kd_fft *fft);

/* As kd_setup.inverse_fft. */
bool kd_fft_inverse_once(int64_t size, double *values);
