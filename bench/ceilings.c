/* The CPU's own limits on OpenMP's threads, as one line of JSON: bytes read and written a second
 * in an update in place of a large array, and double-precision fused multiply-adds a second. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 5, DOUBLES = 1 << 26, LANES = 96, ROUNDS = 4000000 };

#ifdef __x86_64__
#define WIDEST __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define WIDEST
#endif

WIDEST static void update(double *values, long count)
{
    for (long i = 0; i < count; i++)
        values[i] += 1;
}

/* Enough independent chains to fill the pipelines at any vector width. */
WIDEST static double multiply_add(double factor)
{
    double chains[LANES], sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        chains[lane] = lane;
    for (int round = 0; round < ROUNDS; round++)
#pragma GCC unroll 24
        for (int lane = 0; lane < LANES; lane++)
            chains[lane] = __builtin_fma(chains[lane], factor, factor);
    for (int lane = 0; lane < LANES; lane++)
        sum += chains[lane];
    return sum;
}

int main(void)
{
    const int threads = omp_get_max_threads();
    const long share = DOUBLES / threads;
    double *values = calloc(DOUBLES, sizeof *values), bandwidth = 0, rate = 0, sum = 0;
    if (!values)
        return 1;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        const double start = omp_get_wtime();
#pragma omp parallel
        update(values + share * omp_get_thread_num(), share);
        const double middle = omp_get_wtime();
#pragma omp parallel reduction(+ : sum)
        sum += multiply_add(1 / (1 + values[0]));
        const double end = omp_get_wtime();
        bandwidth = __builtin_fmax(bandwidth, 16.0 * (double)(share * threads) / (middle - start));
        rate = __builtin_fmax(rate, (double)LANES * ROUNDS * threads / (end - middle));
    }
    free(values);
    printf("{\"bandwidth\": %.4g, \"fma_rate\": %.4g}\n", bandwidth, rate);
    return sum > 0 ? 0 : 1;
}
