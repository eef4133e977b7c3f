/* Convolutions: small ones by direct sums, the rest by FFT. */
#include "cpu.h"

#include "core/support/host.h"

#include <string.h>

/* A block of outputs fills eight vector registers. */
enum { PARTS = KD_CONVOLUTION_PARTS, BLOCK = 32, WIDE_BLOCK = 64 };

typedef void (*direct_sum)(const kd_cpu_convolver *convolver, const double *input, double *output);

struct kd_cpu_convolver {
    const kd_convolution *convolution;
    direct_sum direct;
    double *padded; /* the response, with a block of zeros after it */
    kd_polyphase *by_fft;
};

KD_FUNCTION void sum_directly(const kd_cpu_convolver *convolver, const double *input,
                              double *output, int block)
{
    const kd_convolution *c = convolver->convolution;
    const int part_length = (c->points + PARTS - 1) / PARTS;
    for (int first = 0; first < c->points; first += block) {
        double parts[PARTS][WIDE_BLOCK];
        for (int part = 0; part < PARTS; part++) {
            double sums[WIDE_BLOCK] = {0};
            const int end =
                MIN(MIN((part + 1) * part_length, c->points), first + block - c->first_lag);
            for (int j = MAX(part * part_length, first - c->last_lag); j < end; j++) {
                const double *response = convolver->padded + c->points - 1 + first - j;
#pragma omp simd
                for (int k = 0; k < block; k++)
                    sums[k] = kd_fma_double(input[j], response[k], sums[k]);
            }
            memcpy(parts[part], sums, (size_t)block * sizeof *sums);
        }
        for (int k = 0; k < MIN(block, c->points - first); k++)
            output[first + k] = (parts[0][k] + parts[1][k]) + (parts[2][k] + parts[3][k]);
    }
}

static void sum_baseline(const kd_cpu_convolver *convolver, const double *input, double *output)
{
    sum_directly(convolver, input, output, BLOCK);
}

KD_WITH_AVX2 static void sum_avx2(const kd_cpu_convolver *convolver, const double *input,
                                  double *output)
{
    sum_directly(convolver, input, output, BLOCK);
}

KD_WITH_AVX512 static void sum_avx512(const kd_cpu_convolver *convolver, const double *input,
                                      double *output)
{
    sum_directly(convolver, input, output, WIDE_BLOCK);
}

static bool prepare_direct(kd_cpu_convolver *convolver, kd_instruction_set set)
{
    const kd_convolution *c = convolver->convolution;
    const size_t bytes = (2 * (size_t)c->points - 1) * sizeof(double);
    convolver->direct =
        (const direct_sum[KD_INSTRUCTION_SETS]){sum_baseline, sum_avx2, sum_avx512}[set];
    convolver->padded = kd_host_allocate((double)(bytes + WIDE_BLOCK * sizeof(double)));
    return convolver->padded && memcpy(convolver->padded, c->at_lag + 1 - c->points, bytes);
}

kd_cpu_convolver *kd_cpu_convolver_new(const kd_convolution *convolution, kd_instruction_set set)
{
    kd_cpu_convolver *convolver = g_new0(kd_cpu_convolver, 1);
    convolver->convolution = convolution;
    if (kd_convolution_is_small(convolution)
            ? !prepare_direct(convolver, set)
            : !(convolver->by_fft = kd_polyphase_new(convolution, set)))
        g_clear_pointer(&convolver, kd_cpu_convolver_free);
    return convolver;
}

void kd_cpu_convolver_run(kd_cpu_convolver *convolver, const double *input, double *output,
                          int threads)
{
    if (convolver->direct)
        convolver->direct(convolver, input, output);
    else
        kd_polyphase_run(convolver->by_fft, input, output, threads);
}

void kd_cpu_convolver_free(kd_cpu_convolver *convolver)
{
    kd_polyphase_free(convolver->by_fft);
    kd_host_free(convolver->padded);
    g_free(convolver);
}
