/* The numbers of kernel/random.h for a run of particles, for a kernel file's own loop on a CPU.
 *
 * Compilers do not find the instruction that multiplies the low halves of 64-bit lanes, which is
 * nearly all of Philox. And in one loop with the logarithm and the root, each particle's chain of
 * steps is too long for the processor to overlap with the next. */
#pragma once

#include <kickdrift/kernel/random.h>

enum { RANDOM_RUN = 256, PHILOX_CHAINS = 4 };

typedef struct {
    double first[RANDOM_RUN], second[RANDOM_RUN];
} uniform_run;

#ifdef __x86_64__
/* Draw 0 of kd_random_uniform for as many particles as fill its vectors, whose number it returns.
 * A word is the low half of a lane, whatever the high half holds. */
#define DRAW_IN_VECTORS(name, bytes, instructions)                                                 \
    __attribute__((target(instructions), unused)) static int name(                                 \
        uniform_run *run, int count, kd_event event, const uint64_t *ids, uint32_t seed)           \
    {                                                                                              \
        typedef uint64_t words __attribute__((vector_size(bytes), aligned(8), may_alias));         \
        typedef double reals __attribute__((vector_size(bytes), aligned(8), may_alias));           \
        enum { LANES = (bytes) / 8, STEP = PHILOX_CHAINS * LANES };                                \
        const words zero = {0}, one = zero + kd_double_to_bits(1);                                 \
        const double offset = 1 - kd_unit_interval(0, 0);                                          \
        int64_t done = 0;                                                                          \
        for (; done + STEP <= count; done += STEP) {                                               \
            words a[PHILOX_CHAINS], b[PHILOX_CHAINS], c[PHILOX_CHAINS], d[PHILOX_CHAINS];          \
            KD_UNROLL                                                                              \
            for (int64_t k = 0; k < PHILOX_CHAINS; k++) {                                          \
                a[k] = *(const words *)(ids + done + k * LANES) + event.id;                        \
                b[k] = a[k] >> 32;                                                                 \
                c[k] = zero + (uint64_t)event.turn;                                                \
                d[k] = c[k] >> 32 << 24;                                                           \
            }                                                                                      \
            KD_UNROLL                                                                              \
            for (uint64_t round = 0; round < 10; round++) {                                        \
                KD_UNROLL                                                                          \
                for (int k = 0; k < PHILOX_CHAINS; k++) {                                          \
                    words left, right;                                                             \
                    MULTIPLY_HALVES(left, a[k], zero + 0xD2511F53U);                               \
                    MULTIPLY_HALVES(right, c[k], zero + 0xCD9E8D57U);                              \
                    a[k] = (right >> 32) ^ b[k] ^ (seed + round * 0x9E3779B9U);                    \
                    b[k] = right;                                                                  \
                    c[k] = (left >> 32) ^ d[k] ^ (event.element + round * 0xBB67AE85U);            \
                    d[k] = left;                                                                   \
                }                                                                                  \
            }                                                                                      \
            KD_UNROLL                                                                              \
            for (int64_t k = 0; k < PHILOX_CHAINS; k++) {                                          \
                *(reals *)(run->first + done + k * LANES) =                                        \
                    (reals)(one | a[k] << 32 >> 12 | b[k] << 32 >> 44) - offset;                   \
                *(reals *)(run->second + done + k * LANES) =                                       \
                    (reals)(one | c[k] << 32 >> 12 | d[k] << 32 >> 44) - offset;                   \
            }                                                                                      \
        }                                                                                          \
        return (int)done;                                                                          \
    }
#define MULTIPLY_HALVES(product, x, y)                                                             \
    __asm__("vpmuludq %2, %1, %0" : "=v"(product) : "v"(x), "v"(y))
DRAW_IN_VECTORS(draw_with_avx2, 32, "avx2")
DRAW_IN_VECTORS(draw_with_avx512, 64, "avx512f")
#endif

/* kd_random_normal(event, seed, 0).first for up to RANDOM_RUN particles, as a shared loop has them.
 */
KD_FUNCTION void draw_normals(double *normals, int count, kd_event event, const uint64_t *ids,
                              uint32_t seed, int vector_bytes)
{
    uniform_run run __attribute__((aligned(64)));
    int done = 0;
#ifdef __x86_64__
    if (vector_bytes == 64)
        done = draw_with_avx512(&run, count, event, ids, seed);
    else if (vector_bytes == 32)
        done = draw_with_avx2(&run, count, event, ids, seed);
#endif
    (void)vector_bytes;
    for (int i = done; i < count; i++) {
        const kd_pair uniform =
            kd_random_uniform((kd_event){event.id + ids[i], event.turn, event.element}, seed, 0);
        run.first[i] = uniform.first;
        run.second[i] = uniform.second;
    }
    for (int i = 0; i < count; i++)
        normals[i] = -2 * kd_log_of_normal(run.first[i], 0);
    for (int i = 0; i < count; i++)
        normals[i] = kd_sqrt_double(normals[i]) * kd_cospi_double(2 * run.second[i]);
}
