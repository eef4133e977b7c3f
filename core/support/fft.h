/* FFTs on the host. This is the only door to FFTW, whose licence is the GPL. */
#pragma once

#include <kickdrift/plugin.h>

typedef struct kd_fft kd_fft;

/* `signal` has `size` numbers and `spectrum` size + 2; both are from kd_host_allocate. */
kd_fft *kd_fft_new(int64_t size, double *signal, double *spectrum, bool inverse);
/* The same for `size` complex numbers in each, and two arrays. */
kd_fft *kd_fft_new_complex(int64_t size, double *signal, double *spectrum, bool inverse);
/* Neither direction divides by the size. The inverse destroys the spectrum. */
void kd_fft_run(const kd_fft *fft);
void kd_fft_free(kd_fft *fft);

/* As kd_setup.add_transform; NULL if memory runs out. */
kd_transform *kd_transform_new(int64_t size);
void kd_transform_free(kd_transform *transform);
