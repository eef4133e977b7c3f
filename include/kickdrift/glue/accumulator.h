/* Deposits in fixed point, so that the order of the particles does not change a sum.
 *
 * A deposit's accumulator is an array of 64-bit words: a count for each cell, the count of
 * particles outside, with a term out of range, and not finite, then
 * KD_SUM_WORDS for each cell and term.
 * Word w of a sum weighs 2^(25 w - 100), which leaves room for the carries of 2^38 particles. */
#ifndef KICKDRIFT_GLUE_ACCUMULATOR_H
#define KICKDRIFT_GLUE_ACCUMULATOR_H

#include <kickdrift/kernel/math.h>

enum { KD_SUM_WORDS = 8, KD_DIGIT_BITS = 25 };

/* Adding these rounds to a multiple of 2^-50 and of 2^-100, which then stands in the low bits. */
#define KD_HIGH_ROUNDER 6.0
#define KD_LOW_ROUNDER (6.0 / 1125899906842624.0)

/* A term below 2, as the bits of two doubles that still hold their rounder. Up to 2048 of them
 * may be added as integers before the rounders are taken off. */
typedef struct {
    uint64_t high, low;
} kd_limbs;

KD_FUNCTION kd_limbs kd_split(double left, double right)
{
    const double high = kd_fma_double(left, right, KD_HIGH_ROUNDER);
    const double low = kd_fma_double(left, right, KD_HIGH_ROUNDER - high) + KD_LOW_ROUNDER;
    const kd_limbs limbs = {kd_double_to_bits(high), kd_double_to_bits(low)};
    return limbs;
}

/* ORed over terms, the top 12 bits stay 0 while all were small enough for kd_split. */
KD_FUNCTION uint64_t kd_split_excess(kd_limbs limbs)
{
    return limbs.high ^ kd_double_to_bits(4.0);
}

KD_FUNCTION int64_t kd_limb_total(uint64_t bits, uint64_t count, double rounder)
{
    return (int64_t)(bits - count * kd_double_to_bits(rounder));
}

KD_FUNCTION int64_t kd_sum_offset(int32_t cells, int terms, int32_t cell, int term)
{
    return cells + 3 + ((int64_t)cell * terms + term) * KD_SUM_WORDS;
}

KD_FUNCTION void kd_add_word(uint64_t *word, int64_t value)
{
#ifdef KD_DEVICE
    if (value != 0)
        atomicAdd((unsigned long long *)word, (unsigned long long)value);
#else
    *word += (uint64_t)value;
#endif
}

/* Adds a limb of 50 bits and its carries to two neighbouring words. */
KD_FUNCTION void kd_add_limb(uint64_t *words, int64_t value)
{
    kd_add_word(words, value & ((1 << KD_DIGIT_BITS) - 1));
    kd_add_word(words + 1, value >> KD_DIGIT_BITS);
}

/* Adds the limbs of `count` terms, which have been added up as integers. */
KD_FUNCTION void kd_add_limbs(uint64_t *sum, kd_limbs limbs, uint64_t count)
{
    kd_add_limb(sum + 2, kd_limb_total(limbs.high, count, KD_HIGH_ROUNDER));
    kd_add_limb(sum, kd_limb_total(limbs.low, count, KD_LOW_ROUNDER));
}

/* Adds one term below 2^100. One that kd_split takes gives the same total as by that route. */
KD_FUNCTION void kd_add_term(uint64_t *sum, double left, double right)
{
    const double limb_weight = 1125899906842624.0; /* 2^50 */
    kd_limbs limbs = kd_split(left, right);
    if (kd_split_excess(limbs) >> 52) {
        const double term = left * right;
        const double top = (term / limb_weight + KD_ROUNDER) - KD_ROUNDER;
        const double rest = term - top * limb_weight;
        const double whole = (rest + KD_ROUNDER) - KD_ROUNDER;
        kd_add_limb(sum + 6, (int64_t)top);
        kd_add_limb(sum + 4, (int64_t)whole);
        limbs = kd_split(rest - whole, 1);
    }
    kd_add_limbs(sum, limbs, 1);
}

/* The cell whose count a particle goes to: `cells` stands for outside. */
KD_FUNCTION uint32_t kd_cell_or_outside(int32_t cell, int32_t cells)
{
    return (uint32_t)cell < (uint32_t)cells ? (uint32_t)cell : (uint32_t)cells;
}

KD_FUNCTION void kd_add_not_finite(uint64_t *accumulator, int32_t cells, int64_t particles)
{
    kd_add_word(accumulator + cells + 2, particles);
}

/* The general route for one particle; `factors` holds two numbers for each term. */
KD_FUNCTION void kd_add_particle(uint64_t *accumulator, int32_t cells, int terms, int32_t cell,
                                 const double *factors)
{
    const uint32_t counted = kd_cell_or_outside(cell, cells);
    const double largest = 1.7976931348623157e308, range = 1125899906842624.0 * 1125899906842624.0;
    bool finite = true, in_range = true;
    for (int k = 0; counted != (uint32_t)cells && k < 2 * terms; k += 2) {
        finite &= kd_abs_double(factors[k]) <= largest && kd_abs_double(factors[k + 1]) <= largest;
        in_range &= kd_abs_double(factors[k] * factors[k + 1]) < range;
    }
    kd_add_word(accumulator + (in_range ? counted : (uint32_t)cells + 1 + !finite), 1);
    if (counted == (uint32_t)cells || !in_range)
        return;
    for (int term = 0; term < terms; term++, factors += 2)
        kd_add_term(accumulator + kd_sum_offset(cells, terms, cell, term), factors[0], factors[1]);
}

#endif
