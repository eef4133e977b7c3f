/* Random numbers that depend only on the seed, the event and the number of the draw, so that
 * threads, devices and restarts do not change them. */
#ifndef KICKDRIFT_KERNEL_RANDOM_H
#define KICKDRIFT_KERNEL_RANDOM_H

#include <kickdrift/kernel/math.h>

typedef struct {
    uint32_t a, b, c, d;
} kd_words;

typedef struct {
    double first, second;
} kd_pair;

/* Philox4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3". */
KD_FUNCTION kd_words kd_philox(kd_words x, uint32_t key0, uint32_t key1)
{
    KD_UNROLL
    for (int round = 0; round < 10; round++) {
        const uint64_t left = (uint64_t)0xD2511F53U * x.a, right = (uint64_t)0xCD9E8D57U * x.c;
        x.a = (uint32_t)(right >> 32) ^ x.b ^ key0;
        x.b = (uint32_t)right;
        x.c = (uint32_t)(left >> 32) ^ x.d ^ key1;
        x.d = (uint32_t)left;
        key0 += 0x9E3779B9U;
        key1 += 0xBB67AE85U;
    }
    return x;
}

/* The middle of one of 2^52 equal parts of (0, 1). */
KD_FUNCTION double kd_unit_interval(uint32_t high, uint32_t low)
{
    const uint64_t fraction = ((uint64_t)high << 20) | (low >> 12);
    return kd_double_from_bits(0x3ff0000000000000UL | fraction) - 0.99999999999999988898;
}

/* Two independent numbers, uniform in (0, 1). Each draw (below 2^24) gives a fresh pair. */
KD_FUNCTION kd_pair kd_random_uniform(kd_event event, uint32_t seed, uint32_t draw)
{
    const kd_words counter = {(uint32_t)event.id, (uint32_t)(event.id >> 32), (uint32_t)event.turn,
                              ((uint32_t)(event.turn >> 32) << 24) | draw};
    const kd_words words = kd_philox(counter, seed, event.element);
    const kd_pair pair = {kd_unit_interval(words.a, words.b), kd_unit_interval(words.c, words.d)};
    return pair;
}

/* Two independent unit normal deviates (Box and Muller), from the same draws. */
KD_FUNCTION kd_pair kd_random_normal(kd_event event, uint32_t seed, uint32_t draw)
{
    const kd_pair uniform = kd_random_uniform(event, seed, draw);
    const double radius = kd_sqrt_double(-2 * kd_log_of_normal(uniform.first, 0));
    const kd_pair pair = {radius * kd_cospi_double(2 * uniform.second),
                          radius * kd_sinpi_double(2 * uniform.second)};
    return pair;
}

#endif
