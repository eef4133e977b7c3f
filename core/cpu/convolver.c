#include "cpu.h"

#include "../fft.h"
#include "../host.h"

#include <string.h>

enum { PARTS = KD_CONVOLUTION_PARTS, BLOCK = 32 };

typedef void (*direct_sum)(const kd_cpu_convolver *convolver, const double *input, double *output);

struct kd_cpu_convolver {
    const kd_convolution *convolution;
    direct_sum direct;
    double *padded; /* the response, with a block of zeros after it */
    int64_t size;
    double *signal, *result, *lines, *response;
    kd_fft *forward, *inverse;
};

/* A block of outputs stays in registers. */
KD_FUNCTION void sum_directly(const kd_cpu_convolver *convolver, const double *input,
                              double *output)
{
    const kd_convolution *c = convolver->convolution;
    const int part_length = (c->points + PARTS - 1) / PARTS;
    for (int first = 0; first < c->points; first += BLOCK) {
        double parts[PARTS][BLOCK];
        for (int part = 0; part < PARTS; part++) {
            double sums[BLOCK] = {0};
            const int end =
                MIN(MIN((part + 1) * part_length, c->points), first + BLOCK - c->first_lag);
            for (int j = MAX(part * part_length, first - c->last_lag); j < end; j++) {
                const double *response = convolver->padded + c->points - 1 + first - j;
#pragma omp simd
                for (int k = 0; k < BLOCK; k++)
                    sums[k] = kd_fma_double(input[j], response[k], sums[k]);
            }
            memcpy(parts[part], sums, sizeof sums);
        }
        for (int k = 0; k < MIN(BLOCK, c->points - first); k++)
            output[first + k] = (parts[0][k] + parts[1][k]) + (parts[2][k] + parts[3][k]);
    }
}

static void sum_baseline(const kd_cpu_convolver *convolver, const double *input, double *output)
{
    sum_directly(convolver, input, output);
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static void sum_avx2(const kd_cpu_convolver *convolver,
                                                         const double *input, double *output)
{
    sum_directly(convolver, input, output);
}
#else
#define sum_avx2 sum_baseline
#endif

static bool prepare_direct(kd_cpu_convolver *convolver, kd_instruction_set set)
{
    const kd_convolution *c = convolver->convolution;
    const size_t bytes = (2 * (size_t)c->points - 1) * sizeof(double);
    convolver->direct = set == KD_BASELINE ? sum_baseline : sum_avx2;
    convolver->padded = kd_host_allocate((double)(bytes + BLOCK * sizeof(double)));
    return convolver->padded && memcpy(convolver->padded, c->at_lag + 1 - c->points, bytes);
}

static bool prepare_fft(kd_cpu_convolver *convolver)
{
    const int64_t size = convolver->size = kd_convolution_fft_size(convolver->convolution);
    const double bytes = (double)(size + 2) * sizeof(double);
    return (convolver->signal = kd_host_allocate(bytes)) &&
           (convolver->result = kd_host_allocate(bytes)) &&
           (convolver->lines = kd_host_allocate(bytes)) &&
           (convolver->response = kd_convolution_spectrum(convolver->convolution)) &&
           (convolver->forward = kd_fft_new(size, convolver->signal, convolver->lines, false)) &&
           (convolver->inverse = kd_fft_new(size, convolver->result, convolver->lines, true));
}

kd_cpu_convolver *kd_cpu_convolver_new(const kd_convolution *convolution, kd_instruction_set set)
{
    kd_cpu_convolver *convolver = g_new0(kd_cpu_convolver, 1);
    convolver->convolution = convolution;
    if (!(kd_convolution_is_small(convolution) ? prepare_direct(convolver, set)
                                               : prepare_fft(convolver)))
        g_clear_pointer(&convolver, kd_cpu_convolver_free);
    return convolver;
}

void kd_cpu_convolver_run(kd_cpu_convolver *convolver, const double *input, double *output)
{
    if (convolver->direct) {
        convolver->direct(convolver, input, output);
        return;
    }
    const size_t bytes = (size_t)convolver->convolution->points * sizeof(double);
    double *restrict lines = convolver->lines;
    const double *restrict response = convolver->response;
    memcpy(convolver->signal, input, bytes);
    kd_fft_run(convolver->forward);
    for (int64_t i = 0; i < convolver->size + 2; i += 2) {
        const double real = lines[i] * response[i] - lines[i + 1] * response[i + 1];
        lines[i + 1] = lines[i] * response[i + 1] + lines[i + 1] * response[i];
        lines[i] = real;
    }
    kd_fft_run(convolver->inverse);
    memcpy(output, convolver->result, bytes);
}

void kd_cpu_convolver_free(kd_cpu_convolver *convolver)
{
    kd_fft_free(convolver->forward);
    kd_fft_free(convolver->inverse);
    kd_host_free(convolver->padded);
    kd_host_free(convolver->signal);
    kd_host_free(convolver->result);
    kd_host_free(convolver->lines);
    kd_host_free(convolver->response);
    g_free(convolver);
}
